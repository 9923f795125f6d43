"""A node's outcome regression: which rows it is fitted on, and with which terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final

import numpy as np

from ....arrays import Array
from ...data.nodes import OVER, Node
from ...targets.target import Target
from ..learners import Learners
from ..protocol import Limits, Witness
from .action_values import ActionValues, action_terms
from .arrivals import MOST_OPTIONS
from .behaviour import Behaviour
from .external import classified, regressed
from .features import Features
from .fits import Linear, NoFit, RegressionFit
from .following import following
from .model import FREE, Model, Rows
from .pairs import Pairs, joined, some_of
from .propensities import fitted_propensities
from .search import Search
from .support import Overlap
from .support_in_range import RangeOverlap
from .terms import Factor, Product, Readings, line_in, plain_lines

_LUCK: Final = 0.5
_SHARED: Final = 0.3
"""The penalty of a term that was chosen on other rows, or for the behaviour."""
_BESIDE: Final = 2
"""The same where a later value is part of the outcome. Terms that suit the reward may suit that badly, so they are
shrunk, and its search starts without them."""
_PREDICTION: Final = "prediction"


@dataclass(eq=False)
class NodeModels:
    """What all the fits at one node share."""

    node: Node
    behaviour: Behaviour
    learners: Learners
    features: Features
    witness: Witness | None

    def supports(self, point: Array, option: Array, actions: Sequence[Array]) -> Array:
        node, is_supported = self.node, self.overlap.supports(point, option, actions)
        if self.witness and node.role == "decision" and not node.options.is_continuum and not is_supported.all():
            # An option that these rows never take cannot be fitted, wherever others take it.
            doubted = np.flatnonzero(~is_supported & np.isin(option, node.option[node.weights > 0]))
            if len(doubted):
                is_supported[doubted] = self.witness(node, point[doubted], option[doubted])
        return is_supported

    @cached_property
    def overlap(self) -> Overlap | RangeOverlap:
        is_range = self.node.options.is_continuum and self.node.role == "decision"
        return (RangeOverlap if is_range else Overlap)(self.node, self.behaviour)

    @cached_property
    def propensities(self) -> Array:
        if self.node.options.is_continuum and self.node.role == "decision":
            raise TypeError("a continuous action has no chances")
        if self.learners.classifier is None:
            return fitted_propensities(self.node, self.behaviour)
        return classified(self.learners.classifier, self.features, self.node)

    @cached_property
    def tilt(self) -> Array:
        """With a user's classifier, the weights start from the inverses of its chances."""
        node, logged = self.node, self.node.tally.rows.propensities
        if self.learners.classifier is None or (node.options.is_continuum and node.role == "decision"):
            return np.ones(len(node.rows))
        inverse = 1 / self.propensities
        return inverse if logged is None or node.role == "loss" else np.where(logged[node.rows] > 0, 1, inverse)


