"""The cells of a block of episodes, by step and episode."""

from collections.abc import Collection
from typing import Final

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..expressions.compiling import evaluate, inputs_of
from ..expressions.vocabulary import Vocabulary
from ..model.expressions import Category, Expression, Number, Operation, Time
from ..model.terms import Term, quoted
from .episodes import Episodes
from .rows import moment

_COMPARISONS: Final = ("==", "!=", "<", "<=", ">", ">=")


class Blank(Error):
    """A cell that is needed is empty."""

    def __init__(self, message: str, help: str, name: str) -> None:
        super().__init__(message, help=help)
        self.name = name

    def __reduce__(self) -> tuple[object, ...]:
        return Blank, (self.message, self.help, self.name)


class Sheet:
    """Step 1 is the row after the first `history` ones. A mask that would be all true is None."""

    def __init__(self, episodes: Episodes, vocabulary: Vocabulary, horizon: int, history: int) -> None:
        self.episodes = episodes
        self.vocabulary = vocabulary
        self.horizon = horizon
        self.history = history
        self.size = len(episodes.ids)
        self.last_steps = episodes.lengths - history
        self._shortest = int(episodes.lengths.min())
        self._columns = {name: vocabulary.from_logs(name, cells) for name, cells in episodes.columns.items()}

    def evaluate(
        self, expression: Expression, times: range, needed: Array | None, label: str, absent: Collection[Term] = ()
    ) -> Array:
        """Its value at these `t`, or 0 where it is not needed. An `absent` term does not exist there, and reads 0."""
        shape = len(times), self.size

        def cells_of(leaf: Term | Time) -> Array:
            if isinstance(leaf, Time):
                return np.array(times, int)[:, None]
            return np.zeros((1, 1)) if leaf in absent else self.cells(leaf, times, needed)

        cells = {leaf: cells_of(leaf) for leaf in inputs_of(expression)}
        if needed is None:
            return np.broadcast_to(evaluate(expression, cells, self.vocabulary, label), shape)
        result = np.zeros(shape)
        chosen = {leaf: np.broadcast_to(values, shape)[needed] for leaf, values in cells.items()}
        result[needed] = evaluate(expression, chosen, self.vocabulary, label)
        return result

    def holds(self, condition: Expression, times: range, among: Array, label: str) -> Array:
        """Where it is true, among these cells. A plain comparison is safe on any cell, so none is picked out first."""
        match condition:
            case Operation(sign, (Term() as term, Number() | Category())) if sign in _COMPARISONS:
                values = evaluate(condition, {term: self.look_up(term, times)[0]}, self.vocabulary, label)
                return np.asarray(among & (values != 0))
        return np.asarray(self.evaluate(condition, times, among, label) != 0)

    def cells(self, term: Term, times: range, needed: Array | None) -> Array:
        """The values at these `t`, or 0 where they are not needed."""
        values, missing = self.look_up(term, times)
        if missing is not None and times and (missing := missing if needed is None else missing & needed).any():
            row, episode = np.argwhere(np.atleast_2d(missing))[0].tolist()
            raise self.blank(term, times[row], episode)
        return values if needed is None else np.where(needed, values, 0)

    def look_up(self, term: Term, times: range) -> tuple[Array, Array | None]:
        """The values at these `t`, and which are missing. What lies before the first row is 0."""
        column = self._columns[term.name]
        blanks = self.episodes.blanks.get(term.name)
        if not term.index:
            return column[None], None if blanks is None else blanks[None]
        rows = self._rows(term, times)
        if rows.start >= 1 and rows.stop <= self._shortest + 1:
            within = slice(rows.start - 1, rows.stop - 1)
            if blanks is None or not blanks[within].any():
                return column[within], None
        numbers = np.array(rows, int)[:, None]
        missing = numbers > self.episodes.lengths
        if blanks is not None:
            missing |= _at_rows(blanks, numbers)
        return _at_rows(column, numbers), missing

    def at_own_times(self, term: Term, times: Array) -> tuple[Array, Array]:
        """Each episode's value at a `t` of its own, and whether it is missing."""
        column, blanks = self._columns[term.name], self.episodes.blanks.get(term.name)
        if not term.index:
            return column, np.zeros(self.size, bool) if blanks is None else blanks
        rows = self._rows(term, range(1)).start + times * term.moves
        cells = np.clip(rows, 1, len(column)) - 1, np.arange(self.size)
        return column[cells], (rows > self.episodes.lengths) | (False if blanks is None else blanks[cells])

    def is_missing(self, term: Term, times: range) -> Array:
        missing = self.look_up(term, times)[1]
        return np.broadcast_to(False if missing is None else missing, (len(times), self.size))

    def has_row(self, term: Term, times: range) -> Array:
        """Whether the episode goes on as far as the term's step."""
        rows = np.array(self._rows(term, times) if term.index else [0], int)[:, None]
        return np.broadcast_to(rows <= self.episodes.lengths, (len(times), self.size))

    def is_carried(self, term: Term, times: range) -> Array:
        carried = self.episodes.carried[term.name]
        return _at_rows(carried, np.array(self._rows(term, times), int)[:, None]) if term.index else carried[None]

    def blank(self, term: Term, t: int, episode: int) -> Blank:
        row = self._rows(term, range(t, t + 1)).start if term.index else None
        return blank_error(self.episodes, term.name, row, episode)

    def _rows(self, term: Term, times: range) -> range:
        assert term.index
        first = term.index.first.at(times.start, self.horizon) + self.history
        return range(first, first + (len(times) if term.moves else 1))


def _at_rows(cells: Array, numbers: Array) -> Array:
    """A block is only as high as its longest episode."""
    rows = np.clip(numbers[:, 0], 1, len(cells)) - 1
    return np.asarray(np.where(numbers > 0, cells[rows], cells.dtype.type(0)))


def blank_error(episodes: Episodes, name: str, row: int | None, episode: int) -> Blank:
    titles = episodes.titles.get(name, {})
    if row and titles and not titles.keys() & {row, None}:
        vertex = f"{quoted(name)}[{row}]"
        return Blank(f"no column holds `{vertex}`", f"load with `{vertex} = COLUMN`", name)
    title = titles.get(row) or titles.get(None, name)
    fix = f"fill it in; if NA is one of its categories, load with `text {quoted(title)}`"
    if row and episodes.times is not None and row <= episodes.lengths[episode]:
        where = moment(episodes.ids[episode], episodes.times[row - 1, episode])
    else:
        where = moment(episodes.ids[episode], None) + (f" at step {row}" if row else "")
    if sources := episodes.sources.get(name):
        message = (
            f"`{quoted(name)}` cannot be computed in {where}, for lack of a value of {', '.join(map(quoted, sources))}"
        )
        return Blank(message, "fill in the blanks and the rows up to there, or give it a column of its own", name)
    if row and episodes.entries is not None and row < episodes.entries[episode]:
        message = f"`{title}` is needed at step {row}, before episode {episodes.ids[episode]} enters the logs"
        return Blank(message, "leave out the episodes that enter late, or load without `origin`", name)
    if row and name in episodes.blanks and episodes.lengths.max() > 1:
        before_last = np.arange(1, len(episodes.blanks[name]) + 1)[:, None] < episodes.lengths
        if episodes.blanks[name][before_last].all() and row < episodes.lengths[episode]:
            fix = f"it is filled only on last rows: read it there, as `{quoted(name)}[T]` or `{quoted(name)}[T+1]`"
    return Blank(f"column `{title}` is blank in {where}", fix, name)
