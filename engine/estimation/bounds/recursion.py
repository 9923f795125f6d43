"""One bound on a policy's value: the usual loop, with each decision's outcome replaced by a pseudo-outcome.

With f = R + V', h its pseudo-outcome under the worst Q, and u the share of those given a who would not have taken it:

    Q(s, a) = E[(1 - u) f + u h | s, a]

The influence function has one more term than a value's, since u comes from the logs' own chance of the action. This is
robust fitted Q evaluation (Bruns-Smith and Zhou 2023), with the one-step correction of the loop.
"""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ..data.nodes import Node
from ..nuisance.models import Models
from ..nuisance.protocol import Fit, Limits
from ..sequential import Fitted, SequentialRegression, Visit, outcomes_at
from .adversary import LOWER, Adversary, Continuation, Side, Worst, limit
from .losses import LossyStage
from .switches import Switches, SwitchingTargets


@dataclass
class BlendFit:
    """The fit of a blend of outcomes and their stand-ins, which takes the place of the outcomes that it is given."""

    fit: Fit
    blend: Array
    factors: Array | float
    """By which each row's weight goes on to the next stage."""

    @property
    def values(self) -> Array:
        return self.fit.values

    @property
    def inflation(self) -> Array:
        return self.fit.inflation

    def residuals(self, outcomes: Array) -> Array:
        return self.fit.residuals(self.blend)

    def weights(self, arriving: Array) -> Array:
        return self.fit.weights(arriving)

    def unshown_variance(self, arriving: Array, weights: Array, outcomes: Array) -> Array | float:
        return self.fit.unshown_variance(arriving, weights, self.blend)


@dataclass
class WorstFit(BlendFit):
    switches: Switches
    worst: Worst

    def surprises(self) -> Array:
        """For each row, how much V(s) moves as P(a | s) moves towards the action that was taken."""
        switches, node = self.switches, self.switches.habit.node
        slopes = switches.if_natural * self.worst.seen - switches.if_not * self.worst.unseen
        return np.asarray(slopes[node.point, node.option] - (switches.habit.chances * slopes).sum(axis=1)[node.point])


class WorstCase(SequentialRegression):
    """A bound on what is earned up to decision `step`."""

    def __init__(self, targets: SwitchingTargets, models: Models, adversary: Adversary, side: Side, step: int) -> None:
        self._adversary = adversary
        self._side = side
        super().__init__(targets, models.of, adversary.ranges, [step], models.design.study.progress)

    def _fitted(self, k: int, visit: Visit, later: Array, limits: Limits, after: Limits) -> tuple[Fitted, Array]:
        """An option without support is given the worst value that it could have."""
        node = visit.node
        switches = visit.target
        scale = self._scale(k)
        filler = np.array([limit(limits, self._side)])
        outcomes = outcomes_at(node, scale, later)
        if isinstance(node, LossyStage):
            outcomes[node.is_stranded] = filler
        if not (isinstance(switches, Switches) and len(node.rows)):
            plain = BlendFit(*self._blended(visit, outcomes, limits))
            values = plain.values if visit.missing is None else plain.values + visit.missing[:, None] * filler
            return Fitted(visit, plain, later, filler, limits), values

        worst = self._worst(node, Continuation(outcomes[:, 0], float(scale[0]), later[:, 0], limits, after))
        blend = outcomes + switches.unseen_share[:, None] * (worst.pseudo_outcomes[:, None] - outcomes)
        fit = WorstFit(*self._blended(visit, blend, limits), switches, worst)
        lacking = switches.only(~visit.is_supported)
        worth = np.full(len(lacking.point), filler)
        if worst.following is not None:
            worth = np.where(lacking.option < 0, worth, worst.unseen[lacking.point, lacking.option])
        values = fit.values + np.bincount(lacking.point, lacking.chance * worth, node.points.size)[:, None]
        return Fitted(visit, fit, later, filler, limits), values

    def _worst(self, node: Node, continuation: Continuation) -> Worst:
        if not isinstance(node, LossyStage):
            return self._adversary.worst(node, continuation, self._side)
        own = continuation._replace(outcomes=continuation.outcomes[node.kept])
        worst = self._adversary.worst(node.complete_cases, own, self._side)
        pseudo_outcomes, ratios, optimism = by_row = np.zeros((3, len(node.rows)))
        by_row[:, node.kept] = worst.pseudo_outcomes, worst.likelihood_ratio, worst.optimism
        return worst._replace(pseudo_outcomes=pseudo_outcomes, likelihood_ratio=ratios, optimism=optimism)

    def _blended(self, visit: Visit, blend: Array, limits: Limits) -> tuple[Fit, Array, Array | float]:
        node = visit.node
        blend, factors = node.completed(blend, self._nuisance) if isinstance(node, LossyStage) else (blend, 1.0)
        return self._nuisance(node).fit(blend, visit.supported, limits), blend, factors

    def _forwards(self, k: int, fitted: Fitted, arriving: Array) -> Array:
        """The chances go forward under the worst Q."""
        size = len(super()._forwards(k, fitted, arriving)) + 1
        fit = fitted.fit
        node = fitted.visit.node
        assert isinstance(fit, BlendFit)
        flow = fit.weights(arriving) * node.weights * fit.factors
        if not isinstance(fit, WorstFit):
            return np.bincount(node.following + 1, flow, size)[1:size]
        switches, worst = fit.switches, fit.worst
        terms = switches.habit.fit.weights(arriving) * fit.surprises()
        self.correction += node.weights @ terms
        node.add_by_row(self.scores[node.number].level, terms[:, None])

        unseen = flow * switches.unseen_share
        self.doubt[0 if self._side == LOWER else 1] += max(0.0, float(unseen @ worst.optimism))
        flow += unseen * (worst.likelihood_ratio - 1)
        onward = np.bincount(node.following + 1, flow, size)[1:size]
        if worst.following is not None:
            moved = arriving[:, None] * switches.switched
            onward += np.bincount(worst.following.ravel() + 1, moved.ravel(), size)[1:size]
        return onward
