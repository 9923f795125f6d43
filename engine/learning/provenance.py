"""Which logs a policy was learned from."""

from dataclasses import dataclass

from ..model.mechanisms import Policy


@dataclass(frozen=True)
class LearnedPolicy(Policy):
    """On the logs that it was learned from, only the episodes that were held out can judge it."""

    fingerprint: str
