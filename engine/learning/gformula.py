"""The value of a policy in the tables: the g-formula, with the tables' own shares."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array, grouped
from .choices import Choices
from .decisions import Seen
from .findings import Gap
from .tabular import Cells, Links, Tables, ratio
from .tallies import Kinds

_NEGLIGIBLE: Final = 1e-12
_STRIDE: Final = 256
"""The law of the state is kept at one decision in so many. The backward pass works out the others again."""


@dataclass
class Run:
    """Decisions at which the tables and the policy stay the same."""

    steps: range
    kinds: Kinds
    cells: Cells
    ruled: Array
    """For each cell, the chance that the policy's rules set its actions. 0 if its outcome was never seen."""
    left: Array | None
    """Cells that agree on the state and on the actions left to `null` share a number."""
    chances: Array
    """`ruled`, times the logged chance of the actions left to `null`."""
    missing: Array
    """For each state, the chance that the policy takes none of its cells."""
    visits: Array
    reaches: list[Array]


class Influence(NamedTuple):
    """What one logged transition adds to the value: `level + slope * reward`, for each row of a tally."""

    level: Array
    slope: Array


class Course:
    """A policy followed through the tables, from the first decision to the last."""

    def __init__(self, choices: Choices, tables: Tables) -> None:
        self.choices, self.tables, layout = choices, tables, choices.layout
        self.discount = float(layout.template.model.discount)
        self.earned = 0.0
        """What the policy earns for as long as it stays in cells that the tables have."""
        self.lost = np.zeros(layout.horizon + 2)
        """The chance that it leaves them at each decision."""
        self.runs: list[Run] = []
        reach, self.lost[1] = tables.opening[:-1], tables.opening[-1]
        for first, stop in pairwise([*choices.starts, layout.horizon + 1]):
            run = self._run(range(first, stop), (layout.kind(first), layout.following(first)))
            moves = run.cells.moves[run.kinds[1]].T if run.kinds[1] else None
            for k in run.steps:
                if (k - first) % _STRIDE == 0:
                    run.reaches.append(reach)
                run.visits += reach
                flow = reach[run.cells.state] * run.chances
                self.earned += self.discount ** (k - 1) * float((flow * run.cells.rewards).sum())
                self.lost[k] += (reach * run.missing).sum()
                if moves is not None:
                    reached = moves @ flow
                    reach, self.lost[k + 1] = reached[:-1], reached[-1]
            self.runs.append(run)

    @property
    def unsupported(self) -> float:
        return min(1.0, float(self.lost.sum()))

    def influences(self, unknown: Array) -> tuple[dict[Kinds, Influence], Array, float]:
        """With `unknown[k]` for what an unsupported cell pays from decision k on.

        Also gives the value of each target at the first decision, and the sum of the squared chances with which
        each decision uses cells that were seen only once.
        """
        values, lonely = np.zeros(1), 0.0
        futures = {run.kinds: np.zeros(len(run.cells.links[run.kinds[1]].cell)) for run in self.runs}
        flows = {kind: np.zeros(len(cells.state)) for kind, cells in self.tables.cells.items()}
        leanings = {kind: np.zeros(len(cells.state)) for kind, cells in self.tables.cells.items()}
        for run in reversed(self.runs):
            (kind, following), cells = run.kinds, run.cells
            links, once = cells.links[following], np.flatnonzero(cells.paid <= 1)
            for k, reach in self._backwards(run):
                flow, worth = self.discount ** (k - 1) * reach[cells.state] * run.chances, cells.rewards
                flows[kind] += flow
                lonely += float((flow[once] ** 2).sum())
                if following:
                    futures[run.kinds] += np.append(flow, 0)[links.cell] * (self.discount * values)[links.target]
                    worth = worth + self.discount * (cells.moves[following] @ values)
                gains = worth - unknown[k]
                values = np.append(np.bincount(cells.state, run.chances * gains, cells.size), 0) + unknown[k]
                if run.left is not None:
                    lead = np.bincount(run.left, run.ruled * gains)[run.left] + unknown[k] - values[cells.state]
                    leanings[kind] += self.discount ** (k - 1) * reach[cells.state] * lead
        influences = {}
        for (kind, following), future in futures.items():
            cells = self.tables.cells[kind]
            influences[kind, following] = _influence(cells, cells.links[following], future, flows[kind], leanings[kind])
        return influences, values, lonely

    def gaps(self, limit: int) -> list[Gap]:
        """The likeliest cells without support, each summed over the decisions at which it is reached."""
        found: dict[object, Gap] = {}
        for run in self.runs if self.unsupported else ():
            for gap in self._gaps(run, limit):
                key = run.kinds[0], *gap.state.items(), *gap.action.items()
                found[key] = found[key]._replace(chance=found[key].chance + gap.chance) if key in found else gap
        return sorted(found.values(), key=lambda gap: -gap.chance)[:limit]

    def _run(self, steps: range, kinds: Kinds) -> Run:
        cells, k = self.tables.cells[kinds[0]], steps.start
        ruled = self.choices.chances(k, cells.states, cells.size, cells.state, cells.actions) * (cells.paid > 0)
        chances, left = ruled, None
        if columns := [taken for rule, taken in zip(self.choices.rules(k), cells.actions, strict=True) if rule is None]:
            left = grouped([cells.state, *columns], len(ruled)).ids
            chances = ruled * _logged_share(cells, left)
        missing = 1.0 - np.bincount(cells.state, chances, cells.size)
        missing[missing < _NEGLIGIBLE] = 0
        return Run(steps, kinds, cells, ruled, left, chances, missing, np.zeros(cells.size), [])

    def _backwards(self, run: Run) -> Iterator[tuple[int, Array]]:
        moves = run.cells.moves[run.kinds[1]].T if run.kinds[1] and len(run.steps) > 1 else None
        for number, reach in reversed(list(enumerate(run.reaches))):
            steps, reaches = run.steps[number * _STRIDE : (number + 1) * _STRIDE], [reach]
            while moves is not None and len(reaches) < len(steps):
                reaches.append((moves @ (reaches[-1][run.cells.state] * run.chances))[:-1])
            yield from zip(reversed(steps), reversed(reaches), strict=True)

    def _gaps(self, run: Run, limit: int) -> Iterator[Gap]:
        (kind, following), cells, k = run.kinds, run.cells, run.steps.start
        choices, flow = self.choices, run.visits[cells.state] * run.chances
        for state in _largest(run.visits * run.missing, limit):
            own = np.flatnonzero(cells.state == state)
            held = [column[[state]] for column in cells.states]
            shown = [choices.named(kind.actions, cells.actions, cell).items() for cell in own[cells.paid[own] > 0]]
            chance = float(run.visits[state] * run.missing[state])
            wanted = [(p, a) for p, a in choices.options(k, held) if not any(a.items() <= cell for cell in shown)]
            for share, action in wanted or [(1.0, {})]:
                share /= sum(p for p, _ in wanted) or 1
                yield Gap(chance * share, k, choices.named(kind.members, held, 0), action)
        if following:
            stranded = flow * (cells.moves[following] @ np.append(np.zeros(self.tables.cells[following].size), 1))
            for cell in _largest(stranded, limit):
                state_of_cell = choices.named(kind.members, cells.states, cells.state[cell])
                yield Gap(float(stranded[cell]), k, state_of_cell, choices.named(kind.actions, cells.actions, cell))


