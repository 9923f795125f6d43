"""Endings that add up, and outcomes on the rows of lost episodes, against populations that are written out whole."""

from itertools import product

import pandas as pd
import pytest
import statewise

SURVIVAL = "L -> A[t], Y[t], C[t]; A[t] -> Y[t], C[t]; reward Y[t]; terminal Y[t] == 1; censored C[t] == 1\n"
TREATED = "start fresh; policy g: A[t] ~ 1\n"
HORIZON = 3


def population(outcomes):
    """Every history with its chance. `outcomes(L, A)` lists each row's cells, its chance, and if it is the last."""
    rows = []

    def grow(level, history, chance):
        for action in (0, 1):
            taken = 0.3 + 0.4 * level if action else 0.7 - 0.4 * level
            for cells, share, stops in outcomes(level, action):
                longer = [*history, {"L": level, "A": action, "t": len(history) + 1, **cells}]
                if stops or len(longer) == HORIZON:
                    episode = len(rows)
                    rows.extend({"id": episode, "n": chance * taken * share, **row} for row in longer)
                else:
                    grow(level, longer, chance * taken * share)

    for level in (0, 1):
        grow(level, [], 0.5e9)
    frame = pd.DataFrame(rows)
    return frame[frame.n > 0].assign(n=frame.n.round())


def estimate(model, frame):
    session = statewise.Session()
    session.run(model + TREATED)
    session.load(frame, weight="n")
    return session.run("estimate g")[-1].value


def hazard(level, action):
    return 0.1 + 0.3 * level + 0.1 * action


RISK = sum(1 - (1 - hazard(level, 1)) ** HORIZON for level in (0, 1)) / 2


def survival(before, after, filler=None, spares_the_dead=True):
    def outcomes(level, action):
        early, late, event = before * (1 + level), after * (1 + action), hazard(level, action)
        yield {"C": 1, "Y": filler}, early, True
        for died, lost in product((0, 1), repeat=2):
            loss = 0 if died and spares_the_dead else late
            share = (1 - early) * (event if died else 1 - event) * (loss if lost else 1 - loss)
            yield {"C": lost, "Y": died}, share, died or lost

    return population(outcomes)


@pytest.mark.parametrize(
    ("edge", "logs"),
    [
        ("", {"before": 0.2, "after": 0}),
        ("", {"before": 0.2, "after": 0.2}),
        ("", {"before": 0, "after": 0.2, "spares_the_dead": False}),
        ("", {"before": 0.1, "after": 0.2, "spares_the_dead": False}),
        ("Y[t] -> C[t];", {"before": 0, "after": 0.2}),
        ("C[t] -> Y[t];", {"before": 0.2, "after": 0, "filler": 0}),
    ],
)
def test_a_blank_outcome_was_hidden_and_a_logged_one_counts(edge, logs):
    assert estimate(SURVIVAL + edge, survival(**logs)) == pytest.approx(RISK, abs=1e-6)


@pytest.mark.parametrize("logs", [{"before": 0, "after": 0.2}, {"before": 0.2, "after": 0, "filler": 0}])
def test_zeros_on_every_lost_row_may_be_fillers(logs):
    frame = survival(**logs)
    carried_forward = frame[(frame.Y == 1) & (frame.t == 1)].assign(t=2, C=1)
    with pytest.raises(statewise.Error, match=r"Y\[t\] -> C\[t\](.|\n)*C\[t\] -> Y\[t\]"):
        estimate(SURVIVAL, pd.concat([frame, carried_forward]))


def test_one_category_on_every_lost_row_may_be_a_filler():
    frame = survival(before=0.2, after=0, filler=0)
    model = SURVIVAL.replace("Y[t] == 1", "Y[t] == 'yes'").replace("reward Y[t]", "reward Y[t] == 'yes'")
    with pytest.raises(statewise.Error, match="filler"):
        estimate(model, frame.assign(Y=frame.Y.map({0: "no", 1: "yes"})))


@pytest.mark.parametrize("hides_death", [False, True])
def test_a_reward_and_a_death_are_each_read_by_their_own_blanks(hides_death):
    def outcomes(level, action):
        for score, died, fate in product((1, 3), (0, 1), ("stays", "before", "after")):
            share = (0.2 + 0.5 * level if score == 3 else 0.8 - 0.5 * level) * (0.25 if died else 0.75)
            if died and not hides_death:
                share *= fate == "stays"
            else:
                share *= {"stays": 0.7 - 0.2 * action, "before": 0.1 + 0.2 * action, "after": 0.2}[fate]
            lost = fate != "stays"
            cells = {
                "C": int(lost),
                "Y": None if fate == "before" else score,
                "D": None if lost and hides_death else died,
            }
            yield cells, share, died or lost

    model = "L -> A[t], Y[t]; A[t] -> Y[t], D[t], C[t]; reward Y[t]; terminal D[t] == 1; censored C[t] == 1\n"
    assert estimate(model, population(outcomes)) == pytest.approx(1.9 * (1 + 0.75 + 0.75**2), abs=1e-6)


