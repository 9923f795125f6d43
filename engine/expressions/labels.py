"""Categories that are the labels of numbers, as Stata and SPSS keep them. A script may write either."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Self

from ..errors import Error
from ..model.expressions import Category, Expression, Function, Number, Operation, Table, total
from ..model.terms import Term
from .vocabulary import PASSED_ON, Vocabulary


class Labels(tuple[str, ...]):
    """Sorted, like any categories."""

    codes: Mapping[str, float]
    non_answers: Collection[str]
    """Those, such as 'refused', whose code is no amount."""

    def __new__(cls, codes: Mapping[str, float], non_answers: Collection[str] = ()) -> Self:
        labels = super().__new__(cls, sorted(codes))
        labels.codes, labels.non_answers = codes, non_answers
        return labels

    def __getnewargs__(self) -> tuple[Mapping[str, float]]:
        return (self.codes,)


def with_codes(expression: Expression, vocabulary: Vocabulary, is_text: bool, is_matched: bool = False) -> Expression:
    """With Σ code · (X == label) for each labelled X that stands where a number is needed.

    `is_matched` says that the number is only tested for equality, so that it need not be an amount.
    """
    if not any(isinstance(own, Labels) for own in vocabulary.categories.values()):
        return expression
    if isinstance(expression, Term):
        labels = vocabulary.categories.get(expression.name)
        if is_text or not isinstance(labels, Labels):
            return expression
        if labels.non_answers and not is_matched:
            odd = min(labels.non_answers)
            raise Error(
                f"`{expression}` is read as a number here, but its code {labels.codes[odd]:g} stands for {odd!r}",
                expression.place,
                "compare it with `==`, or mark that code as missing in the file",
            )
        tests = {code: Operation("==", (expression, Category(label))) for label, code in labels.codes.items()}
        return total([Operation("*", (Number(code), test)) for code, test in tests.items()])
    if not isinstance(expression, Operation) or isinstance(expression, Function):
        return expression
    operands = expression.operands
    if isinstance(expression, Table):
        are_text = [isinstance(cell, str) for cell in expression.rows[0][: len(operands)]]
    elif passed_on := PASSED_ON.get(expression.operator):
        are_text = [is_text and position >= (passed_on.start or 0) for position in range(len(operands))]
    else:
        are_text = [expression.operator in ("==", "!=") and all(map(vocabulary.is_text, operands))] * len(operands)
    matches = isinstance(expression, Table) or expression.operator in ("==", "!=")
    coded = (with_codes(operand, vocabulary, own, matches) for operand, own in zip(operands, are_text, strict=True))
    return replace(expression, operands=tuple(coded))


def giving_labels(rule: Expression, action: str, vocabulary: Vocabulary) -> Expression:
    """A rule that gives a labelled action's codes, as one that gives its labels."""
    labels = vocabulary.categories.get(action)
    if not isinstance(labels, Labels) or isinstance(rule, Function):
        return rule
    if not vocabulary.is_text(rule):
        rows = tuple((code, label) for label, code in labels.codes.items())
        return Table("label", (rule,), getattr(rule, "place", None), rows=rows)
    if isinstance(rule, Operation) and (passed_on := PASSED_ON.get(rule.operator)):
        branches = (giving_labels(branch, action, vocabulary) for branch in rule.operands[passed_on])
        return replace(rule, operands=(*rule.operands[: passed_on.start or 0], *branches))
    return rule
