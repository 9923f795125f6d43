"""Bounds under confounding, against linear programmes and models whose hidden causes are known."""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statewise
from confounded import Continuous, Finite
from scipy.special import expit
from scipy.stats import binom

EXAMPLES = Path(__file__).parents[1] / "examples"

# Each rule, and by state its chance of each action and of leaving the choice to `null`.
RULES = {
    "mix(0.7: 2 * X[t], 0.3: 1)": [[0.7, 0.3, 0, 0], [0, 0.3, 0.7, 0]],
    "table(X[t] | 1: 0)": [[0, 0, 0, 1], [1, 0, 0, 0]],
    "if(X[t] == 0, 2, natural(A[t]))": [[0, 0, 1, 0], [0, 0, 0, 1]],
}
MIXED = next(iter(RULES))
TRIAL = pd.DataFrame({"A": [1, 1, 0, 0], "Y": [1, 0, 1, 0], "n": [48, 12, 10, 30]})


def started(script):
    session = statewise.Session()
    session.run(script)
    return session


def last(session, script):
    return session.run(script)[-1]


def loaded(frame, script, options=""):
    frame.to_csv("logs.csv", index=False)
    return started(f'{script}\nload "logs.csv" {options}')


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def trial():
    return loaded(TRIAL, "A -> Y; A <-> Y; action A; reward Y; policy g: A ~ 1; policy h: A ~ 0", "weight n")


@pytest.mark.parametrize("seed", range(9))
def test_bounds_match_a_linear_programme_and_hold_the_truth(seed):
    model, (rule, chances) = Finite(seed), list(RULES.items())[seed % 3]
    session = started(f"{model.script}\n{'stationary' * (seed % 2)}\npolicy g: A[t] ~ {rule}")
    for strength in (1, 3, "any", model.strength):
        bounds = last(session, f"estimate g using S exactly confounding {strength}").bounds
        assert bounds == pytest.approx(model.bounds(chances, strength), abs=1e-7)
    assert bounds[0] <= last(session, "value g").value <= bounds[1]


@pytest.mark.parametrize("seed", range(6))
def test_a_robust_policy_has_the_best_worst_case_and_does_not_lose(seed):
    model = Finite(seed)
    session = started(model.script)
    for strength in (1.1, "any", model.strength):
        found = last(session, f"learn h exactly confounding {strength}; estimate h exactly confounding {strength}")
        assert found.bounds[0] == pytest.approx(model.bound(None, strength, 1), abs=1e-7)
    assert last(session, "value h").value >= last(session, "value null").value - 1e-9


def test_the_robust_policy_of_figure_3a_does_not_lose():
    own, rival, price, bookings = np.indices((3, 3, 3, 7))
    habit = 0.7 * (price == rival) + 0.2 * (price == own) + 0.1 / 3
    law = binom.pmf(bookings, 6, expit(0.5 + 1.5 * (rival - price)))
    seen, unseen = ((weights * law).sum(axis=1) / weights.sum(axis=1) for weights in (habit, 1 - habit))
    assert 15 < np.exp(np.abs(np.log(unseen / seen)).max()) < 16

    session = started(re.sub(' to ".*"', "", (EXAMPLES / "figure3a_competitors.cg").read_text()))
    null, naive, robust = (last(session, f"value {name}").value for name in ("null", "confounded", "robust"))
    assert naive / null == pytest.approx(0.82, abs=0.005)
    assert robust >= null - 1e-9
    low, high = last(session, "estimate confounded exactly confounding 16").bounds
    assert low < naive < high


def test_each_step_of_a_curve_has_its_own_worst_case():
    model = Finite(0)
    found = last(started(model.script), f"policy g: A[t] ~ {MIXED}; estimate g exactly confounding 2 over time")
    for point in found.curve:
        assert point.bounds == pytest.approx(model.bounds(RULES[MIXED], 2, point.step), abs=1e-7)


@pytest.mark.parametrize(("strength", "pooling"), [(2, ""), (2, "stationary"), ("any", "")])
def test_logs_give_the_bounds_of_their_model(strength, pooling):
    model = Finite(1)
    session = started(f"{model.script}\n{pooling}\npolicy g: A[t] ~ {MIXED}; simulate 40000 episodes seed 1")
    found, (low, high) = last(session, f"estimate g confounding {strength}"), model.bounds(RULES[MIXED], strength)
    assert found.value is None
    assert low - 0.12 < found.interval[0] < low < high < found.interval[1] < high + 0.12


