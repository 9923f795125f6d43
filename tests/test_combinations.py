"""Features that meet in one question."""

import numpy as np
import pandas as pd
import pytest
import statewise


def survival_file(size=1500):
    random = np.random.default_rng(0)
    old = random.integers(0, 2, size)
    drug = (random.random(size) < 0.25 + 0.5 * old) * 1
    event, loss = random.exponential(1 / (0.2 + 0.2 * old - 0.1 * drug)), np.minimum(random.exponential(8, size), 3)
    years = np.minimum(event, loss)
    return pd.DataFrame({"id": range(size), "old": old, "drug": drug, "years": years, "died": (event < loss) * 1})


def test_a_single_decision_with_follow_up_has_a_report_and_a_state_that_can_be_given_back(tmp_path):
    session = statewise.Session()
    session.run("""old -> drug; old, drug -> died[t]; action drug; reward died[t]; policy yes: drug ~ 1
        terminal died[t] == 1; censored at end""")
    session.load(survival_file(), duration="years", every=1)
    found = session.run("estimate yes")[0]
    assert found.state == ("S[t] = <old, drug>", "S[1] = <old>")
    session.report(tmp_path / "study.html")
    assert "died" in (tmp_path / "study.html").read_text(encoding="utf-8")
    given = session.run("; ".join(f"state {each}" for each in found.state) + "; estimate yes using S")[0]
    assert given.value == pytest.approx(found.value)


def test_a_survival_file_with_no_graph_asks_for_its_event():
    session = statewise.Session()
    assert "nothing marks the event" in session.load(survival_file(), duration="years", every=1, all=True).notes[-1]
    with pytest.raises(statewise.Error, match="`died` has no index"):
        session.run("action drug; reward died; terminal died == 1; censored at end; discover after died")


def test_bounds_on_null_hold_its_value_where_pooled_steps_lack_a_state():
    truth, found = statewise.run("""
        define dose[t] = sum(A[1..t-1])
        A[t] ~ bernoulli(0.3 + 0.2 * A[t-1]); Y[t] ~ bernoulli(0.1 + 0.1 * A[t] + 0.2 * dose[t])
        reward Y[t]; horizon 3; start fresh; stationary
        value null; estimate null exactly confounding 1""")
    assert found.bounds[0] - 1e-9 <= truth.value <= found.bounds[1] + 1e-9


@pytest.mark.parametrize(
    "reward",
    ["define paid[t] = A[t] * Y[t]; reward paid[t]", "define r[t] = A[t] * Y[t]; define b[t] = r[t-1]; reward b[t]"],
)
def test_an_instrument_is_put_to_the_outcome_within_a_defined_reward(reward):
    truth, found = statewise.run(f"""
        U[t] ~ bernoulli(0.5); latent U; Z[t] ~ bernoulli(0.5)
        A[t] ~ 1 + bernoulli(0.1 + 0.4 * Z[t] + 0.4 * U[t] * Z[t]); Y[t] ~ bernoulli(0.4 - 0.1 * A[t] + 0.5 * U[t])
        action A; {reward}; horizon 2; policy high: A[t] ~ 2
        value high; estimate high instrument Z[t] additive exactly""")
    assert found.value == pytest.approx(truth.value)


FOLLOWED = """L ~ bernoulli(0.5); A ~ bernoulli(0.3 + 0.4 * L); Y[t] ~ bernoulli(0.1 + 0.3 * L - 0.05 * A)
    C[t] ~ bernoulli(0.1 + 0.1 * L); horizon 4; terminal Y[t] == 1; policy g: A ~ 1"""
AT_ONCE = "L ~ bernoulli(0.5); A ~ bernoulli(0.3 + 0.4 * L); Y ~ bernoulli(1 - (0.9 - 0.3 * L + 0.05 * A)^4)"


