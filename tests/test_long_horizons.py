"""The short cuts of a long horizon give what stepping through all rows and all columns does."""

import numpy as np
import pytest
import statewise
from statewise.engine.estimation import sweep
from statewise.engine.estimation.backups import courses, leaping, pooled
from statewise.engine.estimation.columns import Columns
from statewise.engine.estimation.ledger import Ledger
from statewise.engine.estimation.nuisance.regression.model import Model
from statewise.engine.estimation.targets.targets import Targets

MEASURED = """L[t] ~ normal(0.5 * L[t-1] + 0.5 * A[t-1], 1); A[t] ~ bernoulli(logistic(0.5 * L[t]))
    policy g: A[t] ~ L[t] > 0"""
PLAIN = f"{MEASURED}; Y[t] ~ normal(abs(L[t]) + A[t], 1)"
TRAIT = f"{MEASURED}; B ~ normal(0, 1); Y[t] ~ normal(L[t] + A[t] * exp(B / 2), 1)"
RISK = f"{MEASURED}; Y[t] ~ bernoulli(logistic(L[t] - A[t] - 4)); terminal Y[t] == 1"
LOSSES = "C[t] ~ bernoulli(0.005 + 0.01 * (L[t] > 0)); censored C[t] == 1"
ENDINGS = "D[t] ~ bernoulli(0.01 + 0.01 * A[t]); terminal D[t] == 1"
WEEKLY = """W[t] ~ if(W[t-1] == 6, 0, W[t-1] + 1); L[t] ~ bernoulli(0.2 + 0.1 * W[t] + 0.1 * A[t-1])
    A[t] ~ bernoulli(0.3 + 0.4 * L[t]); Y[t] ~ normal(W[t] * L[t] + A[t], 1 + W[t]); policy g: A[t] ~ L[t]"""
QUEUE = """U[t] ~ bernoulli(0.4 + 0.2 * A[t-1]); L[t] ~ max(0, min(6, L[t-1] + 2 * U[t] - 1)); A[t] ~ bernoulli(0.5)
    Y[t] ~ normal(L[t] - A[t], 1); policy g: A[t] ~ L[t] < 4"""
GAP = """L[t] ~ normal(0.5 * L[t-1] + 0.5 * A[t-1], 1); A[t] ~ bernoulli(0.5 * (L[t] < 2.5))
    Y[t] ~ normal(L[t] + A[t], 1); policy g: A[t] ~ 1"""


def logged(script, horizon, episodes, **options):
    session = statewise.Session(**options)
    session.run(f"{script}; action A; reward Y[t]; horizon {horizon}; simulate {episodes} episodes seed 1")
    return session


def counted(monkeypatch, owner, name, measure=lambda *_: 1):
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **more: calls.append(measure(*args)) or method(*args, **more))
    return calls


@pytest.mark.parametrize("script", [PLAIN, f"{PLAIN}; discount 0.9", TRAIT, WEEKLY, QUEUE])
def test_leaps_change_neither_the_bounds_nor_their_interval(monkeypatch, script):
    session = logged(f"{script}; stationary", 80, 70)
    fits = counted(monkeypatch, sweep.Course, "back_up")
    quick = session.run("estimate g confounding 2")[-1]
    assert len(fits) < 80
    monkeypatch.setattr(courses, "_SHORTEST_LEAP", 100)
    full = session.run("estimate g confounding 2")[-1]
    margin = (np.ptp(full.interval) - np.ptp(full.bounds)) / 2
    assert [*quick.bounds, *quick.interval] == pytest.approx([*full.bounds, *full.interval], abs=0.05 * margin)


def test_fits_that_would_crowd_the_memory_are_left_out(monkeypatch):
    session = logged(f"{QUEUE}; stationary", 80, 70)
    usual = session.run("estimate g confounding 2")[-1]
    for name, value in {"_VALUE_TOLERANCE": 1e-6, "_FITS": 8, "_FITTED_ROWS": 0}.items():
        monkeypatch.setattr(leaping, name, value)
    fits = counted(monkeypatch, sweep.Course, "back_up")
    assert session.run("estimate g confounding 2")[-1].interval == pytest.approx(usual.interval, rel=0.005)
    assert len(fits) < 80


def test_the_chances_under_a_fitted_worst_case_still_add_up_to_1(monkeypatch):
    monkeypatch.setattr(courses, "_SHORTEST_LEAP", 100)
    totals = counted(monkeypatch, Ledger, "book_visit", lambda _, visit, arriving: arriving.sum())
    logged(f"{TRAIT}; stationary", 30, 100).run("estimate g confounding 2")
    assert totals == pytest.approx([1] * len(totals), abs=1e-4)


