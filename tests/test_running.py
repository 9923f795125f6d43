"""`start running` against brute force on graphs with a long past written out."""

from dataclasses import replace
from functools import cache

import pytest
import statewise
from generators import latent_chains, random_spec
from oracle import Unrolled
from test_criteria import CRITERIA, assert_witness_is_open, check
from test_find_state import GOALS, assert_same_states, exhaustive, has_numbered_member, last


@pytest.mark.parametrize("seed", range(60))
def test_one_horizon_agrees_with_a_long_past(seed):
    spec, horizon = replace(random_spec(seed, oddities=0.3 * (seed % 2), max_lag=3), past=24), 1 + seed % 3
    model = Unrolled(spec, horizon)
    for criterion in CRITERIA:
        result = check(spec, criterion, horizon)
        assert (result.holds, result.scope) == (model.holds(criterion), horizon), criterion
        if not result.holds:
            assert_witness_is_open(result, criterion, spec)


@pytest.mark.parametrize("seed", range(1000, 1020))
def test_every_horizon_agrees_with_each_of_the_first_six(seed):
    spec = replace(random_spec(seed, oddities=0.25 * (seed % 3 > 0)), past=16)
    model = cache(lambda horizon: Unrolled(spec, horizon))
    for criterion in CRITERIA:
        result = check(spec, criterion)
        horizons = range(1, max(6, result.fails_at or 0) + 1)
        assert result.scope == "all"
        assert result.fails_at == next((n for n in horizons if not model(n).holds(criterion)), None), criterion


@pytest.mark.parametrize("seed", range(24))
def test_chains_that_meet_long_before_step_1_or_never(seed):
    spec = replace(latent_chains(seed), past=50)
    assert check(spec, "immediate", 1).holds == Unrolled(spec, 1).holds("immediate")


def test_periods_9_and_11_meet_90_steps_before_the_first_decision():
    result = last("""
        U[t-9] -> U[t] -> A[t] -> Y[t+1]; H[t-11] -> H[t] -> Y[t+1]; K[t] -> U[t], H[t+2]
        latent U, H, K; reward Y[t]; start running
        check immediate S[t]=<>""")
    assert result.fails_at == 1
    assert "K[-89]" in result.witness


@pytest.mark.parametrize("seed", range(24))
def test_states_agree_with_exhaustive_search(seed):
    spec = random_spec(seed, oddities=0.15 * (seed % 2), covariates=("L", "U"))
    spec = replace(spec, state=[], overrides={}, past=1)
    goal, horizon = list(GOALS)[seed % 3], [None, 1, 2, 4][seed % 4]
    found = last(f"{spec.script(horizon)}find {goal} state depth 1 limit 500")
    found = replace(found, states=[state for state in found.states if not has_numbered_member(state)])
    assert_same_states(found, exhaustive(spec, goal, 1, horizon))


def test_a_single_decision_may_need_what_came_before_step_1():
    script = "L[t-1] -> U[t], Y[t]; U[1] -> A -> Y[t]; latent U; reward Y[t]; horizon 1; start running\n"
    assert last(script + "find state").states == (("L[t-1]",),)


def test_separations_and_paths_reach_into_the_past():
    session = statewise.Session()
    session.run("U[t-3] -> X[t], Y[t]; horizon 2")
    assert session.run("check X[t] _||_ Y[t]")[-1].holds
    assert session.run("start running; check X[t] _||_ Y[t]")[-1].witness == ("X[1]", "<-", "U[-2]", "->", "Y[1]")
    assert session.run("paths X[2] ~*~ Y[2]")[-1].paths == (("X[2]", "<-", "U[-1]", "->", "Y[2]"),)
    assert session.run("find separator X[1] _||_ Y[1]")[-1].sets == (("U[-2]",),)
    found = session.run("find independencies limit 500")[-1].independencies
    assert ("X[1]", "Y[1]") not in {(each.left, each.right) for each in found}
    assert ("X[1]", "<->", "Y[1]") in session.run("show projection")[-1].edges
    assert "not shown" in session.run("show graph horizon 2")[-1].notes[0]


def test_an_endless_past_may_hold_endless_paths():
    result = last("K[t] -> X[t], Y[t]; X[t-1] -> X[t]; Y[t-1] -> Y[t]; start running; paths X[1] ~*~ Y[1] limit 20")
    assert result.more
    assert [len(path) for path in result.paths] == list(range(5, 85, 4))
