"""A session's results, each with the model and the logs that it was computed from."""

from dataclasses import dataclass, replace
from typing import Final

from ...engine.criteria.unrolled import short_horizon
from ...engine.errors import Error
from ...engine.model.endings import Ending
from ...engine.model.mechanisms import Policy
from ...engine.model.model import Model
from ...engine.model.terms import Term, quoted
from .. import saving
from ..formats import pictures
from ..journal import Entry
from ..queries.scenes import scene
from ..queries.sweeps import reads_present_logs
from ..results import Result
from ..results.learning import Estimate, FromState
from ..results.simulation import Simulation
from ..results.studies import Balance
from ..syntax.base import PYTHON, find
from ..syntax.exchange import Draw
from ..text import spelling
from ..text.source import Source
from ..workspace import Snapshot, Workspace
from .balance import balance_of, balance_query
from .grounds import Grounds, Question, grounds_of, question_of, with_state
from .privacy import file_name, public_result, public_script, without_folders
from .script import Passage, passages, text_of

_LONGEST_TITLE: Final = 120


@dataclass(eq=False)
class Edition:
    """The model as it stood for some of the results."""

    number: int
    statements: tuple[str, ...]
    model: Model
    endings: tuple[Ending, ...]
    snapshot: Snapshot
    state: tuple[str, ...] = ()
    """That of its first estimate, which the picture shades."""

    def changes_from(self, other: "Edition") -> tuple[list[str], list[str]]:
        """The statements that were added, and those that were removed."""
        mine, theirs = set(self.statements), set(other.statements)
        return [s for s in self.statements if s not in theirs], [s for s in other.statements if s not in mine]

    def picture(self) -> tuple[str | None, tuple[str, ...]]:
        """The graph as SVG, if it fits in one, and notes on what that leaves out."""
        workspace = with_state(self.snapshot, self.state).workspace
        if not self.state:
            workspace.declared = self.snapshot.declared
        try:
            graph, emphasis, notes = scene(Draw(PYTHON, "", short_horizon(workspace.template)), workspace)
            return pictures.to_svg.text(pictures.lay_out(graph.placed(workspace.declared.positions), emphasis)), notes
        except Error as error:
            return None, (f"the graph is not drawn: {error.message}",)


@dataclass(frozen=True, eq=False)
class Dataset:
    number: int
    origin: Result
    """Of the statement that loaded or simulated it."""
    edition: Edition | None
    """The model that simulated it."""


@dataclass(frozen=True, eq=False)
class Answer:
    number: int
    query: str
    place: str | None
    result: Result | None
    """None if none of it may be shown."""
    withheld: list[str]
    edition: Edition
    dataset: Dataset | None
    """None unless it was read from logs."""
    policies: list[str]
    definitions: list[str]
    """Of the policies and states that the query names."""
    where: str | None
    """The condition on its episodes."""
    among: str | None
    balance: Balance | str | None
    """Or why it is not shown. None if there is none to show, or another answer has it."""
    grounds: Grounds | None
    first_on_these_grounds: int


@dataclass(frozen=True)
class Contents:
    title: str
    editions: list[Edition]
    datasets: list[Dataset]
    answers: list[Answer]
    script: list[Passage]
    forgotten: int
    """How many first results the session no longer keeps."""


def contents_of(workspace: Workspace, name: str) -> Contents:
    journal, gathered = workspace.journal, _Gathering(workspace)
    for number, entry in enumerate(journal.entries):
        workspace.progress("writing the report", number / len(journal.entries))
        gathered.add(entry)
    if workspace.variables:
        gathered.edition(workspace.snapshot())
    script = passages(journal)
    return Contents(
        _title(script) or name,
        list(gathered.editions.values()),
        list(gathered.datasets.values()),
        gathered.answers,
        script,
        journal.results - len(journal.entries),
    )


