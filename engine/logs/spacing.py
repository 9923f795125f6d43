"""Finds repeated and missing times, and the step at which a time falls."""

from collections.abc import Callable
from functools import partial
from typing import Any, Final

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..model.terms import quoted
from .disguises import as_duration, bounding_pair, other_layout
from .layout import Layout
from .recording import Clock
from .rows import MAX_STEPS, Rows, Unordered, time_text

# Days across a change of the clocks, and rounded fractions, differ by less than this factor and count as one step.
_SAME_STEP: Final = 1.15
_SAME_MONTHLY_STEP: Final = 1.5
_USUAL_START: Final = 0.9
_MICROSECONDS_A_DAY: Final = 86_400_000_000
_MICROSECONDS: Final = {"day": _MICROSECONDS_A_DAY, "hour": 3_600_000_000, "minute": 60_000_000, "second": 1_000_000}


class _Scale:
    """A way to count time, and the steps between an episode's rows when they are counted so."""

    def __init__(self, count: Callable[[Array], Array]) -> None:
        self.count = count
        self.shortest = np.inf
        self.longest = -np.inf
        self.gap = ""

    def add(self, rows: Rows, times: Array) -> int:
        """Returns the row before the shortest step. Some episode must have two rows."""
        steps = np.diff(self.count(times))
        # What lies between two episodes is overwritten with a real step, which is faster than leaving it out.
        real = int(rows.starts[np.argmax(rows.counts > 1)])
        steps[rows.starts[1:] - 1] = steps[real]
        before_shortest, before_longest = (
            real if steps[row] == steps[real] else int(row) for row in (steps.argmin(), steps.argmax())
        )
        self.shortest = min(self.shortest, steps[before_shortest].item())
        if steps[before_longest] > self.longest:
            self.longest = steps[before_longest].item()
            start = rows.time_of(before_longest)
            end = rows.time_of(before_longest + 1)
            self.gap = f"episode {rows.episode_of(before_longest)} goes from time {start} to {end}"
        return before_shortest


