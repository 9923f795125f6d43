"""The best policy in the tables, by Bellman's equation:

V_k(s) = max_a [r(s, a) - caution(s, a) + discount Σ P(s' | s, a) V_{k+1}(s')]
"""

from functools import cache
from typing import Any, Final, NamedTuple

import numpy as np
from scipy.sparse import block_array, csr_array

from ..arrays import Array
from ..estimation.data.rewards import RewardRange
from ..estimation.ledger import Ledger
from ..estimation.plan.plan import Plan
from ..estimation.sweep import Continuation, Course, sweep_backwards
from ..model.readers import is_allowed_by_time
from .kernels import TransitionKernel, kernel_of
from .outlook import Outlook
from .policy_iteration import TIE, best_cells, first_cells, policy_iteration

_STANDARD_ERRORS: Final = 2
_RARE: Final = 100
"""The caution about a cell fades once it is seen more often than this."""


class GreedyStep(NamedTuple):
    steps: range
    kernel: TransitionKernel
    cells: Array
    """The one that is chosen in each state."""


def greedy_steps(plan: Plan, outlook: Outlook) -> list[GreedyStep]:
    """From the last decision to the first."""
    last = outlook.endless.start if outlook.endless else plan.stages.horizon
    induction = _Induction(plan, outlook, last)

    def pays(k: int) -> RewardRange:
        return plan.ranges[plan.number_at(k)]

    sweep_backwards(Course(lambda _: [induction.backup], pays, last, [last], outlook.discount, plan.study.progress))
    return induction.steps


class _Best(NamedTuple):
    values: Array
    """For each state of the kernel."""

    def forwards(self, arriving: Array, ledger: Ledger) -> Array:
        raise TypeError("the best action in each state does not depend on how often it is reached")


class _Induction:
    """Its backup takes a whole stage, whose losses the kernel has folded in."""

    def __init__(self, plan: Plan, outlook: Outlook, last: int) -> None:
        self._plan = plan
        self._outlook = outlook
        self._last = last
        self._is_timed = is_allowed_by_time(plan.template)
        self._kernels: dict[tuple[int, int], TransitionKernel] = {}
        self._moves = cache(TransitionKernel.moves)
        self.steps: list[GreedyStep] = []

    def backup(self, continuation: Continuation) -> _Best:
        k, ahead = continuation.k, continuation.later[:, 0]
        if not len((kernel := self._kernel(k)).state):
            return _Best(np.zeros((0, 1)))
        if k in self._outlook.endless:
            return self._for_ever(kernel)
        moves = self._moves(kernel, self._kernel(k + 1)) if k < self._last else csr_array((len(kernel.state), 0))
        worth = kernel.rewards + moves @ ahead
        chosen, values = best_cells(
            kernel.state, first_cells(kernel.state), worth - self._margins(kernel, moves, ahead)
        )
        self.steps.append(GreedyStep(range(k, k + 1), kernel, _first_equal(kernel.state, worth, chosen)))
        return _Best(values[:, None])

    def _for_ever(self, kernel: TransitionKernel) -> _Best:
        discount, moves = self._outlook.discount, self._moves(kernel, kernel)
        chosen, values = _until_the_end(kernel.state, kernel.rewards, moves, discount)
        if np.any(margins := self._margins(kernel, moves, discount * values)):
            chosen, values = _until_the_end(kernel.state, kernel.rewards - margins, moves, discount)
            chosen = _first_equal(kernel.state, kernel.rewards + discount * (moves @ values), chosen)
        self.steps.append(GreedyStep(self._outlook.endless, kernel, chosen))
        return _Best(values[:, None])

    def _margins(self, kernel: TransitionKernel, moves: Any, ahead: Array) -> Array | float:
        return _caution(kernel, moves, ahead) if self._plan.sample else 0.0

    def _kernel(self, k: int) -> TransitionKernel:
        number = self._plan.number_at(k)
        if (key := (number, k * self._is_timed)) not in self._kernels:
            self._kernels[key] = kernel_of(self._plan, number, k)
        return self._kernels[key]


def _caution(kernel: TransitionKernel, moves: Any, ahead: Array) -> Array:
    """How much less each cell is trusted than the commonest of its state: the best of many rare cells is mostly luck.

    It is a multiple of the standard error, from the spread of reward and value within cells.
    """
    spreads = np.maximum(moves @ ahead**2 - (moves @ ahead) ** 2, 0)
    freedom = np.maximum(kernel.counts - 1, 0).sum()
    variance = kernel.reward_variance + (float(kernel.counts @ spreads / freedom) if freedom else 0.0)
    if variance < 1e-12 * (np.square(kernel.rewards).max() + np.square(ahead).max(initial=0)):
        return np.zeros(len(kernel.state))
    errors = np.sqrt(variance / (np.maximum(kernel.counts, 0.5) * (1 + kernel.counts / _RARE)))
    return np.asarray(
        _STANDARD_ERRORS * (errors - np.minimum.reduceat(errors, first_cells(kernel.state))[kernel.state])
    )


def _first_equal(state: Array, worth: Array, chosen: Array) -> Array:
    equal = np.flatnonzero(np.abs(worth - worth[chosen][state]) <= TIE * np.abs(worth).max())
    return equal[np.searchsorted(equal, first_cells(state))]


def _until_the_end(state: Array, rewards: Array, moves: Any, discount: float) -> tuple[Array, Array]:
    """Policy iteration, where what a row lacks of 1 leads to a state that pays nothing and is never left."""
    ends = 1 - moves @ np.ones(moves.shape[1])
    if ends.max() < TIE:
        return policy_iteration(state, rewards, moves, discount)
    moves = block_array([[moves, csr_array(ends[:, None])], [None, csr_array([[1.0]])]], format="csr")
    chosen, values = policy_iteration(np.append(state, state[-1] + 1), np.append(rewards, 0), moves, discount)
    return chosen[:-1], values[:-1]
