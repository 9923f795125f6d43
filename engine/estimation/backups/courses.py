"""Sweeps through a policy's visits, with one kind of backup."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from math import ceil, log
from typing import Final

from ..bounds.losses import WholeStage
from ..data.nodes import Node
from ..data.rewards import RewardRange
from ..ledger import Ledger
from ..nuisance.protocol import Nuisance
from ..plan.plan import Plan
from ..sweep import Backed, Backup, Continuation, Course, Run, sweep
from ..targets.among import given_first_action
from ..targets.target import Target
from ..targets.targets import Targets
from ..targets.visits import Visit
from .following import following
from .leaping import LeapingRun

_SHORTEST_RUN: Final = 8
_SHORTEST_LEAP: Final = 24
_FEWEST_LEAPT_ROWS: Final = 5_000
_MODEL_POINTS: Final = 16
"""For each point, the terms of a regression take about so many times the room of its fit."""
_REGRESSION_PRECISION: Final = 1e-6
_NEGLIGIBLE: Final = 1e-18
"""Rewards that are discounted to less than this share cannot change a 64-bit number."""


def sweep_policy(
    plan: Plan,
    targets: Targets,
    nuisance: Callable[[Node], Nuisance],
    backup: Callable[[Visit, Continuation], Backed],
    steps: Sequence[int],
    ranges: Sequence[RewardRange],
    may_leap: bool = False,
) -> Ledger:
    """Of what is earned up to each of `steps`. `ranges` has one for each tally.

    A backup that `may_leap` gives one estimate, and does nothing at a step but fit it and book it.
    """
    discount = plan.discount
    last = steps[-1]
    if discount < 1:
        last = min(last, ceil(log(_NEGLIGIBLE * (1 - discount)) / log(discount or 1e-300)) + 1)
    nuisance, at = cache(nuisance), given_first_action(targets)

    visit_for = cache(lambda node, target: Visit(node, target, nuisance(node)))
    backup_for = cache(lambda node, target: partial(backup, visit_for(node, target)))

    def backups(k: int) -> list[Backup]:
        # Nothing follows the last reward, so a loss after it hides nothing.
        return [backup_for(node, target) for node, target in at(k) if node.precedes_reward or k < last]

    may_leap = may_leap or (backup is following and plan.method == "regression" and len(steps) == 1)
    runs: list[Run] = []
    for stages in _alike(at, last):
        visits = [visit_for(*pair) for pair in at(stages.start)]
        if backup is following and (linear := _linear_run(plan, visits, stages)):
            runs.append(linear)
        elif may_leap and _is_worth_leaping(plan, visits, stages):
            runs.append(LeapingRun([visit.node for visit in visits], stages))

    def pays(k: int) -> RewardRange:
        return ranges[plan.number_at(k)]

    precision = _REGRESSION_PRECISION if plan.method == "regression" else Course.precision
    course = Course(backups, pays, last, steps, discount, plan.study.progress, runs, precision)
    shared = (span.steps for span in plan.stages.spans if span.steps[1:] and span.steps.start <= last)
    sizes = (_kept_size(plan, at, range(own.start, min(own.stop, last + 1))) for own in shared)
    return sweep(course, at(0)[0][0].mass, max(sizes, default=None))


def _kept_size(plan: Plan, at: Callable[[int], list[tuple[Node, Target]]], steps: range) -> int:
    """How much each of these steps keeps of its fit, counted in points. They share their rows."""
    nodes = [node for node, _ in at(steps.start)]
    points = max(node.points.size for node in nodes)
    if plan.method == "regression":
        # Under a rule that changes, a step keeps a model of its own.
        return points + _MODEL_POINTS * points * (len({id(at(k)) for k in steps}) - 1) // len(steps)
    return max(points, *(2 * len(node.rows) * isinstance(node, WholeStage) for node in nodes))


def _linear_run(plan: Plan, visits: Sequence[Visit], stages: range) -> Run | None:
    """Each visit must have some support, from which to fill its gaps."""
    if any(visit.missing is not None and visit.node.mass @ (1 - visit.missing) <= 1e-9 for visit in visits):
        return None
    if plan.method == "regression":
        from .pooled import pooled_run

        return pooled_run(visits, stages, plan.study.executor)
    if plan.sample:
        from .pooled_tables import table_run

        return table_run(visits, stages)
    return None


def _is_worth_leaping(plan: Plan, visits: Sequence[Visit], stages: range) -> bool:
    """A small or merged table is quickly stepped through, and endless logs give exact answers."""
    if any(isinstance(visit.node, WholeStage) and visit.node.laws for visit in visits):
        return False
    rows = min(len(visit.node.rows) for visit in visits)
    fewest = 1 if plan.method == "regression" else _FEWEST_LEAPT_ROWS
    is_loop = plan.stages[stages.start].following == plan.stages[stages.start].decision
    return bool(plan.sample) and is_loop and len(stages) >= _SHORTEST_LEAP and rows >= fewest


def _alike(at: Callable[[int], object], last: int) -> Iterator[range]:
    """Of stages that are alike, and long enough for sums over their rows to pay. The last stage is unlike any."""
    for _, alike in groupby(range(1, last), lambda k: id(at(k))):
        if len(stages := list(alike)) >= _SHORTEST_RUN:
            yield range(stages[0], stages[-1] + 1)
