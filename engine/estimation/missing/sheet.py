"""A sheet that reads on past the blanks which the model explains."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...expressions.vocabulary import Vocabulary
from ...logs.episodes import Episodes
from ...logs.sheet import Sheet
from ...model.terms import Term


class Read(NamedTuple):
    """The cells of one term that some transitions need."""

    name: str
    times: range
    rows: Array
    """For each time, its row of the logs, from 0. An unindexed variable has just one."""
    needed: Array
    """By time and episode."""


class LenientSheet(Sheet):
    """`unseen` has the code that a blank is read as. A blank at random borrows a logged value, which gets no weight."""

    def __init__(
        self,
        episodes: Episodes,
        vocabulary: Vocabulary,
        horizon: int,
        history: int,
        at_random: Collection[str],
        unseen: Mapping[str, float],
    ) -> None:
        marks = {name: episodes.blanks[name] for name in unseen if name in episodes.blanks}
        blanks = {name: mask for name, mask in episodes.blanks.items() if name not in marks}
        # A regression is told which values are blanks in the way that it is told which were carried over one.
        carried = {
            **episodes.carried,
            **{name: mask | episodes.carried.get(name, False) for name, mask in marks.items()},
        }
        super().__init__(replace(episodes, blanks=blanks, carried=carried), vocabulary, horizon, history)
        self._at_random = at_random
        self.reads: list[Read] = []
        for name, mask in marks.items():
            self._columns[name] = np.where(mask, unseen[name], self._columns[name].astype(float))
        for name in blanks.keys() & at_random:
            column = self._columns[name] = self._columns[name].copy()
            has_row = np.arange(len(column))[:, None] < episodes.lengths if column.ndim > 1 else True
            column[blanks[name]] = np.resize(column[has_row & ~blanks[name]], np.count_nonzero(blanks[name]))

    def cells(self, term: Term, times: range, needed: Array | None) -> Array:
        if term.name not in self._at_random or not times:
            return super().cells(term, times, needed)
        shape = len(times), self.size
        wanted = np.broadcast_to(True if needed is None else needed, shape)
        rows = np.broadcast_to(np.array(self._rows(term, times)) - 1 if term.index else 0, len(times))
        has_row = self.has_row(term, times)
        if (entries := self.episodes.entries) is not None and term.index:
            has_row = has_row & ((rows[:, None] < 0) | (rows[:, None] + 1 >= entries))
        super().cells(term, times, wanted & ~has_row)  # A row that is not there is no blank at random.
        self.reads.append(Read(term.name, times, rows, wanted & (rows[:, None] >= 0)))
        return np.where(wanted, self.look_up(term, times)[0], 0)
