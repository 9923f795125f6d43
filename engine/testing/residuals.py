"""Takes out of two variables whatever a set of others predicts.

Discrete conditions are matched exactly. The rest are regressed on, in a basis that grows with the number of rows.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import Final, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..logs.stored import Array
from ..simulation.grouping import grouped
from .sample import Cases

FEW_LEVELS: Final = 12
_INDICATORS: Final = 3
_ENOUGH_MATCHES: Final = 1_000
_MAX_BASIS: Final = 150
_ROWS_PER_FIT: Final = 1_000
_MAX_FITS: Final = 8
_SWEEPS: Final = 10
_ROUNDING: Final = 1e-7


class Residuals(NamedTuple):
    """Rows by features, in the order and number that `features` gave them."""

    left: Array
    right: Array
    cells: "Factor"
    freedom: Array
    """For each row, the share of its variance that the fit has left in it."""
    is_exact: bool


class Factor:
    """Rows, sorted into groups that are numbered from 0."""

    def __init__(self, ids: Array, size: int | None = None) -> None:
        self.ids, self.counts = ids, np.bincount(ids, minlength=size or 0)
        self._members = csr_array((np.ones(len(ids)), ids, np.arange(len(ids) + 1)), (len(ids), len(self.counts))).T

    @classmethod
    def of(cls, *columns: Array) -> "Factor":
        return cls(grouped(columns, len(columns[0])).ids)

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
    def of(cls, values: Array, is_text: bool) -> "Features":
        factor = Factor.of(values)
        count, levels = len(factor.counts), np.empty(len(factor.counts))
        levels[factor.ids] = values
        is_discrete = is_text or count <= FEW_LEVELS
        wanted = min(2 * _INDICATORS if is_text else _INDICATORS, count - 2 + is_text) if is_discrete else 0
        commonest = levels[np.argsort(-factor.counts, kind="stable")[: max(wanted, is_text)]]
        return cls(not is_text, commonest, not is_discrete, *_centre_and_scale(values))

    def __call__(self, values: Array) -> Array:
        number = [(values - self.centre) / self.scale] * self.is_number
        return np.column_stack([*number, *(values == level for level in self.levels)]).astype(float)


def residuals(cases: Cases, left: Features, right: Features) -> Residuals:
    """The first two columns, given the others. The two halves share no fit, so they stay independent."""
    given, size = cases.columns[2:], len(cases.units)
    levels = [Factor.of(column) for column in given]
    is_code = [text or len(f.counts) <= FEW_LEVELS for text, f in zip(cases.is_text[2:], levels, strict=True)]
    matched = [k for k, column in enumerate(given) if is_code[k] or not (column % 1).any()]
    matched.sort(key=lambda k: (not is_code[k], len(levels[k].counts)))
    while True:
        cells = Factor.of(cases.halves, cases.steps, *(levels[k].ids for k in matched))
        if not matched or size - len(cells.counts) >= min(size / 3, _ENOUGH_MATCHES):
            break
        matched.pop()
    fitted = [k for k in range(len(given)) if k not in matched]
    sides = [left(cases.columns[0]), right(cases.columns[1])]
    spreads = [start for start, f in zip((0, sides[0].shape[1]), (left, right), strict=True) if f.has_spread]
    targets = np.column_stack([*sides, np.zeros((size, len(spreads)))])
    freedom = 1 - 1 / cells.counts[cells.ids]
    for rows in _fits(cases) if fitted else [slice(None)]:
        fit = _Fit([Factor.of(cells.ids[rows])] if fitted else [cells])
        if fitted:
            repeated = [Factor.of(levels[k].ids[rows]) for k in fitted if len(levels[k].counts) < size / 4]
            fit.factors += [factor for factor in repeated if len(factor.counts) < len(factor.ids) / 4]
            numbers = [given[k][rows] for k in fitted if not cases.is_text[2 + k]]
            codes = [
                Features.of(given[k][rows], cases.is_text[2 + k])(given[k][rows])
                for k in range(len(given))
                if k in matched or cases.is_text[2 + k]
            ]
            freedom[rows] *= fit.regress_on(numbers, [*(c for code in codes for c in code.T), cases.steps[rows]])
        part = fit.unexplained(targets[rows])
        if spreads:
            part[:, -len(spreads) :] = fit.unexplained(np.abs(part[:, spreads]))
        targets[rows] = np.where(np.abs(part) < _ROUNDING, 0, part)
    first, both = sides[0].shape[1], sides[0].shape[1] + sides[1].shape[1]
    return Residuals(
        targets[:, [*range(first), *[both] * left.has_spread]],
        targets[:, [*range(first, both), *[-1] * right.has_spread]],
        cells,
        np.maximum(freedom, 0.01),
        not fitted,
    )


class _Fit:
    """Least squares, with a mean for each group of some factors."""

    def __init__(self, factors: list[Factor]) -> None:
        self.factors = factors
        self._basis: Array | None = None

    def regress_on(self, numbers: Sequence[Array], others: Sequence[Array]) -> float:
        """Returns the share of the degrees of freedom that is left."""
        free = len(self.factors[0].ids) - len(self.factors[0].counts)
        room = int(min(free / 3, 2 * free**0.5, max(_MAX_BASIS, 4 * len(numbers))))
        rank = sum(len(factor.counts) - 1 for factor in self.factors[1:])
        if columns := list(islice(_basis(_standard(numbers), _standard(others)), room)):
            basis = self._centred(np.column_stack(columns))
            basis /= np.maximum(np.linalg.norm(basis, axis=0), _ROUNDING**0.5)
            sizes, directions = np.linalg.eigh(basis.T @ basis)
            kept = sizes > _ROUNDING
            self._basis = basis @ (directions[:, kept] / np.sqrt(sizes[kept]))
            rank += int(kept.sum())
        return 1 - rank / max(free, 1)

    def unexplained(self, matrix: Array) -> Array:
        matrix = self._centred(matrix)
        return matrix if self._basis is None else np.asarray(matrix - self._basis @ (self._basis.T @ matrix))

    def _centred(self, matrix: Array) -> Array:
        for factor in self.factors * (_SWEEPS if self.factors[1:] else 1):
            matrix = matrix - factor.means(matrix)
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
    yield from (x * x for x in numbers)
    yield from (x * other for other in others for x in numbers)
    yield from (x * y for x, y in combinations(numbers, 2))
    for quantile in (0.5, 0.2, 0.8, 0.05, 0.95, 0.35, 0.65):
        yield from (np.abs(x - np.quantile(x, quantile)) for x in numbers)
    random, inputs = np.random.default_rng(0), np.column_stack([*numbers, *others])
    while True:
        # Each ridge reads one of the numbers, and up to two more conditions.
        chosen = [random.integers(len(numbers)), *random.integers(inputs.shape[1], size=random.integers(3))]
        line = inputs[:, chosen] @ random.normal(size=len(chosen))
        yield np.abs(line - random.choice(line))


def _standard(columns: Sequence[Array]) -> list[Array]:
    scaled = ((column, *_centre_and_scale(column)) for column in columns if column.min() < column.max())
    return [(column - centre) / scale for column, centre, scale in scaled]


def _centre_and_scale(values: Array) -> tuple[float, float]:
    largest = float(np.abs(values).max()) or 1  # Squares of huge values would overflow.
    return float((values / largest).mean()) * largest, float((values / largest).std()) * largest or 1
