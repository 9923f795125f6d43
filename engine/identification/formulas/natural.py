"""The value of a policy that reads natural actions.

Through a state that passes `check natural`, each decision has the factors

    P(A⁻_t | S_t) g(A_t | S_t, A⁻_1..A⁻_t) P(N_{t+1} | S_t, A_t)

Failing that, Tian's reduction applies to the d-SWIG, where a natural half is one more vertex to account for. A district
that holds one has the Q that it has in the graph as drawn, unless it also holds a child of the half that is set.
"""

from collections.abc import Iterator

import sympy

from ...criteria.process import Process
from ...errors import Error
from ...model.terms import quoted
from ...model.timeline import Timeline
from ...walks.graph import reachable
from .. import nodes
from ..answers import Formula, positive
from ..deciding.algebra import Product, free, tidied
from ..deciding.diagram import Vertices
from ..deciding.regimes import Earning, Regime
from ..deciding.series import Shape
from .arithmetic import exact, to_sympy
from .attrition import Moment
from .gformula import FactorGroups, ValueFormula
from .writing import write, write_events, write_value


class NoFormula(Error):
    """A district holds a natural half and a child of the half that is set. That is no proof that there is none."""


class NaturalValue(ValueFormula):
    """An action that the policy leaves alone is its own natural value."""

    def move(self, process: Process, t: int) -> Shape:
        assert self.query.policy
        template = self.problem.template
        choices = self.query.choices(process, [t])
        names = {term.name for term in self.query.policy.natural_terms}
        natural = {template.half(action, "natural") for action in choices if template.vertex(action).name in names}
        natural.update(action for action in process.actions(t) if action not in choices)
        read = {vertex for _, own in choices.values() for vertex in own} - choices.keys()
        news = super().move(process, t).groups[2:]
        return Shape([choices.keys(), read, *news, natural, process.state(t) if natural else ()])

    def factor(self, groups: FactorGroups, at: Moment) -> sympy.Expr:
        return super().factor(groups[:4], at) * nodes.Probability(
            groups[4], [*groups[5], *self.attrition.under_way(at)]
        )


def split_value(regime: Regime) -> Formula:
    """By the ID algorithm, at one horizon."""
    require_formulas(regime)
    means = [_Mean(regime, earning) for earning in regime.earnings]
    value = sympy.Add(*(mean.written() for mean in means))
    events = write_events(regime.diagram, (kernel for mean in means for kernel in mean.kernels.values()))
    return Formula("id", value, tuple(text for event in events for text in positive(event)), regime.timeline.horizon)


def require_formulas(regime: Regime) -> None:
    """Raises `NoFormula` unless each earning has one."""
    for earning in regime.earnings:
        for district, _ in regime.districts(earning):
            members = {regime.diagram.originals[vertex] for vertex in district}
            if both := members & regime.choices.keys() & set(_causes(regime.timeline, members)):
                action = regime.timeline.template.vertex(min(both))
                raise NoFormula(
                    f"no formula was found: hidden causes link the natural value of {action} with what it affects",
                    help=f"log those causes, or let the policy do without `natural({quoted(action.name)})` there",
                )


def _causes(timeline: Timeline, members: set[int]) -> Iterator[int]:
    """Their parents, and those of the latent vertices among these."""
    parents = (parent for member in members for parent in timeline.neighbours(member, "<-"))
    return reachable(parents, lambda v: () if timeline.is_logged(v) else timeline.neighbours(v, "<-"))


def written_mean(regime: Regime, earning: Earning) -> sympy.Expr:
    """The discounted mean of one earning, whether or not natural actions bear on it. See `require_formulas`."""
    if any(regime.timeline.template.vertex(vertex).is_natural for vertex in regime.ancestors(earning.reads)):
        return _Mean(regime, earning).written()
    return write_value(regime, {earning: regime.formula(earning)})


class _Mean:
    """That of one earning: a sum, over its ancestors in the d-SWIG, of the policy's laws and each district's Q."""

    def __init__(self, regime: Regime, earning: Earning) -> None:
        self.regime = regime
        self.earning = earning
        self.template = regime.timeline.template
        self.needed = regime.ancestors(earning.reads)
        self.kernels = {district: tidied(regime.diagram, kernel) for district, kernel in regime.districts(earning)}

    def written(self) -> sympy.Expr:
        regime, diagram = self.regime, self.regime.diagram
        wholes = diagram.renumbered(map(self.template.whole, self.needed))
        mentioned = wholes.union(*map(free, self.kernels.values()))
        # A kernel may mention vertices that do not change its value. Any law will do to average over them.
        spare = [self._name(diagram.originals[vertex]) for vertex in sorted(mentioned - wholes)]
        factors = [nodes.Probability([name]) for name in spare]
        factors += (self._kernel(district, kernel, mentioned) for district, kernel in self.kernels.items())
        for action in sorted(self.needed & regime.choices.keys()):
            factors.append(nodes.Policy([self._name(action)], map(self._name, sorted(regime.choices[action][1]))))
        over = [*map(self._name, sorted(self.needed)), *spare]
        weight = exact(self.template.model.discount) ** (self.earning.decision - 1)
        return weight * nodes.Marginal(sympy.Mul(self._reward(), *factors), over)

    def _kernel(self, district: Vertices, kernel: Product, named: Vertices) -> sympy.Expr:
        diagram = self.regime.diagram
        members = {diagram.originals[vertex] for vertex in district}
        renamed = {}
        for vertex in self.needed:
            if (whole := self.template.whole(vertex)) != vertex and (whole in members or whole not in self.needed):
                renamed[self._name(whole)] = self._name(vertex)
        return write(diagram, kernel, named).doit().xreplace(renamed)

    def _reward(self) -> sympy.Expr:
        _, expression, t, reads = self.earning
        if expression is None:
            return nodes.AnyReward(*map(self._name, sorted(reads)))
        select = self.regime.timeline.select
        return to_sympy(expression, lambda term: sympy.Add(*map(self._name, select(term, t))), sympy.Integer(t))

    def _name(self, number: int) -> sympy.Expr:
        name, step, _ = vertex = self.template.vertex(number)
        return nodes.at(name, step, has_past=self.template.has_past(name), is_natural=vertex.is_natural)
