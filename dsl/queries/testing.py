"""`test`. It imports NumPy when first run."""

from collections.abc import Collection
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from ...engine.criteria.process import Problem
from ...engine.errors import Error
from ...engine.independence.claims import DEPTH, names_in
from ...engine.model.template import Template
from ...engine.model.terms import Term
from ...engine.model.unseen import with_true_values
from ..results import testing as results
from ..syntax import testing as syntax
from ..workspace import Workspace, execute
from .common import assumptions, heading

if TYPE_CHECKING:
    from ...engine.independence.sample import Sample
    from ...engine.independence.screening import Screen
    from ...engine.independence.trial import Finding
    from ...engine.logs.followup import Followup


@execute.register
def _test_state(statement: syntax.StateTest, workspace: Workspace) -> results.StateTest:
    from ...engine.independence.states import state_claims, state_findings

    template, state = workspace.template, workspace.state(statement.state)
    problem = Problem(_as_seen(workspace), state)
    followup = _followed(workspace)
    depth = DEPTH if statement.depth is None else statement.depth
    as_logged = Problem(followup.template, state)
    claims = state_claims(as_logged, followup.horizon, followup.logs.names, depth, template.is_running)
    notes = list(assumptions(template))
    if claims.last < followup.horizon:
        notes.append(f"this state grows with t, so only steps 1 to {claims.last} were tested")
    inside = names_in([*claims.forgotten, *(claim._replace(lefts=()) for claim in claims.news)])
    screen = _screen(workspace, followup, inside, names_in([*claims.actions, *claims.news]) - inside)
    findings = state_findings(screen, claims, problem, workspace.progress)
    fields = _tested(followup, screen.sample, findings, notes)
    forgotten = fields["tests"][0].left if fields["rejected"] else None
    return results.StateTest(**heading(statement, tuple(notes)), **fields, forgotten=forgotten)


@execute.register
def _test_graph(statement: syntax.GraphTest, workspace: Workspace) -> results.GraphTest:
    from ...engine.independence.defined import testable
    from ...engine.independence.implied import graph_claims
    from ...engine.independence.selectors import Selectors
    from ...engine.independence.trial import trial

    followup, progress = _followed(workspace), workspace.progress
    depth = DEPTH if statement.depth is None else statement.depth
    logged, selectors = followup.logs.names, Selectors.of(followup)
    claims = graph_claims(followup.template, followup.horizon, logged, selectors, depth, progress)
    claims = testable(claims, workspace.model)
    if workspace.template.is_running:
        claims = [claim.after_the_start() for claim in claims]
    screen = _screen(workspace, followup, names_in(claims))
    findings = trial(screen, claims, sum(len(claim.lefts) for claim in claims), progress)
    notes: list[str] = []
    fields = _tested(followup, screen.sample, findings, notes)
    return results.GraphTest(**heading(statement, tuple(notes)), **fields)


def _followed(workspace: Workspace) -> "Followup":
    from ...engine.independence.sample import followed

    if (logs := workspace.logs) is None:
        raise Error("there are no logs to test on", help='`load "logs.csv"`, or `simulate 1000 episodes`')
    return followed(_as_seen(workspace), logs, workspace.declared.endings)


def _as_seen(workspace: Workspace) -> Template:
    """The graph of the logs, in which the true value behind an unseen blank is a hidden cause."""
    from ...engine.independence.sample import unseen_in

    template, logs = workspace.template, workspace.logs
    unseen = unseen_in(template, logs, workspace.declared.endings) if logs else []
    return Template(with_true_values(template.model, unseen)) if unseen else template


