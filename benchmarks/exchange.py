"""Reading other tools' graphs, and drawing."""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import networkx as nx
import pygraphviz
import statewise
from timing import duration, seconds, table
from workloads import deep_graph, template


def beside(ours, peer, repeats):
    """The cells of a row: our time, the peer's, and their ratio."""
    own, theirs = (seconds(lambda _, job=job: job(), repeats)[0] for job in (ours, peer))
    return [duration(own), duration(theirs), f"{theirs / own:.2f}"]


def read_with_networkx():
    graph = nx.read_edgelist("g.csv", comments="from", delimiter=",", create_using=nx.DiGraph)
    assert nx.is_directed_acyclic_graph(graph)


def importing():
    """`import` reads a random DAG from a file, builds the model and checks it for cycles. Graphviz parses the same
    text, which is also valid DOT, and networkx reads the same edge list and checks it for cycles."""
    rows = []
    peers = {"dagitty": ("Graphviz", lambda: pygraphviz.AGraph("g.dagitty")), "csv": ("networkx", read_with_networkx)}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for size in (30, 1_000, 20_000):
            edges = deep_graph(size, 0).directed
            Path("g.dagitty").write_text("digraph {\n" + "".join(f"v{a} -> v{b}\n" for a, b in edges) + "}\n")
            Path("g.csv").write_text("from,to\n" + "".join(f"v{a},v{b}\n" for a, b in edges))
            for suffix, (name, peer) in peers.items():
                times = beside(lambda suffix=suffix: statewise.run(f'import "g.{suffix}"'), peer, 5)
                rows.append([f".{suffix}", f"{len(edges):,}", name, *times])
    return table(["File", "Edges", "Peer", "Statewise", "Peer's time", "Times faster"], rows)


def drawing_row(variables, horizon):
    session = statewise.Session()
    session.run(template(variables, 0).script(horizon))
    graph = session.unroll()

    def graphviz():
        peer = pygraphviz.AGraph(directed=True, strict=False, rankdir="LR")
        peer.add_edges_from((source, target) for source, _, target in graph.edges)
        peer.draw("peer.svg", prog="dot")

    times = beside(lambda: session.run(f'draw "g.svg" horizon {horizon}'), graphviz, 3)
    return [len(graph.vertices), f"{len(graph.edges):,}", *times]


def drawing():
    """`draw` writes a random model over time as SVG. Graphviz's `dot`, called in the same process, lays out the same
    edges, without having to keep steps in columns and variables in rows."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = [drawing_row(*size) for size in ((6, 3), (20, 5), (30, 12), (45, 20))]
    return table(["Vertices", "Edges", "Statewise", "Graphviz", "Times faster"], rows)


SECTIONS = {"importing": importing, "drawing": drawing}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        print(SECTIONS[name](), end="\n\n")
