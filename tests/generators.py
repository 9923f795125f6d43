"""Seeded random models."""

import random

from oracle import Spec, term


def now(name, lag=0):
    return term(name, ("t", -lag))


def static_edges(rng, size, directed=0.3, bidirected=0.15):
    names = [f"V{n}" for n in range(size)]
    rng.shuffle(names)
    pairs = [(a, b) for n, b in enumerate(names) for a in names[:n]]
    edges = [(a, "->", b) for a, b in pairs if rng.random() < directed]
    edges += [(a, "<->", b) for a, b in pairs if rng.random() < bidirected]
    return edges or [(names[0], "->", names[1])]


def random_spec(seed, oddities=0.0, covariates=("L", "U", "W"), max_lag=2):
    """A decision problem with reward Y. `oddities` is the chance of each feature that breaks the pattern in time."""
    rng = random.Random(seed)
    actions = ["A", "B"] if rng.random() < 0.2 else ["A"]
    others = ["Y", *rng.sample(covariates, rng.randint(1, len(covariates)))]
    late = {name for name in others if rng.random() < 0.25}
    early = [name for name in others if name not in late]
    rng.shuffle(early)
    order = [*early, *actions, *sorted(late)]
    edges = [(now("A"), "->", now(name)) for name in sorted(late)]
    edges += [(now("A", 1), "->", now("Y"))] * ("Y" not in late)

    def pair():
        a, b, lag = rng.choice(order), rng.choice(order), rng.randint(0, max_lag)
        return (now(a, lag), now(b)) if lag or order.index(a) < order.index(b) else pair()

    while len(edges) < rng.randint(2, 7) or {end[0] for edge in edges for end in edge[::2]} < set(order):
        source, target = pair()
        edges.append((source, "<->" if rng.random() < 0.15 else "->", target))

    spec = Spec(edges, actions, ["U"] * ("U" in others))
    observed = [name for name in order if name != "U"]

    def members():
        depths = {name: rng.choice([0, 0, 1, 1, 2, 3]) for name in observed}
        chosen = [now(name, lag + (name not in early)) for name in observed for lag in range(depths[name])]
        return [member for member in chosen if rng.random() < 0.95]

    def odd():
        return rng.random() < oddities

    spec.state = members()
    spec.reward = rng.choice([[now("Y")], [now("Y")], [now("Y"), now("A", "Y" not in late)], None])
    if odd():
        edges += [(term("Z"), rng.choice(["->", "->", "<->"]), now(name)) for name in rng.sample(order, 2)]
        (spec.latents if rng.random() < 0.3 else spec.state).append("Z")
        spec.state = [term("Z") if member == "Z" else member for member in spec.state]
    if odd():
        (a, *_), (b, *_) = pair()
        step = rng.randint(1, 3)
        edges.append((term(a, ("", step)), rng.choice(["->", "<->"]), term(b, ("", step + rng.randint(1, 2)))))
    if odd():
        source = rng.choice([now(rng.choice(order)), term(rng.choice(order), ("T", -rng.randint(0, 2)))])
        edges.append((source, "<->", term(rng.choice(early or order), ("T", 1))))
    if odd():
        edges.append((term(rng.choice(order), ("", 1), ("t", -rng.randint(1, 3))), "->", now(rng.choice(order))))
    if odd():
        name = rng.choice(observed)
        spec.state.append(term(name, ("", 1), ("t", -(name not in early))))
    if odd():
        spec.overrides[rng.choice([("", 1), ("", 2), ("", 3), ("T", 0)])] = members()
    if odd() and (lagged := [e for e in edges if e[0][1] == e[0][2] == ("t", -1) and e[2][1] == ("t", 0)]):
        source, arrow, target = rng.choice(lagged)
        step = rng.randint(1, 3)
        spec.removed.append((term(source[0], ("", step)), arrow, term(target[0], ("", step + 1))))
    if odd():
        spec.reward = [term("Y", ("T", int("Y" not in late)))]
    elif odd():
        edges += [(now(name), "->", term("End")) for name in ("A", rng.choice(order))]
        spec.reward = [term("End")]
    return spec


def latent_chains(seed):
    """Two hidden chains with long periods, which may first meet far back, or never."""
    rng = random.Random(seed)
    edges = [
        (now("A", 1), "->", now("Y")),
        (now("U", rng.randint(2, 6)), "->", now("U")),
        (now("H", rng.randint(2, 6)), "->", now("H")),
        (now("U"), "->", now("A")),
        (now("H", rng.randint(0, 2)), "->", now("Y")),
    ]
    if rng.random() < 0.5:
        edges += [(now("K", rng.randint(0, 3)), "->", now(name)) for name in "UH"]
    else:
        edges += [(term("K", ("", 1)), "->", term(name, ("", rng.randint(1, 3)))) for name in "UH"]
    reward = rng.choice([now("Y"), term("Y", ("T", 1))])
    return Spec(edges, ["A"], ["U", "H", "K"], [reward])


def numbered_spec(seed):
    """A small decision problem in which step 1 or 2, or a baseline variable, matters for good."""
    rng = random.Random(seed)
    spec = random_spec(seed, covariates=("L", "U"), max_lag=1)
    while len(spec.actions) > 1:
        spec = random_spec(rng.random(), covariates=("L", "U"), max_lag=1)
    names = sorted({end[0] for edge in spec.edges for end in edge[::2]})
    late = {"A"} | {b[0] for a, arrow, b in spec.edges if (a, arrow) == (now("A"), "->")}
    last = {name: term(name, ("T", int(name not in late))) for name in names}
    spec.state = []
    for _ in range(rng.randint(1, 2)):
        a, b = rng.choice(names), rng.choice(names)
        first, second = (term(a, ("", step)) for step in (1, 2))
        spec.edges += rng.choice(
            [
                [(first, "->", term(b, ("", 2), ("t", 0)))],
                [(first, "->", term(name, ("", 2), ("t", 0))) for name in ("A", "Y")],
                [(first, "->", last["Y"])] * (a != "Y" and "Y" not in late),
                [(rng.choice([first, second]), "<->", now(b))],
                [(first, "->", term(b, ("", 2)))],
                [(term("Z"), "->", first), (term("Z"), "->", now(b))],
                [(first, "<->", last[b])],
            ]
        )
    if "L" in names and "L" not in late and rng.random() < 0.3:
        spec.reward = [rng.choice([now("Y"), last["Y"]]), term("L", ("", 1))]
    return spec
