"""With logged propensities there is a value, however thin the logs, and importance sampling is Hájek's."""

import numpy as np
import pandas as pd
import pytest
import statewise
from calibration import assert_calibrated

SCRIPT = "x[t], z[t] -> A[t], Y[t], x[t+1]; A[t] -> Y[t], x[t+1]; variable P[t]; reward Y[t]; start fresh"


def world(seed, episodes, actions, steps=1):
    """The policy takes one action for each state, which pays x + 1. The logger prefers low actions."""
    rng, rows = np.random.default_rng(seed), []
    chances = np.linspace(3, 1, actions) / (2 * actions)
    x = rng.integers(10, size=episodes)
    for t in range(1, steps + 1):
        z = rng.integers(10, size=episodes)
        wanted = np.floor((10 * x + z) * actions / 100)
        a = rng.choice(actions, episodes, p=chances)
        y = rng.normal((a == wanted) * (x + 1.0))
        row = {"id": range(episodes), "time": t, "x": x, "z": z, "A": a, "Y": y, "P": chances[a]}
        rows.append(pd.DataFrame(row).assign(wanted=wanted))
        x = np.where(a == wanted, rng.integers(5, 10, episodes), rng.integers(10, size=episodes))
    return pd.concat(rows)


def estimated(logs, actions, options=""):
    session = statewise.Session()
    session.run(f"{SCRIPT}; policy g: A[t] ~ floor((10 * x[t] + z[t]) * {actions} / 100)")
    session.load(logs.drop(columns="wanted"))
    return session.run(f"estimate g propensity P[t] {options}")[-1]


@pytest.mark.parametrize("options", ["by tables", "by regression"])
@pytest.mark.parametrize(("actions", "steps"), [(4, 1), (4, 3), (50, 1), (2000, 1)])
def test_importance_sampling_is_hajeks(actions, steps, options):
    logs = world(0, 20_000 if actions > 50 else 3000, actions, steps)
    weights = ((logs.wanted == logs.A) / logs.P).groupby(logs.id).prod()
    result = estimated(logs, actions, options)
    assert result.value is not None
    hajek = np.average(logs.groupby("id").Y.sum(), weights=weights)
    assert result.estimators["importance sampling"].value == pytest.approx(hajek, abs=1e-9)


@pytest.mark.parametrize(
    ("episodes", "actions", "steps", "options"),
    [(1500, 20, 1, "by tables"), (1500, 8, 2, "by tables"), (1500, 50, 1, "by regression")],
)
def test_cells_that_the_sample_lacks_leave_no_bias(episodes, actions, steps, options):
    truth = 5.5 + 8 * (steps - 1)
    results = [estimated(world(seed, episodes, actions, steps), actions, options) for seed in range(30)]
    errors = np.array([result.value - truth for result in results])
    assert abs(errors.mean()) < 3 * errors.std() / len(errors) ** 0.5
    assert_calibrated([result.interval for result in results], truth)
    assert np.median([result.se for result in results]) < 2 * errors.std()


def test_with_no_row_that_follows_the_interval_spans_the_rewards():
    logs = world(0, 300, 1000)
    logs = logs[logs.wanted != logs.A]
    result = estimated(logs, 1000, "by tables")
    assert result.value is not None
    assert result.interval == pytest.approx((logs.Y.min(), logs.Y.max()))


@pytest.mark.parametrize(("episodes", "actions"), [(20_000, 2), (6000, 20)])
def test_a_real_lack_of_positivity_withholds_the_value(episodes, actions):
    """First in states that are each large enough to show it, and then in states that show it only together."""
    logs = world(0, episodes, actions)
    logs = logs[(logs.x < 5) | (logs.wanted != logs.A)]
    result = estimated(logs, actions, "by tables")
    assert result.value is None
    assert result.unsupported > 0.3


@pytest.mark.parametrize(("episodes", "actions"), [(2000, 4), (15_000, 100)])
def test_uneven_chances_of_the_policys_actions_leave_no_bias(episodes, actions):
    """Only odd actions pay, and the logger takes them five times as often."""
    chances, errors = np.where(np.arange(actions) % 2, 5, 1) / (3 * actions), []
    for rng in map(np.random.default_rng, range(20)):
        x, a = rng.random(episodes) * 10, rng.choice(actions, episodes, p=chances)
        wanted = np.floor(10 * x * actions / 100)
        logs = {"x": x, "z": 0, "A": a, "Y": rng.normal(2 * (a == wanted) * (a % 2)), "P": chances[a], "wanted": wanted}
        errors.append(estimated(pd.DataFrame(logs).assign(id=range(episodes), time=1), actions).value - 1)
    assert abs(np.mean(errors)) < 3 * np.std(errors) / len(errors) ** 0.5


def test_a_regression_on_few_actions_gives_a_value_although_one_is_never_taken_by_chance():
    rng, session = np.random.default_rng(0), statewise.Session()
    x, action = rng.normal(size=14), rng.integers(2, size=14)
    session.run("x -> A, Y; A -> Y; variable P; reward Y; policy g: A ~ if(x > 0, 2, 0)")
    session.load(pd.DataFrame({"x": x, "A": action, "P": 0.42, "Y": rng.normal(x)}))
    result = session.run("estimate g propensity P")[-1]
    assert result.value is not None
    assert result.interval[0] < 0 < result.interval[1]
