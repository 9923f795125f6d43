"""Estimates and learned policies behind a front door and by an instrument, against exact values."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statewise
from hedged import front_door, instrumented
from scipy.optimize import linprog

TRIAL = "Z -> A -> Y; A <-> Y; action A; reward Y; policy on: A ~ 1; policy off: A ~ 0"
FRONT_DOOR = """
    U[t] ~ bernoulli(0.5); latent U; Sex ~ bernoulli(0.5)
    L[t] ~ bernoulli(0.2 + 0.4 * M[t-1] + 0.2 * Sex); A[t] ~ bernoulli(0.1 + 0.5 * U[t] + 0.3 * L[t])
    M[t] ~ bernoulli(0.2 + 0.5 * A[t]); Y[t] ~ bernoulli(0.1 + 0.3 * M[t] + 0.4 * U[t] + 0.1 * L[t])
    action A; reward Y[t]; horizon 3; policy g: A[t] ~ 1
"""
PRICES = """
    U[t] ~ normal(0, 1); latent U; cost[t] ~ normal(0, 1); L[t] ~ normal(0.5 * A[t-1], 1)
    A[t] ~ normal(2 + 0.6 * cost[t] + 0.5 * U[t] + 0.1 * L[t], 0.3)
    Y[t] ~ normal(10 - 2 * A[t] + 2 * U[t] + abs(L[t]), 1)
    action A; horizon 3; policy g: A[t] ~ 2.5
