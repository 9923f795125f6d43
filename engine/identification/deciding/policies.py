"""Whether the logs determine the value of a named policy, which may leave some decisions alone."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Final, NamedTuple

from ...criteria.conditions import NATURAL, SHARP
from ...criteria.judge import Judge
from ...criteria.process import Problem, Process
from ...criteria.selection import Selection, unused_name
from ...criteria.splits import ByRules, follows_a_set_action
from ...criteria.swig import Swig
from ...errors import Error
from ...model.endings import Ending
from ...model.mechanisms import Policy, reads, rule_at
from ...model.model import State
from ...model.order import Order
from ...model.pairing import FAR
from ...model.readers import natural_extent, state_of
from ...model.template import Template
from ...model.terms import Index, Step, Term
from ...model.unrolling import unroll
from ...search.branching import GOALS
from ...search.states import Wish, state_if_any
from ...walks.graph import Arrow
from ...walks.kinds import CONNECTING
from ...walks.search import Budget, Exhausted, Question, shortest_walk
from ..kernels.front_door import FrontDoor
from .diagram import WORK
from .regimes import PolicyParents, Regime, UnidentifiedEarning
from .series import lift


class Events(NamedTuple):
    """The names by which a formula says what became of an episode before a decision."""

    ended: str
    lost: str
    unpaid: str
    """Lost before the last reward, where a stage also loses episodes after it."""


class PolicyQuery:
    """What is to be identified: every policy that reads a state, or one named policy."""

    def __init__(self, template: Template, subject: State | Policy, endings: Sequence[Ending] = ()) -> None:
        """Only an ending with a condition enters a formula."""
        self.declared = template
        self.subject = subject
        self.endings = tuple(ending for ending in endings if ending.condition)
        self.ends = any(ending.kind == "terminal" for ending in self.endings)
        self.loses = any(ending.kind == "censored" for ending in self.endings)
        self.events = Events(*(unused_name(name, template) for name in ("terminal", "censored", "unpaid")))
        self.selection = Selection(template, self.endings)
        self.policy = subject if isinstance(subject, Policy) else None
        self.problem = Problem(template, subject if isinstance(subject, State) else state_of(template, subject))
        """In the user's own variables, as formulas are. Verdicts come from `judge`."""
        if self.endings:
            order = Order(self.problem.at(template.horizon or 2 * self.problem.extent.margin).timeline, self.endings)
            self.problem = Problem(order.paying_at_endings(), self.problem.state)
            self.problem.extent |= order.extent
        self.reads_natural = bool(self.policy and self.policy.natural_terms)
        if self.policy:
            self.problem.extent |= natural_extent(self.policy)
        self.template = self.problem.template
        """As `declared`, but it pays a final outcome where an episode ends."""
        self.fills_in: tuple[str, ...] = ()
        """If the formula's state shows what `null` does where a table has no row: the actions, in causal order."""
        self.front_door: FrontDoor | None = None
        """If the formula's state is only transient: what gives its kernel."""

    def __reduce__(self) -> tuple[object, ...]:
        return PolicyQuery, (self.declared, self.subject, self.endings)

    def with_horizon(self, horizon: int) -> "PolicyQuery":
        return PolicyQuery(self.declared.at_horizon(horizon), self.subject, self.endings)

    def with_causes_of_actions(self) -> "PolicyQuery":
        """The query of a state that also holds what the logged actions depend on."""
        k = 2 * self.problem.extent.margin
        timeline = unroll(self.template, 2 * k)
        parents = {parent for action in timeline.actions(k) for parent in timeline.neighbours(action, "<-")}
        known = [v for v in parents if timeline.is_observed(v) and timeline.known(v) <= k]
        known = [v for v in known if self.template.vertex(v).name not in self.selection.lost_by]
        state = self.problem.state.holding(lift(self.template, known, {"": 0, "t": k}))
        return PolicyQuery(self.declared, state, self.endings)

    @cached_property
    def sets_everything(self) -> bool:
        if self.policy is None:
            return True
        template = self.template
        general = {rule.target.name for rule in self.policy.rules if not rule.step}
        if all(template.names[action] in general for action in template.actions):
            return True
        if template.horizon is None or template.horizon > len(self.policy.rules) + template.extent.head:
            return False
        process = self.problem.at(template.horizon)
        return len(self.choices(process)) == sum(len(process.actions(t)) for t in range(1, template.horizon + 1))

    def choices(self, process: Process, steps: Iterable[int] | None = None) -> PolicyParents:
        timeline = process.timeline
        horizon = process.horizon
        choices = {}
        swig = Swig(ByRules(timeline, self.policy)) if self.policy and self.reads_natural else None
        for t in steps or range(1, horizon + 1):
            actions = frozenset(process.actions(t))
            for action in actions:
                if self.policy is None:
                    choices[action] = actions, process.state(t)
                elif rule := rule_at(self.policy.rules, self.template.vertex(action).name, t, horizon):
                    terms = reads(rule, self.template.model.params, self.template.is_running)
                    read = (vertex for term in terms for vertex in timeline.select_halves(term, t))
                    choices[action] = frozenset([action]), frozenset(map(swig.named, read) if swig else read)
        return choices

    def regime(self, horizon: int, budget: Budget) -> Regime:
        budget.spend(horizon * 100)
        process = self.problem.at(horizon)
        choices = self.choices(process)
        if self.reads_natural:
            # A policy may ignore what it reads, so a hedge against the one that does is a hedge against all.
            whole = self.template.whole
            blind = {a: (drawn, frozenset(v for v in read if v == whole(v))) for a, (drawn, read) in choices.items()}
            Regime(process.payments, blind, budget)
        return Regime(process.payments, choices, budget)

    def horizons_to_search(self) -> Sequence[int]:
        """Where to look for a hedge, shortest first. Unless the last steps are special, a hedge lasts."""
        horizon, extent = self.template.horizon, self.problem.extent
        short = range(1, extent.margin + 1)
        if horizon is None:
            return short
        return [horizon] if extent.tail or horizon <= 10 * extent.margin else [extent.margin, horizon]

    def larger_states(self, goal: str = "sharp") -> Iterator[tuple[str, Problem]]:
        """States that hold this one and meet the goal, each with the name of its rung."""
        selection, extent = self.selection, self.problem.extent
        if (self.template.horizon or 0) > extent.margin and not extent.head:
            # At one long horizon, lags as long as that would pass for a state. The history is shorter to write.
            selection = selection.on(self.declared.at_horizon(None))
        if larger := state_if_any(selection, Wish(goal, required=self.problem.state)):
            yield "larger state", self.beside(replace(larger, name="valid"))
        if history := self.history(GOALS[goal]):
            yield "history", history

    def natural_states(self) -> Iterator[tuple[str, Problem]]:
        """Those that give the value of a policy that reads natural actions."""
        assert self.policy
        if follows_a_set_action(self.problem.at(self.template.horizon or 2 * self.problem.extent.margin), self.policy):
            return
        finding = self.judge(self.problem).meets(NATURAL)
        if finding.holds and finding.complete:
            yield "natural", self.problem
        yield from self.larger_states("natural")

    def history(self, criteria: Sequence[str]) -> Problem | None:
        """The state that forgets nothing, if it meets these criteria."""
        with suppress(Error):
            history = self.beside(self._history())
            finding = self.judge(history).meets(criteria)
            if finding.holds and finding.complete:
                return history
        return None

    def judge(self, problem: Problem) -> Judge:
        """Of this query's problem, or of one beside it, among the episodes under way."""
        judge = Judge(self.selection, problem.state)
        judge.problem.extent |= problem.extent
        return judge

    def beside(self, state: State) -> Problem:
        """The problem of another state, in which the steps that are special to this query are special too."""
        problem = Problem(self.template, state)
        problem.extent |= self.problem.extent
        return problem

    def _history(self) -> State:
        """All that is known before each decision. Of a running process's past, that is as much as the longest lag."""
        template, extent = self.template, self.problem.extent
        long = 2 * extent.margin
        timeline = self.problem.at(min(template.horizon or long, long)).timeline
        first = 1 - extent.lag if template.is_running else 1
        unseen = template.latents.union(template.numbers[name] for name in self.selection.lost_by)
        observed = [vertex for vertex in timeline.vertices(first) if template.variable_of(vertex) not in unseen]
        if extent.head and timeline.horizon == template.horizon:
            points = [(timeline.known(vertex), *template.vertex(vertex)[:2]) for vertex in observed]
            terms = [(known, Term(name) if step is None else Term.at(name, "", step)) for known, name, step in points]
            steps = range(1, timeline.horizon + 1)
            return State("history", (), {Step("", t): tuple(m for known, m in terms if known <= t) for t in steps})
        late = {template.variable_of(v) for v in observed if timeline.known(v) > max(1, template.step_of(v) or 1)}
        members = [
            Term(name, Index(Step("", first if template.has_past(name) else 1), Step("t", -(variable in late))))
            if template.is_indexed(variable)
            else Term(name)
            for variable, name in enumerate(template.names)
            if variable not in unseen and (template.is_indexed(variable) or variable not in late)
        ]
        if not (extent.head or extent.tail):
            return State("history", tuple(members))
        # A variable may follow the action at only some steps, and the state may hold it at the others.
        held = self.problem.state.overrides
        return State("history", (*members, *self.problem.state.members), {s: (*members, *m) for s, m in held.items()})


