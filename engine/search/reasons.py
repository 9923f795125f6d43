"""Why a member is in a state: what goes wrong without it."""

from collections.abc import Iterator, Sequence

from ..criteria.checks import Finding, all_of
from ..criteria.judge import Judge, with_censoring
from ..criteria.selection import Selection
from ..model.model import State
from ..model.terms import Index, Step, Term


def without(state: State, member: Term) -> State:
    """The state less one member, at every step where it is written so or lies in a range that is."""

    def rest(terms: Sequence[Term], step: Step) -> Iterator[Term]:
        for term in terms:
            gone = _anchored(member, step)
            term_there = _anchored(term, step)
            if term_there == gone:
                continue
            if (
                term.name == member.name
                and term_there.index
                and gone.index
                and _surrounds(term_there.index, gone.index)
            ):
                (first, last), (start, end) = term_there.index, gone.index
                pieces = [(first, Step(start.anchor, start.offset - 1)), (Step(end.anchor, end.offset + 1), last)]
                yield from (Term(term.name, Index(a, b)) for a, b in pieces if a.anchor != b.anchor or a <= b)
            else:
                yield term

    overrides = {step: tuple(rest(terms, step)) for step, terms in state.overrides.items()}
    return State(state.name, tuple(rest(state.members, Step("t", 0))), overrides)


def what_breaks(selection: Selection, smaller: State, criteria: Sequence[str]) -> Finding:
    """A failure of the smaller state, by preference one with a path."""
    findings = list(map(Judge(selection, smaller).criterion, with_censoring(selection, criteria)))
    return all_of([f for f in findings if f.failure and f.failure.path.arrows] or findings)


def _anchored(term: Term, step: Step) -> Term:
    def moved(end: Step) -> Step:
        return Step(step.anchor, step.offset + end.offset) if end.anchor == "t" else end

    return Term(term.name, Index(*map(moved, term.index))) if term.index else term


def _surrounds(outer: Index, inner: Index) -> bool:
    starts_before = outer.first == Step("", 1) or (
        outer.first.anchor == inner.first.anchor and outer.first <= inner.first
    )
    return starts_before and outer.last.anchor == inner.last.anchor and inner.last <= outer.last
