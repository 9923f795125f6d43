"""Formulas as plain data, for tools that have no sympy."""

from collections.abc import Iterable
from typing import Any, Final

import sympy

from . import nodes
from .influence import Where
from .recursions import Future, Recursion

Tree = dict[str, Any]

_OPERATORS: Final = {
    sympy.Add: "+",
    sympy.Mul: "*",
    sympy.Pow: "^",
    nodes.AnyReward: "reward",
}


def as_tree(formula: sympy.Basic) -> Any:
    """A number, `true`, a string for `T` or the index of a sum or product, or an object with a `type`."""
    match formula:
        case sympy.Number():
            return int(formula) if formula.is_Integer else float(formula)
        case nodes.Variable():
            return {"type": "variable", "name": formula.spelling[0], "primes": formula.spelling[1]}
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
