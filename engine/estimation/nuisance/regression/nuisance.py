"""A node's outcome regression and its weights.

Q is a stack: a ridge regression, plus a least-squares multiple of each *extra*. The extras are jumps, and cross-fitted
boosted trees. Where the outcome is smooth, the trees fit what the ridge missed. Where it bends sharply they lead, and
the ridge is kept stiff; how far the smooth fit would then have moved the estimate goes into its variance.

One more extra is the chance that the policy takes the row's action, as in targeted learning (van der Laan and Rubin
2006). Without it the weights could spread over rows that go against the policy, and any misfit would become bias.

The weights are a ridge Riesz representer (Chernozhukov, Newey and Singh 2022). They minimise

    Σ w² + |policy's mean of the terms - weighted mean of the terms|² / λ

and balance each extra exactly. No chance is inverted, so no weight explodes.

Steps that share their rows ask for one fit after another, to outcomes that differ less and less. Given its extras,
a stack is linear in the outcomes, so it is only solved again, until they leave residuals of a new shape.
"""

from copy import copy
from dataclasses import dataclass
from math import sqrt
from typing import Any, Final, Self

import numpy as np

from ....arrays import Array, ratio
from ...data.nodes import Node
from ...targets.targets import Agreement, Target
from ...thresholds import FEWEST_FOLLOWING
from ..learners import Learners
from .boosting import Boosting
from .external import chances_of_being_seen, regressed
from .features import Features
from .jumps import likeliest_jumps
from .ridge import Ridges
from .stack import Extra, Stack, at_cells
from .support import Overlap

_JUMP: Final = 5
"""The z-score at which a jump is believed. It was placed where it looks largest, so this is high."""
_MOST_JUMPS: Final = 3
_TREES_MAY_ERR: Final = 1.6
"""Times the ridge's squared error. Theirs is on rows that they did not see, and the ridge's is not."""
_MOST_NOVELTY: Final = 0.03
"""Summed over the fits that one search serves. It bounds the share of the squared error that searching could remove."""


@dataclass
class _Search:
    """What the last search for extras found."""

    stack: Stack
    residuals: Array
    wanted: Array
    """The points and options at which its trees are known."""
    novelty: float = 0.0
    """The share of each later fit's squared residuals that is no multiple of these, added up."""
    _targeted: tuple[Agreement, list[Extra]] | None = None

    def target(self, stack: Stack, agreement: Agreement) -> None:
        """Adds the policy's terms to a stack with these extras. They are the same for as long as its rule is."""
        if self._targeted and self._targeted[0] is agreement:
            for extra in self._targeted[1]:
                stack.add_extra(extra)
        else:
            _target(stack, agreement)
            self._targeted = agreement, list(stack.extras[len(self.stack.extras) :])


def _target(stack: Stack, agreement: Agreement) -> None:
    tables = agreement()
    if stack.ridge.node.counts @ stack.at_rows(tables[0]) >= FEWEST_FOLLOWING:
        for table in tables:
            stack.add(table)


