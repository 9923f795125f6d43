"""Bounds from logs that lose episodes, against the exact ones of the same model, in which nobody is lost."""

import pytest
import statewise

MODEL = """
    U[t] ~ bernoulli(0.5); latent U
    L[t] ~ bernoulli(0.3 + 0.3 * L[t-1] - 0.2 * A[t-1] + 0.3 * W[t-1])
    A[t] ~ bernoulli(0.2 + 0.3 * L[t] + 0.2 * U[t])
    W[t] ~ bernoulli(0.2 + 0.5 * A[t])
    Y[t] ~ bernoulli(0.05 + 0.2 * L[t] - 0.04 * A[t] + 0.1 * U[t] + 0.2 * W[t])
    action A; reward Y[t]; horizon 3; state S[t] = <L[t]>; policy g: A[t] ~ 1 - L[t]
"""
LOSSES = {
    "by the action": "C[t] ~ bernoulli(0.05 + 0.4 * A[t] * L[t])",
    "by a side effect": "C[t] ~ bernoulli(0.05 + 0.5 * W[t])",
    "by the reward": "C[t] ~ bernoulli(0.05 + 0.5 * Y[t] * W[t] + 0.1 * W[t])",
    "among survivors": "C[t] ~ bernoulli((0.1 + 0.5 * W[t]) * (1 - Y[t])); terminal Y[t] == 1",
}


@pytest.mark.parametrize(("method", "episodes"), [("tables", 100_000), ("regression", 10_000)])
@pytest.mark.parametrize("loss", LOSSES)
def test_bounds_are_those_of_logs_without_loss(loss, method, episodes):
    *_, exact, logged = statewise.run(f"""{MODEL}; {LOSSES[loss]}; censored C[t] == 1
        simulate {episodes} episodes seed 1
        estimate g vs null using S exactly confounding 2
        estimate g vs null using S confounding 2 by {method}""")
    (low, high), (lower, upper) = logged.interval, logged.bounds
    assert lower == pytest.approx(exact.bounds[0], abs=2 * (lower - low))
    assert upper == pytest.approx(exact.bounds[1], abs=2 * (high - upper))
    assert high - upper < 12 / episodes**0.5


def test_rows_that_just_stop_after_a_reward():
    session = statewise.Session()
    *_, exact = session.run(f"{MODEL}; {LOSSES['by the reward']}; estimate g using S exactly confounding 2")
    rows = session.run("simulate 60000 episodes seed 1")[-1].to_frame()
    was_lost = rows.groupby("id").C.cumsum() - rows.C > 0
    session.load(rows[~was_lost & (rows.time <= 3)].drop(columns="C"))
    logged = session.run("censored at end; start fresh; estimate g using S confounding 2")[-1]
    assert logged.bounds == pytest.approx(exact.bounds, abs=0.025)


def test_those_with_nobody_to_stand_in_for_them_could_earn_anything():
    *_, truth, logged = statewise.run(f"""{MODEL}; C[t] ~ bernoulli(W[t] * L[t]); censored C[t] == 1
        simulate 50000 episodes seed 1; value g; estimate g using S confounding 1.01""")
    assert logged.bounds[0] < truth.value - 0.03
    assert logged.bounds[1] > truth.value + 0.03


def test_at_strength_1_a_loss_that_no_additive_model_fits_leaves_the_value():
    *_, truth, logged = statewise.run("""
        L[t] ~ normal(0.5 * L[t-1], 1); A[t] ~ bernoulli(logistic(L[t])); W[t] ~ normal(0, 1)
        C[t] ~ bernoulli(logistic(-1 + 1.5 * W[t] * (2 * A[t] - 1))); Y[t] ~ normal(L[t] + A[t] + 2 * W[t], 1)
        reward Y[t]; censored C[t] == 1; horizon 2; policy g: A[t] ~ 1
        simulate 4000 episodes seed 1; value g; estimate g confounding 1""")
    assert logged.interval[0] - 0.05 < truth.value < logged.interval[1] + 0.05
