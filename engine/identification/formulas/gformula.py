"""Theorem 1's formulas, for a state that passes its conditions.

The value applies the theorem once for each decision k, with the reward after k as the only reward:

    V(g) = Σ_k discount^(k-1) Σ reward · P(r_{k+1} | a_k, s_k) Π_{t=1..k} g(a_t | s_t) P(n_t | a_{t-1}, s_{t-1})

There N_t is only the new part of S_t. So the value needs no earlier reward in the state, and the joint law does.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence, Set
from functools import cache, cached_property
from typing import ClassVar, Final

import sympy

from ...criteria.censoring import Interims
from ...criteria.process import Problem, Process
from ...errors import Error
from ...model.expressions import Expression, Operation, terms_in
from ...model.terms import Step, Term
from .. import nodes
from ..deciding.policies import PolicyQuery
from ..deciding.screening import VerticesByStep, always_separated, is_written_out, screened, state_and_actions
from ..deciding.series import Series, Shape, lift
from ..kernels.laws import KernelLaws
from ..nodes import AnyReward, Expectation, Marginal, Policy, Probability, Steps
from .arithmetic import exact, to_sympy
from .attrition import Attrition, Moment

MAX_FACTORS: Final = 50_000

FactorGroups = list[list[sympy.Expr]]


def new_in_state(process: Process, t: int) -> Set[int]:
    """The part of S_{t+1} that follows decision t."""
    return {vertex for vertex in process.state(t + 1) if process.is_new(vertex, t + 1)}


def new_in_reward(process: Process, t: int) -> Set[int]:
    return {vertex for vertex in process.payments.reads(t) if process.is_new(vertex, t + 1)}


def _detail(process: Process, expression: Expression, t: int) -> Hashable:
    return expression, tuple(bool(process.timeline.select(term, t)) for term in terms_in(expression))


class StepWriter:
    """Writes a process's steps and rewards. The query's own state, which the policy reads, may be smaller."""

    def __init__(self, problem: Problem, query: PolicyQuery) -> None:
        self.problem = problem
        self.query = query
        interims = query.judge(problem).loan(False, False)[1] if query.loses else Interims()

        def write(terms: Sequence[Term], t: sympy.Expr) -> list[sympy.Expr]:
            return self.variables([terms], t)[0]

        self.attrition = KernelLaws(query, problem, write) if query.front_door else Attrition(query, interims, write)
        horizon = problem.template.horizon
        self.horizon = sympy.Integer(horizon) if horizon else nodes.T

    def read(self, process: Process, t: int) -> Set[int]:
        return (process if self.query.fills_in else self.query.problem.at(process.horizon)).state(t)

    def causes(self, outcomes: VerticesByStep) -> VerticesByStep:
        """What a law is given. Among the episodes that are still logged, that is the whole state and the actions."""
        is_whole = self.query.endings or self.query.front_door
        return state_and_actions if is_whole else screened(self.problem, outcomes)

    def policy(self, actions: list[sympy.Expr], read: list[sympy.Expr], at: Moment | None = None) -> sympy.Expr:
        if not (order := self.query.fills_in):
            return Policy(actions, read)
        ordered = sorted(actions, key=lambda a: order.index(a.atoms(nodes.Variable).pop().name))
        return nodes.PartialPolicy(ordered, [*read, *(self.attrition.under_way(at) if at else ())])

    def pays(self, process: Process, t: int) -> bool:
        return bool(process.payments.after(t) if self.problem.reward else process.payments.reads(t))

    def reward_detail(self, process: Process, t: int) -> Hashable:
        """What tells the rewards of two steps apart."""
        if not (self.problem.reward and (payment := process.payments.after(t))):
            return None
        return _detail(process, *payment)

    def reward(self, process: Process, sample: int, k: sympy.Expr, news: list[sympy.Expr]) -> sympy.Expr:
        """The reward after decision k, for which step `sample` of `process` stands."""
        if not (self.problem.reward and (payment := process.payments.after(sample))):
            return AnyReward(*news) if news else sympy.S.Zero
        return self._written(process, *payment, k - sample)

    def _written(self, process: Process, expression: Expression, sample: int, ahead: sympy.Expr) -> sympy.Expr:
        """The expression where its `t` is `sample + ahead`. What does not exist at `sample` is 0."""
        t = sympy.S.Zero + sample + ahead

        def variable(term: Term) -> sympy.Expr:
            return self.variables([[term]], t)[0][0] if process.timeline.select(term, sample) else sympy.S.Zero

        return to_sympy(expression, variable, t)

    def index(self, step: Step, t: sympy.Expr) -> sympy.Expr:
        return {"": sympy.S.Zero, "t": t, "T": self.horizon}[step.anchor] + step.offset

    def variables(self, groups: Iterable[Iterable[Term]], t: sympy.Expr) -> FactorGroups:
        def variable(term: Term) -> sympy.Expr:
            if term.index is None:
                return nodes.at(term.name, is_natural=term.is_natural)
            first, last = (self.index(step, t) for step in term.index)
            has_past = self.problem.template.has_past(term.name)
            return nodes.between(term.name, first, last, has_past=has_past, is_natural=term.is_natural)

        return [list(map(variable, terms)) for terms in groups]

    def numbered(self, shape: Shape) -> FactorGroups:
        return self.variables((lift(self.problem.template, group, {"": 0}) for group in shape.groups), sympy.S.Zero)


class _Formula(StepWriter, ABC):
    """A sum over the decisions k that pay, each term with a factor for every decision up to k."""

    ends_only: ClassVar[bool] = False
    """Whether the last decision is the only one with a term."""

    @abstractmethod
    def move(self, process: Process, t: int) -> Shape:
        """The sets in the factor for decision t."""

    @abstractmethod
    def factor(self, groups: FactorGroups, at: Moment) -> sympy.Expr: ...

    @abstractmethod
    def term(self, reward: sympy.Expr, k: sympy.Expr, outcome: sympy.Expr, factors: list[sympy.Expr]) -> sympy.Expr:
        """`outcome` is the law of what the reward after decision k reads."""

    @cached_property
    def reward_causes(self) -> VerticesByStep:
        return self.causes(new_in_reward)

    @cached_property
    def state_causes(self) -> VerticesByStep:
        return self.causes(new_in_state)

    def build(self) -> sympy.Expr:
        problem, horizon = self.problem, self.problem.template.horizon
        if horizon and is_written_out(problem):
            return self._written_out(horizon)
        moves, payoffs = Series(problem, self._move), Series(problem, self.payoff)
        first = max(payoffs.head, moves.head - 1)
        last = max(payoffs.tail, moves.tail)
        shortest = max(first + last, moves.head + moves.tail)

        def is_special(short: int) -> bool:
            if short < shortest:
                return True
            return bool(problem.extent.tail) and not (moves.holds_at(short) and payoffs.holds_at(short))

        short_horizons = range(1, 2 * moves.margin)
        if horizon and horizon in short_horizons and is_special(horizon):
            return self._written_out(horizon)
        general = self._general(moves, payoffs, first, last)
        cases = []
        for short in [] if horizon else filter(is_special, short_horizons):
            self.horizon = sympy.Integer(short)
            cases.append((self._written_out(short), sympy.Eq(nodes.T, short)))
        return sympy.Piecewise(*cases, (general, True)) if cases else general

    def _move(self, process: Process, t: int) -> Shape:
        return Shape(self.move(process, t).groups, self.move_detail(process, t))

    def move_detail(self, process: Process, t: int) -> Hashable:
        """What else tells the factors of two decisions apart."""
        return self.attrition.detail(process.horizon, t - 1), bool(self.query.endings) and t == 1

    def _has_term(self, process: Process, t: int) -> bool:
        return t == process.horizon if self.ends_only else self.pays(process, t)

    def payoff(self, process: Process, t: int) -> Shape:
        """The sets in the law of what follows decision t, in that decision's own term."""
        if not self._has_term(process, t):
            return Shape([(), ()])
        detail = self.reward_detail(process, t), self.attrition.outcome_detail(process.horizon, t)
        return Shape([new_in_reward(process, t), self.reward_causes(process, t)], detail)

    def _term(
        self, process: Process, sample: int, k: sympy.Expr, payoff: FactorGroups, factors: list[sympy.Expr]
    ) -> sympy.Expr:
        reward = sympy.S.One if self.ends_only else self.reward(process, sample, k, payoff[0])
        outcome = self.attrition.outcome(Moment(process.horizon, sample, k), payoff[0], payoff[1][::-1])
        return self.term(reward, k, outcome, factors)

    def _written_out(self, horizon: int) -> sympy.Expr:
        process = self.problem.at(horizon)
        paying = [k for k in range(1, horizon + 1) if self._has_term(process, k)]
        refuse_large(sum(paying))
        factors = [
            self.factor(self.numbered(self.move(process, t)), Moment(horizon, t, sympy.Integer(t)))
            for t in range(1, max(paying, default=0) + 1)
        ]
        return sympy.Add(
            *(self._term(process, k, k, self.numbered(self.payoff(process, k)), factors[:k]) for k in paying)
        )

    def _general(self, moves: Series, payoffs: Series, first: int, last: int) -> sympy.Expr:
        """The first and last decisions have terms of their own, and one sum over k covers the rest."""
        long, end = moves.long, self.horizon
        refuse_large((first + last + 1) * (moves.head + moves.tail + 1))

        @cache
        def move(step: Step) -> sympy.Expr:
            t = self.index(step, nodes.t)
            return self.factor(self.variables(moves.terms(step), t), Moment(long.horizon, moves.sample(step), t))

        def term(step: Step) -> sympy.Expr:
            sample = payoffs.sample(step)
            k = self.index(step, nodes.k)
            if not self._has_term(long, sample):
                return sympy.S.Zero
            factors = [move(Step("", t)) for t in range(1, min(moves.head, sample) + 1)]
            ending = range(1 - moves.tail, step.offset + 1) if step.anchor == "T" else ()
            if sample > moves.head:
                limits = nodes.t, moves.head + 1, k - len(ending)
                factors.append(sympy.Product(move(moves.middle), limits) if move(moves.middle) != 1 else sympy.S.One)
            factors += (move(Step("T", offset)) for offset in ending)
            return self._term(long, sample, k, self.variables(payoffs.terms(step), k), factors)

        special = [*(Step("", k) for k in range(1, first + 1)), *(Step("T", -n) for n in range(last))]
        middle = term(payoffs.middle)
        return sympy.Add(*map(term, special), sympy.Sum(middle, (nodes.k, first + 1, end - last)) if middle != 0 else 0)


