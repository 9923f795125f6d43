"""The checks against brute force on random models."""

from functools import cache

import pytest
import statewise
from generators import latent_chains, random_spec
from oracle import Unrolled, is_open_path, label

CRITERIA = [
    "nested",
    "memoryless",
    "sharp memoryless",
    "sufficient",
    "backdoor",
    "unconfounded",
    "immediate",
    "ignorable",
    "randomized",
    "transient",
    "natural",
]


def check(spec, criterion, horizon=None):
    return statewise.run(f"{spec.script(horizon)}check {criterion} S")[-1]


def assert_witness_is_open(result, criterion, spec):
    if criterion == "nested" or (criterion == "sufficient" and result.reason.startswith("the reward")):
        assert result.witness is None
        return
    model = Unrolled(spec, result.fails_at)
    if criterion == "randomized":
        start, arrow, end = result.witness
        assert (arrow, end) in {
            (a, label(v)) for u, around in model.graph.around.items() if label(u) == start for a, v in around
        }
        return
    questions = (each for t in range(1, model.horizon + 1) for each in model.questions(criterion, t))
    assert any(
        set(map(label, question[3])) == set(result.given) and is_open_path(result.witness, *question)
        for question in questions
    ), result


@pytest.mark.parametrize("seed", range(120))
def test_one_horizon_agrees_with_path_enumeration(seed):
    spec, horizon = random_spec(seed, oddities=0.2 * (seed % 2)), 1 + seed % 3
    model = Unrolled(spec, horizon)
    for criterion in CRITERIA:
        result = check(spec, criterion, horizon)
        assert (result.holds, result.scope) == (model.holds(criterion, by_paths=True), horizon), criterion
        if not result.holds:
            assert_witness_is_open(result, criterion, spec)


@pytest.mark.parametrize("seed", range(1000, 1060))
def test_every_horizon_agrees_with_each_of_the_first_nine(seed):
    spec = random_spec(seed, oddities=0.25 * (seed % 3 > 0))
    model = cache(lambda horizon: Unrolled(spec, horizon))
    for criterion in CRITERIA:
        result = check(spec, criterion)
        horizons = range(1, max(9, result.fails_at or 0) + 1)
        assert result.scope == "all"
        assert result.fails_at == next((n for n in horizons if not model(n).holds(criterion)), None), criterion
        if not result.holds:
            assert_witness_is_open(result, criterion, spec)


@pytest.mark.parametrize("seed", range(24))
def test_chains_that_meet_late_or_never(seed):
    spec = latent_chains(seed)
    result = check(spec, "immediate")
    first = next((n for n in range(1, 36) if not Unrolled(spec, n).holds("immediate")), None)
    assert (result.scope, result.fails_at) == ("all", first)


@pytest.mark.parametrize("seed", range(24))
def test_a_long_horizon_is_judged_like_a_short_one_in_the_same_phase(seed):
    spec, horizon = latent_chains(seed), 40 + seed
    result = check(spec, "immediate", horizon + 60 * 10**7)  # Every period here divides 60.
    assert result.holds == Unrolled(spec, horizon).holds("immediate")


def test_a_state_is_not_sufficient_if_reading_the_cost_does_better():
    results = statewise.run("""
        Cost[t] ~ choice(0, 2); A[t] ~ bernoulli(0.5); B[t+1] ~ A[t]
        reward (A[t] - Cost[t]) * B[t+1]; horizon 1
        policy never: A[t] ~ 0; policy always: A[t] ~ 1; policy cheap: A[t] ~ Cost[t] == 0
        value never; value always; value cheap
        check sufficient S[t] = <>; check sufficient S[t] = <Cost[t]>""")
    assert [result.value for result in results[:3]] == pytest.approx([0, 0, 0.5], abs=0.02)
    assert [result.holds for result in results[3:]] == [False, True]


