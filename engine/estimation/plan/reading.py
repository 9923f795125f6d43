"""Reads the rows that a design needs, from the logs or from the mechanisms."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...logs.followup import Followup, logged_decisions
from ...logs.sheet import Blank
from ...logs.stages import Span
from ...logs.stored import with_history
from ...logs.transitions import Reader
from ...logs.units import FEW_UNITS, stretch_for
from ...model.expressions import Expression, terms_in
from ...model.terms import quoted
from ..data.cohort import Cohort, EmptyCohort
from ..data.exact import exact_tallies
from ..data.nodes import Nodes
from ..data.sample import Sample
from ..data.tallies import Tally
from ..missing.sheet import LenientSheet
from ..missing.weighting import WeightedForBlanks
from ..thresholds import HELD_OUT
from .blanks import ExplainedBlanks
from .plan import Design


class Rows(NamedTuple):
    sample: Sample | None
    """None for endless logs."""
    nodes: Nodes


def tabulated(design: Design, subgroup: Expression | None) -> Rows:
    """For tables. Rows that are alike are merged, unless each needs the product of its own propensities."""
    if not design.study.logs:
        keeps_law = design.requirements.keeps_law
        exact = exact_tallies(design.template, design.stages, design.study.progress, keeps_law, subgroup)
        _require_someone(design, exact[design.stages[0]])
        return Rows(None, Nodes(list(exact), list(exact.values()), for_tables=True))
    sample = _sample(design, subgroup, merges=not design.adjustment.needs_products)
    return Rows(sample, Nodes(sample.stages, sample.tallies, for_tables=True))


def listed(design: Design, subgroup: Expression | None) -> Sample:
    """For regression, which needs each row."""
    return _sample(design, subgroup, merges=False)


def cohort_and_spans(design: Design, subgroup: Expression | None) -> tuple[Cohort, Sequence[Span]]:
    study, estimand, stages = design.study, design.estimand, design.stages
    assert study.logs
    history, starts_anywhere = design.population
    template, spans = design.template, stages.spans
    logs = with_history(study.logs, history)
    logged = logged_decisions(template, logs) - history
    if starts_anywhere and logged > 0:
        template, spans = template.at_horizon(logged), stages.spans_from_any_row(logged)
    elif stages.pools and logged < stages.horizon:
        spans = stages.spans_beyond_the_logs(logs.steps - history)

    followup = Followup(template, study.logs, study.endings, history, stages.pools, is_ragged=starts_anywhere)
    stretch = _stretch(design, logged)
    cohort = Cohort(
        followup, study.progress, study.executor, subgroup, estimand.share, stretch, starts_anywhere, study.kept
    )
    return replace(cohort, shard=design.shard), spans


def _sample(design: Design, subgroup: Expression | None, merges: bool) -> Sample:
    study, estimand, stages = design.study, design.estimand, design.stages
    assert study.logs
    cohort, spans = cohort_and_spans(design, subgroup)
    followup, starts_anywhere = cohort.followup, cohort.starts_anywhere
    propensity = None if design.is_mean else estimand.options.propensity
    keeps_law = design.requirements.keeps_law and not design.is_mean
    blanks = ExplainedBlanks(design, study.logs)
    sheet = partial(LenientSheet, at_random=blanks.at_random, unseen=blanks.unseen)
    reader = Reader(stages, spans, followup, design.vocabulary, propensity, starts_anywhere, keeps_law, sheet)
    try:
        sample = (
            WeightedForBlanks(cohort, reader, merges, blanks.predictors())
            if blanks.at_random
            else Sample(cohort, reader, merges, is_revisited=estimand.policies is not None)
        )
    except Blank as blank:
        is_declared = blank.name in design.template.model.missing
        blank.help = (None if is_declared else _advice(design, blank.name)) or blanks.advice(blank)
        raise
    _require_someone(design, sample.tallies[0])
    sample.notes.update(blanks.notes())
    return sample


def _require_someone(design: Design, opening: Tally) -> None:
    if design.estimand.among and not opening.weights.any():
        raise EmptyCohort("no episode's first action meets `among`")


def _stretch(design: Design, decisions: int) -> int | None:
    """The length of an independent unit, where too few episodes make it less than a whole one."""
    logs, estimand = design.study.logs, design.estimand
    assert logs
    if estimand.stretch or design.is_mean or not design.stages.pools:
        return estimand.stretch
    units = logs.weight * (HELD_OUT if estimand.share else 1)
    return stretch_for(logs.episodes, decisions) if units < FEW_UNITS else None


def _advice(design: Design, name: str) -> str | None:
    """An ending is blank where its episode was lost, which does no harm if the graph puts it after the action."""
    terminal, actions = design.stages.order.terminal, design.template.action_names
    if not (actions and terminal and any(term.name == name and term.moves for term in terms_in(terminal.condition))):
        return None
    edge = f"{quoted(actions[0])}[t] -> {quoted(name)}[t]"
    return f"if it comes after the action on its row, add `{edge}`, even if you expect no effect"
