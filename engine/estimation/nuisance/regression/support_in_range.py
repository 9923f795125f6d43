"""Support for actions that take any value in a range, such as prices and doses."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Final

import numpy as np

from ....arrays import Array
from ....model.terms import Term
from ...data.nodes import Node
from ...thresholds import BRIDGED_SHARE, EXPECTED_IN_GAP, NEARBY_ACTION, SMALLEST_GAP
from .behaviour import Behaviour
from .least_squares import Design, plain_fit
from .pairs import Pairs
from .regions import GapSearch
from .terms import Factor

_BANDS: Final = 8
_ROWS_A_BAND: Final = 300
_THIN_EDGE: Final = 0.07
_DEPARTURES: Final = 0.25, 0.75, 1.5
"""In standard deviations. Some states may never depart so far from their usual action, as under a strict protocol."""
_COMMON_END: Final = 0.05
"""An end of the range with this share of the rows, such as no dose at all, is a choice of its own."""


class RangeOverlap:
    """An action has support if states like this one show one nearby. Each is judged given those before it."""

    def __init__(self, node: Node, behaviour: Behaviour) -> None:
        self._node = node
        self._behaviour = behaviour
        self._gaps: dict[tuple[Term, str, float], Array] = {}
        self._logged = logged = Pairs.of_options(node, node.point, node.option)
        terms = behaviour.terms_at(Pairs.at(node, node.point))
        self._fits = []
        for action in node.options.actions if len(node.rows) else ():
            coefficients, (departures,) = plain_fit(terms, logged, node.counts, logged.column(action)[None] * 1.0)
            self._fits.append((action, terms, coefficients, departures))
            terms = [*terms, *((Factor(each),) for each in behaviour.variables if each.sources == {action})]

    def supports(self, point: Array, option: Array, actions: Sequence[Array]) -> Array:
        """A few that lie just past the edge are bridged."""
        node = self._node
        assert node.points.natural is not None
        if not actions:
            actions = [np.append(column, np.nan)[option] for column in node.options.columns]
        natural = [np.append(column, np.nan)[node.points.natural[point]] for column in node.options.columns]
        if not len(node.rows) or np.array_equal(actions, natural, equal_nan=True):
            return (option >= 0) & bool(len(node.rows))
        is_known = ~np.isnan(actions).any(axis=0)
        is_supported = self._distances(Pairs.at(node, point, actions)) <= NEARBY_ACTION
        is_few = np.count_nonzero(~is_supported) < min(SMALLEST_GAP, BRIDGED_SHARE * len(point))
        return np.asarray(is_known & (is_supported | is_few))

    @cached_property
    def thin_edges(self) -> Array:
        """By point and level of `options.menu`, whether that is at the thin edge of what such states show."""
        node, menu = self._node, self._node.options.menu
        point, option = np.indices((node.points.size, menu.size)).reshape(2, -1)
        pairs = Pairs.at(node, point, [column[option] for column in menu.columns])
        return np.asarray(self._distances(pairs, _THIN_EDGE).reshape(-1, menu.size) > NEARBY_ACTION)

    def _distances(self, pairs: Pairs, trimmed: float = 0) -> Array:
        """To the nearest logged departure from the usual action, among pairs with a like usual one, in their sd."""
        furthest = np.zeros(len(pairs))
        for action, terms, coefficients, departures in self._fits:
            logged = self._logged.column(action) - departures
            usual = Design(terms, pairs, is_kept=False).times(coefficients)[:, 0]
            cuts = np.quantile(logged, np.linspace(0, 1, min(_BANDS, 1 + len(logged) // _ROWS_A_BAND) + 1)[1:-1])
            cuts = np.unique(cuts[cuts < logged.max() - 1e-6 * departures.std()]) + 1e-7 * departures.std()
            own, bands = np.searchsorted(cuts, logged), np.searchsorted(cuts, usual)
            distances = np.full(len(pairs), np.inf)
            for band in np.unique(own):
                shown = np.sort(departures[own == band])
                shown = shown[(edge := int(trimmed * len(shown))) : len(shown) - edge]
                wanted = (pairs.column(action) - usual)[bands == band]
                nearest = shown[np.searchsorted((shown[:-1] + shown[1:]) / 2, wanted)]
                distances[bands == band] = np.abs(wanted - nearest) / max(shown.std(), 1e-6 * np.ptp(logged), 1e-12)
            for kind, is_wanted, is_logged in self._kinds(action, departures, pairs.column(action), usual):
                if is_wanted.any() and self._node.counts @ is_logged >= EXPECTED_IN_GAP:
                    if (key := (action, *kind)) not in self._gaps:
                        self._gaps[key] = self._search.gaps(self._node.point[is_logged])
                    distances[is_wanted & np.isin(pairs.point, self._gaps[key], kind="table")] = np.inf
            furthest = np.maximum(furthest, distances)
        vars(self).pop("_search", None)  # Its bins take a byte for each number of the logs.
        return furthest

    def _kinds(
        self, action: Term, departures: Array, wanted: Array, usual: Array
    ) -> Iterator[tuple[tuple[str, float], Array, Array]]:
        """Kinds of choice that some states may never make, with the pairs that need each and the rows that show it."""
        spread, logged = departures.std(), self._logged.column(action)
        for sign, far in product((-1, 1), _DEPARTURES):
            is_wanted = sign * (wanted - usual) > (far + NEARBY_ACTION) * spread
            yield ("departure", sign * far), is_wanted, sign * departures > far * spread
        for end in (logged.min(), logged.max()):
            if np.average(logged == end, weights=self._node.counts) >= _COMMON_END:
                yield ("end", end), wanted == end, logged == end

    @cached_property
    def _search(self) -> GapSearch:
        return GapSearch(self._node, self._behaviour)