@pytest.mark.parametrize("more", ["", f"; {ENDINGS}", f"; {LOSSES}", "; discount 0.95"])
def test_a_run_with_cells_that_lack_support_gives_what_its_steps_do(monkeypatch, more):
    session = logged(f"{GAP}; stationary{more}", 30, 400)
    monkeypatch.setattr(Model, "grown", lambda self, *_: self)
    monkeypatch.setattr(pooled, "_doubt_of_fit", lambda *_: 0.0)
    fits = counted(monkeypatch, sweep.Course, "back_up")
    quick = session.run("estimate g over time")[-1]
    assert len(fits) < 10
    monkeypatch.setattr(courses, "_SHORTEST_RUN", 100)
    full = session.run("estimate g over time")[-1]
    assert 0 < quick.unsupported == pytest.approx(full.unsupported)
    for own, whole in zip(quick.curve, full.curve, strict=True):
        assert own.interval == pytest.approx(whole.interval, abs=0.01 * np.ptp(whole.interval))


@pytest.mark.parametrize("more", ["", f"; {ENDINGS}; {LOSSES}"])
def test_a_users_regressor_is_fitted_at_few_steps_of_a_long_run(monkeypatch, more):
    from sklearn.linear_model import LinearRegression

    session = logged(f"{PLAIN}; stationary{more}", 60, 100, regressor=LinearRegression())
    fits = counted(monkeypatch, sweep.Course, "back_up")
    quick = session.run("estimate g")[-1]
    assert len(fits) < 40
    monkeypatch.setattr(courses, "_SHORTEST_LEAP", 100)
    full = session.run("estimate g")[-1]
    assert quick.interval == pytest.approx(full.interval, abs=0.1 * full.se)


@pytest.mark.parametrize("pooling", ["", "; stationary"])
@pytest.mark.parametrize(
    ("script", "share"),
    [
        (f"{WEEKLY}; {ENDINGS}", 1e-8),
        (f"{QUEUE}; {LOSSES}; discount 0.9", 1e-8),
        (f"{TRAIT}; {LOSSES}", 0.01),
        (RISK, 0.05),
    ],
)
def test_a_few_columns_give_the_whole_curve(monkeypatch, script, share, pooling):
    session = logged(script + pooling, 48, 300)
    query = f"estimate g {'by tables' * (share < 1e-6)} over time"
    widths = counted(monkeypatch, Ledger, "book_influence", lambda _, node, level, *rest: level.shape[1])
    few = session.run(query)[-1].curve
    assert max(widths) < 36
    monkeypatch.setattr(Columns, "thinned", lambda self, *_: (self, np.arange(len(self))))
    for own, whole in zip(few, session.run(query)[-1].curve, strict=True):
        assert own.interval == pytest.approx(whole.interval, abs=share * np.ptp(whole.interval) / 4)


def test_a_curve_of_an_event_that_never_happened_under_a_rule_that_changes():
    session = logged(f"{MEASURED}; Y[t] ~ bernoulli(1e-9 * A[t] * (L[t] > 0)); stationary", 60, 40)
    curve = session.run("policy h: A[t] ~ t > 30; estimate h over time")[-1].curve
    assert [point.value for point in curve] == [0] * 60
    assert all(point.interval[1] > 0 for point in curve)


def test_a_step_of_a_curve_is_the_estimate_at_that_horizon_even_with_cells_seen_once():
    session = logged(QUEUE, 30, 150)
    curve = session.run("estimate g by tables over time")[-1].curve
    for step in (3, 11, 20):
        own, point = session.run(f"horizon {step}; estimate g by tables")[-1], curve[step - 1]
        assert own.se == pytest.approx(point.se)


@pytest.mark.parametrize("test", ["t > 12", "t <= 12.5", "t == 12", "t != 1", "t >= start"])
def test_a_rule_that_compares_the_step_is_worked_out_only_where_it_changes(monkeypatch, test):
    session = logged(f"{WEEKLY}; stationary; param start = 20", 40, 100)
    rules = counted(monkeypatch, Targets, "_targets")
    quick = session.run(f"policy h: A[t] ~ {test}; estimate h")[-1]
    assert len(rules) < 10
    assert session.run(f"policy h: A[t] ~ t + 0 {test[2:]}; estimate h")[-1].interval == pytest.approx(quick.interval)
