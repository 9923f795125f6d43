"""Where episodes stop and why, with the answer written out for each layout of rows."""

import io

import numpy as np
import pandas as pd
import pytest
import statewise
from statewise.engine.estimation.nuisance.learners import Learners
from statewise.engine.estimation.study import Study
from statewise.engine.logs.followup import Followup

SAME_ROW = "L[t] -> A[t] -> Y[t], L[t+1]; reward Y[t]\n"
NEXT_ROW = "L[t] -> A[t] -> Y[t+1], L[t+1]; reward Y[t]\n"


def loaded(model, header, *episodes):
    """Episodes are written as rows with spaces between them."""
    rows = [f"{i},{t},{row}" for i, episode in enumerate(episodes, 1) for t, row in enumerate(episode.split())]
    session = statewise.Session()
    session.run(model)
    session.load(pd.read_csv(io.StringIO("\n".join([f"id,t,{header}", *rows]))))
    return session


def followed(*arguments):
    workspace = loaded(*arguments).workspace
    logs, endings = workspace.declared.logs, workspace.declared.endings
    followup = Followup(
        Study(workspace.template, endings, logs, Learners(), lambda *_: None, None).template, logs, endings
    )
    (block,) = followup.blocks(logs.names)
    return followup, block


def stops(*arguments):
    followup, block = followed(*arguments)
    kinds = np.select([block.is_over, block.seen < followup.horizon], ["terminal", "censored"], "")
    return list(zip(block.seen.tolist(), block.taken.tolist(), kinds.tolist(), strict=True))


@pytest.mark.parametrize(
    ("model", "rows", "horizon"),
    [
        (SAME_ROW, "0,1,0 0,1,0 0,1,0", 3),
        (SAME_ROW, "0,1,0 0,1,0 0,,", 2),
        (NEXT_ROW, "0,1,0 0,1,0 0,1,0", 2),
        (NEXT_ROW, "0,1, 0,1,0 0,,0", 2),
        (SAME_ROW + "horizon 2", "0,1,0 0,1,0 0,1,0", 2),
        ("L[t] -> A[t] -> Y; reward Y", "0,1, 0,1, 0,1,5", 3),
        ("L[t] -> A[t] -> Y[T+1]; reward Y[T+1]", "0,1, 0,1, 0,,5", 2),
    ],
)
def test_the_logs_set_the_horizon(model, rows, horizon):
    assert followed(model, "L,A,Y", rows)[0].horizon == horizon
    assert stops(model, "L,A,Y", rows) == [(horizon, horizon, "")]


def test_an_early_stop_needs_a_reason():
    logs = "L,A,Y", "0,1,0 0,1,0 0,1,0", "0,1,1", "0,1,0 0,1,0"
    with pytest.raises(statewise.Error, match=r"episode 2 stops after 1 of 3 .*terminal.*censored"):
        stops(SAME_ROW, *logs)
    with pytest.raises(statewise.Error, match="episode 3 stops after 2 of 3"):
        stops(SAME_ROW + "terminal Y[t] == 1", *logs)
    assert stops(SAME_ROW + "terminal at end", *logs) == [(3, 3, ""), (1, 1, "terminal"), (2, 2, "terminal")]
    both = "terminal Y[t] == 1; censored at end"
    assert stops(SAME_ROW + both, *logs) == [(3, 3, ""), (1, 1, "terminal"), (2, 2, "censored")]
    assert stops(NEXT_ROW + "censored at end", *logs) == [(2, 2, ""), (0, 1, "censored"), (1, 2, "censored")]


def test_rows_after_an_ending_are_ignored():
    logs = "L,A,Y", "ok,1,0 ok,1,0 ok,1,0", "ok,1,0 dead,0,0 dead,,", "dead,1,0"
    expected = [(3, 3, ""), (1, 1, "terminal"), (0, 0, "terminal")]
    assert stops(SAME_ROW + "terminal L[t] == 'dead'", *logs) == expected


