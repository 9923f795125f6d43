"""Options without support, in a run of steps that works from sums.

They are given the mean value of the options with support, g'β, so the step before stays linear in the coefficients β.
With m the chance of such an option where each row leads, its moments gain (Φ'Wm) g'β.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array
from ..nuisance.protocol import Link
from ..targets.visits import Visit


@dataclass(frozen=True)
class Gap:
    """What a visit lacks. `own` is its link, and `earlier` that of the node whose rows lead to it."""

    visit: Visit
    own: Link
    earlier: Link

    @property
    def missing(self) -> Array:
        assert self.visit.missing is not None
        return self.visit.missing

    @cached_property
    def filling(self) -> Array:
        """g, as one row."""
        mass = self.visit.node.mass
        return np.asarray(self.own.moments(mass).T / (mass @ (1 - self.missing)))

    @cached_property
    def ahead(self) -> Array:
        """m, as one column."""
        return np.asarray(np.append(self.missing, 0)[self.earlier.node.following[self.earlier.rows], None])

    @cached_property
    def moments(self) -> Array:
        """Φ'Wm."""
        return self.earlier.row_moments(self.ahead)
