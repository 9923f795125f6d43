"""What a running process did before step 1: its mechanisms under `null`, from a start that it has since forgotten."""

from collections.abc import Iterable
from graphlib import TopologicalSorter

from ..errors import Error
from ..expressions.compiling import CompiledExpression, inputs_of
from ..model.expressions import Category, Expression, Number, Time, terms_in
from ..model.marks import read_in_view
from ..model.mechanisms import rule_at, with_params
from ..model.model import Mechanism
from ..model.terms import Term
from .schedule import Program, Schedule, Slot, Task, no_mechanism


class Prelude:
    """Stage k < 0 draws all of step k + 1. No episode ends there, and nothing is paid."""

    def __init__(self, schedule: Schedule) -> None:
        template = schedule.template
        self.schedule = schedule
        self.periodic = sorted(template.names[variable] for variable in template.periodic)
        self.baseline = sorted(template.names[variable] for variable in schedule.baseline)
        self.step = _stage(self._repeated(name) for name in self.periodic)
        reads = [slot for task in self.step.tasks for slot in task.reads if not slot.is_fixed]
        self.lag = max([0, *(1 - slot.step for slot in reads)])
        """The longest lag in the mechanisms."""
        lagged = (Slot(slot.name, step, False) for slot in reads for step in range(slot.step, 1))
        self.memory = frozenset([*lagged, *(Slot(name, 0, True) for name in self.baseline)])
        """All that a step needs of what came before it."""
        self._fixed_tasks = [self._once(name) for name in self.baseline]
        self._seeds = {name: self._seed(name) for name in self.periodic}
        rewarded = terms_in(template.model.reward) if template.model.reward else ()
        offsets = [offset for term in rewarded for offset in term.offsets()] or [0]
        self.history = max(self.lag, max(offsets) - min(offsets))
        """How many steps before step 1 the logs show."""
        self.depth = max(1, self.history, 1 - self._earliest_read())
        """How many steps before step 1 an episode needs."""

    def opening(self, slots: Iterable[Slot]) -> Program:
        """The forgotten start: it draws the baseline, and gives these slots their first values."""
        seeds = (self._seeds[slot.name]._replace(target=slot) for slot in sorted(slots) if not slot.is_fixed)
        return _stage([*self._fixed_tasks, *seeds])

    def _repeated(self, name: str) -> Task:
        template = self.schedule.template
        general = [rule for rule in template.model.mechanisms if not rule.step]
        if not (rule := rule_at(general, name, 1, self.schedule.horizon)):
            error = no_mechanism(template, template.at(template.numbers[name], 0))
            raise Error(f"{error.message}, so the process cannot have been running", error.place, error.help)
        if Time() in inputs_of(rule.expression):
            raise Error(
                f"the mechanism of `{rule.target}` reads `t`, so a running process would never settle",
                rule.target.place,
                "declare `start fresh`, or give the steps that differ mechanisms of their own",
            )
        return self._task(Slot(name, 1, False), rule)

    def _once(self, name: str) -> Task:
        template = self.schedule.template
        if not (rule := rule_at(template.model.mechanisms, name, 1, self.schedule.horizon)):
            raise no_mechanism(template, template.numbers[name])
        return self._task(Slot(name, 0, True), rule)

    def _seed(self, name: str) -> Task:
        """A variable starts as it would at step 1, if it has a mechanism for that which reads nothing."""
        model = self.schedule.template.model
        words = self.schedule.vocabulary.categories.get(name)
        rule = rule_at(model.mechanisms, name, 1, self.schedule.horizon)
        assert rule
        if inputs_of(with_params(rule.expression, model.params)):
            constant: Expression = Category(words[0]) if words else Number(0)
            rule = Mechanism(rule.target, constant)
        return self._task(Slot(name, 0, False), rule)

    def _task(self, target: Slot, rule: Mechanism) -> Task:
        vocabulary = self.schedule.vocabulary
        expression = with_params(rule.expression, self.schedule.template.model.params)
        expression = read_in_view(expression, self.schedule.marks, is_running=True)
        label = f"the mechanism of `{rule.target}`"
        formula = CompiledExpression(expression, vocabulary, label, target.name in vocabulary.categories)
        return Task(target, formula, tuple(map(self._source, formula.inputs)))

    def _source(self, leaf: Term | Time) -> Slot | None:
        """What has yet to happen, such as a numbered step or a single decision, reads as 0."""
        if isinstance(leaf, Time):
            raise Error("a variable with no step reads `t`, which a running process does not have", help="write 1")
        if leaf.moves:
            return Slot(leaf.name, 1 + leaf.offsets()[0], False)
        return Slot(leaf.name, 0, True) if leaf.name in self.baseline else None

    def _earliest_read(self) -> int:
        return min(
            (
                slot.step if slot.is_fixed else steps.start + slot.step
                for stage, steps in self.schedule.runs
                for slot in {*stage.watched}.union(*(task.reads for task in stage.tasks))
                if slot.name in self.periodic
            ),
            default=1,
        )


def _stage(tasks: Iterable[Task]) -> Program:
    makers = {task.target: task for task in tasks}
    parents = {target: sorted(task.reads & makers.keys()) for target, task in makers.items()}
    return Program(tuple(makers[target] for target in TopologicalSorter(parents).static_order()), ())


def never_settles(reason: str) -> Error:
    return Error(
        f"`start running` needs the mechanisms to settle to one law under `null`, but {reason}",
        help="declare `start fresh`, or let that variable forget its past",
    )
