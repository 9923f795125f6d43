"""Expressions. The nodes are the engine's own, each operation with its place."""

from dataclasses import replace
from typing import Any

from lark import Token

from ...engine.errors import Error
from ...engine.model import expressions
from ...engine.model.expressions import Expression, Operation
from ...engine.model.terms import Term
from ..text.reading import current
from .base import here, rule, span_of
from .terms import number_of, term, unquoted


@rule
def expression(*operands: Expression) -> Expression:
    return Operation("or", operands, here())


@rule
def conjunction(*operands: Expression) -> Expression:
    return Operation("and", operands, here())


@rule
def prefixed(operator: Token, operand: Expression) -> Expression:
    return operand if operator == "+" else Operation(operator.lower(), (operand,), span_of(operator))


@rule
def comparison(left: Expression, operator: Token, right: Expression) -> Expression:
    return Operation(operator.value, (left, right), span_of(operator))


@rule
def power(base: Expression, operator: Token, exponent: Expression) -> Expression:
    return Operation("^", (base, exponent), span_of(operator))


@rule
def addition(first: Expression, *rest: Any) -> Expression:
    return _flat("+", "-", first, rest)


@rule
def multiplication(first: Expression, *rest: Any) -> Expression:
    return _flat("*", "/", first, rest)


@rule
def number(word: Token) -> Expression:
    return expressions.Number(number_of(word))


@rule
def category(word: Token) -> Expression:
    return expressions.Category(unquoted(word))


@rule
def variable(word: Token, *bracketed: Any) -> Expression:
    if word == "t" and not bracketed:
        return expressions.Time()
    if expressions.is_range(read := term(word, *bracketed)):
        current.get().ranges.append(span_of(word, bracketed[-1]))
    return read


@rule
def call(function: Token, *arguments: Expression) -> Expression:
    if function == "natural":
        return _natural(function, arguments)
    reading = current.get()
    if expressions.is_summary(called := expressions.call(function.value, arguments, span_of(function))):
        if reading.tokens[0].type == "_LOAD":
            fix = "put the summary in a column of the table"
            raise Error("a condition of `load` reads one row at a time", span_of(function), fix)
        taken = [term.place for term in expressions.loose_ranges(arguments[0])] if function != "ewma" else []
        reading.ranges = [place for place in reading.ranges if place not in taken]
    return called


def _natural(function: Token, arguments: tuple[Expression, ...]) -> Term:
    if current.get().tokens[0].type != "_POLICY":
        fix = "write the action itself, as in `A[t]`"
        raise Error("only a policy can read the natural value of an action", span_of(function), fix)
    match arguments:
        case (Term(is_natural=False) as action,):
            return replace(action, is_natural=True)
    raise Error("`natural` takes one action", span_of(function), "write, say, `natural(A[t])`")


@rule
def whole_numbers(first: Expression, last: Expression) -> Expression:
    return Operation("..", (first, last), here())


@rule
def weighted(weight: Expression, value: Expression) -> Expression:
    return Operation(":", (weight, value), here())


def _flat(operator: str, inverse: str, first: Expression, rest: tuple[Any, ...]) -> Expression:
    """`a - b` is `a + (-b)` and `a / b` is `a * (/b)`, so that a long sum stays one node."""
    operands = (
        Operation(inverse, (operand,), span_of(sign)) if sign == inverse else operand
        for sign, operand in zip(rest[::2], rest[1::2], strict=True)
    )
    return Operation(operator, (first, *operands), span_of(rest[0]))
