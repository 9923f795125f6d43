"""Learned trees: against brute force, and in states that their logs never showed."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statewise
from statewise.engine.planning.tree_search import Leaf, TreeSearch, leaves_of


def learned(script, logs, options=""):
    session = statewise.Session()
    session.run(script)
    session.load(logs)
    result = session.run(f"learn h {options}")[-1]
    return result, "\n".join(session.run("show policy h")[-1].rules)


def brute_force(levels, worth, rows, depth):
    best = worth[rows].sum(axis=0).max()
    for column in levels if depth else ():
        for cut in np.unique(column[rows])[:-1]:
            sides = rows[column[rows] <= cut], rows[column[rows] > cut]
            best = max(best, sum(brute_force(levels, worth, side, depth - 1) for side in sides))
    return best


def depth_of(tree):
    return 0 if isinstance(tree, Leaf) else 1 + max(depth_of(tree.low), depth_of(tree.high))


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("seed", range(15))
def test_the_tree_is_the_best_of_its_depth(seed, depth):
    rng = np.random.default_rng(seed)
    levels = np.array([rng.integers(rng.choice([1, 2, 5, 25]), size=40) for _ in range(rng.integers(1, 4))])
    worth = rng.normal(size=(40, rng.integers(2, 5)))
    tree = TreeSearch(levels, worth, np.ones(40), 0).best(depth)
    assert depth_of(tree) <= depth
    earned = sum(worth[leaf.rows, leaf.option].sum() for leaf in leaves_of(tree))
    assert earned == pytest.approx(brute_force(levels, worth, np.arange(40), depth))


@pytest.mark.parametrize("columns", [3, 40])
def test_cuts_between_the_quantiles_are_found(columns):
    rng = np.random.default_rng(0)
    levels = np.array([rng.permutation(5000) for _ in range(columns)])
    best = (levels[1] > 2345) ^ (levels[2] > 2601)
    tree = TreeSearch(levels, np.column_stack([~best, best]) * 1.0, np.ones(5000), 1).best(2)
    assert sum((best[leaf.rows] == leaf.option).sum() for leaf in leaves_of(tree)) >= 4999


def stock_logs(least):
    rng, n = np.random.default_rng(0), 2000
    logs = pd.DataFrame({"x": rng.normal(size=n), "stock": rng.integers(least, 8, n), "ok": rng.random(n) < 0.7}) * 1
    logs["A"] = rng.integers(np.minimum(logs.stock, 3) + 1)
    return logs.assign(Y=rng.normal(logs.A * (1 + logs.x), 0.5))


STOCK = "x, stock, ok -> A, Y; A -> Y; reward Y"
STATES = pd.DataFrame(product([-3, 0, 3], range(-1, 9), [0, 1]), columns=["x", "stock", "ok"])


@pytest.mark.parametrize("options", ["", "depth 1", "reading <x, stock>"])
@pytest.mark.parametrize("least", [0, 4])
@pytest.mark.parametrize(
    ("allow", "holds"),
    [
        ("A <= stock", lambda a: a <= STATES.stock),
        (
            "A == 0 or (A * 2 <= stock and (A != 3 or ok == 1))",
            lambda a: (a == 0) | ((2 * a <= STATES.stock) & ((a != 3) | STATES.ok)),
        ),
    ],
)
def test_a_rule_keeps_to_allow_beyond_its_logs(allow, holds, least, options):
    result, text = learned(f"{STOCK}; allow {allow}", stock_logs(least), options)
    actions = np.asarray(result.decide(STATES), float)
    assert (np.isnan(actions) | holds(actions)).all(), text
    assert (actions[(STATES.x > -1) & (STATES.stock == 7)] >= 2).all(), text
    assert not re.search(r"\b\d+ (==|!=|<=|\*) \d+\b", text)
    assert "reading" not in options or "ok" not in text


def test_a_table_leaves_to_null_where_what_it_cannot_read_forbids_everything():
    logs = stock_logs(3).assign(x=lambda logs: logs.x > 0) * 1
    result, _ = learned(f"{STOCK}; allow x == 0 or A == ok", logs, "reading <x> by tables")
    assert result.decide({"x": 1}) is None
    assert result.decide({"x": 0}) is not None


def test_text_is_folded_too():
    logs = stock_logs(3).assign(A=lambda logs: np.where(logs.A > 1, "high", "low"))
    _, text = learned(f"{STOCK}; allow A == 'low' or ok == 1", logs)
    assert "'high' ==" not in text
    assert "'low' ==" not in text
    assert "ok == 1" in text


@pytest.mark.parametrize(
    "options",
    [
        "by tables",
        "by tables depth 1",
        "by tables reading <z>",
        "by regression",
        "by regression depth 1",
        "by regression reading <z>",
    ],
)
def test_a_robust_policy_never_acts_without_support(options):
    """Treatment gains much, but nobody with x = 0 and z = 1 gets it."""
    rng, n = np.random.default_rng(0), 6000
    logs = pd.DataFrame({"x": rng.choice(3, n, p=[0.1, 0.45, 0.45]), "z": rng.integers(2, size=n)})
    is_gap = (logs.x == 0) & (logs.z == 1)
    logs["A"] = rng.integers(2, size=n) * ~is_gap
    logs["Y"] = rng.normal(10 * logs.A, 0.1)
    result, _ = learned("x, z -> A, Y; A -> Y; reward Y", logs, f"confounding 1.5 {options}")
    actions = np.asarray(result.decide(logs), float)
    assert not (actions[is_gap] == 1).any()
    assert (actions == 1).mean() > 0.4


def test_a_kernel_finds_the_bends_that_terms_miss(monkeypatch):
    def earned(seed):
        rng, n = np.random.default_rng(seed), 2000
        logs = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "A": rng.integers(2, size=n)})
        gains = 0.6 * np.sin(logs.x + logs.z) * np.cos(logs.x - logs.z)
        logs["Y"] = rng.normal(gains * logs.A + 4 * np.sin(logs.x * logs.z / 2 + logs.x), 0.3)
        return (learned("x, z -> A, Y; A -> Y; reward Y", logs)[0].decide(logs) * gains).mean()

    blended = sum(map(earned, range(3)))
    monkeypatch.setattr("statewise.engine.planning.menus.blend_for", lambda *_: None)
    assert blended > 1.03 * sum(map(earned, range(3)))


def shops(gains, names):
    """`gains` gives each option's worth, from the shop and a number."""
    rng = np.random.default_rng(0)
    shop, x = np.repeat(np.arange(120), 80), rng.normal(size=9600)
    worth = gains(shop, x)
    action = rng.integers(worth.shape[1], size=9600)
    return pd.DataFrame({"F": names(shop), "x": x, "A": action, "Y": rng.normal(worth[range(9600), action])}), worth


