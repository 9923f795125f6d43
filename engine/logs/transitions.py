"""The one reader of logs: a block of episodes, as rows of a state, an action, a reward and the next state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..expressions.compiling import finite_totals
from ..expressions.vocabulary import Vocabulary
from ..model.expressions import Expression, summands, terms_in
from ..model.order import Order
from ..model.terms import Term, quoted
from .episodes import Episodes
from .followup import Followed, Followup
from .sheet import Blank, Sheet
from .stages import OPENING, Span, Stage, Stages


class Seen(IntEnum):
    """How much of a stage the logs show. The first three are where an episode can be lost."""

    STATE = 0
    ACTION = 1
    REWARD = 2
    END = 3
    """The reward, and that the episode is over."""
    NEXT = 4
    """The reward, and the next state if there is another decision."""


@dataclass
class Transitions:
    """Rows of one stage, with a column for each of its terms. What was not seen is 0."""

    states: list[Array]
    actions: list[Array]
    before_reward: list[Array]
    after_reward: list[Array]
    reached: list[Array]
    seen: Array
    rewards: Array
    propensities: Array | None = None
    """0 where none was logged."""
    carried: dict[Term, Array] = field(default_factory=dict)
    """For a member of the state, whether its value was carried over a blank."""
    keeps_law: bool = False
    """Whether the joint law of the reward and the next state is wanted, and not only their means."""

    def __len__(self) -> int:
        return len(self.seen)


class Grid(NamedTuple):
    """Where the rows of a span come from. They run through one step after another."""

    steps: range
    episodes: int
    present: Array | None
    """By step and episode, which have a row. None is all."""

    def places(self) -> tuple[Array, Array]:
        """Each row's step and episode."""
        if self.present is None:
            return np.repeat(self.steps, self.episodes), np.tile(np.arange(self.episodes), len(self.steps))
        steps, episodes = np.nonzero(self.present)
        return steps + self.steps.start, episodes

    def by_episode(self, values: Array) -> Array:
        if self.present is None:
            return np.asarray(values.reshape(-1, self.episodes).sum(axis=0))
        return np.bincount(np.nonzero(self.present)[1], values, self.episodes)

    def during(self, steps: range) -> tuple["Grid", slice]:
        """The part that lies within these steps, and its rows."""
        first, stop = (min(max(k - self.steps.start, 0), len(self.steps)) for k in (steps.start, steps.stop))
        if self.present is None:
            rows = slice(first * self.episodes, stop * self.episodes)
            return Grid(self.steps[first:stop], self.episodes, None), rows
        start = int(np.count_nonzero(self.present[:first]))
        rows = slice(start, start + int(np.count_nonzero(self.present[first:stop])))
        return Grid(self.steps[first:stop], self.episodes, self.present[first:stop]), rows


class Reading(NamedTuple):
    spans: list[tuple[Grid, Transitions]]
    notes: set[str]
    ignored: int
    """The rows that come after the end of their episode."""


