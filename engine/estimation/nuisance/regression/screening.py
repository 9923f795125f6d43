"""Score tests on what straight lines leave of the outcome. They say which further terms are worth their variance."""

from typing import Final

import numpy as np

from ....arrays import Array, ratio
from ...data.nodes import Node

SIGNIFICANT: Final = 4
"""A z-score that the best of a few hundred useless terms will not reach."""


class Screen:
    """Groups and factors are given by point, and `residuals` by row."""

    def __init__(self, lines: Array, node: Node, outcomes: Array) -> None:
        self.node = node
        design = np.column_stack([lines[node.point], node.option[:, None] == np.arange(1, node.options.size)])
        weighted = design.T * node.weights
        gram = weighted @ design
        gram[np.diag_indices_from(gram)] += 1e-6 * gram[0, 0]
        coefficients = np.linalg.solve(gram, weighted @ outcomes)
        self.residuals = outcomes - design @ coefficients
        self.trend = lines @ coefficients[: lines.shape[1]]
        """What the lines predict, by point."""

    def means(self, groups: Array, values: Array) -> Array:
        """For each row, the mean of some rows' values in its group."""
        own, counts = groups[self.node.point], self.node.counts
        return np.asarray(ratio(np.bincount(own, counts * values), np.bincount(own, counts))[own])

    def within(self, *groupings: Array) -> Array:
        """The residuals, less a level for each group."""
        residuals = self.residuals
        for groups in groupings:
            residuals = residuals - self.means(groups, residuals)
        return np.asarray(residuals)

    def score(self, groups: Array, residuals: Array, by_action: bool = False, factor: Array | None = None) -> float:
        """A z-score for the mean residual, or its slope on a factor, differing from group to group."""
        node = self.node
        cells = groups[node.point] * node.options.size + node.option if by_action else groups[node.point]
        slopes = 1 if factor is None else factor[node.point]
        noise = np.average(residuals**2, weights=node.counts)
        sums = np.bincount(cells, node.counts * slopes * residuals)
        sizes = np.bincount(cells, node.counts * slopes**2)
        freedom = max(1, int(np.count_nonzero(sizes)))
        return float((ratio(sums**2, noise * sizes).sum() - freedom) / np.sqrt(2 * freedom))

    def product_scores(self, factors: Array) -> Array:
        """For each pair of columns, the z-score of their product. Each pair comes once, and the rest is 0."""
        columns, counts = factors[self.node.point], self.node.counts
        sums = (columns.T * (counts * self.residuals)) @ columns
        squares = (columns.T**2 * (counts * self.residuals**2)) @ columns**2
        return np.triu(np.abs(ratio(sums, np.sqrt(squares))))

    def most_curved(self, factors: Array) -> Array:
        """The sum of columns along which the residuals bend most: the first principal Hessian direction (Li 1992)."""
        columns, counts = factors[self.node.point], self.node.counts
        bends, directions = np.linalg.eigh((columns.T * (counts * self.residuals)) @ columns)
        return np.asarray(factors @ directions[:, np.abs(bends).argmax()])
