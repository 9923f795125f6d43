"""How often 95% intervals hold the true value."""

import sys
from pathlib import Path
from statistics import mean, stdev

import statewise
from timing import table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import studies

RUNS = 200
CASES = {
    "Discrete": (studies.DISCRETE, 1000),
    "Discrete, 40 pooled steps": (studies.POOLED, 100),
    "Continuous": (studies.CONTINUOUS, 1000),
    "Continuous, with sticky logged actions": (studies.STICKY, 1000),
    "Censored, with a terminal event": (studies.CENSORED, 2000),
    "Censored and continuous": (studies.CONTINUOUS_CENSORED, 1000),
}


def covers(interval, truth):
    return interval[0] <= truth <= interval[1]


def coverage():
    """The models of `tests/studies.py` are simulated with seeds 0 to 199, and `estimate g` is run on each set of logs.
    The truth is exact for finite models, and otherwise the mean of 2,000,000 episodes under the policy.
    """
    rows = []
    for name, (model, episodes) in CASES.items():
        session = statewise.Session()
        truth = session.run(f"{model}\nvalue g")[-1]
        truth = (truth if truth.exact else session.run("simulate 2000000 episodes under g seed 999")[-1]).value
        results = [session.run(f"simulate {episodes} episodes seed {seed}; estimate g")[-1] for seed in range(RUNS)]
        values = [result.value for result in results if result.value is not None]
        share = mean(covers(result.interval, truth) for result in results)
        width = mean(result.interval[1] - result.interval[0] for result in results)
        figures = f"{truth:.4f}", f"{mean(values) - truth:+.4f}", f"{stdev(values):.4f}", f"{width:.4f}"
        rows.append([name, f"{episodes:,}", results[0].method, *figures, f"{share:.1%}"])
    return table(["Logs", "Episodes", "Method", "Truth", "Bias", "SD", "Mean width", "Coverage"], rows)


def held_out_coverage():
    """`learn h` is run on 200 sets of 2,000 episodes, and its interval is set against that policy's own true value."""
    rows = []
    for name in ("Discrete", "Censored, with a terminal event"):
        session = statewise.Session()
        session.run(CASES[name][0])
        runs = [session.run(f"simulate 2000 episodes seed {seed}; learn h; value h")[1:] for seed in range(RUNS)]
        rows.append([name, f"{mean(covers(learned.interval, truth.value) for learned, truth in runs):.1%}"])
    return table(["Logs", "Coverage"], rows)


SECTIONS = {"coverage of `estimate`": coverage, "coverage of a learned policy's held-out value": held_out_coverage}
