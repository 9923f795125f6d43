"""Bounds over a long horizon fit only the steps whose worst case still changes."""

import pytest
import statewise
from statewise.engine.estimation import sweep
from statewise.engine.estimation.backups import settling

PROCESS = """L[t] ~ normal(0.5 * L[t-1] + 0.5 * A[t-1], 1); A[t] ~ bernoulli(logistic(0.5 * L[t])); action A
    reward Y[t]; stationary; horizon 60; policy g: A[t] ~ L[t] > 0"""
REWARD = "Y[t] ~ normal(abs(L[t]) + A[t], 1)"


@pytest.mark.parametrize(
    ("script", "most"),
    [
        (REWARD, 60),
        (f"{REWARD}; discount 0.9", 60),
        (f"{REWARD}; D[t] ~ bernoulli(0.02); terminal D[t] == 1", 122),
        ("B ~ normal(0, 1); Y[t] ~ normal(L[t] + A[t] * exp(B / 2), 1)", 122),
    ],
)
def test_saved_steps_change_neither_the_bounds_nor_their_interval(monkeypatch, script, most):
    session = statewise.Session()
    session.run(f"{script}; {PROCESS}; simulate 60 episodes seed 1")
    fits, fit = [], settling.worst_case
    monkeypatch.setattr(settling, "worst_case", lambda *args: fits.append(1) or fit(*args))
    quick = session.run("estimate g confounding 2")[-1]
    assert len(fits) <= most
    monkeypatch.setattr(settling, "_DRIFT", -1)
    full = session.run("estimate g confounding 2")[-1]
    margin = full.interval[1] - full.bounds[1]
    assert [*quick.bounds, *quick.interval] == pytest.approx([*full.bounds, *full.interval], abs=0.1 * margin)


def test_working_back_twice_does_not_fit_the_last_steps_again(monkeypatch):
    session = statewise.Session()
    session.run(f"{REWARD}; {PROCESS}; simulate 60 episodes seed 1")
    steps, fit = [], settling.worst_case
    monkeypatch.setattr(settling, "worst_case", lambda *args: steps.append(args[-1].k) or fit(*args))
    monkeypatch.setattr(sweep, "_KEPT_NUMBERS", -1)
    session.run("estimate g confounding 2")
    assert steps.count(59) == 2
