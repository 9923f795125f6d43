"""Checks, searches and threats where episodes end early or are lost."""

import pytest
import statewise
from cohorts import Cohort, written

CONFOUNDED = "A[t] -> D[t], Y[t]; A[t] <-> D[t]; action A; reward Y[t]; terminal D[t] == 1\n"
FRAIL = "U -> D[t], Y[t]; latent U; A[t] -> D[t], Y[t]; action A; reward Y[t]\n"


def cohort_of(seed, **options):
    return Cohort(seed, ends=seed % 3 != 1, loses=seed % 3 != 2, **options)


@pytest.mark.parametrize("criterion", ["", "sharp", "backdoor", "unconfounded", "immediate", "ignorable", "natural"])
def test_what_terminal_reads_is_news(criterion):
    [result] = statewise.run(f"{CONFOUNDED} check {criterion} S[t] = <>")
    assert (result.holds, result.fails_at) == (False, 2)
    assert "D[1]" in result.witness and "terminal" not in str((result.witness, result.given, result.reason))


def test_an_ending_is_news_even_if_no_action_moves_the_reward():
    [result] = statewise.run("A[t] -> D[t]; A[t] <-> D[t]; reward 1 + 0 * A[t]; terminal D[t]; check ignorable S = <>")
    assert not result.holds


def test_survivors_remember_their_treatment_through_a_frailty():
    free, among, found = statewise.run(f"{FRAIL} check sharp S[t] = <>; terminal D[t] == 1; check sharp S; find state")
    assert free.holds and not among.holds
    assert found.impossible and found.history_works and found.measure == (("U",),)


def test_survival_can_link_two_variables():
    [result] = statewise.run("A[t] -> X[t], Y[t]; U -> Y[t]; latent U; reward Y[t]; terminal X[t] > Y[t]; check S = <>")
    assert "X[1] -> terminal[1] <- Y[1]" in " ".join(result.witness) and "not having ended" in result.reason


def test_a_state_holds_what_decides_survival():
    model = "W[t-1] -> W[t] -> A[t], D[t]; A[t] -> D[t], Y[t]; action A; reward Y[t]; terminal D[t] == 1\n"
    check, found, why = statewise.run(f"{model} check S[t] = <>; find state; why W[t]")
    assert check.repair.add == ("W[t]",) and found.states == (("W[t]",),) and why.needed


@pytest.mark.parametrize(
    ("ending", "needed"),
    [("D[2] == 1", "L"), ("D[T-1] == 1", "L"), ("D[t] == 1 and L[2] == 1", "L"), ("D[t] > B", "B")],
)
def test_an_ending_may_read_numbered_and_baseline_variables(ending, needed):
    model = f"L[t] -> D[t], A[t]; A[t] -> D[t], Y[t]; B -> A[t]; action A; reward Y[t]; horizon 5; terminal {ending}\n"
    check, found = statewise.run(f"{model} check sharp S[t] = <>; find sharp state")
    assert not check.holds and check.parts["nested"].holds
    assert found.states and all(needed in str(state) for state in found.states)


def test_an_ending_in_a_regime():
    model = "L[1] -> A[1], D[1]; A[1] -> D[1], Y; A[2] -> Y; action A; reward Y; terminal D[t] == 1\n"
    assert statewise.run(f"{model} find sufficient state")[0].states == ((("L[1]",), ("A[1]",)),)


def test_the_loan_of_stayers_is_a_part_of_the_check():
    model = "L[t] -> C[t], Y[t]; A[t] -> C[t], Y[t]; action A; reward Y[t]; censored C[t] == 1\n"
    check, found, hidden = statewise.run(f"{model} check S[t] = <>; find state; latent L; find state")
    assert [name for name, part in check.parts.items() if not part.holds] == ["censoring"]
    assert check.repair.add == ("L[t]",) and found.states == (("L[t]",),)
    assert [obstacle.cause for obstacle in hidden.obstacles] == ["censoring"] and hidden.measure == (("L",),)


def test_a_mark_is_no_reward_by_default():
    assert statewise.run("A[t] -> C[t], Y[t]; censored C[t] == 1; check S[t] = <>")[0].holds


@pytest.mark.parametrize("seed", range(24))
def test_found_states_are_the_least_that_pass(seed):
    cohort, session = cohort_of(seed), statewise.Session()
    goal = ["sharp", ""][seed % 2]
    [found] = session.run(f"{cohort.script()} horizon {['any', 3][seed % 4 // 2]}; find {goal} state limit 100")
    valid = [state for state in cohort.states() if session.run(f"check {goal} {written(state)}")[0].holds]
    shallow = set(cohort.states())
    least = {state for state in valid if not any(other < state for other in valid)}
    assert found.complete and {frozenset(state) for state in found.states} & shallow == least


@pytest.mark.parametrize("seed", range(24))
def test_a_state_that_passes_gives_the_true_value(seed):
    cohort, session = cohort_of(seed), statewise.Session()
    [found] = session.run(f"{cohort.script()} horizon 3; policy g: A[t] ~ 1; find sharp state")
    truth = cohort.value(3, lambda x, k, natural: 1, lambda x, k: x("Y", k))
    for state in found.states:
        [estimate] = session.run(f"state {written(state)}; estimate g using S exactly")
        assert estimate.value == pytest.approx(truth)
    assert found.states or found.impossible


@pytest.mark.parametrize(
    "endings", ["terminal D[t] == 1", "terminal F[t] == 1", "censored D[t] == 1", "terminal D[t]; censored F[t]"]
)
def test_threats_are_the_edges_with_which_the_check_fails(endings):
    model = f"L[t] -> A[t], Y[t]; A[t] -> Y[t], D[t]; F[t] ~ 0; action A; reward Y[t]; {endings}; state S[t] = <L[t]>\n"
    [found] = statewise.run(f"{model} find threats S depth 1 limit 200")
    listed = {threat.edge for threat in found.threats}
    names = ["A", "D", "F", "L", "Y"]
    edges = [f"{a}[t] <-> {b}[t]" for a in names for b in names if a < b]
    edges += [f"{a}[t-1] {arrow} {b}[t]" for a in names for b in names for arrow in ("->", "<->")]
    for edge in (*edges, "L[t] -> D[t]", "Y[t] -> D[t]", "D[t] -> Y[t]", "F[t] -> D[t]", "F[t] -> Y[t]"):
        assert statewise.run(f"{model} {edge}; check sharp S")[0].holds == (edge not in listed), edge
    for threat in found.threats:
        assert "terminal" not in str(threat.to_dict())
        assert not threat.survivor or statewise.run(f"{model} {threat.edge}; {threat.survivor}; check sharp S")[0].holds
