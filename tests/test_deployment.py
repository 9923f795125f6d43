"""A price log on its way to a policy in use: `allow`, subgroups of a running process, and frames as they come."""

import numpy as np
import pandas as pd
import pytest
import statewise

SHOPS = """
    big ~ bernoulli(0.5); rival[t] ~ normal(10 + 0.5 * (rival[t-1] - 10), 1)
    price[t] ~ {price}
    sold[t] ~ normal(50 + 10 * big - 4 * price[t] + 2 * rival[t], 3)
    action price; reward (price[t] - 5) * sold[t]; stationary; start running
"""
LEVELS = SHOPS.format(price="choice(7.99, 9.99, 11.99)")


def test_a_cap_on_changes_leaves_prices_past_the_learners_reach_to_null():
    model = SHOPS.format(price="normal(10 + 0.7 * (price[t-1] - 10), 1)")
    *_, learned, truth = statewise.run(f"""{model}; horizon 4; allow abs(price[t] - price[t-1]) <= 0.5
        simulate 1500 episodes seed 1; learn h depth 1; value h""")
    assert learned.interval[0] - 2 < truth.value < learned.interval[1] + 2
    prices = learned.decide(pd.DataFrame({"big": 1, "rival": 10, "price[t-1]": [2, 9.5, 30]}), t=1)
    assert np.isnan(prices).tolist() == [True, False, True]
    assert abs(prices[1] - 9.5) <= 0.5


def test_scoring_refuses_a_row_that_breaks_allow():
    session = statewise.Session()
    session.run(f"{LEVELS}; allow price[t] <= rival[t] + 1; policy g: price[t] ~ 9.99")
    assert session.policy("g")(pd.DataFrame({"rival": [9, 12]})).tolist() == [9.99, 9.99]
    assert session.policy("g")({}) == 9.99
    with pytest.raises(statewise.Error, match="breaks `allow` in row 1"):
        session.policy("g")(pd.DataFrame({"rival": [9, 6.5]}))


def test_single_precision_prices_match_a_table():
    session = statewise.Session()
    session.run(f"{LEVELS}; policy g: price[t] ~ table(price[t-1] | 9.99: 11.99 | 11.99: 7.99)")
    assert session.policy("g")(pd.DataFrame({"price[t-1]": np.float32([9.99, 11.99])})).tolist() == [11.99, 7.99]


def test_a_lasting_subgroup_uses_every_row_of_a_running_log():
    *_, result = statewise.run(f"""{LEVELS}; horizon 100; simulate 40 episodes seed 1
        horizon 2; policy g: price[t] ~ 9.99; estimate g where big == 1""")
    assert result.value == pytest.approx(2 * 4.99 * (60 - 4 * 9.99 + 20), abs=3 * result.se)
    assert result.se < 2


def test_shops_that_open_later_give_the_same_value_with_or_without_origin():
    session = statewise.Session()
    rows = session.run(f"{LEVELS}; horizon 30; simulate 40 episodes seed 1; horizon 3")[-1].to_frame()
    rows = rows[(rows.id > 10) | (rows.time > 8)]
    session.load(rows)
    ragged = session.run("policy g: price[t] ~ 9.99; estimate g")[-1].value
    session.load(rows, origin=rows.time.min())
    assert session.run("estimate g")[-1].value == pytest.approx(ragged)
    assert session.run("sensitivity g vs null")[-1].tipping > 1


def test_no_bounds_are_offered_for_a_continuous_price():
    with pytest.raises(statewise.Error, match="not computed for a continuous action"):
        statewise.run("""U ~ normal(0, 1); latent U; A ~ normal(U, 1); Y ~ normal(U + A, 1); reward Y
            simulate 200 episodes seed 1; policy g: A ~ 1; estimate g""")


def test_an_action_on_its_very_limit_and_a_row_that_cannot_be_judged_are_let_through():
    session = statewise.Session()
    session.run(f"{LEVELS}; allow price[t] <= rival[t] + 0.1 or big == 1; policy g: price[t] ~ rival[t] + 0.1")
    rows = pd.DataFrame({"rival": np.arange(800, 1200) / 100, "big": [0, None] * 200})
    assert session.policy("g")(rows) == pytest.approx(rows.rival + 0.1)


def test_learn_does_not_value_its_fallback_on_logs_that_hide_null():
    with pytest.raises(statewise.Error, match="do not show what `null` does"):
        statewise.run("""L ~ normal(0, 1); A ~ choice(-5, -4); Y ~ normal(A, 1); reward Y; policy e: A ~ choice(1, 2)
            simulate 1000 episodes under e seed 1; allow A < 0 or L > 0; learn h""")
