"""The terms of a regression. Each is a product of lines, hinges, steps and levels, as in Friedman's MARS (1991)."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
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
    is_costly: bool = False
    """Whether its values are worth keeping from one fit to the next."""


Kind = Literal["line", "above", "below", "step", "level"]


class Factor(NamedTuple):
    variable: Variable
    kind: Kind = "line"
    knot: float = 0.0

    def of(self, values: Array, dtype: type = float) -> Array:
        match self.kind:
            case "line":
                return values.astype(dtype, copy=False)
            case "above" | "below":
                ends = (values, self.knot) if self.kind == "above" else (self.knot, values)
                beyond = np.subtract(*ends, dtype=dtype)
                return np.asarray(np.maximum(beyond, 0, out=beyond))
            case "step":
                return (values > self.knot).astype(dtype)
            case "level":
                return np.asarray(values == self.knot, dtype)


Product = tuple[Factor, ...]
CONSTANT: Final[Product] = ()


class Readings(dict[Variable, Array]):
    """The variables at some pairs. Each is read once."""

    def __init__(self, pairs: Pairs) -> None:
        self.pairs = pairs

    def __missing__(self, variable: Variable) -> Array:
        pairs = self.pairs
        if pairs.remembered is None or not (variable.is_costly and variable.sources <= pairs.states.keys()):
            return self.setdefault(variable, variable.read(self))
        if variable not in pairs.remembered:
            pairs.remembered[variable] = variable.read(Readings(pairs.all_points()))
        return self.setdefault(variable, pairs.remembered[variable].take(pairs.point))

    def matrix(self, terms: Sequence[Product], dtype: type = float) -> Array:
        """By term and pair."""
        matrix: Array = np.empty((len(terms), len(self.pairs)), dtype)
        columns: dict[Factor, Array] = {}
        rows: dict[Product, Array] = {}
        for row, term in zip(matrix, terms, strict=True):
            # A term often extends an earlier one.
            parts, factors = ([rows[term[:-1]]], term[-1:]) if len(term) > 2 and term[:-1] in rows else ([], term)
            for factor in factors:
                if factor not in columns:
                    columns[factor] = factor.of(self[factor.variable], dtype)
                parts.append(columns[factor])
            if len(parts) > 1:
                np.multiply(parts[0], parts[1], out=row)
            else:
                row[:] = parts[0] if parts else 1
            for part in parts[2:]:
                row *= part
            rows[term] = row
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
    return [
        Variable(sources, tame, tuple(scores[: len(few)]), is_costly=True),
        Variable(sources, standard, (), "line", False),
    ]


def line_in(source: Source) -> Variable:
    """For a column that is already on its scale."""
    return Variable(frozenset([source]), partial(_standardised, source, 0.0, 1.0), (), "line", False)


def _standardised(source: Source, centre: float, spread: float, readings: Readings) -> Array:
    values = np.subtract(readings.pairs.column(source), centre, dtype=float)
    values /= spread
    return np.asarray(values)


def _interpolated(source: Source, levels: Array, scores: Array, readings: Readings) -> Array:
    return np.asarray(np.interp(readings.pairs.column(source), levels, scores))
