"""Which episodes may judge a learned policy: none that it was learned from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...arrays import Array
from ...model.mechanisms import Policy
from ..data.cohort import Share
from ..study import Estimand, Reason, Study
from .format_1 import SplitByPosition, fingerprint, was_split
from .split import Provenance, Roster


@dataclass
class _Judging:
    shares: list[Share] = field(default_factory=list)
    stretch: int | None = None
    notes: list[str] = field(default_factory=list)
    is_flattering: bool = False
    """Whether some training episodes cannot be kept out."""

    def weights(self, first: int, weights: Array, stretches: int) -> Array:
        """What every one of the policies held out."""
        return np.asarray(np.min([share.weights(first, weights, stretches) for share in self.shares], axis=0))

    def keep_to(self, share: Share, policy: Policy) -> None:
        self.shares.append(share)
        self.notes.append(f"{policy.name} was learned from these logs, so only the episodes held out are used")

    def flatter(self, policy: Policy, why: str) -> None:
        self.is_flattering = True
        self.notes.append(f"{policy.name} was learned from {why}: judge it on other logs")


def judged(estimand: Estimand) -> Estimand:
    """The same question, put to the episodes that none of its policies was learned from."""
    judging = _unseen_episodes(estimand.study, estimand.policies or ())
    return replace(
        estimand,
        share=judging if judging.shares else None,
        stretch=judging.stretch,
        reasons=tuple(Reason("population", note, is_note=True) for note in judging.notes),
        is_flattering=judging.is_flattering,
    )


def _unseen_episodes(study: Study, policies: Sequence[Policy]) -> _Judging:
    judging = _Judging()
    logs = study.logs
    template = study.template
    for policy in policies:
        if not (logs and policy.provenance):
            continue
        if provenance := Provenance.parse(policy.provenance):
            roster = Roster(logs, provenance.names)
            overlaps, is_separable = roster.overlap(provenance)
            if overlaps and provenance.threshold is None:
                judging.flatter(policy, "all of these few episodes")
            elif overlaps and not is_separable:
                judging.flatter(policy, "some of these rows, which can no longer be told from the others")
            elif overlaps:
                judging.keep_to(roster.split(provenance), policy)
                judging.stretch = judging.stretch or provenance.stretch
        elif policy.provenance == fingerprint(logs, template.action_names):
            if was_split(logs, template.model.stationary):
                judging.keep_to(SplitByPosition(), policy)
            else:
                judging.flatter(policy, "all of these few episodes")
    return judging
