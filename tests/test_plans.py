"""What a plan settles, and the features that it lets combine."""

import numpy as np
import pandas as pd
import pytest
import statewise
from statewise.engine.estimation.nuisance.regression import indices
from statewise.engine.logs.stored import StoredLogs

SHOP = """sex ~ bernoulli(0.4); L[t] ~ bernoulli(0.3 + 0.4 * A[t-1]); A[t] ~ bernoulli(0.3 + 0.3 * L[t])
    Y[t] ~ bernoulli(0.3 + 0.2 * L[t] + A[t] * (0.4 * sex - 0.15)); action A; reward Y[t]; horizon 3
    policy on: A[t] ~ 1; policy off: A[t] ~ 0"""
LOSSES = "C[t] ~ bernoulli(0.05 + 0.2 * A[t] + 0.2 * L[t]); censored C[t] == 1"


def last(script):
    return statewise.run(script)[-1]


def trial(size, rng):
    """X confounds, and W only predicts."""
    x, w = rng.integers(2, size=(2, size))
    a = (rng.random(size) < 0.3 + 0.4 * x) * 1
    return pd.DataFrame({"X": x * 1.0, "W": w * 1.0, "A": a, "Y": rng.normal(x + w + a)})


def on_trial(frame, query):
    session = statewise.Session()
    session.run("X -> A, Y; W, A -> Y; action A; reward Y; policy on: A ~ 1; policy off: A ~ 0")
    session.load(frame)
    return session.run(query)[-1]


def test_the_state_does_not_depend_on_the_size_of_the_logs():
    rng = np.random.default_rng(0)
    results = [on_trial(trial(size, rng), "estimate on") for size in (16, 1_000, 1_100_000)]
    assert {result.state for result in results} == {("S[t] = <X, W>",)}
    assert [result.method for result in results] == ["regression", "tables", "tables"]


def test_one_blank_drops_a_predictor_and_never_a_confounder():
    frame = trial(400, np.random.default_rng(0))
    for query in ("estimate on", "sensitivity on vs off"):
        result = on_trial(frame.assign(W=frame.W.mask(frame.index == 7)), query)
        assert result.state == ("S[t] = <X>",)
        assert "W has blanks, so it is not adjusted for" in result.notes
        with pytest.raises(statewise.Error, match="column `X` is blank"):
            on_trial(frame.assign(X=frame.X.mask(frame.index == 7)), query)


@pytest.mark.parametrize(
    "query", ["estimate on vs off for each W", "sensitivity on vs off", "estimate on by regression"]
)
def test_a_query_reads_its_outcomes_once(monkeypatch, query):
    reads, blocks = [], StoredLogs.blocks
    monkeypatch.setattr(StoredLogs, "blocks", lambda logs, names: reads.append(set(names)) or blocks(logs, names))
    on_trial(trial(16 if "regression" in query else 400, np.random.default_rng(0)), query)
    assert sum("Y" in names for names in reads) == 1


def test_results_give_the_reason_for_each_choice():
    result = last(f"{SHOP}; {LOSSES}; stationary; simulate 500 episodes seed 1; estimate on")
    assert result.plan.keys() == {"population", "state", "losses", "pooling", "units", "method"}
    assert "steps 1 to 3 share their rows" in result.plan["pooling"][0]


def test_results_say_whom_they_are_about_and_what_they_measure():
    deaths = "D[t] ~ bernoulli(0.1 + 0.1 * A[t]); terminal D[t] == 1; reward Y[T]"
    ending = last(f"{SHOP}; {deaths}; simulate 300 episodes; estimate on")
    assert any("final Y is read from its own last row" in note for note in ending.notes)

    session = statewise.Session()
    rows = session.run(f"{SHOP}; start fresh; simulate 300 episodes seed 1")[-1].to_frame()
    session.load(rows[(rows.id > 40) | (rows.time > 1)], origin=1)
    assert any("those that enter later (40)" in note for note in session.run("estimate on")[-1].notes)


def test_a_running_policy_takes_over_from_any_row_however_ragged_the_ends():
    """The level is 1 in the first week and 5 in the other nine, and pays itself."""
    weeks = pd.DataFrame([(shop, week) for shop in range(40) for week in range(1, 11)], columns=["id", "time"])
    weeks = weeks.assign(z=np.where(weeks.time == 1, 1, 5), a=weeks.id % 2).eval("y = z")
    for frame, ending in ((weeks, ""), (weeks[:-1], ""), (weeks[:-1], "censored at end")):
        session = statewise.Session()
        session.run(f"z[t-1] -> z[t] -> a[t] -> y[t]; z[t] -> y[t]; action a; reward y[t]; horizon 1; {ending}")
        session.load(frame)
        result = session.run("stationary; start running; policy on: a[t] ~ 1; estimate on")[-1]
        assert result.value == pytest.approx(frame.z.mean())


def test_exact_subgroups_average_to_the_whole():
    women, men = last(f"{SHOP}; estimate on for each sex exactly").rows
    assert 0.6 * women.value + 0.4 * men.value == pytest.approx(last(f"{SHOP}; value on").value)
    assert men.value == pytest.approx(last(f"{SHOP}; sex ~ 1; value on").value)


def test_learning_within_a_subgroup():
    for sex in (0, 1):
        learned = last(f"{SHOP}; simulate 20000 episodes seed 1; learn h reading <> where sex == {sex}")
        assert learned.decide({}, t=3) == sex
        assert learned.episodes == pytest.approx(5000 * (0.4 if sex else 0.6), rel=0.1)


