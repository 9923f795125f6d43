"""Fully observed studies, over every mix of decision pattern, reward timing, endings, start, layout and weights."""

import random
import re
from dataclasses import dataclass
from itertools import product

import numpy as np

DECISIONS = ("every step", "once", "first step", "some visits")
REWARDS = ("same row", "next row", "final", "final, unindexed")
ENDINGS = ("none", "terminal", "censored", "censored at end", "terminal, censored", "terminal, censored at end")
STARTS = ("fresh", "fresh, stationary", "running", "running, stationary")
LAYOUTS = ("long", "wide")
WEIGHTS = ("none", "counts", "sampling")


@dataclass(frozen=True)
class Design:
    decisions: str
    reward: str
    endings: str
    start: str
    layout: str
    weights: str
    seed: int

    def __str__(self):
        return "/".join(map(str, vars(self).values()))

    @property
    def is_possible(self):
        """Only a process whose steps are alike can be stationary, or have been running."""
        return self.start == "fresh" or (self.decisions == "every step" and self.reward.endswith("row"))

    @property
    def is_random(self):
        return "bernoulli(0.2 +" in self.script()

    def causes(self, name, mechanism, lag):
        """A variable's mechanisms, given one that reads the latest action at least `lag` steps before it."""
        if self.decisions in ("every step", "once"):
            return [f"{name}[t] ~ {mechanism('A' if self.decisions == 'once' else f'A[t-{lag}]')}"]
        lines = [f"{name}[t] ~ {mechanism('A[1]')}"]
        if lag:
            lines.append(f"{name}[1] ~ {mechanism('0')}")
        elif self.decisions == "some visits":
            lines.append(f"{name}[3] ~ {mechanism('A[3]')}")
        return lines

    def script(self):
        rng = random.Random(self.seed)

        def coin(base, *causes):
            slopes = (f"{rng.choice([-1, 1]) * rng.uniform(0.4, 1):.2f} * {cause}" for cause in causes)
            return f"bernoulli(logistic({' + '.join([str(base), *slopes])}))"

        lines = [f"W ~ {coin(0)}", "action A", "horizon 3"]
        lines += self.causes("L", lambda action: coin(0, "W", "L[t-1]", action), 1)
        rules = []
        steps = {"every step": ["t"], "once": [None], "first step": [1], "some visits": [1, 3]}[self.decisions]
        for step in steps:
            target, read = (f"A[{step}]", f"L[{step}]") if step else ("A", "W")
            lines.append(f"{target} ~ {coin(0, read, *['A[t-1]'] * (step == 't' and rng.random() < 0.5))}")
            rules.append(f"{target} ~ {rng.choice(['1', read, f'bernoulli(0.2 + 0.7 * {read})'])}")
        lines.append(f"policy g: {', '.join(rules)}")

        if self.reward == "final, unindexed":
            lines += [f"Y ~ {coin(0, 'W', 'L[3]')} + {target.replace('[t]', '[3]')}", "reward Y"]
        else:
            lag = int(self.reward == "next row")
            lines += self.causes("Y", lambda action: f"{coin(0, f'L[t-{lag}]', action)} + {action} + L[t-{lag}]", lag)
            lines.append("reward Y[T]" if self.reward == "final" else "reward Y[t]")
        lag = rng.randrange(2)
        if "terminal" in self.endings:
            lines += [*self.causes("D", lambda action: coin(-2, "L[t]", action), lag), "terminal D[t] == 1"]
        if "censored" in self.endings:
            lag = 0 if self.endings.endswith("at end") else rng.choice([0, lag])
            lines += [*self.causes("C", lambda action: coin(-2, "2 * L[t]", action), lag), "censored C[t] == 1"]
        lines += [f"start {self.start.split(',')[0]}", "stationary" * ("stationary" in self.start)]
        return "\n".join(lines)

    def script_for_logs(self):
        is_unmarked = self.endings.endswith("at end")
        return re.sub(r".*C\[.*", "censored at end", self.script()) if is_unmarked else self.script()

    def as_kept(self, logs):
        """The logs as this study would keep them, and the options that load them."""
        if self.endings.endswith("at end"):
            logs = logs.drop(columns="C")
        options = {}
        if self.weights == "counts":
            kinds = logs.drop(columns="id").fillna(-1).astype(str).sum(axis=1).groupby(logs.id).sum()
            counts = kinds.map(kinds.value_counts())[~kinds.duplicated()]
            logs, options = logs.assign(n=logs.id.map(counts)).dropna(subset="n"), {"weight": "n"}
        if self.weights == "sampling":
            shares = np.random.default_rng(self.seed).uniform(0.001, 0.002, logs.id.max() + 1)
            logs, options = logs.assign(n=shares[logs.id]), {"sampling": "n"}
        if self.layout == "wide":
            unindexed = ["W", "n", "A" * (self.decisions == "once"), "Y" * (self.reward == "final, unindexed")]
            fixed = logs.groupby("id")[[name for name in unindexed if name in logs]].last()
            wide = logs.drop(columns=fixed.columns).pivot(index="id", columns="time").dropna(axis=1, how="all")
            logs = wide.set_axis([f"{name}_{step}" for name, step in wide.columns], axis=1).join(fixed).reset_index()
        return logs, options


def designs(count, seed=0):
    """A sample in which every value of each trait is about as common as it can be."""
    rng = random.Random(seed)
    mixes = [mix for mix in product(DECISIONS, REWARDS, ENDINGS, STARTS) if Design(*mix, "", "", 0).is_possible]
    rng.shuffle(mixes)
    return [
        Design(*mixes[n % len(mixes)], rng.choice(LAYOUTS), rng.choice(WEIGHTS), rng.randrange(10**6))
        for n in range(count)
    ]
