"""From a design to a plan: reads one cohort's rows, and chooses between tables and regression."""

from dataclasses import replace

from ...errors import Error
from ...logs.followup import require_columns
from ...model.expressions import Expression
from ...model.terms import quoted
from ..data.nodes import Nodes
from ..data.propensities import require_chances_of_the_actions_taken
from ..data.rewards import reward_ranges
from ..study import NuisanceMethod, Reason
from ..targets.targets import Targets
from .method import is_off_the_grid, regression_obstacle, require_recurring_actions, shortfall_of_tables
from .plan import Design, Plan
from .reading import Rows, listed, tabulated
from .reasons import sample_reasons
from .summary import continuous_among


def plan_for(design: Design, subgroup: Expression | None) -> Plan:
    asked = design.estimand.options.method
    if name := continuous_variable(design):
        if asked == "tables":
            message = f"`{quoted(name)}` is continuous, and tables need states and actions that recur"
            raise Error(message, help="leave out `by tables`, or group it into levels in the logs")
        return _by_regression(design, subgroup, f"{quoted(name)} is continuous")
    if asked == "regression" and not design.is_mean:
        return _by_regression(design, subgroup, "it was asked for")

    rows = tabulated(design, subgroup)
    tables = _plan(design, rows, "tables", "tables are used, since the states recur")
    may_regress = rows.sample and not (asked or design.is_mean or regression_obstacle(design, rows.sample))
    if may_regress and (shortfall := shortfall_of_tables(tables)):
        return _by_regression(design, subgroup, shortfall)
    require_recurring_actions(tables)
    return tables


def _by_regression(design: Design, subgroup: Expression | None, why: str) -> Plan:
    if obstacle := regression_obstacle(design, None):
        raise obstacle
    sample = listed(design, subgroup)
    if obstacle := regression_obstacle(design, sample):
        raise obstacle

    def planned(is_quantity: bool) -> Plan:
        nodes = Nodes(sample.stages, sample.tallies, False, is_quantity, design.categorical, design.numeric)
        return _plan(design, Rows(sample, nodes), "regression", f"regression is used, since {why}")

    plan = planned(is_quantity=False)
    plan = planned(is_quantity=True) if is_off_the_grid(plan) else plan
    require_recurring_actions(plan)
    return plan


def continuous_variable(design: Design) -> str | None:
    """One that rules out tables."""
    if not (logs := design.study.logs):
        return None
    names = {term.name for term in design.adjustment.state.terms}.union(*design.adjustment.interims)
    names.update(() if design.is_mean else design.template.action_names)
    require_columns(logs, names)
    names -= design.categorical
    return continuous_among(logs, names) if names else None


def _plan(design: Design, rows: Rows, method: NuisanceMethod, why: str) -> Plan:
    sample, nodes = rows
    require_chances_of_the_actions_taken(nodes)
    reasons = (*design.reasons, *(sample_reasons(sample, sample.census) if sample else ()), Reason("method", why))
    return Plan(
        **vars(replace(design, reasons=reasons)),
        method=method,
        sample=sample,
        nodes=nodes,
        ranges=reward_ranges(nodes.stages, nodes.tallies, design.study.may_end_early),
        targets={
            policy.name: Targets(policy, design.stages, nodes, design.vocabulary, design.sees_null(policy))
            for policy in design.policies
        },
    )
