"""Episodes as long rows, one for each episode and step: in Arrow tables, Parquet and CSV."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..extras import needs_extra
from ..logs.episodes import Episodes, Logs

with needs_extra("logs"):
    import pyarrow as pa
    from pyarrow import csv, parquet


def long_rows(episodes: Episodes, logs: Logs) -> Any:
    """An Arrow table. A cell is empty where its variable does not exist."""
    size, steps = len(episodes.ids), logs.steps
    table = {
        _unused("id", logs.names): np.repeat(episodes.ids, steps),
        _unused("time", logs.names): np.tile(np.arange(1, steps + 1), size),
    }
    for name, column in episodes.columns.items():
        blanks = np.broadcast_to(episodes.blanks[name], (steps, size)).T.ravel() if name in episodes.blanks else None
        values = np.broadcast_to(column, (steps, size)).T.ravel()
        cells = pa.array(values.astype(np.int64) if values.dtype.kind in "iu" else values, mask=blanks)
        table[name] = pa.array(logs.categories[name]).take(cells) if name in logs.categories else cells
    if (episodes.lengths == steps).all():
        return pa.table(table)
    return pa.table(table).filter((np.arange(steps) < episodes.lengths[:, None]).ravel())


def dataframe(logs: Logs) -> Any:
    with needs_extra("logs"):
        import pandas  # noqa: F401
    return pa.concat_tables(long_rows(episodes, logs) for episodes in logs.blocks(logs.names)).to_pandas()


@contextmanager
def writing(path: Path, logs: Logs) -> Iterator[Callable[[Episodes], None]]:
    """A function that appends episodes to a Parquet or CSV file."""
    writer = None

    def write(episodes: Episodes) -> None:
        nonlocal writer
        table = long_rows(episodes, logs)
        kind = parquet.ParquetWriter if path.suffix.lower() == ".parquet" else csv.CSVWriter
        writer = writer or stack.enter_context(kind(file, table.schema))
        writer.write_table(table)

    with path.open("wb") as file, ExitStack() as stack:
        yield write


def _unused(name: str, taken: Collection[str]) -> str:
    return _unused(f"_{name}", taken) if name in map(str.casefold, taken) else name
