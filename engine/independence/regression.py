"""Takes out of a variable whatever some conditions predict.

Discrete conditions are matched exactly, as far as the rows allow. The rest are regressed on, with bends and products.
"""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, combinations, islice, product
from typing import Final, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from ..arrays import Array, grouped
from ..model.terms import Term
from .claims import Given
from .sample import Sample
from .variables import Variable, priors

_ROWS_PER_CELL: Final = 8
_ROWS_PER_FIT: Final = 1_000
_MOST_FITS: Final = 8
_PLAIN_COLUMNS: Final = 100
_MOST_COLUMNS: Final = 300
_MOST_NUMBERS: Final = 20_000_000
"""In the basis of one fit. It bounds the memory."""
MOST_IN_TRIPLES: Final = 5
_MOST_IN_LATE_TRIPLES: Final = 10
"""A thorough fit tries these after its bends."""
_MOST_RIDGES: Final = 30
"""Times the square of the number of fitted conditions."""
_COMMONEST: Final = 3
"""So many values of a category enter products."""
_SWEEPS: Final = 5
_RIDGE: Final = 1e-10
_ROUNDING: Final = 1e-6


class Condition(NamedTuple):
    variable: Variable
    places: Array
    """Where it is in the sample, for each row."""

    @property
    def levels(self) -> Array:
        return self.variable.levels.take(self.places)

    def lines(self, most: int | None = None) -> Array:
        return self.variable.lines[:most].take(self.places, axis=1)

    def take(self, rows: Array) -> "Condition":
        return Condition(self.variable, self.places.take(rows))


class Residuals(NamedTuple):
    """Of the features of one variable, each as a row."""

    values: Array
    before: Array
    """What each is the residual of."""
    priors: Array
    bent: Array
    """By feature, its coordinates along the bends and products of the conditions. The spread has none."""


class Regression:
    """On the rows that show `ends` and the conditions. Steps with different conditions get different fits.

    A thorough one fills the room that its rows leave with random ridges, which come close to any shape.
    """

    def __init__(self, sample: Sample, ends: Sequence[Term], given: Given, is_thorough: bool) -> None:
        self.sample = sample
        self.terms = tuple(dict.fromkeys(chain(*given)))
        self._fits = [
            _Fit(sample, rows, terms, is_thorough)
            for terms, steps in given.items()
            for rows in _runs(sample, sample.rows((*ends, *terms), steps), terms)
        ]
        self.rows = self._joined([fit.rows for fit in self._fits])
        self._cuts = np.cumsum([0, *(len(fit.rows) for fit in self._fits)])
        self.regressors = [term for term in self.terms if any(term in fit.fitted for fit in self._fits)]
        """The conditions that could not be matched."""
        self._effects: dict[Term, Residuals] = {}

    @cached_property
    def units(self) -> Array:
        return self.sample.units.take(self.rows)

    @cached_property
    def unit_sizes(self) -> Array:
        return np.bincount(self.units)

    @cached_property
    def effective_units(self) -> float:
        """Kish's count, which is lower where their sizes differ."""
        return float(len(self.rows) ** 2 / (self.unit_sizes @ self.unit_sizes))

    @cached_property
    def freedom(self) -> Array:
        """For each row, the share of its variance that the fit leaves in it."""
        return self._joined([fit.freedom() for fit in self._fits])

    @cached_property
    def has_unlike_steps(self) -> bool:
        """Whether its rows come from steps that may follow different laws."""
        return self.sample.keeps_steps_apart and bool(np.ptp(self.sample.steps.take(self.rows)))

    @cached_property
    def modifiers(self) -> Array:
        """The conditions and the step, centred. The sign of a dependence may turn on any of them."""
        lines = [self.across(term, self.sample.variables[term.name].lines[:_COMMONEST]) for term in self.terms]
        steps = self.sample.steps.take(self.rows)
        if self.has_unlike_steps:
            lines.append(steps[None] / steps.std())
        stacked = np.vstack(lines) if lines else np.zeros((0, len(steps)))
        return np.asarray(stacked - stacked.mean(axis=1, keepdims=True))

    @cached_property
    def strata(self) -> Array:
        """Rows of one stratum have the same conditions, and the same values of those that are matched.

        It is -1 where all of them are.
        """
        firsts = {fit.terms: first for fit, first in zip(self._fits[::-1], self._cuts[-2::-1], strict=True)}
        return self._joined([np.where(bool(fit.fitted), firsts[fit.terms] + fit.strata(), -1) for fit in self._fits])

    @cached_property
    def scores(self) -> Array:
        """By row and regressor."""
        return np.column_stack([self.across(term, self.sample.variables[term.name].scores) for term in self.regressors])

    def places(self, term: Term) -> Array:
        """Where the term is in the sample, for each row."""
        return self.sample.places(term).take(self.rows)

    def across(self, term: Term, by_row: Array) -> Array:
        """A condition's values on the rows, and 0 where it does not apply."""
        values = by_row.take(self.places(term), axis=-1)
        for fit, start, stop in self._parts():
            if term not in fit.terms:
                values[..., start:stop] = 0
        return values

    def cell_means(self, matrix: Array) -> Array:
        return self._joined([fit.cell_means(matrix[:, start:stop]) for fit, start, stop in self._parts()])

    def of_cause(self, term: Term) -> Residuals:
        variable = self.sample.variables[term.name]
        features = variable.features.take(self.places(term), axis=1)
        values, bent = self._residuals(features)
        return Residuals(values, features, priors(len(values), variable.is_text), bent)

    def of_effect(self, term: Term) -> Residuals:
        """The last one is kept."""
        if term not in self._effects:
            self._effects = {term: self._of_effect(term)}
        return self._effects[term]

    def _of_effect(self, term: Term) -> Residuals:
        """A number's last feature is the size of its residual, which shows a change of spread."""
        variable = self.sample.variables[term.name]
        features = variable.responses.take(self.places(term), axis=1)
        values, bent = self._residuals(features)
        if variable.has_spread:
            features = np.vstack([features, np.abs(values[-1:])])
            values = np.vstack([values, self._residuals(features[-1:])[0]])
        return Residuals(values, features, priors(len(values), variable.is_text), bent)

    def curvature(self, residuals: Residuals) -> float:
        """A z-score for the bends and products of the conditions explaining more of a feature than their lines do."""
        values, bent = residuals.values[: len(residuals.bent)], residuals.bent
        chance, columns = np.einsum("ij,ij->i", values, values) / self.freedom.sum(), max(1, bent.shape[1])
        return float((np.square(bent).sum(axis=1) / chance.clip(1e-300) - columns).max() / np.sqrt(2 * columns))

    def _residuals(self, matrix: Array) -> tuple[Array, Array]:
        values, bent = zip(*(fit.residuals(matrix[:, start:stop]) for fit, start, stop in self._parts()), strict=True)
        return self._joined(list(values)), self._joined(list(bent))

    def _parts(self) -> Iterator[tuple["_Fit", int, int]]:
        return zip(self._fits, self._cuts[:-1], self._cuts[1:], strict=True)

    @staticmethod
    def _joined(parts: list[Array]) -> Array:
        return parts[0] if len(parts) == 1 else np.concatenate(parts or [np.zeros(0, int)], axis=-1)


