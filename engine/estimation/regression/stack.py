"""A ridge fit, with other learners' functions stacked on it."""

from typing import Final, NamedTuple

import numpy as np

from ...arrays import Array, ratio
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
        self.rows = ridge.node.point, ridge.node.option
        left = outcomes[:, -1:] if lead is None else outcomes[:, -1:] - lead[self.rows][:, None]
        self.penalty = max(least_penalty, ridge.best_penalty(left[:, 0], ridge.row_moments(left)[:, 0]))
        self.balance_penalty = least_penalty or min(self.penalty / _UNDERSMOOTHING, _MOST_BALANCE_PENALTY)
        self.table = ridge.solve(ridge.row_moments(outcomes), self.penalty)
        self.extras: list[Extra] = []
        self.dissent: Array | None = None
        """By point and option, how a fit that was passed over differs from this one."""
        if lead is not None:
            self.add(lead)

    def squares(self) -> float:
        return float(self.ridge.weights @ self.residuals() ** 2)

    def residuals(self) -> Array:
        return np.asarray(self.outcomes[:, -1] - self.table[(*self.rows, -1)])

    def extra(self, table: Array) -> Extra:
        ridge = self.ridge
        novel = table - ridge.solve(ridge.row_moments(table[self.rows][:, None]), self.penalty)[:, :, 0]
        for earlier in self.extras:
            novel -= earlier.novel * (ridge.weights @ (earlier.novel * table)[self.rows] / earlier.size)
        return Extra(table, novel, float(ridge.weights @ (novel * table)[self.rows]))

    def score(self, extra: Extra) -> float:
        """The z-score of its coefficient."""
        terms = self.ridge.weights * extra.novel[self.rows] * self.residuals()
        return float(ratio(terms.sum(), np.sqrt((terms**2 / self.ridge.node.counts).sum())))

    def add(self, table: Array, least_score: float = -np.inf) -> None:
        extra, weights = self.extra(table), self.ridge.weights
        if extra.size > 1e-9 * (weights @ table[self.rows] ** 2) and self.score(extra) >= least_score:
            self.table += extra.novel[:, :, None] * ((weights * extra.novel[self.rows]) @ self.outcomes / extra.size)
            self.extras.append(extra)
