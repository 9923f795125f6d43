"""A table's columns, gathered into the fields that are each read in one way."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Final

import pyarrow as pa
import pyarrow.compute as pc

from ....engine.chunks import map_chunks
from ....engine.errors import Error
from ....engine.logs.layout import Layout
from ....engine.logs.rows import moment
from ....engine.logs.spool import Spool
from ....engine.model.terms import quoted
from .cells import Cells, is_blank, is_numeric, value_type
from .table import Table

IN_MEMORY_BYTES: Final = 2**28
MAX_CATEGORIES: Final = 100_000

Columns = tuple[int, ...]
Reader = Callable[[Cells], pa.Array]


class Scan:
    """Goes through the cells as often as need be. A large text file is parsed just once, into a temporary file."""

    def __init__(self, table: Table, layout: Layout, groups: Mapping[Columns, Callable[[Cells], None]]) -> None:
        """Each group's function prepares the text that is held, on other cores, while more is parsed."""
        self.table = table
        self.layout = layout
        self.groups = list(groups)
        self._spool = Spool()
        self._chunks: list[dict[Columns, Cells | int]] | None = None
        self.rows = table.rows or 0
        if 8 * self.rows * sum(map(len, self.groups)) > IN_MEMORY_BYTES:
            return
        self._chunks = []
        self.rows = size = 0

        def prepared(chunk: list[Cells]) -> list[Cells]:
            if size <= IN_MEMORY_BYTES:
                for prepare, cells in zip(groups.values(), chunk, strict=True):
                    prepare(cells)
            return chunk

        chunks = self._read(self.groups)
        for chunk in map_chunks(prepared, chunks) if table.separator else chunks:
            self.rows += len(chunk[0].array) // len(self.groups[0])
            size += sum(cells.array.nbytes for cells in chunk)
            kept = chunk if size <= IN_MEMORY_BYTES else [self._spool.put(cells.stored) for cells in chunk]
            self._chunks.append(dict(zip(self.groups, kept, strict=True)))

    def chunks(self, groups: Sequence[Columns]) -> Iterator[list[Cells]]:
        if self._chunks is None:
            yield from self._read(groups)
        for chunk in self._chunks or ():
            kept = (chunk[group] for group in groups)
            yield [Cells([self._spool.get(cells)]) if isinstance(cells, int) else cells for cells in kept]

    def _read(self, groups: Sequence[Columns]) -> Iterator[list[Cells]]:
        columns = sorted({column for group in groups for column in group})
        for chunk in self.table.chunks(columns):
            if len(chunk[0]):
                arrays = dict(zip(columns, chunk, strict=True))
                yield [Cells([arrays[column] for column in group]) for group in groups]


class Field:
    """One column, or all those of a variable. Iterating gives all its cells."""

    def __init__(self, scan: Scan, columns: Columns) -> None:
        self.scan = scan
        self.columns = columns
        self.types = {kind for column in columns for kind in scan.table.types(column)}
        self.is_verbatim = not scan.layout.verbatim.isdisjoint(columns)
        self.keeps_blank_words = self.is_verbatim or not scan.table.spells_blanks
        for kind in map(value_type, self.types):
            if pa.types.is_nested(kind):
                raise self.fault(f"values of type {kind}", "a cell must be one number or one category")

    def __iter__(self) -> Iterator[Cells]:
        return (cells for (cells,) in self.scan.chunks([self.columns]))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether its types say so, so that no cell needs to be looked at."""
        return all(map(is_numeric, self.types))

    @cached_property
    def labels(self) -> set[tuple[str, float]]:
        """Each value label that it shows, with its code."""
        return {pair for column in self.columns for pair in self.scan.table.codes(column)}

    def fits(self, reader: Callable[[Cells], pa.Array | None]) -> bool:
        return all(cells.read(reader) is not None for cells in self)

    @cached_property
    def spellings(self) -> list[str] | None:
        return distinct_spellings(self)

    def words(self) -> Iterator[str]:
        """The spellings of its filled cells. If they are many, some come more than once."""
        spellings = self.spellings or (spelling for cells in self for spelling in cells.spellings)
        return (spelling for spelling in spellings if not is_blank(spelling))

    def first(self, test: Callable[[str], object]) -> str | None:
        return next(filter(test, self.words()), None)

    @property
    def title(self) -> str:
        return self.scan.layout.header[self.columns[0]]

    @property
    def as_text(self) -> str:
        return f"add `text {quoted(self.title)}`"

    def fault(self, holds: str, fix: str, cell: str | None = None) -> Error:
        """`{}` in `holds` stands for the cell, and where it is."""
        column = self.columns[0]
        if cell is not None:
            column, place = self._locate(cell)
            holds = holds.replace("{}", f"{cell[:80]!r}{place}", 1)
        layout = self.scan.layout
        if any(column in layout.columns_of(name) for name in layout.added):
            fix += f"; or leave it out: `skip {quoted(layout.header[column])}`"
        return Error(f"column `{layout.header[column]}` holds {holds}", help=fix)

    def _locate(self, spelling: str) -> tuple[int, str]:
        layout = self.scan.layout
        keys = [(key,) for key in (layout.id, layout.time) if key is not None and key not in self.columns]
        if layout.id is None or layout.id in self.columns:
            keys = []
        rows_before = 0
        for cells, *key_cells in self.scan.chunks([self.columns, *keys]):
            rows = len(cells.array) // len(self.columns)
            if (index := pc.index(cells.text, spelling).as_py()) >= 0:
                column, row = divmod(index, rows)
                episode, time, *_ = [key.text[row].as_py() for key in key_cells] + [None, None]
                place = moment(episode, time) if episode else f"row {rows_before + row + 1}"
                return self.columns[column], f" in {place}"
            rows_before += rows
        return self.columns[0], ""


def distinct_spellings(chunks: Iterable[Cells]) -> list[str] | None:
    """In the order in which they come, unless they are too many to be categories."""
    found: dict[str, None] = {}
    for cells in chunks:
        found |= dict.fromkeys(cells.spellings)
        if len(found) > MAX_CATEGORIES:
            return None
    return list(found)
