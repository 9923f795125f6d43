"""The columns that a policy reads, from one row or from a dataframe."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..extras import needs_extra


class Column(NamedTuple):
    values: Array
    """Numbers, or for text their positions in `words`."""
    is_blank: Array
    words: list[str] | None = None


class Source(Protocol):
    noun: str
    size: int

    @property
    def titles(self) -> Collection[str]: ...

    def column(self, title: str) -> Column: ...

    def blank(self, title: str, row: int) -> Error: ...


class ColumnSource:
    """Columns that were worked out, and perhaps those of a source beside them."""

    def __init__(
        self, columns: Mapping[str, Column], size: int, blank: Callable[[str, int], Error], beside: Source | None = None
    ) -> None:
        self.noun = beside.noun if beside else "frame"
        self.size = size
        self.titles = {*columns, *(beside.titles if beside else ())}
        self._columns, self._blank, self._beside = columns, blank, beside

    def column(self, title: str) -> Column:
        return self._beside.column(title) if self._beside and title not in self._columns else self._columns[title]

    def blank(self, title: str, row: int) -> Error:
        return (self._beside.blank if self._beside and title not in self._columns else self._blank)(title, row)


class RowSource:
    noun = "row"
    size = 1

    def __init__(self, row: Mapping[str, Any]) -> None:
        self.titles = row

    def column(self, title: str) -> Column:
        cell = self.titles[title]
        if isinstance(cell, str):
            return Column(np.zeros(1, int), np.zeros(1, bool), [cell])
        is_number = isinstance(cell, int | float | np.number | np.bool_) and np.isfinite(cell)
        return Column(np.array([cell if is_number else 0], float), np.array([not is_number]))

    def blank(self, title: str, row: int) -> Error:
        return Error(f"`{title}` is {self.titles[title]!r} in the row", help="give a number or a category")


class FrameSource:
    noun = "frame"

    def __init__(self, frame: Any) -> None:
        with needs_extra("logs"):
            import narwhals

        try:
            self._frame = narwhals.from_native(frame, eager_only=True)
        except TypeError:
            fix = "pass a dict for one row, or a pandas, polars or Arrow frame"
            raise Error(f"a policy cannot read a {type(frame).__name__}", help=fix) from None
        self.titles = self._frame.columns
        self.size = len(self._frame)

    def column(self, title: str) -> Column:
        series = self._frame[title]
        is_single = str(series.dtype) == "Float32"
        if (series.dtype.is_numeric() or series.dtype.is_boolean()) and not (is_single or series.null_count()):
            return _numbers(series.to_numpy())
        import pyarrow as pa

        cells = pa.chunked_array([series.to_arrow()]).combine_chunks()
        cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
        if cells.type in (pa.string(), pa.large_string(), pa.string_view()):
            coded = cells.cast(pa.large_string()).dictionary_encode()
            is_blank = cells.is_null().to_numpy(zero_copy_only=False)
            return Column(coded.indices.fill_null(0).to_numpy(), is_blank, coded.dictionary.to_pylist() or [""])
        # Single precision goes by way of its digits, so that a price of 9.99 is the 9.99 of a rule.
        numbers = cells.cast(pa.string()) if is_single else cells
        return _numbers(numbers.cast(pa.float64()).to_numpy(zero_copy_only=False))

    def blank(self, title: str, row: int) -> Error:
        return Error(f"`{title}` is blank in row {row} of the frame", help="give a number or a category")

    def labels(self, title: str) -> Array:
        if title not in self.titles:
            raise Error(f"the frame has no column `{title}`")
        if (is_blank := self._frame[title].is_null().to_numpy()).any():
            raise self.blank(title, int(is_blank.argmax()))
        return np.asarray(self._frame[title].to_numpy())

    def times(self, title: str) -> Array:
        labels = self.labels(title)
        try:
            return (labels if labels.dtype.kind in "iuf" else labels.astype("datetime64[us]")).astype(float)
        except (TypeError, ValueError):
            raise Error(f"`{title}` holds neither numbers nor dates", help="convert it to one of them") from None


def _numbers(cells: Array) -> Column:
    values = np.asarray(cells, float)
    is_blank = ~np.isfinite(values)
    return Column(np.where(is_blank, 0, values) if is_blank.any() else values, is_blank)
