"""What a policy reads and its rows do not hold: defined variables, and the earlier steps of a history."""

from collections.abc import Callable, Mapping, Sequence
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..model.definitions import last_odd_step
from ..model.template import Template
from ..model.terms import Term, quoted
from .columns import Column, ColumnSource, FrameSource, Source
from .computed import Computer, stacked
from .history import History

_SOME_LATE_STEP: Final = 1_000_000
"""Stands for the decision where the caller names none."""
_MOST_STEPS_TRIED: Final = 10_000


class Inputs:
    def __init__(self, template: Template, horizon: int, categories: Mapping[str, tuple[str, ...]]) -> None:
        self._template = template
        self._horizon = horizon
        self._computer = Computer(template, horizon, categories)

    def needs_past(self, term: Term) -> bool:
        computer = self._computer
        return computer.can_compute(term) and (self.depth([term]) > 0 or computer.derivation.looks_back(term.name))

    @staticmethod
    def depth(terms: Sequence[Term]) -> int:
        """The first decisions, at which some of these do not exist yet."""
        steps = (term.index.first for term in terms if term.index)
        return max([0, *(-step.offset if step.anchor else step.offset for step in steps)])

    def beside(
        self, source: Source, terms: Sequence[Term], title: Callable[[Term], str | None], t: int | None
    ) -> Source:
        """The source, with the defined variables that it lacks. `title` finds the column of a term."""
        template, derivation = self._template, self._computer.derivation
        k = t or _SOME_LATE_STEP
        wanted = [term for term in terms if self._computer.can_compute(term) and not title(term)]
        if not (wanted := [term for term in wanted if template.is_running or self._step(term, k) >= 1]):
            return source
        names = derivation.sources(term.name for term in wanted)
        for rule in () if t else (rule for name in names for rule in derivation.rules.get(name, ())):
            if rule.step or last_odd_step(rule.expression) is None:
                raise Error(f"`{quoted(rule.target.name)}` depends on the step", help="say which, as in `t=1`")

        lags = range(max(min(t or 0, _MOST_STEPS_TRIED), len(source.titles) + template.extent.lag))
        lags = lags if template.is_running else lags[:k]
        indexed = {name for name in names if template.is_indexed(template.numbers[name])}
        found = {name: {lag: own for lag in lags if (own := title(Term.at(name, "t", -lag)))} for name in indexed}
        oldest = max([*(lag for own in found.values() for lag in own), *(k - self._step(term, k) for term in wanted)])
        height = oldest + 1 + template.extent.lag
        shape = height if template.is_running else min(height, k), source.size
        raw = {
            name: stacked({shape[0] - 1 - lag: source.column(each) for lag, each in own.items()}, shape)
            for name, own in found.items()
            if own
        }
        for name in set(names) - indexed:
            if own := title(Term(name)):
                raw[name] = stacked({0: source.column(own)}, (1, source.size))
        cells = self._computer.completed(raw, [term.name for term in wanted], shape, k - shape[0] + 1)

        def column(term: Term) -> Column:
            values, is_blank, words = cells(term.name)
            row = self._step(term, k) - k - 1
            return Column(values[row], is_blank[row], words)

        def blank(title: str, row: int) -> Error:
            where = "the row" if source.noun == "row" else f"row {row} of the frame"
            fix = "give it, or each step that it reads, as in `A[t-1]`; or pass a history, with `id=` and `time=`"
            return Error(f"`{title}` cannot be computed from {where}", help=fix)

        return ColumnSource({term.plain(): column(term) for term in wanted}, source.size, blank, source)

    def along(self, source: FrameSource, history: History, terms: Sequence[Term]) -> "Cells":
        template, derivation = self._template, self._computer.derivation
        variables = {term.name for term in terms if term.name in template.numbers}
        raw = {
            name: history.cells(name, template.is_indexed(template.numbers[name]))
            for name in derivation.sources(variables)
            if name in source.titles
        }
        names = [name for name in variables if name in raw or name in derivation.rules]
        for name in derivation.sources(name for name in names if name not in raw):
            if name not in raw and name not in derivation.rules:
                raise Error(f"the frame has no column `{name}`, which a defined variable is computed from")
        cells = self._computer.completed(raw, names, history.shape, history.first)
        warm_ups = {name: derivation.warm_ups.get(name) or 0 for name in names if name not in raw}
        return Cells({name: cells(name) for name in names}, history, warm_ups, self._horizon, template.is_running)

    def _step(self, term: Term, k: int) -> int:
        return term.index.first.at(k, self._horizon) if term.index else k


class Cells(NamedTuple):
    """The variables of a history, by step and episode."""

    columns: Mapping[str, Column]
    history: History
    warm_ups: Mapping[str, int]
    horizon: int
    is_running: bool

    def at(self, terms: Sequence[Term], rows: range, k: int, may_skip: bool) -> tuple[Source, Array]:
        """The decisions on these rows of the grid, and their rows in the frame. A history has no natural past."""
        terms = [t for t in terms if t.name in self.columns and not (t.is_natural and any(t.offsets()))]
        if self.is_running and may_skip:
            needed = max([0, *(self.warm_ups.get(t.name, 0) - offset for t in terms for offset in t.offsets())])
            if needed >= len(rows):
                raise Error(f"the policy needs {needed:,} rows of history before a decision, and no episode has them")
            rows = rows[needed:]
        steps, episodes = np.nonzero(self.history.origins[rows.start : rows.stop] >= 0)
        steps += rows.start
        origins = self.history.origins[steps, episodes]

        def column(term: Term) -> Column:
            values, is_blank, words = self.columns[term.name]
            own = steps + term.offsets()[0] if term.moves else np.zeros_like(steps)
            if term.index and not term.moves:
                own += term.index.first.at(k, self.horizon) - self.history.first
            inside = np.clip(own, 0, len(values) - 1)
            return Column(values[inside, episodes], is_blank[inside, episodes] | (own != inside), words)

        def blank(title: str, row: int) -> Error:
            fix = "give every step that it needs, with no blank"
            return Error(f"`{title}` is not known at row {origins[row]} of the frame", help=fix)

        exist = (t for t in terms if self.is_running or not (k and t.index) or t.index.first.at(k, self.horizon) >= 1)
        return ColumnSource({term.plain(): column(term) for term in exist}, len(steps), blank), origins
