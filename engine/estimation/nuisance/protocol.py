"""What the sweep asks of a node's outcome model and weights."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Final, Protocol

import numpy as np

from ...arrays import Array

if TYPE_CHECKING:
    from ..data.nodes import Node
    from ..targets.target import Target

Limits = tuple[Array, Array]
NO_LIMITS: Final = np.array([-np.inf]), np.array([np.inf])
Witness = Callable[["Node", Array, Array], Array]
"""Whether other rows show that the logger does take these options at these points of a decision."""


class Fit(Protocol):
    """A node's models at one decision. Outcomes and values have a column for each estimate."""

    @property
    def values(self) -> Array:
        """V, at each point."""

    @property
    def inflation(self) -> Array:
        """For each row, how much larger its residual would be if it had not been fitted to."""

    def residuals(self, outcomes: Array) -> Array: ...

    def weights(self, arriving: Array) -> Array:
        """For each row, the chance that one unit of its weight stands for, given the chance of each point."""

    def unshown_variance(self, arriving: Array, weights: Array, outcomes: Array) -> Array | float: ...

    def drift(self, arriving: Array) -> Array | float:
        """About how far the value would move, and which way, if the fit caught the shapes that it only nears."""


class Nuisance(Protocol):
    """What fits a node: a table, or regressions."""

    def supports(self, point: Array, option: Array, actions: Sequence[Array] = ()) -> Array:
        """Whether the logs show the outcome of each option at its point. Continuous `actions` may lie between."""

    def fit(self, outcomes: Array, target: "Target", limits: Limits) -> Fit: ...

    def action_values(self, outcomes: Array, limits: Limits) -> Array:
        """Q, by point and option, for one column of outcomes."""

    def propensities(self) -> Array:
        """For each row, the fitted chance at its point of taking its option and showing the outcome.

        At a loss the option is given, so it is the chance of staying in view.
        """


class Link(Protocol):
    """A node's linear model under a policy, with the sums that join it to the next node's.

    Φ has the terms at each row, and Φ⁺ the next node's where the row leads, averaged over the policy's actions.
    """

    node: "Node"
    rows: Array
    """Those of the node that it is fitted on."""
    weights: Array
    """W, for each of them."""
    rewards: Array
    """Φ'Wr."""
    transitions: Any
    """Φ'WΦ⁺."""

    @property
    def inflation(self) -> Array: ...

    def solve(self, moments: Array) -> Array:
        """G⁻¹M."""

    def at_rows(self, coefficients: Array) -> Array:
        """Φβ."""

    def row_moments(self, amounts: Array) -> Array:
        """Φ'WA, for amounts by row and column."""

    def values(self, coefficients: Array) -> Array:
        """V, by point and column."""

    def moments(self, arriving: Array) -> Array:
        """The sum of the terms where the policy arrives and acts, as one column."""
