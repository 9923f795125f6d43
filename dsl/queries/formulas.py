"""`identify` and `covariance`. They import sympy when first run."""

from typing import Any

from ...engine.criteria.checks import Checker
from ...engine.criteria.conditions import SHARP, THEOREM, forgets_rewards
from ...engine.criteria.process import Problem
from ...engine.criteria.separation import Sides
from ...engine.walks.kinds import CONNECTING
from ..results import formulas as results
from ..syntax import formulas as syntax
from ..workspace import Workspace, execute
from .common import assumptions, heading, outcome


@execute.register
def _identify(statement: syntax.Identify, workspace: Workspace) -> results.Identification:
    template = workspace.template
    problem = Problem(template, workspace.state(statement.state))
    checker = Checker(problem)
    by, finding = "theorem", checker.criteria(THEOREM)
    if not (finding.holds and finding.complete):
        by, finding = "sharp", checker.criteria(SHARP)
    verdict = outcome(finding, template)
    fields = heading(statement, assumptions(template)) | {key: verdict[key] for key in ("scope", "complete")}
    if not finding.holds:
        return results.Identification(**fields, identified=None, reason=verdict["reason"], witness=verdict["witness"])

    from ...engine.identification.gformula import joint_formula, value_formula

    fields |= _printed(value_formula(problem))
    joint = checker.condition(forgets_rewards)
    if joint.holds and joint.complete:
        fields |= {"joint": True, **_printed(joint_formula(problem), "joint_")}
    return results.Identification(**fields, identified=True, by=by)


@execute.register
def _covariance(statement: syntax.Covariance, workspace: Workspace) -> results.Covariance:
    from ...engine.identification.treks import covariance

    template = workspace.template
    sides = Sides(template, [statement.left], [statement.right], [])
    moment = sides.moment(CONNECTING)
    timeline, t = sides.timeline(moment.horizon), moment.t + sides.shift
    (left,), (right,) = timeline.select(statement.left, t), timeline.select(statement.right, t)
    return results.Covariance(
        **heading(statement),
        **_printed(covariance(timeline, left, right)),
        horizon=None if template.is_static else moment.horizon,
        t=t if sides.moves else None,
    )


def _printed(formula: Any, prefix: str = "") -> dict[str, Any]:
    from ...engine.identification.printing import as_latex, as_text

    return {f"{prefix}expr": formula, f"{prefix}formula": as_text(formula), f"{prefix}latex": as_latex(formula)}
