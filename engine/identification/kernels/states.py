"""Which transient state has a kernel that the logs identify."""

from collections.abc import Iterator

from ...criteria.conditions import TRANSIENT
from ...criteria.process import Problem
from ...model.model import State
from ...walks.graph import reachable
from ..policies import PolicyQuery
from ..series import lift
from .front_door import FrontDoor


def front_doors(query: PolicyQuery) -> Iterator[tuple[Problem, FrontDoor]]:
    """Through the query's own state, a minimal one that holds it, one with the logged causes, or the history."""
    own = query.judge(query.problem).meets(TRANSIENT)
    if own.holds and own.complete and (door := FrontDoor.of(query.problem)):
        yield query.problem, door
    states = dict.fromkeys((query.problem.state, with_logged_causes(query.problem)))
    larger = [found for state in states for found in PolicyQuery(query.declared, state).larger_states("transient")]
    for _, problem in sorted(larger, key=lambda found: found[0] == "history"):
        if door := FrontDoor.of(problem := query.beside(problem.state)):
            yield problem, door


def with_logged_causes(problem: Problem) -> State:
    """The state, with what else is logged before a decision and bears directly on it or on what follows it.

    Left out of the state, such a variable would count as a hidden cause.
    """
    template, extent = problem.template, problem.extent
    is_numbered = bool(extent.head or template.is_static) and template.horizon is not None
    process = problem.at(template.horizon or 1) if is_numbered else problem.at(2 * extent.margin)
    timeline = process.timeline

    def causes(k: int) -> list[int]:
        def parents(vertex: int) -> list[int]:
            is_open = timeline.known(vertex) > k or (not timeline.is_observed(vertex) and timeline.step(vertex) >= k)
            return list(timeline.neighbours(vertex, "<-")) if is_open else []

        found = reachable([*process.actions(k), *process.news(k + 1)], parents)
        return [vertex for vertex in found if timeline.is_observed(vertex) and timeline.known(vertex) <= k]

    if template.periodic and not is_numbered:
        return problem.state.holding(lift(template, causes(extent.margin), {"": 0, "t": extent.margin}))
    steps = range(1, min(process.horizon, extent.margin) + 1)
    return problem.state.holding(template.vertex(v).term for v in sorted({v for k in steps for v in causes(k)}))
