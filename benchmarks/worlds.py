"""Processes that do not suit our regressions, simulated in NumPy so that their true values owe nothing to Statewise.

Each `script` is the true graph, with a policy g that `rule` repeats. A state is a dict of arrays.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax


def either(chance):
    return np.column_stack([1 - chance, chance])


class World:
    """`move` gives the row's other columns, the reward and the next state."""

    actions = (0, 1)
    rows = None
    """Logged steps, where they outnumber the horizon. The process has then been running."""

    def is_over(self, columns):
        return False

    def drop_out(self, state):
        return 0

    def play(self, size, seed, rule=None):
        """The logs, or under a rule each episode's running total at each step, with its first state."""
        rng, actions = np.random.default_rng(seed), np.array(self.actions)
        state, is_there, frames, rewards = self.first(size, rng), np.ones(size, bool), [], []
        for t in range(-30 if self.rows else 1, 1 + (self.rows if self.rows and not rule else self.horizon)):
            action = actions[(np.log(self.habit(state)) + rng.gumbel(size=(size, len(actions)))).argmax(axis=1)]
            if rule and t > 0:
                action = np.broadcast_to(rule(state, t), size)
            columns, reward, following = self.move(state, action, rng)
            if t == 1:
                first = state
            if t > 0:
                rewards.append(reward * is_there)
                if not rule:
                    row = {"id": np.arange(size), "time": t, **state, "A": action, **columns, "paid": reward}
                    frames.append(pd.DataFrame(row)[is_there])
                    is_there &= rng.random(size) >= self.drop_out(state)
                is_there &= np.logical_not(self.is_over(columns))
            state = following
        return (np.cumsum(rewards, axis=0), first) if rule else pd.concat(frames, ignore_index=True)

    def logs(self, seed):
        return self.play(self.episodes, seed)

    def value(self, rule=None, size=400_000):
        return self.play(size, 2**31, rule or self.rule)[0][-1].mean()


class Warehouse(World):
    """Kinks: orders fill a shelf, and sales stop when it is empty."""

    episodes, horizon, actions = 1500, 8, (0, 6, 12)
    script = """shelf[t], size -> A[t], sold[t]; A[t] -> sold[t]; shelf[t], A[t], sold[t] -> shelf[t+1]
        action A; reward 3 * sold[t] - A[t] - 0.2 * shelf[t]; policy g: A[t] ~ if(shelf[t] < 6, 12, 0)"""

    def first(self, size, rng):
        return {"shelf": rng.integers(0, 20, size), "size": rng.uniform(3, 10, size)}

    def habit(self, state):
        return 0.08 + 0.76 * softmax(np.outer(state["size"] - state["shelf"], [-0.2, 0, 0.2]), axis=1)

    def move(self, state, action, rng):
        sold = np.minimum(state["shelf"] + action, rng.poisson(state["size"]))
        shelf = np.minimum(state["shelf"] + action - sold, 30)
        return {"sold": sold}, 3 * sold - action - 0.2 * state["shelf"], {**state, "shelf": shelf}

    def rule(self, state, t):
        return np.where(state["shelf"] < 6, 12, 0)


class Seats(World):
    """Capacity that runs out, under a fare that the logs seldom keep to for long."""

    episodes, horizon, actions = 2500, 10, (60, 90, 140)
    script = """left[t], route -> A[t], sold[t]; A[t] -> sold[t]; left[t], sold[t] -> left[t+1]
        action A; reward A[t] * sold[t]; policy g: A[t] ~ 140"""

    def first(self, size, rng):
        return {"left": rng.integers(20, 90, size), "route": rng.normal(0, 0.6, size)}

    def habit(self, state):
        return 0.07 + 0.79 * softmax(np.outer(state["route"] - state["left"] / 60, [-0.7, 0, 0.7]), axis=1)

    def move(self, state, action, rng):
        sold = np.minimum(state["left"], rng.poisson(7 * np.exp(state["route"]) * (action / 90) ** -1.5))
        return {"sold": sold}, action * sold, {**state, "left": state["left"] - sold}

    def rule(self, state, t):
        return 140


class Triage(World):
    """Treatment and outcome both jump where two measurements pass their limits."""

    episodes, horizon = 2000, 2
    script = """fever[t], pulse[t] -> A[t], Y[t], fever[t+1], pulse[t+1]; A[t] -> Y[t], fever[t+1]
        action A; reward Y[t]; policy g: A[t] ~ 1"""

    def first(self, size, rng):
        return {"fever": rng.normal(size=size), "pulse": rng.normal(size=size)}

    def habit(self, state):
        return either(np.where((state["fever"] > 0) & (state["pulse"] > -0.3), 0.85, 0.2))

    def move(self, state, action, rng):
        is_severe = (state["fever"] > 0) & (state["pulse"] > -0.3)
        score = rng.normal(action * (is_severe - 0.3) - 3 * is_severe)
        fever = rng.normal(0.6 * state["fever"] - 0.4 * action, 0.8)
        return {"Y": score}, score, {"fever": fever, "pulse": rng.normal(0.5 * state["pulse"] + 0.3 * state["fever"])}

    def rule(self, state, t):
        return 1


