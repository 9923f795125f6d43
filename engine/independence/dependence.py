"""The one test of conditional independence.

It is Shah and Peters' weighted covariance measure: if X and Y are independent given Z, then

    E[ w(Z) (f(X) - E[f(X) | Z]) (g(Y) - E[g(Y) | Z]) ] = 0   for all f, g and w.

Here f is a line or a bend, g is Y or its spread, and w is 1 or a condition. Bonferroni's method joins the products,
and their variances come from the sums over independent units.
"""

from functools import cached_property, lru_cache
from math import log
from typing import Final, NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri, stdtr, stdtrit

from ..arrays import Array, grouped, ratio
from ..model.terms import Term
from .claims import Given
from .misfit import Misfit
from .regression import MOST_IN_TRIPLES, Regression, Residuals
from .sample import Sample
from .shapes import FEW_ROWS, SharedShapes
from .variables import FIRST

LEVEL: Final = 0.05
POWER: Final = 0.8
_TRIED: Final = 3
"""So many of the largest products have their variances worked out."""
_MODIFIED: Final = 0.25
"""The share of the level that goes to products with a w."""
_MARGIN: Final = 1.25
"""Every p is multiplied by this, since the laws of the statistics are only approximate."""
_CURVED: Final = 2.5
_MISSED: Final = 5
"""Two fits may miss so many times the shared shape that they catch."""
_UNRELATED: Final = 0.8
_KEPT_ROWS: Final = 100_000
"""Over the regressions that are kept for a second use."""
_TINY: Final = 1e-300


class Evidence(NamedTuple):
    log_p: float = 0
    share: float = 0
    """Of the variation that the conditions leave in the later end, how much the earlier one explains."""
    rows: int = 0
    """0 if there are none on which both ends vary."""
    is_exact: bool = True
    """Whether no condition was regressed on."""
    may_be_shape: bool = False
    """Whether p would be notable, but for a shape of the conditions that the two ends may share."""


