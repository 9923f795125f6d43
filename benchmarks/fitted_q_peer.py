"""Fitted Q with LightGBM's defaults, as a practitioner would write it. It is told the state, and gives no interval."""

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor


def fitted_q(world, logs, rule=None):
    """The value of `rule` or else of the greedy policy, and that policy."""
    names = list(world.first(1, np.random.default_rng(0)))
    logs = logs.sort_values(["id", "time"], ignore_index=True)
    has_next = logs.id.eq(logs.id.shift(-1))
    is_known = has_next | world.is_over(logs)
    fits, later = {}, pd.Series(0.0, logs.index)

    def q(state, action, t):
        inputs = np.column_stack(np.broadcast_arrays(*(state[name] for name in names), action))
        return fits[t].predict(inputs, num_threads=1)

    def greedy(state, t):
        return np.take(world.actions, np.argmax([q(state, action, t) for action in world.actions], axis=0))

    for t in range(world.horizon, 0, -1):
        rows = logs if world.rows else logs[logs.time == t]
        taught = rows if t == world.horizon else rows[is_known[rows.index]]
        outcomes = (logs.paid + later.shift(-1).where(has_next, 0))[taught.index]
        fits[t] = LGBMRegressor(n_jobs=1, verbose=-1).fit(taught[[*names, "A"]].to_numpy(float), outcomes).booster_
        later[rows.index] = q(rows, (rule or greedy)(rows, t), t)
    return later[rows.index].mean(), greedy
