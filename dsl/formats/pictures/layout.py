"""Turns a graph into plain geometry, which each format then writes out."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from typing import Final, Literal, NamedTuple

from ....engine.criteria.unrolled import Role, Unrolled
from ....engine.errors import Error
from ....engine.walks.graph import Arrow
from .labels import SMALL_SIZE, Label, text_width
from .placing import place
from .shapes import SHAPES, Caption, Link, Node, Picture, Shape, bezier, size_for

MAX_VERTICES: Final = 1_000
MAX_EDGES: Final = 5_000

_MARGIN: Final = 8 + 8j
_KEY: Final = 11


class Emphasis(NamedTuple):
    witness: tuple[str, ...] = ()
    """Vertices and arrows in turn."""
    shaded: Collection[str] = ()
    caption: str = ""
    """What the shaded vertices are."""
    threats: Collection[tuple[str, Arrow, str]] = ()
    """Edges that the graph lacks."""


def lay_out(graph: Unrolled, emphasis: Emphasis) -> Picture:
    from .routing import route  # It needs numpy, which `export` can do without.

    require_room(len(graph.points), "vertices")
    require_room(len(graph.edges) + len(emphasis.threats), "edges")
    graph = _without_orphans(graph, emphasis)
    by_label = _nodes(graph, emphasis)
    place(graph, by_label)
    nodes = list(by_label.values())
    families = _families(graph, emphasis)
    route(nodes, families)
    links = sorted((link for family in families for link in family), key=lambda link: link.on_witness)
    picture = Picture(_crop(nodes, links), nodes, links, [], [])
    _add_legend(picture, emphasis.caption)
    return picture


def require_room(count: int, what: Literal["vertices", "edges"]) -> None:
    if count > (limit := MAX_VERTICES if what == "vertices" else MAX_EDGES):
        fix = "choose a shorter horizon, or `export` the graph"
        raise Error(f"a picture may have {limit:,} {what}, and this one has {count:,}", help=fix)


def _without_orphans(graph: Unrolled, emphasis: Emphasis) -> Unrolled:
    """Unrolling leaves copies at the ends whose edges all fall outside. The halves of an action stay together."""
    ends = {end for source, _, target in (*graph.edges, *emphasis.threats) for end in (source, target)}
    ends |= set(emphasis.shaded)
    joined = {(vertex.name, vertex.step) for vertex in graph.points.values() if str(vertex) in ends}
    names = {name for name, _ in joined}
    return graph.only(lambda vertex: (vertex.name, vertex.step) in joined or vertex.name not in names)


def _nodes(graph: Unrolled, emphasis: Emphasis) -> dict[str, Node]:
    vertices = set(graph.points.values())
    in_swig = any(vertex.set_by_policy for vertex in vertices)
    nodes = {}
    rows = defaultdict(list)
    for vertex in graph.points.values():
        title = str(vertex)
        role = graph.roles[title]
        shape: Shape = SHAPES[role]
        if vertex._replace(half="set") in vertices:
            shape = "right half" if vertex.set_by_policy else "left half"
        label = Label.of(vertex, graph, shape == "left half", in_swig)
        is_shaded, on_witness = title in emphasis.shaded, title in emphasis.witness[::2]
        nodes[title] = Node(title, label, role, shape, size_for(label, shape), 0j, is_shaded, on_witness)
        rows[vertex.name, shape].append(nodes[title])
    for row in rows.values():
        widest = max((node.size for node in row), key=abs)
        for node in row:
            node.size = widest
    return nodes


def _families(graph: Unrolled, emphasis: Emphasis) -> list[list[Link]]:
    """The links, with the copies of each edge together."""
    vertices = list(graph.points.values())
    numbers = {label: number for number, label in enumerate(graph.vertices)}
    marked = set(graph.edges_of(emphasis.witness))
    families: dict[Hashable, list[Link]] = defaultdict(list)
    for edge in graph.edges:
        source = numbers[edge[0]]
        arrow = edge[1]
        target = numbers[edge[2]]
        one, other = vertices[source], vertices[target]
        link = Link(source, target, arrow == "<->", edge in marked, other.set_by_policy)
        if one.step and other.step:
            other = other._replace(step=other.step - one.step)
            one = one._replace(step=0)
        families[one, arrow, other].append(link)
    threats = (Link(numbers[u], numbers[v], arrow == "<->", is_threat=True) for u, arrow, v in emphasis.threats)
    return [*families.values(), *([link] for link in threats)]


def _crop(nodes: list[Node], links: list[Link]) -> complex:
    """Move everything into the corner, and return the size that it takes up."""
    points = [node.centre + sign * node.size / 2 for node in nodes for sign in (-1, 1)] or [0j]
    points += (bezier(link.curve, n / 12) for link in links for n in range(1, 12))
    xs, ys = [point.real for point in points], [point.imag for point in points]
    shift = _MARGIN - complex(min(xs), min(ys))
    for node in nodes:
        node.centre += shift
    for link in links:
        start, first, second, end = link.curve
        link.curve = start + shift, first + shift, second + shift, end + shift
    return complex(max(xs), max(ys)) + shift + _MARGIN


def _add_legend(picture: Picture, shading: str) -> None:
    def key(title: str, role: Role, shape: Shape | None = None, **flags: bool) -> Node:
        size = complex(_KEY * (1.155 if role == "reward" else 1), _KEY)
        return Node(title, Label(), role, shape or SHAPES[role], size, 0j, **flags)

    looks = {(node.role, node.shape) for node in picture.nodes}
    titles = {"left half": "natural action", "right half": "set by the policy"}
    shapes: tuple[Shape, ...] = ("box", "left half", "right half", "hexagon", "round")
    keys = [
        key(titles.get(shape, role), role, shape)
        for role, shape in sorted(looks, key=lambda look: shapes.index(look[1]))
        if role != "observed"
    ]
    keys += [key(shading, "observed", in_state=True)] * any(node.in_state for node in picture.nodes)
    keys += [key("witness", "observed", on_witness=True)] * any(node.on_witness for node in picture.nodes)
    x = _MARGIN.real
    y = picture.size.imag + _KEY + 2
    width = picture.size.real
    for node in keys:
        length = _KEY + 6 + text_width(node.title, SMALL_SIZE)
        if x > _MARGIN.real and x + length > max(width, 240):
            x, y = _MARGIN.real, y + _KEY + 6
        node.centre = complex(x + _KEY / 2 + 1, y)
        picture.keys.append(node)
        picture.captions.append(Caption(node.title, complex(x + _KEY + 6, y + 0.3 * SMALL_SIZE)))
        picture.size = complex(max(picture.size.real, x + length + _MARGIN.real), y + _KEY / 2 + _MARGIN.imag)
        x += length + 12
