"""Text values. In arrays they are numbers from 1, which leaves 0 for what lies before step 1."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Final

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..model.expressions import Category, Expression, Function, Operation, Table, leaves, operations
from ..model.model import Mechanism
from ..model.terms import Term

Value = int | float | str

PASSED_ON: Final = {"if": slice(1, None), "choice": slice(None), "mix": slice(None), ":": slice(1, None)}
"""The operands that an operation may give back unchanged."""


class Vocabulary:
    """`categories` has the sorted values of each text variable. The expressions may mention more."""

    def __init__(self, categories: Mapping[str, tuple[str, ...]], expressions: Iterable[Expression] = ()) -> None:
        self.categories = categories
        self.words: list[str] = []
        self._add({word for values in categories.values() for word in values}, expressions)

    def extended(self, expressions: Iterable[Expression]) -> "Vocabulary":
        """With the words of these expressions too. The present words keep their codes."""
        vocabulary = copy(self)
        vocabulary._add(set(), expressions)
        return vocabulary

    def _add(self, words: set[str], expressions: Iterable[Expression]) -> None:
        for expression in expressions:
            words.update(leaf.text for leaf in leaves(expression) if isinstance(leaf, Category))
            tables = (table for table in operations(expression) if isinstance(table, Table))
            words.update(cell for table in tables for row in table.rows for cell in row if isinstance(cell, str))
        self.words = [*self.words, *sorted(words.difference(self.words))]
        self._codes = {word: code for code, word in enumerate(self.words, 1)}

    @classmethod
    def inferred(
        cls,
        rules: Sequence[Mechanism],
        others: Iterable[Expression] = (),
        given: Mapping[str, tuple[str, ...]] | None = None,
    ) -> "Vocabulary":
        """With the categories that these rules can give, beside those that are `given`."""
        categories = dict(given or {})
        growing = True
        while growing:
            growing = False
            for rule in rules:
                known = categories.get(rule.target.name, ())
                if new := _words(rule.expression, categories).difference(known):
                    categories[rule.target.name], growing = tuple(sorted((*known, *new))), True
        return cls(categories, [*(rule.expression for rule in rules), *others])

    def code(self, value: Value) -> float:
        return float(self._codes[value] if isinstance(value, str) else value)

    def value(self, name: str, code: float) -> Value:
        """What a number in this variable's array stands for."""
        if name in self.categories and code:
            return self.words[int(code) - 1]
        return int(code) if float(code).is_integer() and abs(code) < 1e15 else float(code)

    def values(self, name: str, codes: Array) -> list[Value]:
        distinct, positions = np.unique(codes, return_inverse=True)
        values = [self.value(name, code) for code in distinct.tolist()]
        return [values[position] for position in positions.tolist()]

    def decoded(self, name: str, codes: Array) -> Array:
        """A whole column of values. Text that is not there, as before step 1, is None."""
        if name in self.categories:
            return np.array([None, *self.words], object)[np.nan_to_num(codes).astype(np.intp)]
        is_whole = bool((codes == np.floor(codes)).all()) and np.abs(codes).max(initial=0) < 1e15
        return codes.astype(np.int64) if is_whole else codes

    def from_logs(self, name: str, column: Array) -> Array:
        """A logged column, in which text is a position among the variable's own categories."""
        return self._own_codes(name).take(column, mode="clip") if name in self.categories else column

    def to_logs(self, name: str, codes: Array) -> Array:
        return np.searchsorted(self._own_codes(name), codes) if name in self.categories else codes

    def is_text(self, expression: Expression) -> bool:
        return bool(_words(expression, self.categories))

    def never_met(self, expression: Expression) -> Iterator[tuple[str, str]]:
        """Each text variable that is matched against a word that it cannot take, with that word."""
        for part in operations(expression):
            pairs: Iterable[tuple[Expression, Value]] = ()
            if isinstance(part, Table):
                pairs = (pair for row in part.rows for pair in zip(part.operands, row, strict=False))
            elif part.operator in ("==", "!="):
                pairs = ((a, b.text) for a, b in (part.operands, part.operands[::-1]) if isinstance(b, Category))
            for term, word in pairs:
                if (
                    isinstance(term, Term)
                    and isinstance(word, str)
                    and word not in self.categories.get(term.name, [word])
                ):
                    yield term.name, word

    def check(self, expression: Expression, is_text: bool, label: str) -> None:
        """Refuse an expression that confuses text and numbers."""
        if isinstance(expression, Function):
            return
        if isinstance(expression, Table):
            for position, key in enumerate(expression.operands):
                self.check(key, isinstance(expression.rows[0][position], str), label)
        elif isinstance(expression, Operation):
            operands = expression.operands
            if passed_on := PASSED_ON.get(expression.operator):
                for position, operand in enumerate(operands):
                    self.check(operand, is_text and position >= (passed_on.start or 0), label)
                return
            sides = [_words(operand, self.categories) for operand in operands if expression.operator in ("==", "!=")]
            for operand in operands:
                self.check(operand, any(sides), label)
            if any(sides) and sides[0].isdisjoint(sides[1]):
                _refuse_twins(expression, *sides)
        if bool(words := _words(expression, self.categories)) != is_text:
            subject = f"`{expression}`" if isinstance(expression, Term) else "a value"
            raise Error(
                f"in {label}, {subject} is {'a number where text' if is_text else 'text where a number'} is needed",
                getattr(expression, "place", None),
                f"compare text with `==`, as in `== '{min(words)}'`" if words else "write categories in single quotes",
            )

    def _own_codes(self, name: str) -> Array:
        return np.array([self._codes[word] for word in self.categories[name]])


def _words(expression: Expression, categories: Mapping[str, tuple[str, ...]]) -> set[str]:
    match expression:
        case Category(text):
            return {text}
        case Term(name) | Function(action=name):
            return set(categories.get(name, ()))
        case Table("table" | "label") if isinstance(expression.rows[0][-1], str):
            return {str(row[-1]) for row in expression.rows}
        case Operation(operator, operands) if operator in PASSED_ON:
            return set().union(*(_words(operand, categories) for operand in operands[PASSED_ON[operator]]))
    return set()


def _refuse_twins(comparison: Operation, left: set[str], right: set[str]) -> None:
    spellings = {word.strip().casefold(): word for word in left}
    for word in sorted(right):
        if twin := spellings.get(word.strip().casefold()):
            message = f"`'{word}'` never equals `'{twin}'`: they differ in letter case or spacing"
            raise Error(message, comparison.place, "spell them the same way")
