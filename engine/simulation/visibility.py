"""Which cells of a simulated episode reach the logs."""

from collections.abc import Collection, Mapping

import numpy as np

from ..arrays import Array
from .schedule import LOST, OVER, Program, Schedule, Slot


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
        self._hidden = {name: np.zeros(horizon + 2, bool) for name in names}
        """Whether censoring after each decision hides what that stage drew."""
        self._ends_first = np.zeros(horizon + 2, bool)
        """Whether an episode that is over after each decision can no longer be lost there."""
        for stage, steps in schedule.runs:
            self._add(stage, np.arange(steps.start, steps.stop))
        for drawn in self._drawn.values():
            if template.is_running and len(drawn) == 1 and drawn[0] == self._never:
                drawn[0] = 0  # Before the start.
        has_final_row = any(drawn[-1] < self._never for drawn in self._drawn.values() if len(drawn) > 1)
        self.steps = horizon + 1 if has_final_row else horizon

    def lengths(self, stops: Mapping[Slot, Array], size: int) -> Array:
        lengths = np.full(size, self.steps)
        for ending, decisions in self._settled(stops).items():
            lengths = np.minimum(lengths, self._lengths[ending][decisions])
        return lengths

    def blanks(self, name: str, stops: Mapping[Slot, Array], size: int) -> Array | None:
        """By row and episode. None if there are none."""
        drawn = self._drawn[name][: self.steps, None]
        last = np.full(1, self._never - 1)
        stops = self._settled(stops)
        if OVER in stops:
            last = stops[OVER]
        if LOST in stops:
            last = np.minimum(last, stops[LOST] - self._hidden[name][stops[LOST]])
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
        """Censoring hides all that the stage had not yet shown."""
        order = self._schedule.order
        k = int(steps[0])
        loss = next(filter(None, order.losses(k)), None)
        if not (loss and order.censored and k):
            return
        self._ends_first[steps] = loss.follows_ending
        vertices = (*loss.logged, *order.censored.news(k), *order.timeline.actions(k))
        shown = {self._schedule.template.vertex(vertex).name for vertex in vertices}
        for name in self._hidden.keys() - shown:
            self._hidden[name][steps] = True

    def _settled(self, stops: Mapping[Slot, Array]) -> Mapping[Slot, Array]:
        """Without the losses of episodes that were already over."""
        if not (OVER in stops and LOST in stops):
            return stops
        is_moot = (stops[LOST] == stops[OVER]) & self._ends_first[stops[LOST]]
        return {**stops, LOST: np.where(is_moot, self._schedule.horizon + 1, stops[LOST])}
