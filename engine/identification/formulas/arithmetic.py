"""A user's expression as sympy, and back. It is built node by node: no text is ever evaluated."""

import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, Final

import sympy

from ...errors import Error
from ...model.expressions import Category, Expression, NamedValue, Number, Operation, Time
from ...model.terms import Term
from ..nodes import If, Label, param


def number(value: int | float) -> sympy.Expr:
    return sympy.Integer(value) if isinstance(value, int) else sympy.Float(value)


def exact(value: int | float) -> sympy.Expr:
    """The fraction that a decimal was written as: 0.9 is 9/10."""
    return sympy.Rational(*Decimal(repr(value)).as_integer_ratio())


def param_values(params: Mapping[str, Expression]) -> dict[sympy.Symbol, sympy.Expr]:
    """A param reads no variable, and no `t`."""
    return {param(name): to_sympy(value, lambda _: sympy.nan, sympy.nan) for name, value in params.items()}


def to_sympy(expression: Expression, variable: Callable[[Term], sympy.Expr], time: sympy.Expr) -> sympy.Expr:
    match expression:
        case Number(value):
            return number(value)
        case Category(text):
            return Label(text)
        case Time():
            return time
        case Term():
            return variable(expression)
        case NamedValue(name=name):
            return param(name)
        case Operation(operator, operands):
            try:
                result = _OPERATIONS[operator](*(to_sympy(operand, variable, time) for operand in operands))
                if result.is_number and not (result.is_real and math.isfinite(result)):
                    raise ValueError
            except (ArithmeticError, ValueError, TypeError):
                fix = "look for a division by zero or a huge power; a variable before step 1 reads as 0"
                raise Error("this has no finite real value", expression.place, fix) from None
            return result


def from_sympy(formula: sympy.Basic, leaves: Mapping[sympy.Expr, Expression]) -> Expression:
    """What `to_sympy` wrote, after sympy has rearranged it. `leaves` has an expression for each symbol."""

    def converted(part: sympy.Basic) -> Expression:
        if part in leaves:
            return leaves[part]
        if part in (sympy.true, sympy.false):
            return Number(int(bool(part)))
        if part.is_number:
            return Number(float(part))
        if isinstance(part, sympy.Pow) and part.base.is_Rational:
            return Operation("^", tuple(map(converted, part.args)))  # 9^k / 10^k would overflow.
        if isinstance(part, sympy.Mul | sympy.Pow):
            # sympy holds x / 49 as (1/49) x, which rounds differently.
            above, below = sympy.fraction(part, exact=True)
            if below != 1:
                return Operation("*", (converted(above), Operation("/", (converted(below),))))
        if isinstance(part, sympy.re):
            return converted(part.args[0])
        if part.func not in _OPERATORS:
            raise Error(f"cannot evaluate `{part.func.__name__}`, which the language does not have")
        return Operation(_OPERATORS[part.func], tuple(map(converted, part.args)))

    return converted(formula)


def _truth(value: sympy.Expr) -> Any:
    return value.args[0] if isinstance(value, If) and value.is_indicator else sympy.Ne(value, 0)


def power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    # Exact powers of numbers can be too large to hold, so they are taken in floating point.
    if not exponent.is_number:
        return base**exponent
    constant, rest = base.as_independent(*base.free_symbols, as_Add=False)
    if constant == 1 or (not base.is_number and not exponent.is_Integer):
        return base**exponent
    value = math.pow(constant, exponent)
    return number(int(value) if value.is_integer() and abs(value) < 2**53 else value) * rest**exponent


def _comparison(relation: Callable[..., Any]) -> Callable[..., sympy.Expr]:
    return lambda left, right: If(relation(left, right))


_OPERATIONS: Final[dict[str, Callable[..., sympy.Expr]]] = {
    "+": sympy.Add,
    "*": sympy.Mul,
    "-": lambda x: -x,
    "/": lambda x: 1 / x,
    "^": power,
    "==": _comparison(sympy.Eq),
    "!=": _comparison(sympy.Ne),
    "<": _comparison(sympy.Lt),
    "<=": _comparison(sympy.Le),
    ">": _comparison(sympy.Gt),
    ">=": _comparison(sympy.Ge),
    "and": lambda *values: If(sympy.And(*map(_truth, values))),
    "or": lambda *values: If(sympy.Or(*map(_truth, values))),
    "not": lambda value: If(sympy.Not(_truth(value))),
    "if": lambda condition, then, otherwise: If(_truth(condition), then, otherwise),
    "min": sympy.Min,
    "max": sympy.Max,
    "clip": lambda x, low, high: sympy.Min(sympy.Max(x, low), high),
    "abs": sympy.Abs,
    "exp": sympy.exp,
    "log": sympy.log,
    "sqrt": sympy.sqrt,
    "floor": sympy.floor,
    "round": lambda x: sympy.floor(x + sympy.S.Half),
    "logistic": lambda x: 1 / (1 + sympy.exp(-x)),
}

_OPERATORS: Final[dict[Any, str]] = {
    sympy.Add: "+",
    sympy.Mul: "*",
    sympy.Pow: "^",
    sympy.Eq: "==",
    sympy.Ne: "!=",
    sympy.Lt: "<",
    sympy.Le: "<=",
    sympy.Gt: ">",
    sympy.Ge: ">=",
    sympy.And: "and",
    sympy.Or: "or",
    sympy.Not: "not",
    If: "if",
    sympy.Min: "min",
    sympy.Max: "max",
    sympy.Abs: "abs",
    sympy.exp: "exp",
    sympy.log: "log",
    sympy.floor: "floor",
}
