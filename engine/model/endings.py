"""Why episodes end early."""

from dataclasses import dataclass
from typing import Literal

from .expressions import Expression


@dataclass(frozen=True)
class Ending:
    """A terminal episode earns nothing more. A censored one goes on unseen."""

    kind: Literal["terminal", "censored"]
    condition: Expression | None
    """None is `at end`: whatever stops before the horizon."""
