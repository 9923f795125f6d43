"""Formulas that sympy can compute with, against exact values from the mechanisms."""

import json
import runpy
from pathlib import Path

import pytest
import statewise
import sympy
from statewise import Variable, evaluate, expand, nodes
from statewise.engine.identification.formulas.trees import from_tree

MODEL = """
    param c = 0.1; param w = 1 / 4; param k = 2
    L[t] ~ bernoulli(0.2 + 0.3 * L[t-1] + 0.4 * A[t-1]); A[t] ~ bernoulli(0.3 + 0.4 * L[t])
    reward k * L[t] - c * A[t-1] + (L[t] > c); discount 0.9
"""
RULES = [
    "bernoulli(logistic(w * L[t] - 1))",
    "mix(w: choice(0..1), 1 - w: L[t])",
    "if(L[t] == 1 and t > 1, binomial(1, w), choice(0, 1, 1))",
    "mix(w: natural(A[t]), 1 - w: 1)",
]
FORMS = ["sum", "bellman", "weights"]
C, W = sympy.symbols("c w")


def truth(rule, change=""):
    return statewise.run(f"{MODEL}horizon 3; policy g: A[t] ~ {rule}; {change}; value g")[0].value


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rule", RULES)
def test_the_gradient_is_that_of_the_true_value(rule, form):
    session = statewise.Session()
    [result] = session.run(f"{MODEL}horizon 3; policy g: A[t] ~ {rule}; identify g as {form}")
    value = expand(result, on=session)
    assert float(value.subs(result.params)) == pytest.approx(truth(rule))
    assert evaluate(result, session) == pytest.approx(truth(rule))
    slope = (truth(rule, "param w = 0.2501") - truth(rule, "param w = 0.2499")) / 0.0002
    function = sympy.lambdify(list(result.params), value.diff(W))
    assert function(*map(float, result.params.values())) == pytest.approx(slope, rel=1e-5)


def test_given_only_values_each_chance_is_a_symbol():
    [effect] = statewise.run("Z -> X -> Y <- Z; identify P(Y | do(X))")
    found = expand(effect, {Variable("Z"): ["a", "b"], "X": [0, 1], "Y": [0, 1]}, at={"X": 1, "Y": 0})
    assert found == sum(sympy.Symbol(f"P(Y = 0 | X = 1, Z = '{z}')") * sympy.Symbol(f"P(Z = '{z}')") for z in "ab")
    [value] = statewise.run("A[t] -> Y[t+1]; reward Y[t]; discount 0.9; identify S[t] = <>")
    found = expand(value, {"A": [0, 1], "Y": [0, 1]}, horizon=2, policy=lambda action, state: {1: W, 0: 1 - W})
    assert found.diff(W).diff(sympy.Symbol("P(Y[3] = 1 | A[2] = 1)")).has(sympy.Rational(9, 10))
    assert not found.has(sympy.Float)
    assert sympy.Symbol("g(A[1] = 0)") in expand(value, {"A": [0, 1], "Y": [0, 1]}, horizon=1).free_symbols


@pytest.mark.parametrize(
    ("values", "horizon", "message"),
    [({"L": [0, 1]}, 2, "value of `A"), ({"L": [0, 1], "A": [0, 1]}, 40, "limit"), (None, 2, "either")],
)
def test_mistakes_in_expanding(values, horizon, message):
    with pytest.raises(statewise.Error, match=message):
        expand(statewise.run(MODEL + "identify S[t] = <L[t]> as bellman")[0], values, horizon=horizon)


def test_params_stay_symbols_and_the_discount_exact():
    session = statewise.Session()
    [result] = session.run(MODEL + "label L '\\ell_1'; label c '\\kappa'; policy g: A[t] ~ L[t]; identify g")
    assert C in result.expr.free_symbols
    assert result.expr.has(sympy.Rational(9, 10)) and not result.expr.has(sympy.Float)
    assert "0.9^" in result.formula
    assert r"{\ell}_{1,t}" in result.latex and r"\kappa" in result.latex
    assert result.expr.subs(statewise.T, 2) == result.expr.subs("T", 2) != result.expr
    assert evaluate(result, session, horizon=2) == evaluate(result.expr, session, horizon=2, policy="g")


def test_powers_of_an_exact_discount_do_not_overflow():
    session = statewise.Session()
    model = "A[t] ~ bernoulli(0.5); Y[t] ~ A[t]; reward Y[t]; discount 0.123456789012; policy g: A[t] ~ 1; identify g"
    assert evaluate(session.run(model)[0], session, horizon=30) == pytest.approx(1 / (1 - 0.123456789012))


QUERIES = [f"{MODEL}policy g: A[t] ~ L[t]; identify g as {form}" for form in (*FORMS, "recursion", "influence")]
QUERIES += [
    MODEL + "policy g: A[t] ~ 1 - natural(A[t]); identify g",
    MODEL + "start running; identify S[t] = <L[t], A[t-1]>",
    "X -> M -> Y; X <-> Y; identify P(Y | do(X))",
    "L[t] -> A[t] -> L[t+1]; identify S[t] = <L[1..t], A[1..t-1]>",
    '"a\'b" -> A -> Y; reward max(Y, 1) * ("a\'b" == \'x\'); identify S[t] = <"a\'b">',
]


@pytest.mark.parametrize("query", [*QUERIES, "Z -> X -> Y <-> Z; covariance X, Y"])
def test_srepr_round_trips(query):
    expr = statewise.run(query)[0].expr
    assert eval(sympy.srepr(expr), vars(sympy) | vars(nodes)) == expr


@pytest.mark.parametrize("query", QUERIES)
def test_a_tree_round_trips(query):
    [result] = statewise.run(query.replace("discount 0.9", "").replace("1 / 4", "4"))
    assert from_tree(json.loads(json.dumps(result.tree))) == result.expr.xreplace(result.params)


def test_trees_are_evaluated_and_the_joint_law_sums_to_one():
    session = statewise.Session()
    [result] = session.run(f"{MODEL}horizon 3; policy g: A[t] ~ {RULES[0]}; identify S[t] = <L[t]>")
    data = json.loads(json.dumps(result.to_dict()))
    assert evaluate(data["tree"], session, policy="g") == pytest.approx(truth(RULES[0]))
    assert evaluate(data["joint_tree"], session, policy="g").array.sum() == pytest.approx(1)
    for tree in ({"type": "sum"}, {"type": "operation", "operator": "eval", "operands": ["1"]}, {}):
        with pytest.raises(statewise.Error, match="not the tree"):
            evaluate(tree, session)


def test_the_example_tool(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parent.parent / "examples" / "gradient.py"))
    assert "state: sick[t]" in capsys.readouterr().out
    assert (tmp_path / "gradient.svg").exists()


@pytest.mark.parametrize("cheaper", ["2.49 - 0.5", "if(p > 0, 2.49 - 0.5, 2.49)", "choice(2.49 - 0.5, 1.99)"])
def test_expanded_rules_work_in_decimals(cheaper):
    session = statewise.Session()
    session.run("param p = 0.3; A ~ choice(1.99, 2.49); Y ~ bernoulli(A / 4); action A; reward Y")
    (result,) = session.run(f"policy g: A ~ mix(p: {cheaper}, 1 - p: 2.49); identify g")
    assert float(expand(result, on=session).subs(result.params)) == pytest.approx((0.3 * 1.99 + 0.7 * 2.49) / 4)
