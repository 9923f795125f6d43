"""`evaluate`, and models that are built without text."""

import numpy as np
import pandas as pd
import pytest
import statewise
from exact import ExactModel
from statewise import Model, T, Table, Variable, evaluate, t

NAPKIN = [("W", "->", "Z"), ("Z", "->", "X"), ("X", "->", "Y"), ("W", "<->", "X"), ("W", "<->", "Y")]
CLINIC = """
U[t] ~ bernoulli(0.3)
L[1] ~ choice('ill', 'well')
L[t] ~ if(bernoulli(0.2 + 0.3 * A[t-1] + 0.3 * (L[t-1] == 'well')), 'well', 'ill')
A[t] ~ bernoulli(0.2 + 0.3 * U[t] + 0.3 * (L[t] == 'ill'))
Y[t] ~ binomial(2, 0.3 + 0.4 * A[t] * (L[t] == 'ill'))
latent U; reward sqrt(Y[t]) + (L[t] == 'well') - 0.1 * A[t] * t; discount 0.9
policy g: A[t] ~ mix(0.9: L[t] == 'ill', 0.1: 1)
"""


def last(text):
    return statewise.run(text)[-1]


@pytest.fixture(scope="module")
def napkin():
    exact = ExactModel("WXYZ", NAPKIN, 0)
    table = Table(dict.fromkeys("WXYZ", (0, 1)), exact.keep(exact.logged, set("WXYZ")).squeeze())
    result = last("\n".join(map(" ".join, NAPKIN)) + "; identify P(Y | do(X))")
    return result, table, exact.effect("Y", "X", "").squeeze().T


def test_on_a_joint_table(napkin):
    result, table, truth = napkin
    answer = evaluate(result, table)
    assert list(answer.values) == ["Y", "X"] and answer.array == pytest.approx(truth)
    assert evaluate(result, table, at={"X": 0, "Y": 1}) == pytest.approx(truth[1, 0])
    assert evaluate(result.expr.subs({"X": 0, "Y": 1, "Z": 1}), table) == pytest.approx(truth[1, 0])


def test_on_weighted_rows(napkin):
    result, table, truth = napkin
    frame = pd.DataFrame(list(np.ndindex(table.array.shape)), columns=list("WXYZ")).assign(n=table.array.ravel())
    assert evaluate(result, frame, weights="n").array == pytest.approx(truth)


@pytest.mark.parametrize(("form", "horizon"), [("sum", 25), ("bellman", 40), ("weights", 3)])
def test_on_mechanisms_it_is_the_true_value(form, horizon):
    session = statewise.Session()
    result, truth = session.run(f"{CLINIC}identify S[t]=<L[t]> as {form}; horizon {horizon}; value g")
    assert evaluate(result, session, policy="g") == pytest.approx(truth.value)

    def treat_the_ill(action, state):
        return 1 if "ill" in state.values() else {0: 0.9, 1: 0.1}

    assert evaluate(result, session, policy=treat_the_ill) == pytest.approx(truth.value)


def test_a_policy_that_leaves_steps_alone_over_a_folded_formula():
    session = statewise.Session()
    result, truth = session.run(f"{CLINIC}policy h: A[2] ~ L[2] == 'ill'; horizon 9; identify h; value h")
    assert result.by == "id" and "Π" in result.formula
    assert evaluate(result, session) == pytest.approx(truth.value)


def test_the_effect_of_fifty_actions():
    session = statewise.Session()
    result, truth = session.run(
        f"{CLINIC}identify P(Y[T] | do(A[1..T])); policy always: A[t] ~ 1; horizon 50; discount 1; reward Y[T] == 2\n"
        "value always"
    )
    assert evaluate(result, session, at={"A": 1})[{"Y[50]": 2}] == pytest.approx(truth.value)
    with pytest.raises(statewise.Error, match="at="):
        evaluate(result, session)


def test_an_unseen_combination_is_never_filled_in():
    result, rows = last("Z -> X -> Y <- Z; identify P(Y | do(X))"), {"Z": [0, 0, 1], "X": [0, 1, 1], "Y": [0, 1, 0]}
    answer = evaluate(result, rows)
    assert answer[{"Y": 1, "X": 1}] == pytest.approx(2 / 3) and np.isnan(answer[{"Y": 1, "X": 0}])
    with pytest.raises(statewise.Error, match="never happens"):
        evaluate(result, rows, at={"X": 0})


