"""Learned policies, against the best that brute force finds and against their true values."""

import pickle
from itertools import product

import numpy as np
import pytest
import statewise
import studies
from scipy.sparse import csr_array
from sklearn.ensemble import RandomForestRegressor
from statewise.engine.planning.policy_iteration import policy_iteration
from test_estimate import ROWS, is_near, on, table

WORDS = """
    "blood pressure"[t] ~ normal(1e6, 1); Ward ~ choice('east', 'west', 'north')
    Drug[t] ~ choice('none', 'some'); Dose[t] ~ choice(-1, 5)
    Y[t] ~ normal((Drug[t] == 'some') * ("blood pressure"[t] - 1e6) + Dose[t] * if(Ward == 'east', 0.3, -0.3), 0.5)
    action Drug, Dose; reward Y[t]; horizon 2
"""


@pytest.mark.parametrize("ending", ["", "terminal Y[t] == 1"])
@pytest.mark.parametrize("pooling", ["horizon 2", "stationary; discount 0.7; horizon 80"])
def test_the_exact_policy_is_the_best_of_all(ending, pooling):
    session = statewise.Session()
    session.run(f"""
        L[t] ~ bernoulli(0.1 + 0.7 * A[t-1]); A[t] ~ bernoulli(0.5); Y[t] ~ bernoulli(0.1 + 0.7 * A[t] * L[t])
        reward 2 * L[t] - 0.6 * A[t] + Y[t] + 1; {pooling}; {ending}
    """)
    rules = [f"if(L[t], {a}, {b})" for a, b in product((0, 1), repeat=2)]
    values = [session.run(f"policy g: A[t] ~ {a}, A[1] ~ {b}; value g")[-1].value for a, b in product(rules, repeat=2)]
    assert session.run("learn h exactly; value h")[-1].value == pytest.approx(max(values))


@pytest.mark.parametrize("model", ["DISCRETE", "CENSORED", "POOLED"])
def test_enough_logs_give_the_exact_policy(model):
    script = "learn best exactly; value best; simulate 40000 episodes seed 1; learn h; value h"
    _, best, _, learned, truth = statewise.run(f"{getattr(studies, model)}\n{script}")
    assert truth.value == pytest.approx(best.value, rel=0.02)
    assert (learned.trained_on, learned.episodes) == (30000, 10000)
    assert is_near(learned, truth.value)


def test_the_reported_value_is_not_flattered_by_noise():
    session = statewise.Session()
    session.run("L[t] ~ choice(1..10); A[t] ~ choice(1..4); Y[t] ~ normal(0, 1); A[t] -> Y[t]; reward Y[t]; horizon 1")
    script = "simulate 1600 episodes seed {}; learn h using S[t] = <L[t]>; estimate h"
    _, learned, again = zip(*(session.run(script.format(seed)) for seed in range(20)), strict=True)
    assert np.mean([result.value for result in learned]) == pytest.approx(0, abs=0.06)
    assert [result.value for result in again] == [result.value for result in learned]


@pytest.mark.parametrize("model", ["CENSORED", "CONTINUOUS"])
def test_a_saved_policy_is_never_judged_on_what_it_learned_from(model, tmp_path):
    session, folder = statewise.Session(), tmp_path.as_posix()
    script = f'simulate 800 episodes seed 1 to "{folder}/logs.parquet"; learn h; save "{folder}/h.cg"'
    learned = session.run(f"{getattr(studies, model)}\n{script}")[1]
    assert pickle.loads(pickle.dumps(session.workspace.declared.policies)) == session.workspace.declared.policies
    again = statewise.run(f'include "{folder}/h.cg"; load "{folder}/logs.parquet"; estimate h using S')[-1]
    assert (again.episodes, again.interval) == (200, pytest.approx(learned.interval))
    assert session.run("simulate 800 episodes seed 2; estimate h")[-1].episodes == 800


