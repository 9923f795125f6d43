"""`value`, `compare`, `simulate` and `estimate` give one value where episodes end early or are lost."""

import pytest
import statewise
from cohorts import Cohort
from statewise.engine.model.marks import losing_nobody
from statewise.engine.model.mechanisms import NULL
from statewise.engine.model.template import Template
from statewise.engine.simulation.schedule import Schedule
from statewise.engine.simulation.values import worth

HORIZON = 3

# What each decision k earns, and what the last one lived earns besides.
REWARDS = {
    "Y[t]": (lambda x, k: x("Y", k), None),
    "Y[t] * L[t] - 0.3 * A[t] + 1": (lambda x, k: x("Y", k) * x("L", k) - 0.3 * x("A", k) + 1, None),
    "Y[T]": (None, lambda x, k: x("Y", k)),
    "(1 + Y[T]) / (1 + Y[1])": (None, lambda x, k: (1 + x("Y", k)) / (1 + x("Y", 1))),
    "Y[T] - L[1] + 2": (None, lambda x, k: x("Y", k) - x("L", 1) + 2),
    "(1 + Y[T]) * (1 + Y[2])": (None, lambda x, k: (k >= 2) * (1 + x("Y", k)) * (1 + x("Y", 2))),
    "Y[T] * Y[2] + 3 * Y[T] * A[1]": (None, lambda x, k: x("Y", k) * (x("Y", 2) + 3 * x("A", 1))),
    "Y[1] + 2 * Y[2]": (lambda x, k: (k < 3) * k * x("Y", k), None),
    "Y[t] * Y[1] + 5 * Y[T] * Y[T-1]": (lambda x, k: x("Y", k) * x("Y", 1), lambda x, k: 5 * x("Y", k) * x("Y", k - 1)),
    "t * Y[t] + Y[T] * (1 - A[T])": (lambda x, k: k * x("Y", k), lambda x, k: x("Y", k) * (1 - x("A", k))),
}
POLICIES = {"g": lambda x, k, natural: 0.2 + 0.7 * x("L", k), "null": None}


def setting(seed, reward, **options):
    cohort, session = Cohort(seed, ends=seed % 4 != 1, loses=seed % 4 != 2, **options), statewise.Session()
    discount = [1, 0.8][seed // 4 % 2]
    session.run(f"{cohort.script(reward)} horizon {HORIZON}; discount {discount}")
    session.run("policy g: A[t] ~ bernoulli(0.2 + 0.7 * L[t])")
    return session, {name: cohort.value(HORIZON, own, *REWARDS[reward], discount) for name, own in POLICIES.items()}


CASES = [(10 * n + k, reward) for k, reward in enumerate(REWARDS) for n in range(6)]


@pytest.mark.parametrize(("seed", "reward"), CASES)
def test_true_values_are_those_of_a_world_where_nobody_is_lost(seed, reward):
    session, truth = setting(seed, reward)
    value, compared, drawn = session.run("value g; compare null, g; simulate 20000 episodes seed 1")
    assert value.exact and value.value == pytest.approx(truth["g"])
    assert [row.value for row in compared.policies] == pytest.approx([truth["null"], truth["g"]])
    assert drawn.value == pytest.approx(truth["null"], abs=4 * drawn.sd / 20000**0.5)


@pytest.mark.parametrize(("seed", "reward"), CASES)
def test_endless_logs_give_the_true_value(seed, reward):
    session, truth = setting(seed, reward)
    if (found := session.run("find sharp state with L[t]")[0]).states:
        assert session.run("estimate g exactly")[0].value == pytest.approx(truth["g"])
    else:
        assert found.impossible


@pytest.mark.parametrize("seed", [0, 1, 3, 4, 5, 7])
def test_the_model_that_loses_nobody_needs_no_censoring(seed):
    session, truth = setting(seed, "Y[t]")
    endings = session.workspace.declared.endings
    model = losing_nobody(session.workspace.template, endings)
    schedule = Schedule(Template(model), NULL, endings=[ending for ending in endings if ending.kind == "terminal"])
    assert worth(schedule, lambda *_: None).value == pytest.approx(truth["null"])


def test_a_sampled_value_sets_the_mark_too():
    [result] = statewise.run("""
        A[t] ~ bernoulli(0.5); C[t] ~ bernoulli(0.3 + 0.3 * A[t]); Y[t] ~ normal(A[t] + 5 * C[t] + C[t-1], 1)
        reward Y[t]; censored C[t] == 1; horizon 2; value null
    """)
    assert not result.exact and result.value == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("mechanisms", "condition", "value"),
    [
        ("C[t] ~ choice(0..2); Y[t] ~ A[t] + C[t]", "C[t] == 1 or C[t] == 2", 2),
        ("C[t] ~ choice(0..2); Y[t] ~ A[t] + C[t]", "C[t] < 2", 6),
        ("C[t] ~ choice('in', 'out'); Y[t] ~ A[t] + (C[t] == 'in') + (C[t-1] == 'in')", "C[t] == 'out'", 5),
        ("C[t] ~ C[t-1] + (1 - C[t-1]) * bernoulli(0.5); Y[t] ~ A[t] + C[t]", "C[t] >= 1", 2),
        ("C[t] ~ bernoulli(0.5); B[t] ~ bernoulli(0.5); Y[t] ~ A[t] + C[t] + B[t]", "C[t] or not B[t]", 4),
        ("C[t] ~ bernoulli(0.5); Y[t] ~ A[t] + C[t-1]; start running", "C[t] == 0", 4),
    ],
)
def test_a_mark_is_set_to_its_one_value_in_view(mechanisms, condition, value):
    [result] = statewise.run(f"A[t] ~ 1; {mechanisms}; reward Y[t]; censored {condition}; horizon 2; value null")
    assert result.value == pytest.approx(value) and not any("unseen" in note for note in result.notes)


