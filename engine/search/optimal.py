"""The adjustment set of least variance: the O-set of Runge (NeurIPS 2021), which allows for hidden variables.

In a linear model, adjusting for a valid Z estimates the effect of X on Y with asymptotic variance

    Var(Y | X, Z) / Var(X | Z).

So a good set tells much of Y and little of X. The O-set is the Markov boundary of Y among the ancestors of X and Y,
and among whatever else those ancestors separate from X.
"""

from typing import Final, NamedTuple

import numpy as np

from ..walks.kinds import CONNECTING, STATES
from ..walks.search import Question, reached_nodes
from .moral import Cuts, Mask
from .separators import Arrays, Request, Separators

_WHOLE: Final = 20_000
"""Up to this many vertices, every step is searched. Past it, only those up to a little after the outcomes."""
_TRIALS: Final = 2_000
"""How many searches the proof may take."""


class Optimal(NamedTuple):
    members: list[int]
    doubt: str | None
    """Why it is not proved that no valid set has a smaller variance in any linear model. There may be no such set."""


def optimal_adjustment(request: Request) -> Optimal | None:
    timeline, template = request.timeline, request.timeline.template
    last = timeline.horizon + 1
    if not template.is_static and last * timeline.width > _WHOLE:
        latest = max(map(timeline.step, request.left | request.right | request.required))
        last = min(last, latest + template.extent.margin)
    steps = range(timeline.first_named, last + 1)
    vertices = {vertex for variable in range(len(template.names)) for vertex in timeline.copies(variable, steps)}
    arrays = Arrays.around(timeline, vertices)
    valid = Separators(request, "total", arrays)
    if valid.spoilers or (core := valid.cuts.border(valid.cuts.right, valid.cuts.candidates)) is None:
        return None
    o_set = _OSet(valid.cuts, valid.allowed, core | valid.cuts.required)
    doubt = None
    if last <= timeline.horizon:
        doubt = "only the steps up to a little after the outcome were searched"
    elif (valid.allowed & ~valid.cuts.right & arrays.graph.down.reached(valid.cuts.right)).any():
        doubt = "where there is no effect, a set may hold what follows from the outcome, and may then do better"
    elif not (o_set.tells_least_of_exposures() and o_set.tells_most_of_outcomes()):
        doubt = "the best set can depend on how strong the causes are"
    return Optimal(arrays.listed(o_set.members), doubt)


class _OSet:
    """In the graph whose causal paths have lost their first edges. `core` is the boundary among ancestors alone."""

    def __init__(self, cuts: Cuts, allowed: Mask, core: Mask) -> None:
        self.cuts = cuts
        self.graph = cuts.graph
        self.core = core
        self.allowed = cuts.candidates | (allowed & ~cuts.left & ~self.graph.down.reached(cuts.right))
        unrelated = self.allowed & ~self._connected(cuts.left, cuts.candidates | cuts.required)
        boundary = self._boundary(unrelated)
        assert boundary is not None
        self.members: Mask = boundary | cuts.required

    def tells_least_of_exposures(self) -> bool:
        """Whether Var(X | O) is greatest, because all that O tells of X is in the core.

        Each member of the core has an inducing path to Y, so every valid set holds it or separates it from X.
        """
        return not (self._connected(self.cuts.left, self.core) & self.members & ~self.core).any()

    def tells_most_of_outcomes(self) -> bool:
        """Whether Var(Y | X, O) is least.

        A set that tells more holds a rival from outside O, and holds or descends from the colliders in O that link the
        rival to Y. So it is enough that no rival is linked through the members that a valid set can hold beside it.
        """
        rivals = _listed(self._connected(self.cuts.right, self.members) & self.allowed & ~self.members)
        extras = _listed(self.members & ~self.core)
        if len(rivals) * (1 + len(extras)) > _TRIALS:
            return False
        for rival in filter(self._can_hold, rivals):
            compatible = self.graph.mask([extra for extra in extras if self._can_hold(rival, extra)])
            if self._connected(self.cuts.right, self.core | compatible)[rival]:
                return False
        return True

    def _can_hold(self, *vertices: int) -> bool:
        """Whether some valid set holds these."""
        return self._boundary(self.graph.mask(vertices)) is not None

    def _boundary(self, others: Mask) -> Mask | None:
        """The Markov boundary of Y once `others` join the ancestors. None if no valid set holds them."""
        cuts = Cuts(self.graph, self.cuts.left, self.cuts.right, self.allowed, self.cuts.required, others)
        return cuts.border(cuts.right, cuts.candidates)

    def _connected(self, sources: Mask, given: Mask) -> Mask:
        starts, conditioned = (set(_listed(mask)) for mask in (sources, given))
        reached = reached_nodes(Question(self.graph, CONNECTING, starts, lambda _: False, conditioned))
        return self.graph.mask([node // STATES for node in reached])


def _listed(mask: Mask) -> list[int]:
    positions: list[int] = np.flatnonzero(mask).tolist()
    return positions
