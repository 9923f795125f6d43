"""A stage as one node, for bounds need the joint law of its reward and its next state.

Its rows are those that stay in view to the end of the stage. With C the losses and W what is logged before each:

    P(n | s, a) = E[1(N = n) Π_C 1(stays) / P(stays | s, a, W) | s, a]

The interval takes these chances as known, which errs on the wide side (Robins, Rotnitzky and Zhao 1994).
"""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array, ratio
from ..models import Models
from ..nodes import OVER, Node
from ..targets import Target


@dataclass(frozen=True, eq=False)
class CompleteCases(Node):
    is_stranded: Array
    """For each row, whether it was lost with nobody to stand in for it. Its outcome could then be anything."""


def complete_cases(models: Models, number: int) -> Node:
    decision, *losses = models.nodes.of(number)
    if not losses:
        return decision
    rows, following = decision.rows, decision.following
    is_kept = np.ones(len(rows), bool)
    is_stranded = np.zeros(len(rows), bool)
    tilt = decision.tilt.copy()
    for loss in losses:
        everywhere = Target.as_logged(loss)
        has_stand_in = np.append(models.of(loss).supports(everywhere.point, everywhere.option), True)
        is_exposed = following != OVER
        stays = np.isin(rows, loss.rows)
        is_lost = is_exposed & ~stays
        is_stranded |= is_lost & ~has_stand_in[following]
        is_kept &= ~is_lost | is_stranded
        tilt[stays] /= _chances_of_staying(models, loss)
        following = np.full(len(rows), OVER)
        following[stays] = loss.following
    kept = np.flatnonzero(is_kept)
    return CompleteCases(
        role="decision",
        number=number,
        tally=decision.tally,
        points=decision.points,
        options=decision.options,
        mass=decision.mass,
        rows=rows[kept],
        point=decision.point[kept],
        option=decision.option[kept],
        tilt=tilt[kept],
        pays=np.ones(len(kept), bool),
        following=following[kept],
        is_stranded=is_stranded[kept],
    )


def _chances_of_staying(models: Models, loss: Node) -> Array:
    if models.method == "tables":
        return ratio(np.bincount(loss.point, loss.weights, loss.points.size), loss.mass)[loss.point]
    from ..regression.external import chances_of_being_seen

    classifier = models.design.study.learners.classifier
    return chances_of_being_seen(classifier, models.features(loss.points), loss, given_action=True)
