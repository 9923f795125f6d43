"""`simulate` and exact values, beside NumPy programs written for one model each."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pricing_peers
import statewise
from timing import duration, in_turns, seconds, table

TABLE_1 = Path(__file__).parent.parent / "examples" / "table1_as_run.cg"
CONTINUOUS = """
L[t] ~ normal(0.8 * L[t-1] - 0.5 * A[t-1], 1)
A[t] ~ bernoulli(logistic(L[t]))
Y[t] ~ normal(-L[t]^2 - 0.1 * A[t], 0.5)
reward Y[t]
"""


def pricing():
    """The mechanisms of Table 1's second scenario, at degree 2."""
    lines = TABLE_1.read_text().split("param bargain = 2")[0].splitlines()
    return "\n".join([*(line for line in lines if not line.startswith(("learn", "compare"))), "param bargain = 2"])


def continuous_by_hand(episodes, horizon):
    random = np.random.Generator(np.random.SFC64(1))
    level, action, outcome = np.zeros((3, horizon + 1, episodes))
    for t in range(1, horizon + 1):
        level[t] = now = 0.8 * level[t - 1] - 0.5 * action[t - 1] + random.standard_normal(episodes)
        action[t] = taken = random.random(episodes) < 1 / (1 + np.exp(-now))
        outcome[t] = -(now**2) - 0.1 * taken + 0.5 * random.standard_normal(episodes)
    return outcome.sum(axis=0).mean()


def peak_memory(script):
    measure = "import resource, sys, statewise; statewise.run(sys.argv[1]); print(resource.getrusage(0).ru_maxrss)"
    return f"{int(subprocess.check_output([sys.executable, '-c', measure, script])) / 1000:.0f} MB"


def sampling():
    """`simulate` runs from script text on all cores, and keeps its logs. Each peer is a NumPy program for that
    one model, vectorised over episodes; the pricing one draws from precomputed tables. Times are medians of five."""
    jobs = {
        "Pricing, 100,000 episodes of 500 weeks": (
            f"{pricing()}\nsimulate 100000 episodes seed 1",
            lambda _: pricing_peers.sample(100_000, pricing_peers.Scenario(bargain=2))["R"].sum(dtype=int) / 100_000,
        ),
        "Continuous, 100,000 episodes of 100 steps": (
            f"{CONTINUOUS}horizon 100; simulate 100000 episodes seed 1",
            lambda _: continuous_by_hand(100_000, 100),
        ),
        "Continuous, 10 episodes of 100,000 steps": (
            f"{CONTINUOUS}horizon 100000; simulate 10 episodes seed 1",
            lambda _: continuous_by_hand(10, 100_000),
        ),
    }
    # Measured first, because a child process starts with its parent's peak.
    peaks, rows = {name: peak_memory(script) for name, (script, _) in jobs.items()}, []
    for name, (script, peer) in jobs.items():
        (ours, value), (theirs, mean) = in_turns(lambda _, text=script: statewise.run(text)[-1].value, peer, repeats=5)
        assert np.isclose(value, mean, rtol=0.02)
        rows.append([name, duration(theirs), duration(ours), f"{theirs / ours:.1f}", peaks[name]])
    header = ["Job, keeping the logs", "NumPy, on one core", f"Ours, on {os.cpu_count()}", "Ratio", "Our peak memory"]
    return table(header, rows)


def exact_table():
    """`examples/table1_as_run.cg`, with its parsing and state checks. The peer is written for that one model, and steps
    a sparse Markov chain of 1,008 states through every week. Times are medians of three."""
    ours, results = seconds(lambda _: statewise.Session().run_file(TABLE_1), 3)
    theirs, cells = seconds(lambda _: pricing_peers.table1(), 3)
    values = [row.value for result in results for row in getattr(result, "policies", ())]
    # The peer counts the start-up weeks a little differently, which changes a few rare choices.
    assert np.allclose(values, [mean for mean, _ in cells], rtol=0.003)
    row = [f"{len(values)} values, 13 learned policies", duration(theirs), duration(ours), f"{theirs / ours:.1f}"]
    return table(["All of Table 1, exactly", "SciPy, for that model", "Ours", "Ratio"], [row])


SECTIONS = {"sampling": sampling, "Table 1": exact_table}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        print(SECTIONS[name](), end="\n\n")