@pytest.mark.parametrize(
    ("edge", "endings"), [("", "censored E[t] == 1"), ("", "censored at end"), ("C[t] -> Y[t];", "censored at end")]
)
def test_losses_add_up(edge, endings):
    frame = survival(before=0.2, after=0.2)
    is_late = (frame.C == 1) & frame.Y.notna()
    frame = frame.assign(C=frame.C.where(~is_late, 0), E=is_late.astype(int))
    model = f"{SURVIVAL} {edge} A[t] -> E[t]; {endings}\n"
    if "E[t]" in endings:
        with pytest.raises(statewise.Error, match=r"Y\[t\] -> E\[t\]"):
            estimate(model, frame)
        frame = pd.concat([frame, frame[(frame.t == 1) & (frame.Y == 1)].assign(id=lambda f: -1 - f.id, E=1)])
        frame["n"] = frame.n.where(~((frame.t == 1) & (frame.Y == 1)), frame.n / 2)
    assert estimate(model, frame) == pytest.approx(RISK, abs=1e-6)


def test_edges_may_put_one_loss_before_the_outcome_and_another_after_it():
    frame = survival(before=0.2, after=0.2, filler=9)
    is_late = (frame.C == 1) & (frame.Y != 9)
    frame = frame.assign(C=frame.C.where(~is_late, 0), E=is_late.astype(int))
    model = SURVIVAL + "C[t] -> Y[t] -> E[t] <- A[t]; censored E[t] == 1\n"
    assert estimate(model, frame) == pytest.approx(RISK, abs=1e-6)


@pytest.mark.parametrize("marked", ["", "censored C[t] == 1;"])
def test_rows_that_just_stop_may_depend_on_the_outcome_that_other_losses_hide(marked):
    """Y is sticky, and half of those with Y = 1 leave unmarked."""
    rows = []
    for number, (first, second) in enumerate(product((0, 1), repeat=2)):
        count = 900 if first == second else 100
        rows += [(number, t, y, 0, count // (1 + first)) for t, y in ((1, first), (2, second))]
    rows += [(4, 1, 1, 0, 500), (5, 1, None, 1, 300)]
    frame = pd.DataFrame(rows, columns=["id", "t", "Y", "C", "n"]).assign(A=1)
    model = f"A[t] -> Y[t], C[t]; Y[t-1] -> Y[t]; reward Y[t]; {marked} censored at end\n"
    assert estimate(model, frame) == pytest.approx(1)


def test_each_condition_is_judged_when_it_becomes_known():
    """D precedes the decision on its row, and Y follows it."""
    model = (
        "W[t] ~ bernoulli(0.5); D[t] ~ W[t]; A[t] ~ bernoulli(0.5); Y[t] ~ bernoulli(0.2 + 0 * A[t])\n"
        "reward 1 + 0 * Y[t]; horizon 2; terminal Y[t] == 1; terminal D[t] == 1; policy g: A[t] ~ 1\n"
    )
    exact, _, found = statewise.run(model + "value g; simulate 20000 episodes seed 1; estimate g")
    assert exact.value == pytest.approx(0.5 + 0.5 * 0.8 * 0.5)
    assert found.value == pytest.approx(exact.value, abs=0.025)


def test_a_numbered_condition_does_not_delay_the_others():
    model = "A[t] ~ bernoulli(0.5); Y[t] ~ bernoulli(0.5 + 0 * A[t]); reward 1 + 0 * Y[t]; horizon 4\n"
    (result,) = statewise.run(model + "terminal Y[t] == 1; terminal Y[3] == 0; value null")
    assert result.value == pytest.approx(1.75)


def test_simulated_logs_hide_what_no_edge_puts_first():
    model = "A[t] ~ bernoulli(0.5); Y[t] ~ bernoulli(0.1 + 0.2 * A[t]); C[t] ~ bernoulli(0.1 + 0.3 * A[t])\n"
    model += "reward Y[t]; terminal Y[t] == 1; censored C[t] == 1; censored at end; horizon 2; policy g: A[t] ~ 1\n"
    found = statewise.run(model + "simulate 40000 episodes seed 1; estimate g")[-1]
    assert found.value == pytest.approx(0.51, abs=0.02)


def test_endings_are_saved_and_cleared(tmp_path):
    def saved(script):
        statewise.run(f'A[t] -> Y[t], D[t]; variable none\n{script}\nsave "{tmp_path / "m.cg"}"')
        return [line for line in (tmp_path / "m.cg").read_text().splitlines() if line.startswith(("term", "cens"))]

    lines = ["terminal Y[t] == 1", "terminal D[t] == 1", "censored at end"]
    assert saved("\n".join([lines[0], *lines])) == lines
    assert saved("\n".join([*lines, "terminal none  # all of them"])) == lines[2:]
    assert saved("\n".join([*lines, "terminal at end", "censored none"])) == [*lines[:2], "terminal at end"]
    assert saved("terminal none == 1; censored (none)") == ["terminal none == 1", "censored (none)"]
    model = statewise.Model().censored().terminal().censored("none")
    assert [ending.kind for ending in model.session.workspace.declared.endings] == ["terminal"]


@pytest.mark.parametrize("method", ["tables", "regression"])
def test_few_seen_outcomes_do_not_show_the_range_of_all_the_lost_ones(method):
    def estimate(outcomes):
        session = statewise.Session()
        session.run("A -> C, Y; C -> Y; action A; reward Y; censored C == 1; policy g: A ~ 1")
        logs = pd.DataFrame({"A": 1, "Y": [*outcomes, *[None] * 50]})
        session.load(logs.assign(C=logs.Y.isna() * 1))
        return session.run(f"estimate g by {method}")[-1]

    assert estimate([0.3]).interval is None
    low, high = estimate([0.3, 1.4, 0.8]).interval
    assert low < 0.3 < 1.4 < high
