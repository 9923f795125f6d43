"""A derivation as text and as LaTeX."""

from collections.abc import Sequence

from ...engine.identification.formulas.derivations import Line
from ...engine.identification.formulas.printing import as_latex, as_text
from ...engine.model.model import Model
from ...engine.model.tex import math_text
from ..results import formulas as results


def derivation_steps(lines: Sequence[Line], model: Model) -> tuple[results.DerivationStep, ...]:
    return tuple(
        results.DerivationStep(
            steps=_steps(line),
            formula=f"{as_text(line.left)} = {as_text(line.right)}" if line.left else f"= {as_text(line.right)}",
            latex=" = ".join(_latex_sides(line, model)).strip(),
            reason=line.reason,
            separation=as_text(line.separation) if line.separation else None,
            along=line.along if line.separation else None,
            left=line.left,
            right=line.right,
        )
        for line in lines
    )


def derivation_latex(lines: Sequence[Line], model: Model) -> str:
    """An `aligned` environment, with each reason under its equality."""
    rows = []
    for line in lines:
        left, right = _latex_sides(line, model)
        why = math_text(line.reason)
        if line.left and (steps := _steps(line)):
            why = math_text("for ") + steps.replace("..", r", \ldots, ") + math_text("; ") + why
        if line.separation:
            why += f"{math_text('; checked ')}{as_latex(line.separation, model)}"
            why += math_text(f" along {line.along}") if line.along else ""
        rows += [f"{left} &= {right}".strip(), rf"&\qquad {why}"]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _latex_sides(line: Line, model: Model) -> tuple[str, str]:
    return as_latex(line.left, model) if line.left else "", as_latex(line.right, model)


def _steps(line: Line) -> str | None:
    if line.steps is None:
        return None
    first, last = (as_text(step).replace(" ", "") for step in line.steps)
    return f"t = {first}" if first == last else f"t = {first}..{last}"
