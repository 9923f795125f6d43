"""Which column of a table holds which variable."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from .options import LoadOptions

Timing = Literal["steps", "duration", "spells", "visits"]
"""What a row's time is: a step, how long a person was followed, from a begin to an end, or any moment."""


@dataclass(frozen=True)
class Layout:
    """Columns are given by their position in `header`."""

    header: Sequence[str]
    options: LoadOptions
    is_long: bool
    """Whether each variable has one column for all steps. Otherwise a row is a whole episode."""
    timing: Timing
    id: int | None
    time: int | None
    """Where a row has an end, this is its begin."""
    end: int | None
    """The end of each row, or its duration."""
    allows_gaps: bool
    weight: int | None
    is_survey: bool
    """Whether the weights are sampling weights even if they are whole numbers."""
    cluster: int | None
    verbatim: frozenset[int]
    baseline: dict[str, int]
    """The unindexed variables."""
    series: dict[str, dict[int | None, int]]
    """For each indexed variable, the column of each step. Under None is the column that has a row for every step."""
    flags: dict[str, int]
    """The columns that `split`, `from` and `keep` read, other than variables."""
    added: tuple[str, ...]
    """The variables that `all` makes of columns."""

    def columns_of(self, name: str) -> list[int]:
        if name in self.series:
            return list(self.series[name].values())
        return [self.baseline[name] if name in self.baseline else self.flags[name]]

    @property
    def names(self) -> list[str]:
        return [*self.baseline, *self.series, *self.flags]

    @property
    def has_ids(self) -> bool:
        return self.id is not None and not self.options.split

    @property
    def has_a_row_an_episode(self) -> bool:
        """Where no id says otherwise."""
        return not self.is_long or (self.end is not None and not self.options.split)

    @property
    def clusters_by_id(self) -> bool:
        """Whether the episodes that come of one id are a cluster."""
        return self.cluster is None and bool(self.options.from_each or (self.options.split_at_gaps and self.has_ids))

    @property
    def fixes_time_zero(self) -> bool:
        return bool(self.options.start) and not self.options.origin

    @property
    def unused(self) -> list[str]:
        """The titles of the columns that hold no variable of the graph."""
        used = {
            column
            for name in (*self.baseline, *self.series)
            if name not in self.added
            for column in self.columns_of(name)
        }
        return [title for column, title in enumerate(self.header) if column not in {*used, self.id, self.weight}]

    @property
    def carried(self) -> set[str]:
        return {term.name for term in self.options.carry}

    @property
    def titles(self) -> dict[str, dict[int | None, str]]:
        columns: dict[str, dict[int | None, int]] = {name: {None: column} for name, column in self.baseline.items()}
        return {name: {k: self.header[c] for k, c in steps.items()} for name, steps in (columns | self.series).items()}

    @cached_property
    def steps_in_a_row(self) -> int:
        steps = (step or 1 for columns in self.series.values() for step in columns)
        return 1 if self.is_long else max(steps, default=1)


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