"""


def last(script):
    return statewise.run(script)[-1]


def on(frame, model, query, **options):
    session = statewise.Session()
    session.run(model)
    session.load(frame, **options)
    return session.run(query)[-1]


def assert_near(found, truth):
    assert abs(found.value - truth) < 3.5 * found.se < 0.15 * abs(truth)


@pytest.mark.parametrize("seed", range(20))
def test_endless_logs_give_the_true_value_behind_a_front_door(seed):
    ending = "D[t] ~ bernoulli(0.1 + 0.2 * Y[t]); terminal D[t] == 1" * (seed % 3 == 0)
    script = front_door(seed) + f"horizon 4; {'stationary;' * (seed % 2)} {ending}\nvalue g; estimate g exactly"
    truth, found = statewise.run(script)
    assert found.value == pytest.approx(truth.value) and found.method == "tables"


@pytest.mark.parametrize(
    "extra",
    [
        "",
        "stationary",
        "C[t] ~ bernoulli(0.05 + 0.4 * M[t]); C[t] -> Y[t]; censored C[t] == 1",
        "C[t] ~ bernoulli(0.05 + 0.4 * Y[t]); censored C[t] == 1",
        "D[t] ~ bernoulli(0.1 + 0.3 * M[t] + 0.2 * U[t]); terminal D[t] == 1",
        "reward Y[t] - 0.2 * A[t]",
    ],
)
@pytest.mark.parametrize("method", ["tables", "regression"])
def test_logs_give_the_true_value_behind_a_front_door(extra, method):
    truth, _, found = statewise.run(
        f"{FRONT_DOOR}{extra}\nvalue g; simulate 8000 episodes seed 1; estimate g by {method}"
    )
    assert_near(found, truth.value)


@pytest.mark.parametrize(
    ("edges", "option"),
    [
        ("Z -> A -> M -> Y <- Z; A <-> Y; reward Y", ""),
        ("Z -> A -> M -> Y <- Z; A <-> Y; reward Y * A", ""),
        ("Z -> A -> Y; M -> A, Y; A <-> Y; reward Y * (1 + A)", "instrument Z additive"),
        ("Z -> A -> Y; M -> A, Y; A <-> Y; reward Y", "instrument Z"),
    ],
)
def test_the_error_is_that_of_the_derivative_by_each_count(edges, option):
    frame = pd.DataFrame(list(product((0, 1), repeat=4)), columns=["Z", "A", "M", "Y"])
    frame["n"] = np.random.default_rng(0).integers(10**7, 2 * 10**7, 16) * (1 + 2 * (frame.A == frame.Z))

    def estimate(counts):
        found = on(frame.assign(n=counts), f"{edges}; action A; policy g: A ~ 1", f"estimate g {option}", weight="n")
        return found, found.bounds[0] if found.bounds else found.value

    found, value = estimate(frame.n)
    slopes = np.array([(estimate(frame.n + 1000 * step)[1] - value) / 1000 for step in np.eye(16, dtype=int)])
    error = np.sqrt(frame.n @ slopes**2)
    if found.bounds:
        assert 1.95 * error < value - found.interval[0] < 4 * error
    else:
        assert found.se == pytest.approx(error, rel=0.01)


def test_curves_and_subgroups_behind_a_front_door():
    rows = last(FRONT_DOOR + "estimate g exactly over time for each Sex").rows
    for sex, row in enumerate(rows):
        truths = [last(FRONT_DOOR + f"Sex ~ {sex}; horizon {n}; value g").value for n in (1, 2, 3)]
        assert [point.value for point in row.curve] == pytest.approx(truths)


def test_a_running_total_of_the_actions_may_be_in_the_state():
    total = "define cum[t] = cum[t-1] + A[t]; Y[t] ~ bernoulli(0.1 + 0.3 * M[t] + 0.3 * U[t] + 0.1 * cum[t-1])\n"
    truth, found = statewise.run(FRONT_DOOR + total + "value g; estimate g exactly")
    assert found.value == pytest.approx(truth.value)


def test_a_loss_that_hides_the_mediator_is_refused():
    with pytest.raises(statewise.Error, match="hides `M`"):
        last(
            FRONT_DOOR
            + "C[t] ~ bernoulli(0.1 * A[t]); C[t] -> M[t]; censored C[t] == 1; simulate 99 episodes; estimate g"
        )


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("model", "option"), [(front_door, ""), (lambda seed: instrumented(seed, True), "instrument Z[t] additive")]
)
def test_no_policy_beats_the_one_learned_from_endless_logs(model, option, seed):
    session = statewise.Session()
    best = session.run(model(seed) + f"horizon 2; learn h {option} exactly; value h")[-1].value
    for first, second in product(["0", "1", "L[t]", "1 - L[t]"], repeat=2):
        rival = session.run(f"policy r: A[t] ~ {first}, A[2] ~ {second.replace('[t]', '[2]')}; value r")[-1]
        assert rival.value < best + 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_endless_logs_give_the_true_value_by_an_additive_instrument(seed):
    truth, found = statewise.run(
        instrumented(seed, True) + "horizon 3; value g; estimate g instrument Z[t] additive exactly"
    )
    assert found.value == pytest.approx(truth.value)


@pytest.mark.parametrize("seed", range(12))
def test_the_bounds_hold_the_truth_and_lie_within_those_without_the_instrument(seed):
    queries = "horizon 3; value g; estimate g instrument Z[t] exactly; estimate g confounding any exactly"
    truth, found, wide = statewise.run(instrumented(seed, False) + queries)
    assert wide.bounds[0] - 1e-7 < found.bounds[0] < truth.value < found.bounds[1] < wide.bounds[1] + 1e-7
    assert np.ptp(found.bounds) < 0.9 * np.ptp(wide.bounds)


@pytest.mark.parametrize("seed", range(20))
def test_the_bounds_are_those_of_the_programme_over_all_response_types(seed):
    rng = np.random.default_rng(seed)
    levels, actions, outcomes = [(2, 2, 2), (3, 2, 2), (2, 3, 2), (2, 2, 3)][seed % 4]
    types = list(product(product(range(actions), repeat=levels), product(range(outcomes), repeat=actions)))
    cells = list(product(range(levels), range(actions), range(outcomes)))
    shows = np.array([[takes[z] == a and gives[a] == y for takes, gives in types] for z, a, y in cells], float)
    law = shows @ rng.dirichlet(np.full(len(types), 0.1 if seed % 3 else 0.02))
    counts = np.round(1e7 * law) + 1
    frame = pd.DataFrame(cells, columns=["Z", "A", "Y"]).assign(n=counts.astype(int))
    found = on(frame, TRIAL + "; policy g: A ~ bernoulli(0.7)", "estimate on, g instrument Z", weight="n")
    for row, chance in zip(found.rows, (1, 0.7), strict=True):
        worth = np.array([chance * gives[1] + (1 - chance) * gives[0] for _, gives in types])
        ends = [side * linprog(side * worth, A_eq=shows, b_eq=law).fun for side in (1, -1)]
        assert row.bounds == pytest.approx(ends, abs=1e-4)


@pytest.mark.parametrize(
    "extra", ["", "stationary", "C[t] ~ bernoulli(0.05 + 0.3 * Y[t]); censored C[t] == 1", "terminal Y[t] + L[t] == 2"]
)
@pytest.mark.parametrize("method", ["tables", "regression"])
def test_logs_give_the_true_value_by_an_additive_instrument(extra, method):
    model = instrumented(1, True) + f"reward Y[t]; horizon 3; {extra}\n"
    queries = f"value g; simulate 20000 episodes seed 1; estimate g instrument Z[t] additive by {method}"
    truth, _, found = statewise.run(model + queries)
    assert_near(found, truth.value)
    assert found.instrument.strength > 100


@pytest.mark.parametrize("reward", ["Y[t]", "(A[t] + 3) * Y[t]", "A[t] * Y[t] + 3 * Y[t] - A[t]"])
def test_continuous_prices_and_states(reward):
    queries = f"reward {reward}; value g; simulate 10000 episodes seed 2; estimate g instrument cost[t] additive"
    truth, _, found = statewise.run(PRICES + queries)
    assert_near(found, truth.value)


MARGINS = """
    U[t] ~ bernoulli(0.5); latent U; Z[t] ~ bernoulli(0.5); A[t] ~ bernoulli(0.1 + 0.4 * Z[t] + 0.4 * U[t])
    Y[t] ~ bernoulli(0.1 + 0.2 * A[t] + 0.6 * U[t]); X[t] ~ bernoulli(0.2 * A[t] + 0.5 * U[t])
    D[t] ~ bernoulli(0.1 + 0.1 * A[t])
    policy g: A[t] ~ 1; horizon 2; reward {}; value g; estimate g instrument Z[t] additive exactly
