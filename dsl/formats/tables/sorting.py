"""Sorts rows, by an external merge sort if memory should not hold them all. Rows with equal keys keep their order."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....engine.arrays import Array, grouped
from ....engine.logs.spool import Spool

IN_MEMORY_BYTES: Final = 2**27
_PIECES: Final = 32
"""The merge holds up to two pieces of each run."""


def sorted_by(keys: Sequence[str], tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    spool = Spool()
    runs: list[_Run] = []
    held: list[pa.Table] = []
    size = 0
    for table in tables:
        if size > IN_MEMORY_BYTES:
            runs.append(_Run(_sorted(keys[:1], held), spool))
            held, size = [], 0
        schema = table.schema
        held.append(pa.table(list(map(_narrowed, table.columns)), schema.names))
        size += table.nbytes
    if not runs:
        yield _sorted(keys, held).cast(schema)
        return
    runs.append(_Run(_sorted(keys[:1], held), spool))
    del held
    yield from (table.cast(schema) for table in _merged(keys, runs))


def _narrowed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Most of the time goes into moving bytes."""
    if column.type != pa.int64() or column.null_count == len(column):
        return column
    low, high = (end.as_py() for end in pc.min_max(column).values())
    return column.cast(pa.from_numpy_dtype(np.min_scalar_type(min(low, -1 - high))), safe=False)


class _Run:
    """Rows in the order of their first key. Those not yet in `head` wait in the spool."""

    def __init__(self, table: pa.Table, spool: Spool) -> None:
        self._spool = spool
        self.piece_rows = len(table) // _PIECES + 1
        # Pickling a slice would write the whole table.
        pieces = (table.take(rows) for rows in np.array_split(np.arange(len(table)), min(_PIECES, len(table))))
        self.waiting = deque(map(spool.put, pieces))
        self.head = table.schema.empty_table()

    def read_piece(self) -> None:
        self.head = pa.concat_tables([self.head, self._spool.get(self.waiting.popleft())])

    def take_below(self, key: str, bound: pa.Scalar) -> pa.Table:
        count = pc.sum(pc.less(self.head[key], bound), min_count=0).as_py()
        below, self.head = self.head.slice(0, count), self.head.slice(count)
        return below


def _merged(keys: Sequence[str], runs: Sequence[_Run]) -> Iterator[pa.Table]:
    while unread := [run for run in runs if run.waiting]:
        for run in [run for run in unread if len(run.head) < run.piece_rows] or unread:
            run.read_piece()
        # No row that still waits can come before the least of the last keys read.
        bound = min((run.head[keys[0]][-1] for run in unread), key=lambda key: key.as_py())
        parts = [run.take_below(keys[0], bound) for run in runs]
        if any(map(len, parts)):
            yield _sorted(keys, parts)
    yield _sorted(keys, [run.head for run in runs])


def _sorted(keys: Sequence[str], tables: Sequence[pa.Table]) -> pa.Table:
    """Several times faster than Arrow's own sort, since each key becomes a small whole number."""
    table = pa.concat_tables(tables, promote_options="permissive").combine_chunks()
    rows = len(table)
    ranks = [_ranks(table[key].chunk(0)) for key in keys]
    places = grouped([np.ravel_multi_index(ranks, [int(rank.max()) + 1 for rank in ranks])], rows)
    if len(places.examples) == rows:
        return table.take(places.examples)
    return table.take(np.sort(places.ids * rows + np.arange(rows)) % rows)


def _ranks(key: pa.Array) -> Array:
    if pa.types.is_integer(key.type):
        return grouped([key.to_numpy()], len(key)).ids
    encoded = key.dictionary_encode()
    return np.asarray(pc.rank(encoded.dictionary).to_numpy().astype(np.int64)[encoded.indices.to_numpy()])
