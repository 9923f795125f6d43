"""What a question about logs is put to, and the options of that question."""

from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from ..errors import Error
from ..logs.episodes import Logs
from ..logs.followup import logged_decisions
from ..logs.lost_rows import as_logged
from ..logs.recording import recording_of
from ..logs.stored import with_history
from ..model.endings import Ending, options
from ..model.expressions import Expression, Number, Operation, terms_in
from ..model.marks import losing_nobody
from ..model.mechanisms import Policy, implied_edges, with_params
from ..model.model import Missingness, Model, State
from ..model.template import Template
from ..model.terms import Term
from ..model.unseen import with_true_values
from ..progress import Progress
from ..simulation.logs import SimulatedLogs
from ..simulation.schedule import MAX_SIMULATED_HORIZON, horizon_to_run
from .data.cohort import KeptBlocks, Share
from .nuisance.learners import Learners
from .thresholds import MAX_TABLES

NuisanceMethod = Literal["tables", "regression"]


class Reason(NamedTuple):
    """Why one choice of a plan was made, as a clause."""

    topic: Literal["population", "outcome", "state", "losses", "pooling", "units", "method"]
    text: str
    is_note: bool = False
    """Whether every result must say it, since a reader would not expect it."""


@dataclass(frozen=True)
class EstimateOptions:
    state: State | None = None
    anyway: bool = False
    method: NuisanceMethod | None = None
    """None lets the logs decide."""
    propensity: Expression | None = None
    limit: int = 20
    """How many positivity violations to name."""
    confounding: float | None = None
    """The strength to give bounds for, which may be infinite. None asks for the value itself."""
    within_support: bool = False
    """Whether a decision is left to `null` where the logs lack the policy's action."""
    instrument: Term | None = None
    additive: bool = False
    """Whether the hidden cause is taken to add to the outcome, so that the instrument gives a value and not bounds."""


def with_blanks(template: Template, logs: Logs | None, why: Missingness) -> list[str]:
    """The variables that have some, for this reason."""
    if not logs or isinstance(logs, SimulatedLogs):
        return []
    names = (name for name, own in template.model.missing.items() if own == why)
    return [name for name in names if name in logs.may_be_blank and name in template.numbers]


