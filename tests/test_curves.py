"""Curves: a risk that never falls, the band, the logs' own time, the numbers at risk; and the test of subgroups."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statewise
from scipy import stats
from statewise.engine.estimation.inference.curves import band, never_falling
from statewise.engine.estimation.inference.estimate import Estimate
from studies import CENSORED

COHORT = "A[t] -> Y[t]; action A; reward Y[t]; terminal Y[t] == 1; censored at end; start fresh; policy on: A[t] ~ 1"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ask(script, frame, query, **options):
    session = statewise.Session()
    session.run(script)
    session.load(frame, **options)
    return session.run(query)[-1]


def test_the_projection_keeps_the_headline():
    curve = [Estimate(value, limits=(0, 1)) for value in (0.1, 0.3, 0.2, 0.5, 0.4)]
    assert [point.value for point in never_falling(curve)] == pytest.approx([0.1, 0.25, 0.25, 0.4, 0.4])


def test_a_risk_by_regression_never_falls():
    script = """
        L[t] ~ normal(0.8 * L[t-1] - 0.3 * A[t-1], 1); A[t] ~ bernoulli(logistic(L[t]))
        Y[t] ~ bernoulli(logistic(-4 + L[t] - A[t])); reward Y[t]; terminal Y[t] == 1; horizon 8; policy on: A[t] ~ 1
        simulate 200 episodes seed 1; estimate on; estimate on over time
    """
    *_, plain, result = statewise.Session().run(script)
    assert (np.diff([point.value for point in result.curve]) >= 0).all()
    assert result.value == pytest.approx(plain.value)


@pytest.mark.parametrize(("shared", "quantile"), [(0, stats.norm.ppf((1 + 0.95 ** (1 / 6)) / 2)), (1e3, 1.96)])
def test_the_band_is_sidaks_for_independent_steps_and_pointwise_for_equal_ones(shared, quantile):
    random = np.random.default_rng(0)
    noise = random.normal(size=(6, 20_000)) + shared * random.normal(size=20_000)
    curve = [Estimate(0.0, column) for column in noise]
    widths = [(high - low) / 2 / point.se for (low, high), point in zip(band(curve), curve, strict=True)]
    assert widths == pytest.approx([quantile] * 6, rel=0.02)


def test_numbers_at_risk_and_following_in_the_logs_own_time():
    courses = {"111/000": 10, "110/001": 7, "01/00": 5, "1/1": 3, "000/000": 2}
    rows = [
        {"id": course, "day": 30 * k, "A": int(a), "Y": int(y), "n": n}
        for course, n in courses.items()
        for k, (a, y) in enumerate(zip(*course.split("/"), strict=True))
    ]
    result = ask(COHORT, pd.DataFrame(rows), 'estimate on vs null over time to "risk.csv"', time="day", weight="n")
    assert [(p.time, p.at_risk, p.following) for p in result.curve] == [(30, 27, 20), (60, 24, 17), (90, 19, 10)]
    assert [point.following for point in result.arms[1].curve] == [27, 24, 19]
    assert all(p.band[0] <= p.interval[0] < p.interval[1] <= p.band[1] for p in result.curve)
    with Path("risk.csv").open() as file:
        line = next(csv.DictReader(file))
    assert (line["time"], line["following"], float(line["difference_band_low"])) == (
        "30.0",
        "20",
        result.curve[0].band[0],
    )
    svg = ask(COHORT, pd.DataFrame(rows), 'estimate on over time to "risk.svg"', time="day", weight="n").svg
    assert all(f"<!-- {text} -->" in svg for text in ("Days", "90", "At risk", "Following on", "17"))


def test_following_a_rule_that_remembers_natural_actions():
    rule = "policy grace: A[t] ~ if(t > 1 and natural(A[t-1]) == 0, 1, natural(A[t]))"
    script = f'{CENSORED}\n{rule}\nsimulate 1000 episodes seed 1 to "logs.csv"; estimate grace over time'
    curve = statewise.Session().run(script)[-1].curve
    logs = pd.read_csv("logs.csv")
    episode, step = logs.columns[:2]
    departs = (logs.A == 0) & (logs.groupby(episode).A.shift() == 0)
    following = logs[logs.A.notna() & ~departs.groupby(logs[episode]).cummax()]
    assert [point.following for point in curve] == following.groupby(step).size().tolist()


def test_heterogeneity_is_welchs_test():
    random = np.random.default_rng(1)
    groups = [
        random.permutation(np.linspace(-spread, spread, n)) + mean for n, mean, spread in ((20, 0, 1), (45, 0.8, 3))
    ]
    frame = pd.DataFrame({"G": np.repeat([0, 1], [20, 45]), "A": 0, "Y": np.concatenate(groups)})
    result = ask("G -> Y; A -> Y; reward Y", frame, "estimate null for each G")
    assert result.heterogeneity == pytest.approx(stats.ttest_ind(*groups, equal_var=False).pvalue)
    assert "no difference between the subgroups: p = 0.0" in statewise.render(result)


def test_subgroups_that_share_clusters_are_paired():
    random = np.random.default_rng(2)
    outcomes = random.normal(0, 5, 30) + random.normal([[0], [0.5]], 1, (2, 30))
    frame = pd.DataFrame({"G": np.repeat([0, 1], 30), "site": np.tile(np.arange(30), 2), "A": 0, "Y": outcomes.ravel()})
    result = ask("G -> Y; A -> Y; reward Y", frame, "estimate null for each G", cluster="site")
    assert result.heterogeneity == pytest.approx(stats.ttest_rel(*outcomes).pvalue, rel=0.01)
