"""Estimates and policies as text."""

from collections.abc import Iterator, Mapping

from ...dsl.formats.estimates.entries import Rounding, entries, headcounts, p_value, quantity, time_label
from ...dsl.results import learning as results
from .base import Paint, columns, counted, lines
from .simulation import figure

_FEW = 4
_METHODS = {
    "tables": "by tables",
    "regression": "by regression",
    "mean": "as their mean",
    "formula": "by the identifying formula",
}


@lines.register
def _estimate(result: results.Estimate, paint: Paint) -> Iterator[str]:
    if len(result.rows) > 1 or result.rows[0].group:
        strength = f", {result.bounded}" if result.bounded else ""
        yield from () if result.effect else [f"at horizon {result.horizon}{strength}"]
        yield from _table(result, paint)
    elif result.baseline:
        yield from _contrast(result, paint)
        yield from _table(result, paint)
    elif result.curve:
        yield f"{_headline(result, paint, Rounding.of(result.curve))}, at horizon {result.horizon}"
        yield from _table(result, paint)
    else:
        yield f"{_headline(result, paint)}, at horizon {result.horizon}"
        if result.method not in ("mean", "formula") and len(result.estimators) > 1:
            rows = [[name, _number(own.value), _range(own.interval)] for name, own in result.estimators.items()]
            yield from columns(["estimator", "value", "95% interval"], rows, paint, left=1)
    yield from _heterogeneity(result)
    yield from _support(result, paint)
    for row in {tuple(row.group.items()): row for row in result.rows if row.instrument}.values():
        yield from _instrument(row, "".join(f"{name} = {value}: " for name, value in row.group.items()))
    source = "endless logs" if result.exact else f"{_episodes(result.episodes)} {_METHODS[result.method]}"
    yield from _grounds(source, result, paint)
    if result.path:
        yield paint(f"wrote {result.path}", "quiet")


def _instrument(finding: results.Finding, label: str = "") -> Iterator[str]:
    if not (found := finding.instrument):
        return
    facts = [] if found.strength is None else [f"F = {found.strength:,.1f} in the typical state"]
    facts += [] if found.inequalities is None else [f"{p_value(found.inequalities)} for its inequalities"]
    yield from [f"{label}the instrument {found.name} has {', and '.join(facts)}"] if facts else ()


def _contrast(result: results.Estimate, paint: Paint) -> Iterator[str]:
    kind = "risk " if result.is_risk else ""
    headline = _headline(result, paint, Rounding.of([result]))
    yield f"{kind}difference {headline}, at horizon {result.horizon}"
    if result.ratio is not None:
        ratio = results.Figure(value=result.ratio, interval=result.ratio_interval)
        rounding = Rounding.of([ratio])
        interval = f", 95% interval {rounding.interval(ratio)}" if ratio.interval else ""
        yield f"{kind}ratio {rounding.value(ratio)}{interval}"


def _table(result: results.Estimate, paint: Paint) -> Iterator[str]:
    """One line for each subgroup, policy and step. What a headline says already is left out."""
    found = list(entries(result))
    first = found[0]
    has_headline = len(result.rows) == 1 and not result.rows[0].group
    table = {name: [str(entry.row.group[name]) for entry in found] for name in first.row.group}
    header = list(table)
    cells = list(table.values())
    if len({entry.row.policy for entry in found}) > 1:
        header.append("policy")
        cells.append([entry.row.policy or "" for entry in found])
    left = len(header)
    if first.step:
        header.append("step")
        cells.append([str(entry.step) for entry in found])
        if result.step_length not in (None, 1):
            header.append(time_label(result))
            cells.append([f"{entry.point.time:,.6g}" for entry in found if entry.point])
        for title, counts in headcounts(result, [entry.point for entry in found if entry.point]).items():
            header.append(title)
            cells.append([f"{count:,}" for count in counts])
    elif first.row.group and not (result.effect or result.exact):
        header.append("episodes")
        cells.append([f"{entry.row.episodes:,.0f}" for entry in found])
    figures: list[tuple[str, list[results.Figure | None]]] = [(quantity(result), [entry.own for entry in found])]
    if result.baseline and (first.step or not has_headline):
        figures.append(("difference", [entry.contrast for entry in found]))
        figures += [] if first.step or result.bounded else [("ratio", [entry.ratio for entry in found])]
    for title, column in figures:
        rounding = Rounding.of(column)
        header.append(title)
        cells.append([rounding.value(each) if each else "" for each in column])
        if any(each and each.interval for each in column):
            header.append("95% interval")
            cells.append([rounding.interval(each) if each else "" for each in column])
    return columns(header, list(zip(*cells, strict=True)), paint, left)


def _heterogeneity(result: results.Estimate) -> Iterator[str]:
    tests = {row.policy: row.heterogeneity for row in result.rows}
    found = [p_value(p) + f" for {name}" * (len(tests) > 1) for name, p in tests.items() if p is not None]
    if found:
        yield f"test of no difference between the subgroups: {'; '.join(found)}"


