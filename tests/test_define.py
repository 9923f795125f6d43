"""Defined variables in scripts, in logs and in deployed policies. Expected values come from pandas."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from statewise import Error, Model, Session, Variable, func, run, t

STEPS = 12
BY_PANDAS = {
    "sum(X[1..t-1])": lambda x: x.cumsum().shift(fill_value=0),
    "D[t-1] + X[t]": lambda x: x.cumsum(),
    "10 - 2 * sum(X[3..t])": lambda x: 10 - 2 * x.where(np.arange(len(x)) >= 2, 0).cumsum(),
    "mean(X[1..t])": lambda x: x.expanding().mean(),
    "max(X[1..t-2])": lambda x: x.cummax().shift(2, fill_value=0),
    "mean(X[t-3..t])": lambda x: x.rolling(4, min_periods=1).mean(),
    "min(X[t-3..t-1])": lambda x: x.rolling(3, min_periods=1).min().shift(fill_value=0),
    "sum(X[t-2..t] < 1)": lambda x: (x < 1).rolling(3, min_periods=1).sum(),
    "sum(X[t-1..t] * X[t-2..t-1])": lambda x: (x * x.shift(fill_value=0)).rolling(2, min_periods=1).sum(),
    "ewma(X[t], 0.3, X[1])": lambda x: x.ewm(alpha=0.3, adjust=False).mean(),
    "X[t] - ewma(X[t-1], 0.5)": lambda x: x - x.shift(fill_value=0).ewm(alpha=0.5, adjust=False).mean(),
    "max(X[1..t]) - min(X[1..t])": lambda x: x.cummax() - x.cummin(),
    "if(X[t] > 0, D[t-1] + 1, 0)": lambda x: (x > 0).groupby((x <= 0).cumsum()).cumsum(),
}
ECHO = "X[t] -> A[t] -> Y[t]; D[t] -> A[t]; reward Y[t]; policy echo: A[t] ~ D[t]\n"


def raw(episodes=30, steps=STEPS, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"id": np.repeat(range(episodes), steps), "t": np.tile(range(1, steps + 1), episodes)})
    return frame.assign(
        X=rng.normal(0, 1, len(frame)), A=rng.integers(0, 2, len(frame)), Y=rng.normal(0, 1, len(frame))
    )


def expected(frame, text):
    return frame.groupby("id")["X"].transform(BY_PANDAS[text]).astype(float)


def session_with(script, frame=None):
    session = Session()
    session.run(script)
    if frame is not None:
        session.load(frame)
    return session


@pytest.mark.parametrize("text", BY_PANDAS)
def test_simulation_logs_and_deployment_give_one_value(text):
    script = f"define D[t] = {text}; {ECHO} start fresh; horizon {STEPS}\n"
    drawn = run(script + "X[t] ~ normal(0, 1); A[t] ~ bernoulli(0.5); Y[t] ~ A[t]; simulate 20 episodes")[0].to_frame()
    drawn = drawn.rename(columns={"episode": "id"})
    assert np.allclose(drawn["D"], expected(drawn, text))

    frame = raw()
    truth = expected(frame, text)
    session = session_with(script + "reward Y[t] * D[t]", frame)
    assert session.run("estimate null")[0].value == pytest.approx((frame["Y"] * truth).sum() / 30)

    echo, shuffled = session.policy("echo"), frame.sample(frac=1, random_state=0)
    assert np.allclose(echo(shuffled), truth[shuffled.index])
    assert np.allclose(echo(pl.from_pandas(frame), t=5, id="id", time="t"), truth[frame["t"] == 5])
    row = {f"X[{k}]": frame["X"][k - 1] for k in range(1, 6)}
    assert echo(row, t=5) == pytest.approx(truth[4])


@pytest.mark.parametrize("text", BY_PANDAS)
def test_a_definition_is_saved_as_it_was_written(text, tmp_path):
    path = (tmp_path / "model.cg").as_posix()
    first = session_with(f'define D[t] = {text}; {ECHO} start running; save "{path}"')
    second = session_with(f'include "{path}"')
    assert set(first.workspace.model.mechanisms) == set(second.workspace.model.mechanisms)
    assert first.workspace.template.defined.variables
    assert "decimal" not in (tmp_path / "model.cg").read_text()


def test_a_summary_may_stand_in_any_expression():
    world = "X[t] ~ bernoulli(0.5); A[t] ~ bernoulli(0.5); horizon 3\n"
    paid = "Y[t] ~ A[t] * max(X[1..t]); reward Y[t]; policy g: A[t] ~ sum(A[1..t-1]) < 2; value g; estimate g exactly"
    assert [each.value for each in run(world + paid)] == pytest.approx([1.25, 1.25])
    assert run(world + "reward max(A[1..T]); value null")[0].value == pytest.approx(7 / 8)
    assert run(world + "reward mean(A[1..2]); value null")[0].value == pytest.approx(0.5)
    assert run(world + "reward A[t]; terminal sum(A[1..t]) >= 2; value null")[0].value == pytest.approx(11 / 8)


def test_python_defines_as_a_script_does():
    action, dose = Variable("A"), Variable("dose")
    model = Model().define(dose[t], func.sum(action[1 : t - 1])).edge(dose[t], action[t])
    assert model.check([dose[t]]).holds


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("Y[t] ~ X[t-2..t]", "a range cannot stand here"),
        ("define D[t] = max(X[t-2..t], 1)", "a range cannot stand here"),
        ("define D[t] = mean(X[t])", "with a range of steps"),
        ("define D[t] = sum(X[t-1..t] * W[t-2..t])", "differ in length"),
        ("define D[t] = sum(X[t..T])", "cannot run from t to T"),
        ("define D[t] = sum(X[1..t] * W[t])", "cannot also read the present step"),
        ("define D[t] = sum(X[t-5000..t])", "at most 1,000 steps"),
        ("define D[t] = ewma(X[t], 30)", "above 0, and at most 1"),
        ("define D[t] = ewma(X[t-2..t], 0.3)", "a range cannot stand here"),
        ("define D[t] = bernoulli(0.5)", "cannot make a random draw"),
        ("define D[t] = D[t] + 1", "closes a cycle"),
        ("define D[t] = X[t]; W[t] -> D[t]; show graph", "its only causes are what it reads"),
        ("define D[t] = X[t]; W[t] <-> D[t]; show graph", "its only causes are what it reads"),
        ("define D[t] = X[t]; action D; show graph", "cannot be an action"),
        ('load "logs.csv" keep sum(X[1..t]) > 0', "one row at a time"),
    ],
)
def test_what_cannot_be_meant_is_refused(script, message):
    with pytest.raises(Error, match=message):
        run(script)


def test_a_failed_statement_leaves_no_summary_behind():
    session = session_with("X[t] -> A[t]")
    with pytest.raises(Error):
        session.run("X[t] ~ sum(A[t-1..t])")
    assert list(session.workspace.variables) == ["X", "A"]


def test_a_column_must_agree_with_its_definition_to_the_digits_that_it_has():
    text, frame = "mean(X[t-3..t])", raw()
    script = f"define D[t] = {text}; {ECHO} start fresh"
    frame["D"] = expected(frame, text).round(3)
    assert session_with(script, frame).run("estimate null")[0].value == pytest.approx(frame["Y"].sum() / 30)
    frame.loc[STEPS + 2, "D"] = 9.5
    with pytest.raises(Error, match=r"column `D` is 9.5 in episode 1 at step 3, and the definition of `D` gives"):
        session_with(script, frame).run("estimate null")


def test_a_mechanism_with_no_draw_is_computed_only_where_its_column_is_missing():
    frame, script = raw(), "A[t] -> Y[t]; P[t] ~ Y[t] - X[t] * A[t]; reward P[t]"
    profit = (frame["Y"] - frame["X"] * frame["A"]).sum() / 30
    assert session_with(script, frame).run("estimate null")[0].value == pytest.approx(profit)
    assert session_with(script, frame.assign(P=1)).run("estimate null")[0].value == pytest.approx(STEPS)


def test_a_branch_that_is_not_taken_may_read_a_blank_and_a_definition_may_give_text():
    frame = raw()
    frame["X"] = frame["X"].where(frame["A"] == 1)
    script = """
        define last[t] = if(A[t] == 1, X[t], last[t-1]); define band[t] = if(last[t] > 0, 'high', 'low')
        A[t] -> Y[t]; reward Y[t] * (band[t] == 'high'); start fresh
    """
    is_high = frame.groupby("id")["X"].ffill() > 0
    assert session_with(script, frame).run("estimate null")[0].value == pytest.approx(frame["Y"][is_high].sum() / 30)


def test_the_start_is_asked_for_and_a_total_of_a_running_process_cannot_be_known():
    frame, script = raw(), f"define D[t] = sum(X[1..t-1]); {ECHO} policy g: A[t] ~ D[t] > 0\n"
    with pytest.raises(Error, match="do the logs begin at the true start"):
        session_with(script, frame).run("estimate g")
    with pytest.raises(Error, match="`D` cannot be known"):
        session_with(script + "start running", frame).run("estimate g")
    frame["D"] = expected(frame, "sum(X[1..t-1])") + frame["id"] % 3
    assert session_with(script + "start running; horizon 2", frame).run("estimate g")[0].value is not None


@pytest.mark.parametrize(
    ("text", "history"), [("mean(X[t-3..t])", 3), ("ewma(X[t], 0.3)", 13), ("0.3 * X[t] + 0.7 * D[t-1]", 13)]
)
def test_the_first_rows_of_a_running_process_are_history_for_as_long_as_they_matter(text, history):
    whole = raw(steps=60).assign(X=lambda frame: frame["X"] + 100)
    whole["D"] = expected(whole, text if history == 3 else "ewma(X[t], 0.3, X[1])")
    cut = whole[whole["t"] > 40]
    script = f"define D[t] = {text}; {ECHO} reward D[t] + 0 * Y[t]; horizon 2; start running"
    session = session_with(script, cut.drop(columns="D"))
    truth = cut["D"][cut["t"].isin([41 + history, 42 + history])].sum() / 30
    assert session.run("estimate null")[0].value == pytest.approx(truth, abs=0.01)

    scored = session.policy("echo")(cut.drop(columns="D"))
    assert (np.isnan(scored) == (cut["t"] <= 40 + history)).all()
    assert np.nanmax(np.abs(scored - cut["D"])) < 0.04


def test_a_deployed_policy_never_guesses_at_a_past_that_it_is_not_shown():
    frame, echo = raw(), session_with(f"define D[t] = sum(X[1..t-1]); {ECHO}").policy("echo")
    assert echo({"D[t-1]": 2, "X[t-1]": 0.5}) == echo({"D": 2.5}) == 2.5
    assert echo({}, t=1) == 0
    for rows, options, message in [
        ({"X[t-1]": 1}, {}, "cannot be computed from the row"),
        ({"X[t-1]": 1}, {"t": 3}, "cannot be computed from the row"),
        (frame[["X"]], {}, "cannot be computed from row 0"),
        (frame.drop(index=3), {}, "has a gap before row 3"),
        (frame.drop(columns="id"), {}, "repeats the `t`"),
        (frame.drop(columns="X"), {}, "no column `X`"),
        (frame[frame["t"] > 6], {"t": STEPS}, "is not known at row 5"),
        (frame.assign(X=frame["X"].where(frame.index != 2)), {}, "is not known at row 3"),
    ]:
        with pytest.raises(Error, match=message):
            echo(rows, **options)


def test_a_history_gives_lags_text_and_baselines_to_a_rule_for_each_step():
    script = """
        define ups[t] = sum(mood[t-1..t] == 'up'); variable age; ups[t] -> A[t]; horizon 3
        policy g: A[t] ~ if(ups[t] + age > A[t-1] + 1, 1, 0), A[1] ~ 7
    """
    weeks = pd.to_datetime(["2024-01-01", "2024-01-08", "2024-01-15", "2024-01-01", "2024-01-08"])
    columns = {"who": list("aaabb"), "week": weeks, "mood": ["up", "up", "down", "down", "up"]}
    frame = pd.DataFrame(columns | {"A": [0, 1, None, 0, None], "age": [0, None, None, 1, 1]})
    assert session_with(script).policy("g")(frame, id="who", time="week").tolist() == [7, 1, 0, 7, 1]


@pytest.mark.parametrize("start", ["fresh", "running"])
def test_a_test_on_logs_leaves_out_what_is_true_by_definition(start):
    script = f"define D[t] = max(X[t-2..t]); {ECHO} start {start}; stationary"
    for result in session_with(script, raw(200)).run("test graph; test S[t] = <D[t], X[t-2..t]>"):
        assert result.tests
        assert not result.rejected
        assert not [each for each in result.tests if each.right == "D[t]" and "X[t-2]" in each.given]


def test_a_blank_that_a_summary_reads_is_named():
    frame = raw()
    frame.loc[2, "X"] = None
    with pytest.raises(Error, match="`D` cannot be computed in episode 0 at time 4, for lack of a value of X"):
        session_with(f"define D[t] = sum(X[1..t-1]); {ECHO} reward D[t] * Y[t]; start fresh", frame).run(
            "estimate null"
        )


def test_a_later_definition_does_not_change_which_episodes_are_held_out():
    session = session_with("X[t] -> A[t] -> Y[t]; reward Y[t]; start fresh; horizon 2", raw(400, 2))
    learned = session.run("learn h")[0]
    again = session.run("define D[t] = sum(X[1..t]); estimate h using S[t] = <X[t]>")[0]
    assert (again.episodes, again.biased) == (100, False)
    assert again.value == pytest.approx(learned.value, abs=learned.se)
