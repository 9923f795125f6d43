"""The random draws: what their arguments must be, how to sample them, and their exact laws."""

from collections.abc import Callable
from typing import Any, Final, NamedTuple

import numpy as np

from ..arrays import Array, spread

MAX_OUTCOMES: Final = 4_000_000
_SLACK: Final = 1e-12
"""A sum of probabilities may pass 0 or 1 by a rounding error."""
_LARGEST: Final = 1e15


class NotFinite(Exception):
    """There are too many outcomes to list. The message says why."""


class Law(NamedTuple):
    """Row `rows[i]` takes `values[i]` with probability `chances[i]`. The rows are in order."""

    rows: Array
    values: Array
    chances: Array


class Draw(NamedTuple):
    demand: str
    is_valid: Callable[..., Any]
    sample: Callable[..., Any]
    """Takes a generator, the number of rows, and the arguments."""
    law: Callable[..., Law] | None


def listed(counts: Array) -> tuple[Array, Array]:
    """`spread`, unless that is too much."""
    if counts.sum() > MAX_OUTCOMES:
        raise NotFinite(f"one step has more than {MAX_OUTCOMES:,} outcomes")
    return spread(counts.astype(np.intp))


def _is_chance(p: Array) -> Any:
    return abs(p - 0.5) <= 0.5 + _SLACK


def _is_whole(x: Array) -> Any:
    return (x == np.floor(x)) & (abs(x) <= _LARGEST)


def _log_factorials(last: int) -> Array:
    # SciPy's `gammaln` and `xlogy` round the last bit otherwise, and that changes the episodes that a seed gives.
    from math import lgamma

    return np.array([lgamma(n + 1) for n in range(last + 1)])


def _log_power(base: Array, exponent: Array) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(exponent == 0, 0, exponent * np.log(base))


def _bernoulli(p: Array) -> Law:
    rows, values = listed(np.full(len(p), 2))
    p = np.clip(p, 0, 1)[rows]
    return Law(rows, values, np.where(values, p, 1 - p))


def _binomial(n: Array, p: Array) -> Law:
    rows, k = listed(n + 1)
    n, p, factorials = n.astype(np.intp)[rows], np.clip(p, 0, 1)[rows], _log_factorials(int(n.max()))
    ways = factorials[n] - factorials[k] - factorials[n - k]
    return Law(rows, k, np.exp(ways + _log_power(p, k) + _log_power(1 - p, n - k)))


def _poisson(mean: Array) -> Law:
    # What lies beyond weighs less than a rounding error.
    rows, k = listed(mean + 10 * np.sqrt(mean) + 30)
    return Law(rows, k, np.exp(_log_power(mean[rows], k) - mean[rows] - _log_factorials(k.max())[k]))


def _whole_numbers(low: Array, high: Array) -> Law:
    rows, k = listed(high - low + 1)
    return Law(rows, low[rows] + k, 1 / (high - low + 1)[rows])


DRAWS: Final = {
    "bernoulli": Draw(
        "a probability from 0 to 1",
        _is_chance,
        lambda random, size, p: (random.random(size) < p).astype(float),
        _bernoulli,
    ),
    "binomial": Draw(
        "a whole number of trials and a probability from 0 to 1",
        lambda n, p: _is_whole(n) & (n >= 0) & _is_chance(p),
        lambda random, size, n, p: random.binomial(n.astype(np.int64), np.clip(p, 0, 1), size).astype(float),
        _binomial,
    ),
    "poisson": Draw(
        f"a mean from 0 to {_LARGEST:.0e}",
        lambda mean: (mean >= 0) & (mean <= _LARGEST),
        lambda random, size, mean: random.poisson(mean, size).astype(float),
        _poisson,
    ),
    "normal": Draw(
        "a standard deviation of 0 or more",
        lambda _, sd: sd >= 0,
        lambda random, size, mean, sd: mean + sd * random.standard_normal(size),
        None,
    ),
    "uniform": Draw(
        "its lower end first",
        lambda low, high: low <= high,
        lambda random, size, low, high: low + (high - low) * random.random(size),
        None,
    ),
    "..": Draw(
        "two whole numbers, the lower first",
        lambda low, high: _is_whole(low) & _is_whole(high) & (low <= high),
        lambda random, size, low, high: low + np.floor((high - low + 1) * random.random(size)),
        _whole_numbers,
    ),
}
