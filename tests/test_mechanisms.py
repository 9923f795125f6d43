"""Expressions, mechanisms, params and policies, and the mistakes that they refuse."""

from math import e, exp, log, sqrt

import pytest
import statewise


def value(script, policy="null"):
    return statewise.run(f"{script}\nvalue {policy}")[-1].value


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 + A * 3 - 8 / A / 2", 5),
        ("-A^2 + 2^-1 + A^3^0", -1.5),
        ("(A > 1) + (A >= 3) + (A == 2) + (A != 2) + (A < 2) + (A <= 2)", 3),
        ("(A and 3) + (0 or A) + (not A) + (not A > 5 and A)", 3),
        ("min(A, 5, 1) + max(A, -1) + clip(A, 3, 4) + abs(-A)", 8),
        ("exp(A - 1) + log(A) + sqrt(A)", e + log(2) + sqrt(2)),
        ("floor(-A / 4) + round(A + 0.5) + round(A - 0.6)", 3),
        ("logistic(A) + logistic(-1000 * A) + logistic(1000 * A)", 1 / (1 + exp(-2)) + 1),
        ("if(A == 2, 7, 1 / (A - 2))", 7),
        ("(A == 2 or 1 / (A - 2) > 0) + (A != 2 and log(A - 2) > 0)", 1),
        ("mix(A - 2: sqrt(-1), 5: 4)", 4),
    ],
)
def test_arithmetic(expression, expected):
    model = f"A ~ 2; Y ~ {expression} + 0 * A; reward Y"
    assert value(model) == pytest.approx(expected)
    # A continuous variable keeps the sampler from compiling the model to tables.
    sampled = statewise.run(f"{model}; Noise ~ normal(0, 1); simulate 3 episodes")[-1]
    assert sampled.value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("draw", "mean", "variance"),
    [
        ("bernoulli(0.003)", 0.003, 0.003 * 0.997),
        ("binomial(40, 0.3)", 12, 8.4),
        ("poisson(3.5)", 3.5, 3.5),
        ("normal(1, 3)", 1, 9),
        ("uniform(2, 8)", 5, 3),
        ("choice(0..2, 9)", 3, 12.5),
        ("mix(1: 0, 3: choice(2, 6))", 3, 6),
        ("bernoulli(0.5) - bernoulli(0.5)", 0, 0.5),
    ],
)
@pytest.mark.parametrize("extra", ["", "Noise ~ normal(0, 1)"])
def test_draws(draw, mean, variance, extra):
    result = statewise.run(f"A ~ 1; Y ~ A * ({draw}); {extra}; reward Y; simulate 100000 episodes seed 1")[-1]
    assert result.value == pytest.approx(mean, abs=4 * sqrt(variance / 100_000))
    assert result.sd == pytest.approx(sqrt(variance), rel=0.1)


def test_time_and_overrides():
    model = "A[t] ~ 1; Y[t] ~ t * A[t] + Y[t-1] * 0; reward Y[t]; horizon 4"
    assert value(model) == 10
    assert value(f"{model}; Y[2] ~ 100 * A[2]") == 108
    assert value(f"{model}; Y[T] ~ 100 * A[T]") == 106
    assert value("A[t] ~ 1; Y[t+1] ~ t * A[t]; reward Y[t]; horizon 4") == 10


def test_a_param_changes_every_mechanism_that_uses_it():
    session = statewise.Session()
    session.run("param b = 0.5; A ~ bernoulli(b); Y ~ A * b; reward Y; policy g: A ~ 2 * b")
    assert [r.value for r in session.run("value null; value g; param b = 1; value null; value g")] == [0.25, 0.5, 1, 2]


def test_a_mechanism_replaces_its_own_edges():
    session = statewise.Session()
    assert not session.run("X ~ 1; W ~ 1; Y ~ X; check X _||_ Y")[-1].holds
    assert [result.holds for result in session.run("Y ~ W; check X _||_ Y; check W _||_ Y")] == [True, False]


def test_what_a_policy_does_not_set_is_left_to_null():
    model = "A[t] ~ 1; B[t] ~ 10 * A[t]; Y[t] ~ A[t] + B[t]; action A, B; reward Y[t]; horizon 3\n"
    assert value(model + "policy g: A[2] ~ 2", "g") == 11 + 22 + 11
    assert value(model + "policy g: B[t] ~ 0, B[3] ~ 5", "g") == 1 + 1 + 6
    assert value(model + "policy g: A[t] ~ table(Y[t-1] | 0: 3 | 11: 2)", "g") == 33 + 11 + 22


