"""Open paths, shortest first, with polynomial delay.

This is Lawler's scheme: each path found splits the rest by where they first leave it. If colliders may be any
ancestor of the conditioned set, a shortest open walk has no loop, so one search finds the best of each part.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from heapq import heappop, heappush
from itertools import count

from .graph import Arrow, reachable
from .kinds import STATES
from .search import Budget, Question
from .walk import Walk

Hop = tuple[int, Arrow]
"""A node of the product, and the arrow that led to it."""


def open_paths(question: Question, targets: Collection[int], budget: Budget) -> Iterator[Walk[int]]:
    """Every open path from a source to a target that meets no other source or target on its way."""
    routes = _Routes(question, targets, budget)
    order = count(0, -1)
    # A part holds the paths that follow `route[:shared]` and then take `hop`. With no hop, `route` is its best path.
    parts: list[tuple[int, int, list[Hop], int, Hop | None]] = []

    def split(route: list[Hop], shared: int, hops: list[Hop]) -> None:
        for hop in reversed(hops):
            if hop[0] in routes.distance:
                heappush(parts, (shared + routes.distance[hop[0]], next(order), route, shared, hop))

    split([], 0, [(start, "->") for start in question.starts()])
    while parts:
        _, _, route, shared, hop = heappop(parts)
        if hop:
            if best := routes.complete([*route[:shared], hop]):
                heappush(parts, (len(best) - 1, next(order), best, shared, None))
            continue
        yield Walk(tuple(node // STATES for node, _ in route), tuple(arrow for _, arrow in route[1:]))
        for position in range(shared + 1, len(route)):
            split(route, position, [hop for hop in routes.hops[route[position - 1][0]] if hop != route[position]])


class _Routes:
    """The part of the product that open paths can use, with each node's distance from a target."""

    def __init__(self, question: Question, targets: Collection[int], budget: Budget) -> None:
        def ancestors(vertices: Collection[int]) -> set[int]:
            def parents(vertex: int) -> Collection[int]:
                found = question.graph.neighbours(vertex, "<-")
                budget.spend(1 + len(found))
                return found

            return set(reachable(vertices, parents))

        self.budget = budget
        colliders = ancestors(question.given)
        inside = ancestors([*question.sources, *targets, *question.given]).difference(question.sources)
        self.hops: dict[int, list[Hop]] = {}
        predecessors = defaultdict(list)

        def explore(node: int) -> list[int]:
            hops = () if node // STATES in targets else dict.fromkeys(question.successors(node, colliders))
            budget.spend(1 + len(hops))
            self.hops[node] = [hop for hop in hops if hop[0] // STATES in inside]
            for successor, _ in self.hops[node]:
                predecessors[successor].append(node)
            return [successor for successor, _ in self.hops[node]]

        self.distance = {node: 0 for node in reachable(question.starts(), explore) if question.accepts(node)}
        for node in reachable(list(self.distance), predecessors.__getitem__):
            for predecessor in predecessors[node]:
                self.distance.setdefault(predecessor, self.distance[node] + 1)

    def complete(self, prefix: list[Hop]) -> list[Hop] | None:
        """The shortest path that starts with `prefix`, by A*."""
        used = {node // STATES for node, _ in prefix}
        if len(used) < len(prefix):
            return None
        came_from: dict[int, tuple[Hop, int | None]] = {}
        frontier: list[tuple[int, int, Hop, int | None]] = [(0, 0, prefix[-1], None)]
        while frontier:
            _, minus_length, hop, previous = heappop(frontier)
            node = hop[0]
            if node in came_from:
                continue
            came_from[node] = hop, previous
            if self.distance[node] == 0:
                rest = [hop]
                while previous is not None:
                    hop, previous = came_from[previous]
                    rest.append(hop)
                return prefix[:-1] + rest[::-1]
            self.budget.spend(len(self.hops[node]))
            for following in self.hops[node]:
                if following[0] in self.distance and following[0] // STATES not in used:
                    estimate = self.distance[following[0]] + 1 - minus_length
                    heappush(frontier, (estimate, minus_length - 1, following, node))
        return None