@pytest.mark.parametrize("condition", ["L[t] == 2", "L[t] > 1", "L[t] == 2 and A[t-1] == 1"])
def test_what_has_many_values_in_view_is_not_set_and_lends_no_rows(condition):
    model = f"L[t] ~ choice(0..2); A[t] ~ bernoulli(0.5); Y[t] ~ A[t] + L[t]; reward Y[t]; censored {condition}"
    value, check = statewise.run(f"{model}; horizon 2; value null; check S[t] = <>")
    assert value.value == pytest.approx(3) and "goes on unseen" in value.notes[-1] and not check.holds


@pytest.mark.parametrize(
    ("ending", "reward", "value"),
    [
        ("D[2] == 1", "Y[T]", 0.5 * 2 + 0.5 * 4),
        ("D[T-1] == 1", "Y[T] + 1", 0.5 * 3 + 0.5 * 4 + 1),
        ("D[t] == 1", "Y[T] / Y[1]", 1 / 2 + 2 / 4 + 3 / 8 + 4 / 8),
        ("D[t] == 1", "Y[T] * Y[3]", 9 / 8 + 12 / 8),
        ("D[t] == 1", "Y[T] * L[3]", 6 / 4 + 9 / 8 + 12 / 8),
    ],
)
def test_a_final_outcome_beside_numbered_steps(ending, reward, value):
    exact, drawn, estimate = statewise.run(f"""
        L[t] ~ t; A[t] ~ bernoulli(0.5); Y[t] ~ t + 0 * A[t]; D[t] ~ bernoulli(0.5 + 0 * A[t])
        horizon 4; terminal {ending}; reward {reward}; value null; simulate 20000 episodes seed 1; estimate null
    """)
    assert exact.value == pytest.approx(value)
    assert drawn.value == pytest.approx(value, rel=0.03) and estimate.value == pytest.approx(drawn.value)


@pytest.mark.parametrize("kept_bytes", [0, 10**9])
@pytest.mark.parametrize(
    "endings",
    [
        "censored C[t] == 1; censored E[t] == 1",
        "censored E[t] == 1 or C[t] == 1; terminal Y[t] == 1",
        "censored E[t] == 1; censored at end",
    ],
)
def test_one_loss_comes_before_the_outcome_and_another_after_it(endings, kept_bytes, monkeypatch):
    monkeypatch.setattr("statewise.engine.simulation.logs.KEPT_BYTES", kept_bytes)
    _, truth, estimate = statewise.run(f"""
        L[t] ~ bernoulli(0.5); A[t] ~ bernoulli(0.3 + 0.4 * L[t]); C[t] ~ bernoulli(0.1 + 0.1 * A[t])
        Y[t] ~ bernoulli(0.2 + 0.3 * A[t] + 0.2 * L[t] + 0.1 * C[t]); E[t] ~ bernoulli(0.1 + 0.5 * Y[t])
        action A; reward Y[t]; horizon 3; {endings}; policy g: A[t] ~ L[t]
        simulate 100000 episodes seed 1; value g; estimate g""")
    assert estimate.value == pytest.approx(truth.value, abs=0.025)


@pytest.mark.parametrize("reward", ["L[T]", "Y[T-2] + 3", "L[T] + Y[T] + Sex", "Y[T-1] * Y[2]"])
@pytest.mark.parametrize("ending", ["D[T-1] == 1", "D[1] == 1; terminal D[3] == 1"])
def test_a_final_outcome_that_is_known_early_is_paid_once(reward, ending):
    value, _, logged = statewise.run(f"""
        Sex ~ bernoulli(0.5); L[t] ~ bernoulli(0.2 + 0.3 * Y[t-1]); A[t] ~ bernoulli(0.5)
        Y[t] ~ bernoulli(0.1 * t + 0.2 * L[t] + 0.1 * A[t]); D[t] ~ bernoulli(0.2 + 0.3 * Y[t])
        reward {reward}; terminal {ending}; discount 0.6; horizon 4
        value null; simulate 10000 episodes seed 1; estimate null
    """)
    assert logged.value == pytest.approx(value.value, abs=4 * logged.se)


@pytest.mark.parametrize("action", ["", "A ~ bernoulli(0.5); A -> Y[t]"])
def test_a_flag_on_a_row_with_no_decision_comes_before_a_blank_outcome(action):
    value, _, logged = statewise.run(f"""
        Y[t] ~ bernoulli(0.3); D[t] ~ bernoulli(0.2); {action}
        reward 1 - Y[t]; terminal D[t] == 1; horizon 4; value null; simulate 10000 episodes seed 1; estimate null
    """)
    assert logged.value == pytest.approx(value.value, abs=4 * logged.se)
