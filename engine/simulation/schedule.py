"""What is drawn and paid at each decision. Stage k is decision k with all that is first known after it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Final, NamedTuple

from ..criteria.process import Problem
from ..errors import Error, Place
from ..expressions.compiling import CompiledExpression
from ..expressions.vocabulary import Vocabulary
from ..model.endings import Ending
from ..model.expressions import Expression, Number, Operation, Table, Time, terms_in
from ..model.extent import Extent
from ..model.marks import marks, read_in_view
from ..model.mechanisms import Policy, closes_a_cycle, with_params
from ..model.order import Order
from ..model.readers import allowed_at_decision, allowed_state, natural_extent, state_of
from ..model.reward import Payments, Reward
from ..model.template import Template
from ..model.terms import Term
from ..model.unrolling import unroll
from ..policies.rules import RuleBook, Rules, leniently, listing, or_else
from ..walks.graph import reachable
from .clocks import Clocks

MAX_SIMULATED_HORIZON: Final = 1_000_000


class Slot(NamedTuple):
    """A vertex as one stage sees it: `step` counts from the stage, unless something names the vertex by number."""

    name: str
    step: int
    is_fixed: bool

    def moved(self, stages: int) -> "Slot":
        """As seen from so many stages later."""
        return self if self.is_fixed else Slot(self.name, self.step - stages, False)

    @property
    def variable(self) -> str:
        """Its name in the model, which an action shares with its natural value."""
        return self.name.removesuffix("\n")

    @property
    def natural(self) -> "Slot":
        """Where an action's natural value is kept, if the policy sets the action and reads that."""
        return self._replace(name=_natural_name(self.name))


def _natural_name(action: str) -> str:
    return f"{action}\n"


# Whether `terminal`, or `censored`, holds after a decision. No variable's name has a line end in it.
OVER: Final = Slot("\nterminal", 0, True)
LOST: Final = Slot("\ncensored", 0, True)


class Clock(NamedTuple):
    """A bare `t`, which is the stage plus `step`."""

    step: int


class Task(NamedTuple):
    target: Slot | None
    """None for a payment."""
    formula: CompiledExpression
    inputs: tuple[Slot | Clock | None, ...]
    """None is a vertex that does not exist, and reads as 0."""

    @property
    def reads(self) -> set[Slot]:
        return {slot for slot in self.inputs if isinstance(slot, Slot)}


class Program(NamedTuple):
    tasks: tuple[Task, ...]
    """Each comes after those that it reads. The payment and the endings come last, and `OVER` last of all."""
    watched: tuple[Slot, ...]

    @property
    def can_end(self) -> bool:
        return bool(self.tasks) and self.tasks[-1].target == OVER

    @property
    def is_timed(self) -> bool:
        return any(isinstance(source, Clock) for task in self.tasks for source in task.inputs)


class Run(NamedTuple):
    stage: Program
    steps: range


class Watch(NamedTuple):
    """Vertices whose joint law is wanted at each decision. They look alike between the steps in `breaks`."""

    vertices: Callable[[int], Sequence[int]]
    breaks: Iterable[int]
    terms: Iterable[Term]


