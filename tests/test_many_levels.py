"""Numbers that are names or quantities, thousands of actions, and the choice between tables and regression."""

import numpy as np
import pandas as pd
import pytest
import statewise
from statewise.engine.estimation.targets import thinning

MODEL = "x -> A, Y; A -> Y; reward Y"


def on(logs, script):
    session = statewise.Session()
    session.run(script)
    session.load(pd.DataFrame(logs))
    return session


def test_scales_are_saved_and_the_later_one_holds(tmp_path):
    model = statewise.Model()
    model.session.run("categorical[t], numeric[t] -> A[t]")
    model.numeric("A", "numeric").categorical("A", "categorical").save(tmp_path / "model.cg")
    session = statewise.Session()
    session.run((tmp_path / "model.cg").read_text())
    scales = {"A": "categorical", "categorical": "categorical", "numeric": "numeric"}
    assert session.workspace.declared.model.scales == scales


@pytest.mark.parametrize(("line", "why"), [("categorical y", "`Y`"), ("numeric x[1]", "all its steps")])
def test_a_scale_needs_a_whole_variable(line, why):
    with pytest.raises(statewise.Error, match=why):
        statewise.Session().run(f"x[t] -> Y[t]; {line}")


@pytest.mark.parametrize(("declared", "method"), [("", "regression"), ("categorical x", "tables")])
def test_codes_with_fractions(declared, method):
    rng, n = np.random.default_rng(0), 6000
    x, a = rng.integers(50, size=n), rng.integers(2, size=n)
    logs = {"x": x + 0.01, "A": a, "Y": rng.normal(a + x / 50)}
    logs = pd.DataFrame(logs).groupby("x").head(30)
    assert on(logs, f"{MODEL}; {declared}; policy g: A ~ 1").run("estimate g")[-1].method == method


def test_a_declared_quantity_is_read_between_and_a_name_is_not():
    rng, n = np.random.default_rng(0), 4000
    a = 2 * rng.integers(40, size=n)
    session = on({"x": rng.integers(2, size=n), "A": a, "Y": rng.normal(a / 10)}, f"{MODEL}; policy g: A ~ 41")
    assert session.run("estimate g")[-1].value is None
    assert session.run("numeric A; estimate g")[-1].value == pytest.approx(4.1, abs=0.15)
    session.run("policy g: A ~ 40.5")
    assert session.run("categorical A; estimate g")[-1].value is None


@pytest.mark.parametrize(("items", "declared"), [(200, ""), (200, "categorical A"), (3000, "")])
def test_items_named_by_numbers_are_no_dose(items, declared):
    rng, n = np.random.default_rng(0), 12_000
    worth, a = rng.normal(size=items), rng.integers(items, size=n)
    logs = pd.DataFrame({"x": rng.normal(size=n), "A": a, "Y": rng.normal(worth[a], 0.5)})
    best = np.argmax(worth * (np.bincount(a, minlength=items) > 3))
    session = on(logs, f"{MODEL}; {declared}; policy g: A ~ {best}")
    low, high = session.run("estimate g")[-1].interval
    assert low < worth[best] < high
    assert worth[session.run("learn h")[-1].decide(logs).astype(int)].mean() > 2


def test_a_shortlist_keeps_what_suits_one_kind_of_user():
    rng, n, items = np.random.default_rng(0), 40_000, 2000
    worth = np.multiply.outer([1, -1], rng.normal(size=items))
    x, a = rng.integers(2, size=n), rng.integers(items, size=n)
    logs = pd.DataFrame({"x": x, "A": a, "Y": rng.normal(worth[x, a], 0.5)})
    learned = on(logs, f"{MODEL}; categorical A").run("learn h by regression")[-1]
    assert worth[x, learned.decide(logs).astype(int)].mean() > 2.5


def test_cells_that_are_missing_by_chance_call_for_regression():
    rng, n = np.random.default_rng(0), 1400
    x, z, a = (rng.integers(10, size=n) for _ in range(3))
    session = on({"x": x, "z": z, "A": a, "Y": rng.normal(x + z + (a == 3))}, "x, z -> A, Y; A -> Y; reward Y")
    session.run("policy g: A ~ 3")
    assert session.run("estimate g by tables")[-1].value is None
    assert session.run("estimate g")[-1].value == pytest.approx(10, abs=0.35)


@pytest.mark.parametrize("is_smooth", [True, False])
def test_the_learner_takes_the_method_that_does_better(is_smooth):
    """Tables are thin in both worlds, but in one the best action follows no pattern."""
    rng, n = np.random.default_rng(0), 12_000 if is_smooth else 8000
    levels = 10 if is_smooth else 12
    x = rng.integers(levels, size=(n, 3))
    a = rng.integers(2, size=n)
    gains = (x[:, 0] - 4.5) / 5 if is_smooth else rng.choice([-2, 2], [levels] * 3)[tuple(x.T)]
    noise = 2 * x[:, 1] * is_smooth + rng.normal(0, 2 if is_smooth else 0.3, n)
    logs = pd.DataFrame(x, columns=["u", "v", "w"]).assign(A=a, Y=(a - 0.5) * gains + noise)
    learned = on(logs, "u, v, w -> A, Y; A -> Y; reward Y").run("learn h")[-1]
    assert (learned.states is None) == is_smooth
    assert "did better" in learned.plan["method"][0]


