"""What those who arrive at a decision or a loss went on to do and to earn, over all the steps that are alike."""

from collections.abc import Sequence
from typing import Final, NamedTuple

import numpy as np

from ....arrays import Array
from ...data.nodes import Node
from .least_squares import plain_fit
from .pairs import Pairs, joined, some_of
from .search import MOST_ROWS
from .terms import Product

MOST_OPTIONS: Final = 6
"""The chances of so many are modelled."""


class Arrivals(NamedTuple):
    """The choices and the rewards are by response and pair, and centred at each node."""

    pairs: Pairs
    weights: Array
    counts: Array
    choices: Array
    """What the logs did: the actions, and whether the outcome was seen."""
    rewards: Array

    @property
    def responses(self) -> Array:
        return np.vstack([self.choices, self.rewards])

    def left_by(self, terms: Sequence[Product]) -> "Arrivals":
        """With the residuals of a fit in place of the responses."""
        _, residuals = plain_fit(terms, self.pairs, self.weights, self.responses)
        return self._replace(choices=residuals[: len(self.choices)], rewards=residuals[len(self.choices) :])


def arrivals_at(nodes: Sequence[Node]) -> Arrivals:
    options = nodes[0].options
    total = sum(node.points.size for node in nodes)
    taken = sum(np.bincount(node.option, node.counts, options.size) for node in nodes)
    commonest = np.argsort(-taken, kind="stable")[: min(MOST_OPTIONS, np.count_nonzero(taken) - 1)]
    parts, weights, counts, responses = [], [], [], []
    for node in (node for node in nodes if node.points.natural is not None):
        assert node.points.natural is not None
        point = np.flatnonzero(node.mass)
        point = point[some_of(len(point), 1 + 2 * MOST_ROWS * node.points.size // total)]
        option, mass = node.points.natural[point], node.mass[point]
        row = np.full(node.points.size, -1)
        row[node.point] = np.arange(len(node.rows))
        row = row[point]
        is_seen = row >= 0
        own = [_centred(is_seen, mass, point >= 0), _centred(node.rewards[row], mass, is_seen)]
        if node.role == "loss":
            parts.append(Pairs.of_options(node, point, option))
        else:
            parts.append(Pairs.at(node, point))
            actions = [c[option] for c in options.columns] if options.is_continuum else option == commonest[:, None]
            own[:0] = (_centred(action, mass, option >= 0) for action in actions)
        weights.append(mass)
        counts.append(np.where(is_seen, node.counts[row], mass * node.counts.sum() / (node.weights.sum() or 1)))
        responses.append(np.array(own))
    *choices, rewards = np.hstack(responses)
    size = np.concatenate(counts)
    mass = np.concatenate(weights)
    return Arrivals(joined(parts), mass * size.sum() / mass.sum(), size, _varying(choices), _varying([rewards]))


def _centred(values: Array, weights: Array, is_known: Array) -> Array:
    if not is_known.any() or values[is_known].min() == values[is_known].max():
        return np.zeros(len(values))
    return np.where(is_known, values - np.average(values[is_known], weights=weights[is_known]), 0)


def _varying(responses: Sequence[Array]) -> Array:
    """Each is scaled to lie within 1."""
    kept = [each / np.abs(each).max() for each in responses if each.any()]
    return np.array(kept).reshape(len(kept), len(responses[0]))
