"""The derivative of a formula by each conditional table in it, in one sweep back over its evaluation."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy

from ...arrays import Array
from ...identification import nodes
from ...identification.computing.distributions import Distribution
from ...identification.computing.evaluation import Axis, FormulaEvaluator, PolicyFactor, PrimedCopy
from ...identification.computing.factors import Factor, constant, multiplied, summed_out
from ...model.terms import Vertex
from ...walks.search import Budget


class TableKey(NamedTuple):
    """Names the table of P(outcomes | given). Its axes come in that order."""

    outcomes: tuple[Vertex, ...]
    given: tuple[Vertex, ...]

    @classmethod
    def of(cls, *sides: Sequence[Axis]) -> "TableKey":
        return cls(
            *(tuple((axis.vertex if isinstance(axis, PrimedCopy) else axis).whole for axis in side) for side in sides)
        )

    @property
    def vertices(self) -> tuple[Vertex, ...]:
        return *self.outcomes, *self.given

    def total(self, table: Array) -> Array:
        """The sum over the outcomes."""
        return np.asarray(table.sum(tuple(range(len(self.outcomes))), keepdims=True))


Slopes = dict[TableKey, Array]


@dataclass
class _Part:
    """A part of a formula, as it was evaluated: the product of `factors`."""

    formula: sympy.Expr
    scope: Any
    factors: tuple[Factor, ...] = ()
    parts: list["_Part"] = field(default_factory=list)

    @cached_property
    def reads_logs(self) -> bool:
        return isinstance(self.formula, nodes.Probability) or any(part.reads_logs for part in self.parts)


class Differentiator(FormulaEvaluator):
    """Reverse-mode differentiation of the sums, products and powers that the ID algorithm writes."""

    def __init__(self, distribution: Distribution, budget: Budget, policy: PolicyFactor | None = None) -> None:
        super().__init__(distribution, budget, policy)
        self._open = [_Part(sympy.S.One, None)]

    def slopes(
        self,
        formula: sympy.Expr,
        steps: Mapping[sympy.Symbol, int],
        fixed: Mapping[Vertex, int],
        spare: Collection[Vertex] = (),
    ) -> tuple[float, Slopes]:
        """The value and its derivatives. It is NaN, and has none, if it needs a law that is given an unseen event."""
        if spare:
            free = [nodes.at(vertex.name, vertex.step) for vertex in spare]
            formula = nodes.Marginal(sympy.Mul(formula, *(nodes.Probability([each]) for each in free)), free)
        self._open = [root := _Part(formula, None)]
        value = float(self.value(formula, steps, fixed).array)
        tally = _Tally(self.distribution, self.budget)
        if not np.isnan(value):
            self._spread(root.parts[0], [], tally)
        return value, tally.slopes

    def law(self, outcomes: Sequence[Axis], given: Sequence[Axis]) -> Factor:
        """Even a variable with one value keeps its axis: an event that never happens says nothing of it."""
        return Factor((*outcomes, *given), self.table(TableKey.of(outcomes, given))) if outcomes else constant(1)

    def table(self, law: TableKey) -> Array:
        return self._conditional(law.vertices, len(law.outcomes))

    def _factors(self, formula: sympy.Expr, scope: Any) -> list[Factor]:
        part = _Part(formula, scope)
        self._open[-1].parts.append(part)
        self._open.append(part)
        factors = super()._factors(formula, scope)
        self._open.pop().factors = tuple(factors)
        return factors

    def _spread(self, part: _Part, slope: list[Factor], tally: "_Tally") -> None:
        """The chain rule. The product of `slope` is the derivative of the whole by each cell of this part."""
        match part.formula:
            case nodes.Probability():
                tally.add(part, multiplied(slope, self.budget))
                return
            case sympy.Pow() if part.parts:
                base = multiplied(part.parts[0].factors, self.budget)
                power = float(part.formula.exp)
                slope = [*slope, Factor(base.axes, power * base.array ** (power - 1))]
        if not isinstance(part.formula, sympy.Add | sympy.Sum):
            self._share(part.parts, slope, tally)
            return
        # A term of a sum counts once for each value of the axes that only the other terms have.
        ones = [Factor((axis,), np.ones(size)) for axis, size in _sizes(part.factors).items()]
        for term in part.parts:
            self._share([term], [*slope, *ones], tally)

    def _share(self, parts: Sequence[_Part], slope: list[Factor], tally: "_Tally") -> None:
        """The product rule, by halves, so that a product over T steps costs T log T."""
        if not any(part.reads_logs for part in parts):
            return
        kept = _sizes(_factors_of(parts))
        slope = summed_out(slope, [axis for axis in _sizes(slope) if axis not in kept], self.budget)
        if len(parts) == 1:
            self._spread(parts[0], slope, tally)
            return
        left = parts[: len(parts) // 2]
        right = parts[len(parts) // 2 :]
        self._share(left, [*slope, *_factors_of(right)], tally)
        self._share(right, [*slope, *_factors_of(left)], tally)


class _Tally(FormulaEvaluator):
    """Its laws are the running derivatives, so a term of the formula picks out the very cells that it read."""

    def __init__(self, distribution: Distribution, budget: Budget) -> None:
        super().__init__(distribution, budget)
        self.slopes: Slopes = {}

    def add(self, part: _Part, slope: Factor) -> None:
        (cells,) = self._factors(part.formula, part.scope)
        cells.array[...] += slope.over(cells.axes)

    def law(self, outcomes: Sequence[Axis], given: Sequence[Axis]) -> Factor:
        if (law := TableKey.of(outcomes, given)) not in self.slopes:
            self.slopes[law] = np.zeros([len(self.distribution.domain(vertex)) for vertex in law.vertices])
        return Factor((*outcomes, *given), self.slopes[law])


def _sizes(factors: Iterable[Factor]) -> dict[Hashable, int]:
    return {axis: size for factor in factors for axis, size in zip(factor.axes, factor.array.shape, strict=True)}


def _factors_of(parts: Iterable[_Part]) -> list[Factor]:
    return [factor for part in parts for factor in part.factors]