def sampling_notes(sample: "Sample") -> list[str]:
    remarks = {
        f"the logs are large, so {len(sample.steps):,} of their rows were drawn": sample.is_part,
        "each row was taken for as many identical episodes as its weight": sample.is_counted,
        "episodes were drawn in proportion to their sampling weights": sample.heaviest,
        "steps were pooled, and far-apart stretches of an episode taken as independent": sample.is_stretched,
        "blanks are at random, so more cells were left out until each had the same chance of showing": sample.at_random,
        "an unseen blank was taken for a value of its own, and its true value for a hidden cause": sample.unseen,
    }
    return [remark for remark, applies in remarks.items() if applies]


def _screen(workspace: Workspace, followup: "Followup", names: set[str], others: Collection[str] = ()) -> "Screen":
    """A blank in one of the `others` is no error."""
    from ...engine.independence.dependence import Tester
    from ...engine.independence.sample import Sample, unseen_in
    from ...engine.independence.screening import Screen

    workspace.progress("reading the logs", None)
    # After a fresh start, what a hidden variable does to the logged ones can drift, though no mechanism changes.
    pools = workspace.template.model.stationary and workspace.template.is_running
    unseen = unseen_in(workspace.template, followup.logs, workspace.declared.endings)
    return Screen(Tester(Sample(followup, sorted({*names, *others}), pools, may_be_blank=others, unseen=unseen)))


def _tested(followup: "Followup", sample: "Sample", findings: list["Finding"], notes: list[str]) -> dict[str, Any]:
    """The fields of `results.GraphTest`. What the test assumed is added to `notes`."""
    import numpy as np

    from ...engine.independence.dependence import LEVEL, holm, weakest_seen

    tested = sorted((f for f in findings if f.evidence.rows), key=lambda f: (f.evidence.log_p, -f.evidence.share))
    ps = holm(np.array([found.evidence.log_p for found in tested], float)).tolist()
    spelt, conditions = cache(Term.plain), {id(found.given): found.given for found in tested}
    given = {key: tuple(map(spelt, terms)) for key, terms in conditions.items()}
    tests = tuple(
        results.Independence(
            left=spelt(found.left),
            right=spelt(found.right),
            given=given[id(found.given)],
            p=p,
            rejected=p <= LEVEL,
            rows=found.evidence.rows,
            action=spelt(found.action) if found.action else None,
        )
        for found, p in zip(tested, ps, strict=True)
    )
    p, lefts = min(ps, default=1.0), {found.left for found in tested}
    names = {left.name for left in lefts}
    remarks = {
        "so few clusters can contradict little": sample.has_few_units and sample.is_clustered,
        "so few episodes can contradict little; if `stationary` is true, it lets long ones count for more": (
            sample.has_few_units and not sample.is_clustered
        ),
        "some conditions were adjusted for by regression, so p is approximate": (
            not all(found.evidence.is_exact for found in tested)
        ),
        "some episodes stop for a reason that is not in the graph, which can itself make variables dependent": (
            sample.stops_early and followup.order.at_end and p <= LEVEL
        ),
    }
    notes += (*sampling_notes(sample), *(remark for remark, applies in remarks.items() if applies))
    for found in islice((f for f, own in zip(tested, ps, strict=True) if f.evidence.may_be_shape and own > LEVEL), 1):
        notes.append(
            f"{found.left.plain()} and {found.right.plain()} look dependent, but {found.evidence.rows:,} rows are too "
            "few to tell that from a nonlinear effect of the conditions on both"
        )
    return {
        "p": p,
        "rejected": p <= LEVEL,
        "episodes": len(sample.lengths),
        "tests": tests,
        "untested": sum(not f.evidence.rows and _lag(f) < sample.longest - 1 for f in findings),
        "variables": tuple(name for name in followup.template.names if name in names),
        "depth": max((-offset for left in lefts for offset in left.offsets()), default=0),
        "weakest": weakest_seen(sample, float(np.median([t.rows for t in tests])), LEVEL / len(tests))
        if tests
        else None,
    }


def _lag(found: "Finding") -> int:
    return sum(found.right.offsets()[:1]) - sum(found.left.offsets()[:1])
