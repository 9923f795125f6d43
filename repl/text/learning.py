"""Estimates and policies as text."""

from collections.abc import Iterator, Mapping

from ...dsl.results import learning as results
from .base import Paint, columns, counted, lines
from .simulation import figure

_METHODS = {"tables": "by tables", "regression": "by cross-fitted regression", "mean": "as their mean"}


@lines.register
def _estimate(result: results.Estimate, paint: Paint) -> Iterator[str]:
    yield f"{_headline(result, paint)}, at horizon {result.horizon}"
    if result.method != "mean" and not result.exact:
        rows = [[name, _number(own.value), _range(own.interval)] for name, own in result.estimators.items()]
        yield from columns(["estimator", "value", "95% interval"], rows, paint, left=1)
    yield from _positivity(result, paint)
    source = "endless logs" if result.exact else f"{_episodes(result.episodes)} {_METHODS[result.method]}"
    yield from _grounds(source, result, paint)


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


def _positivity(result: results.FromState, paint: Paint) -> Iterator[str]:
    if result.largest_weights:
        weights = ", ".join(f"{weight:,.0f}" if weight >= 100 else f"{weight:.3g}" for weight in result.largest_weights)
        yield f"effective sample size {result.effective_episodes:,.0f}; largest weights {weights}"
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
    is_used = not (isinstance(result, results.Estimate) and result.method == "mean")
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
