"""Tests one claim of independence, with episodes as the independent units.

The statistic is the generalised covariance measure: the product of two residuals has mean 0 under the claim, and so
has that product times any function of the conditions. Such a function is learned on one half and tried on the other,
which finds a dependence whose sign differs from one state, action or step to the next.
"""

from collections.abc import Iterator
from typing import Final, NamedTuple

import numpy as np
from scipy.special import log_ndtr

from ..logs.stored import Array
from .claims import Claim
from .residuals import FEW_LEVELS, Factor, Features, residuals
from .sample import Cases, Sample

_BINS: Final = 4
_TINY: Final = 1e-300


class Evidence(NamedTuple):
    log_p: float
    rows: int
    """Those that had another row to be compared with."""
    is_exact: bool
    """Whether every condition was matched exactly, with no regression."""


class _Scores(NamedTuple):
    """Rows by pairs of features."""

    products: Array
    inflated: Array
    """The products, scaled up for the degrees of freedom that the fit used."""
    floors: Array
    """The variance if rows were independent. Without it, rare events that never meet would look like evidence."""
    biases: Array
    """About how much of the products may come from a regression that fits imperfectly."""
    cases: Cases


def evidence(sample: Sample, claim: Claim) -> Evidence | None:
    """None if the logs hold nothing that bears on the claim."""
    shapes = [sample.cases((claim.left, claim.right, *given), steps) for given, steps in claim.given.items()]
    if not (shapes := [cases for cases in shapes if len(cases.units) > 2]):
        return None
    left, right = (Features.of(np.concatenate([c.columns[k] for c in shapes]), shapes[0].is_text[k]) for k in (0, 1))
    scores, rows, is_exact = [], 0, True
    for cases in shapes:
        found = residuals(cases, left, right)
        (x, x_gains), (y, y_gains), freedom = found.left, found.right, found.freedom[:, None]
        products, floors = _outer(x, y), _outer(found.cells.means(x**2), found.cells.means(y**2) / freedom)
        scores.append(_Scores(products, products / np.sqrt(freedom), floors, _outer(x_gains, y_gains), cases))
        rows, is_exact = rows + int(floors.any(axis=1).sum()), is_exact and found.is_exact
    if not rows:
        return None
    plain = _z(scores, len(sample.halves))
    learned = _z([_weighted(each) for each in scores], len(sample.halves))
    # Bonferroni, with half of the level for the plain products, which are two-sided, and half for the learned ones.
    log_p = min(log_ndtr(-np.abs(plain).max()) + np.log(4 * len(plain)), log_ndtr(-learned.max()) + np.log(4), 0)
    return Evidence(float(log_p), rows, is_exact)


def holm(log_ps: list[float]) -> list[float]:
    """The p-values, adjusted so that the chance of any false rejection is at most the level."""
    order, adjusted = np.argsort(log_ps, kind="stable"), np.empty(len(log_ps))
    adjusted[order] = np.maximum.accumulate(np.exp(log_ps)[order] * np.arange(len(log_ps), 0, -1))
    return list(map(float, np.minimum(adjusted, 1)))


def _outer(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("ij,ik->ijk", left, right).reshape(len(left), -1))


def _z(scores: list[_Scores], units: int) -> Array:
    total = sum(each.products.sum(axis=0) for each in scores)
    by_unit = sum(Factor(each.cases.units, units).sums(each.inflated) for each in scores)
    floor = sum(each.floors.sum(axis=0) for each in scores)
    bias = sum(each.biases.sum(axis=0) for each in scores)
    return np.asarray(total / np.sqrt(np.maximum(np.square(by_unit).sum(axis=0), floor) + np.square(bias) + _TINY))


def _weighted(scores: _Scores) -> _Scores:
    """Two columns, one for each half: its products, weighted by the pattern that stood out most in the other half."""
    halves = scores.cases.halves
    best, weights, pairs = np.zeros(2), np.zeros((len(halves), 2)), np.zeros(2, int)
    for groups in _groupings(scores.cases):
        count = int(groups.max()) + 1
        factor = Factor(halves * count + groups, 2 * count)
        sums, variances = (factor.sums(part).reshape(2, count, -1) for part in (scores.products, scores.floors))
        chi_square, degrees = (sums**2 / (variances + _TINY)).sum(axis=1), (variances > 0).sum(axis=1)
        excess = (chi_square - degrees) / np.sqrt(np.maximum(degrees, 1))
        for half, pair in enumerate(excess.argmax(axis=1)):
            if excess[half, pair] > best[half]:
                best[half], pairs[half] = excess[half, pair], pair
                # The posterior mean of each group's effect, under a normal prior whose variance is fitted by moments.
                prior = (chi_square - degrees)[half, pair] / variances[half, :, pair].sum()
                effects = prior * sums[half, :, pair] / (1 + prior * variances[half, :, pair])
                weights[:, half] = effects[groups] * (halves != half)
    return scores._replace(
        products=scores.products[:, pairs] * weights,
        inflated=scores.inflated[:, pairs] * weights,
        floors=scores.floors[:, pairs] * weights**2,
        biases=scores.biases[:, pairs] * weights,
    )


def _groupings(cases: Cases) -> Iterator[Array]:
    """By each condition, by the step, and by all the conditions together."""
    conditions = [_binned(column) for column in cases.columns[2:]]
    yield from conditions
    yield _binned(cases.steps)
    if conditions[1:]:
        yield Factor.of(*conditions).ids


def _binned(column: Array) -> Array:
    levels = Factor.of(column)
    if len(levels.counts) <= FEW_LEVELS:
        return levels.ids
    return np.asarray(((np.cumsum(levels.counts) - levels.counts) * _BINS // len(column))[levels.ids])
