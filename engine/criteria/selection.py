"""Only some episodes reach a decision: those that are not over, and that belong to the subgroup.

Every estimate is conditional on that. So the graph gets a child of each condition's variables, named by the keyword
that the user wrote, and states are judged as if they held it.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..horizons.claim import Failure
from ..model.endings import Ending, EndingCondition
from ..model.expressions import Expression, terms_in
from ..model.model import Edge, State
from ..model.order import Order
from ..model.template import Template
from ..model.terms import Index, Step, Term
from ..model.unrolling import unroll
from ..walks.walk import Walk


class Selection:
    def __init__(self, template: Template, endings: Sequence[Ending], subgroup: Expression | None) -> None:
        assert template.horizon
        self.endings = endings
        self.ended = _unused("terminal", template)
        self._chosen = _unused("where", template)
        order = Order(unroll(template, template.horizon), endings)
        survival = self._survival(order.terminal) if order.terminal and not order.terminal.is_detached else []
        first = [term.whole.at_step(1) for term in terms_in(subgroup)] if subgroup else []
        edges = (*survival, *(Edge.between(term, "->", Term(self._chosen)) for term in first))
        self.cause = "terminal" if survival else "where" if first else None
        self.unpaid = Template(replace(template.model, edges=(*template.model.edges, *edges))) if edges else template
        """The graph, with the reward as it was declared."""
        self.template = Order(unroll(self.unpaid, template.horizon), endings).paying_at_endings()
        self._is_baseline = not any(term.index for term in first)
        self.latest: Term | None = None
        """Whether the episode ended at the stage before a decision."""
        if survival:
            timeline = unroll(self.unpaid, template.horizon)
            steps = self.unpaid.extent.special_steps(template.horizon)
            is_late = any(self.unpaid.numbers[self.ended] in timeline.late(step) for step in steps)
            self.latest = Term.at(self.ended, "t", -1 if is_late else 0)

    @property
    def has_history(self) -> bool:
        return bool(self.latest) or not self._is_baseline

    def held_with(self, state: State, only_latest: bool = False) -> State:
        if self.latest and self.latest.index:
            history = Term(self.ended, Index(Step("", 1), self.latest.index.last))
            state = state.holding([self.latest if only_latest else history])
        if self._chosen not in self.template.numbers:
            return state
        chosen = (Term(self._chosen),)
        is_forgotten = only_latest and not self._is_baseline
        return state.joined(State("", (), {Step("", 1): chosen}) if is_forgotten else State("", chosen))

    def without(self, state: State) -> State:
        def kept(members: Sequence[Term]) -> tuple[Term, ...]:
            return tuple(term for term in members if not self.is_added(term.name))

        return State(state.name, kept(state.members), {step: kept(own) for step, own in state.overrides.items()})

    def is_added(self, name: str) -> bool:
        return name in (self.ended, self._chosen)

    def in_own_words(self, failure: Failure) -> Failure:
        """A path that ends at an added vertex says the same of the variable before it."""
        path = failure.path
        for _ in range(2):
            if len(path.arrows) > 1 and self.is_added(path.vertices[0].name):
                path = Walk(path.vertices[1:], path.arrows[1:])
            path = path.reversed()
        return replace(failure, path=path, given=tuple(v for v in failure.given if not self.is_added(v.name)))

    def _survival(self, terminal: EndingCondition) -> list[Edge]:
        terms = [term for term in terms_in(terminal.condition) if term.index]
        lead = max((term.offsets()[0] for term in terms if term.moves), default=0)
        now = Term.at(self.ended, "t")
        edges = [
            Edge.between(term.shifted(-lead), "->", now if term.moves else Term(self.ended, term.index))
            for term in terms
        ]
        return [Edge.mention(now), *edges] if edges else []


def _unused(name: str, template: Template) -> str:
    return _unused(f"{name}_", template) if name in template.numbers or name in template.model.params else name
