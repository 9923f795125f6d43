"""What all results share. Each field is a key of `to_dict()`, except those marked `PYTHON_ONLY`."""

from dataclasses import field, fields
from typing import Any, Final, Literal, dataclass_transform

from ..frozen import Frozen

PYTHON_ONLY: Final = {"json": False}

Scope = int | Literal["all"]


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class Record(Frozen):
    _is_kw_only = True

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
