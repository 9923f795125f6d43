"""Verdicts and paths as text."""

from collections.abc import Iterator

from ...dsl.results import checks as results
from .base import Paint, covered, indented, lines, moment


@lines.register
def _check(result: results.Check, paint: Paint) -> Iterator[str]:
    yield verdict(result, result.is_timed, paint)
    if isinstance(result, results.StateCheck):
        width = max(map(len, result.parts))
        for name, part in result.parts.items():
            word = paint("holds", "good") if part.holds else verdict(part, result.is_timed, paint)
            yield from indented([f"{name:{width}}  {word}", *indented(_evidence(part))])
    else:
        yield from indented(_evidence(result))
    if isinstance(result, results.CriterionCheck) and result.sharp_holds:
        if isinstance(result, results.StateCheck):
            yield "The paper's conditions fail, but the sharp ones hold (`check sharp`), so the state is still valid."
        else:
            yield "The paper's condition fails, but its sharp form holds, which is all that identification needs."
    if isinstance(result, results.CriterionCheck) and (repair := result.repair):
        changes = (
            f"{verb} {', '.join(names)}" for verb, names in (("add", repair.add), ("drop", repair.drop)) if names
        )
        yield f"To pass, {' and '.join(changes)}:"
        yield from indented([repair.statement])
    if result.is_failed_assertion:
        yield paint(f"assertion failed on line {result.line}", "bad")


def verdict(outcome: results.Outcome, is_timed: bool, paint: Paint) -> str:
    if outcome.holds:
        return paint("holds", "good") + f" {covered(outcome.scope, outcome.complete)}" * is_timed
    if outcome.scope in ("all", outcome.fails_at):
        where = f"{'first ' * (outcome.scope == 'all' and outcome.fails_at != 1)}at horizon {outcome.fails_at}"
    else:
        where = f"at horizon {outcome.scope}, and already at {outcome.fails_at}"
    return paint("fails", "bad") + f" {where}" * is_timed


def _evidence(outcome: results.Outcome) -> Iterator[str]:
    if outcome.reason:
        yield outcome.reason
    yield from open_path(outcome.witness, outcome.given)
    if outcome.witness and outcome.witness_horizon != outcome.fails_at:
        yield f"(shown at horizon {outcome.witness_horizon}: at {outcome.fails_at} it is too long to write)"


def open_path(witness: tuple[str, ...] | None, given: tuple[str, ...] | None) -> Iterator[str]:
    if witness:
        yield f"open path: {' '.join(witness)}" + (f"  given {', '.join(given)}" if given else "")


@lines.register
def _paths(result: results.Paths, paint: Paint) -> Iterator[str]:
    count = len(result.paths)
    found = f"the {count} shortest open paths" if result.more else f"{count or 'no'} open path{'s' * (count != 1)}"
    yield found + moment(result.horizon, result.t)
    yield from indented(" ".join(path) for path in result.paths)
    if result.more:
        yield f"There are more: add `limit {5 * count}`."
