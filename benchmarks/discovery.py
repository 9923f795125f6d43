"""The accuracy and speed of `discover`. The comparison with PCMCI needs `uv run --with tigramite,joblib`."""

import sys
from importlib.util import find_spec
from time import process_time

import numpy as np
import pandas as pd
import statewise
from scipy.stats import false_discovery_control
from timing import duration, seconds, table

DEPTH = 3
LINKS = {
    "Lines": [lambda x: x],
    "Bends and jumps": [lambda x: 2 * np.clip(x, -0.5, 1), lambda x: 2 * np.cos(x) - 1, lambda x: np.sign(x - 0.5)],
}


def process(seed, width, links, episodes, steps, are_some_flags=False):
    """Each variable keeps some of its last value, and has two more parents. Also, the edges as (cause, lag, effect)."""
    rng, names = np.random.default_rng(seed), [*(f"v{n}" for n in range(width)), "A", "Y"]
    flags = {width, *(range(0, width, 3) if are_some_flags else ())}
    parents = [{(n, 1): (lambda x: x, 0.3)} for n in range(width + 2)]
    for n, own in enumerate(parents):
        while len(own) < 3:
            cause = int(rng.integers(width)), int(rng.integers(n < width, DEPTH + 1))
            own.setdefault(cause, (links[rng.integers(len(links))], rng.choice([-1, 1]) * rng.uniform(0.15, 0.3)))
    parents[-1][width, 0] = lambda x: x, 0.3
    cells = rng.normal(size=(steps + 20, width + 2, episodes))
    for t in range(DEPTH, len(cells)):
        for n, own in enumerate(parents):
            cells[t, n] += sum(size * link(cells[t - lag, cause]) for (cause, lag), (link, size) in own.items())
            cells[t, n] = np.sign(cells[t, n]) if n in flags else cells[t, n]
    frame = pd.DataFrame(cells[20:].transpose(2, 0, 1).reshape(-1, width + 2), columns=names)
    edges = {(names[cause], lag, names[n]) for n, own in enumerate(parents) for cause, lag in own}
    return frame.assign(id=frame.index // steps, time=frame.index % steps), edges


def ours(frame, depth=f"depth {DEPTH}"):
    session = statewise.Session()
    session.load(frame, all=True)
    result = session.run(f"reward Y[t]; stationary; start running; discover after Y {depth}")[-1]
    return {(cause, lag, effect) for cause, arrow, effect, lag in result.edges if arrow == "->"}


def pcmci(frame):
    """Told the same order, with its p-values adjusted to a false discovery rate of 5%."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    names = list(frame.columns[:-2])
    width = len(names)
    lagged = [(cause, lag, effect) for cause, effect in np.ndindex(width, width) for lag in range(1, DEPTH + 1)]
    at_once = [(cause, 0, effect) for effect in (width - 2, width - 1) for cause in range(effect)]
    allowed = {effect: {} for effect in range(width)}
    for cause, lag, effect in lagged + at_once:
        allowed[effect][cause, -lag] = "-?>"
    for cause, _, effect in at_once:
        allowed[cause][effect, 0] = "<?-"
    episodes = frame[names].to_numpy().reshape(frame.id.nunique(), -1, width)
    search = PCMCI(DataFrame(episodes, analysis_mode="multiple"), ParCorr())
    ps = search.run_pcmci(link_assumptions=allowed, tau_max=DEPTH, pc_alpha=0.05)["p_matrix"]
    adjusted = false_discovery_control([ps[cause, effect, lag] for cause, lag, effect in lagged + at_once])
    return {(names[c], lag, names[e]) for (c, lag, e), p in zip(lagged + at_once, adjusted, strict=True) if p < 0.05}


def scored(method, frame, true):
    time, found = seconds(lambda _: method(frame), 1, clock=process_time)
    return 2 * len(found & true) / (len(found) + len(true)), len(found - true) / len(found), time


def accuracy():
    """Directed edges of 10 random processes of each kind, with 12 variables, 100 episodes of 20 steps and lags up to 3.
    The peer is tigramite's PCMCI with partial correlation. Times are medians of CPU time, and ours include loading.
    """
    rows = []
    for name, links in LINKS.items():
        for are_some_flags in (False, True):
            worlds = [process(seed, 10, links, 100, 20, are_some_flags) for seed in range(10)]
            own = np.array([scored(ours, *world) for world in worlds])
            time = np.median(own[:, 2])
            row = [name + ", with flags" * are_some_flags, f"{own[:, 0].mean():.2f}", f"{own[:, 1].mean():.1%}"]
            beside = ["", ""]
            if find_spec("tigramite"):
                theirs = np.array([scored(pcmci, *world) for world in worlds])
                beside = [f"{theirs[:, 0].mean():.2f}", f"{np.median(theirs[:, 2]) / time:.0f}"]
            rows.append([*row, duration(time), *beside])
    return table(["Process", "F1", "False edges", "Time", "PCMCI's F1", "Times faster"], rows)


def width():
    """One process with bends and jumps, on 1,500 episodes of 8 steps, at the default depth, in CPU time."""
    rows = []
    for columns in (10, 40, 150):
        world = process(0, columns, LINKS["Bends and jumps"], 1500, 8)
        f1, false, time = scored(lambda frame: ours(frame, depth=""), *world)
        rows.append([columns, f"{f1:.2f}", f"{false:.1%}", duration(time)])
    return table(["Columns", "F1", "False edges", "Time"], rows)


SECTIONS = {"edges beside PCMCI": accuracy, "wide logs": width}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        print(SECTIONS[name](), end="\n\n")