def _logged_share(cells: Cells, left: Array) -> Array:
    return np.asarray(np.bincount(left, cells.weights)[left] / np.bincount(cells.state, cells.weights)[cells.state])


def _largest(chances: Array, limit: int) -> list[int]:
    return [int(n) for n in np.argsort(-chances, kind="stable")[:limit] if chances[n] > 0]


def _influence(cells: Cells, links: Links, future: Array, flow: Array, leaning: Array) -> Influence:
    """Each share in the tables is a mean, and a row moves it by its own distance from that mean."""
    weights, seen = links.tally.weights, links.seen

    def of_cell(values: Array) -> Array:
        return np.asarray(np.append(values, 0)[links.cell])

    def per_row(paid: Array) -> Array:
        # A row lies closer to a mean that it is part of than to the truth, by the factor that this undoes.
        return of_cell(ratio(np.sqrt(ratio(paid, np.maximum(paid - 1, 0))), paid)) * (seen >= Seen.REWARD)

    goes_on = (seen == Seen.REWARD) | (seen == Seen.NEXT)
    usual = ratio(*(np.bincount(links.peers, weights * links.boost * v) for v in (future, 1)))[links.peers] * goes_on
    future = usual + links.boost * (future - usual)
    future -= of_cell(ratio(np.bincount(links.cell + 1, weights * future, len(flow) + 1)[1:], links.paid))
    slope = of_cell(flow) * per_row(cells.paid)
    acted = np.bincount(cells.state, cells.weights)[cells.state]
    level = future * per_row(links.paid) - slope * of_cell(cells.rewards) + of_cell(leaning / acted)
    return Influence(level, slope)