class ValueFormula(_Formula):
    def move(self, process: Process, t: int) -> Shape:
        news = new_in_state(process, t - 1)
        causes = self.state_causes(process, t - 1) if t > 1 else ()
        return Shape([process.actions(t), self.read(process, t), news, causes if news or self.query.endings else ()])

    def factor(self, groups: FactorGroups, at: Moment) -> sympy.Expr:
        actions, state, news, causes = groups
        return self.policy(actions, state, at) * self.attrition.transition(at.moved(-1), news, causes[::-1])

    def term(self, reward: sympy.Expr, k: sympy.Expr, outcome: sympy.Expr, factors: list[sympy.Expr]) -> sympy.Expr:
        mean = Marginal(sympy.Mul(reward, outcome, *factors), outcomes_of([*factors, outcome]))
        return exact(self.problem.template.model.discount) ** (k - 1) * mean


class PartialValue(ValueFormula):
    """An action that the policy leaves alone keeps its logged law, given the state and the actions before it."""

    def __init__(self, problem: Problem, query: PolicyQuery, order: Sequence[str]) -> None:
        super().__init__(problem, query)
        self.order = order

    def move(self, process: Process, t: int) -> Shape:
        choices = self.query.choices(process, [t])
        read = {vertex for _, own in choices.values() for vertex in own} - choices.keys()
        groups = [choices.keys(), read, *super().move(process, t).groups[2:]]
        actions = {self.problem.template.vertex(action).name: action for action in process.actions(t)}
        known = process.state(t)
        for name in self.order:
            own = [actions[name]] if name in actions else []
            groups += [own, known] if own and own[0] not in choices else [(), ()]
            known = known.union(own)
        return Shape(groups)

    def factor(self, groups: FactorGroups, at: Moment) -> sympy.Expr:
        logged = self.attrition.under_way(at)
        left = (Probability(own, [*known, *logged]) for own, known in zip(groups[4::2], groups[5::2], strict=True))
        return super().factor(groups[:4], at) * sympy.Mul(*left)


