"""The order of a joint decision, where a policy sets some of its actions and leaves the others to `null`."""

from typing import NamedTuple

from ..walks.graph import reachable
from .splits import ByRules


class JointSplit(NamedTuple):
    """Names of actions, in the order in which they happen."""

    leading: tuple[str, ...]
    """Those that are left to `null`, and follow none that is set."""
    chosen: tuple[str, ...]
    following: tuple[str, ...]
    is_tangled: bool
    """Whether the policy reads one of those that follow, or sets an action after one, so that no such order holds."""


def split_of(rules: ByRules, k: int) -> JointSplit:
    timeline = rules.timeline
    actions = set(timeline.actions(k))
    chosen = set(filter(rules.sets, actions))
    following = actions.intersection(reachable(chosen, timeline.children_within_step)) - chosen
    after = set(reachable(following, timeline.children_within_step))
    is_tangled = any(action in after or following.intersection(rules.reads(action)) for action in chosen)

    def in_order(vertices: set[int]) -> tuple[str, ...]:
        # A cause has more descendants than its effects.
        ordered = sorted(vertices, key=lambda v: (-len(set(reachable([v], timeline.children_within_step))), v))
        return tuple(timeline.template.vertex(vertex).name for vertex in ordered)

    return JointSplit(in_order(actions - chosen - following), in_order(chosen), in_order(following), is_tangled)