class Regression:
    def __init__(self, node: Node, features: Features, learners: Learners) -> None:
        self.node = node
        self.features = features
        self.learners = learners
        self.boosts = True
        self.tilt: Array | float = 1.0
        if learners.classifier is not None:
            self.tilt = self._inverse_chances(learners.classifier)
        weights = node.weights * self.tilt
        self.scale = float(ratio(node.counts.sum(), weights.sum()))
        self.weights = weights * self.scale
        """They add up to the number of transitions."""
        self._support = Overlap(features, node)
        self._ridges = Ridges(features, node, self.weights)
        self._boosting = Boosting(features, node, self.weights)
        self._search: _Search | None = None

    def anew(self, boosts: bool) -> Self:
        """For another series of outcomes. It shares all that does not depend on them."""
        fresh = copy(self)
        fresh.boosts = boosts
        fresh._search = None
        return fresh

    def supports(self, point: Array, option: Array) -> Array:
        supported = np.zeros(len(point), bool)
        for each in np.unique(option[option >= 0]).tolist():
            supported[option == each] = self._support.of(each)[point[option == each]]
        return supported

    def fit(self, outcomes: Array, target: Target, limits: tuple[Array, Array]) -> "RegressionFit":
        node = self.node
        wanted = np.zeros((node.points.size, node.options.size), bool)
        wanted[node.point, node.option] = wanted[target.point, target.option] = True
        table, stack = self._stacked(outcomes, wanted, target.agreement)
        chosen = target.chance[:, None] * np.clip(at_cells(table, target.point, target.option), *limits)
        values = np.column_stack([np.bincount(target.point, column, node.points.size) for column in chosen.T])
        return RegressionFit(self, stack, target, values, np.clip(at_cells(table, node.point, node.option), *limits))

    def action_values(self, outcomes: Array, limits: tuple[Array, Array]) -> Array:
        table, _ = self._stacked(outcomes, np.ones((self.node.points.size, self.node.options.size), bool))
        return with_best_within(table[:, :, 0], limits)

    def propensities(self) -> Array:
        return chances_of_being_seen(self.learners.classifier, self.features, self.node, self.node.role == "loss")

    def _inverse_chances(self, classifier: Any) -> Array:
        node, logged = self.node, self.node.tally.rows.propensities
        inverse = 1 / chances_of_being_seen(classifier, self.features, node, given_action=node.role == "loss")
        return inverse if logged is None or node.role == "loss" else np.where(logged[node.rows] > 0, 1, inverse)

    def _stacked(
        self, outcomes: Array, wanted: Array, agreement: Agreement | None = None
    ) -> tuple[Array, Stack | None]:
        """Q, by point, option and column. The last column decides the terms, the penalty and the extras."""
        node = self.node
        if not len(node.rows):
            return np.zeros((*wanted.shape, outcomes.shape[1])), None
        centre = self.weights @ outcomes / self.weights.sum()
        spread = float(np.abs(outcomes[:, -1] - centre[-1]).max()) or 1.0
        outcomes = (outcomes - centre) / spread
        if self.learners.regressor is not None and self.features.all:
            stack = Stack(self._ridges.next(outcomes[:, -1]), outcomes)
            own = regressed(
                self.learners.regressor, self.features, node, self.weights, centre[-1] + spread * outcomes[:, -1]
            )
            stack.add((own - centre[-1]) / spread)
            if agreement:
                _target(stack, agreement)
            stack.table[:, :, -1] = (own - centre[-1]) / spread
        else:
            stack = self._solved_again(outcomes, wanted) or self._searched(outcomes, wanted)
            if agreement and self._search:
                self._search.target(stack, agreement)
        return centre + spread * stack.table, stack.without_fit(spread)

    def _solved_again(self, outcomes: Array, wanted: Array) -> Stack | None:
        """With the last search's extras, if the residuals are then much as they were, up to a factor."""
        search = self._search
        if search is None or (wanted > search.wanted).any():
            return None
        stack = search.stack.refitted(outcomes)
        residuals = stack.residuals()
        factor = float(ratio(self.weights @ (residuals * search.residuals), self.weights @ search.residuals**2))
        search.novelty += float(ratio(self.weights @ (residuals - factor * search.residuals) ** 2, stack.squares()))
        if search.novelty > _MOST_NOVELTY:
            return None
        if stack.dissent is not None:
            stack.dissent = factor * stack.dissent
        return stack

    def _searched(self, outcomes: Array, wanted: Array) -> Stack:
        if self._search and (wanted != self._search.wanted).any():
            wanted = np.ones_like(wanted)  # The policy changes from step to step.
        stack = Stack(self._ridges.next(outcomes[:, -1]), outcomes)
        self._add_jumps(stack)
        if self.boosts:
            stack = self._with_trees(stack, wanted)
        self._search = _Search(stack.without_fit(1), stack.residuals(), wanted)
        return stack

    def _with_trees(self, smooth: Stack, wanted: Array) -> Stack:
        """Trees lead where a ridge would have to strain, since they are flexible only where the outcome bends."""
        outcomes = smooth.outcomes
        least = sqrt(self.weights.sum())
        if smooth.penalty < least and (trees := self._boosting.predictions(outcomes[:, -1], wanted)) is not None:
            rough = Stack(smooth.ridge, outcomes, trees, least)
            for jump in smooth.extras:
                rough.add(jump.table)
            if rough.squares() < _TREES_MAY_ERR * smooth.squares():
                rough.dissent = smooth.table[:, :, -1] - rough.table[:, :, -1]
                return rough
        if (trees := self._boosting.predictions(smooth.residuals(), wanted)) is not None:
            smooth.add(trees, least_score=1)
        return smooth

    def _add_jumps(self, stack: Stack) -> None:
        for _ in range(_MOST_JUMPS):
            residuals = stack.residuals()
            jumps = stack.as_extras(list(likeliest_jumps(stack.ridge.basis.curved, self.node, residuals)))
            scores = [abs(stack.score(jump, residuals)) for jump in jumps]
            if not jumps or max(scores) < _JUMP:
                return
            stack.add_extra(jumps[int(np.argmax(scores))])


