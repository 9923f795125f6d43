"""The chance of each row's action and of its staying in view, by logistic regression on the behaviour's terms."""

from math import log, sqrt
from typing import Final

import numpy as np
from scipy.special import expit

from ....arrays import Array, ratio
from ...data.nodes import Node
from .behaviour import Behaviour
from .least_squares import Design, LeastSquares
from .pairs import Pairs, some_of
from .search import MOST_ROWS
from .terms import plain_lines

_MOST_FITTED: Final = 20
"""Outcomes. Rarer ones share what is left, in proportion to how often they come."""
_PENALTY: Final = 0.1
_MOST_ITERATIONS: Final = 12


def labels_of(node: Node) -> Array:
    """For each point, 0 if it shows no outcome, and otherwise 1 more than its option. At a loss the option is given."""
    labels = np.zeros(node.points.size, int)
    labels[node.point] = 1 + node.option * (node.role != "loss")
    return labels


def bounded(chances: Array, node: Node) -> Array:
    """Kept above 5 / (√n log n) of an even share, after Gruber, Phillips, Lee and van der Laan (2022)."""
    count = max(float(node.counts.sum()), 20.0)
    return np.maximum(chances, 5 / (sqrt(count) * log(count)) / (1 if node.role == "loss" else node.options.size))


def fitted_propensities(node: Node, behaviour: Behaviour) -> Array:
    """Each outcome is set against the commonest, which gives a multinomial model (Begg and Gray 1984)."""
    labels = labels_of(node)
    sizes = np.bincount(labels, node.mass, 1)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if len(order) < 2:
        return np.ones(len(node.rows))
    classes = np.full(len(sizes), min(len(order) - 1, _MOST_FITTED))
    classes[order[:_MOST_FITTED]] = np.arange(len(order[:_MOST_FITTED]))
    pairs = Pairs.at(node, np.arange(node.points.size))
    if node.role == "loss" and node.points.natural is not None:
        pairs = Pairs.of_options(node, pairs.point, node.points.natural)
    terms = behaviour.terms_at(pairs)
    own = plain_lines(each for each in behaviour.variables_at(pairs) if each.sources <= pairs.own.keys())
    terms += [line for line in own if line not in terms]
    scale = node.counts.sum() / node.mass[node.point].sum()
    coefficients = np.zeros((len(terms), classes.max() + 1))
    for each in range(1, classes.max() + 1):
        point = np.flatnonzero((node.mass > 0) & ((classes == 0) | (classes == each))[labels])
        point = point[some_of(len(point), MOST_ROWS)]
        design = Design(terms, pairs[point], is_kept=True)
        coefficients[:, each] = _logistic(design, classes[labels[point]] == each, scale * node.mass[point])
    scores = Design(terms, pairs[node.point], is_kept=False).times(coefficients)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    taken = labels[node.point]
    shares = ratio(sizes, np.bincount(classes, sizes)[classes])
    return bounded(odds[np.arange(len(taken)), classes[taken]] / odds.sum(axis=1) * shares[taken], node)


def _logistic(design: Design, events: Array, weights: Array) -> Array:
    """By Newton's method."""
    penalties = np.append(1e-9, np.full(len(design.terms) - 1, _PENALTY))[:, None]
    coefficients = np.zeros_like(penalties)
    for _ in range(_MOST_ITERATIONS):
        chances = expit(design.times(coefficients)[:, 0])
        gradient = design.moments((weights * (events - chances))[:, None]) - penalties * coefficients
        step = LeastSquares(design, weights * np.maximum(chances * (1 - chances), 1e-3), penalties[:, 0]).solve(
            gradient
        )
        coefficients += step
        if (step * gradient).sum() < 1e-2:
            break
    return coefficients[:, 0]
