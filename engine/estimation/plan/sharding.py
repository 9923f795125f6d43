"""Into how many shards a cohort is dealt, so that a regression holds only one at a time."""

from collections import Counter
from math import ceil, inf
from typing import Final

import numpy as np

from ...logs.episodes import Episodes
from ...logs.followup import Followed
from ...logs.sheet import Sheet
from ...model.expressions import Expression, Number, terms_in
from .. import thresholds
from ..data.cohort import Cohort
from ..data.options import has_fractions
from ..data.sample import LISTED_NUMBERS
from ..thresholds import FEW_SHARDS, FEWEST_IN_SHARD, MAX_NUMBERS, MAX_SHARDS, ROW_NUMBERS, SHARD_NUMBERS
from .plan import Design
from .planner import continuous_variable
from .reading import cohort_and_spans

_SLACK: Final = 1.1
"""One shard may have longer episodes than another."""


def shards_needed(design: Design, subgroup: Expression | None) -> int:
    """1 for tables, which stream as they are, for instruments and front doors, and where shards would be too thin.

    Averaging K shards leaves the bias of one, so K must be small beside the root of the number of episodes.
    """
    logs, options = design.study.logs, design.estimand.options
    is_past_hedge = design.requirements.allows_confounding and not options.confounding
    if not logs or design.is_mean or options.method == "tables" or is_past_hedge:
        return 1
    width = max(len(span.stage.decision.members) for span in design.stages.spans)
    # Each row is also a start, if a policy may take over anywhere.
    copies = 1 + design.population.starts_anywhere
    if logs.episodes * (logs.steps + 1) * copies * (width + ROW_NUMBERS) <= SHARD_NUMBERS[0]:
        return 1
    cohort, _ = cohort_and_spans(design, subgroup)
    if cohort.stretch or not (options.method or continuous_variable(design)):
        return 1

    size = _Size(design, cohort)
    small, large = (ceil(size.rows * copies * (width + ROW_NUMBERS) / numbers) for numbers in SHARD_NUMBERS)
    wanted = max(min(small, FEW_SHARDS), large)
    if not design.stages.pools:
        wanted = min(wanted, size.episodes // FEWEST_IN_SHARD, size.never_lost // thresholds.FEWEST_OF_LEVEL_IN_SHARD)
    needed = ceil(_SLACK * size.rows * copies * (width + LISTED_NUMBERS) / MAX_NUMBERS)
    rarest = min(size.of_rare_level, size.among)
    most = int(min(MAX_SHARDS, size.episodes**0.5 / 10, rarest / thresholds.FEWEST_OF_LEVEL_IN_SHARD))
    return 1 if needed > most else max(1, needed, min(wanted, most))


class _Size:
    """Of a cohort, and of the levels of its actions and states."""

    def __init__(self, design: Design, cohort: Cohort) -> None:
        self._design = design
        self.episodes = self.rows = self.never_lost = 0
        self.among = 0 if design.stages.among else inf
        """How many starts meet `among`."""
        names = {term.name for term in design.adjustment.state.terms}.union(design.template.action_names)
        names = names.intersection(cohort.followup.logs.names) - design.numeric
        self._levels: dict[str, Counter[float]] = {name: Counter() for name in names}
        read = {*names, *(term.name for term in terms_in(design.stages.among or Number(1)))}
        for followed, *_ in cohort.batches(read, "counting the rows", splits_counts=True):
            self.episodes += len(followed.taken)
            self.rows += int((followed.taken + 1).sum())
            self.never_lost += int((followed.is_over | (followed.seen >= cohort.followup.horizon)).sum())
            if design.stages.among:
                self.among += self._meeting(design.stages.among, followed, cohort)
            for name in list(self._levels):
                self._count(name, followed.episodes)

    @property
    def of_rare_level(self) -> float:
        """How many rows one fit has of the rarest of a few actions, or of a usual level of any other variable."""
        fewest = inf
        for name, levels in self._levels.items():
            counts = np.array(list(levels.values()))
            is_choice = name in self._design.template.action_names and len(counts) <= thresholds.MANY_LEVELS
            rows = counts.sum() if self._design.stages.pools else self.episodes
            if counts.any():
                fewest = min(fewest, rows * (counts.min() if is_choice else np.median(counts)) / counts.sum())
        return fewest

    def _meeting(self, among: Expression, followed: Followed, cohort: Cohort) -> int:
        episodes, history = followed.episodes, cohort.followup.history
        sheet = Sheet(episodes, self._design.vocabulary, cohort.followup.horizon, history)
        steps = range(1, 1 + (int(followed.taken.max()) if cohort.starts_anywhere else 1))
        k, first = np.array(steps)[:, None], 1 if episodes.entries is None else episodes.entries - history
        is_start = (first <= k) & (k <= followed.taken)
        return int(np.count_nonzero(sheet.evaluate(among, steps, is_start, "`among`")))

    def _count(self, name: str, episodes: Episodes) -> None:
        """A variable that turns out to be a measurement has no levels."""
        cells = episodes.columns[name]
        is_logged = np.arange(len(cells))[:, None] < episodes.lengths if cells.ndim == 2 else np.ones(len(cells), bool)
        levels, counts = np.unique(cells[is_logged & ~episodes.blanks.get(name, np.False_)], return_counts=True)
        most = thresholds.MANY_LEVELS if has_fractions(levels) else thresholds.MAX_REGRESSION_ACTIONS
        if len(levels) > most and name not in self._design.categorical:
            del self._levels[name]
        else:
            self._levels[name].update(dict(zip(levels.tolist(), counts.tolist(), strict=True)))