class Schedule:
    """A model under a policy, as runs of equal stages from 0 to T.

    A mark of loss is drawn, so that logs can stop at it, but all else reads its value in view. So totals are those of a
    world in which nobody is lost, and what logs show is unchanged.
    """

    def __init__(
        self, template: Template, policy: Policy, watch: Watch | None = None, endings: Iterable[Ending] = ()
    ) -> None:
        self.horizon = horizon_to_run(template)
        _refuse_bidirected(template)
        self.order = Order(unroll(template, self.horizon), endings)
        self.template = template = self.order.paying_at_endings()
        self.policy = policy
        self.timeline = self.order.timeline
        model = template.model
        reward = Reward(template, model.reward) if model.reward else None
        self.payments = Payments(self.timeline, reward)
        extent = template.extent | (reward.extent if reward else Extent()) | checked_extent(template, policy)
        extent |= self.order.extent
        self.conditions = {OVER if each.kind == "terminal" else LOST: each for each in self.order.conditions}
        self.marks = marks(template, self.order.endings)
        rules = [*model.mechanisms, *policy.rules]
        earnings = [with_params(model.reward, model.params)] if model.reward else []
        shifts = [0, 1, reward.shift if reward else 0]
        for condition in self.order.conditions:
            earnings.append(condition.condition)
            shifts.append(condition.shift)
        self._allowed = allowed_at_decision(template) if policy.rules else None
        if self._allowed:
            extent |= Problem(template, allowed_state(template)).extent
            earnings.append(self._allowed)
        self.vocabulary = Vocabulary.inferred(rules, earnings)
        self._mechanisms = RuleBook(model.mechanisms, self.horizon)
        self._rules = Rules(policy, template, self.horizon)
        self._read_naturally = {term.name for term in policy.natural_terms}
        self.columns = template.numbers | {_natural_name(a): template.numbers[a] for a in sorted(self._read_naturally)}
        """The name of each slot that holds values, with its variable."""

        self.expressions = expressions = [*(rule.expression for rule in rules), *earnings]
        terms = {term for expression in expressions for term in terms_in(expression)} | set(
            watch.terms if watch else ()
        )
        self._fixed = {v for term in terms if term.index and not term.moves for v in self.timeline.select(term)}
        self.baseline = set(filter(self._is_baseline, range(len(template.names)))) if template.is_running else set()
        """What a running process drew before all its steps."""
        self._clocks: dict[tuple[Expression, str], Clocks] = {}
        self._rule_clocks: dict[tuple[int, int], Clocks] = {}
        self._formulas: dict[tuple[object, ...], CompiledExpression] = {}
        self._watch = watch
        self._last_t = self.horizon + max(shifts)

        breaks = {0, *extent.special_steps(self.horizon), *(watch.breaks if watch else ())}
        for expression in dict.fromkeys(expressions):
            flips = self._clocks_in(expression).flips()
            breaks.update(t - offset for t in flips for offset in shifts)
        self.runs: list[Run] = []
        for first, stop in pairwise([*sorted(k for k in breaks if 0 <= k <= self.horizon), self.horizon + 1]):
            stage = self._stage(first)
            if self.runs and self.runs[-1].stage == stage:
                first = self.runs.pop().steps.start
            self.runs.append(Run(stage, range(first, stop)))

    def _is_baseline(self, variable: int) -> bool:
        template, timeline = self.template, self.timeline
        if template.is_indexed(variable) or variable in timeline.settled:
            return False
        ancestors = reachable([variable], lambda vertex: timeline.neighbours(vertex, "<-"))
        return all(template.step_of(vertex) is None for vertex in ancestors)

    def _stage(self, k: int) -> Program:
        timeline = self.timeline
        steps = range(max(1, k), k + 2)
        variables = (variable for variable in range(len(self.template.names)) if variable not in self.baseline)
        candidates = (vertex for variable in variables for vertex in timeline.copies(variable, steps))
        drawn = [task for v in candidates if timeline.known(v) == k + 1 for task in self._draws(v, k)]
        # By name, so that the order in which mechanisms were written does not change what a seed gives.
        tasks = {task.target: task for task in sorted(drawn, key=lambda task: task.target or ())}
        parents = {target: [slot for slot in task.inputs if slot and slot in tasks] for target, task in tasks.items()}
        try:
            ordered = [tasks[target] for target in TopologicalSorter(parents).static_order()]
        except CycleError as cycle:
            raise closes_a_cycle(self.policy, [slot.variable for slot in cycle.args[1]]) from None
        for check in self._allow_checks(k):
            ordered.append(self._task(None, self._clocks_in(check, "allow"), self._rules.label, k, k))
        if self.payments.reward and (payment := self.payments.after(k)):
            ordered.append(self._task(None, self._clocks_in(payment.expression), "the reward", payment.t, k))
        for slot, condition in self.conditions.items():
            if holds := condition.after(k):
                test = self._clocks_in(Operation("!=", (holds, Number(0))), condition.kind)
                ordered.append(self._task(slot, test, f"`{condition.kind}`", k + condition.shift, k))
        watched = self._watch.vertices(k) if self._watch and k else ()
        return Program(tuple(ordered), tuple(self._slot(vertex, k) for vertex in watched))

    def _allow_checks(self, k: int) -> Iterator[Expression]:
        """Payments of 0, which are a fault where an action that the policy sets breaks `allow`."""
        if not (self._allowed and k):
            return
        allowed, timeline = self._allowed, self.timeline
        for part in allowed.operands if isinstance(allowed, Operation) and allowed.operator == "and" else [allowed]:
            read = {vertex for term in terms_in(part) for vertex in timeline.select(term, k)}
            for action in sorted(read.intersection(timeline.actions(k))):
                if (rule := self._rules.at(self.template.vertex(action).name, k)) is not None:
                    holds = leniently(part)
                    if isinstance(rule, Table):
                        holds = Operation("if", (listing(rule), holds, Number(1)))
                    if (natural := self._own_natural(rule, action, k)) is not None:
                        holds = Operation("or", (holds, Operation("==", (natural.whole, natural))))
                    yield Operation("allow", (holds,), getattr(part, "place", None))

    def _own_natural(self, rule: Expression, action: int, k: int) -> Term | None:
        """How a rule reads the natural value of the action that it sets. To keep that is to set nothing."""
        naturals = (term for term in terms_in(rule) if term.is_natural)
        return next((term for term in naturals if action in self.timeline.select(term, k)), None)

    def _has_natural_slot(self, vertex: int) -> bool:
        name = self.template.vertex(vertex).name
        t = self.timeline.step(vertex)
        return name in self._read_naturally and t > 0 and self._rules.at(name, t) is not None

    def _draws(self, vertex: int, k: int) -> Iterator[Task]:
        yield self._draw(vertex, k, self._rules.at(self.template.vertex(vertex).name, self.timeline.step(vertex)))
        if self._has_natural_slot(vertex):
            yield self._draw(vertex, k, None)._replace(target=self._slot(vertex, k).natural)

    def _draw(self, vertex: int, k: int, chosen: Expression | None) -> Task:
        """By the policy's rule `chosen`, or else by the mechanism."""
        name = self.template.vertex(vertex).name
        t = self.timeline.step(vertex)
        own = self._mechanisms.at(name, t)
        if chosen is not None:
            expression, label = chosen, self._rules.label
        elif own:
            expression, label = own.expression, f"the mechanism of `{own.target}`"
        else:
            raise no_mechanism(self.template, vertex)
        # By identity, because hashing an expression walks all of it.
        if (key := (id(expression), id(own))) not in self._rule_clocks:
            whole = expression
            if own:
                is_drawn = name in self._read_naturally
                whole = or_else(expression, replace(own.target, is_natural=True) if is_drawn else own.expression)
            self._rule_clocks[key] = self._clocks_in(whole, label + name)
        return self._task(self._slot(vertex, k), self._rule_clocks[key], label, t or 1, k)

    def _clocks_in(self, expression: Expression, owner: str = "") -> Clocks:
        """Equal expressions of different owners are kept apart, so that an error points at the right one."""
        if (clocks := self._clocks.get((expression, owner))) is None:
            whole = with_params(expression, self.template.model.params)
            if owner != "censored":
                whole = read_in_view(whole, self.marks, self.template.is_running)
            clocks = self._clocks[expression, owner] = Clocks(whole, self._last_t)
        return clocks

    def _task(self, target: Slot | None, clocks: Clocks, label: str, t: int, k: int) -> Task:
        is_text = bool(target and target.name in self.vocabulary.categories)
        key = (clocks, clocks.reading(t), label, is_text)
        if key not in self._formulas:
            self._formulas[key] = CompiledExpression(clocks.settled(t), self.vocabulary, label, is_text)
        formula = self._formulas[key]
        return Task(target, formula, tuple(self._source(leaf, t, k) for leaf in formula.inputs))

    def _source(self, leaf: Term | Time, t: int, k: int) -> Slot | Clock | None:
        if isinstance(leaf, Time):
            return Clock(t - k)
        for vertex in self.timeline.select(leaf, t):
            if self.timeline.known(vertex) > k + 1:
                raise Error(
                    f"this reads `{self.template.vertex(vertex)}` after decision {k}, but it waits for a later one",
                    leaf.place,
                    "let every step of the variable follow the action of its own step, or none",
                )
            slot = self._slot(vertex, k)
            return slot.natural if leaf.is_natural and self._has_natural_slot(vertex) else slot
        return None

    def _slot(self, vertex: int, k: int) -> Slot:
        name, step, _ = self.template.vertex(vertex)
        return Slot(name, step or 0, True) if step is None or vertex in self._fixed else Slot(name, step - k, False)


