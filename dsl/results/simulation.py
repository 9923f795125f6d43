"""Results of `simulate`, `value`, `compare` and `save`."""

from dataclasses import field
from typing import TYPE_CHECKING

from ...engine.logs.episodes import Logs
from .base import PYTHON_ONLY, Record, Result

if TYPE_CHECKING:
    import pandas


class Simulation(Result):
    episodes: int
    horizon: int
    seed: int
    value: float | None
    """The mean total reward. None if there is no reward."""
    sd: float | None
    path: str | None
    logs: Logs = field(metadata=PYTHON_ONLY, repr=False, compare=False)

    def to_frame(self) -> "pandas.DataFrame":
        """The episodes, with a row for each `id` and `time`."""
        from ...engine.simulation.export import dataframe

        return dataframe(self.logs, self.episodes)


class Worth(Record):
    policy: str
    value: float
    sd: float
    """That of one episode's total."""
    exact: bool
    interval: tuple[float, float] | None
    """For a sampled value, a 95% interval."""
    episodes: int | None


class Value(Result, Worth):
    horizon: int


class Gain(Worth):
    gain: float
    percent: float | None
    """The gain as a share of the size of the first value. None if that may be 0."""
    gain_interval: tuple[float, float] | None


class Comparison(Result):
    policies: tuple[Gain, ...]
    horizon: int
    path: str | None
    svg: str | None = field(metadata=PYTHON_ONLY, repr=False, compare=False)
    """The plot, whatever the file's format."""


class Saved(Result):
    path: str
