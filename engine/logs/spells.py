"""Logs whose rows are not steps: one row a person with a duration, start-stop rows, and visits at any time.

Each row is a spell, and a visit is a spell of no length. They are kept as they came, since only the model can say how
they fall into steps, and it may change after they are loaded.
"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Final, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..model.terms import quoted
from .layout import Layout
from .recording import Clock, Recording
from .rows import MAX_STEPS, Rows, Unordered, time_text
from .spool import Spool
from .stored import FlatEpisodes

if TYPE_CHECKING:
    from .stepping import Roles
    from .stored import StoredLogs

MAX_ROWS: Final = 1_000_000_000
_SECONDS: Final = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}
_MONTHS: Final = {"month": 1, "year": 12}
_DIGITS: Final = 9
"""A time that is a whole number of steps to so many digits lies on the boundary."""


class SpellBatch(NamedTuple):
    episodes: FlatEpisodes
    """With a row for each spell."""
    begins: Array
    ends: Array
    zeros: Array
    """Each episode's time zero."""


class Spells:
    def __init__(self, layout: Layout, categories: Mapping[str, tuple[str, ...]], ends_are_seconds: bool) -> None:
        self.layout = layout
        self.categories = categories
        self.names = tuple(layout.titles)
        self.episodes = self.steps = 0
        self.weight = 0.0
        self.is_survey = layout.is_survey
        self.recording = Recording()
        self.in_steps: tuple[Roles, StoredLogs] | None = None
        """The last way in which they were cut into steps."""
        self._ends_are_seconds = ends_are_seconds
        self._title = layout.header[layout.time if layout.end is None else layout.end]  # type: ignore[index]
        self._rows = 0
        self._first_times: set[float] = set()
        self._has_partial_steps = False
        self._batches: list[int] = []
        self._spool = Spool()

    def __iter__(self) -> Iterator[SpellBatch]:
        return map(self._spool.get, self._batches)

    def digest(self) -> str:
        return self._spool.digest(self.names, self.categories)

    @property
    def clock(self) -> Clock:
        every = self.layout.options.every
        return Clock(every.length if every else 1, every.unit if every and every.unit else self._title)

    def add(self, episodes: FlatEpisodes, rows: Rows, origin: object) -> None:
        if not len(episodes.ids):
            return
        begins, ends = bounds(rows)
        firsts = episodes.first_rows
        zeros = begins[firsts] if origin is None else np.full(len(firsts), origin)
        lasts = self.position(ends[firsts + episodes.lengths - 1], zeros)
        self._require_steps(episodes, lasts, np.concatenate([lasts, self._inner_positions(episodes, begins, zeros)]))
        self.episodes += len(firsts)
        self.weight += len(firsts) if episodes.weights is None else float(episodes.weights.sum())
        self.is_survey |= episodes.weights is not None and bool((episodes.weights % 1).any())
        self.steps = max(self.steps, 1, int(np.ceil(lasts.max())))
        self._has_partial_steps |= bool((lasts % 1).any())
        if zeros.dtype.kind != "M":
            self._first_times |= {zeros.min(), zeros.max()}
        self._batches.append(self._spool.put(SpellBatch(episodes._replace(times=None), begins, ends, zeros)))

    def finish(self) -> list[str]:
        """Returns notes on what was assumed."""
        layout, notes = self.layout, []
        if len(self._first_times) > 1 and not (layout.options.start or layout.options.split_at_gaps):
            origin = f"`origin {time_text(min(self._first_times))}`"
            if layout.id is None and not layout.options.origin:
                fix = f"say which column tells the episodes apart, `id COLUMN`; or, if they enter late, write {origin}"
                raise Error("the rows begin at different times, and there is no `id` column", help=fix)
            notes.append(f"episodes begin at different times, and each is followed from its own, with no {origin}")
        if self._has_partial_steps:
            notes.append(
                "where follow-up stops within a step, that step counts in proportion to the part that was seen"
            )
        return notes

    def position(self, times: Array, zeros: Array) -> Array:
        """How many steps each time lies after its zero."""
        length, unit = self.clock
        every = self.layout.options.every
        are_dates = times.dtype.kind == "M"
        if not (every and every.unit):
            if are_dates or self._ends_are_seconds:
                fix = "say how long a step is, as in `every 4 weeks`"
                raise Error(f"column `{self._title}` holds {'dates' if are_dates else 'spans of time'}", help=fix)
            elapsed = (times - zeros).astype(float)
        elif are_dates and unit in _MONTHS:
            elapsed = _months_between(zeros, times) / _MONTHS[unit]
        elif are_dates:
            elapsed = (times - zeros) / np.timedelta64(_SECONDS[unit], "s")
        elif self._ends_are_seconds:
            elapsed = times / (_SECONDS.get(unit) or _MONTHS[unit] * 365.25 / 12 * _SECONDS["day"])
        else:
            fix = f"give the length of a step in the column's own unit, as in `every {time_text(length)}`"
            raise Error(f"column `{self._title}` holds numbers, which may not count {unit}s", help=fix)
        return np.asarray(np.round(elapsed / length, _DIGITS))

    def _inner_positions(self, episodes: FlatEpisodes, begins: Array, zeros: Array) -> Array:
        """Those at which later rows begin, if they must be whole."""
        if self.layout.options.every:
            return np.zeros(0)
        owners, rows = episodes.rows()
        return self.position(begins[rows], zeros[owners])

    def _require_steps(self, episodes: FlatEpisodes, lasts: Array, positions: Array) -> None:
        longer = "make the steps longer, as in `every 30`"
        if not self.layout.options.every and (positions % 1).any():
            fix = "say how long a step is, as in `every 0.5`"
            raise Error(f"the times in `{self._title}` are not a whole number of steps", help=fix)
        if lasts.max() > MAX_STEPS:
            raise Error(
                f"episode {episodes.ids[lasts.argmax()]} lasts over {MAX_STEPS:,} steps, the limit", help=longer
            )
        self._rows += int(np.ceil(lasts).sum())
        if self._rows > MAX_ROWS:
            raise Error(f"the episodes last over {MAX_ROWS:,} steps in all, the limit", help=longer)