"""


@pytest.mark.parametrize(
    "reward",
    [
        "A[t] * Y[t] - 3 * Y[t]",
        "(A[t] * Y[t] + Y[t] - A[t]) / 2",
        "(1 + A[t]) * Y[t] - (1 + A[t]) * X[t] * 2",
        "(1 + A[t]) * Y[t]; terminal D[t] == 1",
        "Y[t] - A[t] * D[t]",
        "R[t] - 2 * Y[t]; define R[t] = A[t] * Y[t]",
    ],
)
def test_the_instrument_is_put_to_the_outcome_however_the_reward_is_written(reward):
    truth, found = statewise.run(MARGINS.format(reward))
    assert found.value == pytest.approx(truth.value)


@pytest.mark.parametrize(
    ("reward", "why"),
    [
        ("A[t] * Y[t]", "by 0"),
        ("min(Y[t], A[t])", "not one outcome"),
        ("A[t] * Y[t] + X[t]", "not one outcome"),
        ("(1 + A[T]) * Y[T]; terminal D[t] == 1", "an ending"),
    ],
)
def test_a_reward_to_which_the_hidden_cause_cannot_add_is_refused(reward, why):
    with pytest.raises(statewise.Error, match=why):
        statewise.run(MARGINS.format(reward))


def by_site(seed, strength):
    """The instrument and the hidden cause are each the same throughout a site."""
    rng, site = np.random.default_rng(seed), np.repeat(range(60), 50)
    z, u = rng.binomial(1, 0.5, 60)[site], rng.normal(size=60)[site]
    a = (strength * (2 * z - 1) + u + rng.normal(0, 0.5, len(site)) > 0).astype(int)
    return pd.DataFrame({"Z": z, "A": a, "Y": a + 3 * u, "site": site})


def test_an_instruments_strength_counts_clusters():
    def found(seed, strength):
        return on(by_site(seed, strength), TRIAL, "estimate on vs off instrument Z additive", cluster="site")

    useless = [found(seed, 0) for seed in range(30)]
    assert 0.5 < np.mean([each.instrument.strength for each in useless]) < 2
    assert sum(each.interval[0] < 1 < each.interval[1] for each in useless) >= 27
    assert found(0, 1).value is not None


def test_the_luck_of_a_few_clusters_does_not_refute_an_instrument():
    sites = pd.DataFrame({"Z": [0] * 10 + [1] * 10, "A": 0, "Y": [0] * 6 + [1] * 10 + [0] * 4, "site": range(20)})
    frame = sites.loc[sites.index.repeat(100)]
    assert on(frame, TRIAL, "estimate on instrument Z", cluster="site").instrument.inequalities > 0.05


def test_a_price_learned_with_an_instrument_is_near_the_best():
    script = PRICES + "reward (A[t] + 0.01) * Y[t]; simulate 10000 episodes seed 2; learn h instrument cost[t] additive"
    _, _, learned, fixed = statewise.run(script + "; value h; value g")
    assert learned.value > fixed.value


def test_an_instrument_that_hardly_moves_the_action_gives_no_value():
    model = "U ~ bernoulli(0.5); latent U; Z ~ bernoulli(0.5); A ~ bernoulli(0.2 + 0.6 * U + 0.001 * Z)\n"
    model += (
        "Y ~ bernoulli(0.1 + 0.8 * U); A -> Y; action A; reward Y; policy g: A ~ 1; simulate 2000 episodes seed 1\n"
    )
    found = last(model + "estimate g instrument Z additive")
    assert found.value is None and found.interval == (0, 1) and any("weak" in note for note in found.notes)


@pytest.mark.parametrize("option", ["", "additive"])
def test_logs_that_break_the_instrumental_inequality_are_refused(option):
    frame = pd.DataFrame({"Z": [0, 0, 1, 1], "A": [1, 0, 1, 0], "Y": [0, 0, 1, 0], "n": [80, 20, 70, 30]})
    with pytest.raises(statewise.Error, match="break the instrumental inequality"):
        on(frame, TRIAL, f"estimate on instrument Z {option}", weight="n")


def test_a_refusal_offers_a_statement_that_runs():
    model = instrumented(0, False) + "horizon 2\n"
    with pytest.raises(statewise.Error) as refusal:
        last(model + "estimate g exactly")
    assert "`estimate g exactly instrument Z[t]`" in refusal.value.help
    for query in ("identify g", "find state", "identify P(Y[1] | do(A[1]))"):
        assert any("offers Z[" in note for note in last(model + query).notes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("Z[t] -> Y[t]", r"open path: Z\[1\] -> Y\[1\]"),
        ("Z[t] <-> L[t+1]", "is no instrument"),
        ("U[t-1] -> U[t]", "check transient|no instrument"),
        ("policy g: A[t] ~ Z[t]", "reads `Z`"),
        ("policy g: A[1] ~ 1", "sets every decision"),
    ],
)
def test_the_graph_must_allow_the_instrument(change, message):
    with pytest.raises(statewise.Error, match=message):
        last(instrumented(0, True) + f"horizon 3; simulate 99 episodes; {change}; estimate g instrument Z[t] additive")


def test_an_effect_takes_a_continuous_confounder():
    model = "W ~ normal(0, 1); Sex ~ choice('f', 'm'); X ~ bernoulli(logistic(W)); Y ~ bernoulli(logistic(X + 2 * W))\n"
    model += "action X; reward Y; policy g: X ~ 1; value g; simulate 5000 episodes seed 1\n"
    truth, _, table, split = statewise.run(model + "estimate P(Y | do(X)); estimate P(Y | do(X), Sex)")
    assert table.rows[-1].group == {"X": 1, "Y": 1} and len(split.rows) == 8
    assert_near(table.rows[-1], truth.value)


def test_a_cost_shock_turns_the_naive_policys_loss_into_a_gain():
    script = (Path(__file__).parents[1] / "examples" / "figure3a_cost_shock.cg").read_text()
    logged, naive, learned = statewise.run(script + "value null; value confounded; value instrumented")[-3:]
    assert (naive.value / logged.value, learned.value / logged.value) == pytest.approx((0.841, 1.027), abs=0.001)


def test_an_instrument_may_lag_or_never_change():
    for instrument, mechanism in (("Z[t-1]", "Z[t]"), ("Z", "Z")):
        model = f"{mechanism} ~ bernoulli(0.5); U[t] ~ bernoulli(0.5); latent U; start running; horizon 3\n"
        model += f"A[t] ~ bernoulli(0.1 + 0.4 * U[t] + 0.4 * {instrument}); Y[t] ~ bernoulli(0.3 * A[t] + 0.6 * U[t])\n"
        found = last(model + f"reward Y[t]; policy g: A[t] ~ 1; estimate g instrument {instrument} additive exactly")
        assert found.value == pytest.approx(1.8)
