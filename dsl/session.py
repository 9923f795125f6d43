"""Runs scripts."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from datetime import date, timedelta
from itertools import groupby
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

from ..engine.criteria.unrolled import Unrolled, horizon_to_show
from ..engine.errors import Error
from ..engine.estimation.nuisance.learners import Learners
from ..engine.logs.options import ColumnRole, LoadOptions
from ..engine.model.terms import Term
from ..engine.model.unrolling import unroll
from ..engine.progress import Progress
from . import queries  # noqa: F401  (importing it registers its handlers)
from .declaring import declarations, mechanisms  # noqa: F401  (and so for these)
from .declaring.foresight import refuse_unworkable
from .declaring.groups import shorten, with_groups, with_members
from .declaring.summaries import summaries_named
from .files import Files
from .format_1 import refuse_ambiguous
from .guards import FAULTS, Guard, as_error
from .python.policies import define_function, scorer
from .queries.discovery import with_provenance
from .queries.logs import hints, load_table, row_condition, step_length
from .results import Result
from .results.formulas import Covariance, Identification
from .results.logs import Loaded
from .results.reports import Reported
from .saving import refuse_later_format
from .syntax import Script, Statement
from .syntax.base import PYTHON
from .syntax.declarations import Actions, Edges, Include
from .syntax.exchange import Import
from .syntax.reports import Report
from .text.garbage import collection_paused
from .text.parser import parse_source
from .text.source import Source
from .workspace import Judged, Witnessed, Workspace, execute

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import networkx as nx

    from ..engine.policies.scoring import Scorer
    from .python.quantities import Quantity

MAX_INCLUDE_DEPTH: Final = 50
MAX_INCLUDES: Final = 1_000
MAX_TIME_LIMIT: Final = 1_000_000


class Session:
    """Keeps its model from call to call. With `files=False` it refuses whatever would read or write a file.

    With `time_limit`, a call that takes more than so many seconds raises an `Error`, and its last statement is undone.

    >>> session = Session()
    >>> session.run("A[t] <-> B[t+1]")
    []
    >>> session.run("check backdoor S[t]=<A[t-1]>")[-1].witness
    ('A[1]', '<->', 'B[2]')
    """

    def __init__(
        self,
        *,
        files: bool = True,
        progress: Progress | None = None,
        executor: "Executor | None" = None,
        regressor: Any = None,
        classifier: Any = None,
        time_limit: float | None = None,
    ) -> None:
        if time_limit is not None and not 0 < time_limit <= MAX_TIME_LIMIT:
            raise Error(
                f"a time limit must be above 0, and at most {MAX_TIME_LIMIT:,} seconds", help="for none, pass None"
            )
        self.time_limit = time_limit
        self.workspace = Workspace(Files(files), progress)
        self.workspace.executor = executor
        self.workspace.learners = Learners(regressor, classifier)
        self._includes = 0

    def run(self, text: str | Script) -> list[Result]:
        """One result for each query. The text is parsed whole before any of it runs."""
        return list(self.stream(Source(text) if isinstance(text, str) else text))

    def run_file(self, path: str | PathLike[str]) -> list[Result]:
        return list(self.stream(Source.read(self.workspace.files.path(Path(path)))))

    def stream(self, source: Source | Script) -> Iterator[Result]:
        """Like `run`, but gives each result as soon as it is known."""
        self._includes = 0
        guard = Guard(self.time_limit)
        with guard.running():
            statements = _statements(source)
        path = source.path if isinstance(source, Source) else None
        with closing(self._run(statements, (path.resolve(),) if path else ())) as results:
            while True:
                with guard.running():  # The clock stops while the caller has a result.
                    result = next(results, None)
                if result is None:
                    return
                yield result

    def unroll(self, horizon: int | None = None) -> Unrolled:
        """The graph at a horizon: by default the model's own, or else a short one."""
        if horizon is not None and horizon < 1:
            raise Error("a horizon must be 1 or more")
        with Guard(self.time_limit).running():
            template = self.workspace.template
            timeline = unroll(template, horizon or horizon_to_show(template))
            return Unrolled.whole(timeline).placed(self.workspace.declared.positions)

    def load(
        self,
        table: object,
        *,
        id: str | None = None,
        time: str | None = None,
        order: str | None = None,
        duration: str | None = None,
        begin: str | None = None,
        end: str | None = None,
        every: float | timedelta | str | None = None,
        weight: str | None = None,
        sampling: str | None = None,
        cluster: str | None = None,
        text: Sequence[str] = (),
        columns: Mapping[Any, str] | None = None,
        all: bool = False,
        skip: Sequence[str] = (),
        split: "str | Quantity | None" = None,
        split_at_gaps: bool = False,
        from_: "str | Quantity | None" = None,
        from_each: "str | Quantity | None" = None,
        keep: "str | Quantity | None" = None,
        origin: float | date | str | None = None,
        carry: Sequence[str] = (),
        format: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> Loaded:
        """`load` for a pandas, polars or Arrow frame, or a path. `columns={"A[2]": "dose2"}` is `A[2] = dose2`."""
        roles: list[tuple[ColumnRole, str | None]] = [("id", id), ("time", time), ("order", order), ("weight", weight)]
        roles += [("sampling", sampling), ("cluster", cluster), ("duration", duration), ("begin", begin), ("end", end)]
        roles += [("text", name) for name in _listed(text)]
        roles += [("skip", name) for name in _listed(skip)]
        options = LoadOptions(
            hints=tuple(hints(self.workspace, roles, columns or {})),
            all=all,
            carry=tuple(map(Term, _listed(carry))),
            split=row_condition(split),
            split_at_gaps=split_at_gaps,
            from_=row_condition(from_),
            from_each=row_condition(from_each),
            keep=row_condition(keep),
            every=step_length(every),
            origin=None if origin is None else str(origin),
            format=format,
            decimal=decimal,
            encoding=encoding,
            sheet=sheet,
        )
        with Guard(self.time_limit).running(), self.workspace.transaction():
            return load_table(self.workspace, table, options)

    def report(self, path: str | PathLike[str]) -> Reported:
        """Writes one page with every result so far."""
        (result,) = self.run(Script((Report(PYTHON, fspath(path)),)))
        assert isinstance(result, Reported)
        return result

    def policy(self, name: str) -> "Scorer":
        """A policy as a function of a row or a dataframe, and the decision's number: `policy("h")(frame, t=2)`."""
        return scorer(self.workspace, mechanisms.named_policy(self.workspace, Term(name)))

    def define_policy(
        self,
        name: str,
        function: Callable[[Any, int], Any],
        reads: Sequence["str | Quantity"] = (),
        action: str | None = None,
    ) -> None:
        """Makes a policy of `function(frame, t)`, which gives an action for each row, or a frame of their chances.

        The frame is a pandas one, with a column for each of `reads`, such as `"L"` and `"A[t-1]"`. Where several
        actions are chosen jointly, `action` says which it sets, and further calls may set the others.
        """
        define_function(self.workspace, name, function, _listed(reads), action)
        self.workspace.journal.ran(f"Python defined the policy {name}")

    def import_networkx(self, graph: "nx.DiGraph[Any]") -> None:
        """Add a graph's edges and roles to the model. `unroll().to_networkx()` goes the other way."""
        from .formats import networkx_graphs

        with self.workspace.transaction(edges=True):
            networkx_graphs.load(graph, self.workspace)
        self.workspace.journal.ran("Python added a networkx graph")

    def _run(
        self, statements: Sequence[Statement], including: tuple[Path, ...], is_final: bool = True
    ) -> Generator[Result]:
        """`is_final` says that no outer script names the action later."""
        naming_actions = (n for n, each in enumerate(statements) if isinstance(each, Actions | Include | Import))
        last = max(naming_actions, default=-1) if is_final else len(statements)
        try:
            for are_edges, run in groupby(enumerate(statements), key=lambda pair: isinstance(pair[1], Edges)):
                with collection_paused() if are_edges else nullcontext():
                    for position, statement in run:
                        yield from self._obey(statement, including, is_action_final=position > last)
        finally:
            # A cycle among the last edges comes before whatever else went wrong, so its error wins.
            self.workspace.settle()

    def _obey(self, statement: Statement, including: tuple[Path, ...], is_action_final: bool) -> Iterator[Result]:
        workspace = self.workspace
        try:
            statement = with_members(statement, workspace)
            if isinstance(statement, Edges):
                execute(statement, workspace)
                workspace.journal.ran(statement.span)
                return
            workspace.settle()
            if isinstance(statement, Include):
                with workspace.journal.including(statement.span), workspace.transaction(edges=True):
                    yield from self._include(statement, including)
                return
            with summaries_named(statement, workspace) as statement, workspace.transaction():
                refuse_unworkable(statement, workspace, is_action_final)
                refuse_ambiguous(statement, workspace)
                result = self._execute(statement)
        except Error as error:
            error.place = error.place or statement.span
            shorten(error, workspace)
            raise
        except FAULTS as fault:
            raise as_error(fault, statement.span) from None
        workspace.journal.ran(statement.span)
        if result:
            result = with_provenance(with_groups(result, workspace), workspace)
            workspace.journal.found(statement, result, workspace)
            if isinstance(result, Witnessed):
                named = workspace.declared.states, workspace.declared.policies
                workspace.last_judged = Judged(statement, result, workspace.template, *named)
            if isinstance(result, Identification | Covariance):
                workspace.last_formula = result
            yield result

    def _execute(self, statement: Statement) -> Result | None:
        return execute(statement, self.workspace)

    def _include(self, statement: Include, including: tuple[Path, ...]) -> Iterator[Result]:
        path = self.workspace.files.path(statement.path, statement.span)
        source = Source.read(path)
        self._includes += 1
        if path.resolve() in including:
            loop = " -> ".join(file.name for file in (*including[including.index(path.resolve()) :], path))
            raise Error(f"these files include each other: {loop}", help="remove one of the `include` lines")
        if len(including) >= MAX_INCLUDE_DEPTH or self._includes > MAX_INCLUDES:
            limits = f"{MAX_INCLUDES:,} files, nested {MAX_INCLUDE_DEPTH} deep"
            raise Error(f"a script may include at most {limits}", help="merge some of them")
        return self._run(_statements(source), (*including, path.resolve()), is_final=False)


def _statements(source: Source | Script) -> Sequence[Statement]:
    if isinstance(source, Source):
        refuse_later_format(source)
        return parse_source(source).statements
    from .text.unparsing import up_to_date

    return list(map(up_to_date, source.statements))


def _listed(names: Sequence[object]) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names))


def run(text: str | Script, *, files: bool = True) -> list[Result]:
    """Run a script in a new session, and return one result for each query."""
    return Session(files=files).run(text)
