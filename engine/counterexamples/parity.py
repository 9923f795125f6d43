"""Two models with the same logs and different values, from a hedge (Shpitser and Pearl 2006, theorem 4).

Fair hidden coins span the inner set by a tree, and the outer set by a larger one. Each vertex adds up, modulo 2, its
coins and the outer vertices that lead to it. In the first model the inner vertices do so too, and in the second they
ignore all that lies outside. Either way the logs are uniform but for one thing: the inner vertices add up to 0. Once
the treated are set, that stays so only in the second model. Directed paths carry that sum to the outcomes.

A vertex with several jobs has a bit for each, and its value is the number that they spell.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence, Set
from functools import reduce
from typing import Final, NamedTuple

from ..identification.deciding.regimes import PolicyParents
from ..identification.deciding.tian import Hedge
from ..model.expressions import Expression, Number, Operation, total
from ..model.terms import Vertex
from ..model.timeline import Timeline
from ..walks.graph import Arrow
from .examples import HiddenCauses, coin

_SLIP: Final = 0.05
"""The chance that an observed bit is flipped, so that all values have a chance and positivity is not to blame."""
_OWN: Final = "own"
_CARRIED: Final = "carried"


class _Bit(NamedTuple):
    vertex: Vertex
    job: Hashable


class Twins:
    """`choices` are the actions that the policy sets, with what it may read. No vertex may lie before step 1."""

    def __init__(self, timeline: Timeline, choices: PolicyParents, hedge: Hedge, outcomes: Set[int]) -> None:
        self._timeline = timeline
        self._choices = choices
        self._vertex = timeline.template.vertex
        self._hidden = HiddenCauses(timeline.template)
        numbers = {str(self._vertex(vertex)): vertex for vertex in timeline.vertices()}
        self._inner, self._outer = ({numbers[label] for label in labels} for labels in (hedge.inner, hedge.outer))
        self._shared: dict[_Bit, list[_Bit | None]] = defaultdict(list)
        """What each bit adds up in both models. None is a fair coin."""
        self._first_only: dict[_Bit, list[_Bit | None]] = defaultdict(list)
        self._under_policy: dict[_Bit, list[_Bit | None]] = defaultdict(list)
        self._span()
        self._lead_inwards()
        self._ends = self._carry(outcomes)
        self._jobs: dict[Vertex, list[Hashable]] = defaultdict(list)
        for bit in self._shared:
            self._jobs[bit.vertex].append(bit.job)

    def laws(self, is_first: bool) -> dict[Vertex, Expression]:
        timeline = self._timeline
        laws = {self._vertex(vertex): coin() for vertex in timeline.vertices()}
        observed = {self._vertex(v) for v in timeline.vertices() if timeline.is_observed(v)}
        uniform = {self._own(vertex) for vertex in self._outer - self._inner}

        def law(bit: _Bit) -> Expression:
            parts = [*self._shared[bit], *(self._first_only[bit] if is_first else ())]
            slips = bit.vertex in observed and bit not in uniform and None not in parts
            return _odd([*map(self._read, parts), *[coin(_SLIP)] * slips])

        return laws | {vertex: self._spelt(vertex, law) for vertex in self._jobs}

    def rules(self) -> dict[Vertex, Expression]:
        def rule(bit: _Bit) -> Expression:
            return _odd(list(map(self._read, self._under_policy[bit])))

        return {vertex: self._spelt(vertex, rule) for vertex in map(self._vertex, sorted(self._choices))}

    def telling_reward(self) -> Expression:
        """A function of the outcomes whose mean is sure to differ."""
        return _odd(list(map(self._read, self._ends)))

    def _span(self) -> None:
        """Prim's algorithm, first within the inner set."""
        spanned = [min(self._inner)]
        for members in (self._inner, self._outer):
            for vertex in spanned:
                for other, (left, right, edge) in self._treks(vertex).items():
                    if other in members and other not in spanned:
                        spanned.append(other)
                        top = _Bit(self._hidden[edge] if edge else self._vertex(left[0]), (vertex, other))
                        self._shared[top].append(None)
                        for path in (left, right):
                            self._pass_on(top, path if edge else path[1:], is_shared=members is self._inner)

    def _treks(self, start: int) -> dict[int, tuple[list[int], list[int], frozenset[int] | None]]:
        """For each vertex with a hidden common cause: the two paths down, and the bidirected edge atop them if any."""
        timeline, found = self._timeline, {}
        for top, climb in _paths([start], lambda v: self._latent(v, "<-")).items():
            tops = [(other, frozenset([top, other])) for other in timeline.neighbours(top, "<->")]
            for first, edge in [*tops, *([(top, None)] if top != start else [])]:
                for other, descent in _paths([first], self._children_of_latent).items():
                    if timeline.is_observed(other) and other not in found:
                        found[other] = climb[::-1], descent, edge
        return found

    def _lead_inwards(self) -> None:
        """Each vertex outside the inner set is read by one other, which lies nearer to it."""
        timeline = self._timeline

        def parents(vertex: int) -> list[int]:
            return [p for p in timeline.neighbours(vertex, "<-") if p in self._outer or not timeline.is_observed(p)]

        for vertex, climb in _paths(sorted(self._inner), parents).items():
            if vertex in self._outer - self._inner:
                descent = climb[-2::-1]
                stop = next(n for n, each in enumerate(descent) if each in self._outer)
                self._pass_on(self._own(vertex), descent[: stop + 1], is_shared=False)
        for vertex in self._inner:
            self._shared.setdefault(self._own(vertex), [])

    def _pass_on(self, source: _Bit, path: Sequence[int], is_shared: bool) -> None:
        """Down a path of latent vertices, to the own bit of its last."""
        bit = source
        for vertex in path[:-1]:
            following = _Bit(self._vertex(vertex), (source, path[-1]))
            self._shared[following].append(bit)
            bit = following
        sums = self._shared if is_shared or path[-1] not in self._inner else self._first_only
        sums[self._own(path[-1])].append(bit)

    def _carry(self, outcomes: Set[int]) -> list[_Bit]:
        """Takes each inner vertex to its nearest outcome under the policy. Gives the bits at which they arrive."""

        def parents(vertex: int) -> Sequence[int]:
            return (
                sorted(self._choices[vertex][1]) if vertex in self._choices else self._timeline.neighbours(vertex, "<-")
            )

        def bit(vertex: int) -> _Bit:
            return self._own(vertex) if vertex in self._inner else _Bit(self._vertex(vertex), _CARRIED)

        climbs = _paths(sorted(outcomes), parents)
        links = {pair for vertex in self._inner for pair in zip(climbs[vertex][1:], climbs[vertex], strict=False)}
        for parent, child in sorted(links):
            if child in self._choices:
                self._shared[bit(child)] = [None]
            (self._under_policy if child in self._choices else self._shared)[bit(child)].append(bit(parent))
        return [bit(end) for end in sorted({climbs[vertex][0] for vertex in self._inner})]

    def _own(self, vertex: int) -> _Bit:
        return _Bit(self._vertex(vertex), _OWN)

    def _latent(self, vertex: int, arrow: Arrow) -> list[int]:
        return [other for other in self._timeline.neighbours(vertex, arrow) if not self._timeline.is_observed(other)]

    def _children_of_latent(self, vertex: int) -> Sequence[int]:
        return () if self._timeline.is_observed(vertex) else self._timeline.neighbours(vertex, "->")

    def _read(self, bit: _Bit | None) -> Expression:
        if bit is None:
            return coin()
        jobs = self._jobs[bit.vertex]
        place = jobs.index(bit.job)

        def shifted(by: int) -> Expression:
            return Operation("floor", (Operation("*", (Number(0.5**by), bit.vertex.term)),)) if by else bit.vertex.term

        if place == len(jobs) - 1:
            return shifted(place)
        return Operation("!=", (shifted(place), Operation("*", (Number(2), shifted(place + 1)))))

    def _spelt(self, vertex: Vertex, law: Callable[[_Bit], Expression]) -> Expression:
        bits = [law(_Bit(vertex, job)) for job in self._jobs.get(vertex, ())]
        return total([Operation("*", (Number(2**n), bit)) if n else bit for n, bit in enumerate(bits)] or [Number(0)])


def _odd(bits: Sequence[Expression]) -> Expression:
    return reduce(lambda left, right: Operation("!=", (left, right)), bits) if bits else Number(0)


def _paths(starts: Iterable[int], successors: Callable[[int], Iterable[int]]) -> dict[int, list[int]]:
    """A shortest path from a start to each vertex that can be reached. Together they make a forest."""
    paths = {start: [start] for start in starts}
    queue = list(paths)
    for vertex in queue:
        for following in successors(vertex):
            if following not in paths:
                paths[following] = [*paths[vertex], following]
                queue.append(following)
    return paths
