"""What `draw` shows: which graph, how far it is unrolled, and what stands out in it."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Final, NamedTuple

from ...engine.criteria.process import Problem
from ...engine.criteria.swig import Swig, Under
from ...engine.criteria.unrolled import Unrolled, short_horizon
from ...engine.errors import Error
from ...engine.model.expressions import terms_in
from ...engine.model.mechanisms import Policy
from ...engine.model.model import State
from ...engine.model.template import Template
from ...engine.model.terms import Vertex
from ...engine.model.unrolling import unroll
from ...engine.walks.graph import ARROWS, Arrow
from ..declaring.mechanisms import state_or_policy
from ..formats.pictures import Emphasis, require_room
from ..results.checks import Check
from ..syntax import Statement
from ..syntax.checks import CheckSeparation, CheckState
from ..syntax.declarations import StateUse
from ..syntax.exchange import Draw
from ..syntax.search import FindThreats, Why
from ..workspace import Workspace
from .common import under_way, unshown_past
from .windows import beyond_window, window, window_holding, window_horizon

MAX_WHOLE_HORIZON: Final = 8
"""A model with a longer horizon is drawn with a short one, since its steps only repeat."""


class Scene(NamedTuple):
    graph: Unrolled
    emphasis: Emphasis
    notes: tuple[str, ...]


class _View(NamedTuple):
    subject: State | Policy | None = None
    start: int | None = None
    """For a d-SWIG, the first split action."""
    is_projection: bool = False

    def at(self, template: Template, horizon: int) -> Unrolled:
        timeline = unroll(template, horizon)
        require_room(len(timeline.vertices()), "vertices")
        if self.subject and self.start:
            return Unrolled.swig(timeline, Under(template, self.subject, self.start))
        return Unrolled.projection(timeline) if self.is_projection else Unrolled.whole(timeline)


class _Witness(NamedTuple):
    path: tuple[str, ...]
    given: tuple[str, ...]
    horizon: int | None
    view: _View


def scene(statement: Draw, workspace: Workspace) -> Scene:
    if statement.threats:
        return _threatened(statement.threats, statement.horizon, workspace)
    template = workspace.template
    subject: State | Policy | None = None
    if statement.state:
        subject = state_or_policy(workspace, statement.state) if statement.start else workspace.state(statement.state)
    view = _View(subject, statement.start, statement.is_projection)
    horizon = statement.horizon or _usual_horizon(template, view.start or 1)
    horizon = window_horizon(template, statement.steps) if statement.steps else horizon
    witness = _last_witness(workspace)
    notes = []
    if witness and view != _View() and not (view.start and view == witness.view):
        witness = None  # Something else was asked for.
    found = witness and _holding(witness, template, horizon, is_fixed=statement.horizon is not None)
    if witness and found and statement.steps:
        found = window_holding(found, statement.steps, witness.path)
    if witness and found:
        graph = found
        emphasis = Emphasis(witness.path, witness.given, "conditioned on")
        if witness.view != view:
            notes.append(f"this is the d-SWIG from step {witness.view.start}, in which the witness lies")
    else:
        graph = view.at(template, horizon)
        graph = window(graph, statement.steps) if statement.steps else graph
        if isinstance(subject, State):
            emphasis = _members(graph, subject)
        else:
            emphasis = Emphasis() if subject else _members_of_latest(graph, workspace)
        if witness:
            where = "within these steps" if statement.steps else "in the graph at this horizon"
            notes.append(f"the last witness is not {where}")
    if template.assumes_action:
        notes.append("no action is declared, so A is the action")
    if statement.steps:
        return Scene(graph, emphasis, (*notes, *beyond_window(template, statement.steps)))
    notes += unshown_past(template)
    if not statement.horizon and template.horizon not in (None, graph.horizon) and not template.is_static:
        notes.append(f"the model's horizon is {template.horizon}; `horizon` after the file's name draws more steps")
    return Scene(graph, emphasis, tuple(notes))


def _threatened(query: FindThreats, horizon: int | None, workspace: Workspace) -> Scene:
    """The graph with the last copy of each edge that would break a state."""
    from ...engine.search.threats.survey import breaches

    template = workspace.template
    state = workspace.state(query.state)
    edges = list(breaches(under_way(workspace), state, query.depth, workspace.progress).findings)
    graph = _View().at(template, horizon or _usual_horizon(template, query.depth + 1))
    timeline = graph.timeline
    shown: list[tuple[str, Arrow, str]] = []
    for edge in edges[: query.limit]:
        ends = (
            product(timeline.select(edge.source, t), timeline.select(edge.target, t))
            for t in range(timeline.horizon + 2)
        )
        copies = [pair for pairs in ends for pair in pairs if set(pair) <= graph.points.keys()]
        shown += ((str(graph.points[u]), edge.arrow, str(graph.points[v])) for u, v in copies[-1:])
    note = f"{len(shown)} of the {len(edges)} edges that would break the state are in orange, each at its last step"
    return Scene(graph, _members(graph, state)._replace(threats=shown), (note, *unshown_past(template)))


def _usual_horizon(template: Template, at_least: int) -> int:
    if template.horizon and template.horizon <= MAX_WHOLE_HORIZON:
        return template.horizon
    return short_horizon(template, at_least)


def _last_witness(workspace: Workspace) -> _Witness | None:
    """That of the last verdict, unless the model or the state has changed since."""
    if workspace.last_judged is None:
        return None
    statement, result, template, states, policies = workspace.last_judged
    under = statement.under if isinstance(statement, CheckSeparation) else None
    use, criterion = _asked_about(statement)
    path = result.witness
    subject = (policies | states).get(use.name.name) if use else None
    if not path or replace(template.model, labels={}) != replace(workspace.template.model, labels={}):
        return None
    if subject and subject != (workspace.declared.policies | workspace.declared.states).get(subject.name):
        return None
    given = result.given or ()
    horizon = result.witness_horizon if isinstance(result, Check) else None
    if subject and (under or criterion in ("transient", "natural")):
        view = _View(subject, under.start if under else 1)
        swig = Under(template, subject, view.start or 1).swig(unroll(template, horizon or 1), marked="set")
        relabel = partial(_as_drawn, swig)
        drawn = tuple(word if word in ARROWS else relabel(word) for word in path)
        return _Witness(drawn, tuple(map(relabel, given)), horizon, view)
    start = None
    if criterion == "ignorable":
        start = 1
    elif subject and any(_vertex(label, template).set_by_policy for label in path[::2]):
        # The path starts at the action that is judged, and the policy takes the later ones.
        start = (_vertex(path[0], template).step or 0) + 1
    return _Witness(path, given, horizon, _View(subject, start) if start else _View())


def _asked_about(statement: Statement) -> tuple[StateUse | None, str | None]:
    """The state or policy that a statement judges, and the criterion that it names."""
    match statement:
        case CheckState():
            return statement.state, statement.criterion
        case Why():
            return statement.state, statement.goal
        case CheckSeparation() if statement.under:
            return statement.under.subject, None
    return None, None


def _as_drawn(swig: Swig, label: str) -> str:
    """A query writes `natural(A[1])` and `A[1]` for the halves that a graph writes `A[1]` and `A[1](g)`."""
    vertex = _vertex(label, swig.template)
    number = swig.template.number(vertex)
    return str(swig.template.vertex(number if vertex.is_natural else swig.acted(number)))


def _holding(witness: _Witness, template: Template, horizon: int, is_fixed: bool) -> Unrolled | None:
    """The witness's graph at this horizon or, if that is not fixed, at one just long enough to hold it."""
    reward = terms_in(template.model.reward) if template.model.reward else ()
    if witness.horizon and (template.extent.names_horizon or any(t.index and t.index.mentions("T") for t in reward)):
        # Where `T` is written, each horizon has a graph of its own.
        horizons = [witness.horizon]
    else:
        last = max(_vertex(label, template).step or 0 for label in (*witness.path[::2], *witness.given))
        horizons = [max(horizon, last - 1), max(horizon, last)]
    for candidate in horizons:
        if (candidate == horizon or not is_fixed) and (witness.view.start or 1) <= candidate:
            try:
                graph = witness.view.at(template, candidate)
            except Error:
                return None  # A witness that is too long to draw must not stop the picture.
            if len(graph.edges_of(witness.path)) == len(witness.path) // 2 and set(witness.given) <= set(graph.roles):
                return graph
    return None


