"""Results of `show`."""

from dataclasses import field
from functools import cached_property

from ...engine.criteria.unrolled import Unrolled, short_horizon
from ...engine.model.template import Template
from ...engine.model.unrolling import unroll
from .base import PYTHON_ONLY, Result


def _svg(result: "Listing | Graph") -> str:
    """A picture of the graph."""
    from ..formats import pictures

    return pictures.svg(result.graph)


class Listing(Result):
    """The model as a script."""

    statements: tuple[str, ...]
    template: Template = field(metadata=PYTHON_ONLY, repr=False, compare=False)
    positions: dict[str, tuple[float, float]] = field(metadata=PYTHON_ONLY, repr=False, compare=False)
    svg = cached_property(_svg)

    @cached_property
    def graph(self) -> Unrolled:
        """The model at a horizon short enough to look at."""
        return Unrolled.whole(unroll(self.template, short_horizon(self.template))).placed(self.positions)


class Graph(Result):
    horizon: int | None
    vertices: tuple[str, ...]
    edges: tuple[tuple[str, str, str], ...]
    graph: Unrolled = field(metadata=PYTHON_ONLY, repr=False, compare=False)
    svg = cached_property(_svg)


class Definition(Result):
    statements: tuple[str, ...]


class Latex(Result):
    latex: str
