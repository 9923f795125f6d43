"""`missing`, against exact populations whose blanks depend on the action, the outcome and earlier visits."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statewise
from endless import Law, Process


def _suits(process):
    return process.horizon == 2 and not (process.is_running or process.has_latent or process.actions[1:])


SEEDS = [seed for seed in range(2000, 2000 + int(os.environ.get("ENDLESS_SEEDS", 80))) if _suits(Process(seed))]
POINT = "L -> A -> Y; L -> Y; action A; reward Y; policy on: A ~ 1; policy off: A ~ 0"


def ask(script, frame, query, **options):
    session = statewise.Session()
    session.run(script)
    session.load(frame, **options)
    return session.run(query)[-1]


def blanked(logs, name, time, chance):
    """Each episode with a row at this time is split in two, and one has a blank there."""
    rows = logs[logs.time == time]
    chances = logs.id.map(pd.Series(np.asarray(chance(rows)), rows.id)).fillna(0)
    gapped = logs.assign(id=2 * logs.id + 1, n=np.ceil(logs.n * chances))[chances > 0].astype({name: float})
    gapped.loc[(gapped.time == time) | (name == "Z"), name] = np.nan
    return pd.concat([logs.assign(id=2 * logs.id, n=np.ceil(logs.n * (1 - chances))), gapped], ignore_index=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_blanks_at_random_leave_the_truth(seed):
    process = Process(seed)
    process.subgroup = None
    logs = process.logs().reset_index(drop=True)
    names = ["Z", "L"] + ["Y"] * (not (process.is_terminal or process.is_censored))
    seen = "L" if "Y" in names else "Y"
    logs = blanked(logs, "Z", 1, lambda rows: 0.1 + 0.2 * rows.A + 0.3 * (rows.Y == 1) * (seen == "Y"))
    for time in (1, 2):
        before = logs[logs.time == time - 1].set_index("id").L
        logs = blanked(
            logs, "L", time, lambda rows, before=before: 0.1 + 0.3 * rows.A + 0.3 * (rows.id.map(before) == 1)
        )
        if "Y" in names:
            logs = blanked(logs, "Y", time, lambda rows: 0.1 + 0.2 * rows.A + 0.4 * (rows.L == 1))
    script = f"{process.script}\nmissing {', '.join(names)} at random"
    result = ask(script, logs, f"{process.query} over time by tables", weight="n")
    assert [point.value for point in result.curve] == pytest.approx(process.truth(), abs=1e-6), process.script


def point_population(blank):
    """The effect is 0.1 + 0.3 * 0.4."""
    law = Law()
    law.draw("L", 0.4)
    law.draw("A", 0.2 + 0.6 * law["L"])
    law.draw("Y", 0.1 + 0.4 * law["L"] + law["A"] * (0.1 + 0.3 * law["L"]))
    law.draw("blank", blank(law))
    frame = pd.DataFrame(law.columns).assign(n=np.round(1e8 * law.chances))
    return frame.assign(L=frame.L.where(frame.blank == 0)).drop(columns="blank")


def test_a_baseline_blank_may_depend_on_the_action_and_the_outcome():
    frame = point_population(lambda law: 0.1 + 0.6 * law["A"] * law["Y"])
    assert ask(POINT, frame.dropna(), "estimate on vs off", weight="n").value < 0.1
    with pytest.raises(statewise.Error, match=r"missing L at random`, or `missing L unseen"):
        ask(POINT, frame, "estimate on vs off", weight="n")
    script = f"{POINT}; missing L at random"
    assert ask(script, frame, "estimate on vs off", weight="n").value == pytest.approx(0.22)
    treated = ask(script, frame, "estimate on vs off among A == 1", weight="n")
    assert treated.value == pytest.approx(0.1 + 0.3 * 0.32 / 0.44)
    assert ask(script, frame, "show balance on", weight="n").largest_after == 0


def test_blanks_widen_the_interval():
    whole, gapped = (point_population(lambda _, share=share: share) for share in (0, 0.5))
    errors = [
        ask(f"{POINT}; missing L at random", each, "estimate on vs off", weight="n").se for each in (whole, gapped)
    ]
    assert 1.2 < errors[1] / errors[0] <= np.sqrt(2) + 1e-6


def test_measurements_and_outcomes_by_regression():
    random = np.random.default_rng(0)
    x = random.normal(size=6000)
    a = random.random(6000) < 1 / (1 + np.exp(-x))
    y = x + a * (1 + x) + random.normal(size=6000)
    frame = pd.DataFrame({"L": x, "A": a * 1, "Y": y})
    gapped = frame.assign(L=frame.L.mask(random.random(6000) < 0.7 / (1 + np.exp(2 - a * y))))
    assert ask(POINT, gapped.dropna(), "estimate on vs off").value < 0.8
    assert ask(f"{POINT}; missing L at random", gapped, "estimate on vs off").value == pytest.approx(1, abs=0.1)
    gapped = frame.assign(Y=frame.Y.mask(random.random(6000) < 0.7 / (1 + np.exp(-2 * x))))
    assert ask(f"{POINT}; missing Y at random", gapped, "estimate null").value == pytest.approx(y.mean(), abs=0.06)


def test_one_visit_may_leave_several_variables_blank():
    frame = point_population(lambda law: 0.1 + 0.6 * law["A"] * law["Y"]).assign(M=lambda rows: 1 - rows.L)
    for script in ("M, L -> A, Y; missing L, M at random", "M, L -> W; missing L at random"):
        assert ask(f"{script}; {POINT}", frame.assign(W=0), "estimate on vs off", weight="n").value == pytest.approx(
            0.22
        )


def unseen_population(policy):
    """Whoever decides reads the last L that was seen. It is blank more often when it is 1."""
    law = Law()
    for t in (1, 2):
        law.draw(("L", t), 0.2 + 0.6 * law["L", t - 1] - 0.15 * law["A", t - 1])
        law.draw(("blank", t), 0.1 + 0.5 * law["L", t])
        habit = np.where(law["blank", t], 0.6, 0.2 + 0.6 * law["L", t])
        law.draw(("A", t), habit if policy is None else policy * np.ones(len(habit)))
        law.draw(("Y", t), 0.1 + 0.6 * law["L", t] + 0.2 * law["A", t])
    return law


@pytest.mark.parametrize("values", [{0: 0, 1: 1}, {0: "low", 1: "high"}])
def test_what_was_unseen_is_a_value_and_a_hidden_cause(values):
    law, treated = unseen_population(None), unseen_population(1)
    logs = pd.concat(
        pd.DataFrame({name: law[name, t] for name in "LAY"})
        .assign(
            L=lambda rows, t=t: rows.L.map(values).mask(law["blank", t] == 1), time=t, n=np.round(1e12 * law.chances)
        )
        .reset_index(names="id")
        for t in (1, 2)
    )
    script = "L[t] -> A[t] -> Y[t], L[t+1]; L[t] -> Y[t], L[t+1]; reward Y[t]; start fresh; policy on: A[t] ~ 1"
    result = ask(f"{script}; missing L unseen", logs, "estimate on", weight="n")
    assert result.value == pytest.approx(treated.chances @ (treated["Y", 1] + treated["Y", 2]))


@pytest.mark.parametrize(
    ("script", "query", "words"),
    [
        ("missing L unseen; policy g: A ~ L", "estimate g", "cannot say what to do"),
        ("missing L at random", "estimate on for each L", "cannot choose a subgroup"),
        ("missing W at random", "estimate on", "W"),
    ],
)
def test_refusals(script, query, words):
    with pytest.raises(statewise.Error, match=words):
        ask(f"{POINT}; {script}", point_population(lambda _: 0.2), query, weight="n")


def test_nobody_stands_in_where_it_is_always_blank():
    frame = point_population(lambda law: 1.0 * law["A"] * law["Y"])
    with pytest.raises(statewise.Error, match="almost always blank"):
        ask(f"{POINT}; missing L at random", frame, "estimate on", weight="n")


def test_it_belongs_to_the_model(tmp_path):
    model = statewise.Model().edge(["L", "unseen"], "Y").missing("L", "at random").missing("unseen", "unseen")
    model.save(tmp_path / "model.cg")
    session = statewise.Session()
    session.run(Path(tmp_path / "model.cg").read_text())
    assert session.workspace.model.missing == {"L": "at random", "unseen": "unseen"}


def test_bounds_and_learning_see_the_same_population():
    whole, gapped = (point_population(lambda law, s=share: s * (1 + law["A"] * law["Y"])) for share in (0, 0.3))
    script = f"{POINT}; missing L at random"
    bounds = [ask(script, each, "estimate on confounding 2", weight="n").bounds for each in (whole, gapped)]
    assert bounds[1] == pytest.approx(bounds[0])
    assert ask(script, gapped, "learn h", weight="n").value == pytest.approx(0.48, abs=1e-3)


def test_the_error_is_that_of_the_delta_method():
    """With blank outcomes, the effect is a weighted difference of the means of those that are logged."""
    frame = point_population(lambda _: 0)
    frame = pd.concat([frame.assign(n=frame.n * 0.5), frame.assign(n=frame.n * 0.5, Y=np.nan)]).round({"n": 0})
    chances = np.array([[0.1, 0.2], [0.5, 0.9]])
    cells = np.array([[0.6], [0.4]]) * np.array([[0.8, 0.2], [0.2, 0.8]]) * 0.5
    variance = (np.array([[0.6], [0.4]]) ** 2 * chances * (1 - chances) / cells).sum() + 0.24 * 0.3**2
    result = ask(f"{POINT}; missing Y at random", frame, "estimate on vs off", weight="n")
    assert result.se == pytest.approx(np.sqrt(variance / 1e8), rel=1e-3)


def unseen_logs(seed, is_continuous, forgotten=0.0):
    """L acts on Y where it is blank too, and whoever decides has a habit for blanks."""
    random, rows = np.random.default_rng(seed), []
    value, last_action = np.zeros(1500), np.zeros(1500)
    for time in (1, 2, 3):
        value = 0.8 * value + random.normal(size=1500)
        value = value if is_continuous else 1.0 * (value > 0.4)
        is_blank = random.random(1500) < np.where(value > 0, 0.5, 0.2)
        action = 1 * (random.random(1500) < np.where(is_blank, 0.9, np.where(value > 0, 0.6, 0.2)))
        outcome = random.normal(2 * value + action + forgotten * last_action)
        seen = np.where(is_blank, np.nan, value)
        rows.append(pd.DataFrame({"id": range(1500), "time": time, "L": seen, "A": action, "Y": outcome}))
        last_action = action
    return pd.concat(rows)


@pytest.mark.parametrize("is_continuous", [False, True])
def test_a_test_takes_an_unseen_blank_for_a_value_and_a_hidden_cause(is_continuous):
    script = "L[t] -> A[t] -> Y[t]; L[t] -> Y[t], L[t+1]; reward Y[t]; start fresh; missing L unseen"
    kept = ask(script, unseen_logs(0, is_continuous), "test graph")
    assert kept.tests
    assert not kept.rejected
    assert "a value of its own" in str(kept)
    assert ask(script, unseen_logs(0, is_continuous, forgotten=0.8), "test graph").rejected
    # The true value lasts, so a state that holds only what was last seen does forget.
    assert ask(script, unseen_logs(0, is_continuous=True), "test S[t] = <L[t]>").rejected
    assert not ask(script, unseen_logs(0, is_continuous), "test S[t] = <L[1..t], A[1..t-1], Y[1..t-1]>").rejected
