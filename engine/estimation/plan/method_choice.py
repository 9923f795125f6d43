"""Whether states recur often enough for tables, and actions often enough for any estimate."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Final

import numpy as np

from ...arrays import Array, grouped, ratio
from ...errors import Error
from ...logs.episodes import Logs
from ...model.mechanisms import Policy
from ...model.terms import quoted
from .. import thresholds
from ..data.nodes import Node, Nodes, has_fractions, is_continuous
from ..data.sample import Sample
from ..sequential import Visit
from ..thresholds import FEW_STATES, MANY_LEVELS, RARE_STATE

_GLANCE: Final = 20_000


class ContinuousAction(Error):
    """The method cannot value an action that hardly ever repeats."""


def continuous_among(logs: Logs, names: Collection[str]) -> str | None:
    """A variable whose first values are fractions that hardly ever repeat."""
    episodes = next(logs.blocks(sorted(names)))
    repeats = float(np.mean(episodes.weights)) if episodes.weights is not None and logs.has_counts else 1.0
    for name, cells in episodes.columns.items():
        if cells.dtype.kind == "f":
            is_logged = (
                np.arange(len(cells))[:, None] < episodes.lengths if cells.ndim == 2 else np.ones(len(cells), bool)
            )
            values = cells[is_logged & ~episodes.blanks.get(name, np.False_)][:_GLANCE]
            if is_continuous(values, len(values) * repeats):
                return name
    return None


def require_recurring_actions(nodes: Nodes, texts: Collection[str], is_regression: bool) -> None:
    """Only a single action that is a quantity may have values that do not recur, and only under regression."""
    decisions = [node for node in nodes.decisions if node.options.actions]
    for options in dict.fromkeys(node.options for node in decisions):
        own = [node for node in decisions if node.options is options]
        if options.is_continuum and options.actions[0].name not in texts and not _has_coded_actions(own):
            if any(node.tally.rows.propensities is not None for node in own):
                raise Error("`propensity` gives chances, and a continuous action has none", help="leave it out")
            continue
        for action, column in zip(options.actions, options.columns, strict=True):
            if is_continuous(column, sum(node.counts.sum() for node in own)):
                cause = "tables need actions that recur" if not is_regression else "it is chosen jointly with another"
                message = f"the action `{quoted(action.name)}` is continuous, and {cause}"
                raise ContinuousAction(
                    message, help="group it into a few levels in the logs, and make those the action"
                )
        if is_regression and options.size > (most := thresholds.MAX_REGRESSION_ACTIONS):
            raise Error(
                f"regression can tell at most {most} actions apart, and the logs have {options.size:,}",
                help="group them into fewer levels in the logs, and make those the action",
            )


def has_thin_range(nodes: Nodes, texts: Collection[str]) -> bool:
    """Whether the action is a quantity with many values, of which the tables show too few."""
    for node in nodes.decisions:
        options = node.options
        if options.size > thresholds.MAX_REGRESSION_ACTIONS and len(options.actions) == 1:
            cells = np.bincount(grouped([node.point, node.option], len(node.rows)).ids, node.counts)
            is_thin = cells[cells < thresholds.RARE_CELL].sum() > thresholds.RARE_CELL_SHARE * cells.sum()
            is_plain = node.tally.rows.propensities is None and options.actions[0].name not in texts
            if is_thin and is_plain and not _has_coded_actions([node]):
                return True
    return False


def is_off_the_grid(visit: Visit, policy: Policy, texts: Collection[str]) -> bool:
    """Whether the policy computes values that a number with many levels never takes. Nobody computes with codes."""
    options, target = visit.node.options, visit.target
    if len(options.actions) != 1 or options.actions[0].name in texts or options.is_continuum:
        return False
    unlogged = target.actions[0][(target.option < 0) & np.isfinite(target.actions[0])]
    is_computed = bool(policy.natural_terms) or has_fractions(unlogged)
    return options.size > MANY_LEVELS and len(unlogged) > 0 and is_computed


def are_tables_thin(nodes: Nodes, texts: Collection[str]) -> bool:
    """Whether many decisions are in states that the logs rarely show, or in rare cells of a measurement."""
    rare_states = rare_cells = total = 0.0
    for number, own in enumerate(nodes.by_stage):
        for node in own:
            state = node.points.state[node.point]
            states = np.bincount(state, node.counts)
            is_measured = any(map(has_fractions, node.points.columns))
            rarely_recur = len(states) > max(thresholds.FEW_MEASURED_STATES, states.sum() / 2)
            if len(states) > FEW_STATES or (is_measured and rarely_recur):
                rare_states += states[states < RARE_STATE].sum()
            if any(_measurements(node, texts)):
                cells = np.bincount(grouped([state, node.option], len(state)).ids, node.counts)
                rare_cells += cells[cells < thresholds.RARE_CELL].sum()
            total += states.sum() if node.role == "decision" and number else 0
    return rare_states > thresholds.RARE_STATE_SHARE * total or rare_cells > thresholds.RARE_CELL_SHARE * total


def are_tables_full(nodes: Nodes) -> bool:
    """Whether each state shows the outcome of each action, and more than once."""
    for node in chain.from_iterable(nodes.by_stage):
        wanted = np.count_nonzero(node.mass) * (node.options.size if node.role == "decision" else 1)
        counts = np.bincount(grouped([node.point, node.option], len(node.rows)).ids, node.counts)
        if np.count_nonzero(counts > 1) < wanted:
            return False
    return True


def has_measurement(nodes: Nodes, texts: Collection[str]) -> bool:
    return any(any(_measurements(node, texts)) for node in chain.from_iterable(nodes.by_stage))


def explained_by(sample: Sample, nodes: Nodes, names: Collection[str]) -> float:
    """Roughly, the share of the variance of the episodes' totals that these variables of the state explain."""
    totals = sum(
        np.bincount(tally.origins.episodes, tally.rows.rewards, sample.tallies[0].origins.episodes.max() + 1)
        for tally in sample.tallies
        if tally.origins and sample.tallies[0].origins
    )
    shares: dict[str, float] = {}
    for node in nodes.decisions:
        assert node.tally.origins
        outcomes = np.asarray(totals)[node.tally.origins.episodes[node.rows]]
        outcomes = outcomes - np.average(outcomes, weights=node.counts) if len(outcomes) else outcomes
        for term, column in zip(node.points.terms, node.points.columns, strict=True):
            if term.name in names and (spread := node.counts @ outcomes**2):
                levels, level = np.unique(column[node.point], return_inverse=True)
                bins = level if len(levels) * 10 < len(level) else level * 8 // len(levels)
                sums = np.bincount(bins, node.counts * outcomes)
                counts = np.bincount(bins, node.counts)
                share = ratio(sums**2, counts).sum() / spread - (len(counts) - 1) / counts.sum()
                shares[term.name] = max(shares.get(term.name, 0.0), share)
    return sum(shares.values())


