"""Threats against adding each edge in turn."""

import random
from dataclasses import replace
from itertools import combinations, pairwise, product
from pathlib import Path

import pytest
import statewise
from generators import now, numbered_spec, random_spec
from oracle import Spec, Unrolled, is_open_path, label, term

PRICING = (Path(__file__).parent.parent / "examples" / "pricing.cg").read_text().partition("assert S")[0]


def last(text):
    return statewise.run(text)[-1]


def with_a_valid_state(make, seed, horizon=None):
    for attempt in range(100):
        spec = replace(make(1000 * attempt + seed), state=[], overrides={})
        if statements := last(f"{spec.script(horizon)}find sharp state depth 2").statements:
            return spec, f"{spec.script(horizon)}{random.Random(seed).choice(statements)}\n"
    raise AssertionError("no model has a valid state")


def candidates(spec, depth):
    """Every edge between variables with `t`, or from a baseline one, that leaves the order within a step alone."""
    model = Unrolled(spec, 3)
    timed = sorted({name for name, step in model.vertices if step})
    for a, b, lag, arrow in product(timed, timed, range(depth + 1), ("->", "<->")):
        if lag or (a < b if arrow == "<->" else a != b):
            pairs = [((a, step), (b, step)) for step in (1, 2, 3)] if (arrow, lag) == ("->", 0) else []
            if all(model.known[u] <= model.known[v] and u not in model.graph.closure([v], "->") for u, v in pairs):
                yield (a, arrow, b, lag), f"{a}[t-{lag}] {arrow} {b}[t]"
    for name in timed if ("Z", None) in model.vertices else ():
        yield ("Z", "->", name, 0), f"Z -> {name}[t]"
        yield (name, "<->", "Z", 0), f"{name}[t] <-> Z"


def assert_agrees_with_checks(spec, script, depth):
    result = last(f"{script}find threats S depth {depth}")
    expected = [edge for edge, text in candidates(spec, depth) if not last(f"{script}{text}; check sharp S").holds]
    assert sorted(result.edges) == sorted(expected)
    assert_remedies_are_right(script, result.threats[::3])


def assert_remedies_are_right(script, threats):
    for threat in threats:
        amended = f"{script}{threat.edge}\n"
        if threat.survivor:
            assert last(f"{amended}{threat.survivor}; check sharp S").holds
        if threat.outlook in ("no state", "whole history"):
            found = last(f"{amended}find sharp state")
            assert (found.impossible, found.history_works) == (True, threat.outlook == "whole history")
        else:
            assert threat.survivor


@pytest.mark.parametrize("seed", range(20))
def test_threats_agree_with_checking_each_edge(seed):
    spec, script = with_a_valid_state(random_spec, seed, [None, 1, 2, 40, None, 2][seed % 6])
    assert_agrees_with_checks(spec, script, depth=2 if seed % 5 == 0 else 1)


@pytest.mark.parametrize("seed", range(4))
def test_threats_with_numbered_steps_and_baselines(seed):
    assert_agrees_with_checks(*with_a_valid_state(numbered_spec, seed, [None, 4][seed % 2]), depth=1)


@pytest.mark.parametrize("seed", range(5))
def test_threats_to_a_running_process(seed):
    def running(seed):
        return replace(random_spec(seed, covariates=("L", "U"), max_lag=1), past=4)

    assert_agrees_with_checks(*with_a_valid_state(running, seed), depth=1)