def test_periods_9_and_11_first_meet_far_back():
    result = statewise.run("""
        U[t-9] -> U[t] -> A[t] -> Y[t+1]; H[t-11] -> H[t] -> Y[t+1]; K[t] -> U[t+2], H[t]
        latent U, H, K; reward Y[t]
        check immediate S[t]=<>""")[-1]
    # The smallest a, b with 2 + 9a = 11b are 1 and 1; with 9a = 2 + 11b they would be 10 and 8.
    assert result.fails_at == 12
    result = statewise.run("""
        U[t-9] -> U[t] -> A[t] -> Y[t+1]; H[t-11] -> H[t] -> Y[t+1]; K[t] -> U[t], H[t+2]
        latent U, H, K; reward Y[t]
        check immediate S[t]=<>""")[-1]
    assert result.fails_at == 91


def test_a_witness_at_a_huge_horizon_is_written_at_that_horizon():
    result = statewise.run("A[t] <-> Y[t+1]; reward Y[T+1]; horizon 1e9; check backdoor S[t]=<A[t-1]>")[-1]
    assert (result.fails_at, result.witness, result.given) == (
        10**9,
        ("A[1000000000]", "<->", "Y[1000000001]"),
        ("A[999999999]",),
    )


def test_a_witness_too_long_to_write_says_where_it_is_shown(monkeypatch):
    monkeypatch.setattr("statewise.engine.horizons.decide.WORK", 200_000)
    text = "A[t], Y[t] -> Y[t+1]; A[1] <-> Y[2]; reward Y[T+1]; horizon 1e9; check backdoor S[t]=<>"
    result = statewise.run(text)[-1]
    assert result.fails_at == 10**9 > result.witness_horizon
    assert result.witness[-1] == f"Y[{result.witness_horizon + 1}]"
    assert "too long to write" in statewise.render(result)


def test_with_no_proof_the_scope_says_what_was_checked(monkeypatch):
    monkeypatch.setattr("statewise.engine.horizons.decide.WORK", 5_000)
    result = statewise.run("""
        U[t-5] -> U[t] -> A[t] -> Y[t+1]; H[t-10] -> H[t] -> Y[t]; K[t] -> U[t], H[t]
        latent U, H, K; reward Y[t]
        check immediate S[t]=<>""")[-1]
    assert result.holds and not result.complete and result.scope != "all"
    assert f"for horizons up to {result.scope}" in statewise.render(result)


def test_a_failure_says_when_the_sharp_conditions_hold():
    sticky = "L[t], A[t-1] -> A[t]; L[t], A[t] -> L[t+1]; reward L[t]; check S[t]=<L[t]>"
    result = statewise.run(sticky)[-1]
    assert (result.holds, result.sharp_holds) == (False, True)
    assert {name: part.holds for name, part in result.parts.items()} == {
        "nested": True,
        "memoryless": False,
        "backdoor": True,
    }
    assert "the sharp ones hold" in statewise.render(result)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (
            "price[t] <-> bookings[t+1]; action price; check backdoor S[t]=<>",
            "decision 1 is confounded: price at step 1 and bookings at step 2 share a hidden cause",
        ),
        (
            "A[t-1], A[t] -> B[t+1]; check memoryless S[t]=<>",
            "the state at step 2 leaves out A at step 1, but A at step 1 affects B at step 3",
        ),
        (
            "A[t] <-> C[t] <-> B[t+1]; reward B[t]; check backdoor S[t]=<C[t]>",
            "decision 1 is confounded: A at step 1 and B at step 2 become linked by conditioning on C at step 1, "
            "where two causes meet",
        ),
        (
            "L[t] -> A[t]; check nested S[t]=<L[t-1]>",
            "the state at step 2 holds L at step 1, which is not new and was not in the state at step 1",
        ),
        ("Sex -> A[t]; check randomized S[t]=<>", "A at step 1 depends on Sex, which the state leaves out"),
    ],
)
def test_reasons(script, reason):
    assert statewise.run(script)[-1].reason == reason
