"""Why a formula for the value of a policy is right, one equality at a time.

Through a valid state this follows the paper's proof of Theorem 7, for the mean of the rewards still to come.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from typing import Any, Final, NamedTuple

import sympy

from ...criteria.process import Problem, Process
from .. import nodes
from ..answers import Formula, limited
from ..deciding.policies import PolicyQuery
from ..deciding.screening import is_written_out
from ..deciding.series import Series, Shape
from ..nodes import Marginal, Node, Probability, listed, variables
from .arithmetic import exact
from .attrition import Moment
from .gformula import StepWriter, ValueFormula, new_in_reward, new_in_state, outcomes_of
from .recursions import Stretch, each_step, is_special, mean_over, stretches_of
from .writing import write, write_names

_VALUE: Final = sympy.Function("V")(sympy.Symbol("g"))
_UNDER_WAY: Final = "; all of it among the episodes that have not ended"
_LOAN: Final = "; those who stay in view stand in for the lost, by the `censoring` part of the check"


class Mean(Node):
    """`Mean(s, t, given, natural)` is E_s[G_t | given]: of the rewards from decision t on, when g takes over at step s.

    The actions in `natural` are also given that `null` would have taken them.
    """

    def __new__(cls, start: Any, t: Any, given: Iterable[sympy.Expr], natural: Iterable[sympy.Expr] = ()) -> Any:
        return super().__new__(cls, sympy.S.Zero + start, sympy.S.Zero + t, variables(given), variables(natural))

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 7, 0, cls.__name__

    def _written(self, printer: Any, whole: str, natural: str) -> str:
        start, t = (printer._print(step).replace(" ", "") for step in self.args[:2])
        given = [*(natural.format(printer._print(action)) for action in self.args[3]), listed(printer, self.args[2])]
        return whole.format(start, t, ", ".join(given))

    def _sympystr(self, printer: Any) -> str:
        return self._written(printer, "E_{{{}}}[G_{{{}}} | {}]", "natural({0}) = {0}")

    def _latex(self, printer: Any) -> str:
        return self._written(printer, r"\mathbb{{E}}_{{{}}}\left[G_{{{}}} \mid {}\right]", "{{{0}}}^{{-}} = {0}")


class Kernel(Node):
    """Tian's Q[D]."""

    def _sympystr(self, printer: Any) -> str:
        return f"Q[{listed(printer, self.args)}]"

    _latex = _sympystr


class Separation(Node):
    def __new__(cls, *sides: Iterable[sympy.Expr]) -> Any:
        """The two ends, and what is given."""
        return super().__new__(cls, *map(variables, sides))

    def _written(self, printer: Any, sign: str, bar: str) -> str:
        left, right, given = (listed(printer, side) for side in self.args)
        return f"{left} {sign} {right}" + (f" {bar} {given}" if given else "")

    def _sympystr(self, printer: Any) -> str:
        return self._written(printer, "_||_", "|")

    def _latex(self, printer: Any) -> str:
        return self._written(printer, r"\perp\!\!\!\perp", r"\mid")


class Line(NamedTuple):
    left: sympy.Expr | None
    """None goes on from the line before."""
    right: sympy.Expr
    reason: str
    separation: Separation | None = None
    along: str | None = None
    """The paths that the separation speaks of, unless it is all of them."""
    steps: tuple[sympy.Expr, sympy.Expr] | None = None
    """The first and last decision that it is for."""


class Derivation(NamedTuple):
    lines: list[Line]
    shortest: int = 1
    """At a shorter horizon the first and last steps overlap, and the lines would differ."""


def derivation(query: PolicyQuery, answer: Formula) -> Derivation:
    (*lines, last), shortest = _derivation(query, answer)
    return Derivation(
        [*lines, last._replace(reason=last.reason + _UNDER_WAY * query.ends + _LOAN * query.loses)], shortest
    )


def _derivation(query: PolicyQuery, answer: Formula) -> Derivation:
    if answer.by == "logs":
        return Derivation([Line(_VALUE, answer.expr, "consistency: `null` is the policy that made the logs")])
    if query.reads_natural:
        laws = "each district's Q" if answer.by == "id" else "by `check natural`, each P"
        return Derivation([Line(_VALUE, answer.expr, f"the chain rule in the d-SWIG; {laws} is as in the logs")])
    if answer.by == "id" and not answer.front_door:
        return Derivation(list(_by_districts(query, answer)))
    problem = query.beside(answer.state) if answer.state else query.problem
    if answer.front_door:
        return _by_kernels(problem, query, answer)
    if answer.fills_in or not query.sets_everything:
        stretches, shortest = _stretches(StepWriter(problem, query), _transition)
        chain_rule = Line(_VALUE, answer.expr, "the chain rule, with g for what is set")
        return Derivation([*_stable_laws(stretches), chain_rule], shortest)
    proof = _Theorem(problem, query, is_sharp=answer.by != "theorem")
    stretches, shortest = _stretches(proof.value, proof.shape)
    whole = answer.expr if answer.form == "sum" else ValueFormula(problem, query).build()
    reason = "Theorem 7, for each reward in turn: each decision's equation goes into the one before"
    return Derivation([*proof.lines(stretches), Line(_VALUE, whole, reason)], shortest)


