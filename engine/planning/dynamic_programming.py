"""The best policy in the tables, by Bellman's equation:

V_k(s) = max_a [r(s, a) - caution(s, a) + discount Σ P(s' | s, a) V_{k+1}(s')]
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, Final, NamedTuple

import numpy as np
from scipy.sparse import block_array, csr_array

from ..arrays import Array
from ..estimation.nuisance.models import Models
from ..model.expressions import Time, leaves
from .kernels import TransitionKernel, kernel_of
from .policy_iteration import TIE, best_cells, first_cells, policy_iteration

_STANDARD_ERRORS: Final = 2
_RARE: Final = 100
"""The caution about a cell fades once it is seen more often than this."""


class GreedyStep(NamedTuple):
    steps: range
    kernel: TransitionKernel
    cells: Array
    """The one that is chosen in each state."""


def is_endless(models: Models, discount: float) -> bool:
    """Whether one rule serves every step: rewards are discounted, and one stage recurs until the end."""
    last, allowed = models.design.stages.spans[-1].stage, models.design.template.model.allowed
    return discount < 1 and last.following == last.decision and not (allowed and Time() in leaves(allowed))


def plan(models: Models, discount: float) -> Iterator[GreedyStep]:
    """From the last decision to the first."""
    stages, allowed = models.design.stages, models.design.template.model.allowed
    is_timed = bool(allowed and Time() in leaves(allowed))
    kernels = cache(lambda number, k: kernel_of(models, number, k))
    moves_between = cache(lambda one, other: kernels(*one).moves(kernels(*other)))
    values = np.zeros(0)
    following = None

    def caution(kernel: TransitionKernel, moves: Any, ahead: Array) -> Array | float:
        return _caution(kernel, moves, ahead) if models.sample else 0.0

    for span in reversed(stages.spans[1:]):
        number = models.nodes.number_of(span.stage)
        key = number, span.steps.start
        if span is stages.spans[-1] and is_endless(models, discount) and len((kernel := kernels(*key)).state):
            moves = moves_between(key, key)
            chosen, values = _until_the_end(kernel.state, kernel.rewards, moves, discount)
            if np.any(margins := caution(kernel, moves, discount * values)):
                chosen, values = _until_the_end(kernel.state, kernel.rewards - margins, moves, discount)
                chosen = _first_equal(kernel.state, kernel.rewards + discount * (moves @ values), chosen)
            yield GreedyStep(span.steps, kernel, chosen)
            following = key
            continue
        for k in reversed(span.steps):
            key = (number, k) if is_timed else key
            if len((kernel := kernels(*key)).state):
                moves = moves_between(key, following) if following else csr_array((len(kernel.state), 0))
                worth = kernel.rewards + discount * (moves @ values)
                margins = caution(kernel, moves, discount * values)
                chosen, values = best_cells(kernel.state, first_cells(kernel.state), worth - margins)
                yield GreedyStep(range(k, k + 1), kernel, _first_equal(kernel.state, worth, chosen))
            else:
                values = np.zeros(0)
            following = key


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
