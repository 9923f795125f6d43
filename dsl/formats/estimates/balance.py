"""Balance as the lines of a table, and as CSV."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ....engine.spreadsheets import guarded, guarded_name
from ...results.studies import Balance, Imbalance
from .entries import group_text


class Panel(NamedTuple):
    """The rows of one policy in one subgroup."""

    title: str
    members: dict[str, list[Imbalance]]


def panels(result: Balance) -> list[Panel]:
    found: dict[str, dict[str, list[Imbalance]]] = {}
    for row in result.rows:
        title = f"{row.policy} where {group_text(row.group)}" if row.group else row.policy
        found.setdefault(title, {}).setdefault(row.member, []).append(row)
    return [Panel(*each) for each in found.items()]


def worst(rows: Iterable[Imbalance]) -> Imbalance:
    """The one that weighting leaves furthest out, or else the one that it had to move furthest."""
    return max(rows, key=lambda row: (row.after is None, round(abs(row.after or 0), 3), abs(row.before or 0)))


def write_balance(result: Balance, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        groups = result.rows[0].group if result.rows else ()
        writer.writerow([*map(guarded_name, groups), "policy", "step", "member", "before", "after"])
        for row in result.rows:
            cells = *row.group.values(), row.policy, row.step, row.member, row.before, row.after
            writer.writerow(guarded(cell) if isinstance(cell, str) else cell for cell in cells)
