"""The text in a vertex, and the room that it needs. Lengths are in points."""

import textwrap
import unicodedata
from typing import Final, NamedTuple

from ....engine.model.terms import Vertex

FONT_SIZE: Final = 13.0
SMALL_SIZE: Final = 9.0
"""For steps and captions."""
LINE_HEIGHT: Final = 14.0
SUBSCRIPT_DROP: Final = 3.0

_WRAP_AT: Final = 16


class Label(NamedTuple):
    """A name in italics. Its last line ends with the step as a subscript, and then the suffix."""

    lines: tuple[str, ...] = ()
    step: str = ""
    suffix: str = ""

    @classmethod
    def of(cls, vertex: Vertex) -> "Label":
        name = "".join(c if c.isprintable() or unicodedata.category(c) == "Cf" else " " for c in vertex.name)
        lines = textwrap.wrap(name, max(_WRAP_AT, int(2.5 * len(name) ** 0.5)), break_long_words=False)
        return cls(tuple(lines), str(vertex.step or ""), "(g)" * vertex.set_by_policy)

    @property
    def width(self) -> float:
        widths = [text_width(line, FONT_SIZE) for line in self.lines] or [0.0]
        widths[-1] += text_width(self.step, SMALL_SIZE) + text_width(self.suffix, FONT_SIZE)
        return max(widths)

    def baselines(self, middle: float) -> list[float]:
        first = middle + 0.29 * FONT_SIZE - LINE_HEIGHT * (len(self.lines) - 1) / 2
        return [first + LINE_HEIGHT * n for n in range(len(self.lines))]


def text_width(text: str, size: float) -> float:
    """A generous guess, since the reader's machine chooses the font."""
    return size * sum(map(_ems, text))


def _ems(character: str) -> float:
    if unicodedata.combining(character):
        return 0
    if character in "MW@%" or unicodedata.east_asian_width(character) in "WF":
        return 1
    if character in " .,:;'!|()[]fijlrtI":
        return 0.34
    return 0.54 if (character.islower() and character not in "mw") or character in "0123456789_" else 0.74
