"""Episodes as long rows, one for each episode and step: in Arrow tables, Parquet and CSV."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Final

import numpy as np

from ..errors import Error
from ..extras import needs_extra
from ..logs.episodes import Episodes, Logs
from ..spreadsheets import guarded, guarded_name

with needs_extra("logs"):
    import pyarrow as pa
    from pyarrow import csv, parquet

MAX_FRAME_CELLS: Final = 150_000_000
CATEGORICAL: Final = {b"statewise": b"categories"}
"""The metadata of a Parquet column whose text is categories, even where it spells numbers."""


def long_rows(episodes: Episodes, logs: Logs, spell: Callable[[str], str] = str) -> Any:
    """An Arrow table. A cell is empty where its variable does not exist."""
    size = len(episodes.ids)
    steps = logs.steps
    table = {
        _unused("id", logs.names): np.repeat(episodes.ids, steps),
        _unused("time", logs.names): np.tile(np.arange(1, steps + 1), size),
    }
    for name, column in episodes.columns.items():
        blanks = np.broadcast_to(episodes.blanks[name], (steps, size)).T.ravel() if name in episodes.blanks else None
        values = np.broadcast_to(column, (steps, size)).T.ravel()
        cells = pa.array(values.astype(np.int64) if values.dtype.kind in "iu" else values, mask=blanks)
        table[name] = pa.array(map(spell, logs.categories[name])).take(cells) if name in logs.categories else cells
    if (episodes.lengths == steps).all():
        return pa.table(table)
    return pa.table(table).filter((np.arange(steps) < episodes.lengths[:, None]).ravel())


def dataframe(logs: Logs, count: int) -> Any:
    with needs_extra("logs"):
        import pandas  # noqa: F401
    tables = []
    cells = 0
    seen = 0
    for episodes in logs.blocks(logs.names):
        cells = cells + int(episodes.lengths.sum()) * (len(logs.names) + 2)
        seen = seen + len(episodes.ids)
        # Episodes may end early, so those seen so far say how large the whole would be.
        if (expected := cells * count // seen) > MAX_FRAME_CELLS:
            raise Error(
                f"a dataframe would hold about {expected:,} cells, and the limit is {MAX_FRAME_CELLS:,}",
                help='simulate fewer episodes, or stream them with `to "logs.parquet"` and read the part that you need',
            )
        tables.append(long_rows(episodes, logs))
    return pa.concat_tables(tables).to_pandas()


@contextmanager
def writing(path: Path, logs: Logs) -> Iterator[Callable[[Episodes], None]]:
    """A function that appends episodes to a Parquet or CSV file."""
    writer = None

    def write(episodes: Episodes) -> None:
        nonlocal writer
        if path.suffix.lower() == ".parquet":
            kind = parquet.ParquetWriter
            table = _with_categories_marked(long_rows(episodes, logs), logs)
        else:
            kind = csv.CSVWriter
            table = long_rows(episodes, logs, guarded)
            table = table.rename_columns(list(map(guarded_name, table.column_names)))
        writer = writer or stack.enter_context(kind(file, table.schema))
        writer.write_table(table)

    with path.open("wb") as file, ExitStack() as stack:
        yield write


def _with_categories_marked(table: Any, logs: Logs) -> Any:
    fields = (field.with_metadata(CATEGORICAL) if field.name in logs.categories else field for field in table.schema)
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))


def _unused(name: str, taken: Collection[str]) -> str:
    return _unused(f"_{name}", taken) if name in map(str.casefold, taken) else name
