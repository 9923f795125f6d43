"""What an estimate needs of the graph: `check sharp` among the episodes under way, and more for each design."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ...criteria.censoring import Censoring, Interims
from ...criteria.checks import Checker, Finding
from ...criteria.conditions import CRITERIA, NATURAL, SHARP, TRANSIENT, natural_behaviour
from ...criteria.joint import JointSplit, split_of
from ...criteria.pooling import pooled_steps
from ...criteria.process import Problem
from ...criteria.selection import Selection
from ...criteria.splits import ByRules, follows_a_set_action
from ...criteria.swig import Under
from ...horizons.claim import Failure
from ...identification.deciding.gaps import causal_order, shows_null
from ...identification.deciding.policies import PolicyQuery, state_covers
from ...logs.stages import Stages
from ...model.endings import Ending
from ...model.expressions import Expression, Number, Table, Time, leaves, terms_in
from ...model.mechanisms import NULL, Policy
from ...model.model import State
from ...model.reward import Reward
from ...model.template import Template
from ...walks.graph import reachable
from ...walks.search import shortest_walk


class Adjustment(NamedTuple):
    """A state, and how it may be used."""

    state: State
    interims: Interims = Interims()
    pooled: range = range(0)
    """The decisions that may share their rows."""
    needs_products: bool = False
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


@dataclass(frozen=True)
class Unfit:
    """The state is transient, and yet neither a front door nor the instrument gives its kernel."""

    reason: str
    is_loan: bool = False
    """Whether it would, if no episode were lost."""


Flaw = Invalid | Informative | Uncovered | Unfit


@dataclass(frozen=True)
class Requirements:
    template: Template
    """At a declared horizon."""
    endings: tuple[Ending, ...]
    policies: tuple[Policy, ...] | None
    """Those whose value the state must give. None is whichever one a learner will choose."""
    hidden: frozenset[str] = frozenset()
    """Observed variables that the logs do not have."""
    hidden_by_losses: frozenset[str] = frozenset()
    """Those that they lack where an episode is lost."""
    subgroup: Expression | None = None
    unlogged_steps: frozenset[int] | None = None
    """With logged propensities, the decisions at which some are blank."""
    fills_tables: bool = False
    """Whether a table that lacks a row must be followed into what `null` does."""
    for_bounds: bool = False
    """Whether a decision may be confounded with what comes next."""
    within_support: bool = False
    """Whether any decision may be left to `null`, for all that the graph knows."""
    among: Expression | None = None
    """A condition on the first natural action.

    Given a sharp state, that action says nothing of what a policy earns that sets every decision. Whatever is left to
    `null` it may bear on, as it does for a policy that reads it.
    """

    @property
    def horizon(self) -> int:
        assert self.template.horizon
        return self.template.horizon

    @property
    def allows_confounding(self) -> bool:
        """Whether a state need only be transient."""
        return self.for_bounds

    @property
    def keeps_law(self) -> bool:
        """Whether the joint law of the reward and the next state is wanted, and not only their means."""
        return self.for_bounds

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
        """Those that read natural values, or may fall back on them."""
        own = [each for each in self.policies or () if each.natural_terms or (self.within_support and each.rules)]
        return [*own, *(each for each in self.partial_policies if self.among and each not in own)]

    @property
    def needs_null(self) -> bool:
        """Whether the logs must lend their actions as natural ones."""
        return bool(self.partial_policies or self.natural_policies)

    @cached_property
    def may_pool(self) -> bool:
        model = self.template.model
        conditions = [ending.condition for ending in self.endings if ending.condition]
        if self.for_bounds and self.endings:
            return False  # The last logged step shows the episodes that end, and no next state for the others.
        if any(term.index and not term.moves for condition in conditions for term in terms_in(condition)):
            return False
        if model.reward and (reward := Reward(self.template, model.reward)).recurs:
            read = (term for part in reward.rest for term in terms_in(part))
            if any(term.index and term.index.mentions("T") for term in read):
                return False  # It lies at another lag from each decision.
        return model.stationary and not any(Time() in leaves(each) for each in (model.reward or Number(0), *conditions))

    def adjustment(self, state: State) -> Adjustment | Flaw:
        """Each loan of rows is checked in turn: the logs for the policy, stayers for the lost, one step for another."""
        problem = self.selection.problem(state)
        found = self._bounding(state, problem) if self.for_bounds else self._identifying(state, problem)
        if not isinstance(found, Adjustment):
            return found
        if isinstance(interims := self._interims(problem, found.needs_products), Failure):
            return Informative(self.selection.in_own_words(interims))
        found = found._replace(interims=interims)
        if not self.may_pool or found.needs_products:
            return found
        if self.for_bounds and not Checker(problem).condition(natural_behaviour).holds:
            return found  # The chance of each action would depend on a past that differs from step to step.
        return found._replace(pooled=self.pooled(found, self.needs_null or self.for_bounds))

    def kind_of_stages(self, state: State) -> Callable[..., Stages]:
        return Stages

    def pooled(self, adjustment: Adjustment, with_null: bool) -> range:
        return pooled_steps(self.selection, adjustment.state, frozenset().union(*adjustment.interims), with_null)

    def also_serves_null(self, adjustment: Adjustment) -> bool:
        own = replace(self, policies=(NULL,), for_bounds=False, unlogged_steps=None).adjustment(adjustment.state)
        if not isinstance(own, Adjustment) or not all(map(frozenset.issubset, own.interims, adjustment.interims)):
            return False
        return lies_within(adjustment.pooled, own.pooled)

    def _identifying(self, state: State, problem: Problem) -> Adjustment | Flaw:
        if self.natural_policies:
            return self._natural_flaw(state, problem) or Adjustment(state)
        # The logs' own policy needs no causal claim: its law is carried forward as it was logged.
        is_causal = self.may_pool or self.policies != (NULL,)
        if not (finding := Checker(problem).criteria(SHARP if is_causal else ["nested"])).holds:
            if self.among or self.unlogged_steps is None or not self._has_known_chances(problem):
                return self._invalid(state, finding)
            if not self._is_transient(problem):
                return Adjustment(state, needs_products=True)
        for policy in self.partial_policies:
            if (policy.rules or self.may_pool) and not self._covers(state, policy):
                return Uncovered(policy)
        return Adjustment(state)

    def _bounding(self, state: State, problem: Problem) -> Adjustment | Flaw:
        """To leave a decision to `null`, the state must also show what `null` does."""
        checker = Checker(problem)
        if not (finding := checker.criteria(TRANSIENT)).holds:
            return self._invalid(state, finding)
        leaving = [policy for policy in (*self.partial_policies, *self.natural_policies) if policy.rules]
        if (leaving or self.policies is None) and not (behaviour := checker.condition(natural_behaviour)).holds:
            assert behaviour.failure
            behaviour = replace(behaviour, failure=self.selection.in_own_words(behaviour.failure))
            return Uncovered(leaving[0] if leaving else NULL, behaviour)
        return Adjustment(state)

    def _interims(self, problem: Problem, needs_products: bool) -> Interims | Failure:
        subjects: Sequence[State | Policy] = [problem.state] if self.policies is None else self.policies
        under = [Under(problem.template, each) for each in subjects] if needs_products else []
        needs_null = self.needs_null or self.for_bounds
        hidden = self.hidden | self.hidden_by_losses
        return Censoring(self.selection, problem, hidden, needs_null, self.for_bounds, under).interims()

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
        asked, problem = PolicyQuery(template, policy), Problem(template, held)
        problem.extent |= asked.problem.extent
        if self.fills_tables and policy.has_tables:
            # One joint action that is left to `null` may follow another that is set. Only whole rows avoid that.
            keys = {(rule.step, _listed_states(rule.expression)) for rule in policy.rules}
            if len(keys) > len({rule.step for rule in policy.rules}) and _has_chained_actions(problem):
                return False
        elif policy.rules and template.actions[1:]:
            splits = self._joint_splits(policy)
            if not any(split.following for split in splits):
                return state_covers(template, policy, held, self.horizon)
            orders = {(*split.leading, *split.chosen, *split.following) for split in splits if split.following}
            is_tangled = any(split.is_tangled for split in splits)
            return not is_tangled and all(shows_null(asked, problem, order, with_gaps=False) for order in orders)
        order = causal_order(asked)
        return order is not None and shows_null(asked, problem, order)

    def _joint_splits(self, policy: Policy) -> set[JointSplit]:
        problem = PolicyQuery(self.template, policy).problem
        rules = ByRules(problem.at(self.horizon).timeline, policy)
        return {split_of(rules, k) for k in problem.extent.special_steps(self.horizon)}

    def _invalid(self, state: State, finding: Finding) -> Invalid:
        criteria = TRANSIENT if self.allows_confounding else SHARP
        if self.selection.cause and not (plain := Checker(Problem(self.template, state)).criteria(criteria)).holds:
            return Invalid(plain, self.template)
        assert finding.failure
        finding = replace(finding, failure=self.selection.in_own_words(finding.failure))
        return Invalid(finding, self.selection.template, self.selection.cause)

    def _has_known_chances(self, problem: Problem) -> bool:
        """Whether each decision has logged propensities, or else reads only the state, so that they can be fitted."""
        if not Checker(problem).criterion("nested").holds:
            return False
        splits = (split for policy in self.partial_policies for split in self._joint_splits(policy))
        if any(split.chosen and (split.leading or split.following) for split in splits):
            return False  # The chance of a whole joint action does not tell that of a part.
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


def lies_within(steps: range, others: range) -> bool:
    return not steps or (steps[0] in others and steps[-1] in others)
