"""Instruments for the effect of X on Y (Pearl 2009, definition 7.4.1). Z is one, given W, if

    Z and X are connected given W        W blocks every path from Z to Y that avoids X

and neither Z nor W follows from X or Y. To find a W is NP-hard (van der Zander, Textor and Liśkiewicz 2015), since it
may have to open a collider between Z and X. A smallest separator nearly always serves, and the rest is a search.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Set
from dataclasses import replace
from itertools import islice
from typing import Final, NamedTuple

import numpy as np

from ..criteria.separation import Moment, Sides
from ..horizons.claim import Claim
from ..horizons.decide import decide
from ..model.terms import Term
from ..walks.graph import reachable
from ..walks.kinds import CONNECTING, HEAD, STATES
from ..walks.search import Budget, Exhausted, Question, reached_nodes, shortest_walk
from .moral import Cuts, MixedGraph
from .separators import Arrays

WORK: Final = 2_000_000
"""Edges followed in search of sets that open colliders: some seconds."""
_NEARBY: Final = 8


class Instrument(NamedTuple):
    name: Term
    given: tuple[Term, ...]


class Instruments:
    """Those for the left side's effect on the right. Where the sides have a `t`, so do they, and hold at every step."""

    def __init__(self, sides: Sides, forbidden: Collection[Term] = ()) -> None:
        template, extent = sides.template, sides.extent
        self.sides = sides
        self.is_relative = sides.moves and not (extent.head or extent.tail)
        self.moment = Moment(2 * extent.margin, extent.margin) if self.is_relative else sides.moment(CONNECTING)
        self.depth = max(1, extent.lag)
        self.unsettled: list[Term] = []
        """Those for which the search reached its limit, so that a set, or a smaller one, may be missing."""
        self._timeline = timeline = sides.timeline(self.moment.horizon)
        question, outcomes = sides.question(CONNECTING, *self.moment)
        self._t = t = self.moment.t + sides.shift
        ends = {*question.sources, *outcomes}
        first = min(map(timeline.step, ends)) - self.depth if self.is_relative else timeline.first_named
        steps = range(first, min(max(map(timeline.step, ends)), timeline.horizon) + 2)
        near = {vertex for variable in range(len(template.names)) for vertex in timeline.copies(variable, steps)}
        near -= {vertex for term in forbidden if term.index for vertex in timeline.select(term, t)}
        names = {template.declared(term) for term in forbidden if not term.index}
        near = {vertex for vertex in near if template.variable_of(vertex) not in names}
        self._arrays = arrays = Arrays.around(timeline, near | ends | set(question.given))
        allowed = arrays.observed & arrays.mask(near) & ~arrays.graph.down.reached(arrays.mask(ends))
        masks = arrays.mask(question.sources), arrays.mask(outcomes), allowed, arrays.mask(question.given)
        self._search = _Search(arrays.graph, *(frozenset(np.flatnonzero(mask).tolist()) for mask in masks))

    def __iter__(self) -> Iterator[Instrument]:
        """The nearest to the exposure first."""
        return self._among(self._search.candidates())

    def nearby(self) -> list[Instrument]:
        """Those that a brief look finds, for a question that did not ask for them."""
        self._search.budget.left = WORK // 100
        return list(self._among(islice(self._search.candidates(), _NEARBY)))

    def _among(self, candidates: Iterable[int]) -> Iterator[Instrument]:
        search = self._search
        for candidate in candidates:
            given, is_settled = search.smallest_given(candidate)
            if not is_settled:
                self.unsettled.append(self._term(candidate))
            if given is not None:
                found = Instrument(self._term(candidate), tuple(map(self._term, sorted(given))))
                if not self.is_relative or self._is_always_excluded(found):
                    yield found

    def _term(self, position: int) -> Term:
        vertex = self.sides.template.vertex(int(self._arrays.vertices[position]))
        is_fixed = vertex.step is None or not self.is_relative
        return vertex.term if is_fixed else Term.at(vertex.name, "t", (vertex.step or 0) - self._t)

    def _is_always_excluded(self, found: Instrument) -> bool:
        """A path through the past may be too long to show at the step that was searched."""
        exposures, outcomes, _ = self.sides.written
        apart = Sides(self.sides.template, [found.name], outcomes, [*found.given, *exposures])

        def ask(horizon: int, t: int) -> Question:
            question, timeline = apart.question(CONNECTING, horizon, t)[0], apart.timeline(horizon)
            return replace(question, avoid={v for term in exposures for v in timeline.select(term, t + apart.shift)})

        verdict = decide(Claim(apart.template, apart.extent, ask, overhang=1))
        return verdict.holds and verdict.complete


