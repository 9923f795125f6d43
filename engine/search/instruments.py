"""Instruments for the effect of X on Y (Pearl 2009, definition 7.4.1). Z is one, given W, if

    Z and X are connected given W        W blocks every path from Z to Y that avoids X

and neither Z nor W follows from X or Y. To find a W is NP-hard (van der Zander, Textor and Liśkiewicz 2015), since it
may have to open a collider between Z and X. A smallest separator nearly always serves, and the rest is a search.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Set
from dataclasses import replace
from itertools import islice
from typing import Final, NamedTuple

import numpy as np

from ..criteria.separation import Moment, Sides
from ..horizons.claim import Claim
from ..horizons.decide import decide
from ..model.terms import Term
from ..walks.defined import with_definitions
from ..walks.graph import reachable
from ..walks.kinds import CONNECTING, HEAD, START, STATES, TAIL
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
        exposures, ends_of_paths, free, required = (frozenset(np.flatnonzero(mask).tolist()) for mask in masks)
        defined = {n for n, vertex in enumerate(arrays.vertices.tolist()) if vertex in (template.defined or ())}
        self._search = _Search(arrays.graph, exposures, ends_of_paths, free, required, defined)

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
        self,
        graph: MixedGraph,
        exposures: Set[int],
        outcomes: Set[int],
        allowed: Set[int],
        required: frozenset[int],
        defined: Set[int],
    ) -> None:
        # A walk that goes down to any other vertex can never be turned back.
        self.graph = graph.among(graph.up.reached(graph.mask([*exposures, *outcomes, *allowed, *required])))
        self.without_exposures = self.graph.among(~graph.mask(list(exposures)))
        self.exposures = exposures
        self.outcomes = outcomes
        self.allowed = allowed
        self.required = required
        self.defined = defined
        self.budget = Budget(WORK)

    def candidates(self) -> Iterator[int]:
        """Those that some set might connect to an exposure, and not to an outcome."""
        if not self.required <= self.allowed:
            return iter(())
        vertices = dict.fromkeys(node // STATES for node in self._leads(self.required))
        return (vertex for vertex in vertices if vertex in self.allowed and vertex not in self.required)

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
            leads = set(self._leads(given))
            if leads.isdisjoint(candidate * STATES + state for state in CONNECTING.ends):
                continue
            cuts = self._cuts(candidate, given)
            if cuts.border(cuts.right, cuts.candidates) is None:
                continue
            question = Question(self.without_exposures, CONNECTING, [candidate], self.outcomes.__contains__, given)
            if walk := shortest_walk(question, self.budget):
                additions = set(walk.vertices)
            elif self._moves_exposure(candidate, given):
                return given
            else:
                additions = {
                    node // STATES for node in reached_nodes(question) if node % STATES == HEAD and node in leads
                }
            for vertex in sorted(additions & self.allowed - {candidate}):
                if (larger := given | {vertex}) not in seen:
                    seen.add(larger)
                    queue.append(larger)
        return None

    def _cuts(self, candidate: int, given: Collection[int]) -> Cuts:
        graph = self.without_exposures
        return Cuts(graph, *(graph.mask(list(each)) for each in ([candidate], self.outcomes, self.allowed, given)))

    def _moves_exposure(self, candidate: int, given: Collection[int]) -> bool:
        """One that the given ones fix moves nothing."""
        question = Question(self.graph, CONNECTING, [candidate], self.exposures.__contains__, given)
        return bool(shortest_walk(with_definitions(question, self.defined)))

    def _leads(self, given: Collection[int]) -> Iterator[int]:
        """Where a walk from an exposure can end, if a larger set is to open it and keep that end from the outcomes.

        The walk cannot pass a vertex at which a walk that comes back along it could turn off into a leak.
        """
        leaks = self._leaks(given)
        question = Question(self.graph, CONNECTING, self.exposures, lambda _: False, given, self.outcomes)

        def successors(node: int) -> Iterator[int]:
            vertex, state = divmod(node, STATES)
            tail_leaks, head_leaks = (vertex * STATES + end in leaks for end in (TAIL, HEAD))
            for successor, arrow in question.successors(node, self.allowed):
                is_collider = state == HEAD and arrow != "->"
                if not (head_leaks if is_collider else tail_leaks or (head_leaks and arrow == "->")):
                    yield successor

        def leaks_at(node: int) -> bool:
            return any(node - node % STATES + end in leaks for end in CONNECTING.ends)

        return (node for node in reachable(question.starts(), successors) if not leaks_at(node))

    def _leaks(self, given: Collection[int]) -> set[int]:
        """The nodes on leaks: open walks from an outcome that no larger set can block."""
        question = Question(self.without_exposures, CONNECTING, self.outcomes, lambda _: False, given)
        arrivals = Counter[int]()

        def successors(node: int) -> Iterable[int]:
            vertex = node // STATES
            if vertex in given or vertex not in self.allowed:
                return (successor for successor, _ in question.successors(node))
            arrivals[vertex] += 1
            if arrivals[vertex] < len(CONNECTING.ends):
                return ()
            # It is reached by a tail and by a head, so an arrow into it leaks whether it is given or not.
            moves = question.successors(vertex * STATES + START)
            return (successor for successor, arrow in moves if arrow != "->")

        return set(reachable(question.starts(), successors))
