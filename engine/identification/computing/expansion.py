"""A formula with its sums written out over the variables' values: the evaluator, with sympy in the tables' cells."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, Final, cast

import numpy as np
import sympy

from ...arrays import Array
from ...errors import Error
from ...expressions.compiling import decimal
from ...expressions.vocabulary import Value
from ...model.expressions import DRAWS, Expression, Operation, operations, terms_in
from ...model.mechanisms import Policy, named_params, rule_at, with_params
from ...model.terms import Term, Vertex
from ...model.timeline import Timeline
from ...policies.rules import in_decimals
from ...walks.search import Budget
from .. import nodes
from ..formulas.arithmetic import number, to_sympy
from .distributions import position
from .evaluation import Axis, FormulaEvaluator, PolicyFactor, Scope, axes_of, unprimed, vertex_of
from .factors import Factor, checked_shape

MAX_TERMS: Final = 1_000_000
"""Nodes of the expression as a tree, which is how `diff` and `lambdify` walk it."""
_WORK_A_CELL: Final = 10


@dataclass(frozen=True)
class Unknown:
    """A law of which only the variables' values are known. A name with no step stands for every step."""

    values: Mapping[str, Sequence[Value]]

    def domain(self, vertex: Vertex) -> Sequence[Value]:
        values = list(self.values.get(str(vertex), self.values.get(vertex.name, ())))
        if not values or len(set(values)) < len(values):
            raise Error(f"give each value of `{vertex}` once", help=f"add, say, `{vertex.name!r}: [0, 1]` to `values`")
        return values

    def marginal(self, vertices: Sequence[Vertex], budget: Budget) -> Array:
        raise Error("these values have no chances")


class Expander(FormulaEvaluator):
    """Each chance that the law or the policy does not give is a symbol, such as `P(Y = 1 | X = 0)`."""

    def expanded(
        self, formula: sympy.Expr, steps: Mapping[sympy.Symbol, int], fixed: Mapping[Vertex, int], spare: Sequence[str]
    ) -> sympy.Expr:
        value = self.value(formula.replace(nodes.AnyReward, _AnyReward), steps, fixed, spare)
        if value.axes:
            raise Error(f"this formula is a function of `{value.axes[0]}`", help="give its value with `at=`")
        result = sympy.S.Zero + value.array.item()
        _refuse_large(result)
        if result.has(sympy.nan, sympy.zoo):
            raise Error("the formula has no value here", help="`positivity` lists what the distribution must show")
        # Tables of numbers hold floats, even for 0 and 1.
        return result.xreplace({x: sympy.Integer(x) for x in result.atoms(sympy.Float) if float(x).is_integer()})

    def _factors(self, formula: sympy.Expr, scope: Scope) -> list[Factor]:
        if formula.is_Number:
            return [Factor((), np.array(formula, object))]
        return super()._factors(formula, scope)

    def _conditional(self, vertices: tuple[Vertex, ...], outcomes: int) -> Array:
        if isinstance(self.distribution, Unknown):
            return self._symbols("P", vertices, outcomes)
        return super()._conditional(vertices, outcomes)

    def _choices(self, actions: list[Axis], state: list[Axis], fills_in: bool) -> list[Factor]:
        if self.policy:
            return super()._choices(actions, state, fills_in)
        axes = (*actions, *state)
        return [Factor(axes, self._symbols("g", tuple(map(unprimed, axes)), len(actions)))]

    def _symbols(self, letter: str, vertices: tuple[Vertex, ...], outcomes: int) -> Array:
        def symbol(values: Sequence[Value]) -> sympy.Expr:
            events = [f"{vertex} = {value!r}" for vertex, value in zip(vertices, values, strict=True)]
            sides = filter(None, (sorted(events[:outcomes]), sorted(events[outcomes:])))
            return sympy.Symbol(f"{letter}({' | '.join(map(', '.join, sides))})")

        return self._table(vertices, symbol)

    def _reward(self, formula: sympy.Expr, scope: Scope) -> Factor:
        if formula.has(nodes.If) and not nodes.params_in(formula):
            return super()._reward(formula, scope)  # Comparisons must round as they do in a simulation.
        numbered = formula.xreplace({symbol: sympy.Integer(step) for symbol, step in scope.steps.items()})
        members = nodes.members_of(numbered)
        axes = [axis for member in members for axis in axes_of([member], scope)]

        def cell(values: Sequence[Value]) -> sympy.Expr:
            return _in_plain_sympy(numbered.xreplace(dict(zip(members, map(_constant, values), strict=True))))

        return Factor(tuple(axes), self._table(list(map(vertex_of, axes)), cell)).at(scope.fixed)

    def _table(self, vertices: Sequence[Vertex], cell: Callable[[Sequence[Value]], sympy.Expr]) -> Array:
        domains = [self.distribution.domain(vertex.whole) for vertex in vertices]
        shape = checked_shape(list(map(len, domains)))
        self.budget.spend(_WORK_A_CELL * prod(shape))
        return np.fromiter(map(cell, product(*domains)), object).reshape(shape)


_AnyReward: Final = sympy.Function("r")