@pytest.mark.parametrize("regressor", [None, RandomForestRegressor(10, min_samples_leaf=20)])
def test_a_fitted_policy_is_saved_and_called(regressor, tmp_path):
    session, path = statewise.Session(regressor=regressor), (tmp_path / "h.cg").as_posix()
    _, learned, truth, _ = session.run(f'{WORDS}simulate 3000 episodes seed 1; learn h; value h; save "{path}"')
    best = 2 * (1 / np.sqrt(2 * np.pi) + (1.5 + 2 * 0.3) / 3)
    assert truth.value == pytest.approx(best, rel=0.08 if regressor is not None else 0.03)
    assert is_near(learned, truth.value)
    assert statewise.run(f'include "{path}"; value h')[-1].value == truth.value
    assert learned.decide({"blood pressure": 1e6 + 1, "Ward": "east"}, t=1) == {"Drug": "some", "Dose": 5}
    assert learned.decide({"blood pressure[t]": 1e6 - 1, "Ward": "west"}, t=2) == {"Drug": "none", "Dose": -1}


def test_a_fitted_policy_keeps_to_what_the_logs_show():
    model = "L[t] ~ normal(0, 1); A[t] ~ bernoulli(0.5 * (L[t] < 0.5)); Y[t] ~ normal(A[t] * (3 + L[t]), 0.1)\n"
    decide = statewise.run(model + "reward Y[t]; horizon 1; simulate 3000 episodes seed 1; learn h")[-1].decide
    assert [decide({"L": value}) for value in (-1, 0, 0.7, 2)] == [1, 1, 0, 0]


def test_a_lucky_rare_action_is_passed_over_and_ties_go_to_the_first():
    lucky, tied = [*["0,0,0", "0,0,2"] * 4, "0,1,1.5"], ["1,0,0", "1,0,2", *["1,1,0", "1,1,2"] * 3]
    decide = on(table("L,A,Y", *lucky, *tied), ROWS, "learn h").decide
    assert [decide({"L": 0}), decide({"L": 1})] == [0, 0]


def test_calling_a_table():
    frame = table("L,A,Y", "0,0,1 0,0,0", "0,1,0 0,1,1", "1,1,1 1,1,1", "1,0,1 1,1,1")
    learned = on(frame, ROWS, "learn h")
    assert learned.value is None
    assert on(frame, ROWS, "learn h; estimate h").biased
    assert [learned.decide({"L": value}, t) for t in (1, 2) for value in (0, 1, 7)] == [0, 0, None, 1, 1, None]
    for row, t, complaint in [
        ({"L": 0}, None, "step"),
        ({}, 1, r"L\[t\]"),
        ({"L": np.nan}, 1, "nan"),
        ({"L": "0"}, 1, "text where a number"),
    ]:
        with pytest.raises(statewise.Error, match=complaint):
            learned.decide(row, t)


def test_counts_are_split_between_learning_and_judging():
    frame = table("L,A,Y", "0,0,1", "0,1,2", "1,0,3", "1,1,0").assign(n=1000)
    learned = on(frame, ROWS, "learn h", weight="n")
    assert learned.trained_on + learned.episodes == 4000
    assert learned.value == pytest.approx(2.5, abs=0.1)


@pytest.mark.parametrize("discount", [0.5, 0.95, 0.9999])
@pytest.mark.parametrize("successors", [1, 3])
def test_policy_iteration_solves_the_bellman_equation(discount, successors):
    random, state = np.random.default_rng(0), np.repeat(np.arange(200), 3)
    moves, rewards = np.zeros((600, 200)), random.random(600)
    for _ in range(successors):
        moves[np.arange(600), (state + random.integers(-2, 3, 600)) % 200] += 1 / successors
    chosen, values = policy_iteration(state, rewards, csr_array(moves), discount)
    assert values == pytest.approx(np.linalg.solve(np.eye(200) - discount * moves[chosen], rewards[chosen]), rel=1e-9)
    assert values == pytest.approx((rewards + discount * moves @ values).reshape(200, 3).max(axis=1), rel=1e-9)


def test_a_threshold_is_learned_as_one_split():
    model = "L ~ normal(0, 1); W ~ normal(0, 1); A ~ bernoulli(0.5); Y ~ normal(A * (L - 0.5) + W, 1); reward Y"
    script = "; simulate 8000 episodes seed 1; learn h using S = <L, W>; show policy h"
    (rule,) = statewise.run(model + script)[-1].rules
    assert rule.count("if(") <= 3


def test_endless_logs_have_the_same_limit_on_decisions():
    with pytest.raises(statewise.Error, match="at most 20,000 decisions"):
        statewise.run("A[t] ~ bernoulli(0.5); Y[t] ~ A[t]; reward Y[t]; horizon 200000; learn h exactly")
