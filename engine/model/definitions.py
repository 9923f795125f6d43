"""What a graph knows of its defined variables."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from ..errors import Error
from ..walks.graph import reachable
from .expressions import Expression, Number, Operation, Time, terms_in
from .mechanisms import with_params
from .model import Edge, Model
from .summaries import Definition
from .terms import Term, quoted


def definitions_in(model: Model) -> dict[str, list[Definition]]:
    """The rules of each variable that has definitions, and no mechanism beside them. Params have their values."""
    drawn = {rule.target.name for rule in model.mechanisms if not isinstance(rule, Definition)}
    found: dict[str, list[Definition]] = {}
    for rule in model.mechanisms:
        if isinstance(rule, Definition) and rule.target.name not in drawn:
            found.setdefault(rule.target.name, []).append(
                replace(rule, expression=with_params(rule.expression, model.params))
            )
    return found


def defined_throughout(model: Model) -> set[str]:
    """The variables that are defined at every step where they exist."""
    definitions = definitions_in(model)
    names = {name for name, rules in definitions.items() if any(not rule.step for rule in rules)}
    if numbered := definitions.keys() - names:
        targets = {rule.target for name in numbered for rule in definitions[name]}
        ends = (end for edge in model.edges for end in (edge.source, edge.target))
        names |= numbered - {end.name for end in ends if end not in targets}
    return names


def refuse_other_causes(model: Model) -> None:
    """A defined variable is a function of what it reads, so nothing else moves it."""
    if not (names := defined_throughout(model)):
        return
    for action in (action for action in model.actions if action.name in names):
        fix = f"write how it was chosen with `~`, or as a `policy`, in place of `define {quoted(action.name)}`"
        raise Error(f"`{quoted(action.name)}` is defined, so it cannot be an action", action.place, fix)
    implied = {_ends(edge) for edge in model.edges if edge.is_implied}
    for edge in (edge for edge in model.edges if edge.pairings and _ends(edge) not in implied):
        for end in (edge.target,) if edge.arrow == "->" else (edge.source, edge.target):
            if end.name in names:
                message = f"`{quoted(end.name)}` is defined, so its only causes are what it reads"
                raise Error(message, edge.place, f"`remove {edge}`, or join the edge to one of those")


def is_function_of(term: Term, given: Collection[Term], definitions: Mapping[str, list[Definition]]) -> bool:
    """Whether the definitions make a term a function of the given ones, all seen from one ordinary step."""
    oldest = min((offset for each in given for offset in each.offsets()), default=0)

    def rule_for(own: Term) -> Definition | None:
        is_in_reach = not own.index or (own.moves and own.offsets()[0] >= oldest)
        return next((rule for rule in definitions.get(own.name, ()) if is_in_reach and not rule.step), None)

    def causes(own: Term) -> list[Term]:
        read = terms_in(rule.expression) if (rule := rule_for(own)) else []
        return [cause for each in read if (cause := each.shifted(max(own.offsets(), default=0))) not in given]

    return all(map(rule_for, reachable([term], causes)))


def last_odd_step(expression: Expression) -> int | None:
    """After this step a rule no longer depends on `t`. None if it always does."""
    steps = list(odd_steps(expression))
    return None if None in steps else max(filter(None, steps), default=0)


def odd_steps(expression: Expression) -> Iterator[int | None]:
    """Those that `t` is compared with, and None wherever it is read in any other way."""
    match expression:
        case Operation("<" | "<=" | ">" | ">=" | "==" | "!=", (Time(), Number(step))):
            yield int(step)
        case Operation(_, operands):
            for operand in operands:
                yield from odd_steps(operand)
        case Time():
            yield None


def _ends(edge: Edge) -> tuple[object, ...]:
    return edge.source.name, edge.arrow, edge.target.name, edge.pairings
