"""A linear model's values, residuals and weights.

With G = Φ'WΦ + Λ, and m the mean of the terms φ where the policy arrives and acts:

    Q = φ' G⁻¹ Φ'W y        w = W Φ θ        θ = G⁻¹ m

These are the smallest weights that balance the terms (Chernozhukov, Newey and Singh 2022). No chance is inverted, so
none explodes. What they leave of the bias is a product: of what the terms miss of the outcome, and of the behaviour.
"""

from dataclasses import dataclass

import numpy as np

from ....arrays import Array, ratio
from ...data.nodes import Node
from ...targets.target import Target
from ..protocol import Limits
from .model import Model


@dataclass(frozen=True, eq=False)
class Linear:
    """A node's model under a policy."""

    node: Node
    target: Target
    rows: Array
    """Those of the node that it is fitted on. The others have no weight and no residual."""
    probe: Array | None
    """See `Following`."""
    model: Model

    def values(self, coefficients: Array, limits: Limits | None = None) -> Array:
        """V, by point and column."""
        target, chosen = self.target, self.model.at_wanted.times(coefficients)
        chosen = np.clip(chosen, *limits, out=chosen) if limits else chosen
        if len(chosen) == self.node.points.size and (target.chance == 1).all():
            return chosen
        return np.column_stack([np.bincount(target.point, target.chance * q, self.node.points.size) for q in chosen.T])

    def moments(self, arriving: Array) -> Array:
        """m, as one column."""
        return self.model.at_wanted.moments((arriving[self.target.point] * self.target.chance)[:, None])

    def flow(self, representer: Array) -> Array:
        """w, from θ."""
        solver = self.model.solver
        return np.asarray(solver.weights * solver.design.times(representer[:, None])[:, 0])

    def unshown_variance(self, representer: Array, residuals: Array) -> Array:
        """What the penalties leave out of balance, times the prior spread of the coefficients: σ² θ'Λθ.

        With a probe, also what a fit with no shape could differ by.
        """
        model = self.model
        residuals = residuals * model.inflation[:, None]
        variance = np.average(residuals**2, 0, model.solver.weights) * (model.solver.penalties @ representer**2)
        if self.probe is not None:
            missed = np.maximum((self.probe**2 / model.rows.counts) @ residuals**2, (self.probe @ residuals) ** 2)
            variance += self.flow(representer).sum() ** 2 * missed
        return np.asarray(variance)

    def by_row(self, own: Array) -> Array:
        """From its own rows to all the node's."""
        whole = np.zeros((len(self.node.rows), *own.shape[1:]))
        whole[self.rows] = own
        return whole


class RegressionFit:
    def __init__(self, linear: Linear, outcomes: Array, limits: Limits) -> None:
        self._linear = linear
        self._limits = limits
        self._coefficients = linear.model.solver.fit(outcomes[linear.rows])
        self.values = linear.values(self._coefficients, limits)
        self._latest: tuple[Array, Array] | None = None

    @property
    def inflation(self) -> Array:
        return self._linear.by_row(self._linear.model.inflation)

    def residuals(self, outcomes: Array) -> Array:
        return self._linear.by_row(self._residuals(outcomes))

    def weights(self, arriving: Array) -> Array:
        linear = self._linear
        return linear.by_row(ratio(linear.flow(self._representer(arriving)), linear.node.weights[linear.rows]))

    def unshown_variance(self, arriving: Array, weights: Array, outcomes: Array) -> Array:
        return self._linear.unshown_variance(self._representer(arriving), self._residuals(outcomes))

    def drift(self, arriving: Array) -> Array:
        return self._linear.model.drift(self._representer(arriving)[:, None], self._coefficients)

    def _residuals(self, outcomes: Array) -> Array:
        fitted = self._linear.model.solver.design.times(self._coefficients)
        return np.asarray(outcomes[self._linear.rows] - np.clip(fitted, *self._limits))

    def _representer(self, arriving: Array) -> Array:
        if self._latest is None or self._latest[0] is not arriving:
            self._latest = arriving, self._linear.model.solver.solve(self._linear.moments(arriving))[:, 0]
        return self._latest[1]


@dataclass
class NoFit:
    """Where there are no rows, or nothing that the policy does has support."""

    values: Array
    inflation: Array

    def residuals(self, outcomes: Array) -> Array:
        return np.zeros_like(outcomes)

    def weights(self, arriving: Array) -> Array:
        return np.zeros(len(self.inflation))

    def unshown_variance(self, arriving: Array, weights: Array, outcomes: Array) -> float:
        return 0.0

    def drift(self, arriving: Array) -> float:
        return 0.0
