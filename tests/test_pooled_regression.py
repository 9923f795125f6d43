"""Steps of a stationary model share one regression, which works from sums over its rows."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statewise
from statewise.engine.estimation import sweep
from statewise.engine.estimation.backups import courses
from statewise.engine.estimation.nuisance.regression import links, model, terms
from statewise.engine.estimation.nuisance.regression.levels import Grouping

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


def estimate(horizon, options="", **session):
    session = statewise.Session(**session)
    session.run(f"{SCRIPT}; horizon {horizon}")
    session.load(shop(150, 20, follows_g=False))
    return session.run(f"estimate g using S {options}")[-1]


def test_a_long_horizon_holds_the_truth_and_reads_the_rows_no_more_often(monkeypatch):
    sizes, matrix = [], terms.Readings.matrix
    monkeypatch.setattr(model, "_KEPT_NUMBERS", 0)
    monkeypatch.setattr(
        terms.Readings, "matrix", lambda self, *args: sizes.append(len(self.pairs)) or matrix(self, *args)
    )
    estimate(20)
    short = sum(sizes)
    low, high = estimate(400).interval
    assert low < shop(3_000, 400, follows_g=True).Y.sum() / 3_000 < high
    assert sum(sizes) - short < 2 * short


def test_working_back_twice_changes_little(monkeypatch):
    monkeypatch.setattr(courses, "_SHORTEST_RUN", 100)
    usual = estimate(30)
    monkeypatch.setattr(sweep, "_KEPT_NUMBERS", -1)
    other = estimate(30)
    assert other.value == pytest.approx(usual.value, abs=0.2 * usual.se)
    assert other.se == pytest.approx(usual.se, rel=0.05)


def clinics():
    """With sites, a discount, deaths and losses, so that a step has two nodes with groups."""
    rng, frames = np.random.default_rng(0), []
    site = rng.integers(40, size=600)
    effect, level, is_there = rng.normal(size=40)[site], rng.normal(size=600), np.ones(600, bool)
    for t in range(1, 13):
        action, is_dead = rng.integers(2, size=600), rng.random(600) < 0.02
        row = {"site": site, "L": level, "A": action, "Y": rng.normal(level + effect), "D": is_dead * 1}
        frames.append(pd.DataFrame({"id": np.arange(600), "t": t, **row})[is_there])
        is_there &= ~is_dead & (rng.random(600) > 0.05)
        level = rng.normal(0.5 * level + 0.3 * action)
    session = statewise.Session()
    session.run("""site, L[t] -> A[t], Y[t]; L[t], A[t] -> L[t+1], Y[t], D[t]; reward Y[t]; terminal D[t] == 1
        censored at end; stationary; start fresh; discount 0.9; policy g: A[t] ~ bernoulli(0.2 + 0.7 * (L[t] > 0))""")
    session.load(pd.concat(frames))
    return session.run("estimate g over time")[-1]


def test_sums_over_rows_give_what_stepping_through_them_does(monkeypatch):
    def fixed(self, *_):
        site = tuple(source for source in self.rows.pairs.sources if getattr(source, "name", "") == "site")
        return self if self.grouping or not site else replace(self, grouping=Grouping(site, 2.0))

    monkeypatch.setattr(model.Model, "grown", fixed)
    monkeypatch.setattr(links, "_BLOCK", 1)
    pooled = clinics()
    monkeypatch.setattr(courses, "_SHORTEST_RUN", 100)
    stepped = clinics()
    assert [each.value for each in pooled.curve] == pytest.approx([each.value for each in stepped.curve], abs=2e-3)
    assert [each.se for each in pooled.curve] == pytest.approx([each.se for each in stepped.curve], rel=0.15)
    assert pooled.effective_episodes == pytest.approx(stepped.effective_episodes, rel=1e-3)


def test_blocks_can_be_sent_to_other_processes():
    sent = []

    class Pickling(ThreadPoolExecutor):
        def submit(self, task, chunk):
            sent.append(type(chunk).__module__)
            return super().submit(*pickle.loads(pickle.dumps((task, chunk))))

    with Pickling(1) as executor:
        assert estimate(30, executor=executor).interval == pytest.approx(estimate(30).interval)
    assert links.__name__ in sent


def steered(move, start, steps, slips, size, seed):
    """The logs push in the direction of travel, but for a share of random pushes."""
    rng, frames = np.random.default_rng(seed), []
    (x, v), ids = start(rng, size), np.arange(size)
    for t in range(steps):
        action = np.where(rng.random(len(x)) < slips, rng.integers(3, size=len(x)), 2 * (v >= 0))
        place, speed, reward, is_over = move(x, v, action - 1)
        frames.append(pd.DataFrame({"id": ids, "t": t, "x": x, "v": v, "A": action, "Y": reward, "end": is_over * 1}))
        x, v, ids = place[~is_over], speed[~is_over], ids[~is_over]
    return pd.concat(frames)


def car(x, v, push):
    speed = np.clip(v + 0.002 * push - 0.005 * np.cos(3 * x), -0.1, 0.1)
    place = np.maximum(x + speed, -1.2)
    return place, speed * (place > -1.2), -1, place >= 0.5


def spring(x, v, push):
    speed = 0.97 * v - 0.1 * x - 0.05 * push
    return x + 0.1 * speed, speed, -np.abs(x), np.zeros(len(x), bool)


def pendulum(x, v, push):
    speed = 0.98 * v - 0.5 * np.sin(x) + 0.08 * push
    return (x + 0.1 * speed + np.pi) % (2 * np.pi) - np.pi, speed, -np.cos(x) - 0.02 * v**2, np.zeros(len(x), bool)


def estimate_from(logs):
    session = statewise.Session()
    session.run("""x[t], v[t] -> A[t]; x[t], v[t], A[t] -> Y[t], end[t], x[t+1], v[t+1]; reward Y[t]
        terminal end[t] == 1; stationary; start fresh; policy g: A[t] ~ if(v[t] >= 0, 2, 0)""")
    session.load(logs)
    return session.run("estimate g")[-1]


def test_terms_that_reach_past_the_rows_do_not_feed_on_themselves():
    def start(rng, size):
        return rng.uniform(-3, 3, size), rng.uniform(-1, 1, size)

    truth = steered(pendulum, start, 100, 0, 1000, 9).Y.sum() / 1000
    for seed in range(1, 4):
        assert estimate_from(steered(pendulum, start, 100, 0.5, 30, seed)).value == pytest.approx(truth, abs=40)


@pytest.mark.parametrize(
    ("move", "start", "seed"),
    [
        (car, lambda rng, size: (rng.uniform(-0.6, -0.4, size), np.zeros(size)), 0),
        (spring, lambda rng, size: rng.normal(size=(2, size)), 0),
    ],
)
def test_smooth_dynamics_with_no_noise_neither_blow_up_nor_pass_for_certain(move, start, seed):
    low, high = estimate_from(steered(move, start, 130, 0.3, 100, seed)).interval
    truth = steered(move, start, 130, 0, 3000, 9).Y.sum() / 3000
    assert 2 * truth < low < truth < high < truth / 3
