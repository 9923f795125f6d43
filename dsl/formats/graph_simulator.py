"""The YAML format of `graph-simulator`, the simulator of Andersen and Zhao."""

import re
from collections.abc import Collection
from math import isfinite
from pathlib import Path
from typing import Any, Final

import yaml

from ...engine.errors import Error, closest
from ...engine.model.expressions import Expression, Number, Operation, Time
from ...engine.model.model import Mechanism
from ...engine.model.terms import Term
from ..declaring.mechanisms import define_mechanisms
from ..syntax.terms import MAX_STEP
from ..text.source import Source, Span
from ..workspace import Workspace

_START_UP: Final = 6
_MAX_NODES: Final = 1_000_000
"""An alias is read each time that it is used, so a small file can stand for a huge model."""
_KERNELS: Final = ("uniform", "linear", "poisson", "binomial", "mixed", "constant")
_KERNEL_KEYS: Final = (
    *("type", "sample_domain", "noise", "terms", "probs", "lower_bound", "upper_bound"),
    *("limit", "dim", "kernels", "mixed_probs", "value"),
)
_AS_PRINTED: Final = re.compile(r"^( *)- (\w+) :( \S.*\n\1   \w+ :)", re.M)
"""The paper prints a term's first key one column left of the rest. Moving a space mends that and shifts no place."""
_INDICATORS: Final = {
    "greater_than_value": ">",
    "greater_or_equal_than_value": ">=",
    "equal_to": "==",
    "greater_than_variable": ">",
}


