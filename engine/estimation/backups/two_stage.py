"""Follows a policy through a decision whose hidden cause is additive, by an instrument Z:

    E[R + V' - Q(S, A) | S, Z] = 0        V(s) = Σ_a g(a | s) Q(s, a)

V is linear in the outcomes, and a row's weight is its coefficient, which may be negative. Where the instrument is weak,
the influence values are widened as the Anderson-Rubin test would widen the interval.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Array, ratio
from ..hedges.first_stage import FirstStage, members_of
from ..hedges.margins import Margin
from ..ledger import Ledger
from ..sweep import Continuation
from ..targets.target import Target
from ..targets.visits import Visit
from .following import onward


class _Fitted(NamedTuple):
    """For each cell, of the outcome that the reward reads and of the later values. These follow in one array."""

    coefficients: list[Array]
    outcomes: Array


class TwoStage:
    """What all policies share at one decision."""

    def __init__(self, first: FirstStage, margin: Margin) -> None:
        self.first = first
        self.margin = margin
        self.factors, rest = margin.at_rows()
        self._paid = (first.node.rewards - rest) / self.factors
        self.choices = cache(self._choices)

    def fitted(self, continuation: Continuation) -> _Fitted:
        later = continuation._replace(counts=0 * continuation.counts).outcomes(self.first.node)
        outcomes = np.column_stack([self._paid, later])
        return _Fitted(
            [cell.solver @ outcomes[cell.rows] if cell else outcomes[:0] for cell in self.first.cells], outcomes
        )

    def _choices(self, target: Target) -> "Choices":
        return Choices(self, target.point, self.first.coded(target.option, target.actions), list(target.actions))


class Choices:
    """Some actions, each at a point."""

    def __init__(self, stage: TwoStage, point: Array, coded: Array, actions: list[Array]) -> None:
        first = stage.first
        self.factors, self.rest = stage.margin.at(point, actions)
        self.entries = members_of(first.cell_of[point], len(first.cells))
        pairs = list(zip(first.cells, self.entries, strict=True))
        self.designs = [cell.design(point[own], coded[own]) if cell else None for cell, own in pairs]
        self.is_supported = np.zeros(len(point), bool)
        for cell, own in pairs:
            self.is_supported[own] = cell.shows(coded[own]) if cell else False

    def values(self, fitted: _Fitted, continuation: Continuation) -> Array:
        """Q. In a state that the logs never show, it is the mean outcome."""
        means = np.tile(fitted.outcomes.mean(axis=0), (len(self.factors), 1))
        for own, design, coefficients in zip(self.entries, self.designs, fitted.coefficients, strict=True):
            if design is not None:
                means[own] = design @ coefficients
        return np.asarray((self.factors * means[:, 0] + self.rest)[:, None] * continuation.counts + means[:, 1:])


@dataclass(frozen=True, eq=False)
class InstrumentedVisit(Visit):
    choices: Choices

    @cached_property
    def is_supported(self) -> Array:
        return self.choices.is_supported


class TwoStageValues:
    def __init__(self, stage: TwoStage, visit: InstrumentedVisit, continuation: Continuation) -> None:
        self._stage = stage
        self._visit = visit
        self._continuation = continuation
        self._fitted = stage.fitted(continuation)
        self._worth = visit.choices.values(self._fitted, continuation)
        target, size = visit.target, visit.node.points.size
        self.values = np.column_stack([np.bincount(target.point, target.chance * own, size) for own in self._worth.T])

    def forwards(self, arriving: Array, ledger: Ledger) -> Array:
        stage, visit, counts = self._stage, self._visit, self._continuation.counts
        node, choices = visit.node, visit.choices
        ledger.book_visit(visit, np.abs(arriving))
        chances = arriving[visit.target.point] * visit.target.chance
        if visit.missing is not None:
            lost = np.abs(chances) * ~choices.is_supported
            low, high = self._continuation.limits
            below, above = (lost @ np.maximum(gap, 0) for gap in (self._worth - low, high - self._worth))
            ledger.book_doubt(below, above, float(lost.sum()))

        flows = np.zeros((2, len(node.rows)))
        level, slope = np.zeros((2, len(node.rows), len(counts)))
        within = node.tally.squares / node.weights.sum() / stage.factors**2
        cells = zip(stage.first.cells, choices.entries, choices.designs, self._fitted.coefficients, strict=True)
        for cell, own, design, coefficients in cells:
            if not cell or design is None:
                continue
            rows, is_strong = cell.rows, cell.strength.slack < 1
            flows[:, rows] = np.vstack([chances[own] * choices.factors[own], chances[own]]) @ design @ cell.solver
            of_reward, of_later = flows[:, rows, None]
            residuals = self._fitted.outcomes[rows] - cell.regressors @ coefficients
            terms = of_reward * residuals[:, :1] * counts + of_later * residuals[:, 1:]
            count = node.counts[rows].sum()
            widening = np.sqrt(count / max(1, count - len(cell.solver))) / (1 - cell.strength.slack * is_strong)
            scale = widening * ratio(1, node.weights[rows])[:, None]
            level[rows] = scale * terms
            slope[rows] = scale * of_reward * (node.pays / stage.factors)[rows, None] * counts
            squares = terms**2 + of_reward**2 * within[rows, None] * counts
            bias = is_strong * cell.strength.bias * np.sqrt(ratio(1, node.counts[rows]) @ squares)
            ledger.book_doubt(bias, bias)
        ledger.book_influence(node, level, slope)
        return onward(node.following, flows[1], self._continuation)
