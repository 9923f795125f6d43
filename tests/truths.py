"""One seeded, heavily confounded question a call, answered and compared with the truth of an exact model."""

import random
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import statewise
from exact import ExactModel, shadows
from generators import now, random_spec, static_edges
from oracle import Graph, Unrolled, label, spell

MOST_VARIABLES = 16


class Outcome(NamedTuple):
    result: statewise.Result
    gaps: list
    """One for each formula and horizon that was small enough to compare."""


def static_question(seed):
    """Most have a hidden cause of treatment and outcome, which leaves a hedge or work for the ID algorithm."""
    rng = random.Random(f"effect {seed}")
    while True:
        edges = static_edges(rng, rng.randint(4, 8), directed=0.4, bidirected=0.25)
        graph, names = Graph(edges), sorted({end for edge in edges for end in edge[::2]})
        pairs = [(a, b) for a in names for b in sorted(graph.closure([a], "->") - {a}) if (a, "->", b) not in edges]
        if pairs and len(names) + sum(edge[1] == "<->" for edge in edges) < MOST_VARIABLES:
            break
    cause, effect = rng.choice(pairs)
    if rng.random() < 0.8:
        edges = [(a, arrow, b) for a, arrow, b in edges if arrow == "->" or a != cause or (a, "->", b) not in edges]
        edges = sorted({*edges, (cause, "<->", effect)})
    sides = [effect], [cause], [], []
    for name in sorted({end for edge in edges for end in edge[::2]} - {cause, effect}):
        if rng.random() < 0.25:
            rng.choice(sides).append(name)
    return edges, *sides


def effect_text(outcomes, treated, given):
    return f"P({', '.join(outcomes)} | do({', '.join(treated)}){''.join(f', {name}' for name in given)})"


def static_case(seed):
    edges, outcomes, treated, given, latents = static_question(seed)
    lines = [*map(" ".join, edges), *(f"latent {name}" for name in latents)]
    [result] = statewise.run("\n".join([*lines, f"identify {effect_text(outcomes, treated, given)}"]))
    if not result.identified:
        return Outcome(result, [])
    assert not shadows(result.tree, {(name, 0) for name in (*outcomes, *treated, *given, *result.spare)})
    assert not any(name in result.formula for name in latents)
    exact = ExactModel({end for edge in edges for end in edge[::2]}, edges, seed)
    return Outcome(result, [np.abs(exact.evaluate(result.tree) - exact.effect(outcomes, treated, given)).max()])


def confounded_spec(seed):
    rng = random.Random(f"template {seed}")
    spec = random_spec(seed, oddities=0.1, covariates=("L", "U"))
    names = sorted({end[0] for edge in spec.edges for end in edge[::2] if end[1] and end[1][0] == "t"})
    for _ in range(rng.randint(0, 2)):
        a, b = rng.sample(names, 2)
        spec.edges.append((now(a, rng.randint(0, 1)), "<->", now(b)))
    spec.reward = spec.reward or [now("Y")]
    return rng, spec


def exact_models(spec, result, declared, seed):
    for horizon in [declared] if declared else range(1, 6 if result.scope == "all" else min(6, result.scope + 1)):
        model = Unrolled(spec, horizon)
        if len(model.vertices) + sum(edge[1] == "<->" for edge in model.graph.edges) <= MOST_VARIABLES:
            yield model, ExactModel.unrolled(model, seed)


def value_case(seed):
    """A state, or a named policy that reads it and leaves all but one step alone. Every form is compared."""
    rng, spec = confounded_spec(seed)
    declared, only = rng.choice([None, None, 2, 3]), rng.choice([None, None, None, 1, 2])
    session, subject = statewise.Session(), "g" if only else "S"
    session.run(spec.script(declared) + "discount 0.9")
    read = [member for member in spec.state if member[1] == member[2]]
    session.run(f"policy g: A[{only or 1}] ~ {' + '.join(['0', *map(spell, read)])}")
    [result] = session.run(f"identify {subject}")
    if not result.identified:
        return Outcome(result, [])
    forms = [] if result.by == "id" else session.run(f"identify {subject} as bellman; identify {subject} as weights")
    gaps = []
    for model, exact in exact_models(spec, result, declared, seed):
        steps = range(1, model.horizon + 1)
        chosen = [(a, model.state(t)) for t in steps for a in sorted(model.actions(t))]
        if only:
            chosen = [(("A", only), model.select(read, only))] * (only in steps)
        exact.policy = {label(action): exact.random_law(label(action), map(label, state)) for action, state in chosen}
        acted = exact.joint(exact.policy)
        rewards = {k: [exact.values(label(v)) for v in model.reward(k)] for k in steps if model.reward(k)}
        truth = sum(0.9 ** (k - 1) * reduce(np.multiply, factors, acted).sum() for k, factors in rewards.items())
        gaps += (np.abs(exact.evaluate(each.tree, T=model.horizon) - truth).max() for each in (result, *forms))
        if result.joint and not only:
            shown = {label(v) for k in steps for v in model.state(k) | model.actions(k) | model.reward(k)}
            joint = replace(result, expr=result.joint_expr)
            for each in (joint, *session.run("identify S as recursion")):
                gaps.append(np.abs(exact.evaluate(each.tree, T=model.horizon) - exact.keep(acted, shown)).max())
    return Outcome(result, gaps)


def timed_effect_case(seed):
    """The effect of all actions on the last outcome, or of one action on the next."""
    rng, spec = confounded_spec(seed)
    late = ("Y", 2) not in Unrolled(spec, 1).vertices
    declared, moves = rng.choice([None, None, 4]), rng.random() < 0.3
    outcome = ("t" if moves else "T") + "+1" * (not late)
    [result] = statewise.run(spec.script(declared) + f"identify P(Y[{outcome}] | do(A[{'t' if moves else '1..T'}]))")
    gaps = []
    for model, exact in exact_models(spec, result, declared, seed) if result.identified else ():
        steps = range(1, model.horizon + 1)
        for t in steps if moves else [model.horizon]:
            if result.t is None or (t == result.t and model.horizon == result.scope):
                truth = exact.effect([f"Y[{t + (not late)}]"], [f"A[{k}]" for k in ([t] if moves else steps)], [])
                gaps.append(np.abs(exact.evaluate(result.tree, T=model.horizon, t=t) - truth).max())
    return Outcome(result, gaps)


def one_action_case(seed):
    """The effect of an early or a late action on a late outcome, with no horizon declared."""
    rng, spec = confounded_spec(seed)
    lead = int(("Y", 2) in Unrolled(spec, 1).vertices) - rng.randint(0, 1)
    step = rng.choice(["1", "2", "T", "T-1"])
    [result] = statewise.run(spec.script(None) + f"identify P(Y[T{lead:+}] | do(A[{step}]))")
    gaps = []
    for model, exact in exact_models(spec, result, None, seed) if result.identified else ():
        outcome, action = model.horizon + lead, {"1": 1, "2": 2, "T": model.horizon, "T-1": model.horizon - 1}[step]
        if {("Y", outcome), ("A", action)} <= set(model.vertices):
            truth = exact.effect([f"Y[{outcome}]"], [f"A[{action}]"], [])
            gaps.append(np.abs(exact.evaluate(result.tree, T=model.horizon) - truth).max())
    return Outcome(result, gaps)
