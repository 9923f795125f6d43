"""Graphs as text."""

from collections import defaultdict
from collections.abc import Iterator

from ...dsl.results import graphs as results
from .base import Paint, lines, moment


@lines.register
def _listing(result: results.Listing, paint: Paint) -> Iterator[str]:
    yield from result.statements or [paint("the model is empty", "quiet")]


@lines.register
def _graph(result: results.Graph, paint: Paint) -> Iterator[str]:
    yield paint(size(len(result.vertices), len(result.edges), result.horizon), "quiet")
    targets = defaultdict(list)
    for source, arrow, target in result.edges:
        targets[source, arrow].append(target)
    yield from (f"{source} {arrow} {', '.join(others)}" for (source, arrow), others in targets.items())
    joined = {vertex for source, _, target in result.edges for vertex in (source, target)}
    if alone := [vertex for vertex in result.vertices if vertex not in joined]:
        yield f"with no edge: {', '.join(alone)}"


@lines.register
def _definition(result: results.Definition, paint: Paint) -> Iterator[str]:
    yield from result.statements


@lines.register
def _latex(result: results.Latex, paint: Paint) -> Iterator[str]:
    yield from result.latex.splitlines()


def size(vertices: int, edges: int, horizon: int | None) -> str:
    counts = f"{vertices} {'vertex' if vertices == 1 else 'vertices'} and {edges} edge{'s' * (edges != 1)}"
    return counts + moment(horizon, None)
