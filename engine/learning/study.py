"""One question put to logs, or to the endless logs that the mechanisms would give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Final, NamedTuple

import numpy as np

from ..criteria.process import Problem
from ..errors import Error
from ..expressions.vocabulary import Vocabulary
from ..identification.policies import Plan
from ..logs.episodes import Logs
from ..model.endings import Ending
from ..model.expressions import Expression
from ..model.mechanisms import NULL, Policy, implied_edges
from ..model.template import Template
from ..model.terms import quoted
from ..policies.rules import RuleBook
from ..progress import Progress
from ..simulation.logs import SimulatedLogs
from ..simulation.schedule import MAX_HORIZON, Schedule, horizon_to_run
from ..simulation.values import finite_totals, worth
from . import tallies
from .choices import Choices
from .counting import Counts
from .decisions import Reader
from .findings import DOUBLY_ROBUST, G_FORMULA, IMPORTANCE, LOGGED, Figure, Findings, Mean, Method
from .followup import Followup
from .gformula import Course
from .layout import Layout
from .planning import is_endless, plan
from .policies import as_policy, step_by_step
from .provenance import LearnedPolicy
from .recurrence import Continuous, is_thin, many_valued, require_recurring
from .source import HELD_OUT, Source
from .steps import Sample
from .tabular import Tables, tabulate

MAX_TABLES: Final = 20_000
"""Without `stationary`, each decision has a table of its own."""
FEWEST_TO_SPLIT: Final = 5 * HELD_OUT
_LONG: Final = 100


class Lesson(NamedTuple):
    policy: Policy
    method: str
    states: int | None
    """None for a fitted policy."""
    episodes: float | None = None
    held_out: Findings | None = None


class ExactStudy:
    """The weights of the tables come from the mechanisms."""

    def __init__(self, problem: Problem, endings: Sequence[Ending], progress: Progress) -> None:
        self.endings = [ending for ending in endings if ending.kind == "terminal"]
        self.layout, self.progress = Layout(problem, horizon_to_run(problem.template)), progress
        model = problem.template.model
        read = (model.reward, *(ending.condition for ending in self.endings))
        self.vocabulary = Vocabulary.inferred(model.mechanisms, [expression for expression in read if expression])

    def estimate(self, policy: Policy, limit: int) -> Findings:
        if not policy.rules:
            own = worth(Schedule(self.layout.template, NULL, endings=self.endings), self.progress)
            if own.obstacle:
                raise tallies.not_finite(own.obstacle)
            return Findings("mean", Figure(own.value), {G_FORMULA: Figure(own.value)})
        course = Course(Choices(self.layout, policy, self.vocabulary), self._tables)
        figure = Figure(None if course.unsupported else course.earned)
        return Findings("tables", figure, {G_FORMULA: figure}, course.unsupported, course.gaps(limit + 1))

    def learn(self, name: str, discount: float, limit: int) -> Lesson:
        return _planned(name, self.layout, self._tables, discount, self.vocabulary)

    @cached_property
    def _tables(self) -> Tables:
        with finite_totals():
            schedule = Schedule(self.layout.template, NULL, self.layout.watch(), self.endings)
            return tabulate(self.layout, tallies.from_mechanisms(self.layout, schedule, self.progress), 1.0)


@dataclass
class LoggedStudy:
    source: Source
    method: Method | None
    """None lets the logs decide."""
    regressor: Any
    propensity: Expression | None
    follows_state: bool
    """Whether the logged actions depend on the past only through the state."""
    serves_null: bool
    """Whether the state also adjusts the logged policy's own value for censoring."""

    @property
    def layout(self) -> Layout:
        return self.source.layout

    def estimate(self, policy: Policy, limit: int) -> Findings:
        _require_logged_null(self.source.followup.logs, policy, self.layout)
        if not (isinstance(policy, LearnedPolicy) and policy.fingerprint == self.source.fingerprint):
            return self._estimate(policy, limit)
        if not self._splits:
            findings = replace(self._estimate(policy, limit), is_flattered=True)
            findings.notes.append(f"{policy.name} was learned from all of these few episodes: judge it on other logs")
            return findings
        findings = replace(self, source=replace(self.source, share="held out"))._estimate(policy, limit)
        findings.notes.append(f"{policy.name} was learned from these logs, so only the episodes held out are used")
        return findings

    def _estimate(self, policy: Policy, limit: int) -> Findings:
        choices = Choices(self.layout, policy, self._reader.vocabulary)
        with finite_totals():
            if not policy.rules and not self.source.followup.may_censor:
                return self._own_value()
            counts = self._counts(prefers_tables=choices.lists_states)
            estimator = counts.estimate if counts else partial(self._cross_fitted, Sample(self.source, self._reader))
            findings = estimator(choices, limit)
            if counts and findings.headline.value is None and not self.method:
                # Whole numbers may be mere codes, so nothing is read between them unless the user says so.
                for name in sorted(many_valued(counts.tables.cells) - self.source.followup.logs.categories.keys())[:1]:
                    findings.notes.append(f"if {name} is a measurement, `by regression` can bridge its rare values")
            # The mean of censored totals is too low to compare anything with.
            if self.source.followup.may_censor and self.serves_null:
                own = estimator(Choices(self.layout, NULL, choices.vocabulary), 0) if policy.rules else findings
                findings.estimators[LOGGED] = own.headline
                findings.notes += ["the logged mean is adjusted for censoring"]
            elif self.source.followup.may_censor:
                findings.estimators[LOGGED] = Figure(None)
        if not self.follows_state and not self.propensity:
            findings.estimators[IMPORTANCE] = Figure(None)
            findings.notes.append(
                "importance sampling is left out: the logs' choices depend on a past that the state forgets"
            )
        return findings

    def learn(self, name: str, discount: float, limit: int) -> Lesson:
        """The policy is learned from most of the episodes, and its value is estimated from the others."""
        learner = replace(self, source=replace(self.source, share="training")) if self._splits else self
        lesson = learner._lesson(name, discount)
        lesson = lesson._replace(policy=LearnedPolicy(name, lesson.policy.rules, self.source.fingerprint))
        if not self._splits:
            return lesson
        method: Method = "regression" if lesson.states is None else "tables"
        judge = replace(self, source=replace(self.source, share="held out"), method=method)
        return lesson._replace(held_out=judge._estimate(lesson.policy, limit))

    @property
    def _splits(self) -> bool:
        logs = self.source.followup.logs
        # Long episodes that share their tables each show much, so two of them are enough to hold out.
        is_long = self.layout.template.model.stationary and logs.steps >= _LONG
        return getattr(logs, "weight", logs.episodes) >= (2 * HELD_OUT if is_long else FEWEST_TO_SPLIT)

    def _lesson(self, name: str, discount: float) -> Lesson:
        with finite_totals():
            if counts := self._counts(keeps=False):
                lesson = _planned(name, self.layout, counts.tables, discount, self._reader.vocabulary, counts.squares)
                return lesson._replace(episodes=counts.logged.count)
            from .regression import one_thread
            from .trees import fitted_rules

            sample = Sample(self.source, self._reader)
            with one_thread():
                rules = fitted_rules(self.source, sample, discount, self.regressor)
        return Lesson(step_by_step(name, self.layout, rules), "fitted backward induction", None, sample.logged.count)

    def _counts(self, prefers_tables: bool = False, keeps: bool = True) -> Counts | None:
        """None if regression is to be used."""
        if self.method == "regression":
            return None
        try:
            counts = Counts(self.source, self._reader, keeps)
        except (Continuous, tallies.TooManyTransitions):
            if self.method is None:
                return None
            raise
        cells = counts.tables.cells
        for actions in {kind.actions for kind in cells}:
            alike = [own for kind, own in cells.items() if kind.actions == actions]
            columns = [np.concatenate(parts) for parts in zip(*(own.actions for own in alike), strict=True)]
            require_recurring(actions, columns, sum(own.weights.sum() for own in alike))
        return counts if self.method or prefers_tables or not is_thin(cells) else None

    def _cross_fitted(self, sample: Sample, choices: Choices, limit: int) -> Findings:
        from .fitted import CrossFit
        from .regression import one_thread

        follows_state = self.follows_state or bool(self.propensity)
        with one_thread():
            return CrossFit(self.source, sample, choices, self.regressor, follows_state).estimate(limit)

    def _own_value(self) -> Findings:
        """With nothing hidden, every estimator of the logged policy is the mean of the logs."""
        reader, mean, notes = self._reader.of_rewards(), Mean(), set[str]()
        for block in self.source.map(reader, self.source.blocks(reader.names, "reading")):
            mean.add(block.totals, block.weights)
            notes |= block.notes
        estimators = dict.fromkeys((G_FORMULA, IMPORTANCE, DOUBLY_ROBUST, LOGGED), mean.figure())
        return Findings("mean", mean.figure(), estimators, episodes=mean.count, notes=sorted(notes))

    @cached_property
    def _reader(self) -> Reader:
        followup = self.source.followup
        expressions = [part for part in (self.layout.template.model.reward, self.propensity) if part]
        return Reader(self.layout, followup, Vocabulary(followup.logs.categories, expressions), self.propensity)


