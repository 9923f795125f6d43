"""Takes out of some variables whatever a set of others predicts. One regression serves them all.

Discrete conditions are matched exactly. The rest are regressed on, in a basis that grows with the number of rows.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import combinations, islice
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array, normal_scores
from ..model.terms import Term
from .factors import FEW_LEVELS, Grouping
from .features import Columns, encoded, standardised
from .sample import Cases, TestedRows

MOST_KEPT: Final = 50_000
"""Up to this many rows, fits are kept for a second use. Past it, only one is in memory at a time."""
_SMALLEST_GROUPS: Final = 2
"""Rows in a group, on average, below which nothing can be learned about it."""
_ENOUGH_MATCHES: Final = 1_000
_MAX_BASIS: Final = 150
_MOST_IN_TRIPLES: Final = 5
"""The products of three among more numbers would leave no room for bends."""
_ROWS_PER_FIT: Final = 1_000
_MAX_FITS: Final = 8
_SWEEPS: Final = 10
_RIDGE: Final = 1e-10
_ROUNDING: Final = 1e-6


class Residuals(NamedTuple):
    """The features of some terms, as columns."""

    owners: Array
    """For each column, the number of its term."""
    features: Array
    """The first columns are the residuals of these. The rest are those of the continuous ones' sizes."""
    residuals: Array
    variances: Array
    """By cell."""

    def of(self, owner: int) -> "Residuals":
        columns = np.flatnonzero(self.owners == owner)
        return Residuals(*(part.take(columns[columns < part.shape[-1]], axis=-1) for part in self))

    @property
    def varies(self) -> Array:
        """By term and cell."""
        return Grouping(self.owners).sums(self.variances.T) > 0

    def before_the_fit(self) -> Array:
        """For one term, what each column is the residual of."""
        sizes = len(self.owners) - self.features.shape[1]
        return np.hstack([self.features, np.abs(self.residuals[:, :sizes])])


class Covariate(NamedTuple):
    term: Term
    values: Array
    is_text: bool
    levels: Grouping

    @classmethod
    def of(cls, term: Term, values: Array, texts: Collection[str]) -> "Covariate":
        return cls(term, values, term.name in texts, Grouping.of(values))


class Partialling:
    """On conditions that may differ between steps. Each variant is fitted alone, and their rows laid end to end."""

    def __init__(self, sample: TestedRows, variants: list[Cases]) -> None:
        self.sample = sample
        self.rows, self.steps, self.units, self.halves = map(
            np.concatenate, zip(*((c.rows, c.steps, c.units, c.halves) for c in variants), strict=True)
        )
        self.conditions = _conditions(variants, sample.texts)
        self.cells = np.zeros_like(self.rows)
        """Rows in one cell have the same half, step and matched conditions."""
        self.strata = np.full(len(self.rows), -1)
        """Rows in one stratum have the same matched conditions. It is -1 where no others were regressed on."""
        self.regressors: list[Term] = []
        """The conditions that could not be matched."""
        self.freedom = np.empty(len(self.rows))
        """For each row, the share of its variance that the fit leaves in it. It is set when the fits are made."""
        self._variants: list[tuple[slice, Cases, _Matching]] = []
        self._kept: list[tuple[Array | slice, _Fit]] = []
        start = 0
        for cases in variants:
            own = slice(start, start + len(cases.rows))
            matching = _matched(cases, sample.texts)
            self._variants.append((own, cases, matching))
            self.cells[own] = matching.cells.ids + (self.cells.max() + 1 if start else 0)
            if matching.fitted:
                self.regressors += (each.term for each in matching.fitted if each.term not in self.regressors)
                matched = (each.levels.ids for each in matching.matched)
                self.strata[own] = start + Grouping.of(0 * cases.steps, *matched).ids
            start = own.stop

    def residuals(self, *sides: Sequence[Term]) -> list[Residuals]:
        """The terms of a side have values on the same rows."""
        found = [
            _Unexplained(self.sample.features.of(terms, self.sample.places(terms[0], self.rows))) for terms in sides
        ]
        if not self._kept and len(self.rows) <= MOST_KEPT:
            self._kept = list(self._fitted())
        for rows, fit in self._kept or self._fitted():
            for side in found:
                side.remove(fit, rows)
        by_cell = Grouping(self.cells)
        return [Residuals(each.owners, each.features, each.matrix, by_cell.means(each.matrix**2)) for each in found]

    @cached_property
    def groupings(self) -> list[Array]:
        """Of the rows: by the step, by each condition, and by all the conditions together."""
        conditions = [each.levels.binned() for each in self.conditions.values()]
        groupings = [Grouping.of(self.steps).binned(), *conditions]
        if conditions[1:] and len((together := Grouping.of(*conditions)).counts) * _SMALLEST_GROUPS < len(together.ids):
            groupings.append(together.ids)
        return groupings

    @cached_property
    def scores(self) -> Array:
        """The regressors as normal scores, so that distances do not depend on a variable's units or skew."""
        levels = (self.conditions[term].levels for term in self.regressors)
        return np.column_stack([normal_scores(each.counts)[each.ids] for each in levels])

    def _fitted(self) -> Iterator[tuple[Array | slice, "_Fit"]]:
        for own, cases, matching in self._variants:
            within = 1 - 1 / matching.cells.counts[matching.cells.ids]
            if matching.fitted:
                for part, fit in _fits(cases, matching):
                    within[part] *= fit.freedom
                    yield own.start + part, fit
            else:
                yield own, _Fit([matching.cells])
            self.freedom[own] = within.clip(0.01)


