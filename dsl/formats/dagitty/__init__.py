"""The text formats of dagitty, in and out."""

from ...text.source import Source
from ..sketch import Sketch
from . import braces, legacy
from .writing import RESERVED, write

__all__ = ["RESERVED", "read", "write"]


def read(source: Source) -> Sketch:
    text = source.text
    is_model_code = braces.OPENING.search(text) or braces.STATEMENT.search(text, legacy.start(source) or 0)
    return braces.read(source) if is_model_code else legacy.read(source)
