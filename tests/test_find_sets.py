"""Separators, adjustment sets and implied independencies against trying every subset."""

from itertools import combinations

import numpy as np
import pytest
import statewise
from oracle import Graph, label
from test_walks import names, static_case


def subsets(vertices):
    return (frozenset(chosen) for size in range(len(vertices) + 1) for chosen in combinations(vertices, size))


def labelled(sets):
    return sorted(sorted(map(label, members)) for members in sets)


def adjusts(graph, exposures, outcomes, given):
    """The adjustment criterion of Shpitser, VanderWeele and Robins, path by path."""
    anywhere = Graph(edge for edge in graph.edges if edge[1] == "->")

    def is_causal(path):
        return set(path[1::2]) == {"->"}

    def proper(graph, given):
        return (path for outcome in outcomes for path in graph.open_paths(exposures, [outcome], given))

    mediators = {vertex for path in proper(anywhere, []) if is_causal(path) for vertex in path[2::2]}
    return given.isdisjoint(graph.closure(mediators, "->")) and all(map(is_causal, proper(graph, given)))


@pytest.mark.parametrize("seed", range(100))
def test_sets_agree_with_trying_every_subset(seed):
    rng, session, graph, vertices = static_case(seed, size=8, directed=0.28, bidirected=0.05)
    rng.shuffle(vertices)
    left, right = vertices[: 1 + (seed % 4 == 0)], vertices[2 : 3 + (seed % 5 == 0)]
    latent, forbidden, required = ([v for v in vertices[n : n + 1] if rng.random() < 0.3] for n in (4, 5, 6))
    session.run(f"latent {names(latent)}" if latent else "")
    options = f" with {names(required)}" * bool(required) + f" without {names(forbidden)}" * bool(forbidden)
    free = [v for v in vertices if v not in left + right + latent + forbidden + required]

    for noun, joiner, works in (
        ("separator", "_||_", lambda given: not graph.connected(left, right, given)),
        ("adjustment", "->", lambda given: adjusts(graph, left, right, given)),
    ):
        valid = [given for extra in subsets(free) if works(given := extra.union(required))]
        least = [given for given in valid if not any(other < given for other in valid)]
        query = f"{noun} {names(left)} {joiner} {names(right)}{options}"
        assert sorted(map(sorted, session.run(f"find {query} limit 500")[-1].sets)) == labelled(least)
        assert session.run(f"find {query} limit 1")[-1].more == (len(least) > 1)

        smallest, ties = session.run(f"find smallest {query}")[-1], [s for s in valid if len(s) == len(valid[0])]
        assert len(smallest.sets) == bool(valid) and smallest.more == (len(ties) > 1)
        assert all(sorted(members) in labelled(ties) for members in smallest.sets)

    optimal = session.run(f"find optimal {query}")[-1].sets
    assert len(optimal) == bool(valid) and all(sorted(members) in labelled(valid) for members in optimal)


def linear_variance(rng, graph, vertices, exposure, outcome):
    """The asymptotic variance of the adjusted coefficient in a random linear model, as a function of the set."""
    at = {vertex: n for n, vertex in enumerate(vertices)}
    beta, omega = np.zeros((len(at),) * 2), 0.1 * np.eye(len(at))
    for a, arrow, b in sorted(graph.edges):
        if arrow == "->":
            beta[at[a], at[b]] = rng.uniform(-2, 2)
        else:
            loadings = np.zeros(len(at))
            loadings[[at[a], at[b]]] = rng.uniform(-2, 2), rng.uniform(-2, 2)
            omega += np.outer(loadings, loadings)
    total = np.linalg.inv(np.eye(len(at)) - beta)
    covariance = total.T @ omega @ total

    def residual(vertex, given):
        chosen = [at[vertex], *map(at.get, given)]
        return 1 / np.linalg.inv(covariance[np.ix_(chosen, chosen)])[0, 0]

    return lambda given: residual(outcome, [exposure, *given]) / residual(exposure, given)


@pytest.mark.parametrize("seed", range(120))
def test_an_optimal_set_has_the_least_variance_in_linear_models(seed):
    rng, session, graph, vertices = static_case(seed, size=7, directed=0.35, bidirected=0.1 * (seed % 3))
    exposure, _, outcome = rng.choice(sorted(edge for edge in graph.edges if edge[1] == "->"))
    others = [vertex for vertex in vertices if vertex not in (exposure, outcome)]
    latents = others[: seed % 2]
    session.run(f"latent {names(latents)}" if latents else "")
    result = session.run(f"find optimal adjustment {label(exposure)} -> {label(outcome)}")[-1]
    valid = [given for given in subsets(others[len(latents) :]) if adjusts(graph, [exposure], [outcome], given)]
    assert len(result.sets) == bool(valid)
    assert result.proved or seed % 6
    for members in result.sets:
        chosen = frozenset((name, None) for name in members)
        assert chosen in valid
        for _ in range(3 if result.proved else 0):
            variance = linear_variance(rng, graph, vertices, exposure, outcome)
            assert variance(chosen) == pytest.approx(min(map(variance, valid)))


@pytest.mark.parametrize(
    ("edges", "members", "proved"),
    [
        ("Z <-> Y", {"Z"}, True),
        ("U -> Z, Y; W -> Z; latent U", {"W", "Z"}, True),
        ("X <-> Z <-> Y", set(), True),
        # Z and W each help alone, and together they open a back door.
        ("X <-> W <-> Z <-> Y", {"Z"}, True),
        # W tells of X, and through Z of Y, so whether it helps depends on the coefficients.
        ("X <-> W -> Z <-> Y", set(), False),
    ],
)
def test_o_sets(edges, members, proved):
    result = statewise.run(f"X -> Y; {edges}; find optimal adjustment X -> Y")[-1]
    assert (set(*result.sets), result.proved) == (members, proved)


@pytest.mark.parametrize("seed", range(25))
def test_one_independence_for_each_pair_that_can_be_separated(seed):
    _, session, graph, (latent, *observed) = static_case(seed)
    listed = session.run(f"latent {label(latent)}; find independencies")[-1].independencies
    separable = {
        frozenset(map(label, pair))
        for pair in combinations(observed, 2)
        if not all(graph.connected(pair[:1], pair[1:], given) for given in subsets(set(observed) - set(pair)))
    }
    assert len(listed) == len(separable) and {frozenset((each.left, each.right)) for each in listed} == separable
    for each in listed:
        assert not graph.connected([(each.left, None)], [(each.right, None)], [(name, None) for name in each.given])


def test_sets_on_an_unrolled_graph():
    script = "L[t] -> A[t], L[t+1], Y[t+1]; A[t] -> Y[t+1]\n"
    assert statewise.run(script + "find adjustment A[2] -> Y[3]")[-1].sets == (("L[2]",),)
    assert statewise.run(script + "find separator L[1], L[4] without L[3]")[-1].sets == (("L[2]",),)
    assert statewise.run(script + "find separator L[1], L[4] without L")[-1].sets == ()
