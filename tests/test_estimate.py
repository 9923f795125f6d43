"""Estimates from logs, against true values, sums done by hand, and the jackknife."""

import json
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
import statewise
import studies
from calibration import assert_calibrated
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression
from statewise.engine.estimation.data import sample
from statewise.engine.logs import stored
from worlds import World

ROWS = "L[t] -> A[t], Y[t], L[t+1]; A[t] -> Y[t], L[t+1]; reward Y[t]; policy g: A[t] ~ 1\n"


def last(script, **options):
    result = statewise.Session(**options).run(script)[-1]
    json.dumps(result.to_dict(), allow_nan=False)
    statewise.render(result)
    return result


def on(frame, model, query="estimate g", **roles):
    session = statewise.Session()
    session.run(model)
    session.load(frame, **roles)
    return session.run(query)[-1]


def table(header, *episodes):
    """Episodes are written as rows with spaces between them."""
    rows = [
        [i, t, *(float(cell or "nan") for cell in row.split(","))]
        for i, episode in enumerate(episodes)
        for t, row in enumerate(episode.split())
    ]
    return pd.DataFrame(rows, columns=["id", "time", *header.split(",")])


def simulated(model, episodes):
    return last(f"{model}\nsimulate {episodes} episodes seed 1").to_frame()


def is_near(result, truth):
    """Within twice the interval's margin, which is itself small."""
    low, high = result.interval
    return abs(result.value - truth) < high - low < 0.3 * abs(truth) + 0.15


def error_of(result):
    return (result.interval[1] - result.interval[0]) / 2 / 1.96


@pytest.mark.parametrize("seed", range(16))
def test_random_models(seed):
    world = World(seed, ends=seed % 2)
    truth = world.moments("g")[0]
    exact, sampled = statewise.run(
        f"{world.script()}\nestimate g exactly; simulate 4000 episodes seed 1; estimate g by tables"
    )[::2]
    if exact.unsupported:
        assert exact.value is None
        assert exact.cells
    else:
        assert exact.value == pytest.approx(truth)
        low, high = sampled.interval
        assert low - (high - low) / 2 - 1e-9 <= truth <= high + (high - low) / 2 + 1e-9


def test_tables_match_the_sums_written_out():
    frame = simulated(studies.DISCRETE, 800).query("time <= 4")
    frame["next"] = frame.groupby("id").L.shift(-1)
    frame["chance"] = frame.groupby(["time", "L", "A"]).Y.transform("size") / frame.groupby(["time", "L"]).Y.transform(
        "size"
    )
    frame["follows"] = (frame.L > 0) == frame.A
    worth = {}
    for t in (4, 3, 2, 1):
        rows = frame[(frame.time == t) & frame.follows]
        worth = (rows.Y + 0.9 * rows.next.map(worth).fillna(0)).groupby(rows.L).mean().to_dict()
    weights = (frame.follows / frame.chance).groupby(frame.id).prod()
    totals = (frame.Y * 0.9 ** (frame.time - 1)).groupby(frame.id).sum()
    result = on(frame[["id", "time", "L", "A", "Y"]], studies.DISCRETE)
    figures = {name: figure.value for name, figure in result.estimators.items()}
    assert figures == pytest.approx(
        {
            "g-formula": (value := frame[frame.time == 1].L.map(worth).mean()),
            "importance sampling": np.average(totals, weights=weights),
            "doubly robust": value,
            "logged mean": totals.mean(),
        }
    )


def test_weights_of_one_decision_are_inverse_chances():
    frame = simulated(studies.DISCRETE + "horizon 1", 800).query("time == 1")
    chances = frame.groupby(["L", "A"]).Y.transform("size") / frame.groupby("L").Y.transform("size")
    weights = ((frame.L > 0) == frame.A) / chances
    result = on(frame, studies.DISCRETE + "horizon 1")
    assert result.effective_episodes == pytest.approx(weights.sum() ** 2 / (weights**2).sum(), rel=0.01)
    assert result.largest_weights == pytest.approx(tuple(weights.nlargest(5) / weights.mean()), rel=0.01)


