"""What the logged rewards could add up to. No value, and no interval, may leave that range."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...logs.stages import Stage
from ...logs.transitions import Seen
from .tallies import Tally


class RewardRange(NamedTuple):
    """The least and the most that a stage pays, where the episode goes on and where it ends."""

    going: tuple[float, float]
    ending: tuple[float, float] | None

    def before(self, later: tuple[Array, Array], scale: Array) -> tuple[Array, Array]:
        """The range from this stage on, given that of the later ones. Its own reward counts `scale` times."""
        low, high = (own * scale + rest for own, rest in zip(self.going, later, strict=True))
        if self.ending is None:
            return low, high
        return np.minimum(low, self.ending[0] * scale), np.maximum(high, self.ending[1] * scale)

    def across(self, later: tuple[Array, Array], steps: range, discount: float, lasts: Array) -> tuple[Array, Array]:
        """`before`, for a run of decisions. Each column counts those up to its own last one."""
        if self.ending is None:
            sums = np.append(0, np.cumsum(discount ** np.arange(steps.start - 1.0, steps.stop - 1)))
            return self.before(later, sums[np.clip(lasts - steps.start + 1, 0, len(steps))])
        for k in reversed(steps):
            later = self.before(later, discount ** (k - 1) * (k <= lasts))
        return later


def reward_ranges(stages: Sequence[Stage], tallies: Sequence[Tally], can_end: bool) -> list[RewardRange]:
    """One for each stage. Stages that pay by the same expression share theirs."""
    shown: dict[object, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    kinds = [(stage.payment, stage.is_last, stage.decision.step == 0) for stage in stages]
    for kind, tally in zip(kinds, tallies, strict=True):
        seen = tally.rows.seen
        ends = seen == Seen.END
        for extremes, rows in zip(shown[kind], ((seen >= Seen.REWARD) & ~ends, ends), strict=True):
            if len(rewards := tally.rows.rewards[rows & (tally.weights > 0)]):
                # Only a mean that lies inside the range can be one of rewards that differ.
                low, high = tally.reward_range
                is_mixed = ((low < rewards) & (rewards < high)).any()
                extremes += rewards.min(), rewards.max(), *((low, high) if is_mixed else ())
    is_event = all(value in (0, 1) for pair in shown.values() for extremes in pair for value in extremes)
    anything = [0.0, *(value for pair in shown.values() for extremes in pair for value in extremes)]
    ranges = {}
    for stage, kind in zip(stages, kinds, strict=True):
        going, ending = shown[kind]
        if is_event and (stage.payment or stage.is_last) and len({*going, *ending}) < 2:
            # An event that always or never happened might still have gone the other way.
            going, ending = (going or [0.0], [0.0, 1.0]) if can_end else ([0.0, 1.0], ending)
        going = going or ending or (anything if stage.payment or stage.is_last else [0.0])
        ranges[kind] = RewardRange((min(going), max(going)), (min(ending), max(ending)) if ending else None)
    return [ranges[kind] for kind in kinds]
