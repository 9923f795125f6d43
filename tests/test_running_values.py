"""Values, formulas and logs of a running process, and of tables that lack rows: every road gives one number."""

import random

import numpy as np
import pytest
import statewise
from statewise.engine.model.mechanisms import NULL
from statewise.engine.model.terms import Term
from statewise.engine.simulation.burn_in import BurnIn
from statewise.engine.simulation.exact import joints
from statewise.engine.simulation.schedule import Schedule, Watch

STICKY = """
    A[t] ~ bernoulli(0.1 + 0.8 * A[t-1]); Y[t] ~ 2 * A[t-1] - A[t] / 2
    action A; reward Y[t]; horizon 3; start running
    policy g: A[t] ~ 1
"""


def last(text):
    return statewise.run(text)[-1]


def chance(rng, *parents):
    chosen = [parent for parent in parents if rng.random() < 0.6]
    terms = "".join(f" + {rng.uniform(-2, 2):.2f} * {parent}" for parent in chosen)
    return f"bernoulli(logistic({rng.uniform(-1, 1):.2f}{terms}))"


def random_model(rng):
    """Its mechanisms, with that of the action apart."""
    null = chance(rng, "L[t]", "A[t-1]", "L[t-1]", "Z")
    return null, (
        f"Z ~ bernoulli(0.3); L[t] ~ {chance(rng, 'L[t-1]', 'A[t-1]', 'A[t-2]', 'Z')}\n"
        f"Y[t] ~ A[t] + {chance(rng, 'L[t]', 'L[t-2]', 'A[t-1]', 'Y[t-1]')}; A[t] ~ {null}; action A\n"
    )


def assert_formula_gives_the_value(script, form="sum"):
    session = statewise.Session()
    value, formula, verified = session.run(f"{script}\nvalue g; identify g as {form}; verify g")[-3:]
    assert statewise.evaluate(formula, session) == pytest.approx(value.value)
    assert verified.identified_error < 1e-9
    return formula


@pytest.mark.parametrize("seed", range(12))
def test_a_running_value_is_that_of_the_end_of_a_long_fresh_one(seed):
    rng = random.Random(seed)
    (null, model), rule = random_model(rng), chance(rng, "L[t]", "L[t-3]", "A[t-1]")
    running = f"{model}reward Y[t] * (1 + A[t-1]); horizon 3; start running; policy g: A[t] ~ {rule}\n"
    long = f"{model}reward Y[t] * (1 + A[t-1]) * (t > 200); horizon 203; policy g: A[t] ~ if(t > 200, {rule}, {null})\n"
    value, truth = last(running + "value g"), last(long + "value g")
    assert value.exact and (value.value, value.sd) == pytest.approx((truth.value, truth.sd))
    sampled = last(running + "simulate 20000 episodes under g seed 1")
    assert sampled.value == pytest.approx(truth.value, abs=4 * truth.sd / 20000**0.5)
    assert_formula_gives_the_value(running, ["sum", "bellman", "weights"][seed % 3])


@pytest.mark.parametrize(
    ("script", "by"),
    [
        (STICKY + "policy g: A[2] ~ 1", "id"),
        (STICKY + "policy g: A[t] ~ 1, A[1] ~ 1 - A[t-2]", "larger state"),
        (STICKY + "D[t] ~ bernoulli(0.2 + 0.3 * A[t]); terminal D[t] == 1", "larger state"),
        (
            "U[t] ~ bernoulli(0.2 + 0.6 * U[t-1]); L[t] ~ bernoulli(0.2 + 0.5 * U[t]); latent U\n"
            "A[t] ~ bernoulli(0.2 + 0.6 * L[t-1]); Y[t] ~ A[t] * U[t]; action A; reward Y[t]; horizon 2\n"
            "start running; policy g: A[t] ~ L[t]; identify g; horizon any; identify g; horizon 2",
            None,
        ),
        (
            "L[t] ~ bernoulli(0.3 + 0.5 * L[t-1]); A ~ bernoulli(0.2 + 0.5 * L[1]); Y[t] ~ A * L[t-2] + Y[t-1] * 0\n"
            "action A; reward Y[t]; horizon 2; start running; policy g: A ~ 1",
            None,
        ),
    ],
)
def test_formulas_keep_what_lies_before_step_1(script, by):
    assert by in (None, assert_formula_gives_the_value(script).by)


def test_the_first_factor_is_the_logged_law_of_the_first_state():
    assert "P(A[0])" in last(STICKY + "identify S[t] = <A[t-1]>").formula
    effect = "L[t-2] -> X[t], Y[t]; X[t] -> Y[t]; start running\n"
    assert "P(L[-1])" in last(effect + "identify P(Y[1] | do(X[1]))").formula
    assert last(effect + "verify P(Y[t] | do(X[t]))").error < 1e-9
    assert not last(effect + "latent L; horizon 1; identify P(Y[1] | do(X[1]))").identified


