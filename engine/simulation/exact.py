"""Exact values, by carrying forward the joint law of the few variables that something will still read."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import cycle, pairwise
from math import expm1, log
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array
from ..progress import Progress
from .kernels import NEGLIGIBLE, SETTLED, StageKernel, StageKernels, Support, entering, has_settled
from .limits import Limit, limiting_law
from .prelude import Prelude
from .schedule import OVER, Program, Schedule, Slot

_STEADY: Final = 1e-12
"""A drift is steady when it changes by no more than this fraction in a period."""


class Cycle(NamedTuple):
    """Decisions that go round the same kernels, a whole number of times."""

    stage: Program
    steps: range
    start: Support
    kernels: tuple[StageKernel, ...]


class WatchedLaw(NamedTuple):
    """The law of the watched vertices, summed over some decisions, of which `decision` is one."""

    decision: int
    columns: list[Array]
    """If the schedule has a `terminal` condition, one more at the end says whether it holds after the decision."""
    weights: Array
    earnings: Array
    """The weight of each row times its mean reward."""


class _Tally(NamedTuple):
    """The law of the live variables, and the total so far.

    Episodes that are over have no row. They hold the rest of the chance, and the opposite of the excess.
    """

    chances: Array
    excess: Array
    """E[(total so far - its mean); row]. Centring keeps the variance from being a small difference."""
    mean: float
    variance: float


def moments(schedule: Schedule, progress: Progress) -> tuple[float, float]:
    """The mean and standard deviation of the discounted total. Raises `NotFinite`."""
    support, chances = _start(schedule)
    tally = _Tally(chances, np.zeros(support.size), 0.0, 0.0)
    for _, steps, _, kernels in _stretches(schedule, support, StageKernels(), progress, in_rounds=True):
        tally = _across(schedule, kernels, tally, steps)
    return tally.mean, max(0.0, tally.variance) ** 0.5


def _across(schedule: Schedule, kernels: Sequence[StageKernel], tally: _Tally, steps: range) -> _Tally:
    """Step by step until the law repeats, and then over all the whole periods that are left at once."""
    discount = schedule.template.model.discount
    period = len(kernels)
    drift = None
    mark = tally.chances
    marked = 0
    done = 0
    while len(steps) - done > 2 * period:
        before = tally
        tally = _after(schedule, kernels, tally, steps[done : done + period])
        done += period
        if not has_settled(before.chances, tally.chances):
            # Brent's way to find a longer period: compare with a mark that is moved ever more rarely.
            if has_returned := has_settled(mark, tally.chances):
                period = done - marked
            if has_returned or done >= 2 * marked:
                mark, marked = tally.chances, done
            drift = None
            continue
        repeats = (len(steps) - done) // period
        gain = tally.mean - before.mean
        rest = steps[done + repeats * period :]
        if discount < 1:
            if discount ** steps[done - 1] < SETTLED**2:
                return _after(schedule, kernels, tally, rest)
            # Once the excess shrinks as the weight does, each period is the last one at a smaller scale.
            ratio = discount**period
            if np.abs(tally.excess - ratio * before.excess).sum() > SETTLED * (np.abs(tally.excess).sum() + abs(gain)):
                continue
            mean = tally.mean + gain * _geometric(ratio, repeats)
            variance = tally.variance + (tally.variance - before.variance) * _geometric(ratio**2, repeats)
            tally = _Tally(tally.chances, tally.excess * ratio**repeats, mean, variance)
            return _after(schedule, kernels, tally, rest)
        # Where some rows earn more for ever, as with a baseline variable, the excess drifts and each period adds more.
        earlier, drift = drift, tally.excess - before.excess
        growth = 0.0
        size = np.abs(drift).sum()
        if size <= SETTLED * (np.abs(tally.excess).sum() + abs(gain)) + NEGLIGIBLE:
            drift = 0 * drift
        elif earlier is not None and np.abs(drift - earlier).sum() <= _STEADY * size:
            starts = (_Tally(tally.chances, excess, 0.0, 0.0) for excess in (drift, 0 * drift))
            moved, still = (_after(schedule, kernels, start, steps[done : done + period]) for start in starts)
            growth = moved.variance - still.variance
        else:
            continue
        variance = tally.variance + repeats * (tally.variance - before.variance + growth * (repeats + 1) / 2)
        tally = _Tally(tally.chances, tally.excess + repeats * drift, tally.mean + repeats * gain, variance)
        return _after(schedule, kernels, tally, rest)
    return _after(schedule, kernels, tally, steps[done:])


def _geometric(ratio: float, count: int) -> float:
    """ratio + ratio^2 + ... + ratio^count."""
    return ratio and ratio * -expm1(count * log(ratio)) / (1 - ratio)


def _after(schedule: Schedule, kernels: Sequence[StageKernel], tally: _Tally, steps: range) -> _Tally:
    discount, can_end = schedule.template.model.discount, OVER in schedule.conditions
    chances, excess, mean, variance = tally
    for k, kernel in zip(steps, cycle(kernels)):
        weight = discount ** max(0, k - 1)
        for step in kernel.steps:
            if step.ndim == 2:
                chances, excess = step @ chances, step @ excess
                continue
            gain = weight * float((chances * step).sum())
            surprise = weight * step - gain
            variance += float((surprise * (chances * surprise + 2 * excess)).sum())
            if can_end:
                variance += gain * float(gain * (1 - chances.sum()) + 2 * excess.sum())
            mean, excess = mean + gain, excess + chances * surprise
        if not can_end:
            chances = chances / chances.sum()
            excess = excess - chances * excess.sum()
    return _Tally(chances, excess, mean, variance)


def joints(schedule: Schedule, starts: Sequence[int], progress: Progress) -> Iterator[WatchedLaw]:
    """What endless logs would show at each decision. Those between two of the sorted `starts` may come summed.

    An episode that is over shows nothing more. Nobody is lost.
    """
    kernels = StageKernels()
    support, chances = _start(schedule)
    for stage, steps, start, (kernel,) in _stretches(schedule, support, kernels, progress, in_rounds=False):
        edges = [steps[0], *starts[bisect_right(starts, steps[0]) : bisect_right(starts, steps[-1])], steps.stop]
        is_steady = False
        for first, stop in pairwise(edges):
            visits = np.zeros(start.size)
            for k in range(first, stop):
                if is_steady:
                    visits += (stop - k) * chances
                    break
                visits += chances
                before = chances
                chances = _carried(kernel, chances)[0]
                is_steady = k < steps[-1] and has_settled(before, chances)
            if first:
                shown = frozenset((*stage.watched, *[OVER] * stage.can_end))
                view = kernels.through(stage, first, start, shown, moves_on=False)
                columns = [view.end.columns[slot].astype(float) for slot in stage.watched]
                if OVER in schedule.conditions:
                    columns.append(view.end.columns.get(OVER, np.zeros(view.end.size)))
                yield WatchedLaw(first, columns, *_carried(view, visits))


def _carried(kernel: StageKernel, weights: Array) -> tuple[Array, Array]:
    earnings = None
    for step in kernel.steps:
        if step.ndim == 1:
            earnings = weights * step
        else:
            weights = step @ weights
            earnings = None if earnings is None else step @ earnings
    return weights, np.zeros(len(weights)) if earnings is None else earnings


def _start(schedule: Schedule) -> Limit:
    """The law of what stage 0 takes over."""
    if not schedule.template.is_running:
        return Limit(Support({}, 1), np.ones(1))
    stage, _, kept = _lives(schedule)[0]
    return limiting_law(Prelude(schedule), entering(stage, kept))


def _stretches(
    schedule: Schedule, support: Support, kernels: StageKernels, progress: Progress, in_rounds: bool
) -> Iterator[Cycle]:
    """Without `in_rounds`, each has one kernel."""
    for stage, steps, kept in _lives(schedule):
        mark = support
        since = 0
        patience = 1
        while steps and support.size:
            progress("working out the exact law", steps[0] / (schedule.horizon + 1))
            lap = [kernels.through(stage, steps[0], support, kept, moves_on=True)]
            while in_rounds and not stage.is_timed and support is mark and len(lap) < since <= len(steps):
                lap.append(kernels.through(stage, steps[0], lap[-1].end, kept, moves_on=True))
            repeats = len(steps) // len(lap) if lap[-1].end is support and not stage.is_timed else 1
            yield Cycle(stage, steps[: repeats * len(lap)], support, tuple(lap))
            if since >= patience:
                mark = support
                since = 0
                patience = 2 * patience
            support = lap[-1].end
            steps = steps[repeats * len(lap) :]
            since = since + len(lap)


def _lives(schedule: Schedule) -> list[tuple[Program, range, frozenset[Slot]]]:
    """The runs, split so that the same slots outlive each stage of one."""
    lives: list[tuple[Program, range, frozenset[Slot]]] = []
    kept: frozenset[Slot] = frozenset()
    for stage, steps in reversed(schedule.runs):
        while steps:
            earlier = frozenset(slot.moved(-1) for slot in entering(stage, kept.union(stage.watched)))
            shared = len(steps) if earlier == kept else 1
            lives.append((stage, steps[-shared:], kept))
            kept, steps = earlier, steps[:-shared]
    return lives[::-1]
