"""Exact values, by carrying forward the joint law of the few variables that something will still read."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Final, NamedTuple

import numpy as np

from ..progress import Progress
from .grouping import Array
from .passages import Passage, Passages, Support, needed
from .schedule import OVER, Schedule, Slot, Stage

_SETTLED: Final = 1e-13
"""A law has settled when no chance in it changes by more than this fraction in a step."""
_NEGLIGIBLE: Final = 1e-100


class Stretch(NamedTuple):
    """Decisions that share a passage."""

    stage: Stage
    steps: range
    start: Support
    passage: Passage


class Joint(NamedTuple):
    """The law of the watched vertices, summed over some decisions, of which `decision` is one."""

    decision: int
    columns: list[Array]
    """If the schedule has a `terminal` condition, one more at the end says whether it holds after the decision."""
    weights: Array
    earnings: Array
    """The weight of each row times its mean reward."""


def moments(schedule: Schedule, progress: Progress) -> tuple[float, float]:
    """The mean and standard deviation of the discounted total. Raises `NotFinite`."""
    discount, mean, variance = schedule.template.model.discount, 0.0, 0.0
    # `excess` is E[(total so far - its mean); row]. Centring keeps the variance from being a small difference.
    # Episodes that are over have no row. They hold the rest of the chance, and the opposite of the excess.
    chances, excess, can_end = np.ones(1), np.zeros(1), OVER in schedule.conditions
    for _, steps, _, passage in _stretches(schedule, Passages(), progress):
        for k in steps:
            weight, before, gain, spread = discount ** max(0, k - 1), (chances, excess), 0.0, 0.0
            for step in passage.steps:
                if step.ndim == 2:
                    chances, excess = step @ chances, step @ excess
                else:
                    gain = weight * float((chances * step).sum())
                    surprise = weight * step - gain
                    spread = float((surprise * (chances * surprise + 2 * excess)).sum())
                    if can_end:
                        spread += gain * float(gain * (1 - chances.sum()) + 2 * excess.sum())
                    excess = excess + chances * surprise
            if not can_end:
                chances = chances / chances.sum()
                excess = excess - chances * excess.sum()
            mean, variance = mean + gain, variance + spread
            if k < steps[-1] and (discount == 1 or weight < _SETTLED**2) and _has_settled(before[0], chances):
                drift = np.abs(excess - before[1]).sum()
                if discount < 1 or drift <= _SETTLED * (np.abs(excess).sum() + abs(gain)) + _NEGLIGIBLE:
                    repeats = (steps[-1] - k) * (discount == 1)
                    mean, variance = mean + repeats * gain, variance + repeats * spread
                    break
    return mean, max(0.0, variance) ** 0.5


def joints(schedule: Schedule, starts: Sequence[int], progress: Progress) -> Iterator[Joint]:
    """What endless logs would show at each decision. Those between two of the sorted `starts` may come summed.

    An episode that is over shows nothing more. Censoring is left out.
    """
    passages, chances = Passages(), np.ones(1)
    for stage, steps, start, passage in _stretches(schedule, passages, progress):
        edges = [steps[0], *starts[bisect_right(starts, steps[0]) : bisect_right(starts, steps[-1])], steps.stop]
        has_settled = False
        for first, stop in pairwise(edges):
            visits = np.zeros(start.size)
            for k in range(first, stop):
                if has_settled:
                    visits += (stop - k) * chances
                    break
                visits += chances
                before, chances = chances, _carried(passage, chances)[0]
                has_settled = k < steps[-1] and _has_settled(before, chances)
            if first:
                shown = frozenset((*stage.watched, *[OVER] * stage.can_end))
                view = passages.through(stage, first, start, shown, moves_on=False)
                columns = [view.end.columns[slot].astype(float) for slot in stage.watched]
                if OVER in schedule.conditions:
                    columns.append(view.end.columns.get(OVER, np.zeros(view.end.size)))
                yield Joint(first, columns, *_carried(view, visits))


def _carried(passage: Passage, weights: Array) -> tuple[Array, Array]:
    earnings = None
    for step in passage.steps:
        if step.ndim == 1:
            earnings = weights * step
        else:
            weights, earnings = step @ weights, None if earnings is None else step @ earnings
    return weights, np.zeros(len(weights)) if earnings is None else earnings


def _has_settled(before: Array, after: Array) -> bool:
    return bool((np.abs(after - before) <= _SETTLED * after + _NEGLIGIBLE).all())


def _stretches(schedule: Schedule, passages: Passages, progress: Progress) -> Iterator[Stretch]:
    support = Support({}, 1)
    for stage, steps, kept in _lives(schedule):
        while steps and support.size:
            progress("working out the exact law", steps[0] / (schedule.horizon + 1))
            passage = passages.through(stage, steps[0], support, kept, moves_on=True)
            shared = len(steps) if passage.end is support and not stage.is_timed else 1
            yield Stretch(stage, steps[:shared], support, passage)
            support, steps = passage.end, steps[shared:]


def _lives(schedule: Schedule) -> list[tuple[Stage, range, frozenset[Slot]]]:
    """The runs, split so that the same slots outlive each stage of one."""
    lives: list[tuple[Stage, range, frozenset[Slot]]] = []
    kept: frozenset[Slot] = frozenset()
    for stage, steps in reversed(schedule.runs):
        while steps:
            wanted = kept.union(stage.watched)
            tasks = needed(stage, wanted)
            entering = wanted.union(*(task.reads for task in tasks)) - {task.target for task in tasks}
            earlier = frozenset(slot.moved(-1) for slot in entering)
            shared = len(steps) if earlier == kept else 1
            lives.append((stage, steps[-shared:], kept))
            kept, steps = earlier, steps[:-shared]
    return lives[::-1]
