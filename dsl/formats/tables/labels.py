"""What a field with value labels means: the labels, or their codes."""

import re
from collections.abc import Collection
from math import inf
from typing import Final

import pyarrow as pa

from ....engine.expressions.labels import Labels
from .cells import is_blank
from .fields import Field, Reader
from .numerals import number

_NO_ANSWER: Final = re.compile(
    r"\b((do ?n.?t|does ?n.?t|does not) (know|apply)|(declined|refused) to (answer|say|state)|respondent refused"
    r"|not (known|applicable|asked|answered|ascertained|assessed|stated|recorded|measured|available)"
    r"|no (answer|data)|inapp?(licable)?)\b"
    r"|(^|[.,:;/(-]) *(refused|refusal|(system )?missing( data| value)?|unknown|dk|na|n/a|nan) *($|[.,:;/()]|or\b)",
    re.IGNORECASE,
)
_MAYBE_NO_ANSWER: Final = re.compile(r"refus|declin|missing|unknown|no response", re.IGNORECASE)
"""Health declines too, and a tumour shows no response. So these count only for an 8 or a 9 that lies apart."""
_SENTINEL: Final = re.compile(r"-\d+|9+[6-9]|88+|77+")
_BOUND: Final = re.compile(
    r"\d\+|[<>≤≥]|\b(or|and) (more|older|over|above|higher|up|less|fewer|under|below|lower)\b|\btop.?cod", re.IGNORECASE
)
"""An amount that was capped, such as 99 for '99 or older'."""


def non_answers(field: Field) -> set[str]:
    """The labels that say why there is no value: by their words, or by a customary code apart from the others."""
    codes = dict(field.labels)
    values = {codes.get(word, number(word, ".")) for word in field.words()}
    worded = {code for label, code in field.labels if _NO_ANSWER.search(label)}
    suspects = {code for label, code in field.labels if _is_customary(label, code)}
    others = {value for value in values - suspects - worded if value is not None}
    low, high = min(others, default=-inf), max(others, default=inf)

    def lies_apart(code: float) -> bool:
        """A scale from -2 to 2 has both its ends."""
        return code > high + 1 or (code < 0 <= low and -code not in codes.values()) or code < 2 * low - high - 1

    def is_no_answer(code: float) -> bool:
        """The middle of a scale may be called "don't know"."""
        if code in worded:
            return code in suspects or not (others and low < code < high)
        return code in suspects and lies_apart(code)

    return {label for label, code in field.labels if is_no_answer(code)}


def _is_customary(label: str, code: float) -> bool:
    if code in (8, 9):
        return bool(_MAYBE_NO_ANSWER.search(label))
    return bool(_SENTINEL.fullmatch(f"{code:.15g}")) and not _BOUND.search(label)


def is_fully_labelled(field: Field) -> bool:
    labels = dict(field.labels)
    return all(word in labels for word in field.words())


def labels_are_numbers(field: Field) -> bool:
    """Such as months 0, 6 and 24 with the codes 1, 2 and 3. The labels then say more."""
    return is_fully_labelled(field) and all(number(label, ".") is not None for label, _ in field.labels)


def code_reader(field: Field, blanks: Collection[str] = ()) -> Reader:
    codes = dict(field.labels)
    if label := next((label for label, code in sorted(field.labels) if codes[label] != code), None):
        raise field.fault("{}, whose code differs among its columns or files", "give all the same labels", label)
    if word := field.first(lambda word: word not in codes and number(word, ".") is None):
        raise field.fault("codes, and also {}", "correct that cell", word)
    is_whole = not field.first(lambda word: codes.get(word, number(word, ".") or 0) % 1)
    kind = pa.int64() if is_whole else pa.float64()

    def code(word: str) -> float | None:
        if word in blanks:
            return None
        return codes[word] if word in codes else None if is_blank(word) else number(word, ".")

    return lambda cells: cells.spread(pa.array(map(code, cells.spellings), pa.float64()).cast(kind))


def as_labels(categories: tuple[str, ...], field: Field) -> tuple[str, ...]:
    """Unless a number in a script could mean two things: a label that has two codes, or one that spells another."""
    codes = dict(field.labels)
    is_clear = len(field.labels) == len(codes) == len(set(codes.values())) and all(
        number(label, ".") in (None, code) for label, code in codes.items()
    )
    if is_clear and not field.is_verbatim and set(categories) == codes.keys():
        return Labels(codes, non_answers(field))
    return categories
