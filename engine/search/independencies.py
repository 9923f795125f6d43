"""The conditional independencies that a graph implies, and that logs can test."""

from collections.abc import Iterator
from typing import NamedTuple

from ..model.timeline import Timeline
from ..walks.graph import ARROWS
from .moral import Cuts
from .separators import Arrays


class Independence(NamedTuple):
    """Vertices of the timeline."""

    left: int
    right: int
    given: list[int]


def implied_independencies(timeline: Timeline) -> Iterator[Independence]:
    """One for each pair of observed vertices that some observed set separates, with a minimal such set."""
    arrays = Arrays(timeline, timeline.vertices(timeline.first))
    arrays.observed &= arrays.vertices >= 0  # Logs need not hold what came before step 1.
    observed = arrays.listed(arrays.observed)
    nothing = arrays.mask(())
    for position, later in enumerate(observed):
        adjacent = {other for arrow in ARROWS for other in timeline.neighbours(later, arrow)}
        for earlier in observed[:position]:
            if earlier not in adjacent:
                cuts = Cuts(arrays.graph, arrays.mask([later]), arrays.mask([earlier]), arrays.observed, nothing)
                if (cut := next(cuts.minimal(), None)) is not None:
                    yield Independence(earlier, later, arrays.listed(cut))
