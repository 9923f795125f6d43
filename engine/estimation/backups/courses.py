"""Sweeps through a policy's visits, with one kind of backup."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from math import ceil, log
from typing import Final

from ..data.nodes import Node
from ..data.rewards import RewardRange
from ..ledger import Ledger
from ..nuisance.protocol import Nuisance
from ..plan.plan import Plan
from ..sweep import Backed, Backup, Continuation, Course, sweep
from ..targets.among import given_first_action
from ..targets.targets import Targets
from ..targets.visits import Visit
from .following import following

_SHORTEST_RUN: Final = 8
_NEGLIGIBLE: Final = 1e-18
"""Rewards that are discounted to less than this share cannot change a 64-bit number."""


def sweep_policy(
    plan: Plan,
    targets: Targets,
    nuisance: Callable[[Node], Nuisance],
    backup: Callable[[Visit, Continuation], Backed],
    steps: Sequence[int],
    ranges: Sequence[RewardRange],
) -> Ledger:
    """Of what is earned up to each of `steps`. `ranges` has one for each tally."""
    discount = plan.discount
    last = steps[-1]
    if discount < 1:
        last = min(last, ceil(log(_NEGLIGIBLE * (1 - discount)) / log(discount or 1e-300)) + 1)
    nuisance, at = cache(nuisance), given_first_action(targets)

    visit_for = cache(lambda node, target: Visit(node, target, nuisance(node)))
    backup_for = cache(lambda node, target: partial(backup, visit_for(node, target)))
    pooled: dict[int, list[Backup]] = {}
    for run in _runs(at, last) if backup is following and plan.method == "regression" else ():
        from .pooled import pooled_backup

        if whole := pooled_backup([visit_for(*pair) for pair in at(run.start)], run, steps, plan):
            pooled |= {k: [whole] if k == run.start else [] for k in run}

    def backups(k: int) -> list[Backup]:
        if k in pooled:
            return pooled[k]
        # Nothing follows the last reward, so a loss after it hides nothing.
        return [backup_for(node, target) for node, target in at(k) if node.precedes_reward or k < last]

    course = Course(backups, lambda k: ranges[plan.number_at(k)], last, steps, discount, plan.study.progress)
    points = max(node.points.size for k in {1, last} for node, _ in at(k))
    return sweep(course, at(0)[0][0].mass, points)


def _runs(at: Callable[[int], object], last: int) -> Iterator[range]:
    """Of stages that are alike, and long enough for sums over their rows to pay. The last stage is unlike any."""
    for _, alike in groupby(range(1, last), lambda k: id(at(k))):
        if len(stages := list(alike)) >= _SHORTEST_RUN:
            yield range(stages[0], stages[-1] + 1)
