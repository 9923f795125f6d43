"""A `terminal` condition in a formula: each decision is reached only by the episodes that have not met it.

The state must hold what the condition reads. A valid one then screens off all earlier survival, so the laws in the
formula are the same among the episodes that are still logged.
"""

from ..model.endings import EndingCondition
from ..model.expressions import terms_in
from ..model.model import State


def watching(state: State, terminal: EndingCondition) -> State | None:
    """The state with all that the condition reads before each decision. None if that is not the same at each."""
    terms = terms_in(terminal.condition)
    is_regular = all(term.moves for term in terms)
    return state.holding([term.shifted(terminal.shift - 1) for term in terms]) if is_regular else None
