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
from ..targets.targets import Targets
from ..targets.visits import Visit
from .following import following
from .leaping import LeapingRun

_SHORTEST_RUN: Final = 8
_SHORTEST_LEAP: Final = 24
_FEWEST_LEAPT_ROWS: Final = 5_000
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
        if backup is following and (linear := _linear_run(plan, visits, stages, len(steps) > 1)):
            runs.append(linear)
        elif may_leap and _is_worth_leaping(plan, visits, stages):
            runs.append(LeapingRun([visit.node for visit in visits], stages))

    def pays(k: int) -> RewardRange:
        return ranges[plan.number_at(k)]

    precision = _REGRESSION_PRECISION if plan.method == "regression" else Course.precision
    course = Course(backups, pays, last, steps, discount, plan.study.progress, runs, precision)
    shared = (span.steps.start for span in plan.stages.spans if span.steps[1:] and span.steps.start <= last)
    return sweep(course, at(0)[0][0].mass, max((_kept_size(node) for k in shared for node, _ in at(k)), default=None))


def _kept_size(node: Node) -> int:
    """A fit keeps a few numbers for each point, and a worst case twice as many for each row."""
    return 2 * len(node.rows) if isinstance(node, WholeStage) else node.points.size


def _linear_run(plan: Plan, visits: Sequence[Visit], stages: range, is_curve: bool) -> Run | None:
    """Each visit must have some support, from which to fill its gaps."""
    if any(visit.missing is not None and visit.node.mass @ (1 - visit.missing) <= 1e-9 for visit in visits):
        return None
    if plan.method == "regression":
        from .pooled import pooled_run

        return pooled_run(visits, stages, plan.study.executor)
    if is_curve and plan.sample:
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