def _support(result: results.Estimate, paint: Paint) -> Iterator[str]:
    """For several values: the thinnest effective sample, and each set of missing cells once."""
    arms = result.arms or result.rows
    if len(arms) == 1:
        yield from _positivity(arms[0], paint)
        return
    if weighted := [arm for arm in arms if arm.largest_weights or arm.effective_episodes == 0]:
        thinnest = min(weighted, key=lambda arm: arm.effective_episodes or 0)
        sizes = [f"{arm.effective_episodes:,.0f} for {_label(arm)}" for arm in weighted]
        if len(sizes) <= _FEW and not thinnest.group:
            yield f"effective sample size {'; '.join(sizes)}"
        else:
            yield f"smallest effective sample size {sizes[weighted.index(thinnest)]}"
    yield from (f"{_label(arm)}: {_left(arm.left)}" for arm in arms if arm.left)
    shown = []
    for arm in (arm for arm in arms if arm.unsupported):
        if not (result.effect and arm.cells in shown):
            first, *rest = _unsupported(arm, paint, is_effect=bool(result.effect))
            yield from (first if result.effect else f"{_label(arm)}: {first}", *rest)
            shown.append(arm.cells)


def _label(row: results.Row) -> str:
    return f"{row.policy} where {_values(row.group)}" if row.group else row.policy or ""


@lines.register
def _sensitivity(result: results.Sensitivity, paint: Paint) -> Iterator[str]:
    for row in result.rows:
        if row.group:
            yield "where " + " and ".join(f"{name} is {value}" for name, value in row.group.items())
        yield from (f"  {line}" if row.group else line for line in _robustness(row, result, paint))
    source = "endless logs" if result.exact else f"{_episodes(result.episodes)} {_METHODS[result.method]}"
    yield from _grounds(source, result, paint)
    if result.path:
        yield paint(f"wrote {result.path}", "quiet")


@lines.register
def _learned(result: results.Learned, paint: Paint) -> Iterator[str]:
    states = "" if result.states is None else f" for {counted(result.states, 'state')}"
    yield f"learned {result.policy}{states}, by {result.method} with discount {result.discount}"
    if result.episodes:
        logged = result.estimators["logged mean"].value
        beside = "" if logged is None else f"; their own mean is {figure(logged)}"
        yield f"on {_episodes(result.episodes)} held out: {_headline(result, paint)}{beside}"
        yield from _positivity(result, paint)
        yield from _instrument(result)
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


def _headline(result: results.FromState, paint: Paint, rounding: Rounding | None = None) -> str:
    if result.bounds:
        rounding = rounding or Rounding.of([result])
        bounds = paint(rounding.value(result), "bad" if result.biased else "good")
        covered = f", 95% interval {rounding.interval(result)}" if result.interval else ""
        return f"{bounds} {result.bounded}{covered}"
    value = rounding.value(result) if rounding else _number(result.value)
    interval = rounding.interval(result) if rounding else _range(result.interval)
    painted = paint(
        "no estimate" if result.value is None else value, "bad" if result.biased or result.value is None else "good"
    )
    return f"{painted}, 95% interval {interval}" if result.interval else painted


def _positivity(result: results.Finding, paint: Paint) -> Iterator[str]:
    if result.largest_weights:
        weights = ", ".join(f"{weight:,.0f}" if weight >= 100 else f"{weight:.3g}" for weight in result.largest_weights)
        owners = list(map(str, dict.fromkeys(result.heaviest)))
        where = f"in episode{'s' if owners[1:] else ''} {', '.join(owners)}"
        yield f"effective sample size {result.effective_episodes:,.0f}; largest weights {weights}, {where}"
    elif result.effective_episodes == 0:
        yield "effective sample size 0: no episode follows the policy to its end"
    if result.left is not None:
        yield _left(result.left)
    yield from _unsupported(result, paint)


def _left(chance: float) -> str:
    if not chance:
        return "within support: no decision is left to `null`"
    return f"within support: with chance {chance:.3g} some decision is left to `null`"


def _unsupported(result: results.Finding, paint: Paint, is_effect: bool = False) -> Iterator[str]:
    if result.unsupported:
        reach = f"with chance {result.unsupported:.3g} the policy reaches a state and action that the logs never show"
        reach = "the formula is conditioned on values that the logs never show together" if is_effect else reach
        yield f"{paint('unsupported', 'bad')}: {reach}"
        rows = [[_values(c.state), _values(c.action), str(c.step), f"{c.chance:.3g}"] for c in result.cells]
        yield from columns(["state", "action", "from step", "chance"], rows, paint, left=2)
    if result.more:
        yield paint(f"there are more cells: raise `limit {len(result.cells)}`", "quiet")


def _grounds(source: str, result: results.FromState, paint: Paint) -> Iterator[str]:
    is_used = bool(result.state) and not (isinstance(result, results.Estimate) and result.method == "mean")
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


def _robustness(row: results.Robustness, result: results.Sensitivity, paint: Paint) -> Iterator[str]:
    rounding = Rounding.of([row])
    interval = f", 95% interval {rounding.interval(row)}" if row.interval else ""
    yield f"with no confounding the difference is {rounding.value(row)}{interval}, at horizon {result.horizon}"
    tipping = f"at confounding {row.tipping:.3g}" if row.tipping else "at no strength up to a million"
    sooner = f"; their interval does at {row.interval_tipping:.3g}" if row.interval_tipping else ""
    yield f"its bounds reach 0 {paint(tipping, 'bad' if result.biased else 'good')}{sooner}"
    if points := [point for point in row.curve or () if isinstance(point, results.TippingPoint)]:
        cells = [
            [
                str(point.step),
                rounding.value(point),
                *(f"{x:.3g}" if x else "-" for x in (point.tipping, point.interval_tipping)),
            ]
            for point in points
        ]
        yield from columns(["step", "difference", "bounds reach 0 at", "interval at"], cells, paint, left=1)
    if row.strengths:
        cells = [[name, f"{strength:.3g}"] for name, strength in row.strengths.items()]
        yield from columns(["member", "strength if hidden"], cells, paint, left=1)
    yield from _unsupported(row, paint)
