"""The episodes that a test reads, laid end to end."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..logs.followup import Followed, Followup
from ..logs.sheet import blank_error
from ..logs.stored import StoredLogs
from ..model.terms import Index, Term
from .features import Encodings

MAX_ROWS: Final = 300_000
FEW_EPISODES: Final = 30
_STRETCHES: Final = 100


class Cases(NamedTuple):
    """The rows on which some conditions, and the two ends of a claim, all have values."""

    rows: Array
    conditions: dict[Term, Array]
    steps: Array
    """Rows of different steps are not compared."""
    units: Array
    """Different units are independent."""
    halves: Array


class TestedRows:
    """Past `most_rows`, episodes are drawn at random. A cell is NaN where its episode was no longer followed."""

    def __init__(self, followup: Followup, names: Collection[str], most_rows: int = MAX_ROWS) -> None:
        logs, timeline = followup.logs, followup.order.timeline
        self.horizon = followup.horizon
        self.texts = set(logs.categories)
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
        censored = followup.order.censored
        outlasting = {*timeline.template.action_names, *(censored.names if censored else ())}
        random = np.random.default_rng(0)
        parts = defaultdict(list)
        lengths = []
        for block in followup.blocks(names):
            chosen = np.repeat(np.arange(len(block.seen)), self._copies(block, share, random))
            lengths.append(np.minimum(block.episodes.lengths[chosen], self.steps))
            self.stops_early |= bool((block.seen < followup.logged_horizon).any())
            for name in names:
                cells = self._cells(block, name, after[name], chosen, name in outlasting)
                rows_of = np.arange(len(cells)) < lengths[-1][:, None]
                parts[name].append(cells[0] if name in self._unindexed else cells.T[rows_of])
        self.columns = {name: np.concatenate(parts[name]) for name in names}
        self._gaps = {name: np.packbits(np.isnan(cells)).tobytes() for name, cells in self.columns.items()}
        self.lengths = np.concatenate(lengths)
        self.owners = np.repeat(np.arange(len(self.lengths)), self.lengths)
        self.row_steps = np.arange(len(self.owners)) - (np.cumsum(self.lengths) - self.lengths)[self.owners] + 1
        by_row = {
            name: cells[self.owners] if name in self._unindexed else cells for name, cells in self.columns.items()
        }
        self.features = Encodings(by_row, self.texts, self.row_steps)
        self._rows_left = self.lengths[self.owners] - self.row_steps
        self.is_pooled = timeline.template.model.stationary and len(self.lengths) < FEW_EPISODES
        """With few episodes, long stretches of one take their place as the independent units."""
        stretch = max(10 * timeline.template.extent.reach, len(self.owners) // _STRETCHES)
        starts_unit = self.row_steps % stretch == 1 if self.is_pooled else self.row_steps == 1
        self.units = np.cumsum(starts_unit) - 1
        self.halves = random.permutation(int(starts_unit.sum())) % 2

    def presence(self, term: Term) -> tuple[Index | None, bytes]:
        """Terms for which this is equal have values on the same rows."""
        return term.index, self._gaps[term.name]

    def cases(self, ends: Sequence[Term], given: Sequence[Term], steps: Sequence[range]) -> Cases:
        wanted = np.zeros(self.steps + 1, bool)
        for run in steps:
            wanted[run.start : run.stop] = True
        rows = np.flatnonzero(wanted[self.row_steps])
        for term in (*ends, *given):
            if term.index:
                rows = rows[self._ahead(term, rows) <= self._rows_left.take(rows)]
            rows = rows[~np.isnan(self.values(term, rows))]
        conditions = {term: self.values(term, rows) for term in given}
        steps_apart = np.zeros_like(rows) if self.is_pooled else self.row_steps.take(rows)
        units = self.units.take(rows)
        return Cases(rows, conditions, steps_apart, units, self.halves.take(units))

    def values(self, term: Term, rows: Array) -> Array:
        places: Array = rows + self._ahead(term, rows) if term.index else self.owners.take(rows)
        return self.columns[term.name].take(places)

    def places(self, term: Term, rows: Array) -> Array:
        """The rows of `features` that hold the term, as seen from these."""
        return rows + self._ahead(term, rows) if term.index else rows

    def _ahead(self, term: Term, rows: Array) -> Array | int:
        """How many rows further on the term is logged."""
        assert term.index
        if term.moves:
            return term.index.first.offset
        step = term.index.first.offset + (self.horizon if term.index.mentions("T") else 0)
        return np.asarray(step - self.row_steps.take(rows))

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

    def _cells(self, block: Followed, name: str, after: Array, chosen: Array, outlasts: bool) -> Array:
        """An action and the mark of a loss outlast the rest: they are seen at the stage of the loss too."""
        episodes = block.episodes
        column = np.atleast_2d(episodes.columns[name])[: self.steps]
        after = after[: len(column), None]
        reached = after <= (block.taken if outlasts else np.maximum(block.seen, 0))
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
