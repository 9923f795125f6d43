"""Where every variable has few values, each mechanism becomes a table, and a draw is one look-up."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from math import prod
from typing import Final

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..expressions.compiling import Frame
from ..expressions.draws import Law, NotFinite
from .kernels import task_law
from .schedule import LOST, OVER, Clock, Slot, Task

_MAX_VALUES: Final = 255
_UNDECIDED: Final = 255
_MAX_ROWS: Final = 1 << 15
_MAX_ROUNDS: Final = 40
_MAX_TASKS: Final = 200

Domains = Mapping[str, Array]


class Lookup:
    """Draws positions in the target's domain from the positions of the inputs. For the payment it gives amounts.

    Each row has 2^bits cells, and a value owns as many whole cells as its chance covers. A few random bits pick a cell.
    The cells left over hand on to a full-precision draw from what remains of each chance, so the law is exact.
    """

    def __init__(self, task: Task, domains: Domains, outcomes: Law) -> None:
        self.radices = [
            (position, len(domains[slot.name])) for position, slot in enumerate(task.inputs) if isinstance(slot, Slot)
        ]
        self.size = size = prod(radix for _, radix in self.radices)
        self.law = outcomes
        """Of positions in the target's domain, or of the amounts of a payment."""
        self.cells: Array = outcomes.values
        self.bits = 0
        self.has_leftovers = False
        if task.target is None:
            return
        self.cells = np.searchsorted(domains[task.target.name], outcomes.values).astype(np.uint8)
        self.law = outcomes._replace(values=self.cells)
        if not self.is_random:
            return
        self.bits = 8 if size > 16 else 12
        owned = np.floor(outcomes.chances * (1 << self.bits)).astype(np.intp)
        spare = (1 << self.bits) - np.bincount(outcomes.rows, owned).astype(np.intp)
        self.lasts = np.cumsum(np.bincount(outcomes.rows)) - 1
        counts = np.insert(owned, self.lasts + 1, spare)
        self.cells = np.repeat(np.insert(self.law.values, self.lasts + 1, _UNDECIDED), counts)
        self.has_leftovers = bool(spare.any())
        remains = outcomes.chances * (1 << self.bits) - owned
        self.edges = np.cumsum(remains)
        self.widths = np.bincount(outcomes.rows, remains)
        self.starts = np.concatenate(([0], self.edges[self.lasts[:-1]]))

    @property
    def is_random(self) -> bool:
        return len(self.law.rows) > self.size

    def __call__(self, frame: Frame) -> Array:
        assert isinstance(frame.random, np.random.Generator)
        cells: Array = self.row(frame)
        if not self.bits:
            return self.cells.take(cells)
        kind = np.uint8 if self.bits == 8 else np.uint16
        raw = frame.random.bit_generator.random_raw(frame.size * (1 + (self.bits > 8)) // 8 + 1)
        luck: Array = raw.view(kind)[: frame.size]
        cells <<= self.bits
        cells |= luck if self.bits == 8 else luck >> 4
        codes: Array = self.cells.take(cells)
        if self.has_leftovers and len(undecided := (codes == _UNDECIDED).nonzero()[0]):
            rows = (cells[undecided] >> self.bits).astype(np.intp)
            points = self.starts[rows] + self.widths[rows] * frame.random.random(len(rows))
            codes[undecided] = self.law.values[np.minimum(self.edges.searchsorted(points, "right"), self.lasts[rows])]
        return codes

    def row(self, frame: Frame) -> Array:
        kind = np.uint16 if len(self.cells) <= 1 << 16 else np.uint32
        if not self.radices:
            return np.zeros(frame.size, kind)
        rows, span = frame.columns[self.radices[0][0]], self.radices[0][1]
        for position, radix in self.radices[1:]:
            span *= radix
            # Bytes are quickest, for as long as they hold the row.
            rows = (rows if span <= 256 else rows.astype(kind, copy=False)) * radix
            rows += frame.columns[position]
        return np.asarray(rows.astype(kind))


def combinations_of(shape: Sequence[int]) -> list[Array]:
    """For domains of these sizes, each one's position in every joint value. The last changes fastest."""
    rows = np.arange(prod(shape))
    return [rows // prod(shape[n + 1 :]) % size for n, size in enumerate(shape)]


def tabulated(names: Iterable[str], tasks: Collection[Task]) -> tuple[Domains, dict[Task, Lookup]] | None:
    """None if the domains are not small, or if a mechanism fails on values that may never occur together."""
    if len(tasks) > _MAX_TASKS or any(isinstance(source, Clock) for task in tasks for source in task.inputs):
        return None
    domains: dict[str, Array] = {name: np.empty(0) for name in names}
    domains |= dict.fromkeys((OVER.name, LOST.name), np.arange(2.0))
    laws: dict[Task, tuple[Sequence[int], Law]] = {}
    try:
        for _ in range(_MAX_ROUNDS):
            is_stable = True
            for task in tasks:
                shape = [len(domains[slot.name]) if isinstance(slot, Slot) else 1 for slot in task.inputs]
                if task in laws and laws[task][0] == shape:
                    continue
                if prod(shape) > _MAX_ROWS:
                    return None
                columns = [
                    domains[slot.name][positions] if isinstance(slot, Slot) else np.float64(0)
                    for slot, positions in zip(task.inputs, combinations_of(shape), strict=True)
                ]
                is_stable, laws[task] = False, (shape, task_law(task, Frame(columns, prod(shape))))
                if task.target:
                    domain = domains[task.target.name] = np.union1d(domains[task.target.name], laws[task][1].values)
                    if len(domain) > _MAX_VALUES:
                        return None
            if is_stable:
                return domains, {task: Lookup(task, domains, outcomes) for task, (_, outcomes) in laws.items()}
    except (Error, NotFinite):
        pass
    return None
