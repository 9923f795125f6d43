"""How often the interval of `confounding 2` covers both bounds, and what the bounds cost."""

import sys
import time
from pathlib import Path
from statistics import mean

import statewise
from timing import table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from confounded import Continuous, Finite

RUNS = 100


def cases():
    finite = Finite(1)
    script = f"{finite.script}\npolicy g: A[t] ~ 2 * X[t]"
    yield "Discrete", script, finite.bounds([[1, 0, 0, 0], [0, 0, 1, 0]], 2)
    for name, is_event in (("Continuous", False), ("Continuous, with a binary reward", True)):
        yield name, Continuous(is_event).script, Continuous(is_event).bounds(2)


def timed(session, query):
    start = time.process_time()
    result = session.run(query)[-1]
    return result, time.process_time() - start


def coverage():
    """The models of `tests/confounded.py` are simulated for 1,000 episodes with seeds 0 to 99. Their true bounds come
    from a linear programme or a fine grid. The cost is in CPU time, over that of `estimate g anyway` on the same logs.
    """
    rows = []
    for name, script, (low, high) in cases():
        session, results, costs = statewise.Session(), [], []
        session.run(f"{script}\nstate S[t] = <{'X' if name == 'Discrete' else 'L'}[t]>")
        for seed in range(RUNS):
            session.run(f"simulate 1000 episodes seed {seed}")
            _, plain = timed(session, "estimate g using S anyway")
            result, bounded = timed(session, "estimate g using S confounding 2")
            results.append(result)
            costs.append(bounded / plain)
        found = " to ".join(f"{mean(result.bounds[side] for result in results):.3f}" for side in (0, 1))
        share = sum(result.interval[0] <= low and high <= result.interval[1] for result in results) / RUNS
        cost = sorted(costs)[RUNS // 2]
        rows.append([name, results[0].method, f"{low:.3f} to {high:.3f}", found, f"{share:.0%}", f"{cost:.1f}"])
    return table(["Logs", "Method", "True bounds", "Mean estimate", "Coverage", "Cost"], rows)


SECTIONS = {"coverage and cost of bounds": coverage}
