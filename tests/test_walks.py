"""Separation, path listings, matrices, projections and treks against brute force and peers."""

import random
from itertools import combinations, pairwise

import networkx as nx
import numpy as np
import pytest
import statewise
from generators import now, random_spec, static_edges
from oracle import Graph, Unrolled, is_open_path, label, spell

KINDS = {
    "~*~": lambda arrows: True,
    "~>": lambda arrows: set(arrows) == {"->"},
    "<~*~": lambda arrows: arrows[0] != "->",
    "<~*~>": lambda arrows: arrows[0] != "->" and arrows[-1] != "<-",
    "<~>": lambda arrows: (
        arrows[0] != "->" and arrows[-1] != "<-" and not any(a != "<-" and b != "->" for a, b in pairwise(arrows))
    ),
}


def static_case(seed, size=7, **densities):
    rng = random.Random(seed)
    edges = static_edges(rng, size, **densities)
    session = statewise.Session()
    session.run("\n".join(" ".join(edge) for edge in edges))
    graph = Graph(((a, None), arrow, (b, None)) for a, arrow, b in edges)
    return rng, session, graph, sorted(graph.around)


def split(rng, vertices):
    shuffled = rng.sample(vertices, len(vertices))
    cut = 1 + (len(vertices) > 4 and rng.random() < 0.3)
    return shuffled[:cut], shuffled[cut : cut + 1], [v for v in shuffled[cut + 1 :] if rng.random() < 0.35]


def names(vertices):
    return ", ".join(map(label, vertices))


@pytest.mark.parametrize("seed", range(80))
def test_separation_and_listings_agree_with_path_enumeration(seed):
    rng, session, graph, vertices = static_case(seed)
    for _ in range(3):
        left, right, given = split(rng, vertices)
        expected = [
            [w if isinstance(w, str) else label(w) for w in path] for path in graph.open_paths(left, right, given)
        ]
        result = session.run(f"check {names(left)} _||_ {names(right)} | {names(given)}")[-1]
        assert result.holds == (not expected)
        assert result.holds or list(result.witness) in expected
        for symbol, fits in KINDS.items():
            listed = session.run(f"paths {names(left)} {symbol} {names(right)} | {names(given)} limit 10000")[-1]
            assert sorted(map(list, listed.paths)) == sorted(path for path in expected if fits(path[1::2])), symbol
            assert list(map(len, listed.paths)) == sorted(map(len, listed.paths))
        first_two = session.run(f"paths {names(left)} ~*~ {names(right)} | {names(given)} limit 2")[-1]
        assert first_two.more == (len(expected) > 2)


@pytest.mark.parametrize("seed", range(20))
def test_the_sparse_search_agrees(seed, monkeypatch):
    monkeypatch.setattr("statewise.engine.criteria.separation._LARGE", 0)
    rng, session, graph, vertices = static_case(seed, size=25, directed=0.07, bidirected=0.03)
    for _ in range(20):
        left, right, given = split(rng, vertices)
        result = session.run(f"check {names(left)} _||_ {names(right)} | {names(given)}")[-1]
        assert result.holds != graph.connected(left, right, given)
        assert result.holds or is_open_path(result.witness, graph, left, right, given)


@pytest.mark.parametrize("seed", range(60))
def test_separation_at_every_step(seed):
    rng, spec = random.Random(seed), random_spec(seed, oddities=0.15)
    variables = sorted({end[0] for edge in spec.edges for end in edge[::2] if end[1]})
    left, right, *given = rng.sample([now(name, lag) for name in variables for lag in range(3)], rng.randint(2, 6))
    query = f"check {spell(left)} _||_ {spell(right)} | {', '.join(map(spell, given))}"
    result = statewise.run(spec.script() + query)[-1]

    def fails(horizon):
        model = Unrolled(spec, horizon)
        sets = ([model.select(side, t) for side in ([left], [right], given)] for t in range(-2, horizon + 5))
        return any(model.graph.connected(*three) for three in sets)

    assert result.fails_at == next(filter(fails, range(1, max(9, result.fails_at or 0) + 1)), None)


def test_listing_does_not_enumerate_exponentially_many_paths():
    result = statewise.run("X[t], Y[t] -> X[t+1], Y[t+1]; paths X[1] ~*~ Y[200] limit 3")[-1]
    assert [len(path) for path in result.paths] == [399] * 3 and result.more


