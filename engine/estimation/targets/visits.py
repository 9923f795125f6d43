"""A node under a policy, with what the logs can and cannot show of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array
from ..data.nodes import Node
from ..nuisance.protocol import Fit, Limits, Nuisance
from .target import Target


@dataclass(frozen=True, eq=False)
class Visit:
    """It is the same one for as many decisions as the node and the policy's rule stay the same."""

    node: Node
    target: Target
    nuisance: Nuisance

    @cached_property
    def is_supported(self) -> Array:
        """For each entry of the target."""
        return self.nuisance.supports(self.target.point, self.target.option, self.target.actions)

    @cached_property
    def supported(self) -> Target:
        return self.target if self.missing is None else self.target.only(self.is_supported)

    @cached_property
    def missing(self) -> Array | None:
        """For each point, the chance of an option without support. None if there is none."""
        if self.is_supported.all():
            return None
        return np.bincount(self.target.point, self.target.chance * ~self.is_supported, self.node.points.size)

    def fit(self, outcomes: Array, limits: Limits) -> Fit:
        return self.nuisance.fit(outcomes, self.supported, limits)

    def limits(self, whole: Limits, later: Limits) -> Limits:
        """Those of its values, given those of its whole stage and of the later ones."""
        if self.node.precedes_reward:
            return whole
        return later if self._goes_on else (np.minimum(later[0], 0), np.maximum(later[1], 0))

    @cached_property
    def _goes_on(self) -> bool:
        return bool((self.node.following >= 0).all())
