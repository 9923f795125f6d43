"""Estimates by the identifying formula, against exact models, finite differences and repeated samples."""

import json
import random
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statewise
from calibration import assert_calibrated

FRONT_DOOR = """
    U ~ bernoulli(0.5); latent U; W ~ choice('f', 'm')
    A ~ bernoulli(0.2 + 0.6 * U); M ~ bernoulli(0.2 + 0.4 * A + 0.2 * A * (W == 'f'))
    Y ~ bernoulli(0.1 + 0.4 * M + 0.4 * U)
    action A; reward Y; policy g: A ~ 1; policy h: A ~ 0
"""
EVERY_STEP = """
    U[t] ~ bernoulli(0.5); latent U
    A[t] ~ bernoulli(0.2 + 0.5 * U[t]); M[t] ~ bernoulli(0.2 + 0.4 * A[t] + 0.2 * M[t-1])
    Y[t] ~ bernoulli(0.1 + 0.4 * M[t] + 0.4 * U[t])
    action A; reward 2 * Y[t] - 0.3 * A[t]; horizon 3; discount 0.9
    policy g: A[t] ~ bernoulli(0.9 - 0.5 * M[t-1]); policy h: A[2] ~ 1
"""
NAPKIN = """
    U ~ bernoulli(0.5); V ~ bernoulli(0.4); latent U, V
    W ~ bernoulli(0.2 + 0.3 * U + 0.4 * V); Z ~ bernoulli(0.3 + 0.4 * W)
    A ~ bernoulli(0.1 + 0.3 * Z + 0.5 * U); Y ~ bernoulli(0.1 + 0.3 * A + 0.5 * V)
    action A; reward Y; policy g: A ~ 1; policy h: A ~ 0
"""
TREATED = """
    L[t] ~ bernoulli(0.3 + 0.3 * L[t-1] - 0.2 * A[t-1]); A[t] ~ bernoulli(0.3 + 0.4 * L[t])
    Y[t] ~ bernoulli(0.2 + 0.3 * L[t] + 0.2 * A[t]); horizon 4; start fresh; policy g: A[t] ~ 1
"""
GRAPH = "U -> A -> M -> Y; U -> Y; latent U; action A; reward Y; policy g: A ~ 1; policy h: A ~ 0\n"


@pytest.fixture(autouse=True)
def _without_kernels(monkeypatch):
    """A front door is the plainest formula to test, though one step's kernel would otherwise serve for it."""
    monkeypatch.setattr("statewise.engine.estimation.plan.designing.behind_front_door", lambda _, refusal: refusal)


def last(script):
    return statewise.run(script)[-1]


def on(frame, script, query, **roles):
    session = statewise.Session()
    session.run(script)
    session.load(frame, **roles)
    return session.run(query)[-1]


def drawn(model, episodes, seed=1):
    return last(f"{model}\nsimulate {episodes} episodes seed {seed}").to_frame()


def random_model(seed):
    """Its script, its graph, and the chance of each joint value of the observed variables with or without do(A)."""
    rng, names = random.Random(seed), ["W", "Z", "A", "M", "N", "Y"]
    parents = {"U": [], "V": []}
    for number, name in enumerate(names):
        parents[name] = [other for other in names[:number] if rng.random() < 0.35]
    for hidden, children in (("U", ["A", rng.choice("WNY")]), ("V", [rng.choice("WZM"), "Y"])):
        for child in children:
            parents[child].append(hidden)
    parents["M"], parents["Y"] = sorted({*parents["M"], "A"}), sorted({*parents["Y"], "M"} - {"A"})
    slopes = {name: [0.8 * rng.uniform(0.4, 1) / len(own) for _ in own] for name, own in parents.items()}

    def population(action=None):
        frame = pd.DataFrame(product((0, 1), repeat=len(parents)), columns=list(parents))
        chance = 1.0
        for name, own in parents.items():
            p = action if name == "A" and action is not None else 0.1 + frame[own].to_numpy() @ slopes[name]
            chance = chance * np.where(frame[name], p, 1 - p)
        return frame.assign(n=chance).groupby(names, as_index=False).n.sum()

    edges = "; ".join(f"{parent} -> {name}" for name, own in parents.items() for parent in own)
    return f"variable W, Z, N; {edges}; latent U, V; action A; reward Y; policy g: A ~ 1\n", population


def mean(frame):
    return np.average(frame.Y, weights=frame.n)


