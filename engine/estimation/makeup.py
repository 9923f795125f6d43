"""How the episodes of some logs came to be there: in clusters, as counts, or by entering late."""

from collections.abc import Iterator
from itertools import islice

from ..logs.episodes import Episodes, Logs
from ..simulation.logs import SimulatedLogs


def is_clustered(logs: Logs) -> bool:
    return any(block.clusters is not None for block in islice(_loaded_blocks(logs), 1))


def has_counts(logs: Logs) -> bool:
    """Whether each episode has a weight that counts identical ones."""
    return not logs.is_survey and any(block.weights is not None for block in islice(_loaded_blocks(logs), 1))


def has_late_entries(logs: Logs) -> bool:
    """Whether some episode's first row comes after step 1."""
    return any(block.entries is not None and (block.entries > 1).any() for block in _loaded_blocks(logs))


def _loaded_blocks(logs: Logs) -> Iterator[Episodes]:
    """Simulated logs have none of these, and to read them may be to draw them again."""
    return iter(()) if isinstance(logs, SimulatedLogs) else logs.blocks(())
