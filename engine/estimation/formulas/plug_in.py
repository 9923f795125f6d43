"""A formula with the logs' own frequencies in place of its laws, and the cells that it needs and they lack."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import nan
from typing import Final, NamedTuple

import numpy as np
import sympy

from ...arrays import Array
from ...errors import Error
from ...identification.distributions import Distribution
from ...identification.evaluation import Choice
from ...identification.factors import TooLarge
from ...model.terms import Vertex
from ...walks.search import Budget, Exhausted
from ..estimate import Estimate, Interval
from ..violations import PositivityViolation
from .derivatives import Conditional, Differentiator
from .empirical import EmpiricalLaw

WORK: Final = 600_000
"""Small tables multiplied for one formula: some seconds."""
_SMALLEST_CHANCE: Final = 1e-12


class Linearised(NamedTuple):
    """A value, and its derivative by each episode's weight. On endless logs that has no entries."""

    value: float
    influence: Array

    def plus(self, other: "Linearised") -> "Linearised":
        return Linearised(self.value + other.value, self.influence + other.influence)

    def over(self, other: "Linearised") -> "Linearised":
        value = self.value / other.value if other.value else nan
        return Linearised(value, (self.influence - value * other.influence) / other.value)


@contextmanager
def computing(subject: str) -> Iterator[Budget]:
    """Whatever goes wrong in here is no fault of identification, and the error says so."""
    smaller = "choose a shorter `horizon`, or group variables into fewer levels in the logs"
    try:
        with np.errstate(all="ignore"):
            yield Budget(WORK)
    except Exhausted:
        message = f"{subject}, but its formula needs more than the limit of {WORK:,} products of tables"
        raise Error(message, help=smaller) from None
    except Error as error:
        error.message = f"{subject}, but {error.message}"
        error.help = smaller if isinstance(error, TooLarge) else error.help
        raise


class PlugIn(Differentiator):
    def __init__(
        self,
        distribution: Distribution,
        budget: Budget,
        steps: Mapping[sympy.Symbol, int],
        policy: Choice | None = None,
    ) -> None:
        super().__init__(distribution, budget, policy)
        self.steps = steps
        self.sample = distribution if isinstance(distribution, EmpiricalLaw) else None

    def table(self, law: Conditional) -> Array:
        if self.sample:
            self.sample.require_discrete(law.given)
        return super().table(law)

    def linearised(
        self, formula: sympy.Expr, fixed: Mapping[Vertex, int] | None = None, spare: Collection[Vertex] = ()
    ) -> Linearised:
        value, slopes = self.slopes(formula, self.steps, fixed or {}, spare)
        return Linearised(value, self.sample.influence(slopes) if self.sample else np.zeros(0))

    def estimates(self, found: Sequence[Linearised], limits: Sequence[Interval], unsupported: float) -> list[Estimate]:
        """`unsupported` is the chance of the missing cells, for the values that need them."""
        values, influences = zip(*found, strict=True)
        estimates = self.sample.estimates(values, influences) if self.sample else list(map(Estimate, values))
        units = self.sample.weight(None) if self.sample else 0
        return [
            Estimate(nan, unsupported=min(1.0, max(unsupported, _SMALLEST_CHANCE)))
            if np.isnan(estimate.value)
            else replace(estimate, limits=own).allowing_for_rare_events(units)
            for estimate, own in zip(estimates, limits, strict=True)
        ]

    def missing_cells(
        self,
        formula: sympy.Expr,
        treated: Collection[str],
        fixed: Mapping[Vertex, int] | None = None,
        spare: Collection[Vertex] = (),
    ) -> "MissingCells":
        """The events that a formula is conditioned on and the logs never show. `treated` names what is set."""
        guess = _Guess(self.distribution, self.budget, self.policy)
        chances: dict[tuple[Vertex, ...], Array] = {}
        for law, slope in guess.slopes(formula, self.steps, fixed or {}, spare)[1].items():
            is_missing = np.isnan(law.total(self.table(law)))
            chance = np.where(is_missing, law.total(np.abs(slope) * guess.table(law)), 0)
            chances[law.given] = np.maximum(chances.get(law.given, 0), chance.reshape(slope.shape[len(law.outcomes) :]))
        return MissingCells(self.distribution, treated, chances)


class _Guess(Differentiator):
    """An even law where the logs have none. It serves only to see which such rows a formula reaches."""

    def table(self, law: Conditional) -> Array:
        table = super().table(law)
        return np.where(np.isnan(table), 1 / law.total(np.ones(table.shape)), table)


class MissingCells(NamedTuple):
    distribution: Distribution
    treated: Collection[str]
    chances: dict[tuple[Vertex, ...], Array]
    """For each joint value of some vertices, the share of the formula that is conditioned on it in vain."""

    @property
    def chance(self) -> float:
        """At least this much of the formula rests on them."""
        return max((float(chances.sum()) for chances in self.chances.values()), default=0.0)

    def joined(self, other: "MissingCells") -> "MissingCells":
        more = {given: np.maximum(own, self.chances.get(given, 0)) for given, own in other.chances.items()}
        return self._replace(chances=self.chances | more)

    def named(self, limit: int) -> list[PositivityViolation]:
        """The likeliest first."""
        found = []
        for vertices, chances in self.chances.items():
            likeliest = np.argsort(-chances, axis=None, kind="stable")[: min(limit, np.count_nonzero(chances))]
            step = max((vertex.step or 1 for vertex in vertices), default=1)
            for cell in (np.unravel_index(number, chances.shape) for number in likeliest):
                values = {v: self.distribution.domain(v)[n] for v, n in zip(vertices, cell, strict=True)}
                state = {str(v): value for v, value in values.items() if v.name not in self.treated}
                action = {str(v): value for v, value in values.items() if v.name in self.treated}
                found.append(PositivityViolation(float(chances[cell]), step, {**state}, action))
        return sorted(found, key=lambda violation: -violation.chance)[:limit]
