"""How long jobs report, without printing."""

from collections.abc import Callable

Progress = Callable[[str, float | None], None]
"""Called a few times a second with what is going on, and the fraction that is done if that is known."""
