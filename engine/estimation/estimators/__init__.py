"""The estimators that `estimate` sets side by side. Each file here adds one, by defining `ESTIMATOR`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import NamedTuple

from ..data.sample import Sample
from ..inference.estimate import Estimate
from ..sequential import SequentialRegression


@dataclass
class Evidence:
    """A policy's fitted values and weights, and the logs that they come from."""

    sample: Sample
    recursion: SequentialRegression
    curve: list[Estimate]
    """The doubly robust estimate of what is earned up to each step that was asked for."""
    has_whole_episodes: bool
    """Whether each episode of the logs runs from the first decision, and could reach the last."""
    knows_behaviour: bool
    """Whether the chance of an episode's actions is a product of chances that the nodes have."""
    notes: list[str] = field(default_factory=list)


class Estimator(NamedTuple):
    name: str
    position: int
    """In the table."""
    estimate: Callable[[Evidence], Estimate | None]
    """None leaves it out, where it would mislead."""


@cache
def estimators() -> list[Estimator]:
    found: list[Estimator] = [import_module(f"{__name__}.{module.name}").ESTIMATOR for module in iter_modules(__path__)]
    return sorted(found, key=lambda estimator: estimator.position)
