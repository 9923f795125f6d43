"""Shows what a regression has missed: where it fits badly, rows with nearly the same conditions share their errors.

A real dependence joins only the two residuals of one row. A shape that both regressions miss also joins each row's left
residual to its neighbours' right ones, and the more so the closer they are. Following that rise to a distance of 0
gives the bias, as for the nugget of a cross-variogram. Among many conditions no rows are close, so there the few that
matter are sought, and so is a misfit that is spread over many of their products.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from typing import Final, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from ..arrays import Array, ratio
from ..model.terms import Term
from .regression import Regression

_NEAR: Final = 3
_NEIGHBOURS: Final = 12
_CHANCE: Final = 2
"""Where the fits show no curve, so many standard errors of what rows share are put down to chance."""
_FARTHEST: Final = 4
"""How far a rise is followed, in multiples of the stretch on which it was seen."""
_SLACK: Final = 1
"""Nearly the nearest rows will do. With many conditions, they are far quicker to find."""
_QUARTILES: Final = (-0.674, 0, 0.674)
_APART: Final = 1e6
FEW_CONDITIONS: Final = 3
MOST_SCREENED: Final = 20
_SIGNIFICANT: Final = 3
_MOST_CUBIC_WORK: Final = 1e9


class Bias(NamedTuple):
    """Of some sums of products."""

    size: Array
    variance: Array
    doubt: Array
    """How far off the size may be, apart from chance."""

    def corrected(self, totals: Array, variances: Array) -> Array:
        """The z-scores of the sums without it."""
        # The first sum is of the means' residuals. What their fits miss gets into all the others, on a finer scale.
        doubts = np.maximum(self.doubt**2, variances * ratio(self.doubt[0] ** 2, variances[0]))
        return ratio(totals - self.size, np.sqrt(variances + self.variance + doubts))


class _Neighbourhood(NamedTuple):
    """Matrices that average over each row's nearest rows, and over the next nearest."""

    near: "csr_array[np.float64]"
    far: "csr_array[np.float64]"
    reach: float
    """The distance of the near ones, over how much further the far ones are."""

    def bias(self, left: Array, right: Array, chance: float) -> Bias:
        near, far = left * (self.near @ right), left * (self.far @ right)
        seen, closest = (near + far) / 2, near + self.reach * (near - far)
        is_seen = seen.sum(axis=0) > chance * np.sqrt((seen**2).sum(axis=0))
        rise = is_seen * np.maximum((closest - seen).sum(axis=0), 0)
        size = is_seen * seen.sum(axis=0) + rise
        # The error of following a straight line is of the second order in its rise.
        doubt = ratio(rise**2, size)
        # Most rows are neighbours of their neighbours, so a pair comes up to twice.
        return Bias(size, 2 * is_seen * (closest**2).sum(axis=0), doubt)


