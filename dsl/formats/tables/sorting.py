"""Sorts rows: in memory, or by DuckDB on disk. Rows with equal keys keep their order."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from tempfile import TemporaryDirectory
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....engine.arrays import Array, grouped
from ....engine.errors import Error
from ...files import unwinding_on_signals

IN_MEMORY_BYTES: Final = 2**28
_SETTINGS: Final = {
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "python_enable_replacements": "false",
    "memory_limit": "600MB",
    "threads": str(min(4, os.cpu_count() or 1)),  # Each one needs its share of that memory.
}


def sorted_by(keys: Sequence[str], tables: Iterator[pa.Table], rows_each: int) -> Iterator[pa.Table]:
    held = []
    size = 0
    for table in tables:
        held.append(table)
        size += table.nbytes
        if size > IN_MEMORY_BYTES:
            yield from _on_disk(keys, chain(_drained(held), tables), table.schema, rows_each)
            return
    whole = pa.concat_tables(_drained(held)).combine_chunks()
    order = _order([_ranks(whole[key].chunk(0)) for key in keys])
    for start in range(0, len(order), rows_each):
        yield whole.take(order[start : start + rows_each])


def _drained(tables: list[pa.Table]) -> Iterator[pa.Table]:
    while tables:
        yield tables.pop(0)


def _ranks(key: pa.Array) -> Array:
    if pa.types.is_integer(key.type):
        return grouped([key.to_numpy()], len(key)).ids
    encoded = key.dictionary_encode()
    return np.asarray(pc.rank(encoded.dictionary).to_numpy().astype(np.int64)[encoded.indices.to_numpy()])


def _order(ranks: Sequence[Array]) -> Array:
    joint = np.ravel_multi_index(ranks, [int(rank.max()) + 1 for rank in ranks])
    groups = grouped([joint], len(joint))
    return groups.examples if len(groups.examples) == len(joint) else np.argsort(joint, kind="stable")


def _on_disk(keys: Sequence[str], tables: Iterator[pa.Table], schema: pa.Schema, rows_each: int) -> Iterator[pa.Table]:
    import duckdb

    try:
        with (
            unwinding_on_signals(),
            TemporaryDirectory(prefix="statewise-") as scratch,
            closing(duckdb.connect(config={**_SETTINGS, "temp_directory": scratch})) as database,
        ):
            database.execute("SET enable_progress_bar = false")
            database.from_arrow(schema.empty_table()).create("logs")
            for table in tables:
                database.from_arrow(table).insert_into("logs")
            query = database.sql(f"SELECT * FROM logs ORDER BY {', '.join(keys)}, rowid")
            with query.to_arrow_reader(rows_each) as reader:
                yield from map(pa.table, reader)
    except duckdb.Error as error:
        raise Error(f"cannot sort the logs: {str(error).splitlines()[0]}") from None
