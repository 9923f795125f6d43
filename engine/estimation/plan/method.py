"""Whether states recur often enough for tables, and actions often enough for any estimate."""

from collections.abc import Iterator
from itertools import chain
from typing import Final

import numpy as np

from ...arrays import Array, grouped, positions
from ...errors import Error
from ...model.terms import quoted
from .. import thresholds
from ..data.codes import zigzags
from ..data.nodes import Node
from ..data.options import has_fractions, is_continuous
from ..data.sample import Sample, too_large
from ..targets.target import Target
from ..thresholds import FEW_STATES, MANY_LEVELS, RARE_STATE
from .plan import Design, Plan

_INTO_LEVELS: Final = "group it into a few levels in the logs, and make those the action"


def shortfall_of_tables(plan: Plan) -> str | None:
    """Why they will not do."""
    nodes = plan.nodes
    needs_tables = any(policy.has_tables for policy in plan.policies) or _has_too_many_actions(plan)
    if _continuous_action(plan):
        return "the action hardly ever repeats"
    if not needs_tables and (_are_tables_thin(plan) or _has_thin_range(plan)):
        return "many decisions lie in cells that the logs rarely show"
    if is_off_the_grid(plan):
        return "a policy chooses values between the logged ones"
    if needs_tables:
        return None
    if plan.predictors and any(_is_split_too_finely(plan, node) for node in chain.from_iterable(nodes.by_stage)):
        return "the predictors split the tables too finely"
    has_measurement = any(any(_measurements(plan, node)) for node in chain.from_iterable(nodes.by_stage))
    if has_measurement and any(_is_lacking(node, target).any() for _, node, target in _decisions(plan)):
        return "the tables lack some values of a measurement"
    if _lacks_cells_by_chance(plan):
        return "the tables would give no value, for want of cells that are missing only by chance"
    return None


def regression_obstacle(design: Design, sample: Sample | None) -> Error | None:
    """With no sample, only what is known before the logs are read."""
    if design.stages.horizon > (most := thresholds.MAX_REGRESSION_STEPS):
        return Error(f"regression can follow at most {most:,} decisions", help=f"write `horizon {most}`, or less")
    if sample and max(sample.pieces, sample.episodes) < (fewest := thresholds.FEWEST_FOR_REGRESSION):
        message = f"regression needs at least {fewest} episodes, and has {sample.pieces}"
        return Error(message, help="log more; or add `by tables`, if the states recur")
    return too_large() if sample and sample.numbers > thresholds.MAX_NUMBERS else None


def require_recurring_actions(plan: Plan) -> None:
    """Only actions that are quantities may have values that do not recur, and only under regression."""
    is_regression = plan.method == "regression"
    decisions = [node for node in plan.nodes.decisions if node.options.actions]
    for options in dict.fromkeys(node.options for node in decisions):
        own = [node for node in decisions if node.options is options]
        if options.is_continuum:
            if plan.requirements.for_bounds:
                raise continuous_under_bounds(_continuous_among(plan, own) or options.actions[0].name)
            if any(node.tally.rows.propensities is not None for node in own):
                raise Error("`propensity` gives chances, and a continuous action has none", help="leave it out")
        elif continuous := _continuous_among(plan, own):
            message = f"the action `{quoted(continuous)}` is continuous, and tables need actions that recur"
            raise Error(message, help=_INTO_LEVELS)
        elif is_regression and options.size > (most := thresholds.MAX_REGRESSION_ACTIONS):
            raise Error(
                f"regression can tell at most {most:,} actions apart, and the logs have {options.size:,}",
                help="group them into fewer levels in the logs, and make those the action",
            )


def is_off_the_grid(plan: Plan) -> bool:
    """Whether a policy computes values that a number with many levels never takes. Nobody computes with codes."""

    def has_many_levels(node: Node) -> bool:
        options = node.options
        is_number = len(options.actions) == 1 and options.actions[0].name not in plan.categorical
        return is_number and options.size > MANY_LEVELS and not options.is_continuum

    for reads_natural, node, target in _decisions(plan) if any(map(has_many_levels, plan.nodes.decisions)) else ():
        if has_many_levels(node):
            unlogged = target.actions[0][(target.option < 0) & np.isfinite(target.actions[0])]
            is_declared = node.options.actions[0].name in plan.numeric
            if len(unlogged) and (is_declared or reads_natural or has_fractions(unlogged)):
                return True
    return False


def continuous_under_bounds(action: str) -> Error:
    return Error(f"bounds rest on the chance of each action, and `{quoted(action)}` is continuous", help=_INTO_LEVELS)


def _continuous_action(plan: Plan) -> bool:
    decisions = list(plan.nodes.decisions)
    kinds = {node.options for node in decisions}
    return any(_continuous_among(plan, [node for node in decisions if node.options is kind]) for kind in kinds)


def _continuous_among(plan: Plan, decisions: list[Node]) -> str | None:
    """An action whose values hardly ever repeat, at decisions that share their options."""
    options, count = decisions[0].options, sum(node.counts.sum() for node in decisions)
    pairs = zip(options.actions, options.columns, strict=True)
    continuous = (action.name for action, column in pairs if is_continuous(column, count))
    return next((name for name in continuous if name not in plan.categorical), None)


def _decisions(plan: Plan) -> Iterator[tuple[bool, Node, Target]]:
    """What each policy with rules does at each node, and whether it reads natural values."""
    for policy in (policy for policy in plan.policies if policy.rules):
        yield from ((bool(policy.natural_terms), *pair) for pair in plan.targets[policy.name].distinct())


