"""What the benchmarks share: a timer and a Markdown table."""

import statistics
import time


def seconds(job, repeats=5, prepare=lambda: None, clock=time.perf_counter):
    """The median time of `job(prepare())`, and its last result. Preparing is not timed."""
    times = []
    for _ in range(repeats):
        argument = prepare()
        start = clock()
        result = job(argument)
        times.append(clock() - start)
    return statistics.median(times), result


def in_turns(*jobs, repeats=15):
    """Like `seconds` for each job. They take turns, so that a slow spell of the machine falls on all alike."""
    rounds = [[seconds(job, 1) for job in jobs] for _ in range(repeats)]
    return [(statistics.median(time for time, _ in runs), runs[-1][1]) for runs in zip(*rounds, strict=True)]


def duration(time):
    return f"{time:.2f} s" if time >= 1 else f"{1000 * time:.3g} ms"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
