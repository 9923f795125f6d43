"""An instrument for every decision: given S_t it moves A_t, and reaches N_{t+1} in no other way."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Final

from ...criteria.conditions import TRANSIENT
from ...criteria.judge import Judge
from ...criteria.process import Problem, Process
from ...criteria.selection import Selection
from ...errors import Error
from ...model.model import State
from ...model.terms import Term
from ...walks.kinds import CONNECTING, STATES
from ...walks.search import Question, reached_nodes
from ..deciding.series import lift
from .states import transient_states

_TRIED: Final = 8
"""How many of the variables nearest to the action a refusal tries."""


def fault_of(instrument: Term, judge: Judge) -> str | None:
    """Why it is none, given the judge's state."""

    def copies(process: Process, t: int) -> set[int]:
        return set(process.timeline.select(instrument, t)) if process.actions(t) else set()

    def excluded(process: Process, t: int) -> Question:
        news, state = process.news(t + 1), process.state(t)
        own, ceiling = copies(process, t), process.ceiling(t)
        return Question(process.timeline, CONNECTING, own, news.__contains__, state, process.actions(t), ceiling)

    def moves_action(process: Process, t: int) -> Question:
        return replace(excluded(process, t), is_target=process.actions(t).__contains__, avoid=())

    judge.problem.extent |= Problem(judge.problem.template, State("", (instrument,))).extent
    if failure := (finding := judge.condition(excluded)).failure:
        return f"it reaches what follows the decision by another way than the action (open path: {failure.path})"
    if not finding.complete:
        return f"it was checked only up to horizon {finding.scope}"
    return "no open path leads from it to the action" if judge.condition(moves_action).holds else None


def offered(selection: Selection, required: State) -> Iterator[Term]:
    """The instruments that have a transient state which holds `required`."""
    read = {term.name for term in required.terms}
    for candidate in islice((term for term in _nearest(selection, required) if term.name not in read), _TRIED):
        judges = (Judge(selection, state) for state in transient_states(selection, required, candidate))
        try:
            if any(not fault_of(candidate, judge) and judge.meets(TRANSIENT).holds for judge in judges):
                yield candidate
        except Error:
            continue  # It is not yet known at some decision.


def _nearest(selection: Selection, required: State) -> Iterator[Term]:
    """The observed variables of the last few steps that are linked to a decision, and known before it."""
    template = selection.declared
    problem = Problem(template, required)
    recurs = not template.periodic.isdisjoint(template.actions)
    margin, lag = problem.extent.margin, problem.extent.lag
    timeline = problem.at(2 * margin if recurs else template.horizon or margin).timeline
    k = margin if recurs else next((k for k in range(1, timeline.horizon + 1) if timeline.actions(k)), 1)
    question = Question(timeline, CONNECTING, timeline.actions(k), lambda _: False, ceiling=timeline.after(k))
    for vertex in dict.fromkeys(node // STATES for node in reached_nodes(question)):
        is_recent = (template.step_of(vertex) or k) >= k - lag and not timeline.is_action(vertex)
        if is_recent and timeline.is_logged(vertex) and timeline.known(vertex) <= k:
            yield from lift(
                template, [vertex], {"t": k} if template.variable_of(vertex) in template.periodic else {"": 0}
            )
