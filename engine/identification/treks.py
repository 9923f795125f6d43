"""The trek rule: a covariance in the linear model of a graph is the sum of the weights of its treks."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any, Final

import sympy

from ..errors import Error
from ..horizons.decide import WORK
from ..model.tex import math_text
from ..model.timeline import PAST, Timeline
from ..walks.graph import Arrow, reachable
from ..walks.kinds import TREK
from ..walks.search import Budget, Exhausted, Question
from ..walks.semirings import BOOLEAN, SETS, Semiring, row

MAX_FACTORS: Final = 200_000
_PARAMETER: Final = re.compile(r'(\w+)\(("(?:[^"]|"")*"|[^"]*?)(?: (<?->) (.*))?\)', re.S)

# Counts treks and their edges together: (how many, their total length).
_SIZE: Final = Semiring(
    (0, 0), lambda _: (1, 0), lambda a, b: (a[0] + b[0], a[1] + b[1]), lambda size, *_: (size[0], size[0] + size[1])
)


class Parameter(sympy.Symbol):  # type: ignore[misc]
    """`beta(X -> Y)` is a coefficient, `omega(X)` an error variance and `omega(X <-> Y)` an error covariance."""

    def _latex(self, printer: Any) -> str:
        match = _PARAMETER.fullmatch(self.name)
        assert match
        letter, source, arrow, target = match.groups()
        tex_arrow = r" \to " if arrow == "->" else r" \leftrightarrow "
        ends = (end[1:-1].replace('""', '"') if end.startswith('"') else end for end in (source, target) if end)
        return rf"\{letter}_{{{tex_arrow.join(map(math_text, ends))}}}"


class _WithVariances:
    """A graph with a bidirected loop at each vertex, cut down to where a trek may go up and come down."""

    def __init__(self, timeline: Timeline, up: Container[int], down: Container[int]) -> None:
        self.timeline = timeline
        self.up = up
        self.down = down

    def __contains__(self, vertex: int) -> bool:
        return vertex in self.timeline

    def neighbours(self, vertex: int, arrow: Arrow) -> Sequence[int]:
        found = [*self.timeline.neighbours(vertex, arrow), *[vertex] * (arrow == "<->")]
        return [other for other in found if other in (self.up if arrow == "<-" else self.down)]


def _label(vertex: str) -> str:
    """In quotes if it could be taken for an edge, so that two parameters never share a name."""
    return '"' + vertex.replace('"', '""') + '"' if "->" in vertex or '"' in vertex else vertex


def covariance(timeline: Timeline, one: int, other: int) -> sympy.Expr:
    budget = Budget(WORK // 10)

    def ancestors(vertex: int) -> set[int]:
        def parents(child: int) -> Sequence[int]:
            budget.spend(3)
            return timeline.neighbours(child, "<-")

        return set(reachable([vertex], parents))

    def weight(u: int, arrow: Arrow, v: int) -> Parameter:
        u, v = (v, u) if arrow == "<-" or (arrow == "<->" and v < u) else (u, v)
        source, target = (_label(str(timeline.template.vertex(end))) for end in (u, v))
        if arrow == "<->":
            return Parameter(f"omega({source})" if u == v else f"omega({source} <-> {target})")
        return Parameter(f"beta({source} -> {target})")

    try:
        above_one, above_other = ancestors(one), ancestors(other)
        if any(v in PAST and timeline.step(v) < timeline.first_named for v in above_one | above_other):
            raise Error(
                "these have causes in the distant past of a running process, so the sum of their treks may not end",
                help="declare `start fresh`, or list the shortest connections with `paths`",
            )
        # Only the ancestors of one end that share a trek with the other can lie on a trek between them.
        back = Question(_WithVariances(timeline, above_other, above_one), TREK, [other], lambda _: True)
        useful = row(back, BOOLEAN, int, budget)
        question = replace(
            back, graph=_WithVariances(timeline, useful, above_other), sources=[one], is_target=other.__eq__
        )
        if row(question, _SIZE, int, budget).get(other, _SIZE.zero)[1] > MAX_FACTORS:
            raise Exhausted
    except Exhausted:
        message = f"this covariance is too large to write: the limit is {MAX_FACTORS:,} factors"
        raise Error(message, help="ask about earlier steps, or list the shortest connections with `paths`") from None
    treks = row(question, SETS, int, Budget()).get(other, ())
    return sympy.Add(*(sympy.Mul(*map(weight, trek.vertices, trek.arrows, trek.vertices[1:])) for trek in treks))
