"""Drops needless conditioning from a law that repeats at each decision, with a proof that covers every one."""

from collections.abc import Callable, Set

from ...criteria.process import Problem, Process
from ...horizons.claim import Claim
from ...horizons.decide import decide
from ...walks.kinds import CONNECTING
from ...walks.search import Budget, Question
from .diagram import boundary

VerticesByStep = Callable[[Process, int], Set[int]]
"""A set at each decision of an unrolling."""


def is_written_out(problem: Problem) -> bool:
    """Whether so many of the steps are special that a formula names each one."""
    template = problem.template
    return bool(template.horizon and template.extent.head and template.horizon <= 4 * problem.extent.margin)


def state_and_actions(process: Process, t: int) -> Set[int]:
    return process.state(t).union(process.actions(t))


def screened(problem: Problem, outcomes: VerticesByStep) -> VerticesByStep:
    """The part of S_t ∪ A_t that the law of `outcomes`, which follow decision t, depends on."""
    template, margin = problem.template, problem.extent.margin

    def nearest(process: Process, t: int) -> Set[int]:
        given = state_and_actions(process, t)
        return boundary(_question(process, t, outcomes(process, t), given.__contains__, given), Budget())

    if is_written_out(problem):
        return nearest
    long = problem.at(4 * margin)
    sample = 2 * margin if outcomes(long, 2 * margin) else long.horizon
    needless = state_and_actions(long, sample) - nearest(long, sample)
    steps = map(template.step_of, state_and_actions(long, sample))
    if not needless or any(step is not None and step < sample - problem.extent.lag for step in steps):
        return state_and_actions

    def dropped(t: int) -> Set[int]:
        return {template.shifted(vertex, t - sample) for vertex in needless}

    def kept(process: Process, t: int) -> Set[int]:
        return state_and_actions(process, t) - dropped(t)

    def left_out(process: Process, t: int) -> Callable[[int], bool]:
        return (state_and_actions(process, t) & dropped(t)).__contains__

    return kept if always_separated(problem, outcomes, left_out, kept) else state_and_actions


def always_separated(
    problem: Problem,
    sources: VerticesByStep,
    targets: Callable[[Process, int], Callable[[int], bool]],
    given: VerticesByStep,
) -> bool:
    def ask(horizon: int, t: int) -> Question:
        process = problem.at(horizon)
        return _question(process, t, sources(process, t), targets(process, t), given(process, t))

    verdict = decide(Claim(problem.template, problem.extent, ask))
    return verdict.holds and verdict.complete


def _question(
    process: Process, t: int, sources: Set[int], is_target: Callable[[int], bool], given: Set[int]
) -> Question:
    return Question(process.timeline, CONNECTING, sources, is_target, given, ceiling=process.ceiling(t))
