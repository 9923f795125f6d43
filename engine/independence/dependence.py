"""Tests claims of independence that share their conditions, with episodes as the independent units.

The statistic is Shah and Peters' generalised covariance measure: the product of two residuals has mean 0 under the
claim, and so has that product times any function of the conditions. Such a function is learned on one half and tried
on the other, which finds a dependence whose sign differs from one state, action or step to the next.
"""

from functools import cached_property
from itertools import product
from typing import Final, NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri

from ..arrays import Array, grouped, ratio
from ..model.terms import Term
from .claims import Given
from .factors import Grouping
from .misfit import Misfit
from .residuals import MOST_KEPT, Partialling, Residuals
from .sample import TestedRows
from .shapes import FEW_ROWS, SharedShapes
from .sieve import sifted

LEVEL: Final = 0.05
_WIDE: Final = 12
"""From this many left terms for each right one, they are sifted first."""
EVIDENCE: Final = np.dtype([("log_p", float), ("rows", int), ("is_exact", bool), ("may_be_shape", bool)])
"""`rows` counts those that had another row to be compared with. `is_exact` means that no condition was regressed on.
`may_be_shape` means that the claim would be rejected, but for too few rows to rule out a shared shape.
"""


def evidence(
    sample: TestedRows, lefts: list[Term], rights: list[Term], given: Given, pairs: tuple[Array, Array], notable: float
) -> Array:
    """An `EVIDENCE` for each pair of places in `lefts` and `rights`. The terms of a side have values on the same rows.

    A p above `notable` is given as 1, which spares nearly every true claim all work of its own.
    """
    results = np.zeros((len(lefts), len(rights)), EVIDENCE)
    variants = [sample.cases((lefts[0], rights[0]), conditions, steps) for conditions, steps in given.items()]
    if not (variants := [cases for cases in variants if len(cases.rows) > 2]):
        return results[pairs]
    regression = Partialling(sample, variants)
    kept = np.arange(len(lefts))
    results["is_exact"] = not regression.regressors
    if len(lefts) >= _WIDE * len(rights) and len(regression.rows) <= MOST_KEPT:
        (right,) = regression.residuals(rights)
        is_kept, varies = sifted(sample, lefts, regression, right, notable)
        results["rows"] = _rows_compared(regression, varies, right.varies)
        if not len(kept := kept[is_kept]):
            return results[pairs]
        (left,) = regression.residuals([lefts[n] for n in kept])
    else:
        left, right = regression.residuals(lefts, rights)
    results["rows"][kept] = _rows_compared(regression, left.varies, right.varies)
    products = _Products(regression, left, right)
    is_claimed = np.zeros(results.shape, bool)
    is_claimed[pairs] = True
    # The gauge of misfit keeps its work on one right term, so those come in order.
    for other, one in np.argwhere((products.suspects(notable) & is_claimed[kept]).T):
        pair = kept[one], other
        results["log_p"][pair], results["may_be_shape"][pair] = products.log_p(one, other, notable)
    return results[pairs]


def holm(log_ps: Array) -> Array:
    """The p-values, adjusted so that the chance of any false rejection is at most the level."""
    order = np.argsort(log_ps, kind="stable")
    adjusted = np.empty(len(log_ps))
    adjusted[order] = np.maximum.accumulate(np.exp(log_ps)[order] * np.arange(len(log_ps), 0, -1))
    return np.minimum(adjusted, 1)


def _rows_compared(regression: Partialling, left: Array, right: Array) -> Array:
    """By left and right term, from whether each varies in each cell."""
    return np.asarray((left * np.bincount(regression.cells).astype(float)) @ right.T)


class _Pattern(NamedTuple):
    """How the products differ between groups of rows. Arrays are by half, maybe group, left column and right column."""

    sums: Array
    floors: Array
    """Their variances if rows were independent. Without this, rare events that never meet would look like evidence."""
    excess: Array
    """A z-score for the groups' means not all being 0."""
    effects: Array
    """The posterior mean of each group, under a normal prior whose variance is fitted by moments."""

    @classmethod
    def of(cls, regression: Partialling, groups: Array, left: Residuals, right: Residuals) -> "_Pattern":
        count = int(groups.max()) + 1
        ids = regression.halves * count + groups
        shape = (2, count, len(left.owners), len(right.owners))
        sums = Grouping(ids, 2 * count).cross_sums(left.residuals, right.residuals).reshape(shape)
        alike, examples = grouped([regression.cells, groups], len(groups))
        cells = regression.cells[examples]
        weights = np.bincount(alike, 1 / regression.freedom)[:, None]
        floors = Grouping(ids[examples], 2 * count).cross_sums(left.variances[cells], right.variances[cells] * weights)
        floors = floors.reshape(shape)
        degrees = np.count_nonzero(floors, axis=1)
        surplus = ratio(sums**2, floors).sum(axis=1) - degrees
        prior = ratio(np.maximum(surplus, 0), floors.sum(axis=1))[:, None]
        return cls(sums, floors, surplus / np.sqrt(np.maximum(degrees, 1)), prior * sums / (1 + prior * floors))

    def tried(self) -> Array:
        """The z-score of each half's effects on the other half, if rows were independent."""
        floors = (self.effects**2 * self.floors[::-1]).sum(axis=1)
        return ratio((self.effects * self.sums[::-1]).sum(axis=1), np.sqrt(floors))


