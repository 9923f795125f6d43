"""Whether logs can show a process whose last steps differ from the others, if it stops where the logs do not."""

from collections.abc import Iterable, Iterator

from ...errors import Error
from ...logs.followup import logged_decisions
from ...logs.stored import with_history
from ...model.order import Order
from ...model.template import Template
from ...model.terms import Index, Step, Term
from ...model.unrolling import unroll
from ...simulation.logs import SimulatedLogs
from ...walks.graph import reachable
from ..study import Study


def require_same_end(
    study: Study, template: Template, history: int = 0, outcomes: Iterable[Term] | None = None
) -> None:
    """A law that is written for `L[T]` moves with the horizon, and in the logs it stays where they ended.

    That does no harm if it bears on none of the `outcomes`, which are by default the rewards and the endings.
    """
    logs, horizon = study.logs, template.horizon
    if not (logs and horizon and (written := list(_written_from_the_end(study, template)))):
        return
    if isinstance(logs, SimulatedLogs):
        logged = logs.schedule.horizon + logs.history - max(history, logs.history)
    else:
        logged = logged_decisions(template, with_history(logs, history)) - history if template.actions else logs.steps
        if study.may_end_early:
            logged = max(logged, horizon)  # Every episode may have been over before the horizon.
    # Past the logs, only `stationary` lends rows. Without it there is another error.
    if logged < 1 or logged == horizon or (logged < horizon and not template.model.stationary):
        return

    timeline = unroll(template.with_start("fresh"), horizon)
    order = Order(timeline, study.endings)
    ends = _rewards_and_endings(order) if outcomes is None else (v for each in outcomes for v in timeline.select(each))
    causes = set(reachable(ends, lambda vertex: timeline.neighbours(vertex, "<-")))
    lends_last_rows = template.model.stationary and (template.is_running or logged < horizon)

    for term, changed in written:
        steps = changed.index.at(0, logged) if changed.index and not lends_last_rows else range(1, horizon + 2)
        in_the_logs = timeline.copies(template.numbers[changed.name], steps)
        if not causes.isdisjoint((*timeline.select(changed), *in_the_logs)):
            raise Error(
                f"the model counts `{term}` from the horizon, which is {horizon:,} here and {logged:,} in the logs, "
                "so they do not show this process",
                help=f"write `horizon {logged}`; or, if that step does not move with the horizon, write its number",
            )


def _written_from_the_end(study: Study, template: Template) -> Iterator[tuple[Term, Term]]:
    """Each term that is written with `T` in a mechanism or an edge, and the vertices whose law that changes."""
    logs, model = study.logs, template.model
    origin = logs.schedule.template.model if isinstance(logs, SimulatedLogs) else None
    rules = (*model.mechanisms, *(origin.mechanisms if origin else ()))
    pairs = [(rule.target, rule.target) for rule in rules]
    for edge in (edge for edge in model.edges if edge.pairings):
        pairs += [(edge.source, edge.target), *[(edge.target, edge.source)] * (edge.arrow == "<->")]
    for source, target in pairs:
        variable = template.numbers.get(target.name)
        # A loaded column of a variable that exists only at the end has its value there, or else a blank.
        if variable is None or (target.index and variable not in template.periodic and not origin):
            continue
        if target.index and target.index.first.anchor == "T":
            yield target, target
        elif target.index and target.index.last.anchor == "T":
            yield target, Term(target.name, Index(Step("T", target.index.last.offset + 1), Step("T", 1)))
        elif source.index and source.index.mentions("T") and not target.moves:
            yield source, target


def _rewards_and_endings(order: Order) -> Iterator[int]:
    for k in range(1, order.timeline.horizon + 1):
        yield from order.outcomes(k)
        yield from order.timeline.actions(k)
        for condition in order.conditions:
            yield from condition.news(k)
