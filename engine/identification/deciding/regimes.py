"""Tian's reduction of a policy to the ID algorithm, at one horizon.

Give each action that the policy sets what it reads as its only parents, and let D be the other ancestors of a term
of the reward. That term's law is identified for every such policy exactly when Q[D] is.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ...errors import Error
from ...model.expressions import Expression, Operation, summands, terms_in
from ...model.reward import Payments
from ...walks.graph import depth_first, reachable
from ...walks.search import Budget
from .algebra import ConditionalLaw, Product, Source, free, tidied, times, total
from .diagram import Diagram, Vertices
from .tian import Hedge, Solver, Unidentified

PolicyParents = dict[int, tuple[Vertices, Vertices]]
"""For each action that a policy sets: the actions that are drawn together with it, and what they read."""


class Earning(NamedTuple):
    """Some additive terms of the reward after one decision. With no reward declared there is no expression."""

    decision: int
    expression: Expression | None
    t: int
    reads: Vertices


class UnidentifiedEarning(Exception):
    def __init__(self, hedge: Hedge, earning: Earning, horizon: int) -> None:
        self.hedge = hedge
        self.earning = earning
        self.horizon = horizon


class Regime:
    """Raises `UnidentifiedEarning` if some term of the reward has a hedge."""

    def __init__(self, payments: Payments, choices: PolicyParents, budget: Budget) -> None:
        self.payments = payments
        self.timeline = payments.timeline
        self.choices = choices
        self.budget = budget
        self._refuse_cycles()
        earnings = list(self._earnings())
        needed = self.ancestors(frozenset().union(*(earning.reads for earning in earnings)))
        self.diagram = Diagram(self.timeline, map(self.timeline.template.whole, needed), choices.__contains__, budget)
        self._solver = Solver(self.diagram, self.diagram.renumbered(needed & choices.keys()))
        self.earnings = earnings
        # If the law of all the rewards together is identified, so is that of each, unless a natural half is summed out.
        if all(vertex == self.timeline.template.whole(vertex) for vertex in needed):
            with suppress(Unidentified):
                self._require(needed)
                return
        self.earnings = [part for earning in earnings for part in self._identified_parts(earning)]

    def formula(self, earning: Earning) -> Product:
        """The mean of an earning under the policy."""
        diagram = self.diagram
        needed = self.ancestors(earning.reads)
        renumbered = diagram.renumbered
        draws = {self.choices[action] for action in needed & self.choices.keys()}
        policy: Product = {
            ConditionalLaw(renumbered(drawn & needed), renumbered(read), Source.POLICY): 1 for drawn, read in draws
        }
        reward: Product = {ConditionalLaw(frozenset(), renumbered(earning.reads), Source.REWARD): 1}
        kernel = self._solver.kernel(renumbered(needed - self.choices.keys()))
        mean = total(diagram, renumbered(needed), times(reward, policy, kernel))
        # A kernel may mention vertices that do not change its value. Any law will do to average over them.
        spare = free(mean)
        mean = total(diagram, spare, times(mean, {ConditionalLaw(frozenset([v]), frozenset()): 1 for v in spare}))
        return tidied(diagram, mean)

    def kernels(self) -> list[tuple[Vertices, Product]]:
        """Each district that the formulas are made of, with its Q."""
        kernels = dict(pair for earning in self.earnings for pair in self.districts(earning))
        return [(district, tidied(self.diagram, kernel)) for district, kernel in kernels.items()]

    def districts(self, earning: Earning) -> list[tuple[Vertices, Product]]:
        """Those of one earning, each with its Q."""
        found = self._solver.require(self._unset(self.ancestors(earning.reads)))
        return [(district, self._solver.kernel(district)) for district in found]

    def _earnings(self) -> Iterator[Earning]:
        payments = self.payments
        for decision in range(1, self.timeline.horizon + 1):
            if payments.reward is None:
                if reads := payments.reads(decision):
                    yield Earning(decision, None, decision, frozenset(reads))
            elif payment := payments.after(decision):
                yield self._earning(decision, *payment)

    def _earning(self, decision: int, expression: Expression, t: int) -> Earning:
        reads = frozenset(vertex for term in terms_in(expression) for vertex in self.timeline.select(term, t))
        return Earning(decision, expression, t, reads)

    def _identified_parts(self, earning: Earning) -> list[Earning]:
        try:
            self._require(self.ancestors(earning.reads))
        except Unidentified as failure:
            terms = _additive_terms(earning.expression) if earning.expression else []
            if len(terms) < 2:
                raise UnidentifiedEarning(failure.hedge, earning, self.timeline.horizon) from None
            parts = (self._earning(earning.decision, term, earning.t) for term in terms)
            return [each for part in parts for each in self._identified_parts(part)]
        return [earning]

    def _require(self, needed: Vertices) -> None:
        self._solver.require(self._unset(needed))

    def _unset(self, needed: Vertices) -> Vertices:
        """Those that the policy does not set, in the diagram. A natural half stands there as its action."""
        return self.diagram.renumbered(map(self.timeline.template.whole, needed - self.choices.keys()))

    def _parents(self, vertex: int) -> Sequence[int]:
        whole = self.timeline.template.whole(vertex)
        parents = [*self.choices[vertex][1]] if vertex in self.choices else self.timeline.neighbours(whole, "<-")
        self.budget.spend(3 + len(parents))
        return parents

    def ancestors(self, ends: Vertices) -> Vertices:
        return frozenset(filter(self.timeline.is_logged, reachable(ends, self._parents)))

    def _refuse_cycles(self) -> None:
        if cycle := depth_first(self.choices, self._parents)[1]:
            loop = " -> ".join(str(self.timeline.template.vertex(vertex)) for vertex in reversed(cycle))
            raise Error(f"this policy closes a cycle: {loop}", help="let each action read only what comes before it")


def _additive_terms(expression: Expression) -> list[Expression]:
    """As `summands`, but constants are multiplied in: `(Y + Z) / 2` has two terms."""
    terms: list[Expression] = []
    for term in summands(expression):
        match term:
            case Operation("*" | "-", operands) if len(varying := list(filter(terms_in, operands))) == 1:
                constants = [operand for operand in operands if not terms_in(operand)]
                terms += (replace(term, operands=(*constants, part)) for part in _additive_terms(varying[0]))
            case _:
                terms.append(term)
    return terms
