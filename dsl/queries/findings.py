"""What the estimators found, as results."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from math import inf
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from ...engine.arrays import Array
from ...engine.estimation.inference.estimate import Bounds, Estimate
from ...engine.estimation.report import LOGGED, EffectReport, EstimateReport, Evaluation
from ...engine.estimation.study import Reason
from ...engine.expressions.vocabulary import Value
from ...engine.logs.recording import Clock
from ...engine.model.mechanisms import NULL
from ..results import learning as results
from ..syntax import learning as syntax
from ..text import spelling
from .common import heading
from .curves import annotated, heterogeneity_of, without_falls

if TYPE_CHECKING:
    from ...engine.estimation.bounds.sensitivity import Sensitivity
    from ...engine.planning.learning import LearningResult

Found = TypeVar("Found", bound=results.Finding)


def estimate_result(
    statement: syntax.Estimate, report: EstimateReport, assumed: tuple[str, ...], is_risk: bool, clock: Clock | None
) -> results.Estimate:
    report = {values: without_falls(analysis) for values, analysis in report.items()} if is_risk else report
    analyses = list(report.values())
    baseline = statement.baseline.name if statement.baseline else None
    rows, arms = list[results.Row](), list[results.Row]()
    tests = {policy.name: heterogeneity_of(analyses, policy.name, baseline) for policy in statement.policies}
    for values, analysis in report.items():
        group = group_of(statement.options, values)
        own = {
            name: annotated(_row(each, name, group, analysis.episodes, statement.options), each, None, clock)
            for name, each in analysis.evaluations.items()
        }
        for name in (policy.name for policy in statement.policies):
            mine = analysis.evaluations[name]
            theirs = analysis.evaluations.get(baseline or "")
            row = own[name]
            if baseline and theirs:
                row = annotated(_contrast(row, mine, theirs, statement.options), mine, theirs, clock)
            rows.append(replace(row, heterogeneity=tests[name]))
        arms += own.values() if baseline else ()
    counts = [analysis.episodes for analysis in analyses if analysis.episodes is not None]
    is_single = len(rows) == 1 and not statement.options.for_each
    summary = rows[0] if is_single else results.Finding(episodes=count_of(sum(counts)) if counts else None)
    methods = {analysis.method for analysis in analyses}
    if baseline and any(each.upper for each in analyses[0].evaluations.values()):
        assumed += _looseness(baseline)
    states = [analysis.state for analysis in analyses if analysis.method != "formula"]
    notes = [*assumed, *subgroup_notes(statement.options, {values: each.notes for values, each in report.items()})]
    if is_single and not baseline:
        notes += (note for each in analyses[0].evaluations.values() for note in each.estimator_notes)
    result = results.Estimate(
        **heading(statement, tuple(dict.fromkeys(notes))),
        state=tuple(dict.fromkeys(line for state in states for line in spelling.state_definitions(state))),
        horizon=analyses[0].horizon,
        exact=statement.options.exactly,
        biased=any(analysis.is_biased for analysis in analyses),
        method="regression" if "regression" in methods else analyses[0].method,
        confounding=_strength(statement.options),
        plan=_by_topic(reason for analysis in analyses for reason in analysis.reasons),
        is_risk=is_risk,
        baseline=baseline,
        heterogeneity=min((min(1.0, p * len(tests)) for p in tests.values() if p is not None), default=None),
        step_length=clock.length if clock else None,
        time_unit=clock.unit if clock else None,
        rows=tuple(rows),
        arms=tuple(arms),
    )
    return _with_finding(result, summary)


def effect_result(statement: syntax.EstimateEffect, report: EffectReport) -> results.Estimate:
    rows = (
        _row(chance, None, dict(zip(report.variables, values, strict=True)), report.episodes, statement.options)
        for values, chance in report.chances.items()
    )
    return results.Estimate(
        **heading(statement, tuple(report.notes)),
        episodes=count_of(report.episodes),
        state=(),
        horizon=report.horizon,
        exact=statement.options.exactly,
        biased=False,
        method="formula",
        effect=str(statement.effect),
        rows=tuple(map(_as_chance, rows)),
    )


def _as_chance(row: results.Row) -> results.Row:
    """However few the episodes, a probability lies from 0 to 1."""
    if not row.interval:
        return row
    return replace(row, interval=(max(0.0, row.interval[0]), min(1.0, row.interval[1])))


def learned_result(
    statement: syntax.Learn,
    found: "LearningResult",
    discount: float,
    decide: Callable[..., Any],
    assumed: tuple[str, ...],
) -> results.Learned:
    name, held_out = found.policy.name, found.held_out
    judged = held_out and _row(held_out.evaluations[name], name, {}, held_out.episodes, statement.options)
    result = results.Learned(
        **heading(statement, (*assumed, *found.notes)),
        state=tuple(spelling.state_definitions(found.state)),
        horizon=found.horizon,
        exact=statement.options.exactly,
        biased=found.is_biased,
        confounding=_strength(statement.options),
        plan=_by_topic(found.reasons),
        policy=name,
        method=found.method,
        discount=discount,
        states=found.states,
        trained_on=count_of(found.episodes),
        decide=decide,
    )
    return _with_finding(result, judged) if judged else result


def sensitivity_result(
    statement: syntax.Sensitivity, report: Mapping[tuple[Value, ...], "Sensitivity"], assumed: tuple[str, ...]
) -> results.Sensitivity:
    analyses = [each.unconfounded for each in report.values()]
    rows = tuple(
        _sensitivity_row(statement, group_of(statement.options, values), each) for values, each in report.items()
    )
    own = subgroup_notes(statement.options, {values: each.unconfounded.notes for values, each in report.items()})
    notes = (*assumed, *_looseness(statement.baseline.name), *own)
    counts = [analysis.episodes for analysis in analyses if analysis.episodes is not None]
    result = results.Sensitivity(
        **heading(statement, tuple(dict.fromkeys(notes))),
        episodes=count_of(sum(counts)) if counts else None,
        state=tuple(spelling.state_definitions(analyses[0].state)),
        horizon=analyses[0].horizon,
        exact=statement.options.exactly,
        biased=any(analysis.is_biased for analysis in analyses),
        plan=_by_topic(reason for analysis in analyses for reason in analysis.reasons),
        policy=statement.policy.name,
        baseline=statement.baseline.name,
        method="regression" if any(each.method == "regression" for each in analyses) else analyses[0].method,
        rows=rows,
    )
    return result if statement.options.for_each else _with_finding(result, rows[0], results.Robustness)


def _sensitivity_row(
    statement: syntax.Sensitivity, group: dict[str, Value], found: "Sensitivity"
) -> results.SensitivityRow:
    analysis, name = found.unconfounded, statement.policy.name
    own, other = analysis.evaluations[name], analysis.evaluations[statement.baseline.name]
    difference = _contrast(_row(own, name, {}, analysis.episodes, statement.options), own, other, statement.options)
    row = results.SensitivityRow(
        group=group,
        tipping=found.tippings[-1].bounds,
        interval_tipping=found.tippings[-1].interval,
        strengths=found.strengths,
        by_strength=tuple(
            results.AtStrength(confounding=strength, **vars(_bounded(bounds)))
            for strength, bounds in found.by_strength.items()
        ),
    )
    curve = difference.curve and tuple(
        results.TippingPoint(**vars(point), tipping=tipping.bounds, interval_tipping=tipping.interval)
        for point, tipping in zip(difference.curve, found.tippings, strict=True)
    )
    return _with_finding(row, replace(difference, curve=curve))


def group_of(options: syntax.Options, values: tuple[Value, ...]) -> dict[str, Value]:
    return {term.plain(): value for term, value in zip(options.for_each, values, strict=True)}


def subgroup_notes(options: syntax.Options, notes: Mapping[tuple[Value, ...], Sequence[str]]) -> Iterator[str]:
    """A note that is not true of every subgroup says which one it is about."""
    for values, own in notes.items():
        group = ", ".join(f"{name} = {value!r}" for name, value in group_of(options, values).items())
        for note in own:
            yield note if all(note in each for each in notes.values()) else f"where {group}: {note}"


def _by_topic(reasons: Iterable[Reason]) -> dict[str, tuple[str, ...]]:
    topics: dict[str, tuple[str, ...]] = {}
    for topic, text, _ in dict.fromkeys(reasons):
        topics[topic] = (*topics.get(topic, ()), text)
    return topics


def _looseness(baseline: str) -> tuple[str, ...]:
    if baseline == NULL.name:
        return ()
    return ("each policy is bounded apart, so where they act alike the difference may have narrower bounds",)


def _strength(options: syntax.Options) -> float | Literal["any"] | None:
    return "any" if options.confounding == inf else options.confounding


def _with_finding(result: Found, finding: results.Finding, kind: type[results.Finding] = results.Finding) -> Found:
    """Both have these fields from one class, so their types agree."""
    return replace(result, **{each.name: getattr(finding, each.name) for each in fields(kind)})


def _row(
    evaluation: Evaluation, name: str | None, group: dict[str, Value], episodes: float | None, options: syntax.Options
) -> results.Row:
    headline = evaluation.curve[-1]
    weights = evaluation.weights
    violations = evaluation.violations
    curve = list(map(_bounded, bounds) if (bounds := evaluation.bounds) else map(_figure, evaluation.curve))
    return results.Row(
        policy=name,
        group=group,
        **vars(curve[-1]),
        curve=tuple(_points(curve)) if options.over_time else None,
        estimators={estimator: _figure(estimate) for estimator, estimate in evaluation.estimators.items()},
        unsupported=headline.unsupported,
        instrument=results.Instrument(**vars(evaluation.instrument)) if evaluation.instrument else None,
        left=evaluation.left,
        cells=tuple(results.Cell(**violation._asdict()) for violation in violations[: options.limit]),
        more=len(violations) > options.limit,
        episodes=count_of(episodes),
        effective_episodes=weights.effective if weights else episodes,
        largest_weights=tuple(weight for weight, _ in weights.largest) if weights else (),
        heaviest=tuple(owner for _, owner in weights.largest) if weights else (),
        influence=None if bounds else _influence(headline),
    )


def _contrast(row: results.Row, own: Evaluation, other: Evaluation, options: syntax.Options) -> results.Row:
    curve: list[results.Figure] = list(map(_compared, own.curve, other.curve))
    if own.bounds and other.bounds:
        curve = [_bounded(mine - theirs) for mine, theirs in zip(own.bounds, other.bounds, strict=True)]
    difference = own.curve[-1] - other.curve[-1]
    return replace(
        row,
        **vars(curve[-1]),
        curve=tuple(_points(curve)) if options.over_time else None,
        estimators=dict(_differences(own, other)),
        unsupported=difference.unsupported,
        left=max((each.left for each in (own, other) if each.left is not None), default=None),
        influence=None if own.bounds else _influence(difference),
    )


def _compared(own: Estimate, other: Estimate) -> results.Compared:
    is_known = own.is_determined and other.is_determined
    return results.Compared(
        **vars(_figure(own - other, is_known)),
        ratio=own.value / other.value if is_known and other.value else None,
        ratio_interval=own.ratio_interval(other),
    )


def _differences(own: Evaluation, other: Evaluation) -> Iterator[tuple[str, results.Figure]]:
    for name, mine in own.estimators.items():
        if name != LOGGED:
            theirs = other.estimators.get(name)
            yield name, _figure(mine - theirs if mine and theirs else None)


def _figure(estimate: Estimate | None, is_known: bool = True) -> results.Figure:
    if estimate is None:
        return results.Figure()
    value = estimate.value if is_known and estimate.is_determined else None
    return results.Figure(value=value, se=estimate.se, interval=estimate.interval)


def _bounded(bounds: Bounds) -> results.Figure:
    return results.Figure(bounds=bounds.ends, interval=bounds.interval)


def _points(curve: Iterable[results.Figure]) -> Iterator[results.CurvePoint]:
    return (results.CurvePoint(step=step, **vars(figure)) for step, figure in enumerate(curve, 1))


def _influence(estimate: Estimate) -> Array | None:
    if estimate.se is None:
        return None
    return estimate.influence * (len(estimate.influence) if estimate.counts is None else estimate.counts.sum())


def count_of(episodes: float | None) -> int | float | None:
    return int(episodes) if episodes is not None and float(episodes).is_integer() else episodes
