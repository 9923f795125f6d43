"""`simulate`, `value`, `compare`, `save` and `place`. They import NumPy when first run."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Final, TypedDict

from ...engine.errors import Error
from ...engine.estimation.inference.confidence import Z_95
from ...engine.model.builder import check_use
from ...engine.model.expressions import terms_in
from ...engine.model.mechanisms import NULL
from ...engine.model.terms import Term, Vertex, quoted
from .. import saving
from ..declaring.mechanisms import named_policy
from ..files import replacing
from ..results import simulation as results
from ..syntax import simulation as syntax
from ..workspace import Workspace, execute
from .common import assumptions, heading, output_path

if TYPE_CHECKING:
    from ...engine.simulation.schedule import Schedule
    from ...engine.simulation.values import Worth

_PLOTTED_EPISODES: Final = 1_000


class _Figures(TypedDict):
    """The fields of `results.Worth`."""

    policy: str
    value: float
    sd: float
    exact: bool
    interval: tuple[float, float] | None
    episodes: int | None


@execute.register
def _simulate(statement: syntax.Simulate, workspace: Workspace) -> results.Simulation:
    from ...engine.simulation.logs import SimulatedLogs

    path = output_path(statement, statement.path, workspace, ".parquet", ".csv")
    schedule = _schedule(workspace, statement.policy, needs_reward=False)
    seed = int.from_bytes(os.urandom(4)) if statement.seed is None else statement.seed
    logs = SimulatedLogs(schedule, statement.episodes, seed, statement.with_latents, workspace.executor)
    if path:
        from ...engine.simulation.export import writing

        with replacing(path) as scratch, writing(scratch, logs) as write:
            summary = logs.draw(workspace.progress, write)
    else:
        summary = logs.draw(workspace.progress)
    workspace.declared = replace(workspace.declared, logs=logs)
    is_paid = schedule.payments.reward is not None
    notes = assumptions(schedule.template)
    if schedule.order.censored:
        notes += _unset_losses(schedule) or ("the mean reward is what it would be if nobody were lost",)
    past = [f"each episode's first {logs.history} of {logs.steps} rows came before step 1"] if logs.history else []
    return results.Simulation(
        **heading(statement, (*(notes if is_paid else ()), *past, *_mismatches(workspace, [schedule]))),
        episodes=statement.episodes,
        horizon=schedule.horizon,
        seed=seed,
        value=summary.mean if is_paid else None,
        sd=summary.sd if is_paid else None,
        path=str(path) if path else None,
        logs=logs,
    )


@execute.register
def _value(statement: syntax.Value, workspace: Workspace) -> results.Value:
    from ...engine.simulation.values import worth

    pointers = _for_loaded_logs(workspace, f"estimate {quoted((statement.policy or NULL).name)}")
    schedule = _schedule(workspace, statement.policy)
    found = worth(schedule, workspace.progress, workspace.executor)
    return results.Value(
        **heading(statement, (*_notes(workspace, [schedule], [found]), *pointers)),
        **_figures(schedule, found),
        horizon=schedule.horizon,
    )


@execute.register
def _compare(statement: syntax.Compare, workspace: Workspace) -> results.Comparison:
    from ...engine.simulation.paired import courses, gains

    path = output_path(statement, statement.path, workspace, ".png", ".svg", ".pdf")
    first, *others = [quoted(name.name) for name in dict.fromkeys(statement.policies)]
    pointers = _for_loaded_logs(
        workspace, f"estimate {', '.join(others)} vs {first}" if others else f"estimate {first}"
    )
    schedules = [_schedule(workspace, name) for name in dict.fromkeys(statement.policies)]
    found = gains(schedules, workspace.progress, workspace.executor)
    base = found[0].worth
    rows: list[results.Gain] = []
    for schedule, (own, error) in zip(schedules, found, strict=True):
        gain = own.value - base.value
        percent = 100 * gain / abs(base.value) if abs(base.value) > Z_95 * base.error else None
        interval = _interval(gain, error) if rows and (own.episodes or base.episodes) else None
        rows.append(results.Gain(**_figures(schedule, own), gain=gain, percent=percent, gain_interval=interval))
    svg = None
    if path:
        from ..formats.gain_plot import plot_gains

        plotted = courses(schedules, _PLOTTED_EPISODES, workspace.progress, workspace.executor)
        named = {schedule.policy.name: course for schedule, course in zip(schedules, plotted, strict=True)}
        with replacing(path) as scratch:
            svg = plot_gains(named, _PLOTTED_EPISODES, Z_95, scratch)
    return results.Comparison(
        **heading(statement, (*_notes(workspace, schedules, [each.worth for each in found]), *pointers)),
        policies=tuple(rows),
        horizon=schedules[0].horizon,
        svg=svg,
        path=str(path) if path else None,
    )


@execute.register
def _save(statement: syntax.Save, workspace: Workspace) -> results.Saved:
    path = output_path(statement, statement.path, workspace, ".cg")
    assert path
    script = statement.span.source.path
    if script and path.exists() and path.samefile(script):
        raise Error("this would overwrite the script that is running", help="save under another name")
    with replacing(path) as scratch:
        scratch.write_text(saving.script(workspace), encoding="utf-8")
    return results.Saved(**heading(statement, saving.left_out(workspace)), path=str(path))


@execute.register
def _place(statement: syntax.Place, workspace: Workspace) -> None:
    vertex, declared = statement.vertex, workspace.declared
    check_use(vertex, workspace.variables.get(vertex.name), list(workspace.variables))
    label = str(Vertex(vertex.name, vertex.index and vertex.index.first.offset))
    workspace.declared = replace(declared, positions=declared.positions | {label: statement.position})


def _for_loaded_logs(workspace: Workspace, estimate: str) -> tuple[str, ...]:
    """Points to the statement that answers from them: in a note or, with no mechanisms, in an error."""
    from ...engine.simulation.logs import SimulatedLogs

    if not (logs := workspace.declared.logs) or isinstance(logs, SimulatedLogs):
        return ()
    if not workspace.model.mechanisms:
        raise Error(
            "true values come from mechanisms, and the model has none", help=f"for the logs, write `{estimate}`"
        )
    return (f"this is from the mechanisms; `{estimate}` uses the logs",)


def _schedule(workspace: Workspace, name: Term | None, needs_reward: bool = True) -> "Schedule":
    from ...engine.simulation.schedule import Schedule

    policy = named_policy(workspace, name) if name else NULL
    schedule = Schedule(workspace.template, policy, endings=workspace.declared.endings)
    if needs_reward and not schedule.payments.reward:
        raise Error("the model has no reward", help="declare one, such as `reward Y[t]`")
    return schedule


def _figures(schedule: "Schedule", found: "Worth") -> _Figures:
    return {
        "policy": schedule.policy.name,
        "value": found.value,
        "sd": found.sd,
        "exact": not found.episodes,
        "interval": _interval(found.value, found.error) if found.episodes else None,
        "episodes": found.episodes,
    }


def _interval(centre: float, error: float) -> tuple[float, float]:
    return centre - Z_95 * error, centre + Z_95 * error


def _notes(workspace: Workspace, schedules: list["Schedule"], worths: list["Worth"]) -> tuple[str, ...]:
    obstacles = dict.fromkeys(f"sampled, because {found.obstacle}" for found in worths if found.obstacle)
    doubts = dict.fromkeys(
        f"all {found.episodes:,} episodes gave one total, so the interval says nothing of rarer ones"
        for found in worths
        if found.episodes and not found.sd
    )
    return (
        *assumptions(workspace.template),
        *obstacles,
        *doubts,
        *_unset_losses(schedules[0]),
        *_mismatches(workspace, schedules),
    )


def _unset_losses(schedule: "Schedule") -> tuple[str, ...]:
    """What `censored` reads, if it has effects and no one value in view."""
    censored = schedule.order.censored
    others = (each for each in schedule.expressions if not (censored and each is censored.condition))
    read = {term.name for expression in others for term in terms_in(expression)}
    names = sorted(read & censored.names - schedule.marks.keys()) if censored else []
    why = "has no one value that keeps an episode in view, so a lost episode goes on unseen as the mechanisms say"
    return tuple(f"{quoted(name)} {why}" for name in names)


def _mismatches(workspace: Workspace, schedules: list["Schedule"]) -> list[str]:
    """A category that is asked for and never given is most likely a slip, but a scenario may also rule it out."""
    from ...engine.expressions.vocabulary import Vocabulary

    policies = workspace.declared.policies.values()
    possible = Vocabulary.inferred([*workspace.model.mechanisms, *(rule for each in policies for rule in each.rules)])
    asked = (expression for schedule in schedules for expression in schedule.expressions)
    return [
        f"`{quoted(name)}` is never '{word}': it is {' or '.join(map(repr, possible.categories[name]))}"
        for name, word in dict.fromkeys(pair for expression in asked for pair in possible.never_met(expression))
    ]
