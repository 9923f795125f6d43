"""What an estimate needs of the graph: `check sharp` among the episodes under way, and more for each design."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ...criteria.censoring import Censoring, Interims
from ...criteria.checks import Checker, Finding
from ...criteria.conditions import CRITERIA, NATURAL, SHARP, TRANSIENT, natural_habit
from ...criteria.process import Problem, Process
from ...criteria.selection import Selection
from ...criteria.splits import follows_a_set_action
from ...horizons.claim import Failure
from ...identification.gaps import causal_order, shows_null
from ...identification.policies import PolicyQuery, state_covers
from ...model.endings import Ending
from ...model.expressions import Expression, Number, Table, Time, leaves
from ...model.mechanisms import NULL, Policy
from ...model.model import State
from ...model.template import Template
from ...walks.graph import reachable
from ...walks.kinds import CONNECTING
from ...walks.search import Question, shortest_walk


class Adjustment(NamedTuple):
    """A state, and how it may be used."""

    state: State
    interims: Interims = Interims()
    pools: bool = False
    """Whether the steps may share their rows."""
    needs_trajectories: bool = False
    """Whether the value rests on products of logged propensities, and not on the state."""


@dataclass(frozen=True)
class Invalid:
    """The state fails `check sharp` on `template` or, for bounds, `check transient`."""

    finding: Finding
    template: Template
    among: str | None = None
    """The statement that selects the episodes among which it fails, if it holds among all."""


@dataclass(frozen=True)
class Informative:
    """Being censored says something about what is then not seen, whatever logged variables are adjusted for."""

    failure: Failure


@dataclass(frozen=True)
class Uncovered:
    """The state does not show what `null` would do once this policy has changed other decisions."""

    policy: Policy
    finding: Finding | None = None
    """How the state fails `check natural`, if the policy needs that."""
    chained: tuple[str, str] | None = None
    """An action that it sets, and one of the same step that follows from it and whose natural value it needs."""


Flaw = Invalid | Informative | Uncovered


@dataclass(frozen=True)
class Requirements:
    template: Template
    """At a declared horizon."""
    endings: tuple[Ending, ...]
    policies: tuple[Policy, ...] | None
    """Those whose value the state must give. None is whichever one a learner will choose."""
    hidden: frozenset[str] = frozenset()
    """Observed variables that the logs do not have."""
    subgroup: Expression | None = None
    unlogged_steps: frozenset[int] | None = None
    """With logged propensities, the decisions at which some are blank."""
    fills_tables: bool = False
    """Whether a table that lacks a row must be followed into what `null` does."""
    for_bounds: bool = False
    """Whether a decision may be confounded with what comes next."""

    @property
    def horizon(self) -> int:
        assert self.template.horizon
        return self.template.horizon

    @cached_property
    def selection(self) -> Selection:
        return Selection(self.template, self.endings, self.subgroup)

    @cached_property
    def partial_policies(self) -> list[Policy]:
        """Those that leave something to `null`, itself among them."""

        def leaves_some(policy: Policy) -> bool:
            return not (policy.rules and PolicyQuery(self.template, policy).sets_everything) or (
                self.fills_tables and policy.has_tables
            )

        return list(filter(leaves_some, self.policies or ()))

    @cached_property
    def natural_policies(self) -> list[Policy]:
        """Those that read natural values."""
        return [policy for policy in self.policies or () if policy.natural_terms]

    def adjustment(self, state: State) -> Adjustment | Flaw:
        problem = Problem(self.selection.template, self.selection.held_with(state))
        if self.for_bounds:
            return self._bounding(state, problem)
        pools = self.may_pool and self._selection_is_forgettable(state)
        # The logs' own policy needs no causal claim: its law is carried forward as it was logged.
        is_causal = pools or self.policies != (NULL,)
        needs_trajectories = False
        if self.natural_policies:
            if flaw := self._natural_flaw(state, problem):
                return flaw
        elif not (finding := Checker(problem).criteria(SHARP if is_causal else ["nested"])).holds:
            if self.unlogged_steps is None or not self._has_known_chances(problem):
                return self._invalid(state, finding)
            needs_trajectories = not self._is_transient(problem)
        for policy in self.partial_policies if not (needs_trajectories or self.natural_policies) else ():
            if (policy.rules or pools) and not self._covers(state, policy):
                return Uncovered(policy)
        adjustment = Adjustment(state, pools=pools and not needs_trajectories, needs_trajectories=needs_trajectories)
        return self._with_losses(adjustment, problem)

    @property
    def may_pool(self) -> bool:
        model = self.template.model
        expressions = (model.reward or Number(0), *(ending.condition or Number(0) for ending in self.endings))
        if self.for_bounds and self.endings:
            return False  # The last logged step shows the episodes that end, and no next state for the others.
        return model.stationary and not any(Time() in leaves(expression) for expression in expressions)

    def follows_state(self, state: State) -> bool:
        """Whether the logged actions depend on earlier states and actions only through this state.

        Only then is a product of P(action | state) the chance of an episode's actions.
        """
        return Checker(Problem(self.template, state)).condition(_habit).holds

    def _bounding(self, state: State, problem: Problem) -> Adjustment | Flaw:
        """To leave a decision to `null`, or to pool the steps, the state must also show what `null` does."""
        checker = Checker(problem)
        if not (finding := checker.criteria(TRANSIENT)).holds:
            return self._invalid(state, finding)
        habit = checker.condition(natural_habit)
        leaving = [policy for policy in (*self.partial_policies, *self.natural_policies) if policy.rules]
        if not habit.holds and (leaving or self.policies is None):
            assert habit.failure
            habit = replace(habit, failure=self.selection.in_own_words(habit.failure))
            return Uncovered(leaving[0] if leaving else NULL, habit)
        pools = self.may_pool and habit.holds and not self.selection.has_history
        return self._with_losses(Adjustment(state, pools=pools), problem)

    def _with_losses(self, adjustment: Adjustment, problem: Problem) -> Adjustment | Informative:
        needs_null = bool(self.partial_policies or self.natural_policies)
        interims = Censoring(self.selection, problem, self.hidden, needs_null, self.for_bounds).interims()
        if isinstance(interims, Failure):
            return Informative(self.selection.in_own_words(interims))
        return adjustment._replace(interims=interims)

    def _natural_flaw(self, state: State, problem: Problem) -> Flaw | None:
        """A `natural` state serves every policy. Logged propensities cannot stand in for it."""
        for policy in self.policies or ():
            if chained := follows_a_set_action(PolicyQuery(self.template, policy).problem.at(self.horizon), policy):
                first, later = (self.template.vertex(action).name for action in chained)
                return Uncovered(policy, chained=(first, later))
        checker = Checker(problem)
        if (finding := checker.criteria(NATURAL)).holds:
            return None
        if not (sharp := checker.criteria(SHARP)).holds:
            return self._invalid(state, sharp)
        assert finding.failure
        finding = replace(finding, failure=self.selection.in_own_words(finding.failure))
        return Uncovered(self.natural_policies[0], finding)

    def _covers(self, state: State, policy: Policy) -> bool:
        """Whether the logged law of the actions, given the state, is also what `null` does under this policy."""
        template = self.selection.template
        held = self.selection.held_with(state)
        plan, problem = PolicyQuery(template, policy), Problem(template, held)
        if self.fills_tables and policy.has_tables:
            # One joint action that is left to `null` may follow another that is set. Only whole rows avoid that.
            keys = {(rule.step, _listed_states(rule.expression)) for rule in policy.rules}
            if len(keys) > len({rule.step for rule in policy.rules}) and _has_chained_actions(problem):
                return False
        elif policy.rules and template.actions[1:]:
            return state_covers(template, policy, held, self.horizon)
        problem.extent |= plan.problem.extent
        order = causal_order(plan)
        return order is not None and shows_null(plan, problem, order)

    def _selection_is_forgettable(self, state: State) -> bool:
        """With a hidden frailty the survivors change from step to step, so a valid state is not enough to pool."""
        if not self.selection.has_history:
            return True
        problem = Problem(self.selection.template, self.selection.held_with(state, only_latest=True))
        return Checker(problem).criterion("natural" if self.natural_policies else "sharp memoryless").holds

    def _invalid(self, state: State, finding: Finding) -> Invalid:
        criteria = TRANSIENT if self.for_bounds else SHARP
        if self.selection.cause and not (plain := Checker(Problem(self.template, state)).criteria(criteria)).holds:
            return Invalid(plain, self.template)
        assert finding.failure
        finding = replace(finding, failure=self.selection.in_own_words(finding.failure))
        return Invalid(finding, self.selection.template, self.selection.cause)

    def _has_known_chances(self, problem: Problem) -> bool:
        """Whether each decision has logged propensities, or else reads only the state, so that they can be fitted."""
        if not Checker(problem).criterion("nested").holds:
            return False
        process = problem.at(self.horizon)
        margin = problem.extent.margin
        steps = sorted(self.unlogged_steps or ())
        questions = (each(process, t) for t in {*steps[:margin], *steps[-margin:]} for each in CRITERIA["randomized"])
        return not any(map(shortest_walk, questions))

    def _is_transient(self, problem: Problem) -> bool:
        """If so, each decision's own propensity is enough, and no product of them is needed."""
        return not self.partial_policies and Checker(problem).criterion("transient").holds


def _listed_states(rule: Expression) -> frozenset[tuple[object, ...]]:
    return frozenset(row[:-1] for row in rule.rows) if isinstance(rule, Table) else frozenset()


def _has_chained_actions(problem: Problem) -> bool:
    timeline = problem.at(problem.template.horizon or 1).timeline
    steps = problem.extent.special_steps(timeline.horizon)
    followers = (
        reachable(timeline.children_within_step(a), timeline.children_within_step)
        for k in steps
        for a in timeline.actions(k)
    )
    return any(timeline.is_action(vertex) for each in followers for vertex in each)


def _habit(process: Process, t: int) -> Question:
    state, ceiling = process.state(t), process.ceiling(t)
    return Question(process.timeline, CONNECTING, process.actions(t), process.forgotten(t), state, ceiling=ceiling)
