"""`find state` and `why`."""

from dataclasses import replace
from typing import Any

from ...engine.errors import Error
from ...engine.model.model import State
from ...engine.model.terms import Term
from ...engine.search import obstacles, reasons
from ...engine.search.branching import GOALS
from ...engine.search.measuring import latents_worth_measuring
from ...engine.search.slots import SHORT_HORIZON, Slots
from ...engine.search.states import POLISH, WORK, Found, Wish, any_state, find_states
from ..results import search as results
from ..syntax import search as syntax
from ..workspace import Workspace, execute
from . import sentences, separators, threats  # noqa: F401  (they register the other kinds of `find`)
from .bounds import instrument_offers, transient_state
from .common import heading, outcome, state_statement, under_way, verdict_notes


@execute.register
def _find_state(statement: syntax.FindState, workspace: Workspace) -> results.States:
    template, options = workspace.template, statement.options
    slots = Slots(under_way(workspace)).for_state(State("", options.required))
    for term in options.forbidden:
        template.declared(term) if term.index is None else template.variable(term)
    wish = Wish(statement.goal, options.depth, slots.holding(options.required), options.forbidden)
    polish = WORK if statement.aim == "smallest" else POLISH
    found = find_states(slots, wish, options.limit, polish=polish, progress=workspace.progress)
    workspace.declared = replace(workspace.declared, found=(statement.goal, tuple(found.states)))
    notes = verdict_notes(slots.selection)
    if found.states and template.horizon and "endless memory" in found.dead_ends:
        notes += (f"past horizon {SHORT_HORIZON}, states that must reach back to the start are not listed",)
    if not found.states and "confounding" in found.dead_ends:
        notes += instrument_offers(slots.selection, wish.required, "estimate g")
    return results.States(
        **heading(statement, notes),
        states=tuple(map(_members, found.states)),
        statements=tuple(map(state_statement, found.states)),
        found=tuple(found.states),
        more=found.more,
        complete=found.is_complete,
        interrupted=found.is_interrupted,
        depth=options.depth,
        **(_why_none(slots, wish, found) if found.is_complete and not found.states else {}),
    )


def _members(state: State) -> Any:
    steps = [tuple(term.plain() for term in terms) for terms in state.overrides.values() or [state.members]]
    return tuple(steps) if state.overrides else steps[0]


def _why_none(slots: Slots, wish: Wish, found: Found) -> dict[str, Any]:
    if wish.largest_lag is not None:
        wish = replace(wish, largest_lag=None)
        found = any_state(slots, wish)
        if found.states or not found.is_complete:
            return {"deeper": state_statement(found.states[0]) if found.states else None}
    template = slots.template
    history = obstacles.whole_history(slots, wish)
    transient = (
        None
        if wish.goal == "transient"
        else transient_state(slots.selection, replace(wish.required, name="S"), wish.forbidden)
    )
    return {
        "impossible": True,
        "transient": transient and state_statement(transient),
        "among": sentences.states_searched(slots.is_regime, found.numbered),
        "obstacles": tuple(
            results.Obstacle(
                cause=obstacle.cause,
                reason=sentences.why_no_state(obstacle, template),
                witness=tuple(obstacle.path.words()) if obstacle.path and obstacle.path.arrows else None,
            )
            for obstacle in obstacles.obstacles(slots, found.dead_ends.values())
        ),
        "history_works": history is not None,
        "history": history and state_statement(history),
        "measure": tuple(latents_worth_measuring(slots.selection, wish)),
    }


@execute.register
def _why(statement: syntax.Why, workspace: Workspace) -> results.Why:
    template, member = workspace.template, statement.member
    template.variable(member)
    goal, states = (
        (statement.goal, (workspace.state(statement.state),)) if statement.state else workspace.declared.found
    )
    smaller = _first_without(member, states)
    selection = under_way(workspace)
    verdict = outcome(reasons.what_breaks(selection, smaller, GOALS[goal or "valid"]), template)
    return results.Why(
        **heading(statement, verdict_notes(selection)),
        member=member.plain(),
        needed=not verdict["holds"],
        fails_at=verdict["fails_at"],
        witness=verdict["witness"],
        given=verdict["given"],
        reason=verdict["reason"],
    )


def _first_without(member: Term, states: tuple[State, ...]) -> State:
    for state in states:
        if (smaller := reasons.without(state, member)) != state:
            return smaller
    if not states:
        raise Error("no state has been found", help=f"run `find state` first, or write `why {member} in S`")
    raise Error(f"`{member}` is not a member", member.place, f"the state is `{state_statement(states[0])}`")
