"""The values of policies by Tian's reduction to the ID algorithm, one term of the reward at a time.

Within a subgroup W the value is E[R 1(W)] / P(W) under the policy. To put the formula for E[R] to the subgroup's own
episodes would be wrong wherever W is a collider.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import accumulate

import numpy as np
import sympy

from ...errors import Error
from ...identification import answers, nodes
from ...identification.algebra import Law, Source
from ...identification.policies import Plan
from ...identification.regimes import Earning, Regime, UnidentifiedEarning
from ...identification.writing import write_value
from ...model.expressions import Expression, Number, Operation, Time, substitute, summands, terms_in, total
from ...model.mechanisms import Policy
from ...model.model import State
from ...model.readers import allowed_at_decision
from ...model.reward import Payment, Payments
from ...model.template import Template
from ...model.terms import Term, quoted
from ...simulation.networks import choice_of
from ...walks.search import Budget
from ..cohort import EmptyCohort
from ..design import Question
from ..estimate import Interval
from ..report import Analysis, Evaluation
from ..sample import require_room
from ..thresholds import MAX_CURVE_STEPS
from .empirical import EmpiricalLaw
from .plug_in import Linearised, MissingCells, PlugIn, computing
from .reading import as_logged, law_for, require_start

_IDENTIFIED = "the value is identified, though by no state"


def by_formula(question: Question, over_time: bool) -> Analysis | None:
    """None if some policy's value is not identified."""
    study, subgroup = question.study, question.subgroup
    template, policies = as_logged(study, study.template), question.policies or ()
    horizon = template.horizon
    assert horizon
    if over_time and horizon > MAX_CURVE_STEPS:
        raise Error(f"a curve can have at most {MAX_CURVE_STEPS:,} steps", help="choose a shorter `horizon`")
    if (values := _identified(template, policies, subgroup)) is None:
        return None
    if question.options.method == "regression":
        raise Error(f"{_IDENTIFIED}, and regression needs one", help="leave out `by regression`")
    require_start(study, template, lambda each: _formulas(_identified(each, policies, subgroup)))
    with computing(_IDENTIFIED + " if no episode ends early" * bool(study.endings)) as budget:
        if question.stretch:
            raise Error("its formula needs whole episodes, and only stretches of these were held out")
        law = law_for(study, template, _formulas(values) or (), budget, horizon, question.share)
    episodes = law.weight(subgroup) if isinstance(law, EmpiricalLaw) else None
    if episodes == 0:
        raise EmptyCohort("no episode meets this condition")
    steps = range(1, horizon + 1) if over_time else [horizon]
    evaluations = {}
    for value in values:
        with computing(_IDENTIFIED) as budget:
            require_room(len(steps) * len(law) if isinstance(law, EmpiricalLaw) else 0)
            plug_in = PlugIn(law, budget, {nodes.T: horizon}, choice_of(value.policy, value.timeline, law))
            evaluations[value.policy.name] = value.evaluation(plug_in, steps, question.options.limit + 1)
            broken_at = value.breaks_allow(plug_in)
        if broken_at:
            message = f"the policy `{quoted(value.policy.name)}` breaks `allow` at decision {broken_at}"
            raise Error(message, help="let the policy choose another action there")
    return Analysis(evaluations, "formula", State("S"), horizon, episodes, [])


