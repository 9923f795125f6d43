"""Minimal m-separators, as cuts of the moral graph of the ancestors.

Marrying parents, and all along a chain of bidirected edges, would take quadratic space. So each vertex v gets a family
node v', which is joined to v, to v's parents and to the families of v's spouses, and which no separator can hold.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from ..walks.graph import Arrow

Mask = NDArray[np.bool_]
Pairs = NDArray[np.int64]
"""Edges, as two rows."""


class Digraph:
    """Reachability from several nodes at once, by SciPy. The last row is a root whose slots are pointed at them.

    Node v has row 2v. Nothing leads to row 2v + 1, so handing it v's edges makes a dead end without touching an edge.
    """

    def __init__(self, size: int, edges: Pairs) -> None:
        self.size = size
        matrix: csr_array[np.float64] = csr_array((np.ones(edges.shape[1]), tuple(edges)), shape=(size, size))
        self._starts = matrix.indptr.astype(np.int32)
        self._degrees = np.diff(self._starts)
        self._heads = 2 * matrix.indices.astype(np.int32)
        self._ones = np.ones(matrix.nnz + size)

    @cached_property
    def successors(self) -> list[list[int]]:
        heads = (self._heads // 2).tolist()
        return [heads[start:stop] for start, stop in pairwise(self._starts.tolist())]

    def reached(self, sources: Mask, dead_ends: Mask | None = None) -> Mask:
        """The sources and all that they lead to. A dead end is reached, and leads nowhere."""
        root = 2 * self.size
        heads = np.concatenate([self._heads, 2 * np.flatnonzero(sources)], dtype=np.int32)
        starts = np.empty(root + 2, np.int32)
        starts[::2] = self._starts
        starts[1:root:2] = self._starts[1:] if dead_ends is None else self._starts[1:] - self._degrees * dead_ends
        starts[-1] = len(heads)
        matrix: csr_array[np.float64] = csr_array((self._ones[: len(heads)], heads, starts), shape=(root + 1,) * 2)
        _, previous = breadth_first_order(matrix, root, return_predecessors=True)
        return previous[:root:2] >= 0


class MixedGraph:
    """Vertices 0..size-1."""

    def __init__(self, size: int, directed: Pairs, bidirected: Pairs) -> None:
        self.size = size
        self.directed = directed
        self.bidirected = bidirected

    def __contains__(self, vertex: int) -> bool:
        return 0 <= vertex < self.size

    def neighbours(self, vertex: int, arrow: Arrow) -> Sequence[int]:
        return (self.down if arrow == "->" else self.up if arrow == "<-" else self._spouses).successors[vertex]

    def mask(self, vertices: Sequence[int]) -> Mask:
        mask = np.zeros(self.size, dtype=bool)
        mask[list(vertices)] = True
        return mask

    def among(self, kept: Mask) -> "MixedGraph":
        """With only the edges between these vertices."""
        directed, bidirected = (edges[:, kept[edges].all(axis=0)] for edges in (self.directed, self.bidirected))
        return MixedGraph(self.size, directed, bidirected)

    @cached_property
    def up(self) -> Digraph:
        return Digraph(self.size, self.directed[::-1])

    @cached_property
    def down(self) -> Digraph:
        return Digraph(self.size, self.directed)

    @cached_property
    def _spouses(self) -> Digraph:
        return Digraph(self.size, np.hstack([self.bidirected, self.bidirected[::-1]]))

    @cached_property
    def moral_edges(self) -> Pairs:
        own = np.arange(self.size)
        family = np.array([[0], [self.size]])
        edges = np.hstack([np.vstack([own, own]) + family, self.directed + family, self.bidirected + self.size])
        return np.hstack([edges, edges[::-1]])

    @cached_property
    def moral(self) -> Digraph:
        return Digraph(2 * self.size, self.moral_edges)


class Cuts:
    """The sets of `allowed` vertices that, together with `required`, separate `left` from `right`.

    Only ancestors of those three are ever needed, and among them m-separation is plain separation. That stays
    true of sets that hold `others`, if their ancestors are added.
    """

    def __init__(
        self, graph: MixedGraph, left: Mask, right: Mask, allowed: Mask, required: Mask, others: Mask | None = None
    ) -> None:
        self.graph = graph
        self.left = left
        self.right = right
        self.required = required
        named = left | right | required
        ancestors = graph.up.reached(named if others is None else named | others)
        self.candidates = allowed & ancestors & ~named
        self._outside = ~ancestors

    def minimal(self) -> Iterator[Mask]:
        """All the minimal ones, with polynomial delay, the one nearest to `left` first.

        Each splits the rest by which of its members is the first to fall on the left's side (Takata's scheme).
        """
        nothing = np.zeros_like(self.left)
        parts: list[Iterator[tuple[Mask, Mask]]] = [iter([(nothing, nothing)])]
        while parts:
            if not (part := next(parts[-1], None)):
                parts.pop()
                continue
            absorbed, kept = part
            wall = self.border(self.left, self.candidates & ~absorbed)
            cut = None if wall is None else self.border(self.right, wall)
            if cut is not None and not (kept & ~cut).any():
                yield cut
                # What touches the right side can never fall on the left's, and on dense graphs that is nearly all.
                parts.append(_splits(absorbed, kept | (cut & self._reach(self.right, self.candidates)), cut))

    def border(self, side: Mask, wall: Mask) -> Mask | None:
        """The part of the wall that one side touches. None if the wall does not keep the sides apart."""
        reached = self._reach(side, wall)
        return None if (reached & (self.left | self.right) & ~side).any() else reached & wall

    def smallest(self) -> tuple[Mask, bool] | None:
        """One of least size, by maximum flow, and whether it is the only one."""
        if self.border(self.left, self.candidates) is None:
            return None
        size = self.graph.size
        # A vertex is entered at v and left at v + 2 size, and only that hop can be cut.
        tails, heads = self.graph.moral_edges
        tails, heads = (ends[~self._stops(np.zeros(size, dtype=bool))[tails]] for ends in (tails, heads))
        own = np.arange(size)
        source = 3 * size
        sink = 3 * size + 1
        left, right = np.flatnonzero(self.left), np.flatnonzero(self.right)
        rows = np.concatenate([own, np.where(tails < size, tails + 2 * size, tails), np.full(len(left), source), right])
        columns = np.concatenate([own + 2 * size, heads, left, np.full(len(right), sink)])
        capacity = np.full(len(rows), size + 1, dtype=np.int32)
        capacity[:size][self.candidates] = 1
        network: csr_array[np.int32] = csr_array((capacity, (rows, columns)), shape=(sink + 1,) * 2)
        spare = np.array(((network - maximum_flow(network, source, sink).flow) > 0).nonzero(), dtype=np.int64)
        near = Digraph(sink + 1, spare).reached(np.arange(sink + 1) == source)
        far = Digraph(sink + 1, spare[::-1]).reached(np.arange(sink + 1) == sink)
        first, last = near[:size] & ~near[2 * size : source], far[2 * size : source] & ~far[:size]
        return last, bool((first == last).all())

    def _reach(self, side: Mask, wall: Mask) -> Mask:
        sources = np.concatenate([side, np.zeros_like(side)])
        return self.graph.moral.reached(sources, self._stops(wall))[: self.graph.size]

    def _stops(self, wall: Mask) -> Mask:
        return np.concatenate([wall | self.required, self._outside])


def _splits(absorbed: Mask, kept: Mask, cut: Mask) -> Iterator[tuple[Mask, Mask]]:
    kept = kept.copy()
    for vertex in np.flatnonzero(cut & ~kept):
        larger = absorbed.copy()
        larger[vertex] = True
        yield larger, kept.copy()
        kept[vertex] = True
