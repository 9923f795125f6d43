"""Random processes whose action is confounded within each step, with a front door or an instrument."""

import random


def coin(rng, name, causes):
    """Each cause matters, and two of them interact."""
    parts = [*causes, *([" * ".join(rng.sample(causes, 2))] if causes[1:] else [])]
    sizes = [rng.uniform(0.3, 1) for _ in parts]
    terms = [
        f"{0.8 * size / sum(sizes):.3f} * " + (part if rng.random() < 0.7 else f"(1 - {part})")
        for size, part in zip(sizes, parts, strict=True)
    ]
    return f"{name} ~ bernoulli({' + '.join(['0.1' if causes else '0.4', *terms])})"


def front_door(seed):
    """A script with a policy g. Mediators M and N alternate with W and Y, which share the action's hidden cause."""
    rng = random.Random(seed)

    def some(*causes, chance=0.5):
        return [cause for cause in causes if rng.random() < chance]

    causes = {
        "U[t]": [],
        "V[t]": [],
        "L[t]": some("M[t-1]", "N[t-1]", "Y[t-1]", "L[t-1]") + some("A[t-1]", chance=0.2),
        "A[t]": ["U[t]", *some("L[t]")],
        "M[t]": ["A[t]", *some("L[t]", "V[t]")],
        "W[t]": some("U[t]", "M[t]", "L[t]"),
        "N[t]": ["M[t]", *some("W[t]", "A[t]", "V[t]")],
        "Y[t]": ["U[t]", rng.choice(["M[t]", "N[t]"]), *some("W[t]", "L[t]")],
    }
    if "M[t]" not in causes["W[t]"]:
        causes["W[t]"] = ["M[t]", *causes["W[t]"]]
    reward = rng.choice(["Y[t]", "Y[t]", "Y[t] - 0.3 * A[t]", "Y[t] * N[t] + L[t]"])
    rule = rng.choice(["1", "L[t]", "bernoulli(0.2 + 0.5 * L[t])"])
    lines = [coin(rng, name, own) for name, own in causes.items()]
    return "; ".join([*lines, f"latent U, V; action A; reward {reward}; discount 0.9; policy g: A[t] ~ {rule}\n"])


def instrumented(seed, is_additive):
    """A script with a policy g, in which Z is an instrument given L."""
    rng = random.Random(seed)

    def some(*causes):
        return [cause for cause in causes if rng.random() < 0.5]

    def outcome(name, causes):
        if not is_additive:
            return coin(rng, name, [*causes, "U[t]"])
        return coin(rng, name, causes).replace("bernoulli(", "bernoulli(0.3 * U[t] + 0.7 * (") + ")"

    lines = [
        coin(rng, "U[t]", []),
        coin(rng, "Z[t]", some("L[t]", "Z[t-1]")),
        coin(rng, "A[t]", ["Z[t]", "U[t]", *some("L[t]")]).replace("bernoulli(", "bernoulli(0.4 * Z[t] + 0.6 * (")
        + ")",
        outcome("Y[t]", ["A[t]", "L[t]"]),
        outcome("L[t+1]", ["A[t]", *some("L[t]")]),
    ]
    reward = rng.choice(["Y[t]", "Y[t] - 0.2 * A[t]", "(1 + A[t]) * Y[t]"])
    rule = rng.choice(["1", "L[t]", "bernoulli(0.2 + 0.5 * L[t])"])
    return "; ".join([*lines, f"latent U; action A; reward {reward}; discount 0.9; policy g: A[t] ~ {rule}\n"])
