"""Follows a policy through a decision whose propensities P were logged, where too few rows take its actions for a fit.

The doubly robust estimate is right for any Q if its weights are (Dudík, Langford and Li 2011). So the thin states share
one mean c, beside a regression b on the state alone, and their rows are weighted by what is known:

    Q(s, a) = b(s) + c        w ∝ (chance of s under the policy / chance of s in the logs) g(a | s) / P

The mean of g / P is 1 if the logger could have taken each of the policy's actions. Only less shows a lack of support.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from math import log, sqrt

import numpy as np

from ...arrays import Array, grouped, ratio
from ...logs.transitions import Seen
from ...model.mechanisms import Policy
from ..data.nodes import Node
from ..inference.confidence import Z_95
from ..nuisance.models import Models
from ..nuisance.protocol import Fit, Limits
from ..sweep import Backed, Continuation
from ..targets.products import importance_ratios
from ..targets.target import Target
from ..targets.visits import Visit
from ..thresholds import EXPECTED_IN_GAP, FEWEST_FOLLOWING, MANY_LEVELS, MEAN_WEIGHT_ERRORS, MOST_UNSUPPORTED, RARE_CELL
from .following import following


def backup_for(policy: Policy, models: Models) -> Callable[[Visit, Continuation], Backed]:
    """A regression on few actions reads between the states, so it needs this only where it lacks support by chance."""
    plan = models.plan
    sets_all = {rule.target.name for rule in policy.rules}.issuperset(plan.template.action_names)
    if plan.estimand.options.propensity is None or policy.natural_terms or not sets_all:
        return following
    if plan.method == "regression" and all(node.options.size <= MANY_LEVELS for node in plan.nodes.decisions):
        visits = (Visit(node, target, models.of(node)) for node, target in plan.targets[policy.name].distinct())
        if all(visit.missing is None or _with_known_chances(visit, models) is visit for visit in visits):
            return following
    reweighted = cache(lambda visit: _with_known_chances(visit, models))
    return lambda visit, continuation: following(reweighted(visit), continuation)


def _with_known_chances(visit: Visit, models: Models) -> Visit:
    node, target, is_table = visit.node, visit.target, models.plan.method == "tables"
    if not _has_every_chance(node) or target.is_natural.all():
        return visit
    state = node.points.state
    arrivals = node.mass * node.counts.sum() / node.mass.sum()
    is_gap = _real_gaps(visit, arrivals, is_table)
    is_unlucky = ~visit.is_supported & ~is_gap
    if not is_unlucky.any() and (is_table or _are_enough(node, target, models.plan.stages.horizon)):
        return visit

    is_pooled = ~is_gap
    if is_table:
        # States are pooled by their size. To pool just those that lack the action would leave no row to stand for them.
        sizes = np.bincount(state, arrivals)[state[target.point]]
        is_pooled &= sizes <= sizes[is_unlucky].max() * (1 + 1e-9)
    pooled = target.only(is_pooled)
    factors = pooled.at_rows(node)
    if not models.plan.adjustment.needs_products:
        factors = importance_ratios(node, pooled, 1 / _chances(node)) / node.tilt
    if not is_pooled.any() or _falls_short(node, pooled, factors):
        return visit
    return _PooledVisit(node, target, visit.nuisance, visit, is_pooled, factors, None if is_table else models)


def _are_enough(node: Node, target: Target, horizon: int) -> bool:
    """Whether enough rows follow the policy for a regression on them.

    One that fits an action from a few rows leaves them no residual, so they cannot stand in for those that are missing.
    Over several decisions that is the lesser harm, since known weights multiply.
    """
    followers = np.bincount(node.option, node.counts * (target.at_rows(node) > 0), node.options.size)
    rare = target.only(((np.append(followers, 0) < RARE_CELL) & (horizon == 1))[target.option])
    share = node.mass[rare.point] @ rare.chance / node.mass.sum()
    return bool(followers.sum() >= FEWEST_FOLLOWING and share <= MOST_UNSUPPORTED)


def _has_every_chance(node: Node) -> bool:
    rows = node.tally.rows
    if node.role != "decision" or rows.propensities is None or not len(node.rows):
        return False
    return bool(_chances(node).all() and (rows.seen[node.tally.weights > 0] > Seen.STATE).all())


def _chances(node: Node) -> Array:
    assert node.tally.rows.propensities is not None
    return np.asarray(node.tally.rows.propensities[node.rows])


def _real_gaps(visit: Visit, arrivals: Array, is_table: bool) -> Array:
    """The target's entries whose action would have shown many times, even at the least chance that it is given."""
    node, lacking = visit.node, visit.target.only(~visit.is_supported)
    least = np.full(node.options.size + 1, np.inf)
    np.minimum.at(least, node.option, _chances(node))
    least[np.isinf(least)] = least.min()
    keys = [np.nan_to_num(own, nan=np.inf) for own in lacking.actions] + [node.points.state[lacking.point]] * is_table
    cell, examples = grouped(keys, len(lacking.point))
    expected = np.bincount(cell, arrivals[lacking.point] * least[lacking.option])
    is_gap = ~visit.is_supported
    is_gap[is_gap.copy()] = expected[cell] >= EXPECTED_IN_GAP + log(1 + len(examples))
    return is_gap


