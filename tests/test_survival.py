"""Formulas for episodes that end early, and for policies that leave most of a long horizon alone."""

import pickle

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
