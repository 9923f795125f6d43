"""Estimates and policies as text."""

from collections.abc import Iterator

from ...dsl.results import learning as results
from .base import Paint, columns, lines
from .simulation import figure


@lines.register
def _estimate(result: results.Estimate, paint: Paint) -> Iterator[str]:
    if result.value is None:
        reach = f"with chance {result.unsupported:.3g} the policy reaches a state and action that the logs never show"
        yield f"{paint('no estimate', 'bad')}: {reach}"
    else:
        yield f"{paint(figure(result.value), 'bad' if result.biased else 'good')}, at horizon {result.horizon}"
    yield from _grounds(result, paint)


@lines.register
def _learned(result: results.Learned, paint: Paint) -> Iterator[str]:
    states = f"{result.states:,} state{'s' * (result.states != 1)}"
    yield f"learned {result.policy} for {states}, by {result.method} with discount {result.discount}"
    yield from _grounds(result, paint)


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


def _grounds(result: results.FromState, paint: Paint) -> Iterator[str]:
    yield paint(f"from {'endless logs' if result.exact else 'the logs'}, using {'; '.join(result.state)}", "quiet")
    if result.biased:
        yield f"{paint('biased', 'bad')}: the state fails `check sharp`"
