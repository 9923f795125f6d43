"""`within support`, against the same policy written out by hand, and what "no estimate" suggests."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statewise
from endless import Coin, Process

GAP = """
    Z ~ bernoulli(0.5)
    L[t] ~ binomial(2, logistic(-1 + 0.6 * L[t-1] - 0.8 * A[t-1] + Z))
    A[t] ~ bernoulli(0.5 * L[t] + 0.25 * (L[t] == 0))
    Y[t] ~ 2 - L[t] + A[t] * (L[t] - 0.5) + choice(-1, 1)
    action A; reward Y[t]; horizon 3
    policy never: A[t] ~ 0; policy always: A[t] ~ 1
    policy by_hand: A[t] ~ if(L[t] == 2, natural(A[t]), 0)
"""


def session_of(script):
    session = statewise.Session()
    session.run(script)
    return session


def is_plain(process):
    return process.kind == "full" and process.actions == ["A"] and not (process.has_latent or process.is_running)


@pytest.mark.parametrize("seed", [seed for seed in range(200) if is_plain(Process(seed))])
def test_endless_logs_give_the_truth(seed):
    process = Process(seed)
    logged, rule = process.coins["A"], process.rules["A", None]
    logged.table = np.where(logged.table < 0.3, 0, logged.table)
    # The outcome reads all that the logs' choice does, so the state holds it.
    process.coins["Y"] = Coin.random(process.rng, list(dict.fromkeys([*process.coins["Y"].reads, *logged.reads])))
    session = session_of(process.script)
    session.load(process.logs(), weight="n")
    result = session.run(f"{process.query} over time within support" + " propensity P[t]" * process.has_propensities)[
        -1
    ]

    table = np.multiply.outer(logged.table > 0, rule.table)
    process.rules = {("A", None): Coin([*logged.reads, *rule.reads], table)}
    assert [point.value for point in result.curve] == pytest.approx(process.truth(), abs=1e-7), process.script
    assert result.unsupported < 1e-9
    if (weighted := result.estimators["importance sampling"].value) is not None:
        assert weighted == pytest.approx(result.value, abs=1e-7), process.script


@pytest.mark.parametrize("options", ["", "vs always", "over time", "for each Z", "by regression", "exactly"])
def test_it_is_the_policy_that_leaves_the_gap_alone(options):
    session = session_of(f"{GAP}; simulate 3000 episodes seed 1")
    ours, theirs = (
        session.run(f"estimate {each}")[-1] for each in (f"never {options} within support", f"by_hand {options}")
    )
    for own, other in zip(ours.rows, theirs.rows, strict=True):
        close = 0.05 if "regression" in options else 1e-9
        assert own.value == pytest.approx(other.value, abs=close)
        assert own.interval == pytest.approx(other.interval, abs=close)
        assert own.left > 0.1


def test_left_is_the_chance_of_leaving_some_decision():
    def stays_clear(z, course):
        chances = 1 / (1 + np.exp(1 - 0.6 * np.array([0, *course[:-1]]) - z))
        return np.prod(np.where(course, 2 * chances * (1 - chances), (1 - chances) ** 2))

    clear = sum(stays_clear(z, course) for z in (0, 1) for course in product((0, 1), repeat=3)) / 2
    session = session_of(GAP)
    assert session.run("estimate never within support exactly")[-1].left == pytest.approx(1 - clear)
    assert session.run("estimate always within support exactly")[-1].left == 0
    assert session.run("estimate always exactly")[-1].left is None


def test_a_gap_along_a_measurement():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    a = (x < 0.5) * rng.binomial(1, 0.5, len(x))
    session = session_of("x -> A, Y; A -> Y; reward Y; policy on: A ~ 1")
    session.load(pd.DataFrame({"x": x, "A": a, "Y": rng.normal(x + 2 * a)}))
    result = session.run("estimate on within support")[-1]
    assert result.left == pytest.approx(0.3085, abs=0.03)
    assert result.value == pytest.approx(2 * (1 - 0.3085), abs=3 * result.se)


def test_the_state_must_show_what_null_does():
    session = session_of("""
        U ~ bernoulli(0.5); latent U; L[t] ~ bernoulli(0.3 + 0.4 * A[t-1])
        A[t] ~ bernoulli(L[t] * (0.2 + 0.6 * U)); Y[t] ~ A[t] + L[t]
    """)
    session.run("action A; reward Y[t]; horizon 3; policy on: A[t] ~ 1; simulate 500 episodes seed 1")
    assert session.run("estimate on")[-1].value is None
    with pytest.raises(statewise.Error, match="shows what `null` does"):
        session.run("estimate on within support")
    assert not any("within support" in note for note in session.run("estimate on")[-1].notes)


@pytest.mark.parametrize("query", ["estimate never confounding 2", "sensitivity never", "learn h"])
def test_where_it_has_no_meaning(query):
    with pytest.raises(statewise.Error, match=r"bounds already|option of `estimate`"):
        session_of(GAP).run(f"{query} within support exactly")


@pytest.mark.parametrize("horizon", [6, 30])
def test_what_no_estimate_suggests_works(horizon):
    session = session_of(f"""
        L[t] ~ min(L[t-1] + 1, 4); A[t] ~ bernoulli(0.5 * (L[t] < 4)); Y[t] ~ normal(A[t], 1)
        action A; reward Y[t]; horizon {horizon}; policy on: A[t] ~ 1; simulate 500 episodes seed 1
    """)
    result = session.run("estimate on")[-1]
    assert result.value is None
    shorter, option = re.findall("`(.*?)`", next(note for note in result.notes if "try" in note))[:2]
    assert shorter == "horizon 3"
    assert session.run(f"estimate on {option}")[-1].value == pytest.approx(3, abs=1)
    assert session.run(f"{shorter}; estimate on")[-1].value == pytest.approx(3, abs=0.5)
