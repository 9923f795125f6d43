"""Cuts spells into steps. Step k runs from just after k - 1 lengths to k lengths.

A decision and what precedes it take their last values at the step's start. What follows it is read within the step.

An ending counts in the step that holds it. Of like episodes that are lost after a share f of a step, the share f count
as seen through it, and the others as lost before its outcome. So a step's risk is its events over the time at risk, as
in a life table, and is biased only by the square of the risk.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Final, Literal, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..expressions.labels import Labels
from ..model.endings import Ending, EndingCondition, Kind
from ..model.expressions import Expression, Number, Time, leaves, terms_in
from ..model.order import Order
from ..model.reward import lateness
from ..model.template import Template
from ..model.terms import Term, quoted
from ..model.unrolling import unroll
from .conditions import RowCondition
from .rows import carried_forward, starts_of, time_text
from .spells import SpellBatch, Spells
from .stored import FlatEpisodes, StoredLogs, narrowed

_BATCH_ROWS: Final = 2**21
_NOTHING: Final = ""
"""The category of a step in which no event came, if the logs have no word for that."""


@dataclass(frozen=True)
class Roles:
    """All that the model says about how spells fall into steps."""

    actions: frozenset[str]
    late: frozenset[str]
    """What follows the decision within a step."""
    outcomes: frozenset[str]
    """What the reward and the endings read."""
    terminal: tuple[Expression, ...]
    censored: tuple[Expression, ...]
    """The options that a single row can meet."""
    rewarded: frozenset[str]
    at_end: Kind | None
    loss: Literal["with", "after", "before"]
    """Where the graph puts the mark of a loss: on its outcome's row, or else after the outcome or on an earlier row."""

    @classmethod
    def of(cls, spells: Spells, template: Template, endings: Sequence[Ending]) -> "Roles":
        read = {term.name for term in terms_in(template.model.reward or Number(0))}
        if spells.layout.timing == "duration" and not spells.layout.series and (logged := read & set(spells.names)):
            raise _needs_an_index(Term(min(logged)))
        template = template.with_start("fresh")
        timeline = unroll(template, template.horizon or 2 * template.extent.margin)
        order = Order(timeline, endings)
        actions = frozenset(template.action_names)
        names = {name for name in spells.layout.series if name in template.numbers} - actions
        k = (timeline.horizon + 1) // 2
        marks = order.censored.news(k) if order.censored else set()
        is_on_an_earlier_row = any(timeline.step(mark) < order.reward_row(k) for mark in marks)
        is_after = bool(marks) and not order.losses(k).before_reward
        return cls(
            actions,
            frozenset(name for name in names if lateness(timeline, Term.at(name, "t")) >= 0),
            frozenset(names & read.union(*(condition.names for condition in order.conditions))),
            _row_options(spells, order.terminal),
            _row_options(spells, order.censored),
            frozenset(names & read),
            order.at_end,
            "after" if is_after else "before" if is_on_an_earlier_row else "with",
        )


def _row_options(spells: Spells, condition: EndingCondition | None) -> tuple[Expression, ...]:
    found = []
    for option in condition.options if condition else ():
        terms = terms_in(option)
        counts_steps = any(isinstance(leaf, Time) for leaf in leaves(option))
        if terms and not counts_steps and not any(term.index for term in terms):
            raise _needs_an_index(terms[0])
        is_one_row = len({term.index for term in terms if term.index}) == 1 and any(term.moves for term in terms)
        if is_one_row and not counts_steps and all(term.name in spells.names for term in terms):
            found.append(option)
    return tuple(found)


def _needs_an_index(term: Term) -> Error:
    name = quoted(term.name)
    fix = f"write `{name}[t]` everywhere, and declare it before `load`"
    return Error(f"`{name}` has no index, so it cannot say in which step an episode ends", term.place, fix)


def in_steps(spells: Spells, template: Template, endings: Sequence[Ending]) -> StoredLogs:
    roles = Roles.of(spells, template, endings)
    if not (spells.in_steps and spells.in_steps[0] == roles):
        spells.in_steps = roles, _Stepper(spells, roles).run()
    return spells.in_steps[1]


class _Fates(NamedTuple):
    """How each episode's follow-up ends."""

    episodes: FlatEpisodes
    """Without the rows after an ending."""
    zeros: Array
    end: Array
    """In steps."""
    is_over: Array
    is_marked: Array
    """`censored` holds on its last row."""

    @property
    def last_steps(self) -> Array:
        return np.asarray(np.maximum(np.ceil(self.end), self.end == 0).astype(np.int64))

    def take(self, kept: Array | slice) -> "_Fates":
        return _Fates(self.episodes.take(kept), *(values[kept] for values in self[1:]))


