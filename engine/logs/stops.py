"""Finds where the condition of an ending first holds in each episode."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array
from ..model.endings import EndingCondition
from ..model.expressions import Expression, terms_in
from ..model.extent import Extent
from ..model.order import Order
from ..model.terms import Term
from .sheet import Blank, Sheet

NEVER: Final = 2**40


class Stop(NamedTuple):
    """For each episode, a stage or `NEVER`."""

    holds: Array
    """The first at which it holds."""
    is_blank: Array
    """The first at which a blank hides whether it does."""


def like_stages(order: Order) -> list[range]:
    """Stages 0 to T, in runs within which they are alike."""
    horizon = order.timeline.horizon
    extent = order.timeline.template.extent | (order.reward.extent if order.reward else Extent()) | order.extent
    return [range(*ends) for ends in pairwise(sorted({0, *extent.special_steps(horizon), horizon + 1}))]


def terms_of(order: Order, vertices: Iterable[int], k: int) -> list[Term]:
    """The vertices, with `t` for stage k."""
    named = map(order.timeline.template.vertex, sorted(vertices))
    return [Term.at(name, "t", step - k) if step else Term(name) for name, step, _ in named]


def first_stop(sheet: Sheet, condition: EndingCondition, option: Expression) -> Stop:
    """`option` is the condition, or one side of an `or` in it."""
    stages = range(condition.earliest(option), min(sheet.horizon, int(sheet.last_steps.max())) + 1)
    times = range(stages.start + condition.shift, stages.stop + condition.shift)
    exists = np.ones((len(stages), sheet.size), bool)
    blank = np.zeros_like(exists)
    for term in dict.fromkeys(terms_in(option)):
        exists &= sheet.has_row(term, times) & _is_in_graph(sheet, condition, term, times)[:, None]
        blank |= sheet.is_missing(term, times)
    if sheet.episodes.entries is not None:
        exists &= np.array(stages)[:, None] + sheet.history >= sheet.episodes.entries
    holds = sheet.holds(option, times, exists & ~blank, f"`{condition.kind}`")
    return Stop(_first(holds, stages), _first(exists & blank, stages))


def _first(mask: Array, stages: range) -> Array:
    first = np.full(mask.shape[1], NEVER)
    if len(episodes := np.flatnonzero(mask.any(axis=0))):
        first[episodes] = stages.start + mask[:, episodes].argmax(axis=0)
    return first


def earliest(stops: Sequence[Stop]) -> Stop:
    return Stop(*(np.min(stages, axis=0) for stages in zip(*stops, strict=True)))


def blank_in(sheet: Sheet, condition: EndingCondition, stage: int, episode: int) -> Blank:
    t = stage + condition.shift
    terms = terms_in(condition.condition)
    return sheet.blank(next(term for term in terms if sheet.is_missing(term, range(t, t + 1))[0, episode]), t, episode)


def _is_in_graph(sheet: Sheet, condition: EndingCondition, term: Term, times: range) -> Array:
    """An older variable may lie before step 1. The newest must not, or there is nothing to judge yet."""
    timeline = condition.timeline
    if not term.moves:
        return np.full(len(times), bool(timeline.select(term)))
    steps = np.array(times, int) + term.offsets()[0]
    if timeline.template.numbers[term.name] in timeline.template.periodic:
        return np.asarray((steps > 0) | condition.is_older(term))
    is_there = np.array([bool(timeline.select(term, t)) for t in times], bool)
    return np.asarray(is_there | ((steps < 1) & condition.is_older(term)))
