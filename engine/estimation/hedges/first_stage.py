"""Two-stage least squares at one decision, as a linear map from outcomes to coefficients.

Within each cell of the discrete members of the state, with b a basis for the action and c one for the instrument,

    Q(s, a) = θ'e(s) + β'(b(a) ⊗ m(s))        E[(f - Q(S, A)) (e(S), c(Z) ⊗ m(S))] = 0

where e and m are splines in the continuous members. With none, and an action with few values, Q is unrestricted.
Otherwise this is a sieve for Newey and Powell's (2003) equation.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Final, NamedTuple

import numpy as np
from scipy.special import chdtri

from ...arrays import Array, grouped
from ...errors import Error
from ...model.terms import Term, quoted
from ..data.nodes import Node

_FEW_LEVELS: Final = 12
_ROWS_A_CELL: Final = 200
"""Under regression, discrete members make cells while these are so large on average. The rest get indicators."""
_MOST_CROSSED: Final = 6
_SHOWS_CURVATURE: Final = 100
"""The concentration from which a continuous action gets a square."""
_RANK: Final = 1e-9

Basis = Callable[[Array], Array]


class Strength(NamedTuple):
    """Of the instrument, in the direction of the action that it moves least (Cragg and Donald 1993)."""

    concentration: float
    instruments: int

    @property
    def f_statistic(self) -> float:
        return self.concentration / max(1, self.instruments)

    @property
    def slack(self) -> float:
        """The share of the first stage that may be noise. From 1 on, the Anderson-Rubin set has no ends.

        Below that, with one instrument, that set lies within 1 / (1 - slack) times the usual interval.
        """
        return float(np.sqrt(chdtri(max(1, self.instruments), 0.05) / max(self.concentration, 1e-300)))

    @property
    def bias(self) -> float:
        """At most, in standard errors (Nagar 1959)."""
        return max(1, self.instruments - 2) / float(np.sqrt(max(self.concentration, 1e-300)))


@dataclass
class Cell:
    points: Array
    rows: Array
    strength: Strength
    design: Callable[[Array, Array], Array]
    """The regressors at some points, with some actions."""
    shows: Callable[[Array], Array]
    """Whether the instrument tells what these actions lead to."""
    regressors: Array
    """At its rows."""
    solver: Array
    """Takes the outcomes of its rows to the coefficients."""
    degree: int | None
    """That of Q in a continuous action."""
    moments: Array
    """At its rows, the instrument times the first stage's residual, each in standard units."""


