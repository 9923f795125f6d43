"""Formulas for every horizon, against exact models: sustained settings, and policies that leave steps alone."""

from functools import reduce

import numpy as np
import pytest
import statewise
from generators import now, numbered_spec, random_spec
from oracle import label, spell, term
from truths import confounded_spec, effect_text, exact_models

TEXTBOOK = "L[t] -> A[t], Y[t], L[t+1]; A[t] -> Y[t], L[t+1]; reward Y[t]\n"


def last(text):
    return statewise.run(text)[-1]


def sustained_case(seed):
    rng, spec = confounded_spec(seed)
    spec = [spec, random_spec(seed, covariates=("L", "U")), numbered_spec(seed)][seed % 3]
    anchor, back = rng.choice("tTT"), rng.choice([0, 0, 0, -1])
    names = sorted({end[0] for edge in spec.edges for end in edge[::2] if end[1]} - {*spec.actions, *spec.latents})
    outcomes = [
        term(name, rng.choice([("", 1), ("", 2), end, end]), end)
        for name in rng.sample(names, rng.randint(1, len(names)))
        for end in [(anchor, back + rng.choice([-1, 0, 0, 1]))]
    ]
    free = [name for name in names if all(name != own or first[0] for own, first, _ in outcomes)]
    given = [term(name, ("", 1)) for name in free[:1] if rng.random() < 0.4]
    given += [term("Z")] if term("Z") in spec.state else []
    treated = [term("A", ("", 1), (anchor, back))]
    declared = rng.choice([None, None, None, 4])
    sides = outcomes, treated, given
    try:
        result = last(spec.script(declared) + f"identify {effect_text(*([*map(spell, side)] for side in sides))}")
    except statewise.Error as error:
        assert "exist" in error.message
        return None, []
    gaps = []
    for model, exact in exact_models(spec, result, declared, seed) if result.by in ("state", "history") else ():
        for t in range(1, model.horizon + 1 - back) if anchor == "t" else [0]:
            shown, fixed, seen = (model.select(side, t) for side in sides)
            is_whole = all(model.select([each], t) for side in sides for each in side)
            if is_whole and all((name, t + end[1]) in shown for name, _, end in outcomes if anchor == "t"):
                truth = exact.effect(*([*map(label, side)] for side in (shown - seen, fixed, seen)))
                gaps.append(np.abs(exact.evaluate(result.tree, T=model.horizon, t=t) - truth).max())
    return result, gaps


def partial_case(seed):
    rng, spec = confounded_spec(seed)
    spec = random_spec(seed, covariates=("L", "U")) if seed % 2 else spec
    spec.reward = spec.reward or [now("Y")]
    read = [member for member in spec.state if member[1] == member[2]]
    options = [[], [("T", 0)], [("", 1)], [("", 2), ("T", 0)], [("T", -1)], *[[("t", 0)]] * 4 * len(spec.actions[1:])]
    steps, action = rng.choice(options), rng.choice(spec.actions)
    total = " + ".join(["0", *map(spell, read)])
    rules = ", ".join(f"{spell(term(action, step))} ~ {total}" for step in steps)
    result = last(f"{spec.script()}discount 0.9\n" + (f"policy g: {rules}; identify g" if steps else "identify null"))
    gaps = []
    for model, exact in exact_models(spec, result, None, seed) if result.identified else ():
        decisions = range(1, model.horizon + 1)
        chosen = [t for t in decisions if (action, t) in model.select([term(action, step) for step in steps], t)]
        exact.policy = {
            f"{action}[{t}]": exact.random_law(f"{action}[{t}]", map(label, model.select(read, t))) for t in chosen
        }
        acted = exact.joint(exact.policy)
        rewards = {k: [exact.values(label(v)) for v in model.reward(k)] for k in decisions if model.reward(k)}
        truth = sum(0.9 ** (k - 1) * reduce(np.multiply, factors, acted).sum() for k, factors in rewards.items())
        gaps.append(np.abs(exact.evaluate(result.tree, T=model.horizon) - truth).max())
    return result, gaps


@pytest.mark.parametrize(
    ("case", "count", "rungs"),
    [(sustained_case, 45, {"state", "history"}), (partial_case, 45, {"logs", "larger state", "history"})],
)
def test_formulas_equal_the_truth(case, count, rungs):
    outcomes = {seed: case(seed) for seed in range(count)}
    assert [seed for seed, (_, gaps) in outcomes.items() if not all(gap < 1e-9 for gap in gaps)] == []
    assert {result.by for result, gaps in outcomes.values() if gaps} >= rungs


@pytest.mark.parametrize(
    ("query", "formula"),
    [
        ("P(Y[T] | do(A[1..T]), L[1])", "Σ_{L[2..T]} P(Y[T] | A[T], L[T]) Π_{t=2..T} P(L[t] | A[t-1], L[t-1])"),
        ("P(Y[1..T] | do(A[1..T]))", "Σ_{L[1..T]} P(Y[T] | A[T], L[T]) Π_{t=1..T} P(L[t], Y[t-1] | A[t-1], L[t-1])"),
        ("P(Y[t] | do(A[1..t]))", "Σ_{L[1..t]} P(Y[t] | A[t], L[t]) Π_{k=1..t} P(L[k] | A[k-1], L[k-1])"),
        ("null", "Σ_{k=1..T} E[Y[k]]"),
    ],
)
def test_textbook_formulas(query, formula):
    result = last(f"{TEXTBOOK}identify {query}")
    assert (result.formula, result.scope, result.complete) == (formula, "all", True)


@pytest.mark.parametrize(
    "script",
    [
        TEXTBOOK + "policy g: A[T] ~ 1; verify g",
        TEXTBOOK + "policy g: A[1] ~ L[1]; terminal Y[t] == 1; verify g",
        TEXTBOOK + "terminal Y[t] == 1; verify null",
        TEXTBOOK + "start running; policy g: A[T] ~ L[t-1]; verify g",
        TEXTBOOK + "start running; verify P(Y[1..t] | do(A[1..t]), L[1])",
        TEXTBOOK + "Sex -> L[t], Y[t]; verify P(Y[1..T] | do(A[1..T]), Sex)",
        TEXTBOOK + "Y[t-1] -> A[t]; U -> Y[t]; latent U; verify P(Y[1..T] | do(A[1..T]))",
        "L[t] -> A[t] -> L[t+1]; L[t], A[t] -> End; verify P(End | do(A[1..T]))",
        # The action that is left alone is confounded, so no state passes `check sharp`.
        "A[t], B[t] -> Y[t+1]; B[t] <-> Y[t+1]; action A, B; reward Y[t]; policy g: A[t] ~ 1; verify g",
        "A[t] -> B[t]; A[t], B[t] -> Y[t+1]; action A, B; reward Y[t]; policy g: A[t] ~ 1; verify g",
    ],
)
def test_other_questions_get_a_formula_for_every_horizon(script):
    assert last(script.replace("verify", "identify")).scope == "all"
    assert last(script).identified_error < 1e-9


def test_a_hedge_is_still_found():
    script = TEXTBOOK + "A[t] <-> Y[t]; policy g: A[T] ~ 1\n"
    assert not any(last(f"{script}identify {query}").identified for query in ("g", "P(Y[t] | do(A[1..t]))"))
    assert last(script + "identify null").identified
