"""Theorem 1's formulas, for a state that passes its conditions.

The value applies the theorem once for each decision k, with the reward after k as the only reward:

    V(g) = Σ_k discount^(k-1) Σ reward · P(r_{k+1} | a_k, s_k) Π_{t=1..k} g(a_t | s_t) P(n_t | a_{t-1}, s_{t-1})

There N_t is only the new part of S_t. So the value needs no earlier reward in the state, and the joint law does.
"""

from collections.abc import Iterable
from functools import cache
from typing import Final

import sympy

from ..criteria.process import Problem, Process
from ..errors import Error
from ..model.expressions import terms_in
from ..model.terms import Step, Term
from . import nodes
from .arithmetic import number, to_sympy
from .nodes import AnyReward, Marginal, Policy, Probability, Steps
from .series import Series, Shape, lift

MAX_FACTORS: Final = 50_000


def value_formula(problem: Problem) -> sympy.Expr:
    return _Formula(problem, problem.template.horizon, joint=False).build()


def joint_formula(problem: Problem) -> sympy.Expr:
    """The law of all states, actions and rewards. It is true only if the state also screens off earlier rewards."""
    return _Formula(problem, problem.template.horizon, joint=True).build()


class _Formula:
    def __init__(self, problem: Problem, horizon: int | None, joint: bool) -> None:
        self.problem, self.joint = problem, joint
        self.horizon = sympy.Integer(horizon) if horizon else nodes.T

    def build(self) -> sympy.Expr:
        problem, horizon = self.problem, self.problem.template.horizon
        if horizon and problem.template.extent.head and horizon <= 4 * problem.extent.margin:
            return self._written_out(horizon)
        moves, payoffs = Series(problem, self._move), Series(problem, self._payoff)
        first, last = max(payoffs.head, moves.head - 1), max(payoffs.tail, moves.tail)
        shortest = max(first + last, moves.head + moves.tail)

        def is_special(short: int) -> bool:
            if short < shortest:
                return True
            return bool(problem.extent.tail) and not (moves.holds_at(short) and payoffs.holds_at(short))

        short_horizons = range(1, 2 * problem.extent.margin)
        if horizon and horizon in short_horizons and is_special(horizon):
            return self._written_out(horizon)
        general = self._general(moves, payoffs, first, last)
        special = [] if horizon else filter(is_special, short_horizons)
        cases = [(_Formula(problem, n, self.joint)._written_out(n), sympy.Eq(nodes.T, n)) for n in special]
        return sympy.Piecewise(*cases, (general, True)) if cases else general

    def _move(self, process: Process, t: int) -> Shape:
        state = process.state(t)
        news = process.news(t) if self.joint else [vertex for vertex in state if process.is_new(vertex, t)]
        return Shape([process.actions(t), state, news, process.actions(t - 1), process.state(t - 1)])

    def _payoff(self, process: Process, t: int) -> Shape:
        reads = process.payments.reads(t)
        if not (self._pays(process, t) and (t == process.horizon or not self.joint)):
            return Shape([(), (), ()])
        detail = None
        if self.problem.reward and not self.joint and (payment := process.payments.after(t)):
            exists = (bool(process.timeline.select(term, payment.t)) for term in terms_in(payment.expression))
            detail = payment.expression, tuple(exists)
        return Shape([[v for v in reads if process.is_new(v, t + 1)], process.actions(t), process.state(t)], detail)

    def _pays(self, process: Process, t: int) -> bool:
        return self.joint or bool(process.payments.after(t) if self.problem.reward else process.payments.reads(t))

    def _written_out(self, horizon: int) -> sympy.Expr:
        process = self.problem.at(horizon)

        def terms(shape: Shape) -> list[list[Term]]:
            return [lift(self.problem.template, group, {"": 0}) for group in shape.groups]

        paying = [horizon] if self.joint else [k for k in range(1, horizon + 1) if self._pays(process, k)]
        _refuse_large(sum(paying))
        move = cache(lambda t: self._move_factors(terms(self._move(process, t)), t))
        return sympy.Add(
            *(
                self._term(process, k, k, terms(self._payoff(process, k)), [move(t) for t in range(1, k + 1)])
                for k in paying
            )
        )

    def _general(self, moves: Series, payoffs: Series, first: int, last: int) -> sympy.Expr:
        """The first and last decisions have terms of their own, and one sum over k covers the rest."""
        long, end = moves.long, self.horizon
        _refuse_large((first + last + 1) * (moves.head + moves.tail + 1))

        @cache
        def move(step: Step) -> sympy.Expr:
            return self._move_factors(moves.terms(step), self._index(step, nodes.t))

        def term(step: Step) -> sympy.Expr:
            sample, k = payoffs.sample(step), self._index(step, nodes.k)
            if not self._pays(long, sample) or (self.joint and step != Step("T", 0)):
                return sympy.S.Zero
            factors = [move(Step("", t)) for t in range(1, min(moves.head, sample) + 1)]
            ending = range(1 - moves.tail, step.offset + 1) if step.anchor == "T" else ()
            if sample > moves.head:
                limits = nodes.t, moves.head + 1, k - len(ending)
                factors.append(sympy.Product(move(moves.middle), limits) if move(moves.middle) != 1 else sympy.S.One)
            factors += (move(Step("T", offset)) for offset in ending)
            return self._term(long, sample, k, payoffs.terms(step), factors)

        special = [*(Step("", k) for k in range(1, first + 1)), *(Step("T", -n) for n in range(last))]
        middle = term(payoffs.middle)
        return sympy.Add(*map(term, special), sympy.Sum(middle, (nodes.k, first + 1, end - last)) if middle != 0 else 0)

    def _move_factors(self, groups: list[list[Term]], t: sympy.Expr) -> sympy.Expr:
        actions, state, news, last_actions, last_state = (self._variables(group, t) for group in groups)
        return Policy(actions, state) * Probability(news, last_actions + last_state)

    def _term(
        self, process: Process, sample: int, k: sympy.Expr, payoff: list[list[Term]], moves: list[sympy.Expr]
    ) -> sympy.Expr:
        """The expected reward after decision k, for which step `sample` of `process` stands."""
        news, actions, state = (self._variables(group, k) for group in payoff)
        factors = [*moves, Probability(news, actions + state)]
        if self.joint:
            return sympy.Mul(*factors)
        reward = self._reward(process, sample, k) if self.problem.reward else AnyReward(*news)
        weight = number(self.problem.template.model.discount) ** (k - 1)
        return weight * Marginal(sympy.Mul(reward, *factors), _outcomes(factors))

    def _reward(self, process: Process, sample: int, k: sympy.Expr) -> sympy.Expr:
        payment = process.payments.after(sample)
        assert payment
        t = sympy.S.Zero + k + payment.t - sample

        def variable(term: Term) -> sympy.Expr:
            return self._variables([term], t)[0] if process.timeline.select(term, payment.t) else sympy.S.Zero

        return to_sympy(payment.expression, variable, t)

    def _index(self, step: Step, t: sympy.Expr) -> sympy.Expr:
        return {"": sympy.S.Zero, "t": t, "T": self.horizon}[step.anchor] + step.offset

    def _variables(self, terms: Iterable[Term], t: sympy.Expr) -> list[sympy.Expr]:
        def variable(term: Term) -> sympy.Expr:
            if term.index is None:
                return nodes.at(term.name)
            first, last = (self._index(step, t) for step in term.index)
            return nodes.at(term.name, first) if first == last else Steps(nodes.at(term.name, 1).base, first, last)

        return list(map(variable, terms))


def _outcomes(factors: Iterable[sympy.Expr]) -> list[sympy.Expr]:
    """The variables that these factors, given in time order, are laws of. Consecutive steps merge into ranges."""
    unindexed: list[sympy.Expr] = []
    runs: dict[sympy.Basic, list[list[sympy.Expr]]] = {}
    for factor in factors:
        limits = factor.limits[0][1:] if isinstance(factor, sympy.Product) else (nodes.t, nodes.t)
        for law in sorted(factor.atoms(nodes.Conditional), key=sympy.default_sort_key):
            for outcome in law.outcomes:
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


def _refuse_large(factors: int) -> None:
    if factors > MAX_FACTORS:
        raise Error(
            f"this formula would have {factors:,} factors, and the limit is {MAX_FACTORS:,}",
            help="write the edges that repeat with `[t]`, so that they become one product",
        )
