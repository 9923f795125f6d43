"""Takes a long run of alike steps with a backup that is not linear, and reads the rows at only a few of them.

Backwards, a step is fitted only if `Secants` cannot give its values from those that were. Their number grows with the
logarithm of the horizon. Then each step is read again between the fits on both sides of it, with shares a. What that
changes of its values, and what the shares miss of the next ones, is booked to first order: as its mean under the
chances p of the points. Forwards, those chances are worked out at a few steps in the same way.

What a step books is linear in its chances, so each fitted step j books once for all, with Σ_k a_kj discount^k p_k.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import Final

import numpy as np

from ...arrays import Array
from ..columns import Columns
from ..data.nodes import OVER, Node
from ..ledger import Ledger
from ..sweep import Backed, Course, Values
from .secants import Directions, Secants, combined, widened

_VALUE_TOLERANCE: Final = 1.0
"""How far a step's values may be missed, in standard errors of the mean reward of a row."""
_CHANCE_TOLERANCE: Final = 0.2
"""How far the chances could drift in the whole run, as a share of their total, if no miss made up for another."""
_FITS: Final = 32
_FITTED_ROWS: Final = 4_000_000
"""Past both, more fits would crowd the memory, and the tolerance grows."""
_LIMITS: Final = 2
"""The first coordinates are the least and the most that can be earned, since a backup may read those too."""


@dataclass
class LeapingRun:
    """For one estimate. `nodes` are those of each step."""

    nodes: Sequence[Node]
    steps: range

    def across(self, course: Course, following: Values) -> tuple["Leaps", Columns]:
        return Leaps(self, course, following), following.columns

    @cached_property
    def count(self) -> float:
        """That of the logged transitions."""
        return float(self.nodes[0].counts.sum())

    @cached_property
    def reward_spread(self) -> float:
        return max(float(np.sqrt(np.cov(node.rewards, aweights=node.weights, ddof=0))) for node in self.nodes)


class Leaps:
    def __init__(self, run: LeapingRun, course: Course, following: Values) -> None:
        self._run = run
        self._course = course
        self._directions = Directions(len(following.values))
        # Adding a constant to the values adds it to every outcome, unless episodes end.
        can_end = any((node.following == OVER).any() for node in run.nodes)
        self._secants = Secants(0 if can_end else _LIMITS + 1)
        self._fitted: list[list[Backed]] = []
        self._limits = [following.limits]
        """From after the run, and then from each of its steps, the last first."""
        for k in reversed(run.steps):
            self._limits.append(course.limits(k, self._limits[-1]))
        self._spread = float(following.values.std())
        self._level = float(np.abs(np.array(self._limits)).max())

        last = self._coordinates(0, self._directions.added(following.values[:, 0], 1e-3 * self._tolerance))
        states = [last, *self._worked_back(last, following.columns)]
        self._states = np.array([widened(state, len(states[-1])) for state in reversed(states)])
        """The coordinates from each step on, the first first, and from after the run."""
        self.values = self._directions.function(states[-1][_LIMITS:])[:, None]

    def forwards(self, arriving: Array, ledger: Ledger) -> Array:
        secants, count = self._secants, len(self._run.steps)
        own, later = self._states[:-1], self._states[1:]
        shares = np.array([secants.guess(log(count - n), later[n], self._tolerance).shares for n in range(count)])
        passage = _Passage(self._directions, arriving, count)
        for nearest in shares.argmax(axis=1):
            passage.step(self._fitted[nearest], ledger)
        passage.book_visits(ledger, self._course.discount)

        worths = self._course.discount ** np.arange(count + 1)
        means = worths[:, None] * np.array(passage.means)
        changes, misses = shares @ secants.outputs - own, later - shares @ secants.inputs
        ledger.book_correction(np.sum(means[:-1] * changes[:, _LIMITS:] + means[1:] * misses[:, _LIMITS:]))
        for nodes, chances in zip(self._fitted, passage.sums(shares.T * worths[:-1]), strict=True):
            sign, entries = -1 if chances.sum() < 0 else 1, ledger.blank()
            _through(nodes, sign * chances, entries)
            ledger.book_residuals(entries, sign)
        return passage.leaving

    def _worked_back(self, state: Array, columns: Columns) -> Iterator[Array]:
        """The first step is always fitted, so that all others lie between two that were."""
        for done, k in enumerate(reversed(self._run.steps)):
            shares, is_close = self._secants.guess(log(done + 1), state, self._tolerance)
            if is_close and k != self._run.steps.start:
                state = self._coordinates(done + 1, (shares @ self._secants.outputs)[_LIMITS:])
            else:
                later = self._directions.function(state[_LIMITS:])[:, None]
                nodes, (values, _, _) = self._course.back_up(k, Values(later, self._limits[done], columns))
                self._fitted.append(nodes)
                self._spread = max(self._spread, float(values.std()))
                found = self._coordinates(done + 1, self._directions.added(values[:, 0], 1e-3 * self._tolerance))
                self._secants.add(log(done + 1), state, found)
                state = found
            yield state

    def _coordinates(self, done: int, of_values: Array) -> Array:
        return np.concatenate([*self._limits[done], of_values])

    @property
    def _tolerance(self) -> float:
        """The values' own spread counts too, since a run may pay nothing."""
        crowding = _crowding(len(self._fitted), len(self._run.nodes[0].rows))
        spread = self._run.reward_spread + self._spread / len(self._run.steps)
        return float(max(_VALUE_TOLERANCE * crowding * spread / self._run.count**0.5, 1e-12 * self._level) or 1)


