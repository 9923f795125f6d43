"""Finds the header of a CSV file or its kin: the line with most of the names that its reader knows.

It is not left to a sniffer, which takes good rows for titles.
"""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Final, NamedTuple

SEPARATORS: Final = ",;\t|"
MAX_TITLE_LINES: Final = 100
_GLANCE: Final = 2**18
"""The characters of a line in which headings are looked for."""
_HEADING: Final = re.compile(f'[^"{SEPARATORS}]+')


class Row(NamedTuple):
    separator: str
    cells: list[str]
    """A line break in a cell reads as a space."""
    lines: range
    """Counted from 0."""


def find_header(lines: Sequence[str], known_names: Callable[[Iterable[str]], int]) -> Row:
    """With no known name on any of the first lines, it is the one with most cells."""

    def fit(row: Row) -> tuple[int, int]:
        known = known_names(cell.strip(' "') for cell in row.cells)
        return known, 0 if known else len(row.cells)

    mentions = [known_names(_HEADING.findall(line, 0, _GLANCE)) for line in lines[: MAX_TITLE_LINES + 1]]
    best = mentions.index(max(mentions))
    # A heading with a line break starts on an earlier line.
    starts = [k for k in range(best) if '"' in lines[k]] + [best] if any(mentions) else range(len(mentions))
    rows = (
        row_at(lines, start, separator)
        for start in starts
        for separator in [each for each in SEPARATORS if each in "".join(lines[start : max(start, best) + 1])] or ","
    )
    return max(rows, key=fit)


def row_at(lines: Sequence[str], start: int, separator: str) -> Row:
    """The row that starts on a line. It has no cells if it cannot be read."""
    # A quote that is never closed must not swallow the lines below it.
    quotes = accumulate(line.count('"') for line in lines[start:])
    count = next((count for count, total in enumerate(quotes, 1) if total % 2 == 0), 1)
    reader = csv.reader(lines[start : start + count], delimiter=separator)
    try:
        cells = [" ".join(cell.splitlines()) for cell in next(reader)]
    except csv.Error:
        cells = []
    return Row(separator, cells, range(start, start + reader.line_num))
