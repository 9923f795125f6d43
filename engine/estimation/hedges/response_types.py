"""Balke and Pearl's (1997) linear programme, for one state.

A response type says which outcome each action would lead to. With q its law, and r_z(a, n) the chance of type n and of
the action a where the instrument is z:

    Σ_a r_z(a, n) = q(n)        Σ_{n: n_a = v} r_z(a, n) = P(a, v | z)

Any such r_z come from one joint law, so the types need not say how the action responds (Richardson and Robins 2014).
"""

from functools import cached_property
from math import prod
from typing import Any, Final, NamedTuple

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import block_array, csr_array, eye_array, kron
from scipy.special import log_ndtr

from ...arrays import Array, grouped
from ...errors import Error

MAX_VARIABLES: Final = 60_000
_FEWEST: Final = 20
"""Values of the instrument with fewer rows are merged, since luck alone would narrow the bounds."""
_PENALTY: Final = 4
"""For each unit by which the logs' chances must be moved to fit any model, in spans of the outcomes."""


class Solution(NamedTuple):
    value: float
    chances: Array
    """Of each outcome, in the worst model, if its action were set."""
    slopes: Array
    """For each row, how the value moves with the chance of its outcome at its value of the instrument."""


class ResponseTypes:
    """The outcomes of an action are those that the logs show, and one more for all the others. Those come last."""

    def __init__(self, level: Array, option: Array, outcome: Array, weights: Array, counts: Array) -> None:
        """Each is by row."""
        self.level = _merged(level, counts)
        self.outcome, self.examples = grouped([option, outcome], len(option))
        self.options = np.unique(option)
        self.action = np.searchsorted(self.options, np.concatenate([option[self.examples], self.options]))
        """For each outcome."""
        self.counts = np.bincount(self.level, counts)
        self.shares = weights / np.bincount(self.level, weights)[self.level]
        self.law = np.zeros((len(self.counts), len(self.action)))
        np.add.at(self.law, (self.level, self.outcome), self.shares)
        self._solved: dict[bytes, Solution] = {}

    def least(self, worth: Array) -> Solution:
        """The least Σ_v worth(v) P(the action of v would lead to v)."""
        floors = np.array([worth[self.action == action].min() for action in range(len(self.options))])
        gains = worth - floors[self.action]
        span = float(gains.max()) or 1.0
        if (key := np.round(gains / span, 11).tobytes()) not in self._solved:
            self._solved[key] = self._solve(gains / span)
        value, chances, slopes = self._solved[key]
        return Solution(float(floors.sum()) + span * value, chances, span * slopes)

    def evidence_against(self, design_effect: float) -> list[tuple[float, float]]:
        """Pearl's (1995) inequality for each action, Σ_v max_z P(a, v | z) ≤ 1.

        Gives the log of its p-value, and that of the number of choices of z from which the worst was picked.
        """
        found = []
        for action in range(len(self.options)) if len(self.counts) > 1 else ():
            law = self.law[:, self.action == action][:, :-1]
            parts = np.bincount(law.argmax(axis=0), law.max(axis=0), len(law))
            smoothed = (parts * self.counts + 1) / (self.counts + 2)
            error = np.sqrt(design_effect * (smoothed * (1 - smoothed) / self.counts)[parts > 0].sum())
            found.append((float(log_ndtr((1 + 1e-9 - parts.sum()) / error)), law.shape[1] * float(np.log(len(law)))))
        return found

    def _solve(self, gains: Array) -> Solution:
        leads, constraints = self._programme
        levels, (outcomes, types) = len(self.law), leads.shape
        costs = np.zeros(constraints.shape[1])
        costs[:types] = gains @ leads
        costs[-2 * self.law.size :] = _PENALTY * len(self.options)
        found = linprog(costs, A_eq=constraints, b_eq=np.concatenate([self.law.ravel(), np.zeros(levels * types), [1]]))
        slopes = found.eqlin.marginals[: self.law.size].reshape(levels, outcomes)
        slopes = slopes - (slopes * self.law).sum(axis=1, keepdims=True)
        return Solution(found.fun, leads @ found.x[:types], slopes[self.level, self.outcome])

    @cached_property
    def _programme(self) -> tuple[Any, Any]:
        """Which types lead to each outcome; and the constraints on q, then r, then the slack on each side."""
        own = [np.flatnonzero(self.action == action) for action in range(len(self.options))]
        levels, types = len(self.law), prod(map(len, own))
        if (size := types * len(own) * levels) > MAX_VARIABLES:
            message = f"the bounds need a linear programme with {size:,} variables, and the limit is {MAX_VARIABLES:,}"
            raise Error(message, help="group the outcomes or the actions into fewer levels, or add `additive`")
        outcome = np.concatenate([each.ravel() for each in np.meshgrid(*own, indexing="ij")])
        ones, shape = np.ones(len(outcome)), (len(self.action), len(outcome))
        shows = csr_array((ones, (outcome, np.arange(len(outcome)))), shape=shape)
        adds = kron(np.ones((1, len(own))), eye_array(types))
        each, slack = eye_array(levels), eye_array(self.law.size)
        blocks: Any = [
            [None, kron(each, shows), slack, -slack],
            [-kron(np.ones((levels, 1)), eye_array(types)), kron(each, adds), None, None],
            [np.ones((1, types)), None, None, None],
        ]
        return shows @ adds.T, block_array(blocks, format="csr")


def _merged(level: Array, counts: Array) -> Array:
    """Any function of an instrument is one too."""
    level = grouped([level], len(level)).ids
    sizes = np.bincount(level, counts)
    is_rare = sizes < _FEWEST
    rest = -1 if sizes[is_rare].sum() >= _FEWEST else int(sizes.argmax())
    return grouped([np.where(is_rare[level], rest, level)], len(level)).ids
