"""Writes `dag { ... }`."""

import re
from decimal import Decimal
from typing import Final

from ....engine.criteria.unrolled import Unrolled
from ....engine.errors import Error
from ....engine.model.model import State
from ..pictures.placing import cells

RESERVED: Final = ("graph", "node", "constructor")
"""dagitty refuses a vertex with one of these names, even in quotes."""

_MARKS: Final = {"action": ["exposure"], "reward": ["outcome"], "latent": ["latent"], "observed": []}
_BARE: Final = re.compile(r"(?!(?:graph|node|edge)$)[0-9A-Za-z_.]+")


def write(graph: Unrolled, adjusted: State | None) -> str:
    timeline, positions = graph.timeline, graph.positions
    if not positions and not timeline.template.is_static:
        positions = {label: (2 * column, row) for label, (column, row) in cells(graph).items()}
    members = (term for term in (adjusted.members if adjusted else ()) if term.name in timeline.template.numbers)
    held = {str(graph.points.get(number)) for term in members for number in timeline.select(term, graph.horizon)}
    names = {label: _spelt(label) for label in graph.vertices}
    # A graph that came with no exposure must not go back with one, just because it has a vertex called A.
    is_guess = timeline.template.assumes_action and timeline.template.is_static
    lines = []
    for label, role in graph.roles.items():
        attributes = _MARKS["observed" if role == "action" and is_guess else role] + ["adjusted"] * (label in held)
        if label in positions:
            # dagitty reads no exponents.
            attributes.append('pos="{:f},{:f}"'.format(*(Decimal(repr(number)) for number in positions[label])))
        lines.append(f"{names[label]} [{','.join(attributes)}]" if attributes else names[label])
    lines += (f"{names[source]} {arrow} {names[target]}" for source, arrow, target in graph.edges)
    return "\n".join(["dag {", *lines, "}\n"])


def _spelt(label: str) -> str:
    if label.endswith("\\"):
        raise Error(f"dagitty cannot spell `{label}`, which ends in a backslash", help="rename the variable")
    return label if _BARE.fullmatch(label) else '"' + label.replace('"', '\\"') + '"'
