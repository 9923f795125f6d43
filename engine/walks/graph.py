"""What the walk algebra needs of a mixed graph, and plain directed searches on one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Final, Literal, Protocol, TypeVar

Arrow = Literal["->", "<-", "<->"]
ARROWS: Final[tuple[Arrow, ...]] = ("->", "<-", "<->")
FLIPPED: Final[dict[Arrow, Arrow]] = {"->": "<-", "<-": "->", "<->": "<->"}

Item = TypeVar("Item")


class Graph(Protocol):
    """Vertices are integers. Neighbours are worked out on demand, so a graph may be far larger than memory."""

    def __contains__(self, vertex: int) -> bool: ...

    def neighbours(self, vertex: int, arrow: Arrow) -> Sequence[int]:
        """Each `w` with the edge `vertex arrow w`. One may be listed twice."""


def reachable(starts: Iterable[Item], successors: Callable[[Item], Iterable[Item]]) -> Iterator[Item]:
    """The starts and all that follows from them, nearest first."""
    queue = list(dict.fromkeys(starts))
    seen = set(queue)
    for item in queue:
        yield item
        for following in successors(item):
            if following not in seen:
                seen.add(following)
                queue.append(following)


def depth_first(
    starts: Iterable[Item], successors: Callable[[Item], Iterable[Item]]
) -> tuple[list[Item], list[Item] | None]:
    """All that is reachable, in topological order if there is one, and the first cycle met (its start repeated)."""
    finished: dict[Item, None] = {}
    trail: dict[Item, None] = {}
    cycle = None
    branches = [iter(starts)]
    while branches:
        for item in branches[-1]:
            if item in trail:
                if cycle is None:
                    items = list(trail)
                    cycle = [*items[items.index(item) :], item]
            elif item not in finished:
                trail[item] = None
                branches.append(iter(successors(item)))
                break
        else:
            branches.pop()
            if trail:
                finished[trail.popitem()[0]] = None
    return list(reversed(finished)), cycle