def with_symbolic_params(
    numeric: PolicyFactor, policy: Policy, timeline: Timeline, domain: Callable[[Vertex], Any]
) -> PolicyFactor:
    """The policy's chances as functions of the params that its rules read."""
    template = timeline.template
    params = template.model.params

    def choice(action: Vertex, state: Sequence[Vertex]) -> Factor:
        chosen = numeric(action, state)
        t = timeline.step(template.number(action))
        rule = rule_at(policy.rules, action.name, t, timeline.horizon)
        if rule is None or not any(term.name in params for term in terms_in(rule.expression)):
            return chosen
        expression = in_decimals(with_params(rule.expression, named_params(params)))
        *parents, options = (domain(vertex.whole) for vertex in cast(tuple[Vertex, ...], chosen.axes))
        array = np.zeros((prod(map(len, parents)), len(options)), object)
        for row, values in zip(array, product(*parents), strict=True):
            known = dict(zip(chosen.axes, map(_constant, values), strict=False))

            def read(term: Term, known: Mapping[Any, sympy.Expr] = known) -> sympy.Expr:
                for vertex in map(template.vertex, timeline.select(term.whole, t)):
                    natural = vertex._replace(half="natural")
                    return known[natural if term.is_natural and natural in known else vertex]
                return sympy.S.Zero

            for value, chance in _law(expression, lambda part: to_sympy(part, read, sympy.Integer(t))):
                row[position(options, nodes.plain(value), action)] += _in_plain_sympy(chance)
        return Factor(chosen.axes, array.reshape(chosen.array.shape))

    return choice


def _law(rule: Expression, value: Callable[[Expression], sympy.Expr]) -> list[tuple[sympy.Expr, sympy.Expr]]:
    """The outcomes of a rule, each with its chance. An outcome may come more than once."""

    def mixed(branches: Sequence[tuple[sympy.Expr, Expression]]) -> list[tuple[sympy.Expr, sympy.Expr]]:
        return [(x, share * chance) for share, each in branches if share != 0 for x, chance in _law(each, value)]

    def is_random(*parts: Expression) -> bool:
        return any(operation.operator in DRAWS for part in parts for operation in operations(part))

    match rule:
        case Operation("decimal", (part,)):
            return [(number(float(decimal(float(x)))) if x.is_Float else x, chance) for x, chance in _law(part, value)]
        case Operation("bernoulli", (p,)) if not is_random(p):
            return [(sympy.S.One, value(p)), (sympy.S.Zero, 1 - value(p))]
        case Operation("binomial", (count, p)) if not is_random(count, p) and (n := value(count)).is_Integer:
            chances = (sympy.binomial(n, k) * value(p) ** k * (1 - value(p)) ** (n - k) for k in range(n + 1))
            return [(sympy.Integer(k), chance) for k, chance in enumerate(chances)]
        case Operation("if", (condition, then, otherwise)) if not is_random(condition):
            holds = value(Operation("not", (Operation("not", (condition,)),)))
            return mixed([(holds, then), (1 - holds, otherwise)])
        case Operation("mix", parts):
            pairs = [part.operands for part in parts if isinstance(part, Operation)]
            if not is_random(*(weight for weight, _ in pairs)):
                total = sum(value(weight) for weight, _ in pairs)
                return mixed([(value(weight) / total, outcome) for weight, outcome in pairs])
        case Operation("choice", (Operation("..", ends),)) if not is_random(*ends):
            first, last = map(value, ends)
            if first.is_Integer and last.is_Integer:
                return [(sympy.Integer(k), 1 / (last - first + 1)) for k in range(first, last + 1)]
        case Operation("choice", options) if not any(part.operator == ".." for part in operations(rule)):
            return mixed([(sympy.Rational(1, len(options)), option) for option in options])
        case _ if not is_random(rule):
            outcome = value(rule)
            if isinstance(outcome, nodes.If) and outcome.is_indicator:
                return [(sympy.S.One, outcome), (sympy.S.Zero, 1 - outcome)]
            if not nodes.params_in(outcome):
                return [(outcome, sympy.S.One)]
    raise Error(
        "the chances of this rule cannot be written as functions of its params",
        rule.place if isinstance(rule, Operation) else None,
        "use params in the chances of `bernoulli`, `binomial` or `mix`, or pass a function as `policy=`",
    )


def _constant(value: Value) -> sympy.Expr:
    return nodes.Label(value) if isinstance(value, str) else number(value)


def _in_plain_sympy(cell: sympy.Expr) -> sympy.Expr:
    return cell.replace(nodes.If, lambda condition, a, b: sympy.Piecewise((a, condition), (b, True)))


def _refuse_large(expression: sympy.Expr) -> None:
    """Parts are shared, so this counts them faster than anything can walk them."""
    sizes: dict[int, int] = {}
    waiting = [expression]
    while waiting:
        if unknown := [part for part in waiting[-1].args if id(part) not in sizes]:
            waiting += unknown
            continue
        node = waiting.pop()
        sizes[id(node)] = 1 + sum(sizes[id(part)] for part in node.args)
        if sizes[id(node)] > MAX_TERMS:
            raise Error(
                f"written out, this formula has more than the limit of {MAX_TERMS:,} terms",
                help="choose a shorter horizon or fewer values, or use `evaluate` for a number",
            )
