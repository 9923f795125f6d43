"""Which column of a table holds which variable."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from .options import LoadOptions


@dataclass(frozen=True)
class Layout:
    """Columns are given by their position in `header`."""

    header: Sequence[str]
    options: LoadOptions
    is_long: bool
    """Whether each row is a step. Otherwise it is a whole episode."""
    id: int | None
    time: int | None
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
    """The columns that `split` and `from` read, other than variables."""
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
