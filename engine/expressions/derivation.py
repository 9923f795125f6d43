"""Computes the variables that are functions of others, for logs and for deployed policies alike."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from math import ceil, log
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..model.expressions import DRAWS, Expression, Operation, Time, leaves, operations, terms_in
from ..model.mechanisms import with_params
from ..model.model import Mechanism
from ..model.summaries import as_line
from ..model.template import Template
from ..model.terms import Term, quoted
from ..walks.graph import depth_first, reachable
from .compiling import CompiledExpression, Frame, evaluate, strict
from .vocabulary import Vocabulary

FORGOTTEN: Final = 0.01
"""A fading summary of a running process is known once the unlogged past has no more than this share in it."""


class Grid(NamedTuple):
    """`columns[name][i, j]` is a code at step `first + i` of episode j, or NaN. An unindexed variable has one row."""

    columns: dict[str, Array]
    height: int
    size: int
    horizon: int = 0
    first: int = 1


class Derivation:
    """The draw-free variables that follow from the `given` columns.

    One that is given too is computed only if it is among `checked`. Its own column then fills in what is unknown.
    """

    def __init__(
        self,
        template: Template,
        given: Collection[str],
        categories: Mapping[str, tuple[str, ...]],
        checked: Collection[str] = (),
    ) -> None:
        self.given = frozenset(given)
        self._is_running = template.is_running
        rules = {name: own for name, own in draw_free(template).items() if name in checked or name not in given}
        self._untimely = {name for name, own in rules.items() if self._is_running and any(map(_counts_steps, own))}
        """Those that tell the steps by number, which the rows of a running process do not have."""
        self._reads = {name: [t for rule in own for t in terms_in(rule.expression)] for name, own in rules.items()}
        lacking = self._untimely & self.given
        while True:
            rules = {name: own for name, own in rules.items() if name not in lacking}
            known = self.given | rules.keys()
            if not (lacking := {name for name in rules if any(t.name not in known for t in self._reads[name])}):
                break
        self.rules = rules
        self.vocabulary = Vocabulary.inferred([rule for own in rules.values() for rule in own], given=categories)
        self._formulas: dict[str, list[_Formula]] = {}

    def sources(self, names: Iterable[str]) -> list[str]:
        """These, and all that they are computed from."""
        return list(reachable(names, self._inputs))

    def looks_back(self, name: str) -> bool:
        """Whether what is computed at the first step depends on there being no earlier one."""
        computed = reachable([name], lambda each: () if each in self.given else self._inputs(each))
        return any(_lag(term) > 0 for each in computed if each not in self.given for term in self._reads[each])

    @property
    def names_horizon(self) -> bool:
        terms = (term for name, own in self.rules.items() for term in (*self._reads[name], *(r.target for r in own)))
        return any(term.index and term.index.mentions("T") for term in terms)

    @cached_property
    def warm_ups(self) -> dict[str, int | None]:
        """For how many first rows of a running process each variable is unknown. None is for ever."""
        found: dict[str, int | None] = {}
        for group in self._groups(self.rules) if self._is_running else ():
            for name in (name for name in group if name not in self.given):
                others = [term for term in self._reads[name] if term.name not in group]
                waits = [wait + _lag(term) for term in others if (wait := found.get(term.name, 0)) is not None]
                fading = self._fading(group)
                is_endless = self._is_recursive(group) and not fading and self.given.isdisjoint(group)
                if is_endless or name in self._untimely or len(waits) < len(others):
                    found[name] = None
                else:
                    found[name] = max(waits, default=0) + (fading.memory if fading else 0)
        return found

    def require_knowable(self, names: Iterable[str]) -> None:
        for name in (name for name in names if self.warm_ups.get(name, 0) is None):
            raise Error(
                f"`{quoted(name)}` cannot be known: it depends on the steps before the first row, however long ago",
                self.rules[name][0].target.place,
                "give it a column; or use a window or `ewma`, which forget; or, if nothing came before, `start fresh`",
            )

    def fill(self, grid: Grid, names: Iterable[str]) -> None:
        """Put these columns into the grid, with those that they need."""
        for group in self._groups(names):
            logged = {name: grid.columns[name] for name in group if name in self.given}
            for name in group:
                grid.columns[name] = np.full(
                    (grid.height if self.rules[name][0].target.index else 1, grid.size), np.nan
                )
            if (fading := self._fading(group)) and not logged:
                self._fade(grid, group[0], fading)
                continue
            steps = range(grid.first, grid.first + grid.height)
            for run in (range(k, k + 1) for k in steps) if self._is_recursive(group) else [steps]:
                for name in group:
                    self._compute(grid, name, run, logged.get(name))

    def _inputs(self, name: str) -> list[str]:
        return [term.name for term in self._reads[name]] if name in self.rules else []

    def _groups(self, names: Iterable[str]) -> list[list[str]]:
        """The variables that read each other, causes first. Within a group they are in the order of one step."""
        upstream = {name: frozenset(self.sources([name])) for name in self.sources(names) if name in self.rules}
        now = depth_first(upstream, lambda n: [t.name for t in self._reads[n] if t.name in upstream and not _lag(t)])[0]
        groups: dict[frozenset[str], list[str]] = {}
        for name in sorted(now, key=lambda name: (len(upstream[name]), -now.index(name))):
            groups.setdefault(upstream[name], []).append(name)
        return list(groups.values())

    def _is_recursive(self, group: list[str]) -> bool:
        return len(group) > 1 or group[0] in self._inputs(group[0])

    def _fading(self, group: list[str]) -> "_Fading | None":
        name = group[0]
        if not self._is_running or group[1:] or name in self._untimely or not self._is_recursive(group):
            return None
        line = as_line(self.rules[name][0].expression, Term.at(name, "t", -1))
        if not line or terms_in(line[0]) or any(term.name == name for term in terms_in(line[1])):
            return None
        kept = float(evaluate(line[0], {}, self.vocabulary, _label(name)))
        return _Fading(kept, _Formula(line[1], self.vocabulary, _label(name), False)) if abs(kept) < 1 else None

    def _fade(self, grid: Grid, name: str, fading: "_Fading") -> None:
        """The recursion starts where a steady input would hold it, and is hidden until that start is forgotten."""
        column, ages = grid.columns[name], np.zeros((grid.height, grid.size), int)
        news = self._values(grid, fading.news, range(grid.first, grid.first + grid.height))
        for row in range(grid.height):
            self._compute(grid, name, range(grid.first + row, grid.first + row + 1), None)
            is_new = np.isnan(column[row])
            column[row, is_new] = news[row, is_new] / (1 - fading.kept)
            ages[row] = np.where(is_new, 0, ages[row - 1] + 1)
        column[ages < fading.memory] = np.nan

    def _compute(self, grid: Grid, name: str, steps: range, logged: Array | None) -> None:
        column, rules = grid.columns[name], self.rules[name]
        if name not in self._formulas:
            is_text = name in self.vocabulary.categories
            self._formulas[name] = [_Formula(rule.expression, self.vocabulary, _label(name), is_text) for rule in rules]
        first = grid.first
        if not rules[0].target.index:
            steps, first = range(1, 2), 1
        special = {rule.step.at(0, grid.horizon): n for n, rule in enumerate(rules) if rule.step}
        rows = slice(steps.start - first, steps.stop - first)
        for n in (n for n, rule in enumerate(rules) if not rule.step):
            is_usual = ~np.isin(steps, list(special))[:, None] if special else None
            column[rows] = self._values(grid, self._formulas[name][n], steps, is_usual)
        for step in (step for step in special if step in steps):
            column[step - first] = self._values(grid, self._formulas[name][special[step]], range(step, step + 1))[0]
        if logged is not None:
            np.copyto(column[rows], logged[rows], where=np.isnan(column[rows]))

    def _values(self, grid: Grid, formula: "_Formula", steps: range, wanted: Array | None = None) -> Array:
        shape = len(steps), grid.size
        cells = {leaf: np.broadcast_to(self._cells(grid, leaf, steps), shape).ravel() for leaf in formula.inputs}
        rows = None if wanted is None else np.broadcast_to(wanted, shape).ravel()
        return formula(cells, shape[0] * shape[1], rows).reshape(shape)

    def _cells(self, grid: Grid, leaf: Term | Time, steps: range) -> Array:
        if isinstance(leaf, Time):
            return np.arange(steps.start, steps.stop, dtype=float)[:, None]
        column = grid.columns[leaf.name]
        if not leaf.index:
            return column
        start = leaf.index.first.at(steps.start, grid.horizon) - grid.first
        count = len(steps) if leaf.moves else 1
        if start >= 0 and start + count <= len(column):
            return column[start : start + count]
        rows = np.arange(start, start + count)[:, None]
        unseen = np.where((rows + grid.first < 1) & (not self._is_running), 0, np.nan)
        return np.where((rows >= 0) & (rows < len(column)), column[np.clip(rows[:, 0], 0, len(column) - 1)], unseen)


class _Formula:
    """An expression on cells that may be unknown. A branch that is not taken may read one."""

    def __init__(self, expression: Expression, vocabulary: Vocabulary, label: str, is_text: bool) -> None:
        self._compiled = CompiledExpression(expression, vocabulary, label, is_text)
        self.inputs = self._compiled.inputs
        parts = expression.operands if isinstance(expression, Operation) and expression.operator == "if" else ()
        self._parts = [_Formula(part, vocabulary, label, is_text and n > 0) for n, part in enumerate(parts)]

    def __call__(self, cells: Mapping[Term | Time, Array], size: int, wanted: Array | None) -> Array:
        frame = Frame([cells[leaf] for leaf in self.inputs], size)
        is_whole = np.ones(size, bool) if wanted is None else wanted.copy()
        for column in frame.columns:
            is_whole &= ~np.isnan(column)
        with strict():
            if is_whole.all():
                return self._compiled(frame)
            values = np.full(size, np.nan)
            if len(rows := np.flatnonzero(is_whole)):
                values[rows] = self._compiled(frame.take(rows))
        if not self._parts:
            return values
        condition, then, otherwise = self._parts
        holds = condition(cells, size, ~is_whole if wanted is None else wanted & ~is_whole)
        branches = then(cells, size, np.abs(holds) > 0), otherwise(cells, size, holds == 0)
        return np.asarray(np.fmax.reduce([values, *branches]))


class _Fading(NamedTuple):
    """x[t] = kept * x[t-1] + news[t]."""

    kept: float
    news: _Formula

    @property
    def memory(self) -> int:
        return ceil(log(FORGOTTEN) / log(abs(self.kept))) if self.kept else 0


def draw_free(template: Template) -> dict[str, list[Mechanism]]:
    """The rules of each variable, other than an action, that has one at every step and draws nothing."""
    model = template.model
    rules: dict[str, list[Mechanism]] = {}
    for rule in model.mechanisms:
        rules.setdefault(rule.target.name, []).append(rule)

    def is_function(name: str) -> bool:
        variable, own = template.numbers[name], rules[name]
        is_whole = variable not in template.periodic or any(not rule.step for rule in own)
        draws = any(part.operator in DRAWS for rule in own for part in operations(rule.expression))
        return is_whole and not draws and variable not in template.actions

    return {
        name: [replace(rule, expression=with_params(rule.expression, model.params)) for rule in rules[name]]
        for name in filter(is_function, rules)
    }


def _counts_steps(rule: Mechanism) -> bool:
    is_numbered = any(term.index and not term.moves for term in terms_in(rule.expression))
    return bool(rule.step) or is_numbered or Time() in leaves(rule.expression)


def _lag(term: Term) -> int:
    return -term.offsets()[0] if term.moves else 0


def _label(name: str) -> str:
    return f"the definition of `{quoted(name)}`"
