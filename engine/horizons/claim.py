"""A claim says that some kind of walk is never open. A verdict says over which horizons that is so."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

from ..model.extent import Extent
from ..model.template import Template
from ..model.terms import Vertex
from ..walks.defined import with_definitions
from ..walks.search import Question
from ..walks.walk import Walk

POSING: Final = 80
"""What it costs to pose a question, in search steps."""


@dataclass(frozen=True)
class Claim:
    """No question `ask(T, t)` has an open walk. Away from what `extent` describes, all steps must look alike."""

    template: Template
    extent: Extent
    ask: Callable[[int, int], Question]
    stepwise: bool = True
    """False if there is one question a horizon, which is then asked at t = 1."""
    overhang: int = 0
    """How far past T the steps go."""

    def __post_init__(self) -> None:
        if defined := self.template.defined:
            ask = self.ask
            object.__setattr__(self, "ask", lambda horizon, t: with_definitions(ask(horizon, t), defined))

    def steps(self, horizon: int) -> range:
        return range(1, horizon + self.overhang + 1 if self.stepwise else 2)

    @property
    def slides(self) -> bool:
        """Whether an open walk stays open when steps are added at the start.

        A running process has no room for them: steps of its past would become logged ones, which a question may hold.
        """
        return self.stepwise and not self.extent.head and not self.template.is_running

    @property
    def lasts(self) -> bool:
        """Whether an open walk stays open when steps are added at the end."""
        return not self.extent.tail

    def plain_past(self, horizon: int, t: int) -> range:
        """The steps before t that are far from it and from every special step."""
        extent = self.extent
        return range(extent.head + extent.reach + 1, min(t, horizon - extent.tail) - extent.reach)

    def plain_future(self, horizon: int, t: int) -> range:
        extent = self.extent
        return range(max(t, extent.head) + extent.reach + 1, horizon - extent.tail - extent.reach + 1)


@dataclass(frozen=True)
class Failure:
    """An open path at one horizon and step."""

    horizon: int
    step: int
    path: Walk[Vertex]
    given: tuple[Vertex, ...]
    unfixing: tuple[Vertex, ...] = ()
    """The causes that keep the defined vertices on the path from being fixed. To give one of them may close it."""

    @classmethod
    def of(cls, template: Template, horizon: int, step: int, question: Question, walk: Walk[int]) -> "Failure":
        given = tuple(map(template.vertex, sorted(question.given)))
        path = walk.path()
        aside = set(walk.vertices).difference(path.vertices, question.given) if template.defined else ()
        return cls(horizon, step, path.map(template.vertex), given, tuple(map(template.vertex, sorted(aside))))


@dataclass(frozen=True)
class Verdict:
    scope: int | None
    """The horizon judged. None is every horizon."""
    complete: bool = True
    """False if every horizon was asked for and no proof was found: `scope` is then the last one checked."""
    fails_at: int | None = None
    failure: Failure | None = None

    @property
    def holds(self) -> bool:
        return self.failure is None
