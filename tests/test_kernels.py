"""The ID algorithm on one step's kernel, against exact values."""

import pytest
import statewise
from hedged import front_door

EVERY_STEP = "M[t-1] -> L[t] -> A[t] -> M[t] -> Y[t] <- L[t]; A[t] <-> Y[t]; reward Y[t]; state S[t] = <L[t]>\n"


@pytest.mark.parametrize("seed", range(12))
def test_each_form_equals_the_truth(seed):
    session = statewise.Session()
    form = ["sum", "bellman", "weights", "influence"][seed % 4]
    found = session.run(front_door(seed) + f"identify g as {form} explain")[-1]
    assert (found.by, found.scope, found.form) == ("id", "all", form) and found.derivation
    if form == "influence":
        assert session.run("horizon 2; verify g as influence")[-1].identified_error < 1e-7
    else:
        truth = session.run("horizon 2; value g" if form == "weights" else "horizon 4; value g")[-1].value
        value = statewise.evaluate(found, session, policy="g", horizon=2 if form == "weights" else 4)
        assert value == pytest.approx(truth)


@pytest.mark.parametrize("form", ["sum", "bellman", "recursion", "weights", "influence"])
def test_the_formula_does_not_grow_with_the_horizon(form):
    short, long = (statewise.run(EVERY_STEP + f"horizon {n}; identify S as {form}")[-1] for n in (55, 10**6 + 55))
    assert long.form == form and long.formula.replace("10000", "") == short.formula


def test_a_logged_cause_of_the_mediator_joins_the_state():
    found = statewise.run(EVERY_STEP + "W[t] -> A[t], M[t]; identify S")[-1]
    assert found.scope == "all" and "W[t]" in found.state


@pytest.mark.parametrize("edge", ["A[t] -> Y[t]", "A[t] <-> M[t]", "M[t] <-> Y[t]", "A[t] <-> L[t] <-> M[t]"])
def test_a_hedge_within_the_step_is_still_found(edge):
    assert not statewise.run(EVERY_STEP + f"{edge}; policy g: A[t] ~ L[t]; identify g")[-1].identified


def test_a_hidden_cause_that_lasts_is_not_taken_one_step_at_a_time():
    found = statewise.run(EVERY_STEP + "H -> A[t], Y[t], L[t]; latent H; identify S")[-1]
    assert not (found.identified and found.scope == "all")
