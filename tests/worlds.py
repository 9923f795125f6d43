"""Random finite models as scripts, and their exact answers from listing every history. Nothing here uses Statewise."""

import random
from collections import defaultdict
from dataclasses import dataclass
from math import comb, exp, factorial


def binomial(n, p):
    return [(k, comb(n, k) * p**k * (1 - p) ** (n - k)) for k in range(n + 1)]


def capped_poisson(mean):
    below = [(k, exp(-mean) * mean**k / factorial(k)) for k in range(2)]
    return [*below, (2, 1 - sum(p for _, p in below))]


# The text of a mechanism that reads x and y, and its law. Every value is 0, 1 or 2.
LAWS = [
    ("bernoulli(0.1 + 0.2 * {x} + 0.15 * {y})", lambda x, y, t: binomial(1, 0.1 + 0.2 * x + 0.15 * y)),
    ("binomial(2, logistic({x} - {y}))", lambda x, y, t: binomial(2, 1 / (1 + exp(y - x)))),
    ("min(2, poisson(0.5 + {x} * {y}))", lambda x, y, t: capped_poisson(0.5 + x * y)),
    ("mix(3: {x}, 1: {y}, 1: 2)", lambda x, y, t: [(x, 0.6), (y, 0.2), (2, 0.2)]),
    ("if({x} > 0, bernoulli(1 / (2 * {x})), {y})", lambda x, y, t: binomial(1, 1 / (2 * x)) if x else [(y, 1)]),
    ("choice(0..max({x}, {y}))", lambda x, y, t: [(k, 1 / (max(x, y) + 1)) for k in range(max(x, y) + 1)]),
    ("if(t <= 2, choice(0, 2), abs({x} - {y}))", lambda x, y, t: [(0, 0.5), (2, 0.5)] if t <= 2 else [(abs(x - y), 1)]),
    ("bernoulli(1 / (t + {x})) + ({y} == 1)", lambda x, y, t: [(k + (y == 1), p) for k, p in binomial(1, 1 / (t + x))]),
]


@dataclass(frozen=True)
class Rule:
    law: int
    parents: tuple
    """Two pairs of a name and a lag. `Sex` has no steps."""

    def text(self):
        x, y = (name if name == "Sex" else f"{name}[t-{lag}]" for name, lag in self.parents)
        return LAWS[self.law][0].format(x=x, y=y)

    def outcomes(self, history, t):
        x, y = (history.get((name, 0 if name == "Sex" else t - lag), 0) for name, lag in self.parents)
        return [(value, chance) for value, chance in LAWS[self.law][1](x, y, t) if chance]


class World:
    """Each step draws L, A and Y in turn. Y follows the action on its row, and L may end the episode before it."""

    def __init__(self, seed, ends=False):
        rng = random.Random(seed)

        def rule(*earlier, reads=()):
            options = [("Sex", 0), *((name, lag) for name in "LAY" for lag in (1, 2)), *((n, 0) for n in earlier)]
            return Rule(rng.randrange(len(LAWS)), (*reads, *rng.sample(options, 2 - len(reads))))

        self.horizon, self.discount = rng.choice([1, 2, 3, 3]), rng.choice([1, 0.8])
        self.rules = {"L": rule(), "A": rule("L"), "Y": rule("L", reads=[("A", 0)])}
        self.overrides = {("L", 2): rule()} if rng.random() < 0.4 else {}
        self.policy = rule("L")
        self.terminal = rng.choice(["L", "Y"]) if ends else None

    def script(self):
        lines = ["Sex ~ bernoulli(0.3)", *(f"{name}[t] ~ {rule.text()}" for name, rule in self.rules.items())]
        lines += [f"{name}[{step}] ~ {rule.text()}" for (name, step), rule in self.overrides.items()]
        lines += [f"terminal {self.terminal}[t] == 1"] * bool(self.terminal)
        lines += ["action A", "reward 2 * Y[t] - A[t-1] * L[t] + Sex", f"policy g: A[t] ~ {self.policy.text()}"]
        return "\n".join([*lines, f"horizon {self.horizon}", f"discount {self.discount}"])

    def moments(self, policy):
        rules = self.rules | ({"A": self.policy} if policy == "g" else {})
        totals = defaultdict(float)

        def go(history, chance, total, t, position):
            if t > self.horizon:
                totals[total] += chance
                return
            name = "LAY"[position]
            for value, p in self.overrides.get((name, t), rules[name]).outcomes(history, t):
                longer, now = history | {(name, t): value}, total
                if name == "Y":
                    reward = 2 * value - longer.get(("A", t - 1), 0) * longer["L", t] + longer["Sex", 0]
                    now += self.discount ** (t - 1) * reward
                if name == self.terminal and value == 1:
                    totals[now] += chance * p
                else:
                    go(longer, chance * p, now, t + (name == "Y"), (position + 1) % 3)

        for sex, chance in binomial(1, 0.3):
            go({("Sex", 0): sex}, chance, 0, 1, 0)
        mean = sum(total * chance for total, chance in totals.items())
        return mean, sum((total - mean) ** 2 * chance for total, chance in totals.items()) ** 0.5
