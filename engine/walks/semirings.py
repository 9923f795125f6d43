"""Walk matrices. The kind chooses which walks an entry sums over, and the semiring what their sum is."""

import operator
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from math import inf
from typing import Any, Final, Generic, TypeVar

from ..errors import Error
from .graph import Arrow, depth_first
from .kinds import STATES
from .search import Budget, Question
from .walk import Walk

Weight = TypeVar("Weight")


@dataclass(frozen=True)
class Semiring(Generic[Weight]):
    """`plus` joins alternatives, and `extend` multiplies by the edge `(u, arrow, v)`. `one(v)` is the trivial walk."""

    zero: Weight
    one: Callable[[Any], Weight]
    plus: Callable[[Weight, Weight], Weight]
    extend: Callable[[Weight, Any, Arrow, Any], Weight]
    absorbs_loops: bool = False
    """Whether going round a loop adds nothing, so that endless sets of walks still have a sum."""


def _append(walks: frozenset[Walk[Any]], _: Any, arrow: Arrow, vertex: Any) -> frozenset[Walk[Any]]:
    return frozenset(Walk((*walk.vertices, vertex), (*walk.arrows, arrow)) for walk in walks)


BOOLEAN: Final = Semiring(False, lambda _: True, operator.or_, lambda weight, *_: weight, absorbs_loops=True)
SHORTEST: Final = Semiring[float](inf, lambda _: 0, min, lambda length, *_: length + 1, absorbs_loops=True)
COUNT: Final = Semiring(0, lambda _: 1, operator.add, lambda count, *_: count)
SETS: Final = Semiring[frozenset[Walk[Any]]](frozenset(), lambda v: frozenset({Walk((v,))}), operator.or_, _append)

BY_NAME: Final[dict[str, Semiring[Any]]] = {"boolean": BOOLEAN, "shortest": SHORTEST, "count": COUNT, "sets": SETS}


def row(
    question: Question, semiring: Semiring[Weight], name: Callable[[int], Any], budget: Budget
) -> dict[int, Weight]:
    """The sum over the open walks from the sources, for each target that has any. The semiring sees `name(vertex)`."""
    arrivals: dict[int, list[tuple[int, Arrow]]] = defaultdict(list)

    def explore(node: int) -> list[int]:
        hops = dict.fromkeys(question.successors(node))
        budget.spend(1 + len(hops))
        for successor, arrow in hops:
            arrivals[successor].append((node, arrow))
        return [successor for successor, _ in hops]

    order, loop = depth_first(question.starts(), explore)
    if loop and not semiring.absorbs_loops:
        raise Error(
            f"there is no end to the {question.kind.name} walks, which can circle through {name(loop[0] // STATES)}",
            help='use the semiring "boolean" or "shortest", or list paths',
        )
    weights = {start: semiring.one(name(start // STATES)) for start in question.starts()}
    settled = False
    while not settled:
        before = dict(weights)
        for node in order:
            if ways := [
                semiring.extend(weights[previous], name(previous // STATES), arrow, name(node // STATES))
                for previous, arrow in arrivals[node]
                if previous in weights
            ]:
                weights[node] = reduce(semiring.plus, ways)
        settled = not loop or weights == before

    entries: dict[int, Weight] = {}
    for node in filter(question.accepts, order):
        entries[node // STATES] = semiring.plus(entries.get(node // STATES, semiring.zero), weights[node])
    return entries
