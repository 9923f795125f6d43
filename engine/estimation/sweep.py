"""The one loop behind values, bounds and learning: backwards for the values, and then forwards for the weights.

    V_k = backup_k(R + discount V_{k+1})

A backup says what is done at a node: follow a policy, take the best action, or take the worst case of either. On the
way forwards each one passes on the chance of each point, and books what its rows add to the estimate's influence
function. See Bang and Robins (2005), and for weights that depend on the state alone Kallus and Uehara (2020).
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Final, NamedTuple, Protocol

import numpy as np

from ..arrays import Array, ratio
from ..errors import Error
from ..progress import Progress
from .columns import Columns
from .data.nodes import Node
from .data.rewards import RewardRange
from .ledger import Ledger
from .nuisance.protocol import Limits

_KEPT_NUMBERS: Final = 20_000_000
"""Fits are kept for the forward pass up to this size. Past it, the backward pass is run again in stretches."""
_OPENED: Final = 8
"""So many steps of a curve are given columns at once."""
USUAL_COLUMNS: Final = 16
"""About so many are then kept at a stage."""


class Continuation(NamedTuple):
    """What follows a node of stage k. Its arrays have a column for each kept estimate, discounted to stage k."""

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


class Values(NamedTuple):
    """From some stage on, at each point of its first node."""

    values: Array
    """With a column for each kept estimate."""
    limits: Limits
    """For each estimate."""
    columns: Columns


class Run(Protocol):
    """Stages that are alike, and are taken together. It books them all as if at the first."""

    @property
    def steps(self) -> range: ...

    def across(self, course: "Course", following: Values) -> tuple[Backed, Columns]:
        """With the columns of its values."""


@dataclass(frozen=True)
class Course:
    """Stages 0 to `last`, as the sweep passes through them."""

    backups: Callable[[int], Sequence[Backup]]
    """A stage's, in order."""
    pays: Callable[[int], RewardRange]
    last: int
    steps: Sequence[int]
    """There is an estimate of what is earned up to each of these decisions."""
    discount: float
    progress: Progress
    runs: Sequence[Run] = ()
    precision: float = 1e-12
    """As a share of their spread, how far the values of a curve's step may be from their combination of others."""

    @cached_property
    def ends(self) -> Array:
        return np.array(self.steps)

    def limits(self, k: int, later: Limits) -> Limits:
        """From stage k on, given those from the next."""
        return self.pays(k).before(self._discounted(k, later), (k <= self.ends) * 1.0)

    def back_up(self, k: int, following: Values) -> tuple[list[Backed], Values]:
        """The nodes of stage k come last first."""
        self.progress("working back from the horizon", 1 - k / self.last)
        kept, limits = following.columns.kept, self.limits(k, following.limits)
        own, later = ((low[kept], high[kept]) for low, high in (limits, self._discounted(k, following.limits)))
        counts = (k <= self.ends[kept]) * 1.0
        values = self.discount * following.values if k and self.discount != 1 else following.values
        nodes = []
        for backup in reversed(self.backups(k)):
            nodes.append(backup(Continuation(k, counts, values, own, later)))
            values = nodes[-1].values
        return nodes, Values(values, limits, following.columns)

    def _discounted(self, k: int, limits: Limits) -> Limits:
        return (self.discount * limits[0], self.discount * limits[1]) if k else limits


class _Leg(NamedTuple):
    """A stage, or a run of them from k on."""

    k: int
    run: Run | None


_Kept = list[tuple[int, Columns, list[Backed]]]


def sweep(course: Course, opening: Array, points: int | None) -> Ledger:
    """`opening` is the logged weight at each point of stage 0. `points` is the most of a node that stages share.

    If they share none, all their fits take no more room than their rows do.
    """
    if not opening.any():
        raise Error("no episode is in view at step 1", help="choose an `origin` at which some are")
    legs = list(_legs(course, 0))
    height = len(legs)
    if points is not None:
        numbers = 4 * (points + 100) * min(len(course.steps), USUAL_COLUMNS)
        height = max(ceil(course.last**0.5), _KEPT_NUMBERS // numbers) + 1
    stretches = [legs[start : start + height] for start in range(0, len(legs), height)]
    starts = [_nothing(course)]
    for stretch in reversed(stretches):
        kept: _Kept = []
        starts.append(_backwards(course, stretch, starts[-1], kept))

    first = starts.pop()
    arriving = ratio(opening, opening.sum())
    ledger = Ledger(course.steps, course.discount, first.columns.expanded(arriving @ first.values), first.limits)
    for stretch in stretches:
        following = starts.pop()
        if stretch is not stretches[0]:
            # A regression may not fit quite as it did the first time, and the residuals must still telescope.
            for sign, own in ((-1, first), (1, _backwards(course, stretch, following, kept))):
                ledger.open_stage(stretch[0].k, own.columns)
                ledger.book_correction(sign * (arriving @ own.values))
        while kept:
            k, columns, nodes = kept.pop()
            ledger.open_stage(k, columns)
            while nodes:
                arriving = nodes.pop().forwards(arriving, ledger)
        first = following
    ledger.unmerge()
    return ledger


def sweep_backwards(course: Course) -> None:
    """For backups that choose actions, and need no weights."""
    _backwards(course, list(_legs(course, 1)), _nothing(course), None)


def _legs(course: Course, k: int) -> Iterator[_Leg]:
    runs = {run.steps.start: run for run in course.runs}
    while k <= course.last:
        yield _Leg(k, runs.get(k))
        k = runs[k].steps.stop if k in runs else k + 1


def _nothing(course: Course) -> Values:
    zeros = np.zeros(len(course.steps))
    return Values(np.zeros((0, 1)), (zeros, zeros), Columns.alike(bisect_left(course.steps, course.last), len(zeros)))


def _backwards(course: Course, legs: Sequence[_Leg], following: Values, kept: _Kept | None) -> Values:
    for k, run in reversed(legs):
        if run:
            backed, columns = run.across(course, following)
            limits = following.limits
            for each in reversed(run.steps):
                limits = course.limits(each, limits)
            nodes, following = [backed], Values(backed.values, limits, columns)
        else:
            nodes, following = course.back_up(k, _with_column(course, k, following))
        if kept is not None:
            kept.append((k, following.columns, nodes))
    return following


def _with_column(course: Course, k: int, following: Values) -> Values:
    """For the estimate that ends at stage k. Those that the others can stand for make room."""
    values, limits, columns = following
    if not columns.first or course.steps[columns.first - 1] < k:
        return following
    if len(values):
        # The limits bear on the doubt, so they must be the same combinations. They count as much as all the points.
        amounts = np.vstack([values / len(values) ** 0.5, *(each[columns.kept] for each in limits)])
        columns, places = columns.thinned(amounts, course.precision * values.std(axis=0))
        values = values[:, places]
    lowest = max([k + 1 - _OPENED, *(run.steps.stop for run in course.runs if run.steps.stop <= k)])
    columns = columns.opened(bisect_left(course.steps, lowest))
    return Values(np.hstack([np.zeros((len(values), len(columns) - values.shape[1])), values]), limits, columns)
