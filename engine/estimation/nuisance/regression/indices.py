"""Sums of terms, such as risk scores. Many variables often act through one, along which a search can find a jump."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Final

import numpy as np

from ....arrays import Array
from ...targets.reach import effective_size
from .arrivals import Arrivals
from .least_squares import plain_fit
from .terms import Product, Readings, Variable

_STEPS: Final = 6
_BINS: Final = 16
_DAMPING: Final = 0.01
_MOST_LINES: Final = 30


def fitted_means(terms: Sequence[Product], arrivals: Arrivals, responses: Array) -> list[Variable]:
    """Of each response that the terms plainly predict."""
    readings = Readings(arrivals.pairs)
    return [_index(terms, own, readings) for _, own in _predicted(terms, arrivals, responses)]


def single_indices(terms: Sequence[Product], lines: Sequence[Product], arrivals: Arrivals) -> Iterator[Variable]:
    """For each response that the terms plainly predict, a sum of them and the lines on which it may depend in any way.

    A response that is high at both ends of a sum has products for terms. It also gets the sum itself, which is first
    guessed as its principal Hessian direction (Li 1992).
    """
    readings, weights = Readings(arrivals.pairs), arrivals.weights
    lines = lines if len(lines) <= _MOST_LINES else [line for line in lines if line in terms]
    members = list(dict.fromkeys([*terms[1:], *lines]))
    of_members, of_lines = readings.matrix(members), readings.matrix(lines)
    for response, own in _predicted(terms, arrivals, arrivals.responses):
        start = np.pad(own[1:], (0, len(members) + 1 - len(own)))
        yield _index(members, _sharpened(of_members, start, response, weights), readings)
        if len(lines) > 2 and any(len(term) == 2 for term in terms):
            start = _principal_direction(of_lines, response, weights)
            yield _index(lines, _sharpened(of_lines, start, response, weights), readings)


def _predicted(terms: Sequence[Product], arrivals: Arrivals, responses: Array) -> Iterator[tuple[Array, Array]]:
    """The responses that the terms plainly predict, with their coefficients."""
    pairs, weights, counts, *_ = arrivals
    coefficients, residuals = plain_fit(terms, pairs, weights, responses)
    for response, own, left in zip(responses, coefficients.T, residuals, strict=True):
        if weights @ (response - left) ** 2 * effective_size(weights, counts) > 3 * len(terms) * (weights @ left**2):
            yield response, own


def _principal_direction(matrix: Array, response: Array, weights: Array) -> Array:
    centred = matrix - matrix.mean(axis=1, keepdims=True)
    spreads, axes = np.linalg.eigh((centred * weights) @ centred.T)
    whitening = axes / np.sqrt(spreads + _DAMPING * spreads.mean())
    white = whitening.T @ centred
    curvatures, directions = np.linalg.eigh((white * weights * response) @ white.T)
    return np.asarray(whitening @ directions[:, np.abs(curvatures).argmax()])


def _sharpened(matrix: Array, coefficients: Array, response: Array, weights: Array) -> Array:
    """Gauss-Newton steps on Σ w (y - g(c'φ))², with g drawn through the means of some bins (Ichimura 1993).

    A linear fit finds the direction of a jump only roughly. The rows beside the jump show it far better.
    """
    centred, roots = (matrix - matrix.mean(axis=1, keepdims=True)).astype(np.float32), np.sqrt(weights)
    for _ in range(_STEPS):
        index = coefficients.astype(np.float32) @ centred
        edges = np.unique(np.sort(index)[np.arange(1, _BINS) * len(index) // _BINS])
        bins = (index > edges[edges < index.max(), None]).sum(axis=0, dtype=np.uint8).astype(np.intp)
        sizes = np.bincount(bins, weights)
        if len(sizes) < _BINS / 2:  # So few values make a table, and no curve.
            break
        places, means = (np.bincount(bins, weights * each) / sizes for each in (index, response))
        slopes = np.gradient(means, places)[bins]
        errors = roots * (response - means[bins] - slopes * (index - places[bins]))
        gradients = centred * (roots * slopes).astype(np.float32)
        gram, scores = gradients @ gradients.T, gradients @ errors.astype(np.float32)
        step = np.linalg.solve(gram + np.diag(_DAMPING * gram.diagonal() + 1e-12), scores)
        coefficients = coefficients + step
        if step @ scores < len(step) * np.mean(errors**2):  # Noise alone would gain as much.
            break
    return coefficients


def _index(terms: Sequence[Product], coefficients: Array, readings: Readings) -> Variable:
    """On a scale of 1, and cut off at its rarest values."""
    values = coefficients @ readings.matrix(terms)
    centre, spread = values.mean(), values.std() or 1
    sources = frozenset().union(*(factor.variable.sources for term in terms for factor in term))
    limits = np.quantile(values, [0.001, 0.999])
    return Variable(
        sources, partial(_read, terms, coefficients, limits, centre, spread), is_plain=False, is_costly=True
    )


def _read(
    terms: Sequence[Product], coefficients: Array, limits: Array, centre: float, spread: float, readings: Readings
) -> Array:
    return np.asarray((np.clip(coefficients @ readings.matrix(terms), *limits) - centre) / spread)
