"""Compares formulas with the truth of random binary models that fit the graph.

The truth comes from the model itself, with the tables of what is set replaced. No formula takes part in it.
"""

from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Final

import numpy as np
import sympy

from ..criteria.process import Process
from ..criteria.separation import Moment
from ..model.endings import Ending, EndingCondition, options
from ..model.expressions import Expression, Number, Operation, Table, terms_in
from ..model.marks import marks
from ..model.mechanisms import with_params
from ..model.terms import Vertex
from ..model.timeline import Timeline
from ..progress import Progress
from ..walks.graph import reachable
from ..walks.search import Budget
from . import nodes
from .answers import Form, Formula, Refutation, horizons_to_write
from .computing.distributions import Network
from .computing.evaluation import CELLS_A_UNIT_KEPT, FormulaEvaluator, filled, limited
from .computing.events import with_events
from .computing.factors import Factor, TooLarge, added, checked_shape, multiplied, summed_out
from .deciding.gaps import rule_for
from .deciding.policies import PolicyQuery
from .formulas.arithmetic import to_sympy
from .formulas.influence import Where
from .interventions import Intervention
from .ladder import identify

MODELS: Final = 20
"""At each horizon. Fewer are drawn of a graph that needs large tables."""
WORK: Final = 400_000
"""In the units of an evaluation: some seconds."""
LONGEST: Final = 6
"""A longer declared horizon gives way to short ones, unless its steps are numbered."""
_FREE_TREATMENTS: Final = 6
_MOMENTS: Final = 4
_VARYING: Final = 16
"""The vertices that vary in a model that is too wide for all of them to."""
_LOGS, POLICY, _HIDDEN, _GAPS = range(4)
_TILT: Final = 2e-4
_STENCIL: Final = {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12}
"""The weights of a derivative from four points, whose error is of the order of the fourth power of their spacing."""


@dataclass
class Verification:
    by: str
    horizons: tuple[int, ...]
    errors: list[float] = field(default_factory=list)
    naive_errors: list[float] = field(default_factory=list)
    varying: int | None = None
    """How many variables vary in each model, unless all do."""
    form: Form = "sum"
    fills_in: bool = False
    """Whether the random tables lack rows."""


def verify(subject: PolicyQuery | Intervention, progress: Progress, form: Form = "sum") -> Verification:
    if isinstance(subject, Intervention):
        with limited(WORK) as budget:
            return _verify_effect(subject, budget, progress)
    with suppress(TooLarge), limited(WORK) as budget:
        return _verify_value(subject, form, budget, progress, is_narrowed=False)
    with limited(WORK) as budget:
        return _verify_value(subject, form, budget, progress, is_narrowed=True)


