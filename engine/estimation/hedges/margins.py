"""A reward such as price times sales, in which the action multiplies an outcome.

A hidden cause that adds to the sales does not add to that reward. So it is taken apart, as R = c(S, A) Y + d(S, A), and
the instrument is put to Y. A reward that mixes the action with a confounded outcome in any other way is refused.
"""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

import numpy as np

from ...arrays import Array
from ...errors import Error
from ...expressions.compiling import evaluate, inputs_of
from ...model.definitions import definitions_in
from ...model.expressions import Expression, Number, Operation, Time, substitute, summands, terms_in, total
from ...model.mechanisms import shifted
from ...model.terms import Term
from ...walks.kinds import BACKDOOR
from ...walks.search import Question, shortest_walk
from ..data.nodes import Node
from ..plan.plan import Plan
from ..targets.targets import reader

_BOUNDS: Final = "leave out `additive` for bounds"


class Margin(NamedTuple):
    plan: Plan
    node: Node
    k: int
    factor: Expression = Number(1)
    """c."""
    rest: Expression = Number(0)
    """d."""

    @classmethod
    def of(cls, plan: Plan, node: Node, k: int) -> "Margin":
        decision, final_outcome = _Decision(plan, k), plan.stages.order.final_outcome
        paid = filter(None, (plan.stages[k].payment, *final_outcome))
        products = [each for part in paid for each in decision.products(substitute(part, decision.written_out))]
        if not (mixed := next(filter(None, map(decision.mixed_outcome, products)), None)):
            return cls(plan, node, k)

        def refusal(why: str, fix: str = _BOUNDS) -> Error:
            problem = f"a hidden cause that adds to `{mixed.name}` does not add to this reward, and {why}"
            return Error(problem, mixed.place, fix)

        if (factor := decision.common_factor([each for each in products if each.outcomes])) is None:
            fix = f"write it as one product, such as `(price[t] - cost) * sales[t]`; or {_BOUNDS}"
            raise refusal("the reward is not one outcome times a function of the action", fix)
        if final_outcome or not node.pays.all():
            raise refusal("an ending or a loss from view comes between the action and the reward")
        margin = cls(plan, node, k, factor, total([Number(0), *(_times(p.known) for p in products if not p.outcomes)]))
        if not margin.at_rows()[0].all():
            raise refusal("some logged action multiplies it by 0", f"reward `{mixed}` alone; or {_BOUNDS}")
        return margin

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


class _Product(NamedTuple):
    """An additive term of the reward, by its factors."""

    known: tuple[Expression, ...]
    """Those that the state and the action settle."""
    outcomes: tuple[Expression, ...]


class _Decision:
    """The reward as decision k sees it."""

    def __init__(self, plan: Plan, k: int) -> None:
        process = plan.stages.process
        self._k = k
        self._timeline = process.timeline
        self._actions = set(process.actions(k))
        self._state = process.state(k)
        self._ceiling = process.ceiling(k)
        self._definitions = definitions_in(plan.study.template.model)

    def written_out(self, leaf: Expression) -> Expression:
        """A defined revenue is the product that it stands for."""
        if not isinstance(leaf, Term) or self._is_known(leaf) or (leaf.index and not leaf.moves):
            return leaf
        rules = self._definitions.get(leaf.name, [])
        if len(rules) != 1 or rules[0].step or max(map(self._timeline.known, self._read(leaf))) <= self._k:
            return leaf
        lag = max(leaf.offsets(), default=0) - max(rules[0].target.offsets(), default=0)
        return substitute(shifted(rules[0].expression, lag), self.written_out)

    def products(self, expression: Expression) -> Iterator[_Product]:
        """A bracket that holds both the action and an outcome is multiplied out."""
        for part in summands(expression):
            known = tuple(filter(self._is_known, factors := _factors(part)))
            outcomes = tuple(each for each in factors if not self._is_known(each))
            if len(outcomes) == 1 and self._reads_action(outcomes[0]) and summands(outcomes[0])[1:]:
                yield from (_Product((*known, *inner.known), inner.outcomes) for inner in self.products(outcomes[0]))
            else:
                yield _Product(known, outcomes)

    def mixed_outcome(self, product: _Product) -> Term | None:
        """A confounded one, if the product also reads the action."""
        if not any(map(self._reads_action, (*product.known, *product.outcomes))):
            return None
        terms = (term for each in product.outcomes for term in terms_in(each) if not self._is_known(term))
        return next(filter(self._is_confounded, terms), None)

    def common_factor(self, products: Sequence[_Product]) -> Expression | None:
        """A c for which their sum is c Y, where Y does not read the action."""
        if any(self._reads_action(each) for product in products for each in product.outcomes):
            return None
        if len({frozenset(product.outcomes) for product in products}) == 1:
            return total([_times(product.known) for product in products])
        of_action = {tuple(filter(self._reads_action, product.known)) for product in products}
        return _times(*of_action) if len(of_action) == 1 else None

    def _read(self, expression: Expression) -> set[int]:
        return {vertex for term in terms_in(expression) for vertex in self._timeline.select(term, self._k)}

    def _is_known(self, expression: Expression) -> bool:
        return self._read(expression) <= self._actions | self._state

    def _reads_action(self, expression: Expression) -> bool:
        return not self._actions.isdisjoint(self._read(expression))

    def _is_confounded(self, term: Term) -> bool:
        is_read, actions = self._read(term).__contains__, self._actions
        question = Question(self._timeline, BACKDOOR, actions, is_read, self._state, actions, self._ceiling)
        return shortest_walk(question) is not None


def _times(factors: Sequence[Expression]) -> Expression:
    return Operation("*", (Number(1), *factors))


def _factors(expression: Expression) -> list[Expression]:
    match expression:
        case Operation("*", operands):
            return [factor for operand in operands for factor in _factors(operand)]
        case Operation("-", (operand,)):
            return [Number(-1), *_factors(operand)]
    return [expression]
