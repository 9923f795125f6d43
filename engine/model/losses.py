"""The points within a stage at which an episode can be lost from view."""

from collections.abc import Sequence
from typing import NamedTuple


class Loss(NamedTuple):
    logged: frozenset[int]
    """What the stage has shown by then, other than its actions and the marks of loss."""
    follows_ending: bool
    """Whether it is known by then if the episode is over. One that is over cannot be lost."""
    unordered: frozenset[int] = frozenset()
    """What the graph puts neither before it nor after it. Logs may or may not show these."""
    marks: frozenset[int] = frozenset()
    """What `censored` reads to tell of it."""
    hidden: frozenset[int] = frozenset()
    """The marks, and what the graph puts after them within their step."""
    causes: frozenset[int] = frozenset()
    """Where rows just stop, no edges say why, so the loss may depend on any of these."""


class Losses(NamedTuple):
    before_reward: Loss | None = None
    after_reward: Loss | None = None


def merged(reasons: Sequence[Losses]) -> Losses:
    """The losses that fall on one side of the reward, as one. It shows for certain only what all of them show."""
    return Losses(*(_as_one([loss for loss in side if loss]) for side in zip(*reasons, strict=True)))


def _as_one(losses: Sequence[Loss]) -> Loss | None:
    if not losses[1:]:
        return next(iter(losses), None)
    logged, follows_ending, *others = zip(*losses, strict=True)
    unordered, marks, hidden, causes = (frozenset[int]().union(*sets) for sets in others)
    certain = frozenset.intersection(*logged)
    return Loss(certain, all(follows_ending), unordered.union(*logged) - certain - hidden, marks, hidden, causes)
