"""The decision tree that earns most, given what each option is worth in each row.

Trees of depth 2 are searched exhaustively, by cumulative sums over each pair of columns (as in Zhou, Athey and Wager
2023). Deeper ones classify rows by their best option, weighted by what is at stake (Zhang and others 2012).
"""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from math import isqrt
from typing import Any, Final, NamedTuple

import numpy as np

from ..arrays import Array
from ..estimation.nuisance.regression.least_squares import group_sums
from ..extras import needs_extra

_LEAVES: Final = 48
_DEPTH: Final = 12
_MOST_ROWS: Final = 50_000
_MOST_COLUMNS: Final = 16
"""Of those that are searched in pairs."""
_MOST_SUMS: Final = 4_000_000
"""Past this, the pairs are searched at quantiles, and the best tree's cuts are then refined."""
_FEWEST_BINS: Final = 8
_REFINEMENTS: Final = 3
_MAIN: Final = 0.2
"""A main column has this share of the importance of the first."""
_MOST_AHEAD: Final = 4


class Leaf(NamedTuple):
    option: int
    rows: Array


class Split(NamedTuple):
    """Rows whose level in the column is at most `cut` go low."""

    column: int
    cut: int
    low: "Tree"
    high: "Tree"


Tree = Leaf | Split


def leaves_of(tree: Tree) -> Iterator[Leaf]:
    if isinstance(tree, Leaf):
        yield tree
    else:
        yield from leaves_of(tree.low)
        yield from leaves_of(tree.high)


