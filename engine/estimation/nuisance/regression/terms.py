"""The terms of a regression. Each is a product of lines, hinges, steps and levels, as in Friedman's MARS (1991)."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Final, Literal, NamedTuple

import numpy as np

from ....arrays import Array, normal_scores
from .pairs import Pairs, Source

_LONG_TAIL: Final = 6
"""A kurtosis. The normal law's is 3."""
_QUANTILES: Final = 200
_MOST_NAMES: Final = 31
"""Of a variable's names, only the commonest have terms of their own."""


@dataclass(frozen=True, eq=False)
class Variable:
    """A column on a scale of about 1, or something that is worked out from columns."""

    sources: frozenset[Source]
    read: Callable[["Readings"], Array]
    """One that is made of other variables shares their readings, however deeply they nest."""
    levels: tuple[float, ...] = ()
    """The values that may have a term of their own."""
    shape: Literal["curve", "line", "none"] = "curve"
    """What may be fitted along it. A name has no order."""
    is_plain: bool = True
    """Whether a fit adjusts for it even if no search chose it."""


class Factor(NamedTuple):
    variable: Variable
    kind: Literal["line", "above", "below", "step", "level"] = "line"
    knot: float = 0.0

    def of(self, values: Array) -> Array:
        match self.kind:
            case "line":
                return values
            case "above":
                return np.maximum(values - self.knot, 0)
            case "below":
                return np.maximum(self.knot - values, 0)
            case "step":
                return values > self.knot
            case "level":
                return np.asarray(values == self.knot)


Product = tuple[Factor, ...]
CONSTANT: Final[Product] = ()


class Readings(dict[Variable, Array]):
    """The variables at some pairs. Each is read once."""

    def __init__(self, pairs: Pairs) -> None:
        self.pairs = pairs

    def __missing__(self, variable: Variable) -> Array:
        return self.setdefault(variable, variable.read(self))

    def matrix(self, terms: Sequence[Product], dtype: type = float) -> Array:
        """By term and pair."""
        matrix: Array = np.empty((len(terms), len(self.pairs)), dtype)

        @cache
        def column(factor: Factor) -> Array:
            return factor.of(self[factor.variable]).astype(dtype, copy=False)

        for row, term in zip(matrix, terms, strict=True):
            row[:] = column(term[0]) if term else 1
            for factor in term[1:]:
                row *= column(factor)
        return matrix


def readable(terms: Iterable[Product], sources: Collection[Source]) -> list[Product]:
    known = frozenset(sources)
    return [term for term in terms if all(factor.variable.sources <= known for factor in term)]


def plain_lines(variables: Iterable[Variable]) -> list[Product]:
    return [(Factor(each),) for each in variables if each.is_plain and each.shape != "none"]


def variables_of(source: Source, values: Array, is_name: bool) -> list[Variable]:
    """From some logged values. A long tail also enters by normal scores, since a line would run wild out there."""
    levels, counts = np.unique(values.astype(float), return_counts=True)
    if len(levels) < 2:
        return []
    sources = frozenset([source])
    if is_name and len(levels) > 2:
        commonest = levels[np.argsort(-counts, kind="stable")[:_MOST_NAMES]]
        return [Variable(sources, partial(_standardised, source, 0.0, 1.0), tuple(np.sort(commonest)), "none")]
    centre, span = np.average(levels, weights=counts), np.ptp(levels)
    squares = ((levels - centre) / span) ** 2  # Squares of huge values would overflow.
    variance = np.average(squares, weights=counts)
    spread = span * (np.sqrt(variance) if len(levels) > 2 else 0.5)
    standard = partial(_standardised, source, centre, spread)
    if len(levels) == 2:
        return [Variable(sources, standard, tuple((levels - centre) / spread), "line")]
    few = levels if len(levels) <= _MOST_NAMES else levels[:0]
    if np.average(squares**2, weights=counts) < _LONG_TAIL * variance**2:
        return [Variable(sources, standard, tuple((few - centre) / spread))]
    scores = normal_scores(counts)
    knots = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], _QUANTILES)))
    knots = np.arange(len(levels)) if len(few) else knots
    tame = partial(_interpolated, source, levels[knots], scores[knots])
    return [Variable(sources, tame, tuple(scores[: len(few)])), Variable(sources, standard, (), "line", False)]


def line_in(source: Source) -> Variable:
    """For a column that is already on its scale."""
    return Variable(frozenset([source]), partial(_standardised, source, 0.0, 1.0), (), "line", False)


def _standardised(source: Source, centre: float, spread: float, readings: Readings) -> Array:
    values = np.subtract(readings.pairs.column(source), centre, dtype=float)
    values /= spread
    return np.asarray(values)


def _interpolated(source: Source, levels: Array, scores: Array, readings: Readings) -> Array:
    return np.asarray(np.interp(readings.pairs.column(source), levels, scores))
