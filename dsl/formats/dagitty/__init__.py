"""The text formats of dagitty, in and out."""

from ...source import Source
from ..sketch import Sketch
from . import braces, legacy
from .writing import RESERVED, write

__all__ = ["RESERVED", "read", "write"]


def read(source: Source) -> Sketch:
    return braces.read(source) if braces.OPENING.search(source.text) else legacy.read(source)
