"""A run of cells, as numbers or as text, whatever type its source gave it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product
from typing import Any, Final, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....engine.spreadsheets import BLANKS

Value = TypeVar("Value")

PADDING: Final = " \t\r\n\xa0"
_GLANCE: Final = 32
_BLANKS: Final = pa.array(
    ["".join(letters) for word in BLANKS for letters in product(*({c, c.upper()} for c in word))], pa.string()
)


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
    def text(self) -> pa.StringArray:
        """Without padding. An empty cell is null."""
        array = self.array
        if pa.types.is_floating(array.type):
            array = pc.if_else(pc.is_nan(array), None, array)
        if pa.types.is_fixed_size_binary(array.type):  # Such as a UUID.
            array = pa.array([cell and cell.hex() for cell in array.to_pylist()], pa.string())
        text = array.cast(pa.string())
        if pa.types.is_temporal(array.type):
            text = pc.replace_substring_regex(text, r"\.0+$", "")
        if holds(text, b" ", b"\t", b"\r", b"\n", b"\xa0"):
            text = pc.utf8_trim(text, PADDING)
        if np.count_nonzero(np.diff(_offsets(text))) < len(text) - text.null_count:
            text = pc.if_else(pc.equal(text, ""), None, text)
        return text

    @cached_property
    def filled(self) -> pa.StringArray:
        """The text, with null for a word such as NA too."""
        blank = pc.is_in(self.text, _BLANKS)
        return pc.if_else(blank, None, self.text) if blank.true_count else self.text

    @cached_property
    def glance(self) -> list[str]:
        """The first few filled cells. They rule out most readings at no cost."""
        return [cell for cell in self.text[:_GLANCE].to_pylist() if cell and not is_blank(cell)]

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


def holds(text: pa.StringArray, *characters: bytes) -> bool:
    """Whether any cell may have one of these bytes. This is many times faster than asking of each cell."""
    content = content_of(text)
    return any(character in content for character in characters)


def content_of(text: pa.StringArray) -> bytes:
    offsets, data = _offsets(text), text.buffers()[2]
    return data[offsets[0] : offsets[-1]].to_pybytes() if data else b""


def _offsets(text: pa.StringArray) -> Any:
    return np.frombuffer(text.buffers()[1], np.int32, len(text) + 1, 4 * text.offset) if len(text) else [0]


def _unwrapped(array: pa.Array) -> pa.Array:
    if isinstance(array, pa.ExtensionArray):
        return _unwrapped(array.storage)
    if isinstance(array, pa.DictionaryArray):
        labels = array.dictionary.cast(pa.string()) if is_text(array.type) else _unwrapped(array.dictionary)
        return labels.take(array.indices)
    return array.cast(pa.float32()) if pa.types.is_float16(array.type) else array
