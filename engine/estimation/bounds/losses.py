"""A stage and its losses from view, as one node: bounds need the joint law of its reward and its next state.

A function f of those is known only for the rows that stay. With W what is logged before a loss,
m = E[f | s, a, W, stays] and w the inverse chance of staying, each row that meets the loss gets

    m + 1(stays) w (f - m)

whose mean is that of f if either m or w is right (Robins, Rotnitzky and Zhao 1994).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import Final

import numpy as np

from ...arrays import Array
from ..data.laws import Laws, Merger
from ..data.nodes import OVER, Node
from ..nuisance.models import Models
from ..nuisance.protocol import NO_LIMITS, Nuisance
from ..plan.plan import Plan
from ..sweep import Continuation
from ..targets.target import Target
from .adversary import Adversary, Prospect, Side, Worst, limit

_FEWEST_MERGED: Final = 3_000
_LEAST_MERGING: Final = 5
"""Rows, and rows for each merged one. Fewer are sorted more quickly than their laws are searched."""


@dataclass(frozen=True)
class _Loss:
    node: Node
    nuisance: Nuisance
    target: Target
    """At the points where some stay."""
    exposed: Array
    """The rows of the decision that come to those points."""
    point: Array
    """For each of them."""
    staying: Array
    """The rows of the decision that are the rows of `node`."""


@dataclass(frozen=True, eq=False)
class WholeStage(Node):
    """It has the rows of the stage's decision. Nothing follows one that was lost."""

    losses: Sequence[_Loss]
    is_stranded: Array
    """For each row, whether it was lost with nobody to stand in for it. Its outcome could then be anything."""
    kept: Array
    """The rows that have an outcome: those that stayed or ended, and the stranded."""
    laws: Callable[[Side], Laws] | None
    """Those of the kept rows, if they are merged."""

    def prospect(self, continuation: Continuation, side: Side) -> Prospect:
        """For a sweep with one estimate."""
        outcomes = continuation.outcomes(self)[:, 0]
        outcomes[self.is_stranded] = limit(continuation.limits, side)
        _, counts, later, limits, later_limits = continuation
        return Prospect(
            outcomes, float(counts[0]), later[:, 0], limits, later_limits, self.laws(side) if self.laws else None
        )

    def worst(self, adversary: Adversary, prospect: Prospect, side: Side) -> Worst:
        if not self.losses:
            return adversary.worst(self, prospect, side)
        worst = adversary.worst(self.complete_cases, prospect._replace(outcomes=prospect.outcomes[self.kept]), side)
        pseudo_outcomes, ratios, optimism = by_row = np.zeros((3, len(self.rows)))
        by_row[:, self.kept] = worst.pseudo_outcomes, worst.likelihood_ratio, worst.optimism
        return worst._replace(pseudo_outcomes=pseudo_outcomes, likelihood_ratio=ratios, optimism=optimism)

    def completed(self, outcomes: Array) -> tuple[Array, Array]:
        """A stand-in for each row's outcome, and the factor by which its weight goes on to the next stage."""
        outcomes = outcomes.copy()
        factors = np.ones(len(outcomes))
        for loss in reversed(self.losses):
            fit = loss.nuisance.fit(outcomes[loss.staying], loss.target, NO_LIMITS)
            weights = np.zeros(len(outcomes))
            weights[loss.staying] = fit.weights(loss.node.mass)
            means = fit.values[loss.point]
            outcomes[loss.exposed] = means + weights[loss.exposed, None] * (outcomes[loss.exposed] - means)
            factors[loss.exposed] *= weights[loss.exposed]
        return outcomes, factors

    @cached_property
    def complete_cases(self) -> Node:
        """The kept rows, weighted to stand for all. They choose the worst Q, and any choice still gives a bound."""
        tilt = self.tilt.copy()
        for loss in self.losses:
            tilt[loss.staying] /= loss.nuisance.propensities()
        columns = self.rows, self.point, self.option, tilt, self.pays, self.following
        kept = (column[self.kept] for column in columns)
        return Node(self.role, self.number, self.tally, self.points, self.options, self.mass, *kept)


def whole_stage(models: Models, number: int, may_merge: bool) -> WholeStage:
    merger = _merger(models.plan, number) if may_merge else None
    decision, *nodes = (merger.node(node) if merger else node for node in models.plan.nodes.of(number))
    following = decision.following
    is_lost, is_stranded = np.zeros((2, len(following)), bool)
    losses = []
    for node in nodes:
        everywhere = Target.as_logged(node)
        nuisance = models.of(node)
        has_stand_in = nuisance.supports(everywhere.point, everywhere.option)
        stays = np.isin(decision.rows, node.rows)
        is_exposed = np.append(has_stand_in, False)[following]
        is_lost |= is_exposed & ~stays
        is_stranded |= (following != OVER) & ~is_exposed & ~stays
        exposed = np.flatnonzero(is_exposed)
        target = everywhere.only(has_stand_in)
        losses.append(_Loss(node, nuisance, target, exposed, following[exposed], np.flatnonzero(stays)))
        following = np.full(len(following), OVER)
        following[stays] = node.following
    own = {field.name: getattr(decision, field.name) for field in fields(Node)}
    own |= {"pays": np.ones(len(following), bool), "following": following}
    kept = np.flatnonzero(~is_lost)
    laws = cache(lambda side: Laws(merger, decision.rows[kept], -side)) if merger else None
    return WholeStage(**own, losses=losses, is_stranded=is_stranded, kept=kept, laws=laws)


def _merger(plan: Plan, number: int) -> Merger | None:
    """For a table that steps share, if most of its rows differ only in their rewards."""
    stage, node = plan.nodes.stages[number], plan.nodes.of(number)[-1]
    if plan.method != "tables" or stage.following != stage.decision or len(node.rows) < _FEWEST_MERGED:
        return None
    merger = Merger(node.tally)
    return merger if len(node.tally) >= _LEAST_MERGING * len(merger.tally) else None