class _Search:
    def __init__(
        self, graph: MixedGraph, exposures: Set[int], outcomes: Set[int], allowed: Set[int], required: frozenset[int]
    ) -> None:
        self.graph = graph
        self.exposures = exposures
        self.outcomes = outcomes
        self.allowed = allowed
        self.required = required
        self.budget = Budget(WORK)
        is_exposure = graph.mask(list(exposures))
        directed, bidirected = (
            edges[:, ~is_exposure[edges].any(axis=0)] for edges in (graph.directed, graph.bidirected)
        )
        self.without_exposures = MixedGraph(graph.size, directed, bidirected)

    def candidates(self) -> Iterator[int]:
        """Those that some set might connect to an exposure."""
        seen = set(self.required)
        for vertex in self._might_reach(self.exposures, self.required) if self.required <= self.allowed else ():
            if vertex in self.allowed and vertex not in seen:
                seen.add(vertex)
                yield vertex

    def smallest_given(self, candidate: int) -> tuple[frozenset[int] | None, bool]:
        """A set that makes it an instrument, and whether it is proved that there is no smaller one, or none."""
        cuts = self._cuts(candidate, self.required)
        if not (smallest := cuts.smallest()):
            return None, True
        if self._moves_exposure(candidate, given := self.required.union(np.flatnonzero(smallest[0]).tolist())):
            return given, True
        try:
            return self._by_size(candidate), True
        except Exhausted:
            nearest = cuts.border(cuts.right, cuts.candidates)
            assert nearest is not None
            given = self.required.union(np.flatnonzero(nearest).tolist())
            return given if self._moves_exposure(candidate, given) else None, False

    def _by_size(self, candidate: int) -> frozenset[int] | None:
        """A larger set that serves must block each open walk to an outcome, or else open a collider within reach."""
        queue, seen = deque([self.required]), {self.required}
        while queue:
            given = queue.popleft()
            self.budget.spend(200 + self.graph.size)
            cuts = self._cuts(candidate, given)
            can_move = not self.exposures.isdisjoint(self._might_reach([candidate], given))
            if not can_move or cuts.border(cuts.right, cuts.candidates) is None:
                continue
            question = Question(self.without_exposures, CONNECTING, [candidate], self.outcomes.__contains__, given)
            if walk := shortest_walk(question, self.budget):
                additions = set(walk.vertices)
            elif self._moves_exposure(candidate, given):
                return given
            else:
                additions = {node // STATES for node in reached_nodes(question) if node % STATES == HEAD}
            for vertex in sorted(additions & self.allowed - {candidate}):
                if (larger := given | {vertex}) not in seen:
                    seen.add(larger)
                    queue.append(larger)
        return None

    def _cuts(self, candidate: int, given: Collection[int]) -> Cuts:
        graph = self.without_exposures
        return Cuts(graph, *(graph.mask(list(each)) for each in ([candidate], self.outcomes, self.allowed, given)))

    def _moves_exposure(self, candidate: int, given: Collection[int]) -> bool:
        return bool(shortest_walk(Question(self.graph, CONNECTING, [candidate], self.exposures.__contains__, given)))

    def _might_reach(self, sources: Collection[int], given: Collection[int]) -> Iterator[int]:
        question = Question(self.graph, CONNECTING, sources, lambda _: False, given)
        nodes = reachable(question.starts(), lambda node: (n for n, _ in question.successors(node, self.allowed)))
        return (node // STATES for node in nodes)
