"""An estimate with its influence values. Every interval from logs is worked out here."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, sqrt
from typing import Final, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ...arrays import Array, ratio
from ..thresholds import FEWEST_BEARING, MOST_DOUBT, MOST_UNSUPPORTED, SHOWS_RANGE
from .confidence import UPPER_END, Z_95

Interval = tuple[float, float]
_LONGEST_TAIL: Final = 4


class Margins(NamedTuple):
    """An amount on each side of an estimate."""

    below: float = 0.0
    above: float = 0.0

    def against(self, other: "Margins") -> "Margins":
        """Those of a difference: it falls where this estimate falls, or the other rises."""
        return Margins(self.below + other.above, self.above + other.below)


class _Moments(NamedTuple):
    units: float
    variance: float
    third: float
    fourth: float
    absolute: float = 0.0


@dataclass(frozen=True, eq=False)
class Estimate:
    """To first order, its error is the sum of `influence` over independent units."""

    value: float
    influence: Array = field(default_factory=lambda: np.zeros(0))
    """Empty if the value is exact, or has no interval."""
    counts: Array | None = None
    """How many identical units each entry stands for."""
    unshown_variance: Margins = field(default_factory=Margins)
    """What no unit shows, such as the spread of a cell seen once, or an event that never happened."""
    unsupported: float = 0.0
    """The chance of reaching a state and action that the logs never show."""
    doubt: Margins = field(default_factory=Margins)
    """How far those cells, or a shape that a regression only nears, could move the value. It is no chance error."""
    limits: Interval = (-inf, inf)
    """The least and the most that the logged rewards could add up to."""
    effective_units: float = inf
    """Kish's number of those that bear on it, where a few clusters or heavy episodes may bear it all."""

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference. Both must come from the same units."""
        if not (len(self.influence) and len(other.influence)):
            return Estimate(self.value - other.value, unsupported=max(self.unsupported, other.unsupported))
        return Estimate(
            self.value - other.value,
            self.influence - other.influence,
            self.counts,
            self.unshown_variance.against(other.unshown_variance),
            max(self.unsupported, other.unsupported),
            self.doubt.against(other.doubt),
            (self.limits[0] - other.limits[1], self.limits[1] - other.limits[0]),
            min(self.effective_units, other.effective_units),
        )

    def __truediv__(self, other: "Estimate") -> "Estimate":
        """By the delta method. For a ratio of two values, `ratio_interval` is the better interval."""
        value = self.value / other.value
        return Estimate(value, (self.influence - value * other.influence) / other.value, self.counts)

    def borne_by(self, weights: Array) -> "Estimate":
        """A unit with a share h of the weight pulls the fit its way, and shows only 1 - h of its variance.

        Undoing that is Bell and McCaffrey's correction (2002). One unit alone shows no variance at all.
        """
        counts = np.ones(len(weights)) if self.counts is None else self.counts
        shares = ratio(weights, weights @ counts)
        if not shares.any():
            return self
        if (effective := 1 / float(counts @ shares**2)) < FEWEST_BEARING:
            return replace(self, influence=np.zeros(0), effective_units=effective)
        influence = self.influence * np.sqrt((1 - 1 / counts.sum()) / (1 - shares))
        return replace(self, influence=influence, effective_units=effective)

    def allowing_for_rare_events(self, effective_units: float) -> "Estimate":
        """If no unit differs from another, a share z² / (n + z²) of them may still lie at either limit (Wilson)."""
        spans = self.value - self.limits[0], self.limits[1] - self.value
        if self._moments.units < 2 or sqrt(self._moments.variance) > 1e-9 * sum(spans):
            return self
        share = Z_95 / (min(effective_units, self._moments.units) + Z_95**2)
        return replace(
            self,
            influence=np.zeros(len(self.influence)),  # The shape of rounding errors must not bear on the interval.
            unshown_variance=Margins(
                *(max(own, (share * span) ** 2) for own, span in zip(self.unshown_variance, spans, strict=True))
            ),
        )

    def resting_on(self, rewards: float) -> "Estimate":
        """However many units were lost before they showed one, only so many rewards show their spread and range."""
        if self._is_chance or rewards >= min(self.effective_units, self._moments.units):
            return self
        influence = self.influence if rewards >= FEWEST_BEARING else np.zeros(0)
        return replace(self, influence=influence, effective_units=rewards)

    @property
    def is_determined(self) -> bool:
        """Whether the supported cells say enough for a single number to be given."""
        if not self.unsupported:
            return True
        if self.se is None or sum(self.doubt) > MOST_DOUBT * (self.limits[1] - self.limits[0]):
            return False
        return self.unsupported <= MOST_UNSUPPORTED or sum(self.doubt) / 2 <= self.se

    @property
    def se(self) -> float | None:
        if self._moments.units < 2:
            return None
        return sqrt(self._moments.variance + sum(self.unshown_variance) / 2)

    @property
    def root_influence(self) -> Array:
        """Centred, and scaled by the counts, so that the product of two estimates' is their covariance."""
        gaps = self.influence - np.average(self.influence, weights=self.counts)
        units = self._moments.units
        return np.asarray(gaps * np.sqrt((1 if self.counts is None else self.counts) * units / (units - 1)))

    @cached_property
    def freedom(self) -> float:
        """Satterthwaite's degrees of freedom, for the part of the uncertainty in σ² that the skew does not explain."""
        units, variance, third, fourth, _ = self._moments
        unevenness = (fourth / variance - (third / variance) ** 2) / variance - 1 / units if variance else 0.0
        return min(units - 1, max(1, self.effective_units - 1), 2 / unevenness if unevenness > 0 else inf)

    @cached_property
    def interval(self) -> Interval | None:
        """At 95%."""
        return self.interval_up_to(UPPER_END)

    def interval_up_to(self, upper_end: float) -> Interval | None:
        """The score interval that ends at this quantile: the v with (v - value)² ≤ t² (σ² + (v - value) κ₃ / σ²).

        σ² and κ₃ are the second and third cumulants of the estimate, and the last term is how its variance would
        change if the truth were v. For a rare event this is Wilson's interval, and with no skew it is Wald's.

        Events of one size have κ₃ / σ² = 2 σ² / Σ|influence|. A larger skew comes from the few largest, and is in
        doubt: the end on their side allows for more of it, and the other end takes no credit for it.
        """
        units, variance, third, _, absolute = self._moments
        if units < 2:
            return None
        slope = third / variance if variance else 0.0
        quantile = float(stdtrit(self.freedom, upper_end))
        tail = min(_LONGEST_TAIL, max(1, abs(slope) * absolute / (2 * variance))) if variance else 1
        near, far = (quantile**2 * slope / 2 * factor for factor in (1 / tail, sqrt(tail)))
        shifts = (near, far) if slope > 0 else (far, near)
        below, above = (
            sqrt(shift**2 + quantile**2 * (variance + more))
            for shift, more in zip(shifts, self.unshown_variance, strict=True)
        )
        low = self.value + shifts[0] - below - self.doubt.below
        high = self.value + shifts[1] + above + self.doubt.above
        least, most = self.limits
        if (min(units, self.effective_units) < SHOWS_RANGE and not self._is_chance) or not least <= self.value <= most:
            return low, high
        return max(least, low), min(most, high)

    def ratio_interval(self, other: "Estimate") -> Interval | None:
        """Fieller's interval for this over the other, from their own margins and their correlation.

        Each end r solves (a - r b)² = m² + r² n² - 2 r m n corr, with m and n the margins of a and b on the sides that
        bear on it (Donner and Zou's MOVER-R). None if b may be 0.
        """
        from scipy.optimize import brentq

        if not (self.interval and other.interval) or other.interval[0] <= 0 <= other.interval[1]:
            return None
        a, b, tops, bottoms = self.value, other.value, self.interval, other.interval
        variances = self._moments.variance, other._moments.variance
        covariance = (sum(variances) - (self - other)._moments.variance) / 2
        scale = (self.se or 0) * (other.se or 0)
        correlation = min(1.0, max(-1.0, covariance / scale)) if scale else 0.0

        def excess(r: float) -> float:
            is_above = a - r * b > 0
            m = abs(a - tops[0 if is_above else 1])
            n = abs(b - bottoms[1 if is_above == (r > 0) else 0])
            return abs(a - r * b) - sqrt(max(0.0, m**2 + (r * n) ** 2 - 2 * r * m * n * correlation))

        # No end lies beyond the ratios of the two intervals' ends.
        corners = [top / bottom for top in tops for bottom in bottoms]
        low, high = (
            float(brentq(excess, a / b, end)) if excess(a / b) < 0 < excess(end) else end
            for end in (min(corners), max(corners))
        )
        return low, high

    @property
    def _is_chance(self) -> bool:
        return self.limits in ((0, 1), (-1, 1))

    @cached_property
    def _moments(self) -> _Moments:
        units = float(len(self.influence) if self.counts is None else self.counts.sum())
        if units < 2:
            return _Moments(units, 0.0, 0.0, 0.0)
        gaps = self.influence - np.average(self.influence, weights=self.counts)
        squares = gaps**2
        weighted = squares if self.counts is None else self.counts * squares
        variance = float(weighted.sum())
        if variance < 1e-150:
            return _Moments(units, 0.0, 0.0, 0.0)
        third, fourth = (float(np.einsum("i,i", weighted, powers)) for powers in (gaps, squares))
        absolute = float(np.abs(gaps if self.counts is None else self.counts * gaps).sum())
        return _Moments(units, variance * units / (units - 1), third, fourth * (units / (units - 1)) ** 2, absolute)


@dataclass(frozen=True)
class Bounds:
    """The least and the most that a value can be."""

    lower: Estimate
    upper: Estimate

    def __sub__(self, other: "Bounds") -> "Bounds":
        return Bounds(self.lower - other.upper, self.upper - other.lower)

    @property
    def ends(self) -> Interval:
        """Two estimates of nearly the same number may cross."""
        return min(self.lower.value, self.upper.value), max(self.lower.value, self.upper.value)

    @property
    def interval(self) -> Interval | None:
        """It misses each bound with a chance of 2.5%, and so covers both with at least 95%."""
        if not (self.lower.interval and self.upper.interval):
            return None
        return self.lower.interval[0], self.upper.interval[1]