@pytest.mark.parametrize("names", [lambda shop: shop, lambda shop: np.char.add("s", shop.astype(str))])
@pytest.mark.parametrize(("options", "depth"), [(2, "depth 1"), (2, ""), (3, "depth 2")])
def test_a_split_parts_a_whole_set_of_names(options, depth, names, tmp_path):
    best = np.random.default_rng(1).integers(options, size=120)
    logs, worth = shops(lambda shop, x: 1.0 * (best[shop, None] == np.arange(options)), names)
    session = statewise.Session()
    session.run("F, x -> A, Y; A -> Y; action A; reward Y")
    session.load(logs)
    session.run(f'learn h {depth}; save "{tmp_path}/h.cg"; reset; include "{tmp_path}/h.cg"')
    assert worth[range(len(logs)), session.policy("h")(logs, t=1).astype(int)].mean() > 0.9


@pytest.mark.parametrize("gain", [lambda shop, x: np.sin(shop / 15), lambda shop, x: x])
def test_no_set_is_listed_of_a_quantity_or_of_an_idle_name(gain):
    logs, _ = shops(lambda shop, x: np.outer(gain(shop, x), [0, 1]), lambda shop: shop)
    assert " or " not in learned("F, x -> A, Y; A -> Y; reward Y", logs)[1]


def test_a_cut_is_placed_although_neighbouring_values_share_a_level(monkeypatch):
    monkeypatch.setattr("statewise.engine.estimation.nuisance.regression.features._MOST_RANKS", 200)
    rng, session = np.random.default_rng(0), statewise.Session()
    x, action = rng.random(6000), rng.integers(2, size=6000)
    session.run("x -> A, Y; A -> Y; reward Y")
    session.load(pd.DataFrame({"x": x, "A": action, "Y": rng.normal(action * (x - 0.3), 0.01)}))
    chosen = session.run("learn h")[-1].decide(pd.DataFrame({"x": [0.1, 0.29, 0.31, 0.9]}), t=1)
    assert list(chosen) == [0, 0, 1, 1]
