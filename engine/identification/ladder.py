"""Identifies the value of a policy by the first of these that works.

Theorem 1; the sharp conditions; a larger valid state; Robins' g-formula on the whole history; the ID algorithm on
one step's kernel; Tian's reduction to the ID algorithm at one horizon. The last is complete, so only it says no.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import chain, islice
from typing import Final

from ..criteria.checks import Checker, Finding
from ..criteria.conditions import SHARP, THEOREM, forgets_rewards
from ..criteria.judge import Judge
from ..criteria.process import Problem
from ..errors import Error
from ..model.terms import quoted
from ..walks.search import Budget
from .answers import Form, Formula, Refutation, by_horizon, horizons_to_write, limited, positive
from .deciding.gaps import causal_order, shows_null
from .deciding.policies import PolicyQuery
from .deciding.regimes import Regime, UnidentifiedEarning
from .formulas.gformula import JointLaw, LoggedValue, PartialValue, ValueFormula, WeightedValue
from .formulas.influence import influence_function
from .formulas.natural import NaturalValue, split_value
from .formulas.recursions import bellman_equations, theorem_7
from .formulas.writing import write_events, write_value
from .kernels.forms import KernelWeights, has_local_weights, kernel_influence
from .kernels.states import front_doors

_REACHED: Final = "wherever the policy takes that action in a state that it reaches"
_MEDIATED: Final = "in each such state, every action that the logs take has a chance beside each value of the mediators"


def identify(query: PolicyQuery, form: Form = "sum") -> Formula | Refutation:
    failed = None
    if query.reads_natural:
        for by, problem in query.natural_states():
            value = NaturalValue(problem, query).build()
            return Formula(by, value, _positivity(query, problem), query.template.horizon, state=problem.state)
    elif query.policy and query.policy.has_tables and form != "influence" and (filled := _filling_in(query, form)):
        return filled
    elif query.sets_everything:
        checker = query.judge(query.problem)
        for by, problem, finding in _states(query, checker):
            if finding.holds:
                answer = _through_state(query, by, problem, form, checker)
                return replace(answer, scope=finding.scope, complete=finding.complete, failed=failed)
            failed = finding
        if stepwise := _through_kernel(query, form):
            return replace(stepwise, failed=failed)
    elif partial := _leaving_some(query):
        return partial
    with limited() as budget:
        try:
            return replace(_by_tian(query, budget), failed=failed)
        except UnidentifiedEarning as failure:
            outcomes = tuple(str(query.template.vertex(vertex)) for vertex in sorted(failure.earning.reads))
            return Refutation(failure.hedge, failure.horizon, outcomes, failed=failed)


def overlap(problem: Problem, when: str) -> str:
    """The paper's Assumption 5, as far as a formula needs it."""
    template = problem.template
    actions = ", ".join(quoted(template.names[a]) + "[t]" * template.is_indexed(a) for a in template.actions)
    return f"P({actions} | {quoted(problem.state.name)}[t]) > 0 {when}"


def _positivity(query: PolicyQuery, problem: Problem) -> tuple[str, ...]:
    stays = f"P({query.events.lost}[t+1] = 0) > 0 given each state, action and interim value that the policy reaches"
    return (overlap(problem, _REACHED), *[stays] * query.loses)


def _states(query: PolicyQuery, checker: Judge) -> Iterator[tuple[str, Problem, Finding]]:
    """Each rung that rests on a state. One that is proved for only some horizons comes after the rest."""
    if (theorem := checker.meets(THEOREM)).holds and theorem.complete:
        yield "theorem", query.problem, theorem
    sharp = checker.meets(SHARP)
    own = [("sharp", query.problem, sharp)]
    yield from own if sharp.complete else ()
    for by, problem in query.larger_states():
        yield by, problem, Finding(query.template.horizon)
    yield from own


def _through_state(query: PolicyQuery, by: str, problem: Problem, form: Form, checker: Checker) -> Formula:
    is_own = problem is query.problem
    if (form in ("recursion", "influence") and query.endings) or (form == "weights" and query.loses):
        form = "sum"
    is_joint = is_own and not query.endings and _screens_off_rewards(checker)
    match form:
        case "sum":
            expr = ValueFormula(problem, query).build()
        case "weights":
            expr = WeightedValue(problem, query).build()
        case "bellman":
            expr = bellman_equations(problem, query)
        case "recursion":
            expr = theorem_7(problem, query, with_rewards=is_joint)
        case "influence":
            expr = influence_function(problem, query)
    weighable = ("each P in a weight is above 0 wherever its g is",)
    return Formula(
        by,
        expr,
        weighable if form == "weights" else _positivity(query, problem),
        query.template.horizon,
        form=form,
        joint=JointLaw(problem, query).build() if is_joint and form == "sum" else None,
        is_joint=is_joint,
        is_efficient=_screens_off_rewards(checker if is_own else Checker(problem)) if form == "influence" else None,
        state=None if is_own and query.policy is None else problem.state,
    )