def _members(graph: Unrolled, state: State) -> Emphasis:
    """The state at the last decision, where the start of the process cuts off least of it."""
    template, step = graph.timeline.template, graph.now or graph.horizon
    members = {template.vertex(number) for number in Problem(template, state).at(step).state(step)}
    # In a d-SWIG, a later state reads the half that the policy sets.
    halves = ((str(vertex._replace(half="set")), str(vertex)) for vertex in members)
    shaded = {acted if acted in graph.roles else natural for acted, natural in halves}
    when = "" if template.is_static else f" at step {'t' if graph.now else step}"
    return Emphasis((), shaded, f"state {state.name}{when}")


def _members_of_latest(graph: Unrolled, workspace: Workspace) -> Emphasis:
    for state in list(workspace.declared.states.values())[-1:]:
        # Nobody asked for this state, so a fault in it must not stop the picture.
        with suppress(Error):
            return _members(graph, state)
    return Emphasis()


def _vertex(label: str, template: Template) -> Vertex:
    """The model's names come first, since they may themselves end in `[1]` or `(g)`."""

    def is_unindexed(name: str) -> bool:
        return name in template.numbers and not template.is_indexed(template.numbers[name])

    if not is_unindexed(label) and label.endswith(")"):
        if label.endswith("(g)") and label != "natural(g)":
            return _vertex(label.removesuffix("(g)"), template)._replace(half="set")
        return _vertex(label.removeprefix("natural(").removesuffix(")"), template)._replace(half="natural")
    name, _, step = label.rpartition("[")
    return Vertex(label) if is_unindexed(label) else Vertex(name, int(step.removesuffix("]")))
