"""Unrolls a template, and refuses the faults that only show at some horizons."""

from collections.abc import Iterator
from itertools import chain

from ..errors import Error
from ..walks.graph import depth_first
from .model import Edge
from .pairing import ANY
from .template import Template
from .timeline import Timeline


def unroll(template: Template, horizon: int, lag: int = 0) -> Timeline:
    try:
        return _checked_timeline(template, horizon, lag)
    except Error as error:
        fault = error
    if template.horizon is None:
        # Every horizon was asked about, so the shortest one with a fault makes the clearest message.
        for shorter in range(1, min(horizon, template.extent.margin)):
            _checked_timeline(template, shorter)
    raise fault


def _checked_timeline(template: Template, horizon: int, lag: int = 0) -> Timeline:
    timeline = Timeline(template, horizon, lag)
    if not template.is_static and (template.extent.head or template.extent.tail):
        if template.may_cycle:
            _refuse_cycles(timeline)
        for source, target in _edges_into_the_past(timeline):
            cause, effect = template.vertex(source), template.vertex(target)
            waits = "" if cause.step else f", since {cause} is not known until step {timeline.step(source)}"
            raise Error(
                f"at horizon {horizon} the edge {cause} -> {effect} points into the past{waits}",
                _written_edge(timeline, source, target).place,
                "give both ends steps that keep the cause first, or declare a shorter `horizon`",
            )
    return timeline


def _edges_into_the_past(timeline: Timeline) -> Iterator[tuple[int, int]]:
    template, horizon = timeline.template, timeline.horizon
    for variable, spreads in template.spreads["->"].items():
        for child, pairs, _ in spreads:
            # Of all the copies of such an edge, the one from its last cause to its first effect is the worst.
            causes = pairs._replace(target=ANY, target_from_end=ANY, lag=ANY).flipped().targets(1, horizon)
            for cause in timeline.copies(variable, causes)[-1:]:
                for effect in timeline.copies(child, pairs.targets(template.step_of(cause) or 1, horizon))[:1]:
                    if _is_backward(timeline, cause, effect):
                        yield cause, effect
    first_indexed = timeline.after(0)
    for cause in chain(timeline.settled, (v for v in template.single["->"] if v >= first_indexed and v in timeline)):
        effects = template.single["->"].get(cause, ())
        yield from ((cause, effect) for effect in effects if _is_backward(timeline, cause, effect))


def _is_backward(timeline: Timeline, cause: int, effect: int) -> bool:
    acts_once = timeline.is_action(effect) and timeline.template.step_of(effect) is None
    return effect in timeline and timeline.step(cause) > (1 if acts_once else timeline.step(effect))


def _refuse_cycles(timeline: Timeline) -> None:
    template, horizon = timeline.template, timeline.horizon
    special = max(template.extent.head, template.extent.tail) + template.extent.reach
    steps = {*range(min(special, horizon) + 1), *range(max(1, horizon - special), horizon + 2)}
    starts = (vertex for step in sorted(steps) for vertex in timeline.numbers(step, step))
    _, cycle = depth_first(filter(timeline.__contains__, starts), timeline.children_within_step)
    if cycle:
        raise Error(
            f"at horizon {horizon} the graph has a cycle: {' -> '.join(str(template.vertex(v)) for v in cycle)}",
            _written_edge(timeline, cycle[-2], cycle[-1]).place,
            "reverse or remove one of these edges, or let one effect take a step",
        )


def _written_edge(timeline: Timeline, source: int, target: int) -> Edge:
    cause, effect = timeline.template.vertex(source), timeline.template.vertex(target)
    return next(
        edge
        for edge in timeline.template.model.edges
        if (edge.source.name, edge.arrow, edge.target.name) == (cause.name, "->", effect.name)
        and any((effect.step or 1) in pairs.targets(cause.step or 1, timeline.horizon) for pairs in edge.pairings)
    )
