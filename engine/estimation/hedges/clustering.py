"""How much less the rows of a decision tell of an instrument than as many independent ones would."""

from operator import attrgetter
from typing import Final

import numpy as np

from ...arrays import Array
from ..data.scores import Score
from ..plan.plan import Plan
from .first_stage import FirstStage

_MEASURED_CELLS: Final = 8


def design_effects(plan: Plan, first: FirstStage) -> Array | None:
    """For each cell, the variance of its first stage by the logs' units, over that for independent rows (Kish 1965).

    Only the largest cells are measured, and the rest take their median. None if each row is a unit.
    """
    node, sample, logs = first.node, plan.sample, plan.study.logs
    if not (sample and logs and (logs.is_clustered or logs.is_survey or plan.stages.pools)):
        return None
    cells = [(node.counts[cell.rows].sum(), n, cell) for n, cell in enumerate(first.cells) if cell]
    largest = sorted(cells, key=lambda entry: -entry[0])[:_MEASURED_CELLS]
    level = np.zeros((len(node.tally), len(largest)))
    for column, (count, _, cell) in enumerate(largest):
        level[node.rows[cell.rows], column] = np.sqrt(count) * cell.moments / node.weights[cell.rows].sum()
    estimates = sample.estimates(np.zeros(len(largest)), {node.number: Score(level)})
    measured = [max(1.0, (estimate.se or 0.0) ** 2) for estimate in estimates]
    effects = np.full(len(first.cells), np.median(measured))
    effects[[n for _, n, _ in largest]] = measured
    return effects


def episodes_a_cluster(plan: Plan) -> float:
    """The design effect if all the episodes of a cluster are alike."""
    sample, logs = plan.sample, plan.study.logs
    if not (sample and logs and logs.is_clustered):
        return 1.0
    clusters = np.unique(np.concatenate(list(sample.map(attrgetter("pieces.clusters")))))
    return max(1.0, sample.size / len(clusters))
