"""Policies that read the natural action, against models whose every history is listed."""

import random
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
import statewise

# Each rule as a script writes it, and its chance of 1. `now` is the natural action, and `was` has the earlier ones.
RULES = {
    "flip": ("1 - natural(A[t])", lambda now, was, sick, last: 1 - now),
    "if due": ("if(L[t] > 0, 1, natural(A[t]))", lambda now, was, sick, last: sick or now),
    "nudge": (
        "bernoulli(0.1 + 0.5 * natural(A[t]) + 0.3 * A[t-1])",
        lambda now, was, sick, last: 0.1 + 0.5 * now + 0.3 * last,
    ),
    "delay": ("natural(A[t-1])", lambda now, was, sick, last: was[-1]),
    "grace": (
        "if(natural(A[t-2]) and not natural(A[t-1]), 1, natural(A[t]))",
        lambda now, was, sick, last: 1 if was[-2] and not was[-1] else now,
    ),
    "table": (
        "table(natural(A[t-1]), L[t] | 0, 1: 1 | 1, 0: 0)",
        lambda now, was, sick, last: {(0, 1): 1, (1, 0): 0}.get((was[-1], sick), now),
    ),
}


class World:
    """Each step draws U, L, A and Y in turn, all binary. U is hidden."""

    def __init__(self, seed, hidden=False):
        rng = random.Random(seed)
        self.parents = {"U": {}}
        for name, options in (("L", "L1 A1 Y1 L2"), ("A", "L0 A1 L1 Y1 A2"), ("Y", "L0 A1 Y1")):
            chosen = rng.sample(options.split() + ["U0", "U1"] * hidden, 2) + ["A0"] * (name == "Y")
            self.parents[name] = {(each[0], int(each[1])): rng.randint(10, 27) / 100 for each in chosen}
        self.parents["A"] |= {} if hidden else {("U", 0): 0.2}
        self.rule = list(RULES)[seed % len(RULES)]
        self.steps = rng.choice([None, None, (2,), (1, 3)])
        self.ends = not hidden and rng.random() < 0.3
        self.horizon = 3 if hidden else rng.choice([3, 4])

    def script(self):
        lines = [
            f"{name}[t] ~ bernoulli(0.15{''.join(f' + {b} * {v}[t-{lag}]' for (v, lag), b in parents.items())})"
            for name, parents in self.parents.items()
        ]
        lines += ["action A; latent U; reward Y[t]; discount 0.9", f"horizon {self.horizon}"]
        lines += ["terminal Y[t] == 1"] * self.ends
        rules = (f"A[{step}] ~ {RULES[self.rule][0]}" for step in self.steps or "t")
        return "\n".join([*lines, f"policy g: {', '.join(rules)}\n"])

    def value(self):
        def outcomes(chance):
            return [(value, p) for value, p in ((0, 1 - chance), (1, chance)) if p]

        def chance_of(name, history, t):
            if name == "A":
                now = history["natural", t]
                was = [history.get(("natural", t - lag), 0) for lag in (2, 1)]
                is_set = self.steps is None or t in self.steps
                return RULES[self.rule][1](now, was, history["L", t], history.get(("A", t - 1), 0)) if is_set else now
            parents = self.parents["A" if name == "natural" else name]
            return 0.15 + sum(b * history.get((v, t - lag), 0) for (v, lag), b in parents.items())

        histories, total = [({}, 1.0)], 0.0
        for t in range(1, self.horizon + 1):
            for name in ("U", "L", "natural", "A", "Y"):
                histories = [
                    (history | {(name, t): value}, chance * p)
                    for history, chance in histories
                    for value, p in outcomes(chance_of(name, history, t))
                ]
            total += 0.9 ** (t - 1) * sum(chance * history["Y", t] for history, chance in histories)
            recent = defaultdict(float)
            for history, chance in histories:
                if not (self.ends and history["Y", t]):
                    recent[tuple(item for item in history.items() if item[0][1] >= t - 1)] += chance
            histories = [(dict(items), chance) for items, chance in recent.items()]
        return total


def last(script):
    return statewise.run(script)[-1]


@pytest.mark.parametrize("seed", range(36))
def test_the_value_and_the_exact_estimate_are_the_true_value(seed):
    world = World(seed)
    value, estimate = statewise.run(world.script() + "value g; estimate g exactly")
    assert value.exact
    assert (value.value, estimate.value) == pytest.approx((world.value(),) * 2, abs=1e-10)


@pytest.mark.parametrize("method", ["tables", "regression"])
@pytest.mark.parametrize("seed", range(6))
def test_estimates_from_logs(seed, method):
    world = World(seed)
    result = last(world.script() + f"simulate 20000 episodes seed {seed}; estimate g by {method}")
    assert abs(result.value - world.value()) < 3.5 * result.se < 0.1