def _conditions(variants: list[Cases], texts: Collection[str]) -> dict[Term, Covariate]:
    """Where a condition does not apply, it has a level of its own."""
    terms = dict.fromkeys(term for cases in variants for term in cases.conditions)
    lowest = {term: min(c.conditions[term].min() for c in variants if term in c.conditions) for term in terms}
    return {
        term: Covariate.of(
            term, np.concatenate([c.conditions.get(term, np.full(len(c.rows), low - 1)) for c in variants]), texts
        )
        for term, low in lowest.items()
    }


class _Unexplained:
    """The features of some terms, and after them the sizes of the continuous ones' residuals."""

    def __init__(self, columns: Columns) -> None:
        self.features = columns.matrix
        self._spread = np.flatnonzero(columns.is_continuous)
        self.owners = np.concatenate([columns.owners, columns.owners[self._spread]])
        self.matrix = np.empty((len(self.features), len(self.owners)))

    def remove(self, fit: "_Fit", rows: Array | slice) -> None:
        width = self.features.shape[1]
        self.matrix[rows, :width] = plain = fit.residuals(self.features[rows])
        if len(self._spread):
            self.matrix[rows, width:] = fit.residuals(np.abs(plain.take(self._spread, axis=1)))


class _Matching(NamedTuple):
    cells: Grouping
    matched: list[Covariate]
    fitted: list[Covariate]


def _matched(cases: Cases, texts: Collection[str]) -> _Matching:
    """The cells match as many conditions as leave enough rows to compare."""
    conditions = (Covariate.of(term, values, texts) for term, values in cases.conditions.items())
    discrete = list[Covariate]()
    rest = list[Covariate]()
    size = len(cases.rows)
    for each in sorted(conditions, key=lambda each: (not each.is_text, len(each.levels.counts))):
        is_discrete = len(each.levels.counts) <= FEW_LEVELS or (each.values == np.floor(each.values)).all()
        (discrete if is_discrete else rest).append(each)
    while True:
        cells = Grouping.of(cases.halves, cases.steps, *(each.levels.ids for each in discrete))
        if not discrete or size - len(cells.counts) >= min(size / 3, _ENOUGH_MATCHES):
            return _Matching(cells, discrete, rest)
        rest.append(discrete.pop())


