"""A reward such as price times sales, in which the action multiplies an outcome.

A hidden cause that adds to the sales does not add to that reward. So it is taken apart, as R = c(S, A) Y + d(S, A), and
the instrument is put to Y.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...expressions.compiling import evaluate, inputs_of
from ...model.definitions import definitions_in
from ...model.expressions import Expression, Number, Operation, Time, substitute, summands, terms_in, total
from ...model.mechanisms import shifted
from ...model.terms import Term
from ..data.nodes import Node
from ..plan.plan import Plan
from ..targets.targets import reader


class Margin(NamedTuple):
    plan: Plan
    node: Node
    k: int
    factor: Expression = Number(1)
    """c."""
    rest: Expression = Number(0)
    """d."""
    is_tangled: bool = False
    """Whether the action and an outcome meet in the reward, and could not be taken apart."""

    @classmethod
    def of(cls, plan: Plan, node: Node, k: int) -> "Margin":
        stages, payment = plan.stages, plan.stages[k].payment
        timeline, actions = stages.process.timeline, set(stages.process.actions(k))
        known = actions | stages.process.state(k)

        def read(expression: Expression) -> set[int]:
            return {vertex for term in terms_in(expression) for vertex in timeline.select(term, k)}

        definitions = definitions_in(plan.study.template.model)

        def written_out(leaf: Expression) -> Expression:
            """A defined revenue is the product that it stands for."""
            if not isinstance(leaf, Term) or read(leaf) <= known or (leaf.index and not leaf.moves):
                return leaf
            rules = definitions.get(leaf.name, [])
            if len(rules) != 1 or rules[0].step or max(map(timeline.known, read(leaf))) <= k:
                return leaf
            lag = max(leaf.offsets(), default=0) - max(rules[0].target.offsets(), default=0)
            return substitute(shifted(rules[0].expression, lag), written_out)

        parts = summands(substitute(payment, written_out)) if payment else []
        uncertain = [part for part in parts if not read(part) <= known]
        if not any(read(part) & actions for part in uncertain):
            return cls(plan, node, k)
        factors = _factors(uncertain[0])
        is_paid_here = node.pays.all() and not stages.order.final_outcome and not plan.study.endings
        if (
            is_paid_here
            and not uncertain[1:]
            and all(read(each) <= known or not read(each) & actions for each in factors)
        ):
            factor = Operation("*", (Number(1), *(each for each in factors if read(each) <= known)))
            margin = cls(plan, node, k, factor, total([Number(0), *(part for part in parts if part not in uncertain)]))
            if margin.at_rows()[0].all():
                return margin
        return cls(plan, node, k, is_tangled=True)

    def at(self, point: Array, actions: Sequence[Array]) -> tuple[Array, Array]:
        """c and d."""
        points = self.node.points
        columns = {term: column[point] for term, column in zip(points.terms, points.columns, strict=True)}
        columns |= zip(self.node.options.actions, map(np.nan_to_num, actions), strict=True)
        read = reader(self.plan.stages, self.k, columns)

        def value(expression: Expression) -> Array:
            inputs = {leaf: self.k if isinstance(leaf, Time) else read(leaf) for leaf in inputs_of(expression)}
            return np.broadcast_to(evaluate(expression, inputs, self.plan.vocabulary, "the reward"), len(point))

        return value(self.factor), value(self.rest)

    def at_rows(self) -> tuple[Array, Array]:
        return self.at(self.node.point, [column[self.node.option] for column in self.node.options.columns])


def _factors(expression: Expression) -> list[Expression]:
    match expression:
        case Operation("*", operands):
            return [factor for operand in operands for factor in _factors(operand)]
        case Operation("-", (operand,)):
            return [Number(-1), *_factors(operand)]
    return [expression]