@pytest.mark.parametrize("strength", ["1", "1.5", "6", "any"])
@pytest.mark.parametrize("sign", ["", "-"])
def test_a_risk_after_one_decision_is_bounded_as_one_outcome(strength, sign):
    query = f"estimate g exactly confounding {strength}"
    followed = statewise.run(f"{FOLLOWED}; reward {sign}Y[t]; {query}")[0]
    at_once = statewise.run(f"{AT_ONCE}; policy g: A ~ 1; reward {sign}Y; {query}")[0]
    assert followed.bounds == pytest.approx(at_once.bounds)
    assert not any("no decision" in note for note in followed.notes)


@pytest.mark.parametrize("method", ["tables", "regression"])
def test_those_bounds_are_estimated_past_losses(method):
    truth = statewise.run(f"{AT_ONCE}; policy g: A ~ 1; reward Y; estimate g exactly confounding 2")[0]
    logs = "censored C[t] == 1; simulate 20000 episodes seed 1"
    found = statewise.run(f"{FOLLOWED}; reward Y[t]; {logs}; estimate g confounding 2 by {method}")[-1]
    assert found.bounds == pytest.approx(truth.bounds, abs=0.015)


def test_a_note_on_one_subgroup_names_it():
    found = statewise.run(f"{FOLLOWED}; reward Y[t]; simulate 500 episodes seed 1; estimate g among A == 1 for each L")
    assert [note.split(":")[0] for note in found[-1].notes if "among" in note] == ["where L = 0", "where L = 1"]


def test_a_robust_single_decision_may_be_left_to_null():
    *_, learned, null = statewise.run(
        f"{FOLLOWED}; reward -Y[t]; learn h exactly confounding 5; estimate h exactly confounding 5; value null"
    )
    assert learned.bounds == pytest.approx((null.value, null.value))
    _, truth, found = statewise.run(
        f"{FOLLOWED}; reward Y[t]; value g; policy n: A ~ natural(A) or L; value n; estimate n exactly confounding 1"
    )
    assert found.bounds == pytest.approx((truth.value, truth.value))


def test_a_member_with_blanks_is_not_said_to_be_left_out():
    session = statewise.Session()
    session.run("L -> Y; A -> Y; reward Y; missing L at random; policy g: A ~ L")
    session.load(pd.DataFrame({"L": [0, 0, 1, 1, None] * 40, "A": [0, 1] * 100, "Y": [0, 1, 1, 0] * 50}))
    assert not any("not adjusted for" in note for note in session.run("estimate g")[0].notes)


@pytest.mark.parametrize(
    ("last", "members"),
    [
        ("L[5] ~ bernoulli(0.2 + 0.3 * L[4])", "L[t]"),
        ("A[5] ~ bernoulli(0.5)", "L[t]"),
        ("Y[5] ~ normal(A[5] * L[3], 1)", "L[3], L[t]"),
    ],
)
def test_one_state_serves_all_steps_although_the_last_is_numbered(last, members):
    found = statewise.run(f"""
        L[t] ~ bernoulli(0.3 + 0.3 * L[t-1] + 0.2 * A[t-1]); A[t] ~ bernoulli(0.3 + 0.3 * L[t])
        Y[t] ~ normal(A[t] * (L[t] - 0.5), 1); {last}; reward Y[t]; horizon 5
        policy h: A[t] ~ L[t], A[2] ~ 1; simulate 200 episodes seed 1; estimate h""")[-1]
    assert found.state == (f"S[t] = <{members}>",)


def test_a_refusal_names_the_blank_propensities_that_caused_it():
    session = statewise.Session()
    session.run("A -> Y; A <-> Y; variable P; reward Y; policy g: A ~ 1")
    session.load(pd.DataFrame({"A": [0, 1] * 20, "Y": [0, 1, 1, 0] * 10, "P": [0.5] * 39 + [None]}))
    with pytest.raises(statewise.Error, match="the propensity is blank on some rows of decision 1"):
        session.run("estimate g propensity P")
