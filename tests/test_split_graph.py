"""The criteria of the split graph, and queries in d-SWIGs. `test_criteria.py` has the checks against brute force."""

from dataclasses import replace

import pytest
import statewise
from generators import random_spec
from test_find_state import assert_same_states, exhaustive, last

COMPETITOR = "A[t] <-> B[t+1]; A[t-1], A[t] -> B[t+1]; reward B[t]\n"


@pytest.mark.parametrize("seed", range(40))
def test_states_agree_with_exhaustive_search(seed):
    spec = random_spec(seed, oddities=0.15 * (seed % 3 == 1), covariates=("L", "U"))
    spec = replace(spec, state=[], overrides={}, past=int(seed % 7 > 4))
    goal, horizon = ["transient", "natural"][seed % 2], [None, None, None, 2, 4][seed % 5]
    search = f"{spec.script(horizon)}find {goal} state limit 500"
    expected = exhaustive(spec, goal, 2, horizon)
    assert_same_states(last(f"{search} depth 2"), expected)
    assert not (expected and last(search).impossible)


def test_confounding_of_the_next_step_is_transient():
    assert last(COMPETITOR + "find state").impossible
    assert last(COMPETITOR + "find transient state").states == (("A[t-1]",),)
    result = last(COMPETITOR + "check natural S[t] = <A[t-1]>")
    assert result.witness == ("natural(A[1])", "<->", "B[2]")
    assert result.reason.startswith("decision 1 is confounded")


def test_confounding_that_lasts_has_no_transient_state():
    script = COMPETITOR + "A[t] <-> B[t+2]\n"
    result = last(script + "check transient S[t] = <A[t-1]>")
    assert (result.fails_at, result.witness, result.repair) == (2, ("natural(A[1])", "<->", "B[3]"), None)
    assert [each.cause for each in last(script + "find transient state").obstacles] == ["confounding"]


def test_a_natural_state_holds_what_behaviour_remembers():
    script = "L[t], A[t-1] -> A[t]; L[t], A[t] -> L[t+1]; reward L[t]; state S[t] = <L[t]>\n"
    sharp, natural = statewise.run(script + "check sharp S; check natural S")
    assert sharp.holds and not natural.holds
    assert natural.repair.add == ("A[t-1]",)
    assert last(script + "find natural state; why A[t-1]").witness == ("A[1]", "->", "natural(A[2])")
