"""Results of `estimate`, `learn` and `show policy`."""

from dataclasses import dataclass

from .base import Record, Result


@dataclass(frozen=True, kw_only=True)
class FromState(Result):
    state: tuple[str, ...]
    """The definitions of the state that was used."""
    horizon: int
    exact: bool
    biased: bool
    """Whether the state fails `check sharp`, so that nothing guarantees the answer."""


@dataclass(frozen=True, kw_only=True)
class Estimate(FromState):
    value: float | None
    unsupported: float
    """The chance that the policy reaches a state and action which the logs never show."""


@dataclass(frozen=True, kw_only=True)
class Learned(FromState):
    policy: str
    method: str
    discount: float
    states: int
    """How many states it has an action for, over all its tables."""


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
