"""Confounded models whose bounds are worked out without Statewise."""

from itertools import product

import numpy as np
from scipy.optimize import linprog
from scipy.special import expit, ndtri
from scipy.stats import binom


def least_mean(outcomes, chances, strength):
    """By a linear programme."""
    if strength == "any":
        return outcomes.min()
    limits = np.column_stack([chances / strength, chances * strength])
    return linprog(outcomes, A_eq=[np.ones(len(chances))], b_eq=[1], bounds=limits).fun


class Finite:
    """A hidden U bears on which of three actions is taken, and on the next X and Y. The state is X alone."""

    horizon, discount = 3, 0.9
    shown = np.array(list(product(range(2), range(3))))
    """The values of the next X and Y."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        acts, moves, pays = rng.uniform(-1, 1, (3, 4)).round(2)
        self.cost = round(rng.uniform(-0.3, 0.3), 2)

        def line(slopes):
            return f"logistic({slopes[0]} + {slopes[1]} * X[t] + {slopes[2]} * U[t] + {slopes[3]} * A[t])"

        self.script = f"""
            U[t] ~ bernoulli(0.4); latent U
            A[t] ~ binomial(2, logistic({acts[0]} + {acts[1]} * X[t] + {acts[2]} * U[t]))
            X[t+1] ~ bernoulli({line(moves)}); X[1] ~ bernoulli(0.5)
            Y[t+1] ~ binomial(2, {line(pays)})
            action A; reward Y[t+1] * (1 + X[t]) - {self.cost} * A[t]; horizon {self.horizon}; discount {self.discount}
            state S[t] = <X[t]>
        """
        x, u, a = np.indices((2, 2, 3))
        joint = np.where(u, 0.4, 0.6) * binom.pmf(a, 2, expit(acts[0] + acts[1] * x + acts[2] * u))
        moved, paid = (expit(np.tensordot(slopes, [x * 0 + 1, x, u, a], 1))[..., None] for slopes in (moves, pays))
        law = binom.pmf(self.shown[:, 0], 1, moved) * binom.pmf(self.shown[:, 1], 2, paid)
        others = joint.sum(axis=2, keepdims=True) - joint
        self.habit = joint.sum(axis=1)
        self.seen, self.unseen = ((w[..., None] * law).sum(axis=1) / w.sum(axis=1)[..., None] for w in (joint, others))
        self.strength = float(np.exp(np.abs(np.log(self.unseen / self.seen)).max()))

    def worth(self, later, x, strength, sign):
        """Of each action, and last of `null`. The lower bound has sign 1."""
        seen, worst = [], []
        for a in range(3):
            outcomes = self.shown[:, 1] * (1 + x) - self.cost * a + self.discount * later[self.shown[:, 0]]
            seen.append(self.seen[x, a] @ outcomes)
            worst.append(sign * least_mean(sign * outcomes, self.seen[x, a], strength))
        habit = self.habit[x]
        return np.append(habit * seen + (1 - habit) * worst, habit @ seen)

    def bound(self, chances, strength, sign, horizon=horizon):
        """`chances` are by state, for the options of `worth`. None takes the best."""
        values = np.zeros(2)
        for _ in range(horizon):
            worth = np.array([self.worth(values, x, strength, sign) for x in range(2)])
            values = worth.max(axis=1) if chances is None else (worth * chances).sum(axis=1)
        return values.mean()

    def bounds(self, chances, strength, horizon=horizon):
        return tuple(self.bound(np.array(chances), strength, sign, horizon) for sign in (1, -1))


class Continuous:
    """A measured state, and a reward with a spread of its own in each state. Its bounds come from a fine grid."""

    def __init__(self, is_event):
        self.is_event = is_event
        mean = "0.5 * L[t] + A[t] * (logistic(2 * L[t]) - 0.5)"
        reward = f"bernoulli(logistic({mean}))" if is_event else f"normal({mean}, 0.4 + logistic(2 * L[t]))"
        self.script = f"""
            L[t+1] ~ normal(0.6 * L[t] + 0.3 * A[t], 0.7); L[1] ~ normal(0, 1)
            A[t] ~ bernoulli(0.15 + 0.7 * logistic(1.5 * L[t]))
            Y[t] ~ {reward}
            action A; reward Y[t]; horizon 3
            policy g: A[t] ~ if(L[t] > 0, 1, 0)
        """

    def bounds(self, strength):
        return self._bound(strength, 1), self._bound(strength, -1)

    def _bound(self, strength, sign):
        grid, normal = np.linspace(-5, 5, 400), ndtri((np.arange(100) + 0.5) / 100)
        values = np.zeros(len(grid))
        for _ in range(3):
            values = np.array([self._worth(state, grid, values, normal, strength, sign) for state in grid])
        return np.average(values, weights=np.exp(-(grid**2) / 2))

    def _worth(self, state, grid, later, normal, strength, sign):
        action, treated = int(state > 0), 0.15 + 0.7 * expit(1.5 * state)
        mean = 0.5 * state + action * (expit(2 * state) - 0.5)
        rewards, chances = mean + (0.4 + expit(2 * state)) * normal, np.full(len(normal), 1 / len(normal))
        if self.is_event:
            rewards, chances = np.array([0, 1]), np.array([1 - expit(mean), expit(mean)])
        outcomes = np.add.outer(rewards, np.interp(0.6 * state + 0.3 * action + 0.7 * normal, grid, later)).ravel()
        chances, order = np.repeat(chances, len(normal)) / len(normal), np.argsort(sign * outcomes)
        # Each outcome keeps the least chance that it may have, and the rest goes to the worst ones first.
        extra = np.minimum(np.cumsum(chances[order] * (strength - 1 / strength)), 1 - 1 / strength)
        worst = chances @ outcomes / strength + np.diff(extra, prepend=0) @ outcomes[order]
        habit = treated if action else 1 - treated
        return habit * (chances @ outcomes) + (1 - habit) * worst