def is_identified(template: Template, policy: Policy) -> bool | None:
    """True if it is at the template's horizon, or at all if there is none. False with a hedge, and None if unsure."""
    query = PolicyQuery(template, policy)
    if query.reads_natural:
        if any(query.natural_states()):
            return True
    elif query.sets_everything:
        finding = query.judge(query.problem).meets(SHARP)
        if (finding.holds and finding.complete) or any(query.larger_states()):
            return True
    budget = Budget(WORK)
    try:
        for horizon in query.horizons_to_search():
            query.regime(horizon, budget)
    except UnidentifiedEarning:
        return False
    except Exhausted:
        return None
    return True if template.horizon and not query.reads_natural else None


def state_covers(template: Template, policy: Policy, state: State, horizon: int) -> bool:
    """Whether a state that passes `check sharp` also serves a policy that leaves some actions alone.

    If so, the usual formula is right with the logs' P(actions left alone | state) in place of those actions' rules.
    That needs each such law, and each transition, to depend neither on the forgotten past nor on who decides.
    """
    query = PolicyQuery(template, policy)
    process = Problem(template, state).at(horizon)
    choices = query.choices(query.problem.at(horizon))
    budget = Budget(WORK)
    graph = Switched(process, choices.__contains__)
    try:
        for t in range(1, horizon + 1):
            actions = {*process.actions(t)}
            held = process.state(t)
            chosen = actions & choices.keys()
            if any(not choices[action][1] <= held | actions for action in chosen):
                return False
            for sources, given in ((actions - chosen, held), (process.news(t + 1), held | actions)):
                if shortest_walk(graph.question(t, sources, given), budget):
                    return False
    except Exhausted:
        return False
    return True


_SWITCH: Final = -FAR


class Switched:
    """Each action that a policy sets gains as a parent a switch between logs and policy.

    What the policy reads needs no edges: it is in the state or forgotten, so a walk stops before it could take one.
    """

    def __init__(self, process: Process, is_set: Callable[[int], bool]) -> None:
        self.process = process
        self.timeline = process.timeline
        self.is_set = is_set

    def question(self, t: int, sources: Set[int], given: Set[int]) -> Question:
        """Does the law of the sources depend on the forgotten past, or on who decides?"""
        forgotten, ceiling = self.process.forgotten(t), self.process.ceiling(t)
        return Question(self, CONNECTING, sources, lambda v: v == _SWITCH or forgotten(v), given, ceiling=ceiling)

    def __contains__(self, vertex: int) -> bool:
        return vertex == _SWITCH or vertex in self.timeline

    def neighbours(self, vertex: int, arrow: Arrow) -> Sequence[int]:
        if vertex == _SWITCH:
            return ()
        own = self.timeline.neighbours(vertex, arrow)
        return [_SWITCH, *own] if arrow == "<-" and self.is_set(vertex) else own
