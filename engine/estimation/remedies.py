"""What would give a value, where the logs lack too much of what a policy does."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Final

import numpy as np

from ..model.expressions import Number, terms_in
from ..model.mechanisms import Policy, with_params
from .inference.estimate import Estimate
from .plan.plan import Plan
from .plan.readers import logs_follow_null, required_state
from .plan.requirements import Adjustment
from .plan.state_search import StateSearch

_HORIZONS: Final = 12
"""So many shorter ones are tried, in one sweep."""

Curve = Callable[[Sequence[int]], Sequence[Estimate]]
"""Gives what the policy earns up to each of some decisions."""


def remedies(plan: Plan, policy: Policy, curve: Curve) -> Iterator[str]:
    ways = []
    if horizon := _longest_horizon(plan, curve):
        ways.append(f"`horizon {horizon}`")
    if _may_keep_within_support(plan, policy):
        ways.append("`within support`, which leaves those decisions to `null`")
    if ways:
        yield f"for a value of {policy.name}, try {', or '.join(ways)}"


def _longest_horizon(plan: Plan, curve: Curve) -> int | None:
    """A reward that names a step, or is paid at the end, would be another one at a shorter horizon."""
    model, last = plan.template.model, plan.stages.horizon - 1
    terms = terms_in(with_params(model.reward or Number(0), model.params))
    if not last or not any(term.moves for term in terms) or any(term.index and not term.moves for term in terms):
        return None
    spaced = np.geomspace(1, last, _HORIZONS).round().astype(int).tolist()
    steps = sorted(set(spaced)) if last > _HORIZONS else list(range(1, last + 1))
    determined = list(takewhile(lambda estimate: estimate.is_determined, curve(steps)))
    return steps[len(determined) - 1] if determined else None


def _may_keep_within_support(plan: Plan, policy: Policy) -> bool:
    if plan.requirements.within_support or not policy.rules or not logs_follow_null(plan.study):
        return False
    search = StateSearch(replace(plan.requirements, within_support=True), required_state(plan.estimand))
    given = plan.estimand.options.state
    return isinstance(search.given(given) if given else search.first("sharp"), Adjustment)
