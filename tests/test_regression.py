"""Each part of the regression, on logs that call for it. `test_misfit` has the shapes of confounding."""

import gc

import numpy as np
import pandas as pd
import pytest
import sklearn
import statewise
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statewise.engine.estimation.data.nodes import Node
from statewise.engine.estimation.inference.estimate import Estimate


def asked(columns, query, actions="A", weight=None, **learners):
    frame, session = pd.DataFrame(columns), statewise.Session(**learners)
    causes = ", ".join(name for name in frame if name not in {"Y", weight, *actions.split(", ")})
    session.run(f"{causes} -> {actions}, Y; {actions} -> Y; action {actions}; reward Y")
    session.load(frame, **{"weight": weight} if weight else {})
    return session.run(query)[-1]


def ones(rng, chance):
    return (rng.random(len(chance)) < chance) * 1


def named(x):
    return {f"x{n}": column for n, column in enumerate(x)}


def test_a_jump_is_placed_exactly():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    logs = {"x": x, "A": ones(rng, np.where(x > 0.437, 0.85, 0.15)), "Y": rng.normal(20 * (x > 0.437), 0.5)}
    assert asked(logs, "policy g: A ~ 1; estimate g").value == pytest.approx(20 * np.mean(x > 0.437), abs=0.06)


def test_after_one_treatment_only_those_who_took_it_count():
    rng, frames = np.random.default_rng(0), []
    x = rng.normal(size=(3, 2000))
    action, is_alive = ones(rng, expit(x[0] - 1.5)), np.ones(2000, bool)
    for t in range(1, 5):
        event = ones(rng, expit(x[0] * (1 - action) + x[1] - 2.5))
        frames.append(pd.DataFrame({"id": np.arange(2000), "t": t, **named(x), "A": action, "Y": event})[is_alive])
        is_alive &= event == 0
    logs, values = pd.concat(frames), []
    for own in (logs, logs[(logs.A == 1) | (logs.t == 1) | (logs.id % 2 == 0)]):
        session = statewise.Session()
        session.run("x0, x1, x2 -> A, Y[t]; A -> Y[t]; action A; reward Y[t]; terminal Y[t] == 1; censored at end")
        session.load(own)
        values.append(session.run("start fresh; policy g: A ~ 1; estimate g")[-1])
    assert values[0].effective_episodes <= action.sum()
    assert values[0].value == pytest.approx(values[1].value, abs=0.5 * values[0].se)


def test_few_rows_that_follow_the_policy_still_bear_its_value():
    rng = np.random.default_rng(0)
    x, action = rng.normal(size=1200), rng.integers(40, size=1200)
    follows = action == np.floor(40 * expit(5 * x))
    logs = {"x": x, "A": action, "Y": rng.normal(x + 0.8 * follows)}
    result = asked(logs, "policy g: A ~ floor(40 * logistic(5 * x)); estimate g")
    assert result.interval[0] < 0.8 < result.interval[1]
    assert result.effective_episodes < 4 * follows.sum() < 200


def test_intervals_allow_for_leverage():
    hits = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(30, 130))
        logs = named(x) | {"A": ones(rng, expit(x[0])), "Y": rng.normal(size=130)}
        result = asked(logs, "policy g: A ~ 1; estimate g")
        hits += result.interval[0] < 0 < result.interval[1]
    assert hits >= 54


@pytest.mark.parametrize("seed", range(4))
def test_rare_events_call_for_no_terms_of_their_own(seed):
    rng = np.random.default_rng(seed)
    x, action = rng.normal(size=(6, 3000)), rng.integers(2, size=3000)
    logs = named(x) | {"A": action, "Y": ones(rng, expit(x[0] - 4.5))}
    result = asked(logs, "policy g: A ~ 1; estimate g")
    assert result.effective_episodes > 0.96 * action.sum()


def test_takings_that_are_mostly_0_get_an_interval_that_holds():
    rng, hits = np.random.default_rng(1), 0
    for _ in range(1000):
        takings = (rng.random(400) < 0.03) * rng.lognormal(0, 1, 400)
        low, high = Estimate(takings.mean(), takings / 400).interval
        hits += low < 0.03 * np.exp(0.5) < high
    assert hits >= 910


def test_a_finite_state_is_fitted_as_a_table_in_the_limit():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(np.indices((5, 5, 4, 4, 2)).reshape(5, -1).T, columns=[*"pqrs", "A"])
    logs = cells.assign(Y=rng.normal(size=len(cells)), n=rng.integers(1_000, 100_000, len(cells)))
    tables, fitted = (
        asked(logs, f"policy g: A ~ p > q; estimate g by {method}", weight="n") for method in ("tables", "regression")
    )
    assert fitted.value == pytest.approx(tables.value, abs=1e-5)


