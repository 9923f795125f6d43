"""The true value of a policy: exact where the model is finite, and by Monte Carlo where it is not."""

from concurrent.futures import Executor
from dataclasses import dataclass
from math import isfinite
from typing import Final, NamedTuple
from zlib import crc32

import numpy as np

from ..arrays import Array
from ..expressions.compiling import finite_totals
from ..expressions.draws import NotFinite
from ..progress import Progress
from .sampling import Sampler
from .schedule import Schedule

_MOST_EPISODES: Final = 100_000
_FEWEST_EPISODES: Final = 200
_DRAWS: Final = 50_000_000


@dataclass
class Summary:
    """The running mean and spread of totals."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0

    def add(self, totals: Array) -> None:
        mean = totals.mean()
        count = self.count + len(totals)
        self.squares += float(
            np.square(totals - mean).sum() + (mean - self.mean) ** 2 * self.count * len(totals) / count
        )
        self.mean += float(mean - self.mean) * len(totals) / count
        self.count = count

    @property
    def sd(self) -> float | None:
        return (self.squares / (self.count - 1)) ** 0.5 if self.count > 1 else None


class Worth(NamedTuple):
    value: float
    sd: float
    episodes: int | None = None
    """None if the figures are exact."""
    obstacle: str | None = None

    @property
    def error(self) -> float:
        """The standard error of the value."""
        return self.sd / self.episodes**0.5 if self.episodes else 0.0


def worth(schedule: Schedule, progress: Progress, executor: Executor | None = None) -> Worth:
    if isinstance(found := exact_worth(schedule, progress), Worth):
        return found
    sampler = Sampler(schedule)
    summary = Summary()
    episodes = episodes_for(sampler)
    with finite_totals():
        # The same policy always gives the same figures.
        for block in sampler.blocks(episodes, crc32(schedule.policy.name.encode()), progress, executor):
            summary.add(block.totals)
    return Worth(summary.mean, summary.sd or 0.0, episodes, found)


def exact_worth(schedule: Schedule, progress: Progress) -> Worth | str:
    """Or else what stands in its way."""
    from .exact import moments

    with finite_totals():
        try:
            mean, sd = moments(schedule, progress)
        except NotFinite as obstacle:
            return str(obstacle)
        if not isfinite(mean + sd):
            raise OverflowError
    return Worth(mean, sd)


def episodes_for(sampler: Sampler) -> int:
    return min(_MOST_EPISODES, max(_FEWEST_EPISODES, _DRAWS // sum(sampler.heights.values())))
