"""What a time column means: numbers, dates, or places in an ordered category."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Final, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....engine.arrays import Array
from ....engine.errors import Error
from .cells import Cells, is_blank, parsed, value_type
from .dates import ISO, USUAL, formatted_dates, usual_dates
from .fields import MAX_CATEGORIES, Field, Reader
from .labels import code_reader, labels_are_numbers
from .meanings import prepare_values
from .numerals import Numerals, is_number, number

_INSTANT: Final = pa.timestamp("us")
_DAY_OR_MONTH: Final = re.compile(r"(0?[1-9]|[12]\d|3[01])\.(0[1-9]|1[0-2])\.?|(0?[1-9]|1[0-2])\.(19|20)\d\d")
_STANDARD: Final = re.compile(r"\d{4}-\d\d-\d\d")
_ZONE: Final = re.compile(r":.*[Z+-]")
_COMPACT: Final = {"%Y%m%d": range(1800_01_01, 2200_01_01), "%Y%m": range(1800_01, 2200_01)}
_HALF_YEAR: Final = np.timedelta64(184, "D")
_SAY_FORMAT: Final = "say how the times are spelt, as in `format '%d.%m.%Y'`"

Parser = Callable[[Sequence[str]], Array]


class Times(NamedTuple):
    read: Reader
    parse: Callable[[str], Any]
    """One time, such as the origin, in the same type. It is None if it cannot be read."""
    names: Sequence[str] = ()
    """The labels of an ordered category."""


def prepare_times(cells: Cells) -> None:
    """Does ahead of time what judging most times will need."""
    if cells.read(_standard) is None:
        prepare_values(cells)


def judge_times(field: Field, numerals: Numerals) -> Times:
    options = field.scan.layout.options
    kinds = set(map(value_type, field.types)) - {pa.null()}
    if kinds and all(pa.types.is_timestamp(kind) or pa.types.is_date(kind) for kind in kinds):
        return Times(_local if _are_local_days(field, kinds) else _universal, _any_date)
    if options.format:
        return _formatted(field, options.format)
    if field.labels and not labels_are_numbers(field):
        return Times(code_reader(field), lambda text: dict(field.labels).get(text, number(text, ".")))
    if all(pa.types.is_dictionary(kind) and kind.ordered for kind in field.types) and (places := _ordered(field)):
        return places
    if not field.is_numeric and not options.decimal:
        _refuse_dates_with_points(field)
    if numbers := numerals.reader(field):
        for form, span in _COMPACT.items():
            is_within = all(_lie_in(span, numbers(cells)) for cells in field)
            if is_within and (dates := _spelt(field, partial(_compact, form=form))):
                return dates
        return Times(numbers, partial(number, mark="."))
    if field.fits(_standard):
        return Times(lambda cells: cells.read(_standard), _any_date)
    return _usual(field)


def _universal(cells: Cells) -> pa.Array:
    return cells.array.cast(_INSTANT, safe=False)


def _local(cells: Cells) -> pa.Array:
    return pc.local_timestamp(cells.array).cast(_INSTANT, safe=False)


def _standard(cells: Cells) -> pa.Array | None:
    """The times, if Arrow can read them: like 2024-01-31 or 2024-01-31T12:00, and either all with a zone or none."""
    if not all(map(_STANDARD.match, cells.glance)):
        return None
    zone = "UTC" if any(map(_ZONE.search, cells.glance)) else None
    times = parsed(cells.filled, pa.timestamp("us", zone))
    return None if times is None else times.cast(_INSTANT)


def _are_local_days(field: Field, kinds: set[pa.DataType]) -> bool:
    """Midnights in a time zone stand for its days, which in UTC may start on a Sunday or in the month before."""
    if not all(pa.types.is_timestamp(kind) and kind.tz for kind in kinds):
        return False
    return all(pc.all(pc.equal(pc.floor_temporal(times, unit="day"), times)).as_py() for times in map(_local, field))


def _ordered(field: Field) -> Times | None:
    """None for numbers in their own order, which say more than their places do."""
    orders = {tuple(Cells([cells.stored.dictionary]).text.to_pylist()) for cells in field}
    names = max(orders, key=len)
    if field.is_numeric and list(names) == sorted(names, key=float):
        return None
    if any([name for name in names if name in order] != list(order) for order in orders):
        raise field.fault("categories that the files order differently", "give all files the same categories")
    places = {name: place for place, name in enumerate(names)}
    return Times(lambda cells: pc.index_in(cells.text, pa.array(names, pa.string())), places.get, names)


def _refuse_dates_with_points(field: Field) -> None:
    looks_so = all(_DAY_OR_MONTH.fullmatch(cell) for cells in field for cell in cells.glance)
    if looks_so and all(map(_DAY_OR_MONTH.fullmatch, field.words())) and (cell := field.first(bool)):
        form = "%m.%Y" if re.search(r"\d{4}", cell) else "%d.%m" + "." * cell.endswith(".")
        fix = f"for dates, add `format '{form}'`; for numbers, add `decimal '.'`"
        raise field.fault("{}, which may be a number or a date", fix, cell)


def _lie_in(span: range, numbers: pa.Array) -> bool:
    low, high = (end.as_py() for end in pc.min_max(numbers).values())
    return low is not None and span.start <= low and high < span.stop


def _compact(spellings: Sequence[str], form: str) -> Array:
    return formatted_dates([cell.removesuffix(".0") for cell in spellings], form)


def _formatted(field: Field, form: str) -> Times:
    if any(pa.types.is_floating(value_type(kind)) for kind in field.types) and field.first(lambda cell: "." in cell):
        raise field.fault("fractions, in which 5.1 and 5.10 are the same", "keep the times as text")
    parse: Parser = partial(formatted_dates, form=form)
    lacks_year = re.search("%[dmbBj]", form) and not re.search("%[YyGcx]", form)
    if lacks_year and not _spelt(field, parse):  # 29 February needs a leap year.
        parse = lambda cells: formatted_dates([f"2000 {cell}" for cell in cells], f"%Y {form}")  # noqa: E731
    if not (times := _spelt(field, parse)):
        raise field.fault(f"{{}}, which does not fit the format {form!r}", _SAY_FORMAT, _unread(field, [parse]))
    if lacks_year and (np.diff(np.unique(parse(list(field.words())))) > _HALF_YEAR).any():
        raise field.fault("dates with no year, which may run on past December", "add the year to each")
    return times


def _usual(field: Field) -> Times:
    sample = [cell for cell in [field.first(bool)] if cell]
    parsers = {form: partial(usual_dates, form=form) for form in USUAL}
    fitting = ((form, _spelt(field, parse)) for form, parse in parsers.items() if not np.isnat(parse(sample)).any())
    readings = ((form, times) for form, times in fitting if times)
    form, times = next(readings, (None, None))
    if times is None:
        if odd := _unread(field, list(parsers.values())):
            raise field.fault("{}, which is not a number or a clear date", _SAY_FORMAT, odd)
        fix = "write all as numbers, or all like 2024-01-31"
        if count := field.first(is_number):
            raise field.fault("times that are spelt in several ways: dates, and also {}", fix, count)
        raise field.fault("times that are spelt in several ways", fix)
    for _, other in () if form == ISO else readings:
        for cells in field:
            if (row := pc.index(pc.not_equal(times.read(cells), other.read(cells)), True).as_py()) >= 0:
                raise field.fault(
                    "{}, in which day or month may be read in two ways", _SAY_FORMAT, cells.text[row].as_py()
                )
    return times


def _spelt(field: Field, parse: Parser) -> Times | None:
    """If every filled cell is a date when it is parsed so."""

    known: dict[str, int] = {}  # Most chunks repeat the dates of those before them.

    def dates(cells: Cells) -> pa.Array | None:
        if len(known) > MAX_CATEGORIES:
            known.clear()
        if new := [spelling for spelling in cells.spellings if spelling not in known]:
            known.update(zip(new, parse(new).view(np.int64).tolist(), strict=True))
        found = np.array([known[spelling] for spelling in cells.spellings], np.int64).view("M8[us]")
        if all(is_blank(cells.spellings[position]) for position in np.flatnonzero(np.isnat(found))):
            return cells.spread(pa.array(found, _INSTANT))
        return None

    def one(text: str) -> Any:
        (date,) = parse([text])
        return _any_date(text) if np.isnat(date) else date

    return Times(lambda cells: cells.read(dates), one) if field.fits(dates) else None


def _unread(field: Field, parsers: Sequence[Parser]) -> str | None:
    """The first cell that none of these can parse. Among several, a number counts as read."""
    for cells in field:
        left = [cell for cell in cells.spellings if not is_blank(cell) and not (parsers[1:] and is_number(cell))]
        for parse in parsers:
            left = [cell for cell, failed in zip(left, np.isnat(parse(left)), strict=True) if failed]
        if left:
            return left[0]
    return None


def _any_date(text: str) -> Any:
    (date,) = usual_dates([text], ISO)
    return None if np.isnat(date) else date


def origin_of(times: Times, text: str | None) -> Any:
    if text is None:
        return None
    if (origin := times.parse(text)) is None or (isinstance(origin, float) and not np.isfinite(origin)):
        raise Error(f"the origin {text!r} is not a time like those of the logs", help="spell it as they are spelt")
    return origin