@pytest.mark.parametrize("seed", range(6))
def test_simulated_episodes_follow_the_policy(seed):
    world = World(seed)
    result = last(world.script() + "simulate 100000 episodes under g seed 1")
    assert result.value == pytest.approx(world.value(), abs=0.012)


STICKY = """
    L[t] ~ bernoulli(0.2 + 0.4 * L[t-1] + 0.2 * A[t-1])
    A[t] ~ bernoulli(0.1 + 0.2 * L[t] + 0.6 * A[t-1])
    Y[t] ~ bernoulli(0.1 + 0.5 * A[t] + 0.3 * L[t])
    action A; reward Y[t]; horizon 5; state S[t] = <L[t]>
    policy g: A[t] ~ 1 - natural(A[t])
"""


@pytest.mark.parametrize("design", ["", "stationary; horizon 30", "start running", "stationary; start running"])
@pytest.mark.parametrize("rule", [RULES["flip"][0], RULES["grace"][0], "max(natural(A[1]), natural(A[t]))"])
def test_a_valid_state_is_enlarged(rule, design):
    script = f"{STICKY}policy g: A[t] ~ {rule}; {design}\n"
    sharp, value, estimate = statewise.run(script + "check sharp S; value g; estimate g using S exactly")
    assert sharp.holds
    assert estimate.value == pytest.approx(value.value, abs=1e-9)
    assert any("enlarged" in note for note in estimate.notes)


@pytest.mark.parametrize("rule", [RULES["flip"][0], RULES["grace"][0]])
def test_censoring_is_adjusted_for(rule):
    script = f"{STICKY}policy g: A[t] ~ {rule}; C[t] ~ bernoulli(0.05 + 0.2 * L[t] * A[t]); censored C[t] == 1\n"
    value, _, estimate = statewise.run(script + "value g; simulate 40000 episodes seed 1; estimate g")
    assert abs(estimate.value - value.value) < 3.5 * estimate.se < 0.1


def test_the_interval_allows_for_the_law_of_the_natural_action():
    """The outcome is the action itself, so all the variance comes from that law."""
    result = last(
        "A ~ bernoulli(0.3); Y ~ A; reward Y; policy g: A ~ 1 - natural(A); simulate 10000 episodes; estimate g"
    )
    assert result.se == pytest.approx((0.3 * 0.7 / 10000) ** 0.5, rel=0.03)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (
            "U ~ bernoulli(0.5); latent U; A[t] ~ bernoulli(0.1 + 0.8 * U); estimate g using S exactly",
            "`check natural`",
        ),
        ("simulate 100 episodes under g; estimate g", "do not show what `null` does"),
        (
            "B[t] ~ A[t]; action A, B; policy g: A[t] ~ 1, B[t] ~ natural(B[t]); estimate g using S exactly",
            "follows the A",
        ),
        ("B[t] ~ A[t]; action A, B; policy g: A[t] ~ natural(B[t]), B[t] ~ 0; value g", "cycle"),
        ("policy g: A[t] ~ natural(A[t+1]); value g", "not yet known"),
        ("policy g: A[t] ~ natural(L[t]); value g", "not an action"),
        ("policy g: A[t] ~ natural(A[t-9]); horizon 12; estimate g exactly", "combinations"),
    ],
)
def test_refusals(script, message):
    with pytest.raises(statewise.Error, match=message):
        statewise.run(STICKY + script)


def test_categories_and_joint_actions():
    script = """
        A[t] ~ mix(1 + 2 * B[t-1]: 'low', 1: 'high')
        B[t] ~ bernoulli(0.3)
        Y[t] ~ (A[t] == 'high') + 2 * B[t]
        action A, B; reward Y[t]; horizon 2
        policy g: A[t] ~ if(natural(B[t]), 'high', natural(A[t])), B[t] ~ natural(A[t]) == 'high'
    """
    second = 0.5 * 0.5 + 0.5 * 0.25
    truth = sum(0.3 + 0.7 * high + 2 * high for high in (0.5, second))
    assert [each.value for each in statewise.run(script + "value g; estimate g exactly")] == pytest.approx([truth] * 2)


def test_a_saved_policy_opens_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, (rule, _) in RULES.items():
        before = statewise.run(f'{STICKY}policy g: A[t] ~ {rule}; value g; save "{name}.cg"')[0]
        assert last(f'include "{name}.cg"; value g').value == before.value


def test_policies_in_python():
    session = statewise.Session()
    session.run(f"{STICKY}policy h: A[t] ~ max(natural(A[t-1]), natural(A[t]))")
    frame = pd.DataFrame({"A": [0, 0, 1], "natural(A[t-1])": [0, 1, 0], "A[t-1]": [1, 0, 0]})
    assert np.array_equal(session.policy("h")(frame, t=2), [0, 1, 1])
    assert session.policy("g")({"natural(A)": 1}) == 0
    with pytest.raises(statewise.Error, match=r"natural\(A\[t-1\]\)"):
        session.policy("h")({"A": 0, "A[t-1]": 1}, t=2)

    session.define_policy("f", lambda frame, t: 1 - frame["natural(A)"], reads=["natural(A)"])
    values = [result.value for result in session.run("value g; value f; estimate f exactly")]
    assert values == pytest.approx([values[0]] * 3)


