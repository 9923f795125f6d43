"""How often the interval of `confounding 2` covers both bounds, and what the bounds cost."""

import sys
import time
from pathlib import Path
from statistics import mean, median

import statewise
from timing import table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import studies
from confounded import Continuous

RUNS = 100
CASES = {
    "Discrete": (studies.DISCRETE, 1000),
    "Discrete, few episodes": (studies.DISCRETE, 150),
    "Discrete, 40 pooled steps": (studies.POOLED, 100),
    "Continuous": (Continuous(is_event=False), 1000),
    "Continuous, with a binary reward": (Continuous(is_event=True), 1000),
}


def timed(session, query):
    start = time.process_time()
    result = session.run(query)[-1]
    return result, time.process_time() - start


def coverage():
    """Each model is simulated with seeds 0 to 99, and `estimate g confounding 2` is run on each set of logs. The true
    bounds are exact for finite models, and otherwise come from a fine grid in `tests/confounded.py`. The cost is the
    median CPU time over that of `estimate g` on the same logs.
    """
    rows = []
    for name, (model, episodes) in CASES.items():
        session, results, costs = statewise.Session(), [], []
        if isinstance(model, Continuous):
            session.run(model.script)
            low, high = model.bounds(2)
        else:
            low, high = session.run(f"{model}\nestimate g exactly confounding 2")[-1].bounds
        for seed in range(RUNS):
            session.run(f"simulate {episodes} episodes seed {seed}")
            _, plain = timed(session, "estimate g")
            result, bounded = timed(session, "estimate g confounding 2")
            results.append(result)
            costs.append(bounded / plain)
        found = " to ".join(f"{mean(result.bounds[side] for result in results):.3f}" for side in (0, 1))
        share = sum(result.interval[0] <= low and high <= result.interval[1] for result in results) / RUNS
        figures = f"{low:.3f} to {high:.3f}", found, f"{share:.0%}", f"{median(costs):.1f}"
        rows.append([name, f"{episodes:,}", results[0].method, *figures])
    return table(["Logs", "Episodes", "Method", "True bounds", "Mean estimate", "Coverage", "Cost"], rows)


SECTIONS = {"coverage and cost": coverage}