class JointLaw(ValueFormula):
    """The law of all states, actions and rewards. It is true only if the state also screens off earlier rewards."""

    ends_only = True

    def move(self, process: Process, t: int) -> Shape:
        causes = process.state(t - 1).union(process.actions(t - 1))
        return Shape([process.actions(t), process.state(t), process.news(t), causes])

    def term(self, reward: sympy.Expr, k: sympy.Expr, outcome: sympy.Expr, factors: list[sympy.Expr]) -> sympy.Expr:
        return sympy.Mul(outcome, *factors)


class WeightedValue(_Formula):
    """Importance weights. Behaviour may depend on earlier states and actions, and its law must then be given those."""

    @cached_property
    def _is_markov(self) -> bool:
        problem = self.query.judge(self.problem).problem
        return always_separated(problem, lambda p, t: {*p.actions(t)}, Process.forgotten, lambda p, t: p.state(t))

    def move(self, process: Process, t: int) -> Shape:
        known = process.state(t)
        if not self._is_markov:
            known = known.union(filter(process.forgotten(t), process.timeline.vertices(process.timeline.first_named)))
        return Shape([process.actions(t), self.read(process, t), known])

    def factor(self, groups: FactorGroups, at: Moment) -> sympy.Expr:
        actions, state, known = groups
        behaviour = Probability(actions, [*known, *self.attrition.under_way(at)])
        return self.survival(at) * self.policy(actions, state, at) / behaviour

    def move_detail(self, process: Process, t: int) -> Hashable:
        check = self._check(process.horizon, t)
        return check and _detail(process, *check)

    def survival(self, at: Moment) -> sympy.Expr:
        """1 if the episode has not just ended before this decision, and else 0."""
        check = self._check(at.horizon, at.sample)
        return self._written(self.problem.at(at.horizon), *check, at.t - at.sample) if check else sympy.S.One

    def _check(self, horizon: int, t: int) -> tuple[Expression, int] | None:
        terminal = self.attrition.order(horizon).terminal if self.query.ends else None
        if terminal and (condition := terminal.after(t - 1)):
            return Operation("not", (condition,)), t - 1 + terminal.shift
        return None

    def term(self, reward: sympy.Expr, k: sympy.Expr, outcome: sympy.Expr, factors: list[sympy.Expr]) -> sympy.Expr:
        return exact(self.problem.template.model.discount) ** (k - 1) * Expectation(sympy.Mul(reward, *factors))