def _falls_short(node: Node, pooled: Target, factors: Array) -> bool:
    """Whether the weights add up to less than luck explains. Their variance is that of a sum of rare, large terms."""
    wanted = float(node.mass[pooled.point] @ pooled.chance)
    weights = node.weights * factors
    unit = node.mass.sum() / node.counts.sum()
    typical = ratio(weights**2, node.counts).sum() / weights.sum() if weights.any() else unit / _chances(node).min()
    return bool(wanted - weights.sum() > MEAN_WEIGHT_ERRORS * sqrt(wanted * max(typical - unit, unit)))


@dataclass(frozen=True, eq=False)
class _PooledVisit(Visit):
    plain: Visit
    is_pooled: Array
    """For each entry of the target."""
    factors: Array
    """For each row, what takes its weight at the node to g / P."""
    models: Models | None
    """For b. Tables have none, since a thin state's mean would swallow its rows' residuals."""

    @cached_property
    def is_supported(self) -> Array:
        return np.asarray(self.plain.is_supported | self.is_pooled)

    @cached_property
    def shares(self) -> Array:
        """For each point, the chance of an entry that is pooled."""
        return np.bincount(self.target.point, self.target.chance * self.is_pooled, self.node.points.size)

    def fit(self, outcomes: Array, limits: Limits) -> Fit:
        node, weights = self.node, self.node.weights * self.factors
        baseline, tables = np.zeros((node.points.size, 1)), None
        if self.models:
            baseline = self._of_states.fit(outcomes, limits).values
        else:
            tables = self.nuisance.fit(outcomes, self._in_thick_states, limits)
        departures = outcomes - baseline[node.point]
        centre = np.average(departures, axis=0, weights=weights if weights.any() else node.weights)
        return _PooledFit(self, baseline + centre, tables, limits)

    @cached_property
    def _in_thick_states(self) -> Target:
        return self.target.only(self.is_supported & ~self.is_pooled)

    @cached_property
    def _of_states(self) -> Visit:
        assert self.models
        node = self.node.without_options()
        return Visit(node, Target.as_logged(node), self.models.quick(node))


@dataclass
class _PooledFit:
    visit: _PooledVisit
    means: Array
    """b + c, at each point."""
    tables: Fit | None
    limits: Limits

    @cached_property
    def values(self) -> Array:
        return np.asarray(self.visit.shares[:, None] * self.means + (self.tables.values if self.tables else 0))

    @property
    def inflation(self) -> Array:
        is_pooled = self.visit.factors > 0
        count = self.visit.node.counts @ is_pooled
        return np.where(is_pooled, sqrt(count / max(count - 1, 1)), self.tables.inflation if self.tables else 1)

    def residuals(self, outcomes: Array) -> Array:
        pooled = outcomes - self.means[self.visit.node.point]
        is_pooled = self.visit.factors[:, None] > 0
        return np.where(is_pooled, pooled, self.tables.residuals(outcomes)) if self.tables else pooled

    def weights(self, arriving: Array) -> Array:
        visit, node = self.visit, self.visit.node
        state = node.points.state
        weights = ratio(np.bincount(state, arriving), np.bincount(state, node.mass))[state[node.point]] * visit.factors
        total = weights @ node.weights
        weights = weights * (arriving @ visit.shares / total if total > 0 else 0)
        return np.asarray(weights + (self.tables.weights(arriving) if self.tables else 0))

    def unshown_variance(self, arriving: Array, weights: Array, outcomes: Array) -> Array | float:
        """The next row to follow the policy might lie at either limit. With no such row, the interval spans both."""
        visit, node = self.visit, self.visit.node
        is_pooled = visit.factors > 0
        flow = weights * node.weights * is_pooled
        effective = flow.sum() ** 2 / ratio(flow**2, node.counts).sum() if flow.any() else 0
        centre = self.means.mean(axis=0)
        reach = np.maximum(centre - self.limits[0], self.limits[1] - centre) * (arriving @ visit.shares)
        others = self.tables.unshown_variance(arriving, weights * ~is_pooled, outcomes) if self.tables else 0
        return np.asarray(np.outer(reach, reach) / (Z_95 * (1 + effective)) ** 2 + others)

    def drift(self, arriving: Array) -> float:
        return 0.0
