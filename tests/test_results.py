"""Contrasts, curves, subgroups and clusters, and policies on their way into use."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statewise
import studies

MODEL = studies.DISCRETE + "policy h: A[t] ~ 0\n"


@pytest.fixture(scope="module")
def logs():
    return statewise.run(MODEL + "simulate 1500 episodes seed 1")[-1].to_frame().query("time <= 4")


def ask(logs, query, **options):
    session = statewise.Session()
    session.run(MODEL + "start fresh")
    session.load(logs, **options)
    return session.run(query)[-1]


@pytest.mark.parametrize("method", ["tables", "regression"])
def test_a_contrast_is_the_difference_of_its_arms(logs, method):
    contrast = ask(logs, f"estimate g vs h by {method}")
    g, h = (ask(logs, f"estimate {name} by {method}") for name in "gh")
    assert (contrast.value, contrast.ratio) == pytest.approx((g.value - h.value, g.value / h.value))
    assert contrast.se == pytest.approx(np.std(g.influence - h.influence) / np.sqrt(1500), rel=0.02)


def test_a_curve_is_the_value_at_each_horizon(logs):
    curve = ask(logs, "estimate g vs null over time").curve
    for point in curve:
        alone = ask(logs, f"horizon {point.step}; estimate g vs null")
        assert (point.value, point.se) == pytest.approx((alone.value, alone.se))
    assert len(curve) == 4


def test_a_subgroup_is_the_logs_of_its_episodes(logs):
    rows = ask(logs, "estimate g for each L[1]").rows
    for row in rows:
        own = logs[logs.groupby("id").L.transform("first") == row.group["L[1]"]]
        assert row.value == pytest.approx(ask(own, "estimate g").value)
    assert sum(row.episodes for row in rows) == 1500


def test_copies_within_a_cluster_add_no_precision(logs):
    copies = pd.concat([logs.assign(site=logs.id, id=logs.id + 10_000 * n) for n in range(3)])
    assert ask(copies, "estimate g vs h", cluster="site").se == pytest.approx(ask(logs, "estimate g vs h").se, rel=0.02)


def test_pooled_influence_keeps_the_standard_error(logs, monkeypatch):
    whole = ask(logs, "estimate g vs null")
    monkeypatch.setattr("statewise.engine.estimation.inference.influence._MOST_VALUES", 1499)
    assert ask(logs, "estimate g vs null").se == pytest.approx(whole.se, rel=0.25)


CONFOUNDED = """
    W ~ bernoulli(0.5); V ~ bernoulli(0.5); A ~ bernoulli(0.1 + 0.8 * W); Y ~ normal(5 * W + A * (2 * V - 1.5), 1)
    reward Y; simulate 6000 episodes seed 1
"""


@pytest.mark.parametrize("options", ["", "by regression", "depth 1"])
def test_a_rule_that_reads_less_is_adjusted_for_the_whole_state(options):
    decide = statewise.run(CONFOUNDED + f"learn h reading <V> {options}")[-1].decide
    assert [decide({"V": 0}), decide({"V": 1})] == [0, 1]


@pytest.mark.parametrize("method", ["tables", "regression"])
def test_a_learner_keeps_to_what_is_allowed(method):
    session = statewise.Session()
    decide = session.run(CONFOUNDED + f"allow A == 0 or W == 1; learn h by {method}")[-1].decide
    assert [decide({"V": 1, "W": 0}), decide({"V": 1, "W": 1})] == [0, 1]
    with pytest.raises(statewise.Error, match="breaks `allow`"):
        session.run("policy g: A ~ 1; estimate g")


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_is_scored_as_its_rows_are(kind):
    session = statewise.Session()
    session.run(studies.CONTINUOUS + "simulate 800 episodes seed 1; learn h")
    rule, columns = (
        session.policy("h"),
        dict(zip(("L", "Age"), np.random.default_rng(0).normal(size=(2, 50)), strict=True)),
    )
    assert list(rule(kind(columns), t=2)) == [rule(row, t=2) for row in pd.DataFrame(columns).to_dict("records")]
    with pytest.raises(statewise.Error, match="horizon"):
        rule(kind(columns), t=4)


def test_a_python_function_is_a_policy(tmp_path):
    session = statewise.Session()
    session.run(MODEL + "simulate 800 episodes seed 1")
    session.define_policy("mine", lambda frame, t: (frame["L"] > 0).astype(int), reads=["L"])
    for query in ("value {}", "estimate {}", "estimate {} by regression"):
        assert session.run(query.format("mine"))[-1].value == pytest.approx(session.run(query.format("g"))[-1].value)
    frame = session.run("simulate 50 episodes under mine seed 1")[-1].to_frame().dropna()
    assert ((frame.L > 0) == frame.A).all()
    assert session.run("identify mine")[-1].identified
    assert "Python function" in session.run(f'save "{tmp_path}/model.cg"')[-1].notes[-1]


def test_a_reordered_series_is_aligned_with_the_frame():
    session = statewise.Session()
    session.run(MODEL)
    session.define_policy("mine", lambda frame, t: (frame.sort_values("L", ascending=False).L > 0) * 1, reads=["L"])
    assert session.run("value mine")[-1].value == pytest.approx(session.run("value g")[-1].value)
