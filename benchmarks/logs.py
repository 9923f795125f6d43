"""Loading at scale, and the size and power of `test`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import statewise
from timing import duration, table

PROCESS = """L[t] ~ mix(0.6: L[t-1], 0.4: binomial(9, 0.3 + 0.3 * A[t-1]))
A[t] ~ bernoulli(0.3 + 0.04 * L[t]); Y[t] ~ bernoulli(0.1 + 0.05 * L[t] * A[t])
action A; reward Y[t]; horizon 9; state S[t] = <L[t]>; policy g: A[t] ~ L[t] > 2
"""
TRANSITIONS = (
    "SELECT time, L, A, next, count(*), sum(Y) "
    "FROM (SELECT *, lead(L) OVER (PARTITION BY id ORDER BY time) AS next FROM '{}') GROUP BY ALL"
)
READY_MADE = "SELECT time, L, A, next, count(*), sum(Y) FROM '{}' GROUP BY ALL"


def measured(statement, *arguments, clock="perf_counter"):
    """Seconds and peak megabytes, in a process of its own. Imports are not timed."""
    program = (
        "import re, sys, time, duckdb, pandas, statewise; statewise.parse('')\n"
        f"start = time.{clock}(); {statement}\n"
        f"print(time.{clock}() - start, re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    )
    output = subprocess.check_output([sys.executable, "-c", program, *arguments])
    time, kilobytes = map(float, output.split()[-2:])
    return time, kilobytes / 1000


def ours(script, clock="perf_counter"):
    return measured("statewise.run(sys.argv[1])", script, clock=clock)


def in_duckdb(query):
    return measured("duckdb.sql('SET enable_progress_bar = false'); duckdb.sql(sys.argv[1]).fetchall()", query)


def beside(first, *others):
    rows = [
        [name, duration(time), f"{peak:,.0f} MB", f"{time / first[1][0]:.2f}"]
        for name, (time, peak) in (first, *others)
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


def text():
    """`load` on 2 million shuffled rows of CSV, with text ids, categories and dates. Pandas only reads and sorts.
    Both times are CPU time, summed over cores.
    """
    with tempfile.TemporaryDirectory() as folder:
        logs, csv = Path(folder, "logs.parquet"), Path(folder, "logs.csv")
        statewise.run(f'{PROCESS}simulate 200000 episodes seed 1 to "{logs}"')
        columns = "'p' || id AS id, DATE '2024-01-01' + time::INT AS time, 'level ' || L AS L, A, Y"
        duckdb.sql(f"COPY (SELECT {columns} FROM '{logs}' ORDER BY hash(id, time)) TO '{csv}'")
        sorting = "pandas.read_csv(sys.argv[1], parse_dates=['time']).sort_values(['id', 'time'])"
        return beside(
            ("Statewise", ours(f'{PROCESS}load "{csv}"', clock="process_time")),
            ("pandas", measured(sorting, csv, clock="process_time")),
        )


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


SECTIONS = {"50 million Parquet rows": streaming, "a large CSV file": text, "testing a state": size_and_power}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        print(SECTIONS[name](), end="\n\n")
