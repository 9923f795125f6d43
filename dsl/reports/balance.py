"""The balance behind an estimate, for a script that did not ask for it."""

from dataclasses import replace
from itertools import groupby

from ...engine.errors import Error
from ..formats.estimates.balance import worst
from ..journal import Entry
from ..results.learning import Estimate
from ..results.studies import Balance, Imbalance
from ..syntax import Script, learning
from ..syntax.base import PYTHON
from ..syntax.studies import ShowBalance
from ..workspace import Workspace
from .grounds import ask, with_state


def balance_query(entry: Entry, workspace: Workspace) -> ShowBalance | None:
    """None unless the estimate rests on weights for a state's members, and the script shows no balance for it."""
    statement, result, snapshot = entry
    if not (isinstance(statement, learning.Estimate) and isinstance(result, Estimate)):
        return None
    asked = statement.options
    if result.method not in ("tables", "regression") or result.exact or result.bounded:
        return None
    if asked.instrument or asked.within_support:
        return None
    policies = tuple(dict.fromkeys(filter(None, (*statement.policies, statement.baseline))))
    names = {policy.name for policy in policies}
    on_these_logs = (
        e.result for e in workspace.journal.entries if e.snapshot.declared.origin is snapshot.declared.origin
    )
    for shown in on_these_logs:
        if isinstance(shown, Balance) and shown.state == result.state and names <= {row.policy for row in shown.rows}:
            return None
    options = replace(asked, over_time=False, path=None, limit=learning.Options().limit)
    return ShowBalance(PYTHON, policies, statement.state, options)


def balance_of(query: ShowBalance, entry: Entry, workspace: Workspace) -> Balance | str:
    """On the model of the estimate's own time; or why it cannot be shown."""
    if entry.snapshot.declared.origin is not workspace.declared.origin:
        return "its logs were replaced before the report, and the script has no `show balance` for it"
    session = with_state(entry.snapshot, ())
    own = session.workspace
    own.declared = replace(entry.snapshot.declared, logs=workspace.declared.logs)
    own.learners, own.executor, own.progress = workspace.learners, workspace.executor, workspace.progress
    balance = ask(Script((query,)), session)
    if isinstance(balance, Error):
        return "it cannot be worked out here, and `show balance` says why"  # The cause may name an episode.
    assert isinstance(balance, Balance)
    return replace(balance, rows=_by_variable(balance.rows), notes=(), weights=dict)


def _by_variable(rows: tuple[Imbalance, ...]) -> tuple[Imbalance, ...]:
    """A rare category's name may give a row away. So each variable stands for the one that is furthest out."""
    unnamed = (replace(row, member=row.member.partition(" == ")[0]) for row in rows)
    return tuple(worst(own) for _, own in groupby(unnamed, lambda row: (row.policy, row.group, row.step, row.member)))
