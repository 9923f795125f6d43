"""The values of policies by Tian's reduction to the ID algorithm, one term of the reward at a time.

Within a subgroup W the value is E[R 1(W)] / P(W) under the policy. To put the formula for E[R] to the subgroup's own
episodes would be wrong wherever W is a collider.
"""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Final

import numpy as np
import sympy

from ...errors import Error
from ...expressions.labels import with_codes
from ...expressions.vocabulary import Vocabulary
from ...identification import answers
from ...identification.deciding.algebra import ConditionalLaw, Source
from ...identification.deciding.policies import PolicyQuery
from ...identification.deciding.regimes import Earning, Regime, UnidentifiedEarning
from ...identification.formulas.natural import NoFormula, require_formulas, written_mean
from ...identification.formulas.writing import write_value
from ...model.expressions import Expression, Number, Operation, Time, substitute, summands, terms_in, total
from ...model.mechanisms import Policy
from ...model.model import State
from ...model.readers import allowed_at_decision
from ...model.reward import Payment, Payments
from ...model.template import Template
from ...model.terms import Term, quoted
from ...simulation.networks import choice_of
from ...walks.search import Budget
from ..data.cohort import EmptyCohort
from ..data.sample import require_room
from ..inference.estimate import Interval
from ..report import Analysis, why_no_interval
from ..study import Estimand
from ..thresholds import MAX_FORMULA_TERMS
from .empirical import EmpiricalLaw
from .plug_in import LinearisedMean, PlugIn, Query, computing
from .reading import hiding_unlogged, law_for, require_start_of_formulas

_IDENTIFIED: Final = "the value is identified"


def has_formulas(estimand: Estimand) -> bool:
    template = hiding_unlogged(estimand.study, estimand.study.template)
    return _identified(template, estimand.policies or (), estimand.selecting, _vocabulary(estimand)) is not None


def by_formula(estimand: Estimand, over_time: bool, subgroup: Expression | None) -> Analysis:
    study = estimand.study
    template = hiding_unlogged(study, study.template)
    policies = estimand.policies or ()
    horizon = template.horizon
    assert horizon
    vocabulary = _vocabulary(estimand)
    values = _identified(template, policies, subgroup, vocabulary)
    assert values is not None
    if estimand.options.method == "regression":
        raise Error(f"{_IDENTIFIED}, though by no state, and regression needs one", help="leave out `by regression`")
    with computing(_IDENTIFIED):
        formulas = _formulas(values) or []
    require_start_of_formulas(
        study, template, lambda each: _formulas(_identified(each, policies, subgroup, vocabulary))
    )
    with computing(_IDENTIFIED + (" if no episode ends early" if study.endings else "")) as budget:
        if estimand.stretch:
            raise Error("its formula needs whole episodes, and only stretches of these were held out")
        law = law_for(study, template, formulas, budget, horizon, estimand.share)
    episodes = law.weight(subgroup) if isinstance(law, EmpiricalLaw) else None
    if episodes == 0:
        raise EmptyCohort("no episode meets this condition")
    steps = range(1, horizon + 1) if over_time else [horizon]
    evaluations = {}
    for value in values:
        with computing(_IDENTIFIED + (" if no table lacks a row" if value.policy.has_tables else "")) as budget:
            require_room(len(steps) * len(law) if isinstance(law, EmpiricalLaw) else 0)
            choice = choice_of(value.policy, value.timeline, law, logged_categories=vocabulary.categories)
            plug_in = PlugIn(law, budget, horizon, template.action_names, choice)
            evaluations[value.policy.name] = plug_in.evaluation(value.gains(plug_in, steps), estimand.options.limit)
            broken_at = value.breaks_allow(plug_in)
        if broken_at:
            message = f"the policy `{quoted(value.policy.name)}` breaks `allow` at decision {broken_at}"
            raise Error(message, help="let the policy choose another action there")
    notes = [*study.notes, *(reason.text for reason in estimand.reasons)]
    for name, evaluation in evaluations.items():
        notes += why_no_interval(f"the value of {name}", evaluation.curve[-1])
    return Analysis(evaluations, "formula", State("S"), horizon, episodes, notes, estimand.is_flattering)


def _vocabulary(estimand: Estimand) -> Vocabulary:
    study = estimand.study
    return Vocabulary(study.logs.categories) if study.logs else Vocabulary.inferred(study.template.model.mechanisms)


def _identified(
    template: Template, policies: Sequence[Policy], subgroup: Expression | None, vocabulary: Vocabulary
) -> list["_Value"] | None:
    try:
        with answers.limited() as budget:
            return [_Value(PolicyQuery(template, policy), subgroup, vocabulary, budget) for policy in policies]
    except (UnidentifiedEarning, NoFormula):
        return None


