"""How strong the confounding would have to be, to explain away a difference. `sensitivity` is the way in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from math import exp, log
from typing import Final

import numpy as np

from ...model.expressions import Expression
from ...model.mechanisms import Policy
from ..analysis import estimate
from ..holdout.judging import unseen_episodes
from ..inference.estimate import Bounds, Estimate
from ..plan.design import Estimand
from ..plan.preparation import prepare
from ..plan.subgroups import checked_condition
from ..report import Analysis
from ..study import EstimateOptions, Study
from .adversary import LOWER, UPPER, Side
from .evaluation import BoundsEvaluator
from .strengths import member_strengths

MAX_STRENGTH: Final = 1e6
_BRACKETS: Final = (2, 4, 16, 256, MAX_STRENGTH)
_CURVE_POINTS: Final = 13


@dataclass
class SensitivityReport:
    unconfounded: Analysis
    """At strength 1."""
    tipping: float | None
    """The least strength at which the bounds of the difference hold 0. None if there is none up to `MAX_STRENGTH`."""
    interval_tipping: float | None
    """The same for their interval. Also None if there is no interval."""
    strengths: dict[str, float]
    curve: dict[float, Bounds]


def sensitivity(
    study: Study, policy: Policy, baseline: Policy, options: EstimateOptions, where: Expression | None, with_curve: bool
) -> SensitivityReport:
    """Raises `NoValidState` if the graph does not allow it."""
    policies = (policy, baseline)
    options = replace(options, confounding=1)
    (unconfounded,) = estimate(study, policies, options, where).values()
    is_regression = unconfounded.method == "regression"
    options = replace(options, state=unconfounded.state, method="regression" if is_regression else "tables")
    judging = unseen_episodes(study, policies)
    subgroup = checked_condition(study, where)
    question = Estimand(study, options, policies, subgroup=subgroup, share=judging.share, stretch=judging.stretch)
    design, models = prepare(question)
    evaluator = BoundsEvaluator(design, models, over_time=False, is_mean_of_logs=not question.study.may_lose_episodes)

    def bound(of: Policy, strength: float, side: Side) -> Estimate:
        if of.rules and strength > 1:
            return evaluator.bound(of, strength, side)
        evaluation = unconfounded.evaluations[of.name]
        return (evaluation.upper if evaluation.upper and side == UPPER else evaluation.curve)[-1]

    @cache
    def difference(strength: float, side: Side) -> Estimate:
        return bound(policy, strength, side) - bound(baseline, strength, UPPER if side == LOWER else LOWER)

    # Only the bound that faces 0 can reach it.
    side: Side = LOWER if difference(1, LOWER).value > 0 else UPPER

    def margin(strength: float) -> float:
        return -side * difference(strength, side).value

    def interval_margin(strength: float) -> float:
        interval = difference(strength, side).interval
        assert interval
        return interval[0] if side == LOWER else -interval[1]

    has_interval = difference(1, side).interval is not None
    with models.fitting():
        tipping = _first_zero(margin, 0.01 if is_regression else 1e-9)
        interval_tipping = _first_zero(interval_margin, 0.01 if is_regression else 1e-4) if has_interval else None
        strengths = member_strengths(evaluator.habits)
        most = max(2, (tipping or 5) ** 1.5, *(1.1 * strength for strength in strengths.values()))
        grid = np.geomspace(1, most, _CURVE_POINTS).tolist() if with_curve else []
        curve = {each: Bounds(difference(each, LOWER), difference(each, UPPER)) for each in grid}
        return SensitivityReport(unconfounded, tipping, interval_tipping, strengths, curve)


def _first_zero(margin: Callable[[float], float], tolerance: float) -> float | None:
    """Where a falling function of the strength reaches 0, to within a relative `tolerance`."""
    from scipy.optimize import brentq

    # A margin may reach 0 and stay there, so the search is for where it falls just short.
    nothing = 1e-12 * abs(margin(1)) + 1e-15
    weaker = 1.0
    if margin(1) <= nothing:
        return 1.0
    for stronger in _BRACKETS:
        if margin(stronger) <= nothing:
            return exp(
                brentq(lambda x: margin(round(exp(x), 12)) - nothing, log(weaker), log(stronger), xtol=tolerance)
            )
        weaker = stronger
    return None
