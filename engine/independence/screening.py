"""Sets the residual of one variable against many others at once, to find the few that are worth a test of their own.

A residual is orthogonal to its fit, so its product with another variable is the same whether or not that is regressed
too. One matrix product therefore gives the sums of all variables at all lags. Only their variances are rough.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Final, NamedTuple

import numpy as np
from scipy.special import chdtrc, log_ndtr

from ..arrays import Array, ratio
from ..model.terms import Index, Term
from .claims import Given
from .dependence import Tester, log_p_of_mean, weighted
from .regression import Regression
from .variables import priors

_PRECISION: Final = 1e-4
"""The least share of a variance that single precision can tell from 0."""
_PAIR_WORK: Final = 5e8
_PAIRS_TRIED: Final = 3


class Screened(NamedTuple):
    """By left term."""

    log_p: Array
    rows: Array


class Screen:
    def __init__(self, tester: Tester) -> None:
        self.tester = tester
        self.sample = tester.sample
        variables = self.sample.variables
        self._numbers = {name: number for number, name in enumerate(variables)}
        self._starts = np.cumsum([0, *(len(each.features) for each in variables.values())])[:-1]
        features = [each.features for each in variables.values()] or [np.zeros((0, 0))]
        self._table = np.vstack(features, dtype=np.float32)
        self._squares = self._table**2
        self._log_priors = np.log([p for each in variables.values() for p in priors(len(each.features), each.is_text)])

    def __call__(self, lefts: Sequence[Term], right: Term, given: Given) -> Screened:
        """About what the test would say of each of `lefts`, if rows were independent."""
        regression = self.tester.regression((right,), given)
        if not len(regression.rows) or not lefts:
            return Screened(np.zeros(len(lefts)), np.zeros(len(lefts), int))
        lags: dict[Index | None, int] = {}
        places = [lags.setdefault(term.index, len(lags)) for term in lefts], [self._numbers[t.name] for t in lefts]
        effect = regression.of_effect(right)
        columns, shares = weighted(regression, effect)
        columns = np.vstack([np.ones((1, columns.shape[1])), regression.modifiers, columns], dtype=np.float32)
        at_lags = self._at(list(lags), regression, columns, np.log(shares), len(effect.values))
        log_p, rows = (each[places] for each in at_lags)
        for place, term in enumerate(lefts if self._codes else ()):
            if term.name in self._codes and min(term.offsets(), default=0) >= -1:
                log_p[place] = min(log_p[place], self._between_levels(term, regression, effect.values[0]))
        return Screened(log_p, rows)

    def pair(self, lefts: Sequence[Term], right: Term, given: Given) -> tuple[tuple[Term, ...], float]:
        """The two of `lefts` whose product best predicts `right`, and its log p, adjusted for the number of pairs.

        Neither need predict anything alone. If the pairs are too many, only those of the first terms are tried.
        """
        regression = self.tester.regression((right,), given)
        lefts = lefts[: int(np.sqrt(_PAIR_WORK / max(len(regression.rows), 1)))]
        if len(lefts) < 2 or not len(regression.rows):
            return (), 0
        places = {index: regression.places(Term("", index)) for index in {t.index for t in lefts}}
        bounded = np.array([self._bounded[self._numbers[term.name]].take(places[term.index]) for term in lefts])
        residual = regression.of_effect(right).values[0]
        sums = np.abs(np.triu((bounded * residual.astype(np.float32)) @ bounded.T, 1)).ravel()
        best = (divmod(int(n), len(lefts)) for n in np.argpartition(-sums, _PAIRS_TRIED)[:_PAIRS_TRIED] if sums[n])
        found = [(log_p_of_mean(regression, residual * bounded[i] * bounded[j]), i, j) for i, j in best]
        log_p, i, j = min(found, default=(0, 0, 1))
        return (lefts[i], lefts[j]), min(0, log_p + np.log(len(lefts) * (len(lefts) - 1) / 2))

    @cached_property
    def _codes(self) -> set[str]:
        return {name for name, variable in self.sample.variables.items() if variable.may_be_code}

    @cached_property
    def _bounded(self) -> Array:
        """Each variable's line with its tails drawn in, standardised. A last 0 is read where a term has no row."""
        bounded = np.tanh(0.7 * self._table[self._starts])
        bounded -= bounded.mean(axis=1, keepdims=True)
        return np.pad(bounded / bounded.std(axis=1, keepdims=True).clip(1e-9), ((0, 0), (0, 1)))

    def _at(
        self, lags: list[Index | None], regression: Regression, columns: Array, log_shares: Array, plain: int
    ) -> tuple[Array, Array]:
        """By lag and variable. `columns` are 1, the conditions, and then the responses, of which `plain` have no w."""
        found = {
            lag: (moved @ self._table[:, : moved.shape[1]].T, self._squares[:, : moved.shape[1]] @ moved[0], gram)
            for lag, moved, gram in self._moved(lags, regression, columns)
        }
        sums, squares, grams = (np.array(each, float) for each in zip(*map(found.__getitem__, lags), strict=True))
        fitted = len(columns) - len(log_shares)
        counts = grams[:, 0, 0]

        # The lines of the conditions are taken out of each feature, and out of each response on the rows of this lag.
        ridge = np.eye(fitted) * (1e-6 * counts[:, None, None] + 1e-9)
        slopes = np.linalg.inv(grams[:, :fitted, :fitted] + ridge) @ sums[:, :fitted]
        unexplained = squares - np.einsum("lcf,lcf->lf", slopes, sums[:, :fitted])
        totals = sums[:, fitted:] - grams[:, fitted:, :fitted] @ slopes
        responses = np.einsum("lcc->lc", grams)[:, fitted:] / np.maximum(counts - fitted, 1)[:, None]
        z = np.sqrt(ratio(totals**2, responses[:, :, None] * np.maximum(unexplained, _PRECISION * squares)[:, None]))
        best = (z**2 / 2 + log_shares[:, None]).argmax(axis=1)
        log_p = np.log(2) + log_ndtr(-np.take_along_axis(z, best[:, None], axis=1)[:, 0])
        log_p = np.minimum.reduceat(log_p - log_shares[best] - self._log_priors, self._starts, axis=1)
        varies = np.logical_or.reduceat(unexplained > 1e-5 * squares, self._starts, axis=1)
        varies &= responses[:, :plain].any(axis=1, keepdims=True) & (regression.effective_units > 1)
        return np.minimum(log_p, 0) * varies, counts.astype(int)[:, None] * varies

    def _moved(
        self, lags: list[Index | None], regression: Regression, columns: Array
    ) -> Iterator[tuple[Index | None, Array, Array]]:
        """For each lag, the columns on the rows that hold a left term, which is cheaper than moving all variables.

        Also, their Gram matrix on the rows that reach it. The longest lags come first, so that each only adds rows.
        """
        size, steps = len(self.sample.steps), self.sample.steps.take(regression.rows)
        backs = {lag: -lag.first.offset if lag else 0 for lag in lags if not lag or lag.mentions("t")}
        backs = {lag: back for lag, back in backs.items() if back >= 0}
        placed, gram, first = np.zeros((len(columns), size), np.float32), np.zeros((len(columns),) * 2), np.inf
        for lag in sorted(backs, key=backs.__getitem__, reverse=True):
            new = np.flatnonzero((steps > backs[lag]) & (steps <= first))
            placed[:, regression.rows.take(new)] = added = columns.take(new, axis=1)
            gram, first = gram + added @ added.T, backs[lag]
            yield lag, placed[:, backs[lag] :], gram
        for lag in (lag for lag in lags if lag not in backs):
            places = regression.places(Term("", lag))
            shown = columns * (places >= 0)
            moved = np.array([np.bincount(places.clip(0), column, size) for column in shown], np.float32)
            yield lag, moved, shown @ shown.T

    def _between_levels(self, term: Term, regression: Regression, residual: Array) -> float:
        """An analysis of variance."""
        places = regression.places(term)
        levels, residual = self.sample.variables[term.name].levels.take(places[places >= 0]), residual[places >= 0]
        if not residual.any():
            return 0
        counts = np.bincount(levels)
        between = ratio(np.bincount(levels, residual) ** 2, counts).sum() / np.mean(residual**2)
        return float(np.log(max(chdtrc(np.count_nonzero(counts), between), 1e-300)))
