"""Logs on which an estimate could be confidently wrong. They come from NumPy, and not from our own simulator."""

import numpy as np
import pandas as pd
import pytest
import statewise
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

ONE_DECISION = "L -> A, Y; A -> Y; action A; reward Y; policy g: A ~ 1\n"
STEPS = "L[t] -> A[t], Y[t], L[t+1]; A[t] -> Y[t], L[t+1]; action A; reward Y[t]; start fresh\n"


def loaded(model, logs, session=None, **options):
    session = session or statewise.Session()
    session.run(model)
    session.load(pd.DataFrame(logs), **options)
    return session


def ask(session, query):
    return session.run(query)[-1]


def covers(result, truth):
    low, high = result.interval
    return low <= truth <= high


def is_near(result, truth):
    return abs(result.value - truth) < 3.5 * result.se


def stock(size, seed, price=None):
    rng, frames = np.random.default_rng(seed), []
    left = rng.integers(10, 60, size)
    for t in range(6):
        prices = np.where(rng.random(size) < 0.3 + left / 150, 10, 20) if price is None else np.full(size, price)
        sold = np.minimum(left, rng.poisson(np.where(prices == 10, 12, 5)))
        frames.append(pd.DataFrame({"id": np.arange(size), "time": t, "L": left, "A": prices, "Y": sold * prices}))
        left = left - sold
    return pd.concat(frames)


def test_a_stock_that_runs_out():
    truth = stock(100_000, 0, 20).Y.sum() / 100_000
    model = STEPS + "Y[t] -> L[t+1]; policy g: A[t] ~ 20"
    result = ask(loaded(model, stock(1500, 1)), "estimate g")
    assert is_near(result, truth)
    assert result.se < 0.03 * truth


def test_a_risk_stays_between_0_and_1():
    rng = np.random.default_rng(0)
    level = rng.lognormal(size=300)
    logs = {"L": level, "A": (rng.random(300) < expit(1 - level)) * 1, "Y": (rng.random(300) < 0.01) * 1}
    low, high = ask(loaded(ONE_DECISION, logs), "estimate g").interval
    assert 0 <= low < 0.01 < high <= 1


def test_no_events_give_wilsons_interval():
    result = ask(loaded(ONE_DECISION, {"L": [0] * 60, "A": [1] * 60, "Y": [0] * 60}), "estimate null")
    assert result.interval == pytest.approx((0, 0.06), abs=0.003)


def test_logged_propensities_make_up_for_a_hidden_cause():
    rng = np.random.default_rng(0)
    taste = rng.integers(2, size=5000)
    chance = 0.2 + 0.6 * taste
    action = (rng.random(5000) < chance) * 1
    logs = {"A": action, "P": np.where(action, chance, 1 - chance), "Y": (rng.random(5000) < 0.3 + 0.5 * taste) * 1}
    session = loaded("U -> A, Y; A -> Y; latent U; variable P; action A; reward Y; policy g: A ~ 1", logs)
    with pytest.raises(statewise.Error, match="confounded"):
        ask(session, "estimate g")
    assert is_near(ask(session, "estimate g propensity P"), 0.55)


def test_a_predictor_of_the_outcome_narrows_the_interval():
    rng = np.random.default_rng(0)
    level, action = rng.normal(size=800), rng.integers(2, size=800)
    logs = {"L": level, "A": action, "Y": rng.normal(3 * level + action, 0.5)}
    session = loaded("L, A -> Y; action A; reward Y; policy g: A ~ 1", logs)
    assert ask(session, "estimate g vs null").se < ask(session, "estimate g vs null using S = <>").se / 3


