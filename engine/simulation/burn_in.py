"""Draws the steps before step 1: from the limiting law where that is finite, and otherwise after a long run."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from math import ceil
from typing import Final
from weakref import WeakKeyDictionary

import numpy as np

from ..arrays import Array
from ..expressions.compiling import strict
from ..expressions.draws import NotFinite
from ..model.template import Template
from .blocks import Drawing, DrawnBlock, TaskFunction
from .limits import Limit, limiting_law
from .prelude import Prelude, never_settles
from .schedule import Run, Task

_PILOT_EPISODES: Final = 4_000
_SHORTEST_PILOT: Final = 1_024
_LONGEST_PILOT: Final = 16_384
_ALIKE: Final = 0.055
"""Two pilot samples of one law are further apart than this, by Kolmogorov and Smirnov, once in 100,000 times."""
_SAFETY: Final = 8
"""The distance from the limit falls geometrically, so this many times the steps leave none that a sample could show."""

_settling_times: Final = WeakKeyDictionary[Template, dict[Hashable, int]]()


class BurnIn:
    """Picklable, so that blocks can be drawn elsewhere. With domains, columns hold positions in them."""

    def __init__(self, prelude: Prelude, functions: Mapping[Task, TaskFunction], domains: Mapping[str, Array]) -> None:
        self.periodic = prelude.periodic
        self.baseline = prelude.baseline
        self.lag = prelude.lag
        self.depth = prelude.depth
        self._first = prelude.opening(prelude.memory)
        self._step = prelude.step
        self._functions = functions
        self._domains = domains
        self._limit: Limit | None = None
        with suppress(NotFinite):
            self._limit = limiting_law(prelude, prelude.memory)
        self.steps = self.depth if self._limit or not self.lag else _SAFETY * self._known_settling_time(prelude)

    def draw(self, size: int, random: np.random.Generator) -> dict[str, Array]:
        """The baseline variables, and the last `depth` steps of the others."""
        drawing = self._started(size, random)
        for _ in range(ceil(self.steps / self.depth)):
            self._advance(drawing)
        return {name: column[-self.depth :] for name, column in drawing.block.columns.items()}

    def _started(self, size: int, random: np.random.Generator) -> Drawing:
        heights = dict.fromkeys(self.periodic, self.lag + self.depth) | dict.fromkeys(self.baseline, 1)
        dtype = np.uint8 if self._domains else float
        columns = {name: np.zeros((height, size), dtype) for name, height in heights.items()}
        drawing = Drawing(
            DrawnBlock(columns, np.zeros(size), None, {}), self._functions, 1, random, self.lag + self.depth
        )
        if not self._limit:
            drawing.fill([Run(self._first, range(1))])
            return drawing
        support, chances = self._limit
        rows = random.choice(support.size, size, p=chances)
        for (name, step, _), values in support.columns.items():
            cells = np.searchsorted(self._domains[name], values) if self._domains else values
            columns[name][step - 1] = cells[rows]
        return drawing

    def _advance(self, drawing: Drawing) -> None:
        """By `depth` steps, in the same rows."""
        for name in self.periodic:
            column = drawing.block.columns[name]
            column[: self.lag] = column[self.depth :]
        drawing.fill([Run(self._step, range(-self.depth, 0))])

    def _known_settling_time(self, prelude: Prelude) -> int:
        """A pilot takes far longer than most simulations, and no policy acts in it, so each model runs one."""
        schedule = prelude.schedule
        domains = tuple((name, values.tobytes()) for name, values in self._domains.items())
        key = self.depth, frozenset(schedule.marks), tuple(schedule.vocabulary.categories.items()), domains
        known = _settling_times.setdefault(schedule.timeline.template, {})
        if key not in known:
            known[key] = self._settling_time()
        return known[key]

    def _settling_time(self) -> int:
        """The steps after which a pilot's variables have the laws that they have much later."""
        drawing = self._started(_PILOT_EPISODES, np.random.default_rng(0))
        steps = 0
        samples: dict[int, dict[str, Array]] = {}
        columns = drawing.block.columns
        while steps < _LONGEST_PILOT:
            with strict():
                for _ in range(steps // self.depth + 1):
                    self._advance(drawing)
                    steps += self.depth
            latest = samples[steps] = {name: np.sort(columns[name][-1]) for name in self.periodic}
            if steps >= _SHORTEST_PILOT:
                unlike = [(n, name) for n in samples for name in latest if _differ(samples[n][name], latest[name])]
                # A cycle may bring the same law back at each of those steps, but not at the one before.
                unlike += ((steps, name) for name in latest if _differ(np.sort(columns[name][-2]), latest[name]))
                unsettled, moving = max(unlike, default=(0, ""))
                if _SAFETY * (settled := min((n for n in samples if n > unsettled), default=steps)) <= steps:
                    return max(settled, _SAFETY)
        raise never_settles(f"the law of `{moving}` is still changing after {unsettled:,} steps")


def _differ(one: Array, other: Array) -> bool:
    """Whether two sorted samples of one size show different laws."""
    points = np.concatenate([one, other])
    gaps = np.searchsorted(one, points, "right") - np.searchsorted(other, points, "right")
    return bool(np.abs(gaps).max() > _ALIKE * len(one))