@pytest.mark.parametrize("seed", range(48))
def test_formulas_give_the_true_value(seed):
    world = World(seed, hidden=seed >= 12)
    if world.rule == "table":
        world.rule = "flip"
    session = statewise.Session()
    result = session.run(world.script() + "identify g")[-1]
    assert result.identified or seed >= 12
    if result.identified:
        assert statewise.evaluate(result, session) == pytest.approx(world.value(), abs=1e-10)


@pytest.mark.parametrize("seed", range(100, 136))
def test_with_hidden_causes_an_estimate_is_right_or_refused(seed):
    world = World(seed, hidden=True)
    if last(world.script() + "identify g").identified:
        assert last(world.script() + "estimate g exactly").value == pytest.approx(world.value(), abs=1e-10)
    else:
        with pytest.raises(statewise.Error, match="no state was found"):
            last(world.script() + "estimate g exactly")


@pytest.mark.parametrize(
    ("script", "by"),
    [
        ("L[t] -> A[t], Y[t], L[t+1]; A[t] -> Y[t], L[t+1]; policy g: A[t] ~ L[t] * natural(A[t])", "natural"),
        ("A[t-1] -> A[t] -> Y[t]; policy g: A[t] ~ natural(A[t-1]); start running", "natural"),
        ("A[t-1] -> A[t] -> Y[t]; policy g: A[2] ~ natural(A[1]) + natural(A[2])", "larger state"),
        ("U[t-1] -> U[t] -> L[t] -> A[t] -> Y[t] <- U[t]; latent U; policy g: A[t] ~ natural(A[t])", "history"),
        ("A[t] -> M[t] -> Y[t]; A[t] <-> Y[t]; policy g: A[t] ~ 1 - natural(A[t])", "id"),
        ("A[t] -> B[t] -> Y[t] <- A[t]; action A, B; policy g: A[t] ~ 1, B[t] ~ natural(B[t])", "id"),
    ],
)
def test_each_rung_is_verified(script, by):
    result = last(f"action A; reward Y[t]; {script}; verify g")
    assert (result.by, result.identified) == (by, True)
    assert result.error < 1e-12


def test_a_hedge_says_no_and_nothing_else_does():
    found, check = statewise.run("A -> Y; A <-> Y; reward Y; policy g: A ~ 1 - natural(A); identify g; verify g")
    assert not found.identified
    assert check.naive and check.error > 0.01
    # The effect is identified, but the second natural action follows from the first action and shares its cause.
    script = "A[1] -> A[2] -> Y[3]; A[1] <-> A[2]; reward Y[3]; policy g: A[1] ~ 0, A[2] ~ natural(A[2]); identify g"
    assert not last(script).identified


def test_the_formula_is_written_with_natural_halves():
    result = last("L -> A -> Y; L -> Y; reward Y; policy g: A ~ natural(A) + 1; identify g")
    assert "P(natural(A) | L)" in result.formula
    assert "g(A | natural(A))" in result.formula
    assert "A^{-}" in result.latex


def test_with_no_state_the_formula_is_estimated():
    script = """
        U ~ bernoulli(0.4); A ~ bernoulli(0.2 + 0.6 * U); M ~ bernoulli(0.1 + 0.7 * A)
        Y ~ bernoulli(0.1 + 0.3 * M + 0.5 * M * U); latent U; reward Y; policy g: A ~ 1 - natural(A)
    """
    value, exact, _, estimate = statewise.run(
        script + "value g; estimate g exactly; simulate 20000 episodes seed 1; estimate g"
    )
    assert estimate.method == "formula"
    assert exact.value == pytest.approx(value.value, abs=1e-10)
    assert abs(estimate.value - value.value) < 3.5 * estimate.se < 0.03


def test_a_shift_is_compared_on_the_same_natural_actions():
    script = "A[t] ~ normal(0, 1); Y[t] ~ A[t]; reward Y[t]; horizon 2; policy g: A[t] ~ natural(A[t]) + 1"
    assert last(script + "; compare null, g").policies[1].gain == pytest.approx(2, abs=1e-9)


def test_a_hedge_in_one_reward_is_not_hidden_by_the_others():
    script = """
        U ~ bernoulli(0.5); latent U; A[t] ~ bernoulli(0.2 + 0.5 * A[t-1] * U); Y[t] ~ bernoulli(0.2)
        reward Y[t] - A[t]; horizon 3; policy g: A[t] ~ natural(A[t-1])
    """
    assert not statewise.run(script + "identify g")[0].identified
    with pytest.raises(statewise.Error, match="check natural"):
        statewise.run(script + "estimate g exactly")
