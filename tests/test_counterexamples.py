"""Each counterexample runs, lies on the graph, and shows what it says. Laws come from a plain reading of its script."""

import math
import operator
from collections import defaultdict
from graphlib import TopologicalSorter
from itertools import product

import pytest
import statewise
from generators import random_spec
from oracle import label
from statewise.engine.model.expressions import Number, terms_in
from statewise.engine.model.terms import Term
from test_walks import names, static_case

OPERATORS = {"!=": operator.ne, "*": operator.mul, "floor": math.floor, "+": lambda *x: sum(x)}


def outcomes(expression, row):
    if isinstance(expression, Number | Term):
        return [(expression.value if isinstance(expression, Number) else row[str(expression)], 1)]
    if expression.operator == "bernoulli":
        return [(0, 1 - expression.operands[0].value), (1, expression.operands[0].value)]
    choices = product(*(outcomes(operand, row) for operand in expression.operands))
    return [(OPERATORS[expression.operator](*(v for v, _ in own)), math.prod(p for _, p in own)) for own in choices]


def model_of(script):
    session = statewise.Session()
    session.run(script)
    return session.workspace.declared.model


def logged_law(model, wanted):
    """Of these variables, or of all that are observed and have a mechanism of their own."""
    rules = {str(rule.target): rule.expression for rule in model.mechanisms if not rule.target.moves}
    order = TopologicalSorter({name: list(map(str, terms_in(rule))) for name, rule in rules.items()}).static_order()
    coin = statewise.parse("X ~ bernoulli(0.5)").statements[0].mechanism.expression
    rows = [({}, 1.0)]
    for name in order:
        rows = [(row | {name: v}, p * q) for row, p in rows for v, q in outcomes(rules.get(name, coin), row)]
    law = defaultdict(float)
    for row, chance in rows:
        for filled in product((0, 1), repeat=len(lacking := [name for name in wanted if name not in row])):
            law[tuple((row | dict(zip(lacking, filled, strict=True)))[name] for name in wanted)] += chance / 2 ** len(
                lacking
            )
    return law


def assert_twins(result):
    assert result.found and len(result.scripts) == 2
    values = [statewise.run(script)[-1].value for script in result.scripts]
    assert values == pytest.approx(result.values) and abs(values[0] - values[1]) > 0.01
    models = list(map(model_of, result.scripts))
    hidden = {term.name for term in models[0].latents}
    targets = (rule.target for model in models for rule in model.mechanisms)
    wanted = sorted({str(term) for term in targets if not term.moves and term.name not in hidden})
    first, second = (logged_law(model, wanted) for model in models)
    assert dict(first) == pytest.approx(dict(second))
    return first, wanted


def projection(session):
    return {
        (a, arrow, b) if arrow == "->" else (arrow, *sorted((a, b)))
        for a, arrow, b in session.run("show projection")[-1].edges
    }


@pytest.mark.parametrize("seed", range(60))
def test_a_hedge_of_an_effect_gives_two_models_with_the_same_logs(seed):
    rng, session, graph, vertices = static_case(seed, size=7, directed=0.35, bidirected=0.2)
    cause, _, effect = rng.choice(sorted(edge for edge in graph.edges if edge[1] == "->"))
    effect = rng.choice(sorted(graph.closure([effect], "->")))
    others = [vertex for vertex in vertices if vertex not in (cause, effect)]
    rng.shuffle(others)
    session.run(f"latent {names(others[: 1 + seed % 2])}")
    treated = [cause, *others[2 : 2 + (seed % 3 == 0)]]
    asked = f"P({names([effect, *others[3 : 3 + (seed % 4 == 0)]])} | do({names(treated)}))"
    verdict, result = session.run(f"identify {asked}; show counterexample {asked}")
    assert result.found != verdict.identified
    if result.found:
        law, wanted = assert_twins(result)
        own = statewise.Session()
        own.run(result.scripts[0])
        assert projection(own) <= projection(session)
        for action in treated:
            causes = [wanted.index(label(v)) for v in graph.closure([action], "<-") - {action} if label(v) in wanted]
            taken = defaultdict(set)
            for row in law:
                taken[tuple(row[n] for n in causes)].add(row[wanted.index(label(action))])
            assert all(len(each) > 1 and each == set.union(*taken.values()) for each in taken.values())


@pytest.mark.parametrize("seed", range(25))
def test_a_hedge_of_a_policy_gives_two_models_with_the_same_logs(seed):
    session = statewise.Session()
    session.run(
        random_spec(seed, max_lag=1).script() + f"\nvariable L[t]; policy h: A[t] ~ {['1', 'L[t-1]'][seed % 2]}"
    )
    verdict, result = session.run("identify h; show counterexample h")
    assert result.found != verdict.identified
    if result.found:
        assert_twins(result)


def test_the_bias_may_reach_the_reward_only_through_what_the_policy_reads():
    model = "A[t] -> L[t+1]; A[t] <-> L[t+1]; A[t] -> Y[t]; reward Y[t]; policy h: A[t] ~ L[t]"
    assert_twins(statewise.run(f"{model}; show counterexample h")[-1])


@pytest.mark.parametrize(
    "model",
    [
        "L[t] -> A[t] -> Y[t] <- L[t]; reward Y[t]; state S[t] = <>",
        "A[t-1], A[t] -> B[t+1]; reward B[t]; state S[t] = <B[t]>; horizon 100",
        "A[t] -> W[t] -> Y[t+1]; A[t] -> Y[t]; reward Y[t]; state S[t] = <>",
        "A[t] -> Y[t]; A[t] <-> L[t] <-> Y[t]; state S[t] = <L[t]>",
        "X -> A -> Y <- X; reward Y > 5; state S[t] = <>",
        "L[t] -> A[t] -> Y[t], D[t]; L[t] -> D[t]; reward Y[t]; terminal D[t] == 1; state S[t] = <>",
    ],
)
def test_a_state_that_fails_gives_the_wrong_value_in_its_script(model):
    result = statewise.run(f"{model}; show counterexample S")[-1]
    truth, naive = statewise.run(*result.scripts)
    assert (truth.value, naive.value) == pytest.approx((result.truth, result.naive))
    assert abs(result.truth - result.naive) > 0.05


def test_a_state_that_passes_has_none():
    result = statewise.run("L[t] -> A[t] -> Y[t] <- L[t]; reward Y[t]; show counterexample S[t] = <L[t]>")[-1]
    assert not result.found and not result.scripts and "passes" in result.reason


def test_both_models_go_into_one_file_that_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = statewise.run('X -> Y; X <-> Y; show counterexample P(Y | do(X)) to "twins.cg"')[-1]
    assert tuple(each.value for each in statewise.run((tmp_path / "twins.cg").read_text())) == result.values


def test_a_loss_at_one_step_is_written_out():
    model = "W[t] -> M[t], C[t]; A[t] -> C[t], Y[t]; L[t], M[t] -> Y[t]; censored C[2] == 1\n"
    (found,) = statewise.run(model + "show counterexample S[t] = <L[t]>")
    assert statewise.run(found.scripts[0])[0].value == pytest.approx(found.truth)