@dataclass(frozen=True)
class Study:
    declared: Template
    declared_endings: tuple[Ending, ...]
    logs: Logs | None
    """None is the endless logs that the mechanisms would give."""
    learners: Learners
    progress: Progress
    executor: Executor | None
    kept: KeptBlocks = field(default_factory=KeptBlocks, compare=False)

    @cached_property
    def endings(self) -> tuple[Ending, ...]:
        """Endless logs lose nobody, and no episode of theirs just stops."""
        if self.logs:
            return as_logged(self.declared, self.declared_endings, self.logs)
        return tuple(ending for ending in self.declared_endings if ending.kind == "terminal" and ending.condition)

    @cached_property
    def logged_model(self) -> Model:
        """The model that the logs follow. Simulated ones bring the edges of whatever made them."""
        model, logs = self.declared.model, self.logs
        if not logs:
            return losing_nobody(self.declared, self.declared_endings)
        if not isinstance(logs, SimulatedLogs):
            return with_true_values(model, self.with_blanks("unseen"))
        origin, policy = logs.schedule.template.model, logs.schedule.policy
        edges = [edge for edge in origin.edges if edge.is_implied]
        for name in dict.fromkeys(rule.target.name for rule in policy.rules):
            rules = [rule for rule in policy.rules if rule.target.name == name]
            edges += (edge for edge in implied_edges(rules, origin.params) if edge.pairings)
        hidden = (term for term in origin.latents if term.name not in logs.names)
        return replace(model, edges=(*model.edges, *edges), latents=(*model.latents, *hidden))

    def with_blanks(self, why: Missingness) -> list[str]:
        return with_blanks(self.declared, self.logs, why)

    @cached_property
    def template(self) -> Template:
        """The logged model, at the horizon of a question about its reward."""
        model = self.logged_model
        if model.reward is None:
            raise Error("the model has no reward", help="declare one, such as `reward Y[t]`")
        horizon = self._horizon()
        if horizon > (most := MAX_SIMULATED_HORIZON if model.stationary else MAX_TABLES):
            other = "" if model.stationary else ", or declare `stationary` if the steps are alike"
            raise Error(f"an estimate can follow at most {most:,} decisions", help=f"choose a shorter `horizon`{other}")
        return Template(replace(model, horizon=horizon, is_described=not self.declared.actions))

    @cached_property
    def horizon_follows_logs(self) -> bool:
        """Whether nothing but the length of the logs says how many decisions there are."""
        declared = self.declared
        if declared.model.horizon or not self.logs or isinstance(self.logs, SimulatedLogs):
            return False
        assert declared.model.reward
        terms = terms_in(with_params(declared.model.reward, declared.model.params))
        indices = [term.index for term in terms if term.index]
        if any(index.mentions("t") or index.mentions("T") for index in indices):
            return True
        return not declared.horizon and (not indices or len(indices) < len(terms))

    def decisions_lost_to(self, history: int) -> int:
        """By how much the horizon shrinks if so many rows must come before step 1."""
        if not (history and self.logs and self.horizon_follows_logs):
            return 0
        rewound = with_history(self.logs, history)
        return logged_decisions(self.declared, self.logs) - logged_decisions(self.declared, rewound) + history

    @property
    def may_end_early(self) -> bool:
        """Whether an episode can be over before the horizon."""
        return any(ending.kind == "terminal" for ending in self.endings)

    @cached_property
    def may_lose_episodes(self) -> bool:
        """Whether the logged policy's own value is anything but the mean of the episodes' totals."""
        logs, template = self.logs, self.template
        if not logs or any(ending.kind == "censored" for ending in self.endings):
            return True
        rewarded = {term.name for term in terms_in(template.model.reward or Number(0))}
        if logs.has_late_entries or rewarded.intersection(self.with_blanks("at random")):
            return True
        if not template.model.stationary or any(ending.condition is None for ending in self.endings):
            return False
        assert template.horizon
        return template.is_running or logged_decisions(template, logs) < template.horizon

    @property
    def event_sign(self) -> int:
        """1 if the value is a risk, -1 if it is minus one, and otherwise 0.

        A risk's reward is an event that ends the episode: a variable that does when it is 1, or a comparison.
        """
        event, sign = self.template.model.reward, 1
        if isinstance(event, Operation) and event.operator == "-" and len(event.operands) == 1:
            event, sign = event.operands[0], -1
        if isinstance(event, Term):
            event = Operation("==", (event, Number(1)))
        if self.template.model.discount != 1 or not (isinstance(event, Operation) and event.operator == "=="):
            return 0
        conditions = (ending.condition for ending in self.endings if ending.kind == "terminal" and ending.condition)
        return sign * any(event in options(each) for each in conditions)

    @property
    def notes(self) -> list[str]:
        """What bears on every answer from these logs."""
        if not isinstance(self.logs, SimulatedLogs):
            return list(recording_of(self.logs).notes) if self.logs else []
        origin, model = self.logs.schedule.template.model, self.declared.model
        is_stale = (origin.mechanisms, origin.params) != (model.mechanisms, model.params)
        return ["the mechanisms have changed since these logs were simulated"] if is_stale else []

    def _horizon(self) -> int:
        declared, logs = self.declared, self.logs
        if logs is None:
            return horizon_to_run(declared)
        if isinstance(logs, SimulatedLogs):
            return declared.model.horizon or logs.schedule.horizon
        if self.horizon_follows_logs:
            return max(logged_decisions(declared, logs), declared.horizon or 1)
        return declared.horizon or max(1, declared.last_rewarded_step(), declared.extent.head - 1)


@dataclass(frozen=True)
class Estimand:
    study: Study
    options: EstimateOptions
    policies: tuple[Policy, ...] | None
    """None is whichever one a learner will choose."""
    where: Expression | None = None
    for_each: tuple[Term, ...] = ()
    among: Expression | None = None
    """A condition on the first natural action. The value is about those who meet it, and the others lend their rows."""
    reads: State = field(default_factory=lambda: State("S"))
    """What the state must hold, beside what the policies read."""
    share: Share | None = None
    stretch: int | None = None
    """The length of a unit, if the share is one of stretches."""
    reasons: tuple[Reason, ...] = ()
    """For the share."""
    is_flattering: bool = False
    """Whether a policy is judged on episodes that it was learned from."""

    @property
    def weighs_null(self) -> bool:
        """Whether the value of `null` is anything but the mean of the episodes' totals."""
        return self.among is not None or self.study.may_lose_episodes

    @property
    def selecting(self) -> Expression | None:
        """A condition that reads all that its subgroups do."""
        return Operation("and", (*self.for_each, *filter(None, [self.where]))) if self.for_each else self.where