# Dropout follows the outcome just seen, which the next state holds.
DROPOUT = """
    L[t] ~ bernoulli(0.2 + 0.6 * Y[t-1]); A[t] ~ bernoulli(0.3 + 0.3 * L[t])
    Y[t] ~ bernoulli(0.2 + 0.3 * L[t] + 0.2 * A[t] + 0.2 * Y[t-1]); C[t] ~ bernoulli(0.05 + 0.5 * Y[t])
    reward Y[t]; horizon 3; censored C[t]; policy g: A[t] ~ 1
"""
NEXT_ROW = """
    L[t] ~ bernoulli(0.2 + 0.5 * L[t-1] - 0.15 * A[t-1]); A[t] ~ bernoulli(0.3 + 0.4 * L[t])
    C[t] ~ bernoulli(0.05 + 0.4 * L[t]); Y[t] ~ normal(3 * L[t-1] + A[t-1], 1)
    reward Y[t]; horizon 3; censored C[t]; policy g: A[t] ~ bernoulli(0.8)
"""
TWO_TREATMENTS = """
    X ~ bernoulli(0.5); Drug[1] ~ bernoulli(0.3 + 0.4 * X); L[2] ~ bernoulli(0.2 + 0.3 * X + 0.3 * Drug[1])
    Surgery[2] ~ bernoulli(0.3 + 0.4 * L[2]); Y[3] ~ normal(X + Drug[1] + L[2] * Surgery[2], 1)
    action Drug, Surgery; reward Y[3]; policy g: Drug[1] ~ 1, Surgery[2] ~ L[2]
"""
HARD = {
    "censored": (studies.CENSORED, "g"),
    "natural course": (studies.CENSORED, "null"),
    "pooled and censored": (studies.CENSORED + "stationary", "g"),
    "dropout": (DROPOUT, "g"),
    "next row": (NEXT_ROW, "g"),
    "next row, natural course": (NEXT_ROW, "null"),
    "two treatments": (TWO_TREATMENTS, "g"),
    "left to null": (studies.DISCRETE + "policy h: A[2] ~ 1", "h"),
    "timed": (studies.DISCRETE + "stationary; policy h: A[t] ~ bernoulli(1 / (1 + t))", "h"),
}


@pytest.mark.parametrize("method", ["tables", "regression"])
@pytest.mark.parametrize("case", HARD)
def test_hard_logs_give_the_true_value(case, method):
    model, policy = HARD[case]
    truth, _, result = statewise.run(
        f"{model}\nvalue {policy}; simulate 12000 episodes seed 2; estimate {policy} by {method}"
    )
    assert is_near(result, truth.value)
    assert result.estimators["logged mean"].value == pytest.approx(last(f"{model}\nvalue null").value, rel=0.06)
    if (case, method) != ("pooled and censored", "regression"):
        assert result.estimators["importance sampling"].value == pytest.approx(truth.value, rel=0.1)
    assert result.estimators["g-formula"].value == pytest.approx(truth.value, rel=0.06)


@pytest.mark.parametrize("case", ["natural course", "pooled and censored", "dropout", "left to null"])
def test_influence_is_the_derivative_of_the_estimate(case):
    """The standard error agrees with the infinitesimal jackknife, found by giving each kind of episode more weight."""
    model, policy = HARD[case]
    model += "\nhorizon 2; L[t] ~ bernoulli(0.4 * A[t-1])" + "; Y[t] ~ A[t] * L[t]" * (case == "left to null")
    session = statewise.Session()
    frame = session.run(model + "; simulate 3000 episodes seed 1")[-1].to_frame().query("time <= 2")
    cells = frame.drop(columns="id").fillna(-1).astype(str).agg("".join, axis=1).groupby(frame.id).sum()
    counts = cells.map(cells.value_counts()).drop(cells.index[cells.duplicated()])
    frame = frame[frame.id.isin(counts.index)]

    def estimated(weights):
        session.load(frame.assign(n=frame.id.map(weights)), weight="n")
        return session.run(f"estimate {policy}")[-1]

    base, kinds = estimated(counts), counts.index
    slopes = [(estimated(counts + 1e-3 * (kinds == kind)).value - base.value) / 1e-3 for kind in kinds]
    assert error_of(base) == pytest.approx((counts @ np.square(slopes)) ** 0.5, rel=0.03)


@pytest.mark.parametrize("model", ["CONTINUOUS", "CONTINUOUS_CENSORED", "STICKY"])
def test_continuous_states(model):
    truth, _, result = statewise.run(getattr(studies, model) + "\nvalue g; simulate 4000 episodes seed 1; estimate g")
    assert (result.method, result.value) == ("regression", result.estimators["doubly robust"].value)
    assert is_near(result, truth.value)
    assert (result.estimators["importance sampling"].value is None) == (model == "STICKY")


