"""How the cost of an estimate grows with the horizon, and how much memory a regression takes."""

import re
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import statewise
from timing import duration, seconds, table

PROCESSES = {
    "Tables": "L[t] ~ bernoulli(0.3 + 0.3 * L[t-1] + 0.2 * A[t-1]); M[t] ~ bernoulli(0.2 + 0.6 * M[t-1])",
    "Regression": "L[t] ~ normal(0.5 * L[t-1] + 0.5 * A[t-1], 1); M[t] ~ normal(0.7 * M[t-1], 1)",
}
SHARED = """A[t] ~ bernoulli(logistic(0.5 * L[t])); Y[t] ~ normal(abs(L[t]) + A[t] * M[t], 1); action A; reward Y[t]
    policy g: A[t] ~ M[t] > 0"""
QUERIES = {"A value": "estimate g", "A curve": "estimate g over time", "Bounds": "estimate g confounding 2"}


LARGE_TABLE = """U[t] ~ choice(-3..1); V[t] ~ choice(-1..1); latent U, V; stationary
    L[t] ~ clip(L[t-1] + U[t] + A[t-1], -5, 6); M[t] ~ clip(M[t-1] + V[t], -5, 6)"""
CLOCK = """M[1] ~ choice(-84..83); M[t] ~ if(M[t-1] == 83, -84, M[t-1] + 1); stationary
    L[t] ~ bernoulli(0.3 + 0.3 * L[t-1] + 0.2 * A[t-1])"""
HARD_SHAPES = {
    "A curve, on a table of 144 states": (LARGE_TABLE, "estimate g by tables over time"),
    "A curve, on a table with the hour of the week": (CLOCK, "estimate g by tables over time"),
    "Bounds, on a table of 4 states": (f"{PROCESSES['Tables']}; stationary", "estimate g confounding 2"),
    "Bounds, on a table of 144 states": (LARGE_TABLE, "estimate g confounding 2 by tables"),
    "`sensitivity`, on a table of 4 states": (f"{PROCESSES['Tables']}; stationary", "sensitivity g vs null"),
    "A rule that reads `t` and changes once, by regression": (
        f"{PROCESSES['Regression']}; stationary",
        "policy h: A[t] ~ M[t] > min(1, floor(t / 40)); estimate h",
    ),
}


def cpu_time(script, horizon, query):
    def prepared():
        session = statewise.Session()
        session.run(f"{script}; horizon {horizon}; simulate 1000 episodes seed 1")
        return session

    return seconds(lambda session: session.run(query), 3, prepared, time.process_time)[0]


def horizons():
    """CPU time at horizon 200, and in brackets its ratio to that at horizon 20. The logs are 1,000 episodes as long as
    the horizon, so they have ten times the rows too. Each time is the median of three.
    """
    rows = []
    for (method, process), is_pooled in product(PROCESSES.items(), (True, False)):
        script = f"{process}; {SHARED}{'; stationary' * is_pooled}"
        times = [[cpu_time(script, horizon, query) for horizon in (20, 200)] for query in QUERIES.values()]
        cells = [f"{duration(long)} ({long / short:.1f})" for short, long in times]
        rows.append([method, "Pooled" if is_pooled else "Apart", *cells])
    return table(["Method", "Steps", *QUERIES], rows)


def hard_shapes():
    """The same for pooled steps at horizon 500, with its ratio to that at horizon 50."""
    rows = []
    for name, (process, query) in HARD_SHAPES.items():
        short, long = (cpu_time(f"{process}; {SHARED}", horizon, query) for horizon in (50, 500))
        rows.append([name, f"{duration(long)} ({long / short:.1f})"])
    return table(["Query", "Time"], rows)


def wide_logs(episodes, width, steps=20):
    rng = np.random.default_rng(0)
    states, level = np.empty((width, episodes, steps)), rng.normal(size=(width, episodes))
    actions, rewards = np.empty((episodes, steps), int), np.empty((episodes, steps))
    for t in range(steps):
        states[:, :, t], actions[:, t] = level, rng.logistic(size=episodes) < level[0]
        rewards[:, t] = rng.normal(level[0] + actions[:, t] * np.abs(level[1]))
        level = rng.normal(0.7 * level, 0.7)
        level[0] += 0.2 * actions[:, t]
    places = {"id": np.repeat(np.arange(episodes), steps), "time": np.tile(np.arange(steps), episodes)}
    columns = {f"x{k}": states[k].ravel() for k in range(width)}
    return pd.DataFrame({**places, "A": actions.ravel(), "Y": rewards.ravel(), **columns}, copy=False)


def print_costs(episodes, width, estimates):
    frame, session = wide_logs(episodes, width), statewise.Session()
    session.run("; ".join(f"x{k}[t] -> x{k}[t+1], A[t], Y[t]" for k in range(width)))
    session.run("A[t] -> Y[t], x0[t+1]; reward Y[t]; start fresh; stationary; policy g: A[t] ~ 1")
    session.load(frame)
    cpu, _ = seconds(lambda _: session.run("estimate g"), estimates, clock=time.process_time)
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    print(frame.memory_usage().sum(), cpu, 1024 * peak)


def memory():
    """Pooled regression on episodes of 20 steps with continuous states. The peak is that of the whole process, which
    also holds the logs as a pandas frame.
    """
    rows = []
    for episodes, width, estimates in (50_000, 11, 3), (100_000, 30, 1):
        output = subprocess.check_output([sys.executable, __file__, *map(str, (episodes, width, estimates))])
        size, cpu, peak = map(float, output.split())
        sizes = (f"{each / 1e6:,.0f} MB" for each in (size, peak))
        rows.append([f"{20 * episodes:,}", width, estimates, duration(cpu), *sizes])
    return table(["Rows", "Columns of the state", "Estimates", "CPU time of each", "The frame", "Peak memory"], rows)


SECTIONS = {"ten times the horizon": horizons, "longer still": hard_shapes, "memory": memory}

if __name__ == "__main__":
    print_costs(*map(int, sys.argv[1:]))
