"""CSV and its kin.

The header is the line that names the model's variables. It is not left to a sniffer: duckdb's takes good rows for
titles or comments, and drops them without a word.
"""

import csv
import io
import string
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Final, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from pyarrow import csv as arrow_csv

from ....engine.errors import Error
from ....engine.logs.layout import Layout, folded
from ..headers import possible_headers
from .plain import NotPlain, holds, with_numbers

IN_MEMORY_BYTES: Final = 2**28
_BLOCK_BYTES: Final = 2**22


class _File(NamedTuple):
    path: Path
    separator: str
    header: list[str]
    header_line: int


class Delimited:
    spells_blanks = True

    def __init__(self, paths: Sequence[Path], expected: Collection[str]) -> None:
        self.files = [_find_header(path, expected) for path in paths]
        self.header = self.files[0].header

    def show(self, database: DuckDBPyConnection, layout: Layout) -> None:
        columns, texts = layout.used, {layout.id, layout.cluster, *layout.verbatim}
        texts.update(*(own for own in map(layout.columns_of, layout.names) if layout.verbatim.intersection(own)))
        candidates = [f"c{column}" for column in columns if column not in texts]
        try:
            _store(database, with_numbers(self._texts(columns), candidates))
        except NotPlain:
            _store(database, self._texts(columns))

    def _texts(self, columns: Sequence[int]) -> Iterator[pa.RecordBatch]:
        names = [f"c{column}" for column in columns]
        for file in self.files:
            own = [self._position(file, column) for column in columns]
            yield from (batch.select(own).rename_columns(names) for batch in _batches(file))

    def _position(self, file: _File, column: int) -> int:
        if file.header == self.header:
            return column
        name = self.header[column]
        found = [position for position, title in enumerate(file.header) if folded(title) == folded(name)]
        if len(found) != 1:
            raise Error(
                f"{file.path} has {len(found) or 'no'} columns named `{name}`", help="give all files one header"
            )
        return found[0]


def _store(database: DuckDBPyConnection, batches: Iterator[pa.RecordBatch]) -> None:
    """As `raw`. A large table is copied into the database, which is slow but can spill to disk."""
    held, size = list[pa.RecordBatch](), 0
    while size <= IN_MEMORY_BYTES and (batch := next(batches, None)) is not None:
        held.append(batch)
        size += batch.get_total_buffer_size()
    if not held:
        raise Error("the logs have no rows")
    if size <= IN_MEMORY_BYTES:
        database.register("raw", pa.Table.from_batches(held))
        return
    database.execute("DROP TABLE IF EXISTS raw")
    database.from_arrow(pa.Table.from_batches(held)).create("raw")
    held.clear()
    for batch in batches:
        database.from_arrow(pa.table(batch)).insert_into("raw")


def _lines(path: Path) -> Iterator[str]:
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig", newline="") as text:
            yield from text
    except UnicodeDecodeError:
        raise Error(f"cannot read {path}: it is not UTF-8 text", help="save it with the encoding UTF-8") from None


def _find_header(path: Path, expected: Collection[str]) -> _File:
    def fit(file: _File) -> tuple[int, int]:
        names = set(map(folded, file.header))
        known = sum(name in expected or name.rstrip(string.digits + "[]_. ") in expected for name in names)
        return known, 0 if known else len(file.header)

    candidates = [_File(path, each.separator, each.cells, each.lines.stop) for each in possible_headers(_lines(path))]
    if not candidates:
        raise Error(f"{path} is empty")
    return max(candidates, key=fit)


def _batches(file: _File) -> Iterator[pa.RecordBatch]:
    """Every column as text, without the rows that hold nothing."""
    names = [str(position) for position in range(len(file.header))]
    spans_lines = False
    try:
        with arrow_csv.open_csv(
            file.path,
            arrow_csv.ReadOptions(column_names=names, skip_rows=file.header_line, block_size=_BLOCK_BYTES),
            arrow_csv.ParseOptions(
                delimiter=file.separator,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.replace(file.separator, "").strip() else "skip",
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        ) as reader:
            for batch in reader:
                spans_lines = spans_lines or any(holds(column, b"\n", b"\r") for column in batch.columns)
                yield _without_empty_rows(batch)
    except pa.ArrowInvalid:
        if _check_lines(file):
            raise
    # Arrow lets a quote that is never closed swallow the rows below it.
    if spans_lines:
        _check_lines(file)


def _without_empty_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    filled = pa.scalar(False)
    for column in batch.columns:
        filled = pc.or_(filled, pc.not_equal(pc.utf8_trim_whitespace(column), "").fill_null(False))
        if pc.all(filled).as_py():
            return batch
    return batch.filter(filled)


def _check_lines(file: _File) -> bool:
    """Names the first line that is malformed. Returns whether there are any rows."""
    reader = csv.reader(islice(_lines(file.path), file.header_line, None), delimiter=file.separator, strict=True)
    line, has_rows = file.header_line + 1, False
    try:
        for cells in reader:
            if "".join(cells).strip():
                if len(cells) != len(file.header):
                    raise Error(
                        f"line {line} of {file.path} has {len(cells)} cell{'s' * (len(cells) != 1)}, "
                        f"and the header has {len(file.header)}: {file.separator.join(cells)[:80]!r}",
                        help="mend or delete that line; a cell that holds the separator needs double quotes",
                    )
                has_rows = True
            line = file.header_line + reader.line_num + 1
    except csv.Error:
        raise Error(f"a double quote on line {line} of {file.path} is not closed properly") from None
    return has_rows
