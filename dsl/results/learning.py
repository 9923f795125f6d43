"""Results of `estimate`, `sensitivity`, `learn` and `show policy`."""

from collections.abc import Callable
from dataclasses import field
from typing import TYPE_CHECKING, Any, Literal

from .base import PYTHON_ONLY, Record, Result

if TYPE_CHECKING:
    from ...engine.arrays import Array


class Figure(Record):
    value: float | None = None
    """None if too much of it rests on cells that the logs never show."""
    se: float | None = None
    interval: tuple[float, float] | None = None
    """At 95%, and wide enough for whatever those cells could pay."""
    bounds: tuple[float, float] | None = None
    """With `confounding`, these take the place of the value, and the interval covers them."""


class Compared(Figure):
    """A policy's value or, with a `baseline`, its value less the baseline's. Only then is there a ratio."""

    ratio: float | None = None
    ratio_interval: tuple[float, float] | None = None


class CurvePoint(Compared):
    """What is earned up to and including a decision."""

    step: int
    time: float | None = None
    """When that step ends, in the result's `time_unit`."""
    band: tuple[float, float] | None = None
    """Wider than the interval: with a chance of 95%, the truth lies within it at all steps at once."""
    at_risk: int | None = None
    """The episodes that are in view, and not yet over, as this step begins."""
    following: int | None = None
    """Those of them that have so far done what the policy would."""


class Cell(Record):
    """A state and action that the policy reaches, and whose outcome the logs do not show."""

    step: int
    state: dict[str, int | float | str | tuple[float, float]]
    """Under regression, a number may be a range."""
    action: dict[str, int | float | str | tuple[float, float]]
    chance: float


class Instrument(Record):
    name: str
    additive: bool
    strength: float | None
    """The F statistic of the first stage, in the state of the median row. Below 10 is weak."""
    inequalities: float | None
    """The p-value of the instrumental inequalities, where the logs are discrete."""


class Finding(Compared):
    instrument: Instrument | None = None
    curve: tuple[CurvePoint, ...] | None = None
    estimators: dict[str, Figure] = field(default_factory=dict)
    unsupported: float | None = None
    """The chance that the policy reaches a state and action which the logs never show."""
    left: float | None = None
    """With `within support`, the chance that it leaves some decision to `null`."""
    cells: tuple[Cell, ...] = ()
    more: bool = False
    episodes: int | float | None = None
    """How many the value comes from."""
    effective_episodes: float | None = None
    largest_weights: tuple[float, ...] = ()
    """On the scale where their mean is 1."""
    heaviest: tuple[int | float | str, ...] = ()
    """The ids of the episodes that have them."""
    influence: "Array | None" = field(default=None, metadata=PYTHON_ONLY, repr=False, compare=False)
    """For each independent unit. `se` is their standard deviation over the square root of their number."""


class Row(Finding):
    policy: str | None
    """None in the table of an effect."""
    group: dict[str, int | float | str] = field(default_factory=dict)
    """The values of the variables of `for each`, or of those of an effect."""
    heterogeneity: float | None = None
    """The p-value of no difference between its policy's rows."""


class FromState(Finding, Result):
    state: tuple[str, ...]
    """The definitions of the state that was used."""
    horizon: int
    exact: bool
    biased: bool
    """Whether the state is not valid, or the policy is judged on the episodes that it was learned from."""
    confounding: float | Literal["any"] | None = None
    plan: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The reason for each choice, by topic: whom it is about, its outcome, state, losses, pooling, units and method."""

    @property
    def bounded(self) -> str | None:
        """What its bounds rest on, if it has those in place of values."""
        rows = (self, *getattr(self, "rows", ()))
        instrument = next((row.instrument for row in rows if row.instrument and not row.instrument.additive), None)
        if instrument:
            return f"by the instrument {instrument.name}"
        return f"under confounding {self.confounding}" if self.confounding else None


class Estimate(FromState):
    """If it has just one row, that row's keys are its own too."""

    method: Literal["tables", "regression", "mean", "formula"]
    effect: str | None = None
    """What was asked for, if that is an effect such as `P(Y | do(X))`."""
    is_risk: bool = False
    """Whether the reward is the event that ends an episode, so that a value is its cumulative incidence."""
    baseline: str | None = None
    heterogeneity: float | None = None
    """With `for each`, the p-value of no difference between subgroups. Of several policies, Bonferroni's least."""
    step_length: float | None = None
    time_unit: str | None = None
    """Those of loaded logs that have times: `day` or `month` for dates, and otherwise the title of the column."""
    rows: tuple[Row, ...] = ()
    """For each subgroup, one for each policy."""
    arms: tuple[Row, ...] = ()
    """With a baseline: each policy's own value, and the baseline's last."""
    path: str | None = None
    svg: str | None = field(default=None, metadata=PYTHON_ONLY, repr=False, compare=False)
    """The figure, whatever the file's format."""


class AtStrength(Figure):
    confounding: float


class TippingPoint(CurvePoint):
    tipping: float | None
    interval_tipping: float | None


class Robustness(Finding):
    """Its `bounds` and `interval` are those of the difference with no confounding. A `curve` has `TippingPoint`s."""

    tipping: float | None = None
    """The least strength at which the bounds hold 0. None if no strength up to a million does it."""
    interval_tipping: float | None = None
    """The same for the interval, if there is one."""
    strengths: dict[str, float] = field(default_factory=dict)
    """For each member of the state, the strength that it would have if it were hidden, in 95% of the decisions."""
    by_strength: tuple[AtStrength, ...] = ()
    """What `to` writes."""


class SensitivityRow(Robustness):
    group: dict[str, int | float | str] = field(default_factory=dict)


class Sensitivity(Robustness, FromState):
    """Without `for each`, the keys of its one row are its own too."""

    policy: str
    baseline: str
    method: str
    rows: tuple[SensitivityRow, ...] = ()
    path: str | None = None
    svg: str | None = field(default=None, metadata=PYTHON_ONLY, repr=False, compare=False)


class Learned(FromState):
    """Its value comes from episodes that were held out of the learning."""

    policy: str
    method: str
    discount: float
    states: int | None
    """How many states it has an action for, over all its tables. None for a fitted policy."""
    trained_on: int | float | None
    decide: Callable[..., Any] = field(metadata=PYTHON_ONLY, compare=False)
    """The policy as a function of a row or a dataframe: `decide({"L": 0.3}, t=2)`."""


class PolicyTable(Record):
    reads: tuple[str, ...]
    sets: tuple[str, ...]
    rows: tuple[tuple[int | float | str, ...], ...]


class PolicyListing(Result):
    rules: tuple[str, ...]
    """Those that are not tables."""
    tables: tuple[PolicyTable, ...]
    total: int
    """The number of rows in all its tables."""
    more: bool