def _formulas(values: list["_Value"] | None) -> list[sympy.Expr] | None:
    return None if values is None else [formula for value in values for formula in value.means.values()]


class _Given(Payments):
    """Other payments than the reward's."""

    def __init__(self, like: Payments, payments: dict[int, Payment]) -> None:
        super().__init__(like.timeline, like.reward)
        self._given = payments

    def after(self, decision: int) -> Payment | None:
        return self._given.get(decision)


class _Value:
    """One policy's formulas. Raises `UnidentifiedEarning` or `NoFormula`."""

    def __init__(self, asked: PolicyQuery, subgroup: Expression | None, vocabulary: Vocabulary, budget: Budget) -> None:
        assert asked.policy
        assert asked.template.horizon
        self.policy = asked.policy
        self._process = process = asked.problem.at(asked.template.horizon)
        self.timeline = process.timeline
        self._choices = asked.choices(process)
        self._subgroup = subgroup and Operation("!=", (substitute(subgroup, _at_step_1), Number(0)))
        self._vocabulary = vocabulary
        self._budget = budget
        for shorter in asked.horizons_to_search()[:-1]:
            asked.regime(shorter, budget)  # A hedge there lasts, and is quicker to find.
        budget.spend(process.horizon * 100)
        paid = {k: payment for k in range(1, process.horizon + 1) if (payment := process.payments.after(k))}
        self._regime = self._regime_paying(paid)
        if asked.reads_natural:
            require_formulas(self._regime)

    @cached_property
    def means(self) -> dict[Earning, sympy.Expr]:
        if len(self._regime.earnings) > MAX_FORMULA_TERMS:
            message = f"its formula has {len(self._regime.earnings):,} terms, and the limit is {MAX_FORMULA_TERMS}"
            raise Error(message, help="choose a shorter `horizon`")
        return {earning: self._written(earning) for earning in self._regime.earnings}

    def gains(self, plug_in: PlugIn, steps: Sequence[int]) -> list[LinearisedMean]:
        gains = [LinearisedMean()] * len(steps)
        for earning, formula in self.means.items():
            # The chance of the subgroup comes from the same laws as the earning's mean.
            mass = partial(self._written, earning._replace(decision=1, expression=self._subgroup or Number(1)))
            query = Query(formula, mass, self._limits(plug_in, earning), is_partial=bool(self._subgroup))
            gains[bisect_left(steps, earning.decision)] += plug_in.mean(query)
        return gains

    def breaks_allow(self, plug_in: PlugIn) -> int | None:
        """The first decision of its own at which the logs show that the policy may take a forbidden action."""
        timeline = self.timeline
        if (allowed := allowed_at_decision(timeline.template)) is None:
            return None
        for k in range(1, timeline.horizon + 1):
            read = {vertex for term in terms_in(allowed) for vertex in timeline.select(term, k)}
            if read.intersection(timeline.actions(k), self._choices):
                try:
                    regime = self._regime_paying({1: Payment(Operation("not", (allowed,)), k)})
                    require_formulas(regime)
                except (UnidentifiedEarning, NoFormula):
                    continue
                chance = sympy.Add(*(written_mean(regime, earning) for earning in regime.earnings))
                if plug_in.at_least(chance) > 0:
                    return k
        return None

    def _regime_paying(self, payments: dict[int, Payment]) -> Regime:
        if subgroup := self._subgroup:
            payments = {
                k: Payment(total([Operation("*", (part, subgroup)) for part in summands(expression)]), t)
                for k, (expression, t) in payments.items()
            }
        payments = {k: Payment(with_codes(paid, self._vocabulary, False), t) for k, (paid, t) in payments.items()}
        for payment in payments.values():
            self._vocabulary.check(payment.expression, False, "the reward")
        return Regime(_Given(self._process.payments, payments), self._choices, self._budget)

    def _written(self, earning: Earning) -> sympy.Expr:
        return written_mean(self._regime, earning)

    def _limits(self, plug_in: PlugIn, earning: Earning) -> Interval:
        """What it can pay. A reward that is always 0, or always 1, is taken for an event that might have differed."""
        reads = ConditionalLaw(frozenset(), self._regime.diagram.renumbered(earning.reads), Source.REWARD)
        table = plug_in.table(write_value(self._regime, {earning: {reads: 1}}))
        if not len(amounts := table[np.isfinite(table)]):
            raise Error("the reward has no finite value on these logs")
        low, high = float(amounts.min()), float(amounts.max())
        return (0.0, 1.0) if {low, high} <= {0, 1} else (low, high)


def _at_step_1(leaf: Expression) -> Expression:
    if isinstance(leaf, Term) and leaf.moves:
        return leaf.whole.at_step(1)
    return Number(1) if isinstance(leaf, Time) else leaf
