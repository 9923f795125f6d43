"""Formulas as text."""

from collections.abc import Iterator

from ...dsl.results import formulas as results
from .base import Paint, covered, indented, lines, moment


@lines.register
def _covariance(result: results.Covariance, paint: Paint) -> Iterator[str]:
    yield result.formula
    yield paint(f"by the trek rule{moment(result.horizon, result.t)}", "quiet")


@lines.register
def _identification(result: results.Identification, paint: Paint) -> Iterator[str]:
    if not result.identified:
        yield paint("not shown by this criterion", "bad") + ", which does not rule out another state or method"
        yield from indented(
            [result.reason or "", *([f"open path: {' '.join(result.witness)}"] if result.witness else [])]
        )
        return
    rung = "Theorem 1" if result.by == "theorem" else "the sharp conditions"
    yield f"{paint('identified', 'good')} by {rung}, {covered(result.scope, result.complete)}"
    yield "value of a policy g that reads the state:"
    yield from indented(f"V(g) = {result.formula}".splitlines())
    if result.joint_formula:
        yield "joint law of the states, actions and rewards under g:"
        yield from indented(result.joint_formula.splitlines())
    else:
        yield "The joint law over all steps is not shown by this criterion: the state forgets earlier rewards."
    yield paint(
        "Variables before step 1 are left out. The logs must show each action that g takes in a state.", "quiet"
    )
