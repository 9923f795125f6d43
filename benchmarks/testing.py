"""The size, power and speed of `test`."""

import sys
from itertools import combinations
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
import statewise
from interfaces import Size
from lightgbm import LGBMRegressor
from timing import duration, seconds, table
from worlds import WORLDS

DISCRETE = """L[t] ~ mix(0.6: L[t-1], 0.4: binomial(3, 0.3 + 0.3 * A[t-1]))
A[t] ~ bernoulli(logistic(L[t] - 1.5 + A[t-1])); Y[t] ~ poisson(1 + L[t] * A[t] + b * A[t-1])
reward Y[t]; horizon 4; state S[t] = <L[t]>
"""
CONTINUOUS = """L[t] ~ normal(0.9 * L[t-1] - 0.5 * A[t-1], 0.5); A[t] ~ bernoulli(logistic(2 * L[t]))
Y[t] ~ normal(abs(L[t]) * A[t] + 3 * (L[t] > 0.5) + b * A[t-1], 1)
reward Y[t]; horizon 4; state S[t] = <L[t]>
"""
CENSORED = DISCRETE + "C[t] ~ bernoulli(0.03 + 0.04 * L[t] + 0.05 * A[t]); censored C[t] == 1\n"

STUDY = (Path(__file__).parent.parent / "examples" / "table1_as_run.cg").read_text()
PRICING = STUDY[: STUDY.index("learn state8")] + STUDY[STUDY.index("param bargain") : STUDY.index("state Wider")]
PRICING += "horizon 16\n"


def rejections(model, query, replications):
    session = statewise.Session()
    session.run(model)
    runs = (session.run(f"simulate 500 episodes seed {seed}; {query}")[-1] for seed in range(replications))
    return f"{sum(result.rejected for result in runs) / replications:.1%}"


def size_and_power():
    """How often `test S` rejects at the 5% level, on seeded logs of 500 episodes: 200 sets if valid, 40 if not.
    In the first three models, the invalid state forgets a last action that adds 0.5 to the reward.
    In the paper's retrospective-pricing scenario, at its weakest degree, the invalid state is its state (8).
    """
    rows = [
        [
            f"{name}, 4 steps",
            rejections(f"param b = 0; {model}", "test S", 200),
            rejections(f"param b = 0.5; {model}", "test S", 40),
        ]
        for name, model in {"Discrete": DISCRETE, "Continuous": CONTINUOUS, "Censored": CENSORED}.items()
    ]
    valid = "test M[t] = <A1[t-1], A2[t-1], Dhat[t-1], B1[t], Dhat[t]>"
    rows.append(["Pricing, 16 steps", rejections(PRICING, valid, 200), rejections(PRICING, "test S", 40)])
    return table(["Logs", "Valid state", "Invalid state"], rows)


def tested(script, frame, query):
    session = statewise.Session()
    session.run(script)
    session.load(frame)
    return session.run(query)[-1]


def share(rejections):
    return f"{np.mean(list(rejections)):.0%}"


SHAPES = {
    "z1 + z2 + z3": (3, lambda z: z.sum(axis=0)),
    "5 if z1 > 0.3": (1, lambda z: 5 * (z[0] > 0.3)),
    "3 if z1 > 0 and z2 > -0.3": (2, lambda z: 3 * ((z[0] > 0) & (z[1] > -0.3))),
    "2 z1 z2 z3": (3, lambda z: 2 * z.prod(axis=0)),
    "2 tanh(z1 z2 z3)": (3, lambda z: 2 * np.tanh(z.prod(axis=0))),
    "2 sign(z1 z2 z3)": (3, lambda z: 2 * np.sign(z.prod(axis=0))),
    "3 sin(2 z1 z2 + 2 z3)": (3, lambda z: 3 * np.sin(2 * z[0] * z[1] + 2 * z[2])),
    "3 z2 if z1 > 0, else 3 cos(2 z3)": (3, lambda z: 3 * np.where(z[0] > 0, z[1], np.cos(2 * z[2]))),
    "4 median(z1, z2, z3)": (3, lambda z: 4 * np.median(z, axis=0)),
    "2 tanh(z1 z2 z3), among 8": (8, lambda z: 2 * np.tanh(z[:3].prod(axis=0))),
}


def rejects_shape(width, shape, rows, effect, seed):
    rng, names = np.random.default_rng([seed, rows]), [f"Z{n}" for n in range(width)]
    z, (x, y) = rng.normal(size=(width, rows)), rng.normal(size=(2, rows))
    frame = pd.DataFrame(z.T, columns=names).assign(X=shape(z) + x, Y=shape(z) + y + effect * x)
    graph = [f"{', '.join(names)} -> X, Y", *map(" -> ".join, combinations(names, 2))]
    return tested("; ".join(graph), frame, "test graph").rejected


def intricate_shapes():
    """How often `test graph` rejects `Z -> X, Y`, where X and Y are one function of normal Zs, each with its own
    noise of variance 1. There are 100 sets of each size up to 300 rows, and 50 of each larger one. Under a missing
    edge, Y also gets half of X's noise, and there are 10 sets.
    """
    columns = [
        (80, 0, 100),
        (300, 0, 100),
        (1000, 0, 50),
        (4000, 0, 50),
        (150, 0.5, 10),
        (1000, 0.5, 10),
        (4000, 0.5, 10),
    ]
    rows = [
        [name, *(share(rejects_shape(*shape, size, b, seed) for seed in range(sets)) for size, b, sets in columns)]
        for name, shape in SHAPES.items()
    ]
    header = [f"{'Missing edge' if effect else 'True'}, {size:,} rows" for size, effect, _ in columns]
    return table(["Shape", *header], rows)


