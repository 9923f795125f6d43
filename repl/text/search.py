"""Found states and sets as text."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Final

from ...dsl.results import search as results
from ...dsl.text.source import cells
from .base import Paint, counted, indented, lines, moment
from .checks import open_path

_OUTLOOKS: Final = {
    "no state": "No finite state survives, nor does the whole history",
    "whole history": "Only the whole history survives",
    "unknown": "The search for a state that survives reached its limit of work",
    "another state": "A state survives only if it drops a member",
    "larger state": "A larger state survives",
}


@lines.register
def _states(result: results.States, paint: Paint) -> Iterator[str]:
    count = len(result.states)
    if count:
        yield paint(f"{count} minimal state{'s' * (count != 1)}", "good") + ", smallest first" * (count > 1)
        yield from indented(result.statements)
    elif result.impossible:
        yield from _why_none(result, paint)
    elif result.complete:
        yield paint(f"no state up to depth {result.depth}", "bad")
        yield f"A deeper one works: {result.deeper}" if result.deeper else "Whether a deeper one works is not known."
    else:
        yield paint("no state was found", "bad")
    if not result.complete:
        stop = "was interrupted" if result.interrupted else "reached its limit of work"
        yield f"The search {stop}, so there may be {'more, and smaller ones' if count else 'one'}."
    elif result.more:
        yield f"There are more: add `limit {5 * count}`."


def _why_none(result: results.States, paint: Paint) -> Iterator[str]:
    yield paint("no finite state can exist", "bad") + f" among {result.among}"
    for obstacle in result.obstacles:
        yield from indented([obstacle.reason, *open_path(obstacle.witness, ())])
    yield (
        f"The whole history would do: {result.history}" if result.history else "The whole history would not do either."
    )
    if result.measure:
        yield f"A state would exist if you measured {', or '.join(' and '.join(names) for names in result.measure)}."
    elif any("<->" in (obstacle.witness or ()) for obstacle in result.obstacles):
        yield "The hidden cause behind `<->` would have to be measured."
    if result.transient:
        yield f"Bounds are available, since `{result.transient}` is transient: estimate g confounding 2"
    elif not result.history:
        yield "No state was found that gives bounds under `confounding`."


@lines.register
def _sets(result: results.Sets, paint: Paint) -> Iterator[str]:
    count = len(result.sets)
    if count:
        yield paint(f"{count} {result.kind}{'s' * (count != 1)}", "good") + moment(result.horizon, result.t)
    elif not result.interrupted:
        yield paint(f"no {result.kind.partition(' ')[2]} exists", "bad") + moment(result.horizon, result.t)
    yield from indented(f"{{{', '.join(members)}}}" if members else "{}, the empty set" for members in result.sets)
    if result.proved:
        yield "No adjustment set gives a smaller variance, in any linear model of this graph."
    if result.more and result.kind.startswith("smallest"):
        yield "There are others of the same size."
    else:
        yield from _cut_short(count, result.more, result.interrupted)


@lines.register
def _instruments(result: results.Instruments, paint: Paint) -> Iterator[str]:
    count = len(result.instruments)
    verdict = paint(counted(count, "instrument"), "good") if count else paint("no instrument was found", "bad")
    yield verdict + moment(result.horizon, result.t)
    yield from indented(
        each.name + f", given {', '.join(each.given)}" * bool(each.given) for each in result.instruments
    )
    yield from _cut_short(count, result.more, result.interrupted)


@lines.register
def _independencies(result: results.Independencies, paint: Paint) -> Iterator[str]:
    count = len(result.independencies)
    yield f"{count or 'no'} testable independenc{'y' if count == 1 else 'ies'}{moment(result.horizon, None)}"
    yield from indented(map(_independence, result.independencies))
    yield from _cut_short(count, result.more, result.interrupted)


def _independence(claim: results.Independence) -> str:
    return f"{claim.left} _||_ {claim.right}" + (f" | {', '.join(claim.given)}" if claim.given else "")


@lines.register
def _threats(result: results.Threats, paint: Paint) -> Iterator[str]:
    tried = counted(result.tried, "missing edge") + ("" if result.depth is None else f" up to lag {result.depth}")
    yield paint(f"{result.count or 'none'} of {tried} would break the state", "bad" if result.count else "good")
    groups = defaultdict(list)
    for threat in sorted(result.threats, key=lambda threat: (list(_OUTLOOKS).index(threat.outlook), len(threat.add))):
        groups[threat.outlook, threat.survivor].append(threat)
    for (outlook, survivor), threats in groups.items():
        title = f"Adding {', '.join(threats[0].add)} is enough" if threats[0].add else _OUTLOOKS[outlook]
        yield f"{title} ({counted(len(threats), 'edge')})" + (f": {survivor}" if survivor else "")
        width = max(cells(threat.edge) for threat in threats)
        for is_testable, label in ((False, "no test could reveal"), (True, "logs could reveal")):
            rows = [_threat(threat, width) for threat in threats if threat.testable == is_testable]
            yield from indented([paint(label, "quiet"), *indented(rows)] if rows else [])
    if result.undecided:
        yield f"No proof was found either way for {', '.join(result.undecided)}."
    if result.more:
        yield f"There are more: add `limit {result.count}`."


def _threat(threat: results.Threat, width: int) -> str:
    row = f"{threat.edge}{' ' * (width - cells(threat.edge))}  opens {' '.join(threat.witness)}"
    return f"{row}, breaks {_independence(threat.breaks)}" if threat.breaks else row


def _cut_short(count: int, more: bool, interrupted: bool) -> Iterator[str]:
    if interrupted:
        yield "The search was interrupted, so there may be more."
    elif more:
        yield f"There are more: add `limit {5 * count}`."


@lines.register
def _why(result: results.Why, paint: Paint) -> Iterator[str]:
    if result.needed:
        yield f"without {result.member}, {result.reason}"
        yield from open_path(result.witness, result.given)
    else:
        yield f"the state passes without {result.member}"