@pytest.mark.parametrize(("model", "runs"), [("DISCRETE", 40), ("CENSORED", 40), ("CONTINUOUS", 30)])
def test_intervals_cover(model, runs):
    session = statewise.Session()
    truth = session.run(getattr(studies, model) + "\nvalue g")[-1].value
    results = [session.run(f"simulate 600 episodes seed {seed}; estimate g")[-1] for seed in range(runs)]
    assert_calibrated([result.interval for result in results], truth)
    assert np.mean(list(map(error_of, results))) == pytest.approx(np.std([r.value for r in results]), rel=0.35)


def test_a_useless_regressor_is_made_up_for_by_the_weights():
    script = studies.CONTINUOUS + "horizon 2; value g; simulate 8000 episodes seed 1; estimate g"
    truth, _, result = statewise.Session(regressor=DummyRegressor()).run(script)
    assert is_near(result, truth.value)
    with pytest.raises(statewise.Error, match="regressor failed"):
        last(script, regressor=LogisticRegression())


@pytest.mark.parametrize("method", ["tables", "regression"])
def test_logged_propensities(method):
    model = studies.DISCRETE + "A[t] ~ bernoulli(0.2 + 0.6 * A[t-1]); P[t] ~ if(A[t] == A[t-1], 0.8, 0.2)\n"
    query = f"value g; simulate 20000 episodes seed 1; estimate g using S by {method}"
    truth, _, unknown, known = statewise.run(f"{model}{query}; estimate g using S by {method} propensity P[t]")
    assert unknown.estimators["importance sampling"].value is None
    assert known.estimators["importance sampling"].value == pytest.approx(truth.value, rel=0.1)
    with pytest.raises(statewise.Error, match=r"propensity is 1.6 in episode \d+ at decision 1"):
        last(f"{model}{query} propensity 2 * P[t]")


def test_unsupported_cells_are_named_and_widen_the_interval():
    frame = table("L,A,Y", *["0,1,10", "0,1,12", "0,0,20", "1,0,11", "2,0,11"] * 200)
    result = on(frame, ROWS, "estimate g limit 1")
    assert (result.value, result.unsupported, result.more) == (None, pytest.approx(0.4), True)
    assert result.to_dict()["cells"] == [{"step": 1, "state": {"L[t]": 1}, "action": {"A[t]": 1}, "chance": 0.2}]
    assert result.interval == pytest.approx((0.6 * 11 + 0.4 * 10, 0.6 * 11 + 0.4 * 20), abs=0.2)
    rare = on(table("L,A,Y", *["0,1,10", "0,1,20"] * 200, "1,0,11"), ROWS)
    assert (rare.value, rare.unsupported) == (pytest.approx(15), pytest.approx(1 / 401))


@pytest.mark.parametrize(
    ("behaviour", "mass"), [("L[t] < 0", 0.5), ("bernoulli(0.5 * (L[t] < 1.3))", 0.097), ("bernoulli(0.05)", 0)]
)
def test_regression_does_not_reach_where_the_logs_never_acted(behaviour, mass):
    model = f"L[t] ~ normal(0, 1); A[t] ~ {behaviour}; Y[t] ~ normal(L[t] * A[t], 1); reward Y[t]; horizon 1\n"
    result = last(model + "policy g: A[t] ~ 1; simulate 3000 episodes seed 1; estimate g using S[t] = <L[t]>")
    assert result.unsupported == pytest.approx(mass, abs=0.02)
    assert (result.value is None) == bool(mass)
    assert all(cell.action == {"A[t]": 1} and cell.state["L[t]"][0] > -0.1 for cell in result.cells)


def test_continuous_actions_need_regression():
    model = "A[t] ~ normal(0, 1); Y[t] ~ A[t]; reward Y[t]; horizon 2; policy g: A[t] ~ 1\n"
    for episodes in (50, 3000):
        for query in ("estimate g by tables", "learn h by tables"):
            with pytest.raises(statewise.Error, match="`A` is continuous"):
                last(f"{model}simulate {episodes} episodes; {query}")
    assert last(f"{model}simulate 3000 episodes seed 1; estimate null").value == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("A[t] -> C[t] <-> Y[t]; censored C[t] == 1", r"`censored` linked .*C\[1\] <-> Y\[1\]"),
        ("U -> Y[t]; latent U; reward L[t]; terminal Y[t] == 1; U -> A[t]", "no valid state|no state"),
        ("U -> D[t] <- A[t]; latent U; terminal D[t] == 1", r"`terminal` has not yet ended"),
    ],
)
def test_the_graph_is_checked_for_endings(change, complaint):
    frame = table("L,A,C,D,Y", *["0,1,0,0,0 0,1,0,0,0 0,1,0,0,0"] * 4)
    query = "estimate g" if "no state" in complaint else "estimate g using S[t] = <L[t]>"
    with pytest.raises(statewise.Error, match=complaint):
        on(frame, ROWS + change, query)


