"""Models back to script text, which parses to the same model."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Final

from ...engine.errors import Error
from ...engine.model.endings import Ending
from ...engine.model.expressions import FUNCTIONS, Category, Expression, Function, Number, Operation, Table, Time
from ...engine.model.mechanisms import Policy
from ...engine.model.model import Edge, Mechanism, Model, State
from ...engine.model.summaries import Definition
from ...engine.model.terms import Term, quoted

_TIGHTNESS: Final = {"or": 0, "and": 1, "not": 2, "+": 4, "*": 5, "-": 6, "/": 6, "^": 7}
_COMPARISON: Final = 3


def model_lines(model: Model, states: Iterable[State]) -> Iterator[str]:
    yield from _twins(model)
    yield from (f"param {quoted(name)} = {expression_text(value)}" for name, value in model.params.items())
    # In the order of the edges: no `remove` touches what was added after it, and ties between witnesses fall the same.
    rules: dict[str, list[Mechanism]] = {}
    for rule in model.mechanisms:
        rules.setdefault(rule.target.name, []).append(rule)
    seen = set()
    for edge in model.edges:
        if edge.is_implied:
            yield from map(mechanism_text, rules.pop(edge.target.name, ()))
        elif edge.pairings and (lines := _edge_lines(edge)) not in seen:
            seen.add(lines)
            yield from dict.fromkeys(lines)
    spelt = {term for edge in model.edges if edge.pairings or edge.is_implied for term in (edge.source, edge.target)}
    everywhere = {term.name for term in spelt if term.moves or not term.index}
    mentioned = dict.fromkeys(term for edge in model.edges for term in (edge.source, edge.target))
    if alone := [str(term) for term in mentioned if term not in spelt and term.name not in everywhere]:
        yield f"variable {', '.join(alone)}"
    for keyword, names in (("action", model.actions), ("latent", model.latents)):
        if names:
            yield f"{keyword} {', '.join(quoted(term.name) for term in names)}"
    for scale in dict.fromkeys(model.scales.values()):
        if own := [name for name in model.on_scale(scale) if any(term.name == name for term in mentioned)]:
            yield f"{scale} {', '.join(map(quoted, own))}"
    for name, why in model.missing.items():
        if any(term.name == name for term in mentioned):
            yield f"missing {quoted(name)} {why}"
    if model.reward:
        yield f"reward {expression_text(model.reward)}"
    if model.discount != 1:
        yield f"discount {model.discount}"
    if model.horizon:
        yield f"horizon {model.horizon}"
    if model.allowed:
        yield f"allow {expression_text(model.allowed)}"
    if model.stationary:
        yield "stationary"
    if model.start:
        yield f"start {model.start}"
    for name, tex in model.labels.items():
        if name in model.params or any(term.name == name for term in mentioned):
            yield f"label {quoted(name)} {_cell(tex)}"
    for name, members in model.groups.items():
        yield f"group {quoted(name)} = {', '.join(map(expression_text, members))}"
    if found := model.discovery:
        suspects = f" suspects {', '.join(map(str, found.suspects))}" * bool(found.suspects)
        yield f"discovered{suspects}{'' if found.memory_ends else ' endless memory'}"
    for state in states:
        yield from (f"state {definition}" for definition in state_definitions(state))


def _edge_lines(edge: Edge) -> tuple[str, ...]:
    return "discovered " * edge.is_learned + str(edge), *(f"remove {cut}" for cut in edge.removed)


def _twins(model: Model) -> Iterator[str]:
    """Names that differ only in case must be quoted when they are first met."""
    first_uses: dict[str, Term] = {}
    for term in (term for edge in model.edges for term in (edge.source, edge.target)):
        first_uses.setdefault(term.name, term)
    spellings = Counter(map(str.casefold, first_uses))
    for name, term in first_uses.items():
        if spellings[name.casefold()] > 1:
            yield "variable " + in_quotes(name, '"') + (f"[{term.index}]" if term.index else "")


def mechanism_text(rule: Mechanism) -> str:
    if isinstance(rule, Definition):
        return f"define {rule.target} = {expression_text(rule.written)}"
    return f"{rule.target} ~ {expression_text(rule.expression)}"


def ending_text(ending: Ending) -> str:
    text = expression_text(ending.condition) if ending.condition else "at end"
    return f"{ending.kind} ({text})" if text.lower() == "none" else f"{ending.kind} {text}"


def policy_text(policy: Policy) -> str:
    text = f"policy {quoted(policy.name)}: " + ",\n    ".join(map(mechanism_text, policy.rules))
    if policy.provenance is not None:
        text += f'\nlearned {quoted(policy.name)} from "' + policy.provenance.replace('"', '""') + '"'
    return text


def state_definitions(state: State) -> Iterator[str]:
    for step, members in (("t", state.members), *state.overrides.items()):
        yield f"{quoted(state.name)}[{step}] = <{', '.join(map(str, members))}>"


def expression_text(expression: Expression, tightness: int = 0) -> str:
    """The expression, in brackets if it binds less tightly than its context."""
    match expression:
        case Number(value):
            return str(value)
        case Category(text):
            return _cell(text)
        case Time():
            return "t"
        case Term(is_natural=True):
            return f"natural({expression_text(expression.whole)})"
        case Term(name, index):
            return (
                f'"{name}"' if (name == "t" and not index) or (name.lower() == "not" and not index) else str(expression)
            )
        case Function(titles=titles):
            return f"a Python function of {', '.join(titles) or 'nothing'}"
        case Table(_, keys):
            rows = (f"\n    | {', '.join(map(_cell, row[:-1]))}: {_cell(row[-1])}" for row in expression.rows)
            return f"table({', '.join(map(str, keys))}{''.join(rows)})"
        case Operation(operator, operands) if operator in FUNCTIONS:
            return f"{operator}({', '.join(map(expression_text, operands))})"
    own = _TIGHTNESS.get(expression.operator, _COMPARISON)
    text = _operation_text(expression, own)
    return f"({text})" if own < tightness else text


def _cell(value: int | float | str) -> str:
    return in_quotes(value, "'") if isinstance(value, str) else str(value)


def in_quotes(text: str, mark: str) -> str:
    if not text.strip() or any(unicodedata.category(c) in ("Cc", "Cs") for c in text):
        raise Error(f"a script cannot hold the text {text!r}", help="rename it in the logs, and learn again")
    return mark + text.replace(mark, 2 * mark) + mark


def _operation_text(operation: Operation, own: int) -> str:
    operator, (first, *rest) = operation.operator, operation.operands
    if not rest:
        return {"not": "not ", "-": "-", "*": ""}[operator] + expression_text(first, own)
    if operator in ("..", ":"):
        return f"{expression_text(first)}{operator.replace(':', ': ')}{expression_text(rest[0])}"
    text = expression_text(first, own + 1)
    inverse = {"+": "-", "*": "/"}.get(operator)
    for operand in rest:
        sign = operator
        if isinstance(operand, Operation) and operand.operator == inverse:
            sign, operand = operand.operator, operand.operands[0]
        text += f" {sign} {expression_text(operand, own + 1)}"
    return text
