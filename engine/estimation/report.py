"""What an estimate finds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final, Literal, NamedTuple

from ..arrays import Array
from ..expressions.vocabulary import Value
from ..model.model import State
from .inference.estimate import Bounds, Estimate
from .inference.violations import PositivityViolation
from .inference.weights import WeightSummary
from .study import NuisanceMethod, Reason
from .thresholds import FEWEST_BEARING

Method = NuisanceMethod | Literal["mean", "formula"]

LOGGED: Final = "logged mean"
"""The value of `null`, which stands among the estimators for comparison."""


class Headcount(NamedTuple):
    """At one step. A row of counts is so many episodes, and one with a sampling weight is one."""

    at_risk: int
    """Those that are in view, and not yet over, as it begins."""
    following: int
    """Those of them whose every action so far is one that the policy might have taken."""


@dataclass(frozen=True)
class InstrumentReport:
    name: str
    additive: bool
    strength: float | None
    """The F statistic of the first stage, in the state of the median row."""
    inequalities: float | None
    """The p-value of the instrumental inequalities, where the logs are discrete."""


@dataclass
class Evaluation:
    """One policy's value among some episodes."""

    curve: list[Estimate]
    """Of what is earned up to each step that was asked for. The last is the headline."""
    estimators: dict[str, Estimate | None]
    violations: list[PositivityViolation] = field(default_factory=list)
    """The likeliest first. There is one more than was asked for, if there are more."""
    weights: WeightSummary | None = None
    upper: list[Estimate] | None = None
    """Under confounding, the upper bounds. `curve` then holds the lower ones."""
    left: float | None = None
    """`within support`, the chance that some decision is left to `null`."""
    instrument: InstrumentReport | None = None
    notes: list[str] = field(default_factory=list)
    estimator_notes: list[str] = field(default_factory=list)
    """About the estimators other than the headline."""
    headcounts: Sequence[Headcount] = ()
    """For each step of a curve from logs."""

    @property
    def bounds(self) -> list[Bounds] | None:
        return None if self.upper is None else list(map(Bounds, self.curve, self.upper))


@dataclass
class Analysis:
    """Some policies' values, all from the same episodes."""

    evaluations: dict[str, Evaluation]
    method: Method
    state: State
    horizon: int
    episodes: float | None
    """None for endless logs."""
    notes: list[str]
    is_biased: bool = False
    reasons: Sequence[Reason] = ()
    """Of its plan."""
    clusters: Array | None = None
    """For one of several subgroups, the label of each influence value's cluster."""


EstimateReport = dict[tuple[Value, ...], Analysis]
"""For each subgroup, by its values of the variables of `for each`."""


@dataclass
class EffectReport:
    """P(outcomes | do(treated), given)."""

    variables: tuple[str, ...]
    """What is given, what is set, and the outcomes."""
    chances: dict[tuple[Value, ...], Evaluation]
    """For each joint value of the variables."""
    horizon: int
    episodes: float | None
    notes: list[str]


def why_no_interval(subject: str, estimate: Estimate) -> list[str]:
    if estimate.effective_units >= FEWEST_BEARING:
        return []
    return [f"{subject} rests on one cluster or episode, so it has no interval"]
