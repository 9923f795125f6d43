"""The product of a large acyclic graph and an automaton as one sparse matrix, which SciPy searches."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain, product

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from .graph import Arrow
from .kinds import START, STATES, Kind
from .walk import Walk

Adjacency = Mapping[int, Sequence[int]]

_ROOT = 0
"""An extra node that leads to the sources. It has a spare slot for every vertex."""


class SparseProduct:
    """Each row has a slot for every move. A closed move points back at its row, so conditioning rewrites a few rows.

    Rows are in causal order. An open walk stays among the ancestors of its ends and its conditioned set, so a search
    also cuts off all rows after the last of those.
    """

    def __init__(self, size: int, edges: Mapping[Arrow, Adjacency], kind: Kind) -> None:
        self.edges, self.kind = edges, kind
        pairs = {arrow: _pairs(adjacency) for arrow, adjacency in edges.items()}
        self._vertex_at = np.array([-1, *_causal_order(size, edges["->"], pairs["->"][1])])
        rank = np.argsort(self._vertex_at)[1:]
        self.rank: list[int] = rank.tolist()

        rows = [np.full(size, _ROOT)]
        columns = ([rows[0]], [rows[0]])
        for state, moves in enumerate(kind.moves):
            for arrow, next_state in dict.fromkeys(chain(*moves)):
                tails, heads = pairs[arrow]
                rows.append(rank[tails] * STATES + state)
                for allowed, slots in zip(moves, columns, strict=True):
                    slots.append(rank[heads] * STATES + next_state if (arrow, next_state) in allowed else rows[-1])
        # One more node, which nothing leads to, takes the slots of the rows that a search cuts off at the end.
        row, nodes = np.concatenate(rows), (size + 1) * STATES + 1
        order = np.argsort(row, kind="stable")
        self._outside, self._inside = (np.concatenate(slots)[order].astype(np.int32) for slots in columns)
        self._starts = np.searchsorted(row[order], np.arange(nodes + 1)).astype(np.int32)
        self._first_slot: list[int] = self._starts[::STATES].tolist()
        self._matrix: csr_array[np.float64] = csr_array(
            (np.ones(len(row)), self._outside.copy(), self._starts.copy()), shape=(nodes, nodes)
        )

    def short_walk(
        self, sources: Collection[int], targets: Collection[int], given: Collection[int]
    ) -> Walk[int] | None:
        """An open walk. SciPy cannot stop at a target, so the rows between the two ends are tried first."""
        ends = [self.rank[vertex] for vertex in chain(sources, targets)]
        goals = [self.rank[vertex] * STATES + state for vertex, state in product(targets, self.kind.ends)]
        last = max([*ends, *(self.rank[vertex] for vertex in given)])
        for window in (range(min(ends), max(ends) + 1), range(1, last + 1)):
            order, previous = self._search(sources, given, window)
            if reached := [goal for goal in goals if previous[goal] >= 0]:
                nodes, back = [int(order[np.isin(order, reached).argmax()])], previous.data
                while (node := back[nodes[-1]]) != _ROOT:
                    nodes.append(node)
                ranks, states = np.divmod(nodes[::-1], STATES)
                return self._walk(self._vertex_at[ranks].tolist(), states.tolist(), given)
            ranks = order[1:] // STATES
            if not np.any((ranks < window.start) | ((ranks >= window.stop) & (ranks <= last))):
                break
        return None

    def _search(
        self, sources: Collection[int], given: Collection[int], window: range
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Search with the rows outside the window emptied. The root borrows the slots just before it."""
        slots, starts, first_slot = self._matrix.indices, self._matrix.indptr, self._first_slot
        conditioned = [slice(first_slot[self.rank[v]], first_slot[self.rank[v] + 1]) for v in given]
        from_root = slice(first_slot[window.start] - len(sources), first_slot[window.start])
        before, after = slice(window.start * STATES), slice(window.stop * STATES, -1)
        try:
            for rows in conditioned:
                slots[rows] = self._inside[rows]
            slots[from_root] = [self.rank[source] * STATES + START for source in sources]
            starts[before], starts[after] = from_root.stop, first_slot[window.stop]
            starts[_ROOT] = from_root.start
            return breadth_first_order(self._matrix, _ROOT, return_predecessors=True)
        finally:
            starts[before], starts[after] = self._starts[before], self._starts[after]
            for rows in (*conditioned, from_root):
                slots[rows] = self._outside[rows]

    def _walk(self, vertices: list[int], states: list[int], given: Collection[int]) -> Walk[int]:
        arrows: list[Arrow] = []
        for vertex, state, following, next_state in zip(vertices, states, vertices[1:], states[1:], strict=False):
            for arrow, reached in self.kind.moves[state][vertex in given]:
                if reached == next_state and following in self.edges[arrow].get(vertex, ()):
                    arrows.append(arrow)
                    break
        return Walk(tuple(vertices), tuple(arrows))


def _pairs(adjacency: Adjacency) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    tails = np.repeat(np.fromiter(adjacency, np.int64), np.fromiter(map(len, adjacency.values()), np.int64))
    return tails, np.fromiter(chain.from_iterable(adjacency.values()), np.int64)


def _causal_order(size: int, children: Adjacency, heads: NDArray[np.int64]) -> list[int]:
    """Kahn's order, which puts each vertex as early as it can go and so keeps the ancestors of any few compact."""
    waiting = np.bincount(heads, minlength=size).tolist()
    order = [vertex for vertex, parents in enumerate(waiting) if not parents]
    for vertex in order:
        for child in children.get(vertex, ()):
            waiting[child] -= 1
            if not waiting[child]:
                order.append(child)
    return order