def test_two_continuous_actions_are_learned():
    rng, n = np.random.default_rng(0), 6000
    x, a, b = rng.normal(size=n), rng.uniform(-2, 2, n), rng.uniform(-2, 2, n)

    def mean(a, b):
        return -((a - np.sign(x)) ** 2) - (b - 0.5) ** 2

    logs = pd.DataFrame({"x": x, "a": a, "b": b, "Y": rng.normal(mean(a, b))})
    learned = on(logs, "x -> a, b, Y; a, b -> Y; action a, b; reward Y; allow a + b <= 1.2").run("learn h")[-1]
    chosen = learned.decide(logs)
    assert (chosen["a"] + chosen["b"] <= 1.2).all()
    assert mean(chosen["a"], chosen["b"]).mean() > -0.25
    assert learned.value == pytest.approx(mean(chosen["a"], chosen["b"]).mean(), abs=0.3)


def test_a_draw_among_too_many_actions_for_each_row_is_refused_before_it_is_listed():
    rng, session = np.random.default_rng(0), statewise.Session()
    session.run("x -> A -> Y; x -> Y; reward Y; categorical A; policy any: A ~ choice(0..9999)")
    session.load(pd.DataFrame({"x": rng.normal(size=60_000), "A": rng.integers(10_000, size=60_000), "Y": 1}))
    with pytest.raises(statewise.Error, match="10,000 actions in each of 60,000 rows"):
        session.run("estimate any")


@pytest.mark.parametrize("rows", [400, 4000])
@pytest.mark.parametrize("rule", ["choice(0..59)", "mix(0.7: if(x > 0, 3, 5), 0.3: choice(0..59))"])
def test_a_few_draws_at_each_row_stand_for_all_of_a_policys_actions(rule, rows, monkeypatch):
    rng = np.random.default_rng(0)
    worth, x, item = rng.normal(size=60), rng.normal(size=rows), rng.integers(60, size=rows)
    session = on({"x": x, "A": item, "Y": rng.normal(100 + x + worth[item])}, f"{MODEL}; policy g: A ~ {rule}")
    whole = session.run("estimate g")[-1]
    monkeypatch.setattr(thinning, "_ENTRIES", 2**11)
    drawn = session.run("estimate g")[-1]
    assert 0 < abs(drawn.value - whole.value) < 0.6 * whole.se
    assert drawn.se == pytest.approx(whole.se, rel=0.1)
    assert drawn.estimators["importance sampling"].value == pytest.approx(whole.estimators["importance sampling"].value)


def test_a_draw_among_many_items_for_many_users_is_not_listed_for_tables():
    rng = np.random.default_rng(0)
    worth, user, item = rng.normal(size=500), rng.integers(10**6, size=9000), rng.integers(500, size=9000)
    rule = "mix(0.1: if(x > 9, 3, 5), 0.9: choice(0..499))"
    session = on({"x": user, "A": item, "Y": rng.normal(worth[item])}, f"{MODEL}; policy g: A ~ {rule}")
    low, high = session.run("estimate g")[-1].interval
    assert low < 0.1 * worth[3] + 0.9 * worth.mean() < high


def test_few_states_with_many_actions_lack_cells_only_by_chance():
    rng, session = np.random.default_rng(0), statewise.Session()
    worth, x, item = rng.normal(size=150), rng.integers(3, size=900), rng.integers(150, size=900)
    shown = np.bincount(item)
    chosen = next(n for n in np.argsort(-shown) if len(set(x[item == n])) < 3)
    session.run(f"x -> A -> Y; x -> Y; reward Y; categorical A; policy g: A ~ {chosen}")
    session.load(pd.DataFrame({"x": x, "A": item, "Y": rng.normal(x + worth[item])}))
    tables, found = session.run("estimate g by tables; estimate g")
    assert tables.value is None
    assert found.value == pytest.approx(1 + worth[chosen], abs=1)


@pytest.mark.parametrize("count", [4, 7])
def test_many_doses_are_learned_together(count):
    rng, session, names = np.random.default_rng(0), statewise.Session(), [f"a{n}" for n in range(count)]
    x, doses = rng.normal(size=1000), rng.normal(size=(1000, count))
    logs = pd.DataFrame(doses, columns=names).assign(x=x, Y=rng.normal(-((doses - 0.7 * x[:, None]) ** 2).sum(axis=1)))
    session.run(f"x, {', '.join(names)} -> Y; action {', '.join(names)}; reward Y")
    session.load(logs)
    chosen = session.run("learn h")[0].decide(logs, t=1)
    assert np.mean([(chosen[name] - 0.7 * x) ** 2 for name in names]) < 0.4  # The best constant dose has 0.49.
