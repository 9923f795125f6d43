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
from .claims import Claim
from .factors import Factor
from .misfit import Misfit
from .residuals import Residuals, Side, residuals
from .sample import Sample

LEVEL: Final = 0.05
_SMALLEST_GROUPS: Final = 2
"""Rows in a group, on average, below which nothing can be learned about it."""


class Evidence(NamedTuple):
    log_p: float
    rows: int
    """Those that had another row to be compared with."""
    is_exact: bool
    """Whether every condition was matched exactly, with no regression."""


def evidence(sample: Sample, notable: float, claims: list[Claim]) -> list[Evidence | None]:
    """For claims with the same conditions and rows. None where the logs hold nothing that bears on one.

    A p above `notable` is given as 1, which spares nearly every true claim all work of its own.
    """
    first = claims[0]
    shapes = [sample.cases((first.left, first.right), given, steps) for given, steps in first.given.items()]
    if not (shapes := [cases for cases in shapes if len(cases.rows) > 2]):
        return [None] * len(claims)
    lefts = {term: n for n, term in enumerate(dict.fromkeys(claim.left for claim in claims))}
    rights = {term: n for n, term in enumerate(dict.fromkeys(claim.right for claim in claims))}
    found = residuals(sample, shapes, list(lefts), list(rights))
    products = _Products(found)
    rows, suspects = _rows_compared(found), products.suspects(notable)
    pairs = [(lefts[claim.left], rights[claim.right]) for claim in claims]
    log_ps = {pair: products.log_p(*pair, notable) for pair in sorted(suspects.intersection(pairs), key=lambda p: p[1])}
    return [
        Evidence(log_ps.get(pair, 0), int(rows[pair]), not found.regressors) if rows[pair] else None for pair in pairs
    ]


def holm(log_ps: list[float]) -> list[float]:
    """The p-values, adjusted so that the chance of any false rejection is at most the level."""
    order, adjusted = np.argsort(log_ps, kind="stable"), np.empty(len(log_ps))
    adjusted[order] = np.maximum.accumulate(np.exp(log_ps)[order] * np.arange(len(log_ps), 0, -1))
    return list(map(float, np.minimum(adjusted, 1)))


def _rows_compared(found: Residuals) -> Array:
    """By left and right term."""
    left, right = (
        side.variances @ np.eye(side.owners.max() + 1)[side.owners] > 0 for side in (found.left, found.right)
    )
    return np.asarray((left.T * np.bincount(found.cells).astype(float)) @ right)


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
    def of(cls, found: Residuals, groups: Array, left: Side, right: Side) -> "_Pattern":
        count = int(groups.max()) + 1
        ids, shape = found.halves * count + groups, (2, count, len(left.owners), len(right.owners))
        sums = Factor(ids, 2 * count).cross_sums(left.residuals, right.residuals).reshape(shape)
        alike, examples = grouped([found.cells, groups], len(groups))
        cells, weights = found.cells[examples], np.bincount(alike, 1 / found.freedom)[:, None]
        floors = Factor(ids[examples], 2 * count).cross_sums(left.variances[cells], right.variances[cells] * weights)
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

    def __init__(self, found: Residuals) -> None:
        self.found = found
        self.groupings = _groupings(found)
        excess, tried = [], []
        for groups in self.groupings:
            pattern = _Pattern.of(found, groups, found.left, found.right)
            excess.append(pattern.excess)
            tried.append(pattern.tried())
        self.excess = np.array(excess)
        """By grouping, half, left column and right column."""
        self.floors = pattern.floors.sum(axis=(0, 1))
        plain = ratio(np.abs(pattern.sums.sum(axis=(0, 1))), np.sqrt(self.floors))
        learned = np.take_along_axis(np.array(tried), self.excess.argmax(axis=0)[None], axis=0)[0]
        self.bounds = np.maximum(plain, learned.max(axis=0))
        """No z-score of a pair of columns exceeds this, since `log_p` only adds to the variances."""

    def suspects(self, notable: float) -> set[tuple[int, int]]:
        """The pairs of terms whose p may be notable."""
        left, right = np.nonzero(self.bounds > -ndtri(notable / 4))
        return set(zip(self.found.left.owners[left].tolist(), self.found.right.owners[right].tolist(), strict=True))

    def log_p(self, one: int, other: int, notable: float) -> float:
        found = self.found
        left, right = found.left.of(one), found.right.of(other)
        block = np.ix_(found.left.owners == one, found.right.owners == other)
        pairs = list(product(range(len(left.owners)), range(len(right.owners))))
        plain, floors = len(pairs), list(self.floors[block].ravel())
        weights = np.ones((len(found.cells), plain + 2))
        for half in (0, 1):
            excess = self.excess[:, half, *block]
            grouping, i, j = map(int, np.unravel_index(excess.argmax(), excess.shape))
            pattern = _Pattern.of(found, self.groupings[grouping], left, right)
            effects = pattern.effects[half, :, i, j]
            weights[:, plain + half] = effects[self.groupings[grouping]] * (found.halves != half)
            floors.append(effects**2 @ pattern.floors[1 - half, :, i, j])
            pairs.append((i, j))
        ones, others = np.array(pairs).T
        x, y = left.residuals[:, ones] * weights, right.residuals[:, others]
        totals = np.einsum("ij,ij->j", x, y)
        signs = np.where((totals < 0) & (np.arange(len(pairs)) < plain), -1, 1)
        by_unit = self._units.sums(x * y / np.sqrt(found.freedom)[:, None])
        variances = np.maximum(np.einsum("ij,ij->j", by_unit, by_unit), floors)
        log_p = _bonferroni(ratio(signs * totals, np.sqrt(variances)))
        # Misfit is costly to gauge and can only raise p, so it waits until it could matter.
        if found.regressors and log_p <= np.log(min(LEVEL, notable)):
            biases = self._misfit.biases(signs * x, other, others)
            log_p = _bonferroni(np.min([bias.corrected(signs * totals, variances) for bias in biases], axis=0))
        return log_p if log_p <= np.log(notable) else 0

    @cached_property
    def _units(self) -> Factor:
        return Factor(self.found.units)

    @cached_property
    def _misfit(self) -> Misfit:
        return Misfit(self.found)


def _bonferroni(z: Array) -> float:
    """Half of the level is for the plain products, which are two-sided, and half for the learned two at the end."""
    plain, learned = z[:-2], z[-2:]
    return float(min(log_ndtr(-plain.max()) + np.log(4 * len(plain)), log_ndtr(-learned.max()) + np.log(4)))


def _groupings(found: Residuals) -> list[Array]:
    """By the step, by each condition, and by all the conditions together."""
    conditions = [levels.binned() for levels in found.conditions.values()]
    groupings = [Factor.of(found.steps).binned(), *conditions]
    if conditions[1:] and len((together := Factor.of(*conditions)).counts) * _SMALLEST_GROUPS < len(together.ids):
        groupings.append(together.ids)
    return groupings