BASE = "L[t] ~ choice(0, 2); U[t] ~ choice(0, 1); latent U; A[t] ~ U[t]; Y[t] ~ A[t]; reward Y[t]; horizon 3\n"


@pytest.mark.parametrize("query", ["value null", "simulate 100 episodes seed 1"])
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("Y[t] ~ A[t] + bernoulli(L[t])", r"`Y\[t\]`, `bernoulli\(2\)` needs a probability.*L\[t\] = 2"),
        ("Y[t] ~ A[t] / L[t]", r"`Y\[t\]`, a division by zero.*L\[t\] = 0"),
        ("Y[t] ~ A[t] + log(L[t])", r"`log\(0\)` has no finite value"),
        ("Y[t] ~ A[t] + exp(400 * L[t])", r"`exp\(800\)` has no finite value"),
        ("Y[t] ~ A[t] + 1e200 * L[t] * 1e200", "has no finite value"),
        ("Y[t] ~ A[t] * 1e308", "too large"),
        ("Y[t] ~ normal(A[t], -L[t])", "standard deviation of 0 or more"),
        ("Y[t] ~ binomial(L[t] / 4, A[t])", "whole number of trials"),
        ("Y[t] ~ mix(L[t]: 1, 0: A[t])", "not all 0"),
        ("Y[t] ~ A[t] + W[t]", r"`W\[t\]` has no mechanism"),
        ("L[t] <-> Y[t]", "latent variable in its place"),
        ("L[t] ~ Y[t]; U[t] ~ L[t]", "cycle"),
        ("L[t] ~ choice('low', 'high'); Y[t] ~ A[t] + L[t]", "text where a number is needed"),
        ("L[t] ~ choice('low', 'high'); Y[t] ~ A[t] * (L[t] == 'Low')", "differ in letter case"),
        ("L[t] ~ mix(1: L[t-1], 1: 'low'); Y[t] ~ A[t] * (L[t] == 'low')", "before step 1"),
        ("horizon any", "horizon is `any`"),
        ("horizon 1000001", "at most 1,000,000 steps"),
        ("terminal U[t] == 1", "latent"),
        ("terminal 1 / L[t] > 2", "`terminal`, a division by zero"),
    ],
)
def test_mistakes_in_mechanisms(mistake, message, query):
    with pytest.raises(statewise.Error, match=message) as caught:
        statewise.run(f"{BASE}{mistake}\n{query}")
    assert caught.value.line


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("g: A[t] ~ U[t]", "latent"),
        ("g: A[t] ~ Y[t]", "not yet known"),
        ("g: A[t] ~ L[t+1]", "not yet known"),
        ("g: L[t] ~ 1", "not an action"),
        ("g: A[t] ~ Typo[t]", "no variable"),
        ("g: A[t] ~ 1 / L[t]", "the policy `g`, a division by zero"),
        ("g: A[t] ~ table(L[t] | 0: 1 | 0: 0)", "same state"),
        ("null: A[t] ~ 1", "own behaviour"),
        ("gg: A[t] ~ 1", "did you mean `gg`"),
    ],
)
def test_mistakes_in_policies(policy, message):
    with pytest.raises(statewise.Error, match=message):
        value(f"{BASE}policy {policy}", "g")


def test_a_refused_mechanism_leaves_the_model_as_it_was():
    session = statewise.Session()
    session.run(BASE)
    with pytest.raises(statewise.Error, match="cycle"):
        session.run("A[t] ~ Y[t]")
    assert session.run("value null")[-1].value == pytest.approx(1.5)


def test_an_episode_too_large_to_hold_is_refused():
    wide = "\n".join(f"X{n}[t] ~ 1" for n in range(60))
    with pytest.raises(statewise.Error, match="limit is 50,000,000"):
        statewise.run(f"{BASE}{wide}\nhorizon 1000000; simulate 1 episode")


def test_an_action_that_the_policy_always_sets_needs_no_mechanism():
    assert value("Y[t] ~ A[t]; reward Y[t]; horizon 3; policy g: A[t] ~ 2", "g") == 6


def test_an_error_points_at_the_mechanism_that_it_names():
    script = "A[t] ~ 1; P[t] ~ 1 / (3 - t)\nP[3] ~ 0\nQ[t] ~ 1 / (3 - t)\nhorizon 3; simulate 1 episode"
    with pytest.raises(statewise.Error, match=r"mechanism of `Q\[t\]`") as caught:
        statewise.run(script)
    assert caught.value.line == 3
