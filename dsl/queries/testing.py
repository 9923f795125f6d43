"""`test`. It imports NumPy when first run."""

from typing import TYPE_CHECKING, Any

from ...engine.criteria.process import Problem
from ...engine.errors import Error
from ..results import testing as results
from ..syntax import testing as syntax
from ..workspace import Workspace, execute
from .common import assumptions, heading

if TYPE_CHECKING:
    from ...engine.independence.claims import Claims
    from ...engine.logs.followup import Followup


@execute.register
def _test_state(statement: syntax.StateTest, workspace: Workspace) -> results.StateTest:
    from ...engine.independence.claims import memoryless_claims

    state = workspace.state(statement.state)
    Problem(workspace.template, state)
    followup = _followup(workspace)
    claims, last = memoryless_claims(Problem(followup.template, state), followup.horizon)
    notes = list(assumptions(workspace.template))
    if last < followup.horizon:
        notes.append(f"this state grows with t, so only steps 1 to {last} were tested")
    fields = _tested(workspace, followup, claims, notes)
    forgotten = fields["tests"][0].left if fields["rejected"] else None
    return results.StateTest(**heading(statement, tuple(notes)), **fields, forgotten=forgotten)


@execute.register
def _test_graph(statement: syntax.GraphTest, workspace: Workspace) -> results.GraphTest:
    from ...engine.independence.implied import graph_claims
    from ...engine.independence.selectors import Selectors

    followup = _followup(workspace)
    selectors = Selectors.of(followup)
    claims = graph_claims(followup.template, followup.horizon, followup.logs.names, selectors, workspace.progress)
    notes: list[str] = []
    fields = _tested(workspace, followup, claims, notes)
    return results.GraphTest(**heading(statement, tuple(notes)), **fields)


def _followup(workspace: Workspace) -> "Followup":
    from ...engine.logs.followup import Followup, logged_decisions
    from ...engine.logs.stops import as_logged

    template, logs = workspace.template, workspace.declared.logs
    if logs is None:
        raise Error("there are no logs to test on", help='`load "logs.csv"`, or `simulate 1000 episodes`')
    # A test reads every row of a running process, and leaves out only the claims that reach before the first.
    horizon = None if template.is_running else template.model.horizon
    horizon = horizon or max(logged_decisions(template, logs), 1 if template.periodic else template.horizon or 1)
    return Followup(template.at_horizon(horizon), logs, as_logged(workspace.declared.endings, logs))


def _tested(workspace: Workspace, followup: "Followup", claims: "Claims", notes: list[str]) -> dict[str, Any]:
    """The fields of `results.GraphTest`. What the test assumed is added to `notes`."""
    import numpy as np

    from ...engine.independence.claims import Claims
    from ...engine.independence.dependence import LEVEL
    from ...engine.independence.sample import FEW_EPISODES
    from ...engine.independence.trial import trial

    if workspace.template.is_running:
        claims = Claims(claims.terms, [block.after_the_start() for block in claims.blocks])
    tested, evidence, ps, sample = trial(followup, claims, workspace.progress)
    spelt = np.array([term.plain() for term in claims.terms], object)
    conditions = np.fromiter((tuple(term.plain() for term in block.fullest) for block in claims.blocks), object)
    columns = spelt[claims.lefts], spelt[claims.rights], conditions[claims.owners]
    tests = tuple(
        results.Independence(left=left, right=right, given=given, p=p, rejected=p <= LEVEL, rows=rows)
        for left, right, given, p, rows in zip(
            *(each[tested] for each in columns), ps.tolist(), evidence["rows"].tolist(), strict=True
        )
    )
    p = tests[0].p if tests else 1.0
    remarks = {
        f"the logs are large, so {len(sample.owners):,} of their rows were drawn for the test": sample.is_part,
        "each row was taken for as many identical episodes as its weight": sample.is_counted,
        "episodes were drawn in proportion to their sampling weights": sample.heaviest,
        "steps were pooled, and far-apart stretches of an episode taken as independent": sample.is_pooled,
        "so few episodes can contradict little; if `stationary` is true, it lets long ones count for more": (
            len(sample.lengths) < FEW_EPISODES and not sample.is_pooled
        ),
        "some conditions were adjusted for by regression, so p is approximate": not evidence["is_exact"].all(),
        "some episodes stop for a reason that is not in the graph, which can itself make variables dependent": (
            sample.stops_early and followup.order.at_end and p <= LEVEL
        ),
    }
    notes += (remark for remark, applies in remarks.items() if applies)
    for doubtful in np.flatnonzero(evidence["may_be_shape"] & (ps > LEVEL))[:1]:
        test = tests[doubtful]
        notes.append(
            f"{test.left} and {test.right} look dependent, but {test.rows} rows are too few to tell that "
            "from a nonlinear effect of the conditions on both"
        )
    untested = len(claims) - len(tests)
    return {"p": p, "rejected": p <= LEVEL, "episodes": len(sample.lengths), "tests": tests, "untested": untested}
