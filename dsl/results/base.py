"""What all results share. Each field is a key of `to_dict()`, except those marked `PYTHON_ONLY`."""

from dataclasses import dataclass, fields
from typing import Any, Final, Literal

PYTHON_ONLY: Final = {"json": False}

Scope = int | Literal["all"]


@dataclass(frozen=True, kw_only=True)
class Record:
    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `cg run --json` prints it."""
        return {f.name: _plain(getattr(self, f.name)) for f in fields(self) if f.metadata.get("json", True)}


@dataclass(frozen=True, kw_only=True)
class Result(Record):
    query: str
    line: int
    notes: tuple[str, ...] = ()
    """What was assumed because the script did not say."""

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
