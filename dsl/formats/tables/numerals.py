"""Numbers as spreadsheets show them: 1234.5, 1,234.50, 1.234,5, 1 234,5, (7), $5 or TRUE."""

import math
import re
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Final

import pyarrow as pa

from ....engine.errors import Error
from .cells import Cells, is_blank, is_numeric, is_text, is_whole, parsed
from .fields import Field, Reader, Scan

_OTHER_MARK: Final = {".": ",", ",": "."}
_LOOKALIKES: Final = str.maketrans("\u2212\uff0e\uff0c\uff0b\uff0d", "-.,+-")
_WORDS: Final = {"true": 1.0, "false": 0.0}
_CURRENCY: Final = re.compile(r"\s?([$\xa2-\xa5\u058f\u09f3\u0e3f\u17db\u20a0-\u20c0\ufdfc\uff04\uffe0-\uffe6])\s?")
_NEGATIVE: Final = re.compile(r"^\((.*)\)$|^([\d.,]+)-$")
_GAPS: Final = {mark: re.compile(rf"[{other}\s'\u2019]") for mark, other in _OTHER_MARK.items()}
_FORMS: Final = {
    mark: re.compile(
        rf"[+-]?(inf(inity)?|((\d+|[1-9]\d{{0,2}}({gap.pattern}\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?)"
    )
    for mark, gap in _GAPS.items()
}


def number(spelling: str, mark: str) -> float | None:
    """`mark` is the decimal mark."""
    bare = _NEGATIVE.sub(r"-\1\2", _CURRENCY.sub("", spelling.lower().translate(_LOOKALIKES), count=1))
    if not _FORMS[mark].fullmatch(bare):
        return _WORDS.get(bare)
    return float(_GAPS[mark].sub("", bare).replace(",", "."))


def is_number(spelling: str) -> bool:
    return any((value := number(spelling, mark)) is not None and math.isfinite(value) for mark in ".,")


def whole_numbers(cells: Cells) -> pa.Int64Array | None:
    """The cells, if each is plain digits."""
    if is_numeric(cells.array.type):
        return cells.numbers if is_whole(cells.array.type) else None
    if not all(cell.lstrip("-").isdecimal() for cell in cells.glance) or cells.content.holds(b"xX.,"):
        return None  # Arrow would read 0x10 as sixteen, and is slow to fail on fractions.
    return parsed(cells.filled, pa.int64())


def _numbers(mark: str, cells: Cells) -> pa.Array | None:
    if is_numeric(cells.array.type):
        return cells.numbers
    if not is_text(cells.array.type):
        return None
    if (plain := cells.read(whole_numbers)) is not None:
        return plain
    if any(number(cell, mark) is None for cell in cells.glance[:1]):
        return None
    if not cells.content.holds(_OTHER_MARK[mark].encode()):
        text = _with_points(cells.filled) if mark == "," else cells.filled
        if (plain := parsed(text, pa.float64())) is not None:
            return plain
    values = []
    for spelling in cells.spellings:
        if (value := number(spelling, mark)) is None and not is_blank(spelling):
            return None
        values.append(value)
    return cells.spread(pa.array(values, pa.float64()))


def _with_points(text: pa.StringArray) -> pa.StringArray:
    """Replacing in all cells' bytes at once takes a tenth of the time of `replace_substring`."""
    own = pa.concat_arrays([text])  # A slice shares the bytes of its whole column.
    validity, offsets, data = own.buffers()
    points = pa.py_buffer(data.to_pybytes().replace(b",", b"."))
    return pa.StringArray.from_buffers(len(own), offsets, points, validity, offset=own.offset)


_WITH_MARK: Final = {mark: partial(_numbers, mark) for mark in ".,"}


def are_numbers(cells: Cells) -> bool:
    """With either decimal mark."""
    return any(cells.read(numbers) is not None for numbers in _WITH_MARK.values())


