"""Takes out of two variables whatever a set of others predicts.

Discrete conditions are matched exactly. The rest are regressed on, in a basis that grows with the number of rows.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations, islice
from typing import Final, NamedTuple

import numpy as np
from scipy.sparse import csc_array

from ..arrays import Array, grouped
from .sample import Cases

FEW_LEVELS: Final = 12
_INDICATORS: Final = 3
_ENOUGH_MATCHES: Final = 1_000
_MAX_BASIS: Final = 150
_ROWS_PER_FIT: Final = 1_000
_MAX_FITS: Final = 8
_SWEEPS: Final = 10
_RIDGE: Final = 1e-10
_ROUNDING: Final = 1e-6


class Factor:
    """Rows, sorted into groups that are numbered from 0. With `weights`, each row counts as that many."""

    def __init__(self, ids: Array, size: int = 0, weights: Array | None = None) -> None:
        self.ids, self.counts, self._weights = ids, np.bincount(ids, weights, size), weights

    @cached_property
    def _members(self) -> "csc_array[np.float64]":
        size = len(self.ids)
        starts: Array = np.arange(size + 1)
        weights = np.ones(size) if self._weights is None else self._weights
        return csc_array((weights, self.ids, starts), shape=(len(self.counts), size))

    @classmethod
    def of(cls, *columns: Array, weights: Array | None = None) -> "Factor":
        return cls(grouped(columns, len(columns[0])).ids, weights=weights)

    def sums(self, matrix: Array) -> Array:
        return np.asarray(self._members @ matrix)

    def means(self, matrix: Array) -> Array:
        """Each row's group mean."""
        return np.asarray((self.sums(matrix) / np.maximum(self.counts, 1)[:, None]).take(self.ids, axis=0))


class Features(NamedTuple):
    """How one variable is turned into numbers: itself, and whether it has each of its commonest values."""

    is_number: bool
    levels: Array
    has_spread: bool
    """Whether the size of its residual is a feature too."""
    centre: float
    scale: float

    @classmethod
    def of(cls, values: Array, is_text: bool, weights: Array | None = None) -> "Features":
        factor = Factor.of(values, weights=weights)
        count, levels = len(factor.counts), np.empty(len(factor.counts))
        levels[factor.ids] = values
        is_discrete = is_text or count <= FEW_LEVELS
        wanted = min(2 * _INDICATORS if is_text else _INDICATORS, count - 2 + is_text) if is_discrete else 0
        commonest = levels[np.argsort(-factor.counts, kind="stable")[: max(wanted, is_text)]]
        return cls(not is_text, commonest, not is_discrete, *_centre_and_scale(values))

    def __call__(self, values: Array) -> Array:
        number = [(values - self.centre) / self.scale] * self.is_number
        return np.column_stack([*number, *(values == level for level in self.levels)]).astype(float)


class Side(NamedTuple):
    """Rows by features."""

    residuals: Array
    last_gains: Array
    """What the last third of the basis explained. It shows the size of what a larger basis might still find."""


class Residuals(NamedTuple):
    left: Side
    right: Side
    cells: Factor
    freedom: Array
    """For each row, the share of its variance that the fit has left in it."""
    regressors: list[Factor]
    """The levels of each condition that could not be matched."""


def condensed(cases: Cases) -> Cases:
    """Rows that are alike get the same residuals if all conditions can be matched, so one then stands for the rest."""
    merged = cases.merged()
    return cases if _matched(merged).fitted else merged


def residuals(cases: Cases, left: Features, right: Features) -> Residuals:
    """The first two columns, given the others. The two halves share no fit, so they stay independent."""
    cells, matched, fitted = _matched(cases)
    freedom = 1 - 1 / cells.counts[cells.ids]
    features = [(own(column), own.has_spread) for own, column in zip((left, right), cases.columns, strict=False)]
    if not fitted:
        sides = [_Fit([cells]).side(*each) for each in features]
        return Residuals(sides[0], sides[1], cells, freedom.clip(0.01), [])
    sides = [Side(*np.zeros((2, len(values), values.shape[1] + spread))) for values, spread in features]
    numbers = [each.values for each in fitted if not each.is_text]
    discrete = [*matched, *(each for each in fitted if each.is_text)]
    codes = np.column_stack([*(Features.of(c.values, c.is_text)(c.values) for c in discrete), cases.steps])
    # Each category gets a mean of its own. So does each value of a number that repeats enough to be a code.
    repeated = [each for each in fitted if each.is_text or 2 < len(each.levels.counts) < len(freedom) / 4]
    for rows in _fits(cases):
        levels = ((Factor.of(each.levels.ids[rows]), each.is_text) for each in repeated)
        fit = _Fit([Factor.of(cells.ids[rows]), *(f for f, text in levels if text or len(f.counts) < len(rows) / 4)])
        freedom[rows] *= fit.regress_on([column[rows] for column in numbers], list(codes[rows].T))
        for side, (values, spread) in zip(sides, features, strict=True):
            side.residuals[rows], side.last_gains[rows] = fit.side(values[rows], spread)
    return Residuals(sides[0], sides[1], cells, freedom.clip(0.01), [each.levels for each in fitted])


class _Condition(NamedTuple):
    values: Array
    is_text: bool
    levels: Factor


