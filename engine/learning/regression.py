"""Regressions on the state. The default is a penalised spline model with pairwise interactions."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import combinations_with_replacement
from threading import Lock
from typing import Any, Final

import numpy as np
from scipy.special import expit, ndtri

from ..arrays import Array
from ..errors import Error
from ..extras import needs_extra

_MOST_LEVELS: Final = 100
"""Of a text variable. Rarer ones are not told apart."""
_MOST_KNOTS: Final = 12
_MOST_INTERACTING: Final = 16
_LONG_TAIL: Final = 6
"""A kurtosis. The normal law's is 3."""
_ROWS_PER_TERM: Final = 8
_FEWEST_ROWS: Final = 10
"""With fewer, an action is given the shape that all actions share."""
_PENALTIES: Final = np.logspace(-2, 7, 19)
_CAUTION: Final = 1.4
"""Cross-validation tends to smooth too little, unless each degree of freedom counts a little more (Kim and Gu)."""

Solver = Callable[[Array, int, Array, Array, Array], Array]
"""From a matrix, its number of barely penalised columns, targets, weights and offsets, to coefficients."""


_users: list[Any] = []
_lock = Lock()


@contextmanager
def one_thread() -> Iterator[None]:
    """These matrices are small, and BLAS threads would only spin against each other and against the folds'.

    The limit is the whole process's, so the last of any sessions at work lifts it.
    """
    with needs_extra("logs"):
        from threadpoolctl import threadpool_limits

    with _lock:
        _users.append(_users[0] if _users else threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _lock:
            limits = _users.pop()
            if not _users:
                limits.restore_original_limits()


def normal_scores(counts: Array) -> Array:
    """For sorted values with these counts, the standard normal values of the same ranks."""
    return np.asarray(ndtri((np.cumsum(counts) - counts / 2) / counts.sum()))


def encoded(columns: Sequence[Array], texts: Collection[int], size: int) -> tuple[Array, list[tuple[int, int | None]]]:
    """A matrix with a column for each number and each category, and which column and category each stands for."""
    labels: list[tuple[int, int | None]] = []
    for n, column in enumerate(columns):
        if n in texts:
            codes, counts = np.unique(column, return_counts=True)
            labels += [(n, int(code)) for code in np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])]
        else:
            labels.append((n, None))
    matrix = np.empty((size, len(labels)), order="F")
    for position, (n, code) in enumerate(labels):
        matrix[:, position] = columns[n] if code is None else columns[n] == code
    return matrix, labels