def bounds(rows: Rows) -> tuple[Array, Array]:
    """When each row begins and ends."""
    if rows.times is None:
        assert rows.ends is not None
        return np.zeros_like(rows.ends), rows.ends
    return rows.times, rows.times if rows.ends is None else rows.ends


def gaps_between(spells: Spells, rows: Rows) -> Array:
    """Whether each row starts after a gap. Raises `Unordered`, and refuses rows that do not follow one another."""
    layout = spells.layout
    begins, ends = bounds(rows)
    for column, times in ((layout.time, begins), (layout.end, ends)):
        if column is not None and times.dtype.kind == "f" and (odd := np.isinf(times)).any():
            where = f"episode {rows.episode_of(int(odd.argmax()))}"
            raise Error(f"column `{layout.header[column]}` is infinite in {where}", help="correct that time")
    if (begins.dtype.kind == "M") != (ends.dtype.kind == "M"):
        raise Error("of `begin` and `end`, one holds dates and the other numbers", help="spell both alike")
    if (odd := ends < begins).any():
        raise Error(f"a row ends before it begins, in {rows.where(int(odd.argmax()))}", help="correct that row")
    is_later = np.ones(len(begins), bool)
    is_later[rows.starts] = False
    if layout.timing == "duration" and is_later.any():
        fix = "with several rows a person, name the columns that bound each: `begin COLUMN, end COLUMN`"
        raise Error(f"episode {rows.episode_of(int(is_later.argmax()))} has more than one duration", help=fix)
    if (is_later & (begins < np.roll(begins, 1))).any():
        raise Unordered
    last_ends = np.roll(ends, 1)
    if layout.timing == "visits":
        if (odd := is_later & (begins == last_ends)).any():
            fix = "keep one row for each time" + ", or name the `id` column" * (layout.id is None)
            raise Error(f"there are two rows for {rows.where(int(odd.argmax()))}", help=fix)
        # Two steps' time must hold a whole step, wherever time zero is.
        return is_later & layout.options.split_at_gaps & (spells.position(begins, last_ends) >= 2)
    is_later &= ~np.isclose(begins, last_ends, 1e-12, 0) if begins.dtype.kind == "f" else begins != last_ends
    if (odd := is_later & (begins < last_ends)).any():
        raise Error(f"two rows overlap in {rows.where(int(odd.argmax()))}", help="end each row where the next begins")
    if is_later.any() and not layout.options.split_at_gaps:
        row = int(is_later.argmax())
        assert layout.time is not None
        raise Error(
            f"column `{quoted(layout.header[layout.time])}` has a gap: episode {rows.episode_of(row)} has no row "
            f"from time {time_text(last_ends[row])} to {time_text(begins[row])}",
            help="end each row where the next begins; or add `split at gaps`, to start a new episode there",
        )
    return is_later


def _months_between(zeros: Array, times: Array) -> Array:
    """A month after the 31st ends on the last day of a shorter month."""
    first = zeros.astype("M8[M]")
    day = zeros.astype("M8[D]") - first.astype("M8[D]")
    clock = zeros - zeros.astype("M8[D]")

    def after(months: Array) -> Array:
        last_day = (first + months + 1).astype("M8[D]") - 1
        return np.asarray(np.minimum((first + months).astype("M8[D]") + day, last_day) + clock)

    whole = (times.astype("M8[M]") - first).astype(int)
    whole -= times < after(whole)
    return np.asarray(whole + (times - after(whole)) / (after(whole + 1) - after(whole)))