class _Stepper:
    def __init__(self, spells: Spells, roles: Roles) -> None:
        self._spells = spells
        self._layout = spells.layout
        self._roles = roles
        self._terminal = [RowCondition("terminal", option, spells.categories) for option in roles.terminal]
        self._censored = [RowCondition("censored", option, spells.categories) for option in roles.censored]
        self._marks = {name for condition in self._censored for name in condition.names}
        read = self._marks.union(*(condition.names for condition in self._terminal))
        self._between: dict[str, set[float]] = {name: set() for name in read & roles.outcomes}
        """A few of the values that each has on rows after which an episode goes on."""
        self._has_closing_row = bool(roles.outcomes - roles.late)
        """Whether something that a step brings about is only shown at the start of the next."""
        self._unused_values = self._unentered = 0

    def run(self) -> StoredLogs:
        spells, layout = self._spells, self._layout
        self._last_step, notes = self._survey()
        self._neutral = {name: self._no_event(name, seen) for name, seen in self._between.items() if len(seen) < 2}
        """The events, each with its value while nothing happens. What else an ending reads is a measurement."""
        notes += self._repeated_rewards()
        unnamed = {name for name, value in self._neutral.items() if value < 0 and name in spells.categories}
        categories = {
            name: (_NOTHING, *words) if name in unnamed else words for name, words in spells.categories.items()
        }
        logs = StoredLogs(categories, layout.titles, spells.is_survey, layout.has_ids)
        for batch in spells:
            fates, is_seen = self._prorated(self._fates(batch))
            sizes = np.maximum(fates.last_steps, 1) + fates.episodes.lengths
            for part in _slices(sizes):
                episodes = self._episodes(batch, fates.take(part), is_seen[part])
                logs.add(episodes._replace(series={n: c + (n in unnamed) for n, c in episodes.series.items()}))
        if not logs.episodes:
            raise Error("no episode is followed through the start of a step", help="make the steps shorter")
        if self._unused_values:
            notes.append(f"only the last outcome of each step is read, which leaves {self._unused_values:,} unused")
        if self._unentered:
            notes.append(f"episodes that end before their first whole step are left out: {self._unentered:,}")
        logs.recording = replace(spells.recording, times_losses=True, notes=(*spells.recording.notes, *notes))
        return logs

    def _survey(self) -> tuple[int, list[str]]:
        """The last step to keep. One that is left unfinished by all who reach it has no risk that the logs show."""
        latest = latest_loss = 0.0
        for batch in self._spells:
            fates = self._fates(batch)
            latest = max(latest, fates.end.max())
            latest_loss = max(latest_loss, fates.end[self._is_prorated(fates)].max(initial=0))
            _, rows = fates.episodes._replace(lengths=fates.episodes.lengths - 1).rows()
            for name, seen in self._between.items():
                values = batch.episodes.series[name][rows]
                if len(values := values[~np.isnan(values)]):
                    seen |= {values.min(), values.max()}
        if not (latest % 1 and 1 <= int(latest) < latest_loss):
            return max(1, int(np.ceil(latest))), []
        end = time_text(round(int(latest) * self._spells.clock.length, 9))
        return int(latest), [f"nobody is followed to the end of step {int(latest) + 1}, so the logs stop at time {end}"]

    def _repeated_rewards(self) -> list[str]:
        """An event that no ending reads would be paid at every step of its row."""
        roles, timing = self._roles, self._layout.timing
        if timing == "visits" or not (held := sorted(map(quoted, roles.rewarded - self._neutral.keys()))):
            return []
        if timing == "duration" and not (roles.terminal or roles.at_end == "terminal"):
            fix = f"if it is the event that ends the follow-up, write `terminal {held[0]}[t] == 1`"
            raise Error(f"`{held[0]}` would be paid at every step of a duration, since no ending reads it", help=fix)
        return [f"the reward reads {', '.join(held)} at every step that a row spans"]

    def _no_event(self, name: str, between: set[float]) -> float:
        if between:
            return min(between)
        own = [condition for condition in (*self._terminal, *self._censored) if condition.names == {name}]
        words = self._spells.categories.get(name)
        codes = words.codes if isinstance(words, Labels) else {}
        values = (
            [words.index(word) for code in (0, 1) for word in words if codes.get(word) == code] if words else [0, 1]
        )
        for value in values:
            if not any(condition.holds({name: np.array([value])}, 1)[0] for condition in own):
                return value
        if words:
            return -1
        raise Error(
            f"an ending holds where `{quoted(name)}` is 0 or 1, so it is not clear what it is before the last step",
            help="log the ending as a flag that is 0 if it did not come",
        )

    def _fates(self, batch: SpellBatch) -> _Fates:
        episodes = batch.episodes
        owners, rows = episodes.rows()
        names = {name for condition in (*self._terminal, *self._censored) for name in condition.names}
        cells = {n: episodes.series[n][rows] if n in episodes.series else episodes.baseline[n][owners] for n in names}
        is_over, is_lost = (
            np.any([np.zeros(len(rows), bool), *(each.holds(cells, len(rows)) for each in conditions)], axis=0)
            for conditions in (self._terminal, self._censored)
        )
        firsts = starts_of(episodes.lengths)
        ends = np.where(is_over | is_lost, np.arange(len(rows)), (firsts + episodes.lengths - 1)[owners])
        lasts = np.minimum.reduceat(ends, firsts)
        episodes = episodes._replace(starts=episodes.first_rows, lengths=lasts - firsts + 1)
        end = self._spells.position(batch.ends[rows[lasts]], batch.zeros)
        return _Fates(episodes, batch.zeros, end, is_over[lasts], is_lost[lasts] & ~is_over[lasts])

    def _is_prorated(self, fates: _Fates) -> Array:
        """Whether each episode stops while it is at risk of an event, and is not said to be over."""
        at_end = self._roles.at_end
        is_lost = fates.is_marked if at_end == "terminal" else ~fates.is_over
        return np.asarray(is_lost & bool(self._roles.terminal))

    def _prorated(self, fates: _Fates) -> tuple[_Fates, Array]:
        """With whether each episode counts as seen through its last step. One with a count may be split in two."""
        episodes = fates.episodes
        # If nothing says why an episode stops, it stays whole, and the query asks.
        is_explained = fates.is_marked | (self._roles.at_end == "censored")
        shares = np.where(self._is_prorated(fates) & is_explained, fates.end - fates.last_steps + 1, 1)
        partial = np.flatnonzero((shares < 1) & (fates.last_steps <= self._last_step))
        is_counted = episodes.weights is not None and not self._spells.is_survey
        counts = episodes.weights if episodes.weights is not None and is_counted else np.ones(len(shares))
        # Systematic sampling, in an order that puts like episodes side by side.
        last_rows = (episodes.first_rows + episodes.lengths - 1)[partial]
        values = {name: cells[partial] for name, cells in episodes.baseline.items()}
        values |= {name: cells[last_rows] for name, cells in episodes.series.items()}
        names = sorted(values, key=lambda name: (name in self._roles.actions, name))
        partial = partial[np.lexsort([shares[partial], *map(values.__getitem__, names), fates.last_steps[partial]])]
        seen = counts.copy()
        seen[partial] = np.diff(np.floor(np.cumsum((counts * shares)[partial]) + 0.5), prepend=0)
        if not is_counted:
            return fates, seen > 0
        weights = np.column_stack([seen, counts - seen])
        owners, sides = np.nonzero(weights > 0)
        fates = fates.take(owners)
        return fates._replace(episodes=fates.episodes._replace(weights=weights[owners, sides])), sides == 0

    def _episodes(self, batch: SpellBatch, fates: _Fates, is_seen: Array) -> FlatEpisodes:
        roles, episodes = self._roles, fates.episodes
        last = fates.last_steps
        is_cut = last > self._last_step
        is_marked = fates.is_marked & ~is_cut
        last = np.minimum(last, self._last_step)
        # Where the graph fixes the order of a loss and an outcome, the mark moves to the step that fits it.
        if roles.loss == "after":
            last = np.maximum(last - (is_marked & ~is_seen), 0 if self._marks - roles.late else 1)
            is_seen = is_seen | is_marked
        elif roles.loss == "before":
            is_marked &= ~is_seen | (last < self._last_step)
            last = last + (is_marked & is_seen)
            is_seen = is_seen & ~is_marked
        is_closed = self._has_closing_row & (is_seen | (is_marked & bool(self._marks - roles.late)))

        pasts = 0 if episodes.pasts is None else episodes.pasts
        owners, rows = episodes._replace(starts=episodes.first_rows - pasts, lengths=episodes.lengths + pasts).rows()
        begins, ends = (self._spells.position(times[rows], fates.zeros[owners]) for times in (batch.begins, batch.ends))
        first = np.ceil(begins[starts_of(episodes.lengths + pasts)]).astype(np.int64) + 1
        first = np.maximum(first, 1) if episodes.pasts is None else first
        is_entered = last + (last == 0) * (fates.end >= 0) * is_closed >= np.maximum(first, 1)
        self._unentered += int(np.count_nonzero(~is_entered))
        steps = _Steps(first, np.where(is_entered, last + is_closed - first + 1, 0), owners)

        # What ends an episode falls in its last step, even at time zero or where a mark has moved.
        within = np.ceil(ends).astype(np.int64)
        is_final = np.append(owners[1:] != owners[:-1], True)
        is_shown = np.where(fates.is_marked, is_marked, ~is_cut)
        of_events = np.where(is_final, np.where(is_shown, last, last + 2)[owners], within)
        at_start = steps.latest(np.ceil(begins) + 1)
        at_end = steps.latest(np.ceil(begins) if self._layout.timing == "visits" else np.floor(begins) + 1)
        closing = steps.rows_at(last + 1, is_entered & is_closed)
        unseen = steps.rows_at(last, is_entered & ~is_seen)
        unseen_next = steps.rows_at(last + 1, is_entered & ~is_seen & is_closed)

        series, carried = {}, {}
        for name, logged in episodes.series.items():
            cells, is_late = narrowed(logged[rows]), name in roles.late
            if name in self._neutral:
                column = steps.scattered(cells, of_events + (not is_late), self._neutral[name])
            elif is_late and self._layout.timing == "visits" and name not in self._layout.carried:
                column = steps.scattered(cells, np.where(np.isnan(cells), first[owners] - 1, within), np.nan)
                if name in roles.outcomes:
                    is_due = ~np.isnan(cells) & (within >= first[owners]) & (within <= last[owners])
                    self._unused_values += int(np.count_nonzero(is_due) - np.count_nonzero(~np.isnan(column)))
            else:
                sources = at_end if is_late else at_start
                column = (_last_filled(cells, owners) if self._layout.timing == "visits" else cells)[sources]
                if name in episodes.carried:
                    carried[name] = episodes.carried[name][rows][sources]
            hidden = [closing] if is_late or name in roles.actions else []
            if name not in self._marks:
                hidden += [unseen] if is_late else [unseen_next] if name in roles.outcomes else []
            series[name] = _blanked(column, hidden)

        history = np.maximum(1 - first, 0)
        stepped = episodes._replace(
            starts=None if episodes.pasts is None else steps.starts + history,
            lengths=steps.counts - history,
            pasts=None if episodes.pasts is None else history,
            entries=np.maximum(first, 1) if self._layout.options.origin else None,
            series=series,
            carried=carried,
        )
        return stepped if is_entered.all() else stepped.take(is_entered)


