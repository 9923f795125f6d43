"""Which actions `allow` rules out at a node's points, and whether a policy keeps to it."""

from collections.abc import Mapping

import numpy as np

from ...arrays import Array
from ...errors import Error
from ...expressions.compiling import evaluate, inputs_of
from ...expressions.vocabulary import Vocabulary
from ...logs.stages import Stages
from ...model.expressions import Time
from ...model.readers import allowed_at_decision
from ...model.terms import Term
from ...policies.rules import leniently
from ..data.points import Points
from ..ledger import Stay
from .targets import Targets, reader
from .visits import Visit


def forbidden(
    stages: Stages,
    k: int,
    points: Points,
    point: Array,
    actions: Mapping[Term, Array],
    vocabulary: Vocabulary,
    is_lenient: bool = False,
) -> Array:
    """For each of these points, whether these values of the actions are not possible there at decision k."""
    condition = allowed_at_decision(stages.order.timeline.template)
    if condition is None or not actions or not len(point):
        return np.zeros(len(point), bool)
    condition = leniently(condition) if is_lenient else condition
    columns = {term: column[point] for term, column in zip(points.terms, points.columns, strict=True)}
    read = reader(stages, k, {**columns, **{term: np.nan_to_num(values) for term, values in actions.items()}})
    values = {leaf: k if isinstance(leaf, Time) else read(leaf) for leaf in inputs_of(condition)}
    return np.broadcast_to(evaluate(condition, values, vocabulary, "`allow`") == 0, len(point))


def require_allowed(targets: Targets, stays: Mapping[Visit, Stay]) -> None:
    """At the points that the policy reaches."""
    for visit, stay in stays.items() if targets.stages.order.timeline.template.model.allowed else ():
        node, points, k = visit.node, visit.node.points, stay.steps[0]
        if node.role != "decision":
            continue
        target = visit.target.only((stay.occupancy[visit.target.point] != 0) & ~visit.target.keeps_natural(node))
        actions = dict(zip(node.options.actions, target.actions, strict=True))
        is_forbidden = forbidden(targets.stages, k, points, target.point, actions, targets.vocabulary, is_lenient=True)
        if is_forbidden.any():
            row = int(is_forbidden.argmax())
            cells = [(term, own[row]) for term, own in actions.items()]
            cells += ((term, own[target.point[row]]) for term, own in zip(points.terms, points.columns, strict=True))
            shown = ", ".join(f"{term} = {targets.vocabulary.value(term.name, code)!r}" for term, code in cells)
            fix = "let the policy choose another action there"
            raise Error(f"{targets.rules.label} breaks `allow` at decision {k}, with {shown}", help=fix)
