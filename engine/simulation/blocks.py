"""Draws one block of episodes, stage by stage."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, Final, NamedTuple

import numpy as np

from ..arrays import Array
from ..expressions.common_numbers import CommonNumbers, Random, Streams
from ..expressions.compiling import Frame
from ..walks.graph import depth_first, reachable
from .schedule import LOST, OVER, Clock, Run, Slot, Task

WIDTH: Final = 25_000
"""The rows that NumPy is given at once: enough to hide the cost of a call, and few enough to stay in the cache."""

TaskFunction = Callable[[Frame], Array]


class CodedSteps(NamedTuple):
    """Steps that were each drawn whole. They stay as one code a step until a query asks for a variable."""

    outcomes: Array
    """By step and episode."""
    variables: Mapping[str, tuple[int, Array]]
    """For each, its row at the first step, counted back from its column's end, and its value at each outcome."""


class DrawnBlock(NamedTuple):
    """`columns` has a row for each step, or one row for an unindexed variable. `totals` are discounted."""

    columns: dict[str, Array]
    totals: Array
    course: Array | None
    """If asked for: the totals so far, with a row for each of some decisions."""
    stops: dict[Slot, Array]
    """For `OVER` and `LOST`, the decision after which each episode first met it, or else T + 1."""
    coded: tuple[CodedSteps, ...] = ()
    """What `columns` still lacks."""

    def column(self, name: str, episodes: slice) -> Array:
        cells = self.columns[name][:, episodes]
        if lacking := [steps for steps in self.coded if name in steps.variables]:
            cells = cells.copy()
        for outcomes, variables in lacking:
            back, values = variables[name]
            values.take(outcomes[:, episodes], out=cells[-back:][: len(outcomes)], mode="wrap")
        return cells


