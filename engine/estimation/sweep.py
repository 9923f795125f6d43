"""The one loop behind values, bounds and learning: backwards for the values, and then forwards for the weights.

    V_k = backup_k(R + discount V_{k+1})

A backup says what is done at a node: follow a policy, take the best action, or take the worst case of either. On the
way forwards each one passes on the chance of each point, and books what its rows add to the estimate's influence
function. See Bang and Robins (2005), and for weights that depend on the state alone Kallus and Uehara (2020).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import Final, NamedTuple, Protocol

import numpy as np

from ..arrays import Array, ratio
from ..errors import Error
from ..progress import Progress
from .data.nodes import Node
from .data.rewards import RewardRange
from .ledger import Ledger
from .nuisance.protocol import Limits

_KEPT_NUMBERS: Final = 20_000_000
"""Fits are kept for the forward pass up to this size. Past it, the backward pass is run again in stretches."""


class Continuation(NamedTuple):
    """What follows a node of stage k. Its arrays have a column for each estimate, and are discounted to stage k."""

    k: int
    counts: Array
    """1 for the estimates that count this stage's reward."""
    later: Array
    """The value at each point of the next node. It is empty where nothing follows."""
    limits: Limits
    """The least and the most that can be earned from this stage on."""
    later_limits: Limits
    """The same from the next stage on."""

    def outcomes(self, node: Node) -> Array:
        """R + V', for each row."""
        rewards = node.rewards[:, None] * self.counts
        if not len(self.later):
            return rewards
        # `OVER` is the last row.
        return np.asarray(rewards + np.vstack([self.later, np.zeros(len(self.counts))]).take(node.following, axis=0))


class Backed(Protocol):
    @property
    def values(self) -> Array:
        """At each point of the node."""

    def forwards(self, arriving: Array, ledger: Ledger) -> Array:
        """Takes the chance of each point of the node to that of each point of the next."""


Backup = Callable[[Continuation], Backed]


@dataclass(frozen=True)
class Course:
    """Stages 0 to `last`, as the sweep passes through them."""

    backups: Callable[[int], Sequence[Backup]]
    """A stage's, in order. One backup may serve a whole run of stages, and discount within it. It then stands at the
    first of them, and the others have none."""
    pays: Callable[[int], RewardRange]
    last: int
    steps: Sequence[int]
    """There is an estimate of what is earned up to each of these decisions."""
    discount: float
    progress: Progress


class _Values(NamedTuple):
    values: Array
    limits: Limits


_Kept = list[tuple[int, list[Backed]]]


def sweep(course: Course, opening: Array, points: int) -> Ledger:
    """`opening` is the logged weight at each point of stage 0, and `points` the most that a node has."""
    if not opening.any():
        raise Error("no episode is in view at step 1", help="choose an `origin` at which some are")
    height = max(ceil(course.last**0.5), _KEPT_NUMBERS // (4 * (points + 100) * len(course.steps))) + 1
    busy = [k for k in range(course.last + 1) if course.backups(k)] if height <= course.last else [0]
    stretches = [range(*ends) for ends in pairwise([*busy[::height], course.last + 1])]
    starts = [_nothing(course)]
    for stretch in reversed(stretches):
        kept: _Kept = []
        starts.append(_backwards(course, stretch, starts[-1], kept))

    values, limits = starts.pop()
    arriving = ratio(opening, opening.sum())
    ledger = Ledger(course.steps, course.discount, arriving @ values, limits)
    for stretch in stretches:
        following = starts.pop()
        if stretch is not stretches[0]:
            kept = []
            again = _backwards(course, stretch, following, kept).values
            # A regression may not fit quite as it did the first time, and the residuals must still telescope.
            ledger.open_stage(stretch.start)
            ledger.book_correction(arriving @ (again - values))
        for k, nodes in reversed(kept):
            ledger.open_stage(k)
            for backed in reversed(nodes):
                arriving = backed.forwards(arriving, ledger)
        values = following.values
    return ledger


def sweep_backwards(course: Course) -> None:
    """For backups that choose actions, and need no weights."""
    _backwards(course, range(1, course.last + 1), _nothing(course), None)


def _nothing(course: Course) -> _Values:
    zeros = np.zeros(len(course.steps))
    return _Values(np.zeros((0, len(zeros))), (zeros, zeros))


def _backwards(course: Course, stages: range, following: _Values, kept: _Kept | None) -> _Values:
    values, limits = following
    steps = np.array(course.steps)
    for k in reversed(stages):
        course.progress("working back from the horizon", 1 - k / course.last)
        discount = course.discount if k else 1
        counts = (k <= steps) * 1.0
        later_limits = discount * limits[0], discount * limits[1]
        limits = course.pays(k).before(later_limits, counts)
        if backups := course.backups(k):
            values = discount * values
        nodes = []
        for backup in reversed(backups):
            nodes.append(backup(Continuation(k, counts, values, limits, later_limits)))
            values = nodes[-1].values
        if kept is not None:
            kept.append((k, nodes))
    return _Values(values, limits)
