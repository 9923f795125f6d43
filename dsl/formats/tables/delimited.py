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
from ....engine.logs.layout import folded

SEPARATORS: Final = ",;\t|"
MAX_TITLE_LINES: Final = 100
_BLOCK_BYTES: Final = 2**22


class _File(NamedTuple):
    path: Path
    separator: str
    header: list[str]
    header_line: int


class Delimited:
    def __init__(self, paths: Sequence[Path], expected: Collection[str]) -> None:
        self.files = [_find_header(path, expected) for path in paths]
        self.header = self.files[0].header

    def show(self, database: DuckDBPyConnection, columns: Sequence[int]) -> None:
        database.execute(f"CREATE TABLE raw ({', '.join(f'c{column} VARCHAR' for column in columns)})")
        for file in self.files:
            own = [self._position(file, column) for column in columns]
            for batch in _batches(file):
                database.from_arrow(pa.table(batch.select(own))).insert_into("raw")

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

    candidates = [
        _File(path, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)), number)
        for number, line in enumerate(islice(_lines(path), MAX_TITLE_LINES + 1), 1)
        for separator in SEPARATORS
        if line.strip()
    ]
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
                spans_lines = spans_lines or any(map(_holds_line_end, batch.columns))
                yield _without_empty_rows(batch)
    except pa.ArrowInvalid:
        if _check_lines(file):
            raise
    # Arrow lets a quote that is never closed swallow the rows below it.
    if spans_lines:
        _check_lines(file)


def _holds_line_end(column: pa.StringArray) -> bool:
    text = bytes(column.buffers()[2] or b"")
    return b"\n" in text or b"\r" in text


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
