"""The learners that a session may bring in place of the default ones."""

from typing import Any, NamedTuple


class Learners(NamedTuple):
    """scikit-learn estimators: for the outcomes, and for the chances of actions and of staying in view."""

    regressor: Any = None
    classifier: Any = None
