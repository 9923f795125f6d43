"""Weights that are products along an episode, for logged propensities where no state is valid.

    w_k = w_{k-1} g(a_k | s_k) / P_k

With the logger's true chances P_k, the doubly robust estimate is right whatever the logger read and whatever Q is
(Jiang and Li 2016). A blank propensity, and the chance of staying in view, are fitted.
"""

from dataclasses import dataclass

import numpy as np

from ....arrays import Array, ratio
from ...data.nodes import Node
from ...targets.targets import Target
from ..learners import Learners
from .external import chances_of_being_seen
from .features import Features
from .nuisance import Regression, RegressionFit


class TrajectoryWeighted(Regression):
    def __init__(self, node: Node, features: Features, learners: Learners) -> None:
        super().__init__(node, features, learners._replace(classifier=None))

        def fitted(given_action: bool) -> Array:
            return chances_of_being_seen(learners.classifier, features, node, given_action)

        is_all_seen = np.count_nonzero(node.mass) == len(node.rows)
        self.seen = np.ones(len(node.rows)) if is_all_seen else fitted(given_action=True)
        """For each row, the chance that its outcome is seen, given its action."""
        self.taken_and_seen = self.seen
        logged = node.tally.rows.propensities
        if logged is not None and node.role == "decision":
            self.taken_and_seen = self.seen * logged[node.rows]
            if not self.taken_and_seen.all():
                self.taken_and_seen = np.where(logged[node.rows] > 0, self.taken_and_seen, fitted(given_action=False))

    def fit(self, outcomes: Array, target: Target, limits: tuple[Array, Array]) -> "TrajectoryFit":
        fit = super().fit(outcomes, target, limits)
        chances = np.zeros((2, self.node.points.size, self.node.options.size))
        chances[target.is_natural.astype(int), target.point, target.option] = target.chance
        chosen, left = chances[:, self.node.point, self.node.option]
        ratios = chosen / self.taken_and_seen + left / self.seen
        return TrajectoryFit(self, fit.stack, target, fit.values, fit.fitted, ratios)


@dataclass
class TrajectoryFit(RegressionFit):
    ratios: Array

    def weights(self, arriving: Array) -> Array:
        node, target = self.regression.node, self.target
        flow = arriving[node.point] * self.ratios
        return ratio(flow * (arriving[target.point] @ target.chance), flow.sum() * node.weights)

    def unshown_variance(self, arriving: Array, weights: Array, outcomes: Array) -> float:
        return 0.0
