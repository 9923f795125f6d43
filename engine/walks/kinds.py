"""The kinds of walk. Each is a regular expression over arrows, written here as its automaton.

With D the directed edges, B the bidirected ones, I_L the trivial walks at the conditioned set L, O those outside
it, ' the transpose and * the closure:

    directed           R = D (O D)*        U = I + O R
    treks              K = U' B U
    confounding arcs   C = R' O R + K      H = R + C
    m-connecting       R + R' + C + H I_L (C I_L)* H'
    confounding        C (I_L C)*

The factors O and I_L are the same in every kind, so `Kind` adds them: a walk goes on through a collider only
inside L, and through any other vertex only outside it.
"""

from collections.abc import Mapping
from typing import Final

from .graph import Arrow

# An automaton's state is how the walk reached its last vertex: not yet, against an arrow, or by an arrowhead.
START: Final = 0
TAIL: Final = 1
HEAD: Final = 2
STATES: Final = 3

Moves = tuple[tuple[Arrow, int], ...]


class Kind:
    """`arrows[state]` may come next, and the walk may stop in the states `ends`."""

    def __init__(self, name: str, arrows: Mapping[int, tuple[Arrow, ...]], ends: tuple[int, ...]) -> None:
        self.name = name
        self.ends = ends
        self.moves: tuple[tuple[Moves, ...], ...] = tuple(
            tuple(_moves(arrows.get(state, ()), state, conditioned) for conditioned in (False, True))
            for state in range(STATES)
        )
        """`moves[state][conditioned]`: each arrow that keeps the walk open, with the state that it leads to."""

    def __repr__(self) -> str:
        return f"<{self.name} walks>"


def _moves(arrows: tuple[Arrow, ...], state: int, conditioned: bool) -> Moves:
    def is_open(arrow: Arrow) -> bool:
        is_collider = state == HEAD and arrow != "->"
        return state == START or is_collider == conditioned

    return tuple((arrow, TAIL if arrow == "<-" else HEAD) for arrow in arrows if is_open(arrow))


_DOWN: Final[tuple[Arrow, ...]] = ("->",)
_INTO: Final[tuple[Arrow, ...]] = ("<->", "<-")
_ANY: Final[tuple[Arrow, ...]] = (*_DOWN, *_INTO)

CONNECTING: Final = Kind("connecting", {START: _ANY, TAIL: _ANY, HEAD: _ANY}, ends=(TAIL, HEAD))
BACKDOOR: Final = Kind("backdoor", {START: _INTO, TAIL: _ANY, HEAD: _ANY}, ends=(TAIL, HEAD))
CONFOUNDING: Final = Kind("confounding", {START: _INTO, TAIL: _ANY, HEAD: _ANY}, ends=(HEAD,))
DIRECTED: Final = Kind("directed", {START: _DOWN, HEAD: _DOWN}, ends=(HEAD,))
ARC: Final = Kind("arc", {START: _INTO, TAIL: _ANY, HEAD: _DOWN}, ends=(HEAD,))
TREK: Final = Kind("trek", {START: _INTO, TAIL: _INTO, HEAD: _DOWN}, ends=(HEAD,))
PARENT: Final = Kind("parent", {START: ("<-",)}, ends=(TAIL,))
SPOUSE: Final = Kind("spouse", {START: ("<->",)}, ends=(HEAD,))
TRIVIAL: Final = Kind("trivial", {}, ends=(START,))

BY_NAME: Final = {
    kind.name: kind for kind in (CONNECTING, BACKDOOR, CONFOUNDING, DIRECTED, ARC, TREK, PARENT, SPOUSE, TRIVIAL)
}
