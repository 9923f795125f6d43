"""What `missing` means for one design: which blanks are read past, and how."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...errors import Error
from ...logs.episodes import Logs
from ...logs.sheet import Blank
from ...model.expressions import Number, terms_in
from ...model.model import Missingness
from ...model.terms import quoted
from ...model.unseen import blank_code
from ..missing.chances import Predictors
from .plan import Design
from .readers import required_state


@dataclass(frozen=True)
class ExplainedBlanks:
    design: Design
    logs: Logs

    @cached_property
    def at_random(self) -> list[str]:
        """In the order in which they are logged."""
        return sorted(self._declared("at random"), key=self._position)

    @cached_property
    def unseen(self) -> dict[str, float]:
        """For each, the code that a blank is read as: that of no text, or a number below all the others."""
        names = sorted(self._declared("unseen") - self._computed_with)
        for name in names:
            self._refuse_readers(name)
        return {name: 0.0 if name in self.logs.categories else _below_all(self.logs, name) for name in names}

    def predictors(self) -> dict[str, Predictors]:
        """A blank in an action, an ending or a lost outcome is itself something that is always logged."""
        logs, explained = self.logs, self.design.study.with_blanks("at random")
        known = {*self._fixed, *self._computed_with.difference(explained), *self.unseen}
        names = [name for name in logs.names if name in self.design.template.numbers]
        order = sorted(set(logs.may_be_blank).intersection(names) - known, key=self._position)
        always = [name for name in names if name not in order]
        return {
            name: Predictors(always, order[:n], order[n:], logs.categories)
            for n, name in enumerate(order)
            if name in self.at_random
        }

    def notes(self) -> Iterator[str]:
        for name, code in self.unseen.items():
            yield f"a blank {quoted(name)} was unseen by whoever decided, so it is a value of its own, written {code:g}"

    def advice(self, blank: Blank) -> str | None:
        """For a blank that stopped the reading."""
        name, written = blank.name, quoted(blank.name)
        if name in self._fixed or not blank.message.startswith("column"):
            is_declared = name in self.design.template.model.missing
            return f"`missing` cannot stand in for an action or an ending: {blank.help}" if is_declared else blank.help
        if name in {term.name for term in terms_in(self.design.estimand.selecting or Number(1))}:
            return f"a variable with blanks cannot choose a subgroup: {blank.help}"
        unseen = f", or `missing {written} unseen` if whoever decided did not see it either"
        return f"{blank.help}; or write `missing {written} at random`{unseen * (name not in self._computed_with)}"

    def _declared(self, why: Missingness) -> set[str]:
        read = {term.name for term in self.design.stages.terms()}
        return read.intersection(self.design.study.with_blanks(why)) - self._fixed

    @cached_property
    def _fixed(self) -> set[str]:
        """What says which transitions there are."""
        conditions = self.design.stages.order.conditions
        return {*self.design.template.action_names, *(name for each in conditions for name in each.names)}

    @cached_property
    def _computed_with(self) -> set[str]:
        expressions = self.design.template.model.reward, self.design.estimand.options.propensity
        return {term.name for each in expressions if each for term in terms_in(each)}

    def _position(self, name: str) -> tuple[bool, bool, bool, int]:
        """Baseline variables, then those of a row before and after its decision, and last a final outcome."""
        template, timeline = self.design.template, self.design.stages.order.timeline
        variable = template.numbers[name]
        is_series = template.is_indexed(variable)
        is_final = not is_series and timeline.known(variable) > 1
        return is_final, is_series, variable in timeline.late(1), variable

    def _refuse_readers(self, name: str) -> None:
        if self.design.estimand.policies is None:
            reader = "a learned policy"
        elif any(term.name == name for term in required_state(self.design.estimand).terms):
            reader = "a policy"
        else:
            return
        raise Error(
            f"{reader} would read `{quoted(name)}`, and cannot say what to do where that is unseen",
            help="in the logs, fill its blanks with a value of their own, such as 'unknown'",
        )


def _below_all(logs: Logs, name: str) -> float:
    low, high, is_whole = np.inf, -np.inf, True
    for block in logs.blocks([name]):
        column = block.columns[name]
        has_row = np.arange(len(column))[:, None] < block.lengths if column.ndim > 1 else True
        values = column[has_row & ~block.blanks.get(name, np.zeros(column.shape, bool))].astype(float)
        low, high = min(low, values.min(initial=np.inf)), max(high, values.max(initial=-np.inf))
        is_whole &= not (values % 1).any()
    return blank_code(low, high, is_whole)
