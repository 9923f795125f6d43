"""Samples episodes in blocks. Each block has its own stream of the seed, so cores and order make no difference."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from threading import Event
from typing import Any, Final, NamedTuple

import numpy as np

from ..progress import Progress
from .chunks import map_chunks
from .evaluation import Frame, strict
from .grouping import Array
from .schedule import Clock, Schedule, Slot, Task, require_category
from .tables import tabulated

_BLOCK_EPISODES: Final = 25_000
_BLOCK_BYTES: Final = 100_000_000


class Block(NamedTuple):
    """`columns` has a row for each step, or one row for an unindexed variable. `totals` are discounted."""

    columns: dict[str, Array]
    totals: Array
    course: Array | None
    """If asked for: after each decision, the sum of the totals so far and the sum of their squares."""


class Sampler:
    """Picklable, so that blocks can be drawn elsewhere."""

    def __init__(self, schedule: Schedule) -> None:
        template = schedule.template
        self.horizon, self.discount, self.runs = schedule.horizon, template.model.discount, schedule.runs
        self.heights = {name: self.horizon + 1 if template.is_indexed(v) else 1 for name, v in template.numbers.items()}
        self.domains, self._lookups = tabulated(schedule) or ({}, {})
        """With domains, columns hold positions in them."""
        self.dtype = np.dtype(np.uint8 if self.domains else float)
        self.episode_bytes = sum(self.heights.values()) * self.dtype.itemsize

    def blocks(
        self,
        episodes: int,
        seed: int,
        progress: Progress,
        names: frozenset[str] = frozenset(),
        traced: bool = False,
        executor: Executor | None = None,
    ) -> Iterator[Block]:
        """The episodes, with the columns of `names`."""
        size = max(1, min(_BLOCK_EPISODES, _BLOCK_BYTES // self.episode_bytes))
        chunks = ((number, min(size, episodes - first)) for number, first in enumerate(range(0, episodes, size)))
        # Ctrl-C cannot reach a thread, so local ones are told when nobody waits for them any more.
        abandoned = None if executor else Event()
        task, done = partial(self._block, seed, names, traced, abandoned), 0
        progress("simulating", 0)
        for block in map_chunks(task, chunks, executor, on_exit=abandoned.set if abandoned else None):
            done += len(block.totals)
            progress("simulating", done / episodes)
            yield block

    def _block(
        self, seed: int, names: frozenset[str], traced: bool, abandoned: Event | None, chunk: tuple[int, int]
    ) -> Block:
        number, size = chunk
        random = np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(number,))))
        columns = {name: np.zeros((height, size), self.dtype) for name, height in self.heights.items()}
        totals, course = np.zeros(size), np.zeros((self.horizon + 1, 2)) if traced else None

        def place(source: Slot | Clock | None) -> tuple[Any, int, int]:
            """At stage k, the source is `rows[pace * k + offset]`."""
            if isinstance(source, Slot):
                pace, offset = (0, max(0, source.step - 1)) if source.is_fixed else (1, source.step - 1)
                return columns[source.name], pace, offset
            return (np.arange(self.horizon + 1.0) + source.step, 1, 0) if source else (np.zeros(1), 0, 0)

        with strict():
            for stage, steps in self.runs:
                plan = [
                    (self._kernel(t), list(map(place, t.inputs)), t.target and place(t.target)) for t in stage.tasks
                ]
                for k in steps:
                    if abandoned and abandoned.is_set():
                        return Block({}, totals, None)
                    for kernel, inputs, target in plan:
                        values = kernel(Frame([rows[pace * k + offset] for rows, pace, offset in inputs], size, random))
                        if target:
                            target[0][target[1] * k + target[2]] = values
                        else:
                            totals += values if self.discount == 1 else self.discount ** (k - 1) * values
                    if course is not None:
                        course[k] = totals.sum(), np.square(totals).sum()
        return Block({name: columns[name] for name in names}, totals, course)

    def _kernel(self, task: Task) -> Callable[[Frame], Array]:
        if self._lookups:
            return self._lookups[task]
        if not (task.target and task.target.name in task.formula.vocabulary.categories):
            return task.formula

        def checked(frame: Frame) -> Array:
            require_category(task, values := task.formula(frame))
            return values

        return checked
