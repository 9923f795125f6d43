"""What a state, an action and a reward are at each decision, and which decisions share a table."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Final, NamedTuple

from ..criteria.process import Problem
from ..errors import Error
from ..model.expressions import Expression, Time, leaves, terms_in
from ..model.terms import Term
from ..simulation.schedule import Watch, special_steps

MAX_GROWING: Final = 500


class Kind(NamedTuple):
    """Decisions of one kind are pooled. Each term is one vertex, with `t` for the decision."""

    members: tuple[Term, ...]
    actions: tuple[Term, ...]
    payment: Expression | None
    payment_reads: tuple[bool, ...]
    """Which of the payment's variables exist."""
    only_at: int | None

    def is_early(self, member: Term) -> bool:
        """Whether a member was logged on an earlier row than the decision."""
        if member.moves:
            return member.offsets()[0] < 0
        return member.index is None or member.index.first.offset < (self.only_at or 0)


class Span(NamedTuple):
    """Decisions of one kind, each followed by one of the kind `following`, or by none."""

    steps: range
    kind: Kind
    following: Kind | None


class Layout:
    def __init__(self, problem: Problem, horizon: int) -> None:
        self.problem, self.horizon, self.process = problem, horizon, problem.at(horizon)
        self.timeline, self.template = self.process.timeline, problem.template
        state, reward = problem.state, problem.template.model.reward
        self._terms = [*state.members, *(term for terms in state.overrides.values() for term in terms)]
        self.reward_recurs = bool(problem.reward and problem.reward.recurs)
        self._pools = self.template.model.stationary and not (reward and Time() in leaves(reward))
        grows = any(term.index and term.index.first.anchor != term.index.last.anchor for term in self._terms)
        self._breaks = (
            set(range(1, horizon + 1)) if grows or not self._pools else special_steps(problem.extent, horizon)
        )
        if grows and horizon > MAX_GROWING:
            message = f"a state that keeps the whole past can be followed for at most {MAX_GROWING:,} decisions"
            raise Error(message, help="choose a shorter `horizon`, or a state with a fixed memory")
        self._starts = sorted(self._breaks)
        self._kinds = list(map(self._kind, self._starts))

    def kind(self, k: int) -> Kind:
        return self._kinds[bisect_right(self._starts, k) - 1]

    def following(self, k: int) -> Kind | None:
        return self.kind(k + 1) if k < self.horizon else None

    def spans(self) -> Iterator[Span]:
        """The first decision is always a span of its own."""
        edges = [k for k, (a, b) in zip(self._starts[1:], pairwise(self._kinds), strict=True) if a != b]
        for first, stop in pairwise(sorted({1, 2, *edges, self.horizon + 1})):
            if stop - first > 1:
                yield Span(range(first, stop - 1), self.kind(first), self.kind(first))
            yield Span(range(stop - 1, stop), self.kind(first), self.following(stop - 1))

    def columns(self, k: int) -> list[Term]:
        """The state, the action and the next state, as decision k sees them."""
        kind, following = self.kind(k), self.following(k)
        return [*kind.members, *kind.actions, *(term.shifted(1) for term in (following.members if following else ()))]

    def watch(self) -> Watch:
        def vertices(k: int) -> Sequence[int]:
            return [vertex for term in self.columns(k) for vertex in self.timeline.select(term, k)]

        return Watch(vertices, self._breaks | {k - 1 for k in self._breaks}, self._terms)

    def _kind(self, k: int) -> Kind:
        timeline = self.timeline
        members: dict[int, Term] = {}
        for term in self.process.members(k):
            for vertex in timeline.select(term, k):
                members.setdefault(vertex, self._term(vertex, k, term.moves))
        actions = tuple(self._term(vertex, k, True) for vertex in timeline.actions(k))
        payment = self.process.payments.after(k)
        terms = terms_in(payment.expression) if payment else ()
        exist = tuple(bool(payment and timeline.select(term, payment.t)) for term in terms)
        return Kind(tuple(members.values()), actions, payment and payment.expression, exist, None if self._pools else k)

    def _term(self, vertex: int, k: int, moves: bool) -> Term:
        name, step, _ = self.template.vertex(vertex)
        return Term(name) if step is None else Term.at(name, "t", step - k) if moves else Term.at(name, "", step)
