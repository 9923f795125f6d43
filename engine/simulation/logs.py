"""Simulated episodes as logs."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor
from copy import copy
from typing import Any, Final

import numpy as np

from ..arrays import Array
from ..expressions.compiling import finite_totals
from ..logs.derived import Derivable
from ..logs.episodes import Episodes
from ..logs.sheet import Sheet
from ..logs.stops import first_stop
from ..progress import Progress
from .blocks import DrawnBlock
from .sampling import Sampler
from .schedule import LOST, Schedule
from .values import Summary
from .visibility import Stops, Visibility

KEPT_BYTES: Final = 600_000_000
_CELLS: Final = 2_000_000
"""The cells of one variable in a block of `Episodes`."""


class SimulatedLogs(Derivable):
    """Logs that are not kept in memory are drawn again from the seed whenever they are read."""

    is_survey = is_clustered = has_counts = has_late_entries = False
    has_ids = True

    def __init__(
        self, schedule: Schedule, episodes: int, seed: int, with_latents: bool = False, executor: Executor | None = None
    ) -> None:
        template = schedule.template
        self.schedule = schedule
        self.episodes = episodes
        self.seed = seed
        self._executor = executor
        self.names = template.names if with_latents else template.observed_names
        self._sampler = Sampler(schedule)
        self._kept = list[DrawnBlock]()
        self._visibility = Visibility(schedule, self.names)
        self.history = self._sampler.history
        """How many first rows of each episode came before its step 1."""
        self.steps = self.history + self._visibility.steps
        self.categories = schedule.vocabulary.categories
        has_gaps = schedule.order.endings or template.numbered or self.steps > schedule.horizon
        self.may_be_blank = self.names if has_gaps else ()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_executor": None}

    def drawn_locally(self) -> "SimulatedLogs":
        """For a task that occupies the executor, and would wait for ever on blocks that it queued there."""
        logs = copy(self)
        logs._executor = None
        return logs

    @property
    def weight(self) -> float:
        return self.episodes

    def draw(self, progress: Progress, write: Callable[[Episodes], None] | None = None) -> Summary:
        """Sample the episodes. They are kept if they fit, unless they are handed to `write`."""
        sampler = self._sampler
        summary = Summary()
        size = self.episodes * sum(sampler.heights[name] for name in self.names) * sampler.dtype.itemsize
        keeps = not write and size <= KEPT_BYTES
        with finite_totals():
            for block in self._sample(self.names if keeps or write else (), progress):
                if write:
                    for episodes in self._split(block, self.names, summary.count):
                        write(episodes)
                if keeps:
                    self._kept.append(block)
                summary.add(block.totals)
        return summary

    def recorded_blocks(self, names: Collection[str]) -> Iterator[Episodes]:
        first = 0
        for block in self._kept or self._sample(names, lambda *_: None):
            yield from self._split(block, names, first)
            first += len(block.totals)

    def _sample(self, names: Collection[str], progress: Progress) -> Iterator[DrawnBlock]:
        if (censored := self.schedule.order.censored) and self._visibility.tells_reasons_apart:
            names = {*names, *censored.names}
        return self._sampler.blocks(self.episodes, self.seed, progress, self._executor, frozenset(names))

    def _split(self, block: DrawnBlock, names: Collection[str], first: int) -> Iterator[Episodes]:
        width = max(1, _CELLS // self.steps)
        for start in range(0, len(block.totals), width):
            size = min(width, len(block.totals) - start)
            part = slice(start, start + size)
            stops = self._stops(block, part)
            masks = ((name, self._blanks(name, stops, size)) for name in names)
            blanks = {name: mask[self._rows(name)] for name, mask in masks if mask is not None}
            lengths = self.history + self._visibility.lengths(stops, size)
            yield Episodes(
                self._columns(block, names, part), lengths, first + start + 1 + np.arange(size), blanks=blanks
            )

    def _rows(self, name: str) -> slice | int:
        return slice(None) if self._sampler.heights[name] > 1 else 0

    def _columns(self, block: DrawnBlock, names: Collection[str], part: slice) -> dict[str, Array]:
        return {name: self._decoded(name, block.column(name, part)[: self.steps])[self._rows(name)] for name in names}

    def _stops(self, block: DrawnBlock, part: slice) -> Stops:
        """The sampler notes only when an episode was lost. Its marks say why."""
        decisions = {ending: own[part] for ending, own in block.stops.items()}
        censored = self.schedule.order.censored
        if not (censored and self._visibility.tells_reasons_apart):
            return Stops(decisions)
        lost = decisions[LOST]
        lengths = self.history + self._visibility.lengths(Stops({LOST: lost}), len(lost))
        marks = Episodes(self._columns(block, censored.names, part), lengths, np.arange(len(lost)))
        sheet = Sheet(marks, self.schedule.vocabulary, self.schedule.horizon, self.history)
        return Stops(
            decisions, np.array([first_stop(sheet, censored, each).holds == lost for each in censored.options])
        )

    def _blanks(self, name: str, stops: Stops, size: int) -> Array | None:
        template = self.schedule.template
        mask = self._visibility.blanks(name, stops, size)
        is_numbered = template.numbers[name] in template.numbered
        if not self.history or self._sampler.heights[name] == 1 or (mask is None and not is_numbered):
            return mask
        blanks = np.full((self.steps, size), is_numbered)
        blanks[self.history :] = False if mask is None else mask
        return blanks

    def _decoded(self, name: str, column: Array) -> Any:
        vocabulary = self.schedule.vocabulary
        if not self._sampler.domains:
            return vocabulary.to_logs(name, column)
        domain = vocabulary.to_logs(name, self._sampler.domains[name])
        if not len(domain):
            return column
        if (domain == np.floor(domain)).all() and np.abs(domain).max() < 2**53:
            domain = domain.astype(np.int16 if np.abs(domain).max() < 2**14 else np.int64)
            if domain[-1] - domain[0] == len(domain) - 1:
                return np.add(column, domain[0], dtype=domain.dtype)
        return domain.take(column)
