"""Shows what a regression has missed: where it fits badly, rows with nearly the same conditions share their errors.

A real dependence joins only the two residuals of one row. A shape that both regressions miss also joins each row's left
residual to its neighbours' right ones, and the more so the closer they are. Following that rise to a distance of 0
gives the bias, as for the nugget of a cross-variogram.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Final, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from ..arrays import Array, normal_scores, ratio
from .residuals import Residuals

_NEAR: Final = 3
_NEIGHBOURS: Final = 12
_CHANCE: Final = 1.25
"""So many standard errors of what neighbours share are put down to chance."""
_FARTHEST: Final = 4
"""How far a rise is followed, in multiples of the stretch on which it was seen."""
_SLACK: Final = 1
"""Nearly the nearest rows will do. With many conditions, they are far quicker to find."""
_APART: Final = 1e6
_FEW: Final = 3
"""Among more conditions than this, no rows are close. So the few that a misfit depends on are sought as well."""
_MOST_SCREENED: Final = 20
_SIGNIFICANT: Final = 4


class Bias(NamedTuple):
    """Of some sums of products."""

    size: Array
    variance: Array


class _Neighbourhood(NamedTuple):
    """Matrices that average over each row's nearest rows, and over the next nearest."""

    near: "csr_array[np.float64]"
    far: "csr_array[np.float64]"
    reach: float
    """The distance of the near ones, over how much further the far ones are."""

    def bias(self, left: Array, right: Array) -> Bias:
        """near + reach (near - far), shrunk as by James and Stein, so that a good fit costs no power."""
        near, far = left * (self.near @ right), left * (self.far @ right)
        shared, closest = near + far, near + self.reach * (near - far)
        z = ratio(shared.sum(axis=0), np.sqrt((shared**2).sum(axis=0)))
        belief = 1 - (_CHANCE / np.maximum(z, _CHANCE)) ** 2
        size = np.maximum(closest.sum(axis=0), shared.sum(axis=0) / 2)
        return Bias(belief * size, belief**2 * (closest**2).sum(axis=0))


class Neighbours:
    def __init__(self, found: Residuals) -> None:
        self.found = found
        self._levels = [found.conditions[term] for term in found.regressors]
        self._in_all = list(self._neighbourhoods(range(len(self._levels))))
        self._in_few: dict[int, list[_Neighbourhood]] = {}

    def biases(self, left: Array, right: Array, owner: int) -> list[Bias]:
        """Upward biases of the sums of left * right, by each way to be near. `right` is from the term `owner`."""
        if owner not in self._in_few:
            telling = self._telling(self.found.right.of(owner).residuals)
            # Only the last is kept, since claims come in the order of their right terms.
            self._in_few = {owner: [each for few in telling for each in self._neighbourhoods(few)]}
        return [each.bias(left, right) for each in (*self._in_all, *self._in_few[owner])]

    def _neighbourhoods(self, regressors: Iterable[int]) -> Iterator[_Neighbourhood]:
        """Within each step, and across them, where rows are closer but may follow other laws."""
        found, size = self.found, len(self.found.cells)
        # Distances should not depend on a variable's units or skew. A little noise breaks ties.
        scores = [normal_scores(self._levels[n].counts)[self._levels[n].ids] for n in regressors]
        coordinates = np.column_stack(scores) + np.random.default_rng(0).normal(0, 1e-6, (size, len(scores)))
        for step_apart in (_APART, 0) if found.steps.min() < found.steps.max() else (0,):
            points = np.column_stack([found.strata * _APART, found.steps * step_apart, coordinates])
            tree = KDTree(points, balanced_tree=False)
            distances, nearest = tree.query(points, _NEIGHBOURS + 1, _SLACK, distance_upper_bound=_APART / 10)
            # Within a unit, residuals may be related for other reasons.
            is_other = (nearest < size) & (found.units.take(nearest, mode="clip") != found.units[:, None])
            is_other &= found.strata[:, None] >= 0
            is_near = is_other & (is_other.cumsum(axis=1) <= _NEAR)
            is_far = is_other & ~is_near
            near, far = (ratio(distances[ring].sum(), ring.sum()) for ring in (is_near, is_far))
            reach = min(float(ratio(near, far - near)), _FARTHEST)
            yield _Neighbourhood(_averaging(nearest, is_near), _averaging(nearest, is_far), reach)

    def _telling(self, right: Array) -> set[tuple[int, ...]]:
        """For each column, the few regressors on whose grid of quartiles its mean varies most, if it plainly does."""
        if len(self._levels) <= _FEW:
            return set()
        bins, telling = [levels.binned() for levels in self._levels], set()
        width = max(int(each.max()) for each in bins) + 1
        for column in np.array(right.T, order="C"):
            spread = column**2 - np.mean(column**2)
            ranked = sorted(range(len(bins)), key=lambda n: -_unevenness(bins[n], spread))
            scores = {
                (i, j, k): _unevenness((bins[i] * width + bins[j]) * width + bins[k], column)
                for i, j, k in combinations(sorted(ranked[:_MOST_SCREENED]), _FEW)
            }
            if scores[best := max(scores, key=scores.__getitem__)] > _SIGNIFICANT:
                telling.add(best)
        return telling


def _averaging(nearest: Array, is_used: Array) -> "csr_array[np.float64]":
    counts = is_used.sum(axis=1)
    shares = np.repeat(1 / np.maximum(counts, 1), counts)
    return csr_array((shares, nearest[is_used], np.append(0, counts.cumsum())), shape=(len(counts), len(counts)))


def _unevenness(groups: Array, values: Array) -> float:
    """A z-score for the groups' means not all being 0."""
    sums, squares = np.bincount(groups, values), np.bincount(groups, values**2)
    degrees = max(int(np.count_nonzero(squares)), 1)
    return float((ratio(sums**2, squares).sum() - degrees) / np.sqrt(2 * degrees))