def test_pipelines_take_weights_and_leave_our_features_alone():
    rng = np.random.default_rng(0)
    level = rng.normal(50, 10, 1500)
    action = (rng.random(1500) < expit((level - 50) / 10)) * 1
    logs = {"L": level, "A": action, "Y": rng.normal(action * (level - 50) / 10), "n": rng.integers(1, 4, 1500)}
    regressor, classifier = (
        make_pipeline(StandardScaler(copy=False), last) for last in (Ridge(), LogisticRegression())
    )
    session = loaded(ONE_DECISION, logs, statewise.Session(regressor=regressor, classifier=classifier), weight="n")
    assert abs(ask(session, "estimate g").value) < 0.15
    assert ask(session, "learn h").decide(pd.DataFrame({"L": [40, 60]})).tolist() == [0, 1]


@pytest.mark.parametrize("change", [lambda logs: logs[1:], lambda logs: logs[::-1], lambda logs: logs[200:]])
def test_overlapping_logs_never_judge_a_policy_by_its_training_episodes(change):
    rng = np.random.default_rng(0)
    logs = {"id": np.arange(1200), "L": rng.integers(60, size=1200), "A": rng.integers(2, size=1200)}
    logs = pd.DataFrame(logs).assign(Y=rng.normal(size=1200))
    session = loaded(ONE_DECISION, logs)
    learned = ask(session, "learn h by tables")
    session.load(change(logs))
    again = ask(session, "estimate h")
    assert again.episodes <= learned.episodes == 300
    assert not again.biased
    assert covers(again, 0)


def test_one_long_series_gives_one_rule_and_a_held_out_value():
    rng, level, rows = np.random.default_rng(0), 0.0, []
    for t in range(2000):
        action = int(rng.random() < 0.5)
        rows.append({"id": 1, "time": t, "L": level, "A": action, "Y": rng.normal(action * level, 0.5)})
        level = rng.normal(0.6 * level, 0.8)
    session = loaded(STEPS + "stationary; start running; horizon 10; discount 0.9", rows)
    learned = ask(session, "learn h")
    assert len(ask(session, "show policy h").rules) == 1
    assert is_near(learned, (1 - 0.9**10) / 0.1 / np.sqrt(2 * np.pi))


def doses(size, seed=0):
    rng = np.random.default_rng(seed)
    level = rng.normal(size=size)
    dose = rng.normal(2 + level, 1)
    return {"L": level, "A": dose, "Y": rng.normal(4 * dose - dose**2 + level)}


@pytest.mark.parametrize(("rule", "truth"), [("natural(A) + 0.5", 1.75), ("2 + 0.5 * L", 3.75), ("2", 4)])
@pytest.mark.parametrize("unit", [1, 100])
def test_a_continuous_action(rule, truth, unit):
    logs = pd.DataFrame(doses(3000))
    logs["A"] = logs.A if unit == 1 else (unit * logs.A).round().astype(int)
    rule = f"{unit} * ({rule.replace('natural(A)', f'natural(A) / {unit}')})"
    result = ask(loaded(ONE_DECISION + f"policy g: A ~ {rule}", logs), "estimate g")
    assert abs(result.value - truth) < np.ptp(result.interval) < 1.5


def test_doses_that_were_never_given_are_named():
    result = ask(loaded(ONE_DECISION + "policy g: A ~ natural(A) + 5", doses(2000)), "estimate g")
    assert result.value is None
    assert result.unsupported > 0.9
    assert result.cells[0].action["A"][1] > 8


def test_a_learned_dose_is_near_the_best_that_has_support():
    learned = ask(loaded(ONE_DECISION, doses(3000)), "learn h")
    assert learned.decide({"L": 0}) == pytest.approx(2, abs=0.5)
    assert learned.decide({"L": 2.5}) > 2.4
    assert learned.value > 3.5


def cohort(size, steps, seed=0):
    rng = np.random.default_rng(seed)
    logs = pd.DataFrame({"id": np.repeat(np.arange(size), steps), "time": np.tile(np.arange(1, steps + 1), size)})
    return logs.assign(**{name: rng.integers(2, size=len(logs)) for name in "LAY"})


def test_a_step_at_which_nobody_is_seen_is_not_taken_to_pay_nothing():
    logs = cohort(400, 3).assign(intake=lambda frame: frame.id % 2).query("intake == 0 or time < 3")
    session = loaded(STEPS + "intake -> Y[t]; censored at end; policy g: A[t] ~ 1", logs)
    early, late = ask(session, "estimate g for each intake").rows
    assert is_near(early, 1.5)
    assert (late.value, late.unsupported) == (None, pytest.approx(1))