def test_random_graphs_give_the_truth_and_exact_influence():
    by_formula = 0
    for seed in range(40):
        graph, population = random_model(seed)
        logs, truth = population(), population(action=1)
        if not last(graph + "identify g").identified:
            with pytest.raises(statewise.Error, match="identif"):
                on(logs, graph, "estimate g", weight="n")
            continue
        found = on(logs, graph, "estimate g", weight="n")
        assert found.value == pytest.approx(mean(truth)), seed
        if found.method != "formula":
            continue
        by_formula += 1
        noise = np.random.default_rng(seed)
        uneven = logs.assign(n=np.ceil(1e6 * logs.n * noise.uniform(0.3, 3, len(logs))))
        direction = noise.normal(size=len(logs))
        here, up, down = (
            on(uneven.assign(n=uneven.n * (1 + step * direction)), graph, "estimate g", weight="n")
            for step in (0, 1e-5, -1e-5)
        )
        slope = (up.value - down.value) / 2e-5
        assert np.average(here.influence * direction, weights=uneven.n) == pytest.approx(slope, abs=1e-7), seed
    assert by_formula >= 8


def test_conditional_effects_and_subgroups_of_random_graphs():
    checked = 0
    for seed in range(25):
        graph, population = random_model(seed)
        truths = [population(action=0), population(action=1)]
        for given in "ZN":
            if not last(f"{graph} identify P(Y | do(A), {given})").identified:
                continue
            checked += 1
            for row in on(population(), graph, f"estimate P(Y | do(A), {given})", weight="n").rows:
                truth = truths[row.group["A"]]
                risk = mean(truth[truth[given] == row.group[given]])
                assert row.value == pytest.approx(risk if row.group["Y"] else 1 - risk), seed
            if given == "Z":
                rows = on(population(), graph, "estimate g for each Z", weight="n").rows
                assert [row.value for row in rows] == pytest.approx([mean(own) for _, own in truths[1].groupby("Z")])
    assert checked >= 10


@pytest.mark.parametrize(
    ("model", "query", "roles"),
    [
        (NAPKIN, "estimate g vs h", {}),
        (NAPKIN, "estimate P(Y | do(A))", {}),
        (FRONT_DOOR, "estimate g vs null where W == 'f'", {}),
        (EVERY_STEP + "start fresh", "estimate P(Y[T] | do(A[1..T]))", {"id": "id", "time": "time"}),
        (TREATED, "estimate P(Y[T] | do(A[1..T]))", {"id": "id", "time": "time"}),
        (EVERY_STEP + "start fresh", "estimate g vs h", {"id": "id", "time": "time"}),
    ],
)
def test_influence_is_the_derivative_by_an_episodes_weight(model, query, roles):
    frame = drawn(model, 3000)
    direction = np.random.default_rng(0).normal(size=3000)
    here, up, down = (
        on(frame.assign(n=1 + step * direction[frame.id - 1]), model, query, weight="n", **roles)
        for step in (0, 1e-5, -1e-5)
    )
    assert here.method == "formula"
    slope = (up.rows[-1].value - down.rows[-1].value) / 2e-5
    assert np.mean(here.rows[-1].influence * direction) == pytest.approx(slope, abs=1e-8)


@pytest.mark.parametrize("start", ["fresh", "running"])
@pytest.mark.parametrize("policy", ["g", "h"])
def test_curves_follow_the_true_values(policy, start):
    model = f"{EVERY_STEP} start {start};"
    exact = last(f"{model} estimate {policy} over time exactly")
    sampled = last(f"{model} simulate 20000 episodes seed 1; estimate {policy} over time")
    assert exact.method == sampled.method == "formula"
    for step in (2, 3):
        truth = last(f"{model} horizon {step}; value {policy}").value
        assert exact.curve[step - 1].value == pytest.approx(truth)
        assert sampled.curve[step - 1].value == pytest.approx(truth, abs=4 * sampled.curve[step - 1].se)


def test_a_partial_policy_that_no_state_serves():
    model = """
        U[1] ~ bernoulli(0.5); latent U; A[1] ~ bernoulli(0.4); A[2] ~ bernoulli(0.1 + 0.3 * A[1] + 0.5 * U[1])
        Y[3] ~ bernoulli(0.1 + 0.2 * A[1] + 0.3 * A[2] + 0.3 * U[1]); action A; reward Y[3]; policy g: A[1] ~ 1
    """
    found = last(model + "estimate g exactly")
    assert (found.method, found.value) == ("formula", pytest.approx(last(model + "value g").value))


@pytest.mark.parametrize("model", [FRONT_DOOR, NAPKIN])
def test_intervals_cover(model):
    session = statewise.Session()
    truth = session.run(model + "compare h, g")[-1].policies[1].gain
    found = [session.run(f"simulate 600 episodes seed {seed}; estimate g vs h")[-1] for seed in range(60)]
    assert_calibrated([each.interval for each in found], truth)
    assert np.mean([each.se for each in found]) == pytest.approx(np.std([each.value for each in found]), rel=0.25)


