"""How variables are written (`L[t-2..t]`), and the vertices that they stand for (`L[3]`)."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ..errors import Place

Anchor = Literal["", "t", "T"]
Half = Literal["set", "natural"]


def quoted(name: str) -> str:
    """The name as a script spells it."""
    return name if name.isidentifier() else '"' + name.replace('"', '""') + '"'


class Step(NamedTuple):
    """An offset from the current step `t`, from the horizon `T`, or from nothing."""

    anchor: Anchor
    offset: int

    def at(self, t: int, horizon: int) -> int:
        return self.offset + (t if self.anchor == "t" else horizon if self.anchor else 0)

    def shifted(self, by: int) -> "Step":
        return Step("t", self.offset + by) if self.anchor == "t" else self

    def __str__(self) -> str:
        if not self.anchor:
            return str(self.offset)
        return f"{self.anchor}{self.offset:+}" if self.offset else self.anchor


class Index(NamedTuple):
    """The steps from `first` to `last`, both included."""

    first: Step
    last: Step

    def at(self, t: int, horizon: int, first: int = 1) -> range:
        return range(max(first, self.first.at(t, horizon)), min(horizon + 1, self.last.at(t, horizon)) + 1)

    def mentions(self, anchor: Anchor) -> bool:
        return anchor in (self.first.anchor, self.last.anchor)

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}..{self.last}"


@dataclass(frozen=True, slots=True)
class Term:
    """A variable at some steps. With no index it is a single vertex."""

    name: str
    index: Index | None = None
    place: Place | None = field(default=None, compare=False, repr=False)
    exact: bool = field(default=False, compare=False, repr=False)
    """Whether the spelling is deliberate, as in quotes, so that a near twin of another name is no slip."""
    is_natural: bool = False
    """Whether it is `natural(A[t])`: the action that the logs' own behaviour would take."""

    @classmethod
    def at(cls, name: str, anchor: Anchor, offset: int = 0) -> "Term":
        step = Step(anchor, offset)
        return cls(name, Index(step, step))

    @property
    def moves(self) -> bool:
        return self.index is not None and self.index.mentions("t")

    @property
    def whole(self) -> "Term":
        """The action that a natural value belongs to. Any other term is itself."""
        return replace(self, is_natural=False) if self.is_natural else self

    @property
    def is_fixed(self) -> bool:
        """Whether it names the same vertices at every step and horizon."""
        return self.index is None or not (self.index.first.anchor or self.index.last.anchor)

    def offsets(self) -> list[int]:
        """How far the ends of the index lie from `t`."""
        return [step.offset for step in self.index or () if step.anchor == "t"]

    def shifted(self, by: int) -> "Term":
        if self.index is None or not by:
            return self
        return replace(self, index=Index(self.index.first.shifted(by), self.index.last.shifted(by)))

    def at_step(self, k: int) -> "Term":
        """With this number in place of `t`."""
        if self.index is None:
            return self
        first, last = (Step("", k + end.offset) if end.anchor == "t" else end for end in self.index)
        return replace(self, index=Index(first, last))

    def plain(self) -> str:
        """As results show it, without quotes."""
        return self._spelt(self.name)

    def __str__(self) -> str:
        return self._spelt(quoted(self.name))

    def _spelt(self, name: str) -> str:
        label = name if self.index is None else f"{name}[{self.index}]"
        return f"natural({label})" if self.is_natural else label


class Vertex(NamedTuple):
    name: str
    step: int | None = None
    half: Half | Literal[""] = ""
    """In a d-SWIG, which half of a split action it is. Any one graph marks only one of the two."""

    @property
    def set_by_policy(self) -> bool:
        return self.half == "set"

    @property
    def is_natural(self) -> bool:
        return self.half == "natural"

    @property
    def whole(self) -> "Vertex":
        return self._replace(half="") if self.half else self

    @property
    def term(self) -> Term:
        """The term that names the whole of it."""
        return Term(self.name) if self.step is None else Term.at(self.name, "", self.step)

    def shifted(self, by: int) -> "Vertex":
        return self if self.step is None else self._replace(step=self.step + by)

    def __str__(self) -> str:
        label = self.name if self.step is None else f"{self.name}[{self.step}]"
        if self.is_natural:
            return f"natural({label})"
        return f"{label}(g)" if self.set_by_policy else label
