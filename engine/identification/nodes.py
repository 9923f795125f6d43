"""The sympy nodes that formulas are made of. A variable at a step is a plain `Indexed`."""

from collections.abc import Iterable
from typing import Any, ClassVar, Final

import sympy
from sympy.printing.precedence import PRECEDENCE

from ..model.terms import quoted

T: Final = sympy.Symbol("T", integer=True, positive=True)
t: Final = sympy.Symbol("t", integer=True)
k: Final = sympy.Symbol("k", integer=True)

_TEX_ESCAPES: Final = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def tex_text(text: str) -> str:
    return rf"\text{{{text.translate(_TEX_ESCAPES)}}}"


class Variable(sympy.Symbol):  # type: ignore[misc]
    """A user's name. It is never the horizon `T` or a step, even if it is spelt like one."""

    def _sympystr(self, printer: Any) -> str:
        return f'"{self.name}"' if self.name in ("t", "T", "k") else quoted(self.name)

    def _latex(self, printer: Any) -> str:
        is_letter = len(self.name) == 1 and self.name.isascii() and self.name.isalpha()
        return str(self.name) if is_letter and self.name not in "tTk" else tex_text(self.name)


class Label(sympy.Symbol):  # type: ignore[misc]
    """A category, such as `'high'`."""

    def _sympystr(self, printer: Any) -> str:
        return f"'{self.name}'"

    def _latex(self, printer: Any) -> str:
        return tex_text(f"'{self.name}'")


def at(name: str, step: Any = None) -> sympy.Expr:
    return Variable(name) if step is None else sympy.IndexedBase(Variable(name))[step]


class Node(sympy.Expr):  # type: ignore[misc]
    is_commutative = True
    is_number = False


class Steps(Node):
    """`Steps(L, 1, t)` is `L[1..t]`."""

    def _sympystr(self, printer: Any) -> str:
        return "{}[{}..{}]".format(*(printer._print(part) for part in self.args))

    def _latex(self, printer: Any) -> str:
        return "{{{}}}_{{{}:{}}}".format(*(printer._print(part) for part in self.args))


def variables(members: Iterable[sympy.Expr], expand: bool = False) -> sympy.Tuple:
    """A list of variables, less those before step 1, which do not exist."""
    kept = []
    for member in members:
        if isinstance(member, Steps):
            base, first, last = member.args
            first = max(first, 1) if first.is_Integer else first
            if (last - first).is_Integer and (expand or last - first < 1):
                kept += variables(base[first + n] for n in range(last - first + 1))
            else:
                kept.append(Steps(base, sympy.sympify(first, strict=True), last))
        elif not (isinstance(member, sympy.Indexed) and member.indices[0].is_Integer and member.indices[0] < 1):
            kept.append(member)
    return sympy.Tuple(*kept)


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

    def sort_key(self, order: Any = None) -> Any:
        """Latest first, as in the paper: after the reward, and before a product over steps."""
        steps = [member.indices[0] for member in self.outcomes if isinstance(member, sympy.Indexed)]
        latest = max(((bool(step.free_symbols), int(step.as_coeff_Add()[0])) for step in steps), default=(False, 0))
        rank = int(not latest[0]), -latest[1], self.letter == "P" and bool(steps), -len(self.given), str(self)
        # sympy orders classes by name, and "Law" lies between "Indexed" and "Product".
        return (5, 0, "Law"), (len(rank), rank), sympy.S.One.sort_key(), sympy.S.One

    def _sympystr(self, printer: Any) -> str:
        return f"{self.letter}({' | '.join(_listed(printer, side) for side in self.args if side)})"

    def _latex(self, printer: Any) -> str:
        return self.tex_letter + "(" + r" \mid ".join(_listed(printer, side) for side in self.args if side) + ")"


class Probability(Conditional):
    """A probability or density in the logs."""

    letter, tex_letter = "P", r"\mathbb{P}"


class Policy(Conditional):
    """The chance that the policy takes these actions in this state."""

    letter = tex_letter = "g"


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
        # A name that is summed at some steps counts as bound at all of them.
        bound = self.over.atoms(Variable)
        return {symbol for symbol in self.body.free_symbols | self.over.free_symbols if not symbol.has(*bound)}

    def doit(self, **hints: Any) -> Any:
        return Marginal(self.body.doit(**hints), variables(self.over, expand=True))

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 6, 0, cls.__name__

    def _sympystr(self, printer: Any) -> str:
        return f"Marginal({printer._print(self.body)}, [{_listed(printer, self.over)}])"

    def _latex(self, printer: Any) -> str:
        body = printer._print(self.body)
        return rf"\sum_{{{_listed(printer, self.over)}}} " + (rf"\left({body}\right)" if self.body.is_Add else body)


class AnyReward(Node):
    """An arbitrary function of these variables, for a model that declares no reward."""

    def __new__(cls, *members: sympy.Expr) -> Any:
        return super().__new__(cls, *variables(members))

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 4, 0, cls.__name__

    def _sympystr(self, printer: Any) -> str:
        return f"r({_listed(printer, self.args)})"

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
        return f"({printer._print(self.args[0])})" if self.is_indicator else f"if({_listed(printer, self.args)})"

    def _latex(self, printer: Any) -> str:
        if self.is_indicator:
            return rf"\mathbf{{1}}\left[{printer._print(self.args[0])}\right]"
        return rf"\operatorname{{if}}\left({_listed(printer, self.args)}\right)"


def _listed(printer: Any, members: Iterable[sympy.Basic]) -> str:
    return ", ".join(printer._print(member) for member in members)
