"""The transient states through which one step's kernel is sought."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from ...criteria.conditions import TRANSIENT
from ...criteria.process import Problem
from ...criteria.selection import Selection
from ...model.model import State
from ...model.terms import Term
from ...search.states import Wish, state_if_any
from ...walks.graph import reachable
from ..deciding.policies import PolicyQuery
from ..deciding.series import lift
from .front_door import FrontDoor


def front_doors(query: PolicyQuery) -> Iterator[tuple[Problem, FrontDoor]]:
    """Through the query's own state, a larger one, or the history."""

    def problems() -> Iterator[Problem]:
        own = query.judge(query.problem).meets(TRANSIENT)
        yield from [query.problem] if own.holds and own.complete else ()
        yield from map(query.beside, transient_states(query.selection, replace(query.problem.state, name="valid")))
        yield from filter(None, [query.history(TRANSIENT)])

    return ((problem, door) for problem in problems() if (door := FrontDoor.of(problem)))


def transient_states(
    selection: Selection, required: State, instrument: Term | None = None, is_lean: bool = False
) -> Iterator[State]:
    """Each holds `required`, and not the instrument.

    A logged cause that the state leaves out would count as a hidden one, so those that hold them all come first. With
    `is_lean`, those that bear only on the action are left out before that.
    """
    template = selection.declared
    if (template.horizon or 0) > template.extent.margin and not template.extent.head:
        # At one long horizon, lags as long as that would pass for a state.
        selection = selection.on(template.at_horizon(None))
    unwanted = (instrument,) if instrument else ()
    problem = Problem(selection.declared, required)
    causes = (logged_causes(problem, unwanted, of_actions) for of_actions in (not is_lean, is_lean))
    holding = (required.holding(term for term in own if term.name not in selection.lost_by) for own in causes)
    for held in dict.fromkeys((*holding, required)):
        if state := state_if_any(selection, Wish("transient", None, held, unwanted)):
            yield replace(selection.without(state), name=required.name)


def logged_causes(problem: Problem, instruments: Collection[Term], of_actions: bool) -> list[Term]:
    """What is logged before a decision, and bears directly on what follows it, on an instrument, or on the action."""
    template, extent = problem.template, problem.extent
    recurs = not template.periodic.isdisjoint(template.actions)
    process = problem.at(2 * extent.margin if recurs else template.horizon or extent.margin)
    timeline = process.timeline

    def causes(k: int) -> list[int]:
        own = {vertex for term in instruments for vertex in timeline.select(term, k)}

        def parents(vertex: int) -> list[int]:
            is_hidden = not timeline.is_observed(vertex) and timeline.step(vertex) >= k - extent.lag
            is_open = is_hidden or vertex in own or timeline.known(vertex) > k
            is_open &= of_actions or vertex not in process.actions(k)
            return list(timeline.neighbours(vertex, "<-")) if is_open else []

        found = reachable([*process.actions(k), *process.news(k + 1), *own], parents)
        return [v for v in found if timeline.is_observed(v) and timeline.known(v) <= k and v not in own]

    if recurs:
        return lift(template, causes(extent.margin), {"": 0, "t": extent.margin})
    steps = range(1, min(process.horizon, extent.margin) + 1)
    return [template.vertex(vertex).term for vertex in sorted({v for k in steps for v in causes(k)})]
