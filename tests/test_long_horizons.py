"""The short cuts of a long horizon give what stepping through all rows and all columns does."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statewise
from statewise.engine.estimation import sweep
from statewise.engine.estimation.backups import courses, leaping, pooled, pooled_tables, sums
from statewise.engine.estimation.bounds import losses, merged_tails
from statewise.engine.estimation.columns import Columns
from statewise.engine.estimation.ledger import Ledger
from statewise.engine.estimation.nuisance.regression.model import Model
from statewise.engine.estimation.targets.targets import Targets
from statewise.engine.planning import settling
from statewise.engine.planning.menus import MeanMenus
from statewise.engine.planning.policy_tree import PolicyTree

MEASURED = """L[t] ~ normal(0.5 * L[t-1] + 0.5 * A[t-1], 1); A[t] ~ bernoulli(logistic(0.5 * L[t]))
    policy g: A[t] ~ L[t] > 0"""
PLAIN = f"{MEASURED}; Y[t] ~ normal(abs(L[t]) + A[t], 1)"
TRAIT = f"{MEASURED}; B ~ normal(0, 1); Y[t] ~ normal(L[t] + A[t] * exp(B / 2), 1)"
SLOW = """L[t] ~ normal(0.97 * L[t-1] + 0.1 * A[t-1] - 0.05, 0.3); A[t] ~ bernoulli(logistic(0.3 * L[t]))
    Y[t] ~ normal(abs(L[t]) + A[t], 1); policy g: A[t] ~ L[t] < 0"""
RISK = f"{MEASURED}; Y[t] ~ bernoulli(logistic(L[t] - A[t] - 4)); terminal Y[t] == 1"
LOSSES = "C[t] ~ bernoulli(0.005 + 0.01 * (L[t] > 0)); censored C[t] == 1"
ENDINGS = "D[t] ~ bernoulli(0.01 + 0.01 * A[t]); terminal D[t] == 1"
WEEKLY = """W[t] ~ if(W[t-1] == 6, 0, W[t-1] + 1); L[t] ~ bernoulli(0.2 + 0.1 * W[t] + 0.1 * A[t-1])
    A[t] ~ bernoulli(0.3 + 0.4 * L[t]); Y[t] ~ normal(W[t] * L[t] + A[t], 1 + W[t]); policy g: A[t] ~ L[t]"""
QUEUE = """U[t] ~ bernoulli(0.4 + 0.2 * A[t-1]); L[t] ~ max(0, min(6, L[t-1] + 2 * U[t] - 1)); A[t] ~ bernoulli(0.5)
    Y[t] ~ normal(L[t] - A[t], 1); policy g: A[t] ~ L[t] < 4"""
COUNTS = """L[t] ~ binomial(3, 0.2 + 0.1 * L[t-1] + 0.2 * A[t-1]); A[t] ~ bernoulli(0.3 + 0.1 * L[t])
    B ~ bernoulli(0.5); Y[t] ~ poisson(1 + L[t] * A[t] + 3 * B); policy g: A[t] ~ L[t] < 2"""
CLOCK = """W[t] ~ if(W[t-1] == 39, 0, W[t-1] + 1); L[t] ~ bernoulli(0.1 + 0.1 * A[t-1]); A[t] ~ bernoulli(0.7)
    Y[t] ~ normal(sqrt(W[t]) * (1 + L[t] + A[t]), 1)"""
STAGES = """U[t] ~ bernoulli(0.4 + 0.2 * A[t-1]); latent U; L[t] ~ min(6, L[t-1] + U[t]); A[t] ~ bernoulli(0.5)
    Y[t] ~ bernoulli(0.2 * (L[t] == 6)); terminal Y[t] == 1"""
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
    monkeypatch.setattr(losses, "_FEWEST_MERGED", np.inf)
    session = logged(f"{script}; stationary", 80, 70)
    fits = counted(monkeypatch, sweep.Course, "back_up")
    quick = session.run("estimate g confounding 2")[-1]
    assert len(fits) < 80
    monkeypatch.setattr(courses, "_SHORTEST_LEAP", 100)
    full = session.run("estimate g confounding 2")[-1]
    margin = (np.ptp(full.interval) - np.ptp(full.bounds)) / 2
    assert [*quick.bounds, *quick.interval] == pytest.approx([*full.bounds, *full.interval], abs=0.05 * margin)


@pytest.mark.parametrize("script", [TRAIT, SLOW])
def test_with_the_same_terms_leaps_are_all_but_exact_where_states_last(monkeypatch, script):
    session = logged(f"{script}; stationary", 80, 70)
    monkeypatch.setattr(Model, "grown", lambda self, *_: self)
    quick = session.run("estimate g confounding 2")[-1]
    monkeypatch.setattr(courses, "_SHORTEST_LEAP", 100)
    full = session.run("estimate g confounding 2")[-1]
    assert quick.bounds == pytest.approx(full.bounds, abs=0.01 * (full.bounds[0] - full.interval[0]))


def test_what_a_regression_misses_of_a_lasting_trait_is_not_taken_for_spread():
    """The trait is no part of the noise, so it adds the same to both bounds, and nothing to their width."""
    widths = []
    for trait in ("0 * B", "3 * abs(abs(B) - 1)"):
        script = f"{MEASURED}; B ~ normal(0, 1); Y[t] ~ normal(L[t] + A[t] + {trait}, 1); stationary"
        widths.append(np.ptp(logged(script, 80, 70).run("estimate g confounding 2")[-1].bounds))
    assert widths[1] == pytest.approx(widths[0], rel=0.02)


def from_frame(frame, script, query, **options):
    session = statewise.Session()
    session.run(script)
    session.load(frame, **options)
    return session.run(query)[-1]


def assert_merging_changes_nothing(monkeypatch, ask):
    monkeypatch.setattr(courses, "_SHORTEST_LEAP", np.inf)
    monkeypatch.setattr(losses, "_LEAST_MERGING", 1)
    monkeypatch.setattr(merged_tails, "_SORTED", 0)
    monkeypatch.setattr(losses, "_FEWEST_MERGED", np.inf)
    full = ask()
    monkeypatch.setattr(losses, "_FEWEST_MERGED", 1)
    steps = counted(monkeypatch, Ledger, "book_hinges")
    quick = ask()
    assert len(steps) > 10
    assert [*quick.bounds, *quick.interval] == pytest.approx([*full.bounds, *full.interval], rel=1e-8)


@pytest.mark.parametrize(
    ("script", "query"),
    [
        (QUEUE, "g confounding 2"),
        (f"{WEEKLY}; discount 0.9", "g vs null confounding 1.3"),
        (QUEUE, "g confounding 1000"),
        (QUEUE, "g confounding any"),
        (COUNTS, "g confounding 3"),
        (f"{COUNTS}; policy h: A[t] ~ if(L[t] > 1, natural(A[t]), 1)", "h confounding 2"),
        (f"{COUNTS}; policy h: A[t] ~ bernoulli(1 / t)", "h confounding 2"),
        (f"{COUNTS}; policy h: A[t] ~ if(L[t] == 3 and t == 9, 2, 1)", "h confounding 1"),
    ],
)
def test_merged_rows_give_the_bounds_and_the_interval_that_all_rows_do(monkeypatch, script, query):
    session = logged(f"{script}; stationary", 20, 150)
    assert_merging_changes_nothing(monkeypatch, lambda: session.run(f"estimate {query} by tables")[-1])


def test_the_worst_case_of_a_table_is_not_sought_again_once_its_values_have_settled(monkeypatch):
    session = logged(f"{COUNTS}; stationary", 100, 50)
    searches = counted(monkeypatch, merged_tails.MergedTails, "_worked_out")
    assert_merging_changes_nothing(monkeypatch, lambda: session.run("estimate g confounding 2")[-1])
    assert len(searches) < 100


@pytest.mark.parametrize("reward", ["Y[t]", "Y[t+1]"])
def test_merged_rows_with_weights_and_logs_that_are_shorter_than_the_horizon(monkeypatch, reward):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.repeat(np.arange(100), 12), "time": np.tile(np.arange(12), 100)})
    frame = frame.assign(L=random.integers(3, size=1200), A=random.integers(2, size=1200), w=1 + frame.id % 3)
    frame["Y"] = random.exponential(1 + frame.L)
    script = f"""L[t] -> A[t]; L[t], A[t] -> L[t+1], {reward}; action A; reward {reward}; stationary; start running
        horizon 30; policy g: A[t] ~ L[t] > 0"""
    ask = partial(from_frame, frame, script, "estimate g confounding 2", weight="w")
    assert_merging_changes_nothing(monkeypatch, ask)


def test_fits_that_would_crowd_the_memory_are_left_out(monkeypatch):
    monkeypatch.setattr(losses, "_FEWEST_MERGED", np.inf)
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


@pytest.mark.parametrize(
    ("script", "rule"),
    [
        (f"{WEEKLY}; {ENDINGS}", "L[t]"),
        (f"{WEEKLY}; {LOSSES}; discount 0.9", "L[t]"),
        (QUEUE, "L[t] < 4"),
        (f"{COUNTS}; {ENDINGS}; {LOSSES}", "if(L[t] < 2, 1, natural(A[t]))"),
        (COUNTS, "if(t > 20, 1, L[t] < 2)"),
        (CLOCK, "1"),
        (STAGES, "1"),
        (f"{CLOCK}; {ENDINGS}", "bernoulli(0.7)"),
    ],
)
@pytest.mark.parametrize("more", ["", "over time"])
def test_a_pooled_table_gives_from_sums_what_its_steps_do(monkeypatch, script, rule, more):
    session = logged(f"{script}; stationary; policy h: A[t] ~ {rule}", 60, 25)
    monkeypatch.setattr(sums, "_FIRST_PAIRS", 2)
    runs = counted(monkeypatch, pooled_tables.TableRun, "across")
    quick = session.run(f"estimate h by tables {more}")[-1]
    assert runs
    monkeypatch.setattr(courses, "_SHORTEST_RUN", 100)
    full = session.run(f"estimate h by tables {more}")[-1]
    assert (quick.unsupported, quick.effective_episodes) == pytest.approx((full.unsupported, full.effective_episodes))
    for own, whole in zip(quick.curve or [quick], full.curve or [full], strict=True):
        assert own.interval == pytest.approx(whole.interval, rel=1e-8, abs=1e-10)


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


@pytest.mark.parametrize("script", [PLAIN, f"{PLAIN}; {LOSSES}", WEEKLY])
def test_a_python_policy_that_changes_once_is_taken_in_two_runs(monkeypatch, script):
    session = logged(f"{script}; stationary", 60, 60)
    session.define_policy("mine", lambda frame, t: ((frame["L"] > 0) | (t > 30)) * 1, reads=["L"])
    fits = counted(monkeypatch, sweep.Course, "back_up")
    own = session.run("estimate mine")[-1]
    assert len(fits) < 5
    written = session.run("policy h: A[t] ~ L[t] > 0 or t > 30; estimate h")[-1]
    assert own.interval == pytest.approx(written.interval)


def test_a_rule_that_never_changes_is_still_held_to_an_allow_that_does():
    session = logged(f"{WEEKLY}; stationary", 20, 60)
    session.define_policy("mine", lambda frame, t: 1, reads=["L"])
    with pytest.raises(statewise.Error, match="breaks `allow` at decision 12"):
        session.run("allow A[t] == 0 or t != 12; estimate mine")


def test_a_rule_that_has_settled_serves_all_earlier_steps(monkeypatch):
    session = logged(f"{MEASURED}; Y[t] ~ normal(L[t] - A[t] * (1 + L[t]), 1); stationary", 80, 150)
    menus, trees = counted(monkeypatch, MeanMenus, "menu"), counted(monkeypatch, PolicyTree, "rule")
    value = session.run("learn h; value h")[-1].value
    assert len(trees) < len(menus) < 40
    monkeypatch.setattr(settling, "_NEGLIGIBLE", 0)
    assert value == pytest.approx(session.run("learn h; value h")[-1].value, rel=0.01)


def test_an_investment_that_pays_slowly_is_not_taken_for_settled():
    """It costs 1, and adds 0.04 to every later step. So it pays only while more than 25 steps are left."""
    script = "L[t] ~ normal(L[t-1] + 0.04 * A[t-1], 0.01); A[t] ~ bernoulli(0.5); Y[t] ~ normal(L[t] - A[t], 0.1)"
    policy = logged(f"{script}; stationary", 60, 150).run("learn h")[-1].decide
    assert [policy(pd.DataFrame({"L": [0.02 * t]}), t=t)[0] for t in (5, 25, 45, 58)] == [1, 1, 0, 0]


def test_a_gain_that_comes_late_is_not_taken_for_settled():
    """An order costs 1, and pays 2 three steps later. So the last three steps have the same menu."""
    script = """L[t] ~ normal(A[t-1], 0.01); M[t] ~ normal(L[t-1], 0.01); N[t] ~ normal(M[t-1], 0.01)
        A[t] ~ bernoulli(0.5); Y[t] ~ normal(2 * N[t] - A[t], 0.01); stationary"""
    assert logged(script, 12, 300).run("learn h; value h")[-1].value == pytest.approx(9, abs=0.1)