def load(path: Path, workspace: Workspace) -> None:
    source = Source.read(path)
    try:
        rules = _Reader(source).mechanisms(yaml.compose(_AS_PRINTED.sub(r"\1-  \2:\3", source.text), yaml.SafeLoader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = Span(source, mark.index, mark.index + 1) if mark else None
        fix = "keys that belong together must start in the same column, and brackets must match"
        raise Error(f"this is not valid YAML: {getattr(error, 'problem', error)}", place, fix) from None
    except RecursionError:
        raise Error(f"{path} is nested too deeply, or holds itself") from None
    define_mechanisms(workspace, rules)


class _Fields:
    """A YAML mapping. A key whose value is null counts as absent."""

    def __init__(self, reader: "_Reader", node: Any, known: Collection[str] | None) -> None:
        self.reader = reader
        self.node = node
        self.keys: dict[str, Any] = {}
        self._values: dict[str, Any] = {}
        if not isinstance(node, yaml.MappingNode):
            raise reader.error("expected `key: value` pairs here", node)
        for key, value in node.value:
            name = reader.word(key, known)
            if name in self.keys:
                raise reader.error(f"`{name}` is given twice", key)
            self.keys[name] = key
            if not value.tag.endswith(":null"):
                self._values[name] = value

    def get(self, key: str) -> Any:
        return self._values.get(key)

    def __getitem__(self, key: str) -> Any:
        if key not in self._values:
            raise self.reader.error(f"`{key}` is missing here", self.keys.get(key, self.node))
        return self._values[key]

    def number(self, key: str, default: int | None = None) -> int | float:
        return default if default is not None and key not in self._values else self.reader.number(self[key])


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.names = list[str]()
        self.nodes = 0

    def mechanisms(self, document: Any) -> list[Mechanism]:
        if document is None:
            raise Error(f"{self.source.name} is empty")
        variables = _Fields(self, document, None)
        self.names = list(variables.keys)
        rules = []
        for name, key in variables.keys.items():
            # The paper's example has the lags of `dependencies` beside it, not under it. They only order a step.
            kernel, domain = self._kernel(_Fields(self, variables[name], None)["kernel"])
            expression = Operation("if", (Operation("<=", (Time(), Number(_START_UP))), domain, kernel))
            rules.append(Mechanism(self._variable(name, 0, key), expression))
        return rules

    def error(self, message: str, node: Any, fix: str | None = None) -> Error:
        return Error(message, self._place(node), fix)

    def word(self, node: Any, known: Collection[str] | None) -> str:
        self.nodes += 1
        if self.nodes > _MAX_NODES:
            raise self.error(f"a model may have at most {_MAX_NODES:,} entries", node)
        if not isinstance(node, yaml.ScalarNode) or not node.value.strip() or not node.value.strip().isprintable():
            raise self.error("expected a name or a number here", node)
        word: str = node.value.strip()
        if known is None or word in known:
            return word
        if known is not self.names and word.lower() in known:
            return word.lower()
        guess = closest(word, known)
        fix = f"did you mean `{guess}`?" if guess else f"it can be {', '.join(known)}"
        raise self.error(f"`{word}` is not known here", node, fix)

    def number(self, node: Any) -> int | float:
        try:
            if isfinite(value := float(self.word(node, None))):
                return int(value) if value.is_integer() else value
        except ValueError:
            pass
        raise self.error("expected a number here", node)

    def _kernel(self, node: Any) -> tuple[Expression, Expression]:
        """Its value, and a uniform draw from its domain."""
        fields = _Fields(self, node, _KERNEL_KEYS)
        place = self._place(node)

        def call(function: str, *operands: Expression | int | float) -> Operation:
            return Operation(function, tuple(Number(o) if isinstance(o, int | float) else o for o in operands), place)

        def mix(weights: str, options: list[Expression]) -> Operation:
            shares = list(map(self.number, self._list(fields[weights])))
            if len(shares) != len(options) or not shares:
                raise self.error(f"`{weights}` needs one weight for each of {len(options)} options", fields[weights])
            return call("mix", *(call(":", *pair) for pair in zip(shares, options, strict=True)))

        kind = self.word(fields["type"], _KERNELS)
        terms = list(map(self._term, self._list(fields.get("terms"))))
        value: Expression = _joined("+", terms, 0)
        domain: Expression
        if kind == "constant":
            value = domain = Number(fields.number("value"))
        elif kind == "binomial":
            value = call("binomial", fields.number("dim"), call("logistic", value))
            domain = call("choice", call("..", 0, fields.number("dim")))
        elif kind == "poisson":
            value = call("poisson", call("exp", value))
            top = 10.0
            if fields.get("limit"):
                limit = _Fields(self, fields["limit"], ("value", "variables", "variable"))
                if limit.number("value", 0) > 0:  # The simulator takes any other value for no limit.
                    top = limit.number("value")
                    value = call("min", value, call("+", top, call("-", _joined("*", self._factors(limit), 1))))
            domain = call("choice", call("..", 0, int(top)))
        else:
            values: list[Expression] = [Number(self.number(item)) for item in self._list(fields["sample_domain"])]
            if not values:
                raise self.error("the domain is empty", fields["sample_domain"])
            domain = call("choice", *values)
            if kind == "uniform":
                value = mix("probs", values) if fields.get("probs") else domain
            elif kind == "mixed":
                value = mix("mixed_probs", [self._kernel(part)[0] for part in self._list(fields["kernels"])])
            for function, bound in (("max", "lower_bound"), ("min", "upper_bound")) if kind == "linear" else ():
                value = call(function, value, fields.number(bound)) if fields.get(bound) else value
        if not 0 <= (noise := fields.number("noise", 0)) <= 1:
            raise self.error("`noise` is a probability from 0 to 1", fields["noise"])
        return call("mix", call(":", noise, domain), call(":", 1 - noise, value)) if noise else value, domain

    def _term(self, node: Any) -> Expression:
        fields = _Fields(self, node, ("intercept", "value", "variables", "variable", "indicators"))
        product = _joined("*", [Number(fields.number("value", 0)), *self._factors(fields)], 1)
        amount = _joined("+", [Number(fields.number("intercept", 0)), product], 0)
        return _joined("*", [*map(self._indicator, self._list(fields.get("indicators"))), amount], 1)

    def _indicator(self, node: Any) -> Expression:
        fields = _Fields(self, node, ("type", "variable", "threshold"))
        kind = self.word(fields["type"], _INDICATORS)
        threshold = fields["threshold"]
        right = self._one(threshold) if kind == "greater_than_variable" else Number(self.number(threshold))
        return Operation(_INDICATORS[kind], (self._one(fields["variable"]), right), self._place(node))

    def _factors(self, fields: _Fields) -> list[Expression]:
        return [term for key in ("variables", "variable") if fields.get(key) for term in self._lagged(fields[key])]

    def _one(self, node: Any) -> Term:
        terms = self._lagged(node)
        if len(terms) != 1:
            raise self.error("expected one variable here", node, "write `{lag: name}`")
        return terms[0]

    def _lagged(self, node: Any) -> list[Term]:
        fields = _Fields(self, node, None)
        terms = []
        for text, key in fields.keys.items():
            lag = self.number(key)
            if not isinstance(lag, int) or not 0 <= lag <= MAX_STEP:
                raise self.error(f"a lag is a whole number from 0 to {MAX_STEP:,}", key)
            if not fields.get(text):
                raise self.error(f"lag {lag} names no variable", key, "name one, or delete this line")
            terms += [self._variable(self.word(item, self.names), lag, item) for item in self._list(fields[text])]
        return terms

    def _variable(self, name: str, lag: int, node: Any) -> Term:
        return Term(name, Term.at(name, "t", -lag).index, self._place(node), exact=True)

    def _list(self, node: Any) -> list[Any]:
        return [] if node is None else node.value if isinstance(node, yaml.SequenceNode) else [node]

    def _place(self, node: Any) -> Span:
        start, end = node.start_mark.index, node.end_mark.index
        line_end = self.source.text.find("\n", start, end)
        return Span(self.source, start, end if line_end < 0 else line_end)


def _joined(operator: str, operands: list[Expression], neutral: int) -> Expression:
    operands = [operand for operand in operands if operand != Number(neutral)]
    return Operation(operator, tuple(operands)) if operands[1:] else operands[0] if operands else Number(neutral)