class Reader:
    """All that it takes to read a block, in a form that can be sent to another process."""

    def __init__(
        self,
        stages: Stages,
        spans: Sequence[Span],
        followup: Followup,
        vocabulary: Vocabulary,
        propensity: Expression | None,
        starts_anywhere: bool,
        keeps_law: bool,
        sheet: Callable[[Episodes, Vocabulary, int, int], Sheet] = Sheet,
    ) -> None:
        order = stages.order
        self._sheet = sheet
        self.spans = spans
        self.vocabulary = vocabulary
        self.propensity = propensity
        self.among = stages.among
        self.horizon = followup.horizon
        self.history = followup.history
        self.depth = stages.depth
        self.starts_anywhere = starts_anywhere
        self.keeps_law = keeps_law
        self.final_outcome = order.final_outcome
        self.is_censored_at_end = order.at_end == "censored"
        self.has_terminal_condition = bool(order.terminal)
        k = max(1, stages.horizon - 1)
        self.ends_on_next_row = (
            any(order.timeline.step(v) > k for v in order.terminal.news(k)) if order.terminal else False
        )
        self.pays_on_next_row = order.reward_row(k) > k
        self.unordered = _unordered(order, k) if self.pays_on_next_row else None
        self.names = {term.name for term in (*stages.terms(), *(terms_in(propensity) if propensity else ()))}

    def sheet_of(self, followed: Followed) -> Sheet:
        return self._sheet(followed.episodes, self.vocabulary, self.horizon, self.history)

    def __call__(self, followed: Followed, sheet: Sheet | None = None) -> Reading:
        with finite_totals():
            block = _Block(self, followed, sheet or self.sheet_of(followed))
            spans = [block.read(span) for span in self.spans]
        needs_next_row = self.ends_on_next_row or self.pays_on_next_row
        last_rows = np.maximum(followed.seen + 1 if needs_next_row else followed.seen, 1)
        ignored = np.maximum(block.sheet.last_steps - last_rows, 0)[followed.is_over]
        return Reading(spans, block.notes, int(ignored.sum()))


def _unordered(order: Order, k: int) -> tuple[Term, Term] | None:
    """An action and a rewarded ending, if only the lack of an edge puts the ending first on their row."""
    template = order.timeline.template
    is_chosen_on_each_row = template.actions and template.periodic.issuperset(template.actions)
    if not (order.terminal and is_chosen_on_each_row) or template.is_running:
        return None
    events = {template.vertex(vertex).name for vertex in order.outcomes(k)} & order.terminal.names
    effects = {edge.target.name for edge in template.model.edges if edge.source.name in template.action_names}
    if not events or events & effects:
        return None
    return Term.at(template.action_names[0], "t"), Term.at(min(events), "t")


