"""A table's rows, a few whole episodes at a time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array


class Unordered(Exception):
    """The rows do not come by episode and time, so they must be sorted first."""


@dataclass(frozen=True)
class Rows:
    ids: Array
    counts: Array
    """The number of rows of each episode."""
    times: Array | None
    cells: dict[int, Array]
    """By the column's position. Categories are codes, and a blank is NaN."""
    clusters: Array | None

    @cached_property
    def starts(self) -> Array:
        return np.asarray(np.cumsum(self.counts) - self.counts)

    def episode_of(self, row: int) -> Any:
        return self.ids[np.searchsorted(self.starts, row, side="right") - 1]

    def where(self, row: int) -> str:
        return moment(self.episode_of(row), None if self.times is None else self.times[row])


def moment(episode: Any, time: Any) -> str:
    return f"episode {episode}" + ("" if time is None else f" at time {time_text(time)}")


def time_text(time: Any) -> str:
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, unit="auto"))
    return str(time).removesuffix(".0")
