"""What each transition adds to the influence values of some estimates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Array


class Score(NamedTuple):
    """`level`, and `slope` for each unit of reward above its row's mean. Both have a row for each row of a tally."""

    level: Array
    slope: Array | None = None
    """None where no row's rewards differ."""
    mixing: Array | None = None
    """Takes their few columns to one for each estimate. None if they have those."""

    @property
    def estimates(self) -> int:
        return int((self.level if self.mixing is None else self.mixing).shape[1])


def added(scores: Sequence[Score]) -> Score:
    """Of one tally. Their columns stand side by side, unless one for each estimate would be fewer."""
    if len(scores) == 1:
        return scores[0]
    mixing = np.vstack([np.eye(each.estimates) if each.mixing is None else each.mixing for each in scores])
    level = np.hstack([each.level for each in scores])
    slope = None if scores[0].slope is None else np.hstack([each.slope for each in scores if each.slope is not None])
    if len(mixing) < scores[0].estimates:
        return Score(level, slope, mixing)
    return Score(level @ mixing, None if slope is None else slope @ mixing)
