"""Which rows make an episode: `weight`, `origin`, `from` and `keep`, with a count of all that they leave out."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from ..arrays import Array, spread
from ..errors import Error
from .conditions import RowCondition
from .layout import Layout
from .recording import Flow, Reason
from .rows import Rows, starts_of
from .stored import FlatEpisodes


class Enrolment:
    def __init__(self, layout: Layout, categories: Mapping[str, tuple[str, ...]]) -> None:
        options = layout.options
        self._layout = layout
        self._start = RowCondition("from", options.start, categories) if options.start else None
        self._keep = RowCondition("keep", options.keep, categories) if options.keep else None
        self._rows = Counter[Reason | None]()
        self._episodes = Counter[Reason | None]()
        self._weights = Counter[Reason | None]()
        """Each by the reason for leaving them out. Under None are all that were read."""

    def flow(self, is_survey: bool) -> Flow:
        episodes = self._episodes if is_survey else self._weights
        rows_left_out, episodes_left_out = (
            {reason: count for reason, count in counts.items() if reason and count} for counts in (self._rows, episodes)
        )
        return Flow(self._rows[None], episodes[None], rows_left_out, episodes_left_out)

    def notes(self) -> list[str]:
        return [note for condition in (self._start, self._keep) if condition for note in condition.notes()]

    def nothing_left(self) -> Error:
        spelling = "check how its values are spelt in the table"
        if self._rows["keep"]:
            return Error("no episode's first row meets the condition after `keep`", help=spelling)
        if self._rows["from"]:
            return Error("no row meets the condition after `from`", help=spelling)
        if self._rows["origin"]:
            return Error("every row comes before the origin", help="`origin` is the time of step 1")
        return Error("every weight is 0" if self._rows["weight"] else "the logs have no rows")

    def enrolled(
        self, batch: FlatEpisodes, rows: Rows, by_row: Mapping[str, Array], ends: Array, first_steps: Array | None
    ) -> FlatEpisodes:
        """The episodes that start within the batch's own, which stop at `ends` and begin at `first_steps`.

        `by_row` has what the conditions read beside the series, and any unindexed variable that each start reads anew.
        """
        owners = np.arange(len(ends))
        firsts = np.zeros_like(ends)
        weights = np.ones(len(ends)) if batch.weights is None else batch.weights
        in_use = rows.counts

        def count(reason: Reason, left_out: Array) -> None:
            """The rows that no episode starts before any more, and the episodes of these owners."""
            nonlocal in_use
            earliest = ends.copy()
            np.minimum.at(earliest, owners, firsts)
            before, in_use = in_use, np.clip(ends - earliest, 0, rows.counts)
            self._count(reason, before - in_use, weights[left_out])

        def keep(reason: Reason, is_kept: Array) -> None:
            nonlocal owners, firsts
            left_out, owners, firsts = owners[~is_kept], owners[is_kept], firsts[is_kept]
            count(reason, left_out)

        self._count(None, rows.counts, weights)
        if ends is not batch.lengths:
            count("blank", owners[:0])
        if batch.weights is not None:
            keep("weight", weights > 0)
        if first_steps is not None:
            firsts = np.maximum(1 - first_steps, 0)[owners]
            keep("origin", firsts < ends[owners])
        starts = starts_of(batch.lengths)
        if self._start:
            before = owners
            candidates, later = spread(ends[owners] - firsts)
            owners, firsts = owners[candidates], firsts[candidates] + later
            (met,) = np.nonzero(self._holds(self._start, batch, by_row, owners, starts[owners] + firsts))
            if not self._layout.options.from_each:
                met = met[np.unique(owners[met], return_index=True)[1]]
            owners, firsts = owners[met], firsts[met]
            count("from", np.setdiff1d(before, owners))
        if self._keep:
            keep("keep", self._holds(self._keep, batch, by_row, owners, starts[owners] + firsts))
        if first_steps is not None:
            batch = batch._replace(entries=first_steps)
        if len(owners) == len(ends) and not self._start and np.array_equal(ends - firsts, batch.lengths):
            return batch
        batch = batch.take(owners)
        return batch._replace(
            starts=starts[owners] + firsts,
            lengths=ends[owners] - firsts,
            pasts=firsts if self._layout.fixes_time_zero else None,
            entries=None if batch.entries is None else batch.entries + firsts,
            baseline=batch.baseline | {n: by_row[n][starts[owners] + firsts] for n in batch.baseline if n in by_row},
        )

    def _count(self, reason: Reason | None, rows: Array, weights: Array) -> None:
        self._rows[reason] += int(rows.sum())
        self._episodes[reason] += len(weights)
        self._weights[reason] += round(weights.sum())

    @staticmethod
    def _holds(
        condition: RowCondition, batch: FlatEpisodes, by_row: Mapping[str, Array], owners: Array, rows: Array
    ) -> Array:
        columns = {**batch.series, **by_row}
        cells = {n: columns[n][rows] if n in columns else batch.baseline[n][owners] for n in condition.names}
        return condition.holds(cells, len(rows))
