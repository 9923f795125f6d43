"""Values as text."""

from collections.abc import Iterator

from ...dsl.results import simulation as results
from .base import Paint, columns, counted, lines


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"


@lines.register
def _simulation(result: results.Simulation, paint: Paint) -> Iterator[str]:
    yield f"{counted(result.episodes, 'episode')} at horizon {result.horizon}, seed {result.seed}"
    if result.value is not None:
        yield f"mean reward {figure(result.value)}" + ("" if result.sd is None else f", sd {figure(result.sd)}")
    if result.path:
        yield paint(f"wrote {result.path}", "quiet")


@lines.register
def _value(result: results.Value, paint: Paint) -> Iterator[str]:
    yield f"{paint(figure(result.value), 'good')}, sd {figure(result.sd)}, at horizon {result.horizon}"
    how = f"95% interval {_between(result.interval)}, from {result.episodes:,} episodes" if result.interval else "exact"
    yield paint(how, "quiet")


@lines.register
def _comparison(result: results.Comparison, paint: Paint) -> Iterator[str]:
    is_exact = all(row.exact for row in result.policies)
    header = ["policy", "value", "sd", "gain", "%", *([] if is_exact else ["95% interval of the gain"])]
    rows = []
    for number, row in enumerate(result.policies):
        percent = "" if row.percent is None else f"{row.percent:+.2f}"
        gain = ["+" * (row.gain > 0) + figure(row.gain), percent] if number else ["", ""]
        interval = _between(row.gain_interval) if row.gain_interval else ""
        rows.append([row.policy, figure(row.value), figure(row.sd), *gain, interval][: len(header)])
    yield from columns(header, rows, paint, left=1)
    yield paint(f"{'exact, ' * is_exact}at horizon {result.horizon}", "quiet")
    if result.path:
        yield paint(f"wrote {result.path}", "quiet")


@lines.register
def _saved(result: results.Saved, paint: Paint) -> Iterator[str]:
    yield f"wrote {result.path}"


def _between(interval: tuple[float, float]) -> str:
    return " to ".join(map(figure, interval))
