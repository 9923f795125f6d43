"""The product of a large acyclic graph and an automaton as one sparse matrix, which SciPy searches."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain, product
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from .graph import Arrow
from .kinds import HEAD, START, TAIL, Kind
from .walk import Walk

Adjacency = Mapping[int, Sequence[int]]
Rank = TypeVar("Rank", int, NDArray[np.int64])

_ROOT = 0
"""An extra node that leads to where a first edge can. It has a spare slot for every other node."""


class SparseProduct:
    """Each row has a slot for every move. A closed move points back at its row, so conditioning rewrites a few rows.

    Rows are in causal order: node `2 * rank` was reached by a tail, and the next one by a head. An open walk stays
    among the ancestors of its ends and its conditioned set, so a search also cuts off all rows after the last of those.
    """

    def __init__(self, size: int, edges: Mapping[Arrow, Adjacency], kind: Kind) -> None:
        self.edges = edges
        self.kind = kind
        pairs = {arrow: _pairs(adjacency) for arrow, adjacency in edges.items()}
        self._vertex_at = np.array([-1, *_causal_order(size, edges["->"], pairs["->"][1])])
        rank = np.argsort(self._vertex_at)[1:]
        self.rank: list[int] = rank.tolist()
        self._span = max(int(np.abs(rank[tails] - rank[heads]).max(initial=0)) for tails, heads in pairs.values())
        """No edge joins ranks further apart than this."""

        rows = [np.full(2 * size, _ROOT)]
        columns = ([rows[0]], [rows[0]])
        for state in (TAIL, HEAD):
            for arrow, next_state in dict.fromkeys(chain(*kind.moves[state])):
                tails, heads = pairs[arrow]
                rows.append(_node(rank[tails], state))
                for allowed, slots in zip(kind.moves[state], columns, strict=True):
                    slots.append(_node(rank[heads], next_state) if (arrow, next_state) in allowed else rows[-1])
        # One more node, which nothing leads to, takes the slots of the rows that a search cuts off at the end.
        row = np.concatenate(rows)
        nodes = 2 * (size + 1) + 1
        order = np.argsort(row, kind="stable")
        self._outside, self._inside = (np.concatenate(slots)[order].astype(np.int32) for slots in columns)
        self._starts = np.searchsorted(row[order], np.arange(nodes + 1)).astype(np.int32)
        self._first_slot: list[int] = self._starts[::2].tolist()
        self._matrix: csr_array[np.float64] = csr_array(
            (np.ones(len(row)), self._outside.copy(), self._starts.copy()), shape=(nodes, nodes)
        )

    def short_walk(
        self, sources: Collection[int], targets: Collection[int], given: Collection[int]
    ) -> Walk[int] | None:
        """An open walk. SciPy cannot stop at a target, so the rows between the two ends are tried first."""
        openings = {
            _node(self.rank[neighbour], state): source
            for source in sources
            for arrow, state in self.kind.moves[START][False]
            for neighbour in self.edges[arrow].get(source, ())
        }
        ends = [self.rank[vertex] for vertex in chain(sources, targets)]
        goals = [_node(self.rank[vertex], state) for vertex, state in product(targets, self.kind.ends)]
        last = max([*ends, *(self.rank[vertex] for vertex in given)])
        for window in (range(min(ends), max(ends) + 1), range(1, last + 1)):
            order, previous = self._search(openings, given, window)
            if reached := [goal for goal in goals if previous[goal] >= 0]:
                nodes = [int(order[np.isin(order, reached).argmax()])]
                back = previous.data
                while (node := back[nodes[-1]]) != _ROOT:
                    nodes.append(node)
                ranks, is_head = np.divmod(nodes[::-1], 2)
                vertices = [openings[nodes[-1]], *self._vertex_at[ranks].tolist()]
                return self._walk(vertices, [START, *np.where(is_head, HEAD, TAIL).tolist()], given)
            first = int(order[1:].min(initial=2 * window.start)) // 2
            final = int(order.max()) // 2
            if first >= window.start and min(final, last) < window.stop:
                break
        return None

    def _search(
        self, openings: Collection[int], given: Collection[int], window: range
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Search with the rows within an edge of the window emptied. The root borrows the slots just before it."""
        slots = self._matrix.indices
        starts = self._matrix.indptr
        first_slot = self._first_slot
        conditioned = [slice(first_slot[self.rank[v]], first_slot[self.rank[v] + 1]) for v in given]
        from_root = slice(first_slot[window.start] - len(openings), first_slot[window.start])
        before = slice(2 * max(0, window.start - self._span), 2 * window.start)
        after = slice(2 * window.stop, min(2 * (window.stop + self._span) + 1, len(starts) - 1))
        try:
            for rows in conditioned:
                slots[rows] = self._inside[rows]
            slots[from_root] = list(openings)
            starts[before], starts[after] = from_root.stop, first_slot[window.stop]
            starts[_ROOT : _ROOT + 2] = from_root.start, from_root.stop
            return breadth_first_order(self._matrix, _ROOT, return_predecessors=True)
        finally:
            for rows in (before, after, slice(_ROOT, _ROOT + 2)):
                starts[rows] = self._starts[rows]
            for rows in (*conditioned, from_root):
                slots[rows] = self._outside[rows]

    def _walk(self, vertices: list[int], states: list[int], given: Collection[int]) -> Walk[int]:
        """A tail is reached against an arrow, and a head along one if there is one that the walk may take."""
        children, moves = self.edges["->"], self.kind.moves
        may_descend = [[("->", HEAD) in each for each in own] for own in moves]
        arrows: list[Arrow] = [
            "<-" if reached == TAIL else "->" if may_descend[state][v in given] and w in children.get(v, ()) else "<->"
            for v, state, w, reached in zip(vertices, states, vertices[1:], states[1:], strict=False)
        ]
        return Walk(tuple(vertices), tuple(arrows))


def _node(rank: Rank, state: int) -> Rank:
    return 2 * rank + int(state == HEAD)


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
