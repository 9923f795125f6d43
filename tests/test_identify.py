"""`identify` and `verify`: against exact models, and on the textbook's graphs."""

import json
import pickle
from pathlib import Path

import pytest
import statewise
import sympy
import truths
from statewise.engine.identification import ladder

FRONT_DOOR = "X -> M -> Y; X <-> Y\n"
FRONT_DOOR_IN_TIME = "L[t] -> A[t] -> M[t] -> Y[t] -> L[t+1]; A[t] <-> Y[t]; A[t] <-> Y[t+1]; reward Y[t]\n"
FIGURE_4 = "L[1] -> A[1] -> L[2] -> A[2] -> R[3]; L[2] -> R[3]; A[1] -> A[2]; A[1] <-> A[2]; reward R[3]\n"


def last(text):
    return statewise.run(text)[-1]


@pytest.mark.parametrize("seed", [311, 403, 545])
def test_a_front_door_through_a_state_that_holds_a_run_of_earlier_actions(seed):
    assert max(truths.value_case(seed).gaps) < 1e-9


@pytest.mark.parametrize(
    ("case", "count", "rungs"),
    [
        (truths.static_case, 200, {"adjustment", "id"}),
        (truths.value_case, 60, {"theorem", "sharp", "larger state", "history", "id"}),
        (truths.timed_effect_case, 60, {"adjustment", "state"}),
        (truths.one_action_case, 30, {"adjustment", "id"}),
    ],
)
def test_formulas_equal_the_truth(case, count, rungs):
    outcomes = {seed: case(seed) for seed in range(count)}
    assert [seed for seed, (_, gaps) in outcomes.items() if not all(gap < 1e-9 for gap in gaps)] == []
    assert {result.by for result, gaps in outcomes.values() if gaps} >= rungs


def test_each_hedge_is_one():
    refuted = [(seed, result) for seed in range(150) if not (result := truths.static_case(seed).result).identified]
    assert len(refuted) > 20
    for seed, result in refuted:
        edges, outcomes, treated, given, latents = truths.static_question(seed)
        if latents:
            continue
        outer, inner = set(result.hedge.outer), set(result.hedge.inner)
        within = {
            name: truths.Graph(e for e in edges if {e[0], e[2]} <= each) for name, each in enumerate((outer, inner))
        }
        assert within[0].closure([min(outer)], "<->") == outer == within[0].closure(inner, "<-")
        assert within[1].closure([min(inner)], "<->") == inner
        assert outer & {*treated, *given} and not inner & set(treated)
        assert inner <= truths.Graph(edges).without(treated).closure([*outcomes, *given], "<-")


@pytest.mark.parametrize(
    ("graph", "formula", "positivity"),
    [
        ("I -> X -> Y <- W; X <- Z -> Y", "Σ_{Z} P(Y | X, Z) P(Z)", ("P(X, Z) > 0",)),
        (FRONT_DOOR, "Σ_{M} P(M | X) Σ_{X'} P(Y | M, X') P(X')", ("P(M, X) > 0",)),
        (FRONT_DOOR + "I -> X", "Σ_{M} P(M | X) Σ_{X'} P(Y | M, X') P(X')", ("P(M, X) > 0",)),
        (
            "W -> Z -> X -> Y; X <-> W <-> Y",
            "(Σ_{W} P(Y, X | Z, W) P(W)) / (Σ_{W'} P(X | Z, W') P(W'))",
            ("P(X, Z, W) > 0",),
        ),
        ("Y -> X", "P(Y)", ()),
    ],
)
def test_textbook_forms(graph, formula, positivity):
    result = last(f"{graph}; identify P(Y | do(X))")
    assert (result.formula, result.positivity) == (formula, positivity)


def test_formulas_are_sympy_objects():
    result = last(FRONT_DOOR + "identify P(Y | do(X))")
    assert set(map(str, result.expr.free_symbols)) == {"X", "Y"}
    assert pickle.loads(pickle.dumps(result)) == result
    assert sympy.latex(result.expr) == result.latex and "P(Y | M, X')" in sympy.pretty(result.expr)
    assert result.expr.subs("M", 1) == result.expr
    treated = result.expr.subs("X", 1)
    assert "P(M | X = 1)" in str(treated) and "P(Y | M, X')" in str(treated)
    assert set(map(str, treated.free_symbols)) == {"Y"}
    assert json.loads(json.dumps(result.to_dict()))["tree"]["over"] == [{"type": "variable", "name": "M", "primes": 0}]


def test_a_summed_variable_can_be_free_at_another_step():
    result = last("Y[t] -> A[t]; Y[t], A[t] -> Y[t+1]; identify P(Y[T+1] | do(A[1..T]))")
    expanded = result.expr.subs("T", 2).doit()
    assert {str(s) for s in expanded.free_symbols if isinstance(s, sympy.Indexed)} == {"A[1]", "A[2]", "Y[3]"}