class _Matching(NamedTuple):
    cells: Factor
    matched: list[_Condition]
    fitted: list[_Condition]


def _matched(cases: Cases) -> _Matching:
    """The cells match as many conditions as leave enough rows to compare."""
    pairs = zip(cases.columns[2:], cases.is_text[2:], strict=True)
    conditions = (_Condition(values, is_text, Factor.of(values)) for values, is_text in pairs)
    discrete, rest, size = list[_Condition](), list[_Condition](), cases.counts.sum()
    for each in sorted(conditions, key=lambda each: (not each.is_text, len(each.levels.counts))):
        is_discrete = len(each.levels.counts) <= FEW_LEVELS or not (each.values % 1).any()
        (discrete if is_discrete else rest).append(each)
    while True:
        cells = Factor.of(cases.halves, cases.steps, *(each.levels.ids for each in discrete), weights=cases.counts)
        if not discrete or size - len(cells.counts) >= min(size / 3, _ENOUGH_MATCHES):
            return _Matching(cells, discrete, rest)
        rest.append(discrete.pop())


class _Fit:
    """Least squares, with a mean for each group of some factors."""

    def __init__(self, factors: list[Factor]) -> None:
        self.factors = factors
        self._basis, self._whitening = np.zeros((len(factors[0].ids), 0)), np.zeros((0, 0))
        self._plain = 0

    def regress_on(self, numbers: Sequence[Array], others: Sequence[Array]) -> float:
        """Returns the share of the degrees of freedom that is left."""
        free = len(self.factors[0].ids) - len(self.factors[0].counts)
        room = max(len(numbers), int(min(free / 3, 2 * free**0.5, _MAX_BASIS + len(numbers))))
        if columns := list(islice(_basis(_standard(numbers), _standard(others)), room)):
            self._basis = self._centred(np.array(columns).T)
            gram = self._basis.T @ self._basis
            # The ridge is just enough to silence a column that the earlier ones already span.
            gram[np.diag_indices_from(gram)] += _RIDGE * (np.diag(gram) + 1)
            self._whitening = np.linalg.inv(np.linalg.cholesky(gram))
            self._plain = max(len(numbers), 2 * len(columns) // 3)
        return 1 - (len(columns) + sum(len(factor.counts) - 1 for factor in self.factors[1:])) / max(free, 1)

    def side(self, features: Array, with_spread: bool) -> Side:
        side = self._unexplained(features)
        if with_spread:
            return Side(*map(np.hstack, zip(side, self._unexplained(np.abs(side.residuals[:, :1])), strict=True)))
        return side

    def _unexplained(self, matrix: Array) -> Side:
        matrix, whitening, last = self._centred(matrix), self._whitening, slice(self._plain, None)
        gains = whitening @ (self._basis.T @ matrix)
        matrix -= self._basis @ (whitening.T @ gains)
        matrix[np.abs(matrix) < _ROUNDING] = 0
        return Side(matrix, self._basis @ (whitening[last].T @ gains[last]))

    def _centred(self, matrix: Array) -> Array:
        matrix = np.array(matrix, order="C")
        for factor in self.factors * (_SWEEPS if self.factors[1:] else 1):
            matrix -= factor.means(matrix)
        return matrix


def _fits(cases: Cases) -> Iterator[Array]:
    """The rows of each regression: one half, in a run of steps."""
    steps = Factor.of(cases.steps)
    count = min(_MAX_FITS, max(1, len(steps.ids) // (2 * _ROWS_PER_FIT)))
    parts = Factor.of(steps.ids * count // len(steps.counts), cases.halves)
    return (np.flatnonzero(parts.ids == part) for part in range(len(parts.counts)))


def _basis(numbers: list[Array], others: list[Array]) -> Iterator[Array]:
    """Functions of the conditions, from the plainest on: lines, products, bends, and then random ridges without end."""
    if not numbers:
        return
    yield from numbers
    curved = [x for x in numbers if ((x > x.min()) & (x < x.max())).any()]
    yield from (x * x for x in curved)
    yield from (x * other for other in others for x in numbers)
    yield from (x * y for x, y in combinations(numbers, 2))
    for knots in np.quantile(curved, (0.5, 0.2, 0.8, 0.05, 0.95, 0.35, 0.65), axis=1) if curved else ():
        yield from (np.abs(x - knot) for x, knot in zip(curved, knots, strict=True))
    random, inputs = np.random.default_rng(0), [*numbers, *others]
    while True:
        # Each ridge reads one of the numbers, and up to two more conditions.
        line = numbers[int(random.random() * len(numbers))]
        for _ in range(int(random.random() * 3)):
            line = line + random.normal() * inputs[int(random.random() * len(inputs))]
        yield np.abs(line - line[int(random.random() * len(line))])


def _standard(columns: Sequence[Array]) -> list[Array]:
    scaled = ((column, *_centre_and_scale(column)) for column in columns if column.min() < column.max())
    return [(column - centre) / scale for column, centre, scale in scaled]


def _centre_and_scale(values: Array) -> tuple[float, float]:
    largest = float(np.abs(values).max()) or 1  # Squares of huge values would overflow.
    return float((values / largest).mean()) * largest, float((values / largest).std()) * largest or 1
