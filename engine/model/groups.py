"""Many variables under one name, so that nobody has to type them or read them."""

from collections.abc import Sequence
from typing import Final

_MOST_LISTED: Final = 12
_FEW: Final = 5


def abridged(names: Sequence[str]) -> str:
    """A short list whole, and a long one as a few members and a count."""
    if len(names) <= _MOST_LISTED:
        return ", ".join(names)
    return f"{', '.join(names[:_FEW])} and {len(names) - _FEW:,} more"
