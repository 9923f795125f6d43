"""What a model takes for granted, and no logs can confirm."""

from collections.abc import Iterator
from typing import Final, NamedTuple

from ...dsl.reports.contents import Edition
from ...dsl.text.spelling import expression_text
from ...engine.model.groups import abridged
from ...engine.model.terms import quoted

_BLANKS: Final = {
    "at random": "Whether a cell of {} is blank may depend on whatever else was logged, and not on its own value.",
    "unseen": "Where a cell of {} is blank, whoever decided did not see it either.",
}


class Assumption(NamedTuple):
    name: str
    text: str


def of(edition: Edition) -> Iterator[Assumption]:
    model = edition.model
    hidden = [quoted(term.name) for term in model.latents]
    hidden += (str(edge) for edge in model.edges if edge.arrow == "<->" and edge.pairings)
    declared = f"The only hidden causes are those declared: `{abridged(hidden)}`." if hidden else ""
    yield Assumption(
        "No other confounding",
        (declared or "Nothing outside the graph is a common cause of two of its variables.")
        + " Each missing arrow is a claim, and no test on logs can rule out hidden confounding.",
    )
    if model.discovery:
        yield Assumption(
            "A learned graph", "Some edges were learned from logs. One that was too faint to find is taken as absent."
        )
    yield Assumption(
        "Consistency",
        "An action that a policy takes has the same effects as that action had in the logs, "
        "and no episode's actions affect another episode.",
    )
    yield Assumption("Measurement", "What is logged has no error, and happened in the order that the graph gives.")
    for ending in edition.endings:
        if ending.kind == "censored" and ending.condition:
            yield Assumption(
                "Loss to follow-up",
                f"Whether `{expression_text(ending.condition)}` depends only on its causes in the graph. "
                "What became of those who were lost is never seen.",
            )
        elif ending.kind == "censored":
            yield Assumption(
                "Follow-up that just stops",
                "Such an episode went on unseen, and stopped for no reason beyond its state and action.",
            )
        elif not ending.condition:
            yield Assumption("Follow-up that just stops", "Such an episode was over, and earned nothing more.")
    for why, claim in _BLANKS.items():
        if names := [quoted(name) for name, own in model.missing.items() if own == why]:
            yield Assumption(f"Blanks {why}", claim.format(f"`{abridged(names)}`"))
    if model.stationary:
        yield Assumption("Stationarity", "Each step follows the same laws, also past the end of the logs.")
    if model.start == "running":
        yield Assumption("The start", "The process ran by the same graph long before its first logged row.")
    elif any(edge.source.moves for edge in model.edges):
        yield Assumption("The start", "Step 1 is the true start: nothing unlogged before it links what came after.")
