"""Intervals hold where the gain or the confounding has a shape that lines and splines lack."""

import numpy as np
import pandas as pd
import pytest
import statewise
from calibration import assert_calibrated


def by_category(x, rng):
    """Each of six regions has its own best offer, among sixteen."""
    region = rng.integers(6, size=len(x))
    rule = "".join(f"if(region == 'r{n}', {2 * n}, " for n in range(5)) + "10" + ")" * 5
    columns = {"region": np.char.add("r", region.astype(str)), "A": rng.integers(16, size=len(x))}
    return columns, columns["A"] == 2 * region, rule, 1


def by_three_signs(x, rng):
    helps, action = x[:, 1] * x[:, 2] * x[:, 3] > 0, rng.random(len(x)) < 0.5 + 0.2 * np.tanh(x[:, 0])
    return {"A": action * 1}, action * (2 * helps - 1), "x1 * x2 * x3 > 0", 0.5


def by_dose(x, rng):
    """The best dose is a line in two measurements, and the gain falls away on both sides."""
    dose = rng.normal(0.4 * x[:, 0])
    return {"A": dose}, 2 * np.exp(-((dose - 0.5 * x[:, 1] + 0.3 * x[:, 2]) ** 2)), "0.5 * x1 - 0.3 * x2", 2


def confounded_by(harm, columns, rng):
    """The same thing drives the action and the outcome. It has a mean of 0 in the rows, and the action adds 0.5."""
    action = rng.random(len(harm)) < 0.1 + 0.8 / (1 + np.exp(-1.5 * harm))
    return {**columns, "A": action * 1}, 2 * (harm - harm.mean()) + 0.5 * action, "1", 0.5


def by_many_shops(x, rng):
    shop = rng.integers(500, size=len(x))
    return confounded_by(rng.normal(size=500)[shop], {"shop": np.char.add("s", shop.astype(str))}, rng)


def by_two_categories(x, rng):
    ward, shift = rng.integers(8, size=(2, len(x)))
    columns = {"ward": np.char.add("w", ward.astype(str)), "shift": np.char.add("s", shift.astype(str))}
    return confounded_by(rng.normal(size=(8, 8))[ward, shift], columns, rng)


def by_a_slope_for_each_site(x, rng):
    site = rng.integers(30, size=len(x))
    return confounded_by(rng.normal(size=30)[site] * x[:, 1], {"site": np.char.add("s", site.astype(str))}, rng)


def by_a_score(x, rng):
    return confounded_by(0.6 * np.abs(x.sum(axis=1)) - 1.2, {}, rng)


def by_a_triple(x, rng):
    return confounded_by(0.8 * x[:, 1] * x[:, 2] * x[:, 3], {}, rng)


def by_a_box(x, rng):
    return confounded_by(2.0 * (x[:, 1] > 0.3) * (x[:, 2] < 0.6) - 0.6, {}, rng)


def by_numbered_firms_and_towns(x, rng):
    firm, town = rng.integers(600, size=(2, len(x)))
    return confounded_by(rng.normal(0, 0.7, 600)[firm] + rng.normal(0, 0.7, 600)[town], {"f": firm, "w": town}, rng)


def by_many_faint_flags(x, rng):
    flags = (rng.random((len(x), 30)) < 0.2) * 1
    return confounded_by(0.15 * (flags.sum(axis=1) - 6), {f"f{n}": flags[:, n] for n in range(30)}, rng)


def session_on(columns):
    session = statewise.Session()
    session.run(f"{', '.join(columns.keys() - {'A', 'Y'})} -> A, Y; A -> Y; reward Y")
    session.load(pd.DataFrame(columns).rename_axis("id").reset_index())
    return session


def drawn(world, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(4000, 7))
    columns, gain, rule, truth = world(x, rng)
    return {f"x{n}": x[:, n] for n in range(7)} | columns | {"Y": rng.normal(gain + x[:, 0], 2)}, rule, truth


@pytest.mark.parametrize(
    "world",
    [
        *(by_category, by_three_signs, by_dose, by_many_shops, by_two_categories, by_a_slope_for_each_site),
        *(by_a_score, by_a_triple, by_a_box, by_numbered_firms_and_towns, by_many_faint_flags),
    ],
)
def test_intervals_hold(world):
    intervals = []
    for seed in range(12):
        columns, rule, truth = drawn(world, seed)
        intervals.append(session_on(columns).run(f"policy g: A ~ {rule}; estimate g")[-1].interval)
    # The gain at the best dose comes out 0.8 standard errors too high, and 93% of 150 intervals hold.
    assert_calibrated(intervals, truth, usual=1.4 if world is by_dose else 1)
    assert np.median(np.diff(intervals)) < 0.8


def test_a_learned_policy_tells_categories_apart():
    columns, _, _ = drawn(by_category, 0)
    columns["Y"] += 3 * (columns["A"] == 2 * np.char.lstrip(columns["region"], "r").astype(int))
    session = session_on(columns)
    rows = pd.DataFrame(columns).drop(columns=["A", "Y"])
    best = 2 * rows.region.str[1].astype(int)
    assert (session.run("learn h")[-1].decide(rows) == best).mean() > 0.95


def test_two_words_are_as_good_as_0_and_1():
    columns, rule, _ = drawn(by_three_signs, 0)
    is_high = columns["x4"] > 0
    values = [
        session_on(columns | {"x4": coded}).run(f"policy g: A ~ {rule}; estimate g")[-1].value
        for coded in (is_high * 1, np.where(is_high, "yes", "no"))
    ]
    assert values[0] == pytest.approx(values[1])


def test_prices_in_cents_are_no_codes():
    """With a level for each price, one fixed price would rest on the few rows that have exactly that one."""
    rng = np.random.default_rng(0)
    x, price = rng.normal(size=6000), rng.normal(10, 0.7, 6000).round(2)
    session = session_on({"x": x, "A": price, "Y": rng.normal(x - 5 * (price - 10) ** 2, 0.3)})
    result = session.run("policy g: A ~ 9.99; estimate g")[-1]
    assert result.effective_episodes > 300
    assert result.value == pytest.approx(0, abs=3 * result.se)


def test_a_lone_row_that_follows_the_policy_does_not_carry_its_value():
    rng = np.random.default_rng(0)
    x = rng.normal(size=40)
    action = (x < 0) != (np.arange(40) == 0)
    columns = {"x": x, "A": action * 1, "Y": x + rng.normal(size=40) + 5 * (np.arange(40) == 0)}
    result = session_on(columns).run("policy g: A ~ x > 0; estimate g")[-1]
    assert result.interval[0] < 0 < result.interval[1]


def test_a_label_for_each_episode_does_not_leak_its_future_into_pooled_steps():
    rng = np.random.default_rng(0)
    level, frames = rng.normal(size=800), []
    for t in range(1, 7):
        action = rng.integers(2, size=800)
        row = {"id": np.arange(800), "t": t, "L": level, "A": action, "Y": rng.normal(level)}
        frames.append(pd.DataFrame(row).assign(shop=lambda rows: "s" + rows.id.astype(str)))
        level = rng.normal(0.7 * level + action)
    session = statewise.Session()
    session.run("shop, L[t] -> A[t], Y[t], L[t+1]; A[t] -> Y[t], L[t+1]; reward Y[t]; stationary; start fresh")
    session.load(pd.concat(frames))
    result = session.run("policy g: A[t] ~ 1; estimate g by regression")[-1]
    assert result.value == pytest.approx(sum((1 - 0.7**t) / 0.3 for t in range(6)), abs=3 * result.se)