def _through_kernel(query: PolicyQuery, form: Form) -> Formula | None:
    """With one decision there is nothing to repeat, and the whole graph may give a shorter sum."""
    if query.endings or (query.template.horizon == 1 and form == "sum"):
        return None
    for problem, door in front_doors(query):
        behind = copy(query)
        behind.front_door = door
        form = "sum" if form == "weights" and not has_local_weights(problem, behind) else form
        match form:
            case "sum":
                expr = ValueFormula(problem, behind).build()
            case "weights":
                expr = KernelWeights(problem, behind).build()
            case "bellman":
                expr = bellman_equations(problem, behind)
            case "recursion":
                expr = theorem_7(problem, behind, with_rewards=False)
            case "influence":
                expr = kernel_influence(problem, behind)
        positivity = overlap(problem, _REACHED), _MEDIATED + " and each outcome" * (form in ("weights", "influence"))
        state = None if problem is query.problem and query.policy is None else problem.state
        return Formula("id", expr, positivity, query.template.horizon, form=form, state=state, front_door=door)
    return None


def _screens_off_rewards(checker: Checker) -> bool:
    finding = checker.condition(forgets_rewards)
    return finding.holds and finding.complete


def _filling_in(query: PolicyQuery, form: Form) -> Formula | None:
    """The formula of a policy whose tables may lack rows."""
    if not (order := causal_order(query)):
        return None
    checker = query.judge(query.problem)
    valid = ((by, problem) for by, problem, finding in _states(query, checker) if finding.holds and finding.complete)
    for by, problem in chain(islice(valid, 1), _states_with_causes(query)):
        if _serves_null(query, problem, order, with_gaps=True):
            filling = copy(query)
            filling.fills_in = order
            return _through_state(filling, by, problem, form, checker)
    return None


def _leaving_some(query: PolicyQuery) -> Formula | None:
    """The ID algorithm writes shorter formulas, but for one horizon, and its work grows with the square of that."""
    horizon, policy = query.template.horizon, query.policy
    assert policy
    if horizon and horizon <= 10 * query.problem.extent.margin and not query.endings:
        return None
    if not (policy.rules or query.loses):
        return Formula("logs", LoggedValue(query.problem, query).build(), (), horizon)
    if not (order := causal_order(query)):
        return None

    def candidates() -> Iterator[tuple[str, Problem]]:
        yield from _states_with_causes(query)
        if query.loses:
            yield from query.larger_states("natural")
        # An action that is left alone may be confounded, and then no state passes `check sharp`.
        if history := query.history(["nested"]):
            yield "history", history

    for by, problem in candidates():
        if _serves_null(query, problem, order, with_gaps=False):
            expr = PartialValue(problem, query, order).build()
            return Formula(by, expr, _positivity(query, problem), horizon, state=problem.state)
    return None


def _serves_null(query: PolicyQuery, problem: Problem, order: Sequence[str], with_gaps: bool) -> bool:
    """Whether a state gives the law of the actions that are left alone. Those in view lend theirs to the lost."""
    judge = query.judge(problem)
    if query.loses and not ((loan := judge.loan(True, False)[0]).holds and loan.complete):
        return False
    # The logs' own policy needs no causal claim: its law is carried forward as it was logged.
    return not (query.policy and query.policy.rules) or shows_null(query, judge.problem, order, with_gaps)


def _states_with_causes(query: PolicyQuery) -> Iterator[tuple[str, Problem]]:
    # A cause of the actions may come too late at some steps, and then no state can hold it.
    with suppress(Error):
        query = query.with_causes_of_actions()
    yield from query.larger_states()


def _by_tian(query: PolicyQuery, budget: Budget) -> Formula:
    regimes = {horizon: query.regime(horizon, budget) for horizon in query.horizons_to_search()}
    if query.endings:
        raise _no_state(query)
    value_of = split_value if query.reads_natural else _value
    if query.template.horizon:
        return value_of(regimes[query.template.horizon])
    values = {horizon: value_of(regimes[horizon]) for horizon in horizons_to_write(query.problem.extent)}
    expr = by_horizon({horizon: value.expr for horizon, value in values.items()})
    conditions = dict.fromkeys(condition for value in values.values() for condition in value.positivity)
    return Formula("id", expr, tuple(conditions), max(values), complete=False, searched=max(regimes))


def _no_state(query: PolicyQuery) -> Error:
    needs_null = not query.sets_everything or query.reads_natural
    if query.loses and (failure := query.judge(query.problem).loan(needs_null, False)[0].failure):
        path = f"open path: {failure.path}" if failure.path.arrows else f"it reads {failure.path}, which is needed"
        return Error(
            f"`censored` is linked to what it hides ({path}), and no larger state gives a formula",
            help="log what would block that path; `find state` says more",
        )
    kind = "terminal" if query.ends else "censored"
    fix = "write the ending into the graph, as a variable that stays set and makes later rewards 0"
    return Error(
        f"no state gives a formula here, and the ID algorithm does not allow for `{kind}`",
        help=fix if query.ends else "`censored none` gives the formula for logs that lose nobody",
    )


def _value(regime: Regime) -> Formula:
    means = {earning: regime.formula(earning) for earning in regime.earnings}
    conditions = (text for event in write_events(regime.diagram, means.values()) for text in positive(event))
    return Formula("id", write_value(regime, means), tuple(conditions), regime.timeline.horizon)
