"""Names the states and actions that a policy reaches, and whose outcome the logs do not show."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ...arrays import Array, grouped
from ...expressions.vocabulary import Value, Vocabulary
from ..ledger import Stay
from ..targets.visits import Visit
from .estimate import Interval


class PositivityViolation(NamedTuple):
    chance: float
    step: int
    """The first decision at which it is reached."""
    state: dict[str, Value | Interval]
    """Under regression, a number may be a range."""
    action: dict[str, Value | Interval]


def positivity_violations(stays: Mapping[Visit, Stay], vocabulary: Vocabulary, limit: int) -> list[PositivityViolation]:
    """The likeliest first, each summed over the decisions that share its table."""
    found: dict[object, PositivityViolation] = {}
    for visit in (visit for visit in stays if visit.missing is not None):
        for violation in _violations(visit, stays[visit], vocabulary, limit):
            key = visit.node.number, *violation.state.items(), *violation.action.items()
            earlier = found.get(key)
            found[key] = earlier._replace(chance=earlier.chance + violation.chance) if earlier else violation
    return sorted(found.values(), key=lambda violation: -violation.chance)[:limit]


def _violations(visit: Visit, stay: Stay, vocabulary: Vocabulary, limit: int) -> Iterator[PositivityViolation]:
    points = visit.node.points
    target = visit.target.only(~visit.is_supported)
    chances = stay.occupancy[target.point] * target.chance
    # Rows of a regression are gathered by their action, and by the variables that are the same in many of them.
    texts = [
        column for term, column in zip(points.terms, points.columns, strict=True) if term.name in vocabulary.categories
    ]
    shared = (
        [points.state]
        if points.folds is None
        else [c for c in texts if len(np.unique(c[target.point])) < len(np.unique(c))]
    )
    options = visit.node.options
    actions = [np.nan_to_num(own, nan=np.inf) for own in target.actions]
    if options.is_continuum:
        actions = [own > np.median(levels) for own, levels in zip(actions, options.columns, strict=True)]
    keys = [*(column[target.point] for column in shared), *actions]
    group, examples = grouped(keys, len(chances))
    totals = np.bincount(group, chances)
    for number in (n for n in np.argsort(-totals, kind="stable")[:limit] if totals[n] > 0):
        members = target.point[group == number]
        state = {
            term.plain(): extent
            for term, column in zip(points.terms, points.columns, strict=True)
            if (extent := _extent(term.name, column[members], vocabulary)) is not None
        }
        action = {
            term.plain(): extent
            for term, own in zip(options.actions, target.actions, strict=True)
            if not np.isnan(own[examples[number]])
            and (extent := _extent(term.name, own[group == number], vocabulary)) is not None
        }
        yield PositivityViolation(float(totals[number]), max(1, stay.steps[0]), state, action)


def _extent(name: str, codes: Array, vocabulary: Vocabulary) -> Value | Interval | None:
    low, high = float(codes.min()), float(codes.max())
    if low == high:
        return vocabulary.value(name, low)
    return None if name in vocabulary.categories else (low, high)
