"""How strong the confounding would have to be, to explain away a difference. `sensitivity` is the way in."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from math import exp, log
from typing import Final, NamedTuple

import numpy as np

from ...expressions.vocabulary import Value
from ...model.mechanisms import Policy
from ..analysis import analysis_of, steps_asked
from ..holdout.judging import judged
from ..inference.estimate import Bounds, Estimate
from ..nuisance.models import Models
from ..plan.designing import required_design
from ..plan.plan import Plan
from ..plan.planner import plan_for
from ..plan.subgroups import by_subgroup
from ..report import Analysis
from ..study import Estimand
from .adversary import LOWER, UPPER, Side
from .evaluation import Bounding
from .strengths import member_strengths

MAX_STRENGTH: Final = 1e6
_BRACKETS: Final = (2, 4, 16, 256, MAX_STRENGTH)
_CURVE_POINTS: Final = 13


class Tipping(NamedTuple):
    """The least strength at which a difference may be 0. None if there is none up to `MAX_STRENGTH`."""

    bounds: float | None
    interval: float | None
    """Also None if there is no interval."""


@dataclass
class Sensitivity:
    unconfounded: Analysis
    """At strength 1."""
    tippings: list[Tipping]
    """For each step that was asked for."""
    strengths: dict[str, float]
    by_strength: dict[float, Bounds]
    """At the horizon."""


def sensitivity(estimand: Estimand, over_time: bool, by_strength: bool) -> dict[tuple[Value, ...], Sensitivity]:
    """Of the first policy against the second, in each subgroup. Raises `Refused` if the graph does not allow it."""
    estimand = judged(replace(estimand, options=replace(estimand.options, confounding=1)))
    design = required_design(estimand)
    return by_subgroup(estimand, lambda subgroup: _sensitivity(plan_for(design, subgroup), over_time, by_strength))


def _sensitivity(plan: Plan, over_time: bool, by_strength: bool) -> Sensitivity:
    models = Models(plan)
    bounding = Bounding(models, steps_asked(plan, over_time))
    with models.fitting():
        unconfounded = analysis_of(plan, {each.name: bounding.evaluate(each, 1) for each in plan.policies})
        differences = [_Difference(bounding, unconfounded, step) for step in bounding.steps]
        tippings = [difference.tipping() for difference in differences]
        strengths = member_strengths(bounding.behaviours)
        most = max(2, (tippings[-1].bounds or 5) ** 1.5, *(1.1 * strength for strength in strengths.values()))
        grid = np.geomspace(1, most, _CURVE_POINTS).tolist() if by_strength else []
        bounds = {each: Bounds(differences[-1].at(each, LOWER), differences[-1].at(each, UPPER)) for each in grid}
        return Sensitivity(unconfounded, tippings, strengths, bounds)


class _Difference:
    """The bounds on what one policy earns more than another, up to a decision."""

    def __init__(self, bounding: Bounding, unconfounded: Analysis, step: int) -> None:
        self._bounding = bounding
        self._unconfounded = unconfounded
        self._step = step
        self._known: dict[tuple[float, Side], Estimate] = {}

    def at(self, strength: float, side: Side) -> Estimate:
        if (strength, side) not in self._known:
            policy, baseline = self._bounding.models.plan.policies
            other: Side = UPPER if side == LOWER else LOWER
            self._known[strength, side] = self._bound(policy, strength, side) - self._bound(baseline, strength, other)
        return self._known[strength, side]

    def tipping(self) -> Tipping:
        # Only the bound that faces 0 can reach it.
        side: Side = LOWER if self.at(1, LOWER).value > 0 else UPPER

        def margin(strength: float) -> float:
            return -side * self.at(strength, side).value

        def interval_margin(strength: float) -> float:
            interval = self.at(strength, side).interval
            assert interval
            return interval[0] if side == LOWER else -interval[1]

        is_rough = self._unconfounded.method == "regression"
        bounds = _first_zero(margin, 0.01 if is_rough else 1e-9, [1])
        if not self.at(1, side).interval:
            return Tipping(bounds, None)
        tried = [strength for strength, own in self._known if own == side]
        return Tipping(bounds, _first_zero(interval_margin, 0.01 if is_rough else 1e-4, tried))

    def _bound(self, policy: Policy, strength: float, side: Side) -> Estimate:
        if policy.rules and strength > 1:
            return self._bounding.bound(policy, strength, side, self._step)
        evaluation = self._unconfounded.evaluations[policy.name]
        curve = evaluation.upper if evaluation.upper and side == UPPER else evaluation.curve
        return curve[self._bounding.steps.index(self._step)]


def _first_zero(margin: Callable[[float], float], tolerance: float, tried: Iterable[float]) -> float | None:
    """Where a falling function of the strength reaches 0, to within a relative `tolerance`.

    Each new strength costs a sweep, so the search starts between those that were `tried`.
    """
    from scipy.optimize import brentq

    # A margin may reach 0 and stay there, so the search is for where it falls just short.
    nothing = 1e-12 * abs(margin(1)) + 1e-15
    if margin(1) <= nothing:
        return 1.0
    brackets = pairwise(sorted({*tried, *_BRACKETS}))
    if not (bracket := next((pair for pair in brackets if margin(pair[1]) <= nothing), None)):
        return None
    weaker, stronger = bracket
    slope = (margin(weaker) - margin(stronger)) / log(stronger / weaker)

    def excess(x: float) -> float:
        own = margin(round(exp(x), 12))
        return 0.0 if nothing < abs(own) < tolerance * slope / 2 else own - nothing

    return round(exp(brentq(excess, log(weaker), log(stronger), xtol=tolerance)), 12)
