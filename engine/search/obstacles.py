"""When no state exists: what would do instead."""

from collections.abc import Iterable
from dataclasses import replace
from operator import methodcaller
from typing import NamedTuple

from ..criteria.checks import Checker
from ..criteria.process import Problem
from ..model.model import State
from ..model.template import Template
from ..model.terms import Index, Step, Term, Vertex
from ..walks.walk import Walk
from .boundary import Cause, DeadEnd
from .branching import GOALS
from .slots import Slots, met
from .states import QUICK, Wish, any_state


class Obstacle(NamedTuple):
    cause: Cause
    path: Walk[Vertex] | None
    step: int
    left_out: list[str]
    """The variables that could block the path, and that this branch of the search left out."""


def obstacles(slots: Slots, dead_ends: Iterable[DeadEnd]) -> list[Obstacle]:
    """One that stops every state, or else one of each cause. Steps are moved as early as they can go."""
    found, extent = [], slots.problem.extent
    for dead_end in sorted(dead_ends, key=lambda dead_end: dead_end.cause):
        path, t, left_out = dead_end.path, dead_end.step, []
        if path:
            colliders = path.colliders()
            blockers = (v for v in path.vertices[1:-1] if v not in colliders)
            left_out = [v.name for v in blockers if slots.needs_for(v, t, dead_end.horizon)]
            earliest = min([t, *(v.step for v in path.vertices if v.step is not None)])
            gap = 0 if extent.head or extent.tail else max(0, earliest - 1)
            path, t = path.map(methodcaller("shifted", -gap)), t - gap
        found.append(Obstacle(dead_end.cause, path, t, list(dict.fromkeys(left_out))))
        if not dead_end.blame:
            return found[-1:]
    return found


def whole_history(slots: Slots, wish: Wish) -> State | None:
    """The state that forgets nothing it is allowed to see, if that is valid."""
    forbidden = {slot for term in wish.forbidden for slot, _ in slots.named(term)}
    # A variable's whole history would hold its pins.
    partly = {slots.all[slot].variable for slot in forbidden if slots.is_pin(slot)}
    forbidden |= {n for n, slot in enumerate(slots.all) if slot.variable in partly}
    depths = [slots.deepest(n, slots.timeline.horizon) * (n not in forbidden) for n in range(len(slots))]
    if slots.is_regime:
        history = slots.state(depths)
    else:
        newest = list(map(slots.term, met([min(1, depth) for depth in depths])))
        moving = {term.name for term in newest if term.moves}
        kept = (term for term in newest if term.moves or term.name not in moving)
        since_start = (Term(v.name, Index(Step("", 1), v.index.last)) if v.index and v.moves else v for v in kept)
        history = State("S", tuple(since_start))
    finding = Checker(Problem(slots.template, history)).criteria(GOALS[wish.goal])
    return history if finding.holds and finding.complete else None


def latents_worth_measuring(template: Template, wish: Wish) -> list[list[str]]:
    """Sets of latent variables that would let a state exist: each one that does alone, or else one set that does."""
    latents = [template.names[variable] for variable in sorted(template.latents)]

    def helps(measured: list[str]) -> bool:
        still_hidden = tuple(term for term in template.model.latents if term.name not in measured)
        slots = Slots(Template(replace(template.model, latents=still_hidden, actions=actions)))
        return bool(any_state(slots, replace(wish, minimal=False), QUICK // 10, polish=0).states)

    actions = tuple(Term(template.names[action]) for action in template.actions)
    if not latents or not helps(latents):
        # With no reward declared, a measured variable becomes a reward too, so measuring all can fail where one works.
        return [[name] for name in latents if template.model.reward is None and helps([name])]
    needed, hopeful = list(latents), set(latents)
    for name in latents:
        if helps(fewer := [other for other in needed if other != name]):
            needed = fewer
        elif template.model.reward:
            hopeful -= set(fewer)  # What does not help together does not help alone.
    return [[name] for name in latents if name in hopeful and helps([name])] or [needed]
