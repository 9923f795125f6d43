"""`test` keeps its level on models whose answer is known, and finds what was planted in the others."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statewise
from statewise.engine.independence import proofs
from statewise.engine.independence.dependence import holm

DISCRETE = """L[t] ~ mix(0.6: L[t-1], 0.4: binomial(3, 0.3 + 0.3 * A[t-1]))
A[t] ~ bernoulli(logistic(L[t] - 1.5 + A[t-1]))
Y[t] ~ poisson(1 + L[t] * A[t] + {})
reward Y[t]; horizon 4; state S[t] = <L[t]>
"""
CONTINUOUS = """L[t] ~ normal(0.9 * L[t-1] - 0.5 * A[t-1], 0.5)
A[t] ~ bernoulli(logistic(2 * L[t]))
Y[t] ~ normal(abs(L[t]) * A[t] + 3 * (L[t] > 0.5) + {}, 0.7)
reward Y[t]; horizon 4; state S[t] = <L[t]>
"""
RARE = """L[t] ~ bernoulli(0.02); A[t] ~ bernoulli(0.02); Y[t] ~ bernoulli(0.01 + 0.02 * A[t] + {})
reward Y[t]; horizon 4; state S[t] = <L[t]>
"""


def on_frame(model, frame, query, **options):
    session = statewise.Session()
    session.run(model)
    session.load(frame, **options)
    return session.run(query)[-1]


@pytest.mark.parametrize("model", [DISCRETE, CONTINUOUS, RARE], ids=["discrete", "continuous", "rare"])
def test_a_valid_state_is_seldom_rejected(model):
    session = statewise.Session()
    assert session.run(model.format(0) + "check sharp S")[0].holds
    rejections = [session.run(f"simulate 200 episodes seed {seed}; test S")[-1].rejected for seed in range(20)]
    assert sum(rejections) <= 2


@pytest.mark.parametrize(
    ("model", "effect", "logs"),
    [
        (DISCRETE, "A[t-1]", "simulate 500 episodes"),
        (DISCRETE, "(A[t-1] == A[t])", "simulate 500 episodes"),
        (DISCRETE, "A[t-1]", "stationary; horizon 3000; simulate 1 episode"),
        (CONTINUOUS, "0.5 * A[t-1]", "simulate 500 episodes"),
        (CONTINUOUS, "2 * A[t-1] * normal(0, 1)", "simulate 500 episodes"),
    ],
)
def test_the_forgotten_variable_is_named(model, effect, logs):
    _, forgetful, mended = statewise.run(f"{model.format(effect)}{logs} seed 1; test S; test M[t] = <L[t], A[t-1]>")
    assert (forgetful.rejected, forgetful.forgotten, forgetful.tests[0].right) == (True, "A[t-1]", "Y[t]")
    assert (mended.rejected, mended.forgotten) == (False, None)
    assert "hidden confounding" in statewise.render(mended)


def test_long_lags_are_tried_and_a_pass_says_how_far():
    unaware = DISCRETE.format(0) + "A[t] ~ bernoulli(0.5); L[t] ~ bernoulli(0.5); horizon 12"
    logs = statewise.run(f"{unaware}; Y[t] ~ poisson(1 + 2 * A[t-7]); simulate 300 episodes seed 1")[0].to_frame()
    assert on_frame(unaware, logs, "test S").forgotten == "A[t-7]"
    assert on_frame(unaware, logs, "test graph").tests[0].left == "A[t-7]"
    for subject in ("S", "graph"):
        near = on_frame(unaware, logs, f"test {subject} depth 5")
        assert (near.rejected, near.depth, set(near.variables)) == (False, 5, {"L", "A", "Y"})
        assert ", at lags up to 5" in statewise.render(near)


def test_a_lag_of_the_graph_is_tried_past_the_depth():
    script = DISCRETE.format("2 * A[t-7]") + "horizon 10; simulate 300 episodes seed 1; test S depth 2"
    assert statewise.run(script)[-1].forgotten == "A[t-7]"


def test_the_weakest_dependence_that_a_pass_names_is_found_most_of_the_time():
    def result(correlation, seed):
        z, x, y = np.random.default_rng(seed).normal(size=(3, 1000))
        frame = pd.DataFrame({"Z": z, "X": z + x, "Y": z + correlation * x + np.sqrt(1 - correlation**2) * y})
        return on_frame("Z -> X, Y", frame, "test graph")

    weakest = result(0, 0).weakest
    assert 26 <= sum(result(weakest, seed).rejected for seed in range(40)) <= 38


LEFT_OUT = """U[t] ~ normal(0, 1); V[t] ~ normal(0, 1); latent U, V; Z[t] ~ normal({}, 1)
A[t] ~ bernoulli(logistic({})); Y[t] ~ normal(A[t] + {}, 1); reward Y[t]; horizon 3
simulate 1500 episodes seed 2; test S[t] = <>"""


@pytest.mark.parametrize(
    ("causes", "is_rejected"),
    [
        ((0, "Z[t]", "Z[t]"), True),
        ((0, "Z[t-1]", "abs(Z[t-1])"), True),
        ((0, "Z[t]", 0), False),
        ((0, 0, "Z[t]"), False),
        (("U[t] + V[t]", "2 * U[t]", "V[t]"), False),
    ],
    ids=["confounder", "earlier confounder", "instrument", "prognostic", "collider"],
)
def test_a_variable_outside_the_state_counts_only_if_it_may_confound(causes, is_rejected):
    result = statewise.run(LEFT_OUT.format(*causes))[-1]
    assert result.rejected == is_rejected
    assert ("predicts both A[t] and Y[t]" in statewise.render(result)) == is_rejected


def test_a_confounder_that_the_graph_lacks_is_found_despite_blanks():
    logs = statewise.run(LEFT_OUT.format(0, "Z[t]", "Z[t]"))[0].to_frame()
    logs.loc[::7, "Z"] = np.nan
    assert on_frame("A[t] -> Y[t]; variable Z[t]; reward Y[t]", logs, "test S[t] = <>").forgotten == "Z[t]"


def series_result(rows, memory, effect, seed):
    cells = np.random.default_rng(seed).normal(size=(rows + 50, 3))
    for t in range(1, len(cells)):
        cells[t] += memory * cells[t - 1] + [0, effect * cells[t - 1, 0], 0]
    frame = pd.DataFrame(cells[50:], columns=list("wxy")).assign(time=range(rows))
    return on_frame("w[t-1] -> w[t]; x[t-1] -> x[t]; y[t-1] -> y[t]; stationary; start running", frame, "test graph")


def test_a_short_series_has_power_and_keeps_its_level():
    assert all(series_result(300, 0.5, 0.5, seed).rejected for seed in range(5))
    assert series_result(100, 0.5, 20, 0).rejected
    assert sum(series_result(120, 0.95, 0, seed).rejected for seed in range(20)) <= 2


@pytest.mark.parametrize("sites", [10, 40])
def test_clusters_are_the_independent_units(sites):
    def rejections(effect, **options):
        for random in map(np.random.default_rng, range(30)):
            site = np.arange(30 * sites) % sites
            z, x, y = random.normal(size=(3, len(site))) + random.normal(size=(3, sites))[:, site]
            frame = pd.DataFrame({"id": range(len(site)), "site": site, "Z": z, "X": z + x, "Y": z + y + effect * x})
            yield on_frame("Z -> X, Y", frame, "test graph", **options).rejected

    assert sum(rejections(0)) >= 7
    assert sum(rejections(0, cluster="site")) <= 3
    assert sum(rejections(1, cluster="site")) >= 20


def test_a_code_with_many_values_is_tested_by_its_levels():
    random = np.random.default_rng(0)
    site = random.integers(200, size=2000)
    x, y = random.normal(size=(2, 2000)) + 0.5 * random.normal(size=200)[site]
    frame = pd.DataFrame({"site": site, "X": x, "Y": y})
    assert not on_frame("site -> X, Y", frame, "test graph").rejected
    assert on_frame("variable site, Y", frame, "test graph").rejected


def test_random_graphs_keep_their_level_under_endings_and_losses():
    def result(seed):
        random = np.random.default_rng(seed)
        order, laws = ["L", "A", *random.permutation(list("YDCW"))], []
        for place, name in enumerate(order):
            causes = [f"{cause}[t]" for cause in order[:place] if cause != "C" and random.random() < 0.6]
            causes += [f"{cause}[t-1]" for cause in "LAYW" if random.random() < 0.2]
            terms = "".join(f" + {random.choice([-1, 1.5])} * {cause}" for cause in causes)
            laws.append(f"{name}[t] ~ bernoulli(logistic({-2 if name in 'CD' else -0.5}{terms}))")
        return statewise.run(f"""{"; ".join(laws)}; reward Y[t]; horizon 3; terminal D[t] == 1; censored C[t] == 1
            simulate 10000 episodes seed 1; test graph""")[-1]

    ps = [result(seed).p for seed in range(12)]
    assert min(ps) > 1e-3


SHAPES = {
    "jump": (1, lambda z: 5 * (z[0] > 0.3)),
    "saturating product": (3, lambda z: 2 * np.tanh(z.prod(axis=0))),
    "wave": (3, lambda z: 3 * np.sin(2 * z[0] * z[1] + 2 * z[2])),
    "three among eight": (8, lambda z: 2 * np.sign(z[:3].prod(axis=0))),
    "three jumps": (3, lambda z: 2 * np.sign(z.prod(axis=0))),
    "many products": (12, lambda z: (z[:6] * z[6:]).sum(axis=0)),
}


def shape_results(width, shape, size, effect, runs=8):
    names = [f"Z{n}" for n in range(width)]
    graph = "; ".join([f"{', '.join(names)} -> X, Y", *map(" -> ".join, combinations(names, 2))])
    for random in map(np.random.default_rng, range(runs)):
        z, (x, y) = random.normal(size=(width, size)), random.normal(size=(2, size))
        frame = pd.DataFrame(z.T, columns=names).assign(X=shape(z) + x, Y=shape(z) + y + effect * x)
        yield on_frame(graph, frame, "test graph")


def shape_rejections(name, size, effect):
    return [result.rejected for result in shape_results(*SHAPES[name], size, effect)]


@pytest.mark.parametrize("size", [400, 1500])
@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_that_the_regression_misses_is_no_evidence(name, size):
    assert sum(shape_rejections(name, size, 0)) <= 1


@pytest.mark.parametrize(
    ("width", "shape"),
    [(16, SHAPES["three among eight"][1]), (24, lambda z: (z[:12] * z[12:]).sum(axis=0))],
    ids=["a few that matter", "many products"],
)
def test_nor_is_it_among_many_conditions(width, shape):
    assert not any(result.rejected for result in shape_results(width, shape, 2000, 0, runs=4))


@pytest.mark.parametrize("name", ["jump", "saturating product"])
def test_an_edge_is_found_beside_such_a_shape(name):
    assert all(shape_rejections(name, 2000, 0.5))


@pytest.mark.parametrize("size", [40, 80, 150])
@pytest.mark.parametrize("name", ["three jumps", "wave", "three among eight"])
def test_nor_is_it_in_a_small_log(name, size):
    assert sum(result.rejected for result in shape_results(*SHAPES[name], size, 0, runs=40)) <= 3


@pytest.mark.parametrize(("width", "size"), [(1, 100), (2, 100), (3, 150), (8, 300)])
def test_a_linear_edge_is_found_in_a_small_log(width, size):
    assert all(result.rejected for result in shape_results(width, lambda z: z.sum(axis=0), size, 1))


def test_a_dependence_that_may_be_a_shape_is_noted():
    results = list(shape_results(*SHAPES["three jumps"], 80, 0))
    assert sum("80 rows are too few" in " ".join(result.notes) for result in results) > 4


def wide_logs(is_discrete, effect):
    """A tree of 40 variables, in which X5 also has an effect on X30 a step later."""
    random, steps = np.random.default_rng(0), []
    for t in range(1, 5):
        row = {"id": np.arange(1000), "time": t}
        for n in range(40):
            mean = row[f"X{n // 2}"] if n else steps[-1]["X0"] if steps else 0
            if n == 30 and steps:
                mean = mean + effect(steps[-1]["X5"], row)
            row[f"X{n}"] = random.normal(mean / 2, 1, 1000)
            if is_discrete:
                row[f"X{n}"] = np.sign(row[f"X{n}"])
        steps.append(row)
    return pd.concat(map(pd.DataFrame, steps))


@pytest.mark.parametrize(
    ("is_discrete", "effect"),
    [
        (True, lambda cause, row: 0.5 * cause),
        (True, lambda cause, row: 0.8 * cause * row["X15"]),
        (False, lambda cause, row: 0.3 * cause),
        (False, lambda cause, row: 0.3 * cause**2),
    ],
)
def test_one_missing_edge_is_found_in_a_wide_graph(is_discrete, effect):
    graph = "X0[t-1] -> X0[t]; " + "; ".join(f"X{n // 2}[t] -> X{n}[t]" for n in range(1, 40))
    result = on_frame(graph, wide_logs(is_discrete, effect), "test graph")
    assert (result.rejected, result.tests[0].left, result.tests[0].right) == (True, "X5[t-1]", "X30[t]")


def test_compiled_proofs_give_the_same_claims(monkeypatch):
    graph = "X0[t-1] -> X0[t]; " + "; ".join(f"X{n // 2}[t] -> X{n}[t]" for n in range(1, 18))
    logs = wide_logs(True, lambda *_: 0)
    compiled = on_frame(graph, logs, "test graph")
    monkeypatch.setattr(proofs, "_WIDE", np.inf)
    assert set(on_frame(graph, logs, "test graph").tests) == set(compiled.tests)


def test_a_path_through_the_distant_past_keeps_a_parent_in_the_separator():
    chain = "; ".join(f"{a}[t] ~ normal({b}[t-1], 1)" for a, b in ("BR", "CB", "DC", "ED", "FE", "GF", "YG"))
    model = f"R[t] ~ normal(R[t-1], 1); {chain}; horizon 12; simulate 40 episodes seed 1; test graph"
    tests = {(test.left, test.right): test.given for test in statewise.run(model)[-1].tests}
    assert tests["R[t]", "Y[t]"] == ("G[t-1]",)


def test_each_independence_of_a_graph_holds():
    model = """U[t] ~ normal(0, 1); latent U; B ~ normal(0, 1); X[t] ~ normal(X[t-1] + U[t] + B, 1)
    W[t] ~ normal(U[t] + A[t-1], 1); A[t] ~ bernoulli(logistic(W[t])); V[t] ~ normal(X[t], 1)
    Y[t] ~ normal(A[t] + V[t-1], 1); reward Y[t]; horizon 6; simulate 50 episodes seed 1"""
    session = statewise.Session()
    session.run(model)

    def holds(test, given):
        return session.run(f"check {test.left} _||_ {test.right}" + f" | {', '.join(given)}" * bool(given))[-1].holds

    tests = session.run("test graph")[-1].tests
    assert len(tests) > 50
    for test in tests:
        assert holds(test, test.given)


def test_sampling_weights_undo_a_selection():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 2, (8000, 2)), columns=["X", "Y"])
    frame["w"] = np.where(frame.X == frame.Y, 1, 2.5)
    survey = frame[random.random(8000) < 1 / frame.w]
    assert on_frame("variable X, Y", survey, "test graph").rejected
    assert not on_frame("variable X, Y", survey, "test graph", weight="w").rejected


def test_the_graph_is_contradicted_by_its_missing_edge():
    simulated, true = statewise.run(DISCRETE.format("A[t-1]") + "simulate 1000 episodes seed 1; test graph")
    assert not true.rejected
    graph = "A[t-1], L[t-1] -> L[t] -> A[t] -> Y[t] <- L[t]; A[t-1] -> A[t]; reward Y[t]"
    wrong = on_frame(graph, simulated.to_frame(), "test graph")
    first = wrong.tests[0]
    assert (first.left, first.right, set(first.given)) == ("A[t-1]", "Y[t]", {"L[t]", "A[t]"})
    assert wrong.rejected


def test_what_holds_only_near_the_start_is_not_claimed_later():
    model = """U[t] ~ normal(U[t-1], 1); latent U; W[t] ~ normal(U[t], 1); A[t] ~ bernoulli(0.5)
    Y[t] ~ normal(A[t] + W[t], 1); reward Y[t]; horizon 60; simulate 300 episodes seed 1; test graph"""
    result = statewise.run(model)[-1]
    assert len(result.tests) > 10
    assert not result.rejected


def test_survival_is_not_taken_for_a_missing_edge():
    random, count = np.random.default_rng(0), 4000
    sex, age = random.integers(2, size=(2, count))
    steps = [
        pd.DataFrame({"id": range(count), "t": t, "Sex": sex, "Age": age, "A": random.binomial(1, 0.1 + 0.8 * age)})
        for t in (1, 2, 3)
    ]
    frame = pd.concat(steps).assign(Y=lambda f: random.binomial(1, 0.05 + 0.6 * (f.Sex == f.Age)))
    frame = frame[frame.groupby("id").Y.cumsum() - frame.Y == 0]
    result = on_frame("Age -> A[t] -> Y[t] <- Sex, Age; reward Y[t]; terminal Y[t] == 1", frame, "test graph")
    assert result.tests
    assert not result.rejected


def test_counts_and_text_in_a_static_graph():
    cells = {"Z": list("aabbaabb"), "A": [0, 1] * 4, "Y": [0] * 4 + [1] * 4}
    chain = pd.DataFrame({**cells, "N": [720, 40, 180, 160, 80, 160, 20, 640]})
    assert not on_frame("Z -> A -> Y", chain, "test graph", weight="N").rejected
    result = on_frame("A -> Z -> Y", chain, "test graph", weight="N")
    assert (result.rejected, result.episodes) == (True, 2000)


@pytest.mark.parametrize(("x", "z", "w"), [("X", "Z", "W"), ("X[t]", "Z[t]", "W[t]")])
def test_a_graph_with_no_action(x, z, w):
    model = f"{x} ~ normal(0, 1); {z} ~ normal({x}, 1); {w} ~ normal({z}, 1)" + "; horizon 3" * (x != "X")
    simulated, chain = statewise.run(f"{model}; simulate 300 episodes seed 1; test graph")
    collider = on_frame(f"{x} -> {z} <- {w}", simulated.to_frame(), "test graph")
    assert (chain.rejected, collider.rejected) == (False, True)


def test_refusals():
    with pytest.raises(statewise.Error, match="no logs"):
        statewise.run(DISCRETE.format(0) + "test S")
    frame = statewise.run(DISCRETE.format(0) + "simulate 9 episodes seed 1")[0].to_frame()
    frame["L"] = frame.L.mask((frame.id == 7) & (frame.time == 2))
    with pytest.raises(statewise.Error, match="`L` is blank in episode 7 at time 2"):
        on_frame(DISCRETE.format(0), frame, "test S")


def test_holm():
    assert holm(np.log([0.04, 0.01, 0.03, 0.5])) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_a_cohort_is_tested_among_those_still_at_risk():
    session = statewise.Session()
    rows = session.run("""
        L[t] ~ bernoulli(0.3 + 0.3 * L[t-1]); A[t] ~ bernoulli(0.1 + 0.3 * L[t] + 0.4 * A[t-1])
        C[t] ~ bernoulli(0.05 + 0.1 * A[t] + 0.1 * L[t]); Y[t] ~ bernoulli(0.1 + 0.2 * L[t] - 0.05 * A[t])
        reward Y[t]; terminal Y[t] == 1; censored C[t] == 1; horizon 4; simulate 4000 episodes seed 1""")[-1].to_frame()
    edges = ["A[t-1] -> A[t]", "L[t] -> C[t]", "L[t] -> A[t]"]
    for missing in [None, *edges]:
        session.run(f"""reset; L[t-1] -> L[t] -> Y[t]; A[t] -> C[t], Y[t]; {"; ".join(set(edges) - {missing})}
            reward Y[t]; terminal Y[t] == 1; censored C[t] == 1""")
        session.load(rows)
        assert session.run("test graph")[-1].rejected == bool(missing)


def with_blanks(effect, seed, size=2500, steps=2):
    """L and M are measured at one visit, which is often missed if the outcome is high."""
    random, rows = np.random.default_rng(seed), []
    for time in range(steps):
        sick, other = random.normal(size=(2, size))
        a = random.integers(2, size=size)
        y = sick + 2 * a + effect * other + 0.5 * random.normal(size=size)
        is_missed = random.random(size) < 0.7 / (1 + np.exp(8 - 4 * y))
        visit = {"L": np.where(is_missed, np.nan, sick), "M": np.where(is_missed, np.nan, other)}
        rows.append(pd.DataFrame({"id": range(size), "time": time, "A": a, "Y": y} | visit))
    return pd.concat(rows)


def test_blanks_at_random_make_no_dependence_and_hide_none():
    graph = "L[t], A[t] -> Y[t]; variable M[t]; reward Y[t]; missing L at random; missing M at random"
    assert not any(on_frame(graph, with_blanks(0, seed), "test graph").rejected for seed in range(3))
    complete = with_blanks(0, 0, steps=1).dropna()
    assert on_frame(graph, complete, "test graph").rejected
    assert on_frame(graph, with_blanks(0.2, 0), "test graph").tests[0].rejected
    assert not on_frame(graph, with_blanks(0, 0), "test S[t] = <L[t]>").rejected


def test_an_edge_is_found_beside_a_product_of_three_among_eight():
    results = shape_results(8, lambda z: 2 * np.tanh(z[:3].prod(axis=0)), 3000, 0.5, runs=2)
    assert all(result.rejected for result in results)


def test_a_steep_rise_of_the_misfit_is_followed_with_doubt():
    assert sum(result.rejected for result in shape_results(*SHAPES["three jumps"], 1000, 0, runs=25)) <= 1


@pytest.mark.parametrize(
    ("width", "shape", "size", "effect"),
    [(3, lambda z: 4 * np.median(z, axis=0), 1500, 0.5), (8, lambda z: z.sum(axis=0), 600, 0.27)],
    ids=["ridges fit a kink", "what neighbours share by chance"],
)
def test_wariness_leaves_power(width, shape, size, effect):
    assert sum(result.rejected for result in shape_results(width, shape, size, effect, runs=15)) >= 14


def test_nor_are_many_products_of_three_in_a_small_log():
    results = shape_results(12, lambda z: (z[:4] * z[4:8] * z[8:]).sum(axis=0), 300, 0, runs=10)
    assert not any(result.rejected for result in results)


def changing(law, size, seed):
    z, x, y = np.random.default_rng(seed).normal(size=(3, 4, size))
    time, episode = np.indices(z.shape)
    columns = {"id": episode, "time": time, "Z": z, "X": law(z, time) + x, "Y": law(z, time) + y}
    return pd.DataFrame({name: column.ravel() for name, column in columns.items()})


@pytest.mark.parametrize("law", [lambda z, t: 2 * z * np.cos(2 * t), lambda z, t: 4 * (z > np.cos(2 * t))])
def test_a_law_that_changes_with_the_step_is_no_evidence(law):
    assert (
        sum(on_frame("Z[t] -> X[t], Y[t]", changing(law, 300, seed), "test graph").rejected for seed in range(6)) <= 1
    )


def test_nor_is_it_an_edge():
    logs = changing(lambda z, t: 2 * z * np.cos(2 * t), 1500, 0).rename(columns={"X": "A"})
    result = on_frame("Z[t] -> A[t], Y[t]; reward Y[t]", logs, "discover after Y")
    assert [own.basis for own in result.evidence if own.edge == "A[t] -> Y[t]"] == ["order"]


def test_a_whole_number_that_follows_the_conditions_is_not_taken_for_a_code():
    z, x, y = np.random.default_rng(0).normal(size=(3, 3000))
    frame = pd.DataFrame({"Z": z, "X": np.round(8 * z + 0.7 * x), "Y": 3 * np.sin(5 * z) + y})
    assert not on_frame("Z -> X, Y", frame, "test graph").rejected
