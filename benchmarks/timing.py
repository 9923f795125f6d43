"""What the benchmarks share: a timer and a Markdown table."""

import statistics
import time


def seconds(job, repeats=5, prepare=lambda: None):
    """The median time of `job(prepare())`, and its last result. Preparing is not timed."""
    times = []
    for _ in range(repeats):
        argument = prepare()
        start = time.perf_counter()
        result = job(argument)
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def duration(time):
    return f"{time:.2f} s" if time >= 1 else f"{1000 * time:.3g} ms"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
