"""Random binary processes, with their endless logs and true values by enumeration. Nothing here imports Statewise."""

import random
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

BURN_IN = 100


class Law:
    """Every possible course of an episode so far, one to a row, with its chance."""

    def __init__(self):
        self.columns, self.chances = {}, np.ones(1)

    def __getitem__(self, vertex):
        return self.columns.get(vertex, np.zeros(len(self.chances), np.int8))

    def draw(self, vertex, chance):
        chances = np.concatenate([self.chances * (1 - chance), self.chances * chance])
        possible = np.flatnonzero(chances > 0)
        before, value = possible % len(self.chances), possible // len(self.chances)
        self.columns = {key: column[before] for key, column in self.columns.items()} | {vertex: value.astype(np.int8)}
        self.chances = chances[possible]

    def keep(self, is_kept):
        self.columns = {vertex: column for vertex, column in self.columns.items() if is_kept(vertex)}
        codes = np.zeros(len(self.chances), np.int64)
        for column in self.columns.values():
            codes = 2 * codes + column
        _, first, ids = np.unique(codes, return_index=True, return_inverse=True)
        self.columns = {vertex: column[first] for vertex, column in self.columns.items()}
        self.chances = np.bincount(ids, self.chances)


def at(term, t):
    """A term is a name and a lag. The lag "first" is step 1, and None is no step."""
    name, lag = term
    return name, 1 if lag == "first" else None if lag is None else t - lag


def spelt(term):
    name, lag = term
    index = "" if lag is None else "[1]" if lag == "first" else f"[t-{lag}]" if lag else "[t]"
    return f"natural(A{index})" if name == "natural" else name + index


@dataclass
class Coin:
    """Its chance of 1 is a table of what it reads."""

    reads: list
    table: np.ndarray

    @classmethod
    def random(cls, rng, reads):
        chances = [rng.choice([0.1, 0.25, 0.4, 0.6, 0.75, 0.9]) for _ in range(2 ** len(reads))]
        return cls(reads, np.reshape(chances, [2] * len(reads)))

    def chance(self, law, t):
        return self.table[tuple(law[at(term, t)] for term in self.reads)] * np.ones(len(law.chances))

    def __str__(self):
        terms = (
            " * ".join([str(self.table[row]), *(f"({spelt(r)} == {x})" for r, x in zip(self.reads, row, strict=True))])
            for row in product((0, 1), repeat=len(self.reads))
        )
        return f"bernoulli({' + '.join(terms)})"


REWARDS = {
    "Y[t]": lambda law, t: law["Y", t],
    "Y[t] * (1 + L[1])": lambda law, t: law["Y", t] * (1 + law["L", 1]),
    "Y[t] + 2 * Y[1]": lambda law, t: law["Y", t] * (3 if t == 1 else 1),
    "Y[1] + 3 * Y[2]": lambda law, t: law["Y", t] * {1: 1, 2: 3}.get(t, 0),
}


