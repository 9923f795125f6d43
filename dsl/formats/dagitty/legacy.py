"""Reads dagitty's old format: lines of `name flags @x,y`, a blank line, and lines of `parent child ...` or a matrix."""

import re
from collections import defaultdict
from itertools import product
from typing import Final
from urllib.parse import unquote

from ....engine.errors import Error
from ...text.source import Source, Span
from ..sketch import Sketch
from . import marks

_VERTEX: Final = re.compile(r"(\S+)(?:[ \t]+([0-9EOAUS]+))?(?:[ \t]+@(\S+))?")
_LINE: Final = re.compile(r"\S(?:.*\S)?")
_WORD: Final = re.compile(r"\S+")


def start(source: Source) -> int | None:
    """Where the first vertex with flags is. A title may stand above it."""
    entries = (_VERTEX.fullmatch(source.text, *line.span()) for line in _LINE.finditer(source.text))
    return next((entry.start() for entry in entries if entry and entry[2]), None)


def read(source: Source) -> Sketch:
    if (first := start(source)) is None:
        fix = "a dagitty graph looks like `dag { X -> Y }`; name an edge list `.csv`, and `include` a script"
        raise Error(f"there is no graph in {source.name}", help=fix)
    lines = [Span(source, *match.span()) for match in _LINE.finditer(source.text, first)]
    last = 1
    while last < len(lines) and lines[last].line == lines[last - 1].line + 1:
        last += 1
    sketch = Sketch()
    for line in lines[:last]:
        _read_vertex(sketch, line)
    cells = [word for line in lines[last:] for word in line.text.split()]
    is_list = set(cells) <= sketch.vertices.keys() and len(cells) != len(sketch.vertices) ** 2
    if set(cells) <= {"0", "1"} and not is_list:
        _read_matrix(sketch, lines[last:])
    else:
        _read_edges(sketch, lines[last:])
    return sketch


def _read_matrix(sketch: Sketch, lines: list[Span]) -> None:
    """Rows are parents and columns are children, both in the order of the vertices."""
    cells = [(word, line) for line in lines for word in line.text.split()]
    if not cells:
        return
    if len(cells) != (size := len(sketch.vertices)) ** 2:
        message = f"this adjacency matrix has {len(cells):,} entries, and there are {size:,} vertices"
        raise Error(message, lines[0], "give it a row and a column for each vertex")
    for (parent, child), (cell, line) in zip(product(sketch.vertices, repeat=2), cells, strict=True):
        if cell == "1":
            sketch.edge(parent, "->", child, line)


def _read_vertex(sketch: Sketch, line: Span) -> None:
    entry = _VERTEX.fullmatch(line.text)
    if not entry or _name(entry[1], line) in sketch.vertices:
        fix = (
            "list each vertex once, as `name flags @x,y` with flags from E, O, A, U and 1, and then leave a line blank"
        )
        raise Error("this is not a new vertex in dagitty's old format", line, fix)
    label = sketch.vertex(_name(entry[1], line), line)
    for flag in filter(str.isalpha, entry[2] or ""):
        marks.mark(sketch, label, flag, line)
    if entry[3]:
        sketch.positions[label] = marks.position(entry[3], line)


def _read_edges(sketch: Sketch, lines: list[Span]) -> None:
    listed = set(sketch.vertices)
    written: dict[tuple[str, str], list[Span]] = defaultdict(list)
    for line in lines:
        ends: list[tuple[str, Span]] = []
        for word in _WORD.finditer(line.source.text, line.start, line.end):
            place = Span(line.source, *word.span())
            if ends and word[0].startswith("@"):
                continue  # Where the edge bends.
            ends.append((sketch.vertex(_name(word[0], place), place), place))
            if ends[-1][0] not in listed:
                raise Error(f"`{word[0]}` is not among the vertices above the blank line", place, "list it there")
        for child, place in ends[1:]:
            written[ends[0][0], child].append(place)
    for (parent, child), places in written.items():
        # Two opposite arrows make one `<->`, and an arrow that is left over is directed.
        opposite = written.get((child, parent), []) if parent != child else []
        if opposite and parent < child:
            sketch.edge(parent, "<->", child, places[0])
        if len(places) > len(opposite):
            sketch.edge(parent, "->", child, places[-1])


def _name(word: str, place: Span) -> str:
    try:
        return unquote(word, errors="strict")
    except UnicodeDecodeError:
        raise Error(f"`{word}` is not percent-encoded UTF-8", place, "write the letters themselves") from None
