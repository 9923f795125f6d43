"""A policy on a discovered summary, against policies on windows of lags, where sales follow a reference price.

The shop is simulated here, outside Statewise, and every policy is valued by running it in that shop.

    python benchmarks/summaries.py FIRST_SEED LAST_SEED
"""

import sys
import time
from itertools import pairwise

import numpy as np
import pandas as pd
from statewise import Session

WEEKS = 40
SHOPS = 1_000
PRICES = np.array([6.0, 8.0, 10.0, 12.0])
COST = 4
FADE = 0.1
WINDOWS = (2, 4, 8, 14)
SETUP = "action price; reward sales[t] * (price[t] - 4); stationary; start fresh"


def shop(choose, shops, seed):
    """Customers compare the price with one that they remember, and a loss weighs more than a gain."""
    rng = np.random.default_rng(seed)
    reference = np.full(shops, 9.0)
    weeks = {"season": [], "price": [], "sales": []}
    for week in range(1, WEEKS + 1):
        weeks["season"].append(season := rng.normal(0, 1, shops))
        weeks["price"].append(price := choose(weeks, week, rng))
        gap = reference - price
        mean = 30 - 1.2 * price + np.where(gap > 0, 5, 5.5) * gap + 3 * season
        weeks["sales"].append(mean + rng.normal(0, 3, shops))
        reference += FADE * (price - reference)
    return {name: np.array(cells) for name, cells in weeks.items()}


def managers(weeks, week, rng):
    """They often keep last week's price, and otherwise lean to a high one in season."""
    season = weeks["season"][-1]
    fresh = PRICES[np.clip(rng.uniform(0, 4, len(season)) + 0.5 * season, 0, 3).astype(int)]
    return fresh if week == 1 else np.where(rng.random(len(season)) < 0.5, weeks["price"][-1], fresh)


def true_value(choose):
    weeks = shop(choose, 4_000, seed=10**6)
    return float((weeks["sales"] * (weeks["price"] - COST)).sum(axis=0).mean())


def deployed(policy):
    """It is shown only raw columns."""

    def choose(weeks, week, rng):
        frame = {f"{name}[{k}]": cells for name, own in weeks.items() for k, cells in enumerate(own, 1)}
        chosen = np.asarray(policy(pd.DataFrame(frame), t=week), float)
        return np.where(np.isnan(chosen), managers(weeks, week, rng), chosen)

    return choose


def window_of(lags):
    """A graph in which so many last prices matter. It is told the reference that each shop starts from."""
    names = ["price", *(f"price_{lag}" for lag in range(1, lags + 1))]
    lines = [f"define {older}[t] = if(t > 1, {newer}[t-1], 9)" for newer, older in pairwise(names)]
    causes = ", ".join(f"{name}[t]" for name in names)
    return "; ".join([*lines, f"{causes}, season[t] -> sales[t]", "season[t], price_1[t] -> price[t]"])


def trial(seed):
    columns = {name: cells.T.ravel() for name, cells in shop(managers, SHOPS, seed).items()}
    logs = pd.DataFrame({"id": np.repeat(range(SHOPS), WEEKS), "t": np.tile(range(WEEKS), SHOPS), **columns})
    session = Session()
    session.load(logs, all=True)
    started = time.process_time()
    found, states = session.run(f"{SETUP}; discover after sales; find sufficient state")
    seconds = time.process_time() - started
    session.run("learn h")
    summary = true_value(deployed(session.policy("h")))

    windows = {}
    for lags in WINDOWS:
        session = Session()
        session.load(logs, all=True)
        session.run(f"{SETUP}; {window_of(lags)}; learn w")
        windows[lags] = true_value(deployed(session.policy("w")))
    print(f"seed {seed}: {'; '.join(found.summaries) or 'no summary'}, in {seconds:.1f} s")
    print(f"  state <{', '.join(states.states[0])}> earns {summary:.0f}")
    print("  windows: " + ", ".join(f"{value:.0f} with {lags}" for lags, value in windows.items()))


if __name__ == "__main__":
    print(f"the managers earn {true_value(managers):.0f}")
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        trial(seed)
