"""The weights and the influence function of a value behind a front door. The other forms only swap one law.

With B_j the kernel's blocks, r_j the joint chance under g of both actions and of the blocks before j, and G_j the mean
of R + V' given those, a decision adds this to the influence function (Fulcher and others 2020, for two blocks):

    d(S) / P(S) [ Σ_a g(a | S) G_1(a, A) - V(S) + Σ_j Σ_A' r_j (G_{j+1} - G_j) / P(A, B_{<j} | S) ]

The logged action A stands for the one that B_j responds to, and A' for the other.
"""

from collections.abc import Callable, Hashable, Sequence

import sympy

from ...criteria.process import Problem, Process
from .. import nodes
from ..deciding.policies import PolicyQuery
from ..deciding.screening import always_separated
from ..deciding.series import Shape
from ..formulas.arithmetic import exact
from ..formulas.attrition import Moment, Variables
from ..formulas.gformula import FactorGroups, StepWriter, WeightedValue, new_in_reward, new_in_state
from ..formulas.influence import Where
from ..formulas.recursions import Future, Stretch, stepwise
from ..nodes import Marginal, Probability
from .laws import KernelLaws, WrittenKernel

_V, _D = map(nodes.Letter, "Vd")


def has_local_weights(problem: Problem, query: PolicyQuery) -> bool:
    """Whether the state separates what a decision's weight reads from what the earlier ones read."""
    door = query.front_door
    assert door

    def weighed(process: Process, t: int) -> set[int]:
        return {*process.actions(t), *door.at(process, t).variables}

    def weighed_earlier(process: Process, t: int) -> Callable[[int], bool]:
        timeline, state, forgotten = process.timeline, process.state(t), process.forgotten(t)

        def contains(vertex: int) -> bool:
            k = timeline.known(vertex) - 1
            return forgotten(vertex) or (vertex not in state and 1 <= k < t and vertex in weighed(process, k))

        return contains

    return always_separated(problem, weighed, weighed_earlier, lambda process, t: process.state(t))


class KernelWeights(WeightedValue):
    """A weight is g times the kernel, over the logged law of the action and of V."""

    def move(self, process: Process, t: int) -> Shape:
        return Shape([process.actions(t), self.read(process, t), process.state(t)])

    def move_detail(self, process: Process, t: int) -> Hashable:
        return self.attrition.detail(process.horizon, t)

    def factor(self, groups: FactorGroups, at: Moment) -> sympy.Expr:
        assert isinstance(self.attrition, KernelLaws)
        kernel = self.attrition.kernel(at, groups[2])
        wanted, logged = (sympy.Mul(*kernel.laws([], own)[1::2]) for own in (kernel.primed, kernel.actions))
        return super().factor(groups, at) * (kernel.over_natural_action(wanted) / logged if logged != 1 else 1)


def kernel_influence(problem: Problem, query: PolicyQuery) -> sympy.Expr:
    notation = StepWriter(problem, query)
    laws, discount = notation.attrition, exact(problem.template.model.discount)
    assert isinstance(laws, KernelLaws)

    def shape(process: Process, t: int) -> Shape:
        state, actions, following = process.state(t), process.actions(t), process.state(t + 1)
        dropped = state.union(actions) - following if t < process.horizon else ()
        news = process.news(t + 1), new_in_reward(process, t), new_in_state(process, t)
        detail = notation.reward_detail(process, t), laws.detail(process.horizon, t), t == process.horizon
        return Shape([state, actions, notation.read(process, t), following, dropped, *news], detail)

    def assemble(first: FactorGroups, stretches: Sequence[Stretch]) -> sympy.Expr:
        start = Future(_V, 1, first[0])
        terms = [start, -Future(_V, 0, [])]
        backward = [sympy.Tuple(0, 0, Future(_V, 0, []), Marginal(Probability(first[0]) * start, first[0]))]
        forward = [sympy.Tuple(0, 0, Future(_D, 1, first[0]), Probability(first[0]))]
        for stretch in stretches:
            t, at, limits = stretch.t, stretch.moment, (stretch.first, stretch.last)
            state, actions, read, following, dropped, news, paid, arriving = stretch.groups
            gain = notation.reward(stretch.process, stretch.sample, t, [] if problem.reward else paid)
            if not stretch.is_last:
                gain += discount * Future(_V, t + 1, following)
            choice, reached, value = notation.policy(actions, read), Future(_D, t, state), Future(_V, t, state)
            known = [*actions, *state]
            mean = Marginal(choice * laws.transition(at, news, known) * gain, [*actions, *news])
            backward.append(sympy.Tuple(*limits, value, mean))
            if not stretch.is_last:
                flow = Marginal(laws.transition(at, arriving, known) * choice * reached, dropped)
                forward.append(sympy.Tuple(*limits, Future(_D, t + 1, following), flow))
            surprise = _surprise(laws.kernel(at, known), choice, gain) - value
            term = discount ** (t - 1) * reached / Probability(state) * surprise
            terms.append(sympy.Sum(term, (t, *limits)) if t == nodes.t else term)
        return Where(sympy.Add(*terms), sympy.Tuple(*backward), sympy.Tuple(*forward))

    return stepwise(notation, shape, assemble)


def _surprise(kernel: WrittenKernel, choice: sympy.Expr, gain: sympy.Expr) -> sympy.Expr:
    logged, other = kernel.actions, kernel.primed

    def taking(chosen: Variables, formula: sympy.Expr) -> sympy.Expr:
        return formula.xreplace(dict(zip(logged, chosen, strict=True)))

    def mean(n: int, chosen: Variables, natural: Variables) -> sympy.Expr:
        later = [variable for block in kernel.blocks[n:] for variable in block]
        return Marginal(sympy.Mul(*kernel.laws(chosen, natural)[n:]) * taking(chosen, gain), later)

    terms = [Marginal(taking(other, choice) * mean(0, other, logged), other)]
    for n in range(len(kernel.blocks)):
        chosen, natural = (other, logged) if n % 2 else (logged, other)
        chance = sympy.Mul(
            taking(chosen, choice), Probability(natural, kernel.state), *kernel.laws(chosen, natural)[:n]
        )
        residual = mean(n + 1, chosen, natural) - mean(n, chosen, natural)
        terms.append(Marginal(chance * residual, other) / Probability([*kernel.before(n), *logged], kernel.state))
    return sympy.Add(*terms)
