"""`test`."""

from collections.abc import Iterator
from typing import Final

from ...dsl.results.testing import GraphTest, StateTest
from ...engine.model.groups import abridged
from .base import Paint, columns, counted, lines

_SHOWN: Final = 10


@lines.register
def _tested(result: GraphTest, paint: Paint) -> Iterator[str]:
    rejected = [test for test in result.tests if test.rejected]
    scope = f"{counted(len(result.tests), 'test')} on {counted(result.episodes, 'episode')}"
    if not result.tests:
        no_claims = "the state forgets nothing" if isinstance(result, StateTest) else "no independence is implied"
        reason = "the logs have too few comparable rows" if result.untested else no_claims
        yield f"nothing to test: {reason}"
    elif not rejected:
        yield f"{paint('not contradicted', 'good')} (p {chance(result.p)}; {scope})"
        lags = f", at lags up to {result.depth}" * bool(result.depth)
        yield f"tried {abridged(result.variables)}{lags}"
        yield f"a partial correlation below about {result.weakest:.2g} could have been missed"
    else:
        yield f"{paint('contradicted', 'bad')} (p {chance(result.p)}; {scope})"
        if isinstance(result, StateTest):
            first = rejected[0]
            if first.action:
                yield f"{first.left} is not in the state, and predicts both {first.action} and {first.right}"
            else:
                yield f"given the state and the action, the forgotten {first.left} still predicts {first.right}"
            header = ["left out" if any(test.action for test in rejected) else "forgotten", "predicts"]
            rows = [[test.left, " and ".join(filter(None, [test.action, test.right]))] for test in rejected]
        else:
            header = ["the graph says, and the logs deny"]
            rows = [[f"{t.left} _||_ {t.right}{' | ' * bool(t.given)}{abridged(t.given)}"] for t in rejected]
        rows = [[*row, chance(test.p).removeprefix("= ")] for row, test in zip(rows, rejected, strict=True)]
        yield from columns([*header, "adjusted p"], rows[:_SHOWN], paint, left=len(header))
        if rows[_SHOWN:]:
            yield paint(f"and {len(rows) - _SHOWN} more, which `--json` lists", "quiet")
    if result.tests and result.untested:
        yield paint(f"{result.untested} more could not be tested: the logs have no comparable rows that vary", "quiet")
    yield paint("no test on logs can rule out hidden confounding", "quiet")


def chance(p: float) -> str:
    return "< 1e-12" if p < 1e-12 else f"= {p:.2g}"
