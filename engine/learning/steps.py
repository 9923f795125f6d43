"""Logs held in memory, one decision at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Final

import numpy as np

from ..arrays import Array, grouped
from ..errors import Error
from ..model.terms import Term
from .decisions import Block, Reader, Seen, early_columns
from .findings import Mean, Stakes
from .layout import Layout
from .recurrence import require_recurring
from .source import Source

MAX_CELLS: Final = 100_000_000
MAX_ACTIONS: Final = 100
MAX_HORIZON: Final = 2_000
FEWEST_EPISODES: Final = 5
TRAINING_EPISODES: Final = 50_000
"""The most that one regression is fitted on."""
_POOLED_ROWS: Final = 1_000
"""Where steps may be pooled, a regression borrows from the nearest ones until it has about so many rows."""


@dataclass(frozen=True)
class Step:
    """The episodes that reach one decision, in order. Those of the next are the rows with `Seen.NEXT`."""

    rows: Mapping[str, Array]
    """Arrays with a row for each episode."""
    texts: frozenset[int]
    """Which columns of `states` and then `early` hold categories."""
    options: Sequence[Array]
    """The logged actions, with a column for each. `action` is a position among them."""

    def __len__(self) -> int:
        return len(self.rows["seen"])

    def __getitem__(self, name: str) -> Array:
        return self.rows[name]

    @property
    def count(self) -> int:
        return len(self.options[0]) if self.options else 1

    def of(self, episodes: Array) -> "Step":
        """With only the episodes in this mask."""
        kept = np.flatnonzero(episodes[self["episode"]])
        return replace(self, rows={name: values[kept] for name, values in self.rows.items()})


class Sample:
    """All decisions of a source."""

    def __init__(self, source: Source, reader: Reader) -> None:
        self.layout, self.vocabulary = source.layout, reader.vocabulary
        self.logged, self.stakes, self.notes = Mean(), Stakes(), set[str]()
        if reader.horizon > MAX_HORIZON:
            raise Error(f"regression can follow at most {MAX_HORIZON:,} decisions", help="choose a shorter `horizon`")
        parts: list[list[dict[str, Array]]] = [[] for _ in reader.spans]
        totals, weights, first, cells = [], [], 0, 0
        for block in source.map(reader, source.blocks(reader.names, "reading")):
            totals.append(block.totals)
            weights.append(np.ones(len(block.totals)) if block.weights is None else block.weights)
            self.logged.add(block.totals, block.weights)
            self.notes |= block.notes
            for number, span in enumerate(reader.spans):
                self.stakes.note(block.spans[number], is_last=span.following is None)
                parts[number].append(_rows(reader, block, number, first))
                cells += sum(values.size for values in parts[number][-1].values())
            require_room(cells)
            first += len(block.totals)
        if first < FEWEST_EPISODES:
            raise Error(f"regression needs at least {FEWEST_EPISODES} episodes, and has {first}", help="log more")
        self.totals, self.weights = np.concatenate(totals), np.concatenate(weights)
        self.steps = self._steps(reader, [joined(part) for part in parts])
        """By decision."""

    def _steps(self, reader: Reader, spans: list[dict[str, Array]]) -> dict[int, Step]:
        options = {}
        for actions in dict.fromkeys(span.kind.actions for span in reader.spans):
            alike = [rows for span, rows in zip(reader.spans, spans, strict=True) if span.kind.actions == actions]
            options[actions] = _number_actions(actions, alike)
        steps = {}
        for span, rows in zip(reader.spans, spans, strict=True):
            early = filter(span.following.is_early, span.following.members) if span.following else ()
            members = (*span.kind.members, *early)
            texts = frozenset(n for n, term in enumerate(members) if term.name in self.vocabulary.categories)
            rows["weights"] = self.weights[rows["episode"]]
            order = np.argsort(step := rows.pop("step"), kind="stable")
            ends = np.cumsum(np.bincount(step, minlength=len(span.steps)))[:-1]
            for k, own in zip(span.steps, np.split(order, ends), strict=True):
                steps[k] = Step({name: v[own] for name, v in rows.items()}, texts, options[span.kind.actions])
        return steps

    def windows(self, signature: Callable[[int], object] = lambda _: None) -> dict[int, range]:
        """For each decision, those whose rows its regressions use: the nearest of the same kind and signature."""
        return _windows(self.layout, self.steps, signature)


def require_room(cells: int) -> None:
    if cells > MAX_CELLS:
        raise Error(
            f"regression holds the logs in memory, and these have more than {MAX_CELLS:,} numbers",
            help="load a sample of the episodes; or group the state into levels, and tables will stream them all",
        )


def _rows(reader: Reader, block: Block, number: int, first: int) -> dict[str, Array]:
    decisions, episodes = block.spans[number], len(block.totals)
    size = len(decisions.rewards)
    step, episode = np.divmod(np.arange(size), episodes) if decisions.present is None else decisions.present.nonzero()
    early = early_columns(reader.spans[number].following, decisions.reached)
    matrices = {"states": decisions.states, "early": early, "actions": decisions.actions}
    return {
        **{name: np.array(columns, float).reshape(len(columns), size).T for name, columns in matrices.items()},
        "step": step,
        "episode": first + episode,
        "rewards": decisions.rewards,
        "seen": np.broadcast_to(np.asarray(decisions.seen, np.int8), size),
        **({} if decisions.propensities is None else {"propensity": decisions.propensities}),
    }


def joined(parts: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _number_actions(actions: Sequence[Term], spans: Sequence[dict[str, Array]]) -> list[Array]:
    """Replaces each span's `actions` with positions in the sorted list that it returns."""
    taken = np.concatenate([rows.pop("actions") for rows in spans])
    acted = np.concatenate([rows["seen"] for rows in spans]) > Seen.STATE
    columns = list(taken[acted].T)
    require_recurring(actions, columns, float(acted.sum()))
    ids, examples = grouped(columns, int(acted.sum()))
    if len(examples) > MAX_ACTIONS:
        raise Error(
            f"regression can tell at most {MAX_ACTIONS} actions apart, and the logs have {len(examples):,}",
            help="group them into fewer levels in the logs, and make those the action",
        )
    numbers = np.zeros(len(acted), int)
    numbers[acted] = ids
    ends = np.cumsum([len(rows["seen"]) for rows in spans])[:-1]
    for rows, own in zip(spans, np.split(numbers, ends), strict=True):
        rows["action"] = own
    return [column[examples] for column in columns]


def _windows(layout: Layout, steps: Mapping[int, Step], signature: Callable[[int], object]) -> dict[int, range]:
    starts = [k for k in steps if k == 1 or (layout.kind(k), signature(k)) != (layout.kind(k - 1), signature(k - 1))]
    windows = {}
    for first, stop in zip(starts, [*starts[1:], layout.horizon + 1], strict=True):
        before = np.cumsum([0, *(len(steps[k]) for k in range(first, stop))])
        for n, k in enumerate(range(first, stop)):
            spare = ceil(max(0, _POOLED_ROWS - len(steps[k])) / 2)
            low = max(0, int(np.searchsorted(before, before[n] - spare, "right")) - 1)
            high = min(stop - first, int(np.searchsorted(before, before[n + 1] + spare)))
            windows[k] = range(first + min(low, n), first + max(high, n + 1))
    return windows
