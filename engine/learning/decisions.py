"""Reads a block of episodes as rows of a state, an action, a reward and the next state."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..expressions.compiling import evaluate, inputs_of
from ..expressions.vocabulary import Vocabulary
from ..model.expressions import Expression, Time, summands, terms_in
from ..model.reward import Payment
from ..model.terms import Term
from ..simulation.values import finite_totals
from .followup import Followed, Followup, blank_error
from .layout import Kind, Layout, Span


class Seen(IntEnum):
    """How much of a decision the logs show. The first three are where censoring can strike."""

    STATE = 0
    ACTION = 1
    REWARD = 2
    END = 3
    """The reward, and that nothing follows."""
    NEXT = 4


class Decisions(NamedTuple):
    """Those of one span, step after step. What was not seen is 0."""

    states: list[Array]
    actions: list[Array]
    rewards: Array
    reached: list[Array]
    seen: Array | Seen
    propensities: Array | None
    present: Array | None
    """By step and episode, which have a row. None is all."""


@dataclass
class Block:
    spans: list[Decisions]
    weights: Array | None
    totals: Array
    """Each episode's discounted reward, as far as it was seen."""
    notes: set[str]


class Reader:
    """All that it takes to read a block, in a form that can be sent to another process."""

    def __init__(
        self, layout: Layout, followup: Followup, vocabulary: Vocabulary, propensity: Expression | None = None
    ) -> None:
        self.vocabulary, self.propensity, self.horizon = vocabulary, propensity, layout.horizon
        self.spans, self.discount = list(layout.spans()), float(layout.template.model.discount)
        self.payments = [layout.process.payments.after(span.steps.start) for span in self.spans]
        self.closing = _closing_parts(layout)
        self.has_terminal_condition, self.hides_next_state = "terminal" in followup.stops, followup.hides_next_state
        self.needs_lost_state, self.reads_choices = followup.needs_lost_state, True
        terms = [term for span in self.spans for term in span.kind.members]
        terms += (term for part in (followup.template.model.reward, propensity) if part for term in terms_in(part))
        self.names = {term.name for term in terms}.intersection(layout.template.numbers)

    def __call__(self, followed: Followed) -> Block:
        with finite_totals():
            sheet = _Sheet(self, followed)
            spans = list(map(sheet.decisions, self.spans, self.payments))
        return Block(spans if self.reads_choices else [], followed.episodes.weights, sheet.totals, sheet.notes)

    def of_rewards(self) -> "Reader":
        """One that works out only the totals, and so minds no blank in a state or an action."""
        reader = copy(self)
        reader.spans = [Span(span.steps, span.kind._replace(members=(), actions=()), None) for span in self.spans]
        reader.reads_choices, reader.propensity = False, None
        return reader


