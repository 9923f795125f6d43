"""A frame with a row for each step of each episode, as logs have."""

from typing import Final

import numpy as np

from ..arrays import Array, spread
from ..errors import Error
from .columns import Column, FrameSource

USUAL_IDS: Final = ("id", "episode")
USUAL_TIMES: Final = ("t", "time", "step")
_UNEVEN: Final = 1.5
"""Two rows that lie so many times further apart than the closest have a gap between them. Months do not."""


class History:
    """Each row's place in a grid of steps by episodes, whose first row is step `first`.

    Each episode begins at step 1. With `last`, each ends at that step, and a fresh one is cut off there.
    """

    def __init__(
        self, source: FrameSource, id: str | None, time: str | None, last: int | None, is_running: bool
    ) -> None:
        self._source = source
        owners = np.unique(source.labels(id), return_inverse=True)[1] if id else np.zeros(source.size, int)
        times = source.times(time) if time else np.arange(source.size)
        order = np.lexsort((times, owners))
        if time:
            _require_even(np.diff(times[order]), np.diff(owners[order]) == 0, order, time, id)
        lengths = np.bincount(owners)
        episodes, rows = spread(lengths)
        if last and not is_running:
            order, episodes, rows = (each[rows < last] for each in (order, episodes, rows))
            lengths = np.minimum(lengths, last)
        height = int(lengths.max(initial=1))
        self.shape = height, len(lengths)
        self.first = last - height + 1 if last else 1
        self.origins = np.full(self.shape, -1)
        """The frame's row for each cell of the grid, or -1."""
        if last:
            rows = rows + height - lengths[episodes]
        self.origins[rows, episodes] = order

    def cells(self, title: str, is_indexed: bool) -> Column:
        """A variable with no steps takes the first value that its episode shows."""
        values, is_blank, words = self._source.column(title)
        values, is_blank = values[self.origins], is_blank[self.origins] | (self.origins < 0)
        if is_indexed:
            return Column(values, is_blank, words)
        shown = is_blank.argmin(axis=0)[None]
        return Column(np.take_along_axis(values, shown, 0), np.take_along_axis(is_blank, shown, 0), words)


def _require_even(gaps: Array, is_within: Array, order: Array, time: str, id: str | None) -> None:
    if not is_within.any():
        return
    least = gaps[is_within].min()
    if not least:
        row = order[1:][is_within & (gaps == 0)][0]
        fix = "keep one row for each step" if id else "say which column tells the episodes apart, with `id=`"
        raise Error(f"row {row} of the frame repeats the `{time}` of another", help=fix)
    if len(late := order[1:][is_within & (gaps > _UNEVEN * least)]):
        raise Error(f"`{time}` has a gap before row {late[0]} of the frame", help="give a row for every step")
