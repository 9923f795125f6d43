"""The sympy nodes that formulas are made of. A variable at a step is a plain `Indexed`."""

from collections.abc import Iterable
from typing import Any, ClassVar, Final

import sympy
from sympy.core.cache import cacheit
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.pretty.stringpict import prettyForm

from ..model.terms import quoted
from ..model.tex import math_name, math_text

T: Final = sympy.Symbol("T")
t: Final = sympy.Symbol("t")
k: Final = sympy.Symbol("k")


class _PrettyOnOneLine:
    def _pretty(self, printer: Any) -> prettyForm:
        return prettyForm(str(self))


class Variable(_PrettyOnOneLine, sympy.Symbol):  # type: ignore[misc]
    """A user's name. It is never the horizon `T` or a step, even if it is spelt like one."""

    @property
    def spelling(self) -> tuple[str, int]:
        """The name in the model, and how many primes follow it."""
        return self.name, 0

    def _eval_subs(self, old: Any, new: Any) -> Any:
        return new if _is_named(self, old) else None

    def _sympystr(self, printer: Any) -> str:
        name, primes = self.spelling
        return (f'"{name}"' if name in ("t", "T", "k") else quoted(name)) + "'" * primes

    def _latex(self, printer: Any) -> str:
        name, primes = self.spelling
        return (math_text(name) if name in ("t", "T", "k") else math_name(name)) + "'" * primes


class Primed(Variable):
    """`X'` ranges over the values of `X`, where the name `X` is taken."""

    @property
    def spelling(self) -> tuple[str, int]:
        name, _, primes = self.name.rpartition("'")
        return name, int(primes)


class Running(Variable):
    """A variable of a running process, which has steps before step 1 too."""


class PrimedRunning(Primed, Running):
    pass


class Natural(Variable):
    """An action's natural value. In a law of the logs, it is the logged action."""

    def _sympystr(self, printer: Any) -> str:
        return f"natural({super()._sympystr(printer)})"

    def _latex(self, printer: Any) -> str:
        return f"{super()._latex(printer)}^{{-}}"


class Label(_PrettyOnOneLine, sympy.Symbol):  # type: ignore[misc]
    """A category, such as `'high'`."""

    def _eval_Eq(self, other: Any) -> Any:  # noqa: N802
        return sympy.S(self == other) if isinstance(other, Label | sympy.Number) else None

    def _sympystr(self, printer: Any) -> str:
        return f"'{self.name}'"

    def _latex(self, printer: Any) -> str:
        return math_text(f"'{self.name}'")


class Letter(sympy.Symbol):  # type: ignore[misc]
    """The name of a function that a recursion defines, such as `V`."""


def param(name: str) -> sympy.Symbol:
    """A plain symbol. One that is spelt like a step or the horizon has quotes in its name."""
    return sympy.Symbol(f'"{name}"' if _is_index(name) else quoted(name))


def params_in(formula: sympy.Basic) -> set[sympy.Symbol]:
    return {each for each in formula.atoms(sympy.Symbol) if type(each) is sympy.Symbol and not _is_index(each.name)}


def _is_index(name: str) -> bool:
    return name.rstrip("'") in ("t", "T", "k")


def members_of(formula: sympy.Expr) -> list[sympy.Expr]:
    """The variables that an expression reads, each at its step."""
    indexed = sorted(formula.atoms(sympy.Indexed), key=str)
    return [*indexed, *sorted(formula.xreplace(dict.fromkeys(indexed, sympy.Dummy())).atoms(Variable), key=str)]


def plain(value: sympy.Expr) -> float | str:
    return float(value) if value.is_number else str(getattr(value, "name", value))


@cacheit  # type: ignore[untyped-decorator]
def at(name: str, step: Any = None, primes: int = 0, has_past: bool = False, is_natural: bool = False) -> sympy.Expr:
    plain, primed = (Running, PrimedRunning) if has_past else (Variable, Primed)
    variable = Natural(name) if is_natural else primed(f"{name}'{primes}") if primes else plain(name)
    return variable if step is None else sympy.IndexedBase(variable)[step]


def between(
    name: str, first: sympy.Expr, last: sympy.Expr, primes: int = 0, has_past: bool = False, is_natural: bool = False
) -> sympy.Expr:
    start = at(name, first, primes, has_past, is_natural)
    return start if first == last else Steps(start.base, first, last)


class Node(_PrettyOnOneLine, sympy.Expr):  # type: ignore[misc]
    is_commutative = True
    is_number = False


class Steps(Node):
    """`Steps(L, 1, t)` is `L[1..t]`."""

    def _sympystr(self, printer: Any) -> str:
        return "{}[{}..{}]".format(*(printer._print(part) for part in self.args))

    def _latex(self, printer: Any) -> str:
        return "{{{}}}_{{{}:{}}}".format(*(printer._print(part) for part in self.args))


