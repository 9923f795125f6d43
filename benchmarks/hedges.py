"""Past a hedge: coverage on logs from simulators that owe nothing to Statewise, counterexamples, and speed."""

import random
import time
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import statewise
from scipy.special import expit
from timing import duration, seconds, table

STEPS = 3
RUNS = 200
GRAPH = "L[t] -> A[t], Y[t], L[t+1]; A[t] <-> Y[t]; action A; reward Y[t]; start fresh\n"
FRONT_DOOR = GRAPH + "A[t] -> M[t] -> Y[t], L[t+1]; L[t] -> M[t]; policy g: A[t] ~ L[t] > 0"
INSTRUMENT = GRAPH + "Z[t] -> A[t] -> Y[t], L[t+1]; L[t] -> Z[t]; policy g: A[t] ~ 1"


def front_door(is_measured, rng, level, acts):
    """Kinks in the state, and a hidden cause that interacts with the mediator."""
    hidden = rng.normal(size=len(level))
    action = level > 0 if acts else rng.random(len(level)) < expit(1.5 * hidden + 0.6 * level)
    mediator = rng.random(len(level)) < expit(-1 + 2 * action + 0.5 * np.abs(level) - 0.4)
    if is_measured:
        mediator = rng.normal(0.7 * action + 0.3 * np.abs(level))
    outcome = mediator * (1 + 0.5 * hidden) + 1.5 * hidden + np.maximum(level, 0) + rng.normal(size=len(level))
    return {"A": action, "M": mediator, "Y": outcome}, 0.5 * level + 0.6 * mediator + rng.normal(0, 0.7, len(level))


def encouraged(strength, rng, level, acts):
    """All is binary, and the hidden cause all but decides the action and the outcome."""
    level = level > 0
    hidden, shock = rng.random(len(level)) < 0.5, rng.random(len(level)) < 0.4 + 0.2 * level
    action = acts | (rng.random(len(level)) < 0.05 + (0.9 - strength) * hidden + strength * shock)
    outcome = rng.random(len(level)) < 0.05 + 0.1 * action + 0.7 * hidden + 0.1 * level
    return {"L": level, "Z": shock, "A": action, "Y": outcome}, rng.random(len(level)) < 0.3 + 0.3 * action


def at_the_bound(strength, rng, level, acts):
    """The action does nothing for those who would never take it, so the truth is the lower bound."""
    kind, shock = rng.random(len(level)), rng.random(len(level)) < 0.5
    would_take = kind < 0.3 + strength
    action = acts | (kind < 0.3) | (would_take & shock)
    outcome = action & would_take & (rng.random(len(level)) < 0.7)
    return {"L": level > 0, "Z": shock, "A": action, "Y": outcome}, rng.normal(size=len(level))


def priced(strength, rng, level, acts):
    """All is continuous, and the state bears on the shock and on the outcome with a kink."""
    hidden, shock = rng.normal(size=len(level)), rng.normal(0.5 * np.abs(level))
    action = np.ones(len(level)) if acts else strength * shock + 0.8 * hidden + rng.normal(0.2 * level, 0.5)
    outcome = -action + 2 * hidden + np.abs(level) + rng.normal(size=len(level))
    return {"Z": shock, "A": action, "Y": outcome}, 0.4 * level + 0.3 * action + rng.normal(0, 0.7, len(level))


def episodes(step, count, seed, acts=False):
    rng = np.random.default_rng(seed)
    level, frames = rng.normal(size=count), []
    for t in range(1, STEPS + 1):
        row, following = step(rng, level, acts)
        frames.append(pd.DataFrame({"episode": np.arange(count), "t": t, "L": level} | row))
        level = following
    return pd.concat(frames).sort_values(["episode", "t"]).astype(float).astype({"episode": int, "t": int})


