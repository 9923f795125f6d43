"""The same formulas one step at a time: the Bellman equations, and the recursion of the paper's Theorem 7."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import sympy

from ...criteria.process import Problem, Process
from ...model.terms import Step
from .. import nodes
from ..deciding.policies import PolicyQuery
from ..deciding.screening import is_written_out
from ..deciding.series import Series, Shape
from ..nodes import Marginal, Node, Probability, listed, variables
from .arithmetic import exact
from .attrition import Moment
from .gformula import FactorGroups, StepWriter, new_in_reward, new_in_state, outcomes_of, refuse_large


class Future(Node):
    """`Future(V, t, variables)` is V[t](variables): a function of these that a rule of a `System` defines."""

    def __new__(cls, letter: sympy.Symbol, step: sympy.Expr, members: Iterable[sympy.Expr]) -> Any:
        return super().__new__(cls, letter, sympy.S.Zero + step, variables(members))

    @property
    def letter(self) -> sympy.Symbol:
        return self.args[0]

    @property
    def step(self) -> sympy.Expr:
        return self.args[1]

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        return {*self.args[1].free_symbols, *self.args[2].free_symbols}

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 7, 0, cls.__name__

    def _sympystr(self, printer: Any) -> str:
        letter, step, members = self.args
        return f"{letter}_{{{printer._print(step).replace(' ', '')}}}({listed(printer, members)})"

    _latex = _sympystr


class System(Node):
    """A formula with its rules. A rule `(first, last, future, body)` defines `future` for t = first..last."""

    @property
    def start(self) -> sympy.Expr:
        return self.args[0]

    @property
    def rules(self) -> Sequence[sympy.Tuple]:
        return list(self.args[1:])

    def _lines(self, printer: Any, steps: str) -> Iterator[str]:
        yield printer._print(self.start)
        for first, last, future, body in self.rules:
            when = (
                steps.format(*(printer._print(n).replace(" ", "") for n in (first, last)))
                if future.has(nodes.t)
                else ""
            )
            yield f"{printer._print(future)} = {printer._print(body)}{when}"

    def _sympystr(self, printer: Any) -> str:
        return ",\n".join(self._lines(printer, "  for t = {}..{}"))

    def _latex(self, printer: Any) -> str:
        start, *rules = self._lines(printer, r" \quad (t = {}, \ldots, {})")
        return rf"{start}, \quad \begin{{array}}{{l}} " + r" \\ ".join(rules) + r" \end{array}"


class Recursion(System):
    """`Recursion(start, *rules)`, in which each step reads only the next."""

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        return {*self.atoms(sympy.Symbol) & {nodes.T}, *nodes.params_in(self)}

    def definitions(self, number: Callable[[sympy.Expr], int] = int) -> Iterator[tuple[int, Future, sympy.Expr]]:
        """Each step with its rule, in which `t` is that step, from the last step to the first."""
        for first, last, future, body in reversed(self.rules):
            yield from ((step, future, body) for step in range(number(last), number(first) - 1, -1))

    def doit(self, **hints: Any) -> Any:
        """At a numbered horizon, one nested expression."""
        if self.has(nodes.T):
            return self
        later = sympy.S.Zero
        bodies = (body.xreplace({nodes.t: sympy.Integer(step)}) for step, _, body in self.definitions())
        for body in (*bodies, self.start):
            body = body.doit(**hints)
            later = body.xreplace(dict.fromkeys(body.atoms(Future), later))
        return later


def bellman_equations(problem: Problem, query: PolicyQuery) -> sympy.Expr:
    """V_t(s_t) = Σ g(a_t | s_t) P(n_{t+1} | a_t, s_t) (r_{t+1} + discount V_{t+1}(s_{t+1}))."""
    notation = StepWriter(problem, query)
    letter = nodes.Letter("V")
    attrition = notation.attrition
    causes = notation.causes(lambda process, t: process.news(t + 1))

    def shape(process: Process, t: int) -> Shape:
        sets = process.state(t), process.actions(t), notation.read(process, t), process.news(t + 1), causes(process, t)
        detail = notation.reward_detail(process, t), attrition.detail(process.horizon, t), t == process.horizon
        return Shape([*sets, new_in_reward(process, t), process.state(t + 1), new_in_state(process, t)], detail)

    def rule(process: Process, sample: int, t: sympy.Expr, groups: FactorGroups) -> tuple[sympy.Expr, sympy.Expr]:
        state, actions, read, news, given, paid, following, arriving = groups
        at = Moment(process.horizon, sample, t)
        gain = notation.reward(process, sample, t, [] if problem.reward else paid)
        later = sympy.S.Zero
        if sample < process.horizon:
            later = exact(problem.template.model.discount) * Future(letter, t + 1, following)
        policy = notation.policy(actions, read, at)
        if not query.endings:
            body = policy * attrition.transition(at, news, given[::-1]) * (gain + later)
            return Future(letter, t, state), Marginal(body, actions + news)
        # The reward and the next state have their laws among different episodes.
        outcome, onward = attrition.outcome(at, paid, given[::-1]), attrition.transition(at, arriving, given[::-1])
        return Future(letter, t, state), Marginal(
            policy * (mean_over(outcome, gain) + mean_over(onward, later)), actions
        )

    def start(groups: FactorGroups) -> sympy.Expr:
        opening = Moment(problem.template.horizon or 2 * problem.extent.margin, 0, sympy.S.Zero)
        law, value = attrition.transition(opening, groups[0], []), Future(letter, 1, groups[0])
        return mean_over(law, value) if query.endings else Marginal(law * value, groups[0])

    return _recursion(notation, shape, rule, start)


def mean_over(law: sympy.Expr, function: sympy.Expr) -> sympy.Expr:
    return Marginal(law * function, outcomes_of([law]))


def theorem_7(problem: Problem, query: PolicyQuery, with_rewards: bool) -> sympy.Expr:
    """F_t(s_t) = g(a_t | s_t) P(n_{t+1} | a_t, s_t) F_{t+1}(s_{t+1}) is the law of all that follows S_t.

    Unless the state screens off earlier rewards, that is the states, the actions and the last reward.
    """
    notation = StepWriter(problem, query)
    letter = nodes.Letter("F")

    def shape(process: Process, t: int) -> Shape:
        is_last = t == process.horizon
        news = process.news(t + 1) if with_rewards or is_last else new_in_state(process, t)
        sets = [process.state(t), process.actions(t), notation.read(process, t), news, process.state(t + 1)]
        return Shape(sets, (is_last, notation.attrition.detail(process.horizon, t)))

    def rule(process: Process, sample: int, t: sympy.Expr, groups: FactorGroups) -> tuple[sympy.Expr, sympy.Expr]:
        state, actions, read, news, following = groups
        later = Future(letter, t + 1, following) if sample < process.horizon else 1
        law = notation.attrition.transition(Moment(process.horizon, sample, t), news, actions + state)
        return Future(letter, t, state), notation.policy(actions, read) * law * later

    return _recursion(notation, shape, rule, lambda groups: Probability(groups[0]) * Future(letter, 1, groups[0]))


def _recursion(
    notation: StepWriter,
    shape: Callable[[Process, int], Shape],
    rule: Callable[[Process, int, sympy.Expr, FactorGroups], tuple[sympy.Expr, sympy.Expr]],
    start: Callable[[FactorGroups], sympy.Expr],
) -> sympy.Expr:
    def assemble(first: FactorGroups, stretches: Sequence[Stretch]) -> sympy.Expr:
        rules = (sympy.Tuple(s.first, s.last, *rule(s.process, s.sample, s.t, s.groups)) for s in stretches)
        return Recursion(start(first), *rules)

    return stepwise(notation, shape, assemble)


class Stretch(NamedTuple):
    """Steps that look alike. Step `sample` of `process` stands for them, and `groups` is written at `t`."""

    first: sympy.Expr
    last: sympy.Expr
    t: sympy.Expr
    process: Process
    sample: int
    groups: FactorGroups

    @property
    def is_last(self) -> bool:
        return self.sample == self.process.horizon

    @property
    def moment(self) -> Moment:
        return Moment(self.process.horizon, self.sample, self.t)


def each_step(notation: StepWriter, shape: Callable[[Process, int], Shape], horizon: int) -> list[Stretch]:
    refuse_large(horizon)
    process = notation.problem.at(horizon)
    notation.horizon = sympy.Integer(horizon)
    steps = {t: sympy.Integer(t) for t in range(1, horizon + 1)}
    return [Stretch(n, n, n, process, t, notation.numbered(shape(process, t))) for t, n in steps.items()]


def stretches_of(notation: StepWriter, series: Series) -> list[Stretch]:
    """The special first steps, the repeating middle, and the special last ones."""

    def stretch(step: Step) -> Stretch:
        t = notation.index(step, nodes.t)
        limits = (sympy.Integer(series.head + 1), notation.horizon - series.tail) if step == series.middle else (t, t)
        return Stretch(*limits, t, series.long, series.sample(step), notation.variables(series.terms(step), t))

    head = (Step("", t) for t in range(1, series.head + 1))
    return list(map(stretch, (*head, series.middle, *(Step("T", offset) for offset in range(1 - series.tail, 1)))))


def is_special(series: Series, horizon: int) -> bool:
    """Whether a horizon is so short that the stretches do not describe it."""
    return horizon < 2 * series.margin and (horizon < series.head + series.tail or not series.holds_at(horizon))


def stepwise(
    notation: StepWriter,
    shape: Callable[[Process, int], Shape],
    assemble: Callable[[FactorGroups, Sequence[Stretch]], sympy.Expr],
) -> sympy.Expr:
    """A formula that `assemble` makes from the groups at step 1 and the stretches, with a case for each odd horizon."""
    problem, end = notation.problem, notation.horizon

    def written_out(horizon: int) -> sympy.Expr:
        steps = each_step(notation, shape, horizon)
        return assemble(steps[0].groups, steps)

    if is_written_out(problem):
        return written_out(int(end))
    series = Series(problem, shape)
    whole = assemble(notation.numbered(shape(series.long, 1)), stretches_of(notation, series))
    special = [n for n in range(1, 2 * series.margin) if end in (n, nodes.T) and is_special(series, n)]
    return sympy.Piecewise(*((written_out(n), sympy.Eq(end, n)) for n in special), (whole, True))
