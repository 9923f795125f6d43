"""What a session has been told so far, and how a statement acts on it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import singledispatch
from typing import TYPE_CHECKING, Any, NamedTuple

from ..engine.errors import Error, closest
from ..engine.estimation.nuisance.learners import Learners
from ..engine.logs.episodes import Logs
from ..engine.model.builder import GraphBuilder
from ..engine.model.definitions import refuse_other_causes
from ..engine.model.endings import Ending
from ..engine.model.mechanisms import Policy
from ..engine.model.model import Edge, Model, State
from ..engine.model.template import Template
from ..engine.model.terms import Term, quoted
from ..engine.progress import Progress
from .files import Files
from .journal import Journal
from .results import Result
from .results.checks import Check
from .results.formulas import Covariance, Identification
from .results.search import Why
from .syntax import Statement
from .syntax.declarations import StateUse

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ..engine.logs.spells import Spells


@singledispatch
def execute(statement: Statement, workspace: "Workspace") -> Result | None:
    """Run one statement. A query returns its result. Each kind of statement registers its own handler."""
    raise NotImplementedError(type(statement))


def is_query(kind: type[Statement]) -> bool:
    """Any other statement is a declaration."""
    return execute.dispatch(kind).__annotations__["return"] not in (None, Result | None)


@dataclass(frozen=True)
class Declared:
    """All but the edges, which are too many to copy at each statement."""

    model: Model = field(default_factory=Model)
    states: dict[str, State] = field(default_factory=dict)
    policies: dict[str, Policy] = field(default_factory=dict)
    found: tuple[str, tuple[State, ...]] = ("valid", ())
    """The goal and the answers of the last `find state`."""
    logs: "Logs | Spells | None" = None
    """As they were loaded or simulated. A query reads `Workspace.logs`."""
    origin: Result | None = None
    """Of the statement that loaded or simulated them."""
    endings: tuple[Ending, ...] = ()
    positions: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Where an imported drawing put each vertex."""


Witnessed = Check | Identification | Why
"""The results that can have a witness."""


class Judged(NamedTuple):
    """The last result that could have a witness, and what it was about."""

    statement: Statement
    result: Witnessed
    template: Template
    states: dict[str, State]
    policies: dict[str, Policy]


@dataclass(frozen=True)
class Snapshot:
    declared: Declared
    edges: tuple[Edge, ...]


class Workspace:
    def __init__(self, files: Files, progress: Progress | None = None) -> None:
        self.files = files
        self.executor: Executor | None = None
        """Where work in chunks runs. None is the local cores."""
        self.learners = Learners()
        self.progress: Progress = progress or (lambda *_: None)
        self.journal = Journal()
        self.reset()

    def reset(self) -> None:
        self.restore(Snapshot(Declared(), ()))
        self.last_judged: Judged | None = None
        self.last_formula: Identification | Covariance | None = None

    def snapshot(self) -> Snapshot:
        return Snapshot(self.declared, self._graph.frozen())

    def restore(self, snapshot: Snapshot) -> None:
        self.declared = snapshot.declared
        self._graph = GraphBuilder(snapshot.edges)
        self._template: Template | None = None

    @contextmanager
    def transaction(self, edges: bool = False) -> Iterator[None]:
        """Undo the block if it fails. Say `edges` if it edits the graph more than once: one edit undoes itself."""
        declared = self.declared
        snapshot = self.snapshot() if edges else None
        try:
            yield
        except BaseException:
            if snapshot:
                self.restore(snapshot)
            elif self.declared.model is not declared.model:
                self._template = None
            self.declared = declared
            raise

    def edit_graph(self) -> GraphBuilder:
        self._template = None
        return self._graph

    def settle(self) -> None:
        self._graph.settle()

    def declare(self, **changes: Any) -> None:
        """Change fields of the model."""
        self.declared = replace(self.declared, model=replace(self.declared.model, **changes))
        self._template = None

    @property
    def model(self) -> Model:
        return replace(self.declared.model, edges=self._graph.frozen())

    @property
    def variables(self) -> Mapping[str, Term]:
        """Each name that an edge uses, with its first use."""
        return self._graph.variables

    @property
    def template(self) -> Template:
        if self._template is None:
            refuse_other_causes(model := self.model)
            self._template = Template(model)
        return self._template

    @property
    def logs(self) -> Logs | None:
        """Rows that are not steps are cut into them as the model says, and what it can compute is added."""
        logs = self.declared.logs
        if logs is None:
            return None
        from ..engine.logs.spells import Spells
        from ..engine.logs.stepping import in_steps
        from .derived_logs import with_computed

        steps = in_steps(logs, self.template, self.declared.endings) if isinstance(logs, Spells) else logs
        return with_computed(steps, self.template)

    def state(self, use: StateUse) -> State:
        """The state that a statement names, which it may also define."""
        name = use.name.name
        members = use.members
        states = self.declared.states
        if members is None:
            if name not in states:
                guess = closest(name, states)
                fix = f"did you mean `{quoted(guess)}`?" if guess else f"define it: `state {quoted(name)}[t] = <...>`"
                raise Error(f"there is no state `{quoted(name)}`", use.name.place, fix)
            return states[name]
        step = use.name.index.first if use.name.index else None
        if step is None or step.anchor == "t":
            state = State(name, tuple(term.shifted(-step.offset if step else 0) for term in members))
        else:
            earlier = states.get(name, State(name))
            state = replace(earlier, overrides={**earlier.overrides, step: members})
        self.declared = replace(self.declared, states={**states, name: state})
        return state
