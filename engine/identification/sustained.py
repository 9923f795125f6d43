"""The effect of setting variables at every step up to some last one, as in P(Y[1..t] | do(A[1..t]), L[1]).

That is a policy which reads nothing, so a valid state gives one short formula for every horizon:

    P(outcomes | do(a_1..a_T), baseline) = Σ P(n_1 | baseline) Π_{t=1..T} P(n_{t+1} | a_t, s_t)

The sum is over the members of the states that are neither outcomes nor given. Later steps change nothing, so the
formula for `A[1..t]` is that for horizon t.
"""

from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Final, NamedTuple

import sympy

from ..criteria.checks import Checker
from ..criteria.conditions import forgets_rewards
from ..criteria.process import Problem, Process
from ..errors import Error
from ..model.expressions import Expression, Operation
from ..model.model import State
from ..model.template import Template, extent_of
from ..model.terms import Index, Step, Term
from ..model.timeline import Timeline
from ..model.unrolling import unroll
from ..walks.graph import reachable
from . import nodes
from .answers import Formula
from .deciding.policies import PolicyQuery
from .deciding.screening import VerticesByStep, screened
from .deciding.series import Shape
from .formulas.attrition import Moment
from .formulas.gformula import FactorGroups, ValueFormula, new_in_reward, new_in_state, outcomes_of
from .ladder import overlap

_FIRST: Final = Step("", 1)
_HORIZON: Final = Step("T", 0)


class _Question(NamedTuple):
    """Written as if the last step that is set were the horizon."""

    outcomes: Sequence[Term]
    treated: Sequence[Term]
    given: Sequence[Term]


def sustained_effect(
    template: Template, outcomes: Sequence[Term], treated: Sequence[Term], given: Sequence[Term]
) -> Formula | None:
    """None if the question is not of this kind, or if no state serves."""
    horizon = template.horizon
    if not treated or (horizon and horizon <= max(3, template.extent.head)):
        return None
    treated, outcomes = ([_from_the_end(term, horizon) for term in side] for side in (treated, outcomes))
    index = treated[0].index
    if not index or index.first != _FIRST or not index.last.anchor or any(term.index != index for term in treated):
        return None
    last = index.last
    if last != _HORIZON and (template.extent.tail or (last.anchor == "T" and last.offset > 0)):
        return None
    steps = [step for term in outcomes for step in term.index or () if step.anchor]
    if any(step.anchor != last.anchor or step.offset > last.offset + 1 for step in steps):
        return None
    if not all(term.is_fixed for term in given) or (not steps and not template.extent.tail):
        return None
    question = _Question([_counted_from(term, last) for term in outcomes], treated, given)
    general = template if last == _HORIZON else template.at_horizon(None)
    if not (answer := _Search(general, question, is_cut_short=last != _HORIZON).formula()):
        return None
    if last == _HORIZON:
        return answer
    end = (nodes.t if last.anchor == "t" else sympy.sympify(horizon or nodes.T)) + last.offset
    return replace(answer, expr=answer.expr.xreplace({nodes.t: nodes.k}).xreplace({nodes.T: end}), scope=horizon)


def _from_the_end(term: Term, horizon: int | None) -> Term:
    if not (horizon and term.index):
        return term
    steps = (Step("T", s.offset - horizon) if not s.anchor and s.offset >= horizon else s for s in term.index)
    return Term(term.name, Index(*steps))


def _counted_from(term: Term, last: Step) -> Term:
    if term.index is None:
        return term
    return Term(term.name, Index(*(Step("T", s.offset - last.offset) if s.anchor else s for s in term.index)))