def test_counts_repeat_episodes_and_clusters_gather_them():
    frame = drawn(FRONT_DOOR, 800)[["A", "M", "Y"]]
    plain = on(frame, GRAPH, "estimate g vs h")
    counted = on(frame.value_counts().reset_index(name="n"), GRAPH, "estimate g vs h", weight="n")
    doubled = on(pd.concat([frame.assign(site=range(800))] * 2), GRAPH, "estimate g vs h", cluster="site")
    expected = plain.value, plain.se, *plain.interval
    assert (counted.value, counted.se, *counted.interval) == pytest.approx(expected)
    # Clusters are also corrected for their shares of the weight, which are small here.
    assert (doubled.value, doubled.se, *doubled.interval) == pytest.approx(expected, rel=1e-3)


def test_a_continuous_outcome_is_no_obstacle():
    model = FRONT_DOOR + "Y ~ normal(3 * M + 2 * U, 1);"
    found = last(model + "simulate 5000 episodes seed 1; estimate g vs h")
    assert found.value == pytest.approx(1.5, abs=3 * found.se)


def test_an_event_that_never_happened_still_has_an_interval():
    found = on(drawn(FRONT_DOOR, 300).assign(Y=0), GRAPH, "estimate g")
    assert found.value == found.interval[0] == 0 < found.interval[1] < 0.05


@pytest.mark.parametrize("outcome", [[0, 1, 1, 0, 1, 0], [1] * 6])
def test_missing_cells_are_named_and_not_filled_in(outcome):
    frame = pd.DataFrame({"A": [0, 0, 1, 1, 1, 1], "M": [0, 0, 0, 0, 1, 1], "Y": outcome})
    needs, spared = on(frame, GRAPH, "estimate g, h").rows
    assert needs.value is None
    assert [(cell.state, cell.action) for cell in needs.cells] == [({"M": 1}, {"A": 0})]
    assert needs.unsupported == pytest.approx(1 / 2 * 1 / 3)
    assert spared.value is not None
    for query in ("estimate g vs h", "estimate P(Y | do(A))"):
        result = on(frame, GRAPH, query)
        assert result.rows[-1].value is None
        assert "M = 1" in statewise.render(result)
        json.dumps(result.to_dict(), allow_nan=False)


def test_the_interval_allows_for_whatever_a_rare_missing_cell_pays():
    cells = pd.DataFrame(product((0, 1), (0, 1, 2), (0, 1)), columns=["A", "M", "Y"])
    counts = np.array([50, 10, 20, 20, 0, 0, 10, 20, 30, 39, 0, 1]) * 10**6
    found = on(cells.assign(n=counts), GRAPH, "estimate g", weight="n")
    effect = on(cells.assign(n=counts), GRAPH, "estimate P(Y | do(A))", weight="n").rows[-1]
    ends = [on(cells.assign(n=counts + (np.arange(12) == row)), GRAPH, "estimate g", weight="n") for row in (4, 5)]
    for each in (found, effect):
        assert each.unsupported == pytest.approx(0.005)
        assert each.interval == pytest.approx([end.value for end in ends], abs=2e-4)
        assert ends[0].value < each.value < ends[1].value


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (FRONT_DOOR + "M ~ normal(A, 1); Y ~ M + U; LOGS; estimate g", "identified.*`M` is continuous"),
        (FRONT_DOOR + "Y ~ normal(M + U, 1); LOGS; estimate P(Y | do(A))", "identified.*`Y` is continuous"),
        (FRONT_DOOR + "A ~ 0 * U; LOGS; estimate g", "identified.*`A` is never 1"),
        (FRONT_DOOR + "LOGS; allow A == 0 or W == 'f'; estimate g", "breaks `allow`"),
        (FRONT_DOOR + "LOGS; estimate g using S[t] = <W>", "fails `check sharp`"),
        (FRONT_DOOR + "LOGS; estimate g by regression", "identified.*regression needs one"),
        (FRONT_DOOR + "LOGS; estimate g vs g", "against itself"),
        (FRONT_DOOR + "LOGS; estimate g where W == 'x'", "no episode meets"),
        (FRONT_DOOR + "LOGS; estimate P(Y | do(A)) for each W", "after the bar"),
        (FRONT_DOOR + "Y ~ bernoulli(0.3 * A + 0.4 * U); LOGS; estimate P(Y | do(A))", "do not identify"),
        (EVERY_STEP + "terminal Y[t] == 1; LOGS; estimate g", "is over after"),
        (EVERY_STEP + "terminal Y[t] == 1; estimate g exactly", "does not allow for `terminal`"),
        (EVERY_STEP + "C[t] ~ bernoulli(0.1); censored C[t] == 1; LOGS; estimate g", "is censored after"),
        (EVERY_STEP + "terminal Y[t] == 1; LOGS; estimate P(Y[2] | do(A[1]))", "is over after"),
        (EVERY_STEP + "horizon 500; LOGS; estimate g", "identified.*terms"),
        (EVERY_STEP + "LOGS; estimate P(Y[t] | do(A[t]))", "which step"),
    ],
)
def test_refusals_give_the_true_reason(script, message):
    with pytest.raises(statewise.Error, match=message):
        last(script.replace("LOGS", "simulate 500 episodes seed 1"))


