"""Estimates and policies as text."""

from collections.abc import Iterator, Mapping, Sequence

from ...dsl.results import learning as results
from .base import Paint, columns, counted, lines
from .simulation import figure

_METHODS = {
    "tables": "by tables",
    "regression": "by cross-fitted regression",
    "mean": "as their mean",
    "formula": "by the identifying formula",
}


@lines.register
def _estimate(result: results.Estimate, paint: Paint) -> Iterator[str]:
    if len(result.rows) > 1 or result.rows[0].group:
        yield from _rows(result, paint)
    elif result.baseline:
        yield f"difference {_headline(result, paint)}, at horizon {result.horizon}"
        if result.ratio is not None:
            yield f"ratio {figure(result.ratio)}" + (
                f", 95% interval {_range(result.ratio_interval)}" if result.ratio_interval else ""
            )
        yield from _table("policy", [(arm.policy, arm) for arm in result.arms], paint)
    else:
        yield f"{_headline(result, paint)}, at horizon {result.horizon}"
        if result.method != "mean" and len(result.estimators) > 1:
            yield from _table("estimator", list(result.estimators.items()), paint)
    yield from _curves(result, paint)
    arms = result.arms or result.rows
    for arm in arms:
        if len(arms) == 1:
            yield from _positivity(arm, paint)
        elif arm.unsupported or (arm.largest_weights and len(arms) == 2):
            first, *rest = _positivity(arm, paint)
            yield from (f"{_label(arm)}: {first}", *rest)
    source = "endless logs" if result.exact else f"{_episodes(result.episodes)} {_METHODS[result.method]}"
    yield from _grounds(source, result, paint)
    if result.path:
        yield paint(f"written to {result.path}", "quiet")


def _rows(result: results.Estimate, paint: Paint) -> Iterator[str]:
    groups = list(result.rows[0].group)
    header = [*groups, "policy", "value", "95% interval"]
    contrasts = {(row.policy, *row.group.values()): row for row in result.rows}
    table = []
    for arm in result.arms or result.rows:
        table.append([*map(str, arm.group.values()), arm.policy, _number(arm.value), _range(arm.interval)])
        if result.baseline and (row := contrasts.get((arm.policy, *arm.group.values()))):
            table[-1] += _number(row.value), _range(row.interval), _number(row.ratio), _range(row.ratio_interval)
    if result.baseline:
        header += f"vs {result.baseline}", "95% interval", "ratio", "95% interval"
    yield f"at horizon {result.horizon}"
    yield from columns(header, [[*row, *[""] * (len(header) - len(row))] for row in table], paint, left=len(groups) + 1)


def _table(title: str, figures: Sequence[tuple[str, results.Figure]], paint: Paint) -> Iterator[str]:
    rows = [[name, _number(own.value), _range(own.interval)] for name, own in figures]
    return columns([title, "value", "95% interval"], rows, paint, left=1)


def _curves(result: results.Estimate, paint: Paint) -> Iterator[str]:
    curves = [row.curve for row in result.rows if row.curve]
    if curves:
        against = f" vs {result.baseline}" if result.baseline else ""
        header = [title for row in result.rows for title in (_label(row) + against, "95% interval")]
        rows = [
            [
                str(points[0].step),
                *(text for point in points for text in (_number(point.value), _range(point.interval))),
            ]
            for points in zip(*curves, strict=True)
        ]
        yield from columns(["up to step", *header], rows, paint)


def _label(row: results.Row) -> str:
    return f"{row.policy}, {_values(row.group)}" if row.group else row.policy


@lines.register
def _learned(result: results.Learned, paint: Paint) -> Iterator[str]:
    states = "" if result.states is None else f" for {counted(result.states, 'state')}"
    yield f"learned {result.policy}{states}, by {result.method} with discount {result.discount}"
    if result.episodes:
        logged = result.estimators["logged mean"].value
        beside = "" if logged is None else f"; their own mean is {figure(logged)}"
        yield f"on {_episodes(result.episodes)} held out: {_headline(result, paint)}{beside}"
        yield from _positivity(result, paint)
    yield from _grounds("endless logs" if result.exact else _episodes(result.trained_on), result, paint)


@lines.register
def _policy(result: results.PolicyListing, paint: Paint) -> Iterator[str]:
    if not result.rules and not result.tables:
        yield "the model's own behaviour"
    yield from result.rules
    for table in result.tables:
        cut = len(table.reads)
        rows = [[*map(str, row[:cut]), "->", *map(str, row[cut:])] for row in table.rows]
        yield from columns([*table.reads, "", *table.sets], rows, paint)
    if result.more:
        yield paint(f"there are more rows: `limit {result.total}` shows all", "quiet")


def _headline(result: results.FromState, paint: Paint) -> str:
    value = "no estimate" if result.value is None else figure(result.value)
    painted = paint(value, "bad" if result.biased or result.value is None else "good")
    return f"{painted}, 95% interval {_range(result.interval)}" if result.interval else painted


def _positivity(result: results.Finding, paint: Paint) -> Iterator[str]:
    if result.largest_weights:
        weights = ", ".join(f"{weight:,.0f}" if weight >= 100 else f"{weight:.3g}" for weight in result.largest_weights)
        owners = list(map(str, dict.fromkeys(result.heaviest)))
        where = f"in episode{'s' if owners[1:] else ''} {', '.join(owners)}"
        yield f"effective sample size {result.effective_episodes:,.0f}; largest weights {weights}, {where}"
    elif result.effective_episodes == 0:
        yield "effective sample size 0: no episode follows the policy to its end"
    if result.unsupported:
        reach = f"with chance {result.unsupported:.3g} the policy reaches a state and action that the logs never show"
        yield f"{paint('unsupported', 'bad')}: {reach}"
        rows = [[_values(c.state), _values(c.action), str(c.step), f"{c.chance:.3g}"] for c in result.cells]
        yield from columns(["state", "action", "from step", "chance"], rows, paint, left=2)
    if result.more:
        yield paint(f"there are more cells: raise `limit {len(result.cells)}`", "quiet")


def _grounds(source: str, result: results.FromState, paint: Paint) -> Iterator[str]:
    is_used = not (isinstance(result, results.Estimate) and result.method in ("mean", "formula"))
    yield paint(f"from {source}" + f", using {'; '.join(result.state)}" * is_used, "quiet")
    if result.biased:
        yield f"{paint('biased', 'bad')}: nothing guarantees this answer"


def _values(values: Mapping[str, object]) -> str:
    cells = (f"{name} from {_range(v)}" if isinstance(v, tuple) else f"{name} = {v!r}" for name, v in values.items())
    return ", ".join(cells) or "-"


def _episodes(count: float | None) -> str:
    return f"{count:,.0f} {'effective ' * isinstance(count, float)}episode{'s' * (count != 1)}"


def _number(value: float | None) -> str:
    return "-" if value is None else figure(value)


def _range(interval: tuple[float, ...] | None) -> str:
    return " to ".join(map(figure, interval)) if interval else "-"
