"""A table's rows, a few whole episodes at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Final

import numpy as np

from ..arrays import Array

MAX_STEPS: Final = 1_000_000


class Unordered(Exception):
    """The rows do not come by episode and time, so they must be sorted first."""


@dataclass(frozen=True)
class Rows:
    ids: Array
    counts: Array
    """The number of rows of each episode."""
    times: Array | None
    ends: Array | None
    """Of each row, or its duration."""
    cells: dict[int, Array]
    """By the column's position. Categories are codes, and a blank is NaN."""
    clusters: Array | None
    time_names: Sequence[str] = ()
    """Where the times are positions in an ordered category, its labels."""

    @cached_property
    def starts(self) -> Array:
        return starts_of(self.counts)

    def split_before(self, is_first: Array) -> "Rows":
        """With a new episode, under the same id, from each of these rows."""
        starts = np.union1d(self.starts, np.flatnonzero(is_first))
        ids = self.ids[np.searchsorted(self.starts, starts, side="right") - 1]
        return replace(self, ids=ids, counts=np.diff(starts, append=len(is_first)))

    def episode_of(self, row: int) -> Any:
        return self.ids[np.searchsorted(self.starts, row, side="right") - 1]

    def time_of(self, row: int) -> str | None:
        if self.times is None:
            return None
        return self.time_names[int(self.times[row])] if self.time_names else time_text(self.times[row])

    def where(self, row: int) -> str:
        return moment(self.episode_of(row), self.time_of(row))


def starts_of(lengths: Array) -> Array:
    """The first row of each episode, when they follow one another."""
    return np.asarray(np.cumsum(lengths) - lengths)


def carried_forward(cells: Array, lengths: Array) -> tuple[Array, Array]:
    """The cells with each blank as its episode's last value, if it has had one, and a mask of those so filled."""
    blank = np.isnan(cells)
    sources = np.where(blank, 0, np.arange(len(cells)))
    sources[starts_of(lengths)] = starts_of(lengths)
    filled = cells[np.maximum.accumulate(sources)]
    return filled, blank & ~np.isnan(filled)


def moment(episode: Any, time: Any) -> str:
    return f"episode {episode}" + ("" if time is None else f" at time {time_text(time)}")


def time_text(time: Any) -> str:
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, unit="auto"))
    return str(time).removesuffix(".0")