class RandomModel:
    """Each bidirected edge is a hidden cause of its own. Chances are drawn towards 0 and 1, for strong effects."""

    def __init__(
        self,
        timeline: Timeline,
        seed: int,
        budget: Budget,
        constants: Container[str] = (),
        defined: Container[int] = (),
    ) -> None:
        """The vertices that are `defined` are random functions of their parents."""
        self.defined = defined
        self.timeline = timeline
        self.seed = seed
        self.budget = budget
        self.constants = constants
        self.law = cache(self._own_law)
        self._tilt = 0.0

    def tilted(self, by: float) -> "RandomModel":
        """The model a little way along one random direction, in which every chance moves."""
        model = RandomModel(self.timeline, self.seed, self.budget, self.constants, self.defined)
        model._tilt = by
        return model

    def network(self, replaced: Mapping[Vertex, Factor]) -> Network:
        return Network(lambda variable: replaced.get(variable) or self.law(variable), self._domain)

    def vertices(self, numbers: Iterable[int]) -> list[Vertex]:
        return [*map(self.timeline.template.vertex, sorted(numbers))]

    def draw(self, variable: Hashable, parents: Sequence[Hashable], *stream: int) -> Factor:
        if self.is_constant(variable):
            return Factor((variable,), np.ones(1))
        parents = [parent for parent in parents if not self.is_constant(parent)]
        shape = checked_shape([2] * len(parents))
        self.budget.spend(2 * 2 ** len(parents) // CELLS_A_UNIT_KEPT)
        random = np.random.default_rng([self.seed, *(n % 2**64 for n in stream)])
        chance = 0.02 + 0.96 * random.beta(0.5, 0.5, shape)
        if self._tilt:
            chance += self._tilt * random.uniform(-1, 1, shape)
        return Factor((variable, *parents), np.stack([1 - chance, chance]))

    def with_gaps(self, table: Factor, action: int) -> Factor:
        """The law of an action as `draw` gives it, less about half of its rows."""
        is_listed = np.random.default_rng([self.seed, _GAPS, action]).random(table.array.shape[1:]) < 0.5
        return Factor(table.axes, table.array * is_listed)

    def is_constant(self, variable: Hashable) -> bool:
        return isinstance(variable, Vertex) and variable.name in self.constants

    def _domain(self, variable: Hashable) -> tuple[int, ...]:
        return (1,) if self.is_constant(variable) else (0, 1)

    def _own_law(self, variable: Vertex | frozenset[int]) -> Factor:
        if isinstance(variable, frozenset):
            return self.draw(variable, (), _HIDDEN, *sorted(variable))
        timeline = self.timeline
        vertex = timeline.template.number(variable)  # A natural half has the law that its action has in the logs.
        hidden = [frozenset([vertex, other]) for other in sorted(set(timeline.neighbours(vertex, "<->")))]
        parents: list[Hashable] = [*self.vertices({*timeline.neighbours(vertex, "<-")}), *hidden]
        if vertex not in self.defined:
            return self.draw(variable, parents, _LOGS, vertex)
        law = RandomModel(timeline, self.seed, self.budget, self.constants).draw(variable, parents, _LOGS, vertex)
        return Factor(law.axes, law.array.round())


def _seeds(stage: int, stages: int, budget: Budget, progress: Progress) -> Iterator[int]:
    """At least one, and more while the work left allows. Half of it is kept for the stages to come."""
    reserve = budget.left / 2 if stage + 1 < stages else 0
    for seed in range(stage * MODELS, (stage + 1) * MODELS):
        progress("verifying on random models", seed / (stages * MODELS))
        before = budget.left
        yield seed
        if budget.left - (before - budget.left) <= reserve:
            return


def _constants(query: PolicyQuery, horizon: int, varying: int, seed: int) -> set[str]:
    """A model in which some variables never vary still fits the graph. The reward's causes are the last to go."""
    template = query.template
    process = query.problem.at(horizon)
    timeline = process.timeline
    random = np.random.default_rng(seed)
    paid = {vertex for k in range(1, horizon + 1) for vertex in process.payments.reads(k)}
    causes = set(map(template.variable_of, reachable(paid, lambda v: timeline.neighbours(v, "<-"))))
    needed = set(map(template.variable_of, paid)) if query.problem.reward else set()
    others = [v for v in random.permutation(len(template.names)).tolist() if v not in template.actions]
    others.sort(key=lambda variable: (variable not in needed, variable not in causes))
    read = {term.name for ending in query.endings for term in terms_in(ending.condition or Number(0))}
    return {template.names[variable] for variable in others[varying - len(template.actions) :]} - read


def on_binary_values(query: PolicyQuery) -> PolicyQuery:
    """With a reward and losses that say something where every variable is 0 or 1."""
    template, model = query.declared, query.declared.model
    if model.reward:
        template = template.with_reward(_polynomial(with_params(model.reward, model.params)))
    return PolicyQuery(template, query.subject, [_on_flags(ending, query) for ending in query.endings])


def _verify_value(
    query: PolicyQuery, form: Form, budget: Budget, progress: Progress, is_narrowed: bool
) -> Verification:
    extent, declared = query.problem.extent, query.template.horizon
    query = on_binary_values(query)
    answer = identify(query, form)
    if declared and declared <= max(LONGEST, *horizons_to_write(extent)):
        horizons = {declared}
    else:
        # The shortest horizon at which anything goes wrong must be among them.
        faults = [answer.horizon if isinstance(answer, Refutation) else None, answer.failed and answer.failed.fails_at]
        horizons = {*horizons_to_write(extent)[-1 if declared else 0 :], *(n for n in faults if n and n != declared)}
    trial = Verification(answer.by if isinstance(answer, Formula) else "id", tuple(sorted(horizons)))
    if isinstance(answer, Formula):
        trial.fills_in = answer.fills_in
        trial.form = answer.form
    is_naive = isinstance(answer, Refutation) or (query.policy is None and answer.failed is not None)
    if is_narrowed:
        steps = max(horizons) + 2 - query.problem.at(max(horizons)).timeline.first_named
        trial.varying = max(len(query.template.actions) + 1, _VARYING // steps)
    for stage, horizon in enumerate(reversed(trial.horizons)):
        process = query.problem.at(horizon)
        own = answer
        if isinstance(answer, Formula) and not answer.covers(horizon):
            own = identify(query.with_horizon(horizon), form)
        formula = own.expr.replace(nodes.AnyReward, _parity) if isinstance(own, Formula) else None
        # The ID algorithm knows no definitions, and needs every value to be possible.
        defined = query.template.defined if isinstance(own, Formula) and own.by != "id" else None
        for seed in _seeds(stage, len(horizons), budget, progress):
            constants = _constants(query, horizon, trial.varying, seed) if trial.varying else ()
            model = RandomModel(process.timeline, seed, budget, constants, defined or ())
            world = World(query, process, model, trial.fills_in)
            truth = world.truth()
            if formula is not None and trial.form == "influence":
                trial.errors.append(world.influence_error(formula.xreplace({nodes.T: sympy.Integer(horizon)})))
            elif formula is not None:
                trial.errors.append(abs(float(world.logs.value(formula, {nodes.T: horizon}, {}).array) - truth))
            if is_naive:
                trial.naive_errors.append(abs(world.naive() - truth))
    return trial


class World:
    """A random model, and a random policy that reads what the query's does."""

    def __init__(self, query: PolicyQuery, process: Process, model: RandomModel, has_gaps: bool) -> None:
        self.query = query
        self.process = process
        self.model = model
        self.budget = model.budget
        self.vertex = query.template.vertex
        self.policy = {
            self.vertex(action): model.draw(self.vertex(action), model.vertices(read), POLICY, action)
            for action, (_, read) in query.choices(process).items()
        }
        read = {vertex for _, own in query.choices(process).values() for vertex in own}
        actions = (vertex for vertex in read if process.timeline.is_action(query.template.whole(vertex)))
        self.remembered = model.vertices(actions) if query.reads_natural else []
        """The actions and natural values that the policy reads, whether or not its state holds them."""
        written = dict(self.policy)
        for action in (a for t in range(1, process.horizon + 1) for a in process.actions(t)) if has_gaps else ():
            vertex = self.vertex(action)
            rule = rule_for(query, process, action)
            if rule is None:
                written[vertex] = Factor((vertex,), np.zeros(2))
            elif isinstance(rule.expression, Table):
                written[vertex] = model.with_gaps(written[vertex], action)
                self.policy[vertex] = filled(written[vertex], vertex, partial(model.law, vertex), self.budget)
        timeline, names = process.timeline, marks(query.declared, query.endings)
        marked = (v for v in model.vertices(timeline.vertices(timeline.first) if names else ()) if v.name in names)
        self.in_view = {vertex: Factor((vertex,), np.array([1.0, 0.0])) for vertex in marked}
        # Nobody in the logs of a running process was lost before they begin.
        before = {vertex: law for vertex, law in self.in_view.items() if timeline.template.number(vertex) < 0}
        logged = with_events(model.network(before), query, process.horizon, self.budget)
        self.logs = FormulaEvaluator(logged, self.budget, lambda action, _: written[action])

    def truth(self) -> float:
        """With nobody lost."""
        query, timeline = self.query, self.process.timeline
        acted = FormulaEvaluator(self.model.network(self.policy | self.in_view), self.budget)
        judge = next((EndingCondition(each, timeline) for each in query.endings if each.kind == "terminal"), None)
        goes_on, value = sympy.S.One, 0.0
        for k in range(1, self.process.horizon + 1):
            if judge and (ends := judge.after(k - 1)):
                goes_on *= self._written(Operation("not", (ends,)), k - 1 + judge.shift)
            value += float(acted.value(nodes.Expectation(goes_on * self._reward(k)), {}, {}).array)
        return value

    def influence_error(self, influence: Where) -> float:
        """An influence function has mean 0, and as the model is tilted its mean changes as fast as the true value."""
        self.logs.solve(influence, {})
        terms = [self.logs.value(term, {}, {}) for term in sympy.Add.make_args(influence.start.doit())]

        def mean(model: RandomModel) -> float:
            logs = FormulaEvaluator(model.network({}), self.budget)
            axes: list[Any] = [term.axes for term in terms]
            weighted = (
                multiplied([term, logs.law(own, [])], self.budget) for term, own in zip(terms, axes, strict=True)
            )
            return sum(float(each.array.sum()) for each in weighted)

        slopes_differ = 0.0
        for steps, weight in _STENCIL.items():
            world = copy(self)
            world.model = self.model.tilted(steps * _TILT)
            slopes_differ += weight * (mean(world.model) - world.truth()) / _TILT
        return max(abs(mean(self.model)), abs(slopes_differ))

    def naive(self) -> float:
        """What one gets by taking the state for that of a Markov decision process, with transitions from the logs."""
        process = self.process
        logs = self.logs
        budget = self.budget
        vertices = self.model.vertices
        ended, lost = [self.query.events.ended] * self.query.ends, [self.query.events.lost] * self.query.loses

        def law(outcomes: list[Vertex], given: list[Vertex], t: int, after: int = 0, goes_on: bool = False) -> Factor:
            """Among the episodes that reach decision t, and are still in view so many decisions `after` it."""
            logged = [*(Vertex(name, t) for name in ended if t), *(Vertex(name, t + after) for name in lost)]
            survival = [Vertex(name, t + 1) for name in ended if goes_on]
            return logs.law([*outcomes, *survival], [*given, *logged]).at(dict.fromkeys([*logged, *survival], 0))

        reached = [law(vertices(process.state(1)), [], 0, after=1, goes_on=True)]
        value = 0.0
        for t in range(1, process.horizon + 1):
            state, actions = vertices(process.state(t)), vertices(process.actions(t))
            reached += [self.policy[action] for action in actions if action in self.policy]
            natural = [vertex for vertex in self.remembered if vertex.is_natural and vertex.whole in actions]
            reached.append(law([*natural, *(action for action in actions if action not in self.policy)], state, t))
            known = [*state, *actions]
            following = vertices(process.state(t + 1))
            paid = [vertex for vertex in vertices(process.payments.reads(t)) if vertex not in known]
            earned = [*reached, law(paid, known, t, after=1), logs.value(self._reward(t), {}, {})]
            value += float(
                multiplied(summed_out(earned, [*dict.fromkeys(known + paid + self.remembered)], budget), budget).array
            )
            news = [vertex for vertex in following if vertex not in known + self.remembered]
            reached.append(law(news, known, t, after=1, goes_on=True))
            reached = summed_out(reached, [v for v in known if v not in following + self.remembered], budget)
        return value

    def _reward(self, k: int) -> sympy.Expr:
        payments, reward = self.process.payments, sympy.S.Zero
        if not payments.reward:
            reward = _parity(*self._variables(payments.reads(k))) if payments.reads(k) else reward
        elif payment := payments.after(k):
            reward = self._written(*payment)
        return reward * self.process.timeline.template.model.discount ** (k - 1)

    def _written(self, expression: Expression, t: int) -> sympy.Expr:
        select = self.process.timeline.select
        return to_sympy(expression, lambda term: sympy.Add(*self._variables(select(term, t))), sympy.Integer(t))

    def _variables(self, numbers: Iterable[int]) -> list[sympy.Expr]:
        has_past = self.process.timeline.template.has_past
        return [nodes.at(name, step, has_past=has_past(name)) for name, step, _ in self.model.vertices(numbers)]


def _parity(*variables: sympy.Expr) -> sympy.Expr:
    """Stands in for an arbitrary reward. Its mean depends on the joint law, and on no margin alone."""
    return sympy.Mul(*(2 * variable - 1 for variable in variables))


def _on_flags(ending: Ending, query: PolicyQuery) -> Ending:
    """A `censored` condition with the same marks, which is sure to leave some in view where all values are 0 or 1."""
    if ending.kind != "censored":
        return ending
    names, params = marks(query.declared, [ending]), query.declared.model.params

    def flagged(option: Expression) -> Expression:
        terms = tuple(dict.fromkeys(terms_in(option)))
        return terms[0] if len(terms) == 1 and terms[0].name in names else Operation("*", terms or (Number(0),))

    parts = (with_params(each.condition or Number(0), params) for each in ending.declared)
    flags = tuple(Operation("or", (*map(flagged, options(part)), Number(0))) for part in parts)
    return Ending(ending.kind, Operation("or", flags), flags)


def _polynomial(reward: Expression) -> Expression:
    """`Y > 5` or `log(Y)` says nothing on 0 and 1, so each such part gives way to the product of what it reads."""
    if not (isinstance(reward, Operation) and (terms := terms_in(reward))):
        return reward
    if reward.operator in ("+", "-", "*"):
        return replace(reward, operands=tuple(map(_polynomial, reward.operands)))
    factors = tuple(dict.fromkeys(terms))
    return Operation("*", factors, reward.place) if factors[1:] else factors[0]


def _verify_effect(effect: Intervention, budget: Budget, progress: Progress) -> Verification:
    template, extent = effect.template, effect.sides.extent
    answer = effect.identify()
    if template.horizon and template.horizon > (short := max(LONGEST, extent.head)):
        shorter = Intervention(template.at_horizon(short), *effect.terms)
        if type(own := shorter.identify()) is type(answer):
            effect, answer = shorter, own
    if isinstance(answer, Refutation):
        moments = [Moment(answer.horizon, answer.t or 1)]
    elif answer.t is not None:
        moments = [Moment(answer.scope or 1, answer.t)]
    else:
        moments = [at for at in effect.moments() if answer.covers(at.horizon) and effect.has_every_term(at)]
        moments = moments[:_MOMENTS] or effect.moments()[:1]
    trial = Verification(
        answer.by if isinstance(answer, Formula) else "id", tuple(sorted({at.horizon for at in moments}))
    )
    for stage, moment in enumerate(moments):
        for seed in _seeds(stage, len(moments), budget, progress):
            model = RandomModel(effect.sides.timeline(moment.horizon), seed, budget)
            outcomes, treated, given = map(model.vertices, effect.sets(*moment))
            # A table over all the treatments would be too large, so most are held at a value drawn for each model.
            free, held = treated[-_FREE_TREATMENTS:], treated[:-_FREE_TREATMENTS]
            fixed = dict(zip(held, np.random.default_rng(seed).integers(2, size=len(held)).tolist(), strict=True))
            setting = {v: Factor((v,), np.eye(2)[fixed[v]] if v in fixed else np.full(2, 0.5)) for v in treated}
            truth = FormulaEvaluator(model.network(setting), budget).law(outcomes, free + given)
            logs = FormulaEvaluator(model.network({}), budget)
            if isinstance(answer, Formula):
                value = logs.value(answer.expr, {nodes.T: moment.horizon, nodes.t: moment.t}, fixed)
                trial.errors.append(_gap(value, truth, budget))
            else:
                trial.naive_errors.append(_gap(logs.law(outcomes, treated + given).at(fixed), truth, budget))
    return trial


def _gap(value: Factor, truth: Factor, budget: Budget) -> float:
    return float(np.abs(added([value, Factor(truth.axes, -truth.array)], budget).array).max())