class Spacing:
    """Times must rise by one amount: as numbers, in elapsed time, or in days, business days or months."""

    def __init__(self, layout: Layout) -> None:
        assert layout.time is not None
        self._layout = layout
        self._column = layout.header[layout.time]
        self._elapsed = _Scale(_elapsed)
        self._days = _Scale(_days)
        self._business_days = _Scale(_business_days)
        self._months = _Scale(_months)
        self._are_dates = self._has_fractions = self._has_weekends = self._has_names = False
        self._episodes = self._on_time = self._steps = 0
        self._earliest = np.inf
        self._latest = -np.inf
        self._late = ""

    def add(self, rows: Rows) -> None:
        times = rows.times
        assert times is not None
        self._are_dates = times.dtype.kind == "M"
        self._has_names = bool(rows.time_names)
        if times.dtype.kind == "f":
            if (infinite := np.isinf(times)).any():
                where = f"episode {rows.episode_of(int(infinite.argmax()))}"
                raise Error(f"column `{self._column}` is infinite in {where}", help="correct that time")
            self._has_fractions |= bool((times != np.trunc(times)).any())
        if self._are_dates:
            self._has_weekends = self._has_weekends or not _by_day(np.is_busday, times).all()
        else:
            self._add_starts(rows, times[rows.starts])
        self._steps += len(times) - len(rows.ids)
        if len(times) == len(rows.ids):
            return
        row = self._elapsed.add(rows, times)
        if self._elapsed.shortest < 0:
            if times.dtype.kind == "i" and int(times.max()) - int(times.min()) > np.iinfo(np.int64).max:
                raise Error(f"the times in `{self._column}` are too far apart to subtract", help="correct the odd one")
            raise Unordered
        if self._elapsed.shortest == 0:
            if self._layout.id is None:
                fix = "say which column tells the episodes apart, `id COLUMN`, or where each ends, `split done == 1`"
                raise Error(f"there are two rows for time {rows.time_of(row)}", help=fix + self._other_layout())
            fix = "keep one row for each time" + self._other_layout() * bool(bounding_pair(self._layout.unused))
            raise Error(f"there are two rows for {rows.where(row)}", help=fix)
        if self._are_dates and not self._layout.allows_gaps:
            self._days.add(rows, times)
            if not self._has_weekends:
                self._business_days.add(rows, times)
            if self._months.shortest > 0:
                self._months.add(rows, times)

    def finish(self) -> list[str]:
        """Refuses a gap, and returns notes on what was assumed."""
        layout, options = self._layout, self._layout.options
        if layout.allows_gaps:
            return []
        is_placed = options.origin or options.split or options.split_at_gaps or options.start
        if not self._elapsed.gap:
            if self._on_time < self._episodes and (layout.series or layout.added) and not is_placed:
                advice = other_layout(bounding_pair(layout.unused) or ()) or as_duration(self._column)
                raise Error(
                    f"each episode has one row, and `{self._column}` differs between them: what does it hold?",
                    help=f"{advice}; if each row is one step whenever it fell, write `order {quoted(self._column)}`",
                )
            return []
        fix = (
            "add the missing rows; or give steps a length, as in `every 30`; or write `split at gaps` to start a new "
            f"episode after each. `order {quoted(self._column)}` makes each row one step, so that risks and totals "
            "are by the visit and not by time, which misleads if the action changes how often visits come"
        )
        if not (scales := self._even_scales()):
            gap = self._business_days.gap if self._are_dates and not self._has_weekends else self._elapsed.gap
            if not self._are_dates:
                fix += ". If these numbers are dates, say how they are spelt, as in `format '%Y%m'`"
            if layout.id is None or bounding_pair(layout.unused):
                fix += self._other_layout()
            raise Error(f"column `{self._column}` has a gap: {gap}", help=fix)
        if scales == [self._business_days]:
            return [f"the times in `{self._column}` are business days, so a weekend is no gap"]
        if self._on_time == self._episodes or is_placed:
            return []
        usual = time_text(self._earliest)
        if self._on_time >= _USUAL_START * self._episodes:
            fix = f"if episodes enter late, write `origin {usual}`; or {fix}"
            raise Error(f"column `{self._column}` has a gap: {self._late}, and most start at {usual}", help=fix)
        return [f"episodes start at different times, and the first row of each is its step 1, with no `origin {usual}`"]

    @property
    def clock(self) -> Clock | None:
        """All rows must have been added."""
        scales = [] if self._layout.allows_gaps or not self._elapsed.gap else self._even_scales()
        if not scales or self._has_names:
            return None
        if self._months in scales and self._elapsed.shortest >= 28 * _MICROSECONDS_A_DAY:
            return Clock(self._months.shortest, "month")
        if scales == [self._business_days]:
            return Clock(1, "business day")
        length = (self._elapsed.shortest + self._elapsed.longest) / 2
        if not self._are_dates:
            return Clock(round(length, 9), self._column)
        if self._elapsed.shortest < self._elapsed.longest and length > _MICROSECONDS_A_DAY / _SAME_STEP:
            return Clock(round(length / _MICROSECONDS_A_DAY), "day")
        unit = next((unit for unit, size in _MICROSECONDS.items() if length % size == 0), "second")
        return Clock(length / _MICROSECONDS[unit], unit)

    def gaps(self, rows: Rows) -> Array:
        """Whether more than the shortest step lies before each row. All rows must have been added."""
        assert rows.times is not None
        skips_weekends = self._are_dates and not self._has_weekends and self._days.shortest == 1
        scale = self._business_days if skips_weekends else self._elapsed
        are_whole = not self._are_dates and not self._has_fractions
        times = scale.count(rows.times)
        return np.asarray(np.diff(times, prepend=times[0]) > scale.shortest * (1 if are_whole else _SAME_STEP))

    def require_few_gaps(self, whole: "Spacing") -> None:
        """`whole` has the rows before they were split."""
        if 2 * self._steps < whole._steps:
            raise Error(
                f"most rows would follow a gap, since few times in `{self._column}` are as close as the closest two",
                help="if the times are uneven, say how long a step is, as in `every 30`",
            )

    def first_steps(self, rows: Rows, origin: Any) -> Array:
        """The step of each episode's first row, if step 1 is at the time `origin`. All rows must have been added."""
        assert rows.times is not None
        starts = rows.times[rows.starts]
        odd = starts != origin
        if not odd.any():
            return np.ones(len(starts), np.int64)
        for scale in self._even_scales():
            size = (scale.shortest + scale.longest) / 2 if scale.gap else 1
            steps = (scale.count(starts) - scale.count(np.array([origin]))) / size
            slack = _SAME_STEP - 1 if self._has_fractions or scale.shortest < scale.longest else 0
            odd = (abs(steps - steps.round()) > slack) | (abs(steps) >= MAX_STEPS)
            if not odd.any():
                return np.asarray(steps.round().astype(np.int64) + 1)
        raise Error(
            f"cannot count the steps from the origin, {time_text(origin)}, to {rows.where(rows.starts[odd.argmax()])}",
            help=f"each episode must start a whole number of steps from the origin, and fewer than {MAX_STEPS:,}",
        )

    def _other_layout(self) -> str:
        advice = (
            other_layout(self._layout.unused) if not self._are_dates or bounding_pair(self._layout.unused) else None
        )
        return f". Or, {advice}" if advice else ""

    def _even_scales(self) -> list[_Scale]:
        """The ways of counting in which no step is missing, the most exact first."""
        elapsed = self._elapsed
        are_whole = not self._are_dates and not self._has_fractions
        if not elapsed.gap:
            return [elapsed] if are_whole else []
        spread = elapsed.longest / elapsed.shortest
        is_even = [
            (elapsed, spread == 1),
            (self._days, self._days.shortest == self._days.longest == 1),
            (self._business_days, self._business_days.shortest == self._business_days.longest == 1),
            (self._months, 0 < self._months.shortest == self._months.longest and spread < _SAME_MONTHLY_STEP),
            (elapsed, not are_whole and spread < _SAME_STEP),
        ]
        return [scale for scale, fits in is_even if fits and not (scale is self._business_days and self._has_weekends)]

    def _add_starts(self, rows: Rows, starts: Array) -> None:
        if starts.min() < self._earliest:
            self._earliest = starts.min()
            self._on_time = 0
        self._episodes += len(starts)
        self._on_time += int(np.count_nonzero(starts == self._earliest))
        if starts[last := starts.argmax()] > self._latest:
            self._latest = starts[last]
            self._late = f"episode {rows.ids[last]} starts at time {rows.time_of(rows.starts[last])}"


def _elapsed(times: Array) -> Array:
    return times.astype("M8[us]", copy=False).view(np.int64) if times.dtype.kind == "M" else times


def _days(times: Array) -> Array:
    return _elapsed(times) // _MICROSECONDS_A_DAY


def _business_days(times: Array) -> Array:
    return _by_day(partial(np.busday_count, np.datetime64(0, "D")), times)


def _months(times: Array) -> Array:
    return _by_day(lambda days: days.astype("M8[M]").view(np.int64), times)


def _by_day(count: Callable[[Array], Any], times: Array) -> Array:
    """Calendar arithmetic is slow, and most logs have far fewer days than rows."""
    days = _days(times)
    first, last = days.min(), days.max()
    if last - first > len(days):
        return np.asarray(count(days.view("M8[D]")))
    days -= first
    return np.asarray(count(np.arange(first, last + 1).view("M8[D]")).take(days))