def _planned(
    name: str,
    layout: Layout,
    tables: Tables,
    discount: float,
    vocabulary: Vocabulary,
    squares: Mapping[tallies.Kinds, float] | None = None,
) -> Lesson:
    cells = tables.cells
    policy = as_policy(name, layout, cells, plan(layout, cells, discount, squares), vocabulary)
    method = "policy iteration" if is_endless(layout, cells, discount) else "backward induction"
    return Lesson(policy, method, sum(own.size for own in cells.values()))


def _require_logged_null(logs: Logs, policy: Policy, layout: Layout) -> None:
    """Logs that were simulated under a policy do not show what `null` does at the decisions that it set."""
    if not (isinstance(logs, SimulatedLogs) and (origin := logs.schedule.policy).rules):
        return
    if Plan(layout.template, policy).sets_everything:
        return
    own, theirs = RuleBook(policy.rules, layout.horizon), RuleBook(origin.rules, logs.schedule.horizon)
    for k in range(1, layout.horizon + 1):
        for action in layout.kind(k).actions:
            if theirs.at(action.name, k) and not own.at(action.name, k):
                raise Error(
                    f"these logs were simulated under `{quoted(origin.name)}`, "
                    f"so they do not show what `null` does with `{quoted(action.name)}` at decision {k}",
                    help="simulate without `under`, or estimate a policy that sets every decision",
                )


