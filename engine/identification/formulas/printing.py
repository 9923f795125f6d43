"""Formulas as text, in the notation of scripts, and as LaTeX."""

from functools import lru_cache
from operator import attrgetter
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from ...model.labels import Notation
from ...model.model import Model
from ...model.tex import GREEK
from ...walks.graph import reachable
from ..nodes import Marginal, Natural, Steps, Variable, param

_OPEN_ENDED = Marginal | sympy.Sum | sympy.Product


class _TextPrinter(StrPrinter):  # type: ignore[misc]
    """A Σ or a Π reaches to the end of its term, so one that has anything after it is bracketed."""

    def __init__(self) -> None:
        super().__init__({"full_prec": False})
        _remember(self)

    def _print(self, expr: Any, **settings: Any) -> str:
        if isinstance(expr, Marginal):
            over = ", ".join(map(self._print, expr.over))
            return f"Σ_{{{over}}} {self.parenthesize(expr.body, PRECEDENCE['Add'])}"
        if isinstance(expr, Steps | sympy.Indexed) and isinstance(name := expr.args[0].label, Natural):
            return f"natural({self._print(expr.func(sympy.IndexedBase(Variable(name.name)), *expr.args[1:]))})"
        if isinstance(expr, Steps):
            base, first, last = expr.args
            return f"{self._print(base)}[{self.step(first)}..{self.step(last)}]"
        if isinstance(expr, sympy.Indexed):
            return f"{self._print(expr.base)}[{self.step(expr.indices[0])}]"
        if isinstance(expr, sympy.And | sympy.Or):
            return "(" + f" {type(expr).__name__.lower()} ".join(map(self._print, expr.args)) + ")"
        return str(super()._print(expr, **settings))

    def step(self, step: sympy.Expr) -> str:
        return self._print(step).replace(" ", "")

    def _closed(self, factor: sympy.Expr, level: int) -> str:
        return f"({self._print(factor)})" if isinstance(factor, _OPEN_ENDED) else str(self.parenthesize(factor, level))

    def _repeated(self, sign: str, expr: sympy.Sum | sympy.Product) -> str:
        ranges = (f"{sign}_{{{n}={self.step(first)}..{self.step(last)}}}" for n, first, last in expr.limits[::-1])
        return f"{' '.join(ranges)} {self.parenthesize(expr.function, PRECEDENCE['Add'])}"

    def _print_Sum(self, expr: sympy.Sum) -> str:
        return self._repeated("Σ", expr)

    def _print_Product(self, expr: sympy.Product) -> str:
        return self._repeated("Π", expr)

    def _print_Mul(self, expr: sympy.Expr) -> str:
        if expr.as_coeff_Mul()[0] < 0:
            return f"-{self.parenthesize(-expr, PRECEDENCE['Add'])}"
        factors = expr.as_ordered_factors()
        below = [self._closed(1 / factor, PRECEDENCE["Mul"]) for factor in factors if _is_divisor(factor)]
        *above, last = [factor for factor in factors if not _is_divisor(factor)] or [sympy.S.One]
        write_last = self._closed if below else self.parenthesize
        parts = [*(self._closed(factor, PRECEDENCE["Add"]) for factor in above), write_last(last, PRECEDENCE["Add"])]
        return " / ".join([" ".join(parts), *below])

    def _print_Pow(self, expr: sympy.Pow) -> str:
        if expr.exp is sympy.S.Half:
            return f"sqrt({self._print(expr.base)})"
        if _is_divisor(expr):
            return self._print_Mul(expr)
        return "^".join(self._closed(part, PRECEDENCE["Pow"]) for part in expr.args)

    def _print_Relational(self, expr: sympy.Rel) -> str:
        return f"{self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)}"

    def _print_Piecewise(self, expr: sympy.Piecewise) -> str:
        cases = (
            f"{self._print(value)}  {'otherwise' if when is sympy.true else 'if ' + self._print(when)}"
            for value, when in expr.args
        )
        return ";\n".join(cases)


def _is_divisor(factor: sympy.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Integer and factor.exp < 0)


class _LatexPrinter(LatexPrinter):  # type: ignore[misc]
    """Uses the model's labels, and puts a step with the name's own subscript."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        _remember(self)
        self._labels = model.labels
        self._params = {param(name): name for name in model.params}

    def _print(self, expr: Any, **settings: Any) -> str:
        variable, steps = (expr.args[0].label, expr.args[1:]) if isinstance(expr, sympy.Indexed | Steps) else (expr, ())
        if isinstance(variable, Variable):
            name, primes = variable.spelling
            notation = Notation.parse(self._labels[name]) if name in self._labels else Notation.of_name(name)
            if name in self._labels or notation.base.plain != name:
                mark = "-" if isinstance(variable, Natural) else ""
                stepped = notation.with_scripts(mark, ":".join(map(self._print, steps)))
                return "{{" + stepped.tex + "}" + "'" * primes + "}" if primes else f"{{{stepped.tex}}}"
        elif isinstance(expr, sympy.Symbol) and expr in self._params:
            name = self._params[expr]
            label = self._labels.get(name, f"\\{name}" if f"\\{name}" in GREEK.values() else None)
            return f"{{{(Notation.parse(label) if label else Notation.of_name(name)).tex}}}"
        return str(super()._print(expr, **settings))


def _remember(printer: Any) -> None:
    """Variables and steps such as `t-1` recur, and are slow to print."""
    printer._print = lru_cache(None, typed=True)(printer._print)


def _in_decimals(formula: sympy.Expr) -> sympy.Expr:
    """A discount is exact, and reads best as it was written. A half stays, since it may be a square root."""
    parts = list(reachable([formula], attrgetter("args")))  # `atoms` would visit a part each time that it recurs.
    fractions = (
        each for each in parts if each.is_Rational and each.q > 2 and pow(10, each.q.bit_length(), each.q) == 0
    )
    decimals = {each: sympy.Float(each) for each in fractions}
    decimals |= {each: 0.5**each.exp for each in parts if each.is_Pow and each.base == sympy.S.Half}
    return formula.xreplace(decimals) if decimals else formula


def as_text(formula: sympy.Expr) -> str:
    return str(_TextPrinter().doprint(_in_decimals(formula)))


def as_latex(formula: sympy.Expr, model: Model) -> str:
    return str(_LatexPrinter(model).doprint(_in_decimals(formula)))
