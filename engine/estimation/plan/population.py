"""Whom a value is about: those who start at each episode's first decision, or at any of its rows."""

from ...criteria.checks import Checker
from ...criteria.process import Process
from ...logs.recording import recording_of
from ...logs.stages import Stages
from ...model.expressions import Number, terms_in
from ...simulation.logs import SimulatedLogs
from ...walks.kinds import CONNECTING
from ...walks.search import Question
from ..study import Estimand
from .plan import Population


def population_for(estimand: Estimand, stages: Stages, is_mean: bool) -> Population:
    logs, template = estimand.study.logs, estimand.study.template
    if not (logs and template.is_running):
        return Population()
    history = max(stages.history, logs.history) if isinstance(logs, SimulatedLogs) else stages.history
    is_free = not (is_mean or recording_of(logs).fixes_time_zero)
    return Population(history, is_free and _rows_are_alike(estimand, stages))


def _rows_are_alike(estimand: Estimand, stages: Stages) -> bool:
    """Whether a later row's state has the law of a first one, and means the same to the reward and the policy."""
    if not stages.recurs or estimand.study.may_end_early:
        return False
    is_numbered = any(term.index and not term.moves for term in stages.terms())
    if is_numbered or any(term.index for term in terms_in(estimand.selecting or Number(1))):
        return False
    if not (censored := stages.order.censored):
        return True
    if estimand.among:
        return False
    marks = {stages.order.timeline.template.numbers[name] for name in censored.names}

    def stayers_are_typical(process: Process, t: int) -> Question:
        timeline = process.timeline

        def is_earlier_loss(vertex: int) -> bool:
            return timeline.template.variable_of(vertex) in marks and timeline.known(vertex) <= t

        return Question(timeline, CONNECTING, process.state(t), is_earlier_loss, ceiling=process.ceiling(t))

    holds_a_mark = any(term.name in censored.names for term in stages.process.problem.state.terms)
    return not holds_a_mark and Checker(stages.process.problem).condition(stayers_are_typical).holds
