"""`show counterexample`. It imports sympy when first run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...engine.model.model import Model, State
from ...engine.model.terms import Term, quoted
from ..files import replacing, require_writable
from ..results import formulas as results
from ..syntax import formulas as syntax
from ..text import spelling
from ..workspace import Workspace, execute
from .common import assumptions, heading, output_path
from .formulas import subject_of

if TYPE_CHECKING:
    from ...engine.counterexamples.examples import Example


@execute.register
def _show_counterexample(statement: syntax.ShowCounterexample, workspace: Workspace) -> results.Counterexample:
    if path := output_path(statement, statement.path, workspace, ".cg"):
        require_writable(path)
    result = _found(statement, workspace)
    if not (path and result.scripts):
        return result
    with replacing(path) as scratch:
        scratch.write_text("\nreset\n".join(result.scripts), encoding="utf-8")
    return replace(result, path=str(path))


def _found(statement: syntax.ShowCounterexample, workspace: Workspace) -> results.Counterexample:
    from ...engine.counterexamples.examples import NotFound
    from ...engine.counterexamples.hedges import Pair, against_effect, against_policy
    from ...engine.counterexamples.states import Bias, against_state
    from ...engine.identification.deciding.policies import PolicyQuery

    subject, _ = subject_of(statement.subject, workspace)
    template = workspace.template
    notes = assumptions(template) if isinstance(subject, PolicyQuery) else ()
    found: Pair | Bias | NotFound
    if not isinstance(subject, PolicyQuery):
        found = against_effect(subject)
    else:
        found = against_policy(subject) if subject.policy else against_state(subject)
    if isinstance(found, NotFound):
        return results.Counterexample(**heading(statement, notes), found=False, reason=found.reason)

    if template.defined:
        notes += (
            "defined variables are drawn at random here, so this may not be a model that their definitions allow",
        )
    if isinstance(found, Bias):
        assert isinstance(subject, PolicyQuery)
        state = subject.problem.state
        queries = ["value g", f"estimate g using {quoted(state.name)} exactly anyway"]
        if any(ending.kind == "censored" for ending in found.example.endings):
            queries[1:] = ["simulate 100000 episodes seed 1", f"estimate g using {quoted(state.name)} anyway"]
        if template.model.reward and found.example.template.model.reward != template.model.reward:
            notes += ("the reward is rewritten for variables that are 0 or 1",)
        script = _script(found.example, [state], queries)
        return results.Counterexample(
            **heading(statement, notes), found=True, scripts=(script,), truth=found.truth, naive=found.naive
        )

    if isinstance(subject, PolicyQuery):
        notes += ("a hedge is against some policy that reads no more than yours, and `g` is such a one",)
    if not found.keeps_reward:
        notes += ("your reward has the same mean in both, so this one is another function of what it reads",)
    if workspace.declared.endings:
        notes += ("this is for the graph as drawn, in which no episode ends early",)
    scripts = tuple(_script(example, [], ["value g"]) for example in found.examples)
    return results.Counterexample(**heading(statement, notes), found=True, scripts=scripts, values=found.values)


def _script(example: "Example", states: Sequence[State], queries: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in (*_declarations(example, states), *queries))


def _declarations(example: "Example", states: Sequence[State]) -> Iterator[str]:
    """The directed edges all stay, since they order the variables within a step."""
    model = example.template.model
    edges = (edge._replace(is_implied=False, is_learned=False) for edge in model.edges if edge.arrow == "->")
    yield from spelling.model_lines(Model(tuple(edges), params=model.params), ())
    yield from map(spelling.mechanism_text, example.mechanisms)
    actions = tuple(map(Term, example.template.action_names))
    latents = (*model.latents, *map(Term, example.hidden))
    roles = Model((), actions, latents, model.reward, model.discount, example.template.horizon)
    yield from spelling.model_lines(roles, states)
    yield from (spelling.ending_text(each) for ending in example.endings for each in ending.declared)
    yield spelling.policy_text(example.policy)
