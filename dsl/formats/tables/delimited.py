"""CSV and its kin, split into cells by Arrow."""

import io
import re
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Final

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ....engine.chunks import prefetched
from ....engine.errors import Error
from ....engine.spreadsheets import unguarded
from ..headers import MAX_TITLE_LINES, find_header, row_at
from .content import Content
from .table import Table, decompressed, known_names

_BLOCK_BYTES: Final = 2**22
_COLUMN_BYTES: Final = 2**18
"""A block's bytes for each column. Fewer cost time in Python; more leave a core idle at the start and the end."""
MAX_ROW_BYTES: Final = 2**28
_LINE_END: Final = re.compile(r"\r\n?|\n")


class Delimited(Table):
    spells_blanks = True

    def __init__(self, path: Path, expected: Collection[str], encoding: str | None) -> None:
        self._path = path
        self._encoding = encoding or "utf-8"
        top = list(islice(self._lines(), MAX_TITLE_LINES + 2))
        if not any(line.strip() for line in top):
            raise Error(f"{path} is empty")
        self._heading = find_header(top, lambda cells: known_names(cells, expected))
        self.separator = self._heading.separator
        self.header = [unguarded(cell.strip().strip('"')) for cell in self._heading.cells]
        self._titles = sum(not self._is_empty(line) for line in top[: self._heading.lines.start])
        self._first = next((k for k in range(self._heading.lines.stop, len(top)) if not self._is_empty(top[k])), None)
        self._width = len(self.header)
        if self._first is not None:
            # Either the header or all the rows may end in separators that the other lacks.
            cells = row_at(top, self._first, self.separator).cells
            shared = min(len(cells), self._width)
            if cells and not any(cell.strip() for cell in cells[shared:] + self.header[shared:]):
                self._width = len(cells)
        self._line_breaks = 0

    def types(self, column: int) -> set[pa.DataType]:
        return {pa.string()}

    def is_complete(self, column: int) -> bool:
        return column < self._width

    def notes(self) -> list[str]:
        skipped = {"lines above the header": self._titles, "line breaks inside quoted cells": self._line_breaks}
        return [f"{what} in {self._path.name}: {count:,}" for what, count in skipped.items() if count]

    def chunks(self, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        self._line_breaks = 0
        # Parsing is the one step that cannot be shared among cores, so its thread does nothing else.
        with closing(self._batches()) as parsed, closing(prefetched(parsed)) as batches:
            for batch in batches:
                contents = list(map(Content, batch.columns))
                for position, content in enumerate(contents):
                    if content.holds(b"\n\r"):
                        self._check_quotes(batch[position], position)
                rows = _without_empty_rows(batch)
                self._check_surplus(rows)
                if not all(contents[column].is_utf8 for column in columns):
                    raise self._undecodable()
                yield [rows[column] for column in columns]

    def _batches(self) -> Generator[pa.RecordBatch, None, None]:
        """Every column as text. A row must fit in a block, and small blocks are faster."""
        if self._first is None and all(map(self._is_empty, islice(self._lines(), self._heading.lines.stop, None))):
            return
        names = [str(position) for position in range(self._width)]
        ragged: list[csv.InvalidRow] = []

        def skip_if_empty(row: csv.InvalidRow) -> str:
            if self._is_empty(row.text):
                return "skip"
            ragged.append(row)
            return "error"

        parsing = csv.ParseOptions(delimiter=self.separator, newlines_in_values=True, invalid_row_handler=skip_if_empty)
        as_text = csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True, check_utf8=False
        )
        given = 0
        for block in (min(_BLOCK_BYTES, _COLUMN_BYTES * self._width), MAX_ROW_BYTES):
            reading = csv.ReadOptions(
                use_threads=False,  # With them it parses no faster, and holds back its first blocks.
                block_size=block,
                skip_rows=self._heading.lines.stop,
                column_names=names,
                encoding=self._encoding,
            )
            try:
                with decompressed(self._path) as stream, csv.open_csv(stream, reading, parsing, as_text) as reader:
                    seen = 0
                    for batch in reader:
                        seen += len(batch)
                        if seen > given:
                            yield batch.slice(max(0, len(batch) - (seen - given)))
                            given = seen
                return
            except UnicodeError:
                raise self._undecodable() from None
            except pa.ArrowInvalid:
                if ragged:
                    raise self._invalid(ragged[0]) from None
                if block == MAX_ROW_BYTES:
                    raise

    def _check_quotes(self, column: pa.StringArray, position: int) -> None:
        """A stray quote makes one cell of the rows below it, up to the next quote or the end of the file."""
        cells = column.view(pa.binary())
        for cell in cells.filter(pc.match_substring_regex(cells, "[\r\n]")).to_pylist():
            lines = [line.decode(errors="replace") for line in cell.splitlines()]
            counts = [line.count(self._heading.separator) for line in lines[:1] + list(filter(None, lines[1:]))]
            self._line_breaks += len(lines) - 1
            # Read as plain text, its first line would end a row, and its second would be or start another.
            to_end = self._width - 1 - position
            if counts[:2] == [to_end, self._width - 1] or counts == [to_end, position]:
                raise self._stray_quote('"' + lines[0].replace('"', '""'))

    def _check_surplus(self, batch: pa.RecordBatch) -> None:
        for surplus in batch.columns[len(self.header) :]:
            if len(cells := surplus.filter(_filled(surplus))):
                line = self._line_with(f"{self.separator}{cells[0].as_py()}")
                raise self._ragged(line, self._width, cells[0].as_py())

    def _invalid(self, row: csv.InvalidRow) -> Error:
        if row.actual_columns == len(self.header):  # It is the first row that is odd.
            first = self._first or 0
            return self._ragged(first + 1, self._width, next(islice(self._lines(), first, None)).rstrip())
        line, *others = _LINE_END.split(row.text)
        if others and line.count('"') % 2:
            return self._stray_quote(line)
        return self._ragged(self._line_with(line, whole=True), row.actual_columns, line)

    def _ragged(self, line: int | str, cells: int, text: str) -> Error:
        return Error(
            f"line {line} of {self._path} has {cells} cell{'s' * (cells != 1)}, "
            f"and the header has {len(self.header)}: {text[:80]!r}",
            help="mend or delete that line; a cell that holds the separator needs double quotes",
        )

    def _stray_quote(self, line_end: str) -> Error:
        return Error(
            f"a double quote on line {self._line_with(line_end)} of {self._path} takes in the rows below it",
            help="close or delete that quote",
        )

    def _line_with(self, ending: str, whole: bool = False) -> int | str:
        for number, line in islice(enumerate(self._lines(), 1), self._heading.lines.stop, None):
            if line.rstrip() == ending.rstrip() or (not whole and line.rstrip().endswith(ending.rstrip())):
                return number
        return "?"

    def _is_empty(self, line: str) -> bool:
        return not line.replace(self._heading.separator, "").strip()

    def _lines(self) -> Iterator[str]:
        try:
            with decompressed(self._path) as stream, io.TextIOWrapper(stream, self._encoding, newline="") as text:
                yield text.readline().removeprefix("\ufeff")
                yield from text
        except UnicodeError:
            raise self._undecodable() from None
        except LookupError:
            raise Error(f"there is no text encoding {self._encoding!r}", help="write, say, `'cp1252'`") from None

    def _undecodable(self) -> Error:
        fix = "say which encoding it has, such as `encoding 'cp1252'` or `encoding 'utf-16'` from Windows"
        return Error(f"cannot read {self._path}: it is not {self._encoding.upper()} text", help=fix)


def _filled(column: pa.StringArray) -> pa.BooleanArray:
    return pc.not_equal(pc.ascii_trim_whitespace(column), "").fill_null(False)


def _without_empty_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    if not batch[0].null_count and not Content(batch[0]).holds(b" \t"):
        return batch
    filled = pa.scalar(False)
    for column in batch.columns:
        filled = pc.or_(filled, _filled(column))
        if pc.all(filled).as_py():
            return batch
    return batch.filter(filled)
