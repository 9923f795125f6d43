"""An estimate as the lines of a table, with its numbers rounded alike. Text, CSV, LaTeX and figures all start here."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import floor, log10
from typing import Final, NamedTuple

from ...results.learning import Compared, CurvePoint, Estimate, Figure, Row

_MOST_DECIMALS: Final = 8
_UNITS: Final = (
    "microsecond",
    "millisecond",
    "second",
    "minute",
    "hour",
    "day",
    "business day",
    "week",
    "month",
    "year",
)


class Entry(NamedTuple):
    row: Row
    """Whose it is: the subgroup and the policy."""
    step: int | None
    own: Figure
    contrast: Compared | None
    """With the baseline, if there is one and this is not it."""

    @property
    def point(self) -> CurvePoint | None:
        return self.own if isinstance(self.own, CurvePoint) else None

    @property
    def ratio(self) -> Figure | None:
        return self.contrast and Figure(value=self.contrast.ratio, interval=self.contrast.ratio_interval)


def entries(result: Estimate, over_time: bool = True) -> Iterator[Entry]:
    """By subgroup, policy and step. Without `over_time`, only the values at the horizon."""
    contrasts = {(row.policy, *row.group.values()): row for row in result.rows if result.baseline}
    for arm in result.arms or result.rows:
        contrast = contrasts.get((arm.policy, *arm.group.values()))
        if not (over_time and arm.curve):
            yield Entry(arm, None, arm, contrast)
            continue
        for number, point in enumerate(arm.curve):
            yield Entry(arm, point.step, point, contrast.curve[number] if contrast and contrast.curve else None)


def quantity(result: Estimate) -> str:
    if result.effect:
        return "probability"
    name = "risk" if result.is_risk else "value"
    return f"bounds on {name}" if result.bounded else name


def time_label(result: Estimate) -> str:
    """What a curve's times count, or what the logs call them."""
    unit = result.time_unit or "step"
    return f"{unit}s" if unit in _UNITS else unit


def capitalised(text: str) -> str:
    """The rest keeps its case."""
    return text[:1].upper() + text[1:]


def headcounts(result: Estimate, points: Sequence[CurvePoint]) -> dict[str, list[int]]:
    """They are shown beside a risk. Those who follow a policy are left out if they are all who are at risk."""
    at_risk = [point.at_risk for point in points if point.at_risk is not None]
    following = [point.following for point in points if point.following is not None]
    if not (result.is_risk and at_risk) or len(at_risk) < len(points):
        return {}
    return {"at risk": at_risk} | ({} if following == at_risk else {"following": following})


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.{3 if p < 0.1 else 2}f}"


def group_text(group: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in group.items())


@dataclass(frozen=True)
class Rounding:
    """For one column of figures: the narrowest margin keeps two digits. Exact values keep six."""

    form: str

    @classmethod
    def of(cls, figures: Iterable[Figure | None]) -> "Rounding":
        known = [figure for figure in figures if figure]
        size = max((abs(figure.value) for figure in known if figure.value), default=0.0)
        margins = [(_width(figure.interval) - _width(figure.bounds)) / 2 for figure in known if figure.interval]
        margins = [margin for margin in margins if size * 1e-9 < margin < 1e12]
        decimals = 1 - floor(log10(min(margins))) if margins else None
        if decimals is None or decimals > _MOST_DECIMALS:
            return cls("z.6g")
        return cls(f"z,.{max(0, decimals)}f")

    def value(self, figure: Figure) -> str:
        if figure.bounds:
            return " to ".join(dict.fromkeys(format(end, self.form) for end in figure.bounds))
        return "-" if figure.value is None else format(figure.value, self.form)

    def interval(self, figure: Figure) -> str:
        return " to ".join(format(end, self.form) for end in figure.interval) if figure.interval else "-"

    def both(self, figure: Figure) -> str:
        return f"{self.value(figure)} ({self.interval(figure)})" if figure.interval else self.value(figure)


def _width(ends: tuple[float, float] | None) -> float:
    return ends[1] - ends[0] if ends else 0.0