@pytest.mark.parametrize("strength", [2, "any"])
def test_the_interval_comes_from_the_derivatives_of_the_bounds(strength):
    """Each kind of episode is given a little more weight, and the bounds are worked out again."""
    rng = np.random.default_rng(0)
    kinds = np.indices([2] * 4).reshape(4, -1).T
    frame = pd.DataFrame({"id": np.repeat(range(16), 2), "time": [1, 2] * 16})
    frame["A"], frame["Y"] = kinds[:, :2].ravel(), kinds[:, 2:].ravel()
    script = "A[t], Y[t-1] -> Y[t]; A[t] <-> Y[t]; reward Y[t]; start fresh; policy g: A[t] ~ bernoulli(0.8)"

    def estimate(counts):
        session = loaded(frame.assign(n=np.repeat(counts, 2)), script, "weight n")
        return last(session, f"estimate g using S[t] = <Y[t-1]> confounding {strength}")

    counts = rng.integers(10**6, 10**7, 16)
    found = estimate(counts)
    slopes = np.array(
        [np.subtract(estimate(counts + 100 * more).bounds, found.bounds) for more in np.eye(16, dtype=int)]
    )
    margins = 1.96 * np.sqrt(counts @ (slopes / 100) ** 2)
    assert np.abs(np.subtract(found.interval, found.bounds)) == pytest.approx(margins, rel=0.01)


@pytest.mark.parametrize("is_event", [False, True])
def test_regression_comes_near_the_sharp_bounds(is_event):
    model = Continuous(is_event)
    found = last(started(model.script), "simulate 6000 episodes seed 1; estimate g confounding 2")
    low, high = model.bounds(2)
    assert found.method == "regression"
    assert found.interval[0] < low < high < found.interval[1]
    assert found.bounds[1] - found.bounds[0] == pytest.approx(high - low, rel=0.1)


def test_a_robust_tree_keeps_to_null_where_the_gain_is_small():
    session = started("""
        L ~ uniform(-1, 1); A ~ bernoulli(0.5); Y ~ normal(2 * A * L, 1); reward Y
        simulate 6000 episodes seed 1
    """)
    learned = last(session, "learn h confounding 3")
    assert learned.interval[0] > 0
    chosen = np.asarray(session.policy("h")(pd.DataFrame({"L": [-0.9, 0, 0.9]})), float)
    np.testing.assert_array_equal(chosen, [0, np.nan, 1])
    assert last(session, "value h").value > 0.3


def test_an_ending_is_among_what_may_be_confounded():
    session = started("""
        U[t] ~ bernoulli(0.5); latent U
        A[t] ~ bernoulli(0.3 + 0.4 * U[t]); D[t] ~ bernoulli(0.3 - 0.1 * A[t] + 0.2 * U[t])
        reward D[t]; terminal D[t] == 1; horizon 4; policy g: A[t] ~ 1
    """)
    # The treated have a hazard of 0.34, and half of all are treated.
    hazards = np.array([0.34 * 0.75, 0.5 * 0.34 + 0.5 * (1 - 0.66 / 2)])
    assert last(session, "estimate g exactly confounding 2").bounds == pytest.approx(1 - (1 - hazards) ** 4)


def test_an_action_that_was_never_logged_could_lead_to_anything(trial):
    found = last(trial, "policy other: A ~ mix(0.5: 1, 0.5: 7); estimate other confounding 1")
    assert found.bounds == pytest.approx((0.4, 0.9))
    assert found.unsupported == pytest.approx(0.5)


def test_null_needs_no_bounds(trial):
    assert last(trial, "estimate null confounding any").bounds == pytest.approx((0.58, 0.58))


FOLLOW_UP = "A ~ bernoulli(0.5); Y[t] ~ bernoulli(0.2 + 0.3 * A); reward Y[t]; horizon 3; policy g: A ~ 1"


def test_steps_without_a_decision_are_said_to_be_unconfounded_if_the_graph_draws_the_cause():
    session = started(f"{FOLLOW_UP}; U ~ bernoulli(0.5); latent U; U -> A, Y[1]")
    found = last(session, "estimate g exactly confounding any")
    assert found.bounds == pytest.approx((1.25, 1.75))
    assert any("step 2 has no decision" in note for note in found.notes)


def test_a_hidden_cause_may_bear_on_the_whole_follow_up():
    session = started(FOLLOW_UP)
    assert last(session, "estimate g exactly confounding any").bounds == pytest.approx((0.75, 2.25))
    # The untreated may have the treated's totals, 0 to 3, with these chances, and none moves by more than twice.
    chances = np.array([1 / 4, 1 / 2, 3 / 16, 1 / 16])
    ratios = chances / (np.array([1, 3, 3, 1]) / 8)
    assert (ratios.min(), ratios.max(), chances.sum()) == (0.5, 2, 1)
    found = last(session, "estimate g exactly confounding 2")
    assert found.bounds[0] <= (1.5 + chances @ np.arange(4)) / 2 < 1.5 - 0.125
    assert any("all that follows" in note for note in found.notes)


