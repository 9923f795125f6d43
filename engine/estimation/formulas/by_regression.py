"""P(outcomes | do(treated), given) where its formula holds a continuous variable, so that it has no table.

Each chance is the value of a policy that sets the treated, when the reward is that the outcomes have those values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from ...errors import Error
from ...expressions.vocabulary import Value
from ...model.expressions import Expression, Number, Operation, literal
from ...model.mechanisms import Policy
from ...model.model import Mechanism
from ...model.template import Template
from ...model.terms import Term, Vertex, quoted
from ..analysis import analyse
from ..plan.designing import design_for
from ..plan.plan import Design
from ..plan.planner import plan_for
from ..plan.state_search import Refusal
from ..plan.subgroups import by_subgroup, within
from ..report import Analysis, EffectReport, Evaluation
from ..study import Estimand, EstimateOptions, Study


def effect_by_regression(
    study: Study,
    template: Template,
    sides: tuple[Sequence[Vertex], Sequence[Vertex], Sequence[Vertex]],
    domains: Mapping[Vertex, Sequence[Value]],
    continuous: str,
    limit: int,
) -> EffectReport:
    """`sides` are the outcomes, the treated and the given."""
    outcomes, treated, given = sides
    policies = {
        values: Policy(
            f"do({', '.join(f'{vertex} = {value}' for vertex, value in zip(treated, values, strict=True))})",
            tuple(Mechanism(vertex.term, literal(value)) for vertex, value in zip(treated, values, strict=True)),
        )
        for values in product(*map(domains.__getitem__, treated))
    }
    actions = tuple(map(Term, dict.fromkeys(vertex.name for vertex in treated)))
    chances: dict[tuple[Value, ...], Evaluation] = {}
    notes, episodes = [f"this is by regression, since {quoted(continuous)} is continuous"], 0.0
    for event in product(*map(domains.__getitem__, outcomes)):
        tests = (Operation("==", (vertex.term, literal(value))) for vertex, value in zip(outcomes, event, strict=True))
        reward = Operation("and", (*tests, Number(1)))
        model = replace(template.model, actions=actions, reward=reward, discount=1, allowed=None)
        estimand = Estimand(
            replace(study, declared=Template(model)), EstimateOptions(limit=limit), (*policies.values(),)
        )
        estimand = within(estimand, None, [vertex.term for vertex in given])
        if isinstance(design := design_for(estimand), Refusal):
            message = f"the effect is identified, but `{quoted(continuous)}` is continuous"
            raise Error(f"{message}, and regression needs an adjustment or a front door", help="group it into levels")
        report = by_subgroup(estimand, partial(_analysed, design))
        episodes = sum(analysis.episodes or 0 for analysis in report.values())
        for group, analysis in report.items():
            notes += analysis.notes
            chances |= {(*group, *values, *event): analysis.evaluations[each.name] for values, each in policies.items()}
    variables = tuple(map(str, (*given, *treated, *outcomes)))
    assert template.horizon
    return EffectReport(variables, dict(sorted(chances.items())), template.horizon, episodes, [*dict.fromkeys(notes)])


def _analysed(design: Design, subgroup: Expression | None) -> Analysis:
    return analyse(plan_for(design, subgroup))
