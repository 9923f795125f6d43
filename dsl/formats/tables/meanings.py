"""What a field's cells mean: labels, numbers or categories. Each field is judged on all of its rows."""

import re
import unicodedata
from contextlib import suppress
from typing import Final, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ....engine.model.lookalikes import looks
from ....engine.spreadsheets import unguarded
from .cells import Cells, is_blank, is_numeric, is_text, is_whole
from .content import initials
from .fields import MAX_CATEGORIES, Field, Reader, distinct_spellings
from .labels import as_labels, code_reader, is_fully_labelled, labels_are_numbers, non_answers
from .numerals import Numerals, are_numbers, is_number, number, whole_numbers

_WHOLE: Final = r"^(?P<digits>0|-?[1-9]\d{0,17})(?:\.0+)?$"
_SUMMARIES: Final = pa.array(
    [case(word) for word in ("total", "totals", "grand total", "sum", "mean") for case in (str, str.upper, str.title)]
    + ["Grand total"]
)


class Values(NamedTuple):
    read: Reader
    categories: tuple[str, ...] | None = None
    """For text, what the values are positions in."""
    note: str | None = None


def prepare_labels(cells: Cells) -> None:
    """Does ahead of time what judging most ids and clusters will need."""
    if cells.read(_whole_labels) is None:
        cells.read(_filled_labels)
        cells.read(_summaries)


def prepare_values(cells: Cells) -> None:
    """Does ahead of time what judging most variables will need."""
    if not are_numbers(cells):
        cells.distinct()


def judge_ids(field: Field) -> Reader:
    read = judge_labels(field)
    for cells in () if field.is_verbatim or field.is_numeric else field:
        if read(cells).type == pa.string() and (totals := cells.read(_summaries)):
            fix = f"delete that row, or {field.as_text}"
            raise field.fault("{}, which looks like a summary", fix, totals[0])
    return read


def judge_labels(field: Field) -> Reader:
    """Labels are numbers only where that keeps them all apart: 007 is not 7."""
    if all(map(is_whole, field.types)):
        return lambda cells: cells.numbers
    if field.fits(_whole_labels):
        return lambda cells: cells.read(_whole_labels)
    if all(map(pa.types.is_floating, field.types)):
        return lambda cells: cells.numbers
    return lambda cells: cells.read(_labels if field.keeps_blank_words else _filled_labels)


def _whole_labels(cells: Cells) -> pa.Array | None:
    if is_numeric(cells.array.type):
        with suppress(pa.ArrowInvalid):
            array = cells.array
            return (pc.if_else(pc.is_nan(array), None, array) if pa.types.is_floating(array.type) else array).cast(
                "int64"
            )
        return None
    if (whole := cells.read(whole_numbers)) is not None:
        zeros = cells.text.filter(pc.starts_with(cells.text, "0"))
        return None if pc.any(pc.not_equal(zeros, "0")).as_py() else whole
    if all(re.match(_WHOLE, cell) for cell in cells.glance):
        spellings = cells.distinct().filled
        digits = pc.extract_regex(spellings, _WHOLE)
        if digits.null_count == spellings.null_count:
            return cells.spread(pc.struct_field(digits, [0]).cast(pa.int64()))
    return None


def _summaries(cells: Cells) -> list[str]:
    if not cells.content.has_initial(initials(_SUMMARIES)):
        return []
    return list(cells.text.filter(pc.is_in(cells.text, _SUMMARIES)).to_pylist())


def _labels(cells: Cells) -> pa.Array:
    return cells.text if cells.content.is_ascii else _composed(cells.text)


def _filled_labels(cells: Cells) -> pa.Array:
    return cells.filled if cells.content.is_ascii else _composed(cells.filled)


def _composed(text: pa.StringArray) -> pa.StringArray:
    encoded = text.dictionary_encode()
    labels = [unicodedata.normalize("NFC", label) for label in encoded.dictionary.to_pylist()]
    return pa.array(labels, pa.string()).take(encoded.indices)


def judge_numbers(field: Field, numerals: Numerals) -> Reader:
    if field.labels and not labels_are_numbers(field):
        return code_reader(field, non_answers(field))
    if numbers := numerals.reader(field):
        return numbers
    raise numerals.not_all_numbers(field, "correct that cell")


def judge_values(field: Field, numerals: Numerals) -> Values:
    is_categorical = any(pa.types.is_dictionary(kind) and is_text(kind) for kind in field.types)
    if field.is_verbatim:
        return _categories(field)
    if field.labels and not is_fully_labelled(field):
        return _partly_labelled(field)
    if is_categorical or _has_typed_codes(field):
        note = f"column `{field.title}` is stored as text, so its cells are categories, even those that spell numbers"
        return _categories(field)._replace(note=note if field.first(is_number) else None)
    if numbers := numerals.reader(field):
        return Values(numbers)
    if field.first(is_number):
        fix = f"correct that cell or leave it blank; or, if these are categories, {field.as_text}"
        raise numerals.not_all_numbers(field, fix)
    if all(re.fullmatch(r"[-+]?\d[\d.,]*\s?%", word) for word in field.words()):
        fix = f"save plain numbers, such as 0.12 for 12%; or, if these are categories, {field.as_text}"
        raise field.fault("{}, which is not a plain number", fix, field.first(bool))
    return _categories(field)


def _partly_labelled(field: Field) -> Values:
    blanks = non_answers(field)
    labels = sorted(field.labels, key=lambda pair: (pair[0] not in blanks, -pair[1]))[: len(blanks) + 5]
    some = ", ".join(f"{'a blank' if label in blanks else format(code, 'g')} for {label!r}" for label, code in labels)
    note = f"column `{field.title}` has values with no label, so it is read as numbers, with {some}"
    return Values(code_reader(field, blanks), note=note)


def _has_typed_codes(field: Field) -> bool:
    """Whether it was stored as text, and would lose something as numbers: a leading 0, or 1.1 as against 1.10."""
    if not any(map(is_text, field.types)) or not all(map(field.scan.table.is_typed, field.columns)):
        return False
    if not field.first(is_number):
        return False
    spellings = distinct_spellings(cells for cells in field if is_text(cells.array.type)) or []
    values = [value for word in spellings if (value := number(word, ".")) is not None and re.search(r"\d", word)]
    return len(set(values)) < len(values) or any(re.fullmatch(r"0\d+", word) for word in spellings)


def _categories(field: Field) -> Values:
    if (spellings := field.spellings) is None:
        raise field.fault(f"more than {MAX_CATEGORIES:,} categories", "group them, or use numbers")
    meant = {
        spelling: unicodedata.normalize("NFC", unguarded(spelling) if field.scan.table.separator else spelling)
        for spelling in spellings
        if field.keeps_blank_words or not is_blank(spelling)
    }
    categories = tuple(sorted(set(meant.values())))
    alike: dict[str, str] = {}
    for category in () if field.is_verbatim else categories:
        if (twin := alike.setdefault(looks(category).casefold(), category)) != category:
            fix = f"spell it in one way; or, if they do differ, {field.as_text}"
            raise field.fault(f"both {twin!r} and {category!r}", fix)
    positions = {category: position for position, category in enumerate(categories)}
    codes = {spelling: positions[category] for spelling, category in meant.items()}
    kept = as_labels(categories, field) or None
    return Values(lambda cells: cells.spread(pa.array(map(codes.get, cells.spellings), pa.int32())), kept)
