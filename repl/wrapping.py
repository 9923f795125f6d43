"""Breaks long lines for a narrow terminal."""

import re
from collections.abc import Iterator
from typing import Final

import click

from ..dsl.text.source import cells

# A break never falls inside quotes or before an operator, so a wrapped statement can be pasted back as it stands.
_CHUNK: Final = re.compile(r'( *)((?:"[^"]*"|\S)+(?: (?:[-+*/~=<>|]+|_\|\|_)(?= ))?)')
_HANG: Final = 4


def wrapped(text: str, width: int) -> str:
    """Continuation lines hang under their first line. Colours take no room, and a word is never split."""
    return "\n".join(piece for line in text.split("\n") for piece in _pieces(line, width))


def _pieces(line: str, width: int) -> Iterator[str]:
    if len(line) <= width and line.isascii():
        yield line
        return
    hang = " " * (len(line) - len(line.lstrip(" ")) + _HANG)
    piece, used = "", 0
    for space, chunk in _CHUNK.findall(line):
        size = cells(click.unstyle(chunk))
        if piece and used + len(space) + size > width:
            yield piece
            piece = ""
            used = 0
            space = hang
        piece = piece + space + chunk
        used = used + len(space) + size
    yield piece