class Process:
    """Each step has a covariate L, the actions A and perhaps B, an outcome Y, and perhaps a loss C. U is latent."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.is_running = rng.random() < 0.2
        self.is_censored = not self.is_running and rng.random() < 0.5
        self.is_terminal = not self.is_running and rng.random() < 0.3
        self.is_stationary = rng.random() < 0.5
        self.has_latent = rng.random() < 0.4
        self.actions = ["A", "B"] if rng.random() < 0.25 and not self.is_running else ["A"]
        self.horizon = 2 if self.is_running or self.actions[1:] else rng.choice([2, 3])
        self.reward = rng.choice(["Y[t]", "Y[t]", *REWARDS])
        self.subgroup = rng.choice([None, None, ("Z", None), ("L", "first")])

        self.order = [*["U"] * self.has_latent, "L", *self.actions, "Y", *["C"] * self.is_censored]
        self.coins = {"Z": Coin.random(rng, [])}
        for position, name in enumerate(self.order):
            earlier = [(other, 0) for other in self.order[:position]]
            lagged = [(other, 1) for other in self.order if other != "C"]
            reads = [term for term in (*earlier, *lagged, ("Z", None)) if rng.random() < (0.1 if name == "U" else 0.3)]
            needed = {"Y": [(action, 0) for action in self.actions], "C": [("Y", 0)] * self.is_terminal}.get(name, [])
            needed += [("A", 0)] * (name == "C")
            self.coins[name] = Coin.random(rng, list(dict.fromkeys([*needed, *reads[:3]])))

        self.kind = rng.choice(
            ["full", "full", "numbered", "partial", "null", "natural" if not self.actions[1:] else "one"]
        )
        self.rules = self._rules()
        self.has_propensities = self.kind in ("full", "numbered") and not self.is_running and rng.random() < 0.4

    def _rules(self):
        """By action and step. The step None is every one."""
        rng = self.rng
        reads = rng.sample([("L", 0), ("Z", None), ("Y", 1), ("A", 1)], rng.choice([0, 1, 2]))
        match self.kind:
            case "full":
                return {(action, None): Coin.random(rng, reads) for action in self.actions}
            case "numbered":
                return {(action, None): Coin.random(rng, [*reads[:1], ("L", "first")]) for action in self.actions}
            case "partial":
                return {(action, 2): Coin.random(rng, reads) for action in self.actions}
            case "natural":
                return {("A", None): Coin.random(rng, [*reads[:1], ("natural", 0)])}
            case "one":
                return {(rng.choice(self.actions), None): Coin.random(rng, reads)}
        return {}

    @property
    def script(self):
        lines = ["variable Z, " + "P[t], " * self.has_propensities + ", ".join(f"{name}[t]" for name in self.order)]
        lines += (f"{spelt(term)} -> {name}[t]" for name in self.order for term in self.coins[name].reads)
        lines += [f"action {', '.join(self.actions)}; reward {self.reward}; horizon {self.horizon}"]
        lines += ["start running" if self.is_running else "start fresh"]
        options = {
            "latent U": self.has_latent,
            "terminal Y[t] == 1": self.is_terminal,
            "censored C[t] == 1": self.is_censored,
            "stationary": self.is_stationary,
        }
        lines += (line for line, is_on in options.items() if is_on)
        rules = [f"{action}[{step or 't'}] ~ {coin}" for (action, step), coin in self.rules.items()]
        return "\n".join([*lines, *[f"policy g: {', '.join(rules)}"] * bool(rules)])

    @property
    def mechanisms(self):
        return "P[t] ~ 1\n" + "\n".join(
            f"{name}{'' if name == 'Z' else '[t]'} ~ {coin}" for name, coin in self.coins.items()
        )

    @property
    def query(self):
        where = f" where {spelt(self.subgroup)} == 1" if self.subgroup else ""
        return f"estimate {'g' if self.rules else 'null'}{where}"

    def truth(self, among=None):
        """What the policy earns up to each step if nobody is lost, among those whose first natural A is `among`."""
        law, earned = self._course(self.rules, loses=False, among=among), []
        chances = law.chances * (law[at(self.subgroup, 1)] if self.subgroup else 1)
        chances = chances / chances.sum()
        for t in range(1, self.horizon + 1):
            earned.append(chances @ REWARDS[self.reward](law, t))
            chances = chances * (1 - law["Y", t] * self.is_terminal)
        return np.cumsum(earned)

    def logs(self):
        """Each distinct course is an episode, with a count `n`. A running process shows two steps of history."""
        law = self._course({}, loses=True, with_latents=self.has_propensities)
        is_in_view, frames = np.ones(len(law.chances), bool), []
        for t in range(1 - 2 * self.is_running, self.horizon + 1):
            row = {name: law[name, t] * 1.0 for name in self.order if name != "U"} | {"Z": law["Z", None], "P": 1.0}
            for action in self.actions if self.has_propensities and t > 0 else ():
                chance = self.coins[action].chance(law, t)
                row["P"] = row["P"] * np.where(law[action, t], chance, 1 - chance)
            if self.is_censored and ("Y", 0) in self.coins["C"].reads:
                row["C"] *= 1 - law["Y", t] * self.is_terminal
            elif self.is_censored:
                row["Y"][law["C", t] == 1] = np.nan
            frame = pd.DataFrame(row).assign(id=np.arange(len(is_in_view)), time=t, n=np.ceil(1e14 * law.chances))
            frames.append(frame[is_in_view])
            is_in_view = is_in_view & (law["C", t] == 0) & (law["Y", t] * self.is_terminal == 0)
        return pd.concat(frames)

    def _course(self, rules, loses, with_latents=False, among=None):
        law = Law()
        law.draw(("Z", None), self.coins["Z"].chance(law, 0))
        for t in range(1 - BURN_IN * self.is_running, self.horizon + 1):
            for name in (name for name in self.order if loses or name != "C"):
                rule = (rules.get((name, t)) or rules.get((name, None))) if t > 0 else None
                law.draw(("natural" if rule else name, t), self.coins[name].chance(law, t))
                if among is not None and (name, t) == ("A", 1):
                    law.chances = law.chances * (law["natural" if rule else name, t] == among)
                if rule:
                    law.draw((name, t), rule.chance(law, t))
                    law.keep(lambda vertex: vertex[0] != "natural")
            hidden = () if with_latents else ("U",)
            law.keep(lambda v, t=t, hidden=hidden: v[1] in (None, t) or (v[1] >= -1 and v[0] not in hidden))
        return law
