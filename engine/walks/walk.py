"""A walk: vertices with an arrow between each two."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from .graph import FLIPPED, Arrow

V = TypeVar("V")
W = TypeVar("W")


@dataclass(frozen=True)
class Walk(Generic[V]):
    vertices: tuple[V, ...]
    arrows: tuple[Arrow, ...] = ()

    def reversed(self) -> "Walk[V]":
        return Walk(self.vertices[::-1], tuple(FLIPPED[arrow] for arrow in self.arrows[::-1]))

    def map(self, rename: Callable[[V], W]) -> "Walk[W]":
        return Walk(tuple(map(rename, self.vertices)), self.arrows)

    def path(self) -> "Walk[V]":
        """Cut out every loop. An open walk becomes a path whose colliders are ancestors of the conditioned set."""
        last_visit = {vertex: position for position, vertex in enumerate(self.vertices)}
        if len(last_visit) == len(self.vertices):
            return self
        kept = [last_visit[self.vertices[0]]]
        while kept[-1] < len(self.arrows):
            kept.append(last_visit[self.vertices[kept[-1] + 1]])
        return Walk(tuple(self.vertices[i] for i in kept), tuple(self.arrows[i] for i in kept[:-1]))

    def colliders(self) -> list[V]:
        inner = zip(self.vertices[1:], self.arrows, self.arrows[1:], strict=False)
        return [vertex for vertex, before, after in inner if before != "<-" and after != "->"]

    def words(self) -> list[str]:
        """Vertices and arrows in turn, as results show them."""
        words = [""] * (2 * len(self.arrows) + 1)
        words[::2], words[1::2] = map(str, self.vertices), self.arrows
        return words

    def __str__(self) -> str:
        return " ".join(self.words())
