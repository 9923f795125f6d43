"""The effect on the treated, and cohorts whose model has no action."""

import os

import numpy as np
import pandas as pd
import pytest
import statewise
from endless import Process

SEEDS = range(1000, 1000 + int(os.environ.get("ENDLESS_SEEDS", 60)))
POINT = "L -> A -> Y; L -> Y; action A; reward Y; policy on: A ~ 1; policy off: A ~ 0"
ROWS = pd.DataFrame({"L": [0, 0, 1, 1, 2], "A": [0, 1, 0, 1, 0], "Y": [1, 2, 3, 7, 9], "n": [80, 20, 20, 60, 100]})


def ask(script, frame, query, **options):
    session = statewise.Session()
    session.run(script)
    session.load(frame, **options)
    return session.run(query)[-1]


@pytest.mark.parametrize("seed", SEEDS)
def test_endless_logs_give_the_truth_among_the_treated(seed):
    process, session = Process(seed), statewise.Session()
    session.run(process.script)
    options = " exactly" if seed % 4 == 0 else " propensity P[t]" * process.has_propensities
    session.run(process.mechanisms) if seed % 4 == 0 else session.load(process.logs(), weight="n")
    try:
        (result,) = session.run(f"{process.query} among A == {seed % 2} over time{options}")
    except statewise.Error as error:
        may_refuse = process.has_latent or (process.kind == "one" and "follows the" in str(error))
        if may_refuse and any(words in str(error) for words in ("was found", "natural value", "of history")):
            return
        raise
    assert [point.value for point in result.curve] == pytest.approx(process.truth(seed % 2), abs=1e-7), process.script


def test_the_value_and_its_error_are_the_textbook_ones():
    result = ask(POINT, ROWS, "estimate on vs off among A == 1", weight="n")
    assert (result.value, result.unsupported) == (pytest.approx(3.25), 0)
    # No outcome varies within its cell, so all the doubt is in who was treated.
    assert result.se == pytest.approx(np.repeat([1, 4], [20, 60]).std() / np.sqrt(80), rel=0.01)
    assert ask(POINT, ROWS, "estimate null vs off among A == 1", weight="n").value == pytest.approx(3.25)
    assert ask(POINT, ROWS, "estimate on among A == 0", weight="n").value is None


def test_regression_needs_overlap_only_where_the_treated_are():
    random = np.random.default_rng(0)
    x = random.normal(size=4000)
    treated = (x > -0.5) & (random.random(4000) < 1 / (1 + np.exp(1 - x)))
    frame = pd.DataFrame({"L": x, "A": treated * 1, "Y": x + treated * (1 + 2 * x) + random.normal(size=4000)})
    for baseline in ("on", "null"):
        result = ask(POINT, frame, f"estimate off vs {baseline} among A == 1")
        assert result.method == "regression"
        assert result.value == pytest.approx(-(1 + 2 * x[treated]).mean(), abs=0.15)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("estimate on among L == 1", "write `where`"),
        ("estimate on where A == 1", "write `among`"),
        ("estimate on among A == 7", "no episode's first action"),
        ("estimate on among treated", "write `among A == 1`"),
        ("estimate on among 1", "reads no action"),
        ("estimate on among A == 1 confounding 2", "leaves no confounding"),
        ("learn h among A == 1", "option of `estimate`"),
        ("A <-> Y; estimate on among A == 1", "no state was found"),
    ],
)
def test_refusals(query, words):
    with pytest.raises(statewise.Error, match=words):
        ask(POINT, ROWS, query, weight="n")


def test_a_cohort_with_no_action_has_the_kaplan_meier_risk():
    frame = pd.DataFrame({"time": [1, 2, 3, 3], "Y": [1, 0, 1, 0], "n": [10, 10, 10, 20]})
    script = "variable Y[t]; reward Y[t]; terminal Y[t] == 1; censored at end"
    result = ask(script, frame, "estimate null over time", duration="time", weight="n")
    assert [point.value for point in result.curve] == pytest.approx([0.2, 0.2, 1 - 0.8 * 2 / 3])
    assert result.is_risk


def test_its_losses_are_adjusted_for_their_causes():
    script = """
        L[t] ~ bernoulli(0.2 + 0.6 * L[t-1]); C[t] ~ bernoulli(0.05 + 0.4 * L[t]); Y[t] ~ bernoulli(0.1 + 0.3 * L[t])
        reward Y[t]; terminal Y[t] == 1; censored C[t] == 1; horizon 2
        value null; simulate 40000 episodes seed 1; estimate null
    """
    value, _, estimate = statewise.Session().run(script)
    assert value.value == pytest.approx(1 - 0.8 * 0.9 * (1 - 0.16) - 0.2 * 0.6 * (1 - 0.34))
    assert estimate.value == pytest.approx(value.value, abs=3 * estimate.se)


@pytest.mark.parametrize("reward", ["Y[T]", "Y[t] + Y[T]", "D[t] + Y[T]"])
def test_its_final_outcome_is_paid_at_an_ending(reward):
    script = f"""
        Y[t] ~ bernoulli(0.2 + 0.5 * Y[t-1]); D[t] ~ bernoulli((t > 1) * (0.1 + 0.4 * Y[t]))
        reward {reward}; terminal D[t] == 1; horizon 3; value null; simulate 20000 episodes seed 1; estimate null
    """
    value, _, estimate = statewise.run(script)
    assert estimate.value == pytest.approx(value.value, abs=3 * estimate.se)


def test_a_single_outcome_needs_no_action_either():
    assert ask("L -> Y; reward Y", ROWS, "estimate null where L < 2", weight="n").value == pytest.approx(600 / 180)
    for query in ("learn h", "check S[t] = <L>"):
        with pytest.raises(statewise.Error, match="no action"):
            ask("L -> Y; reward Y", ROWS, query, weight="n")


def test_a_front_door_is_not_taken_for_the_treated():
    script = "A -> L -> Y; A <-> Y; reward Y; policy on: A ~ 1"
    assert ask(script, ROWS[:4], "estimate on", weight="n").value
    with pytest.raises(statewise.Error, match="no state was found"):
        ask(script, ROWS[:4], "estimate on among A == 1", weight="n")


def test_a_policy_may_remember_the_natural_action():
    script = """
        A[t] ~ bernoulli(0.3 + 0.4 * A[t-1]); Y[t] ~ A[t]; reward Y[t]; horizon 2; stationary
        policy late: A[t] ~ if(t == 1, 0, natural(A[t-1]))
        estimate late among A == 1 exactly; estimate null among A == 1 exactly
    """
    assert [result.value for result in statewise.run(script)] == pytest.approx([1, 1.7])


def test_a_blank_ending_is_named_where_there_is_no_action():
    frame = pd.DataFrame({"id": [1, 1, 1], "t": [1, 2, 3], "Y": [0, 1, 0], "D": [0, None, 0]})
    with pytest.raises(statewise.Error, match="`D`"):
        ask("Y[t] -> D[t]; reward Y[t]; terminal D[t] == 1; start fresh", frame, "estimate null")
