"""Whether bounds are available where a value is not identified, and the recursion that gives them."""

from contextlib import suppress
from dataclasses import replace
from typing import Final

from ...engine.criteria.conditions import TRANSIENT
from ...engine.criteria.judge import Judge
from ...engine.criteria.selection import Selection
from ...engine.errors import Error
from ...engine.model.model import State
from ...engine.model.terms import Term
from ...engine.search.slots import Slots
from ...engine.search.states import Wish, any_state

RECURSION: Final = """\
L_{T+1} = 0
f = R_{t+1} + L_{t+1}(S_{t+1})
W_{t}(s, a) = max_{c} c + E[min(Γ (f - c), (f - c) / Γ) | S_{t} = s, A_{t} = a]
L_{t}(s) = Σ_{a} g(a | s) [P(a | s) E[f | S_{t} = s, A_{t} = a] + (1 - P(a | s)) W_{t}(s, a)]
V(g) ≥ E[L_{1}(S_{1})]"""

RECURSION_LATEX: Final = r"""\begin{aligned}
L_{T+1} &= 0 \\
f &= R_{t+1} + L_{t+1}(S_{t+1}) \\
W_t(s, a) &= \max_c \; c + \mathbb{E}[\min\{\Gamma (f - c), (f - c) / \Gamma\} \mid S_t = s, A_t = a] \\
L_t(s) &= \sum_a g(a \mid s) [P(a \mid s) \, \mathbb{E}[f \mid S_t = s, A_t = a] + (1 - P(a \mid s)) W_t(s, a)] \\
V(g) &\ge \mathbb{E}[L_1(S_1)]
\end{aligned}"""


def transient_state(selection: Selection, required: State, forbidden: tuple[Term, ...] = ()) -> State | None:
    """This state if it passes `check transient`, or else a small one that holds it. None if none is found."""
    with suppress(Error):
        if Judge(selection, required).meets(TRANSIENT).holds:
            return required
        for state in any_state(Slots(selection), Wish("transient", None, required, forbidden)).states:
            return replace(state, name=required.name)
    return None
