"""Streams a table into episodes. Rows that come in order are read once; others are sorted, on disk if need be."""

import csv
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from tempfile import TemporaryDirectory
from typing import Final

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....engine.arrays import Array
from ....engine.errors import Error
from ....engine.logs.assembly import Assembled, assemble
from ....engine.logs.layout import Hint, Layout, expected_names, match_columns
from ....engine.logs.rows import Rows, Unordered, time_text
from ....engine.model.template import Template
from ....engine.progress import Progress
from .cells import Cells, Reader
from .sources import Table

BATCH_CELLS: Final = 2**21
MAX_STEPS: Final = 1_000_000
_SETTINGS: Final = {
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "python_enable_replacements": "false",
    "memory_limit": "600MB",
    "threads": str(min(4, os.cpu_count() or 1)),  # Each one needs its share of that memory.
}


def read_logs(
    open_table: Callable[[set[str]], Table], template: Template, hints: Sequence[Hint], progress: Progress
) -> tuple[Layout, Assembled]:
    """`open_table` is given the names that the header is expected to hold."""
    with _database() as database:
        table = open_table(expected_names(template, hints))
        layout = match_columns(table.header, template, hints)
        progress("reading the logs", None)
        table.show(database, layout)
        stream = _Stream(database, layout, Cells(database, layout, table.spells_blanks), progress)
        try:
            return layout, assemble(layout, stream.categories, stream.rows(sort=False))
        except Unordered:
            progress("sorting the logs", None)
        return layout, assemble(layout, stream.categories, stream.rows(sort=True))


@contextmanager
def _database() -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        with (
            TemporaryDirectory(prefix="statewise-") as scratch,
            closing(duckdb.connect(config={**_SETTINGS, "temp_directory": scratch})) as database,
        ):
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield database
    except (duckdb.Error, pa.ArrowException, csv.Error, OSError) as error:
        raise Error(f"cannot read the logs: {str(error).splitlines()[0]}") from None


class _Stream:
    def __init__(self, database: duckdb.DuckDBPyConnection, layout: Layout, cells: Cells, progress: Progress) -> None:
        self.database, self.layout, self.progress = database, layout, progress
        self._total = cells.rows
        self._keys = {} if layout.id is None else {"episode": cells.ids(layout.id)}
        if layout.time is not None:
            self._keys["moment"] = cells.times(layout.time)
        self._labels = {} if layout.cluster is None else {"unit": cells.ids(layout.cluster)}
        self._readers = {} if layout.weight is None else {layout.weight: Reader(cells.weights(layout.weight))}
        self.categories: dict[str, tuple[str, ...]] = {}
        self._codes: dict[int, tuple[pa.Array, Array]] = {}
        for name in layout.names:
            columns = layout.columns_of(name)
            readers = dict(zip(columns, cells.values(columns), strict=True))
            self._readers |= readers
            self._encode(name, {column: r.categories for column, r in readers.items() if r.categories is not None})

    def rows(self, sort: bool) -> Iterator[Rows]:
        selected = self._keys | self._labels | {f"v{column}": reader.sql for column, reader in self._readers.items()}
        query = f"SELECT {', '.join(f'{sql} AS {name}' for name, sql in selected.items())} FROM raw"
        order = f" ORDER BY {', '.join(self._keys)}" if sort else ""
        total, done = self._total, 0
        with self.database.sql(query + order).to_arrow_reader(max(1, BATCH_CELLS // len(selected))) as reader:
            # The last episode of a batch may go on in the next, so it waits.
            waiting = reader.schema.empty_table()
            for batch in reader:
                self._refuse_blank_keys(batch)
                table = pa.concat_tables([waiting, pa.table(batch)]).combine_chunks()
                ids, ends = self._episodes(table, done)
                if (counts := np.diff(ends, prepend=0)).max() > MAX_STEPS:
                    fix = "check that `id` names the right column, or cut the episode into shorter ones"
                    raise Error(f"episode {ids[counts.argmax()]} has over {MAX_STEPS:,} rows, the limit", help=fix)
                count = len(ends) - (done + len(table) < total)
                whole = int(ends[count - 1]) if count else 0
                if whole:
                    yield self._converted(table.slice(0, whole), ids[:count], counts[:count])
                waiting, done = table.slice(whole), done + whole
                self.progress("reading the logs", done / total)

    def _encode(self, name: str, spellings: dict[int, dict[str, str]]) -> None:
        if spellings:
            self.categories[name] = tuple(sorted({c for spelt in spellings.values() for c in spelt.values()}))
            code = {category: position for position, category in enumerate(self.categories[name])}
            for column, spelt in spellings.items():
                codes = np.array([*(code[category] for category in spelt.values()), np.nan])
                self._codes[column] = pa.array(list(spelt), pa.string()), codes

    def _episodes(self, table: pa.Table, rows_before: int) -> tuple[Array, Array]:
        """The id of each run of rows, and the row at which it ends."""
        if "episode" in self._keys:
            runs = pc.run_end_encode(table["episode"].chunk(0), run_end_type=pa.int64())
            return runs.values.to_numpy(zero_copy_only=False), runs.run_ends.to_numpy()
        if "moment" in self._keys:
            return np.array([1]), np.array([len(table)])
        ends = np.arange(1, len(table) + 1)
        return rows_before + ends, ends

    def _converted(self, table: pa.Table, ids: Array, counts: Array) -> Rows:
        cells = {}
        for column in self._readers:
            values = table[f"v{column}"]
            if column in self._codes:
                spellings, codes = self._codes[column]
                cells[column] = codes[pc.index_in(values, spellings).fill_null(-1).to_numpy()]
            else:
                cells[column] = values.to_numpy()
        times = table["moment"].to_numpy() if "moment" in self._keys else None
        clusters = table["unit"].to_numpy() if self._labels else None
        return Rows(ids, counts, times, cells, clusters)

    def _refuse_blank_keys(self, batch: pa.RecordBatch) -> None:
        layout = self.layout
        for key, column, other, place in (
            ("episode", layout.id, "moment", "at time"),
            ("moment", layout.time, "episode", "in episode"),
            ("unit", layout.cluster, "episode", "in episode"),
        ):
            if column is not None and batch[key].null_count:
                row = batch.filter(batch[key].is_null()).slice(0, 1)
                is_known = other in self._keys and not row[other].null_count
                where = f" {place} {time_text(row[other].to_numpy(zero_copy_only=False)[0])}" if is_known else ""
                fix = "fill it in, or delete the row if it is no part of an episode"
                raise Error(f"column `{layout.header[column]}` is blank in a row{where}", help=fix)
