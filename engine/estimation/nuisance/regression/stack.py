"""A ridge fit, with other learners' functions stacked on it."""

from collections.abc import Sequence
from copy import copy
from typing import Final, NamedTuple, Self

import numpy as np

from ....arrays import Array, ratio
from .ridge import Ridge

_UNDERSMOOTHING: Final = 10
_MOST_BALANCE_PENALTY: Final = 30
"""Weights are shrunk less than the outcome is, so that they can make up for what it smooths away."""


class Extra(NamedTuple):
    table: Array
    """By point and option."""
    novel: Array
    """The part of it that the ridge and the earlier extras do not give."""
    size: float


class Stack:
    """The ridge fit of some outcomes, to which extras are added one at a time."""

    def __init__(self, ridge: Ridge, outcomes: Array, lead: Array | None = None, least_penalty: float = 0) -> None:
        """With a `lead`, the ridge is only as flexible as what that leaves calls for."""
        self.ridge = ridge
        self.outcomes = outcomes
        left = outcomes[:, -1:] if lead is None else outcomes[:, -1:] - self.at_rows(lead)[:, None]
        self.penalty = max(least_penalty, ridge.best_penalty(left[:, 0], ridge.row_moments(left)[:, 0]))
        self.balance_penalty = least_penalty or min(self.penalty / _UNDERSMOOTHING, _MOST_BALANCE_PENALTY)
        self.table = ridge.solve(ridge.row_moments(outcomes), self.penalty)
        self.extras: tuple[Extra, ...] = ()
        self.dissent: Array | None = None
        """By point and option, how a fit that was passed over differs from this one."""
        if lead is not None:
            self.add(lead)

    def refitted(self, outcomes: Array) -> Self:
        """The fit of other outcomes, with the same penalty and extras."""
        stack = copy(self)
        stack.outcomes = outcomes
        stack.table = self.ridge.solve(self.ridge.row_moments(outcomes), self.penalty)
        for extra in self.extras:
            stack._include(extra)
        return stack

    def without_fit(self, unit: float) -> Self:
        """All that weights and later fits need, which takes little memory. The outcomes were in this `unit`."""
        stack = copy(self)
        stack.outcomes = stack.table = np.zeros(0)
        stack.dissent = None if self.dissent is None else unit * self.dissent
        return stack

    def at_rows(self, table: Array) -> Array:
        return at_cells(table, self.ridge.node.point, self.ridge.node.option)

    def squares(self) -> float:
        return float(self.ridge.weights @ self.residuals() ** 2)

    def residuals(self) -> Array:
        return np.asarray(self.outcomes[:, -1] - self.at_rows(self.table[:, :, -1]))

    def as_extras(self, tables: Sequence[Array]) -> list[Extra]:
        """Each as it would be if it were added next. Together they take one pass over the ridge's terms."""
        if not tables:
            return []
        ridge, extras = self.ridge, []
        logged = [self.at_rows(table) for table in tables]
        smooth = ridge.solve(ridge.row_moments(np.column_stack(logged)), self.penalty)
        for n, table in enumerate(tables):
            novel, weighted = table - smooth[:, :, n], ridge.weights * logged[n]
            for earlier in self.extras:
                novel -= earlier.novel * (weighted @ self.at_rows(earlier.novel) / earlier.size)
            extras.append(Extra(table, novel, float(weighted @ self.at_rows(novel))))
        return extras

    def score(self, extra: Extra, residuals: Array) -> float:
        """The z-score of its coefficient."""
        terms = self.ridge.weights * self.at_rows(extra.novel) * residuals
        return float(ratio(terms.sum(), np.sqrt((terms**2 / self.ridge.node.counts).sum())))

    def add(self, table: Array, least_score: float = -np.inf) -> None:
        (extra,) = self.as_extras([table])
        if self.score(extra, self.residuals()) >= least_score:
            self.add_extra(extra)

    def leverages(self) -> Array:
        """How much of each row's fitted value comes from one of its own transitions, as the weights see it."""
        shares = sum(self.at_rows(extra.novel) ** 2 / extra.size for extra in self.extras)
        own = shares * self.ridge.weights / self.ridge.node.counts
        return np.asarray(np.clip(self.ridge.leverages(self.balance_penalty) + own, 0, 0.9))

    def add_extra(self, extra: Extra) -> None:
        if extra.size > 1e-9 * (self.ridge.weights @ self.at_rows(extra.table) ** 2):
            self._include(extra)
            self.extras += (extra,)

    def _include(self, extra: Extra) -> None:
        coefficients = (self.ridge.weights * self.at_rows(extra.novel)) @ self.outcomes / extra.size
        self.table += extra.novel[:, :, None] * coefficients


def at_cells(table: Array, point: Array, option: Array) -> Array:
    """`table[point, option]`, by a flat index, which is quicker."""
    points, options, *columns = table.shape
    return np.asarray(table.reshape(points * options, *columns).take(point * options + option, axis=0))
