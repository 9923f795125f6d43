"""The steps around a decision t, as a paper draws a process that repeats."""

from collections.abc import Iterator

from ...engine.criteria.unrolled import Unrolled
from ...engine.errors import Error
from ...engine.model.template import Template
from ...engine.model.terms import Index


def window_horizon(template: Template, steps: Index) -> int:
    """One at which neither the start nor the end of the process reaches these steps."""
    if not template.periodic:
        raise Error("no variable of this model is written with `t`", help="leave out `steps`")
    return _typical(template, steps) + steps.last.offset + template.extent.margin


def window(graph: Unrolled, steps: Index, now: int | None = None) -> Unrolled:
    now = now or _typical(graph.timeline.template, steps)
    shown = steps.at(now, graph.horizon)
    part = graph.only(lambda vertex: vertex.step is None or vertex.step in shown)
    part.now = now
    return part


def window_holding(graph: Unrolled, steps: Index, path: tuple[str, ...]) -> Unrolled | None:
    """Where all steps are alike, `t` may be any of them."""
    extent = graph.timeline.template.extent
    first = steps.first.offset
    last = steps.last.offset
    latest = max(vertex.step or 0 for vertex in graph.points.values() if str(vertex) in path)
    part = window(graph, steps, None if extent.head or extent.tail else max(1 - first, latest - last))
    return part if len(part.edges_of(path)) == len(path) // 2 else None


def beyond_window(template: Template, steps: Index) -> Iterator[str]:
    width = steps.last.offset - steps.first.offset
    for edge in template.model.edges:
        if edge.pairings and edge.source.index and edge.target.index:
            offsets = [*edge.source.offsets(), *edge.target.offsets()]
            if not (edge.source.moves and edge.target.moves) or max(offsets) - min(offsets) > width:
                yield f"`{edge}` reaches beyond these steps"


def _typical(template: Template, steps: Index) -> int:
    return template.extent.margin - steps.first.offset
