"""Results of `identify`, `verify` and `covariance`."""

from dataclasses import field
from typing import TYPE_CHECKING, Any

from .base import PYTHON_ONLY, Record, Result, Scope

if TYPE_CHECKING:
    import sympy

    from ...engine.identification.deciding.policies import PolicyQuery
    from ...engine.identification.interventions import Intervention


class Covariance(Result):
    formula: str
    latex: str
    horizon: int | None
    t: int | None
    expr: "sympy.Expr" = field(metadata=PYTHON_ONLY, repr=False)


class Hedge(Record):
    """Hidden causes link all of `outer`, and all of `inner`, which lies within it and bears on the outcomes."""

    outer: tuple[str, ...]
    inner: tuple[str, ...]
    treated: tuple[str, ...]
    """What is set within `outer`."""
    outcomes: tuple[str, ...]
    """The vertices whose joint law is not identified."""
    horizon: int | None


class DerivationStep(Record):
    steps: str | None
    """The decisions that it is for, such as `t = 1..T-1`."""
    formula: str
    """An equality. One that starts with `=` goes on from the last."""
    latex: str
    reason: str
    separation: str | None
    along: str | None
    """The paths that the separation speaks of, unless it is all of them."""
    left: "sympy.Expr | None" = field(metadata=PYTHON_ONLY, repr=False)
    right: "sympy.Expr" = field(metadata=PYTHON_ONLY, repr=False)


class Identification(Result):
    identified: bool
    by: str
    scope: Scope
    complete: bool = True
    """False if the formula covers fewer horizons or steps than were asked about."""
    t: int | None = None
    """The step that the answer is for, if the question has a `t` and the answer does not."""
    searched: int | None = None
    """If it is not complete, the horizon up to which there is no hedge."""
    form: str | None = None
    formula: str | None = None
    latex: str | None = None
    positivity: tuple[str, ...] = ()
    spare: tuple[str, ...] = ()
    """Variables that the formula mentions, whose values do not change it."""
    state: str | None = None
    """The statement that defines the state which the formula goes through, unless the query named it."""
    joint: bool = False
    joint_formula: str | None = None
    joint_latex: str | None = None
    bounds_formula: str | None = None
    """With a hedge and a transient `state`, the recursion for the lower bound."""
    bounds_latex: str | None = None
    efficient: bool | None = None
    """For an influence function, whether it is proved efficient."""
    derivation: tuple[DerivationStep, ...] = ()
    derivation_latex: str | None = None
    hedge: Hedge | None = None
    reason: str | None = None
    """Why the state is not enough by itself."""
    witness: tuple[str, ...] | None = None
    given: tuple[str, ...] | None = None
    effect: str | None = None
    """The probability asked about, if the query is not about a policy."""
    is_timed: bool = field(default=True, metadata=PYTHON_ONLY, repr=False)
    expr: "sympy.Expr | None" = field(default=None, metadata=PYTHON_ONLY, repr=False)
    joint_expr: "sympy.Expr | None" = field(default=None, metadata=PYTHON_ONLY, repr=False)
    subject: "PolicyQuery | Intervention | None" = field(default=None, metadata=PYTHON_ONLY, repr=False, compare=False)

    @property
    def params(self) -> "dict[sympy.Symbol, sympy.Expr]":
        """The value of each of the model's params, for `subs`."""
        from ...engine.identification.formulas.arithmetic import param_values

        return param_values(self.subject.template.model.params) if self.subject else {}

    @property
    def tree(self) -> Any:
        """The formula as plain data, with the params' values."""
        return self._as_tree(self.expr)

    @property
    def joint_tree(self) -> Any:
        return self._as_tree(self.joint_expr)

    def _as_tree(self, formula: "sympy.Expr | None") -> Any:
        from ...engine.identification.formulas.trees import as_tree

        return None if formula is None else as_tree(formula.xreplace(self.params))

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"tree": self.tree, "joint_tree": self.joint_tree}


class Verification(Result):
    error: float
    """The largest gap between formula and truth."""
    naive: bool
    """Whether `error` is that of the naive formula, since the state fails or nothing is identified."""
    identified: bool
    by: str
    identified_error: float | None
    """The largest gap for the formula that `identify` gives."""
    models: int
    horizons: tuple[int, ...]
    form: str
    effect: str | None = None


class Counterexample(Result):
    found: bool
    scripts: tuple[str, ...] = ()
    """Each is a whole model with a policy `g`: one for a state that fails, and two for a hedge."""
    truth: float | None = None
    naive: float | None = None
    """What the g-formula through the state gives in place of `truth`."""
    values: tuple[float, float] | None = None
    """For a hedge, that of `g` in each model."""
    reason: str | None = None
    """Why there is none."""
    path: str | None = None
