"""Latent projection: the blocks R[W, W] and C[W, W] of the walk matrices given L = W."""

from collections.abc import Iterator, Set

from .graph import Arrow, Graph
from .kinds import ARC, DIRECTED, Kind
from .search import Budget, Question
from .semirings import BOOLEAN, row


def projected_edges(graph: Graph, kept: Set[int], budget: Budget) -> Iterator[tuple[int, Arrow, int]]:
    def joined(vertex: int, kind: Kind) -> list[int]:
        return sorted(row(Question(graph, kind, [vertex], kept.__contains__, given=kept), BOOLEAN, int, budget))

    for vertex in sorted(kept):
        yield from ((vertex, "->", other) for other in joined(vertex, DIRECTED))
        yield from ((vertex, "<->", other) for other in joined(vertex, ARC) if vertex < other)