def true_worlds():
    """How often `test graph` rejects the true graph, on 50 sets of logs from each world of `benchmarks/worlds.py`."""
    shares = (
        share(
            tested(world.script, world.logs(seed).filter(regex=r"^\w+$"), "test graph").rejected for seed in range(50)
        )
        for world in WORLDS.values()
    )
    return table(list(WORLDS), [list(shares)])


def cpu_time(session, query):
    return seconds(lambda _: session.run(query)[-1], 3, clock=process_time)


def beside_lightgbm(width, memory):
    names = [f"X{n}" for n in range(width)]
    laws = "; ".join(
        f"{x}[t] ~ normal(0.5 * {x}[t-1] + 0.2 * {names[n - 1]}[t-1] + 0.2 * A[t-1] + {memory} * {x}[t-2], 1)"
        for n, x in enumerate(names)
    )
    session = statewise.Session()
    (simulated,) = session.run(
        f"""{laws}; A[t] ~ bernoulli(logistic(X0[t])); Y[t] ~ normal(X0[t] * A[t] + X1[t], 1); reward Y[t]; horizon 9
        state S[t] = <{", ".join(f"{x}[t]" for x in names)}>; simulate 1000 episodes seed 1"""
    )
    logs = simulated.to_frame()
    now, following, before = (logs.groupby("id")[[*names, "A"]].shift(lag) for lag in (0, -1, 1))

    def fits(_):
        for inputs in (now, np.hstack([now, before])):
            for name in names:
                is_known = following[name].notna()
                LGBMRegressor(n_jobs=1, verbose=-1).fit(np.asarray(inputs)[is_known], following[name][is_known])

    (our_time, result), (their_time, _) = cpu_time(session, "test S"), seconds(fits, 1, clock=process_time)
    job = f"`test S`, {width} variables, {'invalid' if memory else 'valid'}"
    return [job, f"{len(result.tests):,}", duration(our_time), duration(their_time), f"{their_time / our_time:.1f}"]


def speed():
    """CPU time. `test S` is on 10,000 rows of continuous variables, beside two default LightGBM fits a variable: on the
    state and action, and on the previous step's as well. The invalid state forgets a second lag of every variable.
    `test graph` is on 5,000 episodes of 20 steps of discrete variables. With more variables, it draws fewer rows.
    """
    rows = [beside_lightgbm(12, 0), beside_lightgbm(12, 0.2), beside_lightgbm(20, 0)]
    for width in (20, 40, 80, 160):
        session = statewise.Session()
        session.run(Size(width=width).script() + "simulate 5000 episodes seed 1")
        time, result = cpu_time(session, "test graph")
        rows.append([f"`test graph`, {width} variables a step", f"{len(result.tests):,}", duration(time), "", ""])
    return table(["Job", "Tests", "Statewise", "LightGBM", "Ratio"], rows)


def clusters_and_series():
    """How often `test graph` rejects, on 100 sets of logs if the graph is true, and 20 if not. In clusters of 30
    episodes, half of each variable's own variance is shared. The series has three variables that each keep 0.8 of
    their last value. The missing edge has a coefficient of 0.5.
    """

    def clustered(sites, effect, seed):
        rng, site = np.random.default_rng(seed), np.arange(30 * sites) % sites
        z, x, y = rng.normal(size=(3, len(site))) + rng.normal(size=(3, sites))[:, site]
        session = statewise.Session()
        session.run("Z -> X, Y")
        frame = pd.DataFrame({"id": range(len(site)), "site": site, "Z": z, "X": z + x, "Y": z + y + effect * x})
        session.load(frame, cluster="site")
        return session.run("test graph")[-1].rejected

    def series(rows, effect, seed):
        cells = np.random.default_rng(seed).normal(size=(rows + 50, 3))
        for t in range(1, len(cells)):
            cells[t] += 0.8 * cells[t - 1] + [0, effect * cells[t - 1, 0], 0]
        graph = "w[t-1] -> w[t]; x[t-1] -> x[t]; y[t-1] -> y[t]; stationary; start running"
        return tested(
            graph, pd.DataFrame(cells[50:], columns=list("wxy")).assign(time=range(rows)), "test graph"
        ).rejected

    kinds = [(f"{n} clusters", clustered, n) for n in (10, 30, 100)] + [
        (f"One series of {n} rows", series, n) for n in (100, 300)
    ]
    rows = [
        [name, *(share(rejects(size, effect, seed) for seed in range(sets)) for effect, sets in ((0, 100), (0.5, 20)))]
        for name, rejects, size in kinds
    ]
    return table(["Logs", "True graph", "Missing edge"], rows)


SECTIONS = {
    "testing a state": size_and_power,
    "testing a graph with intricate shapes": intricate_shapes,
    "testing the graphs of hard logs": true_worlds,
    "testing in clusters and short series": clusters_and_series,
    "the speed of tests": speed,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        print(SECTIONS[name](), end="\n\n")
