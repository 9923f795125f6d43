"""All that is settled before any outcome model is fitted. Results and reports are written from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import NamedTuple

from ...expressions.vocabulary import Vocabulary
from ...logs.stages import Stages
from ...model.mechanisms import Policy
from ...model.template import Template
from ...model.terms import Term
from ..data.nodes import Nodes
from ..data.rewards import RewardRange
from ..data.sample import Sample
from ..data.shards import Shard
from ..study import Estimand, NuisanceMethod, Reason, Study
from ..targets.targets import Targets
from .requirements import Adjustment, Requirements


class Population(NamedTuple):
    """Where in the logs a policy takes over."""

    history: int = 0
    """How many first rows of each episode come before decision 1."""
    starts_anywhere: bool = False
    """Whether every row counts as a start, and not only the first."""


@dataclass(frozen=True)
class Design:
    """What the graph decides. It is the same for every subgroup, and however many rows the logs have."""

    estimand: Estimand
    requirements: Requirements
    adjustment: Adjustment
    predictors: frozenset[Term]
    """The members of the state that are there only to narrow the interval."""
    stages: Stages
    population: Population
    vocabulary: Vocabulary
    is_mean: bool
    """Whether the mean of the logs is the answer, so that it needs no state."""
    is_biased: bool
    reasons: tuple[Reason, ...]
    shard: Shard | None = field(default=None, kw_only=True)
    """The part of each cohort that is read, if a regression cannot hold it all."""

    @property
    def study(self) -> Study:
        return self.estimand.study

    @property
    def policies(self) -> tuple[Policy, ...]:
        return self.estimand.policies or ()

    @property
    def template(self) -> Template:
        return self.requirements.template

    @property
    def discount(self) -> float:
        return float(self.template.model.discount)

    @property
    def categorical(self) -> frozenset[str]:
        """The variables whose values are names: text, and numbers that were declared so."""
        return frozenset((*self.vocabulary.categories, *self.template.model.on_scale("categorical")))

    @property
    def numeric(self) -> frozenset[str]:
        """Those that were declared to be quantities."""
        return frozenset(self.template.model.on_scale("numeric")) - self.categorical

    def sees_null(self, policy: Policy) -> bool:
        """Whether the state shows what `null` does wherever a table of this policy has no row."""
        if self.is_biased or self.adjustment.needs_products or not policy.has_tables:
            return True
        filling = replace(self.requirements, policies=(policy,), fills_tables=True).adjustment(self.adjustment.state)
        return isinstance(filling, Adjustment) and filling == self.adjustment


@dataclass(frozen=True)
class Plan(Design):
    """A design, with the rows of one cohort and the method that suits them."""

    method: NuisanceMethod
    sample: Sample | None
    """None for endless logs."""
    nodes: Nodes
    ranges: Sequence[RewardRange]
    """One for each tally."""
    targets: Mapping[str, Targets]
    """By the name of the policy."""

    @property
    def design(self) -> Design:
        """To plan the same question for other rows."""
        return Design(**{each.name: getattr(self, each.name) for each in fields(Design)})

    def number_at(self, k: int) -> int:
        """That of the tally of stage k."""
        return self.nodes.number_of(self.stages[k])

    @cached_property
    def has_whole_episodes(self) -> bool:
        """Whether each episode of the logs runs from the first decision, and could reach the last."""
        assert self.sample
        cohort = self.sample.cohort
        is_short = cohort.followup.logged_horizon < cohort.followup.horizon and self.stages.pools
        return not (cohort.starts_anywhere or cohort.stretch or cohort.followup.logs.has_late_entries or is_short)