def _measurements(node: Node, texts: Collection[str]) -> Iterator[bool]:
    """For each number with many values, whether neighbouring ones behave alike, as ages do and codes do not."""
    for term, column in zip(node.points.terms, node.points.columns, strict=True):
        if term.name not in texts and len(levels := np.unique(column)) > MANY_LEVELS and len(node.rows):
            level = np.searchsorted(levels, column[node.point])
            within = node.tally.squares / node.weights.sum()
            yield not (
                _zigzags(level, node.rewards, node.counts, within) or _zigzags(level, node.option, node.counts, 0)
            )


def _has_coded_actions(decisions: Iterable[Node]) -> bool:
    """Whether actions with neighbouring whole numbers pay too differently to be a quantity."""
    return any(
        _zigzags(node.option, node.rewards, node.counts, node.tally.squares / node.weights.sum())
        for node in decisions
        if len(node.rows) and not has_fractions(node.options.columns[0])
    )


def _zigzags(level: Array, values: Array, counts: Array, within: float) -> bool:
    sizes = np.bincount(level, counts)
    means = ratio(np.bincount(level, counts * values), sizes)
    noise = within + counts @ (values - means[level]) ** 2 / counts.sum()
    means, sizes = means[sizes > 0], sizes[sizes > 0]
    if len(means) < 3 or not noise:
        return False
    variances = noise * (1 / sizes[:-2] + 4 / sizes[1:-1] + 1 / sizes[2:])
    # The median square of a standard normal is 0.455.
    return bool(np.median(np.diff(means, 2) ** 2 / variances) > thresholds.ZIGZAG * 0.455)
