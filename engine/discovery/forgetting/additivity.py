"""Whether the effects of a decision's joint actions add up: Q(s, a) = Σ_j Q_j(s, a_j).

If so, a row tells of each action that it took, whatever the others were. Two prices that are each tried one time in
twenty are then valued from a twentieth of the rows, and not from one in four hundred.
"""

from collections.abc import Iterator

from ...estimation.plan.plan import Design
from ...model.expressions import Expression, Operation, terms_in
from ...walks.graph import reachable


def actions_add_up(design: Design, is_approximate: bool) -> bool:
    """They must be chosen independently, and no two may reach one summand of the reward, or the next state.

    Two that reach different members could still meet later. That is allowed only where the state `is_approximate`,
    since there any outcome is a member, for the little that it tells of a lasting hidden cause.
    """
    template, process = design.template, design.stages.process
    timeline = process.timeline
    if len(template.actions) < 2 or any(ending.condition for ending in design.study.endings):
        return False
    assert template.model.reward
    summands = [list(terms_in(each)) for each in _summands(template.model.reward)]

    def holds_at(k: int) -> bool:
        actions = set(timeline.actions(k))

        def effects(vertex: int) -> list[int]:
            known = (v for v in timeline.neighbours(vertex, "->") if timeline.known(v) <= k + 1)
            return [v for v in known if v not in timeline.actions(k + 1)]

        for action in actions:
            causes = timeline.neighbours(action, "<-")
            if timeline.neighbours(action, "<->") or any(v in actions or not timeline.is_observed(v) for v in causes):
                return False
        reached = [set(reachable([action], effects)) for action in actions]
        members = set(process.state(k + 1)) if k < timeline.horizon else set()
        steps = range(max(1, k - 1), k + template.extent.lag + 2)
        parts = [{v for term in terms for v in timeline.select(term, t)} for terms in summands for t in steps]
        parts += [{member} for member in members] if is_approximate else [members]
        return all(sum(not part.isdisjoint(own) for own in reached) <= 1 for part in parts)

    return all(map(holds_at, template.extent.special_steps(timeline.horizon)))


def _summands(expression: Expression) -> Iterator[Expression]:
    if isinstance(expression, Operation) and expression.operator in ("+", "-"):
        for operand in expression.operands:
            yield from _summands(operand)
    else:
        yield expression
