"""Loading at scale, and the size, power and speed of `test`."""

import subprocess
import sys
import tempfile
from itertools import combinations
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
import statewise
from interfaces import Size
from lightgbm import LGBMRegressor
from timing import duration, in_turns, seconds, table
from worlds import WORLDS

PROCESS = """L[t] ~ mix(0.6: L[t-1], 0.4: binomial(9, 0.3 + 0.3 * A[t-1]))
A[t] ~ bernoulli(0.3 + 0.04 * L[t]); Y[t] ~ bernoulli(0.1 + 0.05 * L[t] * A[t])
action A; reward Y[t]; horizon 9; state S[t] = <L[t]>; policy g: A[t] ~ L[t] > 2
"""
TRANSITIONS = (
    "SELECT time, L, A, next, count(*), sum(Y) "
    "FROM (SELECT *, lead(L) OVER (PARTITION BY id ORDER BY time) AS next FROM '{}') GROUP BY ALL"
)
READY_MADE = "SELECT time, L, A, next, count(*), sum(Y) FROM '{}' GROUP BY ALL"


def measured(statement, *arguments):
    """Seconds on the clock, seconds of CPU and peak megabytes, in a process of its own. Imports are not timed."""
    program = (
        "import re, sys, time, duckdb, pandas, statewise; statewise.run('A -> B')\n"
        "from statewise.dsl.formats.tables import reading, sources\n"
        f"wall, cpu = time.perf_counter(), time.process_time(); {statement}\n"
        "print(time.perf_counter() - wall, time.process_time() - cpu)\n"
        "print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    )
    output = subprocess.check_output([sys.executable, "-c", program, *arguments])
    wall, cpu, kilobytes = map(float, output.split()[-3:])
    return wall, cpu, kilobytes / 1000


def ours(script):
    return measured("statewise.run(sys.argv[1])", script)


def in_duckdb(query):
    return measured("duckdb.sql('SET enable_progress_bar = false'); duckdb.sql(sys.argv[1]).fetchall()", query)


def beside(first, *others):
    rows = [
        [name, duration(time), f"{peak:,.0f} MB", f"{time / first[1][0]:.2f}"]
        for name, (time, _, peak) in (first, *others)
    ]
    return table(["Job", "Time", "Peak memory", "Ratio"], rows)


def streaming():
    """`load` and a tabular `estimate`, with its intervals, on 5 million episodes of 10 rows.
    DuckDB only counts the same transitions: from the same file, and from a file that already has each row's next state.
    """
    with tempfile.TemporaryDirectory() as folder:
        logs, paired = Path(folder, "logs.parquet"), Path(folder, "paired.parquet")
        statewise.run(f'{PROCESS}simulate 5000000 episodes seed 1 to "{logs}"')
        in_duckdb(f"COPY (SELECT time, L, A, Y, lead(L) OVER () AS next FROM '{logs}') TO '{paired}'")
        return beside(
            ("Statewise", ours(f'{PROCESS}load "{logs}"; estimate g using S')),
            ("DuckDB, same file", in_duckdb(TRANSITIONS.format(logs))),
            ("DuckDB, next state ready-made", in_duckdb(READY_MADE.format(paired))),
        )


def long_logs(rows):
    """Each kind of log, with the options that pandas needs to read it. Episodes have 1 to 19 rows."""
    rng = np.random.default_rng(1)
    ids = np.repeat(np.arange(rows), rng.integers(1, 20, rows))[:rows]
    steps = pd.Series(ids).groupby(ids).cumcount()
    whole = pd.DataFrame({"id": ids, "time": steps, "L": rng.integers(0, 10, rows)})
    whole[["A", "Y"]] = rng.integers(0, 2, (rows, 2))
    floats = whole.assign(L=rng.normal(size=rows), Y=rng.gamma(2, 30, rows).round(2))
    words = whole.assign(
        id="p" + whole.id.astype(str),
        time=pd.Timestamp("2024-01-01") + pd.to_timedelta(steps, "D"),
        L="level " + whole.L.astype(str),
    )
    stamps = whole.assign(
        time=pd.Timestamp("2024-01-01") + pd.to_timedelta(300 * ids + 3600 * steps, "s"),
        L=floats.L.round(3).mask(rng.random(rows) < 0.1),
        A=whole.A == 1,
    )
    dated = {"parse_dates": ["time"]}
    return {
        "Whole numbers, in order": (whole, {}),
        "Whole numbers, shuffled": (whole.sample(frac=1, random_state=1), {}),
        "Floats, in order": (floats, {}),
        "Floats, by time": (floats.sort_values(["time", "id"]), {}),
        "Text ids, dates and categories, by episode": (words, dated),
        "Text ids, dates and categories, shuffled": (words.sample(frac=1, random_state=1), dated),
        "Timestamps, booleans and blanks, in order": (stamps, dated),
    }


def text():
    """`load` on a million rows of CSV. Pandas only reads and sorts. Both use two cores, but pandas uses one
    where it parses dates. Each figure is the median of five fresh processes, which take turns with the peer's.
    """
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        csv = Path(folder, "logs.csv")
        for name, (frame, options) in long_logs(1_000_000).items():
            frame.to_csv(csv, index=False)
            sorting = f"pandas.read_csv(sys.argv[1], **{options}).sort_values(['id', 'time'])"
            turns = [(ours(f'{PROCESS}load "{csv}"'), measured(sorting, csv)) for _ in range(5)]
            (wall, cpu, peak), (their_wall, their_cpu, their_peak) = np.median(turns, axis=0)
            ratios = f"{their_wall / wall:.1f}", f"{their_cpu / cpu:.1f}"
            rows.append([name, duration(wall), duration(their_wall), *ratios, f"{peak:.0f} and {their_peak:.0f} MB"])
    return table(["File", "Statewise", "pandas", "Ratio", "Ratio in CPU time", "Peak memory"], rows)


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


def wide():
    """`load` on 200 rows of CSV with a text state, a text action and a number at each step. Pandas reads them, and
    reshapes them with `wide_to_long`. Times are medians of five.
    """
    rng, rows = np.random.default_rng(0), []
    for steps in (100, 1000):
        columns = {"id": np.arange(200)}
        for k in range(1, steps + 1):
            columns[f"L{k}"] = rng.choice(["low", "middle", "high"], 200)
            columns[f"A{k}"] = rng.choice(["treat", "wait"], 200)
            columns[f"Y{k}"] = rng.normal(size=200).round(3)
        session = statewise.Session()
        session.run("L[t] -> A[t] -> Y[t]")
        with tempfile.TemporaryDirectory() as folder:
            pd.DataFrame(columns).to_csv(path := Path(folder, "wide.csv"), index=False)
            (ours, _), (theirs, _) = in_turns(
                lambda _, session=session, path=path: session.load(path),
                lambda _, path=path: pd.wide_to_long(pd.read_csv(path), ["L", "A", "Y"], "id", "time"),
                repeats=5,
            )
        rows.append([f"{steps:,}", duration(ours), duration(theirs), f"{theirs / ours:.1f}"])
    return table(["Steps", "Statewise", "pandas", "Ratio"], rows)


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
    `test graph` is on 5,000 episodes of 20 steps of discrete variables. With more tests, it draws fewer rows.
    """
    rows = [beside_lightgbm(12, 0), beside_lightgbm(12, 0.2), beside_lightgbm(20, 0)]
    for width in (20, 40, 80, 160):
        session = statewise.Session()
        session.run(Size(width=width).script() + "simulate 5000 episodes seed 1")
        time, result = cpu_time(session, "test graph")
        rows.append([f"`test graph`, {width} variables a step", f"{len(result.tests):,}", duration(time), "", ""])
    return table(["Job", "Tests", "Statewise", "LightGBM", "Ratio"], rows)


SECTIONS = {
    "50 million Parquet rows": streaming,
    "a large CSV file": text,
    "a wide CSV file": wide,
    "testing a state": size_and_power,
    "testing a graph with intricate shapes": intricate_shapes,
    "testing the graphs of hard logs": true_worlds,
    "the speed of tests": speed,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        print(SECTIONS[name](), end="\n\n")
