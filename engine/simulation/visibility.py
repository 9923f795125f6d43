"""Which cells of a simulated episode reach the logs."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .schedule import LOST, OVER, Program, Schedule, Slot


class Stops(NamedTuple):
    decisions: Mapping[Slot, Array]
    """For `OVER` and `LOST`, the decision after which each first holds in each episode."""
    reasons: Array = np.ones((1, 1), bool)
    """By option of `censored` and episode, whether it holds at the loss."""


class Visibility:
    """An episode's last row is the one that shows its ending. What would come later on that row is blank."""

    def __init__(self, schedule: Schedule, names: Collection[str]) -> None:
        template, horizon = schedule.template, schedule.horizon
        self._schedule = schedule
        self._never = horizon + 2
        heights = {name: horizon + 1 if template.is_indexed(template.numbers[name]) else 1 for name in names}
        self._drawn = {name: np.full(height, self._never, np.int32) for name, height in heights.items()}
        """For each row of a variable, the stage that draws it."""
        self._lengths = {ending: np.full(horizon + 2, horizon + 1) for ending in (OVER, LOST)}
        self.reasons = schedule.order.censored.options if schedule.order.censored else []
        """The options of `censored`. The arrays below have a row for each, and a column for each decision."""
        self._hidden = {name: np.zeros((len(self.reasons), horizon + 2), bool) for name in names}
        """Whether the loss hides what that stage drew."""
        self._ends_first = np.zeros((len(self.reasons), horizon + 2), bool)
        """Whether an episode that is over can no longer be lost there."""
        for stage, steps in schedule.runs:
            self._add(stage, np.arange(steps.start, steps.stop))
        for drawn in self._drawn.values():
            if template.is_running and len(drawn) == 1 and drawn[0] == self._never:
                drawn[0] = 0  # Before the start.
        has_final_row = any(drawn[-1] < self._never for drawn in self._drawn.values() if len(drawn) > 1)
        self.steps = horizon + 1 if has_final_row else horizon

    @cached_property
    def tells_reasons_apart(self) -> bool:
        """Whether it matters why an episode was lost."""
        return any((rows != rows[:1]).any() for rows in (self._ends_first, *self._hidden.values()))

    def lengths(self, stops: Stops, size: int) -> Array:
        lengths = np.full(size, self.steps)
        for ending, decisions in self._settled(stops).items():
            lengths = np.minimum(lengths, self._lengths[ending][decisions])
        return lengths

    def blanks(self, name: str, stops: Stops, size: int) -> Array | None:
        """By row and episode. None if there are none."""
        drawn = self._drawn[name][: self.steps, None]
        last = np.full(1, self._never - 1)
        decisions = self._settled(stops)
        if OVER in decisions:
            last = decisions[OVER]
        if LOST in decisions:
            is_hidden = (self._hidden[name][:, decisions[LOST]] & stops.reasons).any(axis=0)
            last = np.minimum(last, decisions[LOST] - is_hidden)
        blanks = np.broadcast_to(mask := drawn > last, (len(drawn), size))
        return blanks if mask.any() else None

    def _add(self, stage: Program, steps: Array) -> None:
        def rows(slot: Slot) -> Array:
            return np.asarray(np.maximum(1, np.full_like(steps, slot.step) if slot.is_fixed else slot.step + steps))

        tasks = {task.target: task for task in stage.tasks}
        for slot in tasks:
            if slot and slot.name in self._drawn:
                self._drawn[slot.name][rows(slot) - 1] = steps
        if OVER in tasks:
            shown = tasks[OVER].reads | (tasks[None].reads if None in tasks else set())
            self._lengths[OVER][steps] = np.max([np.maximum(1, steps), *map(rows, shown)], axis=0)
        if LOST in tasks:
            self._lengths[LOST][steps] = np.max([np.maximum(1, steps), *map(rows, tasks[LOST].reads)], axis=0)
            self._hide(steps)

    def _hide(self, steps: Array) -> None:
        """Each reason for a loss hides all that the stage had not yet shown."""
        order = self._schedule.order
        k = int(steps[0])
        if not (order.censored and k):
            return
        losses = order.losses_by_reason(k)
        for row, reason in enumerate(self.reasons):
            if loss := next(filter(None, (*losses[reason], *order.losses(k))), None):
                self._ends_first[row, steps] = loss.follows_ending
                vertices = (*loss.logged, *order.censored.news(k), *order.timeline.actions(k))
                shown = {self._schedule.template.vertex(vertex).name for vertex in vertices}
                for name in self._hidden.keys() - shown:
                    self._hidden[name][row, steps] = True

    def _settled(self, stops: Stops) -> Mapping[Slot, Array]:
        """Without the losses of episodes that were already over."""
        decisions = stops.decisions
        if not (OVER in decisions and LOST in decisions):
            return decisions
        lost = decisions[LOST]
        is_moot = (lost == decisions[OVER]) & (self._ends_first[:, lost] | ~stops.reasons).all(axis=0)
        return {**decisions, LOST: np.where(is_moot, self._schedule.horizon + 1, lost)}