def test_a_subgroup_of_a_running_process_starts_where_it_was_chosen():
    logs = cohort(300, 6).assign(Y=lambda frame: frame.L)
    session = loaded(STEPS + "stationary; start running; horizon 1; policy g: A[t] ~ 1", logs)
    assert [row.value for row in ask(session, "estimate g for each L[1]").rows] == pytest.approx([0, 1])


def test_a_loss_on_the_next_row_allows_a_horizon_past_the_logs():
    logs = cohort(2000, 3)
    logs["C"] = (np.random.default_rng(1).random(len(logs)) < 0.3 * logs.L) * 1
    logs = logs[logs.groupby("id").C.cumsum() - logs.C == 0].assign(Y=lambda frame: frame.L)
    session = loaded(STEPS + "L[t] -> C[t]; censored C[t] == 1; stationary; horizon 6; policy g: A[t] ~ 1", logs)
    assert is_near(ask(session, "estimate g"), 3)


def test_one_treated_cluster_gives_no_interval():
    logs = cohort(1000, 1).assign(site=lambda frame: frame.id % 10, A=lambda frame: (frame.id % 10 == 0) * 1)
    result = ask(loaded(ONE_DECISION, logs, cluster="site"), "estimate g")
    assert result.value == pytest.approx(0.5, abs=0.2)
    assert result.interval is None


def test_a_propensity_score_is_not_taken_for_the_chance_of_the_action():
    logs = cohort(2000, 1).assign(P=0.2, A=lambda frame: (frame.id % 5 == 0) * 1)
    session = loaded(ONE_DECISION + "variable P", logs)
    with pytest.raises(statewise.Error, match="not the chances of the actions"):
        ask(session, "estimate g propensity P")
    assert is_near(ask(session, "estimate g propensity if(A == 1, P, 1 - P)"), 0.5)


def test_a_shift_reads_between_few_logged_doses():
    logs = pd.DataFrame(doses(3000)).assign(A=lambda frame: (5 * frame.A).round())
    result = ask(loaded(ONE_DECISION + "policy g: A ~ natural(A) + 2.5", logs), "estimate g")
    assert abs(result.value - 1.75) < np.ptp(result.interval) < 1.5


def test_a_shallow_rule_falls_back_where_its_action_is_not_allowed():
    rng = np.random.default_rng(0)
    logs = pd.DataFrame({"L": rng.uniform(0, 4, 3000), "A": rng.integers(5, size=3000)})
    session = loaded(ONE_DECISION + "allow A >= L", logs.assign(Y=rng.normal(-logs.A)))
    decide = ask(session, "learn h depth 1").decide
    assert decide(pd.DataFrame({"L": [0.5, 1.5, 2.5, 3.5]})).tolist() == [1, 2, 3, 4]


def test_clusters_are_allowed_for_however_large_the_logs(monkeypatch):
    logs = cohort(1000, 1).assign(site=lambda frame: frame.id % 10, A=lambda frame: (frame.id % 10 == 0) * 1)
    monkeypatch.setattr("statewise.engine.estimation.inference.influence._MOST_UNITS", 256)
    assert ask(loaded(ONE_DECISION, logs, cluster="site"), "estimate g").interval is None


def test_an_origin_at_which_everybody_enters_changes_nothing():
    rng = np.random.default_rng(0)
    logs = {"id": np.arange(800) // 2, "t": np.tile([1, 2], 400), "A": rng.integers(2, size=800), "Y": rng.random(800)}
    model = "A[t] -> Y[t]; action A; reward Y[t]; start fresh; policy g: A[t] ~ 1"
    plain, dated = (ask(loaded(model, logs, origin=origin), "estimate g").estimators for origin in (None, 1))
    assert dated["importance sampling"].value is not None
    assert dated == plain