def test_thousands_of_numbered_items_are_names():
    rng = np.random.default_rng(0)
    worth, item, x = rng.normal(size=3000), rng.integers(3000, size=30_000), rng.normal(size=30_000)
    best = int(worth.argmax())
    result = asked({"x": x, "A": item, "Y": rng.normal(x + worth[item], 0.5)}, f"policy g: A ~ {best}; estimate g")
    assert result.interval[0] < worth[best] < result.interval[1] < result.interval[0] + 2.5


def test_the_best_item_is_learned_although_shops_matter_more():
    rng = np.random.default_rng(0)
    worth, level = rng.normal(size=150), rng.normal(0, 3, 300)
    worth[77] = 4
    shop, item = rng.integers(300, size=9000), rng.integers(150, size=9000)
    logs = {"x": rng.normal(size=9000), "shop": shop, "A": item, "Y": rng.normal(worth[item] + level[shop])}
    assert np.mean(asked(logs, "learn h").decide(pd.DataFrame(logs)[["x", "shop"]]) == 77) > 0.9


@pytest.mark.parametrize(
    ("rules", "truth"), [("a ~ 0.5 * x, b ~ 0.25", 0.5), ("a ~ natural(a) + 0.5, b ~ natural(b)", 0.5), ("b ~ 0.5", 1)]
)
def test_two_continuous_actions(rules, truth):
    rng = np.random.default_rng(0)
    x, b = rng.normal(size=(2, 2000))
    a = rng.normal(x)
    result = asked(
        {"x": x, "a": a, "b": b, "Y": rng.normal(x + a + 2 * b + a * b)}, f"policy g: {rules}; estimate g", "a, b"
    )
    assert result.interval[0] < truth < result.interval[1] < result.interval[0] + 0.9


def test_importance_sampling_has_a_good_model_of_the_behaviour():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3, 8000))
    odds = np.exp(np.outer(1.5 * (np.abs(x[0]) > 1) + 0.3 * x[1] * x[2], [0, 1, -1]))
    action = (rng.random((8000, 1)) > (odds / odds.sum(axis=1, keepdims=True)).cumsum(axis=1)).sum(axis=1)
    logs = named(x) | {"A": action, "Y": rng.normal(3 * (np.abs(x[0]) > 1), 0.1)}
    sampled = asked(logs, "policy g: A ~ 1; estimate g").estimators["importance sampling"]
    assert sampled.value == pytest.approx(3 * np.mean(np.abs(x[0]) > 1), abs=0.05)


class StrictClassifier(LogisticRegression):
    """As XGBoost's, it takes only the classes 0, 1, 2 and so on."""

    def fit(self, inputs, labels, sample_weight=None):
        assert np.array_equal(np.unique(labels), np.arange(labels.max() + 1))
        return super().fit(inputs, labels, sample_weight)


@pytest.mark.parametrize("is_routed", [False, True])
def test_a_users_learners_get_plain_classes_and_their_weights(is_routed):
    rng = np.random.default_rng(0)
    x = rng.normal(size=900)
    action = ones(rng, expit(x))
    logs = {"x": x, "A": action, "Y": rng.normal(x + action), "n": rng.integers(1, 4, 900)}
    regressor, classifier = (make_pipeline(StandardScaler(), last) for last in (Ridge(), StrictClassifier()))
    with sklearn.config_context(enable_metadata_routing=is_routed):
        result = asked(logs, "policy g: A ~ 1; estimate g", weight="n", regressor=regressor, classifier=classifier)
    assert result.value == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("query", ["estimate g", "estimate g vs null over time", "learn h", "estimate g confounding 2"])
def test_no_reference_cycle_holds_the_rows(query):
    session = statewise.Session()
    session.run("""L[t] ~ normal(0.5 * L[t-1] + A[t-1], 1); A[t] ~ bernoulli(logistic(L[t])); Y[t] ~ normal(L[t], 1)
        action A; reward Y[t]; stationary; horizon 12; policy g: A[t] ~ L[t] > 0; simulate 200 episodes seed 1""")
    gc.collect()
    before = sum(isinstance(each, Node) for each in gc.get_objects())
    gc.disable()
    try:
        session.run(query)
        assert sum(isinstance(each, Node) for each in gc.get_objects()) == before
    finally:
        gc.enable()
