"""A table may lack rows, and leaves those states to `null`. A formula then needs a state that shows what `null` does.

Take a decision's actions in causal order. Where the policy leaves action a alone, its law is the logged
P(a | S_t, earlier actions), if that depends neither on the forgotten past nor on who took the other decisions.
"""

from collections.abc import Callable, Sequence
from functools import partial
from graphlib import CycleError, TopologicalSorter

from ...criteria.process import Problem, Process
from ...horizons.claim import Claim
from ...horizons.decide import decide
from ...model.expressions import Table
from ...model.mechanisms import rule_at
from ...model.model import Mechanism
from ...walks.graph import reachable
from ...walks.search import Question
from .policies import PolicyQuery, Switched


def rule_for(query: PolicyQuery, process: Process, action: int) -> Mechanism | None:
    assert query.policy
    name = process.timeline.template.vertex(action).name
    return rule_at(query.policy.rules, name, process.timeline.step(action), process.horizon)


def causal_order(query: PolicyQuery) -> tuple[str, ...] | None:
    """One order of the actions that suits both `null` and the policy at every step, if there is one."""
    template, long = query.template, 2 * query.problem.extent.margin
    process = query.problem.at(min(template.horizon or long, long))
    timeline = process.timeline
    # Where the order is free, an action that is left alone comes first, so that its law is given no set one.
    is_set = {rule.target.name for rule in query.policy.rules if not rule.step} if query.policy else set()
    sorter = TopologicalSorter[int](
        dict.fromkeys(sorted(template.actions, key=lambda a: template.names[a] in is_set), ())
    )
    for t in range(1, process.horizon + 1):
        actions = set(process.actions(t))
        edges = [(a, b) for a in actions for b in reachable([a], timeline.children_within_step) if b != a]
        edges += ((a, b) for b, (_, read) in query.choices(process, [t]).items() for a in read)
        for cause, effect in edges:
            if {cause, effect} <= actions:
                sorter.add(template.variable_of(effect), template.variable_of(cause))
    try:
        return tuple(template.names[action] for action in sorter.static_order())
    except CycleError:
        return None


def shows_null(query: PolicyQuery, problem: Problem, order: Sequence[str], with_gaps: bool = True) -> bool:
    """Whether a nested state serves a policy that leaves actions alone and, `with_gaps`, whichever rows it lacks."""

    def may_leave(rule: Mechanism | None) -> bool:
        return rule is None or (with_gaps and isinstance(rule.expression, Table))

    def is_set(process: Process, vertex: int) -> bool:
        return process.timeline.is_action(vertex) and rule_for(query, process, vertex) is not None

    def transition(horizon: int, t: int) -> Question:
        process = problem.at(horizon)
        graph = Switched(process, partial(is_set, process))
        return graph.question(t, process.news(t + 1), process.state(t).union(process.actions(t)))

    def behaviour(position: int, horizon: int, t: int) -> Question:
        process = problem.at(horizon)
        ranks = {action: order.index(problem.template.vertex(action).name) for action in process.actions(t)}
        rules = {action: rule_for(query, process, action) for action in ranks if ranks[action] == position}
        left = {action for action, rule in rules.items() if may_leave(rule)}
        graph = Switched(process, lambda vertex: vertex not in left and is_set(process, vertex))
        return graph.question(t, left, process.state(t).union(a for a in ranks if ranks[a] < position))

    asks: list[Callable[[int, int], Question]] = [
        transition,
        *(partial(behaviour, position) for position in range(len(order))),
    ]
    verdicts = (decide(Claim(problem.template, problem.extent, ask)) for ask in asks)
    return all(verdict.holds and verdict.complete for verdict in verdicts)