class Setting(Node):
    """The `X = 1` in `P(Y | X = 1)`, which substitution leaves so that the law still says what it is of."""

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        return set().union(*(part.free_symbols for part in (*self.args[0].args[1:], self.args[1])))

    def _eval_subs(self, old: Any, new: Any) -> Any:
        member, value = self.args
        if isinstance(member, sympy.Indexed):
            member = member.base[member.indices[0]._subs(old, new)]
        return Setting(member, value._subs(old, new))

    def _sympystr(self, printer: Any) -> str:
        return " = ".join(map(printer._print, self.args))

    _latex = _sympystr


def variables(members: Iterable[sympy.Expr], expand: bool = False) -> sympy.Tuple:
    """A list of variables, less those before a fresh start, which do not exist."""
    kept = []
    for member in members:
        if isinstance(member, Steps):
            base, first, last = member.args
            first = sympy.S.One if _is_before_start(base, first) else first
            if (span := last - first).is_Integer and (expand or span < 2):
                kept += variables(base[first + n] for n in range(span + 1))
            else:
                kept.append(Steps(base, first, last))
        elif not (isinstance(member, sympy.Indexed) and _is_before_start(*member.args)):
            kept.append(member)
    return sympy.Tuple(*kept, sympify=False)


def _is_before_start(base: sympy.IndexedBase, step: sympy.Expr) -> bool:
    return bool(step.is_Integer and step < 1 and not base.has(Running))


def earliest_step(formula: sympy.Expr) -> int:
    """No variable in the formula has an earlier step."""
    steps = [step for member in formula.atoms(sympy.Indexed, Steps) for step in member.args[1:]]
    starts = [first for loop in formula.atoms(sympy.Sum, sympy.Product) for _, first, _ in loop.limits]
    return sum(min([0, *(int(step.as_coeff_Add()[0]) for step in group)]) for group in (steps, starts))


def substituted(members: Iterable[sympy.Expr], old: Any, new: Any) -> list[sympy.Expr]:
    """A variable that is given a value becomes a `Setting`."""
    return [Setting(member, new) if _is_named(member, old) else member._subs(old, new) for member in members]


class Conditional(Node):
    """The law of some variables given others."""

    letter: ClassVar[str]
    tex_letter: ClassVar[str]

    def __new__(cls, outcomes: Iterable[sympy.Expr], given: Iterable[sympy.Expr] = ()) -> Any:
        outcomes = variables(outcomes)
        return super().__new__(cls, outcomes, variables(given)) if outcomes else sympy.S.One

    @property
    def outcomes(self) -> sympy.Tuple:
        return self.args[0]

    @property
    def given(self) -> sympy.Tuple:
        return self.args[1]

    def doit(self, **hints: Any) -> Any:
        return self.func(*(variables(side, expand=True) for side in self.args))

    def _eval_subs(self, old: Any, new: Any) -> Any:
        return self.func(*(substituted(side, old, new) for side in self.args))

    @cacheit  # type: ignore[untyped-decorator]
    def sort_key(self, order: Any = None) -> Any:
        """Latest first, as in the paper: after the reward, and before a product over steps."""
        members = (member.args[0] if isinstance(member, Setting) else member for member in self.outcomes)
        steps = [member.indices[0] for member in members if isinstance(member, sympy.Indexed)]
        latest = max(((not step.is_Integer, int(step.as_coeff_Add()[0])) for step in steps), default=(False, 0))
        rank = (
            int(not latest[0]),
            -latest[1],
            self.letter == "P" and bool(steps),
            -len(self.given),
            str(self.args[0][0]),
        )
        # sympy orders classes by name, and "Law" lies between "Indexed" and "Product".
        return (5, 0, "Law"), (len(rank), rank), sympy.S.One.sort_key(), sympy.S.One

    def _sympystr(self, printer: Any) -> str:
        return f"{self.letter}({' | '.join(listed(printer, side) for side in self.args if side)})"

    def _latex(self, printer: Any) -> str:
        return self.tex_letter + "(" + r" \mid ".join(listed(printer, side) for side in self.args if side) + ")"


class Probability(Conditional):
    """A probability or density in the logs."""

    letter = tex_letter = "P"


class Policy(Conditional):
    """The chance that the policy takes these actions in this state."""

    letter = tex_letter = "g"


class PartialPolicy(Policy):
    """Where it says nothing, an action has its logged law given the state and the actions listed before it."""


