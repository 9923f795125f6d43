"""`value` and `compare`, against listed histories and closed forms."""

from dataclasses import replace
from math import exp, hypot, sqrt
from statistics import fmean, pvariance

import pytest
import statewise
from worlds import World

COIN = "A[t] ~ bernoulli(0.5); Y[t] ~ bernoulli(0.2 + 0.6 * A[t]); reward Y[t]; policy always: A[t] ~ 1\n"


def last(script):
    return statewise.run(script)[-1]


@pytest.mark.parametrize("ends", [False, True])
@pytest.mark.parametrize("seed", range(30))
def test_exact_and_sampled_values_match_the_listed_histories(seed, ends):
    world, session = World(seed, ends), statewise.Session()
    session.run(world.script())
    for policy in ("null", "g"):
        mean, sd = world.moments(policy)
        exact, sampled = session.run(f"value {policy}; simulate 5000 episodes under {policy} seed {seed}")
        assert exact.exact
        assert (exact.value, exact.sd) == pytest.approx((mean, sd), abs=1e-6)
        assert sampled.value == pytest.approx(mean, abs=4.5 * sd / sqrt(5000) + 1e-9)
        assert sampled.sd == pytest.approx(sd, rel=0.15, abs=1e-9)


@pytest.mark.parametrize("ends", [False, True])
@pytest.mark.parametrize("seed", range(30, 40))
def test_few_long_episodes_agree_with_the_exact_value(seed, ends):
    script = f"{World(seed, ends).script()}; horizon 120; value null; simulate 400 episodes seed 1"
    exact, sampled = statewise.run(script)
    assert sampled.value == pytest.approx(exact.value, abs=4.5 * exact.sd / 20 + 1e-9)


def test_a_long_horizon_is_exact():
    result = last(COIN + "horizon 1000000; value always")
    assert (result.value, result.sd) == pytest.approx((800_000, 400), rel=1e-9)


def test_a_long_horizon_with_an_ending_is_geometric():
    result = last(COIN + "horizon 1000000; terminal Y[t] == 0; value always")
    assert (result.value, result.sd) == pytest.approx((0.8 / 0.2, sqrt(0.8) / 0.2), rel=1e-9)


def test_an_ending_by_the_clock():
    results = statewise.run(COIN + "horizon 50; terminal t >= 20; value always; simulate 3 episodes seed 1")
    assert results[0].value == pytest.approx(16)
    assert len(results[1].to_frame()) == 60


def test_nothing_is_drawn_after_the_end():
    model = "Stock[1] ~ 3; Stock[t] ~ Stock[t-1] - A[t-1]; A[t] ~ bernoulli(0.5); Y[t] ~ A[t] / Stock[t]; reward Y[t]"
    exact, sampled = statewise.run(
        f"{model}; horizon 90; terminal Stock[t] == 0; value null; simulate 50 episodes seed 1"
    )
    assert [exact.value, sampled.value] == pytest.approx([1 / 3 + 1 / 2 + 1] * 2)


def test_censoring_does_not_change_the_truth():
    assert last(COIN + "C[t] ~ bernoulli(0.3); censored C[t] == 1; horizon 5; value null").value == pytest.approx(2.5)


def test_a_continuous_model_is_sampled_with_an_interval():
    result = last("A[t] ~ uniform(0, 2); Y[t] ~ normal(3 * A[t], 2); reward Y[t]; horizon 4; value null")
    assert not result.exact
    assert result.interval[0] < 12 < result.interval[1]
    assert result.sd == pytest.approx(sqrt(4 * (3 + 4)), rel=0.02)


def test_a_poisson_is_exact_only_under_a_cap():
    model = "A ~ 1; reward Y; Y ~ {}; value null"
    capped, endless = (last(model.format(text)) for text in ("min(1, poisson(2 * A))", "poisson(2 * A)"))
    assert (capped.exact, endless.exact) == (True, False)
    assert capped.value == pytest.approx(1 - exp(-2))
    assert endless.value == pytest.approx(2, abs=0.02)


