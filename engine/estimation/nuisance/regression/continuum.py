"""A regression for an action that takes any value in a range, such as a price or a dose.

The action becomes one more variable of the state. Each pair of a state and an action, logged or chosen by the policy,
is then a point of a node with no options, and the usual regression fits that. For a shift of the natural action, its
weights stand for the density ratio of Díaz and van der Laan (2012).
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Final, NamedTuple

import numpy as np

from ....arrays import Array, spread
from ...data.nodes import NO_OPTIONS, Node, Points
from ...nuisance.protocol import NO_LIMITS
from ...targets.targets import Target
from ...thresholds import BRIDGED_SHARE, NEARBY_ACTION, SMALLEST_GAP
from ..learners import Learners
from .features import Features
from .nuisance import Regression, RegressionFit, with_best_within

_BANDS: Final = 8
_THIN_EDGE: Final = 0.07
_NEAR: Final = 5


class _Paired(NamedTuple):
    regression: Regression
    places: Array
    """The point of each pair that was asked for."""
    origins: Array
    """For each of its points, that of the state alone."""
    actions: Array


class Continuum:
    """What does not depend on the outcomes: where the logs show actions, and the nodes that pair them with states."""

    def __init__(self, node: Node, texts: frozenset[str], learners: Learners) -> None:
        self.node = node
        self.texts = texts
        self.learners = learners
        (self._levels,) = node.options.columns
        self.paired_with = lru_cache(2)(self._paired_with)

    def anew(self, boosts: bool) -> "ContinuumRegression":
        return ContinuumRegression(self, boosts)

    def supports(self, point: Array, option: Array) -> Array:
        """Whether states like this one show an action nearby. A few that lie just past the edge are bridged."""
        natural = self.node.points.natural
        assert natural is not None
        if self.node.role == "loss":
            paired = self._paired(point, self._levels[option])
            return paired.regression.supports(paired.places, np.zeros(len(point), int))
        if (option == natural[point]).all():
            return option >= 0
        is_supported = (option >= 0) & (self._distances(point, self._levels[option]) <= NEARBY_ACTION)
        is_few = np.count_nonzero(~is_supported) < min(SMALLEST_GAP, BRIDGED_SHARE * len(point))
        return np.asarray(is_supported | is_few)

    def menu(self) -> tuple[_Paired, Array]:
        """Each point with each level of `options.menu`, and whether that is at the thin edge of what it shows."""
        (levels,), size = self.node.options.menu.columns, self.node.points.size
        point = np.repeat(np.arange(size), len(levels))
        actions = np.tile(levels, size)
        is_thin = self._distances(point, actions, trimmed=_THIN_EDGE) > NEARBY_ACTION
        return self._paired(point, actions), is_thin.reshape(size, len(levels))

    def _paired_with(self, target: Target) -> tuple[_Paired, Target]:
        """The pairs that a policy chooses, and a target that takes the one option at every pair."""
        paired = self._paired(target.point, target.actions[0])
        everywhere = np.arange(len(paired.origins))
        agreement = target.agreement and partial(self._nearness, paired, target)
        columns = everywhere, 0 * everywhere, np.ones(len(everywhere)), everywhere < 0
        return paired, Target(*columns, [], agreement=agreement)

    def _nearness(self, paired: _Paired, target: Target) -> list[Array]:
        """The chance that the policy's action is near each pair's, and if so how far off it is.

        No row follows a rule exactly, so the nearest `_NEAR` n^(2/3) of n stand in. With the distance, this is a
        local linear fit at distance 0, which a kink there does not bias.
        """
        counts = np.bincount(target.point, minlength=self.node.points.size)
        pair, position = spread(counts[paired.origins])
        choice = (np.cumsum(counts) - counts)[paired.origins[pair]] + position
        is_set = ~target.keeps_natural(self.node)[choice]
        distances = is_set * np.abs(paired.actions[pair] - target.actions[0][choice])
        logged = np.append(distances[is_set & (pair < self.node.points.size)], 0)
        reach = np.quantile(logged, min(1, _NEAR * len(logged) ** (-1 / 3)))
        terms = distances <= reach, distances * (distances <= reach)
        return [np.bincount(pair, target.chance[choice] * term, len(paired.origins))[:, None] for term in terms]

    def _paired(self, point: Array, actions: Array) -> _Paired:
        """The node's own points come first, each with its logged action."""
        node, own = self.node, self.node.points
        assert own.natural is not None
        assert own.folds is not None
        logged = self._levels[own.natural]
        is_new = actions != logged[point]
        origin = np.append(np.arange(own.size), point[is_new])
        points = Points(
            (*own.terms, *node.options.actions),
            [*(column[origin] for column in own.columns), np.append(logged, actions[is_new])],
            len(origin),
            np.arange(len(origin)),
            folds=own.folds[origin],
            carried=[column[origin] for column in own.carried],
        )
        mass = np.append(node.mass * (own.natural >= 0), np.zeros(len(origin) - own.size))
        paired = replace(node, points=points, options=NO_OPTIONS, mass=mass, option=0 * node.option)
        regression = Regression(paired, Features(points, self.texts, own.size), self.learners)
        return _Paired(
            regression, np.where(is_new, own.size + np.cumsum(is_new) - 1, point), origin, points.columns[-1]
        )

    def _distances(self, point: Array, actions: Array, trimmed: float = 0) -> Array:
        """To the nearest logged departure from the usual action, among states with a like usual one, in their sd."""
        node, usual = self.node, self._usual_actions
        cuts = np.quantile(usual[node.point], np.linspace(0, 1, min(_BANDS, 1 + len(node.rows) // 300) + 1)[1:-1])
        bands = np.searchsorted(cuts, usual)
        distances = np.full(len(point), np.inf)
        departures = self._levels[node.option] - usual[node.point]
        for band in np.unique(bands[node.point]):
            shown = np.sort(departures[bands[node.point] == band])
            is_asked = bands[point] == band
            shown = shown[(edge := int(trimmed * len(shown))) : len(shown) - edge]
            wanted = actions[is_asked] - usual[point[is_asked]]
            nearest = shown[np.searchsorted((shown[:-1] + shown[1:]) / 2, wanted)]
            distances[is_asked] = np.abs(wanted - nearest) / max(shown.std(), 1e-12)
        return distances

    @cached_property
    def _usual_actions(self) -> Array:
        node = replace(self.node, options=NO_OPTIONS, option=0 * self.node.option)
        regression = Regression(node, Features(node.points, self.texts), Learners())
        return regression.action_values(self._levels[self.node.option, None].astype(float), NO_LIMITS)[:, 0]


class ContinuumRegression:
    def __init__(self, continuum: Continuum, boosts: bool) -> None:
        self.continuum = continuum
        self.supports = continuum.supports
        self._own = lru_cache(1)(lambda regression: regression.anew(boosts))

    def fit(self, outcomes: Array, target: Target, limits: tuple[Array, Array]) -> "ContinuumFit":
        (regression, places, *_), chosen = self.continuum.paired_with(target)
        fit = self._own(regression).fit(outcomes, chosen, limits)
        size = self.continuum.node.points.size
        values = [np.bincount(target.point, target.chance * column[places], size) for column in fit.values.T]
        return ContinuumFit(fit, target, places, np.column_stack(values))

    def propensities(self) -> Array:
        raise TypeError("a continuous action has no chances")

    def action_values(self, outcomes: Array, limits: tuple[Array, Array]) -> Array:
        """By point and level of `options.menu`. A level at the thin edge of what a state shows is worth the least."""
        (regression, places, *_), is_thin = self._menu
        values = self._own(regression).action_values(outcomes, NO_LIMITS)[places].reshape(is_thin.shape)
        values = np.where(is_thin, values.min(axis=1, keepdims=True) - 1e-3 * np.ptp(values), values)
        return with_best_within(values, limits)

    @cached_property
    def _menu(self) -> tuple[_Paired, Array]:
        """Kept no longer than this series of fits, since it has many times the node's points."""
        return self.continuum.menu()


@dataclass
class ContinuumFit:
    paired: RegressionFit
    target: Target
    places: Array
    values: Array

    @property
    def inflation(self) -> Array:
        return self.paired.inflation

    def residuals(self, outcomes: Array) -> Array:
        return self.paired.residuals(outcomes)

    def weights(self, arriving: Array) -> Array:
        return self.paired.weights(self._at_pairs(arriving))

    def unshown_variance(self, arriving: Array, weights: Array, outcomes: Array) -> Array | float:
        return self.paired.unshown_variance(self._at_pairs(arriving), weights, outcomes)

    def _at_pairs(self, arriving: Array) -> Array:
        return np.bincount(self.places, arriving[self.target.point] * self.target.chance, len(self.paired.values))
