"""Where a stage recurs often and has few joint outcomes, one draw gives all of it, and the next stage's inputs too."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import prod
from typing import Final

import numpy as np

from ..arrays import Array, grouped
from ..expressions.compiling import Frame
from ..expressions.laws import joined
from .alias import AliasTable
from .blocks import CodedSteps, Drawing
from .schedule import Program, Run, Slot, Task
from .tables import Domains, Lookup, combinations_of

_FEWEST_DRAWS: Final = 5_000_000
"""Steps times episodes, in one block. Fewer do not pay for the table."""
_MOST_CELLS: Final = 1 << 20
_MOST_CODES: Final = 1 << 16
_CODES: Final = np.dtype([("state", np.uint16), ("outcome", np.uint16)])


class WholeStep:
    """A *state* numbers the joint value of the `inputs`, and an *outcome* that of the stage's draws and payment."""

    def __init__(
        self, stage: Program, inputs: Sequence[Slot], lookups: Mapping[Task, Lookup], domains: Domains
    ) -> None:
        self.inputs = inputs
        self.shape = [len(domains[slot.name]) for slot in inputs]
        states = np.arange(prod(self.shape))
        columns = {slot: own.astype(np.uint8) for slot, own in zip(inputs, combinations_of(self.shape), strict=True)}
        chances = np.ones(len(states))

        def cases(task: Task) -> Array:
            own = [columns[slot] if isinstance(slot, Slot) else 0 for slot in task.inputs]
            return lookups[task].row(Frame(own, len(states)))

        for task in stage.tasks:
            lookup = lookups[task]
            if task.target and lookup.is_random:
                rows, picks = joined(cases(task), lookup.law, lookup.size)
                columns = {slot: column.take(rows) for slot, column in columns.items()}
                columns[task.target] = lookup.law.values.take(picks)
                states = states.take(rows)
                chances = chances.take(rows) * lookup.law.chances.take(picks)
            elif task.target:
                columns[task.target] = lookup.law.values.take(cases(task))
        payments = (lookups[task].law.values.take(cases(task)) for task in stage.tasks if task.target is None)
        amounts = sum(payments, np.zeros(len(states)))

        drawn = [task.target for task in stage.tasks if task.target]
        outcomes, examples = grouped([*(columns[slot] for slot in drawn), amounts], len(states))
        self.values = {slot: columns[slot][examples] for slot in drawn}
        self.amounts = amounts[examples]
        codes = np.zeros(len(states), _CODES)
        codes["state"] = self.state([columns[slot.moved(-1)] for slot in inputs], len(states))
        codes["outcome"] = outcomes
        self.table = AliasTable(states, chances, codes.view(np.uint32))

    def state(self, columns: Sequence[Array], size: int) -> Array:
        states = np.zeros(size, np.uint32)
        for column, radix in zip(columns, self.shape, strict=True):
            states = states * radix + column
        return states

    def fill(
        self, drawing: Drawing, steps: range, reach: int, keeps: bool, is_abandoned: Callable[[], bool]
    ) -> CodedSteps:
        """Only the last steps, as far as later stages `reach`, are decoded. What else it `keeps` stays as codes."""
        assert isinstance(drawing.random, np.random.Generator)
        states = self.state([drawing.cells(slot, steps[:1])[0] for slot in self.inputs], drawing.size)
        kept = np.empty((len(steps) if keeps else 0, drawing.size), np.uint16)
        for k in steps:
            if is_abandoned():
                break
            window = range(k, k + 1)
            codes = self.table.draw(states, drawing.random).view(_CODES)
            states = codes["state"]
            outcomes = codes["outcome"].astype(np.intp)
            drawing.pay(self.amounts.take(outcomes, mode="wrap")[None], window)
            if keeps:
                kept[k - steps.start] = codes["outcome"]
            for slot, values in self.values.items() if steps.stop - k <= reach else ():
                values.take(outcomes, out=drawing.cells(slot, window)[0], mode="wrap")
        variables = {
            slot.name: (len(drawing.block.columns[slot.name]) - drawing.row(slot, steps.start), values)
            for slot, values in self.values.items()
        }
        return CodedSteps(kept, variables)


def whole_steps(
    runs: Iterable[Run], lookups: Mapping[Task, Lookup], domains: Domains, episodes: int
) -> dict[Run, WholeStep]:
    """For those of the runs that gain by one, in blocks of so many episodes. No episode may end early."""
    found = {}
    for run in (run for run in runs if len(run.steps) * episodes >= _FEWEST_DRAWS):
        if (inputs := _carried(run.stage)) is not None:
            states = prod(len(domains[slot.name]) for slot in inputs)
            branches = prod(int(np.bincount(lookups[task].law.rows).max()) for task in run.stage.tasks)
            if states <= _MOST_CODES and states * branches <= _MOST_CELLS:
                step = WholeStep(run.stage, inputs, lookups, domains)
                if len(step.amounts) <= _MOST_CODES:
                    found[run] = step
    return found


def _carried(stage: Program) -> list[Slot] | None:
    """What it reads of earlier stages, and the steps in between. None unless it draws those itself, step after step."""
    drawn = {task.target for task in stage.tasks if task.target}
    if any(slot.is_fixed for slot in drawn):
        return None
    latest = {slot.name: slot.step for slot in drawn}
    carried = set()
    for slot in set().union(*(task.reads for task in stage.tasks)) - drawn:
        if slot.is_fixed and slot.name not in latest:
            carried.add(slot)
        elif not slot.is_fixed and slot.name in latest:
            carried.update(slot._replace(step=step) for step in range(slot.step, latest[slot.name]))
        else:
            return None
    return sorted(carried) if len(latest) == len(drawn) else None
