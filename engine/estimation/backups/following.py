"""Follows a policy through a node:

    Q(s, a) = E[R + V' | s, a]        V(s) = Σ_a g(a | s) Q(s, a)

The weight w(s, a) is the chance that the policy reaches (s, a) over the chance that the logs do and show its outcome.
"""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ..ledger import Ledger
from ..nuisance.protocol import Fit, Limits
from ..sweep import Continuation
from ..targets.visits import Visit


def following(visit: Visit, continuation: Continuation) -> "NodeValues":
    """An option without support is given the mean value of those with it. The interval allows for any other."""
    limits = visit.limits(continuation.limits, continuation.later_limits)
    fit = visit.fit(continuation.outcomes(visit.node), limits)
    if visit.missing is None:
        return NodeValues(visit, continuation, fit, fit.values, limits[0], limits)
    mass = visit.node.mass
    supported = mass @ (1 - visit.missing)
    filler = np.clip(mass @ fit.values / supported if supported > 1e-9 else (limits[0] + limits[1]) / 2, *limits)
    return NodeValues(visit, continuation, fit, fit.values + visit.missing[:, None] * filler, filler, limits)


@dataclass
class NodeValues:
    visit: Visit
    continuation: Continuation
    fit: Fit
    values: Array
    filler: Array
    """What an option without support is taken to be worth."""
    limits: Limits

    def forwards(self, arriving: Array, ledger: Ledger) -> Array:
        flow = self.book(self.continuation.outcomes(self.visit.node), arriving, ledger)
        return onward(self.visit.node.following, flow, self.continuation)

    def book(self, outcomes: Array, arriving: Array, ledger: Ledger) -> Array:
        """Books the residuals of the outcomes that were fitted, and gives the chance that each row stands for."""
        visit, fit = self.visit, self.fit
        node = visit.node
        ledger.book_visit(visit, arriving)
        if visit.missing is not None:
            lost = max(0.0, float(arriving @ visit.missing))
            ledger.book_doubt(lost * (self.filler - self.limits[0]), lost * (self.limits[1] - self.filler), lost)

        weights = fit.weights(arriving)
        residuals = fit.residuals(outcomes)
        flow = weights * node.weights
        ledger.book_correction(flow @ residuals, fit.unshown_variance(arriving, weights, outcomes))
        ledger.book_drift(fit.drift(arriving))
        influence = (weights * node.tilt * fit.inflation)[:, None]
        ledger.book_influence(node, influence * residuals, influence * node.pays[:, None] * self.continuation.counts)
        return np.asarray(flow)


def onward(points: Array, flow: Array, continuation: Continuation) -> Array:
    """The chance of each point of the next node, from that of each way to them. -1 leads nowhere."""
    size = len(continuation.later) + 1
    return np.bincount(points + 1, flow, size)[1:size]
