"""Counts of (state, action, next state), from logs or from the mechanisms."""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

import numpy as np

from ..errors import Error
from ..logs.episodes import Episodes, Logs
from ..model.expressions import Time, terms_in
from ..model.terms import Term, Vertex, quoted
from ..progress import Progress
from ..simulation.categories import Vocabulary
from ..simulation.draws import NotFinite
from ..simulation.evaluation import evaluate
from ..simulation.exact import joints
from ..simulation.grouping import Array, grouped
from ..simulation.schedule import Schedule
from .layout import Kind, Layout, Span

MAX_FRACTIONS: Final = 100
"""A variable with more distinct values than this, not all whole, is taken to be continuous."""
MAX_TRANSITIONS: Final = 20_000_000


class Tally(NamedTuple):
    """Rows of the state, the action and the next state, each with its weight and its weighted reward."""

    columns: Sequence[Array]
    weights: Array
    earnings: Array

    def merged(self) -> "Tally":
        ids, examples = grouped(self.columns, len(self.weights))
        columns = [column[examples] for column in self.columns]
        return Tally(columns, np.bincount(ids, self.weights), np.bincount(ids, self.earnings))

    def plus(self, other: "Tally") -> "Tally":
        columns = [np.concatenate(pair) for pair in zip(self.columns, other.columns, strict=True)]
        weights, earnings = (np.concatenate(pair) for pair in zip(self[1:], other[1:], strict=True))
        return Tally(columns, weights, earnings).merged()


class Tallies(dict[tuple[Kind, Kind | None], Tally]):
    """One tally for each kind of decision and kind that follows it."""

    size = 0
    opening: Tally | None = None
    """That of the first decision alone."""

    def add(self, k: int, kinds: tuple[Kind, Kind | None], tally: Tally) -> None:
        if not (seen := tally.weights > 0).all():
            tally = Tally([column[seen] for column in tally.columns], tally.weights[seen], tally.earnings[seen])
        if k == 1:
            self.opening = self.opening.plus(tally) if self.opening else tally
        if earlier := self.get(kinds):
            self.size, tally = self.size - len(earlier.weights), earlier.plus(tally)
        self[kinds] = tally
        self.size += len(tally.weights)
        if self.size > MAX_TRANSITIONS:
            message = f"the tables would hold more than {MAX_TRANSITIONS:,} transitions"
            raise Error(message, help="use a smaller state, or declare `stationary` if the steps are alike")


def from_mechanisms(layout: Layout, schedule: Schedule, progress: Progress) -> Tallies:
    """The shares that endless logs would show. The schedule must have the layout's `watch`."""
    tallies, starts = Tallies(), [span.steps.start for span in layout.spans()]
    try:
        for k, columns, weights, earnings in joints(schedule, starts, progress):
            tallies.add(k, (layout.kind(k), layout.following(k)), Tally(columns, weights, earnings))
    except NotFinite as obstacle:
        raise not_finite(str(obstacle)) from None
    return tallies


def not_finite(obstacle: str) -> Error:
    fix = "`simulate` some episodes, and leave out `exactly`"
    return Error(f"`exactly` needs a finite model, but {obstacle}", help=fix)


def from_logs(layout: Layout, logs: Logs, vocabulary: Vocabulary, progress: Progress) -> Tallies:
    tallies, spans = Tallies(), list(layout.spans())
    for reader in readers(layout, logs, vocabulary, progress):
        for span in spans:
            terms = layout.columns(span.steps.start)
            columns = [reader.column(term, span.steps).ravel() for term in terms]
            weights = np.broadcast_to(reader.weights, (len(span.steps), len(reader.weights))).ravel()
            tally = Tally(columns, weights, (reader.rewards(span) * reader.weights).ravel()).merged()
            tallies.add(span.steps.start, (span.kind, span.following), tally)
            for term, column in zip(terms, tallies[span.kind, span.following].columns, strict=True):
                _require_discrete(term, column)
    return tallies