def test_a_found_state_holds_what_censoring_needs():
    model = "X[t] ~ bernoulli(0.5); A[t] ~ bernoulli(0.5); C[t] ~ bernoulli(0.6 * X[t] * A[t]); Y[t] ~ X[t] + A[t]\n"
    result = last(
        model + "reward Y[t]; horizon 2; censored C[t]; policy g: A[t] ~ 1; simulate 5000 episodes; estimate g"
    )
    assert (result.state, result.value) == (("S[t] = <X[t]>",), pytest.approx(3, abs=0.1))


@pytest.mark.parametrize(
    ("model", "rows", "value"),
    [
        ("terminal Y[t] == 1; censored at end", ["0,1,0,0", "0,1,0,1", "0,1,0,0 0,1,0,1", "0,1,0,0 0,1,0,0"], 5 / 8),
        ("A[t] -> D[t] -> Y[t]; terminal Y[t] == 1 or D[t] == 1", ["0,1,1,", "0,1,0,0 0,1,0,1"], 0.5),
        ("variable D[t]; terminal D[t] == 1", ["0,1,1,4", "0,1,0,1 0,1,1,1"], 3),
        ("reward Y[T]; terminal at end; discount 0.5", ["0,1,0,4", "0,1,0, 0,1,0,4"], 3),
        ("terminal L[t] == 1", ["1,,,", "0,1,0,4 0,1,0,2"], 3),
        ("terminal Y[t] == 1; horizon 9", ["0,1,0,1", "0,1,0,0 0,1,0,1"], 1),
        ("stationary; horizon 10", ["0,1,0,1 0,1,0,3"] * 2, 20),
    ],
)
@pytest.mark.parametrize("policy", ["g", "null"])
def test_endings_by_hand(model, rows, value, policy):
    assert on(table("L,A,D,Y", *rows), ROWS + model, f"estimate {policy}").value == pytest.approx(value)


def test_a_reward_after_the_ending_is_not_dropped_in_silence():
    with pytest.raises(statewise.Error, match=r"episode 0 .*before its last decision"):
        on(table("L,A,D,Y", "0,1,1,4", "0,1,0,1 0,1,0,1"), ROWS + "L[t] -> D[t]; terminal D[t] == 1")


def test_counts_stand_for_their_episodes():
    episodes, counts = ["0,1,1 1,1,3", "0,1,2 1,1,5", "0,0,2 1,0,5", "0,1,0 1,0,1"], [30, 20, 10, 7]
    long = on(table("L,A,Y", *np.repeat(episodes, counts)), ROWS)
    frame = table("L,A,Y", *episodes)
    short = on(frame.assign(n=frame.id.map(dict(enumerate(counts)))), ROWS, weight="n")
    for name, figure in long.estimators.items():
        assert short.estimators[name].interval == pytest.approx(figure.interval)


@pytest.mark.parametrize("model", ["CENSORED", "CONTINUOUS_CENSORED"])
def test_blocks_and_executors_change_nothing(model, monkeypatch):
    model, frame = getattr(studies, model), simulated(getattr(studies, model), 500)
    whole = on(frame, model)
    monkeypatch.setattr(stored, "BLOCK_CELLS", 400)
    monkeypatch.setattr(sample, "KEPT_BYTES", 0)
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        session = statewise.Session(executor=executor)
        session.run(model)
        session.load(frame)
        pieces = session.run("estimate g")[-1]
    for name, figure in whole.estimators.items():
        assert pieces.estimators[name].value == pytest.approx(figure.value)
        assert pieces.estimators[name].interval == pytest.approx(figure.interval)