@pytest.mark.parametrize(
    ("on", "options", "message"),
    [
        ({"X": [0, 1], "y": [0, 1]}, {}, "did you mean `y`"),
        ({"X": [0, 1], "Y": [0]}, {}, "same number of rows"),
        ({"X": [0, 1], "Y": [0, float("nan")]}, {}, "blanks"),
        ({"X": [0, 1], "Y": ["a", None]}, {}, "blanks"),
        ({"X": [0, 1], "Y": [0, 1]}, {"at": {"X": 2}}, "never 2"),
        ({"X": [0, 1], "Y": [0, 1]}, {"at": {"Z": 0}}, "not a free variable"),
        (Table({"X": [0], "Y": [0, 1]}, [[-1, 2]]), {}, "not negative"),
        ([1, 2], {}, "cannot evaluate"),
    ],
)
def test_mistakes_in_evaluating(on, options, message):
    with pytest.raises(statewise.Error, match=message):
        evaluate(last("X -> Y; identify P(Y | do(X))"), on, **options)


def test_a_formula_is_not_evaluated_at_another_horizon():
    session = statewise.Session()
    [result] = session.run(f"{CLINIC}horizon 3; identify g")
    with pytest.raises(statewise.Error, match="does not cover horizon 4"):
        evaluate(result, session, horizon=4)


def test_a_built_model_answers_as_its_script_does():
    price, sold, demand = map(Variable, ("price", "units sold; reset", "D"))
    model = Model().edge([price[t - 1], sold[t]], price[t]).edge([price[t], demand[t]], sold[t + 1])
    model.action(price).latent(demand).reward(price[t - 1] * sold[t] / 2 - 1).discount(0.9).horizon(12)
    name = '"units sold; reset"'
    script = f"price[t-1], {name}[t] -> price[t]; price[t], D[t] -> {name}[t+1]; action price; latent D; horizon 12\n"
    script += f"reward price[t-1] * {name}[t] / 2 - 1; discount 0.9\n"
    assert model.identify([price[t - 1]]).expr == last(script + "identify S[t]=<price[t-1]>").expr
    assert (
        model.effect(sold[T + 1], do=price[1:T]).expr
        == last(script + f"identify P({name}[T+1] | do(price[1..T]))").expr
    )
    assert not model.confound(price[t], sold[t + 1]).check([]).holds


def test_a_refused_call_leaves_the_model_as_it_was():
    model, level = Model().edge("X", "Y"), Variable("L")
    for mistake in (
        lambda: model.edge("Y", "X"),
        lambda: model.edge(level[t + 1], level[t]),
        lambda: model.edge("X", 3),
        lambda: model.horizon(0),
        lambda: model.reward(level[1:t]),
        lambda: level[0],
        lambda: Variable(" "),
    ):
        with pytest.raises(statewise.Error):
            mistake()
    assert model.effect("Y", do="X").formula == "P(Y | X)"


@pytest.mark.parametrize(
    "reward",
    [
        "0.7 * Y[t] >= 7",
        "0.1 * Y[t] == 1",
        "Y[t] / 100 == 0.1",
        "Y[t] / 100 >= 0.1",
        "0.49 * Y[t] <= 4.9",
        "Y[t] == 10.0",
    ],
)
def test_a_formula_rounds_as_the_simulation_does(reward):
    session = statewise.Session()
    model = f"A[t] ~ bernoulli(0.5); Y[t] ~ 10 * A[t]; reward {reward}; horizon 3; policy g: A[t] ~ 1"
    result, truth = session.run(f"{model}; identify g; value g")
    assert evaluate(result, session) == pytest.approx(truth.value)


def test_a_number_may_stand_on_either_side():
    y = Variable("Y")
    formula = Model().edge("A", y).reward(2 / y + 3**y).identify([]).formula
    assert formula == last("A -> Y; reward 2 / Y + 3^Y; identify S[t] = <>").formula


def test_a_name_that_looks_like_an_edge_stays_a_name():
    result = last('"a -> b" -> c <- a; a -> "b -> c" -> c; covariance "a -> b", c')
    assert result.formula == 'beta("a -> b" -> c) omega("a -> b")'
    assert r"\beta_{{\text{a -}{>}\text{ b}} \to \text{c}}" in result.latex
