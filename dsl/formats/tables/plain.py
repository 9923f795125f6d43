"""The quick way for text whose numbers are all plain, as most files' are. Arrow reads those far faster than SQL."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from .columns import BLANKS


class NotPlain(Exception):
    """Some cell needs the whole table to be judged as text."""


def with_numbers(batches: Iterable[pa.RecordBatch], candidates: Collection[str]) -> Iterator[pa.RecordBatch]:
    """Each of these columns that starts with plain numbers is read as numbers."""
    numeric: set[str] | None = None
    for batch in batches:
        numbers = {name: _numbers(batch[name]) for name in (candidates if numeric is None else numeric)}
        if numeric is None:
            numeric = {name for name, cells in numbers.items() if cells is not None}
        columns = {name: numbers[name] if name in numeric else batch[name] for name in batch.schema.names}
        # A decimal comma in one column can make a thousand of the 1.000 in another.
        has_comma = any(holds(batch[name], b",") for name in candidates if name not in numeric)
        if numeric and (has_comma or any(cells is None for cells in columns.values())):
            raise NotPlain
        yield pa.record_batch(columns)


def holds(column: pa.StringArray, *characters: bytes) -> bool:
    text = bytes(column.buffers()[2] or b"")
    return any(character in text for character in characters)


def _numbers(column: pa.StringArray) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        return column.cast(pa.float64())
    bare = pc.ascii_trim(column, " \t")
    with suppress(pa.ArrowInvalid):
        return pc.if_else(pc.is_in(pc.ascii_lower(bare), pa.array(BLANKS)), None, bare).cast(pa.float64())
    return None
