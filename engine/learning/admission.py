"""Which state an estimate or a learner uses, and whether its answer will be biased."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ..criteria.process import Problem
from ..errors import Error
from ..identification.policies import Plan
from ..model.expressions import Number, terms_in
from ..model.mechanisms import NULL, state_read_by
from ..model.model import State
from ..model.readers import state_of
from ..model.template import Template
from ..model.terms import Index, Term, quoted
from ..search.slots import Slots
from ..search.states import Wish, any_state
from .validity import ENDED, Flaw, Grounds, Uncovered, holding, joined


@dataclass(frozen=True)
class Admitted:
    state: State
    is_biased: bool = False
    is_enlarged: bool = False


@dataclass(frozen=True)
class Refused:
    state: State | None
    """The one that was given, or else the first that was tried."""
    flaw: Flaw | None
    better: State | None = None


def admit(grounds: Grounds, given: State | None, anyway: bool) -> Admitted | Refused:
    _refuse_chained_actions(grounds)
    if grounds.policy is NULL and not given and not (grounds.followup and grounds.followup.may_censor):
        # The value of `null` is then a plain mean, which needs no state.
        return Admitted(State("S"))
    flaw = grounds.flaw(given) if given else None
    if given and not flaw:
        return Admitted(given)
    is_too_small = isinstance(flaw, Uncovered)
    if given and anyway and not is_too_small and grounds.is_identified_if_partial():
        return Admitted(given, is_biased=True)
    required = replace(state_read_by(grounds.policy or NULL, grounds.template.model.params), name="S")
    if given:
        required = joined(given, required) if is_too_small else replace(required, name=given.name)
    found = _search(grounds, required)
    if isinstance(found, State) and (not given or is_too_small):
        return Admitted(found, is_enlarged=is_too_small)
    if not grounds.is_identified_if_partial():
        return Refused(given, Uncovered())
    if isinstance(found, State):
        return Refused(given, flaw, found)
    return Refused(given, flaw) if given else found


def _refuse_chained_actions(grounds: Grounds) -> None:
    policy, template = grounds.policy or NULL, grounds.template
    if state_of(template, policy) != state_read_by(policy, template.model.params):
        raise Error(
            f"an action of `{quoted(policy.name)}` reads another of the same decision, which `estimate` cannot follow",
            help="write each action in terms of the state alone",
        )


def _search(grounds: Grounds, required: State) -> State | Refused:
    """A flawless state of logged variables that holds `required`."""
    misses: list[Refused] = []
    for state in (replace(state, name=required.name) for state in _candidates(grounds, required)):
        if all(miss.state != state for miss in misses):
            if not (flaw := grounds.flaw(state)):
                return state
            misses.append(Refused(state, flaw))
    return next(iter(misses), Refused(None, None))


def _candidates(grounds: Grounds, required: State) -> Iterator[State]:
    logged, template = grounds.followup.logs.names if grounds.followup else grounds.template.names, grounds.template
    wanted = {term.name for terms in (required.members, *required.overrides.values()) for term in terms}
    wanted.update(term.name for term in terms_in(template.model.reward or Number(0)))
    absent = tuple(Term(name) for name in template.names if name not in logged and name not in wanted)

    def hiding(template: Template) -> Template:
        return Template(replace(template.model, latents=(*template.model.latents, *absent))) if absent else template

    # A sufficient state loses nothing: a learner does best with it, and dropout may depend on any of it.
    is_lost = bool(grounds.followup and grounds.followup.at_end == "censored")
    goals = ("sufficient", "sharp") if grounds.policy is None or is_lost else ("sharp", "sufficient")
    searched, seeds = hiding(template), []
    if grounds.survival:
        searched, past = hiding(grounds.survival[0]), grounds.survival[1]
        assert past.index
        seeds = [Term(ENDED, Index(past.index.last, past.index.last))]
    for extra in ([], _causes(grounds)):
        for goal in goals:
            with suppress(Error):
                wish = Wish(
                    goal, required=holding(required, [*seeds, *(t for t in extra if Term(t.name) not in absent)])
                )
                yield from map(_without_ended, any_state(Slots(searched), wish).states)
    with suppress(Error):
        yield from (problem.state for _, problem in Plan(hiding(template), required).larger_states())


def _causes(grounds: Grounds) -> list[Term]:
    """The observed parents of censoring, and of actions that may be left alone, that are known in time."""
    timeline = Problem(grounds.template, State("")).at(grounds.horizon).timeline
    k = min(grounds.horizon, 2 * grounds.template.extent.margin)
    effects = [*timeline.actions(k)] if grounds.leaves_some else []
    effects += grounds.followup.ending_reads("censored", k) if grounds.followup else ()
    parents = {parent for vertex in effects for parent in timeline.neighbours(vertex, "<-")}
    known = (grounds.template.vertex(v) for v in sorted(parents) if timeline.is_observed(v) and timeline.known(v) <= k)
    return [Term.at(name, "t", step - k) if step else Term(name) for name, step, _ in known]


def _without_ended(state: State) -> State:
    def kept(members: Sequence[Term]) -> tuple[Term, ...]:
        return tuple(term for term in members if term.name != ENDED)

    return State(state.name, kept(state.members), {step: kept(members) for step, members in state.overrides.items()})
