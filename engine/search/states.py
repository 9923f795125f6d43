"""Finds valid states."""

from ..model.model import State
from ..model.template import Template


def valid_state_holding(template: Template, required: State) -> State | None:
    """A small state that passes `check sharp` and holds all of `required` at each step. None if none is found."""
    return None
