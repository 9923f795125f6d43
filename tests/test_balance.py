"""`show balance`, against differences and weights that are worked out by hand."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statewise
from studies import CENSORED, CONTINUOUS, DISCRETE

POINT = "L -> A -> Y; L -> Y; action A; reward Y; policy on: A ~ 1; policy off: A ~ 0"
ROWS = pd.DataFrame({"L": [0, 0, 1, 1], "A": [0, 1, 0, 1], "Y": [1, 2, 3, 7], "n": [80, 20, 25, 75]})


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(frame, script=POINT):
    session = statewise.Session()
    session.run(script)
    session.load(frame, weight="n")
    return session


def test_a_point_treatment_has_the_textbook_differences_and_weights():
    (result,) = loaded(ROWS).run("show balance on vs off")
    assert [(row.policy, row.step, row.member, row.after) for row in result.rows] == [
        ("on", 1, "L", 0),
        ("off", 1, "L", 0),
    ]
    assert [row.before for row in result.rows] == pytest.approx([(75 / 95 - 0.5) / 0.5, (25 / 105 - 0.5) / 0.5])
    weights = pd.DataFrame(result.weights()).sort_values("episode")
    assert weights[weights.policy == "on"].weight.tolist() == pytest.approx([0, 1 / 0.2, 0, 1 / 0.75])
    assert json.loads(json.dumps(result.to_dict()))["largest_after"] == 0


def test_a_group_that_is_never_treated_stays_out_of_balance():
    (result,) = loaded(pd.concat([ROWS, pd.DataFrame({"L": [2], "A": 0, "Y": 9, "n": 100})])).run("show balance on")
    assert result.rows[0].after == pytest.approx((0.5 - 1) / np.sqrt(2 / 3))


def test_text_is_balanced_value_by_value():
    frame = pd.concat([ROWS, ROWS[:2].assign(L=2)]).assign(L=lambda rows: rows.L.map({0: "a", 1: "b", 2: "c"}))
    (result,) = loaded(frame).run("show balance on")
    assert [row.member for row in result.rows] == ["L == 'a'", "L == 'b'", "L == 'c'"]
    assert result.rows[1].before == pytest.approx((75 / 115 - 1 / 3) / np.sqrt(2 / 9))
    (coded,) = loaded(frame.assign(L=frame.L.map(ord))).run("categorical L; show balance on")
    assert (coded.rows[1].member, coded.rows[1].before) == ("L == 98", result.rows[1].before)


@pytest.mark.parametrize("model", [DISCRETE, DISCRETE + "stationary", CENSORED])
def test_the_weights_of_the_rows_give_the_estimate(model):
    script = model + '\nsimulate 2000 episodes seed 1 to "logs.csv"; load "logs.csv"; estimate g; show balance g'
    *_, estimate, balance = statewise.Session().run(script)
    logs = pd.read_csv("logs.csv")
    rows = pd.DataFrame(balance.weights()).merge(logs, left_on=["episode", "step"], right_on=list(logs.columns[:2]))
    assert (rows.weight * rows.Y).sum() / 2000 == pytest.approx(estimate.value)
    assert balance.largest_before > 0.03
    assert balance.largest_after < 1e-9


def test_regression_weights_balance_measurements():
    *_, result = statewise.Session().run(
        CONTINUOUS + "policy on: A[t] ~ 1; simulate 2000 episodes seed 1; show balance on"
    )
    assert {(row.step, row.member) for row in result.rows} == {(k, m) for k in (1, 2, 3) for m in ("Age", "L[t]")}
    assert result.largest_after < 0.1 < result.largest_before


def test_files_and_python():
    model = statewise.Model(loaded(ROWS))
    assert "Before weighting" in model.show_balance(["on", "off"], path="balance.svg").svg
    model.show_balance("on", path="balance.csv")
    assert Path("balance.csv").read_text().splitlines()[0] == "policy,step,member,before,after"


@pytest.mark.parametrize(("query", "words"), [("null", "nothing is weighted"), ("on over time", "does not bear")])
def test_refusals(query, words):
    with pytest.raises(statewise.Error, match=words):
        loaded(ROWS).run(f"show balance {query}")


def test_a_long_table_is_cut_to_the_worst_steps():
    *_, result = statewise.Session().run(CENSORED + "simulate 2000 episodes seed 1; show balance g limit 2")
    worst = max(result.rows, key=lambda row: abs(row.before))
    assert len(result.rows) == 4
    assert [line.split()[1] for line in statewise.render(result).splitlines() if line.startswith("  L[t]")] == [
        str(worst.step)
    ]
