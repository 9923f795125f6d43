"""The worst that each action could have led to, for those who did not take it."""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import Final, Literal, NamedTuple, Protocol

import numpy as np

from ...arrays import Array, grouped
from ..data.laws import Hinges, Laws
from ..data.nodes import Node
from ..data.rewards import RewardRange
from ..nuisance.models import Models
from ..nuisance.protocol import NO_LIMITS, Limits
from .anything import Anything
from .merged_tails import MergedTails
from .tails import Tilt, worst_tilt

Side = Literal[-1, 1]
"""Which way the adversary pushes the value."""
LOWER: Final = -1
UPPER: Final = 1

_LEAST_SPREAD: Final = 0.2
"""As a share of the mean spread. A fitted spread may come near 0, or pass it."""


class Prospect(NamedTuple):
    """What one decision leads to."""

    outcomes: Array
    """R + V', for each row."""
    scale: float
    """How much the reward counts."""
    later: Array
    """V', for each point of the next node."""
    limits: Limits
    later_limits: Limits
    laws: Laws | None = None
    """If the rows are merged, those of their outcomes about these means, with the sign that makes the lower worse."""


class Worst(NamedTuple):
    seen: Array
    """By point and option, the mean outcome of those who took the action."""
    unseen: Array
    """The same for those who did not, under the worst Q."""
    pseudo_outcomes: Array
    """For each row. Their mean in a cell is `unseen`."""
    likelihood_ratio: Array
    """For each row, how much its pseudo-outcome moves with its outcome."""
    optimism: Array
    following: Array | None = None
    """By point and option, the point that the worst Q leads to, if that is not by way of a row. -1 is none."""
    has_fitted_quantiles: bool = False
    """Whether they move with a regression's mean, so that the likelihood ratios have a mean of only about 1."""
    hinges: Hinges | None = None
    """For merged rows, the pseudo-outcome as a function of the reward, unless its slope is the likelihood ratio."""


class Adversary(Protocol):
    @property
    def ranges(self) -> Sequence[RewardRange]: ...

    def worst(self, node: Node, prospect: Prospect, side: Side) -> Worst: ...


def limit(limits: Limits, side: Side) -> float:
    return float(limits[0 if side == LOWER else 1][0])


class Bounded:
    """Q / P lies from 1 / Γ to Γ."""

    def __init__(self, models: Models, strength: float) -> None:
        self.models = models
        self.strength = strength
        self.ranges = models.plan.ranges
        self._means, self._spreads, self._shifts = (Means(models) for _ in range(3))
        self._tails = cache(partial(MergedTails, strength=strength))

    def worst(self, node: Node, prospect: Prospect, side: Side) -> Worst:
        outcomes = prospect.outcomes
        baseline = self._baseline(node, prospect)
        seen = baseline[:, None] + self._means(node, outcomes - baseline[node.point])
        is_fitted, hinges = self.models.plan.method == "regression", None
        if is_fitted:
            scores, spreads, groups = self._standardised(node, outcomes, seen[node.point, node.option])
            tilt = worst_tilt(-side * scores, groups, node.weights, node.counts, self.strength)
            tilt = Tilt(spreads * tilt.shortfall, tilt.likelihood_ratio, spreads * tilt.optimism)
        elif prospect.laws:
            tilt, hinges = self._tails(node, prospect.laws).worst_tilt(-side * outcomes)
        else:
            groups = grouped([node.point, node.option], len(outcomes)).ids
            tilt = worst_tilt(-side * outcomes, groups, node.weights, node.counts, self.strength)
        shifts = side * tilt.shortfall
        unseen = seen + self._shifts(node, shifts)
        return Worst(seen, unseen, outcomes + shifts, tilt.likelihood_ratio, tilt.optimism, None, is_fitted, hinges)

    def _baseline(self, node: Node, prospect: Prospect) -> Array:
        """V' at the node's own points, where the next step shares them. Only the rest of the mean need be fitted.

        What a regression misses of the mean passes for spread, and widens the bounds. Where states last, V' grows with
        the horizon and so would its misfit, but R + V'(s') - V'(s) does not.
        """
        stage = self.models.plan.nodes.stages[node.number]
        is_shared = len(prospect.later) and stage.following == stage.decision
        return prospect.later if is_shared else np.zeros(node.points.size)

    def _standardised(self, node: Node, outcomes: Array, means: Array) -> tuple[Array, Array, Array]:
        """A row's quantile is its mean, plus its spread times a quantile of the residuals of rows with a like mean."""
        residuals = outcomes - means
        usual = float(np.average(np.abs(residuals), weights=node.weights)) or 1.0
        spreads = self._spreads(node, np.abs(residuals))[node.point, node.option]
        spreads = np.maximum(spreads, _LEAST_SPREAD * usual)
        bins = np.zeros(len(means), int)
        for option in np.unique(node.option):
            rows = np.flatnonzero(node.option == option)
            levels = np.linspace(0, 1, 1 + round(len(rows) ** (1 / 3)))[1:-1]
            bins[rows] = np.searchsorted(np.quantile(means[rows], levels), means[rows])
        return residuals / spreads, spreads, grouped([node.option, bins], len(bins)).ids


class Unbounded:
    """Q may be anything (Manski 1990)."""

    def __init__(self, models: Models) -> None:
        self._means = Means(models)
        self.anything = Anything(models)

    @cached_property
    def ranges(self) -> Sequence[RewardRange]:
        return self.anything.ranges

    def worst(self, node: Node, prospect: Prospect, side: Side) -> Worst:
        seen = self._means(node, prospect.outcomes)
        following = None
        unseen = np.full(seen.shape, limit(prospect.limits, side))
        if possible := self.anything.outcomes(node):
            later = np.append(prospect.later, limit(prospect.later_limits, side))
            ahead = possible.following if len(prospect.later) else np.full(possible.following.shape, -1)
            totals = prospect.scale * possible.rewards + later[ahead]
            chosen = (side * totals).argmax(axis=2, keepdims=True)
            unseen = np.take_along_axis(totals, chosen, 2)[:, :, 0]
            following = np.take_along_axis(ahead, chosen, 2)[:, :, 0]
        nothing = np.zeros(len(node.rows))
        return Worst(seen, unseen, unseen[node.point, node.option], nothing, nothing, following)


class Means:
    """By point and option, the mean of one quantity at step after step."""

    def __init__(self, models: Models) -> None:
        self._nuisance = cache(models.quick)

    def __call__(self, node: Node, values: Array) -> Array:
        return self._nuisance(node).action_values(values[:, None], NO_LIMITS)
