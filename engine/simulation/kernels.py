"""One stage as sparse matrices over the joint values that can occur. A variable is summed out once nothing reads it."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

import numpy as np
from scipy.sparse import csc_array

from ..arrays import Array, grouped
from ..expressions.compiling import Frame
from ..expressions.draws import Law, NotFinite
from ..expressions.laws import joined, law
from ..policies.rules import require_category
from .schedule import OVER, Clock, Program, Slot, Task

MAX_WORK: Final = 100_000_000
"""Outcomes listed before an exact answer is given up. A draw counts as some thousands at least."""
MAX_BYTES: Final = 600_000_000
"""Held for the joint values within one stage."""
_CACHED_OUTCOMES: Final = 5_000_000
SETTLED: Final = 1e-13
"""A law has settled when no chance in it changes by more than this fraction in a step."""
NEGLIGIBLE: Final = 1e-100


@dataclass(frozen=True, eq=False)
class Support:
    """The joint values of some slots, in sorted order."""

    columns: dict[Slot, Array]
    size: int


class StageKernel(NamedTuple):
    """A matrix takes a law to the law after one more draw. A vector is what each row is paid."""

    steps: list[Any]
    end: Support


class StageKernels:
    """Builds each kernel once for each support that it starts from."""

    def __init__(self) -> None:
        self._work = self._cached = self._bytes = 0
        self._known: dict[tuple[object, ...], Any] = {}

    def through(self, stage: Program, k: int, start: Support, kept: frozenset[Slot], moves_on: bool) -> StageKernel:
        """With `moves_on`, the end is as the next stage sees it, and without the episodes that are over."""
        key = (stage, stage.is_timed and k, start, kept, moves_on)
        if key not in self._known:
            if self._cached > _CACHED_OUTCOMES or self._bytes > MAX_BYTES // 10:
                self._known = {}
                self._cached = 0
                self._bytes = 0
            steps, support = [], start
            for task, alive in _in_thrifty_order(needed(stage, kept), kept | {OVER} if stage.can_end else kept):
                step, support = self._step(task, k, support, alive)
                steps.append(step)
            if support.columns.keys() != kept:
                ends = stage.can_end and moves_on
                rows = np.flatnonzero(support.columns[OVER] == 0) if ends else np.arange(support.size)
                step, support = self._matrix(support, kept, rows, np.ones(len(rows)), {})
                steps.append(step)
            columns = {slot.moved(1 if moves_on else 0): column for slot, column in support.columns.items()}
            self._known[key] = StageKernel(steps, self._interned(columns, support.size))
        kernel: StageKernel = self._known[key]
        return kernel

    def _step(self, task: Task, k: int, support: Support, alive: frozenset[Slot]) -> tuple[Any, Support]:
        key = (task, any(isinstance(source, Clock) for source in task.inputs) and k, support, alive)
        if key not in self._known:
            cases, examples = grouped([support.columns[slot] for slot in sorted(task.reads)], support.size)
            columns = [
                support.columns[source][examples].astype(float)
                if isinstance(source, Slot)
                else np.float64(k + source.step if source else 0)
                for source in task.inputs
            ]
            outcomes = self._law(task, Frame(columns, len(examples)))
            if task.target is None:
                self._known[key] = outcomes.values[cases], support
            else:
                rows, picks = joined(cases, outcomes, len(examples))
                new = {task.target: _narrowed(outcomes.values).take(picks)}
                self._known[key] = self._matrix(support, alive, rows, outcomes.chances[picks], new)
        return self._known[key]  # type: ignore[no-any-return]

    def _law(self, task: Task, frame: Frame) -> Law:
        key = (task.formula, *(column.tobytes() for column in frame.columns))
        if key not in self._known:
            self._spend(frame.size + 5_000)
            self._known[key] = task_law(task, frame)
        outcomes: Law = self._known[key]
        return outcomes

    def _matrix(
        self, start: Support, alive: Collection[Slot], rows: Array, chances: Array, new: dict[Slot, Array]
    ) -> tuple[Any, Support]:
        self._spend(len(rows) + 2_000)
        old = [slot for slot in start.columns if slot in alive]
        remainders = grouped([start.columns[slot] for slot in old], start.size).ids
        ids, examples = grouped([remainders[rows], *new.values()], len(rows))
        origins = rows.take(examples)
        columns = {slot: start.columns[slot].take(origins) for slot in old}
        columns |= {slot: column[examples] for slot, column in new.items()}
        starts = np.concatenate(([0], np.cumsum(np.bincount(rows, minlength=start.size))))
        matrix: Any = csc_array((chances, ids, starts), shape=(len(examples), start.size))
        return matrix, self._interned(columns, len(examples))

    def _interned(self, columns: dict[Slot, Array], size: int) -> Support:
        self._bytes += 2 * sum(column.nbytes for column in columns.values())  # The key is a second copy.
        if self._bytes > MAX_BYTES:
            raise NotFinite("the variables take too many joint values")
        key = (size, *((slot, column.tobytes()) for slot, column in columns.items()))
        support: Support = self._known.setdefault(key, Support(columns, size))
        return support

    def _spend(self, outcomes: int) -> None:
        self._work += outcomes
        self._cached += outcomes
        if self._work > MAX_WORK:
            raise NotFinite("the variables take too many joint values")


def _narrowed(values: Array) -> Array:
    """As bytes if they fit, which makes the joint values much quicker to copy and to group."""
    small = values.clip(-127, 127).astype(np.int8)
    return small if (small == values).all() else values


def task_law(task: Task, frame: Frame) -> Law:
    outcomes = law(task.formula, frame)
    if task.target:
        require_category(task.formula, task.target.name, outcomes.values)
    return outcomes


def needed(stage: Program, kept: Collection[Slot]) -> list[Task]:
    """The payment and `terminal`, and the draws that they or the kept slots depend on."""
    wanted, tasks = {*kept, OVER}, []
    for task in reversed(stage.tasks):
        if task.target is None or task.target in wanted:
            wanted |= task.reads
            tasks.append(task)
    return tasks[::-1]


def entering(stage: Program, kept: frozenset[Slot]) -> frozenset[Slot]:
    """What a stage needs of the earlier ones."""
    tasks = needed(stage, kept)
    return kept.union(*(task.reads for task in tasks)).difference(task.target for task in tasks)


def has_settled(before: Array, after: Array) -> bool:
    return bool((np.abs(after - before) <= SETTLED * after + NEGLIGIBLE).all())


def _in_thrifty_order(tasks: Sequence[Task], kept: frozenset[Slot]) -> Iterator[tuple[Task, frozenset[Slot]]]:
    """Each task with the slots that outlive it. Of those that are ready, the one that frees most goes first."""
    waiting = {task: task.reads for task in tasks}
    readers = Counter(slot for reads in waiting.values() for slot in reads)
    while waiting:
        undrawn = {task.target for task in waiting}
        task = max(
            (task for task, reads in waiting.items() if undrawn.isdisjoint(reads)),
            key=lambda task: (
                task.target is None,
                sum(readers[slot] == 1 and slot not in kept for slot in waiting[task]),
                bool(waiting[task]),
            ),
        )
        readers -= Counter(waiting.pop(task))
        yield task, kept.union(readers)
