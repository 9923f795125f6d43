"""The conditions of `where` and `for each`, on what precedes the first decision; and of `among`, on its action."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ...arrays import Array, grouped
from ...errors import Error
from ...expressions.vocabulary import Value, Vocabulary
from ...logs.followup import require_columns
from ...model.expressions import Expression, Number, Operation, Time, literal, substitute, terms_in
from ...model.mechanisms import with_params
from ...model.terms import Term, quoted
from ...model.unrolling import unroll
from ..data.cohort import EmptyCohort
from ..data.exact import baseline_law
from ..study import Estimand, Study
from ..thresholds import MAX_SUBGROUPS

Found = TypeVar("Found")


def by_subgroup(estimand: Estimand, work: Callable[[Expression | None], Found]) -> dict[tuple[Value, ...], Found]:
    """What `work` gives for each one's whole condition, by its values of the variables of `for each`, in order."""
    where, for_each = estimand.where, estimand.for_each
    if not for_each:
        return {(): work(where)}
    found = {}
    for values in _combinations(estimand.study, for_each):
        tests = [Operation("==", (term, literal(value))) for term, value in zip(for_each, values, strict=True)]
        try:
            found[values] = work(Operation("and", (*tests, where or literal(1))))
        except EmptyCohort:
            continue
        except Error as error:
            group = " and ".join(f"{term} is {value!r}" for term, value in zip(for_each, values, strict=True))
            error.message = f"where {group}, {error.message}"
            raise
    if not found:
        raise EmptyCohort("no episode meets this condition")
    return found


def within(estimand: Estimand, where: Expression | None, for_each: Sequence[Term] = ()) -> Estimand:
    """The same question within these subgroups, with the values of their params."""
    where = where and with_params(where, estimand.study.template.model.params)
    for term in (*(terms_in(where) if where else ()), *for_each):
        _require_known_at_the_start(estimand.study, term)
    return replace(estimand, where=where, for_each=tuple(for_each))


def on_first_action(study: Study, condition: Expression) -> Expression:
    """With each action written as a decision sees its own, and with the values of its params."""
    template = study.template
    assert template.horizon
    timeline = unroll(template, template.horizon)
    condition = with_params(condition, template.model.params)
    action = quoted(next(iter(template.action_names), "A"))
    on_the_treated = f"for the treated, write `among {action} == 1`, and for the untreated `among {action} == 0`"

    def at_decision(leaf: Any) -> Any:
        if not isinstance(leaf, Term):
            return Number(1) if isinstance(leaf, Time) else leaf
        if leaf == condition and leaf.name not in template.numbers:
            raise Error("`among` takes a condition on the action", leaf.place, on_the_treated)
        term = template.at_this_step(leaf.whole)
        template.variable(term)
        if not (vertices := timeline.select(term, 1)) or vertices[1:] or vertices[0] not in timeline.actions(1):
            fix = "for what is known before it, write `where`"
            raise Error(f"`among` reads the action of the first decision, which `{leaf}` is not", leaf.place, fix)
        return Term.at(term.name, "t") if term.index else term

    if not terms_in(condition):
        raise Error("`among` reads no action", help=on_the_treated)
    return substitute(condition, at_decision)


def _require_known_at_the_start(study: Study, term: Term) -> None:
    template = study.template
    assert template.horizon
    template.variable(term)
    template.require_observed(term, "part of a subgroup")
    timeline = unroll(template, template.horizon)
    vertices = timeline.select(term, 1)
    if not vertices or timeline.known(vertices[0]) > 1 or timeline.step(vertices[0]) < 0 or vertices[0] < 0:
        raise Error(
            f"`{term}` is not logged before the first decision, so it cannot choose a subgroup",
            term.place,
            "for those whose first action was so, write `among`"
            if vertices and vertices[0] in timeline.actions(1)
            else "a policy may change who meets this condition; use a baseline variable, or one at step 1",
        )


def _combinations(study: Study, terms: Sequence[Term]) -> list[tuple[Value, ...]]:
    logs, names = study.logs, [term.name for term in terms]
    vocabulary = Vocabulary(logs.categories) if logs else Vocabulary.inferred(study.template.model.mechanisms, [])
    found = set[tuple[Value, ...]]()
    for cells in _first_rows(study, terms, vocabulary):
        examples = grouped(cells, len(cells[0])).examples[: MAX_SUBGROUPS + 1]
        columns = (vocabulary.values(name, own[examples]) for name, own in zip(names, cells, strict=True))
        found.update(zip(*columns, strict=True))
        if len(found) > MAX_SUBGROUPS:
            fix = "group it into levels in the logs, or use `where`"
            raise Error(f"`for each` can make at most {MAX_SUBGROUPS} subgroups", terms[0].place, fix)
    return sorted(found)


def _first_rows(study: Study, terms: Sequence[Term], vocabulary: Vocabulary) -> Iterator[list[Array]]:
    """Block by block, their values on the rows that may be the first decision's."""
    logs, template, names = study.logs, study.template, [term.name for term in terms]
    if not logs:
        yield baseline_law(template, terms, study.progress).columns
        return
    require_columns(logs, names)
    rows = 1 + (template.extent.margin if template.is_running else 0)
    for block in logs.blocks(names):
        columns = (np.atleast_2d(vocabulary.from_logs(name, block.columns[name]))[:rows] for name in names)
        yield [column.ravel() for column in np.broadcast_arrays(*columns)]
