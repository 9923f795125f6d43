"""Follows a policy through a decision whose unseen outcomes are as bad, or as good, as confounding allows.

With f = R + V', h its pseudo-outcome under the worst Q, and u the share of those given a who would not have taken it:

    Q(s, a) = E[(1 - u) f + u h | s, a]

The influence function has one more term than a value's, since u comes from the logs' own chance of the action. This is
robust fitted Q evaluation (Bruns-Smith and Zhou 2023), with a one-step correction.
"""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ..bounds.adversary import LOWER, Adversary, Side, Worst, limit
from ..bounds.losses import WholeStage
from ..bounds.switches import Switches
from ..data.laws import Hinges
from ..ledger import Ledger
from ..sweep import Continuation
from ..targets.visits import Visit
from .following import NodeValues, onward


def worst_case(adversary: Adversary, side: Side, visit: Visit, continuation: Continuation) -> "WorstValues":
    """An option without support is given the worst value that it could have."""
    node, switches = visit.node, visit.target
    assert isinstance(node, WholeStage)
    prospect = node.prospect(continuation, side)
    blend, worst = prospect.outcomes, None
    if isinstance(switches, Switches) and len(node.rows):
        worst = node.worst(adversary, prospect, side)
        blend = blend + switches.unseen_share * (worst.pseudo_outcomes - blend)
    outcomes, factors = node.completed(blend[:, None])
    fit = visit.nuisance.fit(outcomes, visit.supported, continuation.limits)

    filler = np.array([limit(continuation.limits, side)])
    lacking = switches.only(~visit.is_supported)
    worth = np.full(len(lacking.point), filler)
    if worst and worst.following is not None:
        worth = np.where(lacking.option < 0, worth, worst.unseen[lacking.point, lacking.option])
    values = fit.values + np.bincount(lacking.point, lacking.chance * worth, node.points.size)[:, None]
    fitted = NodeValues(visit, continuation, fit, values, filler, continuation.limits)
    return WorstValues(fitted, outcomes, factors, worst, side)


@dataclass
class WorstValues:
    fitted: NodeValues
    outcomes: Array
    """The blend that was fitted."""
    factors: Array
    """By which each row's weight goes on to the next stage."""
    worst: Worst | None
    """None where the policy changes nothing."""
    side: Side

    @property
    def values(self) -> Array:
        return self.fitted.values

    def forwards(self, arriving: Array, ledger: Ledger) -> Array:
        """The chances go forward under the worst Q."""
        visit, continuation, worst = self.fitted.visit, self.fitted.continuation, self.worst
        node, switches = visit.node, visit.target
        flow = self.fitted.book(self.outcomes, arriving, ledger) * self.factors
        if isinstance(node, WholeStage) and node.laws:
            weights = -self.side * flow / node.weights * self.fitted.fit.inflation
            ledger.book_hinges(node, node.laws(self.side), self._hinges(node.kept), weights[node.kept])
        if not (worst and isinstance(switches, Switches)):
            return onward(node.following, flow, continuation)

        terms = switches.behaviour.fit.weights(arriving) * _surprises(switches, worst)
        ledger.book_correction(node.weights @ terms)
        ledger.book_influence(node, terms[:, None])
        unseen = flow * switches.unseen_share
        optimism = max(0.0, float(unseen @ worst.optimism))
        ledger.book_doubt(*((optimism, 0) if self.side == LOWER else (0, optimism)))

        moved = unseen * (worst.likelihood_ratio - 1)
        if worst.has_fitted_quantiles:
            # What a state gains is taken back from states like it. Otherwise the total would grow at each step.
            gains = np.bincount(node.point, moved, node.points.size)
            moved -= self.fitted.fit.weights(gains) * node.weights * self.factors
        chances = onward(node.following, flow + moved, continuation)
        if worst.following is not None:
            chances += onward(worst.following.ravel(), (arriving[:, None] * switches.switched).ravel(), continuation)
        return chances

    def _hinges(self, kept: Array) -> Hinges:
        """The blend of each merged row, as a function of its reward."""
        switches, worst = self.fitted.visit.target, self.worst
        if not (worst and isinstance(switches, Switches)):
            return Hinges.straight(np.ones(len(kept)))
        share, own = switches.unseen_share[kept], worst.hinges or Hinges.straight(worst.likelihood_ratio[kept])
        return own._replace(slopes=1 - share + share * own.slopes, bends=share * own.bends)


def _surprises(switches: Switches, worst: Worst) -> Array:
    """For each row, how much V(s) moves as P(a | s) moves towards the action that was taken."""
    behaviour = switches.behaviour
    node = behaviour.node
    slopes = switches.if_natural * worst.seen - switches.if_not * worst.unseen
    return np.asarray(slopes[node.point, node.option] - (behaviour.chances * slopes).sum(axis=1)[node.point])
