"""Identifies the value of a policy by the first of these that works.

Theorem 1; the sharp conditions; a larger valid state; Robins' g-formula on the whole history; Tian's reduction to the
ID algorithm. The last is complete, so only it says no.
"""

from collections.abc import Iterator
from dataclasses import replace

from ..criteria.checks import Checker, Finding
from ..criteria.conditions import SHARP, THEOREM, forgets_rewards
from ..criteria.process import Problem
from ..model.terms import quoted
from ..walks.search import Budget
from .answers import Form, Formula, Refutation, by_horizon, horizons_to_write, limited, positive
from .gformula import JointLaw, Value, WeightedValue
from .policies import Plan
from .recursions import bellman_equations, theorem_7
from .regimes import Regime, UnidentifiedEarning
from .writing import write_events, write_value


def identify(plan: Plan, form: Form = "sum") -> Formula | Refutation:
    failed = None
    if plan.sets_everything:
        checker = Checker(plan.problem)
        for by, problem, finding in _states(plan, checker):
            if finding.holds:
                answer = _through_state(plan, by, problem, form, checker)
                return replace(answer, scope=finding.scope, complete=finding.complete, failed=failed)
            failed = finding
    with limited() as budget:
        try:
            return replace(_by_tian(plan, budget), failed=failed)
        except UnidentifiedEarning as failure:
            outcomes = tuple(str(plan.template.vertex(vertex)) for vertex in sorted(failure.earning.reads))
            return Refutation(failure.hedge, failure.horizon, outcomes, failed=failed)


def overlap(problem: Problem, when: str) -> str:
    """The paper's Assumption 5, as far as a formula needs it."""
    template = problem.template
    actions = ", ".join(quoted(template.names[a]) + "[t]" * template.is_indexed(a) for a in template.actions)
    return f"P({actions} | {quoted(problem.state.name)}[t]) > 0 {when}"


def _states(plan: Plan, checker: Checker) -> Iterator[tuple[str, Problem, Finding]]:
    """Each rung that rests on a state. One that is proved for only some horizons comes after the rest."""
    if (theorem := checker.criteria(THEOREM)).holds and theorem.complete:
        yield "theorem", plan.problem, theorem
    if (sharp := checker.criteria(SHARP)).complete:
        yield "sharp", plan.problem, sharp
    for by, problem in plan.larger_states():
        yield by, problem, Finding(plan.template.horizon)
    yield "sharp", plan.problem, sharp


def _through_state(plan: Plan, by: str, problem: Problem, form: Form, checker: Checker) -> Formula:
    reader, is_own = plan.problem, problem is plan.problem
    is_joint = is_own and (finding := checker.condition(forgets_rewards)).holds and finding.complete
    match form:
        case "sum":
            expr = Value(problem, reader).build()
        case "weights":
            expr = WeightedValue(problem, reader).build()
        case "bellman":
            expr = bellman_equations(problem, reader)
        case "recursion":
            expr = theorem_7(problem, reader, with_rewards=is_joint)
    if form == "weights":
        positivity = "each P in a weight is above 0 wherever its g is"
    else:
        positivity = overlap(problem, "wherever the policy takes that action in a state that it reaches")
    return Formula(
        by,
        expr,
        (positivity,),
        plan.template.horizon,
        form=form,
        joint=JointLaw(problem, reader).build() if is_joint and form == "sum" else None,
        is_joint=is_joint,
        state=None if is_own and plan.policy is None else problem.state,
    )


def _by_tian(plan: Plan, budget: Budget) -> Formula:
    regimes = {horizon: plan.regime(horizon, budget) for horizon in plan.horizons_to_search()}
    if plan.template.horizon:
        return _value(regimes[plan.template.horizon])
    values = {horizon: _value(regimes[horizon]) for horizon in horizons_to_write(plan.problem.extent)}
    expr = by_horizon({horizon: value.expr for horizon, value in values.items()})
    conditions = dict.fromkeys(condition for value in values.values() for condition in value.positivity)
    return Formula("id", expr, tuple(conditions), max(values), complete=False, searched=max(regimes))


def _value(regime: Regime) -> Formula:
    means = {earning: regime.formula(earning) for earning in regime.earnings}
    conditions = (text for event in write_events(regime.diagram, means.values()) for text in positive(event))
    return Formula("id", write_value(regime, means), tuple(conditions), regime.timeline.horizon)
