"""Formulas for episodes that end early, and for policies that leave most of a long horizon alone."""

import pickle
from itertools import product

import pytest
import statewise
from worlds import World

CHAIN = """L[t] ~ bernoulli(0.2 + 0.5 * A[t-1] + 0.2 * L[t-1]); A[t] ~ bernoulli(0.2 + 0.3 * L[t] + 0.3 * A[t-1])
    Y[t] ~ bernoulli(0.02 + 0.1 * A[t] * L[t]); action A; reward Y[t] - L[t]\n"""


@pytest.mark.parametrize("seed", range(12))
def test_a_formula_earns_nothing_after_the_ending(seed):
    world, session = World(seed, ends=True), statewise.Session()
    *results, verified = session.run(f"{world.script()}; identify g; identify g as bellman; verify g")
    assert verified.identified_error < 1e-9
    # A deterministic mechanism may leave the policy's actions out of the logs, so the logs here try everything.
    session.run("A[t] ~ choice(0..2)")
    for result in results:
        assert statewise.evaluate(pickle.loads(pickle.dumps(result)), session) == pytest.approx(world.moments("g")[0])


@pytest.mark.parametrize(
    "ending", ["Y[t]", "L[t] == 1 and L[t-1] == 1", "Y[t] and t > 2", "Y[t-1] or L[t] * A[t-1]", "Y[2] == 1"]
)
@pytest.mark.parametrize("form", ["sum", "bellman", "weights"])
def test_one_formula_covers_every_horizon(ending, form):
    session = statewise.Session()
    [result] = session.run(f"{CHAIN} terminal {ending}; policy g: A[t] ~ L[t]; identify g as {form}")
    assert result.scope == "all" and not result.joint
    for horizon in (2, 4):
        [truth] = session.run(f"horizon {horizon}; value g")
        assert statewise.evaluate(result, session) == pytest.approx(truth.value)


def test_an_ending_that_is_confounded_with_the_action_is_not_ignored():
    model = "A[t] -> Y[t], D[t]; A[t] <-> D[t]; reward Y[t]; horizon 2; identify S[t] = <>"
    assert statewise.run(model)[0].identified
    with pytest.raises(statewise.Error, match="does not allow for `terminal`"):
        statewise.run("terminal D[t] == 1; " + model)


def test_a_formula_without_the_ending_is_not_evaluated_on_a_model_with_it():
    session = statewise.Session()
    [result] = session.run(f"{CHAIN} horizon 3; policy g: A[t] ~ 1; identify g; terminal Y[t]")
    with pytest.raises(statewise.Error, match="ends them early"):
        statewise.evaluate(result, session)


@pytest.mark.parametrize("rules", ["A[1] ~ 1", "A[2] ~ L[2], A[T] ~ 1 - A[T-1]"])
def test_a_policy_that_sets_a_few_of_many_steps(rules):
    session = statewise.Session()
    result, truth = session.run(f"{CHAIN} reward Y[T]; horizon 160; policy g: {rules}; identify g; value g")
    assert result.by != "id" and len(result.formula) < 500
    assert statewise.evaluate(result, session) == pytest.approx(truth.value)


def final_outcome_by_hand(reward, horizon, discount):
    """Y counts the steps that were treated, and each step ends the episode with a chance of 1/4 or, if treated, 1/2."""

    def worth(k, y):
        total = 0
        for treated, dies in product((0, 1), repeat=2):
            chance = (0.8 if treated else 0.2) * (0.25 + 0.25 * treated if dies else 0.75 - 0.25 * treated)
            running, final = reward(y + treated, treated)
            is_over = dies or k == horizon
            total += chance * (running + (final if is_over else discount * worth(k + 1, y + treated)))
        return total

    return worth(1, 0)


@pytest.mark.parametrize(
    ("text", "reward"),
    [
        ("Y[T]", lambda y, a: (0, y)),
        ("10 - Y[T]^2", lambda y, a: (0, 10 - y**2)),
        ("Y[T] * (1 - D[T]) - 0.1 * A[t] + 1 + Y[T] * D[T]", lambda y, a: (1 - 0.1 * a, y)),
    ],
)
def test_a_final_outcome_is_read_from_the_last_row_lived(text, reward):
    session = statewise.Session()
    [formula] = session.run(f"""
        A[t] ~ bernoulli(0.5); Y[t] ~ Y[t-1] + A[t]; D[t] ~ bernoulli(0.25 + 0.25 * A[t])
        reward {text}; discount 0.9; terminal D[t] == 1; policy g: A[t] ~ bernoulli(0.8); identify g
    """)
    for horizon in (1, 2, 4):
        truth = final_outcome_by_hand(reward, horizon, 0.9)
        exact, sampled = session.run(f"horizon {horizon}; value g; simulate 20000 episodes under g seed 1")
        assert (exact.value, statewise.evaluate(formula, session)) == pytest.approx((truth, truth))
        assert sampled.value == pytest.approx(truth, rel=0.03)
    assert session.run("horizon 3; verify g")[-1].identified_error < 1e-9
