"""The language without text. Each method is the statement of the same name."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from types import MappingProxyType
from typing import Any, Literal, Self

from ...engine.model.endings import Ending, Kind
from ...engine.model.expressions import Category
from ...engine.model.mechanisms import Policy, mechanism
from ...engine.model.model import Missingness, State
from ...engine.model.terms import Index, Step, Term
from ...engine.walks.graph import Arrow
from .. import results
from ..session import Session
from ..syntax import (
    Script,
    Statement,
    checks,
    declarations,
    discovery,
    exchange,
    formulas,
    graphs,
    learning,
    logs,
    mechanisms,
    reports,
    search,
    simulation,
    studies,
    sweeps,
    testing,
)
from ..syntax.base import PYTHON, find
from ..workspace import is_query
from .methods import Method, statement_of
from .quantities import Members, Operand, P, Quantity, expression_of, step_of, t, term_of, terms_of


class Model:
    """Declarations return the model, so they chain, and queries return their results. `session` holds the model.

    Where a statement takes a state, pass its members, or a `State` from `states` or from a result.
    """

    def __init__(self, session: Session | None = None) -> None:
        self.session = session or Session()
        self.load = self.session.load

    @property
    def states(self) -> Mapping[str, State]:
        return MappingProxyType(self.session.workspace.declared.states)

    @property
    def policies(self) -> Mapping[str, Policy]:
        return MappingProxyType(self.session.workspace.declared.policies)

    reward = Method["Model"](declarations.Reward, "expression")
    discount = Method["Model"](declarations.Discount, "factor")
    horizon = Method["Model"](declarations.Horizon, "steps")
    include = Method["Model"](declarations.Include, "path")
    reset = Method["Model"](declarations.Reset)
    param = Method["Model"](mechanisms.Param, "name", "value")
    stationary = Method["Model"](mechanisms.Stationary)
    start = Method["Model"](mechanisms.DeclareStart, "start")
    allow = Method["Model"](learning.Allow, "condition")
    learned = Method["Model"](learning.LearnedFrom, "policy", "fingerprint")
    discovered = Method["Model"](discovery.Discovered)
    label = Method["Model"](exchange.Label, "name", "tex")
    place = Method["Model"](simulation.Place, "vertex", "position")

    check = Method[results.checks.StateCheck](checks.CheckState, "state", criterion=None)
    check_criterion = Method[results.checks.CriterionCheck](checks.CheckState, "criterion", "state")
    check_separation = Method[results.checks.Check](checks.CheckSeparation, "left", "right")
    paths = Method[results.checks.Paths](checks.Paths, "left", "right")
    find_state = Method[results.search.States](search.FindState)
    find_separator = Method[results.search.Sets](search.FindSets, "left", "right", adjusting=False, direct=False)
    find_adjustment = Method[results.search.Sets](search.FindSets, "left", "right", adjusting=True)
    find_instrument = Method[results.search.Instruments](search.FindInstruments, "exposure", "outcomes")
    find_independencies = Method[results.search.Independencies](search.FindIndependencies)
    find_threats = Method[results.search.Threats](search.FindThreats, "state")
    why = Method[results.search.Why](search.Why, "member")
    verify = Method[results.formulas.Verification](formulas.Verify, "subject")
    show_counterexample = Method[results.formulas.Counterexample](formulas.ShowCounterexample, "subject")
    covariance = Method[results.formulas.Covariance](formulas.Covariance, "left", "right")
    show_model = Method[results.graphs.Listing](graphs.ShowGraph, horizon=None)
    show_graph = Method[results.graphs.Graph](graphs.ShowGraph, "horizon")
    show_swig = Method[results.graphs.Graph](graphs.ShowSwig, "state")
    show_projection = Method[results.graphs.Graph](graphs.ShowProjection)
    show_state = Method[results.graphs.Definition](graphs.ShowState, "state")
    show_policy = Method[results.learning.PolicyListing](learning.ShowPolicy, "policy")
    show_balance = Method[results.studies.Balance](studies.ShowBalance, "policies")
    draw = Method[results.exchange.Drawing](exchange.Draw, "path")
    export = Method[results.exchange.Written](exchange.Export, "path")
    save = Method[results.simulation.Saved](simulation.Save, "path")
    report = Method[results.reports.Reported](reports.Report, "path")
    simulate = Method[results.simulation.Simulation](simulation.Simulate, "episodes")
    value = Method[results.simulation.Value](simulation.Value, "policy")
    compare = Method[results.simulation.Comparison](simulation.Compare, "policies")
    test_state = Method[results.testing.StateTest](testing.StateTest, "state")
    test_graph = Method[results.testing.GraphTest](testing.GraphTest)
    estimate = Method[results.learning.Estimate](learning.Estimate, "policies")
    estimate_effect = Method[results.learning.Estimate](learning.EstimateEffect, "effect")
    sensitivity = Method[results.learning.Sensitivity](learning.Sensitivity, "policy", "baseline")
    learn = Method[results.learning.Learned](learning.Learn, "name")
    _identify = Method[results.formulas.Identification](formulas.Identify, "subject")

    def identify(
        self, state: Members | State | Policy | formulas.Effect, **options: object
    ) -> results.formulas.Identification:
        return self._identify(state, **options)

    def effect(self, outcomes: Members, *, do: Members, given: Members = ()) -> results.formulas.Identification:
        """`identify P(outcomes | do(...), given)`."""
        return self._identify(P(outcomes, do=do, given=given))

    def discover(
        self,
        *,
        before: Members = (),
        after: Members = (),
        depth: int | None = None,
        without: Iterable[tuple[Members, Members]] = (),
    ) -> results.discovery.Discovery:
        """`without` has the cause and the effect of each edge that cannot be."""
        barred = tuple(edges for cause, effect in without for edges in _edges(cause, "->", effect))
        result: results.discovery.Discovery = self._run(
            [discovery.Discover(PYTHON, terms_of(before), terms_of(after), depth, barred)]
        )
        return result

    def compare_states(self, *states: State | Members) -> results.discovery.StateComparison:
        """A state that is given by its members is named after its place: `S1`, `S2`."""
        named = [s if isinstance(s, State) else State(f"S{n}", terms_of(s)) for n, s in enumerate(states, 1)]
        result: results.discovery.StateComparison = self.perform(discovery.CompareStates, states=tuple(named))
        return result

    def group(self, name: str, *members: Quantity | str) -> Self:
        """A text with `*` or `?` is a pattern."""
        listed = (Category(m) if isinstance(m, str) and set(m) & set("*?") else term_of(m) for m in members)
        return self._declare(discovery.Group(PYTHON, term_of(name), tuple(listed)))

    def edge(self, causes: Members, effects: Members) -> Self:
        return self._declare(*_edges(causes, "->", effects))

    def confound(self, one: Members, other: Members) -> Self:
        return self._declare(*_edges(one, "<->", other))

    def remove(self, one: Members, other: Members, arrow: Arrow = "->") -> Self:
        return self._declare(*(declarations.Remove(PYTHON, edges) for edges in _edges(one, arrow, other)))

    def variable(self, *variables: Quantity | str) -> Self:
        return self._declare(declarations.Variables(PYTHON, terms_of(variables))) if variables else self

    def action(self, *variables: Quantity | str) -> Self:
        return self._declare(declarations.Actions(PYTHON, terms_of(variables)))

    def latent(self, *variables: Quantity | str) -> Self:
        return self._declare(declarations.Latents(PYTHON, terms_of(variables))) if variables else self

    def categorical(self, *variables: Quantity | str) -> Self:
        return self._declare(learning.DeclareScale(PYTHON, "categorical", terms_of(variables)))

    def numeric(self, *variables: Quantity | str) -> Self:
        return self._declare(learning.DeclareScale(PYTHON, "numeric", terms_of(variables)))

    def missing(self, variables: Members, why: Missingness) -> Self:
        """`why` is "at random" or "unseen"."""
        return self._declare(studies.DeclareMissing(PYTHON, terms_of(variables), why))

    def state(self, name: str, members: Members, step: Quantity | int = t) -> Self:
        return self._declare(_definition(term_of(name).name, step_of(step), terms_of(members)))

    def mechanism(self, target: Quantity | str, expression: Operand) -> Self:
        """`target ~ expression`."""
        return self._declare(mechanisms.DefineMechanism(PYTHON, mechanism(term_of(target), expression_of(expression))))

    def define(self, target: Quantity | str, expression: Operand) -> Self:
        return self._declare(mechanisms.Define(PYTHON, term_of(target), expression_of(expression)))

    def policy(self, name: str, rules: Mapping[Any, Operand]) -> Self:
        """`rules` maps each action, such as `A[t]`, to its expression."""
        written = tuple(mechanism(term_of(action), expression_of(rule)) for action, rule in rules.items())
        return self._declare(mechanisms.DefinePolicy(PYTHON, term_of(name), written))

    def terminal(self, condition: Quantity | Literal["none"] | None = None) -> Self:
        """None is `at end`, and "none" clears the kind."""
        return self._ending("terminal", condition)

    def censored(self, condition: Quantity | Literal["none"] | None = None) -> Self:
        """None is `at end`, and "none" clears the kind."""
        return self._ending("censored", condition)

    def _ending(self, kind: Kind, condition: Quantity | Literal["none"] | None) -> Self:
        if isinstance(condition, str) and condition == "none":
            return self._declare(logs.ClearEndings(PYTHON, kind))
        when = None if condition is None else expression_of(condition)
        return self._declare(logs.DeclareEnding(PYTHON, Ending(kind, when)))

    def import_file(self, path: str | PathLike[str], renamings: Mapping[str, Quantity | str] | None = None) -> Self:
        """`renamings` maps the file's names to the model's."""
        pairs = tuple((label, term_of(vertex)) for label, vertex in (renamings or {}).items())
        return self._declare(statement_of(exchange.Import, {"path": path, "renamings": pairs}))

    def sweep(self, params: Mapping[str, Iterable[float]], body: Callable[["Model"], object]) -> results.sweeps.Sweep:
        """`body` is called once, with a model that only notes the statements."""
        body(noted := _Notes(self.session))
        axes = tuple(sweeps.Axis(term_of(name), tuple(values)) for name, values in params.items())
        result: results.sweeps.Sweep = self._run([sweeps.Sweep(PYTHON, axes, tuple(noted.statements))])
        return result

    def perform(self, kind: type[Statement], /, **arguments: object) -> Any:
        """Run a statement with these fields, first defining any `State` among them."""
        states = find(State, tuple(arguments.values()))
        definitions = [
            _definition(state.name, step, members)
            for state in states
            if self.states.get(state.name) != state
            for step, members in ((t.step, state.members), *state.overrides.items())
        ]
        return self._run([*definitions, statement_of(kind, arguments)])

    def _declare(self, *statements: Statement) -> Self:
        self._run(statements)
        return self

    def _run(self, statements: Iterable[Statement]) -> Any:
        """The last result, or the model if there is none."""
        script = Script(tuple(statements))
        with self.session.workspace.transaction():
            answers = self.session.run(script)
        return answers[-1] if answers and is_query(type(script.statements[-1])) else self


class _Notes(Model):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.statements: list[Statement] = []

    def _run(self, statements: Iterable[Statement]) -> Self:
        self.statements += statements
        return self


def _edges(left: Members, arrow: Arrow, right: Members) -> list[declarations.Edges]:
    """No statement, if a side is empty."""
    groups = terms_of(left), terms_of(right)
    return [declarations.Edges(PYTHON, groups, (arrow,))] if all(groups) else []


def _definition(name: str, step: Step, members: tuple[Term, ...]) -> Statement:
    return declarations.DefineState(PYTHON, declarations.StateUse(Term(name, Index(step, step)), members))