class _Passage:
    """The chances at each step of a run, as combinations of those that were worked out."""

    def __init__(self, directions: Directions, arriving: Array, steps: int) -> None:
        self._directions = directions
        self._steps = steps
        self._secants = Secants()
        self._known = [arriving]
        """The first chances, and those that each step which was worked out gives for chances that add up to 1."""
        self._entries: list[Ledger] = []
        """What it booked."""
        self._made_of = [np.ones(1)]
        """For each step, the shares of those in its chances."""
        self.means = [directions.means(arriving)]
        """For each step, those of the values' directions under its chances. The first is their total."""

    def step(self, nodes: list[Backed], ledger: Ledger) -> None:
        done, total = len(self.means) - 1, self.means[-1][0] or 1
        # The chances change fastest in the first steps, and the backup in the last.
        place, state = log((done + 1) / (self._steps - done)), self.means[-1] / total
        crowding = _crowding(len(self._entries), len(self._known[0]))
        shares, is_close = self._secants.guess(place, state, crowding * _CHANCE_TOLERANCE / self._steps)
        if not is_close or done + 1 == self._steps:
            self._entries.append(ledger.blank())
            self._known.append(_through(nodes, combined(self._made_of[-1] / total, self._known), self._entries[-1]))
            self._entries[-1].forget_influence()
            self._secants.add(place, state, self._directions.means(self._known[-1]))
            shares = np.append(0 * shares, 1)
        self._made_of.append(np.append(0, total * shares))
        self.means.append(total * shares @ self._secants.outputs)

    @property
    def leaving(self) -> Array:
        return combined(self._made_of[-1], self._known)

    def sums(self, weights: Array) -> Iterator[Array]:
        """Of the steps' chances, for each row of weights."""
        return (combined(shares, self._known) for shares in weights @ self._matrix[:-1])

    def book_visits(self, ledger: Ledger, discount: float) -> None:
        """With all else that is not discounted, or not linear in the chances."""
        shares, entries = self._matrix[1:, 1:], self._entries
        times = shares.sum(axis=0)
        for visit in entries[0].stays:
            occupancy = combined(times, [each.stays[visit].occupancy for each in entries])
            ledger.book_visit(visit, occupancy, self._steps)
        ledger.book_doubt(0.0, 0.0, max(0.0, times @ [each.unsupported[0] for each in entries]))
        totals = np.array(self.means)[:-1, 0] * discount ** (2.0 * np.arange(self._steps))
        ledger.book_correction(0.0, totals @ np.maximum(shares @ [each.unshown_variance[0] for each in entries], 0))

    @property
    def _matrix(self) -> Array:
        return np.array([widened(shares, len(self._known)) for shares in self._made_of])


def _crowding(kept: int, rows: int) -> float:
    return max(1, kept / max(_FITS, _FITTED_ROWS / rows)) ** 8


def _through(nodes: list[Backed], arriving: Array, ledger: Ledger) -> Array:
    for backed in reversed(nodes):
        arriving = backed.forwards(arriving, ledger)
    return arriving
