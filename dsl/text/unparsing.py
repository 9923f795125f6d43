"""Statements back to text. A statement that Python made or changed is checked by parsing that text."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Final, TypeVar

from ...engine.errors import Error
from ...engine.logs.options import Hint
from ...engine.model.expressions import Expression, substitute
from ...engine.model.model import Mechanism
from ...engine.model.terms import Index, Term
from ..syntax import (
    Statement,
    checks,
    declarations,
    discovery,
    exchange,
    formulas,
    graphs,
    help,
    learning,
    logs,
    mechanisms,
    reports,
    search,
    simulation,
    studies,
    sweeps,
    testing,
)
from ..syntax.base import PYTHON
from .parser import lalr, parse_source
from .source import Source
from .spelling import expression_text, in_quotes
from .syntax_errors import keywords

Kind = TypeVar("Kind", bound=Statement)

# `{field}` is a field's value, and what stands in `[...]` is left out if its field is unset.
# The fields that a form does not name follow it as options: `depth 2`, `over time`.
_FORMS: Final[dict[type[Statement], str]] = {
    declarations.Remove: "remove {edges}",
    declarations.Variables: "variable {terms}",
    declarations.Actions: "action {names}",
    declarations.Latents: "latent {names}",
    declarations.Reward: "reward {expression}",
    declarations.Discount: "discount {factor}",
    declarations.Horizon: "horizon {steps}",
    declarations.DefineState: "state {state}",
    declarations.Include: "include {path}",
    declarations.Reset: "reset",
    mechanisms.Param: "param {name} = {value}",
    mechanisms.DefineMechanism: "{mechanism}",
    mechanisms.Define: "define {target} = {expression}",
    mechanisms.DefinePolicy: "policy {name}: {rules}",
    mechanisms.Stationary: "stationary",
    mechanisms.DeclareStart: "start {start}",
    checks.CheckState: "{asserted} [{sharp}] [{criterion}] {state}",
    checks.CheckSeparation: "{asserted} {left} _||_ {right} [| {given}]",
    checks.Paths: "paths {left} {kind} {right} [| {given}]",
    search.FindState: "find [{aim}] [{goal}] state",
    search.FindSets: "find [{aim}] separator {left} _||_ {right}",
    search.FindInstruments: "find instrument {exposure} -> {outcomes}",
    search.FindIndependencies: "find independencies",
    search.FindThreats: "find threats {state}",
    search.Why: "why {member} [in {goal} {state}]",
    formulas.Identify: "identify {subject}",
    formulas.Verify: "verify {subject}",
    formulas.ShowCounterexample: "show counterexample {subject}",
    formulas.Covariance: "covariance {left}, {right}",
    graphs.ShowGraph: "show graph",
    graphs.ShowSwig: "show swig {state}",
    graphs.ShowProjection: "show projection",
    graphs.ShowState: "show state {state}",
    graphs.ShowLatex: "show latex",
    exchange.Import: "import {path} [{renamings}]",
    exchange.Label: "label {name} {tex}",
    exchange.Export: "export {path}",
    exchange.Draw: "draw {path} [state {state}] [{is_projection}]",
    simulation.Simulate: "simulate {episodes} episodes [under {policy}]",
    simulation.Value: "value {policy}",
    simulation.Compare: "compare {policies}",
    simulation.Save: "save {path}",
    reports.Report: "report {path}",
    simulation.Place: "place {vertex} at {position}",
    discovery.CompareStates: "compare states {states}",
    discovery.Group: "group {name} = {members}",
    discovery.Discovered: "discovered [{edges}]",
    testing.StateTest: "test {state}",
    testing.GraphTest: "test graph",
    logs.ClearEndings: "{ending_kind} none",
    learning.Estimate: "estimate {policies}",
    learning.EstimateEffect: "estimate {effect}",
    learning.Learn: "learn {name}",
    learning.Sensitivity: "sensitivity {policy}",
    learning.Allow: "allow {condition}",
    learning.DeclareScale: "{scale} {names}",
    learning.LearnedFrom: "learned {policy} from {fingerprint}",
    studies.DeclareMissing: "missing {names} {why}",
    studies.ShowBalance: "show balance {policies}",
    learning.ShowPolicy: "show policy {policy}",
}
_KEYWORDS: Final = {
    "baseline": "vs",
    "forbidden": "without",
    "form": "as",
    "from_": "from",
    "is_projection": "projection",
    "method": "by",
    "path": "to",
    "required": "with",
    "start": "from",
    "state": "using",
}
"""Where an option's keyword is not the name of its field."""
_WORDS: Final[dict[str, dict[Any, str]]] = {
    "aim": {"minimal": ""},
    "asserted": {None: "check", True: "assert", False: "assert not"},
    "condition": {None: "any"},
    "goal": {"valid": ""},
    "kind": {None: "~*~"} | {kind: arrow for arrow, kind in checks.WALKS.items()},
}
_IN_QUOTES: Final = frozenset({"path", "fingerprint", "tex", "origin", "format", "encoding", "decimal", "sheet"})
_FIELD: Final = re.compile(r"\{(\w+)\}")
_ADDING_VARIABLES: Final = (declarations.Edges, declarations.Variables, mechanisms.DefineMechanism, mechanisms.Define)


def up_to_date(statement: Kind) -> Kind:
    """The statement with a text that says it, and with the language's defaults for the fields that are None."""
    origin = statement.span.source
    if statement.span is not PYTHON and parse_source(Source(statement.span.text)).statements == (statement,):
        return statement
    text = _Writer(keeps_quotes=isinstance(statement, _ADDING_VARIABLES)).statement(statement)
    match parse_source(Source(text, PYTHON.file, origin.path)).statements:
        case (parsed,) if isinstance(parsed, type(statement)):
            return parsed
    raise Error(
        f"these fields do not make one statement of their kind: `{text}`", help="`help` gives each statement's options"
    )


