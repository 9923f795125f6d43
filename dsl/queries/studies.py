"""`show balance` and `missing`."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ...engine.model.builder import unknown_variable
from ...engine.model.expressions import Operation, literal
from ..declaring.mechanisms import named_policy
from ..results import studies as results
from ..syntax import studies as syntax
from ..text import spelling
from ..workspace import Workspace, execute
from .common import assumptions, heading
from .learning import estimand_for, study_for
from .publishing import balance_writer

if TYPE_CHECKING:
    from ...engine.arrays import Array
    from ...engine.estimation.diagnostics.balance import Balance, Imbalance


@execute.register
def _declare_missing(statement: syntax.DeclareMissing, workspace: Workspace) -> None:
    if unknown := [term for term in statement.names if term.name not in workspace.variables]:
        raise unknown_variable(unknown[0], workspace.variables)
    own = {term.name: statement.why for term in statement.names}
    workspace.declare(missing=workspace.declared.model.missing | own)


@execute.register
def _show_balance(statement: syntax.ShowBalance, workspace: Workspace) -> results.Balance:
    from ...engine.estimation.diagnostics.balance import balance_of
    from ...engine.estimation.holdout.judging import judged
    from ...engine.estimation.plan.designing import required_design
    from ...engine.estimation.plan.planner import plan_for
    from ...engine.estimation.plan.subgroups import by_subgroup
    from .findings import count_of, group_of, subgroup_notes
    from .refusals import explaining_refusals

    asked = statement.options
    policies = tuple(named_policy(workspace, name) for name in statement.policies)
    write = balance_writer(statement, asked.path, workspace)
    study = study_for(asked, workspace)
    with explaining_refusals(statement, estimand := estimand_for(statement, study, policies, workspace)):
        design = required_design(judged(estimand))
        found = by_subgroup(design.estimand, lambda subgroup: balance_of(plan_for(design, subgroup)))
    rows = tuple(
        results.Imbalance(
            policy=balance.policy.name,
            group=group_of(asked, values),
            step=each.step,
            member=_member(each),
            before=each.before,
            after=each.after,
        )
        for values, balances in found.items()
        for balance in balances
        for each in balance.imbalances
    )
    firsts = [balances[0] for balances in found.values()]
    said = ([reason.text for reason in first.plan.reasons if reason.is_note] for first in firsts)
    notes = subgroup_notes(asked, dict(zip(found, said, strict=True)))
    return write(
        results.Balance(
            **heading(statement, tuple(dict.fromkeys((*assumptions(study.template), *notes)))),
            rows=rows,
            largest_before=_largest(row.before for row in rows),
            largest_after=_largest(row.after for row in rows),
            state=tuple(spelling.state_definitions(design.adjustment.state)),
            method="regression" if any(first.plan.method == "regression" for first in firsts) else "tables",
            episodes=count_of(sum(first.sample.size for first in firsts)) or 0,
            biased=design.is_biased,
            limit=asked.limit,
            weights=partial(_weights, [balance for balances in found.values() for balance in balances]),
        )
    )


def _member(imbalance: "Imbalance") -> str:
    if imbalance.level is None:
        return imbalance.member.plain()
    return spelling.expression_text(Operation("==", (imbalance.member, literal(imbalance.level))))


def _largest(differences: Iterable[float | None]) -> float | None:
    return max((abs(each) for each in differences if each is not None), default=None)


def _weights(balances: Sequence["Balance"]) -> dict[str, "Array"]:
    import numpy as np

    batches = [
        (np.full(len(steps), balance.policy.name), episodes, steps, weights)
        for balance in balances
        for episodes, steps, weights in balance.row_weights()
    ]
    columns = map(np.concatenate, zip(*batches, strict=True))
    return dict(zip(("policy", "episode", "step", "weight"), columns, strict=False))