class Drawing:
    """Fills in a block. With few episodes, whatever does not feed back is drawn for many steps at once."""

    def __init__(
        self, block: DrawnBlock, functions: Mapping[Task, TaskFunction], discount: float, random: Random, past: int = 0
    ) -> None:
        """The indexed columns begin with `past` rows for the steps before step 1."""
        self.past = past
        self.block = block
        self.functions = functions
        self.discount = float(discount)
        self.random = random
        self.size = len(block.totals)
        self._live: Array | None = None
        """The episodes that are not over. None is all of them."""

    def fill(self, runs: Iterable[Run], is_abandoned: Callable[[], bool] = lambda: False) -> None:
        for stage, steps in runs:
            height = 1 if self.block.stops else min(len(steps), max(1, WIDTH // self.size))
            groups = _feedback_loops(stage.tasks) if height > 1 else [([task], False) for task in stage.tasks]
            for start in range(0, len(steps), height):
                window = steps[start : start + height]
                if is_abandoned():
                    return
                for tasks, is_loop in groups:
                    if is_loop:
                        self._step_by_step(tasks, window)
                    else:
                        self._at_once(tasks[0], window)
                if self._live is not None and not len(self._live):
                    return

    def _step_by_step(self, tasks: Sequence[Task], window: range) -> None:
        def rows(source: Slot | Clock | None) -> Iterable[Any]:
            cells = self.cells(source, window)
            return cells if len(cells) == len(window) else repeat(cells[0], len(window))

        functions = [self.functions[task] for task in tasks]
        size = self.size
        random = self.random
        views = (zip(*map(rows, (*task.inputs, task.target)), strict=True) for task in tasks)
        for step in zip(*views, strict=True):
            for function, cells in zip(functions, step, strict=True):
                cells[-1][...] = function(Frame(cells[:-1], size, random))

    def _at_once(self, task: Task, window: range) -> None:
        live = self._live
        shape = (len(window), self.size)

        def flat(cells: Array) -> Any:
            if cells.shape == (1,):
                return cells[0]
            if live is not None:
                return cells[0].take(live)
            return (cells if cells.shape == shape else np.broadcast_to(cells.reshape(len(cells), -1), shape)).ravel()

        columns = [flat(self.cells(source, window)) for source in task.inputs]
        size = len(window) * self.size if live is None else len(live)
        values = self.functions[task](Frame(columns, size, self.random)).reshape(len(window), -1)
        if task.target is None:
            self.pay(values, window)
        elif task.target in (OVER, LOST):
            self._stop(task.target, values[0] != 0, window.start)
        else:
            self.cells(task.target, window)[:, slice(None) if live is None else live] = values

    def pay(self, amounts: Array, window: range) -> None:
        totals = self.block.totals
        if self.discount != 1:
            amounts = amounts * self.discount ** np.arange(window.start - 1, window.stop - 1)[:, None]
        gains = amounts.sum(axis=0) if len(window) > 1 else amounts[0]
        if self._live is None:
            totals += gains
        else:
            totals[self._live] += gains

    def _stop(self, ending: Slot, holds: Array, decision: int) -> None:
        if holds.any():
            live = np.arange(self.size) if self._live is None else self._live
            stops, stopped = self.block.stops[ending], live[holds]
            stops[stopped] = np.minimum(stops[stopped], decision)
            if ending == OVER:
                self._live = live[~holds]

    def row(self, slot: Slot, stage: int) -> int:
        return self.past + stage + slot.step - 1

    def cells(self, source: Slot | Clock | None, window: range) -> Array:
        """A row for each step of the window, or one for all. A row that the episodes share is one number."""
        if isinstance(source, Slot):
            column = self.block.columns[source.name]
            row = self.row(source, 0)
            if source.is_fixed:
                return column[row : row + 1] if len(column) > 1 else column
            return column[window.start + row : window.stop + row]
        return np.arange(window.start, window.stop, dtype=float) + source.step if source else np.zeros(1)


class PairedDrawing(Drawing):
    """Draws from common random numbers, one step at a time, and keeps the totals after the decisions of `traced`."""

    def __init__(
        self,
        block: DrawnBlock,
        functions: Mapping[Task, TaskFunction],
        discount: float,
        streams: Streams,
        past: int,
        traced: Array,
    ) -> None:
        super().__init__(block, functions, discount, CommonNumbers(streams, None), past)
        self._streams = streams
        self._traced = traced

    def fill(self, runs: Iterable[Run], is_abandoned: Callable[[], bool] = lambda: False) -> None:
        course, kept = self.block.course, 0
        assert course is not None
        for stage, k in ((stage, k) for stage, steps in runs for k in steps):
            if is_abandoned() or (self._live is not None and not len(self._live)):
                break
            self.random = CommonNumbers(self._streams, self._live)
            for task in stage.tasks:
                self._streams.begin(task.target.variable if task.target else "")
                self._at_once(task, range(k, k + 1))
            if k == self._traced[kept]:
                course[kept] = self.block.totals
                kept += 1
        course[kept:] = self.block.totals


def _feedback_loops(tasks: Sequence[Task]) -> list[tuple[list[Task], bool]]:
    """The tasks in groups, each after all that it reads at any lag, and whether the group reads itself."""
    makers = {task.target.name: n for n, task in enumerate(tasks) if task.target and not task.target.is_fixed}
    parents = [[makers[slot.name] for slot in task.reads if slot.name in makers] for task in tasks]
    # Kosaraju's algorithm: in depth-first order, a task's loop is those of its ancestors that no group holds yet.
    readers: list[list[int]] = [[] for _ in tasks]
    for n, own in enumerate(parents):
        for parent in own:
            readers[parent].append(n)
    ungrouped = set(range(len(tasks)))
    groups = []
    for first in depth_first(range(len(tasks)), readers.__getitem__)[0]:
        if first in ungrouped:
            group = sorted(reachable([first], lambda n: ungrouped.intersection(parents[n])))
            ungrouped.difference_update(group)
            groups.append(([tasks[n] for n in group], len(group) > 1 or first in parents[first]))
    return groups
