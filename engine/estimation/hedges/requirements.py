"""What the graph must allow past a hedge: a transient state, a way to its kernel, and the loans of the natural action.

Each kernel is worked out from the joint law of the action and what follows it, so that is what stayers and other steps
must lend.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...criteria.censoring import Censoring
from ...criteria.checks import Checker
from ...criteria.conditions import TRANSIENT, natural_behaviour
from ...criteria.judge import Judge
from ...criteria.process import Problem, Process
from ...criteria.selection import Selection
from ...horizons.claim import Failure
from ...identification.kernels.front_door import FrontDoor
from ...identification.kernels.instruments import fault_of
from ...identification.kernels.states import transient_states
from ...logs.stages import Interim, Stage, Stages
from ...model.expressions import Number, terms_in
from ...model.marks import marks
from ...model.mechanisms import NULL
from ...model.model import State
from ...model.order import Order
from ...model.terms import Term
from ..plan.requirements import Adjustment, Flaw, Informative, Requirements, Uncovered, Unfit


@dataclass(frozen=True)
class PastHedge(Requirements):
    """For policies that set every action and read no natural one."""

    @property
    def needs_null(self) -> bool:
        return True

    @property
    def allows_confounding(self) -> bool:
        return self.policies != (NULL,)

    @property
    def reason(self) -> str:
        raise NotImplementedError

    def candidates(self, required: State) -> Iterator[State]:
        return transient_states(self._logged(required), required)

    def adjustment(self, state: State) -> Adjustment | Flaw:
        if not self.allows_confounding:
            return super().adjustment(state)
        if self.fills_tables:
            return Uncovered(NULL)
        return self._past_hedge(state)

    def _past_hedge(self, state: State) -> Adjustment | Flaw:
        raise NotImplementedError

    def _logged(self, state: State) -> Selection:
        """With what the logs lack as latent, unless something reads it: the error then names the missing column."""
        read = (self.template.model.reward, self.subgroup, *(ending.condition for ending in self.endings))
        names = {term.name for term in (*state.terms, *(t for each in read for t in terms_in(each or Number(0))))}
        return self.selection.on(self.template.hiding(self.hidden - names - set(self.template.action_names)))

    def _transience(self, state: State) -> Flaw | None:
        finding = Checker(self.selection.problem(state)).criteria(TRANSIENT)
        return None if finding.holds else self._invalid(state, finding)

    def _loans(self, state: State, carried: frozenset[str] = frozenset()) -> Adjustment | Flaw:
        """`carried` are variables that each loss must be adjusted for, since their own law is wanted."""
        problem, hidden = self.selection.problem(state), self.hidden | self.hidden_by_losses
        found = Censoring(self.selection, problem, hidden, True, self.keeps_law, always=carried).interims()
        if isinstance(found, Failure):
            return Informative(self.selection.in_own_words(found))
        found = found._replace(before_reward=found.before_reward | carried, after_reward=found.after_reward | carried)
        adjustment = Adjustment(state, found)
        if self.may_pool and (not self._pools_behaviour or Checker(problem).condition(natural_behaviour).holds):
            return adjustment._replace(pooled=self.pooled(adjustment, self._pools_behaviour))
        return adjustment

    @property
    def _pools_behaviour(self) -> bool:
        """Whether steps that share rows must also be alike in how the logs chose the action."""
        return True


@dataclass(frozen=True)
class BehindFrontDoor(PastHedge):
    @property
    def reason(self) -> str:
        return "the action is confounded, so the ID algorithm gives the effect of each decision, as at a front door"

    def kind_of_stages(self, state: State) -> Callable[..., Stages]:
        mediation = self._mediation(state)
        assert mediation
        return partial(MediatedStages, mediation)

    def _past_hedge(self, state: State) -> Adjustment | Flaw:
        if flaw := self._transience(state):
            return flaw
        if not (mediation := self._mediation(state)):
            return Unfit("the ID algorithm finds a hedge within one step")
        process = mediation.process
        order = Order(Problem(self.template, state).at(self.horizon).timeline, self.endings)
        names = set[str]()
        for k in sorted((process.problem.extent | order.extent).special_steps(self.horizon)):
            terms = [term for block in mediation.blocks(k)[:-1] for term in block]
            names.update(term.name for term in terms)
            needed = {vertex for term in terms for vertex in order.timeline.select(term, k)}
            before, after = order.losses(k)
            if needed and before and before.follows_ending:
                return Unfit("an episode can be lost between its ending and its reward", is_loan=True)
            for loss in filter(None, (before, after)):
                if unseen := sorted(needed - loss.logged - loss.unordered):
                    name = order.timeline.template.vertex(unseen[0]).name
                    return Unfit(f"a loss from view hides `{name}`, whose own law the front door needs", is_loan=True)
        return self._loans(state, frozenset(names))

    def _mediation(self, state: State) -> "Mediation | None":
        selection = self._logged(state)
        problem = selection.problem(state)
        door = FrontDoor.of(problem, marks(self.template, self.endings))
        return Mediation(door, problem.at(self.horizon), selection) if door else None


@dataclass(frozen=True)
class Mediation:
    door: FrontDoor
    process: Process
    selection: Selection

    def blocks(self, k: int) -> list[tuple[Term, ...]]:
        """As decision k sees them. The last is never read from the logs: it ends in R + V', which a row brings."""
        process, template = self.process, self.process.timeline.template
        step = self.door.at(process, k)
        is_added = (self.selection.is_added(template.vertex(vertex).name) for vertex in step.mediating)
        reads_action = not step.actions.isdisjoint({*process.payments.reads(k), *process.state(k + 1)})

        def term(vertex: int) -> Term:
            name, own, _ = template.vertex(vertex)
            return Term(name) if own is None else Term.at(name, "t", own - k)

        blocks = step.blocks(reads_action or any(is_added)) if step.actions and step.confounded else [[]]
        return [tuple(map(term, block)) for block in blocks]


