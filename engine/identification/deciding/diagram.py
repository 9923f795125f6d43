"""The finite part of a timeline that a question is about, with the searches that the ID algorithm makes in it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from copy import copy
from dataclasses import dataclass
from typing import Final

from ...model.timeline import Timeline
from ...walks.graph import Arrow, depth_first, reachable
from ...walks.kinds import CONNECTING, STATES, Kind
from ...walks.search import Budget, Question, shortest_walk

WORK: Final = 10_000_000
"""Vertices and edges visited before the ID algorithm is given up: some ten seconds."""
_VERTEX_WORK: Final = 100

Vertices = frozenset[int]


@dataclass(eq=False)
class District:
    """Observed vertices that hidden causes link, and the observed vertices that they depend on."""

    members: set[int]
    family: set[int]
    """The members and their parents."""
    covered: list[int]
    """The members, and the latent vertices that link them."""


class Diagram:
    """The ancestors of some vertices, renumbered in causal order.

    Latent vertices stay in, and each search passes through them: that reads the latent projection without writing
    its edges, of which a hidden chain has quadratically many.
    """

    def __init__(self, timeline: Timeline, ends: Iterable[int], late: Callable[[int], bool], budget: Budget) -> None:
        """The `late` vertices come as late in their step as they can, which keeps them out of others' laws."""
        self.timeline = timeline
        self.budget = budget
        parents: dict[int, list[int]] = {}

        def read_parents(vertex: int) -> list[int]:
            parents[vertex] = sorted(set(timeline.neighbours(vertex, "<-")))
            budget.spend(_VERTEX_WORK + len(parents[vertex]))
            return parents[vertex]

        found = sorted(reachable(ends, read_parents), key=lambda vertex: (timeline.step(vertex), late(vertex), vertex))
        self.originals = depth_first(found, parents.__getitem__)[0][::-1]
        """Each vertex's number in the timeline."""
        self.numbers = numbers = {original: number for number, original in enumerate(self.originals)}
        self.observed = frozenset(numbers[vertex] for vertex in found if timeline.is_logged(vertex))
        self._edges: dict[Arrow, list[list[int]]] = {
            "<-": [[numbers[parent] for parent in parents[vertex]] for vertex in self.originals],
            "<->": [[numbers[v] for v in timeline.neighbours(u, "<->") if v in numbers] for u in self.originals],
            "->": [[] for _ in found],
        }
        for child, causes in enumerate(self._edges["<-"]):
            for parent in causes:
                self._edges["->"][parent].append(child)

    def __contains__(self, vertex: int) -> bool:
        return 0 <= vertex < len(self.originals)

    def neighbours(self, vertex: int, arrow: Arrow) -> Sequence[int]:
        return self._edges[arrow][vertex]

    def hiding(self, vertices: Set[int]) -> "Diagram":
        """The same graph, with these vertices latent too."""
        diagram = copy(self)
        diagram.observed = self.observed.difference(vertices)
        return diagram

    def renumbered(self, originals: Iterable[int]) -> Vertices:
        return frozenset(map(self.numbers.__getitem__, originals))

    def label(self, vertex: int) -> str:
        return str(self.timeline.template.vertex(self.originals[vertex]))

    def ancestors(self, ends: Iterable[int], within: Set[int]) -> Vertices:
        """In the projection's subgraph on `within`."""
        parents, observed = self._edges["<-"], self.observed
        found = list(reachable(ends, lambda v: [p for p in parents[v] if p in within or p not in observed]))
        self.budget.spend(2 * len(found))
        return observed.intersection(found)

    def growing_districts(self, within: Set[int]) -> Iterator[tuple[int, District]]:
        """Each vertex in causal order, with its district among those so far. A district changes as it grows."""
        parents = self._edges["<-"]
        spouses = self._edges["<->"]
        observed = self.observed
        home: dict[int, District] = {}
        self.budget.spend(8 * len(within))
        for vertex in sorted(within):
            covered = list(reachable([vertex], lambda v: [p for p in parents[v] if not (p in observed or p in home)]))
            causes = {parent for v in covered for parent in parents[v]}
            links = (causes - observed).union(*(spouses[v] for v in covered))
            own = District({vertex}, {vertex, *(causes & observed)}, covered)
            parts = dict.fromkeys([own, *(home[link] for link in links if link in home)])
            largest = max(parts, key=lambda part: len(part.covered))
            for part in parts:
                if part is not largest:
                    largest.members |= part.members
                    largest.family |= part.family
                    largest.covered += part.covered
                if part is own or part is not largest:
                    home.update(dict.fromkeys(part.covered, largest))
            yield vertex, largest

    def districts(self, within: Set[int]) -> dict[int, Vertices]:
        """Each vertex's district in the projection's subgraph on `within`."""
        homes: dict[int, Vertices] = {}
        for vertex, district in reversed(list(self.growing_districts(within))):
            if vertex not in homes:
                homes.update(dict.fromkeys(district.members, frozenset(district.members)))
        return homes

    def is_linked(
        self, kind: Kind, sources: Set[int], targets: Set[int], given: Set[int], avoid: Set[int] = frozenset()
    ) -> bool:
        if not (sources and targets):
            return False
        question = Question(
            self, kind, sources, targets.__contains__, given, avoid, max([*sources, *targets, *given]) + 1
        )
        return shortest_walk(question, self.budget) is not None

    def boundary(self, outcomes: Set[int], given: Set[int]) -> Vertices:
        ceiling = max([*outcomes, *given]) + 1
        return boundary(Question(self, CONNECTING, outcomes, given.__contains__, given, ceiling=ceiling), self.budget)


def boundary(question: Question, budget: Budget) -> Vertices:
    """The given vertices that an open walk reaches. Those alone separate the sources from the other given ones."""

    def successors(node: int) -> Collection[int]:
        found = [successor for successor, _ in question.successors(node)]
        budget.spend(1 + len(found))
        return found

    return frozenset(node // STATES for node in reachable(question.starts(), successors) if question.accepts(node))
