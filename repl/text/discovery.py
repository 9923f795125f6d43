"""`discover` and `compare states`."""

from collections.abc import Iterator
from typing import Final

from ...dsl.formats.estimates.entries import Rounding
from ...dsl.results.discovery import Discovery, EdgeEvidence, StateComparison
from ...dsl.results.learning import Figure
from ...engine.model.groups import abridged
from .base import Paint, columns, counted, lines
from .testing import chance

_SHOWN: Final = 20


@lines.register
def _discovered(result: Discovery, paint: Paint) -> Iterator[str]:
    variables = len({name for source, _, target, _ in result.edges for name in (source, target)})
    lags = f", at lags up to {result.depth}" * bool(result.depth)
    size = f"{counted(len(result.edges), 'edge')} among {counted(variables, 'variable')}"
    yield f"{size}, from {counted(result.episodes, 'episode')}{lags}"
    if result.after:
        yield f"after the decision: {abridged(result.after)}"
    yield from (f"a summary stands for the older steps: {summary}" for summary in result.summaries)
    if result.edges:
        pairs = zip(result.edges, result.evidence, strict=True)
        leading = [own for (source, _, target, _), own in pairs if {source, target}.issubset(result.relevant)]
        # The blocks come in order, so the last edges are those into the action and the outcomes.
        shown = leading[-_SHOWN:] if result.edges[_SHOWN:] else result.evidence
        yield from columns(["edge", "adjusted p", "explains"], list(map(_row, shown)), paint, left=1)
        if rest := len(result.edges) - len(shown):
            aside = " that lead to neither the action nor the reward" * (len(shown) == len(leading))
            yield paint(f"and {rest:,} more{aside}, which `show graph` lists", "quiet")
    yield f"an edge with a partial correlation below about {result.weakest:.2g} could have been missed"
    if result.suspects:
        yield f"too faint for an edge to the action, but estimates will adjust for {abridged(result.suspects)}"
    if result.lasting:
        effect, cause = next(iter(result.lasting.items()))
        others = f", and likewise for {abridged(list(result.lasting)[1:])}" * (len(result.lasting) > 1)
        yield f"{paint('memory does not end', 'bad')}: {cause} still predicts {effect}{others}"
        yield "a lasting hidden cause or a long summary would do that; `compare states` shows what a window loses"
    elif result.depth:
        yield f"{paint('memory ends', 'good')}, as far as these logs show"
    yield paint("this takes for granted that no hidden cause joins an action to what follows it", "quiet")


def _row(evidence: EdgeEvidence) -> list[str]:
    edge = evidence.edge + {"logs": "", "declared": "  (declared)", "order": "  (by the order)"}[evidence.basis]
    if evidence.p is None or evidence.share is None:
        return [edge, "", ""]
    return [edge, chance(evidence.p).removeprefix("= "), f"{evidence.share:.1%}"]


@lines.register
def _compared(result: StateComparison, paint: Paint) -> Iterator[str]:
    rounding = Rounding.of([figure for row in result.rows for figure in (row, row.difference)])

    def cells(figure: Figure | None) -> list[str]:
        return [rounding.value(figure), rounding.interval(figure)] if figure else ["", ""]

    yield f"at horizon {result.horizon}, on {counted(round(result.episodes or 0), 'episode')}, each held out in turn"
    header = ["best policy on", "value", "95% interval", f"gain over {result.rows[0].state}", "95% interval"]
    rows = [[f"{row.state} = <{abridged(row.members)}>", *cells(row), *cells(row.difference)] for row in result.rows]
    yield from columns(header, rows, paint, left=1)
    for row in (row for row in result.rows if row.state == result.enough and result.rows[1:]):
        if row.shortfall:
            yield f"no state is shown to beat {row.state}: the best gains {rounding.interval(row.shortfall)} over it"
        else:
            yield f"{row.state} has the highest value" + ", and each state before it is shown to lose" * (
                row is not result.rows[0]
            )