@pytest.mark.parametrize("seed", range(16))
def test_paths_are_open_and_testability_agrees_with_every_separation(seed):
    def small(seed):
        return random_spec(seed, covariates=("U",) if seed % 2 else ("L",), max_lag=1)

    spec, script = with_a_valid_state(small, seed, horizon=2)
    model, result = Unrolled(spec, 2), last(f"{script}find threats S")
    vertices = {label(vertex): vertex for vertex in model.vertices}
    separations = [
        ([a], [b], given)
        for a, b in combinations(sorted(model.observed), 2)
        for size in range(4)
        for given in combinations(sorted(model.observed - {a, b}), size)
        if not model.graph.connected([a], [b], given)
    ]
    for (a, arrow, b, lag), threat in zip(result.edges, result.threats, strict=True):
        graph = Unrolled(replace(spec, edges=[*spec.edges, (now(a, lag), arrow, now(b))]), 2).graph
        assert threat.testable == any(graph.connected(*separation) for separation in separations)
        if claim := threat.breaks:
            query = f"check {claim.left} _||_ {claim.right} | {', '.join(claim.given)}"
            assert last(script + query).holds and not last(f"{script}{threat.edge}; {query}").holds
        if "(g)" not in "".join(threat.witness):
            start, end = (vertices[threat.witness[n]] for n in (0, -1))
            assert is_open_path(threat.witness, graph, [start], [end], [vertices[v] for v in threat.given])


def test_the_scenarios_of_the_papers_section_6_2():
    threats = {threat.edge: threat for threat in last(PRICING + "find threats S depth 2").threats}
    assert threats["D[t-1] -> D[t]"].outlook == "whole history"
    assert threats["A2[t-2] -> B2[t]"].add == ("A2[t-1]",)
    assert threats["A1[t-1] <-> B1[t]"].outlook == "no state"
    assert [edge for edge, threat in threats.items() if not threat.testable] == ["A2[t-1] <-> B2[t]"]


def test_a_test_on_logs_reveals_what_it_is_said_to():
    truth = "L[t] ~ normal(0, 1); A[t] ~ bernoulli(0.5); Y[t] ~ normal(A[t-1] + L[t-1] + A[t-2], 1); horizon 6\n"
    drawn = "L[t], A[t] -> Y[t+1]; reward Y[t]; horizon 6\n"
    (threat,) = (t for t in last(drawn + "find threats S[t] = <> depth 2").threats if t.edge == "A[t-2] -> Y[t]")
    rejected = last(f"{truth}reward Y[t]; simulate 500 episodes seed 1; test S[t] = <>").tests[0]
    assert threat.testable and rejected.rejected and rejected.left.startswith("A")


def test_a_regime_has_threats_between_its_vertices():
    order = [term(name, ("", int(step))) for name, step in ("L1", "A1", "L2", "A2", "Y3")]
    spec = Spec([(a, "->", b) for a, b in pairwise(order)], ["A"], reward=order[-1:])
    script = spec.script() + "state S[t] = <>\n"
    result = last(script + "find threats S depth 2")
    edges = (
        f"{label((a[0], a[1][1]))} {arrow} {label((b[0], b[1][1]))}"
        for a, b in combinations(order, 2)
        for arrow in ("->", "<->")
    )
    expected = [edge for edge in edges if not last(f"{script}{edge}; check sharp S").holds]
    assert {frozenset(threat.edge.split()) for threat in result.threats} == {frozenset(e.split()) for e in expected}
    assert_remedies_are_right(script, result.threats)


def test_a_graph_without_time():
    result = last("Z -> A -> Y; reward Y; find threats S = <>")
    assert [(t.edge, t.outlook, t.testable) for t in result.threats] == [
        ("A <-> Y", "no state", True),
        ("Y <-> Z", "larger state", True),
        ("Z -> Y", "larger state", True),
    ]


def test_a_cut_list_says_so():
    result = last(PRICING + "find threats S limit 3")
    assert (len(result.edges), result.more) == (3, True)
    assert f"limit {result.count}" in statewise.render(result)


@pytest.mark.parametrize(
    ("query", "message"),
    [("find threats W[t] = <>", "already fails"), ("find threats S with D", "does not apply")],
)
def test_refusals(query, message):
    with pytest.raises(statewise.Error, match=message):
        last(PRICING + query)


def test_draw_shows_each_threat_once(tmp_path):
    found, drawing = statewise.run(f'{PRICING}find threats S; draw "{tmp_path / "a.svg"}" threats S')[-2:]
    assert drawing.svg.count('class="edge threat"') == found.count
