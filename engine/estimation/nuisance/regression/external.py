"""Learners that the user brings, through scikit-learn's interface. Each is cross-fitted, on copies of the features."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import log, sqrt
from typing import Any, Final

import numpy as np

from ....arrays import Array
from ....errors import Error
from ....extras import needs_extra
from ....logs.units import FOLDS
from ...data.nodes import Node
from .features import Features

_FEWEST_ROWS: Final = 30
"""With fewer, an action shares one fit with the others."""


def regressed(regressor: Any, features: Features, node: Node, weights: Array, outcomes: Array) -> Array:
    """The predicted outcome, by point and option."""
    assert node.points.folds is not None
    inputs = features.one_hot
    marks = np.eye(node.options.size)
    table = np.zeros((node.points.size, node.options.size))
    for fold in range(FOLDS):
        points = np.flatnonzero(node.points.folds == fold)
        trains = node.points.folds[node.point] != fold
        shared = None
        for option in range(node.options.size) if len(points) and trains.any() else ():
            own = trains & (node.option == option)
            with _blamed("regressor"):
                if node.counts[own].sum() >= _FEWEST_ROWS:
                    model = _fitted(regressor, inputs[node.point[own]], outcomes[own], weights[own])
                    predictions = model.predict(inputs[points])
                else:
                    if shared is None:
                        marked = np.column_stack([inputs[node.point], marks[node.option]])
                        shared = _fitted(regressor, marked[trains], outcomes[trains], weights[trains])
                    predictions = shared.predict(np.column_stack([inputs[points], marks[[option] * len(points)]]))
                table[points, option] = np.asarray_chkfinite(predictions, float).reshape(len(points))
    return table


def chances_of_being_seen(classifier: Any, features: Features, node: Node, given_action: bool) -> Array:
    """For each row, the chance at its point of having the outcome seen, and of its option unless that is given.

    They are kept above 5 / (√n log n), the bound of Gruber, Phillips, Lee and van der Laan (2022). With no classifier,
    they come from a logistic regression on splines.
    """
    assert node.points.folds is not None
    classifier = _default_classifier() if classifier is None else classifier
    inputs = features.one_hot
    labels = np.full(node.points.size, -1)
    if given_action and node.points.natural is not None:
        inputs = np.column_stack([inputs, np.eye(node.options.size)[node.points.natural]])
    labels[node.point] = 0 if given_action else node.option
    chances = np.ones(node.points.size)
    for fold in range(FOLDS):
        points = node.point[node.points.folds[node.point] == fold]
        trains = np.flatnonzero((node.points.folds != fold) & (node.mass > 0))
        if len(points) and len(trains):
            with _blamed("classifier"):
                chances[points] = _chances(classifier, inputs, labels, node.mass, trains, points)
    count = max(float(node.counts.sum()), 20.0)
    least = 5 / (sqrt(count) * log(count)) / node.options.size
    return np.maximum(chances[node.point], least)


def _default_classifier() -> Any:
    with needs_extra("logs"):
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import SplineTransformer

    return make_pipeline(SplineTransformer(), LogisticRegression(max_iter=1000))


def _chances(classifier: Any, inputs: Array, labels: Array, weights: Array, trains: Array, points: Array) -> Array:
    if not inputs.shape[1] or not np.ptp(labels[trains]):
        shares = np.bincount(labels[trains] + 1, weights[trains], labels.max() + 2) / weights[trains].sum()
        return np.asarray(shares[labels[points] + 1])
    model = _fitted(classifier, inputs[trains], labels[trains], weights[trains])
    chances = np.asarray_chkfinite(model.predict_proba(inputs[points]), float)
    return np.asarray((chances * (labels[points, None] == model.classes_)).sum(axis=1))


def _fitted(learner: Any, inputs: Array, outcomes: Array, weights: Array) -> Any:
    """What it leaves to chance is seeded, so that answers repeat."""
    from sklearn.base import clone

    model = clone(learner)
    unseeded = (key for key, value in model.get_params().items() if key.endswith("random_state") and value is None)
    model.set_params(**dict.fromkeys(unseeded, 0))
    if (weights == 1).all():
        model.fit(inputs, outcomes)
    elif keyword := _weight_keyword(model):
        model.fit(inputs, outcomes, **{keyword: weights})
    else:
        size = int(np.clip(weights.sum(), len(weights), 20 * len(weights) + 10_000))
        rows = np.searchsorted(np.cumsum(weights), (np.arange(size) + 0.5) * weights.sum() / size)
        model.fit(inputs[rows], outcomes[rows])
    return model


def _weight_keyword(model: Any) -> str | None:
    """How `fit` takes weights. A learner that takes none gets each row in proportion to its weight."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        keyword = _weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    return "sample_weight" if has_fit_parameter(model, "sample_weight") else None


@contextmanager
def _blamed(kind: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:
        raise Error(f"the session's {kind} failed: {error}", help=f"pass a scikit-learn {kind}") from error
