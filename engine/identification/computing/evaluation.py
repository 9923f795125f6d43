"""The value of a formula on a distribution. Variables are summed out one by one, so no table spans all the steps."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from math import prod
from typing import Any, Final, NamedTuple

import numpy as np
import sympy

from ...arrays import Array
from ...errors import Error
from ...expressions.compiling import CompiledExpression, Frame
from ...expressions.vocabulary import Value, Vocabulary
from ...model.expressions import Expression, Number, Time
from ...model.terms import Term, Vertex
from ...walks.search import Budget, Exhausted
from .. import nodes
from ..formulas.arithmetic import from_sympy
from ..formulas.influence import Where
from ..formulas.printing import as_text
from ..formulas.recursions import Future, Recursion
from .distributions import Distribution, position
from .factors import Factor, added, checked_shape, constant, multiplied, summed_out

WORK: Final = 1_500_000
"""Small tables multiplied before an evaluation is given up: some half a minute."""
MAX_HORIZON: Final = 100_000
CELLS_A_UNIT_KEPT: Final = 100
"""A table that is kept costs work by its size, so that the limit on work also bounds memory."""
_FIRST_CODE: Final = 10**12

PolicyFactor = Callable[[Vertex, Sequence[Vertex]], Factor]
"""The law of an action, given the state. Its axes are the action, and some of the state and of the same decision.

