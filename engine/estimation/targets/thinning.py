"""A policy that draws among many actions, at many logged rows: a few of its draws at each row stand for them all.

A point keeps its logged option and the likely ones, with their own chances. The others share what is left equally among
m draws, made systematically in proportion to their chances (Madow 1949). So V stays unbiased for any Q, the weights
stay exact, and the influence values show the little variance that the draws add.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Final

import numpy as np

from ...arrays import Array
from ...errors import Error
from ..data.nodes import Node
from .target import Target, concatenated

_ENTRIES: Final = 2**20
"""So many are listed at once, and about so many are kept."""
_FEWEST_DRAWS: Final = 8
_MOST_LISTED: Final = 500_000_000


def may_be_large(node: Node) -> bool:
    """Whether a policy could have so many entries at a node that they are worth thinning."""
    is_listed = node.points.natural is not None and not node.options.is_continuum
    return is_listed and node.options.size > 2 * _draws(node)


def thinned(node: Node, target_at: Callable[[Node], Target]) -> Target:
    """`target_at` lists all that the policy does at a node's points. It is given a block of them at a time."""
    parts, random = [], np.random.default_rng(node.number)
    start, size = 0, 64
    while start < node.points.size:
        block = replace(node, points=node.points.part(slice(start, start + size)))
        whole = target_at(block)
        each = len(whole.point) / block.points.size
        if each * node.points.size > _MOST_LISTED:
            message = f"{each:,.0f} actions in each of {node.points.size:,} rows are more than {_MOST_LISTED:,} in all"
            raise Error(message, help="value it on some of the logs, or let it draw among fewer actions")
        part = _drawn(whole, block, _draws(node), random) if each > 2 * _draws(node) else whole
        parts.append(replace(part, point=part.point + start))
        start, size = start + size, min(16 * size, int(_ENTRIES / each) + 1)
    return concatenated(parts)


def _draws(node: Node) -> int:
    return max(_FEWEST_DRAWS, _ENTRIES // max(1, node.points.size))


def _drawn(whole: Target, node: Node, draws: int, random: np.random.Generator) -> Target:
    assert node.points.natural is not None
    is_kept = (whole.chance >= 1 / draws) | (whole.option == node.points.natural[whole.point])
    rest: Array = np.where(is_kept, 0, whole.chance)
    totals = np.bincount(whole.point, rest, node.points.size)
    marks = (np.cumsum(totals) - totals)[:, None] + totals[:, None] / draws * (
        random.random((len(totals), 1)) + np.arange(draws)
    )
    drawn = np.searchsorted(np.cumsum(rest), marks[totals > 0].ravel(), side="right")
    times = np.bincount(np.minimum(drawn, len(rest) - 1), minlength=len(rest))
    kept = np.flatnonzero(is_kept | (times > 0))
    part = whole.only(kept)
    shares = np.where(is_kept[kept], part.chance, times[kept] * totals[part.point] / draws)
    return replace(part, chance=shares, undrawn=part.chance)