class Marginal(Node):
    """`Marginal(body, variables)` sums, or integrates, over all values of the variables."""

    precedence = PRECEDENCE["Mul"] + 1

    def __new__(cls, body: sympy.Expr, over: Iterable[sympy.Expr]) -> Any:
        over = variables(over)
        return super().__new__(cls, body, over) if over and body != 0 else body

    @property
    def body(self) -> sympy.Expr:
        return self.args[0]

    @property
    def over(self) -> sympy.Tuple:
        return self.args[1]

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        symbols = self.body.free_symbols | self.over.free_symbols
        free = {symbol for symbol in symbols if not self._binds(symbol)}
        return free | {symbol.base.label for symbol in free if isinstance(symbol, sympy.Indexed)}

    def _binds(self, symbol: sympy.Basic) -> bool:
        """A step that is not plainly outside the steps summed counts as one of them."""
        name = symbol.base.label if isinstance(symbol, sympy.Indexed) else symbol
        for member in self.over:
            if isinstance(member, Variable):
                if member == name:
                    return True
            elif member.args[0].label == name:
                first = member.args[1]
                last = member.args[-1]
                step = symbol.args[-1] if symbol.args else None
                if step is None or not ((first - step).is_positive or (step - last).is_positive):
                    return True
        return False

    def doit(self, **hints: Any) -> Any:
        return Marginal(self.body.doit(**hints), variables(self.over, expand=True))

    def _eval_derivative(self, symbol: sympy.Symbol) -> Any:
        return Marginal(self.body.diff(symbol), self.over)

    def _eval_subs(self, old: Any, new: Any) -> Any:
        label, *step = (old.base.label, *old.indices) if isinstance(old, sympy.Indexed) else (old,)
        meant = (name for name in self.over.atoms(Variable) if _is_named(name, label))
        return self if any(self._binds(sympy.Indexed(name, *step) if step else name) for name in meant) else None

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 6, 0, cls.__name__

    def _sympystr(self, printer: Any) -> str:
        return f"Marginal({printer._print(self.body)}, [{listed(printer, self.over)}])"

    def _latex(self, printer: Any) -> str:
        body = printer._print(self.body)
        return rf"\sum_{{{listed(printer, self.over)}}} " + (rf"\left({body}\right)" if self.body.is_Add else body)

    def _pretty(self, printer: Any) -> prettyForm:
        sign = prettyForm("Σ" if printer._use_unicode else "Sum")
        sign = prettyForm(*sign.below(", ".join(map(str, self.over))))
        body = printer._print(self.body)
        return prettyForm(*sign.right(" ", prettyForm(*body.parens()) if self.body.is_Add else body), prettyForm.ADD)


class Expectation(Node):
    """A mean over the logged episodes."""

    def __new__(cls, body: sympy.Expr) -> Any:
        return body if body.is_number else super().__new__(cls, body)

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        return {symbol for symbol in self.args[0].free_symbols if not symbol.has(Variable)}

    def _eval_subs(self, old: Any, new: Any) -> Any:
        return self if old.has(Variable) else None

    def _eval_derivative(self, symbol: sympy.Symbol) -> Any:
        return Expectation(self.args[0].diff(symbol))

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 6, 0, cls.__name__

    def _sympystr(self, printer: Any) -> str:
        return f"E[{printer._print(self.args[0])}]"

    def _latex(self, printer: Any) -> str:
        return rf"\mathbb{{E}}\left[{printer._print(self.args[0])}\right]"


class AnyReward(Node):
    """An arbitrary function of these variables, for a model that declares no reward."""

    def __new__(cls, *members: sympy.Expr) -> Any:
        return super().__new__(cls, *variables(members))

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 4, 0, cls.__name__

    def _sympystr(self, printer: Any) -> str:
        return f"r({listed(printer, self.args)})"

    _latex = _sympystr


class If(Node):
    """`If(condition, a, b)`. Unlike `Piecewise`, sympy leaves it where it was written."""

    def __new__(cls, condition: Any, then: sympy.Expr = sympy.S.One, otherwise: sympy.Expr = sympy.S.Zero) -> Any:
        if condition in (sympy.true, sympy.false):
            return then if condition else otherwise
        return super().__new__(cls, condition, then, otherwise)

    @property
    def is_indicator(self) -> bool:
        return bool(self.args[1:] == (1, 0))

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 4, 1, cls.__name__

    def _sympystr(self, printer: Any) -> str:
        return f"({printer._print(self.args[0])})" if self.is_indicator else f"if({listed(printer, self.args)})"

    def _latex(self, printer: Any) -> str:
        if self.is_indicator:
            return rf"\mathbf{{1}}\left[{printer._print(self.args[0])}\right]"
        return rf"\operatorname{{if}}\left({listed(printer, self.args)}\right)"


def listed(printer: Any, members: Iterable[sympy.Basic]) -> str:
    return ", ".join(printer._print(member) for member in members)


def _is_named(member: sympy.Expr, old: sympy.Basic) -> bool:
    """Whether `old` is this variable, or a plain sympy symbol that is spelt like it."""
    if isinstance(member, sympy.Indexed) and isinstance(old, sympy.Indexed):
        return bool(member.indices == old.indices) and _is_named(member.base.label, old.base.label)
    return isinstance(member, Variable) and isinstance(old, sympy.Symbol) and str(member) == str(old)