def _stretches(notation: StepWriter, shape: Callable[[Process, int], Shape]) -> tuple[list[Stretch], int]:
    """With the horizon from which on they hold."""
    problem, horizon = notation.problem, notation.problem.template.horizon
    if not is_written_out(problem):
        series = Series(problem, shape)
        if not (horizon and is_special(series, horizon)):
            special = [] if horizon else [n for n in range(1, 2 * series.margin) if is_special(series, n)]
            stretches = [each for each in stretches_of(notation, series) if each.last - each.first != -1]
            return stretches, max(special, default=0) + 1
    assert horizon
    return each_step(notation, shape, horizon), 1


def _forgotten(process: Process, t: int) -> list[int]:
    timeline = process.timeline
    return list(filter(process.forgotten(t), timeline.vertices(timeline.first_named)))


class _Theorem:
    def __init__(self, problem: Problem, query: PolicyQuery, is_sharp: bool) -> None:
        self.value = ValueFormula(problem, query)
        self.is_sharp = is_sharp
        self.discount = exact(problem.template.model.discount)

    def lines(self, stretches: Sequence[Stretch]) -> Iterator[Line]:
        value = self.value
        process = stretches[0].process
        state, actions, read = value.numbered(Shape([process.state(1), process.actions(1), value.read(process, 1)]))
        first = Moment(process.horizon, 1, sympy.S.One)
        opening = value.attrition.transition(first.moved(-1), state, [])
        start = value.policy(actions, read) * Mean(1, 1, [*actions, *state, *self._alive(first)])
        reason = "Assumption 4: nothing before the first decision depends on g"
        over = outcomes_of([opening]) if value.query.endings else state
        yield Line(_VALUE, Marginal(opening * start, [*over, *actions]), reason)
        for stretch in stretches:
            yield from (line._replace(steps=(stretch.first, stretch.last)) for line in self._decision(stretch))

    def shape(self, process: Process, t: int) -> Shape:
        value = self.value
        state = process.state(t)
        is_last = t == process.horizon
        dropped = process.state(t - 1).union(process.actions(t - 1)) - state
        later = filter(process.news_between(t + 1, process.horizon + 1), process.timeline.vertices())
        now = state, process.actions(t), dropped, process.news(t + 1), _forgotten(process, t), list(later)
        paid, arriving = new_in_reward(process, t), new_in_state(process, t)
        laws = paid, value.reward_causes(process, t), arriving, value.state_causes(process, t)
        following = process.actions(t + 1), value.read(process, t + 1), arriving | state
        detail = value.reward_detail(process, t), value.attrition.detail(process.horizon, t), is_last
        return Shape([*now, *laws, *([(), (), ()] if is_last else following)], detail)

    def _alive(self, at: Moment) -> list[sympy.Expr]:
        """A mean under g is of a world in which nobody is lost, so only survival is given."""
        return self.value.attrition.under_way(at)[: self.value.query.ends]

    def _decision(self, stretch: Stretch) -> Iterator[Line]:
        value, t, process, sample = self.value, stretch.t, stretch.process, stretch.sample
        state, actions, dropped, news, forgotten, later = stretch.groups[:6]
        paid, reward_causes, arriving, state_causes, next_actions, next_read, seen = stretch.groups[6:]
        at, attrition = stretch.moment, value.attrition
        known, alive = [*actions, *state], self._alive(at)
        ending = [nodes.at(value.query.events.ended, t + 1)] if alive and not stretch.is_last else []

        def split(for_reward: list[sympy.Expr], for_state: list[sympy.Expr]) -> sympy.Expr:
            outcome = attrition.outcome(at, paid, for_reward)
            now = mean_over(outcome, value.reward(process, sample, t, paid))
            if stretch.is_last:
                return now
            onward = attrition.transition(at, arriving, for_state)
            later = Mean(t + 1, t + 1, [*next_actions, *actions, *seen, *self._alive(at.moved(1))])
            rest = onward * value.policy(next_actions, next_read) * later
            return now + self.discount * Marginal(rest, [*outcomes_of([onward]), *next_actions])

        left: sympy.Expr | None = Mean(t, t, [*known, *dropped, *alive])
        if variables(dropped):
            reason = "Lemma 6, from " + ("the sharp form of Assumption 2" if self.is_sharp else "Assumption 2")
            along = "paths that avoid this decision" if self.is_sharp else None
            yield Line(
                left,
                Mean(t, t, [*known, *alive]),
                reason,
                _separation([*news, *ending], forgotten, [*state, *alive]),
                along,
            )
            left = None
        if self.is_sharp:
            reason = "Lemma 5, from Assumption 3*, and positivity (Assumption 5)"
            along = "back-door paths, once g takes the later decisions"
        else:
            reason = "Lemma 5, from Assumption 3 by Proposition 4, and positivity (Assumption 5)"
            along = "back-door paths"
        if actions:
            yield Line(
                left,
                Mean(t, t, [*known, *alive], actions),
                reason,
                _separation(actions, [*later, *ending], [*state, *alive]),
                along,
            )
            left = None
        yield Line(left, Mean(t + 1, t, [*known, *alive]), "Assumption 4: dynamic consistency")
        reason = "Assumption 1: the reward and the next state read only this state, the action and the news"
        reason += _LOAN * value.query.loses
        yield Line(None, split(known, known), reason)
        reason = "Proposition 2: a law needs no variable that is separated from its outcomes"
        for_reward = known
        if separation := _needless(paid, known, reward_causes):
            for_reward = reward_causes[::-1]
            yield Line(None, split(for_reward, known), reason, separation)
        if separation := _needless(arriving, known, state_causes):
            yield Line(None, split(for_reward, state_causes[::-1]), reason, separation)


