"""Every vertex that an open walk reaches from one source, by one search in SciPy."""

from collections.abc import Collection, Sequence

import numpy as np

from ..arrays import Array
from ..search.moral import Digraph
from ..walks.graph import ARROWS, Graph
from ..walks.kinds import CONNECTING, START, STATES


class Connections:
    """The product of a graph and the automaton of m-connecting walks. Masks are indexed like `vertices`.

    Each node comes twice, outside the conditioned set and inside it. A search makes the wrong one a dead end.
    """

    def __init__(self, graph: Graph, vertices: Sequence[int]) -> None:
        self.vertices = np.array(vertices, dtype=np.int64)
        self._places = places = {vertex: place for place, vertex in enumerate(vertices)}
        self._shape = (STATES, 2, len(vertices))
        nodes = np.arange(np.prod(self._shape)).reshape(self._shape)
        edges: list[list[Array]] = []
        for arrow in ARROWS:
            pairs = [(places[v], places[other]) for v in vertices for other in graph.neighbours(v, arrow)]
            tails, heads = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
            for state, inside in np.ndindex(STATES, 2):
                if (following := dict(CONNECTING.moves[state][inside]).get(arrow)) is not None:
                    edges += ([nodes[state, inside, tails], copies[heads]] for copies in nodes[following])
        self._product = Digraph(nodes.size, np.hstack(edges))

    def mask(self, vertices: Collection[int]) -> Array:
        mask = np.zeros(len(self.vertices), bool)
        mask[[self._places[vertex] for vertex in vertices if vertex in self._places]] = True
        return mask

    def reached(self, sources: Collection[int], given: Collection[int], ends: Array | None = None) -> Array:
        """All that the sources are connected to. No walk goes on from one of the `ends`."""
        starts = np.zeros(self._shape, bool)
        dead_ends = np.zeros(self._shape, bool)
        is_given = self.mask(given)
        starts[START, 0] = self.mask(sources)
        dead_ends[:] = is_given, ~is_given
        if ends is not None:
            dead_ends |= ends & ~starts
        found = self._product.reached(starts.ravel(), dead_ends.ravel())
        return np.asarray(found.reshape(self._shape)[list(CONNECTING.ends)].any(axis=(0, 1)))
