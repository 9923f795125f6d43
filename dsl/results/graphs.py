"""Results of `show`."""

from dataclasses import dataclass, field

from ...engine.criteria.unrolled import Unrolled
from .base import PYTHON_ONLY, Result


@dataclass(frozen=True, kw_only=True)
class Listing(Result):
    """The model as a script."""

    statements: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Graph(Result):
    horizon: int | None
    vertices: tuple[str, ...]
    edges: tuple[tuple[str, str, str], ...]
    graph: Unrolled = field(metadata=PYTHON_ONLY, repr=False, compare=False)