def test_censoring_hides_the_outcome_on_its_row():
    model = f"{SAME_ROW} A[t] -> C[t]; terminal Y[t] == 1; censored C[t] == 1"
    logs = "L,A,C,Y", "0,1,0,0 0,1,0,0", "0,1,0,0 0,1,1,", "0,1,1,", "0,1,0,1"
    assert stops(model, *logs) == [(2, 2, ""), (1, 2, "censored"), (0, 1, "censored"), (1, 1, "terminal")]
    before_the_action = stops(model.replace("A[t] -> C[t]", "L[t] -> C[t]"), *logs)
    assert before_the_action[1:3] == [(1, 1, "censored"), (-1, 0, "censored")]


def test_censoring_on_the_next_row():
    model = NEXT_ROW + "A[t] -> C[t+1]; censored C[t] == 1"
    logs = "L,A,C,Y", "0,1,0, 0,1,0,0 0,,0,1", "0,1,0, ,,1,", "0,1,0, 0,1,0,0 ,,1,"
    assert stops(model, *logs) == [(2, 2, ""), (0, 1, "censored"), (1, 2, "censored")]


def test_a_competing_event_leaves_the_last_reward_unpaid():
    model = SAME_ROW + "A[t] -> D[t] -> Y[t]; terminal Y[t] == 1 or D[t] == 1"
    logs = "L,A,D,Y", "0,1,0,0 0,1,1,", "0,1,0,1", "0,1,0,0 0,1,0,0 0,1,0,0"
    assert stops(model, *logs) == [(2, 2, "terminal"), (1, 1, "terminal"), (3, 3, "")]
    assert loaded(model, *logs).run("estimate null")[-1].value == pytest.approx(1 / 3)


def test_blanks_that_matter():
    with pytest.raises(statewise.Error, match="`C` is blank in episode 1 at time 1"):
        stops(SAME_ROW + "A[t] -> C[t]; censored C[t] == 1", "L,A,C,Y", "0,1,0,0 0,1,,0 0,1,0,0")
    session = loaded(SAME_ROW + "terminal at end; policy g: A[t] ~ L[t] == 0", "L,A,Y", "0,1,0 ,1,0", "0,1,0")
    with pytest.raises(statewise.Error, match="`L` is blank in episode 1 at time 1"):
        session.run("estimate g")


def test_a_horizon_past_the_logs():
    with pytest.raises(statewise.Error, match="at most 1 decisions"):
        stops(SAME_ROW + "horizon 5", "L,A,Y", "0,1,0")
    assert stops(SAME_ROW + "horizon 5; stationary", "L,A,Y", "0,1,0") == [(1, 1, "censored")]


def test_an_event_that_the_graph_puts_before_the_first_decision_is_not_dropped():
    session = loaded(
        "L[t] -> A[t] -> L[t+1]; L[t] -> D[t]; reward D[t]; terminal D[t] == 1; start fresh",
        "L,A,D",
        "1,1,1",
        "0,1,0 1,0,1",
        "0,0,0 0,0,0",
        "1,0,0 0,1,0",
    )
    with pytest.raises(statewise.Error, match=r"would not count(.|\n)*add `A\[t\] -> D\[t\]`"):
        session.run("estimate null")
    assert session.run("A[t] -> D[t]; estimate null")[-1].value == 0.5


def test_one_column_may_tell_both_the_outcome_and_the_loss():
    frame = pd.DataFrame({"id": range(5), "t": 1, "A": 1, "status": ["ill", "well", "well", "well", "lost"]})
    session = statewise.Session()
    session.run("A[t] -> status[t]; reward status[t] == 'ill'; terminal status[t] == 'ill'; policy g: A[t] ~ 1")
    session.load(frame)
    with pytest.raises(statewise.Error, match="lost = status, status = status"):
        session.run("censored status[t] == 'lost'; estimate g")
    session.run("A[t] -> lost[t]; censored none; censored lost[t] == 'lost'")
    session.load(frame, columns={"lost": "status", "status": "status"})
    result = session.run("estimate g")[-1]
    assert result.value == pytest.approx(0.25)
    assert result.is_risk
