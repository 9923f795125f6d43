"""Random processes with defined variables, and their exact laws. It shares no code with the package."""

import random
import zlib

import numpy as np
import pandas as pd


def _steps(v, name, first, last):
    return [v[name, k] for k in range(max(1, first), last + 1)]


def _or_0(summary, values):
    return summary(values, axis=0) if values else 0


def _ewma(v, name, last, rate):
    return sum(rate * (1 - rate) ** (last - k) * v[name, k] for k in range(1, last + 1))


# Each has its text, its value at step t, and its parents with their lags. It reads the variable {0}.
SUMMARIES = [
    ("sum({0}[1..t-1])", lambda v, x, t: sum(_steps(v, x, 1, t - 1)), ["self", 1]),
    ("2 - sum({0}[1..t-1]) / 2", lambda v, x, t: 2 - sum(_steps(v, x, 1, t - 1)) / 2, ["self", 1]),
    ("sum(1 - {0}[2..t-1])", lambda v, x, t: sum(1 - each for each in _steps(v, x, 2, t - 1)), ["self", 1]),
    ("mean({0}[1..t-1])", lambda v, x, t: _or_0(np.mean, _steps(v, x, 1, t - 1)), ["self", 1]),
    ("min({0}[1..t-1])", lambda v, x, t: _or_0(np.min, _steps(v, x, 1, t - 1)), ["self", 1]),
    ("ewma({0}[t-1], 0.5)", lambda v, x, t: _ewma(v, x, t - 1, 0.5), ["self", 1]),
    ("mean({0}[t-2..t-1])", lambda v, x, t: _or_0(np.mean, _steps(v, x, t - 2, t - 1)), [1, 2]),
    ("min({0}[t-2..t-1])", lambda v, x, t: _or_0(np.min, _steps(v, x, t - 2, t - 1)), [1, 2]),
    ("t * {0}[t-1]", lambda v, x, t: t * v.get((x, t - 1), 0), [1]),
]
OF_THE_PRESENT = [
    ("max({0}[t-1..t])", lambda v, x, t: np.max(_steps(v, x, t - 1, t), axis=0), [0, 1]),
    ("sum({0}[1..t])", lambda v, x, t: sum(_steps(v, x, 1, t)), ["self", 0]),
]
ORDER = ["U", "X", "D", "E", "W", "A", "Y"]


class Process:
    """U is hidden, D and E are defined, and the rest are binary. Each mechanism is the same at every step."""

    def __init__(self, seed, horizon=3):
        self.rng = rng = random.Random(seed)
        self.seed, self.horizon = seed, horizon
        self.names = [name for name in ORDER if name in "XDAY" or rng.random() < 0.45]
        self.parents, self.values, lines = {}, {}, []
        for place, name in enumerate(self.names):
            if name in "DE":
                source = rng.choice([n for n in self.names if n in "XWAY" or (n, name) == ("D", "E")])
                text, value, lags = rng.choice(SUMMARIES + OF_THE_PRESENT * 2 * (source in "XD"))
                self.parents[name] = [(name, 1) if lag == "self" else (source, lag) for lag in lags]
                self.values[name] = value, source
                lines.append(f"define {name}[t] = {text.format(source)}")
                continue
            causes = [(n, 0) for n in self.names[:place]] + [(n, 1) for n in self.names] * (name != "U")
            own = [c for c in causes if rng.random() < (0.6 if c in (("D", 0), ("E", 0)) else 0.12)]
            self.parents[name] = list(dict.fromkeys([*own, *[("A", 0)] * (name == "Y")]))
            lines += [f"variable {name}[t]", *(f"{n}[t-{lag}] -> {name}[t]" for n, lag in self.parents[name])]
        self.observed = [name for name in self.names if name != "U"]
        self.script = "\n".join([*lines, "latent U" * ("U" in self.names), "action A; reward Y[t]; start fresh\n"])

    def edges(self):
        steps = range(1, self.horizon + 1)
        return [
            ((n, t - lag), (name, t)) for name, own in self.parents.items() for n, lag in own for t in steps if t > lag
        ]

    def law(self, policy=None):
        """Every course of an episode, and its chance. `policy(values, t)` gives the action."""
        values, chances = {}, np.ones(1)
        for t in range(1, self.horizon + 1):
            for name in self.names:
                if name in self.values:
                    value, source = self.values[name]
                    values[name, t] = np.round(value(values, source, t) + 0 * chances, 9)
                elif name == "A" and policy:
                    values[name, t] = policy(values, t) + 0 * chances
                else:
                    causes = [values.get((n, t - lag), 0) + 0 * chances for n, lag in self.parents[name]]
                    p = self._chance(name, np.array([0 * chances, *causes]).T)
                    values = {vertex: np.tile(column, 2) for vertex, column in values.items()}
                    values[name, t], chances = np.repeat([0.0, 1.0], len(p)), np.r_[chances * (1 - p), chances * p]
        return values, chances

    def logs(self):
        """With no column for a defined variable."""
        values, chances = self.law()
        drawn = {f"{n}[{t}]": column for (n, t), column in values.items() if n in self.observed and n not in "DE"}
        return pd.DataFrame(drawn | {"n": chances}).groupby(list(drawn), as_index=False).sum()

    def _chance(self, name, causes):
        cells, places = np.unique(causes + 0.0, axis=0, return_inverse=True)
        draws = [zlib.crc32(f"{self.seed} {name} {cell.tolist()}".encode()) for cell in cells]
        return np.array([random.Random(draw).uniform(0.15, 0.85) for draw in draws])[places]


def dependence(values, chances, left, right, given):
    """The largest gap between P(left, right | given) and the product of its margins."""
    frame = pd.DataFrame({vertex: values[vertex] for vertex in (left, right, *given)}).set_axis(
        range(2 + len(given)), axis=1
    )
    frame["all"], frame["p"] = 0, chances

    def margin(*ends):
        return frame.groupby([*ends, *range(2, 2 + len(given)), "all"])["p"].transform("sum")

    return ((margin(0, 1) * margin() - margin(0) * margin(1)) / margin() ** 2).abs().max()
