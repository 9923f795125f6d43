"""Formulas as plain data, for tools that have no sympy, and back."""

from collections.abc import Iterable
from typing import Any, Final

import sympy

from ...errors import Error
from .. import nodes
from .arithmetic import number, power
from .influence import Where
from .recursions import Future, Recursion

Tree = dict[str, Any]

_OPERATORS: Final = {
    sympy.Add: "+",
    sympy.Mul: "*",
    sympy.Pow: "^",
    nodes.AnyReward: "reward",
}
_FUNCTIONS: Final = (
    {name: kind for kind, name in _OPERATORS.items()}
    | {kind.rel_op: kind for kind in (sympy.Eq, sympy.Ne, sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge)}
    | {
        kind.__name__.lower(): kind
        for kind in (
            nodes.If,
            nodes.Setting,
            sympy.And,
            sympy.Or,
            sympy.Not,
            sympy.Min,
            sympy.Max,
            sympy.Abs,
            sympy.exp,
            sympy.log,
            sympy.floor,
            sympy.re,
        )
    }
    | {"^": power}
)
_MARKS: Final = {"running": nodes.Running, "natural": nodes.Natural}
_LAWS: Final = {kind.__name__.lower(): kind for kind in (nodes.Probability, nodes.Policy, nodes.PartialPolicy)}


def as_tree(formula: sympy.Basic) -> Any:
    """A number, `true`, a string for `T` or the index of a sum or product, or an object with a `type`."""
    match formula:
        case sympy.Number():
            return int(formula) if formula.is_Integer else float(formula)
        case nodes.Variable():
            tree: Tree = {"type": "variable", "name": formula.spelling[0], "primes": formula.spelling[1]}
            return tree | {key: True for key, kind in _MARKS.items() if isinstance(formula, kind)}
        case nodes.Label():
            return {"type": "category", "text": formula.name}
        case sympy.Symbol():
            return formula.name
        case sympy.Indexed():
            return as_tree(formula.base.label) | {"step": as_tree(formula.indices[0])}
        case nodes.Steps():
            return as_tree(formula.args[0].label) | _node("range", ("first", "last"), formula.args[1:])
        case sympy.Tuple():
            return list(map(as_tree, formula))
        case nodes.Conditional():
            return _node(type(formula).__name__.lower(), ("outcomes", "given"), formula.args)
        case nodes.Marginal():
            return _node("marginal", ("body", "over"), formula.args)
        case nodes.Expectation():
            return _node("expectation", ("body",), formula.args)
        case sympy.Sum() | sympy.Product():
            tree = as_tree(formula.function)
            for limits in formula.limits:
                tree = _node(type(formula).__name__.lower(), ("index", "first", "last"), limits) | {"body": tree}
            return tree
        case sympy.Piecewise():
            return {"type": "cases", "cases": [_node("case", ("body", "when"), case.args) for case in formula.args]}
        case Future():
            return _node("future", ("name", "step", "of"), formula.args)
        case Recursion():
            return {"type": "recursion", "start": as_tree(formula.start), "rules": _rules(formula.rules)}
        case Where():
            body, backward, forward = formula.args
            return {"type": "where", "body": as_tree(body), "backward": _rules(backward), "forward": _rules(forward)}
        case sympy.NumberSymbol():
            return float(formula)
        case sympy.logic.boolalg.BooleanAtom():
            return bool(formula)
    operator = _OPERATORS.get(type(formula)) or getattr(formula, "rel_op", type(formula).__name__.lower())
    return {"type": "operation", "operator": operator, "operands": list(map(as_tree, formula.args))}


def _node(kind: str, keys: tuple[str, ...], parts: tuple[sympy.Basic, ...]) -> Tree:
    return {"type": kind} | dict(zip(keys, map(as_tree, parts), strict=True))


def _rules(rules: Iterable[sympy.Tuple]) -> list[Tree]:
    return [_node("rule", ("first", "last", "future", "body"), rule.args) for rule in rules]


def from_tree(tree: Any) -> sympy.Expr:
    try:
        return _read(tree)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as fault:
        raise Error(f"this is not the tree of a formula: {fault!r}", help="pass a result's `tree`") from None


def _read(tree: Any) -> Any:
    def parts(*keys: str, of: Tree = tree) -> list[Any]:
        return [_read(of[key]) for key in keys]

    def rules(key: str) -> list[sympy.Tuple]:
        return [sympy.Tuple(*parts("first", "last", "future", "body", of=rule)) for rule in tree[key]]

    match tree:
        case bool():
            return sympy.true if tree else sympy.false
        case int() | float():
            return number(tree)
        case str():
            return sympy.Symbol(tree)
        case list():
            return list(map(_read, tree))
        case {"type": "variable", "name": str(name), "primes": int(primes)}:
            return nodes.at(
                name, _read(tree["step"]) if "step" in tree else None, primes, "running" in tree, "natural" in tree
            )
        case {"type": "range", "name": str(name), "primes": int(primes)}:
            first, last = parts("first", "last")
            return nodes.between(name, first, last, primes, "running" in tree, "natural" in tree)
        case {"type": "category", "text": str(text)}:
            return nodes.Label(text)
        case {"type": "marginal"}:
            return nodes.Marginal(*parts("body", "over"))
        case {"type": "expectation"}:
            return nodes.Expectation(*parts("body"))
        case {"type": "sum" | "product" as kind}:
            return (sympy.Sum if kind == "sum" else sympy.Product)(*parts("body"), parts("index", "first", "last"))
        case {"type": "cases", "cases": cases}:
            return sympy.Piecewise(*(parts("body", "when", of=case) for case in cases))
        case {"type": "future", "name": str(name)}:
            return Future(nodes.Letter(name), *parts("step", "of"))
        case {"type": "recursion"}:
            return Recursion(*parts("start"), *rules("rules"))
        case {"type": "where"}:
            return Where(*parts("body"), sympy.Tuple(*rules("backward")), sympy.Tuple(*rules("forward")))
        case {"type": "operation", "operator": operator, "operands": list(operands)}:
            return _FUNCTIONS[operator](*_read(operands))
    return _LAWS[tree["type"]](*parts("outcomes", "given"))
