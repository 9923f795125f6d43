"""What the page shows of a result. The words are those of its text, so a new kind of result needs nothing here."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Final, NamedTuple

from ...dsl.formats.estimates.balance_plot import plot_balance
from ...dsl.formats.estimates.entries import Rounding, group_text, quantity
from ...dsl.formats.estimates.figures import plot_estimate
from ...dsl.formats.estimates.sensitivity_plot import plot_sensitivity
from ...dsl.results import Result
from ...dsl.results.checks import Check, StateCheck
from ...dsl.results.graphs import Definition, Graph, Latex, Listing
from ...dsl.results.learning import Estimate, Finding, FromState, Learned, PolicyListing, Sensitivity
from ...dsl.results.studies import Balance
from ...engine.errors import Error
from ..text.blocks import Block, Cell, Formula, Lines, Run, Table, blocks

_MOST_IN_A_LINE: Final = 4
_ALIGNED: Final = re.compile(r"\S  +\S")
_CRITERIA: Final = {
    "nested": "The state is built from the last state, the last action and what is new.",
    "sharp memoryless": "Given the state and the action, what the state has forgotten says nothing of the next step.",
    "unconfounded": "Given the state, the action shares no cause with what follows it.",
    "censoring": "Given what was logged before a loss, those who stay in view are like those who are lost.",
    "transient": "Hidden causes of an action bear only on the next step.",
    "natural": "The state also accounts for the action that would have been taken.",
}


class Code(NamedTuple):
    """Lines whose columns must stay aligned."""

    lines: list[list[Run]]


def kind(block: Block | Code) -> str:
    return type(block).__name__.lower()


def body(result: Result) -> Iterator[Block | Code]:
    """Without its notes, and its weights, which have places of their own."""
    if isinstance(result, Latex):
        yield Code([[Run(result.latex)]])
        return
    for block in blocks(replace(_unweighted(result), notes=()), with_query=False):
        if isinstance(block, Table):
            yield from [block] if not all(row[0].is_heading for row in block.rows) else []
        elif isinstance(block, Formula):
            yield block
        elif isinstance(result, Definition | Graph | Listing | PolicyListing):
            yield Code(block.lines)
        else:
            yield from _prose(block, {step.formula: step.latex for step in getattr(result, "derivation", ())})


def _prose(block: Lines, equations: dict[str, str]) -> Iterator[Block | Code]:
    for is_equation, group in groupby(block.lines, lambda line: line[0].text.strip() in equations):
        if is_equation:
            yield from (Formula(equations[text], text) for text in (line[0].text.strip() for line in group))
            continue
        for is_nested, lines in groupby(group, lambda line: indent(line) > 0):
            own = Lines(list(lines))
            yield Code(own.lines) if is_nested and _ALIGNED.search(own.plain) else own


def _unweighted(result: Result) -> Result:
    if isinstance(result, Estimate):
        rows, arms = (tuple(replace(row, largest_weights=()) for row in own) for own in (result.rows, result.arms))
        return replace(result, rows=rows, arms=arms)
    return replace(result, largest_weights=()) if isinstance(result, Learned) else result


def headline(result: Result | None, shown: list[Block | Code]) -> list[Run]:
    """The first thing that it says. A short table of estimates is put in one line."""
    if isinstance(result, Estimate) and (result.rows[1:] or result.rows[0].group):
        if result.rows[_MOST_IN_A_LINE:]:
            return [Run(f"a table of {len(result.rows):,} rows")]
        rounding, has_policies = Rounding.of(result.rows), len({row.policy for row in result.rows}) > 1
        labels = (filter(None, [group_text(row.group), row.policy if has_policies else None]) for row in result.rows)
        rows = (f"{', '.join(label)}: {rounding.both(row)}" for label, row in zip(labels, result.rows, strict=True))
        return [Run(f"{quantity(result)}{' difference' * bool(result.baseline)} for {'; '.join(rows)}")]
    return shown[0].lines[0] if shown and isinstance(shown[0], Lines) else []


def indent(line: list[Run]) -> int:
    return len(line[0].text) - len(line[0].text.lstrip(" "))


def warnings(result: Result | None) -> Iterator[str]:
    """What a reader of the summary alone must not miss."""
    if result and result.is_failed_assertion:
        yield "assertion failed"
    yield from ["biased"] * getattr(result, "biased", False)
    if isinstance(result, FromState):
        rows = [result, *getattr(result, "rows", ()), *getattr(result, "arms", ())]
        yield from ["lacks support"] * any(row.unsupported for row in rows)


def notes(result: Result) -> list[str]:
    """Those that the methods paragraph does not hold."""
    planned = (
        {clause for clauses in result.plan.values() for clause in clauses} if isinstance(result, FromState) else ()
    )
    return [note for note in result.notes if note not in planned]


class Figure(NamedTuple):
    svg: str | None
    obstacle: str | None = None


def figure(result: Result) -> Figure:
    """Estimates are drawn anew, since some of their rows may have been held back."""
    try:
        if isinstance(result, Estimate):
            return Figure(plot_estimate(result) if result.rows[0].curve or result.rows[1:] else None)
        if isinstance(result, Balance):
            return Figure(plot_balance(result) if result.rows else None)
        if isinstance(result, Sensitivity):
            return Figure(plot_sensitivity(result, None) if result.rows[0].by_strength else None)
        return Figure(None if isinstance(result, Listing) else getattr(result, "svg", None))
    except Error as error:
        return Figure(None, error.message)


def weights(result: Result) -> Table | None:
    found: list[tuple[str | None, Mapping[str, object], Finding]] = []
    if isinstance(result, Estimate):
        found += ((arm.policy, arm.group, arm) for arm in result.arms or result.rows)
    elif isinstance(result, Learned):
        found.append((result.policy, {}, result))
    rows = [
        [
            f"{policy}, {group_text(group)}" if group else policy or "",
            f"{arm.episodes:,.0f}",
            f"{arm.effective_episodes:,.0f}",
            ", ".join(f"{weight:,.0f}" if weight >= 100 else f"{weight:.3g}" for weight in arm.largest_weights),
        ]
        for policy, group, arm in found
        if arm.largest_weights
    ]
    header = ["policy", "episodes", "effective sample size", "largest weights (the mean is 1)"]
    sides = ["left", "right", "right", "right"]
    cells = [[Cell(*cell, row is header) for cell in zip(row, sides, strict=True)] for row in (header, *rows)]
    return Table(cells, "") if rows else None


def conditions(check: Check) -> list[tuple[str, str]]:
    """Each criterion that a state met, with what it means."""
    names = check.parts if isinstance(check, StateCheck) else [check.query.split()[1]]
    return [(name, _CRITERIA.get(name, "")) for name in names]


def with_code(text: str) -> Iterator[tuple[str, bool]]:
    """Its pieces, and whether each stood in backticks."""
    return ((piece, number % 2 == 1) for number, piece in enumerate(re.split(r"`([^`]+)`", text)) if piece)
