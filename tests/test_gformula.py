"""The formulas that rest on a state."""

import pickle

import numpy as np
import pytest
import statewise
import sympy

T = sympy.Symbol("T")
FIGURE_1 = "A[t-1], B[t] -> A[t] -> B[t+1]; reward A[t-1] * B[t]\n"


def identify(text):
    return statewise.run(text)[-1]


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
    assert (result.identified, result.by, result.state) == (True, "larger state", "state valid[t] = <A[t-1]>")
    assert "g(A[t])" in result.formula


def test_a_running_cost_and_a_final_outcome_are_each_paid_when_they_fall_due():
    formula = identify("A[t] -> Y[t+1]; reward Y[T+1] - 2 * A[t]; horizon 2; identify S[t]=<>").formula
    assert formula.count("Y[3]") == 3 and "Y[2]" not in formula


def test_names_stay_text():
    name = r"<b>&_$\{[red]"
    result = identify(f'A[t] -> "{name}"[t+1], T[t+1]; reward "{name}"[t] * T[t]; identify S[t]=<>')
    assert r"{<}\text{b}{>}\text{\&\_\$}{\backslash}\text{\{[red]}" in result.latex
    assert result.expr.subs(T, 2).doit().free_symbols == set()


@pytest.mark.parametrize("reward", ["Y[t] / 0", "Y[t] * 9^9^9^9", "Y[t] + log(0)", "Y[t] / A[t-2]"])
def test_a_reward_with_no_value_is_an_error(reward):
    with pytest.raises(statewise.Error, match="no finite real value"):
        identify(f"A[t] -> Y[t+1]; reward {reward}; identify S[t]=<A[t-1]>")


def test_a_hidden_chain_needs_the_whole_history():
    result = identify("H[t] -> X[t] -> A[t]; H[t], A[t] -> H[t+1], R[t+1]; latent H; reward R[t]; identify S[t]=<X[t]>")
    assert (result.by, result.scope, result.joint) == ("history", "all", False)
    assert "Π_{t=1..k} g(A[t] | X[t])" in result.formula


def test_conditioning_is_dropped_only_if_it_is_needless_at_every_step():
    model, query = "L[t] -> A[t] -> Y[t+1]; reward Y[t]\n", "identify S[t]=<L[t]>"
    assert "P(Y[k+1] | A[k])" in identify(model + query).formula
    assert "P(Y[k+1] | A[k], L[k])" in identify(model + "L[2] -> Y[3]\n" + query).formula


def test_weights_are_given_the_past_when_behaviour_reads_it():
    model = "L[t] -> A[t] -> L[t+1]; reward L[t]\n"
    assert "/ P(A[t] | L[t])" in identify(model + "identify S[t]=<L[t]> as weights").formula
    assert "A[1..t-1]" in identify(model + "A[t-1] -> A[t]; identify S[t]=<L[t]> as weights").formula


def test_a_recursion_unrolls_to_the_sum():
    table = statewise.Table(dict.fromkeys(("A[1]", "B[2]", "A[2]", "B[3]"), (0, 1)), np.arange(1, 17).reshape([2] * 4))
    forms = (identify(f"{FIGURE_1}identify S[t]=<A[t-1]> as {form}").expr for form in ("sum", "bellman"))
    values = [statewise.evaluate(expr.subs(T, 2).doit(), table, policy=lambda *_: 1) for expr in forms]
    assert values == pytest.approx([(13 + 14 + 15 + 16) / sum(range(9, 17)) + (4 + 8 + 12 + 16) / 76] * 2)


def test_a_long_window_is_one_range():
    assert "g(A[t] | A[t-3000..t-1])" in identify("A[t] -> Y[t]; reward Y[t]; identify S[t]=<A[t-3000..t-1]>").formula
