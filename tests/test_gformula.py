"""Formulas against the truth of exact models."""

import pickle
from itertools import count, islice

import numpy as np
import pytest
import statewise
import sympy
from exact import ExactModel
from generators import random_spec
from oracle import Unrolled, label

T = sympy.Symbol("T")
FIGURE_1 = "A[t-1], B[t] -> A[t] -> B[t+1]; reward A[t-1] * B[t]\n"


def identify(text):
    return statewise.run(text)[-1]


def identified_cases(start, horizon):
    for seed in count(start):
        spec = random_spec(seed, oddities=0.15, covariates=("L", "U"))
        if (
            spec.reward
            and (result := identify(spec.script(horizon) + "discount 0.9; identify S")).identified
            and result.complete
        ):
            yield spec, result


@pytest.mark.parametrize("start", range(0, 3000, 100))
def test_formulas_equal_the_truth(start):
    declared = 2 if start % 300 == 0 else None
    for spec, result in islice(identified_cases(start, declared), 2):
        for horizon in [declared] if declared else range(1, 5):
            model = Unrolled(spec, horizon)
            if len(model.vertices) + sum(edge[1] == "<->" for edge in model.graph.edges) > 17:
                break
            exact, steps = ExactModel(model, start), range(1, horizon + 1)
            table = exact.table
            truth = sum(
                0.9 ** (k - 1)
                * (exact.acted * np.prod(np.broadcast_arrays(*(table.values(label(v)) for v in read)), axis=0)).sum()
                for k in steps
                if (read := model.reward(k))
            )
            assert np.squeeze(exact.evaluate(result.expr.subs(T, horizon).doit())) == pytest.approx(truth, abs=1e-12)
            if result.joint:
                shown = [label(v) for k in steps for v in model.state(k) | model.actions(k) | model.reward(k)]
                joint = exact.evaluate(result.joint_expr.subs(T, horizon).doit())
                assert np.shape(joint) == table.keep(exact.acted, shown).shape
                assert np.allclose(joint, table.keep(exact.acted, shown), atol=1e-12)


def test_the_formula_of_figure_1():
    result = identify(FIGURE_1 + "identify S[t]=<A[t-1]>")
    assert (result.identified, result.by, result.joint) == (True, "theorem", True)
    assert result.formula == "Σ_{k=1..T} Σ_{A[1..k], B[k+1]} A[k] B[k+1] P(B[k+1] | A[k]) Π_{t=1..k} g(A[t] | A[t-1])"
    assert result.expr.has(sympy.Product) and result.expr.free_symbols == {T}
    assert sympy.latex(result.expr) == result.latex
    assert pickle.loads(pickle.dumps(result.expr)) == result.expr


def test_the_formula_does_not_grow_with_the_horizon():
    short, long = (identify(f"{FIGURE_1}horizon {horizon}; identify S[t]=<A[t-1]>").formula for horizon in (70, 10**9))
    assert long == short.replace("70", str(10**9))


def test_no_joint_law_when_the_state_forgets_a_reward_that_matters():
    result = identify("A[t] -> Y[t+1]; U -> Y[t]; latent U; reward Y[t]; identify S[t]=<>")
    assert (result.identified, result.joint, result.joint_expr) == (True, False, None)


def test_a_failing_state_is_not_called_unidentifiable():
    result = identify("A[t-1], A[t] -> B[t+1]; reward B[t]; identify S[t]=<>")
    assert (result.identified, result.by, result.state) == (True, "larger state", "state larger[t] = <A[t-1]>")
    assert "g(A[t])" in result.formula


def test_a_running_cost_and_a_final_outcome_are_each_paid_when_they_fall_due():
    formula = identify("A[t] -> Y[t+1]; reward Y[T+1] - 2 * A[t]; horizon 2; identify S[t]=<>").formula
    assert formula.count("Y[3]") == 3 and "Y[2]" not in formula


def test_names_stay_text():
    name = r"<b>&_$\{[red]"
    result = identify(f'A[t] -> "{name}"[t+1], T[t+1]; reward "{name}"[t] * T[t]; identify S[t]=<>')
    assert r"\text{\textless{}b\textgreater{}\&\_\$\textbackslash{}\{[red]}" in result.latex
    assert result.expr.subs(T, 2).doit().free_symbols == set()


@pytest.mark.parametrize("reward", ["Y[t] / 0", "Y[t] * 9^9^9^9", "Y[t] + log(0)", "Y[t] / A[t-2]"])
def test_a_reward_with_no_value_is_an_error(reward):
    with pytest.raises(statewise.Error, match="no finite real value"):
        identify(f"A[t] -> Y[t+1]; reward {reward}; identify S[t]=<A[t-1]>")