class LoggedValue(WeightedValue):
    """The value of `null`, whose weights are all 1."""

    def move(self, process: Process, t: int) -> Shape:
        return Shape([])

    def factor(self, groups: FactorGroups, at: Moment) -> sympy.Expr:
        return self.survival(at)


def outcomes_of(factors: Iterable[sympy.Expr], kind: type[nodes.Conditional] = nodes.Conditional) -> list[sympy.Expr]:
    """The variables that these factors, given in time order, are laws of. Consecutive steps merge into ranges."""
    unindexed: list[sympy.Expr] = []
    runs: dict[sympy.Basic, list[list[sympy.Expr]]] = {}
    for factor in factors:
        limits = factor.limits[0][1:] if isinstance(factor, sympy.Product) else (nodes.t, nodes.t)
        summed = {variable for inner in factor.atoms(Marginal) for variable in inner.over}
        for law in sorted(factor.atoms(kind), key=sympy.default_sort_key):
            for outcome in (each for each in law.outcomes if not (isinstance(each, nodes.Setting) or each in summed)):
                if not isinstance(outcome, sympy.Indexed):
                    unindexed.append(outcome)
                    continue
                first, last = (outcome.indices[0].xreplace({nodes.t: limit}) for limit in limits)
                spans = runs.setdefault(outcome.base, [])
                if spans and spans[-1][1] + 1 == first:
                    spans[-1][1] = last
                else:
                    spans.append([first, last])
    return unindexed + [Steps(base, first, last) for base, spans in runs.items() for first, last in spans]


def refuse_large(factors: int) -> None:
    if factors > MAX_FACTORS:
        raise Error(
            f"this formula would have {factors:,} factors, and the limit is {MAX_FACTORS:,}",
            help="write the edges that repeat with `[t]`, so that they become one product",
        )