def horizon_to_run(template: Template) -> int:
    if not template.names:
        raise Error("the model has no mechanisms yet", help="start with a few, such as `A[t] ~ bernoulli(0.5)`")
    horizon = template.horizon or (None if template.periodic else max(1, template.extent.head))
    if horizon is None or (template.horizon is None and template.extent.names_horizon):
        raise Error("this needs a number of decisions, and the horizon is `any`", help="declare one: `horizon 10`")
    if horizon > MAX_SIMULATED_HORIZON:
        raise Error(
            f"a model can be run for at most {MAX_SIMULATED_HORIZON:,} steps", help="choose a shorter `horizon`"
        )
    return horizon


def checked_extent(template: Template, policy: Policy) -> Extent:
    """Refuse a policy that sets anything but actions, or reads what is hidden or not yet known."""
    return Problem(template, state_of(template, policy)).extent | natural_extent(policy) if policy.rules else Extent()


def _refuse_bidirected(template: Template) -> None:
    for edge in template.model.edges:
        if edge.arrow == "<->" and edge.pairings:
            raise Error(
                f"draws are independent, so `{edge}` cannot be simulated: put a latent variable in its place",
                edge.place,
                f"`remove {edge}`, give a `latent` variable a mechanism, and let both ends read it",
            )


def no_mechanism(template: Template, vertex: int) -> Error:
    name, step, _ = template.vertex(vertex)
    has_some = any(rule.target.name == name for rule in template.model.mechanisms)
    term = Term(name) if step is None else Term.at(name, "", step) if has_some and step > 0 else Term.at(name, "t")
    mentions: Iterator[Place | None] = (
        end.place for edge in template.model.edges for end in (edge.source, edge.target) if end.name == name
    )
    return Error(f"`{term}` has no mechanism", next(mentions), f"give it one, such as `{term} ~ bernoulli(0.5)`")