class Numerals:
    """A column that shows its decimal mark has that one. 1,250 does not, so it goes by the table's other columns."""

    def __init__(self, scan: Scan, fields: Sequence[Field]) -> None:
        """`fields` are those that may hold numbers."""
        self._scan = scan
        self._fields = [field for field in fields if not field.is_verbatim]
        self._declared = scan.layout.options.decimal
        if self._declared not in (None, *_OTHER_MARK):
            raise Error(f"{self._declared!r} is not a decimal mark", help="write `decimal '.'` or `decimal ','`")

    def reader(self, field: Field) -> Reader | None:
        """For a field whose every cell is a number."""
        if field.is_numeric:
            kind = pa.int64() if all(map(is_whole, field.types)) else pa.float64()
            return lambda cells: cells.numbers.cast(kind, safe=False)
        if field.fits(whole_numbers):
            return lambda cells: cells.read(whole_numbers)
        if not (marks := [mark for mark in self._declared or ".," if field.fits(_WITH_MARK[mark])]):
            return None
        if any(cells.content.holds(b"\xc2\xe2") for cells in field):  # Each symbol but $ has one of these bytes.
            symbols = {symbol for word in field.words() for symbol in _CURRENCY.findall(word)}
            if len(symbols) > 1:
                raise field.fault("amounts in several currencies", f"convert them; or, for categories, {field.as_text}")
        is_doubtful = len(marks) > 1 and any(cells.content.holds(b".,") for cells in field)
        numbers = _WITH_MARK[self._settled(field) if is_doubtful else marks[0]]
        return lambda cells: cells.read(numbers).cast(pa.float64(), safe=False)  # type: ignore[union-attr]

    def not_all_numbers(self, field: Field, fix: str) -> Error:
        marks = self._declared or ".,"
        if word := field.first(lambda word: all(number(word, mark) is None for mark in marks)):
            return field.fault("numbers, and also {}", fix, word)
        if not (comma := field.first(lambda word: number(word, ".") is None)):
            return field.fault("cells that are not numbers", fix)
        point = field.first(lambda word: number(word, ",") is None)
        return field.fault(f"both {{}} and {point!r}", "use one decimal mark", comma)

    def _settled(self, field: Field) -> str:
        shown = self._shown_by_fields or self._shown_by_others
        # Where commas separate cells, a quoted "1,2" in a column that we know nothing of may well be a list.
        is_weak = self._scan.table.separator == "," and not self._shown_by_fields and shown == {","}
        if len(shown) == 1 and not is_weak:
            return next(iter(shown))
        doubtful = field.first(lambda word: "," in word or (shown and "." in word))
        if not doubtful and self._scan.table.separator != "," and field.first(str.isdecimal):
            # What writes 980 with no decimals would not write 1.25 as 1.250.
            doubtful = field.first(lambda word: "." in word and word.endswith("0"))
        if doubtful:
            fix = "say which mark stands for decimals: `decimal '.'` or `decimal ','`"
            raise field.fault("{}, where the mark may stand for decimals or thousands", fix, doubtful)
        return "."

    @cached_property
    def _shown_by_fields(self) -> set[str]:
        texts = (field for field in self._fields if not field.is_numeric)
        possible = ([mark for mark in ".," if field.fits(_WITH_MARK[mark])] for field in texts)
        return {marks[0] for marks in possible if len(marks) == 1}

    @cached_property
    def _shown_by_others(self) -> set[str]:
        """By the columns that hold no variable."""
        table, layout = self._scan.table, self._scan.layout
        used = {layout.id, layout.cluster, *layout.verbatim, *(c for field in self._fields for c in field.columns)}
        if layout.options.format:
            used.add(layout.time)
        others = (column for column in range(len(table.header)) if column not in used and table.is_complete(column))
        possible = {column: [".", ","] for column in others if all(map(is_text, table.types(column)))}
        for chunk in table.chunks(list(possible)) if possible else ():
            for column, array in zip(possible, chunk, strict=True):
                cells = Cells([array])
                possible[column] = [mark for mark in possible[column] if _numbers(mark, cells) is not None]
        return {marks[0] for marks in possible.values() if len(marks) == 1}
