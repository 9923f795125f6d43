"""Learners that the user brings, through scikit-learn's interface. Each is cross-fitted, on copies of the features."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Final

import numpy as np

from ....arrays import Array
from ....errors import Error
from ....logs.units import FOLDS
from ...data.nodes import Node
from .features import Features
from .pairs import Pairs
from .propensities import bounded, labels_of

_FEWEST_ROWS: Final = 30
"""With fewer, an action shares one fit with the others."""
_MOST_MARKS: Final = 250


def regressed(
    regressor: Any, features: Features, node: Node, weights: Array, outcomes: Array, wanted: Sequence[Pairs]
) -> list[Array]:
    """The predicted outcome at each of these pairs. An option with enough rows has a fit of its own."""
    folds, options = node.points.folds, node.options
    assert folds is not None
    weights = weights * (node.counts.sum() / weights.sum())
    point = np.concatenate([pairs.point for pairs in wanted])
    actions = [np.concatenate([pairs.column(action) for pairs in wanted]) for action in options.actions]
    option = options.find(actions, len(point)) if actions else np.zeros(len(point), int)
    logged = [column[node.option] for column in options.columns]
    predictions = np.full(len(point), np.average(outcomes, weights=weights))
    for fold in range(FOLDS):
        trains, is_left = (folds[node.point] != fold) & (weights > 0), folds[point] == fold
        sizes = np.bincount(node.option[trains], node.counts[trains], options.size)
        with _blamed("regressor"):
            for each in () if options.is_continuum else np.flatnonzero(sizes >= _FEWEST_ROWS):
                own, is_asked = trains & (node.option == each), is_left & (option == each)
                if is_asked.any():
                    model = _fitted(regressor, features.one_hot[node.point[own]], outcomes[own], weights[own])
                    predictions[is_asked] = _predicted(model, features.one_hot[point[is_asked]])
                    is_left &= ~is_asked
            if is_left.any() and trains.any():
                inputs = _with_actions(features, node, node.point[trains], [column[trains] for column in logged])
                model = _fitted(regressor, inputs, outcomes[trains], weights[trains])
                inputs = _with_actions(features, node, point[is_left], [column[is_left] for column in actions])
                predictions[is_left] = _predicted(model, inputs)
    return np.split(predictions, np.cumsum([len(pairs) for pairs in wanted])[:-1])


def classified(classifier: Any, features: Features, node: Node) -> Array:
    """For each row, the chance at its point of having the outcome seen, and of its option unless that is given."""
    folds, natural = node.points.folds, node.points.natural
    assert folds is not None
    inputs, labels = features.one_hot, labels_of(node)
    if node.role == "loss" and natural is not None:
        actions = [column[natural] for column in node.options.columns]
        inputs = _with_actions(features, node, np.arange(len(labels)), actions)
    chances = np.ones(node.points.size)
    for fold in range(FOLDS):
        points = node.point[folds[node.point] == fold]
        trains = np.flatnonzero((folds != fold) & (node.mass > 0))
        if len(points) and len(trains):
            with _blamed("classifier"):
                chances[points] = _chances(classifier, inputs, labels, node.mass, trains, points)
    return bounded(chances[node.point], node)


def _with_actions(features: Features, node: Node, point: Array, actions: Sequence[Array]) -> Array:
    """Continuous actions are numbers, and others have a column for each of their commonest values."""
    columns = [features.one_hot[point]]
    for own, levels in zip(actions, node.options.columns, strict=True):
        values, counts = np.unique(levels[node.option], return_counts=True)
        columns.append(own if node.options.is_continuum else own[:, None] == values[np.argsort(-counts)[:_MOST_MARKS]])
    return np.column_stack(columns)


def _predicted(model: Any, inputs: Array) -> Array:
    return np.asarray_chkfinite(model.predict(inputs), float).reshape(len(inputs))


def _chances(classifier: Any, inputs: Array, labels: Array, weights: Array, trains: Array, points: Array) -> Array:
    """Some classifiers take only the classes 0, 1, 2 and so on, with none left out."""
    classes, numbered = np.unique(labels[trains], return_inverse=True)
    if not inputs.shape[1] or len(classes) == 1:
        chances = np.bincount(numbered, weights[trains]) / weights[trains].sum()
    else:
        model = _fitted(classifier, inputs[trains], numbered, weights[trains])
        chances = np.asarray_chkfinite(model.predict_proba(inputs[points]), float)
    return np.asarray((chances * (labels[points, None] == classes)).sum(axis=1))


def _fitted(learner: Any, inputs: Array, outcomes: Array, weights: Array) -> Any:
    """What it leaves to chance is seeded, so that answers repeat."""
    from sklearn import config_context
    from sklearn.base import clone

    model = clone(learner)
    unseeded = (key for key, value in model.get_params().items() if key.endswith("random_state") and value is None)
    model.set_params(**dict.fromkeys(unseeded, 0))
    if (weights == 1).all():
        model.fit(inputs, outcomes)
    elif keyword := _weight_keyword(model):
        # The copy is ours, and a pipeline takes `step__sample_weight` only while metadata is not routed.
        with config_context(enable_metadata_routing=False):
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
