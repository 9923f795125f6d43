"""Whether the chances that the nodes can fit multiply to the chance of an episode, as importance sampling needs.

The headline asks less. It needs each node's law, and not that of the whole episode with its total.
"""

from collections.abc import Callable

from ...criteria.checks import Checker
from ...criteria.process import Process
from ...model.order import Order
from ...walks.kinds import CONNECTING
from ...walks.search import Question
from .plan import Design
from .requirements import lies_within


def why_weights_mislead(design: Design) -> str | None:
    if design.estimand.among:
        return "it would weigh all episodes, and not those that meet `among`"
    if {term.name for term in design.stages.terms()}.intersection(design.study.with_blanks("at random")):
        return "it needs whole episodes, and some have blanks"
    requirements, adjustment, order = design.requirements, design.adjustment, design.stages.order
    checker = Checker(design.stages.process.problem)
    interims = frozenset().union(*adjustment.interims)

    def is_left_out(process: Process, t: int, last_paid: int, given: set[int]) -> Callable[[int], bool]:
        """Whatever else an episode's weight or its total reads."""
        timeline, is_forgotten = process.timeline, process.forgotten(t)

        def contains(vertex: int) -> bool:
            is_interim = timeline.known(vertex) <= t and timeline.template.vertex(vertex).name in interims
            is_read = is_forgotten(vertex) or is_interim or process.payments.is_read(vertex, 1, last_paid)
            return is_read and vertex not in given

        return contains

    def choices(process: Process, t: int) -> Question:
        given = set(process.state(t))
        is_target = is_left_out(process, t, t - 1, given)
        return Question(process.timeline, CONNECTING, process.actions(t), is_target, given, ceiling=process.ceiling(t))

    def losses(process: Process, t: int) -> Question:
        own = Order(process.timeline, order.endings)
        assert own.censored
        named = process.timeline.template.vertex
        given = {*process.state(t), *process.actions(t), *(v for v in own.news(t) if named(v).name in interims)}
        # The loan of stayers vouches for a reward that the loss hides.
        is_target = is_left_out(process, t, t if own.losses(t).after_reward else t - 1, given)
        marks = own.censored.news(t) if t < process.horizon or own.losses(t).before_reward else set()
        return Question(process.timeline, CONNECTING, marks - given, is_target, given, ceiling=process.ceiling(t))

    if requirements.unlogged_steps != frozenset() and not adjustment.needs_products:
        if not checker.condition(choices).holds:
            return "the logs' choices depend on a past that the state forgets"
        if adjustment.pooled and not lies_within(adjustment.pooled, requirements.pooled(adjustment, with_null=True)):
            return "the logs' choices may differ between the steps that share their rows"
    if order.censored and not checker.condition(losses).holds:
        return "the losses depend on a past that the state forgets"
    return None