def test_a_policy_that_leaves_decisions_alone():
    model = studies.DISCRETE + "A[t] ~ bernoulli(0.1 + 0.8 * A[t-1]); policy first: A[1] ~ 1\n"
    truth, result = statewise.run(model + "value first; estimate first using S exactly")
    assert result.value == pytest.approx(truth.value)
    assert "A[t-1]" in result.state[0]
    hidden = "U ~ bernoulli(0.5); latent U; A[t] ~ bernoulli(0.1 + 0.4 * U + 0.4 * A[t-1])\n"
    for options in ("", "using S", "using S[t] = <> anyway"):
        with pytest.raises(statewise.Error, match="do not identify"):
            last(f"{model}{hidden}estimate first {options} exactly")


def test_logs_simulated_under_a_policy_do_not_show_null():
    model = studies.DISCRETE + "policy coin: A[2] ~ bernoulli(0.5); simulate 3000 episodes under coin seed 1\n"
    for policy in ("null", "first"):
        with pytest.raises(statewise.Error, match=r"simulated under `coin`.* decision 2"):
            last(f"{model}policy first: A[1] ~ 1; estimate {policy}")
    _, truth, result = statewise.run(model + "policy second: A[2] ~ 1; value second; estimate second")
    assert is_near(result, truth.value)


@pytest.mark.parametrize("effect", ["log(L)", "L"])
def test_a_skewed_covariate_does_not_throw_the_regression(effect):
    model = f"L ~ exp(normal(0, 1.2)); A ~ bernoulli(logistic(-log(L))); Y ~ normal(A * {effect}, 1); reward Y"
    session, truth = statewise.Session(), 0 if "log" in effect else np.exp(0.72)
    session.run(f"{model}; policy g: A ~ 1")
    results = [session.run(f"simulate 3000 episodes seed {seed}; estimate g")[-1] for seed in range(5)]
    assert all(abs(result.value - truth) < 4 * error_of(result) < 2 for result in results)


def test_a_blank_last_outcome_is_censored_at_end():
    model = "L[t] -> A[t] -> Y[t]; L[t] -> Y[t], L[t+1]; reward Y[t]; terminal Y[t] == 1; policy g: A[t] ~ 1\n"
    logs = "L[t] ~ bernoulli(0.5); A[t] ~ bernoulli(0.5); Y[t] ~ bernoulli(0.1 + 0.3 * L[t]); horizon 3\n"
    frame = statewise.run(logs + "simulate 2000 episodes seed 1")[-1].to_frame().query("time <= 3")
    frame["C"] = np.random.default_rng(0).random(len(frame)) < 0.3 * frame.L
    frame["Y"] = frame.Y.astype(float).mask(frame.C)
    is_last = frame.C | (frame.Y == 1)
    frame = frame[is_last.groupby(frame.id).cumsum() == is_last]
    flagged = on(frame, model + "L[t], A[t] -> C[t]; censored C[t] == 1", "estimate g using S[t] = <L[t]>")
    unflagged = on(frame, model + "censored at end", "estimate g using S[t] = <L[t]>")
    assert unflagged.interval == pytest.approx(flagged.interval)
    assert is_near(unflagged, 1 - 0.75**3)


def test_a_joint_action_that_reads_another():
    session = statewise.Session()
    session.run("A[t] ~ bernoulli(0.5); B[t] ~ bernoulli(0.5); Y[t] ~ A[t] + B[t]; action B, A; reward Y[t]; horizon 2")
    session.run("policy g: B[t] ~ 1 - A[t], A[t] ~ B[t-1]")
    assert session.policy("g")({"B[t-1]": 1}, t=2) == {"A": 1, "B": 0}
    assert session.run("estimate g exactly")[-1].value == pytest.approx(session.run("value g")[-1].value)


def test_a_measurement_in_whole_numbers_needs_no_choice_of_method():
    model = "L ~ round(normal(120, 15)); A ~ bernoulli(0.1 + 0.1 * (L > 120)); Y ~ normal(A + L / 15, 1)"
    model += "; reward Y; policy g: A ~ 1"
    _, fitted, tables = statewise.run(model + "; simulate 2000 episodes seed 1; estimate g; estimate g by tables")
    assert tables.unsupported
    assert fitted.method == "regression"
    assert is_near(fitted, 9)


@pytest.mark.parametrize("rules", ["A ~ B, B ~ C, C ~ D, D ~ 'x'", "A ~ 'x', B ~ A, C ~ B, D ~ C"])
def test_joint_text_actions_may_read_each_other_in_any_order(rules):
    session = statewise.Session()
    session.run(f"A -> Y; B -> Y; C -> Y; D -> Y; action A, B, C, D; reward Y; policy g: {rules}")
    assert session.policy("g")({}) == dict.fromkeys("ABCD", "x")
