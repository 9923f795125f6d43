"""The one loop behind every estimator: backwards for the values, and then forwards for the weights.

At each node, with R the reward paid there and V' the value at the next node:

    Q(s, a) = E[R + V' | s, a]        V(s) = Σ_a g(a | s) Q(s, a)

The weight w(s, a) is the chance that the policy reaches (s, a) over the chance that the logs do and show its outcome.
The efficient influence function is the sum over nodes of w (R + V' - Q). See Bang and Robins (2005), and for weights
that depend on the state alone Kallus and Uehara (2020).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from math import ceil, log
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array, ratio
from ..errors import Error
from ..progress import Progress
from .data.nodes import Node
from .data.rewards import RewardRange
from .data.sample import Score
from .inference.estimate import Estimate
from .nuisance.protocol import Fit, Limits, Nuisance
from .targets.targets import Target, Targets

_KEPT_NUMBERS: Final = 20_000_000
"""Fits are kept for the forward pass up to this size. Past it, the backward pass is run again in stretches."""


@dataclass(eq=False)
class Visit:
    """A node under the policy, for as many decisions as it stays the same."""

    node: Node
    target: Target
    is_supported: Array
    supported: Target
    missing: Array | None
    """For each point, the chance of an option without support. None if there is none."""
    steps: list[int] = field(default_factory=list)
    occupancy: Array | float = 0.0
    """The chance of each point, summed over those decisions."""
    ratios: Array | None = None
    """For each row, the policy's chance of it over the logs' chance."""

    @classmethod
    def of(cls, node: Node, target: Target, nuisance: Nuisance) -> "Visit":
        is_supported = nuisance.supports(target.point, target.option)
        if is_supported.all():
            return cls(node, target, is_supported, target, None)
        missing = np.bincount(target.point, target.chance * ~is_supported, node.points.size)
        return cls(node, target, is_supported, target.only(is_supported), missing)

    @cached_property
    def precedes_reward(self) -> bool:
        return self.node.role != "loss" or bool(self.node.pays.any())

    def limits(self, later: Limits, whole: Limits) -> Limits:
        """Those of its values, given those of the later stages, and of the same with this one."""
        if self.precedes_reward:
            return whole
        return later if (self.node.following >= 0).all() else (np.minimum(later[0], 0), np.maximum(later[1], 0))

    def filled(self, values: Array, limits: Limits) -> tuple[Array, Array]:
        """An option without support is given the mean value of those with it. The interval allows for any other."""
        if self.missing is None:
            return values, limits[0]
        supported = self.node.mass @ (1 - self.missing)
        filler = self.node.mass @ values / supported if supported > 1e-9 else (limits[0] + limits[1]) / 2
        filler = np.clip(filler, *limits)
        return values + self.missing[:, None] * filler, filler


class Fitted(NamedTuple):
    visit: Visit
    fit: Fit
    later: Array
    """The values at the next node."""
    filler: Array
    """What an option without support is taken to be worth."""
    limits: Limits


class SequentialRegression:
    """The value of a policy up to each of the decisions `steps`, with what estimators and diagnostics are made of."""

    def __init__(
        self,
        targets: Targets,
        nuisance: Callable[[Node], Nuisance],
        ranges: Sequence[RewardRange],
        steps: Sequence[int],
        progress: Progress,
    ) -> None:
        self._targets = targets
        self._nuisance = cache(nuisance)
        self._ranges = ranges
        self._steps = np.array(steps)
        self._progress = progress
        self.discount = float(targets.stages.order.timeline.template.model.discount)
        self._visits: dict[Target, Visit] = {}
        self.correction = np.zeros(len(steps))
        """The sum of the weighted residuals."""
        self.scores: dict[int, Score] = {}
        self.unshown_variance = np.zeros(len(steps))
        self.unsupported = np.zeros(len(steps))
        self.doubt = np.zeros((2, len(steps)))
        self.visits: list[Visit] = []
        """Those that the policy makes, in order."""

        stretches = self._stretches()
        self._last = stretches[-1][-1]
        ends = [(np.zeros((0, len(steps))), (np.zeros(len(steps)), np.zeros(len(steps))))]
        for stretch in reversed(stretches):
            kept, end = self._backwards(stretch, *ends[-1])
            ends.append(end)
        values, self.limits = ends.pop()
        opening = kept[0][1][0].visit.node
        if not opening.mass.any():
            raise Error("no episode is in view at step 1", help="choose an `origin` at which some are")
        arriving = ratio(opening.mass, opening.mass.sum())
        self.plug_in = arriving @ values
        for stretch in stretches:
            end = ends.pop()
            if stretch is not stretches[0]:
                kept, (again, _) = self._backwards(stretch, *end)
                # A regression may not fit quite as it did the first time, and the residuals must still telescope.
                self.correction += arriving @ (again - values)
            for k, fits in kept:
                for fitted in fits:
                    arriving = self._forwards(k, fitted, arriving)
            values = end[0]

    def exact_curve(self) -> list[Estimate]:
        """For endless logs, in which a chance as small as a rounding error is none."""
        pairs = zip(self.plug_in.tolist(), self.unsupported.tolist(), strict=True)
        return [Estimate(value, unsupported=min(1.0, lost) if lost > 1e-12 else 0.0) for value, lost in pairs]

    def weight_scores(self) -> dict[int, Score]:
        """Scores that add up to the weight of an episode's rewards in the last estimate."""
        slopes = {number: np.abs(own.slope[:, -1:]) for number, own in self.scores.items() if number}
        return {number: Score(weights, np.zeros_like(weights)) for number, weights in slopes.items()}

    def _stretches(self) -> list[range]:
        horizon = int(self._steps[-1])
        if self.discount < 1:
            # Later rewards are too small to change a 64-bit number.
            horizon = min(horizon, ceil(log(1e-18 * (1 - self.discount)) / log(self.discount or 1e-300)) + 1)
        size = max(node.points.size for k in {1, horizon} for node, _ in self._targets.at(k))
        height = max(ceil(horizon**0.5), _KEPT_NUMBERS // (4 * (size + 100) * len(self._steps)))
        return [range(k, min(k + height + 1, horizon + 1)) for k in range(0, horizon + 1, height + 1)]

    def _scale(self, k: int) -> Array:
        """How much the reward of decision k counts in each estimate."""
        return np.asarray(self.discount ** max(k - 1, 0) * (k <= self._steps))

    def _backwards(
        self, stretch: range, values: Array, limits: Limits
    ) -> tuple[list[tuple[int, list[Fitted]]], tuple[Array, Limits]]:
        kept = []
        for k in reversed(stretch):
            self._progress("working back from the horizon", 1 - k / self._targets.stages.horizon)
            scale = self._scale(k)
            visits = self._visits_at(k)
            fits = []
            after = limits
            limits = self._ranges[visits[0].node.number].before(limits, scale)
            for visit in reversed(visits):
                # Nothing follows the last reward, so a loss after it hides nothing.
                if visit.precedes_reward or k < self._last:
                    fitted, values = self._fitted(k, visit, values, visit.limits(after, limits), after)
                    fits.append(fitted)
            kept.append((k, fits[::-1]))
        return kept[::-1], (values, limits)

    def _fitted(self, k: int, visit: Visit, later: Array, limits: Limits, after: Limits) -> tuple[Fitted, Array]:
        """A node's fit and its values, which lie within `limits`. Those of the next stage lie within `after`."""
        fit = self._nuisance(visit.node).fit(outcomes_at(visit.node, self._scale(k), later), visit.supported, limits)
        values, filler = visit.filled(fit.values, limits)
        return Fitted(visit, fit, later, filler, limits), values

    def _forwards(self, k: int, fitted: Fitted, arriving: Array) -> Array:
        """Takes the chance of each point of a node to that of each point of the next."""
        visit, fit, later, filler, (low, high) = fitted
        node = visit.node
        scale = self._scale(k)
        if not visit.steps:
            self.visits.append(visit)
            visit.ratios = fit.weights(node.mass) * (node.tilt if node.role == "decision" else 1)
        visit.steps.append(k)
        visit.occupancy = visit.occupancy + arriving
        if visit.missing is not None:
            lost = max(0.0, float(arriving @ visit.missing))
            self.unsupported += lost * (k <= self._steps)
            self.doubt += lost * (filler - low), lost * (high - filler)

        outcomes = outcomes_at(node, scale, later)
        weights = fit.weights(arriving)
        residuals = fit.residuals(outcomes)
        flow = weights * node.weights
        self.correction += flow @ residuals
        self.unshown_variance += fit.unshown_variance(arriving, weights, outcomes)
        if node.number not in self.scores:
            self.scores[node.number] = Score(*np.zeros((2, len(node.tally), len(scale))))
        level, slope = self.scores[node.number]
        influence = (weights * node.tilt * fit.inflation)[:, None]
        node.add_by_row(level, influence * residuals)
        node.add_by_row(slope, influence * node.pays[:, None] * scale)
        return np.bincount(node.following + 1, flow, len(later) + 1)[1 : len(later) + 1]

    def _visits_at(self, k: int) -> list[Visit]:
        targets = self._targets.at(k)
        for node, target in targets:
            if target not in self._visits:
                self._visits[target] = Visit.of(node, target, self._nuisance(node))
        return [self._visits[target] for _, target in targets]


def outcomes_at(node: Node, scale: Array, later: Array) -> Array:
    """R + V', for each row. `later` is empty where no row goes on."""
    rewards = node.rewards[:, None] * scale
    if not len(later):
        return rewards
    # `OVER` is the last row.
    return np.asarray(rewards + np.vstack([later, np.zeros(len(scale))]).take(node.following, axis=0))
