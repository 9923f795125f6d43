"""Categories that are the labels of numbers, as Stata and SPSS keep them. A script may write either."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

from ..model.expressions import Category, Expression, Function, Number, Operation, Table, total
from ..model.terms import Term
from .vocabulary import PASSED_ON, Vocabulary


class Labels(tuple[str, ...]):
    """Sorted, like any categories."""

    codes: Mapping[str, float]

    def __new__(cls, codes: Mapping[str, float]) -> Self:
        labels = super().__new__(cls, sorted(codes))
        labels.codes = codes
        return labels

    def __getnewargs__(self) -> tuple[Mapping[str, float]]:
        return (self.codes,)


def with_codes(expression: Expression, vocabulary: Vocabulary, is_text: bool) -> Expression:
    """With Σ code · (X == label) for each labelled X that stands where a number is needed."""
    if not any(isinstance(own, Labels) for own in vocabulary.categories.values()):
        return expression
    if isinstance(expression, Term):
        labels = vocabulary.categories.get(expression.name)
        if is_text or not isinstance(labels, Labels):
            return expression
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
    return replace(expression, operands=tuple(map(with_codes, operands, [vocabulary] * len(operands), are_text)))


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
