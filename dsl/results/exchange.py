"""Results of `export` and `draw`."""

from dataclasses import field

from .base import PYTHON_ONLY, Result


class Written(Result):
    """A graph that went to a file."""

    path: str
    horizon: int | None
    vertex_count: int
    edge_count: int


class Drawing(Written):
    highlighted: tuple[str, ...] | None
    """The witness that stands out."""
    svg: str = field(metadata=PYTHON_ONLY, repr=False)
    """The same picture, whatever the file's format."""
