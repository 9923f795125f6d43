"""A model as its author declared it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..errors import Place
from .expressions import Expression
from .groups import Members
from .pairing import Pairing, pairing
from .terms import Step, Term

Scale = Literal["categorical", "numeric"]
Missingness = Literal["at random", "unseen"]


class Edge(NamedTuple):
    """One written edge, which stands for a copy at each pair of steps in `pairings`."""

    source: Term
    arrow: Literal["->", "<->"]
    target: Term
    place: Place | None
    pairings: tuple[Pairing, ...]
    removed: tuple["Edge", ...] = ()
    """What was taken out of `pairings`. An edge with no copy left still says that its variables exist."""
    is_implied: bool = False
    """Whether it comes from the mechanism of its target."""
    is_learned: bool = False
    """Whether `discover` found it."""

    @classmethod
    def mention(cls, term: Term) -> "Edge":
        """No edge at all: it only says that a variable exists."""
        return cls(term, "->", term, term.place, ())

    @classmethod
    def between(cls, source: Term, arrow: Literal["->", "<->"], target: Term, place: Place | None = None) -> "Edge":
        return cls(source, arrow, target, place, (pairing(source.index, target.index),))

    def __str__(self) -> str:
        return f"{self.source} {self.arrow} {self.target}"


@dataclass(frozen=True)
class Mechanism:
    """`target ~ expression`, in which `t` is the target's step."""

    target: Term
    expression: Expression

    @property
    def step(self) -> Step | None:
        """The one step that it overrides, if it is not the general rule."""
        return self.target.index.first if self.target.index and not self.target.moves else None


@dataclass(frozen=True)
class Discovery:
    """The fact that a graph was learned from logs, and what its edges leave unsaid."""

    suspects: tuple[Term, ...] = ()
    """What may be a cause of the action and of an outcome, on evidence too faint for an edge."""
    memory_ends: bool = True
    depth: int | None = field(default=None, compare=False)
    without: tuple[Edge, ...] = field(default=(), compare=False)
    """With `depth`, what it takes to search again in the same way. `save` keeps neither."""


@dataclass(frozen=True)
class Model:
    edges: tuple[Edge, ...] = ()
    actions: tuple[Term, ...] = ()
    latents: tuple[Term, ...] = ()
    reward: Expression | None = None
    discount: int | float = 1
    horizon: int | None = None
    params: dict[str, Expression] = field(default_factory=dict, hash=False)
    mechanisms: tuple[Mechanism, ...] = ()
    allowed: Expression | None = None
    """Which actions are possible."""
    stationary: bool = False
    start: Literal["fresh", "running"] | None = None
    """Whether step 1 is the true start, or follows a long unlogged past. Unless it is said, it is taken as fresh."""
    labels: dict[str, str] = field(default_factory=dict, hash=False)
    """How variables and params are typeset, in TeX."""
    groups: dict[str, Members] = field(default_factory=dict, hash=False)
    discovery: Discovery | None = None
    is_described: bool = False
    """Whether all that is asked is what happens under `null`, which needs no action."""
    awaited: frozenset[str] | None = None
    """What `Template.awaited` was, before the engine rewrote the reward."""
    scales: dict[str, Scale] = field(default_factory=dict, hash=False)
    """Whether a variable's numbers are names or a quantity, where that was declared."""
    missing: dict[str, Missingness] = field(default_factory=dict, hash=False)
    """Why a variable has blanks, where that was declared."""

    def on_scale(self, scale: Scale) -> list[str]:
        return [name for name, own in self.scales.items() if own == scale]


@dataclass(frozen=True)
class State:
    """What a policy may read at step `t`: `members`, except at the steps that `overrides` names."""

    name: str
    members: tuple[Term, ...] = ()
    overrides: dict[Step, tuple[Term, ...]] = field(default_factory=dict, hash=False)
    waits: bool = field(default=True, compare=False)
    """Whether a member such as `L[2]` joins once it is known. What a policy's rule reads cannot wait."""

    @property
    def terms(self) -> list[Term]:
        return [*self.members, *(term for terms in self.overrides.values() for term in terms)]

    @property
    def grows(self) -> bool:
        """Whether it holds a range that lengthens with t, such as `L[1..t]`."""
        return any(term.index and term.index.first.anchor != term.index.last.anchor for term in self.terms)

    def joined(self, other: "State") -> "State":
        """A state that holds both, at every step."""

        def both(mine: tuple[Term, ...], theirs: tuple[Term, ...]) -> tuple[Term, ...]:
            return tuple(dict.fromkeys((*mine, *theirs)))

        overrides = {
            step: both(self.overrides.get(step, self.members), other.overrides.get(step, other.members))
            for step in (*self.overrides, *other.overrides)
        }
        return State(self.name, both(self.members, other.members), overrides)

    def holding(self, terms: Iterable[Term]) -> "State":
        return self.joined(State("", tuple(terms)))
