"""Results of `find` and `why`."""

from dataclasses import field

from ...engine.model.model import State
from .base import PYTHON_ONLY, Record, Result

Members = tuple[str, ...]


class Obstacle(Record):
    cause: str
    """`"confounding"`, `"endless memory"` or `"not allowed"`."""
    reason: str
    witness: tuple[str, ...] | None


class States(Result):
    states: tuple[Members, ...] | tuple[tuple[Members, ...], ...]
    """Where the actions have numbered steps, each state is a list with the members at each step."""
    statements: tuple[str, ...]
    """Each state, ready to paste."""
    found: tuple[State, ...] = field(metadata=PYTHON_ONLY, repr=False)
    """Each state, ready to pass to a `Model`."""
    more: bool
    complete: bool
    """Whether the search ran to its end. If not, `more` is true, and a smaller state may be missing."""
    interrupted: bool
    depth: int | None
    impossible: bool = False
    among: str | None = None
    """The class of states that `impossible` speaks of."""
    deeper: str | None = None
    """If none lies within `depth`, one that lies beyond."""
    obstacles: tuple[Obstacle, ...] = ()
    history_works: bool | None = None
    history: str | None = None
    measure: tuple[Members, ...] = ()
    """Sets of latent variables with which a state would exist."""
    transient: str | None = None
    """If none can exist, a state that gives bounds instead."""


class Sets(Result):
    sets: tuple[Members, ...]
    more: bool
    interrupted: bool
    proved: bool | None
    """For `find optimal`, whether the graph alone shows that no set has a smaller variance."""
    kind: str
    """Such as `"minimal separator"`."""
    horizon: int | None
    t: int | None


class Instrument(Record):
    name: str
    given: Members
    """A smallest set with which it is one."""


class Instruments(Result):
    instruments: tuple[Instrument, ...]
    more: bool
    complete: bool
    """Whether the search ran to its end for each variable that it tried."""
    interrupted: bool
    horizon: int | None
    t: int | None


class Independence(Record):
    left: str
    right: str
    given: Members


class Independencies(Result):
    independencies: tuple[Independence, ...]
    more: bool
    interrupted: bool
    horizon: int | None


class Threat(Record):
    edge: str
    """Ready to paste."""
    witness: tuple[str, ...]
    witness_horizon: int
    given: Members
    reason: str
    outlook: str
    """What survives: `"larger state"`, `"another state"`, `"whole history"`, `"no state"` or `"unknown"`."""
    survivor: str | None
    add: Members
    """What a larger state holds in addition."""
    testable: bool
    breaks: Independence | None
    """An independence that the graph implies for the logs, and that the edge would break."""


class Threats(Result):
    edges: tuple[tuple[str, str, str, int], ...]
    """Each as its source, arrow, target and lag."""
    threats: tuple[Threat, ...]
    count: int
    more: bool
    tried: int
    undecided: Members
    depth: int | None
    compared_at: int | None
    """The horizon at which the independencies were compared."""


class Why(Result):
    member: str
    needed: bool
    fails_at: int | None
    witness: tuple[str, ...] | None
    given: tuple[str, ...] | None
    reason: str | None
