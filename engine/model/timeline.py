"""A template unrolled to one horizon. Nothing is stored for each step, so the horizon can be any size."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Final

from ..errors import Error
from ..walks.graph import Arrow, reachable
from .pairing import ANY, FAR
from .template import Spread, Template
from .terms import Term

MAX_VERTICES: Final = 1_000_000
PAST: Final = range(-FAR, 0)
"""The vertices before step 1."""


class Timeline:
    """Actions exist at steps 1..T, and so does whatever follows them within a step. The rest exists at 1..T+1.

    Under `start running`, variables written with `t` also exist before step 1. All that is known before decision 1,
    and an action there is no decision. Walks go back only to step `first`, which gives the answer of an endless past
    to every question that names no step before `first_named`.
    """

    def __init__(self, template: Template, horizon: int, lag: int = 0) -> None:
        """`lag` is how far before a decision the questions reach, if that is further than the edges do."""
        self.template = template
        self.horizon = horizon
        self.width = template.width
        self.first = self.first_named = 1
        if template.is_running:
            self.first_named = 1 - max(lag, template.extent.lag + template.extent.tail)
            self.first = self.first_named - template.past.depth
        self._last_row = (horizon + 1) * self.width
        self._steps = {
            variable: {step for index in indices for step in _checked(index.at(0, horizon))}
            for variable, indices in template.numbered.items()
        }
        self._cut_off = self._followers_of_no_decision()
        self._late: dict[int, set[int]] = {}

    def __contains__(self, vertex: int) -> bool:
        step, variable = divmod(vertex, self.width)
        if step < 0:
            return variable in self.template.periodic and self.step(vertex) >= self.first
        if step == 0:
            return variable < len(self.template.names) and not self.template.is_indexed(variable)
        return self._is_written(variable, step) and (step <= self.horizon or variable not in self._cut_off)

    def neighbours(self, vertex: int, arrow: Arrow) -> Sequence[int]:
        template, width = self.template, self.width
        if template.is_static:
            return template.single[arrow].get(vertex, ())
        if vertex < 0:
            return list(self._through_the_past(vertex, arrow))
        step, variable = divmod(vertex, width)
        found = [
            other
            for shift in template.shifts[arrow].get(variable, ())
            if (other := vertex + shift) >= width and (other < self._last_row or other in self)
        ]
        if singles := template.single[arrow].get(vertex):
            found += (other for other in singles if other != vertex and other in self)
        for spread in template.spreads[arrow].get(variable, ()):
            copies = self.copies(spread.variable, spread.pairing.targets(step or 1, self.horizon))
            found += (other for other in _checked(copies) if other != vertex)
        if template.is_running:
            found += self._through_the_past(vertex, arrow)
        return found

    def copies(self, variable: int, steps: range) -> Sequence[int]:
        """The vertices of a variable at those of these steps where it exists. `steps` ends by T+1."""
        width = self.width
        if steps and steps.start < 1:
            earlier = range(steps.start, min(1, steps.stop)) if variable in self.template.periodic else ()
            past = [self.template.at(variable, step) for step in _checked(earlier)]
            return [*past, *_checked(self.copies(variable, range(1, steps.stop)))]
        stop = min(steps.stop, self.horizon + 1) if variable in self._cut_off else steps.stop
        if variable in self.template.periodic:
            return range(steps.start * width + variable, stop * width + variable, width)
        if variable in self._steps:
            written = self._steps[variable]
            wanted = range(steps.start, stop)
            fewer, more = (wanted, written) if len(wanted) < len(written) else (sorted(written), wanted)
            return [step * width + variable for step in fewer if step in more]
        return [variable] if steps else []

    def select(self, term: Term, t: int = 0) -> Sequence[int]:
        """The vertices that `term` stands for at step `t`."""
        variable = self.template.numbers[term.name]
        if not (index := term.index):
            return [variable]
        # Most members of a state are one step of a variable that every step has.
        if index.first == index.last and variable in self.template.periodic:
            step = index.first.at(t, self.horizon)
            if 1 <= step <= self.horizon:
                return [step * self.width + variable]
        first = -FAR if self.template.is_running else 1
        return _checked(self.copies(variable, index.at(t, self.horizon, first)))

    def select_halves(self, term: Term, t: int = 0) -> Sequence[int]:
        """As `select`, but a natural value has a number of its own. No policy acts before step 1, so not there."""
        vertices = self.select(term, t)
        return [self.template.half(v, "natural") if v >= 0 else v for v in vertices] if term.is_natural else vertices

    def vertices(self, first: int = 1) -> list[int]:
        """The unindexed ones, and those from this step on."""
        everywhere = [self.copies(v, range(first, self.horizon + 2)) for v in range(len(self.template.names))]
        _checked(range(sum(map(len, everywhere))))
        return sorted(vertex for copies in everywhere for vertex in copies)

    def step(self, vertex: int) -> int:
        """The step that a vertex belongs to. An unindexed one belongs to that of its last ancestor, or to 0."""
        row = vertex // self.width
        return row + 1 if row < 0 else row or self.settled.get(vertex, 0)

    def after(self, step: int) -> int:
        """The first vertex after this step."""
        return self.template.at(0, step + 1)

    def numbers(self, first: int, last: int) -> range:
        """Those that a vertex at one of these steps could have. Step 0 stands for the unindexed variables."""
        return range(first * self.width, (last + 1) * self.width)

    def actions(self, step: int) -> list[int]:
        here = (a + step * self.width if self.template.is_indexed(a) else a for a in self.template.actions)
        return [vertex for vertex in here if vertex in self and self.step(vertex) == step > 0]

    def with_few_edges(self, vertices: Iterable[int], most: int) -> list[int]:
        """The vertices, unless over `most` edges point at them. Ranges make edges grow as the horizon squared."""
        found = []
        edges = 0
        for vertex in vertices:
            found.append(vertex)
            edges += len(self.neighbours(vertex, "<-")) + sum(
                other < vertex for other in self.neighbours(vertex, "<->")
            )
            if edges > most:
                raise Error(f"this needs more than {most:,} unrolled edges, the limit", help="choose a shorter horizon")
        return found

    def is_action(self, vertex: int) -> bool:
        return vertex >= 0 and vertex % self.width in self.template.actions

    def is_observed(self, vertex: int) -> bool:
        return vertex % self.width not in self.template.latents

    def is_logged(self, vertex: int) -> bool:
        """Whether a formula or a set may hold it. The distant past is as good as latent."""
        return self.is_observed(vertex) and (vertex >= 0 or self.step(vertex) >= self.first_named)

    def known(self, vertex: int) -> int:
        """The first decision before which a vertex is known: the k for which it lies in the paper's X_k or A_{k-1}."""
        step = self.step(vertex)
        if step < 1:
            return 1
        return step + 1 if vertex % self.width in self.late(step) else step

    def late(self, step: int) -> set[int]:
        """The actions of a step, and the variables that descend from them within it.

        A step without a decision keeps the order of the others: what follows every decision comes late there too.
        """
        if step not in self._late:
            if step == 1 or self.template.extent.head or self.template.extent.tail or step > self.horizon:
                starts = self.actions(step) or [
                    v + step * self.width * self.template.is_indexed(v) for v in self._outcomes if step <= self.horizon
                ]
                self._late[step] = {vertex % self.width for vertex in reachable(starts, self.children_within_step)}
            else:
                self._late[step] = self.late(1)
        return self._late[step]

    @cached_property
    def _outcomes(self) -> set[int]:
        """Where decisions are taken at only some steps, the variables that follow each of them on its own row."""
        template = self.template
        if not template.actions:
            return {template.numbers[name] for name in template.awaited}
        steps = {step for action in template.actions for step in self._steps.get(action, [1]) if self.actions(step)}
        return template.periodic.intersection(*map(self.late, steps)) if steps else set()

    def between_actions(self, step: int) -> tuple[int, int, int] | None:
        """Two actions of a step, and an observed variable that follows the first and comes before the second."""
        for first in self.actions(step):
            followers = reachable([first], self.children_within_step)
            for middle in (v for v in followers if self.is_observed(v) and not self.is_action(v)):
                if last := [child for child in self.children_within_step(middle) if self.is_action(child)]:
                    return first, middle, last[0]
        return None

    def children_within_step(self, vertex: int) -> list[int]:
        template = self.template
        step = self.step(vertex)
        children = self._written_children(vertex, step, template.spreads["->"].get(vertex % self.width, ()))
        return [child for child in children if child in self and self.step(child) == step]

    @cached_property
    def settled(self) -> dict[int, int]:
        """For each unindexed variable that waits for an action or an indexed ancestor, the step that it waits for."""
        template, width = self.template, self.width
        waits = [(1, first) for first in template.actions or self._outcomes if not template.is_indexed(first)]
        if template.extent.tail:
            for vertex, parents in template.single["<-"].items():
                waits += (
                    (parent // width, vertex) for parent in parents if vertex < width <= parent and parent in self
                )
            for vertex, spreads in template.spreads["<-"].items():
                for parent, pairs, _ in () if template.is_indexed(vertex) else spreads:
                    waits += (
                        (last // width, vertex) for last in self.copies(parent, pairs.targets(1, self.horizon))[-1:]
                    )
        settled: dict[int, int] = {}

        def unsettled_children(vertex: int) -> list[int]:
            return [child for child in template.single["->"].get(vertex, ()) if child < width and child not in settled]

        for step, vertex in sorted(waits, reverse=True):
            if vertex not in settled:
                settled.update(dict.fromkeys(reachable([vertex], unsettled_children), step))
        return settled

    def _through_the_past(self, vertex: int, arrow: Arrow) -> Iterator[int]:
        """The neighbours by the edges that have an end before step 1."""
        template = self.template
        step = self.template.step_of(vertex)
        for name, pairs, lag in template.past.links[arrow].get(template.names[template.variable_of(vertex)], ()):
            variable = template.numbers[name]
            if lag is not None and step is not None:  # Most edges are such, and need no ranges.
                other = template.at(variable, step + lag)
                if (vertex < 0 or other < 0) and other != vertex and other in self:
                    yield other
                continue
            steps = pairs.targets(1 if step is None else step, self.horizon, self.first)
            if vertex >= 0:
                steps = range(steps.start, min(1, steps.stop))
            if not template.is_indexed(variable):
                others: Sequence[int] = [variable] if steps and vertex < 0 else []
            else:
                others = _checked(self.copies(variable, steps))
            for other in others:
                # What waits for a step, such as an unindexed action, cannot have caused the past.
                cause = {"->": vertex, "<-": other}.get(arrow)
                if other != vertex and cause not in self.settled:
                    yield other

    def _is_written(self, variable: int, step: int) -> bool:
        if variable in self.template.periodic:
            return 1 <= step <= self.horizon + 1
        return step in self._steps.get(variable, ())

    def _written_children(self, vertex: int, step: int, spreads: Iterable[Spread]) -> list[int]:
        """Candidates for the children of `vertex` at this step, whether or not they exist."""
        template, width = self.template, self.width
        children = [vertex + shift for shift in template.shifts["->"].get(vertex % width, ())]
        children += template.single["->"].get(vertex, ())
        for variable, pairs, _ in spreads:
            steps = pairs.targets(vertex // width or 1, self.horizon)
            if steps and not template.is_indexed(variable):
                children.append(variable)
            elif step in steps:
                children.append(step * width + variable)
        return children

    def _followers_of_no_decision(self) -> set[int]:
        """The variables whose copy at step T+1 would follow a decision T+1, which is never taken."""
        step, width = self.horizon + 1, self.width

        def children(vertex: int) -> list[int]:
            # `A[t] -> Y[T+1]` speaks of the actions that exist, so it does not make Y wait for another.
            spreads = self.template.spreads["->"].get(vertex % width, ())
            unpinned = (s for s in spreads if s.pairing.lag != ANY or s.edge.target.moves)
            return [child for child in self._written_children(vertex, step, unpinned) if child // width == step]

        actions = (
            step * width + action
            for action in self.template.actions or self._outcomes
            if self._is_written(action, step)
        )
        return {vertex % width for vertex in reachable(actions, children)}


def _checked(items: Sequence[int]) -> Sequence[int]:
    if len(items) > MAX_VERTICES:
        raise Error(
            f"this needs {len(items):,} unrolled vertices, and the limit is {MAX_VERTICES:,}",
            help="choose a shorter horizon",
        )
    return items
