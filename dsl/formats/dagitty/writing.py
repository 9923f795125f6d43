"""Writes `dag { ... }`."""

import re
from collections.abc import Container, Mapping
from decimal import Decimal
from typing import Final

from ....engine.criteria.unrolled import Unrolled
from ....engine.errors import Error

_MARKS: Final = {"action": ["exposure"], "reward": ["outcome"], "latent": ["latent"], "observed": []}
_BARE: Final = re.compile(r"(?!(?:graph|node|edge)$)[0-9A-Za-z_.]+")


def write(graph: Unrolled, positions: Mapping[str, tuple[float, float]], adjusted: Container[str]) -> str:
    names = {label: _spelt(label) for label in graph.vertices}
    lines = []
    for label, role in graph.roles.items():
        attributes = _MARKS[role] + ["adjusted"] * (label in adjusted)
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
