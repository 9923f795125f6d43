"""The variables that end or lose an episode. Which rows a test can read depends on them."""

from typing import NamedTuple

import numpy as np

from ..logs.followup import Followup


class Selectors(NamedTuple):
    names: tuple[str, ...]
    early: tuple[str, ...]
    """Those that are known before the decision on their row."""
    always_shown: frozenset[str]
    """The actions, and what precedes them, if every row with a decision shows them whatever comes after it."""

    @classmethod
    def of(cls, followup: Followup) -> "Selectors":
        template, timeline = followup.template, followup.order.timeline
        names = tuple(sorted({name for condition in followup.order.conditions for name in condition.names}))
        if not names:
            return cls((), (), frozenset())
        steps = template.extent.special_steps(timeline.horizon)
        late = {variable for step in steps for variable in timeline.late(step)}.difference(template.actions)
        early = {template.names[variable] for variable in template.periodic - late}
        shown = early.intersection(followup.logs.names).difference(names)
        for block in followup.blocks(sorted(shown)):
            for name in shown.intersection(block.episodes.blanks):
                blanks = block.episodes.blanks[name]
                is_due = np.arange(len(blanks))[:, None] < np.minimum(block.taken, block.episodes.lengths)
                if (blanks & is_due).any():
                    shown.remove(name)
        early_names = tuple(name for name in names if name in early or not template.is_indexed(template.numbers[name]))
        return cls(names, early_names, frozenset(shown))

    def on_the_row_of(self, name: str) -> tuple[str, ...]:
        """Those that may decide, on a variable's own row, whether it is shown."""
        return self.early if name in self.always_shown else self.names