def _identified(template: Template, policies: Sequence[Policy], subgroup: Expression | None) -> list["_Value"] | None:
    try:
        with answers.limited() as budget:
            return [_Value(Plan(template, policy), subgroup, budget) for policy in policies]
    except UnidentifiedEarning:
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
    """One policy's formulas. Raises `UnidentifiedEarning`."""

    def __init__(self, plan: Plan, subgroup: Expression | None, budget: Budget) -> None:
        assert plan.policy
        assert plan.template.horizon
        self.policy = plan.policy
        self._process = process = plan.problem.at(plan.template.horizon)
        self.timeline = process.timeline
        self._choices = plan.choices(process)
        self._subgroup = subgroup and Operation("!=", (substitute(subgroup, _at_step_1), Number(0)))
        self._budget = budget
        for shorter in plan.horizons_to_search()[:-1]:
            plan.regime(shorter, budget)  # A hedge there lasts, and is quicker to find.
        budget.spend(process.horizon * 100)
        paid = {k: payment for k in range(1, process.horizon + 1) if (payment := process.payments.after(k))}
        self._regime = self._regime_paying(paid)
        self._products = {earning: self._regime.formula(earning) for earning in self._regime.earnings}
        self.means = {earning: write_value(self._regime, {earning: mean}) for earning, mean in self._products.items()}

    def evaluation(self, plug_in: PlugIn, steps: Sequence[int], limit: int) -> Evaluation:
        nothing = plug_in.linearised(sympy.S.Zero)
        gains, spans, lacking = [nothing] * len(steps), np.zeros((len(steps), 2)), []
        for earning, formula in self.means.items():
            mean = plug_in.linearised(formula)
            if self._subgroup:
                mean = mean.over(plug_in.linearised(self._mass(earning)))
            if np.isnan(mean.value):
                lacking.append(earning)
            position = int(np.searchsorted(steps, earning.decision))
            gains[position] = gains[position].plus(mean)
            spans[position] += self._span(plug_in, earning)
        limits = [(low, high) for low, high in spans.cumsum(axis=0).tolist()]
        cells = self._missing_cells(plug_in, lacking) if lacking else None
        curve = plug_in.estimates(list(accumulate(gains, Linearised.plus)), limits, cells.chance if cells else 0.0)
        return Evaluation(curve, {"plug-in": curve[-1]}, cells.named(limit) if cells else [])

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
                except UnidentifiedEarning:
                    continue
                chance = write_value(regime, {earning: regime.formula(earning) for earning in regime.earnings})
                if plug_in.linearised(chance).value > 0:
                    return k
        return None

    def _regime_paying(self, payments: dict[int, Payment]) -> Regime:
        if subgroup := self._subgroup:
            payments = {
                k: Payment(total([Operation("*", (part, subgroup)) for part in summands(expression)]), t)
                for k, (expression, t) in payments.items()
            }
        return Regime(_Given(self._process.payments, payments), self._choices, self._budget)

    def _mass(self, earning: Earning) -> sympy.Expr:
        """The chance of the subgroup, by the same laws as the earning's mean."""
        one = earning._replace(decision=1, expression=self._subgroup or Number(1))
        return write_value(self._regime, {one: self._products[earning]})

    def _span(self, plug_in: PlugIn, earning: Earning) -> Interval:
        """What it can pay. A reward that is always 0, or always 1, is taken for an event that might have differed."""
        reads = Law(frozenset(), self._regime.diagram.renumbered(earning.reads), Source.REWARD)
        table = plug_in.value(write_value(self._regime, {earning: {reads: 1}}), plug_in.steps, {}).array
        low, high = float(np.nanmin(table)), float(np.nanmax(table))
        return (0.0, 1.0) if {low, high} <= {0, 1} else (low, high)

    def _missing_cells(self, plug_in: PlugIn, lacking: Sequence[Earning]) -> MissingCells:
        template = self.timeline.template
        actions = [template.names[action] for action in template.actions]
        found = (plug_in.missing_cells(self._mass(earning), actions) for earning in lacking)
        cells = reduce(MissingCells.joined, found)
        if not cells.chance:
            raise Error("the reward has no finite value for some of the logged values of its variables")
        share = plug_in.sample.weight(self._subgroup) / plug_in.sample.weight(None) if plug_in.sample else 1.0
        return cells._replace(chances={given: chances / share for given, chances in cells.chances.items()})


def _at_step_1(leaf: Expression) -> Expression:
    if isinstance(leaf, Term) and leaf.moves:
        return replace(Term.at(leaf.name, "", 1 + leaf.offsets()[0]), place=leaf.place)
    return Number(1) if isinstance(leaf, Time) else leaf
