"""The limiting law of a running process with finitely many values, by power iteration."""

from collections.abc import Set
from contextlib import suppress
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array, grouped
from ..errors import Error
from ..expressions.compiling import evaluate, inputs_of
from ..expressions.draws import NotFinite
from ..model.endings import EndingCondition
from ..model.expressions import Time, terms_in
from ..model.terms import Term
from .kernels import StageKernel, StageKernels, Support, entering, has_settled
from .prelude import Prelude, never_settles
from .schedule import Slot

_MAX_GROWTH: Final = 1_000
"""Steps after which joint values that are still new are taken to be endless."""
_MAX_WORK: Final = 1_000_000_000
_TRANSIENT: Final = 1e-80
"""Settling takes the chance of what only the start allowed far below this."""


class Limit(NamedTuple):
    support: Support
    chances: Array


def limiting_law(prelude: Prelude, wanted: Set[Slot]) -> Limit:
    """The law of these slots, as stage 0 sees them. Raises `NotFinite`."""
    for condition in prelude.schedule.conditions.values():
        _require_survivors(prelude, condition)
    return _limit(prelude, wanted)


def _require_survivors(prelude: Prelude, ending: EndingCondition) -> None:
    """Nothing ends before step 1, so a flag that stays set would by then be set for everyone."""
    terms = terms_in(ending.condition)
    if not all(term.moves and term.name in prelude.periodic for term in terms):
        return
    latest = max((term.offsets()[0] for term in terms), default=0)
    slots = {term: Slot(term.name, term.offsets()[0] - latest, False) for term in terms}
    with suppress(NotFinite):
        columns = _limit(prelude, set(slots.values())).support.columns
        values: dict[Term | Time, Array] = {term: columns[slot] for term, slot in slots.items()}
        is_timeless = Time() not in inputs_of(ending.condition)
        if is_timeless and evaluate(ending.condition, values, prelude.schedule.vocabulary, f"`{ending.kind}`").all():
            raise Error(
                f"after a long time under `null`, the `{ending.kind}` condition holds in every episode",
                help="declare `start fresh`, or let its mechanism mark only the step at which an episode ends",
            )


def _limit(prelude: Prelude, wanted: Set[Slot]) -> Limit:
    # A step before 1 that something names by its number is as far from stage 0.
    own = {slot: slot._replace(is_fixed=slot.name not in prelude.periodic) for slot in wanted}
    kept = frozenset(slot.moved(-1) for slot in own.values())
    while not (earlier := {slot.moved(-1) for slot in entering(prelude.step, kept)}) <= kept:
        kept |= earlier
    kernel, start, chances = _recurring(prelude, kept)
    chances = _settled(kernel, chances)
    rows = np.flatnonzero(chances > _TRANSIENT)
    columns = {slot: start.columns[own[slot]][rows] for slot in sorted(wanted)}
    ids, examples = grouped(list(columns.values()), len(rows))
    support = Support({slot: column[examples] for slot, column in columns.items()}, len(examples))
    return Limit(support, np.bincount(ids, chances[rows]) / chances[rows].sum())


def _recurring(prelude: Prelude, kept: frozenset[Slot]) -> tuple[StageKernel, Support, Array]:
    """Step on until the same joint values come again: that step, those values, and their chances so far."""
    kernels = StageKernels()
    slots = frozenset(slot.moved(1) for slot in kept)
    kernel = kernels.through(prelude.opening(slots), 0, Support({}, 1), slots, moves_on=False)
    chances = np.ones(1)
    seen = set()
    for _ in range(_MAX_GROWTH):
        support = kernel.end
        chances = _after(kernel, chances)
        seen.add(support)
        kernel = kernels.through(prelude.step, -1, support, kept, moves_on=True)
        if kernel.end is support:
            return kernel, support, chances
        if kernel.end in seen:
            raise never_settles("they go round a cycle")
    raise NotFinite("a running process reaches ever more values")


def _settled(kernel: StageKernel, chances: Array) -> Array:
    work = sum(step.nnz + 2_000 for step in kernel.steps)
    mark = chances
    for count in range(1, _MAX_WORK // max(1, work)):
        before = chances
        chances = _after(kernel, chances)
        if has_settled(before, chances):
            return chances
        if has_settled(mark, chances) and not np.allclose(before, chances, rtol=1e-9, atol=0):
            raise never_settles("they go round a cycle")
        # Brent's way to find a cycle: compare with a mark that is moved ever more rarely.
        if count.bit_count() == 1:
            mark = chances
    raise NotFinite("a running process settles too slowly to follow exactly")


def _after(kernel: StageKernel, chances: Array) -> Array:
    for step in kernel.steps:
        chances = step @ chances
    return chances
