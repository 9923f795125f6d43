"""The smaller parts of the regression. Each test fails without the part that it is named for."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statewise
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from statewise.engine.estimation.nuisance.regression import nuisance, search
from statewise.engine.estimation.nuisance.regression.least_squares import plain_fit
from statewise.engine.estimation.nuisance.regression.model import Model
from statewise.engine.estimation.nuisance.regression.pairs import Pairs
from statewise.engine.estimation.nuisance.regression.terms import Factor, line_in
from test_pooled_regression import estimate
from test_regression import asked, named, ones

ALWAYS = "policy g: A ~ 1; estimate g"


def results(world, query, seeds, **options):
    return [asked(world(np.random.default_rng(seed)), query, **options) for seed in range(seeds)]


def mean_value(world, rule, seeds, **options):
    return np.mean([each.value for each in results(world, f"policy g: A ~ {rule}; estimate g", seeds, **options)])


def bias(world, rule, seeds):
    """How far what `world` adds to the outcomes moves the value. It gives the columns, and that addition."""

    def logs(rng, scale):
        columns, added = world(rng)
        return columns | {"Y": rng.normal(scale * added)}

    return mean_value(partial(logs, scale=1), rule, seeds) - mean_value(partial(logs, scale=0), rule, seeds)


def test_confounders_too_faint_to_be_chosen_are_adjusted_for():
    def world(rng):
        x = rng.normal(size=(60, 600))
        total = x.sum(axis=0) / np.sqrt(60)
        return named(x) | {"A": ones(rng, expit(0.6 * total))}, 0.4 * (total - total.mean())

    assert abs(bias(world, 1, 8)) < 0.03  # Without the background lines it is 0.046.


def test_a_confounder_that_the_outcome_hardly_shows_is_found_by_the_action():
    def world(rng):
        x = rng.normal(size=(4, 600))
        wave = np.sign(np.sin(3 * x[0]))
        return named(x) | {"A": ones(rng, 0.5 + 0.35 * wave)}, 0.15 * (wave - wave.mean())

    assert abs(bias(world, 1, 10)) < 0.03


def test_a_jump_in_a_sum_of_bends_is_found_along_the_fitted_chance():
    def world(rng):
        x = rng.normal(size=(5, 3000))
        jump = 1.0 * (np.abs(x).sum(axis=0) > 4.405)
        return named(x) | {"A": ones(rng, 0.15 + 0.7 * jump)}, 3 * (jump - jump.mean())

    assert abs(bias(world, 1, 4)) < 0.205


def test_a_slight_effect_of_a_dose_is_not_shrunk_away_among_idle_columns():
    def world(rng):
        dose = rng.normal(size=200)
        return named(rng.normal(size=(100, 200))) | {"A": dose}, 0.05 * dose

    assert bias(world, "1 + 0.1 * x0", 5) > 0.045


def test_a_jump_in_a_tail_is_placed():
    def world(rng):
        x = rng.normal(size=4000)
        jump = x > 2.1
        return {"x": x, "A": ones(rng, np.where(jump, 0.2, 0.6))}, 20 * (jump - jump.mean())

    assert abs(bias(world, 1, 4)) < 0.02


def test_a_product_of_bends_is_found():
    def world(rng):
        x = rng.normal(size=(3, 3000))
        box = (x > [[0.3], [-0.6], [-0.2]]).all(axis=0) * 1.0
        return named(x) | {"A": ones(rng, 0.8 - 0.65 * box)}, 5 * (box - box.mean())

    assert abs(bias(world, 1, 3)) < 0.05


def test_a_numbered_firm_that_never_acts_is_not_read_from_its_neighbours():
    rng = np.random.default_rng(0)
    firm = rng.integers(60, size=3000)
    logs = {"x": rng.normal(size=3000), "firm": firm, "A": ones(rng, 0.5 * (firm != 30))}
    result = asked(logs | {"Y": rng.normal(rng.normal(size=60)[firm])}, ALWAYS)
    assert result.unsupported == pytest.approx(np.mean(firm == 30))


def test_the_untreated_add_no_noise_to_later_steps():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3, 2000))
    action = ones(rng, expit(x[0] - 1.5))
    mean = x[1] + (1 - action) * 10 * np.sin(3 * x[0]) * x[2]
    rows = {"id": np.arange(2000), **named(x), "A": action}
    session = statewise.Session()
    session.run("x0, x1, x2 -> A, Y[t]; A -> Y[t]; action A; reward Y[t]; start fresh")
    session.load(pd.concat(pd.DataFrame(rows | {"t": t, "Y": rng.normal(mean, 0.1)}) for t in (1, 2, 3)))
    assert session.run(ALWAYS)[-1].se < 0.15


def test_a_policy_that_changes_with_the_step_keeps_the_terms_that_were_found():
    rng, frames = np.random.default_rng(0), []
    x, z = rng.normal(size=(2, 200))
    for t in range(1, 13):
        frames.append(pd.DataFrame({"id": np.arange(200), "t": t, "x": x, "A": rng.integers(2, size=200)}))
        frames[-1] = frames[-1].assign(z=z, Y=rng.normal(z, 0.1))
        x, z = rng.normal(size=200), rng.normal(5 * np.abs(x), 0.1)
    session = statewise.Session()
    session.run("x[t] -> A[t], z[t+1]; z[t], A[t] -> Y[t]; reward Y[t]; stationary; start fresh")
    session.load(pd.concat(frames))
    session.run("state S[t] = <x[t], z[t]>; policy g: A[t] ~ x[t] > 0; policy h: A[t] ~ x[t] > t / 1000")
    fixed, changing = (session.run(f"estimate {name} using S")[-1] for name in "gh")
    assert changing.value == pytest.approx(fixed.value, abs=0.3 * fixed.se)


def test_a_rare_item_is_balanced_on_what_predicts_it():
    def world(rng):
        x = rng.normal(size=6000)
        side = np.sign(np.abs(x) - 0.674)
        item = np.where(rng.random(6000) < 0.025 + 0.018 * side, 12, rng.integers(12, size=6000))
        return {"x": x, "A": item, "Y": rng.normal(0.2 * side * (item == 12))}

    assert mean_value(world, 12, 20) == pytest.approx(0, abs=0.07)


def test_a_ring_is_found_as_a_jump_in_an_index():
    def world(rng):
        x = rng.normal(size=(3, 3000))
        inside = (np.hypot(x[0], x[1]) < 1.177) - 0.5
        return named(x) | {"A": ones(rng, 0.5 + 0.7 * inside), "Y": rng.normal(3 * inside)}

    assert mean_value(world, 1, 6) == pytest.approx(0, abs=0.06)


def test_pairs_of_names_that_predict_the_action_are_adjusted_for():
    def world(rng):
        ward, shift = rng.integers(20, size=(2, 3000))
        harm = rng.choice([-1, 1], size=(20, 20))[ward, shift]
        names = {"ward": np.char.add("w", ward.astype(str)), "shift": np.char.add("s", shift.astype(str))}
        return names | {"A": ones(rng, 0.5 + 0.3 * harm), "Y": rng.normal(0.3 * (harm - harm.mean()))}

    assert mean_value(world, 1, 6) == pytest.approx(0, abs=0.05)


def test_a_long_tail_does_not_run_wild():
    def world(rng):
        z = rng.normal(size=500)
        return {"x": np.exp(3 * z), "A": ones(rng, expit(-z)), "Y": rng.normal(z - z.mean(), 0.3)}

    assert max(each.se for each in results(world, "policy g: A ~ 1; estimate g", 6)) < 0.08


def test_an_unseen_level_widens_the_interval():
    """Each shop has two rows, so a quarter of them never act, and their effects are only guessed."""

    def world(rng):
        shop = np.arange(600) // 2
        effect = rng.normal(size=300)[shop]
        return {
            "shop": np.char.add("s", shop.astype(str)),
            "A": rng.integers(2, size=600),
            "Y": rng.normal(effect, 0.3),
        }

    se = np.mean([each.se for each in results(world, f"{ALWAYS} by regression", 4)])
    assert se > 0.09


def test_a_learned_dose_keeps_from_the_thin_edge():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    dose = rng.normal(x)
    learned = asked({"x": x, "A": dose, "Y": rng.normal(dose)}, "learn h")
    assert 0.5 < np.mean(learned.decide(pd.DataFrame({"x": x})) - x) < 1.9


def test_a_few_doses_past_the_edge_are_bridged():
    rng = np.random.default_rng(0)
    x, dose = rng.normal(size=(2, 1000))
    logs = {"x": x, "A": dose, "Y": rng.normal(dose)}
    assert asked(logs, "policy g: A ~ natural(A) + 0.6; estimate g").unsupported == 0


def test_a_users_classifier_sets_the_weights_but_gives_no_chance_of_0():
    class Given(LogisticRegression):
        def predict_proba(self, inputs):
            chance = np.where(inputs[:, 0] > 2.5, 0, np.where(np.sin(200 * inputs[:, 0]) > 0, 0.8, 0.2))
            return np.column_stack([1 - chance, chance])

    def world(rng):
        x = rng.normal(size=2000)
        side = np.sign(np.sin(200 * x))
        return {"x": x, "A": ones(rng, 0.5 + 0.3 * side), "Y": rng.normal(side, 0.3)}

    assert mean_value(world, 1, 2, classifier=Given()) == pytest.approx(0, abs=0.15)


def test_steps_that_share_a_node_search_ever_more_rarely(monkeypatch):
    searches, grown = [], Model.grown
    monkeypatch.setattr(Model, "grown", lambda *args: searches.append(1) or grown(*args))
    monkeypatch.setattr("statewise.engine.estimation.backups.courses._SHORTEST_RUN", 100)
    estimate(60)
    assert len(searches) < 20


def test_terms_that_suit_the_reward_are_not_forced_on_the_value_of_what_is_left(monkeypatch):
    def squared_error(seed):
        rng, frames = np.random.default_rng(seed), []
        left, route = rng.integers(20, 90, 1500), rng.normal(0, 0.6, 1500)
        for t in range(8):
            is_dear = ones(rng, np.full(1500, 0.2))
            sold = np.minimum(left, rng.poisson(np.exp(route) * (12 - 8 * is_dear)))
            frames.append(pd.DataFrame({"id": range(1500), "t": t, "L": left, "B": route, "A": is_dear, "Y": sold}))
            left = left - sold
        session = statewise.Session()
        session.run("L[t], B, A[t] -> Y[t]; L[t], Y[t] -> L[t+1]; action A; reward Y[t]; policy g: A[t] ~ 1")
        session.load(pd.concat(frames))
        truth = np.minimum(frames[0].L, rng.poisson(32 * np.exp(route))).mean()
        return (session.run("estimate g")[-1].value - truth) ** 2

    usual = sum(map(squared_error, range(8)))
    monkeypatch.setattr(nuisance, "_BESIDE", nuisance._SHARED)
    assert usual < 0.8 * sum(map(squared_error, range(8)))


def test_a_search_ends_once_it_finds_little(monkeypatch):
    def world(rng):
        x = rng.normal(size=(4, 1000))
        return named(x) | {"A": ones(rng, expit(x[0])), "Y": rng.normal(np.exp(x[0] / 2) * np.sin(x[1] + x[2]), 0.3)}

    rounds, tested = [], search.Search._tested
    monkeypatch.setattr(search.Search, "_tested", lambda *args: rounds.append(1) or tested(*args))
    early, count = mean_value(world, 1, 6), len(rounds)
    monkeypatch.setattr(search, "_FEW", 0)
    assert mean_value(world, 1, 6) == pytest.approx(early, abs=0.01)
    assert count < 0.9 * (len(rounds) - count)


def test_huge_terms_that_repeat_each_other_are_solved_for():
    rng = np.random.default_rng(0)
    x = 1e9 * rng.normal(size=500)
    terms = [(), *((Factor(line_in(name)),) for name in "abc")]
    pairs = Pairs({"a": x, "b": 3 * x, "c": x / 7}, np.arange(500))
    _, residuals = plain_fit(terms, pairs, np.ones(500), (x / 1e9)[None])
    assert np.abs(residuals).max() < 1e-6


def test_logged_propensities_spare_the_search_for_what_predicts_an_item(monkeypatch):
    rng = np.random.default_rng(0)
    x, is_liked = rng.normal(size=4000), rng.random(4000) < 0.5
    liked = np.digitize(x, np.linspace(-2, 2, 9))
    item = np.where(is_liked, liked, rng.integers(10, size=4000))
    logs = {"x": x, "A": item, "P": 0.05 + 0.5 * (item == liked), "Y": rng.normal(x + (item == liked))}
    monkeypatch.delattr(nuisance, "_unbalanced")
    session = statewise.Session()
    session.run("x -> A, Y; A -> Y; variable P; action A; reward Y; policy g: A ~ choice(0..9)")
    session.load(pd.DataFrame(logs))
    assert session.run("estimate g propensity P")[-1].value == pytest.approx(0.1, abs=0.06)


def test_names_with_fractions_are_as_good_as_whole_ones():
    rng = np.random.default_rng(0)
    code, x, harm = rng.integers(80, size=2000), rng.normal(size=2000), rng.normal(size=80)
    action = ones(rng, 0.1 + 0.8 * expit(1.5 * harm[code]))
    logs = {"x": x, "A": action, "Y": rng.normal(2 * harm[code] + x)}
    whole, tenths = (asked(logs | {"F": code / n}, f"categorical F; {ALWAYS}") for n in (1, 10))
    assert tenths.interval == pytest.approx(whole.interval)