class Stroke(World):
    """A rare event, a sticky treatment, and drop-out of the frail."""

    episodes, horizon = 1200, 6
    script = """age -> pressure[t], A[t], Y[t]; pressure[t], A[t-1] -> A[t]; pressure[t], A[t] -> Y[t], pressure[t+1]
        action A; reward Y[t]; terminal Y[t] == 1; censored at end; start fresh; policy g: A[t] ~ 1"""

    def first(self, size, rng):
        return {"age": rng.integers(45, 90, size), "pressure": rng.normal(140, 15, size), "A[t-1]": np.zeros(size)}

    def habit(self, state):
        return either(expit(-1 + 2.5 * state["A[t-1]"] + (state["pressure"] - 140) / 15))

    def move(self, state, action, rng):
        odds = -5.3 + np.maximum(state["pressure"] - 140, 0) / 14 + (state["age"] - 65) / 25 - 0.3 * action
        event = (rng.random(len(action)) < expit(odds)) * 1
        pressure = rng.normal(0.8 * state["pressure"] + 28 - 3 * action, 8)
        return {"Y": event}, event, {**state, "pressure": pressure, "A[t-1]": action}

    def is_over(self, columns):
        return columns["Y"] == 1

    def drop_out(self, state):
        return expit(-3 + (state["pressure"] - 140) / 20)

    def rule(self, state, t):
        return 1


class Spending(World):
    """One offer, and takings that are mostly 0 and sometimes huge."""

    episodes, horizon = 3000, 1
    script = """income, visits, tenure -> A, Y; A -> Y; action A; reward Y - 2 * A; policy g: A ~ visits < 4"""

    def first(self, size, rng):
        return {"income": rng.lognormal(0, 0.8, size), "visits": rng.poisson(4, size), "tenure": rng.random(size)}

    def habit(self, state):
        return either(0.1 + 0.8 * expit(np.log(state["income"]) - 2 * state["tenure"]))

    def move(self, state, action, rng):
        buys = rng.random(len(action)) < expit(-2 + 0.2 * state["visits"] + action * (state["tenure"] < 0.4))
        spent = buys * rng.lognormal(2.5 + 0.7 * np.log(state["income"]), 0.9)
        return {"Y": spent}, spent - 2 * action, state

    def rule(self, state, t):
        return (state["visits"] < 4) * 1


class Boilers(World):
    """Twelve long series, cut from a running process with a cost that is flat near its target."""

    episodes, horizon, rows, actions = 12, 20, 200, (0, 1, 2)
    script = """heat[t], weather[t] -> A[t], heat[t+1]; A[t] -> heat[t+1]; weather[t] -> weather[t+1]
        heat[t], A[t] -> cost[t]; action A; reward -cost[t]; stationary; start running; horizon 20
        policy g: A[t] ~ if(heat[t] < 0, 2, if(heat[t] < 1, 1, 0))"""

    def first(self, size, rng):
        return {"heat": rng.normal(size=size), "weather": rng.normal(size=size)}

    def habit(self, state):
        return softmax(np.outer(-state["heat"] - state["weather"], [-0.4, 0, 0.4]), axis=1)

    def move(self, state, action, rng):
        cost = rng.normal(2 * np.maximum(np.abs(state["heat"]) - 0.7, 0) + 0.3 * action, 0.5)
        heat = rng.normal(0.75 * state["heat"] + 0.3 * state["weather"] + 0.6 * (action - 1), 0.4)
        return {"cost": cost}, -cost, {"heat": heat, "weather": rng.normal(0.8 * state["weather"], 0.6)}

    def rule(self, state, t):
        return np.select([state["heat"] < 0, state["heat"] < 1], [2, 1], 0)


class Pilot(World):
    """Eighty episodes, and an outcome that waves."""

    episodes, horizon = 80, 3
    script = """L[t] -> A[t], Y[t], L[t+1]; A[t] -> Y[t], L[t+1]; action A; reward Y[t]; policy g: A[t] ~ L[t] < 0.5"""

    def first(self, size, rng):
        return {"L": rng.normal(size=size)}

    def habit(self, state):
        return either(expit(state["L"]))

    def move(self, state, action, rng):
        score = rng.normal(np.sin(2 * state["L"]) + action * (0.5 - state["L"]), 0.7)
        return {"Y": score}, score, {"L": rng.normal(0.5 * state["L"] + 0.4 * action, 0.8)}

    def rule(self, state, t):
        return (state["L"] < 0.5) * 1


WORLDS = {world.__name__: world() for world in (Warehouse, Seats, Triage, Stroke, Spending, Boilers, Pilot)}
