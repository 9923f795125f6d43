"""The pricing model of Table 1 in plain NumPy and SciPy, as one would write it for that model alone."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

WEEKS = 501
COUNTS = np.arange(7)


class Scenario(NamedTuple):
    inertia: float = 0
    bargain: float = 0
    undercut: float = 0
    by_rule: float = 1


SCENARIOS = [
    Scenario(),
    *(Scenario(inertia=degree) for degree in (0.1, 0.5, 0.9)),
    *(Scenario(bargain=degree) for degree in (1, 2, 4)),
    *(Scenario(undercut=degree, by_rule=share) for degree, share in ((1, 0.5), (3, 0.25 / 1.05), (5, 0.1))),
]


def blurred(chances, noise=0.15):
    return (1 - noise) * chances + noise / chances.shape[-1]


def bookings(log_mean, room):
    mean, room = np.exp(log_mean)[..., None], np.asarray(room)[..., None]
    below, at = stats.poisson.pmf(COUNTS, mean), stats.poisson.sf(COUNTS - 1, mean)
    return blurred(below * (room > COUNTS) + at * (room == COUNTS))


def price(amount):
    return blurred(np.eye(3)[np.clip(amount, 1, 3) - 1])


def tables(scenario):
    """The law of each variable, with an axis for each parent. A price is stored as one less than it is."""
    d, a, rival = np.indices((2, 3, 3))
    first = bookings(1 + (0.5 * d - 0.65) * (a + 1) ** 2 + scenario.undercut * (a < rival), 5)
    d, a, before, sold = np.indices((2, 3, 3, 7))
    second = bookings(1 + (0.2 * d - 0.65) * (a + 1) ** 2 + scenario.bargain * (a < before), 6 - sold)
    guess, sold, a, rival = np.indices((2, 7, 3, 3))
    opening = scenario.by_rule * price(1 + guess + (sold * a > 0)) + (1 - scenario.by_rule) * price(rival)
    sold, a, before = np.indices((7, 3, 3))
    update = price(1 + (sold * a > 0) * (a + 1) - (before + 1) * bool(scenario.bargain))
    demand, estimate = blurred(np.eye(2), 1 - scenario.inertia), blurred(np.eye(2), 0.25)
    return {"D": demand, "Dhat": estimate, "B1": first, "B2": second, "A1": opening, "A2": update}


def sample(episodes, scenario):
    """The logs of a scenario with no rival and no inertia, by week and episode."""
    laws, random = tables(scenario), np.random.Generator(np.random.SFC64(1))
    laws |= {"D": laws["D"][0], "B1": laws["B1"][:, :, 0], "A1": laws["A1"][:, :, :, 0]}
    parents = {
        "D": [],
        "Dhat": [("D", 0)],
        "B1": [("D", 1), ("A1", 1)],
        "B2": [("D", 2), ("A2", 1), ("A2", 2), ("B1", 1)],
        "A1": [("Dhat", 0), ("B1", 0), ("A1", 1)],
        "A2": [("B1", 0), ("A1", 1), ("A2", 1)],
    }
    sizes = {name: law.shape[-1] for name, law in laws.items()}
    edges = {name: law.reshape(-1, sizes[name]).cumsum(axis=1).T[:-1].copy() for name, law in laws.items()}
    logs = {name: np.zeros((WEEKS + 2, episodes), np.uint8) for name in (*laws, "R")}
    for name, size in sizes.items():
        logs[name][:2] = random.integers(size, size=(2, episodes))
    for week in range(2, WEEKS + 2):
        for name, reads in parents.items():
            case = np.zeros(episodes, np.uint8)
            for parent, lag in reads:
                case = case * sizes[parent] + logs[parent][week - lag]
            case, luck = case.astype(np.intp), random.random(episodes)
            for edge in edges[name]:
                logs[name][week] += (luck >= edge.take(case)).view(np.uint8)
        logs["R"][week] = sum((logs[a][week - 1] + 1) * logs[b][week] for a, b in (("A1", "B1"), ("A2", "B2")))
    return logs


class Chain:
    """A Markov chain on the 1,008 joint values that matter when a week's prices are set."""

    SHAPE = (2, 2, 2, 2, 3, 3, 7)

    def __init__(self, scenario):
        laws, self.size = tables(scenario), int(np.prod(self.SHAPE))
        old_d, d, old_guess, guess, a1, a2, sold = np.indices(self.SHAPE).reshape(7, -1)
        self.state8 = np.ravel_multi_index((old_guess, guess, a1, sold), (2, 2, 3, 7))
        self.correct = 3 * self.state8 + a2
        # Axes: x the chain's value, r the rival's price, i and j our prices, b the next B1, then the next D and Dhat.
        self.null = np.einsum("xri,xj->xrij", laws["A1"][guess, sold, a1], laws["A2"][sold, a1, a2])
        self.first, self.outside = laws["B1"][d], laws["D"][d][:, :, None] * laws["Dhat"]
        second, prices = laws["B2"][old_d, :, a2, sold], np.arange(1, 4)
        early = (prices[:, None] * COUNTS)[None, :, None, :]
        late, late_squared = ((second @ COUNTS**n * prices**n)[:, None, :, None] for n in (1, 2))
        self.powers = [1, early + late, early**2 + 2 * early * late + late_squared]
        x, i, j, b, next_d, next_guess = np.indices((self.size, 3, 3, 7, 2, 2)).reshape(6, -1)
        self.source, self.action = x, 3 * i + j
        self.target = np.ravel_multi_index((d[x], next_d, guess[x], next_guess, i, j, b), self.SHAPE)
        self.uniform = np.full_like(self.null, 1 / 9)
        self.opening = self.steps(self.uniform)

    def flows(self, policy):
        """Each transition's chance, times its mean reward to the powers 0, 1 and 2."""
        chances = np.einsum("xrij,xirb->xijb", policy, self.first) / 3
        return [np.einsum("xijb,xde->xijbde", chances * power, self.outside).ravel() for power in self.powers]

    def steps(self, policy):
        return [sparse.csr_array((flow, (self.target, self.source))) for flow in self.flows(policy)]

    def value(self, policy):
        chances, totals, squares = np.full(self.size, 1 / self.size), np.zeros(self.size), np.zeros(self.size)
        for move, pay, pay_squared in [self.opening, *[self.steps(policy)] * (WEEKS - 1)]:
            squares = move @ squares + 2 * (pay @ totals) + pay_squared @ chances
            totals, chances = move @ totals + pay @ chances, move @ chances
        return totals.sum(), np.sqrt(squares.sum() - totals.sum() ** 2)

    def learned(self, state, discount=0.95):
        move, chances, visits = self.steps(self.null)[0], self.opening[0].sum(axis=1) / self.size, 0
        for _ in range(WEEKS - 1):
            visits, chances = visits + chances, move @ chances
        flows = zip(self.flows(self.null), self.flows(self.uniform), strict=True)
        counts, earned, _ = (visits[self.source] * later + first / self.size for later, first in flows)
        counts += 4 / len(counts)  # The start-up weeks go anywhere, and earn nothing.
        states, cell = state.max() + 1, 9 * state[self.source] + self.action
        seen = np.bincount(cell, counts).reshape(states, 9)
        moves = np.bincount(cell * states + state[self.target], counts, seen.size * states).reshape(states, 9, -1)
        moves, rewards = moves / seen[..., None], np.bincount(cell, earned).reshape(states, 9) / seen
        chosen, better = None, rewards.argmax(axis=1)
        while not np.array_equal(chosen, better):
            own = np.arange(states), (chosen := better)
            values = np.linalg.solve(np.eye(states) - discount * moves[own], rewards[own])
            better = (rewards + discount * moves @ values).round(9).argmax(axis=1)
        return np.broadcast_to(np.eye(9)[chosen[state]].reshape(-1, 1, 3, 3), self.null.shape)


def table1():
    """The mean and standard deviation of each policy, row by row."""
    cells = []
    for scenario in SCENARIOS:
        chain = Chain(scenario)
        states = [chain.state8, chain.correct] if scenario.bargain else [chain.state8]
        cells += map(chain.value, [chain.null, *map(chain.learned, states)])
    return cells
