"""The empirical law of whole episodes, and how much each of them moves it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from math import prod

import numpy as np

from ...arrays import Array, grouped
from ...errors import Error
from ...expressions.vocabulary import Value, Vocabulary
from ...identification.computing.factors import checked_shape
from ...logs.episodes import Episodes, Logs
from ...logs.followup import require_columns
from ...logs.sheet import Sheet
from ...logs.units import Pieces
from ...model.expressions import Expression
from ...model.terms import Vertex, quoted
from ...walks.search import Budget
from ..data.sample import require_room
from ..inference.estimate import Estimate
from ..inference.influence import influence_by_unit, may_be_uneven
from ..plan.summary import continuous_among
from ..thresholds import SLIGHT_TABLE
from .derivatives import Slopes, TableKey


class EmpiricalLaw:
    """A `Distribution`. Step 1 is the row after the first `history` ones."""

    def __init__(self, logs: Logs, blocks: Iterable[tuple[Episodes, Pieces]], horizon: int, history: int) -> None:
        self.logs = logs
        self._vocabulary = Vocabulary(logs.categories)
        self._sheets: list[Sheet] = []
        self._pieces: list[Pieces] = []
        numbers = 0
        for episodes, pieces in blocks:
            numbers += sum(column.size for column in episodes.columns.values())
            require_room(numbers)
            self._sheets.append(Sheet(episodes, self._vocabulary, horizon, history))
            self._pieces.append(pieces)
        self._weights = np.concatenate([np.ones(len(p)) if p.weights is None else p.weights for p in self._pieces])
        self._coded = cache(self._code)
        self._is_continuous = cache(lambda name: continuous_among(logs, [name]) is not None)

    def __len__(self) -> int:
        return len(self._weights)

    def domain(self, vertex: Vertex) -> Sequence[Value]:
        return self._coded(vertex)[0]

    def marginal(self, vertices: Sequence[Vertex], budget: Budget) -> Array:
        shape = self._shape(vertices)
        return np.bincount(self._cells(vertices), self._weights, prod(shape)).reshape(shape)

    def require_discrete(self, vertices: Iterable[Vertex]) -> None:
        for vertex in vertices:
            if self._is_continuous(vertex.name):
                message = f"`{quoted(vertex.name)}` is continuous, and a formula needs values that recur"
                raise Error(message, help="group it into levels in the logs")

    def weight(self, condition: Expression | None) -> float:
        """That of the episodes which meet a condition at step 1."""
        if condition is None:
            return float(self._weights.sum())
        vocabulary = self._vocabulary.extended([condition])
        sheets = (Sheet(sheet.episodes, vocabulary, sheet.horizon, sheet.history) for sheet in self._sheets)
        holds = np.concatenate([sheet.evaluate(condition, range(1, 2), None, "`where`")[0] for sheet in sheets])
        return float(self._weights[holds != 0].sum())

    def influence(self, slopes: Slopes) -> Array:
        """The derivative of a value by each episode's weight, from those by the tables that it is made of.

        One more episode at (y, x) adds (1[y' = y] - P(y' | x)) / n(x) to P(y' | x), and changes no other row.
        """
        return sum((self._by_episode(_by_count, law, slope) for law, slope in slopes.items()), np.zeros(len(self)))

    def estimates(self, values: Sequence[float], influences: Sequence[Array]) -> list[Estimate]:
        """With the influence of episodes gathered by independent unit."""
        influence, counts = self._by_unit(influences)
        return [Estimate(value, column, counts) for value, column in zip(values, influence.T, strict=True)]

    def with_uneven_units(self, estimates: list[Estimate], slopes: Sequence[Slopes]) -> list[Estimate]:
        """Allows for clusters or survey weights that put much on a few units."""
        if not may_be_uneven(self.logs):
            return estimates
        return [estimate.borne_by(self._bearing(own)) for estimate, own in zip(estimates, slopes, strict=True)]

    def _bearing(self, slopes: Slopes) -> Array:
        """Each unit's weight in the table that rests on the fewest, among those that matter to a value.

        A table that one cluster fills shows none of its own variance, however many clusters fill the others.
        """
        tables = [self._by_unit([self._by_episode(_leverage, *table)])[0][:, 0] for table in slopes.items()]
        least = SLIGHT_TABLE * max((weights.sum() for weights in tables), default=0)
        if not least:
            return self._by_unit([np.ones(len(self))])[0][:, 0]
        shares = (weights / weights.sum() for weights in tables if weights.sum() >= least)
        return np.asarray(max(shares, key=lambda own: float(own @ own)))

    def _by_episode(self, of_cells: Callable[[TableKey, Array, Array], Array], law: TableKey, slope: Array) -> Array:
        cells = self._cells(law.vertices)
        counts = np.bincount(cells, self._weights, slope.size).reshape(slope.shape)
        return np.asarray(of_cells(law, slope, counts).ravel()[cells])

    def _by_unit(self, columns: Sequence[Array]) -> tuple[Array, Array | None]:
        ends = np.cumsum([len(pieces) for pieces in self._pieces])[:-1]
        blocks = zip(self._pieces, np.split(np.column_stack(columns), ends), strict=True)
        return influence_by_unit(blocks, self.logs)

    def _shape(self, vertices: Sequence[Vertex]) -> tuple[int, ...]:
        return tuple(checked_shape([len(self.domain(vertex)) for vertex in vertices]))

    def _cells(self, vertices: Sequence[Vertex]) -> Array:
        return np.asarray(np.ravel_multi_index([self._coded(v)[1] for v in vertices], self._shape(vertices)))

    def _code(self, vertex: Vertex) -> tuple[list[Value], Array]:
        require_columns(self.logs, [vertex.name])
        once = range(1, 2)
        for sheet in self._sheets:
            if not (has_row := sheet.has_row(vertex.term, once)[0]).all():
                message = f"episode {sheet.episodes.ids[has_row.argmin()]} stops before `{vertex}`"
                raise Error(f"{message}, and a formula needs whole episodes", help="ask about earlier steps")
        column = np.concatenate([sheet.cells(vertex.term, once, None)[0] for sheet in self._sheets])
        codes, examples = grouped([column], len(column))
        return self._vocabulary.values(vertex.name, column[examples]), codes.astype(np.min_scalar_type(len(examples)))


def _by_count(law: TableKey, slope: Array, counts: Array) -> Array:
    slope = np.where(counts > 0, slope, 0)
    rows = law.total(counts)
    return np.where(counts > 0, (slope - law.total(slope * counts) / rows) / rows, 0)


def _leverage(law: TableKey, slope: Array, counts: Array) -> Array:
    """How far one episode in each cell could move the value, by having other outcomes."""
    outcomes = tuple(range(len(law.outcomes)))
    is_known = np.isfinite(slope)
    low = slope.min(outcomes, keepdims=True, where=is_known, initial=np.inf)
    high = slope.max(outcomes, keepdims=True, where=is_known, initial=-np.inf)
    moves = (counts > 0) & (high > low) & ~np.isclose(low, high, rtol=1e-9, atol=0)
    return np.where(moves, (high - low) / law.total(counts), 0)
