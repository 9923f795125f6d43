"""Script text, and places in it."""

import re
from bisect import bisect_right
from functools import cached_property
from pathlib import Path
from typing import Final, NamedTuple, TextIO

from ...engine.errors import Error

MAX_CHARACTERS: Final = 30_000_000
_EXCERPT_WIDTH: Final = 100
_SURROGATE: Final = re.compile(r"[\ud800-\udfff]")


class Source:
    """`path` is the file that it came from, if any: its `include`s are relative to that."""

    def __init__(self, text: str, name: str = "<text>", path: Path | None = None) -> None:
        self.name = name
        self.path = path
        self.text = text[: MAX_CHARACTERS + 1].removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        if len(text) > MAX_CHARACTERS:
            message = f"a script may have at most {MAX_CHARACTERS:,} characters"
            raise Error(message, Span(self, 0, 0), "write repeated edges once, with `[t]`")
        if not self.text.isascii() and (half := _SURROGATE.search(self.text)):
            message = f"U+{ord(half[0]):04X} is a lone surrogate, which is no character"
            raise Error(message, Span(self, *half.span()), "delete it, and check that the text was read as UTF-8")

    @classmethod
    def read(cls, path: Path) -> "Source":
        try:
            with path.open(encoding="utf-8") as file:
                return cls.from_stream(file, str(path), path)
        except (OSError, ValueError) as error:
            raise Error(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None

    @classmethod
    def from_stream(cls, stream: TextIO, name: str, path: Path | None = None) -> "Source":
        try:
            return cls(stream.read(MAX_CHARACTERS + 1), name, path)
        except UnicodeDecodeError:
            raise Error(f"cannot read {name}: it is not UTF-8 text", help="save it with the encoding UTF-8") from None

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]


class Span(NamedTuple):
    source: Source
    start: int
    end: int

    @property
    def file(self) -> str:
        return self.source.name

    @property
    def line(self) -> int:
        return bisect_right(self.source.line_starts, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.line_starts[self.line - 1] + 1

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def to(self, other: "Span") -> "Span":
        return Span(self.source, min(self.start, other.start), max(self.end, other.end))

    def excerpt(self, help: str | None) -> str:
        """The place as rustc shows it: the line, with the span underlined."""
        text = self.source.text
        gutter = " " * len(str(self.line))
        line_end = text.find("\n", self.start) % (len(text) + 1)
        end = min(self.end, line_end, self.start + _EXCERPT_WIDTH)
        before = _visible(text[self.start - self.column + 1 : self.start])
        marked = _visible(text[self.start : end])
        after = _visible(text[end:line_end])
        before = before if len(before) <= _EXCERPT_WIDTH else "..." + before[-_EXCERPT_WIDTH // 2 :]
        after = after if len(after) <= _EXCERPT_WIDTH else after[: _EXCERPT_WIDTH // 2] + "..."
        lines = [
            f"{gutter}--> {self.file}:{self.line}:{self.column}",
            f"{gutter} |",
            f"{self.line} | {before}{marked}{after}".rstrip(),
            f"{gutter} | {' ' * cells(before)}{'^' * max(1, cells(marked))}",
        ]
        return "\n".join([*lines, f"{gutter} = help: {help}"] if help else lines)

    def __repr__(self) -> str:
        return f"<{self.file}:{self.line}:{self.column}>"


def _visible(text: str) -> str:
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def cells(text: str) -> int:
    """The width of text in a terminal."""
    from wcwidth import wcwidth

    return sum(max(0, wcwidth(character)) for character in text)
