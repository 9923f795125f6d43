"""A decision problem as tables. It does not know where its weights came from."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..simulation.grouping import Array, grouped, positions
from .layout import Kind, Layout
from .tallies import Tallies, Tally


@dataclass(eq=False)
class Cells:
    """The pairs of a state and an action that were seen at one kind of decision, in sorted order."""

    states: list[Array]
    """A column for each member, with a row for each state."""
    state: Array
    """For each cell, its row of `states`."""
    actions: list[Array]
    weights: Array
    rewards: Array
    moves: dict[Kind, Any] = field(default_factory=dict)
    """For each kind that follows, the chance of its states from each cell. Empty for a cell never seen to go on."""

    @property
    def size(self) -> int:
        return int(self.state[-1]) + 1


class Tables(NamedTuple):
    cells: dict[Kind, Cells]
    opening: Array
    """The chance of each state at the first decision."""


def tabulate(layout: Layout, tallies: Tallies) -> Tables:
    by_kind: dict[Kind, list[tuple[Kind | None, Tally]]] = defaultdict(list)
    for (kind, following), tally in tallies.items():
        by_kind[kind].append((following, tally))
    tables, cell_of = {}, {}
    for kind, parts in by_kind.items():
        members = len(kind.members)
        columns = [np.concatenate([t.columns[n] for _, t in parts]) for n in range(members + len(kind.actions))]
        weights = np.concatenate([tally.weights for _, tally in parts])
        earnings = np.concatenate([tally.earnings for _, tally in parts])
        cell_of[kind], examples = grouped(columns, len(weights))
        columns, weights = [column[examples] for column in columns], np.bincount(cell_of[kind], weights)
        state, examples = grouped(columns[:members], len(weights))
        states, rewards = [column[examples] for column in columns[:members]], np.bincount(cell_of[kind], earnings)
        tables[kind] = Cells(states, state, columns[members:], weights, rewards / weights)
    for kind, parts in by_kind.items():
        ends = np.cumsum([len(tally.weights) for _, tally in parts])
        for (following, tally), cells in zip(parts, np.split(cell_of[kind], ends[:-1]), strict=True):
            if following:
                target, reached = tables[following], tally.columns[len(kind.members) + len(kind.actions) :]
                states_reached = positions(reached, target.states, (len(cells), target.size))
                # Only a weight too small for a float can lead to a state that is not seen again.
                cells, weights, states_reached = (
                    v[states_reached >= 0] for v in (cells, tally.weights, states_reached)
                )
                chances = weights / np.bincount(cells, weights)[cells]
                shape = (len(tables[kind].state), target.size)
                tables[kind].moves[following] = csr_array((chances, (cells, states_reached)), shape=shape)
    assert tallies.opening
    first, opening = tables[layout.kind(1)], tallies.opening
    state = positions(opening.columns[: len(first.states)], first.states, (len(opening.weights), first.size))
    return Tables(tables, np.bincount(state, opening.weights, first.size) / opening.weights.sum())
