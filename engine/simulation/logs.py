"""Simulated episodes as logs."""

from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Executor
from copy import copy
from typing import Any, Final

import numpy as np

from ..arrays import Array
from ..expressions.compiling import finite_totals
from ..logs.derived import Derivable
from ..logs.episodes import Episodes
from ..progress import Progress
from .blocks import DrawnBlock
from .sampling import Sampler
from .schedule import Schedule, Slot
from .values import Summary
from .visibility import Visibility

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
        return self._sampler.blocks(self.episodes, self.seed, progress, self._executor, frozenset(names))

    def _split(self, block: DrawnBlock, names: Collection[str], first: int) -> Iterator[Episodes]:
        width = max(1, _CELLS // self.steps)
        for start in range(0, len(block.totals), width):
            size = min(width, len(block.totals) - start)
            stops = {ending: decisions[start : start + size] for ending, decisions in block.stops.items()}
            columns, blanks = {}, {}
            for name in names:
                rows = slice(None) if self._sampler.heights[name] > 1 else 0
                columns[name] = self._decoded(name, block.columns[name][: self.steps, start : start + size])[rows]
                if (mask := self._blanks(name, stops, size)) is not None:
                    blanks[name] = mask[rows]
            ids = first + start + 1 + np.arange(size)
            yield Episodes(columns, self.history + self._visibility.lengths(stops, size), ids, blanks=blanks)

    def _blanks(self, name: str, stops: Mapping[Slot, Array], size: int) -> Array | None:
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
