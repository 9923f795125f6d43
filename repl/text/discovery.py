"""`discover`."""

from collections.abc import Iterator
from typing import Final

from ...dsl.results.discovery import Discovery, EdgeEvidence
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
    if result.edges:
        # The blocks come in order, so the last edges are those into the action and the outcomes.
        rows = list(map(_row, reversed(result.evidence)))
        yield from columns(["edge", "adjusted p", "explains"], rows[:_SHOWN][::-1], paint, left=1)
        if rows[_SHOWN:]:
            yield paint(f"and {len(rows) - _SHOWN:,} more, which `show graph` lists", "quiet")
    if result.suspects:
        yield f"too faint for an edge, but estimates will adjust for {abridged(result.suspects)}"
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
