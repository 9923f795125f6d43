"""Whole weights are counts, unless the episodes that they would repeat hold continuous values."""

import numpy as np
import pandas as pd
import pytest
import statewise

MODEL = "L, W -> A -> Y; L, W -> Y; reward Y; policy on: A ~ 1"


def estimate(frame, script=MODEL, **options):
    session = statewise.Session()
    session.run(script)
    session.load(frame, **options)
    return session.run("estimate on")[0]


def people(size=600, digits=9):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(size, 2)).round(digits), columns=["L", "W"])
    frame["A"] = random.integers(2, size=size)
    return frame.assign(Y=random.binomial(1, 0.3 + 0.3 * frame.A), n=random.integers(200, 5000, size))


@pytest.mark.parametrize("digits", [9, 2])
def test_measurements_do_not_repeat_by_the_thousand(digits):
    frame = people(digits=digits)
    found, declared = estimate(frame, weight="n"), estimate(frame, sampling="n")
    assert found.interval == declared.interval
    assert "it was read as `sampling n`" in str(found)


def test_nor_in_logs_of_durations():
    frame = people().assign(days=np.arange(600) % 3 + 1)
    script = "L, W -> A -> Y[t]; L, W -> Y[t]; reward Y[t]; terminal Y[t] == 1; censored at end; policy on: A ~ 1"
    found, declared = (estimate(frame, script, duration="days", **{role: "n"}) for role in ("weight", "sampling"))
    assert found.interval == declared.interval
    assert "it was read as `sampling n`" in str(found)


def test_a_few_copies_stay_counts_and_each_estimate_says_so():
    frame = people().assign(n=2)
    found = estimate(frame, weight="n")
    assert found.episodes == 1200
    assert "too narrow without `sampling`" in str(found)


def test_so_do_the_sizes_of_groups_beside_their_means():
    frame = people(200).assign(
        L=np.arange(200) // 20, W=np.arange(200) // 2 % 10, A=np.arange(200) % 2, Y=people(200).L
    )
    found = estimate(frame, weight="n")
    assert found.episodes == frame.n.sum()
    assert "too narrow without `sampling`" in str(found)


def segments():
    """Each has a row for those who clicked, and one for those who did not."""
    return pd.concat([people(200).assign(Y=0), people(200).assign(Y=1)])


def common_value():
    frame = people().assign(n=1)
    frame.loc[0, ["L", "W", "n"]] = 0, 0, 5000
    return frame


def rounded():
    return people(20_000, digits=1).drop(columns="n").value_counts().rename("n").reset_index()


@pytest.mark.parametrize("table", [segments, common_value, rounded])
def test_true_counts_stay_counts(table):
    frame = table()
    found = estimate(frame, weight="n")
    assert found.episodes == frame.n.sum()
    assert not [note for note in found.notes if "repeat" in note]
