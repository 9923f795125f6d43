"""Logs as blocks of whole episodes, whether they were simulated or loaded."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Episodes:
    """`columns["L"][k - 1, i]` is L[k] in episode i. An unindexed variable has no step axis."""

    columns: Mapping[str, "NDArray[Any]"]
    lengths: "NDArray[Any]"
    """The number of steps logged for each episode. Cells past it mean nothing, and may be missing."""
    ids: "NDArray[Any]"
    weights: "NDArray[Any] | None" = None
    """How many episodes each one stands for."""
    blanks: Mapping[str, "NDArray[Any]"] = field(default_factory=dict)
    """For a column with empty cells, a mask of them."""
    times: "NDArray[Any] | None" = None
    """Beside blanks, the time of each cell as the table gave it."""
    titles: Mapping[str, Mapping[int | None, str]] = field(default_factory=dict)
    """The table's column for each step of a variable. Under None is the one for all other steps."""
    clusters: "NDArray[Any] | None" = None
    """The label of each episode's independent unit, as the table gave it. None makes each episode its own."""
    entries: "NDArray[Any] | None" = None
    """The step of each episode's first logged row. Cells before it are blank, and `lengths` counts from step 1."""
    carried: Mapping[str, "NDArray[Any]"] = field(default_factory=dict)
    """For a column whose blanks took the last value seen, a mask of those cells. They are not in `blanks`."""
    sources: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For a computed variable with blanks, the columns that it comes from."""

    def take(self, kept: "NDArray[Any]") -> "Episodes":
        """The episodes at these positions."""

        def some(cells: "NDArray[Any] | None") -> Any:
            return None if cells is None else cells.take(kept, axis=-1)

        return replace(
            self,
            columns={name: some(cells) for name, cells in self.columns.items()},
            lengths=some(self.lengths),
            ids=some(self.ids),
            weights=some(self.weights),
            blanks={name: some(cells) for name, cells in self.blanks.items()},
            times=some(self.times),
            clusters=some(self.clusters),
            entries=some(self.entries),
            carried={name: some(cells) for name, cells in self.carried.items()},
        )


class Logs(Protocol):
    @property
    def episodes(self) -> int: ...

    @property
    def weight(self) -> float:
        """How many episodes they stand for. Under sampling weights, each stands for one."""

    @property
    def steps(self) -> int:
        """The length of the longest episode."""

    @property
    def names(self) -> Collection[str]:
        """The variables that were logged."""

    @property
    def categories(self) -> Mapping[str, tuple[str, ...]]:
        """For a text variable, its sorted values. Its column holds positions in this tuple."""

    @property
    def is_survey(self) -> bool:
        """Whether weights say how much each episode matters. Otherwise they count identical episodes."""

    @property
    def has_ids(self) -> bool:
        """Whether the ids name the episodes. Otherwise they only number them, and other logs may do so differently."""

    @property
    def is_clustered(self) -> bool: ...

    @property
    def has_counts(self) -> bool:
        """Whether each episode has a weight that counts identical ones."""

    @property
    def has_late_entries(self) -> bool:
        """Whether some episode's first row comes after step 1."""

    @property
    def may_be_blank(self) -> Collection[str]:
        """No other variable has an empty cell on a logged row."""

    def blocks(self, names: Collection[str]) -> Iterator[Episodes]:
        """All episodes, with these columns, in blocks of bounded size and always in the same order."""
