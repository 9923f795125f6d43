"""What an estimate needs of the graph beyond `check sharp`."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final

from ..criteria.checks import Checker, Finding
from ..criteria.conditions import SHARP
from ..criteria.process import Problem, Process
from ..identification.policies import Plan, is_identified, state_covers
from ..model.endings import Ending
from ..model.expressions import Category, Number, Operation, terms_in
from ..model.mechanisms import Policy
from ..model.model import Edge, State
from ..model.template import Template
from ..model.terms import Index, Step, Term
from ..model.timeline import Timeline
from ..model.unrolling import unroll
from ..walks.graph import Arrow
from ..walks.kinds import CONNECTING
from ..walks.search import Question, shortest_walk
from .followup import Followup
from .stops import Stop

ENDED: Final = "(terminal)"
"""A variable that says whether the `terminal` condition holds."""


@dataclass(frozen=True)
class Invalid:
    """The state fails `check sharp`: on `template`, which may be that of the episodes still under way."""

    finding: Finding
    template: Template
    among_survivors: bool


@dataclass(frozen=True)
class Informative:
    """Given the state, being censored says something about what is then not seen."""

    path: tuple[str, ...]


@dataclass(frozen=True)
class Uncovered:
    """The state does not show what `null` would do once other decisions have changed."""


Flaw = Invalid | Informative | Uncovered


class Grounds:
    """Judges states for one policy. None is whichever policy a learner will choose."""

    def __init__(
        self, template: Template, followup: Followup | None, endings: Sequence[Ending], policy: Policy | None
    ) -> None:
        self.template, self.followup, self.policy = template, followup, policy
        # The endless logs of the mechanisms lose nobody to censoring.
        judged = [ending for ending in endings if ending.condition and (followup or ending.kind == "terminal")]
        self.stops = {ending.kind: Stop(ending, unroll(template, self.horizon), {}) for ending in judged}
        self.leaves_some = bool(policy and not (policy.rules and Plan(template, policy).sets_everything))

    def flaw(self, state: State) -> Flaw | None:
        problem = Problem(self.template, state)
        if not (finding := Checker(problem).criteria(SHARP)).holds:
            return Invalid(finding, self.template, False)
        if self.survival:
            template, past = self.survival
            problem = Problem(template, holding(state, [past]))
            if not (finding := Checker(problem).criteria(SHARP)).holds:
                return Invalid(finding, template, True)
        if "censored" in self.stops and (path := self._censoring_path(problem)):
            return Informative(path)
        is_covered = not self._partial or state_covers(self.template, self._partial, state, self.horizon)
        return None if is_covered else Uncovered()

    def is_identified_if_partial(self) -> bool:
        return not self._partial or bool(is_identified(self.template, self._partial))

    @property
    def _partial(self) -> Policy | None:
        """The policy, if it sets some decisions and leaves others."""
        return self.policy if self.leaves_some and self.policy and self.policy.rules else None

    @property
    def horizon(self) -> int:
        return self.template.horizon or max(1, self.template.extent.head)

    def follows_state(self, state: State) -> bool:
        """Whether the logged actions, and censoring, depend on the earlier ones and states only through this state.

        Only then is a product of P(action | state) the chance of an episode's actions.
        """

        def forgetful(process: Process, t: int) -> Question:
            lost = self.followup.ending_reads("censored", t) if self.followup else ()
            sources = {*process.actions(t), *(v for v in lost if v in process.timeline)} - process.state(t)
            ceiling = process.ceiling(t)
            return Question(process.timeline, CONNECTING, sources, process.forgotten(t), process.state(t), (), ceiling)

        problem = Problem(self.template, state)
        return not any(shortest_walk(forgetful(problem.at(self.horizon), t)) for t in _telling_steps(problem))

    @cached_property
    def survival(self) -> tuple[Template, Term] | None:
        """The model with a variable for the `terminal` condition, and the steps of it that each decision knows.

        Only episodes that have not ended reach a decision, so every estimate is conditional on those steps.
        """
        stop = self.stops.get("terminal")
        if not stop or stop.is_detached or self.template.is_static:
            return None
        terms = terms_in(stop.condition)
        lead = max((term.offsets()[0] for term in terms if term.moves), default=0)
        edges = [Edge.mention(Term.at(ENDED, "t"))]
        for term in terms:
            if term.index:
                source = term.shifted(-lead)
                edges.append(Edge.between(source, "->", Term.at(ENDED, "t") if term.moves else Term(ENDED, term.index)))
        model = self.template.model
        past = Term(ENDED, Index(Step("", 1), Step("t", 0 if stop.precedes_action else -1)))
        return Template(replace(model, edges=(*model.edges, *edges))), past

    def _censoring_path(self, problem: Problem) -> tuple[str, ...] | None:
        """An open path from censoring to something that it hides."""
        assert self.followup
        followup, template, stop = self.followup, problem.template, self.stops["censored"]
        process, variables = problem.at(self.horizon), {template.numbers[name] for name in stop.names}
        timeline = process.timeline
        match stop.condition:
            case Term() | Operation("==" | "!=", (Term(), Number() | Category())):
                graph: Timeline | _Uncensored = _Uncensored(timeline, variables)
            case _:
                graph = timeline

        def path(hidden: Collection[int], given: Collection[int], k: int, known: int) -> tuple[str, ...] | None:
            last = max((v // self.template.width for v in followup.ending_reads("censored", k)), default=0)

            def censors(v: int) -> bool:
                is_due = v // timeline.width <= last and timeline.known(v) <= known
                return v % timeline.width in variables and is_due and v not in given

            sources = [vertex for vertex in hidden if vertex not in given]
            if own := [vertex for vertex in sources if censors(vertex)]:
                return (str(template.vertex(own[0])),)
            walk = shortest_walk(Question(graph, CONNECTING, sources, censors, given, (), process.ceiling(k)))
            if not walk:
                return None
            return tuple(walk.path().reversed().map(template.vertex).words())

        for k in _telling_steps(problem):
            state, actions, news = process.state(k), process.actions(k), process.news(k + 1)
            given = state.union(actions)
            found = path(news, given, k, k + 1) or (self.leaves_some and path(actions, state, k, k))
            if not found and followup.may_hide_state:
                early = {vertex for vertex in process.state(k + 1) if vertex // timeline.width <= k}
                found = path(process.state(k + 1), given | early, k + 1, k + 1)
            if found:
                return found
        return None


class _Uncensored:
    """The graph in which nobody is censored, so that the marker of censoring has no effects."""

    def __init__(self, timeline: Timeline, markers: Collection[int]) -> None:
        self._timeline = timeline
        self._is_marker: Callable[[int], bool] = lambda vertex: vertex % timeline.width in markers

    def __contains__(self, vertex: int) -> bool:
        return vertex in self._timeline

    def neighbours(self, vertex: int, arrow: Arrow) -> Sequence[int]:
        own = self._timeline.neighbours(vertex, arrow)
        if arrow == "<-":
            return [parent for parent in own if not self._is_marker(parent)]
        return () if arrow == "->" and self._is_marker(vertex) else own


def _telling_steps(problem: Problem) -> list[int]:
    """A walk at one of the other steps is also there at the last ones, which have a longer past of the same shape."""
    horizon, margin = problem.template.horizon or max(1, problem.template.extent.head), problem.extent.margin
    return sorted({*range(1, min(horizon, margin) + 1), *range(max(1, horizon - margin), horizon + 1)})


def holding(state: State, terms: Iterable[Term]) -> State:
    return joined(state, State("", tuple(terms)))


def joined(state: State, other: State) -> State:
    """A state that holds both, at every step."""
    overrides = {
        step: (*state.overrides.get(step, state.members), *other.overrides.get(step, other.members))
        for step in (*state.overrides, *other.overrides)
    }
    return State(state.name, (*state.members, *other.members), overrides)