def _separation(left: list[sympy.Expr], right: list[sympy.Expr], given: list[sympy.Expr]) -> Separation | None:
    return Separation(left, right, given) if variables(left) and variables(right) else None


def _needless(outcomes: list[sympy.Expr], known: list[sympy.Expr], kept: list[sympy.Expr]) -> Separation | None:
    known, kept = (list(variables(side, expand=True)) for side in (known, kept))
    return _separation(outcomes, [member for member in known if member not in kept], kept)


class _UnderPolicy(nodes.Conditional):
    letter = "P_g"
    tex_letter = "P_{g}"


class _UnderAction(nodes.Conditional):
    letter = "P_do"
    tex_letter = r"P_{\mathrm{do}}"


def _transition(process: Process, t: int) -> Shape:
    return Shape([process.state(t), process.actions(t), process.news(t + 1), _forgotten(process, t)])


def _stable_laws(stretches: Sequence[Stretch]) -> Iterator[Line]:
    """Where `null` takes some decisions, each law that g does not set is the same as in the logs."""
    along = "all paths, with `switch` as a parent of each action that g sets"
    for stretch in stretches:
        state, actions, news, forgotten = stretch.groups
        known, steps = [*actions, *state], (stretch.first, stretch.last)
        reason = "stability: neither this law nor that of an action left alone depends on the rest, or on who decides"
        if variables(news):
            separation = Separation(news, [*forgotten, sympy.Symbol("switch")], known)
            yield Line(
                _UnderPolicy(news, [*known, *forgotten]), Probability(news, known), reason, separation, along, steps
            )


def _by_kernels(problem: Problem, query: PolicyQuery, answer: Formula) -> Derivation:
    behind = copy(query)
    behind.front_door = door = answer.front_door
    assert door
    value = ValueFormula(problem, behind)

    def shape(process: Process, t: int) -> Shape:
        step = door.at(process, t)
        districts = step.confounded, set(step.variables) - step.confounded
        return Shape([*_transition(process, t).groups, *districts], value.attrition.detail(process.horizon, t))

    stretches, shortest = _stretches(value, shape)
    lines = []
    for stretch in stretches:
        state, actions, news, forgotten, confounded, others = stretch.groups
        known, steps = [*actions, *state], (stretch.first, stretch.last)
        if not variables(news):
            continue
        reason = "`check transient`: the news depends on no earlier decision, so only this one need be set"
        along = "all paths of the split graph, as from the earlier natural actions"
        left, right = _UnderPolicy(news, [*known, *forgotten]), _UnderAction(news, known)
        lines.append(Line(left, right, reason, _separation(news, forgotten, known), along, steps))
        reason = "the ID algorithm on one step: no child of the action lies in its district"
        separation = _separation([*actions, *confounded], others, state)
        kernel = value.attrition.transition(stretch.moment, news, known)
        lines.append(Line(None, kernel, reason, separation, "paths through hidden causes", steps))
    whole = answer.expr if answer.form == "sum" else value.build()
    return Derivation([*lines, Line(_VALUE, whole, "the chain rule, with g for each action")], shortest)


def _by_districts(query: PolicyQuery, answer: Formula) -> Iterator[Line]:
    assert answer.scope
    with limited() as budget:
        regime = query.regime(answer.scope, budget)
        reason = "the ID algorithm: the law of this district, with all else set, has no hedge"
        for district, kernel in regime.kernels():
            yield Line(Kernel(*write_names(regime.diagram, district)), write(regime.diagram, kernel, district), reason)
    reason = "Tian's factorization: under g, the law of each reward's ancestors is g times the Q of their districts"
    yield Line(_VALUE, answer.expr, reason)
