"""Q at every point for every option, to choose among them. It is fitted on all rows, and on few terms."""

from collections.abc import Iterator
from typing import Final

import numpy as np

from ....arrays import Array, grouped, positions, ratio
from ...data.nodes import Node
from .behaviour import Behaviour
from .faint_effects import FaintEffects
from .least_squares import Design
from .levels import Grouping
from .model import Model, Rows
from .pairs import Pairs
from .terms import Factor, Product, Readings

_LUCK: Final = 0.05
"""It is small, since what a search is not sure of is left to the faint effects."""
_MOST_PARENTS: Final = 8
"""Levels of an action, each of which is tried with every variable."""


def action_terms(rows: Rows) -> Iterator[Product]:
    """Those by which actions may differ: a line for each that has an order, and its levels if they are few."""
    for variable in rows.variables:
        if variable.is_plain and variable.sources <= set(rows.actions):
            if variable.shape != "none":
                yield (Factor(variable),)
            if 2 < len(variable.levels) <= _MOST_PARENTS:
                yield from ((Factor(variable, "level", level),) for level in variable.levels)


class ActionValues:
    """One that `is_quick` does without the faint effects."""

    def __init__(self, node: Node, behaviour: Behaviour, tilt: Array, is_quick: bool) -> None:
        self._node = node
        self._used = used = np.flatnonzero(node.weights)
        self._actions = actions = frozenset(node.options.actions)
        pairs = Pairs.of_options(node, node.point[used], node.option[used])
        variables = [v for v in behaviour.variables_at(pairs) if v.sources <= actions or not v.sources & actions]
        rows = Rows.of(behaviour, pairs, (node.weights * tilt)[used], node.counts[used], list(actions), variables)
        shared = [term for term in behaviour.terms_at(pairs)[1:] if all(each.variable in variables for each in term)]
        of_actions = list(action_terms(rows))
        self._model = Model(rows, pairs[:0], dict.fromkeys([*shared, *of_actions], 1.0))

        self._points = Pairs.at(node, np.arange(node.points.size))
        modifiers = [each for each in behaviour.variables_at(self._points) if each.is_plain]
        self._faint = None
        if modifiers and of_actions and not is_quick:
            self._faint = FaintEffects(rows, self._points, modifiers, of_actions, behaviour.terms_at(self._points))

    def __call__(self, outcomes: Array, searches: bool) -> Array:
        """By point and level of `options.menu`."""
        node, menu = self._node, self._node.options.menu
        outcomes = outcomes[self._used]
        if searches:
            self._model = self._model.grown(outcomes, _LUCK, list(action_terms(self._model.rows)))
        model = self._model
        coefficients = model.solver.fit(outcomes)
        width = len(model.terms)

        # Each term is a function of the state times one of the action.
        of_states = [tuple(f for f in term if not f.variable.sources & self._actions) for term in model.terms]
        of_actions = [tuple(f for f in term if f.variable.sources & self._actions) for term in model.terms]
        options = Pairs.at(node, np.zeros(menu.size, int), menu.columns)
        slopes = Readings(options).matrix(of_actions)
        values = Design(of_states, self._points, is_kept=False).times(coefficients[:width] * slopes)
        residuals = (outcomes - model.solver.design.times(coefficients))[:, 0]
        if self._faint:
            values += self._faint(residuals, options)
        if model.grouping:
            assert model.solver.design.groups is not None
            values += self._spread(model.grouping, coefficients[width:, 0][model.solver.design.groups])
            # Shops may matter most, and yet it is items that are chosen.
            if second := model.rows.grouping(residuals):
                values += self._spread(second, self._effects(second, residuals))
        return values

    def _effects(self, grouping: Grouping, residuals: Array) -> Array:
        rows = self._model.rows
        groups = grouped([rows.pairs.column(source) for source in grouping.sources], len(residuals)).ids
        sizes = np.bincount(groups, rows.weights) + grouping.penalty
        return ratio(np.bincount(groups, rows.weights * residuals), sizes)[groups]

    def _spread(self, grouping: Grouping, effects: Array) -> Array:
        """From the effect of each row's group, to that at each point and option. A group with no row has none."""
        node, menu, logged = self._node, self._node.options.menu, self._model.rows.pairs
        states = [self._points.column(source) for source in grouping.sources if source not in self._actions]
        state, examples = grouped(states, node.points.size)
        row, option = np.indices((len(examples), menu.size)).reshape(2, -1)
        wanted = Pairs.at(node, examples[row], [column[option] for column in menu.columns])
        keys = ([pairs.column(source) for source in grouping.sources] for pairs in (wanted, logged))
        found = positions(*keys, (len(wanted), len(logged)))  # type: ignore[call-arg, arg-type]
        return np.asarray(np.append(effects, 0)[found].reshape(len(examples), menu.size)[state])