Where it leaves the action to `null`, all its chances are 0.
"""


class PrimedCopy(NamedTuple):
    """A primed variable."""

    vertex: Vertex
    primes: int


Axis = Vertex | PrimedCopy


class Scope(NamedTuple):
    steps: Mapping[sympy.Symbol, int]
    fixed: Mapping[Any, int]


@contextmanager
def limited(work: int = WORK) -> Iterator[Budget]:
    try:
        with np.errstate(all="ignore"):
            yield Budget(work)
    except Exhausted:
        raise Error(
            f"this needs more than the limit of {work:,} products of tables",
            help="choose a shorter `horizon` or shorter lags; in Python, evaluate the form `as bellman`",
        ) from None


class FormulaEvaluator:
    def __init__(self, distribution: Distribution, budget: Budget, policy: PolicyFactor | None = None) -> None:
        self.distribution = distribution
        self.budget = budget
        self.policy = policy
        self._known: dict[tuple[tuple[Vertex, ...], int], Array] = {}
        self._tabulate = cache(_tabulated)
        self._futures: dict[tuple[sympy.Symbol, int], Factor] = {}

    def value(
        self,
        formula: sympy.Expr,
        steps: Mapping[sympy.Symbol, int],
        fixed: Mapping[Vertex, int],
        spare: Collection[str] = (),
    ) -> Factor:
        """`fixed` holds positions among the variables' values. The `spare` variables are averaged over."""
        factors = self._factors(formula, Scope(steps, fixed))
        averaged: list[Any] = [*{axis: 0 for factor in factors for axis in factor.axes if str(axis) in spare}]
        factors += (self.law([vertex], []) for vertex in averaged)
        return multiplied(summed_out(factors, averaged, self.budget), self.budget)

    def solve(self, system: Where, steps: Mapping[sympy.Symbol, int]) -> None:
        """Tabulate what the rules define, so that formulas may read it."""
        for step, future, body in system.definitions(lambda bound: _step(bound, Scope(steps, {}))):
            scope = Scope({**steps, nodes.t: step}, {})
            self._futures[future.letter, _step(future.step, scope)] = self._whole(body, scope)

    def law(self, outcomes: Sequence[Axis], given: Sequence[Axis]) -> Factor:
        """A variable with only one value needs no axis."""
        outcomes, given = (
            [a for a in axes if len(self.distribution.domain(vertex_of(a))) > 1] for axes in (outcomes, given)
        )
        if not outcomes:
            return constant(1)
        return Factor((*outcomes, *given), self._conditional(tuple(map(vertex_of, (*outcomes, *given))), len(outcomes)))

    def _conditional(self, vertices: tuple[Vertex, ...], outcomes: int) -> Array:
        if (vertices, outcomes) not in self._known:
            joint = self.distribution.marginal(vertices, self.budget)
            self.budget.spend(joint.size // CELLS_A_UNIT_KEPT)
            self._known[vertices, outcomes] = joint / joint.sum(tuple(range(outcomes)), keepdims=True)
        return self._known[vertices, outcomes]

    def _whole(self, formula: sympy.Expr, scope: Scope) -> Factor:
        return multiplied(self._factors(formula, scope), self.budget)

    def _factors(self, formula: sympy.Expr, scope: Scope) -> list[Factor]:
        """Factors whose product is the formula."""
        self.budget.spend(2)
        match formula:
            case sympy.Number():
                return [constant(float(formula))]
            case sympy.Mul():
                return [factor for part in formula.args for factor in self._factors(part, scope)]
            case sympy.Add():
                return [added([self._whole(part, scope) for part in formula.args], self.budget)]
            case sympy.Product():
                return [f for inner in _scopes(formula.limits, scope) for f in self._factors(formula.function, inner)]
            case sympy.Sum():
                return [added([self._whole(formula.function, s) for s in _scopes(formula.limits, scope)], self.budget)]
            case sympy.Piecewise():
                return self._factors(_case(formula, scope), scope)
            case nodes.Conditional():
                return self._conditionals(formula, scope)
            case nodes.Marginal():
                over = axes_of(formula.over, scope)
                inner = scope._replace(fixed={axis: n for axis, n in scope.fixed.items() if axis not in over})
                factors = self._factors(formula.body, inner)
                unused = set(over).difference(*(factor.axes for factor in factors))
                factors += (constant(len(self.distribution.domain(vertex_of(axis)))) for axis in unused)
                return summed_out(factors, [axis for axis in over if axis not in unused], self.budget)
            case nodes.Expectation():
                factors = self._factors(formula.args[0], scope._replace(fixed={}))
                axes: list[Any] = list(dict.fromkeys(axis for factor in factors for axis in factor.axes))
                return [Factor((), np.asarray(multiplied([*factors, self.law(axes, [])], self.budget).array.sum()))]
            case Recursion():
                # Each step reads only the next, so one table is kept.
                for step, future, body in formula.definitions(lambda bound: _step(bound, scope)):
                    table = self._whole(body, scope._replace(steps={**scope.steps, nodes.t: step}))
                    self._futures = {(future.letter, step): table}
                return self._factors(formula.start, scope)
            case Where():
                self.solve(formula, scope.steps)
                return self._factors(formula.start, scope)
            case Future():
                table = self._futures[formula.letter, _step(formula.step, scope)]
                named: dict[Any, Axis] = {unprimed(axis): axis for axis in axes_of(formula.args[2], scope)}
                return [Factor(tuple(named.get(axis, axis) for axis in table.axes), table.array).at(scope.fixed)]
            case sympy.Pow() if formula.base.has(nodes.Conditional):
                base = self._whole(formula.base, scope)
                if formula.exp < 0 and (base.array == 0).any():
                    message = f"the formula divides by {as_text(formula.base)}, which is 0 for some values"
                    raise Error(message, help="`positivity` lists what the distribution must show")
                return [Factor(base.axes, np.asarray(base.array ** float(formula.exp)))]
        return [self._reward(formula, scope)]

    def _conditionals(self, law: nodes.Conditional, scope: Scope) -> list[Factor]:
        outcomes = axes_of(law.outcomes, scope)
        given = axes_of(law.given, scope)
        fixed = dict(scope.fixed)
        for member in (*law.outcomes, *law.given):
            if isinstance(member, nodes.Setting):
                for axis in axes_of([member], scope):
                    fixed[axis] = position(self.distribution.domain(vertex_of(axis)), nodes.plain(member.args[1]), axis)
        if isinstance(law, nodes.Policy):
            factors = self._choices(outcomes, given, fills_in=isinstance(law, nodes.PartialPolicy))
        else:
            factors = [self.law(outcomes, given)]
        return [factor.at(fixed) for factor in factors]

    def _choices(self, actions: list[Axis], state: list[Axis], fills_in: bool) -> list[Factor]:
        if self.policy is None:
            raise Error("this formula holds a policy g", help="say which one with `policy=`")
        axes = {unprimed(axis): axis for axis in (*actions, *state)}
        drawn = list(map(vertex_of, actions))
        factors = []
        held = list(map(unprimed, state))
        for n, action in enumerate(drawn):
            chosen = self.policy(action, held)
            if fills_in:
                chosen = filled(chosen, action, partial(self.law, [action], held + drawn[:n]), self.budget)
            read, array = chosen
            drawn += (vertex for vertex in read if vertex not in axes and vertex not in drawn)  # type: ignore[misc]
            factors.append(Factor(tuple(axes.get(vertex, vertex) for vertex in read), array))  # type: ignore[call-overload]
        return summed_out(factors, drawn[len(actions) :], self.budget)

    def _reward(self, formula: sympy.Expr, scope: Scope) -> Factor:
        function, members = _as_function(formula)
        axes = [axis for member in members for axis in axes_of([member], scope)]
        steps = tuple((symbol, _step(symbol, scope)) for symbol in _indices(function))
        domains = tuple(tuple(self.distribution.domain(vertex_of(axis))) for axis in axes)
        array = self._tabulate(function, steps, domains)
        distinct = list(dict.fromkeys(axes))
        # `A[1]` and `A[k]` may be one vertex.
        return Factor(tuple(distinct), np.einsum(array, [*map(distinct.index, axes)], range(len(distinct)))).at(
            scope.fixed
        )


def filled(chosen: Factor, action: Vertex, null: Callable[[], Factor], budget: Budget) -> Factor:
    """A policy's chances of an action, with those of `null` wherever it has none."""
    is_left = ~(chosen.array != 0).any(axis=chosen.axes.index(action))
    if not is_left.any():
        return chosen
    left = Factor(tuple(axis for axis in chosen.axes if axis != action), np.asarray(is_left, float))
    return added([chosen, multiplied([left, null()], budget)], budget)


class _Argument(sympy.Symbol):  # type: ignore[misc]
    """Stands for the n-th variable of a reward."""


@lru_cache(256)
def _as_function(formula: sympy.Expr) -> tuple[sympy.Expr, list[sympy.Expr]]:
    if formula.has(nodes.AnyReward):
        raise Error("this formula holds for any reward r, so it has no one value", help="declare a `reward`")
    for symbol in nodes.params_in(formula):
        raise Error(f"this formula holds `{symbol}`, which has no value", help="pass the result, or use `subs` first")
    members = nodes.members_of(formula)
    return formula.xreplace({member: _Argument(str(n)) for n, member in enumerate(members)}), members


def _indices(function: sympy.Expr) -> list[sympy.Symbol]:
    return [symbol for symbol in function.free_symbols if not isinstance(symbol, _Argument | nodes.Label)]


def _tabulated(
    function: sympy.Expr, steps: tuple[tuple[sympy.Symbol, int], ...], domains: tuple[tuple[Value, ...], ...]
) -> Array:
    """NaN where it has no value. Categories are only ever compared, so any distinct numbers can stand for them."""
    shape = checked_shape([*map(len, domains)])
    labels = function.atoms(nodes.Label)
    words = sorted(
        {*(label.name for label in labels), *(v for values in domains for v in values if isinstance(v, str))}
    )
    if words and not function.has(sympy.Eq, sympy.Ne):
        raise Error(f"the reward does arithmetic on a category, such as {words[0]!r}", help="compare it with `==`")

    def code(value: Value) -> float:
        return _FIRST_CODE + words.index(value) if isinstance(value, str) else value

    leaves: dict[sympy.Expr, Expression] = {symbol: Number(step) for symbol, step in steps}
    leaves |= {label: Number(code(label.name)) for label in labels}
    leaves |= {_Argument(str(n)): Term(str(n)) for n in range(len(domains))}
    grids = np.meshgrid(*(np.array([*map(code, values)], float) for values in domains), indexing="ij")
    columns: dict[Term | Time, Array] = {Term(str(n)): grid.ravel() for n, grid in enumerate(grids)}
    formula = CompiledExpression(from_sympy(function, leaves), Vocabulary({}), "the reward")
    with np.errstate(all="ignore"):
        values = formula(Frame([columns[leaf] for leaf in formula.inputs], prod(shape)))
    return np.where(np.isfinite(values), values, np.nan).reshape(shape)


def vertex_of(axis: Axis) -> Vertex:
    """In the logs, an action is its own natural value."""
    return unprimed(axis).whole


def unprimed(axis: Axis) -> Vertex:
    return axis.vertex if isinstance(axis, PrimedCopy) else axis


def _step(step: sympy.Expr, scope: Scope) -> int:
    offset, symbol = step.as_coeff_Add()
    if symbol != 0 and symbol not in scope.steps:
        fix = "give it with `horizon=`" if symbol == nodes.T else "substitute a step for it"
        raise Error(f"this formula holds `{symbol}`, which has no value", help=fix)
    if (number := int(offset) + scope.steps.get(symbol, 0)) > MAX_HORIZON + 1:
        raise Error(f"a formula can be evaluated for at most {MAX_HORIZON:,} steps", help="choose a shorter horizon")
    return number


def _scopes(limits: Sequence[sympy.Tuple], scope: Scope) -> Iterator[Scope]:
    if not limits:
        yield scope
        return
    index, first, last = limits[-1]
    for step in range(_step(first, scope), _step(last, scope) + 1):
        yield from _scopes(limits[:-1], scope._replace(steps={**scope.steps, index: step}))


def _case(formula: sympy.Piecewise, scope: Scope) -> sympy.Expr:
    for body, condition in formula.args:
        if condition.subs({symbol: _step(symbol, scope) for symbol in condition.free_symbols}):
            return body
    horizon = _step(nodes.T, scope)
    raise Error(
        f"this formula does not cover horizon {horizon}", help=f"declare `horizon {horizon}` and identify again"
    )


def axes_of(members: Iterable[sympy.Expr], scope: Scope) -> list[Axis]:
    axes: list[Axis] = []
    for member in members:
        member = member.args[0] if isinstance(member, nodes.Setting) else member
        steps: Iterable[int | None] = [None]
        if not isinstance(member, nodes.Variable):
            first = _step(member.args[1], scope)
            last = _step(member.args[-1], scope)
            steps = range(first if member.has(nodes.Running) else max(1, first), last + 1)
            member = member.args[0].label
        name, primes = member.spelling
        vertices = (Vertex(name, step, "natural" if isinstance(member, nodes.Natural) else "") for step in steps)
        axes += (PrimedCopy(vertex, primes) if primes else vertex for vertex in vertices)
    return list(dict.fromkeys(axes))
