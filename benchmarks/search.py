"""Finding states and separators."""

import random
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from itertools import product
from operator import methodcaller
from statistics import geometric_mean
from time import process_time

import cifly_peer
from checks import loaded
from timing import duration, seconds, table
from workloads import deep_graph, template

SEEDS = range(1000, 1005)
STATE_SEEDS = range(1000, 1010)


def states():
    """`find state limit 1` for every horizon, beside ciflypy checking one given state at T = 2,000. The geometric mean
    over ten random templates, in CPU time. Where none exists, our time includes the proof and finding which latents
    to measure.
    """
    theirs, ours, answers = defaultdict(list), defaultdict(list), defaultdict(Counter)
    for width, seed in product((20, 50, 200), STATE_SEEDS):
        model = template(width, seed)
        check = cifly_peer.state_checker(model, 2000)
        theirs[width].append(seconds(lambda _, check=check: check(), 3, clock=process_time)[0])
        del check  # Its graph would slow our garbage collection.
        for hidden in (0, 0.1, 0.2, 0.3, 0.4):
            latents = random.Random(seed).sample(model.covariates[1:], round(hidden * width))
            script = replace(model, latents=latents, state=[]).script()
            job, prepare = methodcaller("run", "find state limit 1"), partial(loaded, script)
            time, (result,) = seconds(job, 1, prepare, clock=process_time)
            ours[width, hidden].append(time)
            answers[width, hidden]["found" if result.states else "none" if result.impossible else "unknown"] += 1
    rows = []
    for (width, hidden), times in ours.items():
        check, search = geometric_mean(theirs[width]), geometric_mean(times)
        counts = ", ".join(f"{count} {answer}" for answer, count in sorted(answers[width, hidden].items()))
        row = duration(check), duration(search), f"{check / search:.1f}", duration(max(times)), counts
        rows.append([width, f"{hidden:.0%}", *row])
    header = [
        "Variables a step",
        "Latent",
        "ciflypy checks one",
        "We find one",
        "Ratio",
        "Our slowest",
        "Answers",
    ]
    return table(header, rows)


def threats():
    """`find threats S` for every horizon, with each threat's path, surviving state and trace in the logs, beside
    ciflypy checking the two-step state once at T = 2,000. The geometric mean over five random templates, in CPU time.
    """
    rows = []
    for width, is_minimal, depth in ((6, False, 1), *product([20], (False, True), (1, 2))):
        ours, theirs, tried, found = [], [], [], []
        for seed in SEEDS:
            model = template(width, seed)
            check = cifly_peer.state_checker(model, 2000)
            theirs.append(seconds(lambda _, check=check: check(), 3, clock=process_time)[0])
            script = model.script()
            if is_minimal:
                script += "\n" + loaded(script).run("find sharp state limit 1")[0].statements[0]
            job, prepare = methodcaller("run", f"find threats S depth {depth} limit 10000"), partial(loaded, script)
            time, (result,) = seconds(job, 1, prepare, clock=process_time)
            assert not result.more and all(threat.outlook != "unknown" for threat in result.threats)
            ours.append(time)
            tried.append(result.tried)
            found.append(result.count)
        check, search = geometric_mean(theirs), geometric_mean(ours)
        counts = (round(geometric_mean(each)) for each in (tried, found))
        state = "Minimal" if is_minimal else "Two steps of all"
        rows.append([width, state, depth, *counts, duration(check), duration(search), f"{search / check:.1f}"])
    header = [
        "Variables a step",
        "State",
        "Depth",
        "Edges tried",
        "Threats",
        "One ciflypy check",
        "Ours",
        "In such checks",
    ]
    return table(header, rows)


def separators(size=100_000):
    """`find separator ... limit 1` for eight random pairs in a static graph of 100,000 vertices, once indexed."""
    graph, rng = deep_graph(size, 0), random.Random(0)
    session, peer = loaded(graph.script()), cifly_peer.graph(graph.directed, graph.bidirected)
    indexing, _ = seconds(lambda _: session.run(f"find separator v1, v{size - 1} limit 1"), 1)
    ours, theirs = [], []
    for x, y in (rng.sample(range(size), 2) for _ in range(8)):
        our_time, (result,) = seconds(lambda _, x=x, y=y: session.run(f"find separator v{x}, v{y} limit 1"), 3)
        their_time, found = seconds(lambda _, x=x, y=y: cifly_peer.minimal_separator(peer, x, y), 3)
        assert [{f"v{vertex}" for vertex in found}] == list(map(set, result.sets))
        ours.append(our_time)
        theirs.append(their_time)
    ours, theirs = geometric_mean(ours), geometric_mean(theirs)
    row = [duration(theirs), duration(ours), f"{theirs / ours:.1f}", duration(indexing)]
    return table(["ciflypy", "Ours", "Ratio", "Our first query, which indexes"], [row])


SECTIONS = {"finding states": states, "finding threats": threats, "a minimal separator": separators}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        print(SECTIONS[name](), end="\n\n")