class _Block:
    def __init__(self, reader: Reader, followed: Followed, sheet: Sheet) -> None:
        self.reader = reader
        self.followed = followed
        self.sheet = sheet
        self.notes: set[str] = set()
        self.first = self._first_decisions()
        self.reached = self._last_states()
        self._whole = range(int(self.first.max()), int(followed.seen.min()) + 1)
        """The stages whose reward every episode shows."""
        self._all_reach = int(self.reached.min())

    def read(self, span: Span) -> tuple[Grid, Transitions]:
        followed, stage, sheet = self.followed, span.stage, self.sheet
        steps = range(span.steps.start, max(span.steps.start, min(span.steps.stop, max(self.reached.max(), 0) + 1)))
        k = np.array(steps, int)[:, None]
        present = acted = paid = moved = None
        seen: Any = np.int8(Seen.NEXT)
        is_whole = steps and steps[0] in self._whole and steps[-1] in self._whole
        if (
            not is_whole
            or (self.reader.among and not steps.start)
            or followed.is_over.any()
            or (stage.following and self._all_reach < steps.stop)
        ):
            present, levels = self._opening(k) if stage.decision == OPENING else self._seen(stage, k)
            acted, paid, moved = (present & (levels >= level) for level in (Seen.ACTION, Seen.REWARD, Seen.NEXT))
            seen = levels[present]

        def rows(cells: Array) -> Array:
            cells = np.broadcast_to(cells, (len(steps), sheet.size))
            return cells.ravel() if present is None else cells[present]

        def columns(terms: Sequence[Term], needed: Array | None) -> list[Array]:
            return [rows(sheet.cells(term, steps, needed)) for term in terms]

        def at_risk(among: Array | None, follows_ending: bool) -> Array | None:
            if among is None or not follows_ending:
                return among
            return np.asarray(among & ~(followed.is_over & (k == followed.seen)))

        before, after = stage.before_reward, stage.after_reward
        following = [term.shifted(1) for term in stage.following.members] if stage.following else []
        try:
            rewards = rows(self._rewards(stage, steps, paid))
        except Blank as blank:
            if not self.reader.is_censored_at_end:
                blank.help = f"{blank.help}; if that episode was lost from view, write `censored at end`"
            raise
        carried = (term for term in stage.decision.members if term.name in sheet.episodes.carried)
        return Grid(steps, sheet.size, present), Transitions(
            columns(stage.decision.members, present),
            columns(stage.decision.actions, acted),
            columns(before.terms, at_risk(acted, before.follows_ending)),
            columns(after.terms, at_risk(paid, after.follows_ending)) if after and stage.following else [],
            columns(following, moved),
            np.broadcast_to(seen, len(rewards)),
            rewards,
            rows(self._propensities(steps, acted)) if self.reader.propensity and stage.decision.actions else None,
            {term: rows(sheet.is_carried(term, steps)) for term in carried},
            self.reader.keeps_law,
        )

    def _first_decisions(self) -> Array:
        """An episode that enters late counts from its first whole state, and has no opening."""
        entries = self.followed.episodes.entries
        if entries is None:
            return np.zeros(self.sheet.size, int)
        return np.where(entries > 1, entries + self.reader.depth - self.reader.history, 0)

    def _last_states(self) -> Array:
        """The last decision whose state is used. Rows that just stop may show one more state than they do actions."""
        followed, sheet, reader = self.followed, self.sheet, self.reader
        is_open = followed.stops_unmarked
        if reader.starts_anywhere:
            is_open = is_open | (~followed.is_over & (followed.seen == reader.horizon))
        last = np.maximum(followed.seen, np.where(is_open, 0, followed.taken))
        for span in reader.spans if is_open.any() else ():
            if span.stage.following:
                steps = range(span.steps.start + 1, min(span.steps.stop, int(followed.seen.max()) + 1) + 1)
                k = np.array(steps, int)[:, None]
                is_shown = is_open & (k == followed.seen + 1) & (k <= np.maximum(sheet.last_steps, followed.taken))
                for term in span.stage.following.members:
                    is_shown &= ~sheet.is_missing(term, steps)
                if span.stage.following.actions:
                    is_shown |= (k == followed.taken) & (k > followed.seen)
                last = np.where(is_shown.any(axis=0), followed.seen + 1, last)
        return last

    def _opening(self, k: Array) -> tuple[Array, Array]:
        followed = self.followed
        levels = np.where(k < self.reached, Seen.NEXT, np.where(followed.is_over, Seen.END, Seen.ACTION))
        present = (k < followed.taken) & (k + 1 >= self.first) if self.reader.starts_anywhere else k >= self.first
        if among := self.reader.among:
            first = range(1, len(k) + 1)
            present = self.sheet.evaluate(among, first, present & (k < followed.taken), "`among`") != 0
        return present, levels.astype(np.int8)

    def _seen(self, stage: Stage, k: Array) -> tuple[Array, Array]:
        """By step and episode: whether there is a row, and how much of it was seen."""
        followed = self.followed
        levels = (k <= followed.taken).astype(np.int8)
        is_paid = k <= followed.seen
        is_over = followed.is_over & (k == followed.seen)
        if stage.following:
            levels[is_paid] = Seen.REWARD if stage.after_reward else Seen.ACTION
            levels[is_paid & (k < self.reached)] = Seen.NEXT
            if not (self.reader.starts_anywhere or (stage.after_reward and stage.after_reward.follows_ending)):
                # What follows the horizon is not read, so an ending that comes as late must not be either.
                is_over &= k < self.reader.horizon
        else:
            levels[is_paid] = Seen.NEXT
        levels[is_over] = Seen.END
        return (k >= self.first) & (k <= self.reached), levels

    def _rewards(self, stage: Stage, steps: range, paid: Array | None) -> Array:
        followed, sheet = self.followed, self.sheet
        shape = len(steps), sheet.size
        if stage.decision == OPENING:
            return np.zeros(shape)
        if not (self.reader.has_terminal_condition or self.reader.final_outcome):
            return (
                sheet.evaluate(stage.payment, steps, paid, "the reward", stage.absent)
                if stage.payment
                else np.zeros(shape)
            )
        paid = np.ones(shape, bool) if paid is None else paid
        ends = paid & followed.is_over & (np.array(steps, int)[:, None] == followed.seen)
        rewards = np.zeros(shape)
        for part in summands(stage.payment) if stage.payment else ():
            rewards += self._paid(part, stage, steps, paid, ends)
        for part in self.reader.final_outcome:
            rewards += self._paid(part, stage, steps, paid if stage.is_last else ends, ends)
        if stage.payment and self.reader.ends_on_next_row and not self.reader.pays_on_next_row:
            self._refuse_late_rewards(stage, stage.payment, steps)
        if stage.payment and self.reader.unordered and 1 in steps:
            self._refuse_early_rewards(stage.payment, *self.reader.unordered)
        return rewards

    def _paid(self, part: Expression, stage: Stage, steps: range, due: Array, ends: Array) -> Array:
        """An ending may leave the outcome of its own stage blank, as a competing event does."""
        for term in terms_in(part) if self.reader.has_terminal_condition else ():
            if term not in stage.absent and (blank := due & ends & self.sheet.is_missing(term, steps)).any():
                self.notes.add(f"where `terminal` holds and {quoted(term.name)} is blank, it pays nothing")
                due = due & ~blank
        return self.sheet.evaluate(part, steps, due, "the reward", stage.absent)

    def _refuse_late_rewards(self, stage: Stage, payment: Expression, steps: range) -> None:
        """The graph may put an ending before the decision on its row, while the logs show that decision paid."""
        followed, sheet = self.followed, self.sheet
        if stage.following == stage.decision:
            steps = range(steps.start, steps.stop + 1)
        k = np.array(steps, int)[:, None]
        late = followed.is_over & (k == followed.seen + 1) & (k == sheet.last_steps)
        for term in {*stage.decision.actions, *terms_in(payment)} - stage.absent:
            late &= ~sheet.is_missing(term, steps)
        if stage.decision.actions and len(
            rows := np.argwhere(sheet.evaluate(payment, steps, late, "the reward", stage.absent))
        ):
            raise Error(
                f"the graph ends episode {followed.episodes.ids[rows[0, 1]]} before its last decision, "
                "and the logs show a reward for that decision",
                help="if the ending follows the action on its row, add that edge; if not, blank the row's action",
            )

    def _refuse_early_rewards(self, payment: Expression, action: Term, event: Term) -> None:
        """An event that precedes the decision on its row would not count on a first row."""
        followed, sheet = self.followed, self.sheet
        early = followed.is_over & (followed.seen <= 1) & ~sheet.is_missing(action, range(1, 2))
        for term in terms_in(payment):
            early &= sheet.has_row(term, range(1)) & ~sheet.is_missing(term, range(1))
        if (is_paid := sheet.evaluate(payment, range(1), early, "the reward")[0] != 0).any():
            raise Error(
                f"the graph puts `{event}` before the decision on its row, so it would not count on a first row, "
                f"as in episode {followed.episodes.ids[is_paid.argmax()]}",
                help=f"if it comes after the action, add `{action} -> {event}`, even if you expect no effect; "
                "if not, blank the action on such rows",
            )

    def _propensities(self, steps: range, acted: Array | None) -> Array:
        sheet, propensity = self.sheet, self.reader.propensity
        assert propensity
        is_logged = np.ones((len(steps), sheet.size), bool) if acted is None else acted.copy()
        for term in terms_in(propensity):
            is_logged &= ~sheet.is_missing(term, steps)
        chances = sheet.evaluate(propensity, steps, is_logged, "the propensity")
        if len(bad := np.argwhere(is_logged & ((chances <= 0) | (chances > 1)))):
            step, episode = bad[0]
            raise Error(
                f"the propensity is {chances[step, episode]:g} in episode {sheet.episodes.ids[episode]} "
                f"at decision {steps[step]}",
                help="it is the chance of the action that was taken, so it lies above 0 and at most at 1",
            )
        return chances