class _Products:
    """Of each left residual with each right one."""

    def __init__(self, regression: Partialling, left: Residuals, right: Residuals) -> None:
        self.regression = regression
        self.left = left
        self.right = right
        excess, tried = [], []
        for groups in regression.groupings:
            pattern = _Pattern.of(regression, groups, left, right)
            excess.append(pattern.excess)
            tried.append(pattern.tried())
        self.excess = np.array(excess)
        """By grouping, half, left column and right column."""
        self.floors = pattern.floors.sum(axis=(0, 1))
        plain = ratio(np.abs(pattern.sums.sum(axis=(0, 1))), np.sqrt(self.floors))
        learned = np.take_along_axis(np.array(tried), self.excess.argmax(axis=0)[None], axis=0)[0]
        self.bounds = np.maximum(plain, learned.max(axis=0))
        """No z-score of a pair of columns exceeds this, since `log_p` only adds to the variances."""

    def suspects(self, notable: float) -> Array:
        """By left and right term, whether p may be notable."""
        is_large = self.bounds > -ndtri(notable / 4)
        return Grouping(self.left.owners).sums(Grouping(self.right.owners).sums(is_large.T).T) > 0

    def log_p(self, one: int, other: int, notable: float) -> tuple[float, bool]:
        """Also, whether only the chance of a shared shape keeps the claim from being rejected."""
        left, right = self.left.of(one), self.right.of(other)
        ones, others, weights, floors = self._tried(
            left, right, np.ix_(self.left.owners == one, self.right.owners == other)
        )
        x, y = left.residuals[:, ones] * weights, right.residuals[:, others]
        totals = np.einsum("ij,ij->j", x, y)
        signs = np.append(np.where(totals[:-2] < 0, -1, 1), [1, 1])
        by_unit = self._units.sums(x * y / np.sqrt(self.regression.freedom)[:, None])
        variances = np.maximum(np.einsum("ij,ij->j", by_unit, by_unit), floors)
        z = ratio(signs * totals, np.sqrt(variances))
        log_ps = _bonferroni(z)

        def could_matter() -> bool:
            """Misfit and shapes are costly to gauge and can only raise p."""
            return bool(self.regression.regressors) and bool(log_ps.min() <= np.log(min(LEVEL, notable)))

        if could_matter():
            biases = self._misfit.biases(signs * x, right.residuals, other, others)
            log_ps = _bonferroni(np.min([bias.corrected(signs * totals, variances) for bias in biases], axis=0))
        log_p = float(log_ps.min())
        if could_matter() and len(x) <= FEW_ROWS:
            lefts, rights = left.before_the_fit()[:, ones], right.before_the_fit()[:, others]
            tried = sorted({0, int(log_ps.argmin())})
            against = [self._shapes.log_p(lefts[:, n], signs[n] * weights[:, n], rights[:, n]) for n in tried]
            # The first product is of the means. If a shape may be all that they share, it gets into the others too.
            is_shape = z[0] > -ndtri(LEVEL / 2) and against[0] > np.log(LEVEL)
            log_p = max(log_p, against[0] if is_shape else against[-1])
        return log_p if log_p <= np.log(notable) else 0, log_ps.min() <= np.log(LEVEL * notable) < log_p

    def _tried(self, left: Residuals, right: Residuals, block: tuple[Array, ...]) -> tuple[Array, Array, Array, Array]:
        """The left column, right column, weights and floor of each plain product, and then of the two learned ones."""
        regression = self.regression
        pairs = list(product(range(len(left.owners)), range(len(right.owners))))
        plain = len(pairs)
        floors = list(self.floors[block].ravel())
        weights = np.ones((len(regression.cells), plain + 2))
        for half in (0, 1):
            excess = self.excess[:, half, *block]
            grouping, i, j = map(int, np.unravel_index(excess.argmax(), excess.shape))
            pattern = _Pattern.of(regression, regression.groupings[grouping], left, right)
            effects = pattern.effects[half, :, i, j]
            weights[:, plain + half] = effects[regression.groupings[grouping]] * (regression.halves != half)
            floors.append(effects**2 @ pattern.floors[1 - half, :, i, j])
            pairs.append((i, j))
        ones, others = np.array(pairs).T
        return ones, others, weights, np.array(floors)

    @cached_property
    def _units(self) -> Grouping:
        return Grouping(self.regression.units)

    @cached_property
    def _misfit(self) -> Misfit:
        return Misfit(self.regression)

    @cached_property
    def _shapes(self) -> SharedShapes:
        return SharedShapes(self.regression)


def _bonferroni(z: Array) -> Array:
    """Half of the level is for the plain products, which are two-sided, and half for the learned two at the end."""
    plain = len(z) - 2
    return np.asarray(log_ndtr(-z) + np.log([4 * plain] * plain + [4, 4]))
