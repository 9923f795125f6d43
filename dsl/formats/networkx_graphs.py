"""Reads networkx graphs. `Unrolled.to_networkx` writes them."""

import math
from typing import Any

import networkx as nx

from ...engine.errors import Error
from ...engine.walks.graph import ARROWS
from ..workspace import Workspace
from .sketch import Sketch


def load(graph: "nx.DiGraph[Any]", workspace: Workspace) -> None:
    if not isinstance(graph, nx.DiGraph):
        fix = 'use a networkx DiGraph or MultiDiGraph, with `arrow="<->"` on bidirected edges'
        raise Error(f"a {type(graph).__name__} is not a directed networkx graph", help=fix)
    sketch = Sketch()
    labels = {node: _read_node(sketch, str(node), attributes) for node, attributes in graph.nodes(data=True)}
    edges = graph.edges(keys=True, data=True) if isinstance(graph, nx.MultiDiGraph) else graph.edges(data=True)
    bidirected = set()
    for source, target, *key, attributes in edges:
        arrow = attributes.get("arrow", key[0] if key and key[0] in ARROWS else "->")
        if arrow not in ARROWS:
            raise Error(f"the edge from {source} to {target} has the arrow {arrow!r}", help='write "->" or "<->"')
        if arrow == "<->":
            if (target, source) in bidirected:
                continue
            bidirected.add((source, target))
        sketch.edge(labels[source], arrow, labels[target])
    sketch.add_to(workspace)


def _read_node(sketch: Sketch, name: str, attributes: dict[str, Any]) -> str:
    known = len(sketch.vertices)
    label = sketch.vertex(name)
    if len(sketch.vertices) == known:
        raise Error(f"two nodes are both written `{label}`", help="rename one of them")
    role = attributes.get("role", "observed")
    if role not in ("action", "reward", "latent", "observed"):
        raise Error(f"`{label}` has the unknown role {role!r}", help='write "action", "reward", "latent" or "observed"')
    if role != "observed":
        sketch.marks[role][label] = None
    if attributes.get("latent") or attributes.get("hidden") or attributes.get("observed") in (False, "no"):
        sketch.marks["latent"][label] = None
    if "pos" in attributes:
        try:
            x, y = map(float, attributes["pos"])
        except (TypeError, ValueError):
            x = y = math.nan
        if not math.isfinite(x + y):
            raise Error(f"the `pos` of `{label}` is not a pair of numbers", help="write `pos=(x, y)`")
        sketch.positions[label] = x, -y  # In networkx y runs upwards.
    return label
