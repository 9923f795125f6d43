"""The episodes that a test reads, laid end to end."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Final, NamedTuple

import numpy as np
from scipy.sparse import coo_array

from ..arrays import Array, grouped
from ..errors import Error
from ..logs.followup import Followed, Followup
from ..logs.sheet import blank_error
from ..logs.stored import StoredLogs
from ..model.terms import Term

MAX_ROWS: Final = 300_000
FEW_EPISODES: Final = 30
_STRETCHES: Final = 100


class Cases(NamedTuple):
    """The rows on which some terms all have values."""

    columns: list[Array]
    is_text: list[bool]
    steps: Array
    """Rows of different steps are not compared."""
    halves: Array
    counts: Array
    """How many logged rows each one stands for."""
    tally: "coo_array[np.float64]"
    """Units by rows: which rows each unit has. Different units are independent."""

    def merged(self) -> "Cases":
        """With each distinct row just once."""
        ids, kept = grouped([self.halves, self.steps, *self.columns], len(self.steps))
        columns, tally = [column[kept] for column in self.columns], self.tally
        tally = coo_array((tally.data, (tally.row, ids)), shape=(tally.shape[0], len(kept)))
        return Cases(columns, self.is_text, self.steps[kept], self.halves[kept], np.bincount(ids), tally)


class Sample:
    """Past `most_rows`, episodes are drawn at random. A cell is NaN where its episode was no longer followed."""

    def __init__(self, followup: Followup, names: Collection[str], most_rows: int = MAX_ROWS) -> None:
        logs, timeline = followup.logs, followup.order.timeline
        self.horizon, self.texts = followup.horizon, set(logs.categories)
        episodes, rows = (logs.weight, logs.rows) if isinstance(logs, StoredLogs) else (logs.episodes, np.inf)
        self.heaviest = logs.heaviest if isinstance(logs, StoredLogs) and logs.is_survey else None
        """Under sampling weights, episodes are kept in proportion to them. That gives a plain sample."""
        if self.heaviest:
            episodes, rows = logs.episodes, rows * logs.episodes / episodes
        self.steps = min(logs.steps, self.horizon + 1, int(most_rows // min(max(episodes, 1), 2 * FEW_EPISODES)))
        share = min(1, most_rows / min(rows, episodes * self.steps))
        self.is_part = share < 1 or self.steps < min(logs.steps, self.horizon + 1)
        self.is_counted = self.stops_early = False
        self._unindexed = {name for name in names if not timeline.template.is_indexed(timeline.template.numbers[name])}
        after = {name: self._decisions_before(followup, name) for name in names}
        actions = {timeline.template.names[action] for action in timeline.template.actions}
        random, parts, lengths = np.random.default_rng(0), defaultdict(list), []
        for block in followup.blocks(names):
            chosen = np.repeat(np.arange(len(block.seen)), self._copies(block, share, random))
            lengths.append(np.minimum(block.episodes.lengths[chosen], self.steps))
            self.stops_early |= bool((block.seen < followup.logged_horizon).any())
            for name in names:
                cells = self._cells(block, name, after[name], chosen, name in actions)
                rows_of = np.arange(len(cells)) < lengths[-1][:, None]
                parts[name].append(cells[0] if name in self._unindexed else cells.T[rows_of])
        self.columns = {name: np.concatenate(parts[name]) for name in names}
        self.discrete = {name for name, cells in self.columns.items() if not (cells % 1 > 0).any()}
        self.lengths = np.concatenate(lengths)
        self.owners = np.repeat(np.arange(len(self.lengths)), self.lengths)
        self.row_steps = np.arange(len(self.owners)) - (np.cumsum(self.lengths) - self.lengths)[self.owners] + 1
        self._rows_left = self.lengths[self.owners] - self.row_steps
        self.is_pooled = timeline.template.model.stationary and len(self.lengths) < FEW_EPISODES
        """With few episodes, long stretches of one take their place as the independent units."""
        stretch = max(10 * timeline.template.extent.reach, len(self.owners) // _STRETCHES)
        starts_unit = self.row_steps % stretch == 1 if self.is_pooled else self.row_steps == 1
        self.units = np.cumsum(starts_unit) - 1
        self.halves = random.permutation(int(starts_unit.sum())) % 2

    def cases(self, terms: Sequence[Term], steps: Sequence[range]) -> Cases:
        wanted = np.zeros(self.steps + 1, bool)
        for run in steps:
            wanted[run.start : run.stop] = True
        rows = np.flatnonzero(wanted[self.row_steps])
        t, rows_left = self.row_steps.take(rows), self._rows_left.take(rows)
        columns, complete = [], np.ones(len(rows), bool)
        for term in terms:
            if term.index:
                ahead = term.index.first.offset + (0 if term.moves else self.horizon * term.index.mentions("T") - t)
                complete &= ahead <= rows_left
                columns.append(self.columns[term.name].take(rows + ahead, mode="clip"))
            else:
                columns.append(self.columns[term.name].take(self.owners.take(rows)))
            complete &= ~np.isnan(columns[-1])
        if not complete.all():
            rows, t, *columns = (cells[complete] for cells in (rows, t, *columns))
        units, ones = self.units.take(rows), np.ones(len(rows))
        tally = coo_array((ones, (units, np.arange(len(rows)))), shape=(len(self.halves), len(rows)))
        is_text = [term.name in self.texts for term in terms]
        return Cases(columns, is_text, t * (not self.is_pooled), self.halves.take(units), ones, tally)

    def _copies(self, block: Followed, share: float, random: np.random.Generator) -> Array:
        weights = block.episodes.weights
        if weights is None:
            return random.binomial(1, share, len(block.seen))
        if self.heaviest:
            return np.asarray(random.binomial(1, share * (weights / self.heaviest)))
        if weights.max() > 2**53:
            raise Error("these weights are too large to be counts", help="load them with `sampling COLUMN`")
        self.is_counted = True
        return random.binomial(weights.astype(np.int64), share)

    def _decisions_before(self, followup: Followup, name: str) -> Array:
        """For each step, how many decisions come before the variable is known. Infinite where it does not exist."""
        timeline = followup.order.timeline
        after = np.full(1 if name in self._unindexed else self.steps, np.inf)
        for vertex in timeline.copies(timeline.template.numbers[name], range(1, self.steps + 1)):
            after[(timeline.template.step_of(vertex) or 1) - 1] = timeline.known(vertex) - 1
        return after

    def _cells(self, block: Followed, name: str, after: Array, chosen: Array, is_action: bool) -> Array:
        episodes = block.episodes
        column = np.atleast_2d(episodes.columns[name])[: self.steps]
        after = after[: len(column), None]
        reached = after <= (block.taken if is_action else np.maximum(block.seen, 0))
        if name in episodes.blanks:
            steps = np.arange(1, len(column) + 1)[:, None]
            is_row = (steps <= episodes.lengths) & (episodes.entries is None or steps >= episodes.entries)
            blanks = np.atleast_2d(episodes.blanks[name])[: self.steps]
            # The state after the last decision may be missing, and so may a step that no episode logs.
            is_due = (after < block.seen) | ((after <= block.seen - block.is_over) & (after >= steps))
            is_logged = (is_row & ~blanks & is_due).any(axis=1, keepdims=True)
            if (missing := blanks & is_row & is_due & is_logged).any():
                step, episode = map(int, np.argwhere(missing)[0])
                raise blank_error(episodes, name, None if name in self._unindexed else step + 1, episode)
            reached &= ~blanks
        return np.where(reached[:, chosen], column[:, chosen], np.nan)
