"""The columns that a policy reads, from one row or from a dataframe."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Final, NamedTuple, Protocol

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..extras import needs_extra

_ONE_KIND: Final = "give a number or a category in each cell"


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

        self._is_pandas = narwhals.dependencies.is_pandas_dataframe(frame)
        if self._is_pandas or narwhals.dependencies.is_pyarrow_table(frame):  # Their names may repeat.
            self._frame = frame
            self.titles = list(frame.columns if self._is_pandas else frame.column_names)
        else:
            try:
                self._frame = narwhals.from_native(frame, eager_only=True)
            except TypeError:
                fix = "pass a dict for one row, or a pandas, polars or Arrow frame"
                raise Error(f"a policy cannot read a {type(frame).__name__}", help=fix) from None
            self.titles = self._frame.columns
        self.size = len(self._frame)

    def column(self, title: str) -> Column:
        """Dates are categories and spans of time are seconds, as they are in logs."""
        import pyarrow as pa
        import pyarrow.compute as pc

        cells = self._cells(title)
        kind = cells.type
        if pa.types.is_duration(kind):
            return _numbers(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
        if pa.types.is_temporal(kind):
            cells = pc.replace_substring_regex(cells.cast(pa.large_string()), r"\.0+$", "")
        if cells.type == pa.large_string():
            coded = cells.dictionary_encode()
            is_blank = cells.is_null().to_numpy(zero_copy_only=False)
            return Column(coded.indices.fill_null(0).to_numpy(), is_blank, coded.dictionary.to_pylist() or [""])
        # Single precision goes by way of its digits, so that a price of 9.99 is the 9.99 of a rule.
        numbers = cells.cast(pa.string()) if kind == pa.float32() or pa.types.is_decimal(kind) else cells
        try:
            return _numbers(numbers.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
        except pa.ArrowException:
            raise Error(f"`{title}` holds values of type {kind}", help=_ONE_KIND) from None

    def blank(self, title: str, row: int) -> Error:
        return Error(f"`{title}` is blank in row {row} of the frame", help="give a number or a category")

    def labels(self, title: str) -> Array:
        cells = self._cells(title)
        if (is_blank := cells.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)).any():
            raise self.blank(title, int(is_blank.argmax()))
        return np.asarray(cells.to_numpy(zero_copy_only=False))

    def times(self, title: str) -> Array:
        labels = self.labels(title)
        try:
            return (labels if labels.dtype.kind in "iufm" else labels.astype("datetime64[us]")).astype(float)
        except (TypeError, ValueError):
            raise Error(f"`{title}` holds neither numbers nor dates", help="convert it to one of them") from None

    def _cells(self, title: str) -> Any:
        """One plain Arrow array, however the frame stores it."""
        import pyarrow as pa

        if (count := self.titles.count(title)) != 1:
            raise Error(
                f"the frame has {count} columns named `{title}`" if count else f"the frame has no column `{title}`"
            )
        cells = self._frame[title]
        if not isinstance(cells, pa.ChunkedArray):
            cells = self._converted(title, cells)
        kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        if pa.types.is_nested(kind):
            raise Error(f"`{title}` holds values of type {kind}", help=_ONE_KIND)
        kind = pa.large_string() if kind in (pa.string(), pa.string_view()) else kind
        chunks = [
            chunk.dictionary.cast(kind).take(chunk.indices) if pa.types.is_dictionary(chunk.type) else chunk.cast(kind)
            for chunk in (cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells])
        ]
        return chunks[0] if len(chunks) == 1 else pa.chunked_array(chunks, kind).combine_chunks()

    def _converted(self, title: str, series: Any) -> Any:
        if not self._is_pandas:
            return series.to_arrow()
        from ..series import is_mixed, to_arrow

        if is_mixed(series):
            raise Error(f"`{title}` holds values of several types", help=_ONE_KIND)
        return to_arrow(series)


def _numbers(cells: Array) -> Column:
    values = np.asarray(cells, float)
    is_blank = ~np.isfinite(values)
    return Column(np.where(is_blank, 0, values) if is_blank.any() else values, is_blank)
