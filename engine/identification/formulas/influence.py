"""The influence function of a policy's value, through a valid state (Kallus and Uehara, arXiv 1908.08526):

    φ = V_1(S_1) - V(g) + Σ_t discount^(t-1) w_t(S_t, A_t) (R_{t+1} + discount V_{t+1}(S_{t+1}) - Q_t(S_t, A_t))

Q_t and V_t solve the Bellman equations. The weight w_t = d_t(s) g(a | s) / P(s, a) compares the law d_t of the state
under the policy with that in the logs. It is efficient where all that is known of the logs is that the state is Markov.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sympy

from ...criteria.process import Problem, Process
from .. import nodes
from ..deciding.policies import PolicyQuery
from ..deciding.screening import screened
from ..deciding.series import Shape
from ..nodes import Marginal, Probability
from .arithmetic import exact
from .gformula import FactorGroups, StepWriter, new_in_reward, new_in_state
from .recursions import Future, Stretch, System, stepwise

_Q, _V, _D, _W = map(nodes.Letter, "QVdw")


class Where(System):
    """`Where(body, backward, forward)`. Backward rules read only later steps, and forward rules earlier ones."""

    @property
    def rules(self) -> Sequence[sympy.Tuple]:
        return [*self.args[1], *self.args[2]]

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        return {*self.start.free_symbols, *self.atoms(sympy.Symbol) & {nodes.T}, *nodes.params_in(self)}

    def doit(self, **hints: Any) -> Any:
        return Where(self.start.doit(**hints), *self.args[1:])

    def definitions(self, number: Callable[[sympy.Expr], int]) -> Iterator[tuple[int, Future, sympy.Expr]]:
        """Each rule at each of its steps, after all that it reads."""
        for rules, is_backward in ((self.args[1], True), (self.args[2], False)):
            instances = [
                (t, name, body) for first, last, name, body in rules for t in range(number(first), number(last) + 1)
            ]
            yield from sorted(instances, key=lambda instance: instance[0], reverse=is_backward)


def influence_function(problem: Problem, query: PolicyQuery) -> sympy.Expr:
    notation = StepWriter(problem, query)
    discount = exact(problem.template.model.discount)
    causes = screened(problem, lambda process, t: process.news(t + 1))

    def shape(process: Process, t: int) -> Shape:
        state = process.state(t)
        actions = process.actions(t)
        following = process.state(t + 1)
        dropped = state.union(actions) - following if t < process.horizon else ()
        laws = process.news(t + 1), causes(process, t), new_in_reward(process, t), new_in_state(process, t)
        detail = notation.reward_detail(process, t), t == process.horizon
        return Shape([state, actions, notation.read(process, t), following, dropped, *laws], detail)

    def assemble(first: FactorGroups, stretches: Sequence[Stretch]) -> sympy.Expr:
        start = Future(_V, 1, first[0])
        terms = [start, -Future(_V, 0, [])]
        backward = [sympy.Tuple(0, 0, Future(_V, 0, []), Marginal(Probability(first[0]) * start, first[0]))]
        forward = [sympy.Tuple(0, 0, Future(_D, 1, first[0]), Probability(first[0]))]
        for stretch in stretches:
            t, limits = stretch.t, (stretch.first, stretch.last)
            state, actions, read, following, dropped, news, given, paid, arriving = stretch.groups
            gain = notation.reward(stretch.process, stretch.sample, t, [] if problem.reward else paid)
            if not stretch.is_last:
                gain += discount * Future(_V, t + 1, following)
            choice = notation.policy(actions, read)
            reached = Future(_D, t, state)
            q, weight = (Future(letter, t, [*state, *actions]) for letter in (_Q, _W))
            backward += [
                sympy.Tuple(*limits, q, Marginal(Probability(news, given[::-1]) * gain, news)),
                sympy.Tuple(*limits, Future(_V, t, state), Marginal(choice * q, actions)),
            ]
            forward.append(sympy.Tuple(*limits, weight, reached * choice / Probability([*state, *actions])))
            if not stretch.is_last:
                flow = Marginal(Probability(arriving, given[::-1]) * choice * reached, dropped)
                forward.append(sympy.Tuple(*limits, Future(_D, t + 1, following), flow))
            term = discount ** (t - 1) * weight * (gain - q)
            terms.append(sympy.Sum(term, (t, *limits)) if t == nodes.t else term)
        return Where(sympy.Add(*terms), sympy.Tuple(*backward), sympy.Tuple(*forward))

    return stepwise(notation, shape, assemble)
