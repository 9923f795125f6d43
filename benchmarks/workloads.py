"""Seeded random models, as data that both Statewise and its peers can load."""

import random
from dataclasses import dataclass


@dataclass
class Template:
    """Edges are (cause, effect, lag). The action is A, the reward X0, and `state` holds (name, lag)."""

    covariates: list
    directed: list
    bidirected: list
    state: list
    latents: tuple = ()

    def script(self, horizon="any"):
        lines = [f"{a}[t] -> {b}[t+{lag}]" for a, b, lag in self.directed]
        lines += [f"{a}[t] <-> {b}[t+{lag}]" for a, b, lag in self.bidirected]
        lines += [f"latent {name}" for name in self.latents]
        members = ", ".join(f"{name}[t-{lag}]" for name, lag in self.state)
        return "\n".join([*lines, "action A", "reward X0[t]", f"horizon {horizon}", f"state S[t] = <{members}>"])


def template(width, seed):
    """2.5 edges a variable with lags up to 2, and a valid state: two steps of everything."""
    rng = random.Random(f"template {width} {seed}")
    covariates = [f"X{n}" for n in range(width - 1)]
    order = [*covariates, "A"]
    directed = {("A", "X0", 1), ("X0", "X0", 1), ("X1", "A", 0)}
    directed |= {(rng.choice(covariates), name, 1) for name in covariates}
    while len(directed) < 2.5 * width:
        cause, effect, lag = rng.choice(order), rng.choice(order), rng.choice([0, 1, 2])
        if order.index(cause) < order.index(effect) if lag == 0 else lag == 1 or effect != "A":
            directed.add((cause, effect, lag))
    bidirected = {(*sorted(rng.sample(covariates, 2)), 0) for _ in range(max(2, width // 8))}
    state = [("A", 1), *((name, lag) for lag in (0, 1) for name in covariates)]
    return Template(covariates, sorted(directed), sorted(bidirected), state)


@dataclass
class DeepGraph:
    """Vertices are numbered in causal order, and no edge spans more than `REACH`."""

    REACH = 30
    size: int
    directed: list
    bidirected: list

    def script(self):
        arrows = (("->", self.directed), ("<->", self.bidirected))
        return "\n".join(f"v{a} {arrow} v{b}" for arrow, edges in arrows for a, b in edges)

    def wall(self, position):
        """A separator: the parents of all that follows the next place that no bidirected edge spans."""
        spanned = {v for a, b in self.bidirected if position <= b < position + 2000 for v in range(a + 1, b + 1)}
        cut = next(v for v in range(position, self.size) if v not in spanned)
        return sorted({a for a, b in self.directed if a < cut <= b})


def deep_graph(size, seed):
    rng = random.Random(f"deep {size} {seed}")

    def earlier(vertex):
        return rng.randrange(max(0, vertex - DeepGraph.REACH), vertex)

    directed = {(earlier(vertex), vertex) for vertex in range(1, size) for _ in range(rng.randint(2, 3))}
    bidirected = [(earlier(vertex), vertex) for vertex in range(1, size) if rng.random() < 0.2]
    return DeepGraph(size, sorted(directed), bidirected)
