"""Samples episodes in blocks. Each block has its own stream of the seed, so cores and order make no difference."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from itertools import groupby
from threading import Event
from typing import Final

import numpy as np

from ..arrays import Array
from ..chunks import map_chunks
from ..errors import Error
from ..expressions.common_numbers import Streams
from ..expressions.compiling import Frame, strict
from ..policies.rules import require_category
from ..progress import Progress
from .blocks import WIDTH, Drawing, DrawnBlock, PairedDrawing, TaskFunction
from .burn_in import BurnIn
from .prelude import Prelude
from .schedule import LOST, OVER, Run, Schedule, Task
from .tables import tabulated
from .whole_steps import WholeStep, whole_steps

MAX_EPISODE_VALUES: Final = 50_000_000
MAX_VALUES: Final = 10**12
_BLOCK_BYTES: Final = 100_000_000


class Sampler:
    """Picklable, so that blocks can be drawn elsewhere."""

    def __init__(self, schedule: Schedule, is_paired: bool = False) -> None:
        """A paired one uses common random numbers, which a look-up in tables cannot."""
        template = schedule.template
        self.horizon = schedule.horizon
        self.discount = template.model.discount
        self.runs = schedule.runs
        prelude = Prelude(schedule) if template.is_running else None
        self.history = prelude.history if prelude else 0
        """How many rows of a block's indexed columns lie before step 1."""
        self._past = prelude.depth if prelude else 0
        rows = self._past + self.horizon + 1
        self.heights = {name: rows if template.is_indexed(v) else 1 for name, v in schedule.columns.items()}
        if (values := sum(self.heights.values())) > MAX_EPISODE_VALUES:
            message = f"one episode would hold {values:,} values, and the limit is {MAX_EPISODE_VALUES:,}"
            raise Error(message, help="choose a shorter `horizon`")
        stages = [prelude.opening(prelude.memory), prelude.step] if prelude else []
        stages += (run.stage for run in self.runs)
        tasks = dict.fromkeys(task for stage in stages for task in stage.tasks)
        self._endings = {task.target for task in tasks if task.target in (OVER, LOST)}
        self.domains, self._lookups = (not is_paired and tabulated(schedule.columns, tasks)) or ({}, {})
        """With domains, columns hold positions in them."""
        self._functions: dict[Task, TaskFunction] = {task: self._lookups.get(task) or _function(task) for task in tasks}
        self._reach = 2 - min((slot.step for task in tasks for slot in task.reads if not slot.is_fixed), default=0)
        self._burn_in = prelude and BurnIn(prelude, self._functions, self.domains)
        self.dtype = np.dtype(np.uint8 if self.domains else float)
        self.block_size = max(1, min(WIDTH, _BLOCK_BYTES // (values * self.dtype.itemsize)))

    def blocks(
        self,
        episodes: int,
        seed: int,
        progress: Progress,
        executor: Executor | None,
        names: frozenset[str] = frozenset(),
        traced: Array | None = None,
    ) -> Iterator[DrawnBlock]:
        """With the columns of `names`. A paired sampler takes `traced`: decisions, ending in the last."""
        if (values := episodes * sum(self.heights.values())) > MAX_VALUES:
            message = f"these episodes would hold {values:,} values, and the limit is {MAX_VALUES:,}"
            raise Error(message, help="choose fewer episodes, or a shorter `horizon`")
        size = self.block_size
        chunks = ((number, min(size, episodes - first)) for number, first in enumerate(range(0, episodes, size)))
        # Ctrl-C cannot reach a thread, so local ones are told when nobody waits for them any more.
        abandoned = None if executor else Event()
        is_plain = self._lookups and not self._endings
        tabled = whole_steps(self.runs, self._lookups, self.domains, min(size, episodes)) if is_plain else {}
        task = partial(self._block, seed, names, tabled, traced, abandoned)
        done = 0
        progress("simulating", 0)
        for block in map_chunks(task, chunks, executor, on_exit=abandoned.set if abandoned else None):
            done += len(block.totals)
            progress("simulating", done / episodes)
            yield block

    def _block(
        self,
        seed: int,
        names: frozenset[str],
        tabled: Mapping[Run, WholeStep],
        traced: Array | None,
        abandoned: Event | None,
        chunk: tuple[int, int],
    ) -> DrawnBlock:
        number, size = chunk
        random = np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(number,))))
        block = DrawnBlock(
            {name: np.zeros((height, size), self.dtype) for name, height in self.heights.items()},
            np.zeros(size),
            None if traced is None else np.zeros((len(traced), size)),
            {ending: np.full(size, self.horizon + 1) for ending in self._endings if ending},
        )
        with strict():
            for name, rows in self._burn_in.draw(size, random).items() if self._burn_in else ():
                block.columns[name][: len(rows)] = rows
            if traced is None:
                drawing = Drawing(block, self._functions, self.discount, random, self._past)
            else:
                streams = Streams(seed, number, size)
                drawing = PairedDrawing(block, self._functions, self.discount, streams, self._past, traced)
            is_abandoned = (abandoned or Event()).is_set
            coded = []
            for whole_step, runs in groupby(self.runs, tabled.get):
                if whole_step:
                    coded.append(whole_step.fill(drawing, next(runs).steps, self._reach, bool(names), is_abandoned))
                else:
                    drawing.fill(runs, is_abandoned)
        logged = self.history + self.horizon + 1
        return block._replace(columns={name: block.columns[name][-logged:] for name in names}, coded=tuple(coded))


def _function(task: Task) -> TaskFunction:
    is_text = task.target and task.target.name in task.formula.vocabulary.categories
    return partial(_categories, task) if is_text else task.formula


def _categories(task: Task, frame: Frame) -> Array:
    assert task.target
    require_category(task.formula, task.target.name, values := task.formula(frame))
    return values
