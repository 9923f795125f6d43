"""Mechanisms and policies, and the edges that they imply."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Final

from ..errors import Error
from .expressions import (
    Expression,
    Function,
    NamedValue,
    Number,
    Operation,
    Table,
    Time,
    negated,
    substitute,
    terms_in,
)
from .model import Edge, Mechanism, State
from .pairing import Pairing, pairing
from .terms import Index, Step, Term, quoted


@dataclass(frozen=True)
class Policy:
    """Rules for some actions. What they do not set is left to the model's own behaviour."""

    name: str
    rules: tuple[Mechanism, ...]
    provenance: str | None = None
    """For a learned policy, a digest of its training episodes, which must never judge it."""

    @property
    def has_tables(self) -> bool:
        return any(isinstance(rule.expression, Table) for rule in self.rules)

    @property
    def has_functions(self) -> bool:
        return any(isinstance(rule.expression, Function) for rule in self.rules)

    @property
    def natural_terms(self) -> list[Term]:
        """The natural values that it reads."""
        return list(dict.fromkeys(term for rule in self.rules for term in terms_in(rule.expression) if term.is_natural))


NULL: Final = Policy("null", ())


def mechanism(target: Term, expression: Expression) -> Mechanism:
    """`target ~ expression`, moved in time so that `t` is the target's own step."""
    if target.index is None:
        for term in terms_in(expression):
            if term.moves:
                raise Error(f"`{target}` has no step, so `t` means nothing here", term.place, "name a step, or `T`")
    shift = -target.offsets()[0] if target.moves else 0
    return Mechanism(target.shifted(shift), shifted(expression, shift))


def shifted(expression: Expression, by: int) -> Expression:
    """With `t + by` in place of `t`."""

    def moved(leaf: Expression) -> Expression:
        if isinstance(leaf, Time):
            return Operation("+", (leaf, Number(by) if by > 0 else negated(Number(-by))))
        return leaf.shifted(by) if isinstance(leaf, Term) else leaf

    return substitute(expression, moved) if by else expression


def with_params(expression: Expression, params: Mapping[str, Expression]) -> Expression:
    def value(leaf: Expression) -> Expression:
        return params.get(leaf.name, leaf) if isinstance(leaf, Term) and leaf.index is None else leaf

    return substitute(expression, value) if params else expression


def named_params(params: Mapping[str, Expression]) -> dict[str, Expression]:
    return {name: NamedValue("*", (Number(1), value), name=name) for name, value in params.items()}


def rule_at(rules: Sequence[Mechanism], name: str, step: int, horizon: int) -> Mechanism | None:
    """The rule for a variable at a step: its last override there, or else its general one."""
    own = [rule for rule in rules if rule.target.name == name]
    overrides = [rule for rule in own if rule.step and rule.step.at(0, horizon) == step]
    return next(reversed(overrides or [rule for rule in own if not rule.step]), None)


def reads(rule: Mechanism, params: Mapping[str, Expression], is_running: bool = False) -> list[Term]:
    """The variables that a rule reads. In an override `t` is its step, and a fresh start has none before step 1."""
    terms = []
    for term in dict.fromkeys(terms_in(with_params(rule.expression, params))):
        if rule.step and term.moves:
            step = Step(rule.step.anchor, rule.step.offset + term.offsets()[0])
            term = replace(term, index=Index(step, step))
        if is_running or term.index is None or term.index.first.anchor or term.index.first.offset >= 1:
            terms.append(term)
    return terms


def state_read_by(
    policy: Policy, params: Mapping[str, Expression], actions: Collection[str] = (), is_running: bool = False
) -> State:
    """The least state that holds all that a policy reads, but for these `actions` where they are chosen together.

    The policy itself remembers natural values, but those from before step 1 are actions that the state must hold.
    """
    by_step: dict[Step | None, dict[str, Mechanism]] = {None: {}}
    for rule in policy.rules:
        by_step.setdefault(rule.step, {})[rule.target.name] = rule

    def is_held(term: Term) -> bool:
        may_be_early = term.index is not None and term.index.first.anchor != "T" and term.index.first.offset < 1
        return not term.is_natural or (is_running and may_be_early)

    def members(step: Step | None) -> tuple[Term, ...]:
        read = {name: reads(rule, params, is_running) for name, rule in (by_step[None] | by_step[step]).items()}
        now = {Term.at(name, *at) for name in actions for at in (step, Step("t", 0)) if at} | set(map(Term, actions))
        fellows = {name: [term.name for term in terms if term in now] for name, terms in read.items()}
        try:
            TopologicalSorter(fellows).prepare()
        except CycleError as cycle:
            raise closes_a_cycle(policy, cycle.args[1]) from None
        held = (term.whole for terms in read.values() for term in terms if is_held(term))
        return tuple(dict.fromkeys(term for term in held if term not in now))

    return State(policy.name, members(None), {step: members(step) for step in by_step if step}, waits=False)


def closes_a_cycle(policy: Policy, names: Sequence[str]) -> Error:
    return Error(
        f"the policy `{quoted(policy.name)}` closes a cycle within one decision: {' -> '.join(map(quoted, names))}",
        help="let each action read only what comes before it, such as an earlier step",
    )


def implied_edges(rules: Sequence[Mechanism], params: Mapping[str, Expression]) -> Iterator[Edge]:
    """The edges of one variable's mechanisms. The general one has no say at a step that is overridden."""
    overridden: list[Pairing] = [pairing(None, rule.target.index) for rule in rules if rule.step]
    for rule in rules:
        yield Edge.mention(rule.target)._replace(is_implied=True)
        for term in reads(rule, params):
            edge = Edge.between(term, "->", rule.target, term.place)
            pairings = edge.pairings
            for cut in () if rule.step else overridden:
                pairings = tuple(rest for piece in pairings for rest in piece.minus(cut))
            yield edge._replace(pairings=pairings, is_implied=True)
