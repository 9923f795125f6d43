"""Why it is no use to leave out an ancestor of a variable that the state keeps.

Take a walk that breaks a state, and leave out a variable that it needs kept: a collider, or the news where it starts.
The walk can then go down to the first kept descendant, and back. If that is known later than the news, the walk starts
there instead, at a later decision, for which its far end lies further back still. So a state is broken as long as it
keeps any descendant. A dead end blames the one that was kept first, the anchor, and the search tries none of the rest.
"""

from collections.abc import Sequence

from ..walks.graph import reachable
from .slots import Slots


class Anchors:
    def __init__(self, slots: Slots, horizon: int) -> None:
        """`horizon` is that of the walks."""
        self.slots = slots
        template, extent = slots.template, slots.problem.extent
        longest_descent = len(template.names) * extent.lag
        has_room = template.horizon is None or template.horizon > horizon + longest_descent
        self._applies = has_room and not extent.head and not extent.tail
        """Whether the way down exists from every step, and ends before the horizon does."""
        self._descendants: dict[int, set[int]] = {}

    def of(self, slot: int, kept: Sequence[int]) -> int:
        """The first of the kept slots that is this one, or descends from it by way of no action."""
        if not self._applies or self.slots.is_action[slot]:
            return slot
        if slot not in self._descendants:
            self._descendants[slot] = set(reachable([self.slots.all[slot].variable], self._children))
        return next(each for each in kept if self.slots.all[each].variable in self._descendants[slot])

    def _children(self, variable: int) -> list[int]:
        """An action is no news, and a state that holds it blocks the way down."""
        template = self.slots.template
        children = (template.variable_of(variable + shift) for shift in template.shifts["->"].get(variable, ()))
        return [child for child in children if child not in template.actions]
