"""Steps of a stationary model share one regression, which is searched for trees only when the outcomes change shape."""

import numpy as np
import pandas as pd
import pytest
import statewise
from statewise.engine.estimation import sweep
from statewise.engine.estimation.nuisance.regression import nuisance

SCRIPT = """shelf[t] -> A[t], Y[t], shelf[t+1]; A[t] -> Y[t], shelf[t+1]; action A; reward Y[t]
    stationary; start fresh; state S[t] = <shelf[t]>; policy g: A[t] ~ shelf[t] < 3"""


def shop(episodes, horizon, follows_g):
    """Sales stop when the shelf is empty, so the values have a kink."""
    rng = np.random.default_rng(episodes)
    shelf, frames = rng.uniform(0, 8, episodes), []
    for t in range(1, horizon + 2):
        orders = shelf < 3 if follows_g else rng.random(episodes) < 0.7 - 0.05 * shelf
        sold = np.minimum(shelf, rng.uniform(0, 4, episodes))
        columns = {"shelf": shelf, "A": orders * 1, "Y": 2 * sold - 3 * orders}
        frames.append(pd.DataFrame({"id": np.arange(episodes), "time": t, **columns}))
        shelf = np.minimum(shelf - sold + 4 * orders, 10)
    return pd.concat(frames).query("time <= @horizon")


def estimate(horizon):
    session = statewise.Session()
    session.run(f"{SCRIPT}; horizon {horizon}")
    session.load(shop(150, 20, follows_g=False))
    return session.run("estimate g using S")[-1]


def test_a_long_horizon_takes_few_searches_and_holds_the_truth(monkeypatch):
    searches, search = [], nuisance.Regression._searched
    monkeypatch.setattr(nuisance.Regression, "_searched", lambda *args: searches.append(1) or search(*args))
    low, high = estimate(200).interval
    assert low < shop(5_000, 200, follows_g=True).Y.sum() / 5_000 < high
    assert len(searches) < 50


@pytest.mark.parametrize(("module", "name"), [(nuisance, "_MOST_NOVELTY"), (sweep, "_KEPT_NUMBERS")])
def test_searching_at_every_step_or_working_back_twice_changes_little(monkeypatch, module, name):
    usual = estimate(30)
    monkeypatch.setattr(module, name, -1)
    other = estimate(30)
    assert other.value == pytest.approx(usual.value, abs=0.2 * usual.se)
    assert other.se == pytest.approx(usual.se, rel=0.05)
