"""The reason for each choice of a plan, in words."""

from collections.abc import Iterable, Iterator

from ...logs.recording import recording_of
from ...logs.stages import Stages
from ...model.expressions import terms_in
from ...model.terms import quoted
from ..data.cohort import Census
from ..data.sample import Sample
from ..missing.weighting import WeightedForBlanks
from ..study import Reason
from .plan import Design


def design_reasons(design: Design) -> Iterator[Reason]:
    yield from (Reason("population", note, is_note=True) for note in design.study.notes)
    yield from _population(design)
    yield from _outcome(design.stages)
    if not design.is_mean:
        yield from _losses(design)
        yield from _pooling(design)


def sample_reasons(sample: Sample, census: Census) -> Iterator[Reason]:
    yield from (Reason("outcome", note, is_note=True) for note in sorted([*census.notes, *_blank_notes(census)]))
    if sample.reader.among and not sample.cohort.starts_anywhere:
        whole = " with no blank in their first state" * isinstance(sample, WeightedForBlanks)
        text = f"{census.starts:,.0f} episodes{whole} meet `among`, and the others only lend their rows"
        yield Reason("population", text, is_note=True)
    if count := census.ignored_rows:
        rows = f"{count:,} rows that come" if count > 1 else "1 row that comes"
        yield Reason("outcome", f"the estimate leaves out {rows} after `terminal` holds", is_note=True)
    if count := round(census.left_out.late):
        text = f"the value is that of the episodes in view at step 1; those that enter later ({count:,}) only lend rows"
        yield Reason("population", text, is_note=True)
    if count := round(census.left_out.brief):
        is_fixed = recording_of(sample.cohort.followup.logs).fixes_time_zero
        who = "with too few rows before `from` holds" if is_fixed else "that end within their history"
        yield Reason("population", f"episodes {who} ({count:,}) are left out", is_note=True)

    if stretch := sample.cohort.stretch:
        yield Reason("units", f"stretches of {stretch} decisions are taken as independent", is_note=True)
    else:
        units = "clusters" if sample.cohort.followup.logs.is_clustered else "episodes"
        yield Reason("units", f"{units} are taken as independent")


def _blank_notes(census: Census) -> Iterator[str]:
    for name in {each.name for each in census.blanks if each.blank}:
        own = [each for each in census.blanks if each.name == name]
        share = sum(each.blank for each in own) / sum(each.read for each in own)
        yield f"{quoted(name)} is blank at random in {share:.1%} of its cells, and the others stand in"


def name_list(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, sorted(names)))


def _population(design: Design) -> Iterator[Reason]:
    history, starts_anywhere = design.population
    if history and design.study.logs and recording_of(design.study.logs).fixes_time_zero:
        rows = f"{history} rows before it serve" if history > 1 else "row before it serves"
        yield Reason("population", f"step 1 is where `from` holds, and the {rows} as history", is_note=True)
    elif history:
        rows = f"first {history} rows of each episode serve" if history > 1 else "first row of each episode serves"
        yield Reason("population", f"the {rows} only as history", is_note=True)
    if design.estimand.among:
        yield Reason("population", "the value is about those whose first logged action meets `among`")
    is_cut = design.study.logs and design.template.is_running and design.template.model.stationary
    if starts_anywhere:
        yield Reason("population", "the policy takes over from any logged row, and each counts alike", is_note=True)
    else:
        yield Reason("population", "the policy takes over at each episode's first decision", is_note=bool(is_cut))


def _outcome(stages: Stages) -> Iterator[Reason]:
    if names := {term.name for part in stages.order.final_outcome for term in terms_in(part) if term.moves}:
        text = f"where an episode ends early, the final {name_list(names)} is read from its own last row"
        yield Reason("outcome", text, is_note=True)


def _losses(design: Design) -> Iterator[Reason]:
    order = design.stages.order
    names = frozenset().union(*design.adjustment.interims)
    causes = f"the state, the action and {name_list(names)}" if names else "the state and the action"
    if order.censored:
        yield Reason("losses", f"those who stay in view stand in for those who are lost, given {causes}")
    if order.at_end == "censored":
        text = f"`censored at end` is taken to depend only on {causes}; no graph can check that"
        yield Reason("losses", text, is_note=True)


def _pooling(design: Design) -> Iterator[Reason]:
    pooled = design.adjustment.pooled
    if not design.template.model.stationary:
        yield Reason("pooling", "each step is fitted apart, since the model is not `stationary`")
    elif not (pooled or design.requirements.may_pool):
        may_end = design.requirements.for_bounds and design.requirements.endings
        why = "bounds need each step's own endings" if may_end else "the reward or an ending differs by step"
        yield Reason("pooling", f"the steps are not pooled, since {why}")
    elif not pooled:
        is_note = bool(design.study.logs)
        yield Reason("pooling", "the steps are not pooled, since the state does not make them alike", is_note)
    else:
        yield Reason("pooling", f"steps {pooled[0]} to {pooled[-1]} share their rows, since the state makes them alike")