def _parts(record: Any) -> Iterator[tuple[str, Any]]:
    """A statement's fields, with those of its `options` in their place."""
    for field in fields(record):
        if field.name == "options":
            yield from _parts(record.options)
        elif field.name != "span":
            yield field.name, getattr(record, field.name)


@cache
def _reserved() -> frozenset[str]:
    """No name is reserved, but in some places these would be read as keywords."""
    phrases = keywords(lalr(), (terminal.name for terminal in lalr().terminals))
    return frozenset(phrase.split()[0] + ending for phrase in phrases for ending in ("", "s"))


class _Quoted(Term):
    def __str__(self) -> str:
        return self._spelt(in_quotes(self.name, '"'))


@dataclass(frozen=True)
class _Writer:
    keeps_quotes: bool
    """Where a name may be new, quotes tell it from a twin that differs only in case."""

    def statement(self, statement: Statement) -> str:
        values = dict(_parts(statement))
        match statement:
            case declarations.Edges(_, (first, *rest), arrows):
                links = (f" {arrow} {self.value(group)}" for arrow, group in zip(arrows, rest, strict=True))
                return self.value(first) + "".join(links)
            case declarations.Horizon(_, None):
                return "horizon any"
            case logs.DeclareEnding(_, ending):
                return f"{ending.kind} {self.value(ending.condition) or 'at end'}"
            case discovery.Discover():
                barred = (f" without {self.statement(edges)}" for edges in values.pop("without") or ())
                return self.filled("discover", values) + "".join(barred)
            case sweeps.Sweep(_, axes, body):
                grid = " and ".join(f"{self.value(axis.param)} = {self.value(axis.values)}" for axis in axes)
                return f"sweep {grid}: {' then '.join(up_to_date(each).span.text for each in body)}"
            case help.Help(_, words):
                return " ".join(["help", *(word.name for word in words)])
            case logs.Load(_, path, options):
                carried = [f"carry {self.value(term)}" for term in options.carry]
                settings = [self.option(name, values[name]) for name in values.keys() - {"path", "hints", "carry"}]
                listed = filter(None, [self.value(options.hints), *carried, *sorted(settings)])
                return f"load {self.field('path', path)} {', '.join(listed)}".rstrip()
            case search.FindSets() if values.pop("adjusting"):
                return self.filled("find [{aim}] [{direct}] adjustment {left} -> {right}", values)
            case exchange.Draw(threats=search.FindThreats()):
                threats = self.statement(values.pop("threats")).removeprefix("find ")
                return self.filled("draw {path} {threats}", values | {"threats": threats})
            case exchange.Draw(start=int()):
                return self.filled("draw {path} swig {state} from {start}", values)
        return self.filled(_FORMS[type(statement)], values)

    def filled(self, form: str, values: dict[str, Any]) -> str:
        pieces = []
        for piece in re.findall(r"\[.*?\]|\S+", form):
            texts = {name: self.field(name, values.pop(name)) for name in _FIELD.findall(piece)}
            if any(texts.values()) or not piece.startswith("["):
                pieces.append(piece.strip("[]").format_map(texts))
        return " ".join(filter(None, [*pieces, *(self.option(name, value) for name, value in values.items())]))

    def option(self, name: str, value: Any) -> str:
        text = self.field(name, value)
        return text if value is True or not text else f"{_keyword(name)} {text}"

    def field(self, name: str, value: Any) -> str:
        if name in _WORDS and value in _WORDS[name]:
            return _WORDS[name][value]
        if isinstance(value, bool):
            return _keyword(name) if value else ""
        if name in _IN_QUOTES and value is not None:
            return in_quotes(value, '"')
        if name == "reading" and value is not None:
            return f"<{self.value(value)}>"
        if name == "renamings" and value:
            return ", ".join(f"{self.value(term)} = {_Quoted(label)}" for label, term in value)
        return self.value(value)

    def value(self, value: Any) -> str:
        match value:
            case None:
                return ""
            case math.inf:
                return "any"
            case Statement():
                return self.statement(value)
            case declarations.StateUse(name, members):
                return self.value(name) + ("" if members is None else f" = <{self.value(members)}>")
            case checks.Under(subject, start):
                return self.filled("{subject}", {"subject": subject, "start": start})
            case formulas.PolicyUse(name):
                return f"policy {self.value(name)}"
            case formulas.Effect():
                return str(formulas.Effect(*(tuple(map(self.leaf, side)) for _, side in _parts(value))))
            case Mechanism(target, expression):
                return f"{self.value(target)} ~ {self.value(expression)}"
            case Hint(holds, column):
                role = f"{self.value(holds)} =" if isinstance(holds, Term) else holds
                return f"{role} {self.value(Term(column.name))}"
            case Index(first, last):
                return f"{first}..{last}"
            case tuple():
                return ", ".join(map(self.value, value))
            case Term():
                return str(self.leaf(value))
        return expression_text(substitute(value, self.leaf)) if isinstance(value, Expression) else str(value)

    def leaf(self, leaf: Any) -> Any:
        if isinstance(leaf, Term) and ((leaf.exact and self.keeps_quotes) or leaf.name.lower() in _reserved()):
            return _Quoted(leaf.name, leaf.index, is_natural=leaf.is_natural)
        return leaf


def _keyword(field: str) -> str:
    return _KEYWORDS.get(field, field.replace("_", " "))
