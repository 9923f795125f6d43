"""A law of the model's variables, with those by which a formula speaks of endings and losses."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import sympy

from ...arrays import Array
from ...expressions.vocabulary import Value
from ...model.endings import EndingCondition, options
from ...model.expressions import Expression, Number, Operation
from ...model.order import Order
from ...model.terms import Term, Vertex
from ...model.unrolling import unroll
from ...walks.graph import reachable
from ...walks.search import Budget
from .. import nodes
from ..deciding.policies import PolicyQuery
from ..formulas.arithmetic import to_sympy
from .distributions import Distribution, Network
from .evaluation import FormulaEvaluator
from .expansion import Unknown
from .factors import Factor, multiplied, summed_out


def with_events(law: Distribution, query: PolicyQuery, horizon: int, budget: Budget) -> Distribution:
    if not query.endings:
        return law
    if isinstance(law, Unknown):
        return replace(law, values={**law.values, **dict.fromkeys(query.events, (0, 1))})
    events = _WithEvents(law, query, horizon, budget)
    if isinstance(law, Network):
        return Network(lambda v: events.table(v) if events.is_event(v) else law.law(v), events.domain)
    return events


class _WithEvents:
    """An event holds before decision t if it did before the last, or if its condition was met in between."""

    def __init__(self, law: Distribution, query: PolicyQuery, horizon: int, budget: Budget) -> None:
        self._law = law
        self._names = query.events
        self._order = Order(unroll(query.declared, horizon), query.endings)
        self._evaluator = FormulaEvaluator(law, budget)
        self.table = cache(self._table)

    def is_event(self, variable: object) -> bool:
        return isinstance(variable, Vertex) and variable.name in self._names

    def domain(self, vertex: Vertex) -> Sequence[Value]:
        return (0, 1) if self.is_event(vertex) else self._law.domain(vertex)

    def marginal(self, vertices: Sequence[Vertex], budget: Budget) -> Array:
        needed = list(reachable(vertices, lambda v: self.table(v).axes if self.is_event(v) else ()))  # type: ignore[arg-type,return-value]
        own = [vertex for vertex in needed if not self.is_event(vertex)]
        factors = [*map(self.table, filter(self.is_event, needed))]
        factors += [Factor(tuple(own), self._law.marginal(own, budget))] if own else []
        return multiplied(summed_out(factors, needed[len(vertices) :], budget), budget).over(vertices)

    def _table(self, event: Vertex) -> Factor:
        assert event.step
        names, order, k = self._names, self._order, event.step - 1
        condition = order.terminal if event.name == names.ended else order.censored
        assert condition
        met = options(condition.after(k) or Number(0))
        if event.name == names.unpaid:
            met = [option for option in met if order.losses_by_reason(k)[option].before_reward]
        axes, holds = self._tabulated(Operation("or", (*met, Number(0))), condition, k)
        if k:
            axes = (Vertex(names.ended if event.name == names.ended else names.lost, k), *axes)
            holds = np.stack([holds, np.ones_like(holds)])
        return Factor((event, *axes), np.stack([1 - holds, holds]))

    def _tabulated(self, test: Expression, condition: EndingCondition, k: int) -> Factor:
        timeline, t = condition.timeline, k + condition.shift
        template = timeline.template

        def variable(term: Term) -> sympy.Expr:
            vertices = map(template.vertex, timeline.select(term, t))
            return sympy.Add(*(nodes.at(name, step, has_past=template.has_past(name)) for name, step, _ in vertices))

        return self._evaluator.value(to_sympy(test, variable, sympy.Integer(t)), {}, {})
