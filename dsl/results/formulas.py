"""Results of `identify` and `covariance`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .base import PYTHON_ONLY, Result, Scope

if TYPE_CHECKING:
    import sympy


@dataclass(frozen=True, kw_only=True)
class Covariance(Result):
    formula: str
    latex: str
    horizon: int | None
    t: int | None
    expr: "sympy.Expr" = field(metadata=PYTHON_ONLY, repr=False)


@dataclass(frozen=True, kw_only=True)
class Identification(Result):
    identified: bool | None
    """None is "not shown", which is not "no"."""
    by: str | None = None
    scope: Scope
    complete: bool
    formula: str | None = None
    latex: str | None = None
    joint: bool = False
    joint_formula: str | None = None
    joint_latex: str | None = None
    reason: str | None = None
    witness: tuple[str, ...] | None = None
    expr: "sympy.Expr | None" = field(default=None, metadata=PYTHON_ONLY, repr=False)
    joint_expr: "sympy.Expr | None" = field(default=None, metadata=PYTHON_ONLY, repr=False)
