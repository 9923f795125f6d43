"""Formulas as text."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Final

from ...dsl.results import formulas as results
from .base import Paint, counted, covered, indented, lines, moment

_RUNGS: Final = {
    "theorem": "Theorem 1",
    "sharp": "the sharp conditions",
    "natural": "`check natural`",
    "larger state": "a larger state",
    "state": "a valid state",
    "history": "Robins' g-formula on the whole history",
    "adjustment": "the back-door criterion",
    "logs": "the logs themselves",
    "id": "the ID algorithm",
}
_ROUNDING: Final = 1e-9


@lines.register
def _covariance(result: results.Covariance, paint: Paint) -> Iterator[str]:
    yield result.formula
    yield paint(f"by the trek rule{moment(result.horizon, result.t)}", "quiet")


@lines.register
def _identification(result: results.Identification, paint: Paint) -> Iterator[str]:
    if result.hedge:
        yield paint("not identifiable", "bad") + moment(result.hedge.horizon, result.t)
        yield from _hedge(result.hedge, result.effect)
        if result.bounds_formula:
            yield f"Confounding is transient with {result.state}, so at a strength Γ, with R discounted:"
            yield from indented(result.bounds_formula.splitlines())
            yield "The upper bound swaps min and max. `estimate g confounding 2` computes both for a policy g."
        return
    yield f"{paint('identified', 'good')} by {_RUNGS[result.by]}{_coverage(result)}"
    if result.reason:
        yield f"the state is not enough by itself: {result.reason}"
    if result.state:
        yield f"through {result.state}"
    yield from _formulas(result)
    if result.spare:
        yield f"Any value of {', '.join(result.spare)} gives the same result."
    if len(result.positivity) == 1:
        yield paint(f"positivity: {result.positivity[0]}", "quiet")
    elif result.positivity:
        yield from (paint(line, "quiet") for line in ("positivity:", *indented(result.positivity)))
    if result.derivation:
        yield from _derivation(result.derivation, paint)
    if not result.complete and (result.searched or result.t is not None):
        fix = "Write numbered steps" if result.t is not None else "Declare a `horizon`"
        searched = f"There is no hedge up to horizon {result.searched}. " if result.searched else ""
        yield paint(f"{searched}{fix} for the formula at another.", "quiet")


def _coverage(result: results.Identification) -> str:
    if not result.is_timed:
        return ""
    if result.t is not None:
        return f", with t = {result.t} at horizon {result.scope}; not proved for other steps"
    if result.searched:
        return f", for horizons up to {result.scope}; not proved for every horizon"
    return f", {covered(result.scope, result.complete)}"


def _formulas(result: results.Identification) -> Iterator[str]:
    assert result.formula
    if result.effect:
        yield f"{result.effect} ="
        yield from indented(result.formula.splitlines())
    elif result.form == "recursion":
        yield f"joint law of the states, actions and {'rewards' if result.joint else 'last reward'} under g:"
        yield from indented(result.formula.splitlines())
    elif result.form == "influence":
        yield f"{'efficient ' if result.efficient else ''}influence function of V(g), which is V_{{0}}():"
        yield from indented(result.formula.splitlines())
    else:
        yield from f"V(g) = {result.formula}".splitlines()
    if result.joint_formula:
        yield "joint law of the states, actions and rewards under g:"
        yield from indented(result.joint_formula.splitlines())


def _derivation(steps: Sequence[results.DerivationStep], paint: Paint) -> Iterator[str]:
    has_means = any("G_{" in step.formula for step in steps)
    yield "derivation" + (
        ", with G_{t} the rewards from decision t on, and E_{s} the mean if g takes over at step s:"
        if has_means
        else ":"
    )
    for decisions, group in groupby(steps, key=lambda step: step.steps):
        rows = []
        for step in group:
            why = f"by {step.reason}" + (f"; checked {step.separation}" if step.separation else "")
            rows += [
                *step.formula.splitlines(),
                paint(f"    {why}" + (f" along {step.along}" if step.along else ""), "quiet"),
            ]
        yield from indented([f"for {decisions}:", *indented(rows)] if decisions else rows)


def _hedge(hedge: results.Hedge, effect: str | None) -> Iterator[str]:
    outer, inner, treated, outcomes = map(", ".join, (hedge.outer, hedge.inner, hedge.treated, hedge.outcomes))
    yield f"hedge: {{{inner}}} within {{{outer}}}"
    yield from indented(
        [
            f"Hidden causes link each set. Only the larger holds what is set, {treated}, and all of it leads into "
            "the smaller, which bears on the outcome.",
            f"So two models can give the same logs, and differ in {effect}."
            if effect
            else f"So two models can give the same logs, and differ in the law of {outcomes} under some policy "
            "that reads the same variables.",
        ]
    )


@lines.register
def _verification(result: results.Verification, paint: Paint) -> Iterator[str]:
    horizons = ", ".join(map(str, result.horizons))
    where = f" at horizon{'s' * (len(result.horizons) > 1)} {horizons}" if horizons else ""
    drawn = f"{counted(result.models, 'random model')}{where}"
    if result.naive:
        naive = "conditioning in place of setting" if result.effect else "the naive formula for this state"
        is_off = result.error > _ROUNDING
        verdict = paint(f"is off by up to {result.error:.3g}", "bad") if is_off else "matched the truth, without proof,"
        yield f"{naive} {verdict} on {drawn}"
    if result.identified_error is None:
        yield "no formula is right on all models: `identify` shows the hedge"
        return
    is_right = result.identified_error <= _ROUNDING
    is_influence = result.form == "influence"
    claim = "has mean 0 and gives the true value's derivative" if is_influence else "matches the truth"
    verdict = paint(claim, "good") if is_right else paint("is wrong", "bad")
    gap = "to 1e-9" if is_right else f"by up to {result.identified_error:.3g}"
    subject = "influence function" if is_influence else "formula"
    yield f"the {subject} by {_RUNGS[result.by]} {verdict} {gap} on {'them' if result.naive else drawn}"


@lines.register
def _counterexample(result: results.Counterexample, paint: Paint) -> Iterator[str]:
    if not result.found:
        yield f"{paint('no counterexample', 'good')}: {result.reason}"
    elif result.values:
        yield paint(
            "two models with the same logs, in which g is worth {:.4g} and {:.4g}".format(*result.values), "bad"
        )
    else:
        yield paint(f"in this model g is worth {result.truth:.4g}, and the state gives {result.naive:.4g}", "bad")
    if result.path:
        yield f"wrote {result.path}"
    for script in () if result.path else result.scripts:
        yield from indented(["", *script.splitlines()])