class _Fit:
    """Least squares, with a mean for each group of some factors."""

    def __init__(self, factors: list[Grouping], numbers: Sequence[Array] = (), others: Sequence[Array] = ()) -> None:
        self.factors = factors
        free = len(factors[0].ids) - len(factors[0].counts)
        room = max(len(numbers), int(min(free / 3, 2 * free**0.5, _MAX_BASIS + len(numbers))))
        columns = list(islice(_basis(_standard(numbers), _standard(others)), room))
        self.freedom = 1 - (len(columns) + sum(len(factor.counts) - 1 for factor in factors[1:])) / max(free, 1)
        """The share of the degrees of freedom within cells that is left."""
        self._basis = self._centred(np.array(columns).T) if columns else None
        if self._basis is not None:
            gram = self._basis.T @ self._basis
            # The ridge is just enough to silence a column that the earlier ones already span.
            gram[np.diag_indices_from(gram)] += _RIDGE * (np.diag(gram) + 1)
            self._whitening = np.linalg.inv(np.linalg.cholesky(gram))

    def residuals(self, matrix: Array) -> Array:
        matrix = self._centred(matrix)
        if self._basis is not None:
            matrix -= self._basis @ (self._whitening.T @ (self._whitening @ (self._basis.T @ matrix)))
        matrix *= np.abs(matrix) >= _ROUNDING
        return matrix

    def _centred(self, matrix: Array) -> Array:
        matrix = np.array(matrix, order="C")
        for factor in self.factors * (_SWEEPS if self.factors[1:] else 1):
            matrix -= factor.means(matrix).take(factor.ids, axis=0)
        return matrix


def _fits(cases: Cases, matching: _Matching) -> Iterator[tuple[Array, _Fit]]:
    """Each regression with its rows: one half, in a run of steps. The halves share no fit, so they stay independent."""
    cells, matched, fitted = matching
    numbers = [each.values for each in fitted if not each.is_text]
    discrete = [*matched, *(each for each in fitted if each.is_text)]
    codes = [*(code for c in discrete for code in encoded(c.values, c.is_text)[0]), cases.steps]
    # Each category gets a mean of its own. So does each value of a number that repeats enough to be a code.
    repeated = [each for each in fitted if each.is_text or 2 < len(each.levels.counts) < len(cases.rows) / 4]
    steps = Grouping.of(cases.steps)
    count = min(_MAX_FITS, max(1, len(steps.ids) // (2 * _ROWS_PER_FIT)))
    parts = Grouping.of(steps.ids * count // len(steps.counts), cases.halves)
    for part in range(len(parts.counts)):
        rows = np.flatnonzero(parts.ids == part)
        levels = ((Grouping.of(each.levels.ids[rows]), each.is_text) for each in repeated)
        factors = [Grouping.of(cells.ids[rows]), *(f for f, text in levels if text or len(f.counts) < len(rows) / 4)]
        yield rows, _Fit(factors, [column[rows] for column in numbers], [column[rows] for column in codes])


def _basis(numbers: list[Array], others: list[Array]) -> Iterator[Array]:
    """Functions of the conditions, from the plainest on: lines, products, bends, and then random ridges without end."""
    if not numbers:
        return
    yield from numbers
    curved = [x for x in numbers if ((x > x.min()) & (x < x.max())).any()]
    yield from (x * x for x in curved)
    yield from (x * other for other in others for x in numbers)
    yield from (x * y for x, y in combinations(numbers, 2))
    if len(numbers) <= _MOST_IN_TRIPLES:
        yield from (x * y * z for x, y, z in combinations(numbers, 3))
    for knots in np.quantile(curved, (0.5, 0.2, 0.8, 0.05, 0.95, 0.35, 0.65), axis=1) if curved else ():
        yield from (np.abs(x - knot) for x, knot in zip(curved, knots, strict=True))
    random = np.random.default_rng(0)
    inputs = [*numbers, *others]
    while True:
        # Each ridge reads one of the numbers, and up to two more conditions.
        line = numbers[int(random.random() * len(numbers))]
        for _ in range(int(random.random() * 3)):
            line = line + random.normal() * inputs[int(random.random() * len(inputs))]
        yield np.abs(line - line[int(random.random() * len(line))])


def _standard(columns: Sequence[Array]) -> list[Array]:
    return [standardised(column) for column in columns if column.min() < column.max()]
