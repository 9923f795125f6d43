"""What a transition is made of at each decision, and which decisions are alike enough to share their rows."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from ..criteria.censoring import Interims
from ..criteria.process import Problem
from ..model.expressions import Expression, terms_in
from ..model.mechanisms import shifted
from ..model.order import Loss, Order
from ..model.terms import Term


class Decision(NamedTuple):
    """The state and the actions of one kind of decision. Each term is one vertex, with `t` for the decision."""

    members: tuple[Term, ...]
    actions: tuple[Term, ...]
    step: int | None
    """None if it is pooled with the others of its kind."""


OPENING = Decision((), (), 0)
"""Stage 0 chooses nothing. It leads to the first state."""


class Interim(NamedTuple):
    """What a loss from view is adjusted for, beside the state and the action."""

    terms: tuple[Term, ...] = ()
    follows_ending: bool = True


@dataclass(frozen=True)
class Stage:
    decision: Decision
    following: Decision | None
    payment: Expression | None = None
    absent: frozenset[Term] = frozenset()
    """The variables of the payment that do not exist here."""
    is_last: bool = False
    """Whether the final outcome is due even if the episode is not over."""
    before_reward: Interim = field(default_factory=Interim)
    after_reward: Interim | None = None
    """None if the reward of an episode that is lost cannot be used."""

    @property
    def adjusts_for_next_row(self) -> bool:
        """Whether a loss after the reward is adjusted for something that a last row cannot show."""
        return any(offset > 0 for term in (self.after_reward or Interim()).terms for offset in term.offsets())


class Span(NamedTuple):
    steps: range
    stage: Stage


class Stages:
    """Stages 0 to T, for one state. Without `reads_actions` they hold no action, so that any may be blank."""

    def __init__(
        self,
        problem: Problem,
        order: Order,
        interims: Interims,
        pooled: range,
        reads_actions: bool = True,
        warm_ups: Mapping[str, int] | None = None,
        among: Expression | None = None,
    ) -> None:
        """`warm_ups` says how many earlier rows it takes to compute a variable."""
        self._warm_ups = warm_ups or {}
        self.order = order
        self.among = among
        """Stage 0 leads only to the first decisions whose logged action meets this."""
        self.horizon = horizon = order.timeline.horizon
        self.pooled = pooled
        """The decisions that share their rows, as far as they are of one kind."""
        self.pools = bool(pooled)
        self.process = problem.at(horizon)
        self._interims = interims
        self._reads_actions = reads_actions
        extent = problem.extent | order.extent
        starts: Iterable[int] = range(1, horizon + 1)
        if pooled and not problem.state.grows:
            apart = (*range(1, pooled.start + 1), *range(max(1, pooled.stop - 1), horizon + 1))
            starts = extent.special_steps(horizon).union(apart)
        self.spans: list[Span] = []
        for first, stop in pairwise(sorted({0, *starts, horizon + 1})):
            stage = self._stage(first)
            if self.spans and self._continues(self.spans[-1].stage, stage):
                steps, stage = self.spans.pop()
                first = steps.start
            self.spans.append(Span(range(first, stop), stage))
        self._starts = [span.steps.start for span in self.spans]

    def __getitem__(self, k: int) -> Stage:
        return self.spans[bisect_right(self._starts, k) - 1].stage

    @property
    def depth(self) -> int:
        """How many rows before its own a decision reads, in its state or for its reward."""
        return max([0, *(self._warm_up(term) - offset for term in self.terms() for offset in term.offsets())])

    @property
    def history(self) -> int:
        """How many rows the decisions read before step 1."""
        if not self.order.timeline.template.is_running:
            return 0
        first_steps = (
            term.index.first.at(span.steps.start, self.horizon) - self._warm_up(term)
            for span in self.spans[1:]
            for term in self._terms(span.stage)
            if term.index
        )
        ending = (self._warm_ups.get(name, 0) for condition in self.order.conditions for name in condition.names)
        return max([1 - min([1, *first_steps]), *ending])

    def _warm_up(self, term: Term) -> int:
        return self._warm_ups.get(term.name, 0)

    @property
    def recurs(self) -> bool:
        """Whether all decisions have one kind of state, so that a policy can take over at any of them."""
        return self.pools and len({span.stage.decision for span in self.spans[1:]}) == 1

    def terms(self) -> Iterator[Term]:
        for span in self.spans:
            yield from self._terms(span.stage)

    def spans_from_any_row(self, decisions: int) -> list[Span]:
        """For stages that recur: each is read at every one of so many logged decisions."""
        opening, *others = dict.fromkeys(span.stage for span in self.spans)
        return [Span(range(decisions), opening), *(Span(range(1, decisions + 2), stage) for stage in others)]

    def spans_beyond_the_logs(self, rows: int) -> list[Span]:
        """Where the horizon lies past the logs, the last stage is read on the rows of the one that recurs."""
        *earlier, last = self.spans
        if earlier[-1].stage.decision != last.stage.decision:
            return self.spans
        steps, stage = earlier.pop()
        usable = range(steps.start, min(steps.stop, rows)) if stage.adjusts_for_next_row else steps
        return [*earlier, Span(usable, stage), Span(steps, last.stage)]

    def _terms(self, stage: Stage) -> Iterator[Term]:
        yield from (*stage.decision.members, *stage.decision.actions, *stage.before_reward.terms)
        yield from stage.after_reward.terms if stage.after_reward else ()
        for part in filter(None, (stage.payment, *self.order.final_outcome)) if stage.decision != OPENING else ():
            yield from terms_in(part)

    def _continues(self, earlier: Stage, stage: Stage) -> bool:
        """The last decision differs from the others only in that nothing follows it."""
        if stage.following is None and earlier.following == earlier.decision and not earlier.adjusts_for_next_row:
            stage = replace(stage, following=earlier.following, after_reward=earlier.after_reward)
        return stage == earlier

    def _stage(self, k: int) -> Stage:
        order, timeline = self.order, self.order.timeline
        losses = order.losses(k)
        before_reward = self._interims.before_reward if k else self._interims.opening
        stage = Stage(
            self._decision(k),
            self._decision(k + 1) if k < self.horizon else None,
            is_last=k == self.horizon and bool(order.final_outcome),
            before_reward=self._interim(losses.before_reward, before_reward, k) or Interim(),
            # Even with no censoring, the logs stop somewhere.
            after_reward=self._interim(losses.after_reward, self._interims.after_reward, k)
            or self._interim(order.unmarked_losses(k).after_reward, (), k),
        )
        if payment := order.payment(k):
            expression = shifted(payment.expression, payment.t - k)
            if self.pools and k == self.horizon:
                expression = order.ending_at_t(expression)
            absent = frozenset(term for term in terms_in(expression) if not timeline.select(term, k))
            stage = replace(stage, payment=expression, absent=absent)
        return stage

    def _decision(self, k: int) -> Decision:
        if not k:
            return OPENING
        timeline = self.process.timeline
        members: dict[int, Term] = {}
        for term in self.process.members(k):
            for vertex in timeline.select(term, k):
                members.setdefault(vertex, self._term(vertex, k if term.moves else None))
        actions = [self._term(vertex, k) for vertex in timeline.actions(k) if self._reads_actions]
        return Decision(tuple(members.values()), tuple(actions), None if k in self.pooled else k)

    def _interim(self, loss: Loss | None, names: Collection[str], k: int) -> Interim | None:
        if loss is None:
            return None
        terms = (self._term(vertex, k) for vertex in sorted(loss.logged | loss.unordered))
        return Interim(tuple(term for term in terms if term.name in names), loss.follows_ending)

    def _term(self, vertex: int, k: int | None) -> Term:
        """The vertex as decision k sees it or, with None, by its number."""
        name, step, _ = self.order.timeline.template.vertex(vertex)
        if step is None:
            return Term(name)
        return Term.at(name, "", step) if k is None else Term.at(name, "t", step - k)