class Misfit:
    def __init__(self, regression: Regression) -> None:
        self.regression = regression
        self._scores = regression.scores
        self._in_all = list(self._neighbourhoods(self._scores))
        self._in_few: dict[Term, list[_Neighbourhood]] = {}

    def biases(self, left: Array, right: Array, owner: Term, columns: Array, is_curved: bool) -> list[Bias]:
        """Estimates of the upward bias in the sums of `left` times these columns of `right`, which is `owner`'s."""
        chance = 0 if is_curved else _CHANCE
        if self._scores.shape[1] <= FEW_CONDITIONS:
            return [each.bias(left, right[:, columns], chance) for each in self._in_all]
        if owner not in self._in_few:
            # Only the last is kept, since claims come in the order of their right terms.
            telling = (self._scores[:, few] for few in self._telling(right))
            self._in_few = {owner: [each for scores in telling for each in self._neighbourhoods(scores)]}
        nearby = (each.bias(left, right[:, columns], chance) for each in (*self._in_all, *self._in_few[owner]))
        return [*nearby, self._in_products(left, right, columns)]

    def _in_products(self, left: Array, right: Array, columns: Array) -> Bias:
        """The sum over i != j of left_i right_j (z_i . z_j)^k / (k! n), for k of 2 and 3 and whitened conditions z.

        That is what the two share in all products of k conditions. As much again may lie in other shapes.
        """
        z, right = self._whitened, right * (self.regression.strata >= 0)[:, None]
        norms, width = np.einsum("ij,ij->i", z, z)[:, None], z.shape[1]
        # The fit has taken the lines out of a row's own term, which leaves the norm of a Hermite tensor.
        own = right * self.regression.freedom[:, None]
        shared = [(_squared_kernel(z, right) - (norms**2 - 2 * norms + width) * own) / 2]
        if len(z) * width**3 <= _MOST_CUBIC_WORK:
            cubed = sum(axis[:, None] * _squared_kernel(z, axis[:, None] * right) for axis in z.T)
            shared.append((cubed - (norms**3 - 6 * norms**2 + 3 * (width + 2) * norms) * own) / 6)
        size = np.sum([np.einsum("ij,ij->j", left, each[:, columns]).clip(0) / len(z) for each in shared], axis=0)
        return Bias(size, np.zeros_like(size), size)

    @cached_property
    def _whitened(self) -> Array:
        axes, sizes, _ = np.linalg.svd(self._scores - self._scores.mean(axis=0), full_matrices=False)
        return np.asarray(axes[:, sizes > 1e-6 * sizes[0]] * np.sqrt(len(axes)))

    def _neighbourhoods(self, scores: Array) -> Iterator[_Neighbourhood]:
        """Within each step, and across them, where rows are closer but may follow other laws."""
        regression = self.regression
        size, steps = len(regression.rows), regression.sample.steps.take(regression.rows)
        coordinates = scores + np.random.default_rng(0).normal(0, 1e-6, scores.shape)  # A little noise breaks ties.
        for step_apart in (_APART, 0) if regression.has_unlike_steps else (0,):
            points = np.column_stack([regression.strata * _APART, steps * step_apart, coordinates])
            tree = KDTree(points, balanced_tree=False)
            closest = tree.query(points, _NEIGHBOURS + 1, _SLACK, distance_upper_bound=_APART / 10)
            distances, nearest = map(np.asarray, closest)
            # Within a unit, residuals may be related for other reasons.
            is_other = (nearest < size) & (regression.units.take(nearest, mode="clip") != regression.units[:, None])
            is_other &= regression.strata[:, None] >= 0
            is_near = is_other & (is_other.cumsum(axis=1) <= _NEAR)
            is_far = is_other & ~is_near
            near, far = (ratio(distances[ring].sum(), ring.sum()) for ring in (is_near, is_far))
            reach = min(float(ratio(near, far - near)), _FARTHEST)
            yield _Neighbourhood(_averaging(nearest, is_near), _averaging(nearest, is_far), reach)

    def _telling(self, right: Array) -> set[tuple[int, int, int]]:
        """For each column, the few regressors on whose grid of quartiles its mean varies most, if it plainly does."""
        bins = list(np.digitize(self._scores.T, _QUARTILES))
        telling = set()
        width = max(int(each.max()) for each in bins) + 1
        for column in np.array(right.T, order="C"):
            spread = column**2 - np.mean(column**2)
            ranked = sorted(range(len(bins)), key=lambda n: -_unevenness(bins[n], spread))
            scores = {
                (i, j, k): _unevenness((bins[i] * width + bins[j]) * width + bins[k], column)
                for i, j, k in combinations(sorted(ranked[:MOST_SCREENED]), FEW_CONDITIONS)
            }
            if scores[best := max(scores, key=scores.__getitem__)] > _SIGNIFICANT:
                telling.add(best)
        return telling


def _squared_kernel(z: Array, values: Array) -> Array:
    """For each row i and column, the sum over j of (z_i . z_j)^2 values_j."""
    return np.column_stack([np.einsum("ij,ij->i", z @ ((z.T * column) @ z), z) for column in values.T])


def _averaging(nearest: Array, is_used: Array) -> "csr_array[np.float64]":
    counts = is_used.sum(axis=1)
    shares = np.repeat(1 / np.maximum(counts, 1), counts)
    return csr_array((shares, nearest[is_used], np.append(0, counts.cumsum())), shape=(len(counts), len(counts)))


def _unevenness(groups: Array, values: Array) -> float:
    """A z-score for the groups' means not all being 0."""
    sums = np.bincount(groups, values)
    squares = np.bincount(groups, values**2)
    degrees = max(int(np.count_nonzero(squares)), 1)
    return float((ratio(sums**2, squares).sum() - degrees) / np.sqrt(2 * degrees))
