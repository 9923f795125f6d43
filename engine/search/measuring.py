"""When no state exists: which latent variables would let one exist, if they were measured."""

from dataclasses import replace
from functools import lru_cache
from typing import Final

from ..criteria.selection import Selection
from ..model.model import State
from ..model.template import Template
from ..model.terms import Term
from .branching import Branching
from .slots import Slots
from .states import QUICK, Wish, find_states

_FEW: Final = 10
"""The most variables that get a search each, to see if a sparing state could have done without them."""
_WORK_AN_EDGE: Final = 40
"""Search steps, roughly, to find a state where none of them is wasted."""

Latents = tuple[str, ...]


def latents_worth_measuring(selection: Selection, wish: Wish) -> list[Latents]:
    """Each one that does alone, or else one set that does."""
    template = selection.declared
    latents = tuple(template.names[variable] for variable in sorted(template.latents))
    if not latents:
        return []
    measuring = _Measuring(selection, wish)
    enough = measuring.enough_of(latents)
    others = tuple(name for name in latents if name not in enough)
    alone = measuring.helping_alone(enough) | measuring.helping_alone(others)
    if alone or not enough:
        return [(name,) for name in latents if name in alone]
    return [enough]


class _Measuring:
    def __init__(self, selection: Selection, wish: Wish) -> None:
        template = selection.declared
        actions = tuple(Term(template.names[action]) for action in template.actions)
        self._model = replace(template.model, actions=actions)
        self._wish = replace(wish, minimal=False)
        self._helps: dict[Latents, bool] = {(): False}
        self._slots = lru_cache(1)(lambda hidden: Slots(selection.on(Template(replace(self._model, latents=hidden)))))
        self._branching = lru_cache(2)(Branching)
        self._only_allows = self._model.reward is not None and wish.goal != "sufficient" and not selection.is_censored
        """Whether measuring a variable only lets a state hold it, and makes it no reward, nor one to adjust for."""

    def helps(self, measured: Latents) -> bool:
        if measured not in self._helps:
            self._helps[measured] = bool(self._states(measured, self._wish, QUICK // 10))
        return self._helps[measured]

    def enough_of(self, latents: Latents) -> Latents:
        """Some that help together, if any are found: those of a state that spares them where it can."""
        # It may take about as long as the search for each latent that it saves.
        work = min(2 * QUICK, QUICK // 10 + _WORK_AN_EDGE * len(self._model.edges) * len(latents))
        sparing = self._states(latents, replace(self._wish, unwelcome=tuple(map(Term, latents))), work)
        held = {term.name for state in sparing for term in state.terms}
        needed = tuple(name for name in latents if name in held)
        if sparing and needed and self._only_allows:
            self._helps[needed] = True
        if not self.helps(needed):
            needed = latents if self.helps(latents) else ()
        if len(needed) <= _FEW or needed == latents:
            for name in needed:
                if self.helps(fewer := tuple(other for other in needed if other != name)):
                    needed = fewer
        return needed

    def helping_alone(self, names: Latents) -> set[str]:
        """What does not help together does not help alone, unless measuring makes it a reward, as by default."""
        if len(names) <= 1 or self._model.reward is None:
            return {name for name in names if self.helps((name,))}
        if not self.helps(names):
            return set()
        half = len(names) // 2
        return self.helping_alone(names[:half]) | self.helping_alone(names[half:])

    def _states(self, measured: Latents, wish: Wish, work: int) -> list[State]:
        hidden = tuple(Term(term.name) for term in self._model.latents if term.name not in measured)
        if self._only_allows:
            # Then every question is one about the same model, and shares the work done on it.
            wish = replace(wish, forbidden=(*wish.forbidden, *hidden))
            hidden = ()
        return find_states(self._slots(hidden), wish, 1, work, polish=0, branching=self._branching).states