def test_logs_begin_with_history_under_null():
    frame = last(STICKY + "B[2] ~ A[2]; simulate 4000 episodes under g seed 1").to_frame()
    actions, outcomes, numbered = (frame.pivot(index="id", columns="time", values=name) for name in "AYB")
    assert list(actions.mean()) == pytest.approx([0.5, 1, 1, 1], abs=0.03)
    assert (outcomes[2] == 2 * actions[1] - 0.5).all()
    assert list(numbered.notna().all()) == list(numbered.notna().any()) == [False, False, True, False]


def test_endless_logs_show_steps_before_step_1():
    session = statewise.Session()
    session.run(STICKY)
    template = session.workspace.template
    watch = Watch(lambda k: [template.at(template.numbers["A"], k - lag) for lag in (2, 1)], (), [Term.at("A", "t")])
    first = next(joints(Schedule(template, NULL, watch), [1, 2], lambda *_: None))
    law = dict(zip(zip(*first.columns, strict=True), first.weights, strict=True))
    assert law == pytest.approx({(0, 0): 0.45, (0, 1): 0.05, (1, 0): 0.05, (1, 1): 0.45})


def test_a_continuous_process_is_burnt_in():
    model = "X[t] ~ 0.98 * X[t-1] + normal(0.02, 0.1); A[t] ~ 0; Y[t] ~ X[t-1] + A[t]; action A; reward Y[t]\n"
    result = last(model + "horizon 1; start running; simulate 4000 episodes seed 1")
    assert (result.value, result.sd) == pytest.approx((1, 0.1 / np.sqrt(1 - 0.98**2)), abs=0.03)


def test_a_model_runs_one_pilot_and_its_logs_do_not_depend_on_what_ran_before(monkeypatch):
    model = "X[t] ~ 0.9 * X[t-1] + normal(A[t-1], 1); A[t] ~ 0; action A; reward X[t]; horizon 2; start running\n"
    simulate = "simulate 50 episodes seed 1"
    alone, pilots, pilot = last(model + simulate), [], BurnIn._settling_time
    monkeypatch.setattr(BurnIn, "_settling_time", lambda self: pilots.append(self) or pilot(self))
    assert last(f"{model}policy g: A[t] ~ 1; simulate 9 episodes under g; {simulate}").value == alone.value
    assert len(pilots) == 1


def test_categories_and_values_that_only_the_start_has():
    model = """
        W[t] ~ mix(3: W[t-1], 1: mix(1: 'dry', 3: 'wet')); P[t] ~ mix(1: P[t-1], 1: choice(1, 3))
        A[t] ~ 0; Y[t] ~ A[t] + (W[t-1] == 'wet') + 1 / P[t]; action A; reward Y[t]; horizon 1; start running
    """
    assert last(model + "value null").value == pytest.approx(0.75 + 2 / 3)
    assert last(model + "simulate 9000 episodes seed 1").value == pytest.approx(0.75 + 2 / 3, abs=0.03)


@pytest.mark.parametrize(
    ("mechanism", "message"),
    [
        ("X[t] ~ t", "reads `t`"),
        ("X[t] ~ 1 - X[t-1]", "cycle"),
        ("X[1] ~ bernoulli(0.3); X[t] ~ 1 - X[t-1]", "cycle"),
        ("X[t] ~ X[t-1] + normal(0, 1)", "still changing"),
        ("X[t] ~ max(X[t-1], bernoulli(0.1)); terminal X[t] == 1", "holds in every episode"),
    ],
)
def test_what_never_settles_is_refused(mechanism, message):
    with pytest.raises(statewise.Error, match=message):
        last(f"{mechanism}; A[t] ~ 0; Y[t] ~ A[t] + X[t-1]; reward Y[t]; horizon 2; start running; value null")


@pytest.mark.parametrize("seed", range(12))
def test_a_table_leaves_its_other_states_to_null(seed):
    rng = random.Random(seed)
    table = rng.choice(["A[t] ~ table(L[t] | 1: 1)", "A[t] ~ table(A[t-1], L[t] | 0, 0: 1)", "A[2] ~ table(Z | 0: 1)"])
    start = ["fresh", "running"][seed % 2]
    script = f"{random_model(rng)[1]}reward Y[t]; horizon 3; start {start}; policy g: {table}"
    formula = assert_formula_gives_the_value(script, ["sum", "bellman", "weights"][seed % 3])
    assert "logged law" in formula.notes[0]


