"""Makes a method of a statement, whose fields become the parameters, and whose help becomes the docstring."""

from collections.abc import Mapping
from dataclasses import fields
from inspect import Parameter, Signature, cleandoc
from os import PathLike, fspath
from types import UnionType
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar, Union, get_args, get_origin, get_type_hints

from ...engine.model.expressions import Operation
from ...engine.model.mechanisms import Policy
from ...engine.model.model import State
from ...engine.model.terms import Index, Term
from ..syntax import Statement
from ..syntax.base import PYTHON
from ..syntax.checks import Under
from ..syntax.declarations import StateUse
from ..syntax.formulas import Effect, PolicyUse
from ..syntax.search import FindThreats
from ..syntax.terms import Terms
from .quantities import expression_of, step_of, term_of, terms_of

if TYPE_CHECKING:
    from .building import Model

Answer = TypeVar("Answer", covariant=True)


class Call(Protocol[Answer]):
    def __call__(self, *arguments: object, **options: object) -> Answer: ...


class Method(Generic[Answer]):
    """The `required` fields come first, the others are keywords, and `fixed` sets some for good."""

    def __init__(self, kind: type[Statement], *required: str, **fixed: object) -> None:
        self.kind = kind
        self._required = required
        self._fixed = fixed

    def __get__(self, model: "Model", _: type) -> Call[Answer]:
        def call(*arguments: object, **options: object) -> Any:
            return model.perform(self.kind, **signature.bind(*arguments, **options).arguments, **self._fixed)

        optional = (name for name in _hints(self.kind) if name not in (*self._required, *self._fixed))
        signature = Signature(
            [
                *(Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in self._required),
                *(Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in optional),
            ]
        )
        vars(call)["__signature__"] = signature
        call.__doc__ = cleandoc(self.kind.__doc__ or "")
        return call


def statement_of(kind: type[Statement], arguments: Mapping[str, object]) -> Statement:
    """The fields that are not given are None, which leaves them to the language's defaults."""
    hints = _hints(kind)
    values = {name: _converted(arguments.get(name), hint) for name, hint in hints.items()}
    if options := get_type_hints(kind).get("options"):
        values["options"] = options(**{field.name: values.pop(field.name) for field in fields(options)})
    return kind(PYTHON, **values)


def _hints(record: type) -> dict[str, Any]:
    """The type of each field, with those of `options` in their place."""
    hints = get_type_hints(record)
    hints.pop("span", None)
    options = hints.pop("options", None)
    return hints | _hints(options) if options else hints


def _converted(value: object, hint: Any) -> Any:
    allowed = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    if value is None or isinstance(value, Statement | StateUse | Effect):
        return value
    if hint == tuple[StateUse, ...] and isinstance(value, tuple):
        return tuple(_converted(each, StateUse) for each in value)
    if FindThreats in allowed:
        return statement_of(FindThreats, {"state": value})
    if Under in allowed:
        match value:
            case (subject, int(start)):
                return Under(_converted(subject, StateUse), start)
        return Under(_converted(value, StateUse), 1)
    if isinstance(value, Policy) and PolicyUse in allowed:
        return PolicyUse(Term(value.name))
    if isinstance(value, State | Policy):
        return StateUse(Term(value.name)) if StateUse in allowed else _converted(value.name, hint)
    if StateUse in allowed:
        return StateUse(Term.at("S", "t"), terms_of(value))
    if Operation in allowed:
        return term_of(value) if isinstance(value, str) else expression_of(value)
    if Index in allowed and isinstance(value, tuple):
        return Index(*map(step_of, value))
    if Terms in allowed:
        return terms_of(value)
    if Term in allowed:
        return term_of(value)
    return fspath(value) if isinstance(value, PathLike) else value