def _runs(sample: Sample, rows: Array, terms: Sequence[Term]) -> list[Array]:
    """Where steps may differ, and the rows allow it, runs of them are fitted apart."""
    count = min(_MOST_FITS, len(rows) // _ROWS_PER_FIT) if sample.keeps_steps_apart and terms else 1
    if count <= 1:
        return [rows] if len(rows) > 2 else []
    steps = sample.steps.take(rows)
    runs = (np.cumsum(counts := np.bincount(steps)) - counts)[steps] * count // len(rows)
    return [run for run in (rows[runs == number] for number in range(count)) if len(run) > 2]


class _Fit:
    """Least squares, with a mean for each cell of the matched conditions. The rows are sorted by cell."""

    def __init__(self, sample: Sample, rows: Array, terms: tuple[Term, ...], is_thorough: bool) -> None:
        self.terms = terms
        conditions = {term: Condition(sample.variables[term.name], sample.places(term).take(rows)) for term in terms}
        steps = sample.steps.take(rows) if sample.keeps_steps_apart else np.zeros(len(rows), int)
        cells, self._matched = _cells(steps, conditions)
        self._counts = np.bincount(cells)
        self._starts = np.cumsum(self._counts) - self._counts
        if len(self._counts) > 1:
            order = np.argsort(cells.astype(np.min_scalar_type(len(self._counts))), kind="stable")
            rows, steps = rows.take(order), steps.take(order)
            conditions = {term: each.take(order) for term, each in conditions.items()}
        self.rows, self._conditions = rows, conditions
        self.fitted = [term for term in terms if term not in self._matched]
        fitted = [conditions[term] for term in self.fitted]
        codes = (grouped([each.levels], len(rows)).ids for each in fitted if each.variable.may_be_code)
        self._codes = [(ids, np.bincount(ids)) for ids in codes if ids.max() < len(rows) / 2]
        """Each value of these has a mean of its own, beside that of the cell."""
        self._free = len(rows) - len(self._counts)
        self._used = sum(len(counts) - 1 for _, counts in self._codes)
        self._bends = 0
        self._basis: Array | None = None
        if fitted:
            others = [line for term in self._matched for line in conditions[term].lines(_COMMONEST)]
            if np.ptp(steps):
                others.append((steps - steps.mean()) / steps.std())
            self._regress(fitted, others, is_thorough)

    def residuals(self, matrix: Array) -> tuple[Array, Array]:
        """Also, the coordinates along the bends."""
        matrix, bent = self._centred(matrix), np.zeros((len(matrix), 0))
        if self._basis is not None:
            along = matrix @ self._basis.T @ self._whitening.T
            matrix -= along @ self._whitening @ self._basis
            bent = along[:, len(self._basis) - self._bends :]
        matrix *= np.abs(matrix) >= _ROUNDING
        return matrix, bent

    def cell_means(self, matrix: Array) -> Array:
        means = np.add.reduceat(matrix, self._starts, axis=1) / self._counts
        return np.repeat(means, self._counts, axis=1)

    def freedom(self) -> Array:
        within = (1 - 1 / self._counts) * (1 - self._used / max(self._free, 1))
        return np.repeat(within.clip(0.01), self._counts)

    def strata(self) -> Array:
        return grouped([self._conditions[term].levels for term in self._matched], len(self.rows)).ids

    def _regress(self, fitted: list[Condition], others: list[Array], is_thorough: bool) -> None:
        lines = [each.lines() for each in fitted]
        free = max(0, self._free - self._used)
        room = min(
            free / 3, 3 * free**0.5, _MOST_COLUMNS if is_thorough else _PLAIN_COLUMNS, _MOST_NUMBERS / len(self.rows)
        ) - sum(map(len, lines))
        firsts = [line[0] for line in lines]
        triples = _triples(firsts) if MOST_IN_TRIPLES < len(lines) <= _MOST_IN_LATE_TRIPLES else ()
        more = chain(triples, _ridges(firsts, others)) if is_thorough else ()
        bends = list(islice(chain(_bends(fitted, lines, others), more), max(0, int(room))))
        self._basis = self._centred(np.array([*chain(*lines), *bends]))
        self._bends = len(bends)
        self._used += len(self._basis)
        gram = self._basis @ self._basis.T
        # The ridge is just enough to silence a column that the earlier ones already span.
        gram.flat[:: len(gram) + 1] += _RIDGE * (gram.diagonal() + 1)
        self._whitening = dtrtri(dpotrf(gram, lower=1)[0], lower=1)[0]

    def _centred(self, matrix: Array) -> Array:
        if len(self._counts) == 1:
            matrix = matrix - matrix.mean(axis=1, keepdims=True)
        else:
            matrix = matrix - self.cell_means(matrix)
        for _ in range(_SWEEPS if self._codes else 0):
            for (ids, counts), row in product(self._codes, matrix):
                row -= (np.bincount(ids, row) / counts).take(ids)
            matrix -= self.cell_means(matrix)
        return matrix


def _cells(steps: Array, conditions: dict[Term, Condition]) -> tuple[Array, list[Term]]:
    """Cells of one step and one value of as many discrete conditions as leave rows to compare. Also, those."""
    size = len(steps)
    cells, matched = grouped([steps], size).ids if steps.any() else steps, []
    discrete = (term for term, each in conditions.items() if each.variable.is_discrete)
    for term in sorted(discrete, key=lambda term: conditions[term].variable.count):
        finer, examples = grouped([cells, conditions[term].levels], size)
        if len(examples) * _ROWS_PER_CELL <= size:
            cells = finer
            matched.append(term)
    return cells, matched


def _bends(fitted: list[Condition], lines: list[Array], others: list[Array]) -> Iterator[Array]:
    """Functions of the fitted conditions beyond their lines, from the plainest on."""
    curved = [(line[0], each.variable.knots) for each, line in zip(fitted, lines, strict=True)]
    curved = [(x, knots) for x, knots in curved if len(knots)]
    factors = [line[:_COMMONEST] for line in lines]
    yield from (x * x for x, _ in curved)
    yield from (x * other for other in others for x in chain(*factors))
    yield from (x * y for pair in combinations(factors, 2) for x, y in product(*pair))
    if len(factors) <= MOST_IN_TRIPLES:
        yield from _triples([line[0] for line in lines])
    for place in range(max((len(knots) for _, knots in curved), default=0)):
        yield from (np.abs(x - knots[place]) for x, knots in curved if place < len(knots))
    yield from (np.abs(x - knots[0]) * other for other in others for x, knots in curved)


def _triples(lines: list[Array]) -> Iterator[Array]:
    return (x * y * z for x, y, z in combinations(lines, 3))


def _ridges(lines: list[Array], others: list[Array]) -> Iterator[Array]:
    """Each bends a random sum of one of the lines and up to two more conditions."""
    inputs = [*lines, *others]
    for count in range(_MOST_RIDGES * len(lines) ** 2):
        slopes, knot = _ridge(count)
        line = sum((slope * inputs[int(place * len(inputs))] for slope, place in slopes), lines[count % len(lines)])
        yield np.abs(line - line[int(knot * len(line))])


@cache
def _ridge(number: int) -> tuple[list[tuple[float, float]], float]:
    """The slope and the place of each condition that it adds, and the place of its knot. Places lie between 0 and 1."""
    random = np.random.default_rng(number)
    return [(random.normal(), random.random()) for _ in range(random.integers(3))], random.random()
