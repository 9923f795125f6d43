"""Random binary models in which episodes end and are lost, with values by listing every episode."""

import random
from itertools import product

import numpy as np

# Each condition as a script writes it, and as a function of `x(name, lag)`.
TERMINALS = {
    "D[t] == 1": lambda x: x("D", 0) == 1,
    "D[t]": lambda x: x("D", 0) == 1,
    "D[t] == 1 and Y[t] == 0": lambda x: (x("D", 0) == 1) & (x("Y", 0) == 0),
    "D[t] == 1 and L[t] == 1": lambda x: (x("D", 0) == 1) & (x("L", 0) == 1),
}
# With the value that C has while an episode is in view.
LOSSES = {"C[t] == 1": 0, "C[t]": 0, "C[t] == 0": 1, "C[t] != 1": 1, "C[t] > 0": 0, "not C[t]": 1, "1 <= C[t]": 0}


class Cohort:
    """L precedes the action. D, Y and the mark C follow it in some order, and so may W. U is a hidden frailty."""

    def __init__(self, seed, ends=True, loses=True, density=0.2):
        self.random = draw = random.Random(seed)
        late = ["Y", *["D"] * ends, *["C"] * loses, *["W"] * (draw.random() < 0.4)]
        draw.shuffle(late)
        self.order = ["L", "A", *late]
        self.has_frailty = draw.random() < 0.4
        self.terminal = draw.choice(list(TERMINALS)) if ends else None
        self.censored = draw.choice(list(LOSSES)) if loses else None
        self.laws = {}
        for place, name in enumerate(self.order):
            parents = [(other, 0) for other in self.order[:place] if draw.random() < 2 * density]
            parents += [(other, 1) for other in self.order if draw.random() < density / 2]
            parents += [("U", 0)] * (self.has_frailty and draw.random() < 0.35)
            if name in late and not any(other != "L" and other != "U" and not lag for other, lag in parents):
                parents.append(("A", 0))
            self.laws[name] = {parent: round(draw.uniform(0.3, 0.75) / len(parents), 3) for parent in parents}

    def script(self, reward="Y[t]"):
        def cause(name, lag):
            return name if name == "U" else f"{name}[t{'-1' * lag}]"

        lines = ["U ~ bernoulli(0.5); latent U"] * self.has_frailty
        for name, law in self.laws.items():
            lines.append(f"{name}[t] ~ bernoulli(0.1{''.join(f' + {w} * {cause(*p)}' for p, w in law.items())})")
        lines += [f"{kind} {test}" for kind, test in (("terminal", self.terminal), ("censored", self.censored)) if test]
        return "\n".join([*lines, f"action A; reward {reward}\n"])

    def states(self, depth=1):
        """Every nested state that remembers each variable for up to `depth` decisions."""
        for depths in product(range(depth + 1), repeat=len(self.order)):
            pairs = zip(self.order, depths, strict=True)
            yield frozenset(_member(name, back + (name != "L")) for name, own in pairs for back in range(own))

    def value(self, horizon, policy=None, running=None, final=None, discount=1):
        """With nobody lost. `running(x, k)` is paid after each decision k, and `final(x, k)` after the last one lived.

        There `x(name, step)` is a column over all episodes. `policy(x, k, natural)` gives the chance that A is 1.
        """
        columns = {("U", 0): np.array([0, 1])}
        chances, total = np.full(2, 0.5), 0.0

        def x(name, step):
            return columns.get((name, 0 if name == "U" else step), np.zeros(len(chances), int))

        for k in range(1, horizon + 1):
            for name in self.order:
                if name == "C":
                    columns[name, k] = np.full(len(chances), LOSSES[self.censored])
                    continue
                chance = 0.1 + sum(weight * x(other, k - lag) for (other, lag), weight in self.laws[name].items())
                chance = policy(x, k, chance) if policy and name == "A" else chance
                columns = {key: np.tile(column, 2) for key, column in columns.items()}
                columns[name, k] = np.repeat([0, 1], len(chances))
                chances = np.concatenate([chances * (1 - chance), chances * chance])
            is_last = np.full(len(chances), k == horizon)
            if self.terminal:
                is_last |= TERMINALS[self.terminal](lambda name, lag, k=k: x(name, k - lag))
            paid = (running(x, k) if running else 0) + (is_last * final(x, k) if final else 0)
            total += discount ** (k - 1) * np.sum(chances * paid)
            columns = {key: column[~is_last] for key, column in columns.items()}
            chances = chances[~is_last]
        return total


def _member(name, lag):
    return f"{name}[t-{lag}]" if lag else f"{name}[t]"


def written(members):
    return f"S[t] = <{', '.join(sorted(members))}>"
