"""One question put to logs, or to the endless logs that the mechanisms would give."""

from dataclasses import replace
from functools import cached_property

from ..criteria.checks import Checker
from ..criteria.process import Problem
from ..errors import Error
from ..logs.episodes import Logs
from ..model.mechanisms import NULL, Policy, implied_edges
from ..model.model import State
from ..model.template import Template
from ..model.terms import quoted
from ..progress import Progress
from ..simulation.categories import Vocabulary
from ..simulation.logs import SimulatedLogs
from ..simulation.schedule import Schedule, horizon_to_run
from ..simulation.values import finite_totals, worth
from . import tallies
from .gformula import Estimate, evaluate_policy
from .layout import Layout
from .planning import is_endless, plan
from .policies import Choices, as_policy
from .tabular import Tables, tabulate


class Study:
    """`template` is from `studied`. Without logs, the weights come from the mechanisms."""

    def __init__(self, template: Template, state: State, logs: Logs | None, progress: Progress) -> None:
        self.template, self.logs, self.progress = template, logs, progress
        self.layout = Layout(Problem(template, state), horizon_to_run(template))

    @cached_property
    def tables(self) -> Tables:
        layout = self.layout
        with finite_totals():
            if self.logs:
                return tabulate(layout, tallies.from_logs(layout, self.logs, self._vocabulary(NULL), self.progress))
            schedule = Schedule(self.template, NULL, layout.watch())
            return tabulate(layout, tallies.from_mechanisms(layout, schedule, self.progress))

    def estimate(self, policy: Policy) -> Estimate:
        choices = Choices(self.layout, policy)
        if not policy.rules:
            return Estimate(self._own_value(), 0.0)
        if left := choices.left_to_null():
            self._require_null_in_state(policy, left[0])
        return evaluate_policy(choices, self.tables, self._vocabulary(policy))

    def learn(self, name: str, discount: float) -> tuple[Policy, bool]:
        """The best policy in the tables, and whether policy iteration found it."""
        cells = self.tables.cells
        policy = as_policy(name, self.layout, cells, plan(self.layout, cells, discount), self._vocabulary(NULL))
        return policy, is_endless(self.layout, cells, discount)

    def _own_value(self) -> float:
        if self.logs:
            with finite_totals():
                return tallies.logged_mean(self.layout, self.logs, self._vocabulary(NULL), self.progress)
        own = worth(Schedule(self.template, NULL), self.progress)
        if own.obstacle:
            raise tallies.not_finite(own.obstacle)
        return own.value

    def _vocabulary(self, policy: Policy) -> Vocabulary:
        model = self.template.model
        reward = [model.reward] if model.reward else []
        base = Vocabulary(self.logs.categories, reward) if self.logs else Vocabulary.inferred(model.mechanisms, reward)
        return base.extended(rule.expression for rule in policy.rules)

    def _require_null_in_state(self, policy: Policy, example: int) -> None:
        """If `null` reads only the state, it is one more policy that reads the state, and the tables show which."""
        timeline = self.layout.timeline
        are_chained = any(
            timeline.is_action(child) or timeline.children_within_step(child)
            for k in Choices(self.layout, policy).starts
            if len(actions := timeline.actions(k)) > 1
            for action in actions
            for child in timeline.children_within_step(action)
        )
        if are_chained or not Checker(self.layout.problem).criterion("randomized").holds:
            raise Error(
                f"the policy `{quoted(policy.name)}` leaves `{self.template.vertex(example)}` to `null`, "
                "and a valid state does not identify what `null` does after other decisions have changed",
                help="set every decision, or use a state that passes `check randomized`",
            )


def studied(template: Template, logs: Logs | None) -> Template:
    """The model at the horizon of the logs. Simulated logs bring the edges of whatever made them."""
    if template.model.reward is None:
        raise Error("the model has no reward", help="declare one, such as `reward Y[t]`")
    if logs is None:
        horizon_to_run(template)
        return template
    model = template.model
    if isinstance(logs, SimulatedLogs):
        origin = logs.schedule.template.model
        edges = [edge for edge in origin.edges if edge.is_implied]
        for name in dict.fromkeys(rule.target.name for rule in logs.schedule.policy.rules):
            rules = [rule for rule in logs.schedule.policy.rules if rule.target.name == name]
            edges += (edge for edge in implied_edges(rules, origin.params) if edge.pairings)
        hidden = (term for term in origin.latents if term.name not in logs.names)
        model = replace(model, edges=(*model.edges, *edges), latents=(*model.latents, *hidden))
        return Template(replace(model, horizon=template.horizon or logs.schedule.horizon))
    return template if template.horizon else Template(replace(model, horizon=_decisions_in(template, logs.steps)))


def _decisions_in(template: Template, steps: int) -> int:
    """n rows are n decisions, or n - 1 when the reward sits on the next row."""
    timeline = (process := Problem(template, State("")).at(steps)).timeline
    on_next_row = any(vertex // timeline.width > steps for vertex in process.payments.reads(steps))
    if on_next_row and steps == 1:
        raise Error("the logs have one step, and the reward comes at the next", help="log the step with the reward")
    return steps - on_next_row


def is_stale(logs: Logs, template: Template) -> bool:
    """Whether the logs were simulated from other mechanisms than the model now has."""
    origin, model = logs.schedule.template.model if isinstance(logs, SimulatedLogs) else template.model, template.model
    return (origin.mechanisms, origin.params) != (model.mechanisms, model.params)
