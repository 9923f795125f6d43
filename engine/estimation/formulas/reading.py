"""The law that a formula is evaluated on. The ID algorithm knows nothing of episodes that end early or are lost."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from typing import Final

import sympy

from ...errors import Error
from ...identification import nodes
from ...identification.computing.distributions import Distribution
from ...identification.formulas.printing import as_text
from ...logs.derived import warm_ups
from ...logs.episodes import Episodes
from ...logs.followup import Followup
from ...logs.recording import recording_of
from ...logs.stored import with_history
from ...logs.units import Pieces
from ...model.template import Template
from ...simulation.logs import SimulatedLogs
from ...simulation.networks import network_of
from ...walks.search import Budget
from ..data.cohort import Cohort, Share
from ..plan.start import require_start_of_summaries, unknown_start
from ..study import Study
from .empirical import EmpiricalLaw

_INTO_THE_GRAPH: Final = "write the ending into the graph, as a variable that stays set, and log every step"


def hiding_unlogged(study: Study, template: Template) -> Template:
    """With what the logs have no column for as latent."""
    return template.hiding(set(template.names).difference(study.logs.names)) if study.logs else template


def law_for(
    study: Study,
    template: Template,
    formulas: Collection[sympy.Expr],
    budget: Budget,
    decisions: int,
    share: Share | None = None,
) -> Distribution:
    """Each episode must have been followed through so many `decisions`."""
    logs = study.logs
    first = min(map(nodes.earliest_step, formulas), default=1)
    assert template.horizon
    if not logs:
        if study.endings:
            raise Error("its formula does not allow for `terminal`", help=_INTO_THE_GRAPH)
        return network_of(template, budget, first)
    history = _history(formula.subs(nodes.T, template.horizon) for formula in formulas) if template.is_running else 0
    history += max(warm_ups(logs).values(), default=0)
    if isinstance(logs, SimulatedLogs) and template.is_running:
        history = max(history, logs.history)
    logs = with_history(logs, history)
    if recording_of(logs).fixes_time_zero and (
        brief := sum((each.lengths <= history).sum() for each in logs.blocks(()))
    ):
        message = (
            f"its formula reads {history} of the rows before `from` holds, and {brief:,} of the episodes lack them"
        )
        raise Error(message, help="let `from` hold only on later rows; or, if nothing came before, write `start fresh`")
    names = template.observed_names
    if study.endings or share:
        followed = Template(replace(template.model, horizon=decisions, stationary=False))
        cohort = Cohort(Followup(followed, logs, study.endings, history), study.progress, study.executor, share=share)
        blocks = _whole_episodes(cohort, names)
    else:
        blocks = ((block, Pieces(block.ids, block.weights, block.clusters)) for block in logs.blocks(names))
    return EmpiricalLaw(logs, blocks, template.horizon, history)


def require_start_of_formulas(
    study: Study, template: Template, write: Callable[[Template], Iterable[sympy.Expr] | None]
) -> None:
    """Asks the user, unless the formulas would be the same with an unlogged past. `write` gives None for a hedge."""
    if template.model.start or not template.periodic or not study.logs or isinstance(study.logs, SimulatedLogs):
        return
    require_start_of_summaries(study, template.observed_names)
    fresh = write(template)
    running = write(template.with_start("running"))
    if running is None or list(map(as_text, fresh or ())) != list(map(as_text, running)):
        raise unknown_start("this formula may be biased")


def _history(formulas: Iterable[sympy.Expr]) -> int:
    """How many steps before step 1 they read."""
    members = (member for formula in formulas for member in formula.doit().atoms(sympy.Indexed, nodes.Steps))
    return 1 - min([1, *(int(member.args[1]) for member in members)])


def _whole_episodes(cohort: Cohort, names: Collection[str]) -> Iterator[tuple[Episodes, Pieces]]:
    horizon = cohort.followup.horizon
    for followed, pieces, _ in cohort.batches(names, "reading"):
        if (is_short := followed.seen < horizon).any():
            first = int(is_short.argmax())
            episode = f"episode {pieces.ids[first]}"
            when = f"after {max(0, followed.seen[first])} of {horizon} decisions"
            if followed.is_over[first]:
                raise Error(f"{episode} is over {when}, and its formula does not allow for that", help=_INTO_THE_GRAPH)
            raise Error(
                f"{episode} is censored {when}, and its formula does not adjust for that",
                help="to drop such episodes could bias the answer; a shorter `horizon` may avoid them",
            )
        yield followed.episodes, pieces
