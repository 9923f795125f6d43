"""Where the graph does not order a loss and an outcome of the same row, the blanks of the logs do."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..expressions.vocabulary import Vocabulary
from ..model.endings import Ending, LostRows
from ..model.expressions import Expression, Number, terms_in
from ..model.order import Order
from ..model.template import Template
from ..model.terms import Term, quoted
from ..model.unrolling import unroll
from .episodes import Logs
from .recording import recording_of
from .sheet import Sheet
from .stops import NEVER, first_stop, like_stages, terms_of


def as_logged(template: Template, endings: Sequence[Ending], logs: Logs) -> tuple[Ending, ...]:
    """The endings, with what the rows of lost episodes hold. It takes one pass over a few columns, or none."""
    if not any(ending.kind == "censored" for ending in endings):
        return tuple(endings)
    timed = LostRows(overrules_edges=recording_of(logs).times_losses)
    horizon = template.horizon or logs.steps
    timeline = unroll(template.with_start("fresh") if template.is_running else template, horizon)
    order = Order(timeline, [replace(ending, lost_rows=timed) for ending in endings])
    marked, unmarked = _Survey(order, logs).run()
    return tuple(
        replace(ending, lost_rows=marked if ending.condition else unmarked) if ending.kind == "censored" else ending
        for ending in endings
    )


class _Survey:
    def __init__(self, order: Order, logs: Logs) -> None:
        self._order = order
        self._logs = logs
        self._unordered = [
            (option, run, term)
            for option in (order.censored.options if order.censored else ())
            for run in like_stages(order)
            for term in terms_of(order, order.unordered_outcomes(run.start, option), run.start)
            if term.name in logs.names
        ]
        self._on_last_rows = [names for names in self._lacking() if names and names.issubset(logs.may_be_blank)]
        self._is_timed = recording_of(logs).times_losses
        self._shown: dict[Expression, dict[str, set[float]]] = defaultdict(lambda: defaultdict(set))
        """For each option, the variables that its lost rows show, with a few of their values."""
        self._hidden: dict[Expression, set[str]] = defaultdict(set)
        self._lacked: set[str] = set()

    def run(self) -> tuple[LostRows, LostRows]:
        """For the losses that a condition marks, and for those that none does."""
        order, logs = self._order, self._logs
        read = {name for condition in order.conditions for name in condition.names}
        if (self._unordered or self._on_last_rows) and read.issubset(logs.names):
            vocabulary = Vocabulary(logs.categories, [each.condition for each in order.conditions])
            for episodes in logs.blocks(read.union(*self._on_last_rows, (t.name for *_, t in self._unordered))):
                self._add(Sheet(episodes, vocabulary, order.timeline.horizon, 0))
        for option, values in self._shown.items():
            if not self._is_timed and all(self._may_be_filler(option, *pair) for pair in values.items()):
                raise self._question(option, set(values))
        shown, hidden = (frozenset[str]().union(*found.values()) for found in (self._shown, self._hidden))
        return LostRows(shown, hidden, self._is_timed), LostRows(hidden=frozenset(self._lacked))

    def _may_be_filler(self, option: Expression, name: str, values: set[float]) -> bool:
        """Whether it is 0 on every lost row. Any one category or code of an event, such as 'no', is as good as 0."""
        is_code = name in self._logs.categories or bool(self._order.terminal and name in self._order.terminal.names)
        return name not in self._hidden[option] and len(values) == 1 and (is_code or values == {0})

    def _lacking(self) -> Iterator[set[str]]:
        """The sets of variables for which it matters whether an episode that just stops can lack them all."""
        order = self._order
        if order.at_end == "censored" and order.terminal:
            yield order.terminal.names
        if order.at_end == "censored" and order.censored:
            yield from ({term.name} for term in terms_in(order.timeline.template.model.reward or Number(0)))

    def _add(self, sheet: Sheet) -> None:
        censored, terminal = self._order.censored, self._order.terminal
        lost_at = {each: first_stop(sheet, censored, each).holds for each in censored.options} if censored else {}
        over_at = [first_stop(sheet, terminal, each).holds for each in terminal.options] if terminal and lost_at else []
        stopped_at = np.min([np.full(sheet.size, NEVER), *lost_at.values(), *over_at], axis=0)
        for option, run, term in self._unordered:
            is_lost = (lost_at[option] == stopped_at) & (run.start <= stopped_at) & (stopped_at < run.stop)
            values, is_blank = sheet.at_own_times(term, np.where(is_lost, stopped_at, run.start))
            titles = sheet.episodes.titles
            if titles and not self._is_timed and any(titles[term.name] == titles.get(t.name) for t in terms_in(option)):
                continue  # One column tells both, and a cell that says "lost" holds no outcome.
            if (is_lost & is_blank).any():
                self._hidden[option].add(term.name)
            if len(shown := values[is_lost & ~is_blank]):
                self._shown[option][term.name] |= {shown.min(), shown.max()}
        for names in self._on_last_rows:
            if (np.all([_lacks_last(sheet, name) for name in names], axis=0) & (stopped_at == NEVER)).any():
                self._lacked |= names

    def _question(self, option: Expression, names: set[str]) -> Error:
        order = self._order
        assert order.censored
        k = next(run.start for each, run, _ in self._unordered if each == option)
        mark = Term.at(order.timeline.template.vertex(max(order.censored.news(k, option))).name, "t")
        outcomes = ", ".join(str(Term.at(name, "t")) for name in sorted(names))
        return Error(
            f"{' and '.join(f'`{quoted(name)}`' for name in sorted(names))} {'are' if len(names) > 1 else 'is'} the "
            "same on every row where an episode is lost: was that seen before the loss, or is it a filler?",
            help=f"add the edge `{outcomes} -> {mark}` if it was seen, or `{mark} -> {outcomes}` if it is a filler",
        )


def _lacks_last(sheet: Sheet, name: str) -> Array:
    """Whether the variable is blank on each episode's last row."""
    blanks = sheet.episodes.blanks.get(name)
    if blanks is None:
        return np.zeros(sheet.size, bool)
    return blanks if blanks.ndim == 1 else np.asarray(blanks[sheet.episodes.lengths - 1, np.arange(sheet.size)])
