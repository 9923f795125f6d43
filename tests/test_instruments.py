"""Instruments and direct adjustment against trying every subset."""

import pytest
import statewise
from oracle import Graph, label
from test_find_sets import labelled, subsets
from test_walks import names, static_case


def found(script):
    return {each.name: each.given for each in statewise.run(script)[-1].instruments}


@pytest.mark.parametrize("seed", range(150))
def test_instruments_agree_with_trying_every_subset(seed):
    rng, session, graph, vertices = static_case(seed, size=8, directed=0.22, bidirected=0.12)
    exposure, outcome = rng.sample(vertices, 2)
    latent = [v for v in vertices if v not in (exposure, outcome)][: seed % 2]
    session.run(f"latent {names(latent)}" if latent else "")
    free = set(vertices) - graph.closure([exposure, outcome], "->") - set(latent)
    cut = Graph(edge for edge in graph.edges if edge[:2] != (exposure, "->"))

    def sets(z):
        works = (w for w in subsets(free - {z}) if graph.connected([z], [exposure], w))
        return [w for w in works if not cut.connected([z], [outcome], w)]

    expected = {label(z): own for z in free if (own := sets(z))}
    result = session.run(f"find instrument {label(exposure)} -> {label(outcome)}")[-1]
    assert result.complete and {each.name for each in result.instruments} == set(expected)
    for each in result.instruments:
        assert sorted(each.given) in labelled(expected[each.name])
        assert len(each.given) == len(expected[each.name][0])


@pytest.mark.parametrize("seed", range(40))
def test_direct_adjustment_agrees_with_trying_every_subset(seed):
    rng, session, graph, vertices = static_case(seed, size=7, directed=0.35, bidirected=0.05)
    exposure, _, outcome = edge = rng.choice(sorted(edge for edge in graph.edges if edge[1] == "->"))
    cut = Graph(set(graph.edges) - {edge})
    free = set(vertices) - graph.closure([outcome], "->") - {exposure}
    valid = [given for given in subsets(free) if not cut.connected([exposure], [outcome], given)]
    least = [given for given in valid if not any(other < given for other in valid)]
    result = session.run(f"find direct adjustment {label(exposure)} -> {label(outcome)} limit 500")[-1]
    assert sorted(map(sorted, result.sets)) == labelled(least)


def test_an_instrument_may_need_a_collider():
    assert found("X -> Y; X <-> Y; Z -> C <- U -> X; latent U; find instrument X -> Y") == {"C": (), "Z": ("C",)}


def test_the_search_is_complete_where_every_later_step_leaks_to_the_outcome():
    model = "L[t] -> A[t] -> Y[t] -> Y[t+1]; L[t-1..t] -> F[t]; A[t] <-> Y[t]; "
    short, long = (f"horizon {horizon}; find instrument A[2] -> Y[T]" for horizon in (5, 1000))
    result = statewise.run(model + long)[-1]
    assert result.complete and {each.name for each in result.instruments} == set(found(model + short))


def test_instruments_of_a_template_are_written_with_t():
    model = "Z[t] -> A[t] -> Y[t], L[t+1]; A[t] <-> Y[t]; L[t] -> Z[t], Y[t]\n"
    assert found(model + "find instrument A[t] -> Y[t]")["Z[t]"] == ("L[t]",)
    assert found(model + "find instrument A[2] -> Y[2]")["Z[2]"] == ("L[2]",)
    assert "Z[t]" not in found(model + "find instrument A[t] -> Y[t] without L")
    assert found("Z[t] -> A[t] -> B[t+1]; A[t] <-> B[t+1]; find instrument A[t] -> B[t+1]") == {"Z[t]": ()}


def test_no_set_is_called_optimal_where_what_follows_the_outcome_does_better():
    assert statewise.run("variable X; Y -> Z; find optimal adjustment X -> Y")[-1].proved is False


@pytest.mark.parametrize("step", ["", "[t]"])
def test_what_the_given_ones_fix_is_no_instrument(step):
    model = "X@ -> Y@; D@ -> A@ -> Y@; A@ <-> Y@; variable W@; define D@ = {}; find instrument A@ -> Y@".replace(
        "@", step
    )
    assert found(model.format(f"X{step} + 1")) == {}
    assert found(model.format(f"X{step} + W{step}"))[f"D{step}"] == (f"X{step}",)
