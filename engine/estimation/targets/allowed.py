"""Which actions `allow` rules out at a node's points."""

from collections.abc import Mapping

import numpy as np

from ...arrays import Array
from ...expressions.compiling import evaluate, inputs_of
from ...expressions.vocabulary import Vocabulary
from ...logs.stages import Stages
from ...model.expressions import Time
from ...model.readers import allowed_at_decision
from ...model.terms import Term
from ...policies.rules import leniently
from ..data.nodes import Points
from .targets import reader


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