def test_contrasts_and_their_tipping_points(trial):
    # The treated do well with chance 0.8 and the others with 0.25. 60% are treated.
    assert last(trial, "estimate g vs h confounding any").bounds == pytest.approx((0.48 - 0.7, 0.88 - 0.1))
    assert last(trial, "estimate g vs null confounding 2").bounds == pytest.approx((0.4 * 0.35, 0.4 * 0.65))
    found = last(trial, "sensitivity g vs null")
    assert found.tipping == pytest.approx(0.75 / 0.2)
    interval = last(trial, f"estimate g vs null confounding {found.interval_tipping}").interval
    assert interval[0] == pytest.approx(0, abs=1e-3)
    tipping = last(trial, "sensitivity h vs g").tipping
    assert last(trial, f"estimate h vs g confounding {tipping}").bounds[1] == pytest.approx(0, abs=1e-7)


def test_a_member_has_the_strength_of_its_odds_ratio():
    session = started("""
        L ~ bernoulli(0.5); M ~ bernoulli(0.5); A ~ bernoulli(0.2 + 0.6 * L)
        Y ~ bernoulli(0.1 + 0.3 * A + 0.3 * L + 0.2 * M); reward Y; policy g: A ~ 1
    """)
    assert last(session, "sensitivity g using S = <L, M> exactly").strengths == pytest.approx({"L": 4, "M": 1})


def test_logged_confounders_are_adjusted_for_unasked():
    session = loaded(
        pd.concat([TRIAL.assign(L=0), TRIAL.assign(L=1)]), "L -> A, Y; A -> Y; A <-> Y; reward Y", "weight n"
    )
    assert "L" in last(session, "policy g: A ~ 1; estimate g confounding 2").state[0]


def test_files_hold_the_bounds(trial, tmp_path):
    trial.run("""
        estimate g, h vs null confounding 2 to "table.csv"; estimate g vs h confounding any to "table.tex"
        estimate g, h confounding 2 to "forest.svg"; estimate g vs h confounding 2 over time to "curve.svg"
        sensitivity g to "tipping.csv"; sensitivity g to "tipping.svg"
    """)
    table, tipping = (
        next(csv.DictReader((tmp_path / name).read_text().splitlines())) for name in ("table.csv", "tipping.csv")
    )
    assert float(table["difference_lower_bound"]) == pytest.approx(0.14)
    assert float(tipping["upper_bound"]) == pytest.approx(0.22)
    assert "0.480 to 0.880" in (tmp_path / "table.tex").read_text()


@pytest.mark.parametrize("query", ["estimate g", "estimate g vs null using S = <>", "learn k"])
def test_a_refusal_gives_a_statement_that_works(trial, query):
    with pytest.raises(statewise.Error) as refusal:
        trial.run(query)
    assert last(trial, re.search("Bounds are available: `(.*)`", refusal.value.help)[1]).bounds


def test_graph_queries_say_whether_there_are_bounds():
    session = started("A[t] <-> B[t+1]; A[t-1], A[t] -> B[t+1]; reward B[t]; state S[t] = <>")
    assert last(session, "find state").transient == last(session, "identify S").state == "state S[t] = <A[t-1]>"
    session.run("U[t-1] -> U[t]; U[t] -> A[t], B[t+1]; latent U")
    assert last(session, "find state").transient is last(session, "identify S").bounds_formula is None


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("estimate g confounding 0.5", "from 1"),
        ("estimate g confounding 2 propensity X[t]", "no hidden cause"),
        ("sensitivity g confounding 2", "an option of `estimate`"),
        ("sensitivity null", "against itself"),
        ("policy c: A[t] ~ 0; estimate c using E[t] = <> exactly confounding 2", "fails `check transient`"),
        ("U[t] ~ bernoulli(0.2 + 0.5 * U[t-1]); estimate g exactly confounding 2", "no state was found that bounds"),
        ("policy up: A[t] ~ min(natural(A[t]) + 1, 2); estimate up exactly confounding 2", "not for the rest"),
        ("policy late: A[t] ~ natural(A[t-1]); estimate late exactly confounding 2", "earlier natural action"),
        ("V ~ bernoulli(0.5); latent V; A[t] ~ bernoulli(0.2 + 0.5 * V); learn h exactly confounding 2", "what `null`"),
        ("A[t] ~ normal(U[t], 1); simulate 300 episodes; estimate g confounding 2", "`A` is continuous"),
    ],
)
def test_refusals(script, reason):
    with pytest.raises(statewise.Error, match=reason):
        started(f"{Finite(0).script}\npolicy g: A[t] ~ {MIXED}\n{script}")


def test_a_subgroup_of_sensitivity_may_read_a_param():
    model = "L ~ bernoulli(0.5); A ~ bernoulli(0.5); Y ~ bernoulli(0.1 + 0.3 * A + 0.5 * L); action A; reward Y"
    queries = "sensitivity g vs null where L > 0; sensitivity g vs null where L > c"
    logged = f"{model}; param c = 0; policy g: A ~ 1; simulate 3000 episodes seed 1"
    _, written, named = statewise.run(f"{logged}; {queries}")
    assert named.tipping == written.tipping > 1
