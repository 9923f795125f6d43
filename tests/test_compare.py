"""Common random numbers in `compare`, and `allow` in what is simulated."""

from math import hypot, sqrt

import numpy as np
import pandas as pd
import pytest
import statewise
from scipy import stats
from statewise.engine.expressions.common_numbers import CommonNumbers, Streams
from statewise.engine.simulation import paired, values


def last(script):
    return statewise.run(script)[-1]


@pytest.mark.parametrize(
    ("draw", "arguments", "law"),
    [
        *(("poisson", (mean,), stats.poisson(mean)) for mean in (0.0, 0.02, 3.5, 900.0)),
        *(("binomial", (n, p), stats.binom(n, p)) for n, p in ((0, 0.3), (1, 0.5), (7, 0.0), (7, 1.0), (400, 0.97))),
    ],
)
def test_counts_are_the_quantiles_of_the_common_numbers(draw, arguments, law):
    luck = CommonNumbers(Streams(1, 0, 5000), None).standard_normal(5000)
    counts = getattr(CommonNumbers(Streams(1, 0, 5000), None), draw)(*arguments, 5000)
    assert (counts == law.ppf(stats.norm.cdf(luck))).all()


def test_shared_noise_cancels():
    script = "A[t] ~ bernoulli(0.5); Y[t] ~ normal(A[t], 50); reward Y[t]; horizon 3"
    _, on = last(f"{script}; policy off: A[t] ~ 0; policy on: A[t] ~ 1; compare off, on").policies
    assert on.gain_interval == pytest.approx((3, 3))
    assert on.sd == pytest.approx(50 * sqrt(3), rel=0.02)


BRANCHING = """
    L[t] ~ bernoulli(0.3 + 0.3 * L[t-1]); A[t] ~ bernoulli(0.5); D[t] ~ bernoulli(0.2 - 0.03 * A[t])
    Y[t] ~ if(L[t] == 1, poisson(6 + A[t]), binomial(4, 0.3 + 0.1 * A[t])) + NOISE
    reward Y[t]; horizon 4; terminal D[t] == 1; policy g: A[t] ~ L[t]
    compare null, g
"""


def test_the_paired_interval_is_narrow_and_honest(monkeypatch):
    truth = last(BRANCHING.replace("NOISE", "0")).policies[1].gain
    monkeypatch.setattr(values, "_MOST_EPISODES", 1000)
    scores = []
    for seed in range(60):
        monkeypatch.setattr(paired, "_SEED", seed)
        null, g = last(BRANCHING.replace("NOISE", "normal(0, 1)")).policies
        error = (g.gain_interval[1] - g.gain) / 1.96
        assert error < 0.35 * hypot(null.sd, g.sd) / sqrt(1000)
        scores.append((g.gain - truth) / error)
    assert abs(np.mean(scores)) < 0.5
    assert 0.75 < np.std(scores) < 1.3


def test_an_exact_value_beside_a_sampled_one():
    script = "A ~ bernoulli(0.5); Y ~ A; reward Y; policy g: A ~ normal(2, 1); compare "
    for order, gain in (("null, g", 1.5), ("g, null", -1.5)):
        low, high = last(script + order).policies[1].gain_interval
        assert (low, high) == pytest.approx((gain - 0.0062, gain + 0.0062), abs=0.01)
        assert high - low == pytest.approx(0.0124, rel=0.05)


def test_loaded_logs_point_to_estimate():
    session = statewise.Session()
    session.run("A -> Y; reward Y; policy g: A ~ 1; policy h: A ~ 0")
    session.load(pd.DataFrame({"A": [0, 1], "Y": [1, 2]}))
    with pytest.raises(statewise.Error, match="`estimate g vs h`"):
        session.run("compare h, g")
    with pytest.raises(statewise.Error, match="`estimate g`"):
        session.run("value g")
    assert "`estimate g vs h` uses the logs" in session.run("A ~ bernoulli(0.5); Y ~ A; compare h, g")[-1].notes[-1]


STOCK = """
    stock[t] ~ if(t == 1, 2, stock[t-1] - A[t-1]); A[t] ~ bernoulli(0.5); Y[t] ~ {}
    reward Y[t]; allow A[t] <= max(stock[t], 0); policy sell: A[t] ~ 1; policy careful: A[t] ~ stock[t] > 0
    policy first: A[1] ~ 1; policy listed: A[t] ~ table(stock[t] | 2: 1)
"""


@pytest.mark.parametrize("outcome", ["A[t]", "normal(A[t], 1)"])
@pytest.mark.parametrize("query", ["value {}", "compare null, {}", "simulate 50 episodes under {} seed 1"])
def test_a_policy_may_not_break_allow(outcome, query):
    model = STOCK.format(outcome)
    with pytest.raises(statewise.Error, match=r"policy `sell`.* breaks `allow`.*stock\[t\] = 0"):
        last(f"{model} horizon 3; {query.format('sell')}")
    # It never gets there; it keeps to it; or only `null` breaks it.
    for setting, policy in (
        ("horizon 2", "sell"),
        ("horizon 4; terminal stock[t] == 0", "sell"),
        *(("horizon 4", name) for name in ("careful", "first", "listed", "null")),
    ):
        assert last(f"{model} {setting}; {query.format(policy)}")


def test_allow_does_not_change_a_value():
    model = STOCK.format("A[t]") + "horizon 5; discount 0.9;"
    with_it, without = last(model + "value first"), last(model + "allow any; value first")
    assert (with_it.value, with_it.sd) == pytest.approx((without.value, without.sd))