def test_compare_gives_gains_over_the_first():
    rows = last(COIN + "horizon 10; compare null, always").policies
    assert [row.policy for row in rows] == ["null", "always"]
    assert (rows[1].value, rows[1].gain, rows[1].percent) == pytest.approx((8, 3, 60))


@pytest.mark.parametrize("ending", ["", "terminal Y[t] == 0"])
def test_the_plotted_course_follows_the_exact_values(ending, tmp_path, monkeypatch):
    from statewise.dsl.formats import gain_plot

    plotted = {}
    monkeypatch.setattr(gain_plot, "plot_gains", lambda courses, *_: plotted.update(courses))
    last(f'{COIN} {ending}; discount 0.98; horizon 60; compare null, always to "{tmp_path}/gain.png"')
    _, means, errors = plotted["always"]
    for horizon in (1, 7, 25, 26, 60):
        null, always = last(f"{COIN} {ending}; discount 0.98; horizon {horizon}; compare null, always").policies
        assert means[horizon] == pytest.approx(always.gain, abs=4 * errors[horizon])
        assert 0 < errors[horizon] < hypot(null.sd, always.sd) / sqrt(1000)


def test_names_stay_text_in_the_picture(tmp_path):
    name = r'"_<b>&$\{[red]$"'
    last(f'{COIN} horizon 3; policy {name}: A[t] ~ 0; compare {name}, always to "{tmp_path}/gain.svg"')
    assert r"_&lt;b&gt;&amp;$\{[red]$" in (tmp_path / "gain.svg").read_text()


TWO = "A[t] ~ bernoulli(0.25); B[t] ~ A[t]; Y[t] ~ A[t] + 2 * B[t]; action A, B; reward Y[t]; horizon 2\n"


@pytest.mark.parametrize(
    ("rules", "value"),
    [("B[t] ~ 1 - A[t]", 3.5), ("A[t] ~ B[t], B[t] ~ bernoulli(0.5)", 3), ("A[2] ~ 1, B[2] ~ 1 - A[2]", 1.75)],
)
def test_a_joint_action_may_read_another(rules, value):
    exact, sampled = statewise.run(f"{TWO} policy g: {rules}; value g; simulate 9000 episodes under g seed 1")
    assert (exact.value, sampled.value) == (pytest.approx(value), pytest.approx(value, abs=0.1))


@pytest.mark.parametrize("query", ["value g", "identify g"])
@pytest.mark.parametrize("rules", ["A[t] ~ B[t]", "A[t] ~ B[t], B[t] ~ A[t]", "A[t] ~ A[t], B[t] ~ 1"])
def test_joint_actions_may_not_read_each_other(rules, query):
    with pytest.raises(statewise.Error, match="closes a cycle"):
        statewise.run(f"{TWO} policy g: {rules}; {query}")


