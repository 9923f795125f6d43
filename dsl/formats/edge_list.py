"""Reads a table with one edge in each row."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import StringIO
from itertools import islice
from typing import Final, NamedTuple

from ...engine.errors import Error
from ...engine.model.lookalikes import looks
from ...engine.walks.graph import Arrow
from ..syntax.terms import MAX_STEP
from ..text.source import Source, Span
from .headers import MAX_TITLE_LINES, Row, find_header
from .sketch import Sketch

_ENDS: Final = (("from", "to"), ("source", "target"), ("parent", "child"), ("cause", "effect"), ("src", "dst"))
_ARROW_HEADINGS: Final = ("arrow", "type", "edge type", "direction", "kind")
_ARROWS: Final[dict[str, Arrow]] = {
    **dict.fromkeys(("->", "-->", "→", "directed"), "->"),
    **dict.fromkeys(("<-", "<--", "←"), "<-"),
    **dict.fromkeys(("<->", "<-->", "↔", "bidirected"), "<->"),
}
_UNORIENTED: Final = ("--", "---", "o-o", "o->", "<-o", "undirected")
_LAG_HEADING: Final = re.compile(r"\b(lags?|delay|tau)\b")


class _Row(NamedTuple):
    cells: list[str]
    place: Span

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read(source: Source) -> Sketch:
    header, ends, rows = _table(source)
    if not rows:
        raise Error("there are no edges under this header", header.place)
    arrows = _arrow_column(header, ends, rows)
    lags = _only(header, [n for n, heading in enumerate(header.cells) if _LAG_HEADING.search(heading)], "lags")
    _refuse_twins({row.cell(end): row.place for row in rows for end in ends})
    sketch = Sketch()
    for row in rows:
        left, right = map(row.cell, ends)
        if not left or not right:
            raise Error("this row does not name both ends of an edge", row.place, "complete the row, or delete it")
        if any(row.cells[len(header.cells) :]):
            fix = "put quotes round a name that holds the separator"
            raise Error("this row has more cells than the header", row.place, fix)
        arrow = "->" if arrows is None else _arrow(row.cell(arrows), row.place)
        if lags is not None:
            left = f"{left}[t-{_lag(row.cell(lags), row.place)}]"
            right = f"{right}[t]"
        sketch.edge(sketch.vertex(left, row.place), arrow, sketch.vertex(right, row.place), row.place)
    return sketch


def _table(source: Source) -> tuple[_Row, tuple[int, int], list[_Row]]:
    """The header, the columns of the two ends, and the rows below. The separator is the one that gives a header."""
    lines = list(islice(StringIO(source.text), MAX_TITLE_LINES + 1)) or [""]
    header = find_header(lines, lambda cells: bool(_pairs(_headings(cells))))
    if not _pairs(_headings(cell.strip(' "') for cell in header.cells)):
        raise Error(
            f"{source.name} has no header that says which column is the cause and which the effect",
            help="start it with the line `from,to`",
        )
    top, *rows = _rows(source, header)
    headings = _headings(cell.strip('"') for cell in top.cells)
    pairs = _pairs(headings)
    if len(pairs) != 1 or any(headings.count(name) > 1 for name in pairs[0]):
        raise Error("more than two columns could be the ends of the edges", top.place, "rename the others")
    ends = headings.index(pairs[0][0]), headings.index(pairs[0][1])
    return _Row(headings, top.place), ends, [row for row in rows if _headings(row.cells) != headings]


def _pairs(headings: list[str]) -> list[tuple[str, str]]:
    return [pair for pair in _ENDS if set(pair) <= set(headings)]


def _rows(source: Source, header: Row) -> Iterator[_Row]:
    """From the header on. Quotes are read strictly, since a stray one would swallow the rows after it."""
    starts = [*source.line_starts[header.lines.start :], len(source.text) + 1]
    start = starts[0]
    reader = csv.reader(StringIO(source.text[start:]), delimiter=header.separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            row = _Row([" ".join(cell.split()) for cell in cells], Span(source, start, starts[reader.line_num] - 1))
            start = starts[reader.line_num]
            if any(row.cells):
                yield row
    except csv.Error as error:
        fix = "end each quoted cell with a quote, right before the separator"
        raise Error(f"cannot read this row: {error}", Span(source, start, start + 1), fix) from None


def _headings(cells: Iterable[str]) -> list[str]:
    return [" ".join(cell.lower().replace("_", " ").split()) for cell in cells]


def _arrow_column(header: _Row, ends: tuple[int, int], rows: list[_Row]) -> int | None:
    """A column of arrows counts under any heading, since to skip it would change the graph."""
    others = [column for column in range(len(header.cells)) if column not in ends]
    spelt = {*_ARROWS, *_UNORIENTED}
    found = [column for column in others if any(row.cell(column).lower() in spelt for row in rows)]
    found = found or [column for column in others if header.cells[column] in (*_ARROW_HEADINGS, "bidirected")]
    return _only(header, found, "arrows")


def _only(header: _Row, columns: list[int], what: str) -> int | None:
    if columns[1:]:
        names = " and ".join(f"`{header.cells[column]}`" for column in columns)
        raise Error(f"the columns {names} could each hold the {what}", header.place, "keep one of them")
    return columns[0] if columns else None


def _refuse_twins(names: dict[str, Span]) -> None:
    """An edge list declares no vertices, so a slip would pass as a new one."""
    seen: dict[str, str] = {}
    for text, place in names.items():
        name = unicodedata.normalize("NFC", text)
        twin = seen.setdefault(looks(name), name)
        if twin and twin != name:
            message = f"the names {twin!r} and {name!r} differ only in how they are typed"
            raise Error(message, place, "spell one variable one way, or give two variables clearly different names")


def _arrow(text: str, place: Span) -> Arrow:
    if text.lower() in _UNORIENTED:
        message = f"`{text}` is an undirected or circle edge, which does not say what causes what"
        raise Error(message, place, "write `->`, `<-` or `<->`")
    if text and text.lower() not in _ARROWS:
        raise Error(f"`{text}` is not an arrow", place, "write `->`, `<-` or `<->`, or rename this column")
    return _ARROWS.get(text.lower(), "->")


def _lag(text: str, place: Span) -> int:
    with suppress(ValueError):
        if (lag := float(text)).is_integer() and 0 <= lag <= MAX_STEP:
            return int(lag)
    fix = f"write how many steps the effect takes, from 0 to {MAX_STEP:,}"
    raise Error(f"`{text}` is not a lag" if text else "this row has no lag", place, fix)
