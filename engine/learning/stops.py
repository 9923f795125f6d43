"""Finds where the condition of an ending first holds."""

from collections.abc import Mapping
from typing import Any, Final

import numpy as np

from ..arrays import Array
from ..expressions.compiling import evaluate, inputs_of
from ..expressions.vocabulary import Vocabulary
from ..logs.episodes import Episodes
from ..model.endings import Condition, Ending, options
from ..model.expressions import Time
from ..model.terms import Term
from ..model.timeline import Timeline

NEVER: Final = 2**40


class Stop(Condition):
    """A condition, read on logs whose text variables have these categories."""

    def __init__(self, ending: Ending, timeline: Timeline, categories: Mapping[str, tuple[str, ...]]) -> None:
        super().__init__(ending, timeline)
        self._vocabulary = Vocabulary(categories, [self.condition])
        self.typical = max(self.earliest, min(timeline.horizon, 2 * timeline.template.extent.margin) - 1, 1)
        newest = max(self.reads(self.typical), key=timeline.known, default=None)
        self.precedes_action = newest is not None and timeline.known(newest) == max(1, timeline.step(newest))
        self.follows_observation = newest is not None and any(
            timeline.is_observed(parent) and timeline.step(parent) == timeline.step(newest)
            for parent in timeline.neighbours(newest, "<-")
        )

    def spares_outcome(self, reward_is_on_next_row: bool) -> bool:
        return self.precedes_action and (not reward_is_on_next_row or self.follows_observation)

    def first(self, episodes: Episodes) -> tuple[Array, Array]:
        """For each episode, the first decision after which it holds, and the first after which a blank hides that."""
        decisions = np.arange(self.earliest, min(self.timeline.horizon, episodes.lengths.max()) + 1)
        holds, is_hidden = np.zeros((2, len(decisions), len(episodes.lengths)), bool)
        for option in options(self.condition):
            cells = {leaf: self._cells(episodes, leaf, decisions) for leaf in inputs_of(option)}
            exists, blank = np.ones_like(holds), np.zeros_like(holds)
            for _, there, blanks in cells.values():
                exists &= there
                blank |= blanks
            known = exists & ~blank
            values = {leaf: np.broadcast_to(values, known.shape)[known] for leaf, (values, _, _) in cells.items()}
            holds[known] |= evaluate(option, values, self._vocabulary, f"`{self.kind}`") != 0
            is_hidden |= exists & blank
        fired, hidden = (
            np.where(mask, decisions[:, None], NEVER).min(axis=0, initial=NEVER) for mask in (holds, is_hidden & ~holds)
        )
        return fired, hidden

    def blank(self, episodes: Episodes, episode: int, decision: int) -> tuple[str, int | None]:
        """The variable and step of a blank that it reads after this decision."""
        vertices = map(self.timeline.template.vertex, sorted(self.reads(decision)))
        return next(
            (name, step)
            for name, step, _ in vertices
            if name in episodes.blanks and episodes.blanks[name][(step - 1, episode) if step else episode]
        )

    def _cells(self, episodes: Episodes, leaf: Term | Time, decisions: Array) -> tuple[Array, Any, Any]:
        """By decision and episode: the values, whether the logs have such a row, and whether the cell is blank."""
        if isinstance(leaf, Time):
            return decisions[:, None] + self.shift, True, False
        column, blanks = episodes.columns[leaf.name], episodes.blanks.get(leaf.name)
        if leaf.index is None:
            return self._vocabulary.from_logs(leaf.name, column), True, False if blanks is None else blanks
        anchor, offset = leaf.index.first
        steps = offset + (
            decisions + self.shift if anchor == "t" else np.full_like(decisions, self.timeline.horizon * bool(anchor))
        )
        variable, width = self.timeline.template.numbers[leaf.name], self.timeline.width
        is_periodic = variable in self.timeline.template.periodic
        written = (
            steps > 0 if is_periodic else np.array([s > 0 and s * width + variable in self.timeline for s in steps])
        )
        rows, written = np.clip(steps, 1, len(column)) - 1, written.astype(bool)[:, None]
        values = np.where(written, self._vocabulary.from_logs(leaf.name, column[rows]), 0)
        # An older variable reads as 0 before step 1. The newest must be there, or there is nothing to judge yet.
        is_older = (steps < 1)[:, None] & (leaf.moves and self.is_older(leaf))
        exists = is_older | (written & (steps[:, None] <= episodes.lengths))
        return values, exists, False if blanks is None else blanks[rows] & written
