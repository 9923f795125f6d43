"""A decision problem as tables. It does not know where its weights came from."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..arrays import Array, grouped, positions
from .decisions import Seen, early_columns
from .layout import Kind, Layout
from .tallies import Kinds, Tallies, Tally


class Links(NamedTuple):
    """How the rows of a tally lead from cells to next states."""

    tally: Tally
    cell: Array
    """-1 where no action was seen."""
    target: Array
    """The next state. One past the last stands for any from which the logs show no decision."""
    peers: Array
    """Rows that go on, and are alike in all that is known before the next row, share a number."""
    boost: Array
    """How many episodes that go on each one stands for, once those lost are shared among their peers."""
    paid: Array
    """For each cell, the weight of these rows whose reward was seen."""

    @property
    def seen(self) -> Array:
        return self.tally.columns[-1]


@dataclass(eq=False)
class Cells:
    """The pairs of a state and an action that were seen at one kind of decision, in sorted order."""

    states: list[Array]
    """A column for each member, with a row for each state."""
    size: int
    state: Array
    """For each cell, its row of `states`."""
    actions: list[Array]
    weights: Array
    paid: Array
    """The part of `weights` whose reward was seen."""
    rewards: Array
    arrivals: Array
    """The weight of each state, with the episodes that were lost before they acted."""
    links: dict[Kind | None, Links] = field(default_factory=dict)
    moves: dict[Kind, Any] = field(default_factory=dict)
    """For each kind that follows, the chance of each target from each cell. What a row lacks of 1 is an ending."""


class Tables(NamedTuple):
    cells: dict[Kind, Cells]
    opening: Array
    """The chance of each target at the first decision."""


def ratio(top: Array, bottom: Array) -> Array:
    """0 where there is nothing to divide by."""
    return np.asarray(np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0))


def tabulate(layout: Layout, tallies: Tallies, episodes: float) -> Tables:
    """`episodes` counts those too that were over before the first decision."""
    by_kind: dict[Kind, dict[Kind | None, Tally]] = defaultdict(dict)
    for (kind, following), tally in tallies.whole().items():
        by_kind[kind][following] = tally
    tables: dict[Kind, Cells] = {}
    cell_of: dict[Kinds, Array] = {}
    for kind, parts in by_kind.items():
        tables[kind], ids = _cells(kind, list(parts.values()))
        ends = np.cumsum([len(tally.weights) for tally in parts.values()])
        cell_of.update(zip(((kind, following) for following in parts), np.split(ids, ends[:-1]), strict=True))
    for (kind, following), cell in cell_of.items():
        cells, target = tables[kind], tables[following] if following else None
        cells.links[following] = links = _links(kind, following, by_kind[kind][following], cell, cells, target)
        if following and target:
            cells.moves[following] = _moves(links, target.size)
    first, opening = tables[layout.kind(1)], tallies.opening
    state = _targets(opening.columns[: len(first.states)], len(opening.weights), first)
    return Tables(tables, np.bincount(state, opening.weights, first.size + 1) / episodes)


def _cells(kind: Kind, parts: list[Tally]) -> tuple[Cells, Array]:
    members = len(kind.members)
    columns = [np.concatenate([tally.columns[n] for tally in parts]) for n in range(members + len(kind.actions))]
    weights, earnings, seen = map(np.concatenate, zip(*((*t[1:], t.columns[-1]) for t in parts), strict=True))
    acted, unacted = np.flatnonzero(seen > Seen.STATE), np.flatnonzero(seen == Seen.STATE)
    ids, examples = grouped([column[acted] for column in columns] if len(unacted) else columns, len(acted))
    keys, count = [column[acted[examples]] for column in columns], len(examples)
    taken, paid, earned = (
        np.bincount(ids, values[acted], count).astype(float)
        for values in (weights, weights * (seen >= Seen.REWARD), earnings)
    )
    state, examples = grouped(keys[:members], count)
    states, size = [column[examples] for column in keys[:members]], len(examples)
    cells = Cells(states, size, state, keys[members:], taken, paid, ratio(earned, paid), np.zeros(size))
    cells.arrivals += np.bincount(state, taken, size)
    if len(unacted):
        stranded = _targets([column[unacted] for column in columns[:members]], len(unacted), cells)
        cells.arrivals += np.bincount(stranded, weights[unacted], size + 1)[:-1]
    cell = np.full(len(seen), -1)
    cell[acted] = ids
    return cells, cell


def _links(kind: Kind, following: Kind | None, tally: Tally, cell: Array, cells: Cells, target: Cells | None) -> Links:
    *reached, seen = tally.columns[len(kind.members) + len(kind.actions) :]
    weights, moved, lost = tally.weights, seen == Seen.NEXT, seen == Seen.REWARD
    paid = np.bincount(cell + 1, weights * (seen >= Seen.REWARD), len(cells.state) + 1)[1:]
    if not target:
        return Links(tally, cell, np.zeros(len(cell), int), cell + 1, np.zeros(len(cell)), paid)
    peers, boost = cell + 1, moved.astype(float)
    if lost.any():
        peers = grouped([cell, *early_columns(following, reached)], len(cell)).ids
        followed, going = (np.bincount(peers, weights * rows)[peers] for rows in (moved, moved | lost))
        boost = np.where(lost, followed == 0, moved * ratio(going, followed))
    return Links(tally, cell, np.where(moved, _targets(reached, len(cell), target), target.size), peers, boost, paid)


def _moves(links: Links, size: int) -> Any:
    rows, unknown = np.flatnonzero(links.boost), np.flatnonzero(links.paid == 0)
    chances = links.tally.weights[rows] * links.boost[rows] / links.paid[links.cell[rows]]
    places = np.append(links.cell[rows], unknown), np.append(links.target[rows], np.full(len(unknown), size))
    return csr_array((np.append(chances, np.ones(len(unknown))), places), shape=(len(links.paid), size + 1))


def _targets(states: Any, count: int, cells: Cells) -> Array:
    found = positions(states, cells.states, (count, cells.size))
    return np.where(found < 0, cells.size, found)