class _Gathering:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._balanced: set[object] = set()
        self.editions: dict[tuple[str, ...], Edition] = {}
        self.datasets: dict[int, Dataset] = {}
        self.answers: list[Answer] = []
        self._grounds: dict[tuple[Edition, Question, tuple[str, ...]], tuple[Grounds, int]] = {}

    def add(self, entry: Entry) -> None:
        statement, result, snapshot = entry
        declared = snapshot.declared
        if result is declared.origin:
            # What Python loads has no text of its own.
            query = text_of(statement) if statement.span is PYTHON else result.query
            self._dataset(result, query, self.edition(snapshot) if isinstance(result, Simulation) else None)
            return
        edition = self.edition(snapshot)
        names = dict.fromkeys(term.name for term in find(Term, statement))
        policies = [declared.policies[name] for name in names if name in declared.policies]
        states = [declared.states[name] for name in names if name in declared.states]
        rules = tuple(map(_policy_text, policies))
        members = (f"state {line}" for state in states for line in spelling.state_definitions(state))
        where, among = (getattr(getattr(statement, "options", None), name, None) for name in ("where", "among"))
        shown, withheld = public_result(result, declared.origin, is_subgroup=where is not None)
        number = len(self.answers) + 1
        grounds, first = None, number
        if isinstance(result, FromState) and (question := question_of(result, policies)):
            key = edition, question, rules if question.criteria in ((), ("natural",)) else ()
            if key not in self._grounds:
                self._grounds[key] = grounds_of(question, snapshot), number
            grounds, first = self._grounds[key]
            edition.state = edition.state or question.state
        self.answers.append(
            Answer(
                number=number,
                query=public_script(result.query),
                place=_place(statement.span.source, result.line),
                result=shown,
                withheld=withheld,
                edition=edition,
                dataset=self._dataset(declared.origin) if declared.origin and _reads_logs(entry) else None,
                policies=[policy.name for policy in policies],
                definitions=[*rules, *(line for line in members if line.removeprefix("state ") not in result.query)],
                where=where and spelling.expression_text(where),
                among=among and spelling.expression_text(among),
                balance=self._balance(entry, edition, rules) if _is_whole(shown, result) else None,
                grounds=grounds,
                first_on_these_grounds=first,
            )
        )

    def edition(self, snapshot: Snapshot) -> Edition:
        """States and policies are shown with the results that name them, so a new one makes no new model."""
        bare = with_state(
            replace(snapshot, declared=replace(snapshot.declared, policies={}, positions={})), ()
        ).workspace
        statements = tuple(saving.script(bare).splitlines()[1:])
        if statements not in self.editions:
            number = len(self.editions) + 1
            self.editions[statements] = Edition(number, statements, bare.model, bare.declared.endings, snapshot)
        return self.editions[statements]

    def _balance(self, entry: Entry, edition: Edition, rules: tuple[str, ...]) -> Balance | str | None:
        origin, query = entry.snapshot.declared.origin, balance_query(entry, self._workspace)
        key = edition, id(origin), rules, getattr(entry.result, "state", ()), query
        if not query or key in self._balanced:
            return None
        self._balanced.add(key)
        balance = balance_of(query, entry, self._workspace)
        if isinstance(balance, str):
            return balance
        shown, _ = public_result(balance, origin, is_subgroup=False)
        return shown if isinstance(shown, Balance) else None

    def _dataset(self, origin: Result, query: str | None = None, edition: Edition | None = None) -> Dataset:
        if id(origin) not in self.datasets:
            public = without_folders(replace(origin, query=query or origin.query))
            self.datasets[id(origin)] = Dataset(len(self.datasets) + 1, public, edition)
        return self.datasets[id(origin)]


def _is_whole(shown: Result | None, result: Result) -> bool:
    """Whether no subgroup of it was held back."""
    return isinstance(shown, Estimate) and isinstance(result, Estimate) and len(shown.rows) == len(result.rows)


def _reads_logs(entry: Entry) -> bool:
    if isinstance(entry.result, FromState):
        return not entry.result.exact
    return reads_present_logs(getattr(entry.statement, "body", (entry.statement,)))


def _policy_text(policy: Policy) -> str:
    if policy.provenance is not None:
        return f"policy {quoted(policy.name)}: learned from logs"
    return spelling.policy_text(policy)


def _place(source: Source, line: int) -> str | None:
    return f"{file_name(str(source.path))}, line {line}" if source.path else None


def _title(script: list[Passage]) -> str | None:
    """A script's first line, if that is a whole comment."""
    first, second, *_ = [*script[0].text.split("\n", 2), ""] if script and script[0].file else ["", ""]
    is_title = first.startswith("# ") and not (second.startswith("#") and second.strip("# "))
    return first.strip("# .") if is_title and len(first) <= _LONGEST_TITLE else None