def test_figure_4_depends_on_which_decisions_are_left_alone():
    policies = "policy first: A[1] ~ L[1]; policy second: A[2] ~ L[2]; policy both: A[t] ~ L[t]\n"
    first, second, both = statewise.run(FIGURE_4 + policies + "identify first; identify second; identify both")
    assert (first.identified, second.identified, both.identified) == (False, True, True)
    assert (first.hedge.outer, first.hedge.inner) == (("A[1]", "A[2]"), ("A[2]",))


def test_a_state_and_a_policy_may_share_a_name():
    state, policy = statewise.run(FIGURE_4 + "state g[t] = <>; policy g: A[1] ~ 1; identify g; identify policy g")
    assert state.identified and "policy g" in state.notes[-1] and not policy.identified


def test_a_formula_that_is_not_proved_for_every_horizon_says_so():
    result = last(FRONT_DOOR_IN_TIME + "identify S[t]=<L[t]>")
    assert (result.by, result.scope, result.complete) == ("id", 3, False)
    assert "for horizons up to 3; not proved for every horizon" in statewise.render(result)


def test_a_hedge_that_appears_late_is_found():
    result = last("A[t] -> Y[t+1]; A[t] -> Y[t+4]; A[t] <-> Y[t+4]; reward Y[t]; identify S[t]=<>")
    assert (result.identified, result.hedge.horizon) == (False, 4)


def test_factors_that_repeat_fold_into_products():
    short, long = (last(f"{FRONT_DOOR_IN_TIME}horizon {n}; identify S[t]=<L[t]>").formula for n in (17, 29))
    assert long == short.replace("17", "29")
    assert last(f"{FRONT_DOOR_IN_TIME}horizon 6; discount 0.8; verify S[t]=<L[t]>").identified_error < 1e-9


def test_verify_shows_the_error_of_a_failing_state():
    valid, failing = statewise.run("A[t-1], A[t] -> B[t+1]; reward B[t] > 5; verify S[t]=<A[t-1]>; verify S[t]=<>")
    assert valid.error < 1e-9 and not valid.naive
    assert failing.naive and failing.error > 0.05 and failing.identified_error < 1e-9


def test_verify_an_effect():
    identified, refuted = statewise.run(FRONT_DOOR + "verify P(Y | do(X)); X -> Y; verify P(Y | do(X))")
    assert identified.error < 1e-9 and refuted.error > 0.05 and refuted.identified_error is None


def test_verify_catches_a_wrong_formula(monkeypatch):
    monkeypatch.setattr(ladder, "THEOREM", ("nested",))
    result = last("A[t] -> B[t+1]; A[t] <-> B[t+1]; reward B[t]; verify S[t]=<>")
    assert result.error > 0.05 and "is wrong" in statewise.render(result)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("identify P(Y | do(U))", "latent"),
        ("identify P(Y | do(Y))", "overlap"),
        ("identify P(Y | do(Q))", "no variable `Q`"),
        ("identify E(Y | do(X))", "not a probability"),
        ("identify P(Y | set(X))", "do"),
        ("identify P(Y | do(X)) as bellman", "value of a policy"),
        ("identify g", "no state or policy `g`"),
    ],
)
def test_mistakes(query, message):
    with pytest.raises(statewise.Error, match=message):
        last(f"U -> X -> Y; latent U; {query}")


def test_verify_refuses_tables_that_are_too_large():
    with pytest.raises(statewise.Error, match="limit of"):
        last("A[t-30..t] -> Y[t+1]; reward Y[T+1]; verify S[t]=<A[t-30..t-1]>")


def test_the_first_actions_effect_on_the_last_outcome_covers_every_horizon():
    [result] = statewise.run("L[t] -> A[t]; L[t], A[t] -> L[t+1]; identify P(L[T+1] | do(A[1]))")
    assert (result.scope, result.formula) == ("all", "Σ_{L[1]} P(L[T+1] | A[1], L[1]) P(L[1])")


def test_verify_holds_most_of_a_wide_model_still():
    names = ", ".join(f"X{n}[t]" for n in range(30))
    [result] = statewise.run(f"{names} -> A[t] -> Y[t]; X7[t] -> Y[t]; action A; reward Y[t]; verify S[t] = <>")
    assert result.error > 0.01 and result.identified_error < 1e-9 and "holds the rest at 1" in result.notes[0]


def test_the_example_of_figure_4_gives_the_papers_verdicts():
    results = statewise.run((Path(__file__).parent.parent / "examples" / "figures.cg").read_text())
    verdicts = {result.query: result.identified for result in results if result.query.startswith("identify")}
    assert (verdicts["identify first"], verdicts["identify second"]) == (False, True)
