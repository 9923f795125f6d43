"""Whether it matters if loaded logs begin at the true start of their process."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...criteria.process import Problem
from ...errors import Error
from ...logs.derived import derivation_of
from ...logs.stages import Stages
from ...model.expressions import terms_in
from ...model.mechanisms import Policy
from ...model.model import State
from ...model.terms import Step, quoted
from ...policies.rules import Rules
from ..study import Study
from .requirements import Adjustment, Informative, Invalid, Requirements


def require_start(
    requirements: Requirements, stages: Stages, policies: tuple[Policy, ...], state: State | None
) -> None:
    """Asks the user if an unlogged past could bias the answer that takes the logs as fresh.

    `state` is None for a plain mean.
    """
    template = requirements.template
    if template.model.start or not template.periodic:
        return
    reason = next(_early_reads(stages, policies), None)
    if not reason and state is not None:
        reason = _open_path(requirements, stages, state)
    if reason:
        raise unknown_start(f"the answer would be biased: {reason}")


def require_start_of_summaries(study: Study, names: Iterable[str]) -> None:
    """What is computed from earlier rows is wrong if there were more of them."""
    if study.declared.model.start or not (derivation := derivation_of(study.logs)):
        return
    conditions = (term.name for ending in study.endings if ending.condition for term in terms_in(ending.condition))
    for name in filter(derivation.looks_back, (*names, *conditions)):
        raise unknown_start(f"`{quoted(name)}` would be computed without the steps before the first row")


def unknown_start(consequence: str) -> Error:
    return Error(
        f"do the logs begin at the true start of the process? If not, {consequence}",
        help="write `start fresh` if nothing came before each episode's first row, "
        "or `start running` if the logs were cut from a process that was already going",
    )


def _early_reads(stages: Stages, policies: tuple[Policy, ...]) -> Iterator[str]:
    template = stages.order.timeline.template
    rules = [Rules(policy, template, stages.horizon) for policy in policies]
    for k in range(1, min(max(1, stages.depth), stages.horizon) + 1):
        readers = [("the reward", stages[k].payment)]
        readers += ((own.label, own.at(action.name, k)) for own in rules for action in stages[k].decision.actions)
        for reader, expression in readers:
            for term in terms_in(expression) if expression else ():
                if term.moves and k + term.offsets()[0] < 1 and template.numbers[term.name] in template.periodic:
                    yield f"at decision {k}, {reader} reads `{term}`, which lies before the first row"


def _open_path(requirements: Requirements, stages: Stages, state: State) -> str | None:
    """The state's first steps lack what lies before step 1. Is it valid even so, if that is there?"""
    template, process = requirements.template, stages.process
    depth = Problem(template, state).extent.lag if stages.depth else 0
    logged = {
        Step("", k): tuple(template.vertex(vertex).term for vertex in sorted(process.state(k)))
        for k in range(1, min(depth, stages.horizon) + 1)
    }
    running = replace(requirements, template=template.with_start("running"))
    match running.adjustment(replace(state, overrides=state.overrides | logged)):
        case Adjustment():
            return None
        case Invalid(finding) if finding.failure and finding.failure.path.arrows:
            return f"the unlogged past opens the path {finding.failure.path}"
        case Informative(failure):
            return f"the unlogged past opens the path {failure.path}"
    return "the first decisions depend on an unlogged past"
