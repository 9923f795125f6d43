"""Loading at scale."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import statewise
from timing import duration, in_turns, table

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


SECTIONS = {
    "50 million Parquet rows": streaming,
    "a large CSV file": text,
    "a wide CSV file": wide,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        print(SECTIONS[name](), end="\n\n")