class _Search:
    """Reads the question as a decision problem, with the treated variables as actions and the outcomes as rewards."""

    def __init__(self, template: Template, question: _Question, is_cut_short: bool) -> None:
        """`is_cut_short` says that the process goes on after the last step that is set."""
        self.template = template
        self.question = question
        self.is_cut_short = is_cut_short
        self.model = replace(template.model, actions=tuple(Term(term.name) for term in question.treated))
        self.extent = extent_of(term.index for term in (*question.outcomes, *question.given) if term.index)

    def formula(self) -> Formula | None:
        for reward, required in self._readings():
            # An error here only says that this reading of the question is no decision problem.
            with suppress(Error):
                query = PolicyQuery(Template(replace(self.model, reward=reward)), State("S", required))
                for by, problem in query.larger_states() if all(self._agrees(query.problem)) else ():
                    if self._serves(problem):
                        condition = overlap(problem, "for the values that are set, in each state that they reach")
                        expr = _Law(problem, query, self.question).build()
                        scope = self.template.horizon
                        return Formula(by.removeprefix("larger "), expr, (condition,), scope, state=problem.state)
                    if by != "history" and self._holdings[-1] != required:
                        break  # A state that holds more may still be finite.
        return None

    def _readings(self) -> Iterator[tuple[Expression, tuple[Term, ...]]]:
        """A state for the outcomes at every step is quicker to find. Where ID can take over, no other is sought."""
        outcomes = self.question.outcomes
        recurring = [term.shifted(1) for term in self._newest(outcomes)]
        once = [term for term in outcomes if all(term.name != other.name for other in recurring)]
        rewards = [Operation("+", (*recurring, *once))]
        if recurring and not self.template.horizon and not any(map(_is_range, outcomes)):
            rewards.append(Operation("*", tuple(outcomes)))
        return ((reward, required) for reward in rewards for required in self._holdings)

    @cached_property
    def _holdings(self) -> list[tuple[Term, ...]]:
        """What to ask the state to hold: the baseline, and if that is not enough, the outcomes too."""
        given = self.question.given
        newest = self._newest(given)
        baseline = (*newest, *(term for term in given if all(term.name != other.name for other in newest)))
        everything = tuple(dict.fromkeys([*baseline, *self._newest(self.question.outcomes)]))
        return list(dict.fromkeys([baseline, everything]))

    def _newest(self, terms: Sequence[Term]) -> list[Term]:
        """Of each variable that has a copy at every step, the latest that decision t knows."""
        template = Template(self.model)
        typical = template.extent.margin
        late = unroll(template, 2 * typical).late(typical)
        variables = dict.fromkeys(template.numbers[term.name] for term in terms)
        return [Term.at(template.names[v], "t", -1 if v in late else 0) for v in variables if v in template.periodic]

    def _processes(self, problem: Problem) -> Iterator[Process]:
        """Every horizon that could differ from the rest."""
        margin, declared = (problem.extent | self.extent).margin, self.template.horizon
        return map(problem.at, [min(declared, 2 * margin)] if declared else range(1, margin + 1))

    def _agrees(self, problem: Problem) -> Iterator[bool]:
        """Whether the baseline precedes every action, and calling these variables actions cut off no cause."""
        outcomes, treated, given = self.question
        for process in self._processes(problem):
            timeline, horizon = process.timeline, process.horizon
            own = unroll(self.template, horizon + 2 if self.is_cut_short else horizon)
            yield all(len(process.actions(t)) == len(treated) for t in range(1, horizon + 1))
            yield all(timeline.known(vertex) == 1 for vertex in _select(timeline, given))
            yield _last_causes(own, outcomes, horizon) == _last_causes(timeline, outcomes, horizon)

    def _serves(self, problem: Problem) -> bool:
        """Whether the theorem's law covers the baseline and the outcomes. Those of several steps need its joint law."""
        is_spread = False
        for process in self._processes(problem):
            timeline = process.timeline
            outcomes = _select(timeline, self.question.outcomes)
            steps = set(map(timeline.known, outcomes))
            is_spread |= len(steps) > 1
            covered = set().union(*map(process.news, steps))
            if not _select(timeline, self.question.given) <= process.state(1) or not (
                steps == {1} or outcomes <= covered
            ):
                return False
        return not is_spread or ((finding := Checker(problem).condition(forgets_rewards)).holds and finding.complete)


class _Summed(nodes.Conditional):
    """Marks the part of a factor's outcomes that is summed over."""

    letter = tex_letter = "summed"


class _Law(ValueFormula):
    ends_only = True

    def __init__(self, problem: Problem, query: PolicyQuery, question: _Question) -> None:
        # The question's own steps are special to the formula, though not to the proofs about the state.
        widened = Problem(problem.template, problem.state)
        terms = (*question.outcomes, *question.given)
        widened.extent = problem.extent | extent_of(term.index for term in terms if term.index)
        super().__init__(widened, query)
        self.question = question
        self._proved = problem

    @cached_property
    def reward_causes(self) -> VerticesByStep:
        return screened(self._proved, new_in_reward)

    @cached_property
    def state_causes(self) -> VerticesByStep:
        long = self.problem.at(2 * self.problem.extent.margin)
        is_final = all(long.timeline.known(v) > long.horizon for v in _select(long.timeline, self.question.outcomes))
        return screened(self._proved, new_in_state if is_final else lambda process, t: process.news(t + 1))

    def move(self, process: Process, t: int) -> Shape:
        given = _select(process.timeline, self.question.given)
        shown = self._shown(process, t) - given
        summed = new_in_state(process, t - 1) - shown - given
        causes = self.state_causes(process, t - 1) if t > 1 else given
        return Shape([summed, shown, causes if summed or shown else ()])

    def factor(self, groups: FactorGroups, at: Moment) -> sympy.Expr:
        summed, shown, causes = groups
        return nodes.Probability([*summed, *shown], causes[::-1]) * _Summed(summed)

    def payoff(self, process: Process, t: int) -> Shape:
        is_last = t == process.horizon
        shown = self._shown(process, t + 1) if is_last else set()
        return Shape([shown, self.reward_causes(process, t) if shown else ()], is_last)

    def term(self, reward: sympy.Expr, k: sympy.Expr, outcome: sympy.Expr, factors: list[sympy.Expr]) -> sympy.Expr:
        product = sympy.Mul(outcome, *factors)
        laws = product.xreplace(dict.fromkeys(product.atoms(_Summed), sympy.S.One))
        laws = laws.replace(lambda part: isinstance(part, sympy.Product) and part.function == 1, lambda _: sympy.S.One)
        return nodes.Marginal(laws, outcomes_of(factors, _Summed))

    def _shown(self, process: Process, t: int) -> Set[int]:
        """The outcomes that become known just before decision t."""
        timeline = process.timeline
        return {vertex for vertex in _select(timeline, self.question.outcomes) if timeline.known(vertex) == t}


def _is_range(term: Term) -> bool:
    return term.index is not None and term.index.first != term.index.last


def _select(timeline: Timeline, terms: Sequence[Term]) -> set[int]:
    return {vertex for term in terms for vertex in timeline.select(term)}


def _last_causes(timeline: Timeline, outcomes: Sequence[Term], horizon: int) -> set[str]:
    """The outcomes at this horizon, with their ancestors after its last decision."""
    template = timeline.template

    def parents(vertex: int) -> list[int]:
        return [parent for parent in timeline.neighbours(vertex, "<-") if timeline.step(parent) > horizon]

    def vertices(term: Term) -> Sequence[int]:
        return timeline.copies(template.numbers[term.name], term.index.at(0, horizon) if term.index else range(1, 2))

    return {str(template.vertex(v)) for v in reachable((v for term in outcomes for v in vertices(term)), parents)}
