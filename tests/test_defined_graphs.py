"""No separation, state or estimate is accepted wrongly because of a definition."""

from itertools import product

import networkx as nx
import pytest
from defined import Process, dependence
from statewise import Session, run


def label(vertex):
    return "{}[{}]".format(*vertex)


def is_d_separated(process, left, right, given):
    """Geiger, Verma and Pearl's definition, by networkx."""
    graph = nx.DiGraph(process.edges())
    graph.add_nodes_from(product(process.names, range(1, process.horizon + 1)))
    fixed = set(given)
    for vertex in nx.topological_sort(graph):
        if vertex[0] in process.values and fixed.issuperset(graph.predecessors(vertex)):
            fixed.add(vertex)
    return bool({left, right} & fixed) or nx.is_d_separator(graph, {left}, {right}, fixed)


def separations(seed):
    process, session = Process(seed), Session()
    session.run(f"{process.script} horizon {process.horizon}")
    values, chances = process.law()
    vertices = list(product(process.observed, range(1, process.horizon + 1)))
    for _ in range(12):
        left, right, *others = process.rng.sample(vertices, len(vertices))
        given = [vertex for vertex in others if process.rng.random() < (0.15 if vertex[0] in "DE" else 0.5)]
        bar = f" | {', '.join(map(label, given))}" * bool(given)
        check, paths = session.run(
            f"check {label(left)} _||_ {label(right)}{bar}; paths {label(left)} ~*~ {label(right)}{bar} limit 1"
        )
        assert check.holds == is_d_separated(process, left, right, given) == (not paths.paths), (seed, check.query)
        assert not check.holds or dependence(values, chances, left, right, given) < 1e-9, (seed, check.query)


@pytest.mark.parametrize("seed", range(12))
def test_a_separation_holds_just_where_the_fixed_vertices_block_every_path(seed):
    separations(seed)


def estimates(seed):
    """How many states were accepted. Each gives the true value of a policy that reads a defined variable."""
    process, session = Process(seed), Session()
    rng = process.rng
    session.run(f"{process.script} horizon 3; policy g: A[t] ~ (D[t] > 0.4) != X[t]" + "; stationary" * (seed % 2))
    session.load(process.logs(), sampling="n")
    values, chances = process.law(lambda v, t: (v["D", t] > 0.4) != v["X", t])
    truth = sum(values["Y", t] @ chances for t in (1, 2, 3))
    assert session.run("estimate g by tables")[0].value == pytest.approx(truth, abs=1e-9), seed
    accepted = 0
    for _ in range(5):
        depths = {name: max(name in "XD", rng.choice([0, 1, 1, 2, 3])) for name in process.observed}
        members = [f"{name}[t-{lag + (name in 'AY')}]" for name, depth in depths.items() for lag in range(depth)]
        if session.run(f"check sharp S[t] = <{', '.join(members)}>")[0].holds:
            accepted += 1
            assert session.run("estimate g using S by tables")[0].value == pytest.approx(truth, abs=1e-9), (
                seed,
                members,
            )
    return accepted


def test_every_state_that_is_accepted_gives_the_true_value():
    seeds = [seed for seed in range(24) if "U" not in Process(seed).names]
    assert sum(map(estimates, seeds)) > 10


def every_horizon(seed):
    process = Process(seed)
    depths = {name: process.rng.choice([0, 1, 1, 2, 3]) for name in process.observed}
    members = [f"{name}[t-{lag + (name in 'AY')}]" for name, depth in depths.items() for lag in range(depth)]
    script = f"{process.script} start {process.rng.choice(['fresh', 'running'])}; state S[t] = <{', '.join(members)}>\n"
    whole = run(script + "check sharp S")[0]
    each = [run(script + f"horizon {horizon}; check sharp S")[0].holds for horizon in (2, 5, 12)]
    assert whole.scope == "all"
    assert each == [whole.holds or horizon < whole.fails_at for horizon in (2, 5, 12)], seed


@pytest.mark.parametrize("seed", range(10))
def test_a_verdict_for_every_horizon_is_that_of_each(seed):
    every_horizon(seed)


WINDOW = "define m[t] = mean(X[t-2..t]); m[t] -> A[t], Y[t]; A[t] -> Y[t]; reward Y[t]\n"


