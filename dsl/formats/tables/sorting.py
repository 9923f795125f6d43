"""Sorts rows, by an external merge sort if memory should not hold them all. Rows with equal keys keep their order."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....engine.arrays import Array
from ....engine.chunks import map_chunks
from ....engine.logs.spool import Spool

IN_MEMORY_BYTES: Final = 2**27
_PIECES: Final = 32
"""The merge holds up to two pieces of each run."""
_TAKEN_ROWS: Final = 2**17
_KEY_BITS: Final = 63


def sorted_by(keys: Sequence[str], tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """There are one or two keys. If the first is text, it may come back as a dictionary."""
    spool = Spool()
    runs: list[_Run] = []
    held: list[pa.Table] = []
    size = 0
    for table in tables:
        if size > IN_MEMORY_BYTES:
            runs.append(_Run(keys[0], _joined(held), spool))
            held = []
            size = 0
        schema = table.schema
        held.append(pa.table(list(map(_narrowed, table.columns)), schema.names))
        size += table.nbytes
    if runs:
        runs.append(_Run(keys[0], _joined(held), spool))
        del held
        yield from (table.cast(schema) for table in _merged(keys, runs))
        return
    pieces = _in_memory(keys, _joined(held), schema)
    del held
    yield from pieces


def _in_memory(keys: Sequence[str], table: pa.Table, schema: pa.Schema) -> Iterator[pa.Table]:
    first = schema.get_field_index(keys[0])
    if table[first].type == pa.string():  # Ranking needs the codes anyway, and they are quicker to move than text.
        table = table.set_column(first, keys[0], table[first].dictionary_encode())
        schema = schema.set(first, table.field(first))
    table = table.combine_chunks()
    pieces = np.array_split(_order(keys, table), len(table) // _TAKEN_ROWS + 1)
    return map_chunks(lambda rows: table.take(rows).cast(schema), pieces)


def _narrowed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Most of the time goes into moving bytes."""
    if column.type != pa.int64() or column.null_count == len(column):
        return column
    low, high = (end.as_py() for end in pc.min_max(column).values())
    return column.cast(pa.from_numpy_dtype(np.min_scalar_type(min(low, -1 - high))), safe=False)


class _Run:
    """Rows in the order of their first key. Those not yet in `head` wait in the spool."""

    def __init__(self, key: str, table: pa.Table, spool: Spool) -> None:
        self._spool = spool
        self.piece_rows = len(table) // _PIECES + 1
        table = table.combine_chunks()
        pieces = map(table.take, np.array_split(_order([key], table), min(_PIECES, len(table))))
        self.waiting = deque(map(spool.put, pieces))
        self.head = table.schema.empty_table()

    def read_piece(self) -> None:
        self.head = pa.concat_tables([self.head, self._spool.get(self.waiting.popleft())])

    def take_below(self, key: str, bound: pa.Scalar) -> pa.Table:
        count = pc.sum(pc.less(self.head[key], bound), min_count=0).as_py()
        below = self.head.slice(0, count)
        self.head = self.head.slice(count)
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
    table = _joined(tables).combine_chunks()
    return table.take(_order(keys, table))


def _joined(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="permissive")


def _order(keys: Sequence[str], table: pa.Table) -> Array:
    """Several times faster than Arrow's own sort, since a row's keys and its position become one whole number."""
    rows = len(table)
    packed = np.zeros(rows, np.int64)
    span = 1
    for key in keys:
        ranks, count = _ranks(table[key].chunk(0))
        packed *= count
        packed += ranks
        span *= count
    row_bits = rows.bit_length()
    if span.bit_length() + row_bits > _KEY_BITS:
        return np.argsort(packed, kind="stable")
    packed <<= row_bits
    packed |= np.arange(rows, dtype=np.min_scalar_type(-rows))
    packed.sort()
    packed &= (1 << row_bits) - 1
    return packed


def _ranks(key: pa.Array) -> tuple[Array, int]:
    """Whole numbers from 0 that are ordered as the cells are, and a bound on them."""
    if pa.types.is_integer(key.type):
        low, high = (end.as_py() for end in pc.min_max(key).values())
        if high - low < 4 * len(key):
            return np.subtract(key.to_numpy(), low, dtype=np.int64), high - low + 1
    encoded = key.dictionary_encode()
    ranks = pc.rank(encoded.dictionary).cast(pa.int32()).take(encoded.indices)
    return ranks.to_numpy(), len(encoded.dictionary) + 1
