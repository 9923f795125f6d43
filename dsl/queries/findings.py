"""What the estimators found, as results."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import Any

from ...engine.arrays import Array
from ...engine.estimation.estimate import Estimate
from ...engine.estimation.report import LOGGED, Analysis, EstimateReport, Evaluation
from ...engine.planning.learning import LearningResult
from .. import spelling
from ..results import learning as results
from ..syntax import learning as syntax


def estimate_result(statement: syntax.Estimate, report: EstimateReport, assumed: tuple[str, ...]) -> results.Estimate:
    analyses, baseline = list(report.values()), statement.baseline and statement.baseline.name
    rows, arms = list[results.Row](), list[results.Row]()
    for values, analysis in report.items():
        group = {term.plain(): value for term, value in zip(statement.options.for_each, values, strict=True)}
        own = {name: _row(analysis, name, group, statement.options) for name in analysis.evaluations}
        for name in (policy.name for policy in statement.policies):
            rows.append(_contrast(own[name], analysis, baseline, statement.options) if baseline else own[name])
        arms += own.values() if baseline else ()
    counts = [analysis.episodes for analysis in analyses if analysis.episodes is not None]
    is_single = len(rows) == 1 and not statement.options.for_each
    summary = rows[0] if is_single else results.Finding(episodes=_count(sum(counts)) if counts else None)
    methods = {analysis.method for analysis in analyses}
    return results.Estimate(
        query=statement.span.text,
        line=statement.line,
        notes=tuple(dict.fromkeys((*assumed, *(note for analysis in analyses for note in analysis.notes)))),
        **_keys(summary),
        state=tuple(dict.fromkeys(line for each in analyses for line in spelling.state_definitions(each.state))),
        horizon=analyses[0].horizon,
        exact=statement.options.exactly,
        biased=any(analysis.is_biased for analysis in analyses),
        method="regression" if "regression" in methods else analyses[0].method,
        baseline=baseline or None,
        rows=tuple(rows),
        arms=tuple(arms),
    )


def learned_result(
    statement: syntax.Learn,
    found: LearningResult,
    discount: float,
    decide: Callable[..., Any],
    assumed: tuple[str, ...],
) -> results.Learned:
    name = found.policy.name
    return results.Learned(
        query=statement.span.text,
        line=statement.line,
        notes=(*assumed, *found.notes),
        **_keys(_row(found.held_out, name, {}, statement.options) if found.held_out else results.Finding()),
        state=tuple(spelling.state_definitions(found.state)),
        horizon=found.horizon,
        exact=statement.options.exactly,
        biased=found.is_biased,
        policy=name,
        method=found.method,
        discount=discount,
        states=found.states,
        trained_on=_count(found.episodes),
        decide=decide,
    )


def _keys(finding: results.Finding) -> dict[str, Any]:
    return {each.name: getattr(finding, each.name) for each in fields(results.Finding)}


def _row(analysis: Analysis, name: str, group: dict[str, Any], options: syntax.Options) -> results.Row:
    evaluation = analysis.evaluations[name]
    headline, weights, violations = evaluation.curve[-1], evaluation.weights, evaluation.violations
    return results.Row(
        policy=name,
        group=group,
        **vars(_figure(headline)),
        curve=tuple(_points(evaluation.curve)) if options.over_time else None,
        estimators={estimator: _figure(estimate) for estimator, estimate in evaluation.estimators.items()},
        unsupported=headline.unsupported,
        cells=tuple(results.Cell(**violation._asdict()) for violation in violations[: options.limit]),
        more=len(violations) > options.limit,
        episodes=_count(analysis.episodes),
        effective_episodes=weights.effective if weights else analysis.episodes,
        largest_weights=tuple(weight for weight, _ in weights.largest) if weights else (),
        heaviest=tuple(owner for _, owner in weights.largest) if weights else (),
        influence=_influence(headline),
    )


def _contrast(row: results.Row, analysis: Analysis, baseline: str, options: syntax.Options) -> results.Row:
    own, other = analysis.evaluations[row.policy], analysis.evaluations[baseline]
    curve = [mine - theirs for mine, theirs in zip(own.curve, other.curve, strict=True)]
    top, bottom = own.curve[-1], other.curve[-1]
    has_ratio = top.is_determined and bottom.is_determined and bottom.value != 0
    return replace(
        row,
        **vars(_figure(curve[-1], is_known=top.is_determined and bottom.is_determined)),
        ratio=top.value / bottom.value if has_ratio else None,
        ratio_interval=top.ratio_interval(bottom),
        curve=tuple(_points(curve)) if options.over_time else None,
        estimators=dict(_differences(own, other)),
        unsupported=curve[-1].unsupported,
        influence=_influence(curve[-1]),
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


def _points(curve: list[Estimate]) -> Iterator[results.CurvePoint]:
    return (results.CurvePoint(step=step, **vars(_figure(estimate))) for step, estimate in enumerate(curve, 1))


def _influence(estimate: Estimate) -> Array | None:
    if estimate.se is None:
        return None
    return estimate.influence * (len(estimate.influence) if estimate.counts is None else estimate.counts.sum())


def _count(episodes: float | None) -> int | float | None:
    return int(episodes) if episodes is not None and float(episodes).is_integer() else episodes
