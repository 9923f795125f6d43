"""Shapes that are too faint or too intricate for a search: in what confounds, and in what an action gains."""

import numpy as np
import pandas as pd
import pytest
import statewise
from scipy.special import expit


def session_on(x, action, outcome):
    names = [f"x{n}" for n in range(len(x))]
    session = statewise.Session()
    session.run(f"{', '.join(names)} -> A, Y; A -> Y; reward Y; policy g: A ~ 1")
    session.load(pd.DataFrame(x.T, columns=names).assign(A=action, Y=outcome))
    return session


def beside_an_oracle(shape, seed, size=4000):
    """The value and the ends of its interval, in standard errors from the estimate of one who knows both models."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(8, size))
    harm = shape(x) * 1.0
    harm = (harm - harm.mean()) / harm.std()
    chance = 0.1 + 0.8 * expit(harm - 0.5)
    action, outcome = (rng.random(size) < chance) * 1, rng.normal(harm)
    terms = harm + action * (outcome - harm) / chance
    result = session_on(x, action, outcome).run("estimate g")[-1]
    return (np.array([result.value, *result.interval]) - terms.mean()) / (terms.std() / size**0.5)


def slanted_jumps(x):
    return (x[:4] - 0.7 * x[4:] > 0.2).sum(axis=0)


def discs(x):
    return (np.hypot(x[:4] - 0.3, x[4:]) < 1.2).sum(axis=0)


def combs(x):
    return (np.floor(3 * x) % 2).sum(axis=0)


def slants_in_three(x):
    return (x[:3].sum(axis=0) - 2 * x[:3] > [[-0.3], [0], [0.3]]).sum(axis=0)


@pytest.mark.parametrize(("shape", "most"), [(combs, 1.9), (slanted_jumps, 1.6), (slants_in_three, 3.7)])
def test_cells_take_out_much_of_what_a_search_leaves(shape, most):
    values, _, _ = np.transpose([beside_an_oracle(shape, seed) for seed in range(6)])
    assert abs(values.mean()) < most


SCORE = np.array([0.6, -0.5, 0.4, 0.3, -0.25, 0.2, 0.15, 0.1])


@pytest.mark.parametrize("shape", [lambda x: SCORE @ x > 0.3, lambda x: np.abs(SCORE @ x) > 1], ids=["jump", "band"])
def test_a_jump_along_a_sum_of_many_is_placed(shape):
    values, _, _ = np.transpose([beside_an_oracle(shape, seed) for seed in range(6)])
    assert abs(values.mean()) < 0.7


def test_a_product_of_three_is_found_although_no_two_of_them_show_it():
    values, lows, highs = np.transpose([beside_an_oracle(lambda x: x[:3].prod(axis=0), seed) for seed in range(4)])
    assert abs(values.mean()) < 0.7
    assert (highs - lows).mean() < 1.2 * 3.92


def test_few_rows_get_few_cells():
    runs = [beside_an_oracle(lambda x: combs(x[:2]), seed, size=300) for seed in range(8)]
    _, lows, highs = np.transpose(runs)
    assert (highs - lows).mean() < 9


def test_an_interval_reaches_further_on_the_side_where_the_bias_lies():
    values, lows, highs = np.transpose([beside_an_oracle(discs, seed) for seed in range(6)])
    assert values.mean() > 1
    assert lows.mean() < -1.3
    assert (highs - values).mean() < 2.5


def test_plain_shapes_pay_little_for_that():
    values, lows, highs = np.transpose([beside_an_oracle(lambda x: x[0] + (x[1] > 0), seed) for seed in range(6)])
    assert np.abs(values).mean() < 0.25
    assert (highs - lows).mean() < 1.05 * 3.92


def test_a_rare_event_is_not_taken_for_a_shape():
    widths = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x, action = rng.normal(size=(8, 2000)), rng.integers(2, size=2000)
        event = (rng.random(2000) < 0.02) * rng.lognormal(size=2000)
        widths.append(session_on(x, action, event).run("estimate g")[-1].effective_episodes / action.sum())
    assert np.mean(widths) > 0.95


@pytest.mark.parametrize(
    ("gain", "least"), [(lambda x: 0.2 * x[2], 0.6), (lambda x: 0.4 * (x[1] < -0.2) - 0.17, 0.45)], ids=["line", "step"]
)
def test_a_policy_follows_a_gain_that_no_test_would_be_sure_of(gain, least):
    """The gain has a z-score of about 2.7 in the training rows."""
    shares = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x, fresh, action = rng.normal(size=(4, 1000)), rng.normal(size=(4, 4000)), rng.integers(2, size=1000)
        learned = session_on(x, action, rng.normal(x[0] + action * gain(x))).run("learn h")[-1]
        chosen = np.asarray(learned.decide(pd.DataFrame(fresh.T).add_prefix("x")))
        shares.append(np.mean((2 * chosen - 1) * gain(fresh)) / np.abs(gain(fresh)).mean())
    assert np.mean(shares) > least


def share_of_the_gain(gain, columns, size, seed):
    rng = np.random.default_rng(seed)
    x, action = rng.normal(size=(columns, size)), rng.integers(2, size=size)
    policy = session_on(x, action, rng.normal(x[0] + (action - 0.5) * gain(x))).run("learn h")[-1].decide
    x = rng.normal(size=(columns, 5000))
    chosen = policy(pd.DataFrame({f"x{n}": column for n, column in enumerate(x)}), t=1)
    return np.mean((2 * chosen - 1) * gain(x)) / np.abs(gain(x)).mean()


def test_a_policy_finds_a_gain_where_two_numbers_agree():
    assert share_of_the_gain(lambda x: np.sign(x[1] * x[2]), 20, 3000, seed=0) > 0.85


def test_a_policy_follows_a_gain_that_comes_and_goes():
    assert np.mean([share_of_the_gain(lambda x: 0.7 * np.sin(6 * x[1]), 10, 2000, seed) for seed in range(3)]) > 0.7
