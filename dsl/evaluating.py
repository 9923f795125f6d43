"""`statewise.evaluate`: a formula's value on a joint table, on rows, or on a model with mechanisms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import isclose
from typing import Any

import numpy as np
import sympy

from ..engine.errors import Error
from ..engine.identification import nodes
from ..engine.identification.distributions import Distribution, Joint, Rows, Table, Value, position
from ..engine.identification.evaluation import Choice, Evaluator, limited
from ..engine.identification.factors import Factor, checked_shape
from ..engine.identification.interventions import Intervention
from ..engine.identification.policies import Plan
from ..engine.model.mechanisms import Policy
from ..engine.model.template import Template
from ..engine.model.terms import Term, Vertex
from ..engine.model.unrolling import unroll
from ..engine.simulation.networks import choice_of, network_of
from ..engine.walks.search import Budget
from .mechanisms import named_policy
from .results.formulas import Identification
from .session import Session
from .syntax.terms import MAX_HORIZON

Rule = Callable[[str, dict[str, Value]], Value | Mapping[Value, float]]
"""Given an action such as `"A[2]"` and the state's values, the action's value, or the chance of each value."""


def evaluate(
    formula: Identification | sympy.Expr,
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
    result = formula if isinstance(formula, Identification) else None
    expr = result.expr if result else formula
    if not isinstance(expr, sympy.Expr):
        raise Error("there is no formula to evaluate", help="pass the result of an `identify` that found one")
    horizon = _horizon(result, on, horizon)
    subject, fixed = result.subject if result else None, at or {}
    endings = on.workspace.declared.endings if isinstance(on, Session) else ()
    if (
        any(each.kind == "terminal" and each.condition for each in endings)
        and result
        and not (isinstance(subject, Plan) and subject.terminal)
    ):
        raise Error("this formula is for episodes that last T steps, and the model ends them early", help="use `value`")
    with limited() as budget:
        distribution = _distribution(on, horizon, weights, budget, nodes.earliest_step(expr))
        chosen = subject.policy if policy is None and isinstance(subject, Plan) else policy
        may_leave = policy is None and expr.has(nodes.PartialPolicy)
        choice = None if chosen is None else _choice(chosen, subject, on, horizon, distribution, may_leave)
        steps = {nodes.T: horizon} if horizon else {}
        asked = _asked(result, expr, horizon)
        positions = _positions(fixed, asked, distribution)
        evaluator = Evaluator(distribution, budget, choice)
        value = evaluator.value(expr, steps, positions, result.spare if result else ())
    return _answer(value, [vertex for vertex in asked if vertex not in positions], distribution)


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


def _distribution(on: Any, horizon: int | None, weights: str | None, budget: Budget, first: int) -> Distribution:
    if isinstance(on, Table | Session) and weights is not None:
        raise Error("`weights` names a column, so it goes only with rows")
    if isinstance(on, Table):
        return Joint(on)
    if isinstance(on, Session):
        return network_of(Template(replace(on.workspace.model, horizon=horizon)), budget, first)
    if isinstance(on, Mapping) or hasattr(on, "columns"):
        return Rows(on, weights)
    raise Error(f"cannot evaluate a formula on a {type(on).__name__}", help="pass a Table, a Session or columns")


def _choice(
    policy: Policy | str | Rule,
    subject: Plan | Intervention | None,
    on: Any,
    horizon: int | None,
    distribution: Distribution,
    may_leave: bool,
) -> Choice:
    if callable(policy):
        return _from_function(policy, distribution)
    if isinstance(policy, Policy):
        assert subject
        template = subject.template
    elif isinstance(on, Session):
        policy, template = named_policy(on.workspace, Term(policy)), on.workspace.template
    else:
        raise Error(f"only a session knows the policy `{policy}`", help="identify that policy, or pass a function")
    if not (horizon := horizon or template.horizon):
        raise Error("this needs a number of decisions", help="give it with `horizon=`")
    return choice_of(policy, unroll(template, horizon), distribution, may_leave)


def _from_function(rule: Rule, distribution: Distribution) -> Choice:
    def choice(action: Vertex, state: Sequence[Vertex]) -> Factor:
        *domains, values = (distribution.domain(vertex.whole) for vertex in (*state, action))
        array = np.zeros(checked_shape([*map(len, domains), len(values)]))
        for row, cell in zip(array.reshape(-1, len(values)), product(*domains), strict=True):
            answer = rule(str(action), dict(zip(map(str, state), cell, strict=True)))
            for value, chance in (answer if isinstance(answer, Mapping) else {answer: 1}).items():
                if chance:
                    row[position(values, value, action)] = chance
            if (row < 0).any() or not isclose(row.sum(), 1):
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