class TreeSearch:
    """`levels` are ranks, by column and row. `worth` is by row and option, and each split must gain its `cost`."""

    def __init__(self, levels: Array, worth: Array, stakes: Array, cost: float) -> None:
        self._levels = levels
        self._worth = worth
        self._stakes = stakes
        self._cost = cost

    def best(self, depth: int | None) -> Tree:
        rows = np.arange(len(self._worth))
        columns, shapes = list(range(len(self._levels))), [self._leaf(rows)]
        if columns and (depth is None or depth > 2 or len(columns) > _MOST_COLUMNS):
            limit = depth if depth and depth > 2 else _DEPTH
            greedy, importances = self._greedy(rows, columns, limit, _LEAVES)
            ranked = np.argsort(-importances, kind="stable")
            columns = sorted(ranked[:_MOST_COLUMNS].tolist())
            shapes += [greedy] * (depth in (None, limit))
            main = ranked[importances[ranked] > _MAIN * importances.max()].tolist()
            if depth is None and main[1:] and self._falls_short(greedy, rows):
                shapes.append(self._looking_ahead(rows, main))
        if columns and depth:
            shapes.append(self._searched(rows, columns, min(depth, 4)))
        return max((self._pruned(shape, rows) for shape in shapes), key=lambda each: each[0])[1]

    def _falls_short(self, tree: Tree, rows: Array) -> bool:
        """Whether it loses more than the leaves of two whole trees would cost."""
        return bool(self._worth.max(axis=1).sum() - self._pruned(tree, rows)[0] > 2 * _LEAVES * self._cost)

    def _looking_ahead(self, rows: Array, columns: Sequence[int]) -> Tree:
        """Where two columns matter only together, no first split gains, and greed spends its leaves on idle ones."""
        column, cut = self._best_root(rows, columns[:_MOST_AHEAD], _MOST_SUMS // 30)
        low, high = (
            self._greedy(side, columns, _DEPTH - 1, _LEAVES // 2)[0] for side in self._sides(column, cut, rows)
        )
        return Split(column, cut, low, high)

    def _leaf(self, rows: Array) -> Tree:
        return Leaf(int(self._worth[rows].sum(axis=0).argmax()), rows)

    def _sides(self, column: int, cut: int, rows: Array) -> tuple[Array, Array]:
        is_low = self._levels[column, rows] <= cut
        return rows[is_low], rows[~is_low]

    def _pruned(self, tree: Tree, rows: Array) -> tuple[float, Tree, Array]:
        """What it earns, less its cost; the tree with the best option at each leaf; and what each option would earn."""
        if isinstance(tree, Leaf):
            totals = self._worth[rows].sum(axis=0)
        else:
            low, high = map(self._pruned, (tree.low, tree.high), self._sides(tree.column, tree.cut, rows))
            totals, earned = low[2] + high[2], low[0] + high[0] - self._cost
            if earned > totals.max():
                return earned, tree._replace(low=low[1], high=high[1]), totals
        return float(totals.max()), Leaf(int(totals.argmax()), rows), totals

    def _greedy(self, rows: Array, columns: Sequence[int], depth: int, leaves: int) -> tuple[Tree, Array]:
        """A tree that classifies the rows by their best option, and how much each of the columns helped."""
        with needs_extra("logs"):
            from sklearn.tree import DecisionTreeClassifier

        rows = rows[:: 1 + len(rows) // _MOST_ROWS]
        model = DecisionTreeClassifier(max_leaf_nodes=leaves, max_depth=depth, random_state=0)
        # Ranks lose nothing to the library's single precision.
        inputs = self._levels[np.array(columns)[:, None], rows].T.astype(np.float32)
        model.fit(inputs, self._worth[rows].argmax(axis=1), self._stakes[rows])
        return _shape(model.tree_, 0, columns), model.feature_importances_

    def _searched(self, rows: Array, columns: Sequence[int], depth: int) -> Tree:
        """The best of depth 1 or 2. A deeper one takes the first split of the best of depth 2, and goes on."""
        if depth == 1 or not len(rows):
            return self._stump(rows)
        column, cut = self._best_root(rows, columns, _MOST_SUMS)
        if depth > 2:
            low, high = (self._searched(side, columns, depth - 1) for side in self._sides(column, cut, rows))
            return Split(column, cut, low, high)
        for _ in range(_REFINEMENTS):
            tree = Split(column, cut, *map(self._stump, self._sides(column, cut, rows)))
            below, above = (self._earnings(side, rows)[:, None] for side in (tree.low, tree.high))
            earned, *better = self._best_cut(rows, below, above)
            if earned <= self._earnings(tree, rows).sum() + self._cost / 100:
                break
            column, cut = map(int, better)
        return tree

    def _earnings(self, tree: Tree, rows: Array) -> Array:
        if isinstance(tree, Leaf):
            return np.asarray(self._worth[rows, tree.option])
        is_low = self._levels[tree.column, rows] <= tree.cut
        return np.where(is_low, self._earnings(tree.low, rows), self._earnings(tree.high, rows))

    def _stump(self, rows: Array) -> Tree:
        worth = self._worth[rows]
        earned, column, cut = self._best_cut(rows, worth, worth)
        if earned - self._cost <= worth.sum(axis=0).max():
            return self._leaf(rows)
        return Split(column, cut, *map(self._leaf, self._sides(column, cut, rows)))

    def _best_cut(self, rows: Array, below: Array, above: Array) -> tuple[float, int, int]:
        """What it earns, its column and its level, if each side takes the best column of its own worth."""
        best = -np.inf, 0, 0
        for column, own in enumerate(self._levels[:, rows]):
            levels, level = np.unique(own, return_inverse=True)
            if len(levels) > 1:
                low, high = (_halves(_sums(level, len(levels), each), 1)[n] for n, each in enumerate((below, above)))
                earned = low.max(axis=0) + high.max(axis=0)
                at = int(earned.argmax())
                # Midway between the levels that these rows have.
                best = max(best, (float(earned[at]), column, (int(levels[at]) + int(levels[at + 1]) - 1) // 2))
        return best

    def _best_root(self, rows: Array, columns: Sequence[int], sums: int) -> tuple[int, int]:
        worth = self._worth[rows]
        most = max(_FEWEST_BINS, isqrt(sums // (len(columns) ** 2 * worth.shape[1])))
        cuts = {column: _cuts(self._levels[column, rows], most) for column in columns}
        bins = {column: np.searchsorted(cuts[column], self._levels[column, rows]) for column in columns}
        # By side and cut: the most that a leaf earns there, and in the end a leaf or a stump.
        earned = {
            column: np.max(_halves(_sums(bins[column], len(own) + 1, worth), 1), axis=1)
            for column, own in cuts.items()
            if len(own)
        }
        for one, other in combinations_with_replacement(earned, 2):
            shape = len(cuts[one]) + 1, len(cuts[other]) + 1
            table = _sums(bins[one] * shape[1] + bins[other], shape[0] * shape[1], worth).reshape(-1, *shape)
            # By the side of each cut, and then by the two cuts: what the best option earns in that quadrant.
            quadrants = np.array([[part.max(axis=0) for part in _halves(half, 2)] for half in _halves(table, 1)])
            earned[one] = np.maximum(earned[one], quadrants.sum(axis=1).max(axis=2) - self._cost)
            earned[other] = np.maximum(earned[other], quadrants.sum(axis=0).max(axis=1) - self._cost)
        best = max(earned, key=lambda column: earned[column].sum(axis=0).max(), default=None)
        return (0, 0) if best is None else (best, int(cuts[best][earned[best].sum(axis=0).argmax()]))


def _shape(tree: Any, node: int, columns: Sequence[int]) -> Tree:
    """That of one of scikit-learn's trees, which was given these columns."""
    if tree.children_left[node] < 0:
        return Leaf(0, np.zeros(0, int))
    low, high = (_shape(tree, children[node], columns) for children in (tree.children_left, tree.children_right))
    return Split(columns[tree.feature[node]], int(tree.threshold[node]), low, high)


def _cuts(levels: Array, most: int) -> Array:
    distinct = np.unique(levels)
    if len(distinct) > most:
        distinct = np.unique(np.quantile(levels, np.arange(1, most + 1) / most, method="inverted_cdf"))
    return np.asarray(distinct[:-1])


def _sums(group: Array, size: int, worth: Array) -> Array:
    """By option and group. NumPy finds a maximum over a short axis far faster if that comes first."""
    return np.ascontiguousarray(group_sums(group, worth, size).T)


def _halves(sums: Array, axis: int) -> tuple[Array, Array]:
    """For each cut along an axis, the totals below and above it.

    To subtract one from the whole would lose small gains beside large penalties.
    """
    but_last = (*[slice(None)] * axis, slice(-1))
    return sums[but_last].cumsum(axis), np.flip(np.flip(sums, axis)[but_last].cumsum(axis), axis)