def test_sensitivity_by_subgroup_and_step(tmp_path):
    table = tmp_path / "tipping.csv"
    result = last(f'{SHOP}; sensitivity on vs off for each sex over time exactly to "{table}"')
    for row in result.rows:
        for point in row.curve:
            alone = last(f"{SHOP}; horizon {point.step}; sensitivity on vs off where sex == {row.group['sex']} exactly")
            assert point.tipping == pytest.approx(alone.tipping)
    assert set(pd.read_csv(table).sex) == {0, 1}


@pytest.mark.parametrize("method", ["tables", "regression"])
def test_a_robust_policy_is_learned_from_censored_logs(method):
    session = statewise.Session()
    learned = session.run(f"{SHOP}; {LOSSES}; simulate 30000 episodes seed 1; learn h confounding 1.3 by {method}")[-1]
    truth, logged = (session.run(f"value {name}")[-1].value for name in ("h", "null"))
    best = session.run("learn best confounding 1.3 exactly; value best")[-1].value
    assert logged + 0.1 < truth == pytest.approx(best, abs=0.03)
    assert learned.interval[0] < truth < learned.interval[1]


def test_a_planning_discount_says_that_it_voids_the_guarantee():
    notes = last(f"{SHOP}; stationary; learn h confounding 2 discount 0.5 exactly").notes
    assert any("no such guarantee" in note for note in notes)


def test_a_robust_policy_plans_for_an_end_that_is_near():
    """Acting costs now and pays at the next step, so one rule for all steps would lose at the last."""
    model = """A[t] ~ bernoulli(0.1); Y[t] ~ 1.5 * A[t-1] - A[t]; action A; reward Y[t]
        stationary; discount 0.9; horizon 2; learn h confounding 1 exactly"""
    assert last(f"{model}; value h").value > last(f"{model}; value null").value


def test_a_policy_sets_one_of_two_joint_actions():
    result = last("""L[t] ~ normal(0, 1); A[t] ~ bernoulli(logistic(L[t])); B[t] ~ bernoulli(0.1 + 0.8 * A[t])
        Y[t] ~ normal(2 * B[t] + L[t], 1); action A, B; reward Y[t]; horizon 2; policy g: A[t] ~ 1
        simulate 5000 episodes seed 1; estimate g""")
    assert abs(result.value - 3.6) < 3 * result.se < 0.2


def test_no_front_door_is_sought_for_null():
    session = statewise.Session()
    session.run("""U[t] ~ bernoulli(0.5); H[t] ~ bernoulli(0.5); latent U, H; L[t] ~ bernoulli(0.3 + 0.4 * A[t])
        A[t] ~ bernoulli(0.2 + 0.3 * U[t] + 0.3 * H[t-1]); Y[t] ~ bernoulli(0.1 + 0.1 * (A[t] + U[t] + H[t]))
        C[t] ~ bernoulli(0.1 + 0.2 * A[t-1] + 0.2 * L[t-1]); action A; reward Y[t]; horizon 2
        terminal Y[t] == 1; censored C[t] == 1; simulate 200 episodes seed 1""")
    with pytest.raises(statewise.Error, match="no state was found"):
        session.run("estimate null")


def test_scores_that_nest_are_read_once(monkeypatch):
    """Each of the first steps has another state, whose scores may be made of the earlier ones."""
    calls, score = [], indices._read
    monkeypatch.setattr(indices, "_read", lambda *args: calls.append(1) or score(*args))
    last("""Z[t] ~ normal(0, 1); A[t] ~ mix(0.7: A[t-1], 0.3: choice(0..3) + (Z[t] > 1))
        Y[t] ~ normal(Z[t] - A[t] + 0.3 * (A[t-1] + A[t-2] + A[t-3] + A[t-4] + A[t-5] + A[t-6]), 1)
        action A; reward Y[t]; horizon 8; policy g: A[t] ~ 1; simulate 300 episodes seed 1; estimate g""")
    assert 0 < len(calls) < 5_000


def test_weights_balance_a_bend_that_the_outcome_does_not_show():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 4))
    index = x.sum(axis=1) / 2
    frame = pd.DataFrame(x, columns=list("pqrs")).assign(Y=rng.normal(size=len(x)))
    session = statewise.Session()
    session.run("p, q, r, s -> A, Y; A -> Y; action A; reward Y; policy on: A ~ 1")
    session.load(frame.assign(A=(rng.random(len(x)) < 1 / (1 + np.exp(1 - 1.2 * index))) * 1))
    rows = pd.DataFrame(session.run("show balance on")[-1].weights())
    gap = np.average(index[rows.episode - rows.episode.min()] ** 2, weights=rows.weight) - np.mean(index**2)
    assert abs(gap) < 0.2  # Without the square of the behaviour's score it is 0.29.


def test_a_given_state_must_hold_what_a_table_reads():
    script = """
        Sex ~ bernoulli(0.4); L[t] ~ bernoulli(0.2); A[t] ~ bernoulli(0.2 + 0.5 * Sex); Y[t] ~ bernoulli(0.2)
        reward Y[2]; horizon 3; policy g: A[t] ~ table(L[t] | 1: 0); estimate g using S[t] = <> exactly
    """
    with pytest.raises(statewise.Error, match="does not hold"):
        statewise.run(script)


def test_the_plan_says_why_bounds_are_not_pooled():
    (*_, result) = statewise.run("""
        L[t] ~ bernoulli(0.5); A[t] ~ bernoulli(0.5); Y[t] ~ bernoulli(0.1 + 0.1 * A[t] * L[t]); terminal Y[t] == 1
        action A; reward Y[t]; stationary; horizon 3; policy g: A[t] ~ 1
        simulate 500 episodes seed 1; estimate g confounding 2
    """)
    assert result.plan["pooling"] == ("the steps are not pooled, since bounds need each step's own endings",)
