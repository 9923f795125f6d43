"""Finds where the condition of an ending first holds."""

from collections.abc import Mapping
from typing import Any, Final

import numpy as np

from ..logs.endings import Ending
from ..logs.episodes import Episodes
from ..logs.stored import Array
from ..model.expressions import Expression, Operation, Time, terms_in
from ..model.mechanisms import with_params
from ..model.terms import Term
from ..model.timeline import Timeline
from ..simulation.categories import Vocabulary
from ..simulation.evaluation import evaluate, inputs_of
from ..walks.graph import ARROWS

NEVER: Final = 2**40


class Stop:
    """Like a reward, the condition is shifted so that its latest variable is first known after the decision.

    Decision 0 stands for the start, before the first one.
    """

    def __init__(self, ending: Ending, timeline: Timeline, categories: Mapping[str, tuple[str, ...]]) -> None:
        assert ending.condition
        template = timeline.template
        self.kind, self.timeline = ending.kind, timeline
        self.condition = with_params(ending.condition, template.model.params)
        self._vocabulary, self._terms = Vocabulary(categories, [self.condition]), terms_in(self.condition)
        for term in self._terms:
            template.variable(term)
            template.require_observed(term, f"part of `{ending.kind}`")
        self.names = {term.name for term in self._terms}
        self._shift = -max((self._lateness(term) for term in self._terms if term.moves), default=0)
        fixed = (vertex for term in self._terms if not term.moves for vertex in timeline.select(term))
        self._earliest = max((timeline.known(vertex) - 1 for vertex in fixed), default=0)
        self.typical = max(self._earliest, min(timeline.horizon, 2 * template.extent.margin) - 1, 1)
        newest = max(self.reads(self.typical), key=timeline.known, default=None)
        self.precedes_action = newest is not None and timeline.known(newest) == max(1, timeline.step(newest))
        """Whether it is known before the action of its own row."""
        self.follows_observation = newest is not None and any(
            timeline.is_observed(parent) and timeline.step(parent) == timeline.step(newest)
            for parent in timeline.neighbours(newest, "<-")
        )
        """Whether it depends on something else on its own row."""
        self.is_detached = not any(
            timeline.neighbours(vertex, arrow) for vertex in self.reads(self.typical) for arrow in ARROWS
        )

    def reads(self, decision: int) -> set[int]:
        return {vertex for term in self._terms for vertex in self.timeline.select(term, decision + self._shift)}

    def first(self, episodes: Episodes) -> tuple[Array, Array]:
        """For each episode, the first decision after which it holds, and the first after which a blank hides that."""
        decisions = np.arange(self._earliest, min(self.timeline.horizon, episodes.lengths.max()) + 1)
        holds, is_hidden = np.zeros((2, len(decisions), len(episodes.lengths)), bool)
        for option in _options(self.condition):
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
            return decisions[:, None] + self._shift, True, False
        column, blanks = episodes.columns[leaf.name], episodes.blanks.get(leaf.name)
        if leaf.index is None:
            return self._vocabulary.from_logs(leaf.name, column), True, False if blanks is None else blanks
        anchor, offset = leaf.index.first
        steps = offset + (
            decisions + self._shift if anchor == "t" else np.full_like(decisions, self.timeline.horizon * bool(anchor))
        )
        variable, width = self.timeline.template.numbers[leaf.name], self.timeline.width
        is_periodic = variable in self.timeline.template.periodic
        written = (
            steps > 0 if is_periodic else np.array([s > 0 and s * width + variable in self.timeline for s in steps])
        )
        rows, written = np.clip(steps, 1, len(column)) - 1, written.astype(bool)[:, None]
        values = np.where(written, self._vocabulary.from_logs(leaf.name, column[rows]), 0)
        # An older variable reads as 0 before step 1. The newest must be there, or there is nothing to judge yet.
        is_older = (steps < 1)[:, None] & (leaf.moves and self._lateness(leaf) + self._shift < 0)
        exists = is_older | (written & (steps[:, None] <= episodes.lengths))
        return values, exists, False if blanks is None else blanks[rows] & written

    def _lateness(self, term: Term) -> int:
        """How many decisions after decision t the term becomes known."""
        timeline = self.timeline
        copies = timeline.copies(timeline.template.numbers[term.name], range(1, timeline.horizon + 2))
        middle = copies[(len(copies) - 1) // 2 :][:1]
        return term.offsets()[0] - all(timeline.known(vertex) == timeline.step(vertex) for vertex in middle)


def _options(condition: Expression) -> list[Expression]:
    """The operands of an `or`. One that holds settles the matter, even if another reads a blank."""
    if isinstance(condition, Operation) and condition.operator == "or":
        return [option for operand in condition.operands for option in _options(operand)]
    return [condition]
