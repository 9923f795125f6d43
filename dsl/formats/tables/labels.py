"""What a field with value labels means: the labels, or their codes."""

import pyarrow as pa

from ....engine.expressions.labels import Labels
from .cells import is_blank
from .fields import Field, Reader
from .numerals import number


def is_fully_labelled(field: Field) -> bool:
    labels = dict(field.labels)
    return all(word in labels for word in field.words())


def labels_are_numbers(field: Field) -> bool:
    """Such as months 0, 6 and 24 with the codes 1, 2 and 3. The labels then say more."""
    return is_fully_labelled(field) and all(number(label, ".") is not None for label, _ in field.labels)


def code_reader(field: Field) -> Reader:
    codes = dict(field.labels)
    if label := next((label for label, code in sorted(field.labels) if codes[label] != code), None):
        raise field.fault("{}, whose code differs among its columns or files", "give all the same labels", label)
    if word := field.first(lambda word: word not in codes and number(word, ".") is None):
        raise field.fault("codes, and also {}", "correct that cell", word)
    is_whole = not field.first(lambda word: codes.get(word, number(word, ".") or 0) % 1)
    kind = pa.int64() if is_whole else pa.float64()

    def code(word: str) -> float | None:
        return codes[word] if word in codes else None if is_blank(word) else number(word, ".")

    return lambda cells: cells.spread(pa.array(map(code, cells.spellings), pa.float64()).cast(kind))


def with_codes(categories: tuple[str, ...], field: Field) -> tuple[str, ...]:
    """Unless a number in a script could mean two things: a label that has two codes, or one that spells another."""
    codes = dict(field.labels)
    is_clear = len(field.labels) == len(codes) == len(set(codes.values())) and all(
        number(label, ".") in (None, code) for label, code in codes.items()
    )
    return Labels(codes) if is_clear and not field.is_verbatim and set(categories) == codes.keys() else categories
