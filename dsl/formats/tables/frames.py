"""Data frames: pandas, polars, Arrow, and any other that narwhals knows."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas
import pyarrow as pa

from ....engine.errors import Error
from ....engine.series import to_arrow
from .table import Table, chunk_rows


class Frame(Table):
    """Only the columns that are asked for are converted."""

    def __init__(self, native: Any) -> None:
        if isinstance(native, pa.RecordBatch | pa.RecordBatchReader):
            native = pa.table(native)
        self._arrays: dict[int, pa.Array | pa.ChunkedArray] = {}
        if isinstance(native, pandas.DataFrame):
            self.header, self._series = _flat(native)
            self._frame = None
            self.rows = len(native)
        else:
            self._frame = _wrapped(native)
            self.header = self._frame.collect_schema().names()

    def types(self, column: int) -> set[pa.DataType]:
        self._convert([column])
        return {self._arrays[column].type}

    def is_typed(self, column: int) -> bool:
        if self._frame is not None:
            return True
        return not pandas.api.types.infer_dtype(self._series[column]).startswith("mixed")

    def chunks(self, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        self._convert(columns)
        size = chunk_rows(len(columns))
        for start in range(0, len(self._arrays[columns[0]]), size):
            parts = (self._arrays[column].slice(start, size) for column in columns)
            yield [part.combine_chunks() if isinstance(part, pa.ChunkedArray) else part for part in parts]

    def _convert(self, columns: Sequence[int]) -> None:
        new = [column for column in columns if column not in self._arrays]
        if self._frame is None:
            self._arrays |= {column: self._from_pandas(column) for column in new}
        elif new:
            chosen = self._frame.select([self.header[column] for column in new]).lazy().collect()
            self._arrays |= zip(new, chosen.to_arrow().columns, strict=True)

    def _from_pandas(self, column: int) -> pa.Array | pa.ChunkedArray:
        return to_arrow(self._series[column])


def _wrapped(native: Any) -> Any:
    import narwhals

    try:
        return narwhals.from_native(native)
    except (TypeError, AttributeError):
        fix = "pass a pandas, polars or Arrow frame, or a path"
        raise Error(f"cannot load logs from a {type(native).__name__}", help=fix) from None
    except narwhals.exceptions.DuplicateError:
        raise Error("two columns of the frame have the same name", help="rename one of them") from None


def _flat(frame: pandas.DataFrame) -> tuple[list[str], list[Any]]:
    """Named index levels become columns, and a pivot table's column ("L", 2) becomes L_2."""
    names = ["_".join(map(str, name)).strip("_") if isinstance(name, tuple) else str(name) for name in frame.columns]
    levels = [name for name in frame.index.names if name is not None and str(name) not in names]
    series = [frame.index.get_level_values(name) for name in levels] + [column for _, column in frame.items()]
    return [*map(str, levels), *names], series
