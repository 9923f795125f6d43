"""`compare states`. It imports NumPy when first run."""

from typing import TYPE_CHECKING

from ...engine.criteria.process import Problem
from ..results import discovery as results
from ..results.learning import Figure
from ..syntax import discovery as syntax
from ..syntax.learning import Options
from ..workspace import Workspace, execute
from .common import assumptions, heading
from .learning import study_for

if TYPE_CHECKING:
    from ...engine.estimation.inference.estimate import Estimate


@execute.register
def _compare_states(statement: syntax.CompareStates, workspace: Workspace) -> results.StateComparison:
    from ...engine.discovery.forgetting.comparison import compare_states
    from ...engine.estimation.study import Estimand, EstimateOptions
    from .refusals import explaining_refusals

    states = list(map(workspace.state, statement.states))
    for state in states:
        Problem(workspace.template, state)
    study = study_for(Options(), workspace)
    with explaining_refusals(statement, estimand := Estimand(study, EstimateOptions(), None)):
        found = compare_states(estimand, states, study.template.model.discount)
    worth = found.values
    best = max((each for each in worth if each.is_determined), key=lambda each: each.value, default=None)
    rows = tuple(
        results.StateWorth(
            **vars(_figure(own)),
            state=state.name,
            members=tuple(term.plain() for term in dict.fromkeys(state.terms)),
            difference=None if own is worth[0] else _figure(own - worth[0]),
            shortfall=None if best is None or own is best else _figure(best - own),
        )
        for state, own in zip(states, worth, strict=True)
    )
    adequate = (row.state for row in rows if row.value is not None and not _is_positive(row.shortfall))
    return results.StateComparison(
        **heading(statement, (*assumptions(study.template), *found.notes)),
        rows=rows,
        enough=next(adequate, None),
        horizon=found.horizon,
        episodes=found.episodes,
    )


def _figure(estimate: "Estimate") -> Figure:
    return Figure(value=estimate.value if estimate.is_determined else None, se=estimate.se, interval=estimate.interval)


def _is_positive(figure: Figure | None) -> bool:
    return bool(figure and figure.interval and figure.interval[0] > 0)
