"""How far ahead a learner looks, and whether one rule serves all the later decisions."""

from math import ceil, log
from typing import Final, NamedTuple

from ..estimation.plan.plan import Plan
from ..model.readers import is_allowed_by_time

_SETTLED: Final = 0.02
"""The discount at which later rewards no longer change the one rule for all steps."""
_MOST_ITERATIONS: Final = 150


class Outlook(NamedTuple):
    discount: float
    endless: range
    """The decisions that are planned as if no end came, and so share one rule. It may be empty."""

    @property
    def iterations(self) -> int:
        """How many stages stand for an endless future, where that is not solved for."""
        return min(_MOST_ITERATIONS, ceil(log(_SETTLED) / log(max(self.discount, _SETTLED))))


def outlook_for(plan: Plan, discount: float) -> Outlook:
    """One rule serves if rewards are discounted, and one stage recurs until the end.

    A robust policy is never worse than `null` only for the future that it was planned for. So it does not ignore an end
    that is near enough to matter.
    """
    steps, stage = plan.stages.spans[-1]
    outlook = Outlook(discount, steps)
    if discount == 1 or stage.following != stage.decision or is_allowed_by_time(plan.template):
        return Outlook(discount, range(0))
    is_cut_short = plan.estimand.options.confounding and len(steps) <= outlook.iterations
    return Outlook(discount, range(0)) if is_cut_short else outlook
