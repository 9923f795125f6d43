"""Which cells of a simulated episode reach the logs."""

from collections.abc import Collection, Mapping

import numpy as np

from ..arrays import Array
from .schedule import LOST, OVER, Schedule, Slot, Stage


class Visibility:
    """An episode's last row is the one that shows its ending. What would come later on that row is blank."""

    def __init__(self, schedule: Schedule, names: Collection[str]) -> None:
        template, horizon = schedule.template, schedule.horizon
        self._schedule, self._never = schedule, horizon + 2
        heights = {name: horizon + 1 if template.is_indexed(template.numbers[name]) else 1 for name in names}
        self._drawn = {name: np.full(height, self._never, np.int32) for name, height in heights.items()}
        """For each row of a variable, the stage that draws it."""
        self._lengths = {ending: np.full(horizon + 2, horizon + 1) for ending in (OVER, LOST)}
        self._hidden = {name: np.zeros(horizon + 2, bool) for name in names}
        """Whether censoring after each decision hides what that stage drew."""
        for stage, steps in schedule.runs:
            self._add(stage, np.arange(steps.start, steps.stop))
        self.steps = horizon + any(drawn[-1] < self._never for drawn in self._drawn.values() if len(drawn) > 1)

    def lengths(self, stops: Mapping[Slot, Array], size: int) -> Array:
        lengths = np.full(size, self.steps)
        for ending, decisions in stops.items():
            lengths = np.minimum(lengths, self._lengths[ending][decisions])
        return lengths

    def blanks(self, name: str, stops: Mapping[Slot, Array], size: int) -> Array | None:
        """By row and episode. None if there are none."""
        drawn = self._drawn[name][: self.steps, None]
        last = np.full(1, self._never - 1)
        if OVER in stops:
            last = stops[OVER]
        if LOST in stops:
            last = np.minimum(last, stops[LOST] - self._hidden[name][stops[LOST]])
        blanks = np.broadcast_to(mask := drawn > last, (len(drawn), size))
        return blanks if mask.any() else None

    def _add(self, stage: Stage, steps: Array) -> None:
        def rows(slot: Slot) -> Array:
            return np.asarray(np.maximum(1, slot.step + steps * (not slot.is_fixed)))

        tasks = {task.target: task for task in stage.tasks}
        for slot in tasks:
            if slot and slot.name in self._drawn:
                self._drawn[slot.name][rows(slot) - 1] = steps
        paid = tasks[None].reads if None in tasks else set()
        is_on_next_row = any(rows(slot)[0] > steps[0] for slot in paid)
        for ending in tasks.keys() & {OVER, LOST}:
            assert ending
            shown = tasks[ending].reads
            if ending == OVER or self._schedule.conditions[LOST].spares_outcome(is_on_next_row):
                shown |= paid
            else:
                self._hide(stage, steps, shown, max((rows(slot)[0] - steps[0] for slot in shown), default=0))
            self._lengths[ending][steps] = np.max([np.maximum(1, steps), *map(rows, shown)], axis=0)

    def _hide(self, stage: Stage, steps: Array, shown: set[Slot], row: int) -> None:
        """Censoring hides the rest of its row, but for the actions and what led to it. `row` counts from the stage."""
        template, causes = self._schedule.template, set(shown)
        actions = {template.names[action] for action in template.actions}
        for task in reversed(stage.tasks):
            if not (slot := task.target):
                continue
            if slot in causes or slot.name in actions:
                causes |= task.reads
            elif slot.name in self._hidden and steps[0]:
                is_on_earlier_row = slot.step - steps[0] * slot.is_fixed < row and len(self._drawn[slot.name]) > 1
                self._hidden[slot.name][steps] = not is_on_earlier_row
