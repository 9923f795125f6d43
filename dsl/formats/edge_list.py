"""Reads a table with one edge in each row."""

import csv
from collections.abc import Iterator
from io import StringIO
from itertools import islice
from typing import Final, NamedTuple

from ...engine.errors import Error
from ...engine.walks.graph import Arrow
from ..source import Source, Span
from .sketch import Sketch

MAX_TITLE_ROWS: Final = 50

_ENDS: Final = (("from", "to"), ("source", "target"), ("parent", "child"), ("cause", "effect"), ("src", "dst"))
_ARROW_HEADINGS: Final = ("arrow", "type", "edge type", "direction", "kind")
_ARROWS: Final[dict[str, Arrow]] = {
    **dict.fromkeys(("->", "-->", "→", "directed"), "->"),
    **dict.fromkeys(("<-", "<--", "←"), "<-"),
    **dict.fromkeys(("<->", "<-->", "↔", "bidirected"), "<->"),
}
_UNORIENTED: Final = ("--", "---", "o-o", "o->", "<-o", "undirected")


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
    lags = header.cells.index("lag") if "lag" in header.cells else None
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
            left, right = f"{left}[t-{_lag(row.cell(lags), row.place)}]", f"{right}[t]"
        sketch.edge(sketch.vertex(left, row.place), arrow, sketch.vertex(right, row.place), row.place)
    return sketch


def _table(source: Source) -> tuple[_Row, tuple[int, int], list[_Row]]:
    """The header, the columns of the two ends, and the rows below. The separator is the one that gives a header."""
    for separator in ",;\t|":
        rows = _rows(source, separator)
        for row in islice(rows, MAX_TITLE_ROWS + 1):
            headings = _headings(row)
            if pairs := [pair for pair in _ENDS if set(pair) <= set(headings)]:
                if pairs[1:] or any(headings.count(name) > 1 for name in pairs[0]):
                    raise Error("more than two columns could be the ends of the edges", row.place, "rename the others")
                ends = headings.index(pairs[0][0]), headings.index(pairs[0][1])
                return _Row(headings, row.place), ends, [row for row in rows if _headings(row) != headings]
    raise Error(
        f"{source.name} has no header that says which column is the cause and which the effect",
        help="start it with the line `from,to`",
    )


def _rows(source: Source, separator: str) -> Iterator[_Row]:
    reader = csv.reader(StringIO(source.text), delimiter=separator, skipinitialspace=True)
    starts, start = [*source.line_starts, len(source.text) + 1], 0
    try:
        for cells in reader:
            row = _Row([cell.strip() for cell in cells], Span(source, start, starts[reader.line_num] - 1))
            start = starts[reader.line_num]
            if any(row.cells):
                yield row
    except csv.Error as error:
        raise Error(f"cannot read this row: {error}", Span(source, start, start + 1), "close its quotes") from None


def _headings(row: _Row) -> list[str]:
    return [cell.lower().replace("_", " ") for cell in row.cells]


def _arrow_column(header: _Row, ends: tuple[int, int], rows: list[_Row]) -> int | None:
    """A column of arrows counts under any heading, since to skip it would change the graph."""
    others = [column for column in range(len(header.cells)) if column not in ends]
    spelt = {*_ARROWS, *_UNORIENTED}
    found = [column for column in others if any(row.cell(column).lower() in spelt for row in rows)]
    found = found or [column for column in others if header.cells[column] in (*_ARROW_HEADINGS, "bidirected")]
    if found[1:]:
        names = " and ".join(f"`{header.cells[column]}`" for column in found)
        raise Error(f"the columns {names} could each hold the arrows", header.place, "keep one of them")
    return found[0] if found else None


def _arrow(text: str, place: Span) -> Arrow:
    if text.lower() in _UNORIENTED:
        message = f"`{text}` is an undirected or circle edge, which does not say what causes what"
        raise Error(message, place, "write `->`, `<-` or `<->`")
    if text and text.lower() not in _ARROWS:
        raise Error(f"`{text}` is not an arrow", place, "write `->`, `<-` or `<->`, or rename this column")
    return _ARROWS.get(text.lower(), "->")


def _lag(text: str, place: Span) -> str:
    digits = text.removesuffix(".0")
    if not (digits.isascii() and digits.isdigit() and len(digits) <= 5):
        raise Error(f"`{text}` is not a lag", place, "write how many steps the effect takes: 0, 1, 2, ...")
    return digits
