"""A run of steps that share one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from scipy.sparse import csr_array

from ...arrays import Array, grouped
from ..columns import Columns
from ..data.nodes import OVER
from ..ledger import Ledger
from ..nuisance.tables import CellMeans
from ..sweep import Course, Values
from ..targets.visits import Visit
from .sums import RunValues, convolved, spectra

_MOST_MEANS: Final = 2_000_000
"""The run keeps one for each cell and step."""
_BLOCK: Final = 100_000
"""Numbers."""


def table_run(visits: Sequence[Visit], steps: range) -> "TableRun | None":
    tables = [visit.nuisance for visit in visits if isinstance(visit.nuisance, CellMeans)]
    if len(tables) < len(visits) or sum(table.size for table in tables) * len(steps) > _MOST_MEANS:
        return None
    return TableRun(visits, tables, steps)


@dataclass
class TableRun:
    visits: Sequence[Visit]
    tables: Sequence[CellMeans]
    steps: range

    def across(self, course: Course, following: Values) -> tuple["_TableValues", Columns]:
        policies = [table.policy_matrix(visit.supported) for table, visit in zip(self.tables, self.visits, strict=True)]
        links = [TableLink(*each) for each in zip(self.tables, policies, [*policies[1:], policies[0]], strict=True)]
        values = _TableValues(self.visits, links, self.steps, course, following)
        return values, values.columns


class TableLink:
    """The policies take a value for each cell to its mean at each point: of this node, and of the next."""

    def __init__(self, table: CellMeans, policy: csr_array, next_policy: csr_array) -> None:
        self.table = table
        self.node = node = table.node
        self.rows, self.weights, self.inflation = np.arange(len(node.rows)), node.weights, table.inflation
        self._policy = policy
        self._summing = csr_array((self.weights, (table.cell, self.rows)), (table.size, len(self.rows)))
        self.rewards = self.row_moments(node.rewards[:, None])
        going = np.flatnonzero(node.following != OVER)
        self.transitions = self._summing[:, going] @ next_policy[node.following[going]]

    def solve(self, moments: Array) -> Array:
        return np.asarray(moments / self.table.weights[:, None])

    def at_rows(self, coefficients: Array) -> Array:
        return coefficients.take(self.table.cell, axis=0)

    def row_moments(self, amounts: Array) -> Array:
        return np.asarray(self._summing @ amounts)

    def values(self, coefficients: Array) -> Array:
        return np.asarray(self._policy @ coefficients)

    def moments(self, arriving: Array) -> Array:
        return np.asarray(self._policy.T @ arriving[:, None])


class _TableValues(RunValues[TableLink]):
    def _weighted_residuals(self, position: int, weights: Array, counts: Array, lengths: Array) -> Array:
        """Rows with the same cell and next point share these sums. Those that end in the run are one convolution."""
        link, count, outlasting = self._links[position], len(self._steps), self._after.shape[1]
        way, examples = grouped([link.table.cell, link.node.following], len(link.rows))
        own, ahead = self._coefficients[position].own.transpose(1, 0, 2), self._ahead(position)
        if len(lengths):
            of_weights, of_own, of_ahead = (spectra(each) for each in (weights, own[:, ::-1, 0], ahead[:, ::-1, 0]))
        sums, size = np.empty((len(examples), counts.shape[1])), 1 + _BLOCK // (count * outlasting)
        for block in (slice(start, start + size) for start in range(0, len(sums), size)):
            cells, points = link.table.cell[examples[block]], link.node.following[examples[block]]
            changes = ahead[points, :, -outlasting:] - own[cells, :, -outlasting:]
            sums[block, -outlasting:] = np.einsum("ik,ikc->ic", weights[cells], changes)
            if len(lengths):
                products = of_weights[cells] * (of_ahead[points] - of_own[cells])
                sums[block, :-outlasting] = convolved(products, lengths, count)
        return np.asarray(sums[way] + link.node.rewards[:, None] * link.at_rows(weights @ counts))

    def _ahead(self, position: int) -> Array:
        """The discounted values that follow, by point, step and column. `OVER` is the last point."""
        later = self._coefficients[position].later.transpose(1, 0, 2)
        values = self._values(self._next(position), later.reshape(len(later), -1))
        return np.pad(values, ((0, 1), (0, 0))).reshape(-1, *later.shape[1:])

    def _book_doubts(self, position: int, weights: Array, ledger: Ledger) -> None:
        """As `TableFit.unshown_variance` does at each step."""
        link = self._links[position]
        node, once = link.node, link.table.seen_once
        if not len(once):
            return
        shares, rewards, ahead = node.weights / node.weights.sum(), node.rewards, self._ahead(position)
        reaching, paying = (
            np.bincount(node.following % len(ahead), each, len(ahead)) for each in (shares, shares * rewards)
        )
        squares = shares @ rewards**2 + 2 * np.tensordot(paying, ahead, 1) + np.tensordot(reaching, ahead**2, 1)
        spreads = (squares - (shares @ rewards + np.tensordot(reaching, ahead, 1)) ** 2)[:, None]
        if link is self._links[-1]:
            outcomes = rewards[:, None] + self._after
            spreads[-1, 0, -outcomes.shape[1] :] = shares @ (outcomes - shares @ outcomes) ** 2
        within = node.tally.squares / node.weights.sum() if node.pays.any() else 0.0
        flows = node.weights[once] ** 2 @ weights[link.table.cell[once]] ** 2
        ledger.book_correction(0.0, self._summed(spreads.clip(0) + within, flows[None], self._lengths)[0, 0])
