"""The exact proof for every horizon: find when the past, and the future, start to repeat.

All that the steps on one side of a cut contribute to a search is a relation: where a walk that enters them can
leave. There are finitely many such relations, and each follows from the one before. So once a relation comes back,
the steps in between can be dropped or repeated without changing any answer, and finitely many horizons decide all.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..walks.kinds import START, STATES
from ..walks.search import Budget, Question
from .claim import Claim


class Repetition(NamedTuple):
    """A question with more than `onset` steps on this side has the answer of one with `period` fewer."""

    onset: int
    period: int


def past_repetition(claim: Claim, budget: Budget) -> Repetition:
    if not claim.stepwise:
        return Repetition(1, 1)
    length = margin = claim.extent.margin
    while True:
        length *= 4
        horizon = length + margin
        plain = claim.plain_past(horizon, length)
        if found := _repetition(claim, claim.ask(horizon, length), range(1, plain.stop), plain.start - 1, budget):
            return found


def future_repetition(claim: Claim, budget: Budget) -> Repetition:
    length = claim.extent.margin
    t = length if claim.stepwise else 1
    while True:
        length *= 4
        horizon = t + length
        plain = claim.plain_future(horizon, t)
        steps = range(horizon + 1, plain.start - 1, -1)
        if found := _repetition(claim, claim.ask(horizon, t), steps, horizon + 2 - plain.stop, budget):
            return found


def _repetition(claim: Claim, question: Question, steps: range, special: int, budget: Budget) -> Repetition | None:
    extent = claim.extent
    first_seen: dict[tuple[tuple[int, int], ...], int] = {}
    for count, relation in _relations(question, claim.template.width, steps, special, extent.reach, budget):
        if relation in first_seen:
            return Repetition(count + extent.head + extent.tail + extent.reach + 2, count - first_seen[relation])
        first_seen[relation] = count
    return None


def _relations(
    question: Question, width: int, steps: Sequence[int], special: int, reach: int, budget: Budget
) -> Iterator[tuple[int, tuple[tuple[int, int], ...]]]:
    """Add one step at a time, and give the relation among the nodes that later steps can still tell apart.

    Those are the nodes of the first `special` steps and of the last `reach`. Older ones are merged into one layer.
    A port is a node's position in this sweep, and a row is the set of ports, as bits, that can be reached from one.
    """
    layer = width * STATES
    source, sink, first_port = 0, 1, 2
    position = {step: first_port + n * layer for n, step in enumerate(steps)}
    moving = first_port + special * layer
    rows = {source: 1 << source}
    waiting: dict[int, int] = defaultdict(int)  # For a port, the ports with an edge into it.

    for count, step in enumerate(steps, 1):
        new = range(position[step], position[step] + layer)
        for port, node in zip(new, range(step * layer, (step + 1) * layer), strict=True):
            vertex, state = divmod(node, STATES)
            if vertex not in question.graph or (state == START and vertex not in question.sources):
                continue
            row = 1 << port | question.accepts(node) << sink
            waiting[port] |= (state == START) << source
            for successor, _ in question.successors(node):
                budget.spend(1)
                if (start := position.get(successor // layer)) is not None:
                    other = start + successor % layer
                    if other >= new.start:
                        waiting[other] |= 1 << port
                    else:
                        row |= rows.get(other, 0)
            rows[port] = row
        # Warshall's algorithm, with only the new ports as pivots.
        for pivot in new:
            if (entrances := waiting.pop(pivot, 0)) and pivot in rows:
                budget.spend(len(rows) // 4 * (1 + count * layer // 4096))
                for port, row in rows.items():
                    if row & entrances:
                        rows[port] = row | rows[pivot]

        oldest = new.start - (reach + 1) * layer
        if oldest >= moving:
            stale = ((1 << layer) - 1) << oldest
            for port in range(oldest, oldest + layer):
                if port in rows:
                    rows[port + layer] = rows.get(port + layer, 0) | rows.pop(port)
            rows = {port: row & ~stale | (row & stale) << layer for port, row in rows.items()}
            yield count, tuple((row % (1 << moving), row >> oldest) for _, row in sorted(rows.items()))
