"""Whether logs could reveal a missing edge: whether it breaks an independence that the graph implies.

By the pairwise Markov property, all such independencies follow from those of one kind: a vertex is independent of the
rest of an ancestral set An(a, b), given its Markov boundary there. An edge that breaks none of these breaks none.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ...criteria.separation import Sides, separation
from ...errors import Error
from ...model.terms import Anchor, Term
from ...model.timeline import Timeline
from ...walks.graph import depth_first
from ...walks.kinds import CONNECTING, STATES
from ...walks.search import Question, reached_nodes
from .amending import Amendable
from .edges import MissingEdge
from .probes import Probe


class BrokenIndependence(NamedTuple):
    left: Term
    right: Term
    given: tuple[Term, ...]


def broken_independencies(
    model: Amendable, timeline: Timeline, edges: Sequence[MissingEdge]
) -> dict[MissingEdge, BrokenIndependence]:
    """One for each edge that breaks any, among the logged vertices of this timeline of the model."""
    basis = _Basis(timeline)
    found = {}
    left = list(edges)
    # Late vertices come first, because their boundaries are not cut short by the start.
    for vertex in sorted(basis.logged, key=lambda v: (timeline.step(v) > timeline.horizon, -timeline.step(v))):
        if not left:
            break
        for boundary in basis.boundaries(vertex):
            probe = Probe(model, basis.question(vertex, boundary))
            broken = defaultdict(list)
            for edge in left:
                if (other := probe.target_opened_by(edge)) is not None:
                    broken[other].append(edge)
            if broken:
                for other, claim in zip(broken, _spelt(timeline, vertex, list(broken), boundary), strict=True):
                    found.update(dict.fromkeys(broken[other], claim))
                left = [edge for edge in left if edge not in found]
    return found


class _Basis:
    """Sets of ancestors are bit masks, over the positions of a topological order."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.logged = set(filter(timeline.is_observed, timeline.vertices()))
        order, _ = depth_first(timeline.vertices(timeline.first), lambda v: timeline.neighbours(v, "->"))
        self._bit = {vertex: 1 << position for position, vertex in enumerate(order)}
        self._ancestors: dict[int, int] = {}
        for vertex in order:
            self._ancestors[vertex] = self._bit[vertex]
            for parent in timeline.neighbours(vertex, "<-"):
                self._ancestors[vertex] |= self._ancestors[parent]
        self._up_to = cache(lambda step: {v for v in self.logged if timeline.step(v) <= step})

    def boundaries(self, vertex: int) -> Iterator[frozenset[int]]:
        """Its Markov boundary in An(a, vertex), for each a that does not follow it."""
        bit, own = self._bit[vertex], self._ancestors[vertex]
        sets = {
            self._ancestors[a] | own for a in self._up_to(self.timeline.step(vertex)) if not self._ancestors[a] & bit
        }
        everything = own
        for ancestors in sets:
            everything |= ancestors
        # Two sets that agree on all that the widest boundary touches have the same boundary.
        relevant = bit + sum(self._bit[other] for other in self._touched(vertex, everything))
        cores = sorted({ancestors & relevant for ancestors in sets}, key=lambda core: (core.bit_count(), core))
        yield from dict.fromkeys(frozenset(self._touched(vertex, core) & self.logged) for core in cores)

    def question(self, vertex: int, given: frozenset[int]) -> Question:
        """Its targets are the logged vertices that the graph as drawn separates from this one."""
        step = self.timeline.step(vertex)
        separated = self._up_to(step) - given - {vertex}
        ceiling = self.timeline.after(step)
        question = Question(self.timeline, CONNECTING, [vertex], separated.__contains__, given, {vertex}, ceiling)
        separated -= {node // STATES for node in reached_nodes(question)}
        return question

    def _touched(self, vertex: int, inside: int) -> set[int]:
        """What walks reach within a set, given all its logged vertices."""
        outside = _Outside(self._bit, inside & ~self._bit[vertex])
        question = Question(self.timeline, CONNECTING, [vertex], lambda _: False, self.logged, outside)
        return {node // STATES for node in reached_nodes(question)} - {vertex}


class _Outside:
    def __init__(self, bits: dict[int, int], inside: int) -> None:
        self.bits = bits
        self.inside = inside

    def __contains__(self, vertex: object) -> bool:
        return not (isinstance(vertex, int) and self.bits[vertex] & self.inside)


def _spelt(timeline: Timeline, vertex: int, others: list[int], given: frozenset[int]) -> list[BrokenIndependence]:
    """Counted from `t` if they hold at every step, or else from `T`, or else as they stand."""
    template = timeline.template

    def term(number: int, anchor: Anchor, origin: int) -> Term:
        name, step, _ = template.vertex(number)
        if step is None:
            return Term(name)
        is_numbered = step <= template.extent.head or (
            anchor == "t" and template.numbers[name] not in template.periodic
        )
        return Term.at(name, "", step) if is_numbered else Term.at(name, anchor, step - origin)

    def claims(anchor: Anchor, origin: int) -> list[BrokenIndependence]:
        between = tuple(term(number, anchor, origin) for number in sorted(given))
        return [
            BrokenIndependence(term(vertex, anchor, origin), term(other, anchor, origin), between) for other in others
        ]

    def hold(claims: list[BrokenIndependence]) -> bool:
        try:
            verdict = separation(Sides(template, [claims[0].left], [claim.right for claim in claims], claims[0].given))
        except Error:  # A vertex does not exist at the model's own horizon.
            return False
        return verdict.holds and verdict.complete

    candidates = [claims("t", timeline.step(vertex))] if template.periodic else []
    if template.extent.tail:
        candidates.append(claims("T", timeline.horizon))
    return next(filter(hold, candidates), None) or claims("", 0)
