"""Data frames: pandas, polars, Arrow, and any other that narwhals knows."""

from typing import Any

import narwhals
import pandas
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ....engine.errors import Error
from ....engine.logs.layout import Layout


class Frame:
    spells_blanks = False

    def __init__(self, native: Any) -> None:
        if isinstance(native, pa.RecordBatch | pa.RecordBatchReader):
            native = pa.table(native)
        if isinstance(native, pandas.DataFrame):
            native = _flat(native)
        try:
            self.frame = narwhals.from_native(native)
            self.header = self.frame.collect_schema().names()
        except (TypeError, AttributeError):
            fix = "pass a pandas, polars or Arrow frame, or a path"
            raise Error(f"cannot load logs from a {type(native).__name__}", help=fix) from None
        except narwhals.exceptions.DuplicateError:
            raise Error("two columns of the frame have the same name", help="rename one of them") from None

    def show(self, database: DuckDBPyConnection, layout: Layout) -> None:
        columns = layout.used
        chosen = self.frame.select(narwhals.nth(*columns))
        chosen = chosen.collect() if isinstance(chosen, narwhals.LazyFrame) else chosen
        if isinstance(native := chosen.to_native(), pandas.DataFrame):
            arrays = [_arrow(series) for _, series in native.items()]
        else:
            arrays = chosen.to_arrow().columns
        widened = (array.cast(pa.float32()) if pa.types.is_float16(array.type) else array for array in arrays)
        database.register("raw", pa.table({f"c{c}": array for c, array in zip(columns, widened, strict=True)}))


def _flat(frame: pandas.DataFrame) -> pandas.DataFrame:
    """Named index levels become columns, and a pivot table's column ("L", 2) becomes L_2."""
    names = ["_".join(map(str, name)).strip("_") if isinstance(name, tuple) else str(name) for name in frame.columns]
    levels = [name for name in frame.index.names if name is not None and str(name) not in names]
    frame = frame.set_axis(names, axis="columns")
    return frame.reset_index(levels).rename(columns=str) if levels else frame


def _arrow(series: pandas.Series) -> pa.Array:
    """What Arrow has no plain type for, such as mixed objects or the bins of `cut`, is read as it prints."""
    try:
        if not isinstance(getattr(series.dtype, "categories", series).dtype, pandas.IntervalDtype):
            return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    return pa.array(
        [None if blank else str(cell) for cell, blank in zip(series, series.isna(), strict=True)], pa.string()
    )
