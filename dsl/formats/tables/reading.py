"""Streams a table into episodes. Rows that come in order are not sorted."""

import lzma
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....engine.arrays import Array
from ....engine.errors import Error
from ....engine.logs.assembly import Assembled, assemble
from ....engine.logs.conditions import RowCondition
from ....engine.logs.matching import match_columns
from ....engine.logs.options import LoadOptions
from ....engine.logs.rows import MAX_STEPS, Rows, Unordered
from ....engine.model.template import Template
from ....engine.progress import Progress
from .conversion import Converted, as_numpy
from .sorting import sorted_by
from .table import Table, chunk_rows
from .times import origin_of


def read_logs(
    open_table: Callable[[], Table], template: Template, options: LoadOptions, progress: Progress
) -> Assembled:
    try:
        table = open_table()
        layout = match_columns(table.header, template, options)
        progress("reading the logs", None)
        converted = Converted(table, layout)
        try:
            return _assembled(_Stream(converted, progress, sort=False))
        except Unordered:
            progress("sorting the logs", None)
        return _assembled(_Stream(converted, progress, sort=True))
    except (pa.ArrowException, lzma.LZMAError, OSError, EOFError) as error:
        raise Error(f"cannot read the logs: {str(error).splitlines()[0]}") from None


def _assembled(stream: "_Stream") -> Assembled:
    assembled = assemble(stream.layout, stream)
    return assembled._replace(notes=stream.notes() + assembled.notes)


class _Stream:
    """The rows, a few whole episodes at a time."""

    def __init__(self, converted: Converted, progress: Progress, sort: bool) -> None:
        self.layout = layout = converted.layout
        self.categories = converted.categories
        self.origin: Any = converted.times and origin_of(converted.times, layout.options.origin)
        self.ends_are_seconds = converted.ends_are_seconds
        self._converted = converted
        self._progress = progress
        self._sort = sort
        self._rows_each = chunk_rows(len(converted.roles) + len(layout.names) * layout.steps_in_a_row)
        self._split: RowCondition | None = None
        self._is_unfinished = False

    def notes(self) -> list[str]:
        notes = self._converted.notes + (self._split.notes() if self._split else [])
        return [*notes, "the last episode has no row where `split` holds"] if self._is_unfinished else notes

    def __iter__(self) -> Iterator[Rows]:
        split = self.layout.options.split
        self._split = RowCondition("split", split, self.categories) if split else None
        total = self._converted.scan.rows
        rows_done = episodes_done = 0
        waiting: list[pa.Table] = []
        for table in self._tables():
            waiting.append(table)
            rows = sum(map(len, waiting))
            is_last = rows_done + rows == total
            if not is_last and 2 * rows < self._rows_each:
                continue
            table = pa.concat_tables(waiting).combine_chunks()
            ids, ends = self._runs(table, episodes_done)
            if (counts := np.diff(ends, prepend=0)).max() > MAX_STEPS:
                fix = "check that `id` names the right column, or cut the episode into shorter ones with `split`"
                raise Error(f"episode {ids[counts.argmax()]} has over {MAX_STEPS:,} rows, the limit", help=fix)
            count = len(ends) if is_last else len(ends) - 1  # The last episode may go on in the next table.
            whole = int(counts[:count].sum())
            if whole:
                yield self._rows(table.slice(0, whole), ids[:count], counts[:count])
            waiting = [table.slice(whole)]
            rows_done += whole
            episodes_done += count
            self._progress("reading the logs", rows_done / total)
        if rows_done != total:
            raise Error("the file changed while it was read", help="load it again")

    def _tables(self) -> Iterator[pa.Table]:
        keys = [key for key in ("episode", "moment") if key in self._converted.roles]
        for table in sorted_by(keys, self._converted) if self._sort else self._converted:
            yield from (table.slice(start, self._rows_each) for start in range(0, len(table), self._rows_each))

    def _runs(self, table: pa.Table, episodes_before: int) -> tuple[Array, Array]:
        """The id of each run of rows, and the row at which it ends."""
        ends = np.arange(1, len(table) + 1) if self.layout.has_a_row_an_episode else np.array([len(table)])
        if self.layout.id is not None:
            ids, ends = _rising_runs(table["episode"].chunk(0))
            if not self._split:
                return ids.to_numpy(zero_copy_only=False), ends
        if self._split:
            cells = {
                name: as_numpy(table[f"v{self.layout.columns_of(name)[0]}"].chunk(0)) for name in self._split.names
            }
            is_end = self._split.holds(cells, len(table))
            self._is_unfinished = not is_end[-1]
            is_end[ends - 1] = True
            ends = np.flatnonzero(is_end) + 1
        return episodes_before + np.arange(1, len(ends) + 1), ends

    def _rows(self, table: pa.Table, ids: Array, counts: Array) -> Rows:
        (batch,) = table.to_batches()
        arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
        times = self._converted.times
        return Rows(
            ids=ids,
            counts=counts,
            times=as_numpy(arrays["moment"]) if times else None,
            ends=as_numpy(arrays["end"]) if "end" in arrays else None,
            cells={column: as_numpy(arrays[f"v{column}"]) for column in self._converted.positions},
            clusters=as_numpy(arrays["unit"]) if "unit" in arrays else None,
            time_names=times.names if times else (),
        )


def _rising_runs(ids: pa.Array) -> tuple[pa.Array, Array]:
    is_encoded = pa.types.is_dictionary(ids.type)
    runs = pc.run_end_encode(ids.indices if is_encoded else ids, run_end_type=pa.int64())
    values = ids.dictionary.take(runs.values) if is_encoded else runs.values
    if pc.less(values[1:], values[:-1]).true_count:
        raise Unordered
    return values, runs.run_ends.to_numpy()
