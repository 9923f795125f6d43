"""Where the logs never take an action, or never follow it up. A regression must not reach into such a gap."""

from collections.abc import Sequence
from functools import cached_property
from typing import Final

import numpy as np

from ....arrays import Array
from ...data.nodes import Node
from ...thresholds import EXPECTED_IN_CATEGORY
from .behaviour import Behaviour
from .least_squares import Design, plain_fit
from .pairs import Pairs, some_of
from .regions import GapSearch, rows_at_points
from .search import MOST_ROWS
from .terms import CONSTANT, Factor

_MOST_SCORES: Final = 4


class Overlap:
    def __init__(self, node: Node, behaviour: Behaviour) -> None:
        self._node = node
        self._behaviour = behaviour
        self._counts = rows_at_points(node)
        is_range = node.options.is_continuum
        self._option = np.zeros(len(node.rows), int) if is_range else node.option
        """A loss after a continuous action is judged with the action as one more column."""
        self._gaps: dict[int, Array] = {}

    def supports(self, point: Array, option: Array, actions: Sequence[Array]) -> Array:
        node = self._node
        if node.options.is_continuum:
            option = np.minimum(option, 0)
        taken = np.append(np.bincount(self._option, node.counts * (node.weights > 0), node.options.size), 0)
        supported = (taken > 0)[option]
        asked = np.zeros(len(taken), bool)
        asked[option] = True
        for each in np.flatnonzero(asked & (taken >= EXPECTED_IN_CATEGORY)).tolist():
            if each not in self._gaps:
                self._gaps[each] = self._gaps_of(each)
            if len(self._gaps[each]):
                supported &= (option != each) | ~np.isin(point, self._gaps[each], kind="table")
        vars(self).pop("_search", None)  # Its bins take a byte for each number of the logs.
        return np.asarray(supported)

    def _gaps_of(self, option: int) -> Array:
        """The points that lack support."""
        node = self._node
        takers = node.point[self._option == option]
        # A loss is judged only among those who took the action.
        among = None
        if node.role == "loss" and node.points.natural is not None and not node.options.is_continuum:
            among = np.flatnonzero(node.points.natural == option)
        if self._counts[slice(None) if among is None else among].sum() - self._counts[takers].sum() < 1:
            return np.zeros(0, int)
        return self._search.gaps(takers, among)

    @cached_property
    def _search(self) -> GapSearch:
        node, others = self._node, self._scores()
        if node.options.is_continuum and node.points.natural is not None:
            others += [levels[node.points.natural] for levels in node.options.columns]
        return GapSearch(node, self._behaviour, others)

    def _scores(self) -> list[Array]:
        """Linear scores for the commonest options, which show a gap whose edge runs aslant.

        Flags are also counted, as in a clinical score: fitted coefficients would blur the edge between two counts.
        """
        node = self._node
        pairs = Pairs.at(node, np.arange(node.points.size))
        used = dict.fromkeys(factor.variable for term in self._behaviour.terms_at(pairs) for factor in term)
        lines = [CONSTANT, *((Factor(each),) for each in used if each.is_plain and each.shape != "none")]
        if len(lines) < 3:
            return []
        taken = np.full(node.points.size, -1)
        taken[node.point] = 0 if node.role == "loss" else self._option
        commonest = np.argsort(-np.bincount(taken[node.point]))[: 1 if node.options.size == 2 else _MOST_SCORES]
        point = np.flatnonzero(node.mass)
        point = point[some_of(len(point), MOST_ROWS)]
        coefficients, _ = plain_fit(
            lines, pairs[point], self._counts[point], 1.0 * (taken[point] == commonest[:, None])
        )
        is_flag = np.array([bool(line) and len(line[0].variable.levels) == 2 for line in lines])
        if is_flag.sum() > 2:
            coefficients = np.hstack([coefficients, np.sign(coefficients) * is_flag[:, None]])
        return list(Design(lines, pairs, is_kept=False).times(coefficients).T)
