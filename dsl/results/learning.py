"""Results of `estimate`, `learn` and `show policy`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from .base import PYTHON_ONLY, Record, Result


@dataclass(frozen=True, kw_only=True)
class Figure(Record):
    value: float | None
    interval: tuple[float, float] | None


@dataclass(frozen=True, kw_only=True)
class Cell(Record):
    """A state and action that the policy reaches, and whose outcome the logs do not show."""

    step: int
    state: dict[str, int | float | str | tuple[float, float]]
    """Under regression, a number may be a range."""
    action: dict[str, int | float | str]
    chance: float


@dataclass(frozen=True, kw_only=True)
class FromState(Result):
    value: float | None = None
    """None if the doubt about unsupported cells exceeds the sampling error."""
    interval: tuple[float, float] | None = None
    """At 95%, and wide enough for whatever unsupported cells could pay."""
    estimators: dict[str, Figure] = field(default_factory=dict)
    unsupported: float | None = None
    """The chance that the policy reaches a state and action which the logs never show."""
    cells: tuple[Cell, ...] = ()
    more: bool = False
    episodes: int | float | None = None
    """How many the value comes from."""
    effective_episodes: float | None = None
    largest_weights: tuple[float, ...] = ()
    """Of importance sampling, on the scale where their mean is 1."""
    state: tuple[str, ...]
    """The definitions of the state that was used."""
    horizon: int
    exact: bool
    biased: bool
    """Whether the state is not valid, or the policy is judged on the episodes that it was learned from."""


@dataclass(frozen=True, kw_only=True)
class Estimate(FromState):
    method: Literal["tables", "regression", "mean"]


@dataclass(frozen=True, kw_only=True)
class Learned(FromState):
    """Its value comes from episodes that were held out of the learning."""

    policy: str
    method: str
    discount: float
    states: int | None
    """How many states it has an action for, over all its tables. None for a fitted policy."""
    trained_on: int | float | None
    decide: Callable[..., Any] = field(metadata=PYTHON_ONLY, compare=False)
    """The policy as a function: `decide({"L": 0.3}, t=2)`."""


@dataclass(frozen=True, kw_only=True)
class PolicyTable(Record):
    reads: tuple[str, ...]
    sets: tuple[str, ...]
    rows: tuple[tuple[int | float | str, ...], ...]


@dataclass(frozen=True, kw_only=True)
class PolicyListing(Result):
    rules: tuple[str, ...]
    """Those that are not tables."""
    tables: tuple[PolicyTable, ...]
    total: int
    """The number of rows in all its tables."""
    more: bool
