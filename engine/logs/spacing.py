"""Finds repeated and missing times."""

from collections import Counter
from typing import Final

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..model.terms import quoted
from .rows import Rows, Unordered, time_text

# Months, and days across a change of the clocks, differ by less than this factor and still count as one step.
_SAME_STEP: Final = 1.15
_SKIPPED_STEP: Final = 1.75
_BINS_PER_DOUBLING: Final = 64
_USUAL_START: Final = 0.9


class Spacing:
    """Whole numbers must rise by one amount. Dates and fractions must too, if at least half of their steps do."""

    def __init__(self, column: str, allows_gaps: bool, has_ids: bool) -> None:
        self.column, self.allows_gaps, self.has_ids = column, allows_gaps, has_ids
        self._shortest, self._longest, self._gap = np.inf, 0.0, ""
        self._sizes: Counter[int] = Counter()
        self._are_whole = self._are_numbers = True
        self._earliest, self._episodes, self._on_time = np.inf, 0, 0
        self._latest, self._late = -np.inf, ""

    def add(self, rows: Rows) -> None:
        assert rows.times is not None
        self._are_numbers = rows.times.dtype.kind != "M"
        times = rows.times if self._are_numbers else rows.times.view(np.int64)
        if times.dtype.kind == "f" and (infinite := np.isinf(times)).any():
            where = f"episode {rows.episode_of(int(infinite.argmax()))}"
            raise Error(f"column `{self.column}` is infinite in {where}", help="correct that time")
        self._are_whole &= self._are_numbers and (times.dtype.kind != "f" or bool((times % 1 == 0).all()))
        self._add_starts(rows, times[rows.starts])
        if len(times) == len(rows.ids):
            return
        # What lies between two episodes is overwritten with a real step, which is faster than leaving it out.
        steps, between, real = np.diff(times), rows.starts[1:] - 1, int(rows.starts[np.argmax(rows.counts > 1)])
        steps[between] = steps[real]
        shortest, longest = steps.min().item(), steps.max().item()

        def row_before(step: float) -> int:
            return real if steps[real] == step else int(np.argmax(steps == step))

        if shortest < 0:
            raise Unordered
        if shortest == 0 and not self.has_ids:
            fix = "say which column tells the episodes apart: `id COLUMN`"
            raise Error(f"there are two rows for time {time_text(rows.times[row_before(0)])}", help=fix)
        if shortest == 0:
            raise Error(f"there are two rows for {rows.where(row_before(0))}", help="keep one row for each time")
        self._shortest = min(self._shortest, shortest)
        if longest > self._longest:
            row = row_before(longest)
            start, end = map(time_text, rows.times[row : row + 2])
            self._longest, self._gap = longest, f"episode {rows.episode_of(row)} goes from time {start} to {end}"
        if shortest == longest:
            self._sizes[int(_bin(shortest))] += len(times) - len(rows.ids)
        else:
            bins, counts = np.unique(_bin(np.delete(steps, between)), return_counts=True)
            self._sizes.update(dict(zip(bins.tolist(), counts.tolist(), strict=True)))

    def finish(self) -> list[str]:
        """Refuses a gap, and returns notes on what was assumed."""
        if self.allows_gaps or not self._sizes:
            return []
        fix = f"add the missing rows; or, if each row is one step whenever it falls, use `order {quoted(self.column)}`"
        regular = sum(count for size, count in self._sizes.items() if size <= _bin(self._shortest * _SAME_STEP))
        if not self._are_whole and 2 * regular < self._sizes.total():
            return [f"the times in `{self.column}` are uneven, so each row counts as one step, and no gap can be seen"]
        if self._longest > self._shortest * (1 if self._are_whole else _SKIPPED_STEP):
            raise Error(f"column `{self.column}` has a gap: {self._gap}", help=fix)
        if not self._are_numbers or self._on_time == self._episodes:
            return []
        if self._on_time >= _USUAL_START * self._episodes:
            usual = time_text(self._earliest)
            raise Error(f"column `{self.column}` has a gap: {self._late}, and most start at {usual}", help=fix)
        return ["episodes start at different times, and the first row of each is its step 1"]

    def _add_starts(self, rows: Rows, starts: Array) -> None:
        if starts.min() < self._earliest:
            self._earliest, self._on_time = starts.min(), 0
        self._episodes += len(starts)
        self._on_time += int(np.count_nonzero(starts == self._earliest))
        if starts[last := starts.argmax()] > self._latest:
            self._latest = starts[last]
            self._late = f"episode {rows.ids[last]} starts at time {time_text(starts[last])}"


def _bin(steps: Array | float) -> Array:
    return np.asarray(np.log2(steps, dtype=np.float64) * _BINS_PER_DOUBLING).astype(np.int64)
