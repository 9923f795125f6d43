"""The regressions at one decision: of the logged actions, of censoring, and of what follows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array
from .decisions import Seen
from .regression import Design, encoded
from .steps import Step, joined
from .tabular import ratio


class Fit:
    """The regressions at decision k, on the rows of its window that belong to the `training` episodes."""

    def __init__(self, steps: Mapping[int, Step], window: range, k: int, training: Array, regressor: Any) -> None:
        own = steps[k]
        shared = [{name: v for name, v in steps[j].rows.items() if name != "early"} for j in window]
        self.step = step = replace(own, rows=joined(shared))
        self._steps, self._k, self._regressor, self._trains = steps, k, regressor, training[step["episode"]]
        ends = np.cumsum([0, *(len(steps[j]) for j in window)]).tolist()
        self.slices = {j: slice(ends[n], ends[n + 1]) for n, j in enumerate(window)}
        self.features, self.labels = encoded(list(step["states"].T), own.texts, len(step))
        self._design = Design(self.features, regressor)

    def rows(self, least: Seen) -> Array:
        """The training rows of which so much was seen."""
        return np.flatnonzero(self._trains & (self.step["seen"] >= least))

    @cached_property
    def acts(self) -> Array:
        """By row, the chance that its action is seen."""
        return self._design.chances(self.rows(Seen.STATE), self.step["seen"] >= Seen.ACTION, self.step["weights"])[:, 0]

    @cached_property
    def behaviour(self) -> Array:
        """By row and action, the chance that the logs take it."""
        step, rows = self.step, self.rows(Seen.ACTION)
        chances = [
            self._design.chances(rows, step["action"] == a, step["weights"]) for a in range(step.count == 2, step.count)
        ]
        matrix = np.hstack([1 - chances[0], chances[0]] if step.count == 2 else chances)
        return ratio(matrix, matrix.sum(axis=1, keepdims=True))

    @cached_property
    def follows(self) -> Array:
        """By row and action, the chance that its reward is then seen."""
        step, paid = self.step, self.step["seen"] >= Seen.REWARD
        return self._design.chances(self.rows(Seen.ACTION), paid, step["weights"], step["action"], step.count)

    @cached_property
    def supported(self) -> Array:
        """By row and action, whether the logs show its outcome in such states."""
        step, scores = self.step, self.acts[:, None] * self.behaviour * self.follows
        paid, rows = step["seen"] >= Seen.REWARD, self.rows(Seen.STATE)
        return np.column_stack([_support(scores[:, a], paid & (step["action"] == a), rows) for a in range(step.count)])

    def worth(self, later: Mapping[int, Array] | None, unknown: float, discount: float) -> "Worth":
        """`later` has the next decision's values for the rows of some steps. `unknown` stands for what is not shown."""
        step, size = self.step, len(self.step)
        future, usable = np.zeros(size), np.full(size, later is None)
        for j, own in self.slices.items():
            if later and j + 1 in later:
                future[own][step["seen"][own] == Seen.NEXT], usable[own] = later[j + 1], True
        moved, lost = (step["seen"] == Seen.NEXT) & usable, (step["seen"] == Seen.REWARD) & usable
        usual, boost, is_stranded = future, moved.astype(float), np.zeros(size, bool)
        if later is not None and lost.any():
            usual, boost, is_stranded = self._past_censoring(future, moved, lost, unknown)
        targets = step["rewards"] + discount * np.where(moved & ~is_stranded, future, usual)
        rows = self.rows(Seen.REWARD)
        means = self._design.means(rows[usable[rows]], targets, step["weights"], step["action"], step.count)
        outcomes = step["rewards"] + discount * (usual + boost * (future - usual))
        return Worth(means, outcomes, boost, is_stranded)

    def _past_censoring(self, future: Array, moved: Array, lost: Array, unknown: float) -> tuple[Array, Array, Array]:
        """Some episodes are lost between their reward and their next row."""
        step, own = self.step, self._steps[self._k]
        early = np.zeros((len(step), own["early"].shape[1]))
        for j, rows in self.slices.items():
            if self._steps[j]["early"].shape[1] == early.shape[1]:
                early[rows] = self._steps[j]["early"]
        design = Design(encoded([*step["states"].T, *early.T], own.texts, len(step))[0], self._regressor)
        goes_on, taken = moved | lost, (np.arange(len(step)), step["action"])
        going, arguments = np.flatnonzero(goes_on & self._trains), (step["weights"], step["action"], step.count)
        stays = design.chances(going, moved, *arguments)[taken]
        is_stranded = goes_on & ~_support(stays, moved, going)
        usual = np.where(is_stranded, unknown, design.means(going[moved[going]], future, *arguments)[taken]) * goes_on
        return usual, ratio(moved & ~is_stranded, stays), is_stranded


@dataclass
class Worth:
    means: Array
    """By row and action, the fitted reward and value of the rest of the episode."""
    outcomes: Array
    """By row, an unbiased sighting of that for the action taken."""
    boost: Array
    """By row, how many episodes that go on it stands for."""
    is_stranded: Array
    """By row, whether it goes on although the logs never show how."""


def _support(scores: Array, happened: Array, rows: Array) -> Array:
    """False where an event is fitted to be rarer than in any row where it happened, if that cannot be chance.

    It is not chance if a fifth of the rows lie there, or if the event is common just above them.
    """
    if not happened[rows].any():
        return np.zeros(len(scores), bool)
    order = rows[np.argsort(scores[rows], kind="stable")]
    lowest = scores[rows][happened[rows]].min()
    empty = int((scores[rows] < lowest).sum())
    is_cliff = happened[order[empty : 2 * empty]].sum() >= min(25, 0.4 * empty)
    is_real = empty >= 30 and (is_cliff or empty >= len(rows) / 5)
    return np.asarray(scores >= lowest) if is_real else np.ones(len(scores), bool)