@pytest.mark.parametrize("goal", ["", "sharp", "sufficient"])
def test_the_search_finds_a_window_by_its_terms_or_with_what_it_will_keep(goal):
    found = run(f"{WINDOW} find {goal} state")[0].states
    assert set(map(frozenset, found)) == {
        frozenset({"X[t-2]", "X[t-1]", "X[t]"}),
        frozenset({"m[t]", "X[t-1]", "X[t]"}),
    }


def test_a_window_that_fails_says_why_and_is_repaired():
    check = run(WINDOW + "check S[t] = <m[t]>")[0]
    assert "m is a moving window, whose next value depends on the step that it drops" in str(check)
    assert set(check.repair.add) == {"X[t-1]", "X[t]"}


def test_a_total_is_fixed_by_the_whole_of_a_fresh_past_and_by_no_part_of_a_running_one():
    script = "define cum[t] = sum(A[1..t-1]); cum[t] -> A[t], W[t]; check A[t] _||_ W[t] | A[1..t-1]"
    assert [run(f"start {start}; {script}")[0].holds for start in ("fresh", "running")] == [True, False]


def test_a_mechanism_with_no_draw_changes_no_verdict():
    assert not run("m[t] ~ X[t] + X[t-1]; m[t] -> A[t], W[t]; check A[5] _||_ W[5] | X[4], X[5]")[0].holds


def test_threats_are_the_edges_that_break_the_state_and_none_is_a_cause_of_a_defined_variable():
    script = WINDOW + "state S[t] = <X[t-2..t]>\n"
    edges = {threat.edge for threat in run(script + "find threats S depth 1")[0].threats}
    assert not [edge for edge in edges if edge.endswith("m[t]") or (edge.startswith("m") and "<->" in edge)]
    for source, target in product("XAY", repeat=2):
        for arrow in ("->", "<->"):
            holds = run(f"{script} {source}[t-1] {arrow} {target}[t]; check sharp S")[0].holds
            assert holds != (f"{source}[t-1] {arrow} {target}[t]" in edges)


@pytest.mark.parametrize("form", ["", "as bellman", "as influence"])
def test_a_formula_that_rests_on_a_definition_is_verified_on_models_that_keep_it(form):
    assert run(f"{WINDOW} horizon 3; state S[t] = <X[t-2..t]>; verify S {form}")[0].error < 1e-6


def minimal_states(seed):
    """By the search, and by a check of every state with lags up to 1."""
    process, session = Process(seed), Session()
    goal = process.rng.choice(["", "sharp", "sufficient"])
    session.run(process.script + process.rng.choice(["horizon 2", "horizon 2", "horizon 3", "", "start running"]))
    recent = [[f"{name}[t]", f"{name}[t-1]"][name in "AY" :] for name in process.observed]
    states = (frozenset().union(*kept) for kept in product(*([own[:n] for n in range(len(own) + 1)] for own in recent)))
    criteria = ["sharp", "sufficient"] if goal == "sufficient" else [goal]
    valid = [s for s in states if all(session.run(f"check {c} S[t] = <{', '.join(s)}>")[0].holds for c in criteria)]
    found = session.run(f"find {goal} state depth 1 limit 100")[0].states
    return set(map(frozenset, found)), {state for state in valid if not any(other < state for other in valid)}


@pytest.mark.parametrize("seed", range(4))
def test_the_search_lists_just_the_minimal_states(seed):
    found, minimal = minimal_states(seed)
    assert found == minimal


def test_a_required_window_may_forget_the_copies_that_its_terms_fix():
    script = "define m[t] = mean(X[t-1..t]); m[t-1] -> Y[t]; X[t] -> A[t] -> Y[t]; reward Y[t]; find state with m[t]"
    assert {"m[t]", "X[t-2]", "X[t-1]", "X[t]"} in map(set, run(script)[0].states)


def test_a_state_may_forget_a_total_that_is_still_0():
    script = "define dose[t] = sum(A[1..t-1]); dose[t] -> A[t], Y[t]; A[t] -> Y[t]; reward Y[t]; horizon 2"
    assert set(run(f"{script}; find state")[0].states) == {("dose[t]",), ("A[t-1]",)}
