"""Where the vertices go."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations, permutations
from statistics import fmean
from typing import Final

from ....engine.criteria.unrolled import Unrolled
from ....engine.walks.graph import depth_first
from .shapes import Node, page_fit

_GAP: Final = 52 + 30j
"""Between columns, and between rows."""
_DOWNWARD_GAP: Final = 24 + 16j
"""Between layers, and within one."""
_MAX_ROWS_TO_SORT: Final = 24
_MAX_STRETCH: Final = 6


def place(graph: Unrolled, nodes: dict[str, Node]) -> None:
    # The halves of an action nearly touch, unless the policy reads the natural one and an arrow must fit between them.
    split = 18 if any(target == f"{source}(g)" for source, _, target in graph.edges) else 3
    if not graph.timeline.template.is_static:
        _in_columns(graph, nodes, split)
        return
    # A split action takes one place, that of its natural half.
    slots: dict[str, list[Node]] = defaultdict(list)
    for vertex in graph.points.values():
        slots[vertex.name].append(nodes[str(vertex)])
    sizes = {name: _size(slot, split) for name, slot in slots.items()}
    drawn = [centres for squeeze in (1, 0.8, 0.6) if (centres := _as_drawn(graph, sizes, squeeze))]
    layouts = drawn or [_in_layers(graph, sizes, _GAP), _downwards(graph, sizes)]
    for name, centre in max(layouts, key=lambda centres: page_fit(_extent(centres, sizes))).items():
        _put(slots[name], centre, split)


def cells(graph: Unrolled) -> dict[str, tuple[int, int]]:
    """The column and row of each vertex: its step, and its variable."""
    rows = {name: row for row, name in enumerate(_rows(graph))}
    timeline = graph.timeline
    # An unindexed outcome reads best after the last decision that it waits for, unless it affects that step.
    children = (child for number in timeline.settled for child in timeline.children_within_step(number))
    final = timeline.settled if all(child in timeline.settled for child in children) else {}

    def column(number: int) -> int:
        if graph.roles[str(graph.points[number])] == "action":
            return max(1, timeline.step(number))
        return timeline.known(number) if number in final else timeline.step(number)

    # Steps that are not shown take no room.
    columns = {number: column(number) for number in graph.points}
    shown = {step: position for position, step in enumerate(sorted({0, *columns.values()}))}
    return {str(vertex): (shown[columns[number]], rows[vertex.name]) for number, vertex in graph.points.items()}


def _in_columns(graph: Unrolled, nodes: dict[str, Node], split: float) -> None:
    slots: dict[tuple[int, int], list[Node]] = defaultdict(list)
    at = cells(graph)
    for label, cell in at.items():
        slots[cell].append(nodes[label])
    sizes = {cell: _size(slot, split) for cell, slot in slots.items()}
    # Steps are evenly spaced, so that every copy of an edge can have one shape.
    width = max((size.real for (step, _), size in sizes.items() if step), default=0)
    baseline = max((size.real for (step, _), size in sizes.items() if not step), default=0)
    heights = {row: size.imag for (_, row), size in sorted(sizes.items(), key=lambda item: item[0][1])}
    # An edge that skips a step has to pass between two rows.
    skips = any(at[u][0] and at[v][0] - at[u][0] > 1 and at[u][1] != at[v][1] for u, _, v in graph.edges)
    ys = dict(zip(heights, _stacked(list(heights.values()), _GAP.imag + 10 * skips), strict=True))
    pitch = width + _GAP.real + (6 + 6 * skips) * min(len(heights), 12)
    for (step, row), slot in slots.items():
        _put(slot, complex(step * pitch if step else (width - baseline) / 2, ys[row]), split)


def _rows(graph: Unrolled) -> list[str]:
    """The variables, in an order that keeps edges short, with causes above their effects where that is free."""
    vertices = {str(vertex): vertex for vertex in graph.points.values()}
    latent = {vertices[label].name for label, role in graph.roles.items() if role == "latent"}
    names = sorted(dict.fromkeys(vertex.name for vertex in vertices.values()), key=lambda name: name not in latent)
    if len(names) > _MAX_ROWS_TO_SORT:
        return names
    kinds = {(vertices[u].name, vertices[v].name, vertices[u].step == vertices[v].step) for u, _, v in graph.edges}

    def cost(order: list[str]) -> int:
        row = {name: n for n, name in enumerate(order)}
        spans = ((row[v] - row[u], is_upright) for u, v, is_upright in kinds)
        lengths = sum(abs(span) * (10 if is_upright else 6) + (span < 0) * 2 for span, is_upright in spans)
        return lengths + sum(map(row.__getitem__, latent))

    least = cost(names)
    improved = True
    while improved:
        improved = False
        for old, new in permutations(range(len(names)), 2):
            order = names.copy()
            order.insert(new, order.pop(old))
            if (length := cost(order)) < least:
                names = order
                least = length
                improved = True
    return names


def _as_drawn(graph: Unrolled, sizes: dict[str, complex], squeeze: float) -> dict[str, complex] | None:
    """The imported positions, stretched until no two vertices touch. dagitty, too, scales each axis by itself."""
    if not sizes or not sizes.keys() <= graph.positions.keys():
        return None
    xs, ys = (_shares([graph.positions[name][axis] for name in sizes]) for axis in (0, 1))
    side = len(sizes) ** 0.5
    width = side * (fmean(size.real for size in sizes.values()) + _GAP.real)
    height = side * 70
    points = {name: complex(x * width * squeeze, y * height) for name, x, y in zip(sizes, xs, ys, strict=True)}
    stretch = 1.0
    for one, other in combinations(sizes, 2):
        apart, needed = points[one] - points[other], (sizes[one] + sizes[other]) / 2 + 26 + 22j
        stretch = max(stretch, 1 / max(abs(apart.real) / needed.real, abs(apart.imag) / needed.imag, 1e-9))
    return {name: point * stretch for name, point in points.items()} if stretch <= _MAX_STRETCH else None


def _downwards(graph: Unrolled, sizes: dict[str, complex]) -> dict[str, complex]:
    """Causes above their effects. Names are wider than they are high, so many layers take less room this way."""
    turned = _in_layers(graph, {name: _transposed(size) for name, size in sizes.items()}, _DOWNWARD_GAP)
    return {name: _transposed(centre) for name, centre in turned.items()}


def _transposed(point: complex) -> complex:
    return complex(point.imag, point.real)


def _extent(centres: dict[str, complex], sizes: dict[str, complex]) -> complex:
    corners = [centres[name] + sign * size / 2 for name, size in sizes.items() for sign in (-1, 1)] or [0j]
    xs, ys = [corner.real for corner in corners], [corner.imag for corner in corners]
    return complex(max(xs) - min(xs), max(ys) - min(ys))


def _in_layers(graph: Unrolled, sizes: dict[str, complex], gap: complex) -> dict[str, complex]:
    """Causes left of their effects, in the manner of Sugiyama."""
    names = {str(vertex): vertex.name for vertex in graph.points.values()}
    children: dict[str, list[str]] = {name: [] for name in sizes}
    for source, arrow, target in graph.edges:
        if arrow == "->":
            children[names[source]].append(names[target])
    depths = _depths(children)
    layers: list[list[Hashable]] = [[] for _ in range(max(depths.values(), default=-1) + 1)]
    for name, depth in depths.items():
        layers[depth].append(name)
    neighbours: dict[Hashable, list[Hashable]] = defaultdict(list)
    for source, arrow, target in graph.edges:
        first, last = sorted((names[source], names[target]), key=depths.__getitem__)
        # An edge that skips a few layers keeps a lane in each, which it shares with its siblings.
        skipped = range(depths[first] + 1, depths[last]) if arrow == "->" and depths[last] - depths[first] <= 4 else ()
        previous: Hashable = first
        for stop in (*((first, depth) for depth in skipped), last):
            if isinstance(stop, tuple) and stop not in neighbours:
                layers[stop[1]].append(stop)
            neighbours[previous].append(stop)
            neighbours[stop].append(previous)
            previous = stop
    heights: dict[Hashable, float] = {name: size.imag for name, size in sizes.items()}
    ys = _untangled(layers, neighbours, heights, gap.imag)
    widths = [max((sizes[item].real for item in layer if isinstance(item, str)), default=0) for layer in layers]
    xs = _stacked(widths, gap.real + 3 * min(max(map(len, layers), default=0) - 2, 15))
    return {name: complex(xs[depth], ys[name]) for name, depth in depths.items()}


def _depths(children: dict[str, list[str]]) -> dict[str, int]:
    order, _ = depth_first(reversed(children), children.__getitem__)
    depths = dict.fromkeys(children, 0)
    for name in order:
        for child in children[name]:
            depths[child] = max(depths[child], depths[name] + 1)
    for name in order:
        if not depths[name] and children[name]:
            depths[name] = min(depths[child] for child in children[name]) - 1
    return depths


def _untangled(
    layers: list[list[Hashable]], neighbours: dict[Hashable, list[Hashable]], heights: dict[Hashable, float], gap: float
) -> dict[Hashable, float]:
    """Sweep to and fro, sorting each layer by the mean height of each member's neighbours."""
    ys: dict[Hashable, float] = {}
    for layer in (layers + layers[::-1]) * 4:
        known = {item: [ys[other] for other in neighbours[item] if other in ys] for item in layer}
        layer.sort(key=lambda item: fmean(known[item]) if known[item] else ys.get(item, 0))
        ys.update(zip(layer, _stacked([heights.get(item, 14) for item in layer], gap), strict=True))
    return ys


def _stacked(lengths: Sequence[float], gap: float) -> list[float]:
    """The middles of things laid end to end, centred on 0."""
    middles = []
    end = -(sum(lengths) + gap * (len(lengths) - 1)) / 2
    for length in lengths:
        middles.append(end + length / 2)
        end += length + gap
    return middles


def _shares(numbers: list[float]) -> list[float]:
    low, high = min(numbers) / 2, max(numbers) / 2
    return [(number / 2 - low) / (high - low or 1) for number in numbers]


def _size(slot: list[Node], split: float) -> complex:
    return complex(sum(node.size.real + split for node in slot) - split, slot[0].size.imag)


def _put(slot: list[Node], centre: complex, split: float) -> None:
    for node, x in zip(slot, _stacked([node.size.real for node in slot], split), strict=True):
        node.centre = centre + x
