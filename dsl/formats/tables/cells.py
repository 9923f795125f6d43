"""A run of cells, as numbers or as text, whatever type its source gave it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product
from typing import Any, Final, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....engine.spreadsheets import BLANKS
from .content import Content, initials

Value = TypeVar("Value")

PADDING: Final = " \t\r\n\xa0"
_GLANCE: Final = 32
_BLANKS: Final = pa.array(
    ["".join(letters) for word in BLANKS for letters in product(*({c, c.upper()} for c in word))], pa.string()
)
_BLANK_INITIALS: Final = initials(_BLANKS)


class Cells:
    def __init__(self, arrays: Sequence[pa.Array]) -> None:
        """The arrays follow one another."""
        if len(kinds := {array.type for array in arrays}) > 1 or (arrays[1:] and pa.types.is_dictionary(*kinds)):
            parts = [Cells([array]) for array in arrays]
            are_numbers = all(map(is_numeric, kinds))
            arrays = [part.numbers.cast(pa.float64(), safe=False) if are_numbers else part.text for part in parts]
        self.stored = pa.concat_arrays(arrays) if arrays[1:] else arrays[0]
        self.array = _unwrapped(self.stored)
        self._readings: dict[Callable[[Cells], Any], Any] = {}

    def read(self, reader: Callable[["Cells"], Value]) -> Value:
        """What a reader makes of them. Judging a column and converting it then do the work once."""
        if reader not in self._readings:
            self._readings[reader] = reader(self)
        return self._readings[reader]  # type: ignore[no-any-return]

    @property
    def numbers(self) -> pa.Array:
        """Cells of a numeric type, as int64 or float64. A duration is in seconds."""
        array, kind = self.array, self.array.type
        if pa.types.is_duration(kind):
            per_second = np.timedelta64(1, "s") // np.timedelta64(1, kind.unit)
            return pc.divide(array.cast(pa.int64()).cast(pa.float64(), safe=False), float(per_second))
        if kind == pa.float32() or pa.types.is_decimal(kind):
            # By way of their digits, so that 0.1 stays equal to a script's 0.1.
            return array.cast(pa.string()).cast(pa.float64())
        return array.cast(pa.int64() if is_whole(kind) else pa.float64(), safe=False)

    @cached_property
    def _trimmed(self) -> tuple[pa.StringArray, Content]:
        array = self.array
        if pa.types.is_floating(array.type):
            array = pc.if_else(pc.is_nan(array), None, array)
        if pa.types.is_fixed_size_binary(array.type):  # Such as a UUID.
            array = pa.array([cell and cell.hex() for cell in array.to_pylist()], pa.string())
        text = array.cast(pa.string())
        if pa.types.is_temporal(array.type):
            text = pc.replace_substring_regex(text, r"\.0+$", "")
        content = Content(text)
        if content.holds(PADDING.encode("latin-1")):  # UTF-8 ends a no-break space with the same byte.
            text = pc.utf8_trim(text, PADDING)
            content = Content(text)
        if content.empty_cells > text.null_count:
            text = pc.if_else(pc.equal(text, ""), None, text)
            content = Content(text)
        return text, content

    @property
    def text(self) -> pa.StringArray:
        """Without padding. An empty cell is null."""
        return self._trimmed[0]

    @property
    def content(self) -> Content:
        return self._trimmed[1]

    @cached_property
    def filled(self) -> pa.StringArray:
        """The text, with null for a word such as NA too."""
        if not self.content.has_initial(_BLANK_INITIALS):
            return self.text
        blank = pc.is_in(self.text, _BLANKS)
        return pc.if_else(blank, None, self.text) if blank.true_count else self.text

    @cached_property
    def glance(self) -> list[str]:
        """The first few filled cells. They rule out most readings at no cost."""
        return [cell for cell in self.text[:_GLANCE].to_pylist() if cell and not is_blank(cell)]

    def distinct(self) -> "Cells":
        """A cell for each spelling."""
        return Cells([self._encoded.dictionary])

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return self.text.dictionary_encode()

    @cached_property
    def spellings(self) -> list[str]:
        """Each distinct text."""
        return list(self._encoded.dictionary.to_pylist())

    def spread(self, values: pa.Array) -> pa.Array:
        """For each cell, the value of its spelling."""
        return values.take(self._encoded.indices)


def parsed(text: pa.StringArray, kind: pa.DataType) -> pa.Array | None:
    """The cells as this type, if Arrow can read them all."""
    try:
        text[:_GLANCE].cast(kind)  # Arrow goes on past a cell that fails, and each takes as long as 100 good ones.
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def is_blank(spelling: str) -> bool:
    return spelling.lower() in BLANKS


def value_type(kind: pa.DataType) -> pa.DataType:
    if isinstance(kind, pa.BaseExtensionType):
        return value_type(kind.storage_type)
    return value_type(kind.value_type) if pa.types.is_dictionary(kind) else kind


def is_whole(kind: pa.DataType) -> bool:
    kind = value_type(kind)
    return kind in (pa.bool_(), pa.null()) or (pa.types.is_integer(kind) and kind != pa.uint64())


def is_numeric(kind: pa.DataType) -> bool:
    tests = (is_whole, pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_duration)
    return any(test(value_type(kind)) for test in tests)


def is_text(kind: pa.DataType) -> bool:
    return value_type(kind) in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def _unwrapped(array: pa.Array) -> pa.Array:
    if isinstance(array, pa.ExtensionArray):
        return _unwrapped(array.storage)
    if isinstance(array, pa.DictionaryArray):
        labels = array.dictionary.cast(pa.string()) if is_text(array.type) else _unwrapped(array.dictionary)
        return labels.take(array.indices)
    return array.cast(pa.float32()) if pa.types.is_float16(array.type) else array