class Design:
    """Fits on some of these rows, and predicts for all of them. `regressor` is a scikit-learn estimator, or None."""

    def __init__(self, features: Array, regressor: Any = None) -> None:
        self.features, self.regressor = features, regressor

    def means(self, rows: Array, targets: Array, weights: Array, action: Array, count: int) -> Array:
        """The mean target, by row and action."""
        if self.regressor is None or not self.features.shape[1] or len(rows) < _FEWEST_ROWS:
            centre = np.average(targets[rows], weights=weights[rows]) if len(rows) else 0.0
            return np.asarray(centre + self._by_action(_ridge, rows, targets - centre, weights, action, count))
        means, others = np.empty((len(action), count)), None
        for a in range(count):
            if len(own := rows[action[rows] == a]) >= 3 * _FEWEST_ROWS:
                means[:, a] = self._borrowed(self.features[own], targets[own], weights[own])(self.features)
            else:
                marked = np.column_stack([self.features, np.eye(count)[action]])
                others = others or self._borrowed(marked[rows], targets[rows], weights[rows])
                marked[:, -count:] = np.eye(count)[a]
                means[:, a] = others(marked)
        return means

    def chances(
        self, rows: Array, happened: Array, weights: Array, action: Array | None = None, count: int = 1
    ) -> Array:
        """The chance of an event, by row and action."""
        if happened[rows].all() or not happened[rows].any():
            return np.full((len(happened), count), float(happened[rows].any()))
        action = np.zeros(len(happened), int) if action is None else action
        chances, total = expit(self._by_action(_logistic, rows, happened, weights, action, count)), weights[rows].sum()
        # Jeffreys' half an observation each way: n rows cannot show that a chance is far below 1 / n.
        return np.asarray((total * chances + 0.5) / (total + 1))

    def _by_action(
        self, solve: Solver, rows: Array, targets: Array, weights: Array, action: Array, count: int
    ) -> Array:
        """One shape for all actions, and then each action's own departure from it."""
        (basis, linear), fitted = self._basis, np.zeros((len(action), count))
        if not len(rows):
            return fitted

        def free(rows: Array) -> int:
            return linear if weights[rows].sum() >= _ROWS_PER_TERM * linear else 1

        marks = np.eye(count)[action[rows]][:, : count if count > 1 else 0]
        matrix, shifts = np.column_stack([marks, basis[rows]]), marks.shape[1]
        shared = solve(matrix, shifts + free(rows), targets[rows], weights[rows], np.zeros(len(rows)))
        fitted += (basis @ shared[shifts:])[:, None] + (shared[:shifts] if shifts else 0)
        for a in range(shifts):
            if weights[own := rows[action[rows] == a]].sum() >= _FEWEST_ROWS:
                fitted[:, a] += basis @ solve(basis[own], free(own), targets[own], weights[own], fitted[own, a])
        return fitted

    def _borrowed(self, features: Array, targets: Array, weights: Array) -> Callable[[Array], Array]:
        """A fitted copy of the user's estimator. What it leaves to chance is seeded, so that answers repeat."""
        from sklearn.base import clone

        def guarded(call: Callable[[], Any]) -> Any:
            try:
                with np.errstate(all="ignore"):
                    return call()
            except Exception as error:
                fix = "pass a scikit-learn regressor; on weighted logs its `fit` must take `sample_weight`"
                raise Error(f"the session's regressor failed: {error}", help=fix) from error

        def fit() -> Any:
            model = clone(self.regressor)
            unseeded = (key for key, v in model.get_params().items() if key.endswith("random_state") and v is None)
            model.set_params(**dict.fromkeys(unseeded, 0))
            model.fit(features, targets, **({} if (weights == 1).all() else {"sample_weight": weights}))
            return model

        model = guarded(fit)
        return lambda rows: guarded(lambda: np.asarray_chkfinite(model.predict(rows), float).reshape(len(rows)))

    @cached_property
    def _basis(self) -> tuple[Array, int]:
        """A constant and the features, with how many these are; then their products, hinges and steps."""
        size, varying = len(self.features), [column for column in self.features.T if len(column) and np.ptp(column)]
        linear, raw = list[Array](), list[Array]()
        for column in map(_standard, varying):
            scores = _untailed(column)
            linear.append(column if scores is None else scores)
            raw += [] if scores is None else [column]
        # A product of two outliers would throw a prediction far out, so products level off.
        bounded = [np.clip(column, -4, 4) for column in linear[:_MOST_INTERACTING]]
        curved = [*raw, *(a * b for a, b in combinations_with_replacement(bounded, 2))]
        knots = min(_MOST_KNOTS, int(size ** (1 / 3) / 2), 100 // max(1, len(linear)))
        for column in linear if knots else ():
            cuts = np.unique(
                np.quantile(column[:: 1 + size // 4096], np.linspace(0, 1, knots + 2)[1:-1], method="lower")
            )
            if ((column > column.min()) & (column < column.max())).any():
                inner = cuts[cuts < column.max()]
                curved += [np.maximum(column - cut, 0) for cut in inner] + [(column > cut) / 2 for cut in inner]
        return np.array([np.ones(size), *linear, *curved]).T.copy(), 1 + len(linear)


def _standard(column: Array) -> Array:
    return np.asarray((column - column.mean()) / column.std())


def _untailed(column: Array) -> Array | None:
    """Normal scores for a standardised column with a long tail, as lab values have. A line fitted to its bulk would
    run wild out there.
    """
    if np.mean(np.square(column**2)) < _LONG_TAIL:
        return None
    _, level, counts = np.unique(column, return_inverse=True, return_counts=True)
    return _standard(normal_scores(counts)[level]) if len(counts) > 2 else None


def _smoothed(matrix: Array, free: int, targets: Array, weights: Array, judge: Callable[..., Array]) -> Array:
    """Weighted ridge regression. `judge` scores each penalty from its residual squares and degrees of freedom."""
    weighted = matrix.T * weights
    gram, moment = weighted @ matrix, weighted @ targets
    partial = np.linalg.solve(
        gram[:free, :free] + 0.01 * np.eye(free), np.column_stack([moment[:free], gram[:free, free:]])
    )
    plain, through = partial[:, 0], partial[:, 1:]
    sizes, axes = np.linalg.eigh(gram[free:, free:] - gram[free:, :free] @ through)
    sizes, along = np.maximum(sizes, 0), axes.T @ (moment[free:] - gram[free:, :free] @ plain)
    shrunk = 1 / (sizes + _PENALTIES[:, None])
    squares = weights @ targets**2 - moment[:free] @ plain - (shrunk * (2 - sizes * shrunk)) @ along**2
    curved = axes @ (along * shrunk[judge(np.maximum(squares, 0), free + shrunk @ sizes).argmin()])
    return np.concatenate([plain - through @ curved, curved])


def _ridge(matrix: Array, free: int, targets: Array, weights: Array, offsets: Array) -> Array:
    def generalised_cross_validation(squares: Array, freedom: Array) -> Array:
        room = weights.sum() - _CAUTION * freedom
        return np.where(room > 0, squares / np.maximum(room, 1e-9) ** 2, 1e300 / _PENALTIES)

    return _smoothed(matrix, free, targets - offsets, weights, generalised_cross_validation)


def _logistic(matrix: Array, free: int, happened: Array, weights: Array, offsets: Array) -> Array:
    """Newton's method, with the penalty chosen anew at each step by Mallows' Cp."""
    coefficients, fitted = np.zeros(matrix.shape[1]), np.zeros(len(offsets))
    for _ in range(8):
        chances = expit(offsets + fitted)
        spread = np.maximum(chances * (1 - chances), 0.005)
        working = fitted + (happened - chances) / spread
        coefficients = _smoothed(matrix, free, working, weights * spread, lambda rss, df: rss + 2 * _CAUTION * df)
        fitted, before = matrix @ coefficients, fitted
        if np.mean(spread * (fitted - before) ** 2) < 1e-4:
            break
    return coefficients
