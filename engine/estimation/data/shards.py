"""Random parts of a cohort, for logs that a regression cannot hold whole."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, scrambled


class Shard(NamedTuple):
    number: int
    among: int
    """How many there are."""

    def holds(self, places: Array) -> Array:
        """For the episodes at these places in the cohort, whether they are its own.

        They are dealt in rounds, so that all shards are as large and span any order that the logs were sorted in.
        Each round starts at a random shard, since treated and untreated may come in turns.
        """
        starts = (scrambled(places // self.among) % np.uint64(self.among)).astype(int)
        return np.asarray((places + starts) % self.among == self.number)
