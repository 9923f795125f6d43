"""An estimate's methods paragraph, written from its plan."""

from collections.abc import Iterator, Sequence
from typing import Final

from ...dsl.reports.contents import Answer
from ...dsl.reports.grounds import instrument_of
from ...dsl.results.learning import Estimate, FromState, Learned, Sensitivity
from ...dsl.text.spelling import ending_text, expression_text
from ..text.base import counted
from .flow import step_length

_ORDER: Final = ("population", "outcome", "state", "losses", "pooling", "method", "units")
"""Of the plan's topics. Any other follows these."""


def paragraph(answer: Answer) -> str:
    result = answer.result
    if not isinstance(result, FromState):
        return ""
    sentences = [_aim(result, answer), *_setting(answer)]
    names = {term.name for edge in answer.edition.model.edges for term in (edge.source, edge.target)}
    names.update(answer.policies)
    for topic in dict.fromkeys([*_ORDER, *result.plan]):
        sentences += _account(topic, result)
        # A clause may open with a variable's name, which must keep its case.
        sentences += (
            f"{clause if clause.split()[0].strip(',') in names else clause[0].upper() + clause[1:]}."
            for clause in result.plan.get(topic, ())
        )
    if any(row.left is not None for row in (result, *getattr(result, "rows", ()))):
        sentences.append("Where the logs lack a policy's action, the decision is left to the logged policy.")
    if result.biased:
        sentences.append("Nothing guarantees this answer: it may be biased.")
    return " ".join(sentences)


def _aim(result: FromState, answer: Answer) -> str:
    model = answer.edition.model
    source = "the model's own mechanisms" if result.exact else counted(round(result.episodes or 0), "episode")
    if isinstance(result, Estimate) and result.effect:
        return f"We computed `{result.effect}` from {source}."
    reward = f"`{expression_text(model.reward)}`" if model.reward else "the reward"
    steps = counted(result.horizon, "step")
    outcome = f"the expected total of {reward} over {steps}"
    outcome += f", discounted by {model.discount} a step," if model.discount != 1 else ""
    if isinstance(result, Learned):
        source = source if result.exact else counted(round(result.trained_on or 0), "episode")
        learned = f"We learned the policy `{result.policy}` by {result.method}, with discount {result.discount}"
        judged = f" We estimated {outcome} under it on {counted(round(result.episodes or 0), 'other episode')}."
        return f"{learned}, from {source}." + judged * bool(result.episodes)
    if isinstance(result, Sensitivity):
        gap = f"the difference between `{result.policy}` and `{result.baseline}` in {outcome}"
        return f"From {source}, we found how strong hidden confounding must be to explain away {gap.rstrip(',')}."
    if not isinstance(result, Estimate):
        return f"We studied {outcome} in {source}."
    outcome = f"the risk of {reward} within {steps}" if result.is_risk else outcome
    policies = [_policy(name) for name in dict.fromkeys(row.policy or "" for row in result.rows)]
    against = f" against {_policy(result.baseline)}" if result.baseline else ""
    names = [f"`{name}`" for name in result.rows[0].group]
    groups = f", within each subgroup of {_listed(names)}" if names else ""
    verb = "bounded" if result.rows[0].bounds else "computed" if result.exact else "estimated"
    return f"We {verb} {outcome} under {_listed(policies)}{against}{groups}, from {source}."


def _setting(answer: Answer) -> Iterator[str]:
    if answer.where:
        yield f"Only the episodes with `{answer.where}` count."
    if answer.among:
        yield f"The value is taken `among {answer.among}`."
    if length := answer.dataset and step_length(answer.dataset.origin):
        yield f"A step is {length}."
    if endings := [f"`{ending_text(each)}`" for ending in answer.edition.endings for each in ending.declared]:
        yield f"Follow-up ends by {_listed(endings)}."


def _account(topic: str, result: FromState) -> Iterator[str]:
    """What was done about a topic. The plan's own clauses then say why."""
    method = getattr(result, "method", None)
    if topic == "state" and result.state and method != "mean":
        yield f"We adjusted for the state {_listed([f'`{each}`' for each in result.state])}."
    if topic == "method" and (instrument := instrument_of(result)):
        yield f"We took `{instrument.name}` as an instrument" + (
            ", and assumed that the hidden cause shifts the outcome alike whatever the action, which no logs can check."
            if instrument.additive
            else ", and the bounds assume nothing beyond the graph."
        )
    elif topic == "method" and result.confounding:
        strength = "any strength" if result.confounding == "any" else f"a strength up to {result.confounding}"
        yield f"The bounds allow for hidden confounding of {strength}."
    elif topic == "method" and isinstance(result, Estimate):
        yield from _estimator(result)
    if topic == "units" and any(row.interval for row in getattr(result, "rows", ()) or [result]):
        yield "Intervals are at 95%, and come from influence values, with no resampling."
    if topic == "units" and isinstance(result, Estimate):
        if any(point.band for row in result.rows for point in row.curve or ()):
            yield "The band around a curve holds for all of its steps at once."
        if result.heterogeneity is not None:
            yield "We tested for a difference between the subgroups."


def _estimator(result: Estimate) -> Iterator[str]:
    if result.method == "formula":
        yield "We evaluated the identifying formula" + ("." if result.exact else " on the frequencies in the logs.")
    elif result.method == "mean" and not result.exact:
        yield "The estimate is the mean of the episodes' totals."
    elif "doubly robust" in result.rows[0].estimators and not result.exact:
        fitted = "regressions" if result.method == "regression" else "tables of frequencies"
        yield f"The estimator is doubly robust: the iterated g-formula, corrected with weights, on {fitted}."


def _policy(name: str) -> str:
    return "the logged policy" if name == "null" else f"`{name}`"


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