class Regression:
    """For one series of outcomes at a node. Those of steps that share the node differ less and less, so terms are
    searched for ever more rarely. One that `is_quick` makes do with those that all nodes share.
    """

    def __init__(self, models: NodeModels, is_quick: bool) -> None:
        self.models = models
        self.node = models.node
        self._is_quick = is_quick
        self._fits = 0
        self._next_search = 1
        self._latest: Linear | None = None
        self._action_values: ActionValues | None = None

    def supports(self, point: Array, option: Array, actions: Sequence[Array] = ()) -> Array:
        return self.models.supports(point, option, actions)

    def propensities(self) -> Array:
        return self.models.propensities

    def fit(self, outcomes: Array, target: Target, limits: Limits) -> RegressionFit | NoFit:
        node = self.node
        if not (len(target.point) and node.weights.any()):
            return NoFit(np.zeros((node.points.size, outcomes.shape[1])), np.zeros(len(node.rows)))
        linear = self.linear(target)
        if self._is_due():
            linear = self.grown(outcomes[linear.rows, -1:])
        if not self.is_linear:
            linear = self._with_predictions(linear, outcomes[:, -1])
        return RegressionFit(linear, outcomes, limits)

    @property
    def is_linear(self) -> bool:
        """Whether a fit is linear in the outcomes, given its terms. A user's regressor need not be."""
        return self.models.learners.regressor is None or not self.models.features.all

    def linear(self, target: Target) -> Linear:
        """The model for a policy, with the terms that have been found so far."""
        if self._latest is None or self._latest.target is not target:
            earlier, self._latest = self._latest, self._first(target)
            if earlier:  # The policy has changed, and what was found may still be of use.
                known = set(self._latest.model.rows.variables)
                found = tuple(term for term in earlier.model.found if all(each.variable in known for each in term))
                model = replace(
                    self._latest.model, found=found, doubtful=earlier.model.doubtful, grouping=earlier.model.grouping
                )
                self._latest = replace(self._latest, model=model)
        return self._latest

    def grown(self, outcomes: Array) -> Linear:
        """The latest model, with any more terms that these outcomes of its rows call for."""
        assert self._latest
        if not self._is_quick:
            model = self._latest.model
            self._latest = replace(self._latest, model=model.grown(outcomes, _LUCK, list(action_terms(model.rows))))
        return self._latest

    def action_values(self, outcomes: Array, limits: Limits) -> Array:
        """By point and level of `options.menu`. Clipping would make actions tie, so only whole states are moved."""
        models, node = self.models, self.node
        if not node.weights.any():
            return np.zeros((node.points.size, node.options.menu.size))
        if not self.is_linear:
            point, option = np.indices((node.points.size, node.options.menu.size)).reshape(2, -1)
            wanted = Pairs.at(node, point, [column[option] for column in node.options.menu.columns])
            (values,) = self._predictions(outcomes[:, 0], wanted)
            values = values.reshape(node.points.size, -1)
        else:
            if not self._action_values:
                self._action_values = ActionValues(node, models.behaviour, models.tilt, self._is_quick)
            values = self._action_values(outcomes, self._is_due())
        if isinstance(models.overlap, RangeOverlap):
            values = np.where(
                models.overlap.thin_edges, values.min(axis=1, keepdims=True) - np.ptp(values) / 1e3, values
            )
        best = values.max(axis=1, keepdims=True)
        return np.asarray(values + (np.clip(best, *limits) - best))

    def _is_due(self) -> bool:
        self._fits += 1
        if self._fits < self._next_search:
            return False
        self._next_search = self._fits + (self._fits + 1) // 2
        return True

    def _first(self, target: Target) -> Linear:
        node, behaviour = self.node, self.models.behaviour
        own = following(node, target)
        weights = (node.weights * self.models.tilt)[own.rows] * own.shares
        variables = [*behaviour.variables_at(own.logged), *own.variables]
        rows = Rows.of(behaviour, own.logged, weights, node.counts[own.rows], node.options.actions, variables)
        shared = behaviour.terms_at(own.logged)
        if target.moves_actions or _has_unknown_chances(node):
            shared += _unbalanced(rows, shared, own.chosen, node.mass[target.point] * target.chance)
        penalty = _SHARED if (node.following == OVER).all() else _BESIDE
        penalties = dict(_background(rows, own.chosen)) | own.penalties | dict.fromkeys(shared[1:], penalty)
        return Linear(node, target, own.rows, own.probe, Model(rows, own.chosen, penalties))

    def _with_predictions(self, linear: Linear, outcomes: Array) -> Linear:
        """Those of the user's regressor are one more term."""
        model, centre, spread = linear.model, outcomes.mean(), outcomes.std() or 1
        both = model.rows.pairs, model.wanted
        logged, chosen = (
            pairs.with_columns({_PREDICTION: (values - centre) / spread})
            for pairs, values in zip(both, self._predictions(outcomes, *both), strict=True)
        )
        penalties = {**model.penalties, (Factor(line_in(_PREDICTION)),): FREE}
        rows = replace(model.rows, pairs=logged)
        return replace(linear, model=replace(model, rows=rows, wanted=chosen, penalties=penalties))

    def _predictions(self, outcomes: Array, *wanted: Pairs) -> list[Array]:
        models = self.models
        weights = self.node.weights * models.tilt
        return regressed(models.learners.regressor, models.features, self.node, weights, outcomes, wanted)


def _has_unknown_chances(node: Node) -> bool:
    """Whether it has more options than the behaviour models, and no logged propensities that weigh them instead."""
    logged = node.tally.rows.propensities
    is_weighted = logged is not None and logged[node.rows].all() and np.ptp(node.tilt) > 0
    is_many = node.options.size > MOST_OPTIONS + 1 and not node.options.is_continuum
    return node.role == "decision" and is_many and not is_weighted


def _background(rows: Rows, chosen: Pairs) -> Iterator[tuple[Product, float]]:
    """Terms that no search need choose, since many faint confounders can add up. Together they are shrunk as if they
    explained as much as the noise does.
    """
    some = Readings(chosen[:: 1 + len(chosen) // 2000])
    lines = plain_lines(rows.variables)
    yield from ((line, len(lines)) for line in lines)
    actions = [term for term in action_terms(rows) if np.ptp(some.matrix([term]))]
    yield from ((term, 1) for term in actions)


def _unbalanced(rows: Rows, known: list[Product], chosen: Pairs, chances: Array) -> list[Product]:
    """The terms that tell the policy's pairs from the rows, as a density ratio must (Díaz and others 2021)."""
    some = some_of(len(chosen), len(rows.pairs))  # A policy that draws its action has many pairs for each row.
    chosen, chances = chosen[some], chances[some]
    sizes = chances * (rows.counts.sum() / chances.sum())
    weights, counts = np.append(rows.weights, sizes), np.append(rows.counts, np.maximum(sizes, 1))
    labels = np.append(np.zeros(len(rows.pairs)), np.ones(len(chosen)))
    return (
        Search(rows.variables, joined([rows.pairs, chosen]), weights, counts).extended(known, labels[None], _LUCK).terms
    )