class Tester:
    """If it `is_wary`, it also looks for a misfit among many conditions where none is in sight. That is slow."""

    def __init__(self, sample: Sample, is_wary: bool = True) -> None:
        self.sample = sample
        self._is_wary = is_wary
        self._regressions: dict[object, Regression] = {}
        self._misfit = lru_cache(1)(Misfit)
        self._shapes = lru_cache(1)(SharedShapes)

    def regression(self, ends: tuple[Term, ...], given: Given, is_thorough: bool = False) -> Regression:
        """Claims that have the same conditions and rows share one."""
        sample, kept = self.sample, self._regressions
        key = (
            is_thorough,
            *((frozenset(terms), *steps, sample.shown((*ends, *terms))) for terms, steps in given.items()),
        )
        regression = kept.pop(key, None) or Regression(sample, ends, given, is_thorough)
        kept[key] = regression
        while len(kept) > max(2, _KEPT_ROWS // len(sample.steps)):
            del kept[next(iter(kept))]
        return regression

    def __call__(self, left: Term, right: Term, given: Given, notable: float = LEVEL) -> Evidence:
        """The evidence that `left` predicts `right`. A p above `notable` may be too small, for lack of checks."""
        regression = self.regression((left, right), given)
        if not len(regression.rows) or not (products := _Products(regression, left, right)).varies:
            return Evidence()
        trusting = products.log_p()
        log_p = self._despite_misfit(products, trusting, given, notable) if trusting < _log(notable) else trusting
        share, variable = products.share(), self.sample.variables[left.name]
        if variable.may_be_code:
            levels = variable.levels.take(regression.places(left))
            by_level, explained = _between_levels(levels, products.effect.values[0], regression.units)
            # A code cannot be regressed, so one that follows the conditions might only show what their fit misses.
            if by_level < log_p and (variable.is_text or products.cause.values[0].var() > _UNRELATED):
                log_p, share = by_level, max(share, explained)
            log_p += log(2)
        log_p, may_be_shape = min(0, log_p + log(_MARGIN)), trusting < _log(LEVEL * notable) < log_p
        return Evidence(log_p, share, len(regression.rows), not regression.regressors, may_be_shape)

    def _despite_misfit(self, products: "_Products", log_p: float, given: Given, notable: float) -> float:
        """A shape of the conditions that both fits miss must not pass for a dependence."""
        ends = (products.left, products.right)
        if products.may_misfit(self._is_wary):
            products = _Products(self.regression(ends, given, is_thorough=True), *ends)
            log_p = products.log_p(self._misfit(products.regression))
        regression = products.regression
        if log_p < _log(notable) and regression.regressors and len(regression.rows) <= FEW_ROWS:
            return max(log_p, products.log_p_against(self._shapes(regression)))
        return log_p


def holm(log_ps: Array) -> Array:
    """The p-values, adjusted so that the chance of any false rejection is at most the level."""
    order = np.argsort(log_ps, kind="stable")
    adjusted = np.empty(len(log_ps))
    adjusted[order] = np.maximum.accumulate(np.exp(log_ps)[order] * np.arange(len(log_ps), 0, -1))
    return np.minimum(adjusted, 1)


def weakest_seen(sample: Sample, rows: float, level: float) -> float:
    """About the least partial correlation that a test at this level finds with a chance of `POWER`."""
    units = int(sample.units.max()) + 1
    degrees = _degrees_of_stretches(units - 1, 0) if sample.is_stretched else units - 1
    z = ndtri(POWER) - stdtrit(max(degrees, 1), level * FIRST**2 * (1 - _MODIFIED) / _MARGIN / 2)
    # In a cluster, all rows may tell the same story.
    rows = min(rows, units) if sample.is_clustered else rows
    return float(min(1, z / np.sqrt(max(rows - z**2, 1))))


def weighted(regression: Regression, effect: Residuals) -> tuple[Array, Array]:
    """The columns w(Z) g(Y), and their shares of the level. The first are those with w = 1."""
    modifiers, values = regression.modifiers, effect.values
    if not len(modifiers):
        return values, effect.priors
    main = _modified_responses(effect)
    shares = np.repeat(effect.priors[main] / effect.priors[main].sum() / len(modifiers), len(modifiers))
    modified = (values[main, None] * modifiers).reshape(-1, values.shape[1])
    return np.vstack([values, modified]), np.append((1 - _MODIFIED) * effect.priors, _MODIFIED * shares)


def log_p_of_mean(regression: Regression, products: Array) -> float:
    """Two-sided, for the mean of some products of residuals being 0."""
    variance, degrees = _variance(regression, products, 0)
    return _log_tails(abs(products.sum()) / np.sqrt(max(variance, _TINY)), degrees)


class _Products:
    """Of each feature of the cause with each weighted response of the effect."""

    def __init__(self, regression: Regression, left: Term, right: Term) -> None:
        self.regression, self.left, self.right = regression, left, right
        self.cause, self.effect = cause, effect = regression.of_cause(left), regression.of_effect(right)
        self.columns, shares = weighted(regression, effect)
        self.totals = cause.values @ self.columns.T
        self.floors = (regression.cell_means(cause.values**2) / regression.freedom) @ (self.columns**2).T
        """Their variances if rows were independent. Without it, rare events that never meet would be evidence."""
        self.varies = bool(self.floors.any()) and regression.units.min() < regression.units.max()
        self._log_priors = np.log(cause.priors[:, None] * shares)
        scores = ratio(self.totals**2, self.floors) / 2 + self._log_priors
        # The product of the two lines comes first, since what their fits miss gets into all the others.
        scores[0, 0] = np.inf
        self._tried = np.unravel_index(np.argsort(-scores, axis=None)[:_TRIED], scores.shape)

    def log_p(self, misfit: Misfit | None = None) -> float:
        return float(self._log_ps(misfit).min())

    @cached_property
    def is_curved(self) -> bool:
        """Whether both ends are, in the conditions."""
        return min(map(self.regression.curvature, (self.cause, self.effect))) > _CURVED

    def may_misfit(self, is_wary: bool) -> bool:
        """Both ends must be curved, unless the fit could not show it: among many conditions, or steps that may differ.

        One who is not wary also asks that their curves be alike enough to make much of the dependence.
        """
        if is_wary:
            count = len(self.regression.regressors)
            return self.is_curved or count > (0 if self.regression.has_unlike_steps else MOST_IN_TRIPLES)
        shared = np.abs(self.cause.bent @ self.effect.bent.T).max()
        return bool(_MISSED * shared > np.abs(self.totals[self._tried]).max()) and self.is_curved

    def log_p_against(self, shapes: SharedShapes) -> float:
        """For a shared shape being all that there is to the best product."""
        best = int(self._log_ps().argmin())
        one, other = (each[best] for each in self._tried)
        weights, response = self._factors(other)
        signed = np.sign(self.totals[one, other]) * weights
        return shapes.log_p(self.cause.before[one], signed, self.effect.before[response])

    def share(self) -> float:
        """The R squared of the response that is best explained, with a w or without."""
        gram = self.cause.values @ self.cause.values.T
        gram.flat[:: len(gram) + 1] += 1e-9 * (1 + gram.diagonal())
        explained = np.einsum("ij,ij->j", self.totals, np.linalg.solve(gram, self.totals))
        return float(ratio(explained, np.einsum("ij,ij->i", self.columns, self.columns)).max())

    def _log_ps(self, misfit: Misfit | None = None) -> Array:
        ones, others = self._tried
        totals = self.totals[ones, others]
        pairs = zip(self.cause.values[ones] * self.columns[others], self.floors[ones, others], strict=True)
        variances, degrees = np.array([_variance(self.regression, *pair) for pair in pairs]).T
        zs = ratio(np.abs(totals), np.sqrt(variances))
        if misfit:
            weights, responses = zip(*map(self._factors, others), strict=True)
            lefts = np.sign(totals)[:, None] * self.cause.values[ones] * np.array(weights)
            biases = misfit.biases(lefts.T, self.effect.values.T, self.right, np.array(responses), self.is_curved)
            zs = np.min([bias.corrected(np.abs(totals), variances) for bias in biases], axis=0)
        return np.asarray(list(map(_log_tails, zs, degrees)) - self._log_priors[ones, others])

    def _factors(self, column: int) -> tuple[Array, int]:
        """A column's w, and the number of its response."""
        modifiers, plain = self.regression.modifiers, len(self.effect.values)
        if column < plain:
            return np.ones(len(self.regression.rows)), column
        response, modifier = divmod(column - plain, len(modifiers))
        return modifiers[modifier], _modified_responses(self.effect)[response]


def _modified_responses(effect: Residuals) -> list[int]:
    """The first and the last. For a number, those are its mean and its spread."""
    return sorted({0, len(effect.values) - 1})


def _variance(regression: Regression, products: Array, floor: float) -> tuple[float, float]:
    """Of a sum of products, from its parts in the units. Also, its degrees of freedom."""
    products = products / np.sqrt(regression.freedom)
    sums, count = np.bincount(regression.units, products), regression.effective_units
    variance = (sums @ sums - sums.sum() ** 2 / np.count_nonzero(regression.unit_sizes)) * count / max(count - 1, 0.1)
    if not regression.sample.is_stretched:
        return max(variance, floor), max(count - 1, 1)
    by_row = max(float(products.var()) * len(products), floor)
    return max(variance, by_row), _degrees_of_stretches(count - 1, 1 - by_row / max(variance, by_row, _TINY))


def _degrees_of_stretches(degrees: float, serial: float) -> float:
    """Satterthwaite's: only the share of the variance that comes from serial correlation rests on so few sums."""
    return max(degrees, 1) / max(serial, 0.25) ** 2


def _log(p: float) -> float:
    return log(max(p, _TINY))


def _log_tails(z: float, degrees: float) -> float:
    return _log(2 * float(stdtr(degrees, -max(z, 0))))


def _between_levels(levels: Array, residuals: Array, units: Array) -> tuple[float, float]:
    """The log p for different units at one level having like residuals, and the share of variation that is shared.

    The sum of their products is a degenerate U-statistic, whose law is near that of a shifted chi-square.
    """
    pairs, examples = grouped([levels, units], len(levels))
    sums, owners = np.bincount(pairs, residuals), levels[examples]
    first, second, fourth = (np.bincount(owners, powers) for powers in (sums, sums**2, (sums**2) ** 2))
    variances = (second**2 - fourth).clip(0)
    if not variances.any():
        return 0, 0
    total = (first**2 - second).sum()
    degrees = np.sqrt(variances).sum() ** 2 / variances.sum()
    p = chdtrc(degrees, max(0, degrees + total * np.sqrt(degrees / variances.sum())))
    couples = (np.bincount(levels) ** 2).sum() - (np.bincount(pairs) ** 2).sum()
    return _log(float(p)), float(np.clip(total / couples / residuals.var(), 0, 1))
