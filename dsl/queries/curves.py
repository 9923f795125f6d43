"""What is said of several estimates together: the steps of a curve, or the subgroups."""

from collections.abc import Sequence
from dataclasses import replace

from ...engine.estimation.inference.curves import band, never_falling
from ...engine.estimation.inference.estimate import Estimate, Interval
from ...engine.estimation.inference.heterogeneity import heterogeneity
from ...engine.estimation.report import Analysis, Evaluation
from ...engine.logs.recording import Clock
from ..results.learning import Row


def without_falls(analysis: Analysis) -> Analysis:
    """For a risk, and for its bounds."""
    evaluations = {
        name: replace(each, curve=never_falling(each.curve), upper=each.upper and never_falling(each.upper))
        for name, each in analysis.evaluations.items()
    }
    return replace(analysis, evaluations=evaluations)


def annotated(row: Row, own: Evaluation, baseline: Evaluation | None, clock: Clock | None) -> Row:
    """With the band, the times and the headcounts of its curve."""
    if not row.curve:
        return row
    points = [
        replace(point, band=ends, time=round(point.step * clock.length, 9) if clock else None)
        for point, ends in zip(row.curve, _band(own, baseline), strict=True)
    ]
    if own.headcounts:
        points = [replace(point, **count._asdict()) for point, count in zip(points, own.headcounts, strict=True)]
    return replace(row, curve=tuple(points))


def heterogeneity_of(subgroups: Sequence[Analysis], policy: str, baseline: str | None) -> float | None:
    estimates = []
    for analysis in subgroups:
        own, other = analysis.evaluations[policy], analysis.evaluations.get(baseline or "")
        if own.bounds or not all(each.curve[-1].is_determined for each in (own, other) if each):
            return None
        estimates.append(own.curve[-1] - other.curve[-1] if other else own.curve[-1])
    return heterogeneity(estimates, [analysis.clusters for analysis in subgroups])


def _band(own: Evaluation, baseline: Evaluation | None) -> list[Interval | None]:
    if not (bounds := own.bounds):
        return band(list(map(Estimate.__sub__, own.curve, baseline.curve)) if baseline else own.curve)
    if baseline and baseline.bounds:
        bounds = [mine - theirs for mine, theirs in zip(bounds, baseline.bounds, strict=True)]
    lows, highs = band([each.lower for each in bounds]), band([each.upper for each in bounds])
    return [(low[0], high[1]) if low and high else None for low, high in zip(lows, highs, strict=True)]
