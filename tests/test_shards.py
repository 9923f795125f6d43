"""Logs that a regression cannot hold whole are fitted a shard at a time, and give nearly the same."""

import numpy as np
import pandas as pd
import pytest
import statewise
from statewise.engine.estimation.data import sample
from statewise.engine.estimation.data.shards import Shard
from statewise.engine.estimation.plan import sharding

SCRIPT = """sex, L[t] -> A[t], Y[t]; L[t], A[t] -> L[t+1], Y[t], D[t]; reward Y[t]; terminal D[t] == 1; start fresh
    policy g: A[t] ~ L[t] > 0; policy f: A[t] ~ 1"""
SIZE = 6_000


def frame():
    """Sorted by the first action, with rows after the end, and with sites that differ."""
    rng, frames = np.random.default_rng(0), []
    site, level = rng.integers(50, size=SIZE), rng.normal(size=SIZE)
    own = {"id": np.arange(SIZE), "site": site, "sex": rng.integers(2, size=SIZE), "n": rng.integers(1, 4, SIZE)}
    effect, is_dead = rng.normal(0, 0.3, 50)[site], np.zeros(SIZE, bool)
    for t in (1, 2, 3):
        action = rng.random(SIZE) < 0.4 + 0.2 * (level > 0) if t > 1 else own["id"] >= SIZE // 2
        is_dead |= rng.random(SIZE) < 0.05
        row = {"t": t, "L": level, "A": action * 1, "Y": rng.normal(level + action + effect), "D": is_dead * 1}
        frames.append(pd.DataFrame(own | row))
        level = rng.normal(0.5 * level + 0.3 * action)
    return pd.concat(frames)


@pytest.fixture
def both(monkeypatch):
    def run(query, **options):
        session = statewise.Session()
        session.run(SCRIPT)
        session.load(frame(), **options)
        whole = session.run(query)[-1]
        monkeypatch.setattr(sharding, "SHARD_NUMBERS", (1, 10**9))
        monkeypatch.setattr(sharding, "FEWEST_IN_SHARD", 1)
        dealt = session.run(query)[-1]
        assert "4 shards" in dealt.plan["method"][-1]
        return whole, dealt

    return run


@pytest.mark.parametrize("options", [{}, {"cluster": "site"}, {"weight": "n"}])
@pytest.mark.parametrize("query", ["estimate g", "estimate g vs f over time", "stationary; estimate g"])
def test_the_mean_of_the_shards_is_as_good_as_the_whole(both, query, options):
    whole, dealt = both(query, **options)
    # Counts of 1 to 3 copy the noise too, so the true spread is √(E n² / E n) times the standard error.
    spread = whole.se * (np.sqrt(14 / 6) if "weight" in options else 1)
    assert dealt.interval == pytest.approx(whole.interval, abs=0.6 * spread)
    assert dealt.se == pytest.approx(whole.se, rel=0.12)
    assert (dealt.episodes, dealt.notes) == (whole.episodes, whole.notes)
    assert np.corrcoef(dealt.influence, whole.influence)[0, 1] > 0.9
    # A search then finds terms by chance, and not the same ones in each shard.
    leeway = 0.3 if "weight" in options else 0.06
    assert dealt.effective_episodes == pytest.approx(whole.effective_episodes, rel=leeway)
    assert [point.at_risk for point in dealt.curve or ()] == [point.at_risk for point in whole.curve or ()]


def test_bounds_are_averaged_too(both):
    whole, dealt = both("estimate g confounding 2")
    assert dealt.interval == pytest.approx(whole.interval, abs=0.04)


def test_subgroups_that_share_clusters_are_still_compared(both):
    whole, dealt = both("estimate g for each sex", cluster="site")
    assert dealt.heterogeneity == pytest.approx(whole.heterogeneity, abs=0.15)


def test_logs_past_the_limit_of_memory_are_answered_unless_their_episodes_are_too_few(monkeypatch):
    for module in (sample, sharding):
        monkeypatch.setattr(module, "MAX_NUMBERS", 80_000)
    monkeypatch.setattr(sharding, "SHARD_NUMBERS", (80_000, 10**9))
    session = statewise.Session()
    session.run(SCRIPT)
    session.load(frame())
    assert session.run("estimate g")[-1].interval
    for module in (sample, sharding):
        monkeypatch.setattr(module, "MAX_NUMBERS", 8_000)
    with pytest.raises(statewise.Error, match="holds the logs in memory"):
        session.run("estimate g")


@pytest.mark.parametrize(("treated", "shops", "shards"), [(0.5, 3, 14), (0.025, 3, 2), (0.5, 28, 3), (0.5, 500, 1)])
def test_no_shard_is_left_with_few_of_an_action_or_a_category(monkeypatch, treated, shops, shards):
    monkeypatch.setattr(sharding, "SHARD_NUMBERS", (1, 1))
    monkeypatch.setattr(sharding, "FEWEST_IN_SHARD", 1)
    rng, size = np.random.default_rng(0), 20_000
    logs = {"x": rng.normal(size=size), "shop": rng.integers(shops, size=size), "A": 1 * (rng.random(size) < treated)}
    session = statewise.Session()
    session.run("x, shop -> A, Y; A -> Y; action A; reward Y; policy g: A ~ 1")
    session.load(pd.DataFrame(logs | {"Y": rng.normal(logs["x"])}))
    dealt = [reason for reason in session.run("estimate g")[-1].plan["method"] if "shards" in reason]
    assert [f"into {shards} shards" in reason for reason in dealt] == [True] * (shards > 1)


@pytest.fixture
def dealing(monkeypatch):
    def run(logs, query):
        session = statewise.Session()
        session.run(SCRIPT)
        session.load(logs)
        whole = session.run(query)[-1]
        monkeypatch.setattr(sharding, "SHARD_NUMBERS", (1, 10**9))
        monkeypatch.setattr(sharding, "FEWEST_IN_SHARD", 1)
        return whole, session.run(query)[-1]

    return run


def test_blanks_are_counted_over_all_the_shards(dealing):
    logs = frame()
    logs["L"] = logs.L.where(np.random.default_rng(1).random(len(logs)) < 0.9)
    whole, dealt = dealing(logs, "missing L at random; estimate g")
    assert "4 shards" in dealt.plan["method"][-1]
    assert dealt.notes == whole.notes


@pytest.mark.parametrize(("dose", "is_dealt"), [(0, True), (3.4, False)])
def test_no_shard_is_left_with_few_that_meet_among(dealing, dose, is_dealt):
    logs = frame()
    logs["A"] = np.random.default_rng(1).normal(0.3 * logs.L)
    whole, dealt = dealing(logs, f"estimate f among A > {dose}")
    assert ("shards" in dealt.plan["method"][-1]) == is_dealt
    assert dealt.value == pytest.approx(whole.value, abs=whole.se)


def test_no_shard_is_left_with_few_at_the_last_step(dealing):
    logs = frame().assign(D=0)
    whole, dealt = dealing(logs[(logs.t < 3) | (logs.id < 40)], "censored at end; estimate g")
    assert dealt.interval == whole.interval


def test_each_episode_is_in_one_shard_and_turns_do_not_fall_into_the_same():
    held = np.array([Shard(number, 2).holds(np.arange(2_000)) for number in range(2)])
    assert (held.sum(axis=0) == 1).all()
    assert held[0, ::2].mean() == pytest.approx(0.5, abs=0.06)