class MediatedStages(Stages):
    """Each row also brings the variables of its kernel's blocks, as it would those that a loss is adjusted for."""

    def __init__(self, mediation: Mediation, *arguments: Any) -> None:
        self.mediation = mediation
        super().__init__(*arguments)

    def _stage(self, k: int) -> Stage:
        stage = super()._stage(k)
        terms = [term for block in self.mediation.blocks(k)[:-1] for term in block] if k else []
        if not terms:
            return stage
        return replace(stage, before_reward=Interim(tuple(dict.fromkeys((*stage.before_reward.terms, *terms))), False))


@dataclass(frozen=True, kw_only=True)
class WithInstrument(PastHedge):
    """The instrument is read with the state, though no value depends on it."""

    instrument: Term
    is_discrete: bool
    """Whether the reward has few values, so that its law can be kept for the instrumental inequalities."""

    @property
    def reason(self) -> str:
        return f"the action may be confounded, and the graph allows `{self.instrument}` as an instrument for it"

    @property
    def keeps_law(self) -> bool:
        return self.for_bounds or (self.is_discrete and not self.endings)

    def candidates(self, required: State) -> Iterator[State]:
        """The other causes of the action narrow bounds, and only split the rows of a value."""
        selection = self._logged(required.holding([self.instrument]))
        yield from transient_states(selection, required, self.instrument, is_lean=not self.for_bounds)
        yield required

    @property
    def _pools_behaviour(self) -> bool:
        """An instrument stays one in any mixture of steps with the same kernel, if no row lends its next state."""
        return not self.keeps_law or NULL in (self.policies or ())

    def _past_hedge(self, state: State) -> Adjustment | Flaw:
        own = self.without_instrument(state)
        if fault := fault_of(self.instrument, Judge(self.selection, own)):
            return Unfit(f"`{self.instrument}` is no instrument: {fault}")
        if flaw := self._transience(own):
            return flaw
        held = own.holding([self.instrument])
        is_censored = any(ending.kind == "censored" for ending in self.endings)
        if is_censored and not Checker(self.selection.problem(held)).criterion("nested").holds:
            return Unfit("under `censored`, an instrument must be new at its decision, or never change", is_loan=True)
        return self._loans(held)

    def without_instrument(self, state: State) -> State:
        def others(members: tuple[Term, ...]) -> tuple[Term, ...]:
            return tuple(term for term in members if term != self.instrument)

        return State(state.name, others(state.members), {step: others(own) for step, own in state.overrides.items()})
