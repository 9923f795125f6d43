"""Saves the steps of a long horizon whose worst case no longer changes.

If the process forgets its past, V_k - V_{k+1} tends to a constant c, as in relative value iteration. Adding c to all
outcomes adds c to their worst case, and leaves the worst Q as it is. So one fitted step stands for those before it.
What is left of the difference, d, is booked to first order: as p'd, with p the chances of the next points.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np

from ...arrays import Array
from ..bounds.adversary import Adversary, Side
from ..bounds.losses import WholeStage
from ..data.nodes import OVER
from ..ledger import Ledger
from ..sweep import Backed, Continuation
from ..targets.visits import Visit
from .worst_case import WorstValues, worst_case

_DRIFT: Final = 0.1
"""How far things may move in all the steps that are saved, were they to keep their pace: the values as a share of the
residuals' spread, and the chances as a share of their total."""
_KEPT_ROWS: Final = 1_500_000


class Settling:
    """The backup of one sweep. The adversary must not depend on how much can still be earned."""

    def __init__(self, adversary: Adversary, side: Side) -> None:
        self._adversary = adversary
        self._side = side
        self._latest: _Step | None = None
        self._kept: dict[int, _Step] = {}
        """The last steps are the costly ones, and a long sweep works back through them twice."""

    def __call__(self, visit: Visit, continuation: Continuation) -> Backed:
        kept = self._kept.get(continuation.k)
        if kept and np.array_equal(kept.continuation.later, continuation.later):
            self._latest = kept
            return kept.worst
        if self._latest and self._latest.visit is visit and (shifted := self._latest.shifted_to(continuation)):
            return shifted
        self._latest = _Step(worst_case(self._adversary, self._side, visit, continuation))
        if (len(self._kept) + 1) * len(visit.node.rows) <= _KEPT_ROWS:
            self._kept[continuation.k] = self._latest
        return self._latest.worst


class _Step:
    """One that was fitted."""

    def __init__(self, worst: WorstValues) -> None:
        self.worst = worst
        self.visit = worst.fitted.visit
        self.continuation = worst.fitted.continuation
        self._passage: tuple[Array, Ledger, Array] | None = None

    def shifted_to(self, continuation: Continuation) -> "_Shifted | None":
        node, later = self.visit.node, self.continuation.later
        assert isinstance(node, WholeStage)
        if not (len(later) and len(node.rows)) or continuation.later.shape != later.shape:
            return None
        # What the logs do not show is given a limit, which moves at a pace of its own.
        if not self.visit.is_supported.all() or node.is_stranded.any():
            return None
        change = continuation.later[:, 0] - later[:, 0]
        # Nothing is added to the outcome of an episode that ends.
        shift = 0.0 if self._can_end else float(change.mean())
        change -= shift
        if continuation.k * np.sqrt(change @ change / len(change)) > _DRIFT * self._spread:
            return None
        return _Shifted(self, continuation, shift)

    @cached_property
    def _can_end(self) -> bool:
        node = self.visit.node
        assert isinstance(node, WholeStage)
        return bool((node.following[node.kept] == OVER).any())

    @cached_property
    def _spread(self) -> float:
        return float(self.worst.fitted.fit.residuals(self.worst.outcomes).std())

    def forwards(self, arriving: Array, ledger: Ledger, steps: int) -> Array:
        """The chances settle too, and then each of the `steps` that remain books the same."""
        if not self._passage or steps * np.abs(arriving - self._passage[0]).sum() > _DRIFT * abs(arriving.sum()):
            entries = ledger.blank()
            self._passage = arriving, entries, self.worst.forwards(arriving, entries)
        _, entries, chances = self._passage
        ledger.book_all(entries)
        return chances


@dataclass
class _Shifted:
    step: _Step
    continuation: Continuation
    shift: float

    @property
    def values(self) -> Array:
        return self.step.worst.values + self.shift

    def forwards(self, arriving: Array, ledger: Ledger) -> Array:
        own, fitted = self.continuation, self.step.continuation
        chances = self.step.forwards(arriving, ledger, int(ledger.steps[-1]) - own.k)
        ledger.book_correction(chances @ (own.later - fitted.later - self.shift))
        return chances
