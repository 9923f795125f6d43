"""`check S`, m-separation, start-up and loading."""

import random
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path
from statistics import geometric_mean

import cifly_peer
import statewise
from timing import duration, in_turns, seconds, table
from workloads import deep_graph, template

CG = str(Path(sys.executable).with_name("cg"))
SEEDS = range(3)


def loaded(script):
    session = statewise.Session()
    session.run(script)
    return session


def first_check(model, horizon):
    time, results = seconds(lambda session: session.run("check S"), 9, lambda: loaded(model.script(horizon)))
    assert results[-1].holds
    return time


def peak_memory(model, horizon):
    session = loaded(model.script(horizon))
    tracemalloc.start()
    session.run("check S")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1000:.0f} kB"


def state_checks():
    """`check S` through `Session.run`, as the first query on a freshly loaded random template with 2.5 edges a variable
    and lags up to 2. The geometric mean over three templates. ciflypy's graph and queries are built before timing.
    """
    rows = []
    for width in (6, 20, 50, 200):
        models = [template(width, seed) for seed in SEEDS]
        peers = [
            seconds(lambda _, model=model: model(), 3) for model in (cifly_peer.state_checker(m, 2000) for m in models)
        ]
        assert all(holds for _, holds in peers)
        theirs = geometric_mean(time for time, _ in peers)
        ours, huge = (geometric_mean(first_check(model, horizon) for model in models) for horizon in (2000, 10**9))
        memory = " / ".join(peak_memory(models[0], horizon) for horizon in (2000, 10**9))
        rows.append([width, duration(theirs), duration(ours), f"{theirs / ours:.0f}", duration(huge), memory])
    header = [
        "Variables a step",
        "ciflypy, T = 2,000",
        "Ours, T = 2,000",
        "Ratio",
        "Ours, T = 10^9",
        "Our memory at each",
    ]
    return table(header, rows)


def separations(size=100_000, count=8):
    """m-separation on a static graph of 100,000 vertices, once indexed, with eight queries of each kind. Our time
    includes parsing the query and writing the witness. ciflypy gets vertex numbers and gives no witness.
    """
    graph, rng = deep_graph(size, 0), random.Random(0)
    session, peer = loaded(graph.script()), cifly_peer.graph(graph.directed, graph.bidirected)

    def across(position):
        wall = graph.wall(position)
        return rng.randrange(wall[0]), rng.randrange(wall[-1] + graph.REACH + 1, size), wall

    def open_query():
        x, y, *given = rng.sample(range(size), 12)
        return x, y, given

    def both_ways(queries):
        return [(x, y, given) if n % 2 else (y, x, given) for n, (x, y, given) in enumerate(queries)]

    groups = {
        "Open": [open_query() for _ in range(count)],
        "Separator near an end": both_ways(
            across(rng.choice([100, size - 1000]) + rng.randrange(300)) for _ in range(count)
        ),
        "Separator mid-way": both_ways(across(size // 2 + rng.randrange(-5000, 5000)) for _ in range(count)),
    }
    indexing, _ = seconds(lambda _: session.run(f"check v1 _||_ v{size - 1}"), 1)
    rows, ratios = [], []
    for name, queries in groups.items():
        ours, theirs = [], []
        for x, y, given in queries:
            text = f"check v{x} _||_ v{y} | {', '.join(f'v{z}' for z in given)}"
            (our_time, results), (their_time, holds) = in_turns(
                lambda _, text=text: session.run(text),
                lambda _, query=(x, y, given): cifly_peer.separated(peer, *query),
                repeats=7,
            )
            assert results[-1].holds == holds
            ours.append(our_time)
            theirs.append(their_time)
        ratios.append(geometric_mean(theirs) / geometric_mean(ours))
        rows.append([name, duration(geometric_mean(theirs)), duration(geometric_mean(ours)), f"{ratios[-1]:.1f}"])
    rows.append(["Geometric mean", "", "", f"{geometric_mean(ratios):.1f}"])
    rows.append(["The first query, which indexes", "", duration(indexing), ""])
    return table(["Query", "ciflypy", "Ours", "Ratio"], rows)


def start_up():
    """The median of 15 runs, with the parser's table already cached."""
    commands = {
        "`cg -c` with the two-line script": [CG, "-c", "A[t] <-> B[t+1]\ncheck memoryless S[t]=<A[t-1]>"],
        '`python -c "import sympy"`': [sys.executable, "-c", "import sympy"],
    }
    runs = in_turns(*(lambda _, c=c: subprocess.run(c, check=True, capture_output=True) for c in commands.values()))
    rows = [[name, duration(time)] for name, (time, _) in zip(commands, runs, strict=True)]
    return table(["Whole process", "Time"], rows)


def loading():
    """A script with one edge a line, in a new process, in CPU time."""
    measure = (
        "import resource, sys, time, statewise; start = time.process_time(); statewise.Session().run_file(sys.argv[1]);"
        "print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    )
    rows = []
    for edges in (3_000, 30_000, 300_000):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "graph.cg")
            path.write_text("\n".join(deep_graph(edges // 2, 0).script().splitlines()[:edges]))
            time, kilobytes = map(float, subprocess.check_output([sys.executable, "-c", measure, path]).split())
        rows.append([f"{edges:,}", duration(time), f"{1e6 * time / edges:.0f} µs", f"{kilobytes / 1000:.0f} MB"])
    return table(["Edges", "Time", "Each", "Peak memory"], rows)


SECTIONS = {"loading": loading, "start-up": start_up, "state checks": state_checks, "separation": separations}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        print(SECTIONS[name](), end="\n\n")