def test_an_unlogged_past_is_asked_about():
    with pytest.raises(statewise.Error, match="true start"):
        on(drawn(EVERY_STEP, 500), EVERY_STEP, "estimate g", id="id", time="time")


def test_effects_over_steps():
    truth = last(EVERY_STEP + "reward Y[3]; discount 1; policy both: A[2] ~ 1, A[3] ~ 1; value both").value
    for query in ("P(Y[3] | do(A[2], A[3]))", "P(Y[T] | do(A[T-1..T]))"):
        row = last(f"{EVERY_STEP} estimate {query} exactly").rows[-1]
        assert (row.group, row.value) == ({"A[2]": 1, "A[3]": 1, "Y[3]": 1}, pytest.approx(truth))


@pytest.mark.parametrize("start", ["fresh", "running"])
def test_a_sustained_treatment(start):
    model, query = f"{TREATED} start {start};", "estimate P(Y[T] | do(A[1..T]))"
    truth = last(model + "reward Y[T]; value g").value
    assert last(f"{model} {query} exactly").rows[-1].value == pytest.approx(truth)
    found = last(f"{model} simulate 20000 episodes seed 1; {query}").rows[-1]
    assert found.value == pytest.approx(truth, abs=4 * found.se)


@pytest.mark.parametrize("reward", ["reward Y", ""])
def test_an_effect_adjusts_for_what_the_logging_policy_read(reward):
    model = f"L ~ bernoulli(0.5); A ~ bernoulli(0.5); Y ~ bernoulli(0.1 + 0.1 * A + 0.7 * L); action A; {reward}\n"
    logged = model + "policy g: A ~ bernoulli(0.1 + 0.8 * L); simulate 20000 episodes under g seed 1\n"
    result = last(logged + "estimate P(Y | do(A))")
    assert [row.value for row in result.rows] == pytest.approx([0.55, 0.45, 0.45, 0.55], abs=0.02)
    assert not result.notes
    other = last(logged + "estimate P(Y | do(L))")
    assert other.rows[-1].value == pytest.approx(0.8 + 0.1 * 0.9, abs=0.01)
    assert "simulated under g" in other.notes[0]


@pytest.mark.parametrize("roles", [{"cluster": "site"}, {"weight": "w"}])
def test_uneven_units_get_bell_and_mccaffreys_correction(roles):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(400, 3)), columns=["L", "A", "Y"])
    frame = frame.assign(site=rng.geometric(0.25, 400), w=rng.lognormal(size=400))
    found = on(frame, "L -> A, Y; A -> Y", "estimate P(Y | do(A))", **roles).rows[-1]
    w, unit = (frame.w, frame.index) if "weight" in roles else (frame.w**0, frame.site)

    def in_stratum(values):
        return (w * values).groupby(frame.L).transform("sum")

    fit = in_stratum(frame.A * frame.Y) / in_stratum(frame.A)
    inverse, value = frame.A * in_stratum(1) / in_stratum(frame.A), np.average(fit, weights=w)
    influence = (w * (inverse * (frame.Y - fit) + fit - value)).groupby(unit).sum() / w.sum()
    share = (w * inverse).groupby(unit).sum() / w.sum()
    assert found.value == pytest.approx(value)
    assert found.se == pytest.approx(np.sqrt(len(share)) * np.std(influence / np.sqrt(1 - share)))


@pytest.mark.parametrize("query", ["estimate g", "estimate P(Y | do(A))"])
@pytest.mark.parametrize("in_one_site", ["id > 20", "A == 1"])
def test_a_formula_that_rests_on_one_cluster_has_no_interval(query, in_one_site):
    frame = drawn(FRONT_DOOR, 400)
    frame = frame[["A", "M", "Y"]].assign(site=frame.id.mask(frame.eval(in_one_site), 0))
    result = on(frame, GRAPH, query, cluster="site")
    assert (result.method, result.rows[-1].interval) == ("formula", None)
    assert "rests on one cluster" in result.notes[-1]


@pytest.mark.parametrize(
    ("model", "episodes", "query"),
    [
        (FRONT_DOOR, 500, "estimate g"),
        (FRONT_DOOR, 500, "estimate P(Y | do(A))"),
        (TREATED + "reward Y[t]", 15, "learn h"),
    ],
)
def test_stale_logs_are_noted(model, episodes, query):
    logged = f"{model}\nparam c = 0; simulate {episodes} episodes seed 1\n"
    note = "the mechanisms have changed since these logs were simulated"
    assert note not in last(logged + query).notes
    assert note in last(f"{logged}param c = 1; {query}").notes
