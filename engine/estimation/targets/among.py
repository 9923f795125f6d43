"""The effect on the treated: a value among those whose first natural action A⁻ meets a condition C.

    E[Y(g) | C] = Σ_s P(s | C) Σ_a P(a | s, C) V_1(s, a)

Stage 0 gives P(s | C), since only those episodes open it. Most policies never ask for A⁻, and need no more.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...expressions.compiling import evaluate
from ...model.expressions import Time
from ...model.terms import Term
from ..data.nodes import Node
from .memory import RememberingNode
from .target import Target
from .targets import Targets


def given_first_action(targets: Targets) -> Callable[[int], list[tuple[Node, Target]]]:
    """`targets.at`, where the node of the first natural action has only the rows that meet C: P(a | s, C)."""
    condition = targets.stages.among
    if not condition or targets.at(1)[0][0].role != "natural action":
        return targets.at
    (natural, _), *later = targets.at(1)
    options, taken = later[0][0].options, later[0][0].points.natural
    assert taken is not None
    actions: dict[Term | Time, Array] = dict(zip(options.actions, options.columns, strict=True))
    meets = evaluate(condition, actions, targets.vocabulary, "`among`") != 0
    node = _only(natural, np.broadcast_to(meets, options.size)[taken[natural.following]])
    first = [(node, Target.as_logged(node)), *later]
    return lambda k: first if k == 1 else targets.at(k)


def _only(node: Node, kept: Array) -> Node:
    if isinstance(node, RememberingNode):  # Nothing is remembered yet, so it has just the rows of its base.
        node = replace(node, base=_only(node.base, kept))
    return replace(
        node,
        mass=np.bincount(node.point[kept], node.weights[kept], node.points.size),
        **{name: getattr(node, name)[kept] for name in ("rows", "point", "option", "tilt", "pays", "following")},
    )
