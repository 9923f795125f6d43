"""`compare states`."""

from itertools import product

import numpy as np
import pytest
import statewise
from statewise.engine.discovery.forgetting.folds import FOLDS, Fold
from test_discover import loaded, panel

DELAYED = """L[t] ~ bernoulli(0.5); A[t] ~ bernoulli(0.3 + 0.4 * L[t-1])
Y[t] ~ normal(2 * L[t-1] + (A[t] == L[t-1]), 1)
reward Y[t]; horizon 4; simulate 2000 episodes seed 1
"""


def test_states_are_compared_on_held_out_value_although_one_is_confounded():
    result = statewise.run(DELAYED + "compare states S[t] = <L[t]>, W[t] = <L[t-1]>, X[t] = <L[t-2..t]>")[-1]
    # Step 1 has no earlier L, so both policies match it.
    for row, truth in zip(result.rows, [3 + 2.5, 3 + 4, 3 + 4], strict=True):
        assert row.value == pytest.approx(truth, abs=3 * row.se)
    gain = result.rows[1].difference
    assert gain.value == pytest.approx(1.5, abs=3 * gain.se)
    assert (result.enough, result.episodes) == ("W", 2000)


def test_comparing_from_python_and_refusals():
    model = statewise.Model()
    model.session.run(DELAYED)
    assert model.compare_states([], [statewise.Variable("L")[statewise.t - 1]]).enough == "S2"
    for script, message in [
        ("compare states S1, S1", "listed twice"),
        ("compare states S1, V[t] = <Y[t]>", "not yet known"),
        ("simulate 6 episodes; compare states S1, S2", "too few episodes"),
    ]:
        with pytest.raises(statewise.Error, match=message):
            model.session.run(script)
    assert type(model.session.run("policy states: A[t] ~ 1; compare states, null")[-1]).__name__ == "Comparison"


STAYS, ACCURACY = 0.9, 0.7
DRIFT = """D[t-1] -> D[t] -> guess[t] -> A[t] -> Y[t]; D[t] -> Y[t]; latent D
action A; reward Y[t]; stationary; start running
"""


def drifting(past, noise, random):
    """It pays 1 to match a hidden mood, of which each step has a rough guess."""
    size = len(noise())
    last = past("D") if past("Y").any() else random.integers(2, size=size)
    mood = np.where(random.random(size) < STAYS, last, 1 - last)
    guess = np.where(random.random(size) < ACCURACY, mood, 1 - mood)
    a = np.where(random.random(size) < 0.7, guess, 1 - guess)
    return {"D": mood, "guess": guess, "A": a, "Y": (a == mood) + 0.3 * noise()}


def best_match(window):
    """The chance that the likelier mood is the true one, by the forward algorithm."""
    moves, total = np.array([[STAYS, 1 - STAYS], [1 - STAYS, STAYS]]), 0
    for guesses in product((0, 1), repeat=window):
        joint = np.full(2, 0.5)
        for guess in guesses:
            joint = joint @ moves * np.where(np.arange(2) == guess, ACCURACY, 1 - ACCURACY)
        total += joint.max()
    return total


def test_a_lasting_hidden_cause_shows_how_long_a_window_is_enough():
    frame = panel(drifting, episodes=600, steps=30).drop(columns="D")
    windows = ", ".join(f"W{n}[t] = <guess[t-{n - 1}..t]>" for n in (1, 3, 5, 7))
    result = loaded(frame, DRIFT).run(f"compare states {windows}")[-1]
    assert result.horizon == 1
    for row, window in zip(result.rows, (1, 3, 5, 7), strict=True):
        assert row.value == pytest.approx(best_match(window), abs=3 * row.se)
        assert row.se < 0.01
    assert result.enough in ("W3", "W5")


def test_one_long_series_is_held_out_by_stretches():
    frame = panel(drifting, episodes=1, steps=3000).drop(columns=["D", "id"])
    (row,) = loaded(frame, DRIFT).run("compare states W[t] = <guess[t]>")[-1].rows
    assert row.value == pytest.approx(ACCURACY, abs=3 * row.se)


def test_the_horizon_lets_an_action_reach_the_reward_unless_it_is_declared():
    session = loaded(panel(drifting, episodes=100, steps=12).drop(columns="D"), DRIFT + "A[t-2] -> Y[t]")
    assert session.run("compare states W[t] = <guess[t]>")[-1].horizon == 3
    assert session.run("horizon 2; compare states W")[-1].horizon == 2
    with pytest.raises(statewise.Error, match="state"):
        session.run("D[t] -> A[t]; compare states W")


TWO_PRICES = """L[t] ~ bernoulli(0.5); action A, B
A[t] ~ bernoulli(0.5 - 0.45 * L[t]); B[t] ~ bernoulli(0.5 - 0.45 * L[t])
X[t] ~ normal(A[t] * (4 * L[t] - 2), 1); Y[t] ~ normal(B[t], 1); stationary; horizon 1
"""


@pytest.mark.parametrize(
    ("reward", "truths", "is_sharp"), [("X[t] + Y[t]", (1, 2), True), ("X[t] * Y[t]", (0, 1), False)]
)
def test_rare_joint_actions_are_valued_one_by_one_if_their_effects_add_up(reward, truths, is_sharp):
    script = f"{TWO_PRICES} reward {reward}; simulate 20000 episodes seed 2; compare states N[t] = <>, S[t] = <L[t]>"
    result = statewise.run(script)[-1]
    for row, truth in zip(result.rows, truths, strict=True):
        assert row.value == pytest.approx(truth, abs=3 * row.se + 0.02)
    assert (result.rows[1].se < 0.07) == is_sharp


def test_a_window_whose_members_matter_only_together():
    script = """L[t] ~ bernoulli(0.5); A[t] ~ bernoulli(0.5); Y[t] ~ normal(A[t] == (L[t] == L[t-1]), 1)
    reward Y[t]; stationary; horizon 5; simulate 1500 episodes seed 1
    compare states S[t] = <L[t]>, W[t] = <L[t-1..t]>"""
    gain = statewise.run(script)[-1].rows[1].difference
    assert gain.value == pytest.approx(2, abs=3 * gain.se)


def test_continuous_members_and_endings():
    script = """L[t] ~ normal(0, 1); A[t] ~ bernoulli(logistic(L[t])); Y[t] ~ normal(A[t] * L[t-1], 1)
    C[t] ~ bernoulli(0.1 + 0.1 * A[t]); censored C[t] == 1; reward Y[t]; horizon 2; simulate 1500 episodes seed 1
    compare states S[t] = <L[t]>, W[t] = <L[t-1]>"""
    result = statewise.run(script)[-1]
    assert result.rows[1].value == pytest.approx(1 / np.sqrt(2 * np.pi), abs=3 * result.rows[1].se)
    assert result.enough == "W"


@pytest.mark.parametrize(("stretch", "splits_counts"), [(None, False), (None, True), (5, False)])
def test_each_episode_is_held_out_once(stretch, splits_counts):
    counts = np.arange(1.0, 11)
    held = [Fold(np.arange(10), n, stretch, splits_counts).weights(0, counts, 3) for n in range(FOLDS)]
    assert (sum(held) == counts).all()
    assert (
        Fold(np.arange(10), 0, stretch, splits_counts, is_training=True).weights(0, counts, 3) == sum(held[1:])
    ).all()
