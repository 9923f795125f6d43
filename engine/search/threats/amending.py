"""A model's unrollings, with room for one more edge. Split and folded views of them see the edge like any other."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from ...criteria.selection import Selection
from ...model.template import Template
from ...model.terms import Term
from ...model.timeline import Timeline
from ...model.unrolling import unroll
from ...walks.graph import FLIPPED, Arrow
from .edges import MissingEdge


class Amendable:
    """The searches for all edges, and for all states, share these timelines and the neighbours that they look up."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.template = selection.template
        self.edge: MissingEdge | None = None
        self.unroll: Callable[[Template, int, int], Timeline] = cache(self._unroll)

    @contextmanager
    def adding(self, edge: MissingEdge) -> Iterator[None]:
        self.edge = edge
        try:
            yield
        finally:
            self.edge = None

    def _unroll(self, template: Template, horizon: int, lag: int) -> Timeline:
        unroll(template, horizon, lag)  # It refuses the faults that show only at this horizon.
        return _Amended(self, horizon, lag)


class _End(NamedTuple):
    """One end of an edge."""

    vertices: list[int | None]
    """That of each copy of the edge, if it exists."""
    copies: dict[int | None, list[int]]
    """The inverse."""


class _Amended(Timeline):
    def __init__(self, model: Amendable, horizon: int, lag: int) -> None:
        super().__init__(model.template, horizon, lag)
        self._model = model
        self._as_drawn = cache(super().neighbours)
        self._end: Callable[[Term], _End] = cache(self._new_end)
        self._edge: MissingEdge | None = None
        self._ways: list[tuple[_End, Arrow, _End]] = []
        """That edge, read from each of its ends."""

    def neighbours(self, vertex: int, arrow: Arrow) -> Sequence[int]:
        found = self._as_drawn(vertex, arrow)
        if not (edge := self._model.edge):
            return found
        if edge is not self._edge:
            source, target = self._end(edge.source), self._end(edge.target)
            self._edge = edge
            self._ways = [(target, FLIPPED[edge.arrow], source), (source, edge.arrow, target)]
        for near, way, far in self._ways:
            if way == arrow and vertex in near.copies:
                found = [*found, *(other for copy in near.copies[vertex] if (other := far.vertices[copy]) is not None)]
        return found

    def _new_end(self, term: Term) -> _End:
        steps = range(self.first, self.horizon + 2)
        if term.moves:
            variable = self.template.numbers[term.name]
            (offset, _) = term.offsets()
            vertices = [vertex if (vertex := self.template.at(variable, t + offset)) in self else None for t in steps]
        else:
            vertices = [next((vertex for vertex in self.select(term) if vertex in self), None)] * len(steps)
        copies: dict[int | None, list[int]] = defaultdict(list)
        for copy, each in enumerate(vertices):
            copies[each].append(copy)
        return _End(vertices, copies)
