"""A pandas column as an Arrow array, alike for logs and for the frames that a policy scores."""

from typing import Any

import numpy as np
import pandas
import pyarrow as pa


def to_arrow(series: Any) -> pa.Array | pa.ChunkedArray:
    """What Arrow has no plain type for, such as mixed objects or the bins of `cut`, is read as it prints."""
    kind = series.dtype
    if isinstance(kind, pandas.SparseDtype):
        return to_arrow(pandas.Series(np.asarray(series)))
    if isinstance(kind, np.dtype) and kind.kind in "biuf":
        return pa.array(series.to_numpy(kind.newbyteorder("=")))
    if isinstance(kind, pandas.PeriodDtype):
        return pa.array(series.array.to_timestamp())
    try:
        if not isinstance(getattr(kind, "categories", series).dtype, pandas.IntervalDtype):
            array = pa.array(series, from_pandas=True)
            if not (pa.types.is_temporal(array.type) and _are_unlike_times(series)):
                return array
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    if isinstance(kind, pandas.CategoricalDtype):
        codes = series.array.codes
        labels = [str(label) for label in kind.categories]
        return pa.DictionaryArray.from_arrays(codes, labels, mask=codes < 0, ordered=bool(kind.ordered))
    cells = [None if blank else str(cell) for cell, blank in zip(series, series.isna(), strict=True)]
    return pa.array(cells, pa.string())


def is_mixed(series: Any) -> bool:
    """Whether it holds objects of several kinds, other than whole numbers beside fractions."""
    return pandas.api.types.infer_dtype(series) in ("mixed", "mixed-integer")


def _are_unlike_times(series: Any) -> bool:
    """Arrow would take a number among dates for microseconds since 1970, and cut the hours off a time among days."""
    return series.dtype == object and len(set(map(type, series.dropna()))) > 1
