"""Identifies the value of a policy by the first of these that works.

Theorem 1; the sharp conditions; a larger valid state; Robins' g-formula on the whole history; Tian's reduction to the
ID algorithm. The last is complete, so only it says no.
"""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import chain, islice
from typing import Final

from ..criteria.checks import Checker, Finding
from ..criteria.conditions import SHARP, THEOREM, forgets_rewards
from ..criteria.process import Problem
from ..errors import Error
from ..model.terms import quoted
from ..walks.search import Budget
from .answers import Form, Formula, Refutation, by_horizon, horizons_to_write, limited, positive
from .gaps import causal_order, shows_null
from .gformula import JointLaw, LoggedValue, PartialValue, ValueFormula, WeightedValue
from .influence import influence_function
from .natural import NaturalValue, split_value
from .policies import Plan
from .recursions import bellman_equations, theorem_7
from .regimes import Regime, UnidentifiedEarning
from .writing import write_events, write_value

_REACHED: Final = "wherever the policy takes that action in a state that it reaches"


def identify(plan: Plan, form: Form = "sum") -> Formula | Refutation:
    failed = None
    if plan.reads_natural:
        for by, problem in plan.natural_states():
            value = NaturalValue(problem, plan).build()
            return Formula(by, value, (overlap(problem, _REACHED),), plan.template.horizon, state=problem.state)
    elif plan.policy and plan.policy.has_tables and form != "influence" and (filled := _filling_in(plan, form)):
        return filled
    elif plan.sets_everything:
        checker = Checker(plan.problem)
        for by, problem, finding in _states(plan, checker):
            if finding.holds:
                answer = _through_state(plan, by, problem, form, checker)
                return replace(answer, scope=finding.scope, complete=finding.complete, failed=failed)
            failed = finding
    elif partial := _leaving_some(plan):
        return partial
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
    is_enough = plan.required == plan.problem.state or not plan.terminal
    if is_enough and (theorem := checker.criteria(THEOREM)).holds and theorem.complete:
        yield "theorem", plan.problem, theorem
    sharp = checker.criteria(SHARP)
    own = [("sharp", plan.problem, sharp)] if is_enough or not sharp.holds else []
    yield from own if sharp.complete else ()
    for by, problem in plan.larger_states():
        yield by, problem, Finding(plan.template.horizon)
    yield from own


def _through_state(plan: Plan, by: str, problem: Problem, form: Form, checker: Checker) -> Formula:
    is_own = problem is plan.problem
    form = "sum" if form in ("recursion", "influence") and plan.terminal else form
    is_joint = is_own and not plan.terminal and _screens_off_rewards(checker)
    match form:
        case "sum":
            expr = ValueFormula(problem, plan).build()
        case "weights":
            expr = WeightedValue(problem, plan).build()
        case "bellman":
            expr = bellman_equations(problem, plan)
        case "recursion":
            expr = theorem_7(problem, plan, with_rewards=is_joint)
        case "influence":
            expr = influence_function(problem, plan)
    positivity = "each P in a weight is above 0 wherever its g is" if form == "weights" else overlap(problem, _REACHED)
    return Formula(
        by,
        expr,
        (positivity,),
        plan.template.horizon,
        form=form,
        joint=JointLaw(problem, plan).build() if is_joint and form == "sum" else None,
        is_joint=is_joint,
        is_efficient=_screens_off_rewards(checker if is_own else Checker(problem)) if form == "influence" else None,
        state=None if is_own and plan.policy is None else problem.state,
    )


def _screens_off_rewards(checker: Checker) -> bool:
    finding = checker.condition(forgets_rewards)
    return finding.holds and finding.complete


def _filling_in(plan: Plan, form: Form) -> Formula | None:
    """The formula of a policy whose tables may lack rows."""
    if not (order := causal_order(plan)):
        return None
    checker = Checker(plan.problem)
    valid = ((by, problem) for by, problem, finding in _states(plan, checker) if finding.holds and finding.complete)
    for by, problem in chain(islice(valid, 1), _habitual_states(plan)):
        if shows_null(plan, problem, order):
            filling = copy(plan)
            filling.fills_in = order
            return _through_state(filling, by, problem, form, checker)
    return None


def _leaving_some(plan: Plan) -> Formula | None:
    """The ID algorithm writes shorter formulas, but for one horizon, and its work grows with the square of that."""
    horizon, policy = plan.template.horizon, plan.policy
    assert policy
    if horizon and horizon <= 10 * plan.problem.extent.margin and not plan.terminal:
        return None
    if not policy.rules:
        return Formula("logs", LoggedValue(plan.problem, plan).build(), (), horizon)
    if not (order := causal_order(plan)):
        return None

    def candidates() -> Iterator[tuple[str, Problem]]:
        yield from _habitual_states(plan)
        # An action that is left alone may be confounded, and then no state passes `check sharp`.
        if history := plan.history(["nested"]):
            yield "history", history

    for by, problem in candidates():
        if shows_null(plan, problem, order, with_gaps=False):
            expr = PartialValue(problem, plan, order).build()
            return Formula(by, expr, (overlap(problem, _REACHED),), horizon, state=problem.state)
    return None


def _habitual_states(plan: Plan) -> Iterator[tuple[str, Problem]]:
    # A cause of the actions may come too late at some steps, and then no state can hold it.
    with suppress(Error):
        plan = plan.with_habits()
    yield from plan.larger_states()


def _by_tian(plan: Plan, budget: Budget) -> Formula:
    regimes = {horizon: plan.regime(horizon, budget) for horizon in plan.horizons_to_search()}
    if plan.terminal:
        raise Error(
            "no state gives a formula here, and the ID algorithm does not allow for `terminal`",
            help="declare a `horizon`"
            if not (plan.sets_everything or plan.template.horizon)
            else "write the ending into the graph, as a variable that stays set and makes later rewards 0",
        )
    value_of = split_value if plan.reads_natural else _value
    if plan.template.horizon:
        return value_of(regimes[plan.template.horizon])
    values = {horizon: value_of(regimes[horizon]) for horizon in horizons_to_write(plan.problem.extent)}
    expr = by_horizon({horizon: value.expr for horizon, value in values.items()})
    conditions = dict.fromkeys(condition for value in values.values() for condition in value.positivity)
    return Formula("id", expr, tuple(conditions), max(values), complete=False, searched=max(regimes))


def _value(regime: Regime) -> Formula:
    means = {earning: regime.formula(earning) for earning in regime.earnings}
    conditions = (text for event in write_events(regime.diagram, means.values()) for text in positive(event))
    return Formula("id", write_value(regime, means), tuple(conditions), regime.timeline.horizon)
