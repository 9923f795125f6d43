"""The order within a step: state, action, outcome, ending and loss.

Stage k is decision k, if its step has one, with all that is first known after it. Stage 0 is what precedes the first
decision. Simulation, formulas, the reading of logs and the tests on them all take the order from here.
"""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from functools import cached_property, reduce
from itertools import groupby
from operator import or_

from ..errors import Error
from ..walks.graph import reachable
from .endings import Ending, EndingCondition
from .expressions import Expression, Number, Operation, Time, leaves, substitute, summands, terms_in, total
from .extent import Extent
from .losses import Loss, Losses, merged
from .mechanisms import shifted
from .reward import AtHorizon, Deferred, Payment, Payments, Reward, decision_of
from .template import Template
from .terms import Step, Term
from .timeline import Timeline

__all__ = ["Loss", "Losses", "Order"]


class Order:
    def __init__(self, timeline: Timeline, endings: Iterable[Ending] = ()) -> None:
        self.timeline = timeline
        self.endings = tuple(endings)
        template = timeline.template
        self.reward = Reward(template, template.model.reward) if template.model.reward else None
        self._payments = Payments(timeline, self.reward)
        conditions = {ending.kind: EndingCondition(ending, timeline) for ending in self.endings if ending.condition}
        self.terminal = conditions.get("terminal")
        self.censored = conditions.get("censored")
        self.at_end = next((ending.kind for ending in self.endings if not ending.condition), None)
        """What became of an episode whose rows just stop."""
        self._last_rows = next((ending.lost_rows for ending in self.endings if not ending.condition), None)
        self._losses: dict[int, Losses] = {}

    @property
    def conditions(self) -> list[EndingCondition]:
        return [condition for condition in (self.censored, self.terminal) if condition]

    @property
    def extent(self) -> Extent:
        """What the conditions add to the model's."""
        return reduce(or_, (condition.extent for condition in self.conditions), Extent())

    def payment(self, k: int) -> Payment | None:
        """What decision k earns, apart from the final outcome."""
        if not (self.reward and (payment := self._payments.after(k))):
            return None
        parts = [part for part in summands(payment.expression) if part not in self._final_parts]
        return Payment(total(parts), payment.t) if parts else None

    @cached_property
    def final_outcome(self) -> list[Expression]:
        """The terms that are paid when an episode is over, whenever that is. Their `t` is its last decision."""
        return [self.ending_at_t(self._discounted(part)) for part in self._final_parts]

    def outcomes(self, k: int) -> set[int]:
        """What the reward after decision k reads that is first known then."""
        timeline = self.timeline
        return {v for v in self._payments.reads(k) if timeline.known(v) == k + 1 and not timeline.is_action(v)}

    def reward_row(self, k: int) -> int:
        """The row of the logs that completes the reward after decision k: k or k + 1."""
        rows = [self.timeline.step(vertex) for vertex in self.outcomes(k)]
        # With no reward declared, any one outcome is something to go on.
        return max(k, (max if self.reward else min)(rows, default=k))

    def news(self, k: int) -> list[int]:
        """The observed vertices of stage k, other than its actions."""
        timeline = self.timeline
        variables = filter(timeline.is_observed, range(len(timeline.template.names)))
        steps = range(max(1, k), k + 2)
        nearby = (vertex for variable in variables for vertex in timeline.copies(variable, steps))
        news = [vertex for vertex in nearby if timeline.known(vertex) == k + 1 and not timeline.is_action(vertex)]
        if k < timeline.horizon:
            return news
        # What comes late on each row belongs, on the row past the horizon, to a stage that is never reached.
        unreached = {timeline.template.at(variable, k + 1) for variable in timeline.late(k)} - self.outcomes(k)
        return [vertex for vertex in news if vertex not in unreached]

    def losses(self, k: int) -> Losses:
        """Where stage k can lose an episode, for all reasons together."""
        if k not in self._losses:
            self._losses[k] = merged(list(self.losses_by_reason(k).values()))
        return self._losses[k]

    def losses_by_reason(self, k: int) -> dict[Expression | None, Losses]:
        """For each option of `censored`, and under None for `at end`."""
        found: dict[Expression | None, Losses] = {
            option: self._marked_losses(k, option) for option in (self.censored.options if self.censored else ())
        }
        if self.at_end == "censored":
            found[None] = self.unmarked_losses(k)
        if any(after and after.follows_ending for _, after in found.values()):
            # Two points must do. A loss that hides the ending then shares the first, and lends no reward.
            found |= {
                reason: Losses(before or after)
                for reason, (before, after) in found.items()
                if after and not after.follows_ending
            }
        return found

    def unmarked_losses(self, k: int) -> Losses:
        """Rows can stop after a reward, and a last row can lack its reward."""
        if not k:
            return Losses()
        own_row = {vertex for vertex in self.news(k) if self.timeline.step(vertex) == k} - self._marks(k)
        outcomes = self.may_be_blank(k)
        before, after = (self._loss(k, logged) for logged in (own_row - self.followers(outcomes), own_row | outcomes))
        before, after = (loss._replace(causes=loss.logged) for loss in (before, after))
        if self._pays_unseen(after):
            return Losses(before_reward=before)
        never_lacks = self.censored and not (self._last_rows and self._last_rows.hidden)
        return Losses(before if outcomes and not never_lacks else None, after)

    def may_be_blank(self, k: int) -> set[int]:
        """What the last row lacks, if an episode that just stops was lost before the reward of decision k."""
        if not (self.terminal and self._last_rows and self.terminal.names & self._last_rows.hidden):
            return self.outcomes(k)
        return self.outcomes(k) | {vertex for vertex in self.terminal.news(k) if self.timeline.step(vertex) == k}

    def unordered_outcomes(self, k: int, option: Expression) -> set[int]:
        """What the reward or `terminal` reads on the row of this loss, if no edge says which of the two comes first."""
        assert self.censored
        marks = self.censored.news(k, option)
        if not (k and marks):
            return set()
        read = self.outcomes(k) | (self.terminal.news(k) if self.terminal else set())
        later = self._marks(k) | (set() if self.censored.lost_rows.overrules_edges else self.followers(marks))
        row = max(map(self.timeline.step, marks))
        on_the_row = {vertex for vertex in read if self.timeline.template.step_of(vertex) == row}
        return on_the_row - later - self._before(k, marks)

    def shown_outcomes(self, k: int, option: Expression) -> set[int]:
        """Those of the unordered ones that come before this loss wherever they are logged."""
        assert self.censored
        shown = self.censored.lost_rows.shown
        return self._named(self.unordered_outcomes(k, option), shown) if shown else set()

    def followers(self, vertices: Iterable[int]) -> set[int]:
        """These, and what descends from them within their steps."""
        return set(reachable(vertices, self.timeline.children_within_step))

    @staticmethod
    def ending_at_t(expression: Expression) -> Expression:
        """With `t` in place of `T`."""

        def moved(leaf: Expression) -> Expression:
            if isinstance(leaf, Term) and leaf.index and leaf.index.mentions("T"):
                return replace(Term.at(leaf.name, "t", leaf.index.first.offset), place=leaf.place)
            return leaf

        return substitute(expression, moved)

    def paying_at_endings(self) -> Template:
        """The model with a reward that pays the final outcome F where the `terminal` condition D holds:

            r[t] + if(D[t], F[t], 0) + if(D[T], 0, F[T])

        A term that reads a numbered step, or a variable that exists only at the horizon, pays nothing to an episode
        that ends before that is known.
        """
        template = self.timeline.template
        reward = self.reward
        terminal = self.terminal
        if not (reward and terminal and self._final_parts):
            return template
        pairs = zip(self._final_parts, self.final_outcome, strict=True)
        early = {part: (moved, first) for part, moved in pairs if (first := self._first_decision_for(moved))}
        read = terms_in(terminal.condition)
        is_regular = any(term.moves for term in read)
        if not early:
            return template
        if not is_regular and Time() not in leaves(terminal.condition):
            kept = (self._at_horizon(part) if part in early else part for part in (*reward.rest, *reward.once))
            return template.with_reward(total([*kept, *self._paid_at_numbered_endings([*early.values()])]))
        if any(map(terminal.earliest, terminal.options)) or not is_regular:
            term = max((term for term in read if not term.moves), key=self._known, default=None)
            message = f"`terminal` reads `{term or 't'}`, and with a final outcome it must be the same at every step"
            raise Error(message, term.place if term else None, "write the condition with `[t]`")
        has_ended = shifted(terminal.condition, terminal.shift)
        parts = [shifted(part, reward.shift) for part in (*reward.rest, *reward.once) if part not in early]
        for first in sorted({first for _, first in early.values()}):
            final = total([moved for moved, own in early.values() if own == first])
            paid = Operation("if", (has_ended, final, Number(0)))
            parts.append(paid if first == 1 else Deferred("*", (Number(1), paid), first=first))
            parts.append(_ending_at(Step("T", 0), Operation("if", (has_ended, Number(0), final))))
        return template.with_reward(total(parts))

    def _at_horizon(self, part: Expression) -> Expression:
        """A term such as `Y[T-1]` is known sooner, but an episode that ends in between is paid for that instead."""
        is_sooner = decision_of(self.timeline, part) < self.timeline.horizon
        return AtHorizon("*", (Number(1), self._discounted(part))) if is_sooner else part

    def _paid_at_numbered_endings(self, finals: Sequence[tuple[Expression, int]]) -> Iterator[Expression]:
        """Where `terminal` reads only numbered steps, each of its options is judged after one decision."""
        assert self.terminal
        earliest, horizon = self.terminal.earliest, self.timeline.horizon

        def if_there(leaf: Expression) -> Expression:
            return Number(0) if isinstance(leaf, Term) and not self.timeline.select(leaf) else leaf

        for k, options in groupby(sorted(self.terminal.options, key=earliest), earliest):
            has_ended = Operation("or", (*options, Number(0)))
            is_from_end = any(term.index and term.index.mentions("T") for term in terms_in(has_ended))
            if due := [final for final, first in finals if first <= k < horizon]:
                step = Step("T", k - horizon) if is_from_end else Step("", k)
                yield Operation("if", (has_ended, substitute(_ending_at(step, total(due)), if_there), Number(0)))

    @cached_property
    def _final_parts(self) -> list[Expression]:
        reward, timeline = self.reward, self.timeline
        if not (reward and (self.terminal or self.at_end == "terminal")):
            return []

        def waits_for_the_end(term: Term) -> bool:
            if term.index:
                return term.index.mentions("T")
            return timeline.known(timeline.select(term)[0]) > timeline.horizon

        parts = [part for part in reward.once if any(map(waits_for_the_end, terms_in(part)))]
        return [*parts, *reward.rest] if parts and not reward.recurs else parts

    def _discounted(self, part: Expression) -> Expression:
        """A term that is known before the last decision keeps the discount of the decision that it follows."""
        discount = self.timeline.template.model.discount
        decision = decision_of(self.timeline, part)
        lead = self.timeline.horizon - decision if decision else 0
        return Operation("*", (Number(discount**-lead), part)) if lead and 0 < discount < 1 else part

    def _first_decision_for(self, final: Expression) -> int | None:
        """The first after which a term of the final outcome can be read. None if that must wait for the horizon."""
        template, terms = self.timeline.template, terms_in(final)
        if any(term.moves and template.numbers[term.name] not in template.periodic for term in terms):
            return None
        known = max((self._known(term) for term in terms if not term.moves), default=1)
        assert self.reward
        last = template.horizon or (template.extent | self.reward.extent).head + 1
        return max(1, known - 1) if known <= last else None

    def _known(self, term: Term) -> int:
        return max(map(self.timeline.known, self.timeline.select(term)), default=1)

    def _marked_losses(self, k: int, option: Expression) -> Losses:
        assert self.censored
        if not (marks := self.censored.news(k, option)):
            return Losses()
        row = max(map(self.timeline.step, marks))
        own_row = {vertex for vertex in self.news(k) if self.timeline.step(vertex) == row} - self._marks(k)
        hidden = frozenset(self.followers(marks))

        def point(logged: set[int]) -> Loss:
            unordered = own_row - logged - hidden - self.followers(self.outcomes(k) - (logged & shown))
            return self._loss(k, logged)._replace(unordered=frozenset(unordered), marks=frozenset(marks), hidden=hidden)

        before, shown = self._before(k, marks), self.shown_outcomes(k, option)
        certain = shown - self._named(shown, self.censored.lost_rows.hidden)
        first, last = point(before), point(before | shown)
        # An ending that a loss never hides is adjusted for, since it may rule the loss out.
        first = first._replace(logged=first.logged | (certain & self.terminal.news(k) if self.terminal else set()))
        if not (k and self.outcomes(k) <= last.logged and not self._pays_unseen(last)):
            return Losses(before_reward=first)
        return Losses(None if shown == certain else first, last)

    def _before(self, k: int, marks: Set[int]) -> set[int]:
        """What the graph puts before these marks within stage k."""
        timeline = self.timeline
        news = set(self.news(k))

        def parents(vertex: int) -> list[int]:
            return [parent for parent in timeline.neighbours(vertex, "<-") if timeline.known(parent) == k + 1]

        row = max(map(timeline.step, marks))
        earlier_rows = {vertex for vertex in news if timeline.step(vertex) < row}
        return (news.intersection(reachable(marks, parents)) | earlier_rows) - self._marks(k)

    def _marks(self, k: int) -> set[int]:
        return self.censored.news(k) if self.censored else set()

    def _named(self, vertices: Iterable[int], names: Set[str]) -> set[int]:
        return {vertex for vertex in vertices if self.timeline.template.vertex(vertex).name in names}

    def _loss(self, k: int, logged: Set[int]) -> Loss:
        return Loss(frozenset(logged), bool(self.terminal and self.terminal.news(k) <= logged))

    def _pays_unseen(self, loss: Loss) -> bool:
        """Whether an episode that is lost here might have been over, and been paid its final outcome."""
        return bool(self._final_parts) and not loss.follows_ending


def _ending_at(step: Step, expression: Expression) -> Expression:
    def moved(leaf: Expression) -> Expression:
        if isinstance(leaf, Term) and leaf.moves:
            return replace(Term.at(leaf.name, step.anchor, step.offset + leaf.offsets()[0]), place=leaf.place)
        return leaf

    return substitute(expression, moved)
