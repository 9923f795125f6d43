"""How logs were recorded and read, beyond what their cells hold."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from .episodes import Logs

Reason = Literal["blank", "weight", "origin", "from", "keep"]


class Clock(NamedTuple):
    """The length of a step in the logs' own time."""

    length: float
    unit: str
    """Such as `day` or `month` for dates. For numbers, the title of their column."""


class Flow(NamedTuple):
    """What was read, and what is in no episode. An episode with a count stands for that many."""

    rows: int
    episodes: int
    rows_left_out: dict[Reason, int]
    episodes_left_out: dict[Reason, int]


@dataclass(frozen=True)
class Recording:
    clock: Clock | None = None
    flow: Flow | None = None
    times_losses: bool = False
    """Whether outcomes are blank exactly where a loss came before them, so that none is a filler."""
    fixes_time_zero: bool = False
    """Whether `from` says where step 1 is. The rows before it are then the only history."""
    counts_clusters: bool = False
    """Whether a count stands for so many people, each of whom is a cluster of episodes."""
    notes: tuple[str, ...] = ()
    """What was assumed in reading weights, and in cutting time into steps."""


def recording_of(logs: Logs) -> Recording:
    """Simulated logs have none of their own."""
    return getattr(logs, "recording", Recording())
