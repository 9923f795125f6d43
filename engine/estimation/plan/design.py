"""Settles how a question is answered: the state, the horizon, the rows of the logs, and tables or regression."""

from dataclasses import dataclass, field, replace

from ...criteria.process import Problem
from ...errors import Error
from ...expressions.vocabulary import Vocabulary
from ...logs.followup import Followup, logged_decisions, require_columns
from ...logs.stages import Stages
from ...logs.transitions import Reader
from ...logs.units import FEW_UNITS, stretch_for
from ...model.expressions import Expression, terms_in
from ...model.mechanisms import Policy
from ...model.model import State
from ...model.order import Order
from ...model.template import Template
from ...model.terms import quoted
from ...simulation.logs import SimulatedLogs
from .. import thresholds
from ..data.cohort import Cohort, Share
from ..data.exact import exact_tallies
from ..data.propensities import require_chances_of_the_actions_taken
from ..data.sample import Sample
from ..data.tallies import TooManyTransitions
from ..nuisance.models import Models
from ..study import EstimateOptions, NuisanceMethod, Study
from . import method_choice
from .validity import Adjustment, Requirements


@dataclass(frozen=True)
class Estimand:
    study: Study
    options: EstimateOptions
    policies: tuple[Policy, ...] | None
    """None is whichever one a learner will choose."""
    reads: State = field(default_factory=lambda: State("S"))
    """What the state must hold, beside what the policies read."""
    subgroup: Expression | None = None
    share: Share | None = None
    stretch: int | None = None
    """The length of a unit, if the share is one of stretches."""
    fills_tables: bool = False
    reads_between_actions: bool = False
    """Whether a policy has shown that the action is a quantity, by choosing values between the logged ones."""


class Design:
    """A question with its adjustment. `adjustment` is None where the mean of the logs is the answer."""

    def __init__(self, question: Estimand, requirements: Requirements, adjustment: Adjustment | None) -> None:
        self.question = question
        self.study = study = question.study
        self.adjustment = adjustment or Adjustment(State("S"), pools=True)
        self.is_mean = adjustment is None
        self.notes: list[str] = []
        self.is_biased = False
        self.requirements = requirements
        self.stages = self._stages(requirements.template)
        if study.horizon_follows_logs and (history := self.stages.history) and requirements.horizon > history:
            template = requirements.template.at_horizon(requirements.horizon - history)
            self.requirements = replace(requirements, template=template)
            self.stages = self._stages(template)
        self.template = template = self.requirements.template
        model = template.model
        read = (model.reward, model.allowed, question.options.propensity, *(e.condition for e in study.endings))
        expressions = [expression for expression in read if expression]
        if study.logs:
            self.vocabulary = Vocabulary(study.logs.categories, expressions)
        else:
            self.vocabulary = Vocabulary.inferred(model.mechanisms, expressions)

    @property
    def starts_anywhere(self) -> bool:
        """Whether the policy takes over from any row. Not where endings or a subgroup select among the later ones."""
        logs, endings = self.study.logs, self.study.endings
        if logs and logs.weight < FEW_UNITS:
            endings = tuple(ending for ending in endings if ending.kind == "terminal")
        subgroup = self.question.subgroup
        selects_rows = subgroup is not None and any(term.index for term in terms_in(subgroup))
        return self.template.is_running and self.stages.recurs and not (self.is_mean or endings or selects_rows)

    def exact_models(self) -> Models:
        tallies = exact_tallies(self.template, self.stages, self.study.progress, self.requirements.for_bounds)
        return Models(self, list(tallies), list(tallies.values()), None)

    def sample(self, merges: bool) -> Sample:
        """Reads the logs."""
        study = self.study
        question = self.question
        stages = self.stages
        logs = self.study.logs
        assert logs
        template, spans, history = self.template, stages.spans, stages.history
        if isinstance(logs, SimulatedLogs) and template.is_running:
            history = max(history, logs.history)
        logged = logged_decisions(template, logs) - history
        if self.starts_anywhere and logged > 0:
            template, spans = template.at_horizon(logged), stages.spans_from_any_row(logged)
        elif stages.pools and logged < stages.horizon:
            spans = stages.spans_beyond_the_logs(logs.steps - history)
        followup = Followup(template, logs, study.endings, history, stages.pools)
        cohort = Cohort(
            followup,
            study.progress,
            study.executor,
            question.subgroup,
            question.share,
            self._stretch(logged),
            self.starts_anywhere,
        )
        reader = Reader(
            stages,
            spans,
            followup,
            self.vocabulary,
            None if self.is_mean else question.options.propensity,
            self.starts_anywhere,
            self.requirements.for_bounds and not self.is_mean,
        )
        return Sample(cohort, reader, merges, is_revisited=question.policies is not None)

    def models(self, method: NuisanceMethod | None) -> Models:
        """With None, by tables unless they would be thin."""
        if not self.study.logs:
            return self.exact_models()
        texts = self.study.logs.categories
        is_listed = any(p.has_tables for p in self.question.policies or ())
        if self.adjustment.needs_trajectories or self.question.reads_between_actions:
            method = "regression"
        if method != "regression" and (name := self._continuous()):
            if method:
                message = f"`{quoted(name)}` is continuous, and tables need states and actions that recur"
                raise Error(message, help="leave out `by tables`, or group it into levels in the logs")
            method = "regression"
        if method != "regression":
            try:
                models = self._fitted(merges=True)
                are_thin = (method_choice.are_tables_thin, method_choice.has_thin_range)
                if method or is_listed or not any(is_thin(models.nodes, texts) for is_thin in are_thin):
                    return models
            except (TooManyTransitions, method_choice.ContinuousAction):
                if method:
                    raise
        if self.stages.horizon > thresholds.MAX_REGRESSION_STEPS:
            message = f"regression can follow at most {thresholds.MAX_REGRESSION_STEPS:,} decisions"
            raise Error(message, help="choose a shorter `horizon`")
        return self._fitted(merges=False)

    def _fitted(self, merges: bool) -> Models:
        sample = self.sample(merges)
        models = Models(self, sample.stages, sample.tallies, sample)
        method_choice.require_recurring_actions(models.nodes, self.vocabulary.categories, is_regression=not merges)
        require_chances_of_the_actions_taken(models.nodes)
        return models

    def _continuous(self) -> str | None:
        assert self.study.logs
        names = {term.name for term in self.adjustment.state.terms}.union(*self.adjustment.interims)
        names.update(() if self.is_mean else self.template.action_names)
        require_columns(self.study.logs, names)
        return method_choice.continuous_among(self.study.logs, names) if names else None

    def _stretch(self, decisions: int) -> int | None:
        assert self.study.logs
        if self.question.stretch or self.is_mean or not self.stages.pools:
            return self.question.stretch
        units = self.study.logs.weight * (thresholds.HELD_OUT if self.question.share else 1)
        return stretch_for(self.study.logs.episodes, decisions) if units < FEW_UNITS else None

    def _stages(self, template: Template) -> Stages:
        state, interims, pools, _ = self.adjustment
        assert template.horizon
        if state.grows and template.horizon > thresholds.MAX_GROWING:
            message = (
                f"a state that keeps the whole past can be followed for at most {thresholds.MAX_GROWING:,} decisions"
            )
            raise Error(message, help="choose a shorter `horizon`, or a state with a fixed memory")
        problem = Problem(template, state)
        order = Order(problem.at(template.horizon).timeline, self.study.endings)
        return Stages(problem, order, interims, pools, reads_actions=not self.is_mean)
