"""The lines that could be the header of a CSV file or its kin. Each reader picks the one with the names it knows."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Final, NamedTuple

SEPARATORS: Final = ",;\t|"
MAX_TITLE_LINES: Final = 100


class Header(NamedTuple):
    separator: str
    cells: list[str]
    """A line break in a heading reads as a space."""
    lines: range
    """Counted from 0."""


def possible_headers(lines: Iterable[str]) -> Iterator[Header]:
    # Each line is read afresh, since a stray quote in a title would swallow the lines below it.
    top = list(islice(lines, MAX_TITLE_LINES + 1))
    for start, line in enumerate(top):
        for separator in SEPARATORS if line.strip() else ():
            reader = csv.reader(top[start:], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                cells = [" ".join(cell.splitlines()) for cell in next(reader)]
                yield Header(separator, cells, range(start, start + reader.line_num))