@pytest.mark.parametrize(
    "rules",
    [
        "A[t] ~ table(L[t] | 'hi': 1), B[t] ~ table(A[t] | 1: 0)",
        "A[t] ~ table(L[t-1] | 'hi': 1)",
        "B[t] ~ table(A[t], L[t-1] | 0, 'lo': 1)",
        "A[t] ~ bernoulli(0.2 + 0.5 * (L[t-1] == 'hi')), B[t] ~ 1 - A[t]",
        "B[t] ~ bernoulli(0.3), A[t] ~ B[t]",
    ],
)
def test_joint_actions_and_lagged_categories(rules):
    assert_formula_gives_the_value(f"""
        L[t] ~ mix(1 + A[t-1]: 'hi', 2: 'lo'); A[t] ~ bernoulli(0.3 + 0.4 * (L[t] == 'hi'))
        B[t] ~ bernoulli(0.2 + 0.6 * A[t]); Y[t] ~ A[t] + 2 * B[t] * (L[t] == 'lo')
        action A, B; reward Y[t] + (L[t-1] == 'hi'); horizon 3; policy g: {rules}""")


def test_a_missing_row_is_an_error_where_no_state_shows_what_null_does():
    session = statewise.Session()
    formula = session.run("""
        U ~ bernoulli(0.5); latent U; L[t] ~ bernoulli(0.5); A[t] ~ bernoulli(0.2 + 0.6 * U); Y[t] ~ A[t] * L[t]
        action A; reward Y[t]; horizon 2; policy g: A[t] ~ table(L[t] | 1: 1); identify g""")[-1]
    assert "a row for each state" in formula.notes[0]
    with pytest.raises(statewise.Error, match="no row"):
        statewise.evaluate(formula, session)


@pytest.mark.parametrize(
    "reward",
    [
        "floor(49 * Y[t] / 7 / 7) + floor((Y[t] + 47) / 49)",
        "if(Y[t] > 0 and not A[t] == 0, log(Y[t]), -t) + sqrt(Y[t]) / (1 + Y[t]) ^ 2",
        "abs(exp(-Y[t]) - 0.5) + abs(exp(Y[t])) + clip(Y[t], 0.5, 1.5) * round(Y[t] / 4) + logistic(Y[t])",
        "(Y[t] <= 1 or Y[t-1] >= 2) + min(Y[t], Y[t-1], 1) + 2 ^ -Y[t] + exp(1)",
    ],
)
def test_a_formula_and_a_simulation_work_out_a_reward_alike(reward):
    session = statewise.Session()
    value, formula = session.run(f"""
        A[t] ~ bernoulli(0.5); Y[t] ~ A[t] + choice(0, 1); action A; reward {reward}; horizon 2
        policy g: A[t] ~ bernoulli(0.8); value g; identify g""")
    assert statewise.evaluate(formula, session) == pytest.approx(value.value)


@pytest.mark.parametrize(
    ("reward", "option"), [("Y[T-1]", ""), ("L[T]", ""), ("Y[t] * L[T-3]", "exactly"), ("Y[t] + L[T-3]", "exactly")]
)
def test_a_step_counted_from_the_horizon_is_not_read_at_every_row(reward, option):
    value, _, estimate = statewise.run(f"""
        L[t] ~ bernoulli(0.2 + 0.3 * A[t-1] + 0.3 * L[t-1]); A[t] ~ bernoulli(0.3 + 0.2 * L[t])
        Y[t] ~ bernoulli(0.1 + 0.2 * L[t] + 0.6 * A[t]); reward {reward}; policy g: A[t] ~ t > 2
        start running; stationary; horizon 4; value g; simulate 40000 episodes seed 1; estimate g {option}
    """)
    assert estimate.value == pytest.approx(value.value, abs=4 * (estimate.se or 1e-9))


@pytest.mark.parametrize(("start", "horizon"), [("running", 4), ("fresh", 7)])
@pytest.mark.parametrize("rule", ["1", "if(L[t] > 0, 1, natural(A[t]))"])
def test_a_final_outcome_by_regression_where_the_last_stage_borrows_the_rows_of_the_others(start, horizon, rule):
    *_, value, estimate = statewise.run(f"""
        L[t] ~ normal(0.5 * L[t-1] + A[t-1], 1); A[t] ~ bernoulli(logistic(L[t] - 1)); Y[t] ~ normal(L[t] + A[t], 1)
        action A; reward Y[T]; policy g: A[t] ~ {rule}; start {start}; stationary
        horizon 4; simulate 2000 episodes seed 1; horizon {horizon}; value g; estimate g
    """)
    assert estimate.value == pytest.approx(value.value, abs=3 * estimate.se)
    assert estimate.se < 0.1