def studied(template: Template, logs: Logs | None, endings: Sequence[Ending] = ()) -> Template:
    """The model at the horizon of the logs. Simulated logs bring the edges of whatever made them."""
    if template.model.reward is None:
        raise Error("the model has no reward", help="declare one, such as `reward Y[t]`")
    model = template.model
    if (template.horizon or 0) > (most := MAX_HORIZON if model.stationary else MAX_TABLES):
        fix = "choose a shorter `horizon`" + ", or declare `stationary` if the steps are alike" * (not model.stationary)
        raise Error(f"an estimate can follow at most {most:,} decisions", help=fix)
    if logs is None:
        horizon_to_run(template)
        return template
    if isinstance(logs, SimulatedLogs):
        origin = logs.schedule.template.model
        edges = [edge for edge in origin.edges if edge.is_implied]
        for name in dict.fromkeys(rule.target.name for rule in logs.schedule.policy.rules):
            rules = [rule for rule in logs.schedule.policy.rules if rule.target.name == name]
            edges += (edge for edge in implied_edges(rules, origin.params) if edge.pairings)
        hidden = (term for term in origin.latents if term.name not in logs.names)
        model = replace(model, edges=(*model.edges, *edges), latents=(*model.latents, *hidden))
        return Template(replace(model, horizon=template.horizon or logs.schedule.horizon))
    if template.horizon:
        return template
    return studied(Template(replace(model, horizon=Followup(template, logs, endings).horizon)), logs, endings)


def is_stale(logs: Logs, template: Template) -> bool:
    """Whether the logs were simulated from other mechanisms than the model now has."""
    origin, model = logs.schedule.template.model if isinstance(logs, SimulatedLogs) else template.model, template.model
    return (origin.mechanisms, origin.params) != (model.mechanisms, model.params)