@pytest.mark.parametrize("seed", range(30))
def test_unrolled_graph_and_swig(seed):
    spec = random_spec(seed, oddities=0.3)
    model, session = Unrolled(spec, 3), statewise.Session()
    session.run(spec.script())

    def same(edges, graph):
        def canonical(edges):
            return {(a, arrow, b) if arrow == "->" else frozenset((a, b)) for a, arrow, b in edges}

        return canonical(edges) == canonical((label(a), arrow, label(b)) for a, arrow, b in graph.edges)

    graph = session.unroll(3).to_networkx()
    assert set(graph) == set(map(label, model.vertices))
    assert same(((a, arrow, b) for a, b, arrow in graph.edges), model.graph)
    assert same(session.run("show swig S from 2 horizon 3")[-1].edges, model.swig(2)[0])


@pytest.mark.parametrize("seed", range(20))
def test_matrices(seed):
    rng, session, graph, vertices = static_case(seed)
    unrolled = session.unroll()
    dag = nx.DiGraph((a, b) for a, arrow, b in unrolled.edges if arrow == "->")
    dag.add_nodes_from(unrolled.vertices)
    adjacency = nx.to_numpy_array(dag, nodelist=unrolled.vertices)
    closure = np.linalg.inv(np.eye(len(adjacency)) - adjacency) - np.eye(len(adjacency))
    assert np.allclose(unrolled.matrix("directed", semiring="count").tolist(), closure)

    given = rng.sample(vertices, 2)
    connected = unrolled.matrix("connecting", map(label, given))
    shortest, walks = unrolled.matrix("directed", semiring="shortest"), unrolled.matrix("directed", semiring="sets")
    for a, b in combinations(sorted(set(vertices) - set(given)), 2):
        assert connected[a[0], b[0]] == graph.connected([a], [b], given)
        paths = sorted(map(tuple, nx.all_simple_paths(dag, a[0], b[0])))
        assert sorted(walk.vertices for walk in walks[a[0], b[0]]) == paths
        assert shortest[a[0], b[0]] == min((len(path) - 1 for path in paths), default=np.inf)


def test_endless_sets_of_walks_are_refused():
    session = statewise.Session()
    session.run("x -> a <-> b")
    with pytest.raises(statewise.Error, match="no end"):
        session.unroll().matrix("connecting", ["a", "b"], "count")


@pytest.mark.parametrize("seed", range(30))
def test_projection_keeps_exactly_the_paths_through_latents(seed):
    rng, session, graph, vertices = static_case(seed, size=8)
    latents = rng.sample(vertices, len(vertices) // 3 + 1)
    edges = session.run(f"latent {names(latents)}; show projection")[-1].edges
    observed = set(vertices) - set(latents)
    expected = set()
    for a in observed:
        for path in graph.open_paths([a], observed - {a}, []):
            ends = label(a), label(path[-1])
            expected |= {ends} if KINDS["~>"](path[1::2]) else {frozenset(ends)} if KINDS["<~>"](path[1::2]) else set()
    assert {(a, b) if arrow == "->" else frozenset((a, b)) for a, arrow, b in edges} == expected


@pytest.mark.parametrize("seed", range(15))
def test_the_trek_rule_gives_the_covariance_of_a_linear_model(seed):
    rng, session, _, _ = static_case(seed, size=6)
    unrolled = session.unroll()
    position = {name: n for n, name in enumerate(unrolled.vertices)}
    beta, omega = np.zeros((len(position),) * 2), np.diag([rng.uniform(1, 2) for _ in position])
    values = {f"omega({name})": omega[n, n] for name, n in position.items()}
    for a, arrow, b in unrolled.edges:
        i, j = position[a], position[b]
        if arrow == "->":
            beta[i, j] = values[f"beta({a} -> {b})"] = rng.uniform(-1, 1)
        else:
            omega[i, j] = omega[j, i] = values[f"omega({a} <-> {b})"] = rng.uniform(-0.2, 0.2)
    total = np.linalg.inv(np.eye(len(beta)) - beta)
    truth = total.T @ omega @ total
    for a, b in (rng.choices(unrolled.vertices, k=2) for _ in range(4)):
        formula = session.run(f"covariance {a}, {b}")[-1].expr
        value = formula.subs({symbol: values[symbol.name] for symbol in formula.free_symbols})
        assert float(value) == pytest.approx(truth[position[a], position[b]], abs=1e-12)
