"""Asks whether a shape of the conditions would explain a dependence as well, where rows are too few to fit one.

In a small log the regressions miss most of an intricate shape, and no row has neighbours close enough to show the
misfit. A shape that two variables share then passes for shared noise. So it is not enough that no misfit was seen:
the logs must speak against it.
"""

from functools import cache
from heapq import nlargest
from itertools import combinations
from typing import Final

import numpy as np
from scipy.linalg import null_space
from scipy.special import log_ndtr

from ..arrays import Array
from .misfit import FEW_CONDITIONS, MOST_SCREENED
from .regression import Regression

FEW_ROWS: Final = 500
"""Past this many, neighbours show a misfit, and the work here grows as the cube of the rows."""
_ROUGHNESS: Final = 2 / np.sqrt(np.pi)
"""The rate at which the correlation of sign(z) between two rows falls with their distance, for a normal z."""
_SETS_TRIED: Final = 2
_SIZES: Final = np.append(0, np.geomspace(0.03, 300, 30))
"""The variances of a shape that are tried, as multiples of that of the noise."""


class SharedShapes:
    """Takes each variable for a linear function of the conditions z, plus a Gaussian process, plus noise.

    The process has the covariance exp(-r |z - z'|_1) in up to three conditions, and is as rough as a jump in each.
    The noises of x and y are uncorrelated exactly if those of x + y and x - y have one variance. That is tested by
    the ratio of the restricted likelihoods (Patterson and Thompson), with a process of any size in each of the two.
    """

    def __init__(self, regression: Regression) -> None:
        is_fitted, variables = regression.strata >= 0, regression.sample.variables
        lines = [regression.across(term, variables[term.name].lines) for term in regression.regressors]
        cells = regression.cell_means(np.eye(len(is_fitted)))
        self._contrasts = null_space(np.vstack([np.unique(cells, axis=0), np.vstack(lines) * is_fitted]))
        self._scores = regression.scores
        # Within a unit, residuals may be related for other reasons.
        self._may_share = (
            (regression.strata[:, None] == regression.strata)
            & (regression.units[:, None] != regression.units)
            & is_fitted
        )
        self._is_fitted = is_fitted
        self._spectrum = cache(self._decomposed)

    def log_p(self, left: Array, weights: Array, right: Array) -> float:
        """Two-sided, for the noises of `left` times `weights` and of `right`. Only a positive correlation counts."""
        x = _standardised(weights * self._off_the_line(left))
        y = _standardised(self._off_the_line(right))
        spectra = map(self._spectrum, self._likeliest(x + y))
        z = min(_excess_noise((x + y) @ axes, (x - y) @ axes, variances) for variances, axes in spectra)
        return float(np.log(2) + log_ndtr(-max(0, z)))

    def _off_the_line(self, column: Array) -> Array:
        return np.asarray(self._contrasts @ (column @ self._contrasts))

    def _likeliest(self, shared: Array) -> list[tuple[int, ...]]:
        """The sets of a few conditions in which close rows are most alike."""
        if self._scores.shape[1] <= FEW_CONDITIONS:
            return [tuple(range(self._scores.shape[1]))]
        ones, others = np.nonzero(np.triu(self._may_share))
        scores = self._scores.T.astype(np.float32)
        products = (shared[ones] * shared[others]).astype(np.float32)
        kernels = np.exp(np.float32(-_ROUGHNESS) * np.abs(scores.take(ones, axis=1) - scores.take(others, axis=1)))
        screened = np.sort(np.argsort(-(kernels @ products))[:MOST_SCREENED])
        kernels = kernels[screened]
        alike = np.array([(kernels * (products * kernel)) @ kernels.T for kernel in kernels])
        best = nlargest(_SETS_TRIED, combinations(range(len(screened)), FEW_CONDITIONS), key=alike.__getitem__)
        return [tuple(screened[list(few)]) for few in best]

    def _decomposed(self, few: tuple[int, ...]) -> tuple[Array, Array]:
        """The variances of the process along the axes on which it is independent, and those axes."""
        distances = sum(np.abs(scores[:, None] - scores) for scores in self._scores.T[list(few)])
        kernel = np.exp(-_ROUGHNESS * distances) * self._may_share + np.diag(self._is_fitted)
        variances, axes = np.linalg.eigh(self._contrasts.T @ kernel @ self._contrasts)
        return variances.clip(0), self._contrasts @ axes


def _standardised(values: Array) -> Array:
    return np.asarray((values - values.mean()) / (values.std() or 1))


def _excess_noise(one: Array, other: Array, variances: Array) -> float:
    """The signed root of the likelihood ratio for `one` having more noise than `other`."""
    totals = 1 + _SIZES[:, None] * variances
    volumes = np.log(totals).sum(axis=1)
    count = len(variances)
    noises = np.array([one**2, other**2]) @ (1 / totals.T) + np.finfo(float).tiny
    apart = count * np.log(noises) + volumes
    together = 2 * count * np.log((noises[0, :, None] + noises[1]) / 2) + volumes[:, None] + volumes
    first, second = noises[(0, 1), apart.argmin(axis=1)]
    return float(np.sign(first - second) * np.sqrt(max(0, together.min() - apart.min(axis=1).sum())))
