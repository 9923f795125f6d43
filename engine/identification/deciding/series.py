"""Turns something that is defined step by step into special first steps, a repeating middle and special last ones."""

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from itertools import groupby
from typing import Final, NamedTuple

from ...criteria.process import Problem, Process
from ...errors import Error
from ...model.pairing import FAR
from ...model.template import Template
from ...model.terms import Anchor, Index, Step, Term

MAX_VERTICES: Final = 5_000_000
"""Compared with a pattern before it is given up: some seconds."""
_SHORTEST_RANGE: Final = 4


class Shape(NamedTuple):
    """What one step contributes: some sets of vertices, and anything else that tells steps apart."""

    groups: Sequence[Collection[int]]
    detail: Hashable = None


class Series:
    """The pattern is read off the middle of a long unrolling, then compared with every step that could differ."""

    def __init__(self, problem: Problem, shape: Callable[[Process, int], Shape]) -> None:
        self.problem = problem
        self._shape = shape
        extent = problem.extent
        self.long = problem.at(4 * extent.margin)
        if not extent.head:
            # A long lag in the state sets no step apart, since only a first factor tells what lies before step 1.
            extent = extent._replace(lag=0) | problem.template.extent | (problem.reward or problem.template).extent
        self.margin = extent.margin
        """No step further than this from both ends is special."""
        self._compared = 0
        self.middle = Step("t", 0)
        self._patterns: dict[Step, tuple[list[list[Term]], Hashable]] = {}
        near = range(self.margin, 0, -1)
        self.head = next((n for n in near if not self._fits(self.middle, self.long, n)), 0)
        self.tail = next((n for n in near if not self._fits(self.middle, self.long, self.long.horizon + 1 - n)), 0)

    def sample(self, step: Step) -> int:
        """The step of the long unrolling that stands for a symbolic one."""
        return step.at(self.long.horizon // 2, self.long.horizon)

    def terms(self, step: Step) -> list[list[Term]]:
        """The groups at a step, with indices relative to the nearest of 1, `t` and `T`."""
        anchors: dict[Anchor, int] = {"": 0}
        if step.anchor:
            anchors |= {"T": self.long.horizon, step.anchor: self.sample(Step(step.anchor, 0))}
        return [
            lift(self.problem.template, group, anchors) for group in self._shape(self.long, self.sample(step)).groups
        ]

    def holds_at(self, horizon: int) -> bool:
        """Whether the three parts describe a horizon so short that the special steps might interfere."""
        process = self.problem.at(horizon)

        def part(t: int) -> Step:
            return Step("", t) if t <= self.head else Step("T", t - horizon) if t > horizon - self.tail else self.middle

        return all(self._fits(part(t), process, t) for t in range(1, horizon + 1))

    def _fits(self, step: Step, process: Process, t: int) -> bool:
        template = self.problem.template
        actual = self._shape(process, t)
        self._compared += 10 + sum(map(len, actual.groups))
        if self._compared > MAX_VERTICES:
            message = f"writing this formula means comparing more than the limit of {MAX_VERTICES:,} vertices"
            raise Error(message, help="use shorter lags, or fewer numbered steps")

        def vertices(term: Term) -> list[int]:
            first = -FAR if template.has_past(term.name) else 1
            steps = term.index.at(t, process.horizon, first) if term.index else [None]
            wholes = [template.at(template.numbers[term.name], step) for step in steps]
            return [template.half(vertex, "natural") for vertex in wholes] if term.is_natural else wholes

        if step not in self._patterns:
            self._patterns[step] = self.terms(step), self._shape(self.long, self.sample(step)).detail
        groups, detail = self._patterns[step]
        expected = [{vertex for term in group for vertex in vertices(term)} for group in groups]
        return detail == actual.detail and expected == list(map(set, actual.groups))


def lift(template: Template, vertices: Collection[int], anchors: dict[Anchor, int]) -> list[Term]:
    """Vertices as terms, oldest first. A long run of steps, or one from one anchor to another, becomes a range."""

    def relative(step: int) -> Step:
        anchor = min(anchors, key=lambda anchor: abs(step - anchors[anchor]))
        return Step(anchor, step - anchors[anchor])

    terms = []
    by_variable = sorted((template.variable_of(vertex), template.step_of(vertex) or 0) for vertex in vertices)
    for (variable, _), run in groupby(enumerate(by_variable), key=lambda item: (item[1][0], item[1][1] - item[0])):
        steps = [step for _, (_, step) in run]
        own = template.vertex(variable)
        term = partial(Term, own.name, is_natural=own.is_natural)
        first = relative(steps[0])
        last = relative(steps[-1])
        if not template.is_indexed(template.whole(variable)):
            terms.append((-FAR, term()))
        elif first.anchor != last.anchor or len(steps) >= _SHORTEST_RANGE:
            terms.append((steps[0], term(Index(first, last))))
        else:
            terms += ((step, term(Index(relative(step), relative(step)))) for step in steps)
    return [term for _, term in sorted(terms, key=lambda item: item[0])]
