"""Only some episodes reach a decision: those that are not over, and that belong to the subgroup.

Every verdict and every estimate is conditional on that. So the graph gets a child of each condition's variables, named
by the keyword that the user wrote, and states are judged as if they held it at every earlier step.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from ..horizons.claim import Failure
from ..model.endings import Ending, EndingCondition
from ..model.expressions import Expression, Time, leaves, terms_in
from ..model.extent import Extent
from ..model.model import Edge, State
from ..model.order import Order
from ..model.template import Template
from ..model.terms import Index, Step, Term, Vertex
from ..model.unrolling import unroll
from ..walks.walk import Walk
from .process import Problem


class Selection:
    """With no endings and no subgroup, `template` is the declared one, and nothing is added to a state."""

    def __init__(
        self,
        template: Template,
        endings: Sequence[Ending] = (),
        subgroup: Expression | None = None,
        with_flags: bool = False,
    ) -> None:
        """An ending with no edges changes no verdict, so it gets no vertex unless `with_flags`."""
        self.declared = self.template = template
        self.unpaid = template
        """The graph, with the reward as it was declared. `template` pays a final outcome where an episode ends."""
        self.endings = endings
        self.subgroup = subgroup
        self._with_flags = with_flags
        self._orders: dict[int, Order] = {}
        self.ended = unused_name("terminal", template)
        self.chosen = unused_name("where", template)
        losses = (ending.condition for ending in endings if ending.kind == "censored" and ending.condition)
        self.lost_by = {term.name for condition in losses for term in terms_in(condition)} & template.numbers.keys()
        """What the `censored` condition reads."""
        self.latest: Term | None = None
        """Whether the episode ended at the stage before a decision."""
        first = [term.whole.at_step(1) for term in terms_in(subgroup)] if subgroup else []
        edges = [Edge.between(term, "->", Term(self.chosen)) for term in first]
        terminal = self._order(template).terminal if endings else None
        if terminal and (with_flags or not terminal.is_detached):
            self.latest, survival = self._survival(terminal)
            edges = survival + edges
        self.cause = "terminal" if self.latest else "where" if first else None
        if edges:
            model = replace(template.model, edges=(*template.model.edges, *edges), horizon=template.horizon)
            self.template = self.unpaid = Template(model)
        if terminal:
            self.template = self._order(self.unpaid).paying_at_endings()

    @property
    def is_censored(self) -> bool:
        """Whether a condition marks the losses, so that the graph can say whether they are ignorable."""
        return bool(self.lost_by)

    def on(self, template: Template) -> "Selection":
        """The same, in another graph."""
        return Selection(template, self.endings, self.subgroup, self._with_flags)

    def problem(self, state: State) -> Problem:
        """That of a state among the selected episodes."""
        problem = Problem(self.template, self.held_with(state))
        problem.extent |= self.extent
        problem.survival = self.template.numbers.get(self.ended)
        return problem

    @cached_property
    def extent(self) -> Extent:
        """What the conditions add to the model's."""
        return self._order(self.declared).extent if self.latest or self.is_censored else Extent()

    def order_at(self, horizon: int) -> Order:
        """It does not depend on the state, so all the states of a search share it."""
        if horizon not in self._orders:
            self._orders[horizon] = Order(unroll(self.unpaid, horizon), self.endings)
        return self._orders[horizon]

    def held_with(self, state: State) -> State:
        if latest := self.latest:
            state = state.holding([Term(self.ended, latest.index and Index(Step("", 1), latest.index.last))])
        return state.holding([Term(self.chosen)]) if self.chosen in self.template.numbers else state

    def without(self, state: State) -> State:
        def kept(members: Sequence[Term]) -> tuple[Term, ...]:
            return tuple(term for term in members if not self.is_added(term.name))

        return State(state.name, kept(state.members), {step: kept(own) for step, own in state.overrides.items()})

    def is_added(self, name: str) -> bool:
        return name in (self.ended, self.chosen)

    def in_own_words(self, failure: Failure) -> Failure:
        given = tuple(vertex for vertex in failure.given if not self.is_added(vertex.name))
        return replace(failure, path=self.trimmed(failure.path), given=given)

    def trimmed(self, path: Walk[Vertex]) -> Walk[Vertex]:
        """A path that ends at an added vertex says the same of the variable before it."""
        for _ in range(2):
            if len(path.arrows) > 1 and self.is_added(path.vertices[0].name):
                path = Walk(path.vertices[1:], path.arrows[1:])
            path = path.reversed()
        return path

    def _order(self, template: Template) -> Order:
        return Order(unroll(template, template.horizon or typical_horizon(template)), self.endings)

    def _survival(self, terminal: EndingCondition) -> tuple[Term | None, list[Edge]]:
        """`latest`, and the edges into its variable."""
        template, timeline = self.declared, terminal.timeline
        # What is judged only after the last decision keeps no episode from one.
        options = {each: k for each in terminal.options if (k := terminal.earliest(each)) < timeline.horizon}
        terms = [term for option in options for term in terms_in(option)]
        if not terms:
            return None, []
        is_from_start = not any(options.values())
        if is_from_start and not any(term.index for term in terms):
            return Term(self.ended), [Edge.between(term, "->", Term(self.ended)) for term in terms]
        # It lies on the row of the last variable that it reads. With a numbered one, it lies on the next decision's.
        moving = [term.shifted(terminal.shift - 1) for term in terms if term.moves]
        lead = max(term.offsets()[0] for term in moving) if moving and is_from_start else 0
        now = Term.at(self.ended, "t")
        edges = [Edge.mention(now)]
        for term in (term.shifted(-lead) for term in moving):
            variable = template.numbers[term.name]
            if variable in template.periodic or not template.horizon:
                edges.append(Edge.between(term, "->", now))
                continue
            # An edge with `t` would bring the variable into being at every step.
            for source in map(template.vertex, timeline.copies(variable, range(1, timeline.horizon + 2))):
                edges.append(Edge.between(source.term, "->", now.at_step((source.step or 1) - term.offsets()[0])))
        for option, k in options.items():
            fixed = [term for term in terms_in(option) if not term.moves]
            is_from_end = any(term.index and term.index.mentions("T") for term in fixed)
            start = Step("T", k + 1 - timeline.horizon) if is_from_end else Step("", k + 1)
            recurs = len(fixed) < len(terms_in(option)) or Time() in leaves(option)
            steps = Index(start, Step("T", 0) if recurs else start)
            edges += (Edge.between(term, "->", now if recurs and not k else Term(self.ended, steps)) for term in fixed)
        return now.shifted(lead), edges


def typical_horizon(template: Template) -> int:
    """Where every horizon is asked about, one that shows the start, the end and a plain stretch between."""
    return 4 * template.extent.margin


def unused_name(name: str, template: Template) -> str:
    return unused_name(f"{name}_", template) if name in template.numbers or name in template.model.params else name