def logged_mean(layout: Layout, logs: Logs, vocabulary: Vocabulary, progress: Progress) -> float:
    """The mean discounted total of the logged episodes."""
    discount, total, count = float(layout.template.model.discount), 0.0, 0.0
    for reader in readers(layout, logs, vocabulary, progress):
        count += reader.weights.sum()
        for span in layout.spans():
            total += discount ** (np.array(span.steps) - 1) @ reader.rewards(span) @ reader.weights
    return float(total / count)


class Reader:
    """Reads terms from one block of episodes, with a row for each decision."""

    def __init__(self, layout: Layout, episodes: Episodes, logs: Logs, vocabulary: Vocabulary) -> None:
        self.layout, self.episodes, self.vocabulary = layout, episodes, vocabulary
        self.weights = np.ones(len(episodes.ids)) if episodes.weights is None else episodes.weights
        self._columns = {name: vocabulary.from_logs(name, column) for name, column in episodes.columns.items()}
        if len(short := np.flatnonzero(episodes.lengths < min(logs.steps, layout.horizon))):
            raise Error(
                f"episode {episodes.ids[short[0]]} ends early, at step {episodes.lengths[short[0]]}",
                help="say why episodes end, with `terminal` or `censored`",
            )

    def column(self, term: Term, steps: range) -> Array:
        episodes, shape = self.episodes, (len(steps), len(self.weights))
        column, blanks = self._columns[term.name], episodes.blanks.get(term.name)
        first = None
        if term.index:
            first = term.index.first.at(steps.start, self.layout.horizon)
            rows = slice(first - 1, first - 1 + (len(steps) if term.moves else 1))
            if len(short := np.flatnonzero(episodes.lengths < rows.stop)):
                message = f"episode {episodes.ids[short[0]]} ends before `{Vertex(term.name, rows.stop)}`"
                raise Error(message, help="choose a shorter `horizon`, or say why with `terminal` or `censored`")
            column, blanks = column[rows], None if blanks is None else blanks[rows]
        if blanks is not None and blanks.any():
            step, episode = np.argwhere(np.atleast_2d(blanks))[0]
            vertex = Vertex(term.name, first and first + int(step))
            raise Error(
                f"`{vertex}` is blank in episode {episodes.ids[episode]}", help="fill it in, or drop the episode"
            )
        return np.broadcast_to(column, shape)

    def rewards(self, span: Span) -> Array:
        shape, payment = (len(span.steps), len(self.weights)), self.layout.process.payments.after(span.steps.start)
        if not payment:
            return np.zeros(shape)
        times = range(payment.t, payment.t + len(span.steps))
        values: dict[Term | Time, Array] = {Time(): np.array(times)[:, None]}
        for term, exists in zip(terms_in(payment.expression), span.kind.payment_reads, strict=True):
            values[term] = self.column(term, times) if exists else np.zeros(1)
        return np.broadcast_to(evaluate(payment.expression, values, self.vocabulary, "the reward"), shape)


def readers(layout: Layout, logs: Logs, vocabulary: Vocabulary, progress: Progress) -> Iterator[Reader]:
    kinds = {span.kind for span in layout.spans()}
    terms = (t for k in kinds for t in (*k.members, *k.actions, *(terms_in(k.payment) if k.payment else ())))
    names, done = sorted({term.name for term in terms}), 0
    for name in names:
        if name not in logs.names:
            raise Error(f"the logs do not have `{quoted(name)}`", help="`simulate` or `load` logs that have it")
    for episodes in logs.blocks(names):
        progress("counting", done / logs.episodes)
        done += len(episodes.ids)
        yield Reader(layout, episodes, logs, vocabulary)


def _require_discrete(term: Term, column: Array) -> None:
    if column.dtype.kind == "f" and (column != np.floor(column)).any() and len(np.unique(column)) > MAX_FRACTIONS:
        raise Error(
            f"`{quoted(term.name)}` is continuous, and a table needs states and actions that recur",
            help="give the model a rounded copy of it, and use that",
        )
