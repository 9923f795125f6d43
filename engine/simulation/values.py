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
        mean, count = totals.mean(), self.count + len(totals)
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


class Course(NamedTuple):
    """After each of the decisions 0..T, the mean total so far and its standard error."""

    means: Array
    errors: Array


def worth(schedule: Schedule, progress: Progress, executor: Executor | None = None) -> Worth:
    from .exact import moments

    with finite_totals():
        try:
            mean, sd = moments(schedule, progress)
            if not isfinite(mean + sd):
                raise OverflowError
            return Worth(mean, sd)
        except NotFinite as obstacle:
            reason = str(obstacle)
        sampler, summary = Sampler(schedule), Summary()
        episodes = min(_MOST_EPISODES, max(_FEWEST_EPISODES, _DRAWS // sum(sampler.heights.values())))
        for block in sampler.blocks(episodes, _seed(schedule), progress, executor):
            summary.add(block.totals)
    return Worth(summary.mean, summary.sd or 0.0, episodes, reason)


def course(schedule: Schedule, episodes: int, progress: Progress, executor: Executor | None) -> Course:
    sums = np.zeros((schedule.horizon + 1, 2))
    with finite_totals():
        for block in Sampler(schedule).blocks(episodes, _seed(schedule), progress, executor, traced=True):
            assert block.course is not None
            sums += block.course
        means, squares = sums.T / episodes
        return Course(means, np.sqrt(np.maximum(0, squares - means**2) / (episodes - 1)))


def _seed(schedule: Schedule) -> int:
    """The same policy always gives the same figures, and different ones are sampled independently."""
    return crc32(schedule.policy.name.encode())
