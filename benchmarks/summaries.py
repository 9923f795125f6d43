"""A policy on a discovered summary, against policies on windows of lags, where sales follow a reference price.

The shop is simulated here, outside Statewise, and every policy is valued by running it in that shop.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from statewise import Session
from timing import table

WEEKS = 40
SHOPS = 1_000
PRICES = np.array([6.0, 8.0, 10.0, 12.0])
COST = 4
FADE = 0.1
SEEDS = (11, 12, 13)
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
    found, states = session.run(f"{SETUP}; discover after sales; find sufficient state")
    session.run("learn h")
    summary = true_value(deployed(session.policy("h")))

    windows = {}
    for lags in WINDOWS:
        session = Session()
        session.load(logs, all=True)
        session.run(f"{SETUP}; {window_of(lags)}; learn w")
        windows[lags] = true_value(deployed(session.policy("w")))
    definitions = ", ".join(f"`{text.partition(' = ')[2]}`" for text in found.summaries) or "Nothing"
    return [seed, definitions, len(states.states[0]), *(f"{value:,.0f}" for value in (summary, *windows.values()))]


def reference_price():
    """Sales follow a reference price that fades by a tenth a week, in 1,000 shops over 40 weeks. `discover` has no
    hint of it. Each window is told its graph, and the reference that shops start from. Values are the mean profits of
    the deployed policies in 4,000 new shops, with the same random numbers.
    """
    header = ["Seed", "Found", "Members of the state", "Its policy", *(f"Window of {lags}" for lags in WINDOWS)]
    return table(header, list(map(trial, SEEDS)))


SECTIONS = {"a reference price": reference_price}
