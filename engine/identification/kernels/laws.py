"""A front door's kernel in sympy. The natural action is primed."""

from collections.abc import Callable, Hashable, Iterator, Sequence

import sympy

from ...criteria.censoring import Interims
from ...criteria.process import Problem
from ...model.terms import Term
from .. import nodes
from ..deciding.policies import PolicyQuery
from ..deciding.series import lift
from ..formulas.attrition import Attrition, Moment, Variables
from ..nodes import Marginal, Probability
from .front_door import FrontDoor, Step


class KernelLaws(Attrition):
    """It writes P(· | S, do(A)) wherever a formula through a valid state has P(· | S, A). No episode ends early."""

    def __init__(
        self, query: PolicyQuery, problem: Problem, write: Callable[[Sequence[Term], sympy.Expr], Variables]
    ) -> None:
        super().__init__(query, Interims(), write)
        assert query.front_door
        self._door: FrontDoor = query.front_door
        self._problem = problem

    def detail(self, horizon: int, k: int) -> Hashable:
        return self._shape(self._door.at(self._problem.at(horizon), k), k) if k else None

    def outcome_detail(self, horizon: int, k: int) -> Hashable:
        process = self._problem.at(horizon)
        return self._shape(self._door.at(process, k, process.news(k + 1) & process.payments.reads(k)), k)

    def _shape(self, step: Step, k: int) -> Hashable:
        sets = step.children, step.confounded, step.mediating, *step.blocks()
        return tuple(tuple(lift(self._problem.template, each, {"t": k})) for each in sets)

    def transition(self, at: Moment, news: Variables, known: Variables) -> sympy.Expr:
        if not (at.sample and news):
            return Probability(news, known)
        kernel = self.kernel(at, known, news)
        if len(kernel.blocks) == 1:
            return Probability(news, known)
        summed = [variable for block in kernel.blocks for variable in block if variable not in news]
        laws = kernel.laws(kernel.actions, kernel.primed)
        return Marginal(sympy.Mul(*laws[::2]) * kernel.over_natural_action(sympy.Mul(*laws[1::2])), summed)

    def outcome(self, at: Moment, paid: Variables, known: Variables) -> sympy.Expr:
        return self.transition(at, paid, known)

    def kernel(self, at: Moment, known: Variables, outcomes: Variables | None = None) -> "WrittenKernel":
        """Of these outcomes, or of all the news. `known` is the state and the actions."""
        process = self._problem.at(at.horizon)

        def written(vertices: Sequence[int]) -> list[sympy.Expr]:
            return [*self._write(lift(self._problem.template, vertices, {"t": at.sample}), at.t)]

        news = {v for v in process.news(at.sample + 1) if outcomes is None or written([v])[0] in outcomes}
        actions = written(process.actions(at.sample))
        blocks = list(map(written, self._door.at(process, at.sample, news).blocks()))
        return WrittenKernel(list(_without(known, actions)), actions, blocks)


class WrittenKernel:
    def __init__(self, state: Variables, actions: Variables, blocks: Sequence[Variables]) -> None:
        self.state = state
        self.actions = actions
        self.primed = list(map(_primed, actions))
        self.blocks = blocks

    def before(self, n: int) -> list[sympy.Expr]:
        """The variables of the first n blocks, latest first."""
        return [variable for block in reversed(self.blocks[:n]) for variable in block]

    def laws(self, chosen: Variables, natural: Variables) -> list[sympy.Expr]:
        """Each block's, given the action that it responds to."""
        return [
            Probability(block, [*self.before(n), *(natural if n % 2 else chosen), *self.state])
            for n, block in enumerate(self.blocks)
        ]

    def over_natural_action(self, body: sympy.Expr) -> sympy.Expr:
        return Marginal(Probability(self.primed, self.state) * body, self.primed)


def _without(known: Variables, actions: Variables) -> Iterator[sympy.Expr]:
    """An action may be written as the last of a run of steps, with the earlier ones that the state holds."""
    for member in known:
        if isinstance(member, nodes.Steps) and member.args[0][member.args[2]] in actions:
            base, first, last = member.args
            yield from nodes.variables([nodes.Steps(base, first, last - 1)])
        elif member not in actions:
            yield member


def _primed(action: sympy.Expr) -> sympy.Expr:
    (variable,) = action.atoms(nodes.Variable)
    step = action.indices[0] if isinstance(action, sympy.Indexed) else None
    return nodes.at(variable.name, step, primes=1, has_past=action.has(nodes.Running))