class FirstStage:
    """An action goes by its option or, if it is continuous, by its value."""

    def __init__(
        self, node: Node, instrument: int | None, categorical: Collection[str], design_effects: Array | None = None
    ) -> None:
        """`instrument` is its position among the members, if this decision has it. Each cell has a design effect."""
        points = node.points
        self.node = node
        self._categorical = categorical
        self._instrument = instrument
        if node.options.is_continuum and node.options.actions[1:]:
            raise Error(
                "an instrument needs one continuous action, or else discrete ones", help="group them into levels"
            )
        self.taken = self.coded(node.option, [column[node.option] for column in node.options.columns])
        members = [n for n in range(len(points.terms)) if n != instrument]
        keys: list[Array] = []
        self._smooth: list[int] = []
        for n in members:
            finer = grouped([*keys, points.columns[n]], points.size)
            is_large = len(finer.examples) * _ROWS_A_CELL <= node.counts.sum()
            if points.folds is None or (is_large and self._is_discrete(n)):
                keys.append(points.columns[n])
            else:
                self._smooth.append(n)
        self.cell_of, examples = grouped(keys, points.size)
        effects = np.ones(len(examples)) if design_effects is None else design_effects
        own_points, own_rows = (members_of(cells, len(examples)) for cells in (self.cell_of, self.cell_of[node.point]))
        self.cells = [
            self._cell(own, rows, effect) if len(rows) else None
            for own, rows, effect in zip(own_points, own_rows, effects.tolist(), strict=True)
        ]

    @property
    def is_smooth(self) -> bool:
        return bool(self._smooth)

    def coded(self, option: Array, actions: Sequence[Array]) -> Array:
        return np.asarray(actions[0], float) if self.node.options.is_continuum else option

    def _cell(self, points: Array, rows: Array, design_effect: float) -> Cell:
        node = self.node
        point, taken, count = node.point[rows], self.taken[rows], float(node.counts[rows].sum())
        roots = np.sqrt(node.weights[rows] / node.weights[rows].sum())[:, None]
        knots = int(count ** (1 / 3) / 3)
        level, modifiers = (
            self._of_state(point, own, crosses) for own, crosses in ((knots, True), (knots // 4, False))
        )
        shocks = np.zeros((len(rows), 0))
        if self._instrument is not None:
            shocks = self._of_member(self._instrument, point, min(knots, 2))(point)
        exogenous = _span(roots * level(point))
        moves = _span(_beyond(exogenous, roots * shocks))
        freedom = count - exogenous.shape[1] - moves.shape[1]

        def varying(basis: Basis) -> Array:
            return _span(_beyond(exogenous, roots * basis(taken)))

        def strength_for(basis: Basis) -> Strength:
            actions = varying(basis)
            if not actions.shape[1]:
                # The state alone decides the action, so nothing else can be learned of it.
                return Strength(0.0 if basis(taken).shape[1] else np.inf, moves.shape[1])
            if moves.shape[1] < actions.shape[1] or freedom <= 0:
                return Strength(0.0, moves.shape[1])
            share = min(1.0, float(np.linalg.svd(moves.T @ actions, compute_uv=False)[-1] ** 2))
            concentration = freedom * share / (1 - share + 1 / count) / design_effect
            return Strength(concentration if share > _RANK**2 else 0.0, moves.shape[1])

        degree = None
        basis = _indicators(taken)
        if node.options.is_continuum:
            degree = 2 if strength_for(_powers(taken, 2)).concentration >= _SHOWS_CURVATURE else 1
            basis = _powers(taken, degree)
        strength = strength_for(basis)
        is_strong = strength.slack < 1

        def design(point: Array, actions: Array) -> Array:
            return np.hstack([level(point), *([_crossed(basis(actions), modifiers(point))] if is_strong else [])])

        def shows(actions: Array) -> Array:
            is_logged = (taken.min() <= actions) & (actions <= taken.max()) if degree else np.isin(actions, taken)
            return np.asarray(is_logged & is_strong)

        regressors = design(point, taken)
        instruments = _span(roots * np.hstack([level(point), _crossed(shocks, modifiers(point))]))
        solver = np.linalg.pinv(instruments.T @ (roots * regressors), _RANK) @ (roots * instruments).T
        moments = _weakest_moments(moves, varying(basis)) / roots[:, 0] ** 2
        return Cell(points, rows, strength, design, shows, regressors, solver, degree, moments)

    def _of_state(self, sample: Array, knots: int, crosses: bool) -> Basis:
        """At points. With `crosses`, a few members also get their products."""
        bases = [self._of_member(n, sample, knots) for n in self._smooth]

        def basis(point: Array) -> Array:
            own = [each(point) for each in bases]
            pairs = combinations(own, 2) if crosses and len(own) <= _MOST_CROSSED else ()
            return np.hstack([np.ones((len(point), 1)), *own, *(left[:, :1] * right[:, :1] for left, right in pairs)])

        return basis

    def _of_member(self, n: int, sample: Array, knots: int) -> Basis:
        column = self.node.points.columns[n]
        basis = _indicators(column[sample]) if self._is_discrete(n) else _splines(column[sample].astype(float), knots)
        return lambda point: basis(column[point])

    def _is_discrete(self, n: int) -> bool:
        points = self.node.points
        return points.terms[n].name in self._categorical or len(np.unique(points.columns[n])) <= _FEW_LEVELS

    def require_enough_levels(self, instrument: Term) -> None:
        options, n = self.node.options, self._instrument
        if n is None or options.is_continuum or not self._is_discrete(n):
            return
        levels, actions = (len(np.unique(each)) for each in (self.node.points.columns[n][self.node.point], self.taken))
        if 1 < levels < actions:
            raise Error(
                f"`{quoted(instrument.name)}` has {levels} values, too few to tell {actions} actions apart",
                help="leave out `additive` for bounds, or group the actions into fewer levels",
            )


def members_of(groups: Array, count: int) -> list[Array]:
    """The positions in each group."""
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups, minlength=count))[:-1])


def _weakest_moments(moves: Array, actions: Array) -> Array:
    """Both are orthonormal. By row, the product of the instrument and the residual in the weakest direction."""
    if not 0 < actions.shape[1] <= moves.shape[1]:
        return np.zeros(len(moves))
    of_moves, _, of_actions = np.linalg.svd(moves.T @ actions, full_matrices=False)
    residual = _beyond(moves, actions @ of_actions[-1])
    return np.asarray(moves @ of_moves[:, -1] * residual / max(float(np.linalg.norm(residual)), _RANK))


def _indicators(sample: Array) -> Basis:
    levels = np.unique(sample)[1:]
    return lambda values: (values[:, None] == levels).astype(float)


def _powers(sample: Array, degree: int) -> Basis:
    centre, scale = sample.mean(), sample.std() or 1.0
    return lambda values: (
        ((np.clip(np.nan_to_num(values), sample.min(), sample.max())[:, None] - centre) / scale)
        ** np.arange(1, degree + 1)
    )


def _splines(sample: Array, knots: int) -> Basis:
    """Linear ones, with their knots at quantiles."""
    corners, scale = np.unique(np.quantile(sample, np.linspace(0, 1, knots + 2)[1:-1])), sample.std() or 1.0
    centre = sample.mean()
    return lambda values: np.column_stack([values - centre, np.maximum(values[:, None] - corners, 0)]) / scale


def _crossed(left: Array, right: Array) -> Array:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])


def _span(columns: Array) -> Array:
    """An orthonormal basis. The columns are of the order of 1, or are only rounding errors."""
    if not columns.size:
        return columns
    axes, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(axes[:, sizes > _RANK])


def _beyond(axes: Array, columns: Array) -> Array:
    return np.asarray(columns - axes @ (axes.T @ columns))