def coverage():
    """`estimate g` on 200 sets of 2,000 episodes of 3 steps. The truth is the mean of 1,000,000 episodes under the
    policy. Width is the median, and "Answered" the share with a value or bounds. Where there is neither, the interval
    spans what the logged rewards allow.
    """
    additive = "instrument Z[t] additive"
    worlds = {
        "Front door, continuous state": (FRONT_DOOR, partial(front_door, False), ""),
        "Front door, continuous state and mediator": (FRONT_DOOR, partial(front_door, True), ""),
        "Binary, strong instrument": (INSTRUMENT, partial(encouraged, 0.4), additive),
        "Binary, weak instrument": (INSTRUMENT, partial(encouraged, 0.08), additive),
        "Truth at a bound, strong instrument": (INSTRUMENT, partial(at_the_bound, 0.4), "instrument Z[t]"),
        "Truth at a bound, weak instrument": (INSTRUMENT, partial(at_the_bound, 0.02), "instrument Z[t]"),
        "Binary, middling instrument": (INSTRUMENT, partial(encouraged, 0.15), additive),
        "Continuous, strong instrument": (INSTRUMENT, partial(priced, 0.8), additive),
        "Continuous, weak instrument": (INSTRUMENT, partial(priced, 0.1), additive),
    }
    rows = []
    for name, (script, step, option) in worlds.items():
        truth, runs = STEPS * episodes(step, 1_000_000, 0, acts=True).Y.mean(), []
        for seed in range(1001, 1001 + RUNS):
            session = statewise.Session()
            session.run(script)
            session.load(episodes(step, 2000, seed))
            found = session.run(f"estimate g {option}")[-1]
            (low, high), strength = found.interval, found.instrument and found.instrument.strength
            runs.append(
                (found.value is not None or bool(found.bounds), low <= truth <= high, high - low, strength or 0)
            )
        answered, hits, widths, strengths = np.transpose(runs)
        strength = f"{np.median(strengths):.0f}" if option else ""
        rows.append([name, strength, f"{answered.mean():.0%}", f"{hits.mean():.1%}", f"{np.median(widths):.2f}"])
    return table(["World", "F", "Answered", "Coverage", "Width"], rows)


def counterexamples():
    """`show counterexample` of the first 1,000 effects with a hedge, in random graphs of 9 variables, 2 of them latent.
    It holds if both scripts run, and their exact values differ.
    """
    rng, names, found = random.Random(0), [f"V{n}" for n in range(9)], []
    while len(found) < 1000:
        pairs = list(combinations(names, 2))
        edges = [f"{a} {arrow} {b}" for a, b in pairs for arrow, p in (("->", 0.35), ("<->", 0.12)) if rng.random() < p]
        first, second, outcome, *others = rng.sample(names, 5)
        effect = f"P({outcome} | do({first}{f', {second}' * (rng.random() < 0.3)}))"
        graph = f"variable {', '.join(names)}; {'; '.join(edges)}; latent {', '.join(others)}"
        verdict, shown = statewise.run(f"{graph}; identify {effect}; show counterexample {effect}")
        if not verdict.identified:
            values = [statewise.run(script)[-1].value for script in shown.scripts]
            found.append(abs(values[0] - values[1]) if values else 0)
    return table(
        ["Hedges", "Found, and holds", "Least gap"],
        [[1000, f"{np.mean(np.array(found) > 1e-6):.1%}", f"{min(found):.2f}"]],
    )


def front_door_at_every_step():
    """The CPU time of `identify S`, in a new session of a process that has imported sympy."""
    from sympy.core.cache import clear_cache

    def session(horizon):
        clear_cache()
        fresh = statewise.Session()
        fresh.run(f"{FRONT_DOOR}; state S[t] = <L[t]>; horizon {horizon}")
        return fresh

    horizons = 3, 100, 1_000_000, "any"
    times = [seconds(lambda s: s.run("identify S"), 7, partial(session, n), time.process_time)[0] for n in horizons]
    return table(["Horizon", *map(str, horizons)], [["`identify`", *map(duration, times)]])


SECTIONS = {
    "coverage": coverage,
    "counterexamples": counterexamples,
    "a front door at every step": front_door_at_every_step,
}
