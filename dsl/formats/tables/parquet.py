"""Parquet files, read a few rows at a time."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Final

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from ....engine.chunks import prefetched
from ....engine.simulation.export import CATEGORICAL
from .table import Table, chunk_rows

_BUFFER_BYTES: Final = 2**16


class Parquet(Table):
    def __init__(self, path: Path) -> None:
        self._path = path
        with pa.OSFile(str(path)) as stream:
            file = ParquetFile(stream)
            self._schema = file.schema_arrow
            self.rows = file.metadata.num_rows
        self.header = self._schema.names

    def types(self, column: int) -> set[pa.DataType]:
        field = self._schema.field(column)
        return {
            pa.dictionary(pa.int32(), field.type)
            if CATEGORICAL.items() <= (field.metadata or {}).items()
            else field.type
        }

    def chunks(self, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        names = [self.header[column] for column in columns]
        with pa.OSFile(str(self._path)) as stream:
            # Left to itself, Arrow would hold each whole row group in memory, and pandas writes a million rows in one.
            file = ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            with closing(prefetched(file.iter_batches(chunk_rows(len(names)), columns=names))) as batches:
                for batch in batches:
                    yield [batch[name] for name in names]
