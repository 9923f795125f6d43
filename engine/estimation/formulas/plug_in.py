"""A formula with the logs' own frequencies in place of its laws, and the cells that it needs and they lack."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import accumulate
from math import isnan, nan
from typing import NamedTuple

import numpy as np
import sympy

from ...arrays import Array
from ...errors import Error
from ...identification import nodes
from ...identification.computing.distributions import Distribution
from ...identification.computing.evaluation import PolicyFactor
from ...identification.computing.factors import TooLarge
from ...model.terms import Vertex
from ...walks.search import Budget, Exhausted
from ..inference.estimate import Estimate, Interval, Margins
from ..inference.violations import PositivityViolation
from ..report import Evaluation
from ..thresholds import MAX_FORMULA_WORK
from .derivatives import Differentiator, Slopes, TableKey
from .empirical import EmpiricalLaw

UnsupportedMass = dict[tuple[Vertex, ...], Array]
"""For each joint value of some vertices that the logs never show, how much of a formula is conditioned on it."""


class Query(NamedTuple):
    """A mean. `mass` writes the same formula with 1 in place of what is averaged."""

    formula: sympy.Expr
    mass: Callable[[], sympy.Expr]
    limits: Interval
    is_partial: bool = False
    """Whether both formulas count only a subgroup, so that the mean is their ratio."""
    fixed: Mapping[Vertex, int] = {}
    spare: Collection[Vertex] = ()


@dataclass(frozen=True)
class LinearisedMean:
    """As an `Estimate`, but means add up, and `slopes` are the derivatives by the laws that it is made of."""

    value: float = 0.0
    slopes: Slopes = field(default_factory=dict)
    limits: Interval = (0.0, 0.0)
    unsupported: float = 0.0
    doubt: Margins = field(default_factory=Margins)
    gaps: UnsupportedMass = field(default_factory=dict)

    def __add__(self, other: "LinearisedMean") -> "LinearisedMean":
        return LinearisedMean(
            self.value + other.value,
            _combined((1, self.slopes), (1, other.slopes)),
            (self.limits[0] + other.limits[0], self.limits[1] + other.limits[1]),
            max(self.unsupported, other.unsupported),
            Margins(self.doubt.below + other.doubt.below, self.doubt.above + other.doubt.above),
            self.gaps | {given: np.maximum(own, self.gaps.get(given, 0)) for given, own in other.gaps.items()},
        )

    def __truediv__(self, other: "LinearisedMean") -> "LinearisedMean":
        if not other.value:
            return LinearisedMean(nan)
        value = self.value / other.value
        return LinearisedMean(value, _combined((1 / other.value, self.slopes), (-value / other.value, other.slopes)))


def _combined(*terms: tuple[float, Slopes]) -> Slopes:
    """A linear combination."""
    total: Slopes = {}
    for factor, slopes in terms:
        for law, slope in slopes.items():
            total[law] = total.get(law, 0) + factor * slope
    return total


@contextmanager
def computing(subject: str) -> Iterator[Budget]:
    """Whatever goes wrong in here is no fault of identification, and the error says so."""
    smaller = "choose a shorter `horizon`, or group variables into fewer levels in the logs"
    try:
        with np.errstate(all="ignore"):
            yield Budget(MAX_FORMULA_WORK)
    except Exhausted:
        message = f"{subject}, but its formula is too long to compute"
        raise Error(message, help=smaller) from None
    except Error as error:
        error.message = f"{subject}, but {error.message}"
        error.help = smaller if isinstance(error, TooLarge) else error.help
        raise


class PlugIn:
    """`treated` names the variables that are set."""

    def __init__(
        self,
        law: Distribution,
        budget: Budget,
        horizon: int,
        treated: Collection[str],
        policy: PolicyFactor | None = None,
    ) -> None:
        self.law = law
        self.sample = law if isinstance(law, EmpiricalLaw) else None
        self._steps = {nodes.T: horizon}
        self._treated = treated
        self._logged, self._supported, self._even = (kind(law, budget, policy) for kind in (_Logged, _Supported, _Even))

    def table(self, formula: sympy.Expr) -> Array:
        return self._logged.value(formula, self._steps, {}).array

    def at_least(self, chance: sympy.Expr) -> float:
        """The part of a chance that the logs show."""
        return float(self._supported.value(chance, self._steps, {}).array)

    def mean(self, query: Query) -> LinearisedMean:
        mean = self._linearised(self._logged, query.formula, query)
        if query.is_partial:
            mean /= self._linearised(self._logged, query.mass(), query)
        return replace(self._with_gaps(query) if isnan(mean.value) else mean, limits=query.limits)

    def evaluation(self, gains: Sequence[LinearisedMean], limit: int) -> Evaluation:
        """Of their running total. It names up to `limit` missing cells, and one more if there are more."""
        curve = list(accumulate(gains))
        estimates = [Estimate(mean.value) for mean in curve]
        if self.sample:
            influences = list(accumulate(self.sample.influence(gain.slopes) for gain in gains))
            estimates = self.sample.estimates([mean.value for mean in curve], influences)
            estimates = self.sample.with_uneven_units(estimates, [mean.slopes for mean in curve])
        episodes = self.sample.weight(None) if self.sample else 0
        for step, mean in enumerate(curve):
            own = Estimate(nan) if isnan(mean.value) else replace(estimates[step], doubt=mean.doubt)
            own = replace(own, unsupported=mean.unsupported, limits=mean.limits)
            estimates[step] = own.allowing_for_rare_events(episodes)
        violations = sorted(self._violations(curve[-1].gaps, limit + 1), key=lambda violation: -violation.chance)
        return Evaluation(estimates, {"plug-in": estimates[-1]}, violations[: limit + 1])

    def _linearised(self, laws: Differentiator, formula: sympy.Expr, query: Query) -> LinearisedMean:
        return LinearisedMean(*laws.slopes(formula, self._steps, query.fixed, query.spare))

    def _with_gaps(self, query: Query) -> LinearisedMean:
        """The mean over the supported cells alone. The others may pay anything within the limits.

        That holds for sums of products, which are means under one law. A formula that divides gets no value.
        """
        divides = any(power.base.has(nodes.Probability) for power in query.formula.atoms(sympy.Pow))
        mass = query.mass()
        whole, slopes = self._even.slopes(query.formula if divides else mass, self._steps, query.fixed, query.spare)
        gaps: UnsupportedMass = {}
        for law, slope in slopes.items():
            is_missing = np.isnan(law.total(self._logged.table(law)))
            chance = np.where(is_missing, law.total(np.abs(slope) * self._even.table(law)), 0)
            chance = chance.reshape(slope.shape[len(law.outcomes) :]) / (1 if divides else whole)
            gaps[law.given] = np.maximum(gaps.get(law.given, 0), chance)
        if not (largest := max((float(chances.sum()) for chances in gaps.values()), default=0)) > 0:
            raise Error("its formula has no finite value on these logs", help="`identify` lists what it needs")
        if divides:
            return LinearisedMean(nan, unsupported=min(1.0, largest), gaps=gaps)
        supported = self._linearised(self._supported, mass, query)
        mean = self._linearised(self._supported, query.formula, query) / supported
        lost = max(min(1.0, largest), 1 - supported.value / whole)
        (low, high) = query.limits
        doubt = Margins(lost * (mean.value - low), lost * (high - mean.value))
        return replace(mean, unsupported=lost, doubt=doubt, gaps=gaps)

    def _violations(self, gaps: UnsupportedMass, limit: int) -> Iterator[PositivityViolation]:
        for vertices, chances in gaps.items():
            likeliest = np.argsort(-chances, axis=None, kind="stable")[: min(limit, int(np.count_nonzero(chances)))]
            step = max((vertex.step or 1 for vertex in vertices), default=1)
            for cell in (np.unravel_index(number, chances.shape) for number in likeliest):
                values = {v: self.law.domain(v)[n] for v, n in zip(vertices, cell, strict=True)}
                state = {str(v): value for v, value in values.items() if v.name not in self._treated}
                action = {str(v): value for v, value in values.items() if v.name in self._treated}
                yield PositivityViolation(float(chances[cell]), step, {**state}, action)


class _Logged(Differentiator):
    """A law that is given an event which never happened is NaN."""

    def table(self, law: TableKey) -> Array:
        if isinstance(self.distribution, EmpiricalLaw):
            self.distribution.require_discrete(law.given)
        return super().table(law)


class _Supported(Differentiator):
    """Here it is 0, so whatever passes through it drops out."""

    def table(self, law: TableKey) -> Array:
        return np.nan_to_num(super().table(law))


class _Even(Differentiator):
    """Here it is even. That serves only to see which such events a formula reaches."""

    def table(self, law: TableKey) -> Array:
        table = super().table(law)
        return np.where(np.isnan(table), 1 / law.total(np.ones(table.shape)), table)
