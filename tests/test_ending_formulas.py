"""Formulas where episodes end early or are lost, on the laws of logs that stop there."""

import numpy as np
import pytest
import statewise
import sympy
from cohorts import Cohort

POLICIES = {
    "A[t] ~ bernoulli(0.2 + 0.7 * L[t])": lambda x, k, natural: 0.2 + 0.7 * x("L", k),
    "A[2] ~ 1": lambda x, k, natural: 1 if k == 2 else natural,
    "A[t] ~ max(natural(A[t]), L[t])": lambda x, k, natural: np.maximum(natural, x("L", k)),
    "": None,
}
SIDE_EFFECT = """
    L[t] ~ bernoulli(0.3 + 0.4 * A[t-1]); A[t] ~ bernoulli(0.3 + 0.3 * L[t]); W[t] ~ bernoulli(0.2 + 0.5 * A[t])
    C[t] ~ bernoulli(0.1 + 0.6 * W[t]); Y[t] ~ bernoulli(0.1 + 0.4 * W[t] + 0.2 * L[t] + 0.2 * C[t])
    D[t] ~ bernoulli(0.1 + 0.3 * Y[t]); action A; reward Y[t]; censored C[t] == 1; policy g: A[t] ~ L[t]
"""


@pytest.mark.parametrize("seed", range(48))
def test_a_formula_gives_the_value_with_nobody_lost(seed):
    cohort, session = Cohort(seed, ends=seed % 3 != 1, loses=seed % 3 != 2), statewise.Session()
    rule = list(POLICIES)[seed // 3 % 4]
    is_final, horizon = seed // 12 % 2, ["any", 3][seed // 24]
    session.run(f"{cohort.script('Y[T] * (1 + Y[1])' if is_final else 'Y[t]')} horizon {horizon}; discount 0.9")
    session.run(f"policy g: {rule}" if rule else "")
    rewards = (None, lambda x, k: x("Y", k) * (1 + x("Y", 1))) if is_final else (lambda x, k: x("Y", k), None)
    try:
        results = [session.run(f"identify {'g' if rule else 'null'} as {form}")[0] for form in ("sum", "bellman")]
    except statewise.Error:
        results = []
    if not (results and results[0].identified):
        [found] = session.run("find natural state with L[t]")
        assert cohort.has_frailty and not found.states
        return
    session.run("horizon 3")
    truth = cohort.value(3, POLICIES[rule], *rewards, 0.9)
    assert [statewise.evaluate(result, session) for result in results] == pytest.approx([truth, truth])


def test_a_loss_is_adjusted_for_its_interim_variables():
    [result] = statewise.run(f"{SIDE_EFFECT} identify g")
    assert "P(W[k] | A[k], L[k], censored[k] = 0)" in result.formula
    assert "P(Y[k] | W[k], A[k], L[k], censored[k+1] = 0)" in result.formula
    assert "censored[t+1] = 0" in result.positivity[-1] and "censored" in result.latex


@pytest.mark.parametrize("ending", ["", "terminal D[t] == 1"])
@pytest.mark.parametrize("subject", ["g", "g as bellman", "g as weights", "null", "S[t] = <L[t]>"])
def test_each_form_is_verified_and_explained(ending, subject):
    verified, explained = statewise.run(f"{SIDE_EFFECT} {ending}\nverify {subject}; identify {subject} explain")
    assert verified.identified_error < 1e-9 and "stand in for the lost" in explained.derivation[-1].reason


def test_nobody_was_lost_before_running_logs_begin():
    session = statewise.Session()
    script = f"{SIDE_EFFECT} L[t] ~ bernoulli(0.3 + 0.4 * C[t-1]); start running; horizon 2"
    result, truth, verified = session.run(f"{script}; identify g; value g; verify g")
    assert statewise.evaluate(result, session) == pytest.approx(truth.value) and verified.identified_error < 1e-9


@pytest.mark.parametrize("form", ["sum", "bellman"])
def test_a_table_with_gaps_is_filled_from_those_in_view(form):
    session = statewise.Session()
    script = f"{SIDE_EFFECT} terminal D[t]; A[t] ~ bernoulli(0.2 + 0.6 * A[t-1]); policy h: A[t] ~ table(L[t] | 1: 0)"
    result, truth = session.run(f"{script}; horizon 3; identify h as {form}; value h")
    assert statewise.evaluate(result, session) == pytest.approx(truth.value)


def test_verify_shows_what_an_ending_does_to_a_state_that_fails():
    model = "W[t] -> A[t], D[t]; A[t] -> D[t], Y[t]; reward Y[t]; terminal D[t] == 1"
    [result] = statewise.run(f"{model}; verify S[t] = <>")
    assert result.naive and result.error > 1e-3 and result.identified_error < 1e-9


def test_a_stage_may_lose_episodes_before_its_reward_and_after_it():
    session = statewise.Session()
    script = f"{SIDE_EFFECT} B[t] ~ bernoulli(0.1 + 0.5 * D[t]); censored B[t] == 1; horizon 3"
    result, truth = session.run(f"{script}; L[t] ~ bernoulli(0.2 + 0.6 * D[t-1]); identify g; value g")
    assert "unpaid[" in result.formula and statewise.evaluate(result, session) == pytest.approx(truth.value)


@pytest.mark.parametrize("subject", ["g", "null", "S[t] = <>"])
def test_no_formula_is_given_where_the_loan_fails(subject):
    with pytest.raises(statewise.Error, match=r"linked to what it hides \(open path: C\[1\] <-> Y\[1\]"):
        statewise.run(
            f"A[t] -> C[t], Y[t]; C[t] <-> Y[t]; reward Y[t]; censored C[t]; policy g: A[t] ~ 1; identify {subject}"
        )


def test_null_borrows_its_actions_from_those_in_view():
    session = statewise.Session()
    [result] = session.run("""
        A[1] ~ bernoulli(0.5); A[t] ~ bernoulli(0.1 + 0.8 * A[t-1]); Y[t] ~ bernoulli(0.2 + 0.6 * A[t])
        C[t] ~ bernoulli(0.02 + 0.3 * A[t]); reward Y[t]; censored C[t] == 1; horizon 5; identify null
    """)
    assert "A[t-1]" in result.state and statewise.evaluate(result, session) == pytest.approx(2.5)


def test_a_formula_with_endings_is_evaluated_in_every_way():
    session = statewise.Session()
    result, truth = session.run(f"{SIDE_EFFECT} terminal D[t] == 1; horizon 2; identify g; value g")
    unrolled = result.expr.doit()
    assert not unrolled.has(sympy.Symbol("t"), sympy.Symbol("k"))
    for formula in (result.tree, unrolled):
        assert statewise.evaluate(formula, session, policy="g") == pytest.approx(truth.value)
    assert statewise.expand(result, on=session) == pytest.approx(truth.value)
    assert "censored[2] = 0" in str(statewise.expand(result, {name: [0, 1] for name in "LAWY"}))
    [drawn] = statewise.run(f"{SIDE_EFFECT} censored none; horizon 2; simulate 100000 episodes seed 1")
    frame = drawn.to_frame().query("time <= 2")
    rows = {f"{name}[{t}]": own[name].to_numpy() for t, own in frame.groupby("time") for name in "LAWCYD"}
    assert statewise.evaluate(result, rows) == pytest.approx(truth.value, abs=0.015)
