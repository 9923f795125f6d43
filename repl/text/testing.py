"""`test`."""

from collections.abc import Iterator
from typing import Final

from ...dsl.results.testing import GraphTest, StateTest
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
        yield f"{paint('not contradicted', 'good')} (p {_chance(result.p)}; {scope})"
    else:
        yield f"{paint('contradicted', 'bad')} (p {_chance(result.p)}; {scope})"
        if isinstance(result, StateTest):
            yield f"given the state and the action, the forgotten {rejected[0].left} still predicts {rejected[0].right}"
            header = ["forgotten", "predicts"]
            rows = [[test.left, test.right] for test in rejected]
        else:
            header = ["the graph says, and the logs deny"]
            rows = [[f"{t.left} _||_ {t.right}{' | ' * bool(t.given)}{', '.join(t.given)}"] for t in rejected]
        rows = [[*row, _chance(test.p).removeprefix("= ")] for row, test in zip(rows, rejected, strict=True)]
        yield from columns([*header, "adjusted p"], rows[:_SHOWN], paint, left=len(header))
        if rows[_SHOWN:]:
            yield paint(f"and {len(rows) - _SHOWN} more, which `--json` lists", "quiet")
    if result.tests and result.untested:
        yield paint(f"{result.untested} more could not be tested: the logs have no comparable rows that vary", "quiet")
    yield paint("no test on logs can rule out hidden confounding", "quiet")


def _chance(p: float) -> str:
    return "< 1e-12" if p < 1e-12 else f"= {p:.2g}"