class _Steps:
    """The rows of some episodes, from a `first` step on, and the spells that they are made from."""

    def __init__(self, first: Array, counts: Array, owners: Array) -> None:
        self.counts = counts
        self.starts = starts_of(counts)
        self._first = first
        self._owners = owners

    def rows_at(self, steps: Array, chosen: Array) -> Array:
        return np.asarray((self.starts + steps - self._first)[chosen])

    def latest(self, from_steps: Array) -> Array:
        """For each row, the last spell that holds from its step or an earlier one."""
        owners = self._owners
        rows = self.starts[owners] + np.clip(from_steps - self._first[owners], 0, self.counts[owners]).astype(np.int64)
        return np.repeat(np.arange(len(owners)), np.diff(rows, append=self.counts.sum()))

    def scattered(self, cells: Array, steps: Array, otherwise: float) -> Array:
        """For each row, the last cell that falls in its step."""
        offsets = steps - self._first[self._owners]
        (spells,) = np.nonzero((offsets >= 0) & (offsets < self.counts[self._owners]))
        rows = (self.starts[self._owners] + offsets)[spells]
        distinct, from_the_end = np.unique(rows[::-1], return_index=True)
        column = np.full(self.counts.sum(), otherwise, np.result_type(cells, narrowed(np.array([otherwise]))))
        column[distinct] = cells[spells[::-1][from_the_end]]
        return column


def _slices(sizes: Array) -> Iterator[slice]:
    """Runs of episodes that have a bounded number of rows."""
    (cuts,) = np.nonzero(np.diff(np.cumsum(sizes) // _BATCH_ROWS))
    return map(slice, [0, *(cuts + 1)], [*(cuts + 1), len(sizes)])


def _last_filled(cells: Array, owners: Array) -> Array:
    return carried_forward(cells, np.bincount(owners))[0]


def _blanked(column: Array, rows: Sequence[Array]) -> Array:
    if not any(map(len, rows)):
        return column
    column = column.astype(np.promote_types(column.dtype, np.float32))
    column[np.concatenate(rows)] = np.nan
    return column
