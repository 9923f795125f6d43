"""`statewise.evaluate` and `expand`: a formula's value on a joint table, on rows, or on a model with mechanisms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import isclose
from typing import Any, TypeAlias

import numpy as np
import sympy

from ...engine.errors import Error
from ...engine.expressions.vocabulary import Value
from ...engine.identification import nodes
from ...engine.identification.computing.distributions import Distribution, Joint, RowLaw, Table, position
from ...engine.identification.computing.evaluation import FormulaEvaluator, PolicyFactor, limited
from ...engine.identification.computing.events import with_events
from ...engine.identification.computing.expansion import Expander, Unknown, with_symbolic_params
from ...engine.identification.computing.factors import Factor, checked_shape
from ...engine.identification.deciding.policies import PolicyQuery
from ...engine.identification.formulas.arithmetic import param_values
from ...engine.identification.formulas.trees import from_tree
from ...engine.identification.interventions import Intervention
from ...engine.model.endings import Ending
from ...engine.model.mechanisms import NULL
from ...engine.model.template import Template
from ...engine.model.terms import Term, Vertex
from ...engine.model.unrolling import unroll
from ...engine.simulation.networks import choice_of, network_of
from ...engine.walks.search import Budget
from ..declaring.mechanisms import named_policy
from ..results.formulas import Identification
from ..session import Session
from ..syntax.terms import MAX_HORIZON
from .quantities import term_of

Formula: TypeAlias = Identification | sympy.Expr | Mapping[str, Any]
"""A result, its `expr`, or its `tree`."""
Rule = Callable[[str, dict[str, Value]], Value | Mapping[Any, Any]]
"""Given an action such as `"A[2]"` and the state's values, the action's value, or the chance of each value."""


def evaluate(
    formula: Formula,
    on: Table | Session | Mapping[str, Any] | Any,
    *,
    policy: str | Rule | None = None,
    horizon: int | None = None,
    at: Mapping[str, Value] | None = None,
    weights: str | None = None,
) -> float | Table:
    """A number, or a table over the variables that the formula leaves free and `at` does not fix.

    `on` is a joint `Table`, columns or a dataframe with one row an episode, or a session whose model has mechanisms.
    In `at`, a name with no step fixes the variable at every step.
    """
    with limited() as budget:
        job = _Job(formula, on, horizon, weights, at or {}, budget)
        evaluator = FormulaEvaluator(job.distribution, budget, job.choice(policy))
        value = evaluator.value(job.expr.xreplace(job.params), job.steps, job.positions, job.spare)
    return _answer(value, [vertex for vertex in job.asked if vertex not in job.positions], job.distribution)


def expand(
    formula: Formula,
    values: Mapping[Any, Sequence[Value]] | None = None,
    *,
    on: Table | Session | Mapping[str, Any] | Any = None,
    policy: str | Rule | None = None,
    horizon: int | None = None,
    at: Mapping[str, Value] | None = None,
    weights: str | None = None,
) -> sympy.Expr:
    """The formula in plain sympy, with its sums written out. Params stay symbols.

    Give the `values` of each variable, and each chance is a symbol; or give a law `on`, as for `evaluate`.
    """
    if (values is None) == (on is None):
        raise Error("give either the variables' `values`, or a law with `on=`")
    if values is not None:
        on = Unknown({key if isinstance(key, str) else term_of(key).plain(): own for key, own in values.items()})
    with limited() as budget:
        job = _Job(formula, on, horizon, weights, at or {}, budget)
        expander = Expander(job.distribution, budget, job.choice(policy, keeps_params=True))
        return expander.expanded(job.expr, job.steps, job.positions, job.spare)


class _Job:
    """The arguments that `evaluate` and `expand` share, checked against each other."""

    def __init__(
        self,
        formula: Formula,
        on: Any,
        horizon: int | None,
        weights: str | None,
        at: Mapping[str, Value],
        budget: Budget,
    ) -> None:
        result = formula if isinstance(formula, Identification) else None
        expr = result.expr if result else from_tree(formula) if isinstance(formula, Mapping) else formula
        if not isinstance(expr, sympy.Expr):
            raise Error("there is no formula to evaluate", help="pass the result of an `identify` that found one")
        self.expr = expr
        self._subject = result.subject if result else None
        self._workspace = on.workspace if isinstance(on, Session) else None
        endings = self._workspace.declared.endings if self._workspace else ()
        ends_early = any(each.kind == "terminal" and each.condition for each in endings)
        if ends_early and result and not (isinstance(self._subject, PolicyQuery) and self._subject.ends):
            raise Error(
                "this formula is for episodes that last T steps, and the model ends them early", help="use `value`"
            )
        declared = self._workspace.declared.model.params if self._workspace else {}
        self.params = result.params if result else param_values(declared)
        self.spare = result.spare if result else ()
        self._horizon = _horizon(result, on, horizon)
        self.steps = {nodes.T: self._horizon} if self._horizon else {}
        query = self._subject if isinstance(self._subject, PolicyQuery) else None
        if self._workspace and not result and expr.has(nodes.Setting) and any(each.condition for each in endings):
            query = PolicyQuery(self._workspace.template, NULL, endings)
        losses = [each for each in query.endings if each.kind == "censored"] if query else []
        self.distribution = _distribution(on, self._horizon, weights, budget, nodes.earliest_step(expr), losses)
        if query and (last := self._horizon or query.template.horizon):
            self.distribution = with_events(self.distribution, query, last, budget)
        self.asked = _asked(result, expr, self._horizon)
        self.positions = _positions(at, self.asked, self.distribution)

    def choice(self, given: str | Rule | None, keeps_params: bool = False) -> PolicyFactor | None:
        if callable(given):
            return _from_function(given, self.distribution, keeps_params)
        if given is not None:
            if self._workspace is None:
                message = f"only a session knows the policy `{given}`"
                raise Error(message, help="identify that policy, or pass a function")
            policy = named_policy(self._workspace, Term(given))
            template = self._workspace.template
        elif isinstance(self._subject, PolicyQuery) and self._subject.policy:
            policy, template = self._subject.policy, self._subject.template
        else:
            return None
        if not (horizon := self._horizon or template.horizon):
            raise Error("this needs a number of decisions", help="give it with `horizon=`")
        timeline = unroll(template, horizon)
        may_leave = given is None and self.expr.has(nodes.PartialPolicy)
        choice = choice_of(policy, timeline, self.distribution, may_leave)
        return with_symbolic_params(choice, policy, timeline, self.distribution.domain) if keeps_params else choice


def _horizon(result: Identification | None, on: Any, wanted: int | None) -> int | None:
    if wanted is not None and not (isinstance(wanted, int) and 1 <= wanted <= MAX_HORIZON):
        raise Error(f"a horizon must be a whole number from 1 to {MAX_HORIZON:,}")
    proved = result.scope if result and result.scope != "all" else None
    is_sole = bool(result and (result.complete or result.t is not None))
    horizon = (
        wanted or (proved if is_sole else None) or (on.workspace.template.horizon if isinstance(on, Session) else None)
    )
    if horizon and proved and (horizon != proved if is_sole else horizon > proved):
        raise Error(f"this formula does not cover horizon {horizon}", help=f"declare `horizon {horizon}` and identify")
    return horizon


def _distribution(
    on: Any, horizon: int | None, weights: str | None, budget: Budget, first: int, losses: Sequence[Ending]
) -> Distribution:
    if isinstance(on, Table | Session) and weights is not None:
        raise Error("`weights` names a column, so it goes only with rows")
    if isinstance(on, Unknown):
        return on
    if isinstance(on, Table):
        return Joint(on)
    if isinstance(on, Session):
        return network_of(Template(replace(on.workspace.model, horizon=horizon)), budget, first, losses)
    if isinstance(on, Mapping) or hasattr(on, "columns"):
        return RowLaw(on, weights)
    raise Error(f"cannot evaluate a formula on a {type(on).__name__}", help="pass a Table, a Session or columns")


def _from_function(rule: Rule, distribution: Distribution, is_symbolic: bool) -> PolicyFactor:
    def choice(action: Vertex, state: Sequence[Vertex]) -> Factor:
        *domains, values = (distribution.domain(vertex.whole) for vertex in (*state, action))
        array = np.zeros(checked_shape([*map(len, domains), len(values)]), object if is_symbolic else float)
        for row, cell in zip(array.reshape(-1, len(values)), product(*domains), strict=True):
            answer = rule(str(action), dict(zip(map(str, state), cell, strict=True)))
            for value, chance in (answer if isinstance(answer, Mapping) else {answer: 1}).items():
                if chance:
                    row[position(values, value, action)] = chance
            is_known = not any(isinstance(chance, sympy.Expr) and chance.free_symbols for chance in row)
            if is_known and ((row < 0).any() or not isclose(row.sum(), 1)):
                raise Error(f"the policy's chances for `{action}` must add up to 1 and not be negative: {answer}")
        return Factor((*state, action), array)

    return choice


def _asked(result: Identification | None, expr: sympy.Expr, horizon: int | None) -> list[Vertex]:
    """The vertices that the answer is a function of, as far as they can be told beforehand."""
    if result and isinstance(effect := result.subject, Intervention):
        if (effect.sides.moves and result.t is None) or (effect.sides.extent.names_horizon and not horizon):
            raise Error(
                "this formula holds `t` or `T`", help="give `horizon=` for T, and identify numbered steps for t"
            )
        sets = effect.sets(horizon or max(1, effect.sides.extent.head), result.t or 1)
        return [effect.template.vertex(vertex) for side in sets for vertex in sorted(side)]
    if not any(symbol.has(nodes.Variable) for symbol in expr.free_symbols):
        return []
    symbols = expr.subs(nodes.T, horizon or nodes.T).doit().free_symbols
    indexed = {(str(s.base.label.name), s.indices[0]) for s in symbols if isinstance(s, sympy.Indexed)}
    bare = {s.name for s in symbols if isinstance(s, nodes.Variable)} - {name for name, _ in indexed}
    return [*map(Vertex, sorted(bare)), *sorted(Vertex(name, int(step)) for name, step in indexed if step.is_Integer)]


def _positions(at: Mapping[str, Value], asked: Sequence[Vertex], distribution: Distribution) -> dict[Vertex, int]:
    if unknown := at.keys() - {name for vertex in asked for name in (str(vertex), vertex.name)}:
        raise Error(f"`{min(unknown)}` is not a free variable of this formula", help="take it out of `at`")
    values = {vertex: at.get(str(vertex), at.get(vertex.name)) for vertex in asked}
    return {v: position(distribution.domain(v), value, v) for v, value in values.items() if value is not None}


def _answer(value: Factor, asked: Sequence[Vertex], distribution: Distribution) -> float | Table:
    vertices: list[Any] = list(dict.fromkeys([*asked, *value.axes]))
    if np.isnan(value.array).all():
        message = "the formula has no value here: it conditions on an event that never happens, or the reward has none"
        raise Error(message, help="`positivity` lists what the distribution must show")
    if not vertices:
        return float(value.array)
    values = {str(vertex): distribution.domain(vertex) for vertex in vertices}
    return Table(values, np.broadcast_to(value.over(vertices), checked_shape([*map(len, values.values())])).copy())