class _Sheet:
    """A block's cells, by step and episode. A mask that would be all true is None."""

    def __init__(self, reader: Reader, followed: Followed) -> None:
        self.reader, self.followed, self.episodes = reader, followed, followed.episodes
        self.size, self.shortest = len(followed.seen), int(self.episodes.lengths.min())
        self.columns = {name: reader.vocabulary.from_logs(name, cells) for name, cells in self.episodes.columns.items()}
        self.totals, self.notes = np.zeros(self.size), set[str]()
        self.reached = np.maximum(followed.taken, self._last_states())
        """The last decision whose state was logged."""
        self.least = int(followed.seen.min())

    def decisions(self, span: Span, payment: Payment | None) -> Decisions:
        followed, steps = self.followed, range(span.steps.start, min(span.steps.stop, self.reached.max() + 1))
        k, kind = np.array(steps, int)[:, None], span.following
        following = [(term.shifted(1), kind.is_early(term)) for term in kind.members] if kind else []
        present = acted = paid = moved = None
        seen: Any = Seen.NEXT if span.following else Seen.END
        if self.least < span.steps.stop - (not span.following):
            present, acted, paid, moved = k <= self.reached, k <= followed.taken, k <= followed.seen, k < self.reached
            is_over = paid & ~moved & (followed.terminal | (k == self.reader.horizon))
            seen = (acted.astype(np.int8) + paid + is_over + 2 * moved.astype(np.int8))[present]

        def rows(cells: Array) -> Array:
            cells = np.broadcast_to(cells, (len(steps), self.size))
            return cells.ravel() if present is None else cells[present]

        rewards = self._rewards(steps, payment, paid)
        if payment and self.reader.has_terminal_condition:
            self._refuse_late_rewards(span, payment)
        self.totals += (self.reader.discount ** (k - 1) * rewards).sum(axis=0)
        return Decisions(
            [rows(self._cells(term, steps, present)) for term in span.kind.members],
            [rows(self._cells(term, steps, acted)) for term in span.kind.actions],
            rows(rewards),
            [rows(self._cells(term, steps, paid if is_early else moved)) for term, is_early in following],
            seen,
            rows(self._propensities(steps, acted)) if self.reader.propensity else None,
            present,
        )

    def _last_states(self) -> Array:
        """A censored episode may show one more state than it does actions."""
        followed = self.followed
        last = np.where(followed.censored, followed.seen + 1, 0)
        if followed.censored.any():
            for span in self.reader.spans[1:]:
                k = np.array(span.steps)[:, None]
                for term in (term for term in span.kind.members if not span.kind.is_early(term)):
                    missing = True if self.reader.hides_next_state else self._look_up(term, span.steps)[1]
                    missing = k > self.episodes.lengths if self.reader.needs_lost_state else missing
                    if missing is not None:
                        last -= ((k == followed.seen + 1) & missing).any(axis=0) & (last > followed.seen)
        return last

    def _rewards(self, steps: range, payment: Payment | None, paid: Array | None) -> Array:
        followed, k = self.followed, np.array(steps, int)[:, None]
        rewards = np.zeros((len(steps), self.size))
        if payment:
            times = range(payment.t, payment.t + len(steps))
            if paid is None and not self.reader.has_terminal_condition:
                return self._evaluate(payment.expression, times, None, "the reward")
            for part in summands(payment.expression):
                due = k <= followed.seen
                for term in terms_in(part) if self.reader.has_terminal_condition else ():
                    if (missing := self._look_up(term, times)[1]) is not None:
                        is_last = (k > followed.paid) if term.moves else (k == followed.seen) & followed.terminal
                        due = self._unless_blank(due, is_last & missing, term)
                rewards += self._evaluate(part, times, due, "the reward")
        if self.reader.closing and steps:
            ends_here = followed.terminal & (steps.start <= followed.seen) & (followed.seen < steps.stop)
            if (ends_here := ends_here & (followed.seen < self.reader.horizon)).any():
                rewards[followed.seen[ends_here] - steps.start, ends_here] += self._closing(ends_here)[ends_here]
        return rewards

    def _refuse_late_rewards(self, span: Span, payment: Payment) -> None:
        """The graph may put an ending before the decision on its row, while the logs show that decision paid."""
        followed, steps = self.followed, range(span.steps.start, min(span.steps.stop, self.followed.seen.max() + 2))
        is_last_row = followed.terminal & (self.episodes.lengths == followed.seen + 1)
        if not (steps and is_last_row.any()):
            return
        late, times = (
            is_last_row & (np.array(steps)[:, None] == followed.seen + 1),
            range(payment.t, payment.t + len(steps)),
        )
        for term, own in (
            *((a, steps) for a in span.kind.actions),
            *((t, times) for t in terms_in(payment.expression)),
        ):
            if (missing := self._look_up(term, own)[1]) is not None:
                late &= ~missing
        if len(dropped := np.argwhere(self._evaluate(payment.expression, times, late, "the reward"))):
            raise Error(
                f"the graph ends episode {self.episodes.ids[dropped[0, 1]]} before its last decision, "
                "and the logs show a reward for that decision",
                help="if the ending follows the action on its row, add that edge; if not, blank the row's action",
            )

    def _closing(self, ended: Array) -> Array:
        """What is paid at the end, for episodes that end early: `T` is then their own last decision."""
        total = np.zeros(self.size)
        for part in self.reader.closing:
            due, cells = ended, {}
            for term in terms_in(part):
                steps = self.followed.seen + (term.index.first.offset if term.index else 0)
                if self.reader.has_terminal_condition:
                    due = self._unless_blank(due, self.followed.missing_at(term.name, steps) & (steps > 0), term)
                values = self.followed.values_at(term.name, steps, due & (steps > 0))
                cells[term] = np.where(steps > 0, self.reader.vocabulary.from_logs(term.name, values), 0)
            total[due] += evaluate(part, {t: v[due] for t, v in cells.items()}, self.reader.vocabulary, "the reward")
        return total

    def _unless_blank(self, due: Array, blank: Array, term: Term) -> Array:
        if (due & blank).any():
            self.notes.add(f"where `terminal` holds and {term.name} is blank, it pays nothing")
        return np.asarray(due & ~blank)

    def _propensities(self, steps: range, acted: Array | None) -> Array:
        assert self.reader.propensity
        chances = self._evaluate(self.reader.propensity, steps, acted, "the propensity")
        chances = chances if acted is None else np.where(acted, chances, 1)
        if len(bad := np.argwhere((chances <= 0) | (chances > 1))):
            step, episode = bad[0]
            raise Error(
                f"the propensity is {chances[step, episode]:g} in episode {self.episodes.ids[episode]} "
                f"at decision {steps[step]}",
                help="it is the chance of the action that was taken, so it lies above 0 and at most at 1",
            )
        return chances

    def _evaluate(self, expression: Expression, times: range, needed: Array | None, label: str) -> Array:
        shape = len(times), self.size
        cells = {
            leaf: np.array(times, int)[:, None] if isinstance(leaf, Time) else self._cells(leaf, times, needed)
            for leaf in inputs_of(expression)
        }
        if needed is None:
            return np.broadcast_to(evaluate(expression, cells, self.reader.vocabulary, label), shape)
        result, chosen = np.zeros(shape), {leaf: np.broadcast_to(v, shape)[needed] for leaf, v in cells.items()}
        result[needed] = evaluate(expression, chosen, self.reader.vocabulary, label)
        return result

    def _cells(self, term: Term, times: range, needed: Array | None) -> Array:
        values, missing = self._look_up(term, times)
        if missing is not None and times and (missing := missing if needed is None else missing & needed).any():
            row, episode = np.argwhere(np.atleast_2d(missing))[0].tolist()
            step = term.index and term.index.first.at(times[row], self.reader.horizon)
            raise blank_error(self.episodes, term.name, step, episode)
        return values if needed is None else np.where(needed, values, 0)

    def _look_up(self, term: Term, times: range) -> tuple[Array, Array | None]:
        """The values at these `t`, and which are missing. What lies before step 1 is 0."""
        column, blanks = self.columns[term.name], self.episodes.blanks.get(term.name)
        if not term.index:
            return column[None], None if blanks is None else blanks[None]
        first = term.index.first.at(times.start, self.reader.horizon)
        stop = first + (len(times) if term.moves else 1)
        if first >= 1 and stop <= self.shortest + 1:
            rows = slice(first - 1, stop - 1)
            if blanks is None or not blanks[rows].any():
                return column[rows], None
        steps, lengths = np.arange(first, stop)[:, None], self.episodes.lengths
        within = np.clip(steps[:, 0], 1, len(column)) - 1
        missing = steps > lengths
        if blanks is not None:
            missing |= blanks[within] & (steps > 0)
        return np.where(steps > 0, column[within], 0), missing


def early_columns(following: Kind | None, reached: Sequence[Array]) -> list[Array]:
    """The part of the next state that is known even if the episode is lost before its next row."""
    members = following.members if following else ()
    return [column for member, column in zip(members, reached, strict=True) if following and following.is_early(member)]


def _closing_parts(layout: Layout) -> list[Expression]:
    """The additive terms of the reward that are paid at the end, whenever that is."""
    reward, timeline = layout.problem.reward, layout.timeline
    assert reward

    def is_last(term: Term) -> bool:
        return term.index.mentions("T") if term.index else True

    def is_late(part: Expression) -> bool:
        return any(t.index or timeline.known(timeline.select(t)[0]) > layout.horizon for t in terms_in(part))

    parts = [part for part in reward.once if all(map(is_last, terms_in(part))) and is_late(part)]
    extras = (part for part in reward.rest if not any(term.index for term in terms_in(part)))
    return [*parts, *extras] if parts and not reward.recurs else parts


def by_episode(values: Array, present: Array | None, episodes: int) -> Array:
    """The sum of each episode's rows."""
    if present is None:
        return np.asarray(values.reshape(-1, episodes).sum(axis=0))
    return np.bincount(np.nonzero(present)[1], values, episodes)
