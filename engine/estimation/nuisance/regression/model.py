"""A linear model of a node's outcomes, whose terms grow with the outcomes that it is shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final

import numpy as np

from ....arrays import Array, grouped
from ...targets.reach import effective_size
from .behaviour import Behaviour
from .least_squares import Design, LeastSquares, SplitDesign
from .levels import Grouping, best_grouping
from .pairs import Pairs, Source
from .search import Search
from .terms import CONSTANT, Product, Variable

FREE: Final = 0.01
"""The penalty of a term that the outcomes called for. A penalty is a number of rows that show no effect."""
MOST_TERMS: Final = 400
_MOST_LEVERAGE: Final = 0.9
_KEPT_NUMBERS: Final = 12_000_000
"""Designs are kept in memory if those of all nodes would take no more."""


@dataclass(frozen=True, eq=False)
class Rows:
    """What a model is fitted on. The weights add up to the effective number of transitions."""

    behaviour: Behaviour
    pairs: Pairs
    weights: Array
    counts: Array
    actions: Sequence[Source]
    variables: Sequence[Variable]

    @classmethod
    def of(
        cls,
        behaviour: Behaviour,
        pairs: Pairs,
        weights: Array,
        counts: Array,
        actions: Sequence[Source],
        variables: Sequence[Variable],
    ) -> "Rows":
        scaled = weights * (effective_size(weights, counts) / weights.sum())
        return cls(behaviour, pairs, scaled, counts, actions, variables)

    def search(self) -> Search:
        return Search(self.variables, self.pairs, self.weights, self.counts)

    def grouping(self, residuals: Array) -> Grouping | None:
        discrete = [source for source in self.pairs.sources if source in self.behaviour.discrete]
        discrete.sort(key=lambda source: (source not in self.actions, source not in self.behaviour.names))
        return best_grouping(discrete, self.pairs, residuals, self.weights, self.counts)


@dataclass(frozen=True, eq=False)
class Model:
    """It is read at the pairs `wanted`."""

    rows: Rows
    wanted: Pairs
    penalties: Mapping[Product, float]
    """Those of the terms, of which the first is the constant."""
    found: tuple[Product, ...] = ()
    """The terms that searches of the outcomes chose."""
    doubtful: frozenset[Product] = frozenset()
    """Of those. See `Found`."""
    grouping: Grouping | None = None
    stiffness: float = 0.0
    """The least penalty of a term."""

    def grown(self, outcomes: Array, luck: float, parents: Sequence[Product] = ()) -> "Model":
        """With the terms and the grouping that these outcomes call for. They are by row and column."""
        known = [term for term, penalty in self._penalties.items() if penalty <= 1]
        grown = self
        if len(known) < MOST_TERMS and (new := self.rows.search().extended(known, outcomes.T, luck, parents)).terms:
            grown = replace(self, found=(*self.found, *new.terms), doubtful=self.doubtful | new.doubtful)
        if self.rows.behaviour.discrete.isdisjoint(self.rows.pairs.sources):
            return grown
        plain = replace(grown, grouping=None) if self.grouping else grown
        grouping = self.rows.grouping(plain.residuals(outcomes[:, -1:])[:, 0])
        if grouping is None or (grown is self and self.grouping and self.grouping.sources == grouping.sources):
            return grown
        return replace(grown, grouping=grouping)

    def residuals(self, outcomes: Array) -> Array:
        return np.asarray(outcomes - self.solver.design.times(self.solver.fit(outcomes)))

    def drift(self, representers: Array, coefficients: Array) -> Array:
        """How far the doubtful terms D have moved a value, for each column: θ_D' ((G⁻¹)_DD)⁻¹ β_D.

        The terms that were just too faint to get in would move it about as far again, as in Richardson's extrapolation.
        """
        doubtful = self.doubtful | self.rows.behaviour.doubtful
        places = [n for n, term in enumerate(self.terms) if term in doubtful]
        moves = np.linalg.lstsq(self.solver.inverse(places), coefficients[places])[0]
        return np.asarray((representers[places] * moves).sum(axis=0))

    @cached_property
    def solver(self) -> LeastSquares:
        groups, _, count = self._groups
        design = Design(self.terms, self.rows.pairs, self._is_kept, groups, count)
        penalties = np.array(list(self._penalties.values()))
        penalties[1:] = np.maximum(penalties[1:], self.stiffness)
        return LeastSquares(design, self.rows.weights, penalties, self.grouping.penalty if self.grouping else 1)

    @cached_property
    def at_wanted(self) -> Design:
        is_kept = self._is_kept and len(self.wanted) * len(self._penalties) <= _KEPT_NUMBERS
        is_random = len(self.wanted) > 1 + self.wanted.point.max(initial=0)
        return (SplitDesign if is_random else Design)(self.terms, self.wanted, is_kept, *self._groups[1:])

    @cached_property
    def inflation(self) -> Array:
        """For each row, how much larger its residual would be if it had not been fitted to."""
        return np.asarray(1 / (1 - np.minimum(self.solver.leverages / self.rows.counts, _MOST_LEVERAGE)))

    @property
    def terms(self) -> list[Product]:
        return list(self._penalties)

    @cached_property
    def _penalties(self) -> dict[Product, float]:
        return {CONSTANT: 1e-9, **self.penalties, **dict.fromkeys(self.found, FREE)}

    @property
    def _is_kept(self) -> bool:
        return self.rows.behaviour.rows * len(self._penalties) <= _KEPT_NUMBERS

    @cached_property
    def _groups(self) -> tuple[Array | None, Array | None, int]:
        if not self.grouping:
            return None, None, 0
        both = self.rows.pairs, self.wanted
        columns = [np.concatenate([pairs.column(source) for pairs in both]) for source in self.grouping.sources]
        ids, examples = grouped(columns, sum(map(len, both)))
        return ids[: len(self.rows.pairs)], ids[len(self.rows.pairs) :], len(examples)
