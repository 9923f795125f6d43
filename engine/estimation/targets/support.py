"""A policy `within support`: where the logs lack its action, it leaves the decision to `null`.

    g'(a | s, a⁻) = g(a | s) 1(a has support at s) + 1(a = a⁻) Σ_b g(b | s) 1(b has none)

So it reads the natural action a⁻, and needs a `natural` state.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..data.nodes import Node
from ..ledger import Stay
from .products import Nuisances
from .target import Target
from .targets import Targets
from .visits import Visit


class WithinSupport(Targets):
    may_leave_any = True

    def __init__(self, plain: Targets, nuisance: Nuisances) -> None:
        super().__init__(plain.rules.policy, plain.stages, plain.nodes, plain.vocabulary, plain.sees_null)
        self._nuisance = nuisance

    def _target(self, k: int, node: Node) -> Target:
        own, logged = super()._target(k, node), Target.as_logged(node)
        is_kept = Visit(node, own, self._nuisance(node)).is_supported
        actions = zip(own.actions, logged.actions, strict=True)
        return replace(
            own,
            option=np.where(is_kept, own.option, logged.option[own.point]),
            is_natural=own.is_natural | ~is_kept,
            actions=[np.where(is_kept, chosen, natural[own.point]) for chosen, natural in actions],
        )


def chance_of_leaving(stays: Mapping[Visit, Stay]) -> float:
    """At some decision, from the sweep of the plain policy: the two are the same until it first lacks support."""
    total = 0.0
    for visit, stay in stays.items():
        lacking = visit.target.only(~visit.is_supported & ~visit.target.is_natural)
        total += float(stay.occupancy[lacking.point] @ lacking.chance)
    return min(1.0, max(0.0, total))
