"""What all results share. Each field is a key of `to_dict()`, except those marked `PYTHON_ONLY`."""

from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar, Final, Literal, dataclass_transform

PYTHON_ONLY: Final = {"json": False}

Scope = int | Literal["all"]


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class Record:
    """Each subclass is a frozen dataclass. They share these methods, since making them for each slows the start."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True, init=False, eq=False, repr=False)(cls)

    def __init__(self, **values: Any) -> None:
        own = vars(self)
        for f in fields(self):
            own[f.name] = values.pop(f.name, f.default if f.default_factory is MISSING else f.default_factory())
            if own[f.name] is MISSING:
                raise TypeError(f"{type(self).__qualname__} needs {f.name}")
        if values:
            raise TypeError(f"{type(self).__qualname__} has no field {', '.join(values)}")

    def __repr__(self) -> str:
        shown = (f"{f.name}={getattr(self, f.name)!r}" for f in fields(self) if f.repr)
        return f"{type(self).__qualname__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._compared() == other._compared()

    def __hash__(self) -> int:
        return hash(self._compared())

    def _compared(self) -> tuple[Any, ...]:
        return tuple(getattr(self, f.name) for f in fields(self) if f.compare)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `cg run --json` prints it."""
        return {f.name: _plain(getattr(self, f.name)) for f in fields(self) if f.metadata.get("json", True)}


class Result(Record):
    query: str
    line: int
    notes: tuple[str, ...] = ()
    """What was assumed because the script did not say."""
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict, compare=False, repr=False, metadata=PYTHON_ONLY)
    """The members of each group, which the text of a result names in their place."""

    @property
    def is_failed_assertion(self) -> bool:
        return False


def _plain(value: Any) -> Any:
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [item if isinstance(item, str) else _plain(item) for item in value]
    return value
