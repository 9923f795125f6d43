"""The base of the syntax tree's nodes and of results."""

from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen:
    """Each subclass is a frozen dataclass. They share these methods, since making them for each slows the start."""

    _is_kw_only = False

    if TYPE_CHECKING:
        __dataclass_fields__: ClassVar[dict[str, Any]]
        __match_args__: ClassVar[tuple[str, ...]]
        _fields: ClassVar[tuple[Field[Any], ...]]

    def __init_subclass__(cls) -> None:
        cls._fields = fields(dataclass(kw_only=cls._is_kw_only, init=False, eq=False, repr=False)(cls))

    def __init__(self, *first: Any, **named: Any) -> None:
        values = dict(zip(self.__match_args__, first, strict=False), **named)
        if len(values) < len(first) + len(named):
            raise TypeError(f"{type(self).__qualname__} got too many values")
        for f in self._fields:
            object.__setattr__(self, f.name, values.pop(f.name) if f.name in values else self._default(f))
        if values:
            raise TypeError(f"{type(self).__qualname__} has no field {', '.join(values)}")

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(f"cannot delete field {name!r}")

    def __repr__(self) -> str:
        shown = (f"{f.name}={getattr(self, f.name)!r}" for f in self._fields if f.repr)
        return f"{type(self).__qualname__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._compared() == other._compared()

    def __hash__(self) -> int:
        return hash(self._compared())

    def _compared(self) -> tuple[Any, ...]:
        return tuple(getattr(self, f.name) for f in self._fields if f.compare)

    def _default(self, f: Field[Any]) -> Any:
        if f.default_factory is not MISSING:
            return f.default_factory()
        if f.default is MISSING:
            raise TypeError(f"{type(self).__qualname__} needs {f.name}")
        return f.default
