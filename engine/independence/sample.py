"""The episodes that a test reads, laid end to end, and their independent units."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from typing import Final

import numpy as np

from ..arrays import Array, spread
from ..errors import Error
from ..estimation.data.cohort import Share
from ..estimation.study import with_blanks
from ..logs.derived import warm_ups
from ..logs.episodes import Logs
from ..logs.followup import Followed, Followup, logged_decisions
from ..logs.lost_rows import as_logged
from ..logs.sheet import blank_error
from ..logs.stored import StoredLogs
from ..logs.units import FEW_UNITS, stretch_for
from ..model.endings import Ending
from ..model.expressions import terms_in
from ..model.template import Template
from ..model.terms import Index, Term
from .blanks import evened
from .variables import UNSEEN, Variable

MAX_ROWS: Final = 300_000
_MAX_CELLS: Final = 5_000_000
_FEWEST_DRAWN: Final = 60
"""Long episodes are cut short, so that this many fit."""


def unseen_in(template: Template, logs: Logs, endings: tuple[Ending, ...]) -> list[str]:
    """The variables of which blank is a value. An action or an ending says which rows there are, so it is never one."""
    read = (term.name for ending in endings if ending.condition for term in terms_in(ending.condition))
    fixed = {*template.action_names, *read}
    return [name for name in with_blanks(template, logs, "unseen") if name not in fixed]


def followed(template: Template, logs: Logs, endings: tuple[Ending, ...]) -> Followup:
    """Every row of a running process is read. Only the claims that reach before the first are left out."""
    horizon = None if template.is_running else template.model.horizon
    horizon = horizon or max(logged_decisions(template, logs), 1 if template.periodic else template.horizon or 1)
    return Followup(template.at_horizon(horizon), logs, as_logged(template, endings, logs))


class Sample:
    """From large logs, episodes are drawn at random. A cell is blank where its episode was no longer followed.

    Any other blank is an error, unless it is `at random`, or its variable `may_be_blank`, or is among the `unseen`,
    of which blank is a value. If `pools`, rows of different steps are compared.
    Only the `share` is read, which is one of episodes or else of runs of `stretch` steps.
    """

    def __init__(
        self,
        followup: Followup,
        names: Collection[str],
        pools: bool,
        may_be_blank: Collection[str] = (),
        share: Share | None = None,
        stretch: int | None = None,
        unseen: Collection[str] = (),
    ) -> None:
        logs, template = followup.logs, followup.template
        self.horizon = followup.horizon
        episodes, rows = (logs.weight, logs.rows) if isinstance(logs, StoredLogs) else (logs.episodes, np.inf)
        self.heaviest = logs.heaviest if isinstance(logs, StoredLogs) and logs.is_survey else None
        """Under sampling weights, episodes are kept in proportion to them. That gives a plain sample."""
        if self.heaviest:
            episodes, rows = logs.episodes, rows * logs.episodes / episodes
        most_rows = min(MAX_ROWS, _MAX_CELLS // max(len(names), 1))
        self.longest = min(logs.steps, self.horizon + 1, int(most_rows // min(max(episodes, 1), _FEWEST_DRAWN)))
        chance = min(1, most_rows / min(rows, episodes * self.longest))
        self.is_part = chance < 1 or self.longest < min(logs.steps, self.horizon + 1)
        self.is_counted, self.stops_early = logs.has_counts, False
        self.is_clustered = logs.is_clustered
        self.with_blanks: set[str] = set()
        """The variables that are blank on some row where they were due."""
        self.at_random = _at_random(followup, names)
        self.unseen = [name for name in names if name in unseen]
        self._may_be_blank, self._share, self._stretch = {*may_be_blank, *warm_ups(logs)}, share, stretch
        self._unindexed = {name for name in template.names if not template.is_indexed(template.numbers[name])}
        columns, self.lengths, clusters = self._read(followup, names, chance)
        self.owners, self.steps = spread(self.lengths)
        self.steps += 1
        self.variables = {
            name: Variable(cells[self.owners] if name in self._unindexed else cells, name in logs.categories)
            for name, cells in columns.items()
        }
        self.units = self.owners if clusters is None else np.unique(clusters, return_inverse=True)[1][self.owners]
        may_stretch = template.model.stationary and len(self.lengths) < FEW_UNITS
        stretch = stretch_for(len(self.lengths), self.longest) if may_stretch else None
        self.is_stretched = bool(stretch)
        """With few episodes, long stretches of one take their place as the independent units."""
        if stretch:
            self.units, self.is_clustered = np.cumsum(self.steps % stretch == 1) - 1, False
        self.has_few_units = not stretch and self.units.max(initial=0) + 1 < FEW_UNITS
        self.keeps_steps_apart = not (pools or stretch)
        patterns: dict[bytes, str] = {}
        self._twins = {
            name: patterns.setdefault(each.is_known.tobytes(), name) for name, each in self.variables.items()
        }
        """For each variable, the first one that is blank on the same rows."""
        self._places = cache(self._placed)
        self._known = cache(self._known_at)

    def places(self, term: Term) -> Array:
        """For each row, the one that holds the term as seen from it, or -1."""
        return self._places(term.index)

    def presence(self, term: Term) -> tuple[str, Index | None]:
        """Terms for which this is equal have values on the same rows."""
        return self._twins[term.name], term.index

    def shown(self, terms: Iterable[Term]) -> bytes:
        """A key for the rows on which all these have values."""
        return np.packbits(self._all_known(terms)).tobytes()

    def rows(self, terms: Iterable[Term], steps: Sequence[range]) -> Array:
        """Those at these steps on which all the terms have values."""
        wanted = np.zeros(self.longest + 1, bool)
        for run in steps:
            wanted[run.start : run.stop] = True
        return np.flatnonzero(wanted.take(self.steps) & self._all_known(terms))

    def _all_known(self, terms: Iterable[Term]) -> Array:
        return np.asarray(np.logical_and.reduce([self._known(*each) for each in set(map(self.presence, terms))]))

    def _known_at(self, name: str, index: Index | None) -> Array:
        places = self._places(index)
        return np.asarray(self.variables[name].is_known.take(places) & (places >= 0))

    def _placed(self, index: Index | None) -> Array:
        rows = np.arange(len(self.steps))
        if index is None:
            return rows
        anchor, offset = index.first
        steps = offset + (self.steps if anchor == "t" else self.horizon if anchor else 0)
        return np.where((steps >= 1) & (steps <= self.lengths[self.owners]), rows + steps - self.steps, -1)

    def _read(
        self, followup: Followup, names: Collection[str], chance: float
    ) -> tuple[dict[str, Array], Array, Array | None]:
        """The cells of each variable, and the length and cluster of each episode."""
        logs = followup.logs
        after = {name: self._decisions_before(followup, name) for name in {*names, *self.at_random}}
        always = [name for name in followup.template.names if name in logs.names and name not in self.at_random]
        random = np.random.default_rng(0)
        parts, lengths, clusters = defaultdict(list), [], []
        first = 0
        for block in followup.blocks({*always, *self.at_random} if self.at_random else names):
            weights, is_withheld = self._shared(block, first)
            first += len(weights)
            chosen = np.repeat(np.arange(len(weights)), self._copies(weights, chance, random))
            lengths.append(np.minimum(block.episodes.lengths[chosen], self.longest))
            if block.episodes.clusters is not None:
                clusters.append(block.episodes.clusters[chosen])
            self.stops_early |= bool((block.seen < followup.logged_horizon).any())
            last_shown, is_cut_short = _last_stages(followup, block)
            due = {name: self._due(block, name, after[name], is_cut_short)[:, chosen] for name in self.at_random}
            kept = evened(block.episodes.take(chosen), due, always, logs.categories, random) if due else {}
            for name in names:
                cells = self._cells(block, name, after[name], chosen, last_shown(name), is_cut_short)
                if name in kept:
                    cells[~kept[name]] = np.nan
                if is_withheld is not None and name not in self._unindexed:
                    cells[is_withheld[: len(cells), chosen]] = np.nan
                rows_of = np.arange(len(cells)) < lengths[-1][:, None]
                parts[name].append(cells[0] if name in self._unindexed else cells.T[rows_of])
        columns = {name: np.concatenate(parts.pop(name)) for name in names}
        return columns, np.concatenate(lengths), np.concatenate(clusters) if clusters else None

    def _shared(self, block: Followed, first: int) -> tuple[Array, Array | None]:
        """The weight of each episode in the share. Also, by step and episode, the rows that lie outside it."""
        weights = np.ones(len(block.seen)) if block.episodes.weights is None else block.episodes.weights
        if not self._share:
            return weights, None
        if not self._stretch:
            return self._share.weights(first, weights, 1)[0], None
        stretches = np.arange(self.longest) // self._stretch + 1
        return weights, self._share.weights(first, weights, stretches[-1] + 1)[stretches] == 0

    def _copies(self, weights: Array, chance: float, random: np.random.Generator) -> Array:
        if self.heaviest:
            return np.asarray(random.binomial(1, chance * (weights / self.heaviest)))
        if weights.max() > 2**53:
            raise Error("these weights are too large to be counts", help="load them with `sampling COLUMN`")
        return random.binomial(weights.astype(np.int64), chance)

    def _decisions_before(self, followup: Followup, name: str) -> Array:
        """For each step, how many decisions come before the variable is known. Infinite where it does not exist."""
        timeline = followup.order.timeline
        after = np.full(1 if name in self._unindexed else self.longest, np.inf)
        for vertex in timeline.copies(timeline.template.numbers[name], range(1, self.longest + 1)):
            after[(timeline.template.step_of(vertex) or 1) - 1] = timeline.known(vertex) - 1
        return after

    def _cells(
        self, block: Followed, name: str, after: Array, chosen: Array, last: Array, is_cut_short: Array
    ) -> Array:
        """By step and episode, up to the `last` stage that shows the variable."""
        episodes = block.episodes
        column = np.atleast_2d(episodes.columns[name])[: self.longest]
        reached = after[: len(column), None] <= last
        if name in episodes.blanks:
            blanks = np.atleast_2d(episodes.blanks[name])[: self.longest]
            missing = blanks & self._due(block, name, after, is_cut_short)
            if name in self.unseen:
                column, blanks = np.where(missing, UNSEEN, column), blanks & ~missing
            elif missing.any():
                self.with_blanks.add(name)
                if name not in self._may_be_blank and name not in self.at_random:
                    step, episode = map(int, np.argwhere(missing)[0])
                    raise blank_error(episodes, name, None if name in self._unindexed else step + 1, episode)
            reached &= ~blanks
        return np.where(reached[:, chosen], column[:, chosen], np.nan)

    def _due(self, block: Followed, name: str, after: Array, is_cut_short: Array) -> Array:
        """By step and episode, the cells that should have been logged."""
        episodes = block.episodes
        size = min(len(np.atleast_2d(episodes.columns[name])), self.longest)
        steps, after = np.arange(1, size + 1)[:, None], after[:size, None]
        is_row = (steps <= episodes.lengths) & (episodes.entries is None or steps >= episodes.entries)
        # The state after the last decision may be missing, and so may a step that no episode logs.
        # So may whatever follows an ending, or a loss, within the last stage.
        is_due = is_row & ((after < block.seen) | ((after <= block.seen - is_cut_short) & (after >= steps)))
        is_logged = is_due & ~np.atleast_2d(episodes.blanks.get(name, False))[:size]
        return np.asarray(is_due & is_logged.any(axis=1, keepdims=True))


def _at_random(followup: Followup, names: Collection[str]) -> list[str]:
    """The variables whose blanks are, in the order in which they are logged. None if no test reads one."""
    template, timeline = followup.template, followup.order.timeline
    fixed = {*template.action_names, *(name for condition in followup.order.conditions for name in condition.names)}
    declared = {name for name, why in template.model.missing.items() if why == "at random"} - fixed
    found = [name for name in template.names if name in declared and name in followup.logs.may_be_blank]

    def position(name: str) -> tuple[bool, bool, bool]:
        is_series = template.is_indexed(variable := template.numbers[name])
        return not is_series and timeline.known(variable) > 1, is_series, variable in timeline.late(1)

    return [] if declared.intersection(found).isdisjoint(names) else sorted(found, key=position)


def _last_stages(followup: Followup, block: Followed) -> tuple[Callable[[str], Array], Array]:
    """By episode, the last stage that shows a variable; and whether an ending or a loss comes within stage `seen`.

    A row must never be read just because its episode was over or else went on: that would condition on a collider.
    """
    order, template = followup.order, followup.template
    early, late = order.losses(followup.horizon // 2 or 1)
    marks = order.censored.names if order.censored else set()
    before_the_loss = {*template.action_names, *(template.vertex(v).name for v in (early.logged if early else ()))}
    # An episode that is over cannot be lost, whatever its mark says.
    is_moot = block.is_over & any(loss and loss.follows_ending for loss in (early, late))

    def last(name: str) -> Array:
        if name in marks and not (order.terminal and name in order.terminal.names):
            return np.asarray(block.taken - is_moot)
        return block.taken if name in before_the_loss | marks else np.maximum(block.seen, 0)

    return last, block.is_over | ((block.taken == block.seen) & bool(marks and late))
