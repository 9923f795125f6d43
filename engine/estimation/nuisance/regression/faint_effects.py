"""How the effect of an action varies with the state, where the logs show it too faintly for a search to be sure.

A choice is best made on the posterior mean, however uncertain that is. With e the residuals of a fit, and c the terms
of the action less what the state predicts of them (Nie and Wager 2021), the model is a sum of single effects:

    e = Σ_l b_l c_l(S, A) f_l(S) + noise

Each f is a line, step, bend, wave or level of one variable, and which c and f make an effect is unknown. It is fitted
by iterative Bayesian stepwise selection (Wang, Sarkar, Carbonetto and Stephens 2020).
"""

from collections.abc import Sequence
from typing import Final

import numpy as np
from scipy.sparse import block_diag, csr_array
from scipy.special import ndtri, softmax

from ....arrays import Array, ratio
from .least_squares import Design, plain_fit
from .model import Rows
from .pairs import Pairs
from .search import searched_rows
from .terms import Product, Readings, Variable

_EFFECTS: Final = 5
_SWEEPS: Final = 2
_SIZES: Final = np.array([0.005, 0.02, 0.08, 0.3])[:, None, None]
"""The prior variances of an effect, as shares of the noise's. Each is as likely."""
_BINS: Final = 32
_KNOTS: Final = ndtri(np.arange(1, 8) / 8)[:, None]
_FREQUENCIES: Final = np.arange(2, 16)[:, None]
"""In radians for each standard deviation."""


class FaintEffects:
    """`points` are all the states, and `predictors` the terms that predict the `action_terms`."""

    def __init__(
        self,
        rows: Rows,
        points: Pairs,
        variables: Sequence[Variable],
        action_terms: Sequence[Product],
        predictors: Sequence[Product],
    ) -> None:
        self._rows = searched_rows(len(rows.pairs), len(variables))
        pairs, self._weights = rows.pairs[self._rows], rows.weights[self._rows]
        self._action_terms = action_terms
        taken = Readings(pairs).matrix(action_terms)
        self._scales = ratio(0.5, taken.std(axis=1, keepdims=True))
        """So that two actions, taken equally often, are 1 apart."""
        coefficients, self._contrasts = plain_fit(predictors, pairs, self._weights, self._scales * taken)
        self._expected = Design(predictors, points, is_kept=False).times(coefficients)

        self._bins = np.array([_binned(variable, Readings(points)[variable]) for variable in variables])
        """By variable and point."""
        self._marks = _marks(self._bins[:, pairs.point])
        sizes = (self._marks.T @ self._weights).reshape(len(variables), _BINS)
        shapes, priors = zip(*map(_shapes, variables, sizes), strict=True)
        self._shapes = csr_array(block_diag(shapes))
        """The f, by shape and bin."""
        self._log_priors = np.log(np.concatenate(priors))[:, None]
        self._information = self._shapes.power(2) @ (self._marks.T @ (self._weights * self._contrasts**2).T)

    def __call__(self, residuals: Array, options: Pairs) -> Array:
        """What they add to Q, by point and option."""
        by_bin = self._fitted(residuals[self._rows]).reshape(len(self._bins), _BINS, -1)
        slopes = sum(own.take(bins, axis=0) for own, bins in zip(by_bin, self._bins, strict=True))
        offered = self._scales * Readings(options).matrix(self._action_terms)
        return np.asarray(slopes @ offered - np.einsum("ij,ij->i", slopes, self._expected)[:, None])

    def _fitted(self, residuals: Array) -> Array:
        """Σ b f, by bin and contrast."""
        noise = np.average(residuals**2, weights=self._weights)
        slopes = np.zeros((_EFFECTS, self._marks.shape[1], len(self._contrasts)))
        explained = np.zeros((_EFFECTS, len(residuals)))
        for n in list(range(_EFFECTS)) * (_SWEEPS if noise else 0):
            slopes[n] = self._single_effect(residuals - explained.sum(axis=0) + explained[n], noise)
            explained[n] = np.einsum("ij,ji->i", self._marks @ slopes[n], self._contrasts)
        return np.asarray(slopes.sum(axis=0))

    def _single_effect(self, residuals: Array, noise: float) -> Array:
        """Its posterior mean: that of each candidate, times the candidate's chance from its Bayes factor."""
        scores = self._shapes @ (self._marks.T @ (self._weights * residuals * self._contrasts).T)
        variances = 1 / (self._information + 1 / _SIZES)
        chances = softmax(self._log_priors + (np.log(variances / _SIZES) + scores**2 * variances / noise) / 2)
        return np.asarray(self._shapes.T @ (scores * (chances * variances).sum(axis=0)))


def _binned(variable: Variable, values: Array) -> Array:
    """By its levels, or else at quantiles. Rare names share the last bin."""
    edges = variable.levels or np.quantile(values, np.arange(1, _BINS) / _BINS, method="lower")
    bins = np.searchsorted(edges, values).astype(np.uint8)
    if variable.shape == "none":
        bins[~np.isin(values, edges)] = _BINS - 1
    return bins


def _marks(bins: Array) -> csr_array:
    """By row, a 1 at its bin of each variable."""
    count, size = bins.shape
    columns = (bins.T + _BINS * np.arange(count)).ravel()
    return csr_array((np.ones(bins.size), columns, count * np.arange(size + 1)), shape=(size, count * _BINS))


def _shapes(variable: Variable, sizes: Array) -> tuple[Array, Array]:
    """By shape and bin, each with a mean of 0 and a variance of 1; and their prior chances.

    A number is read by its normal scores. Its line is as likely as all its steps and bends, or as all its waves.
    """
    shares = sizes / sizes.sum()
    line = ndtri(np.clip(np.cumsum(shares) - shares / 2, 1e-3, 1 - 1e-3))
    kinds = [np.eye(len(variable.levels), _BINS) if variable.shape == "none" else line[None]]
    if variable.shape == "curve":
        beyond = line - _KNOTS
        kinds.append(np.vstack([beyond > 0, np.maximum(beyond, 0), np.minimum(beyond, 0), np.abs(beyond)]))
        kinds.append(np.vstack([np.cos(_FREQUENCIES * line), np.sin(_FREQUENCIES * line)]))
    shapes = np.vstack(kinds)
    shapes -= (shapes @ shares)[:, None]
    spreads = np.sqrt(shapes**2 @ shares)[:, None]
    priors = np.concatenate([np.full(len(kind), 1 / len(kind) / len(kinds)) for kind in kinds])
    return ratio(shapes, spreads * (spreads > 1e-9)), priors
