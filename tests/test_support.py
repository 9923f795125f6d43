"""Under regression, real gaps in what the logs show are found, and none are invented."""

import numpy as np
import pandas as pd
import pytest
import statewise
from scipy.special import expit


def unsupported(columns, chance, rng):
    action = (rng.random(len(chance)) < chance) * 1
    session = statewise.Session()
    session.run(f"{', '.join(columns)} -> A, Y; A -> Y; reward Y; policy g: A ~ 1")
    session.load(pd.DataFrame(columns).assign(A=action, Y=rng.normal(action)))
    return session.run("estimate g by regression")[-1].unsupported


GAPS = {
    "fading": (lambda c: 0.4 * expit(-6 * c["x"] - 2) * (c["x"] < 0.5) + 0.02 * (c["x"] < -0.3), 0.3, 0.55),
    "count": (lambda c: (c["visits"] > 0) * expit(c["x"] - 1), 0.33, 0.39),
    "band": (lambda c: 0.4 * (np.abs(c["x"] - 0.3) > 0.1), 0.05, 0.09),
    "corner": (lambda c: 0.5 * ((c["x"] < 0.5) | (c["w"] < 0.5)), 0.06, 0.11),
    "slant": (lambda c: 0.5 * (c["x"] + c["w"] - c["z"] < 1.5), 0.15, 0.21),
    "one region": (lambda c: 0.5 * (c["region"] != "r3"), 0.03, 0.07),
    "half the shops": (lambda c: 0.5 * (np.sin(c["shop"] ** 2) > 0), 0.4, 0.6),
    "some regions, for some": (lambda c: 0.5 * ((c["region"] < "r15") | (c["x"] < 0.2)), 0.22, 0.3),
    "disc": (lambda c: 0.5 * (c["x"] ** 2 + c["w"] ** 2 > 0.5), 0.13, 0.24),
}


def cohort(size, rng):
    numbers = dict(zip("xwz", rng.normal(size=(3, size)), strict=True))
    region = np.char.add("r", rng.integers(20, size=size).astype(str))
    return numbers | {"visits": rng.poisson(1, size), "region": region, "shop": rng.integers(size // 12, size=size)}


@pytest.mark.parametrize("name", GAPS)
def test_a_gap_is_found(name):
    rng, (chance, least, most) = np.random.default_rng(0), GAPS[name]
    columns = cohort(3000, rng)
    assert least < unsupported(columns, chance(columns), rng) < most


def test_a_gap_along_a_count_of_flags_is_found():
    rng = np.random.default_rng(0)
    flags = rng.integers(2, size=(12, 3000))
    columns, is_barred = {f"x{n}": flag for n, flag in enumerate(flags)}, flags[:8].sum(axis=0) >= 6
    assert unsupported(columns, 0.5 * ~is_barred, rng) == pytest.approx(is_barred.mean(), abs=0.02)


@pytest.mark.parametrize(
    "chance",
    [
        lambda c: np.full(len(c["x"]), 0.03),
        lambda c: expit(1.5 * c["x"] - c["w"]),
        lambda c: 0.1 + 0.8 * expit(3 * np.sin(c["shop"] ** 2)),
        lambda c: 0.07 + 0.5 * ((c["region"] < "r15") | (c["x"] < 0.2)),
    ],
)
def test_an_action_that_is_only_rare_has_support(chance):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        columns = cohort(2000, rng)
        assert unsupported(columns, chance(columns), rng) == 0


def test_wide_logs_have_no_gap_by_chance():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        columns = {f"x{n}": rng.normal(size=300) if n % 2 else (rng.random(300) < 0.06) * 1 for n in range(60)}
        assert unsupported(columns, np.where(columns["x1"] > 0, 0.85, 0.15), rng) == 0


def test_doses_that_are_each_given_but_never_together_have_no_support():
    rng = np.random.default_rng(0)
    first = rng.normal(size=1000)
    session = statewise.Session()
    session.run("a, b -> Y; a <-> b; action a, b; reward Y; policy alike: a ~ 1, b ~ 1; policy unlike: a ~ 1, b ~ -1")
    session.load(pd.DataFrame({"a": first, "b": rng.normal(first, 0.2), "Y": rng.normal(first)}))
    assert session.run("estimate alike")[-1].value == pytest.approx(1, abs=0.2)
    assert session.run("estimate unlike")[-1].unsupported == pytest.approx(1)


def test_a_chance_that_falls_to_1_in_100_is_seldom_taken_for_a_gap():
    invented = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        columns = dict(zip("xw", rng.normal(size=(2, 1200)), strict=True))
        invented += unsupported(columns, 0.01 + 0.9 * expit(3 * columns["x"]), rng) > 0
    assert invented <= 2


def test_a_wide_tail_needs_no_edge():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    assert unsupported({"x": x}, np.where(x < -1.2, 0.5, 0.01 * (x < 0.3)), rng) > 0.35


def test_a_short_stretch_is_no_gap_although_the_action_is_all_but_certain_beside_it():
    rng = np.random.default_rng(0)
    columns = {f"x{n}": rng.normal(size=500) for n in range(60)}
    assert unsupported(columns, 1.0 * (columns["x0"].argsort().argsort() >= 45), rng) == 0


def dosed(dose, rule):
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, 2000))
    session = statewise.Session()
    session.run(f"x, z -> A, Y; A -> Y; reward Y; policy g: A ~ {rule}")
    session.load(pd.DataFrame({"x": x, "z": z, "A": dose(x, z, noise), "Y": rng.normal(x)}))
    return session.run("estimate g")[-1].unsupported


@pytest.mark.parametrize(
    ("dose", "rule"),
    [
        (lambda x, z, noise: x + np.where(z > 0, 1, 0.05) * noise, "x + 1"),
        (lambda x, z, noise: (z > 0) * np.exp(noise), "0"),
    ],
)
def test_half_of_the_states_never_get_such_a_dose(dose, rule):
    assert dosed(dose, rule) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("dose", "rule"),
    [
        (lambda x, z, noise: x + np.where(z > 0, 1, 0.5) * noise, "x + 0.8"),
        (lambda x, z, noise: np.maximum(0.5 * z + noise, 0), "0"),
        (lambda x, z, noise: np.exp(0.5 * z + 0.3 * noise), "1.05 * natural(A)"),
    ],
)
def test_a_dose_that_only_varies_less_has_support(dose, rule):
    assert dosed(dose, rule) < 0.01