def with_best_within(values: Array, limits: tuple[Array, Array]) -> Array:
    """Clipping would make actions tie wherever both are near a limit, so only whole states are moved."""
    best = values.max(axis=1, keepdims=True)
    return np.asarray(values + (np.clip(best, *limits) - best))


@dataclass
class RegressionFit:
    regression: Regression
    stack: Stack | None
    target: Target
    values: Array
    fitted: Array

    @property
    def inflation(self) -> Array:
        if self.stack is None:
            return np.zeros(0)
        return np.asarray(1 / (1 - self.stack.leverages()))

    def residuals(self, outcomes: Array) -> Array:
        return np.asarray(outcomes - self.fitted)

    def weights(self, arriving: Array) -> Array:
        if (stack := self.stack) is None:
            return np.zeros(0)
        ridge = stack.ridge
        weights = stack.at_rows(ridge.solve(self._moments(arriving), stack.balance_penalty))[:, 0]
        for table, novel, size in stack.extras:
            wanted = self._policy_mean(arriving, table)
            weights += stack.at_rows(novel) * ((wanted - ridge.weights @ (weights * stack.at_rows(table))) / size)
        return np.asarray(weights * self.regression.tilt * self.regression.scale)

    def unshown_variance(self, arriving: Array, weights: Array, outcomes: Array) -> Array | float:
        """What the weights leave out of balance, times the doubt about the coefficients: σ² d'(G + λΛ)⁻¹ d."""
        if (stack := self.stack) is None:
            return 0.0
        sizes, penalty = stack.ridge.sizes, stack.balance_penalty
        imbalance = self._moments(arriving)[:, 0] * penalty / (sizes + penalty)
        noise = np.average(self.residuals(outcomes) ** 2, axis=0, weights=stack.ridge.weights)
        variance = noise * (imbalance**2 / (sizes + stack.penalty)).sum()
        if stack.dissent is not None:
            shown = (weights * self.regression.node.weights) @ stack.at_rows(stack.dissent)
            variance += (self._policy_mean(arriving, stack.dissent) - shown) ** 2 * ratio(noise, noise[-1])
        return np.asarray(variance)

    def _policy_mean(self, arriving: Array, table: Array) -> float:
        target = self.target
        return float((arriving[target.point] * target.chance) @ at_cells(table, target.point, target.option))

    def _moments(self, arriving: Array) -> Array:
        assert self.stack
        target = self.target
        return self.stack.ridge.moments(target.point, target.option, (arriving[target.point] * target.chance)[:, None])
