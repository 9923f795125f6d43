"""Separators and adjustment sets among the observed vertices of an unrolled graph."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import Final, Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..errors import Error
from ..model.template import Template
from ..model.timeline import MAX_VERTICES, Timeline
from ..walks.graph import Arrow, reachable
from .moral import Cuts, Mask, MixedGraph, Pairs

MAX_EDGES: Final = 5_000_000

_static: Final["WeakKeyDictionary[Template, Arrays]"] = WeakKeyDictionary()


class Arrays:
    """Some vertices of a timeline, closed under parents, numbered from 0."""

    def __init__(self, timeline: Timeline, vertices: list[int]) -> None:
        vertices = timeline.with_few_edges(vertices, MAX_EDGES)
        self.vertices = np.array(vertices, dtype=np.int64)

        def pairs(arrow: Arrow) -> Pairs:
            edges = [(other, vertex) for vertex in vertices for other in timeline.neighbours(vertex, arrow)]
            ends = np.array(edges, dtype=np.int64).reshape(-1, 2).T
            return np.searchsorted(self.vertices, ends[:, np.isin(ends[0], self.vertices)])

        self.graph = MixedGraph(len(vertices), pairs("<-"), pairs("<->"))
        self.observed = np.array([timeline.is_logged(vertex) for vertex in vertices], dtype=bool)

    @classmethod
    def around(cls, timeline: Timeline, vertices: Collection[int]) -> "Arrays":
        """At least the ancestors of these vertices."""
        template = timeline.template
        if template.is_static:
            if template not in _static:
                _static[template] = cls(timeline, timeline.vertices())
            return _static[template]
        found = reachable(vertices, lambda v: timeline.neighbours(v, "<-"))
        ancestors = timeline.with_few_edges(islice(found, MAX_VERTICES + 1), MAX_EDGES)
        if len(ancestors) > MAX_VERTICES:
            raise Error(f"these have more than {MAX_VERTICES:,} ancestors", help="ask about earlier steps")
        return cls(timeline, sorted(ancestors))

    def mask(self, vertices: Collection[int]) -> Mask:
        wanted = np.array(list(vertices), dtype=np.int64)
        places = np.searchsorted(self.vertices, wanted).clip(max=len(self.vertices) - 1)
        return self.graph.mask(places[self.vertices[places] == wanted].tolist())

    def listed(self, mask: Mask) -> list[int]:
        vertices: list[int] = self.vertices[mask].tolist()
        return vertices


class Request(NamedTuple):
    timeline: Timeline
    left: set[int]
    right: set[int]
    required: set[int]
    forbidden: set[int]


class Separators:
    """The sets that m-separate two sides or, with an `effect`, that adjust for it.

    By van der Zander, Liśkiewicz and Textor, a set adjusts for the effect of `left` on `right` exactly when it holds
    no descendant of a vertex on a proper causal path, and separates the two once the first edges of those paths go.
    For the direct effect it holds no descendant of `right`, and separates them once the edges between them go: Pearl's
    single-door criterion.
    """

    def __init__(
        self, request: Request, effect: Literal["total", "direct"] | None, arrays: Arrays | None = None
    ) -> None:
        arrays = arrays or Arrays.around(request.timeline, request.left | request.right | request.required)
        self.arrays = arrays
        left, right, required = map(arrays.mask, (request.left, request.right, request.required))
        graph = arrays.graph
        self.allowed = arrays.observed & ~arrays.mask(request.forbidden)
        if effect:
            on_causal_path = right
            if effect == "total":
                on_causal_path = graph.down.reached(left) & graph.up.reached(right, dead_ends=left) & ~left
            self.allowed &= ~graph.down.reached(on_causal_path)
            causes, effects = graph.directed
            graph = MixedGraph(
                graph.size, graph.directed[:, ~(left[causes] & on_causal_path[effects])], graph.bidirected
            )
        self.spoilers = arrays.listed(required & ~self.allowed)
        """Required vertices that no such set can hold."""
        self.cuts = Cuts(graph, left, right, self.allowed, required)

    def minimal(self) -> Iterator[list[int]]:
        return iter(()) if self.spoilers else map(self._listed, self.cuts.minimal())

    def smallest(self) -> tuple[list[int], bool] | None:
        """One of least size, and whether it is the only one."""
        found = None if self.spoilers else self.cuts.smallest()
        return found and (self._listed(found[0]), found[1])

    def _listed(self, cut: Mask) -> list[int]:
        return self.arrays.listed(cut | self.cuts.required)
