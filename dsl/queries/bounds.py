"""What is on offer where a value is not identified: bounds, with the recursion that gives them, and instruments."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Final

from ...engine.criteria.conditions import TRANSIENT
from ...engine.criteria.judge import Judge
from ...engine.criteria.selection import Selection
from ...engine.criteria.separation import Sides
from ...engine.errors import Error
from ...engine.model.model import State
from ...engine.model.template import Template
from ...engine.model.terms import Term
from ...engine.search.states import Wish, state_if_any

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
    state = state_if_any(selection, Wish("transient", None, required, forbidden))
    return state and replace(state, name=required.name)


def instrument_offers(selection: Selection, required: State, statement: str) -> tuple[str, ...]:
    """A sentence on the instruments that the graph allows, with the statement that uses the first."""
    from ...engine.identification.kernels.instruments import offered

    if not (names := list(map(str, offered(selection, required)))):
        return ()
    return (f"{_offer(names)}: `{statement} instrument {names[0]}` gives bounds, and with `additive` a value",)


def effect_offers(template: Template, outcomes: Sequence[Term], treated: Sequence[Term]) -> tuple[str, ...]:
    """The same for the effect of one variable."""
    from ...engine.search.instruments import Instruments

    if len(treated) != 1 or (treated[0].index and treated[0].index.first != treated[0].index.last):
        return ()
    if not (names := [str(each.name) for each in Instruments(Sides(template, treated, outcomes, [])).nearby()]):
        return ()
    return (f"{_offer(names)}: see `find instrument {treated[0]} -> {', '.join(map(str, outcomes))}`",)


def _offer(names: Sequence[str]) -> str:
    return f"The graph offers {', '.join(names)} as {'instruments' if names[1:] else 'an instrument'}"
