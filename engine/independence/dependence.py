"""Tests one claim of independence, with episodes as the independent units.

The statistic is the generalised covariance measure: the product of two residuals has mean 0 under the claim, and so
has that product times any function of the conditions. Such a function is learned on one half and tried on the other,
which finds a dependence whose sign differs from one state, action or step to the next.
"""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Final, NamedTuple

import numpy as np
from scipy.special import log_ndtr

from ..arrays import Array
from .claims import Claim
from .neighbours import misfit
from .residuals import FEW_LEVELS, Factor, Features, Residuals, condensed, residuals
from .sample import Cases, Sample

LEVEL: Final = 0.05
_BINS: Final = 4
_TINY: Final = 1e-300


class Evidence(NamedTuple):
    log_p: float
    rows: int
    """Those that had another row to be compared with."""
    is_exact: bool
    """Whether every condition was matched exactly, with no regression."""


class _Scores(NamedTuple):
    """Rows by pairs of features. Each is the sum over the logged rows that it stands for."""

    products: Array
    inflated: Array
    """The products of one logged row, scaled up for the degrees of freedom that the fit used."""
    floors: Array
    """The variance if rows were independent. Without it, rare events that never meet would look like evidence."""
    biases: list[Array]
    """Gauges of how much of the products may come from a regression that fits imperfectly."""
    cases: Cases


def evidence(sample: Sample, claim: Claim) -> Evidence | None:
    """None if the logs hold nothing that bears on the claim."""
    shapes = [sample.cases((claim.left, claim.right, *given), steps) for given, steps in claim.given.items()]
    if not (shapes := [cases for cases in shapes if len(cases.steps) > 2]):
        return None
    if sample.discrete >= {term.name for term in (claim.left, claim.right, *claim.fullest)}:
        shapes = list(map(condensed, shapes))
    counts = np.concatenate([cases.counts for cases in shapes])
    ends = (np.concatenate([cases.columns[k] for cases in shapes]) for k in (0, 1))
    left, right = (
        Features.of(values, is_text, counts) for values, is_text in zip(ends, shapes[0].is_text, strict=False)
    )
    fits = [residuals(cases, left, right) for cases in shapes]
    scores = list(map(_scores, shapes, fits))
    if not (rows := sum(int(each.cases.counts @ each.floors.any(axis=1)) for each in scores)):
        return None
    log_p, is_exact = _log_p(scores), not any(found.regressors for found in fits)
    # This gauge is costly and can only raise p, so it waits until it could matter.
    if log_p <= np.log(LEVEL) and not is_exact:
        for each, found in zip(scores, fits, strict=True):
            if found.regressors:
                each.biases.append(_outer(found.left.residuals, misfit(found)))
        log_p = _log_p(scores)
    return Evidence(log_p, rows, is_exact)


def holm(log_ps: list[float]) -> list[float]:
    """The p-values, adjusted so that the chance of any false rejection is at most the level."""
    order, adjusted = np.argsort(log_ps, kind="stable"), np.empty(len(log_ps))
    adjusted[order] = np.maximum.accumulate(np.exp(log_ps)[order] * np.arange(len(log_ps), 0, -1))
    return list(map(float, np.minimum(adjusted, 1)))


def _scores(cases: Cases, found: Residuals) -> _Scores:
    (x, x_gains), (y, y_gains), freedom = found.left, found.right, found.freedom[:, None]
    products, floors = _outer(x, y), _outer(found.cells.means(x**2), found.cells.means(y**2) / freedom)
    biases = [_outer(x_gains, y_gains)] if found.regressors else []
    counts = cases.counts[:, None]
    return _Scores(products * counts, products / np.sqrt(freedom), floors * counts, biases, cases)


def _log_p(scores: list[_Scores]) -> float:
    """Bonferroni, with half of the level for the plain products, which are two-sided, and half for the learned ones."""
    plain, learned = _z(scores), _z([_weighted(each) for each in scores])
    return float(min(log_ndtr(-np.abs(plain).max()) + np.log(4 * len(plain)), log_ndtr(-learned.max()) + np.log(4), 0))


def _outer(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("ij,ik->ijk", left, right).reshape(len(left), -1))


def _total(matrix: Array) -> Array:
    """Of each column. For a tall, narrow matrix this is many times quicker than `sum`."""
    return np.asarray(np.einsum("ij->j", matrix))


def _z(scores: list[_Scores]) -> Array:
    total = sum(_total(each.products) for each in scores)
    by_unit = np.asarray(sum(each.cases.tally @ each.inflated for each in scores))
    floor = sum(_total(each.floors) for each in scores)
    gauges = zip_longest(*(map(_total, each.biases) for each in scores), fillvalue=np.zeros_like(total))
    doubt = sum(np.square(sum(gauge)) for gauge in gauges)
    return np.asarray(total / np.sqrt(np.maximum(_total(np.square(by_unit)), floor) + doubt + _TINY))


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
        products=scores.products.take(pairs, axis=1) * weights,
        inflated=scores.inflated.take(pairs, axis=1) * weights,
        floors=scores.floors.take(pairs, axis=1) * weights**2,
        biases=[bias.take(pairs, axis=1) * weights for bias in scores.biases],
    )


def _groupings(cases: Cases) -> Iterator[Array]:
    """By each condition, by the step, and by all the conditions together."""
    conditions = [_binned(column, cases.counts) for column in cases.columns[2:]]
    yield from conditions
    yield _binned(cases.steps, cases.counts)
    if conditions[1:]:
        yield Factor.of(*conditions).ids


def _binned(column: Array, counts: Array) -> Array:
    levels = Factor.of(column, weights=counts)
    if len(levels.counts) <= FEW_LEVELS:
        return levels.ids
    return np.asarray(((np.cumsum(levels.counts) - levels.counts) * _BINS // counts.sum()).astype(int)[levels.ids])