@pytest.mark.parametrize("horizon", [999_999, 1_000_000])
@pytest.mark.parametrize(
    ("level", "totals"),
    [
        ("L[t] ~ 1 - L[t-1]", lambda n: [(n + 1) // 2]),
        ("L[t] ~ 1 - L[t-1]; L[1] ~ choice(0, 1, 1)", lambda n: [n // 2, (n + 1) // 2, (n + 1) // 2]),
        ("L[t] ~ (L[t-1] + 1) * (L[t-1] < 2); L[1] ~ choice(0, 2)", lambda n: [n - n % 3, n + n % 3]),
        ("Sex ~ choice(0, 1, 3); L[t] ~ Sex", lambda n: [0, n, 3 * n]),
        ("Sex ~ choice(0, 1); L[t] ~ Sex * (1 - L[t-1])", lambda n: [0, (n + 1) // 2]),
    ],
)
def test_long_chains_that_cycle_or_never_mix(level, totals, horizon):
    result = last(f"{level}; A[t] ~ bernoulli(0.5); Y[t] ~ L[t] + A[t]; reward Y[t]; horizon {horizon}; value null")
    assert result.value == pytest.approx(fmean(totals(horizon)) + horizon / 2, rel=1e-11)
    assert result.sd == pytest.approx(sqrt(pvariance(totals(horizon)) + horizon / 4), rel=1e-9)


@pytest.mark.parametrize(
    "extra", ["", "discount 0.7", "discount 0.999", "discount 0.999; Sex ~ 1", "terminal Y[t] == 1 and Sex == 0"]
)
def test_skipped_periods_match_a_model_that_is_stepped_through(extra):
    model = f"""Sex ~ bernoulli(0.3); D[t] ~ (D[t-1] + 1) * (D[t-1] < 4); D[1] ~ choice(0, 0, 1, 2, 3, 4)
        L[t] ~ bernoulli(0.1 + 0.1 * D[t] + 0.2 * L[t-1] + 0.2 * Sex); A[t] ~ bernoulli(0.5); Y[t] ~ L[t] * A[t]
        horizon 403; {extra}"""
    skipped, stepped = statewise.run(f"{model}; reward Y[t]; value null; reward Y[t] + 0 * t; value null")
    assert (skipped.value, skipped.sd) == pytest.approx((stepped.value, stepped.sd), rel=1e-10)


def test_a_category_that_is_never_given_is_pointed_out():
    model = "L[t] ~ choice('lo', 'hi'); A[t] ~ 'a'; action A; reward (A[t] == 'b') + (L[t] == 'high'); horizon 1"
    result = last(model + "; policy g: A[t] ~ table(L[t] | 'low': 'b'); compare null, g")
    assert result.notes == ("`L` is never 'high': it is 'hi' or 'lo'", "`L` is never 'low': it is 'hi' or 'lo'")


def test_a_sample_with_no_spread_is_not_passed_off_as_certain():
    assert "rarer ones" in last("A ~ normal(0, 1); Y ~ A > 7; reward Y; value null").notes[-1]


def test_a_dataframe_too_large_to_hold_is_refused():
    with pytest.raises(statewise.Error, match="limit is 150,000,000"):
        replace(last(COIN + "horizon 100; simulate 1000 episodes"), episodes=10**6).to_frame()


@pytest.mark.parametrize("step", ["1", "2", "T"])
@pytest.mark.parametrize("horizon", [2, 3, 4, 9])
def test_an_override_does_not_move_the_reward_to_another_row(step, horizon):
    session = statewise.Session()
    queries = "value always; simulate 4000 episodes under always seed 1; identify always"
    *results, formula = session.run(f"{COIN} Y[{step}] ~ 5; horizon {horizon}; {queries}")
    values = [*(result.value for result in results), statewise.evaluate(formula, session)]
    assert values == pytest.approx([5 + 0.8 * (horizon - 1)] * 3, abs=0.06)


def test_a_reward_that_waits_for_a_later_decision_is_refused():
    with pytest.raises(statewise.Error, match=r"reads `Y\[2\]` after decision 1"):
        last("A[t] ~ bernoulli(0.5); Y[t] ~ A[t-1]; Y[2] ~ A[2]; reward Y[t]; horizon 5; value null")


@pytest.mark.parametrize("discount", [0, 0.5, 0.99999])
def test_a_long_discounted_horizon_is_geometric(discount):
    result = last(f"{COIN} horizon 1000000; discount {discount}; value always")
    first, second = ((1 - ratio**1_000_000) / (1 - ratio) for ratio in (discount, discount**2))
    assert (result.value, result.sd) == pytest.approx((0.8 * first, sqrt(0.16 * second)), rel=1e-9)


def test_no_percentage_of_a_value_that_may_be_zero():
    rows = last("A ~ normal(0, 1); reward A; policy g: A ~ 1; compare null, g").policies
    assert rows[0].interval[0] < 0 < rows[0].interval[1] and rows[1].percent is None