def _is_lacking(node: Node, target: Target) -> Array:
    """For each entry of the target, whether no row has its cell."""
    state = node.points.state
    shown, wanted = [state[node.point], node.option], [state[target.point], target.option]
    return np.asarray(positions(wanted, shown, (len(target.point), len(node.rows))) < 0)


def _lacks_cells_by_chance(plan: Plan) -> bool:
    """Whether a policy often needs cells in which few rows were to be expected. Logged propensities do without them."""
    if plan.estimand.options.propensity is not None or plan.requirements.for_bounds:
        return False
    shares = []
    for _, node, target in _decisions(plan):
        if node.role == "decision" and node.options.actions and len(node.rows):
            state, total = node.points.state, node.counts.sum()
            sizes = np.bincount(state[node.point], node.counts, node.points.size)
            rates = np.append(np.bincount(node.option, node.counts, node.options.size) / total, np.inf)
            is_rare = sizes[state[target.point]] < thresholds.EXPECTED_IN_CATEGORY / rates[target.option].clip(1e-9)
            is_large = np.count_nonzero(sizes) * max(2, node.options.size) > 2 * FEW_STATES
            unlucky = target.only(is_rare & _is_lacking(node, target) & is_large)
            shares.append(node.mass[unlucky.point] @ unlucky.chance / node.mass.sum())
    return bool(shares and np.mean(shares) * plan.stages.horizon > thresholds.MOST_UNSUPPORTED)


def _has_too_many_actions(plan: Plan) -> bool:
    """For a regression, which must tell them apart unless they are a quantity."""
    decisions = plan.nodes.decisions
    return any(
        node.options.size > thresholds.MAX_REGRESSION_ACTIONS and not _is_quantity(plan, node) for node in decisions
    )


def _is_split_too_finely(plan: Plan, node: Node) -> bool:
    """Whether a cell is seen less than twice, although the logs show its action in the state without the predictors."""
    points = node.points
    kept = [column for term, column in zip(points.terms, points.columns, strict=True) if term not in plan.predictors]
    coarse = grouped(kept, points.size).ids
    states = np.unique(points.state[node.mass > 0], return_index=True)[1]
    fine_states = np.bincount(coarse[node.mass > 0][states], minlength=points.size)
    shown = grouped([coarse[node.point], node.option], len(node.rows)).examples
    wanted = fine_states[coarse[node.point[shown]]].sum() if node.role == "decision" else np.count_nonzero(node.mass)
    counts = np.bincount(grouped([points.state[node.point], node.option], len(node.rows)).ids, node.counts)
    return bool(np.count_nonzero(counts > 1) < wanted)


def _has_thin_range(plan: Plan) -> bool:
    """Whether the action is a quantity with many values, of which the tables show too few."""
    for node in plan.nodes.decisions:
        is_declared = any(action.name in plan.numeric for action in node.options.actions)
        if node.options.size > (MANY_LEVELS if is_declared else thresholds.MANY_ACTIONS):
            cells = np.bincount(grouped([node.point, node.option], len(node.rows)).ids, node.counts)
            is_thin = cells[cells < thresholds.RARE_CELL].sum() > thresholds.RARE_CELL_SHARE * cells.sum()
            if is_thin and _is_quantity(plan, node):
                return True
    return False


def _are_tables_thin(plan: Plan) -> bool:
    """Whether many decisions are in states that the logs rarely show, or in rare cells of a measurement."""
    rare_states = rare_cells = total = 0.0
    for number, own in enumerate(plan.nodes.by_stage):
        for node in own:
            state = node.points.state[node.point]
            states = np.bincount(state, node.counts)
            is_measured = any(map(has_fractions, node.points.columns))
            rarely_recur = len(states) > max(thresholds.FEW_MEASURED_STATES, states.sum() / 2)
            if len(states) > FEW_STATES or (is_measured and rarely_recur):
                rare_states += states[states < RARE_STATE].sum()
            if any(_measurements(plan, node)):
                cells = np.bincount(grouped([state, node.option], len(state)).ids, node.counts)
                rare_cells += cells[cells < thresholds.RARE_CELL].sum()
            total += states.sum() if node.role == "decision" and number else 0
    return rare_states > thresholds.RARE_STATE_SHARE * total or rare_cells > thresholds.RARE_CELL_SHARE * total


def _measurements(plan: Plan, node: Node) -> Iterator[bool]:
    """For each number with many values, whether neighbouring ones behave alike, as ages do and codes do not."""
    for term, column in zip(node.points.terms, node.points.columns, strict=True):
        if term.name not in plan.categorical and len(levels := np.unique(column)) > MANY_LEVELS and len(node.rows):
            level = np.searchsorted(levels, column[node.point])
            within = node.tally.squares / node.weights.sum()
            yield term.name in plan.numeric or not (
                zigzags(level, node.rewards, node.counts, node.counts, within)
                or zigzags(level, node.option, node.counts, node.counts)
            )


def _is_quantity(plan: Plan, node: Node) -> bool:
    """Whether the action is a number to read between: as was declared, or unless neighbouring ones pay too unalike."""
    names = {action.name for action in node.options.actions}
    if names & plan.numeric:
        return True
    if len(names) > 1 or names & plan.categorical or node.tally.rows.propensities is not None or not len(node.rows):
        return False
    within = node.tally.squares / node.weights.sum()
    return has_fractions(node.options.columns[0]) or not zigzags(
        node.option, node.rewards, node.counts, node.counts, within
    )
