"""The estimators that `estimate` sets side by side. Each file here adds one, by defining `ESTIMATOR`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import NamedTuple

from ...model.mechanisms import Policy
from ..data.sample import Sample
from ..inference.estimate import Estimate
from ..ledger import Ledger
from ..nuisance.models import Models


@dataclass
class Evidence:
    """A policy's fitted values and weights, and the logs that they come from."""

    policy: Policy
    models: Models
    sample: Sample
    ledger: Ledger
    curve: list[Estimate]
    """The doubly robust estimate of what is earned up to each step that was asked for."""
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
