"""One row of a walk matrix is a search of the product of a graph and a kind's automaton."""

from collections.abc import Callable, Collection, Container, Iterator, Mapping
from dataclasses import dataclass
from math import inf

from .graph import Arrow, Graph, reachable
from .kinds import START, STATES, Kind
from .walk import Walk

Trail = Mapping[int, tuple[int, Arrow] | None]
"""For each node reached, the node and the arrow that led to it."""


class Exhausted(Exception):
    """A search used up its budget."""


@dataclass
class Budget:
    """Work left, counted in edges followed and never in seconds, so that answers do not depend on the machine."""

    left: float = inf
    within: "Budget | None" = None
    """That of a larger job, which pays too."""

    def spend(self, work: int) -> None:
        self.left -= work
        if self.within:
            self.within.spend(work)
        if self.left < 0:
            raise Exhausted


@dataclass(frozen=True)
class Question:
    """Is there an open walk of this kind from a source to a target?

    A node of the product is `vertex * STATES + state`.
    """

    graph: Graph
    kind: Kind
    sources: Collection[int]
    is_target: Callable[[int], bool]
    given: Collection[int] = frozenset()
    avoid: Container[int] = frozenset()
    ceiling: float = inf
    """No ancestor of an end or of `given` is this large, so no open walk gets there."""

    def starts(self) -> list[int]:
        return [vertex * STATES + START for vertex in sorted(self.sources)]

    def accepts(self, node: int) -> bool:
        return node % STATES in self.kind.ends and self.is_target(node // STATES)

    def successors(self, node: int, colliders: Container[int] = ()) -> Iterator[tuple[int, Arrow]]:
        """Each way to go on. `colliders` may be colliders without being given, as on an open path."""
        vertex, state = divmod(node, STATES)
        outside, inside = self.kind.moves[state]
        moves = inside if vertex in self.given else outside + inside if vertex in colliders else outside
        avoid, ceiling = self.avoid, self.ceiling
        for arrow, next_state in moves:
            for neighbour in self.graph.neighbours(vertex, arrow):
                if neighbour < ceiling and neighbour not in avoid:
                    yield neighbour * STATES + next_state, arrow


def shortest_walk(question: Question, budget: Budget | None = None) -> Walk[int] | None:
    """A shortest open walk, or None when the sources are separated from the targets."""
    budget = budget or Budget()
    queue = question.starts()
    trail: dict[int, tuple[int, Arrow] | None] = dict.fromkeys(queue)
    for node in queue:
        if question.accepts(node):
            return retrace(trail, node)
        work = 1
        for successor, arrow in question.successors(node):
            work += 1
            if successor not in trail:
                trail[successor] = node, arrow
                queue.append(successor)
        budget.spend(work)
    return None


def reached_nodes(question: Question) -> Iterator[int]:
    """The nodes at which some open walk from a source ends, nearest first."""
    return reachable(question.starts(), lambda node: (successor for successor, _ in question.successors(node)))


def retrace(trail: Trail, node: int) -> Walk[int]:
    vertices, arrows = [node // STATES], []
    while link := trail[node]:
        node, arrow = link
        vertices.append(node // STATES)
        arrows.append(arrow)
    return Walk(tuple(vertices[::-1]), tuple(arrows[::-1]))
