"""The text in a vertex, and the room that it needs. Lengths are in points."""

import textwrap
import unicodedata
from typing import Final, NamedTuple

from ....engine.criteria.unrolled import Unrolled
from ....engine.model.labels import Notation
from ....engine.model.terms import Step, Vertex
from ....engine.model.tex import TexPiece, escaped, pieces

FONT_SIZE: Final = 13.0
SMALL_SIZE: Final = 9.0
"""For steps and captions."""
LINE_HEIGHT: Final = 14.0
SUBSCRIPT_DROP: Final = 3.0
SUPERSCRIPT_RISE: Final = 5.0
MINUS: Final = "\N{MINUS SIGN}"

_WRAP_AT: Final = 16


class Label(NamedTuple):
    """A name in italics. Its last line ends with a subscript under a superscript, and then the suffix."""

    lines: tuple[str, ...] = ()
    subscript: str = ""
    superscript: str = ""
    suffix: str = ""
    tex: str | None = None
    """All of it in math mode, if it has a label of symbols."""

    @classmethod
    def of(cls, vertex: Vertex, graph: Unrolled, is_natural: bool, in_swig: bool) -> "Label":
        """In a d-SWIG every variable is V(g), and the natural half of an action is A⁻(g), as in the paper."""
        given = graph.timeline.template.model.labels.get(vertex.name)
        step = Step("t", vertex.step - graph.now) if vertex.step and graph.now else vertex.step
        notation = Notation.parse(given) if given else Notation.of_name(vertex.name)
        notation = notation.with_scripts("-" if is_natural else "", str(step or ""))
        suffix = "(g)" if in_swig else ""
        name = "".join(c if c.isprintable() or unicodedata.category(c) == "Cf" else " " for c in notation.base.plain)
        lines = textwrap.wrap(name, max(_WRAP_AT, int(2.5 * len(name) ** 0.5)), break_long_words=False)
        subscript, superscript = (run.plain.replace("-", MINUS) for run in (notation.subscript, notation.superscript))
        if given and r"\text" not in notation.tex:
            return cls((name,), subscript, superscript, suffix, notation.tex + suffix)
        return cls(tuple(lines), subscript, superscript, suffix)

    @property
    def ending(self) -> str:
        """What follows the name, in math mode."""
        scripts = (("^", self.superscript), ("_", self.subscript))
        written = (sign + "{" + "".join(map(_in_math, pieces(script))) + "}" for sign, script in scripts if script)
        return "".join(written) + self.suffix

    @property
    def width(self) -> float:
        widths = [text_width(line, FONT_SIZE) for line in self.lines] or [0.0]
        scripts = max(text_width(script, SMALL_SIZE) for script in (self.subscript, self.superscript))
        widths[-1] += scripts + text_width(self.suffix, FONT_SIZE)
        return max(widths)

    def baselines(self, middle: float) -> list[float]:
        first = middle + 0.29 * FONT_SIZE - LINE_HEIGHT * (len(self.lines) - 1) / 2
        return [first + LINE_HEIGHT * n for n in range(len(self.lines))]


def _in_math(piece: TexPiece) -> str:
    return "-" if piece.text == MINUS else piece.math or escaped(piece.text)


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
    return 0.54 if (character.islower() and character not in "mw") or character in f"0123456789_+{MINUS}" else 0.74
