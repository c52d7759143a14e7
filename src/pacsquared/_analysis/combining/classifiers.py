"""Fitted classifiers of any library, asked about one shared list of classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pacsquared._analysis.predictors import as_predictor
from pacsquared._arrays import Array
from pacsquared.errors import InputError


def shared_classes(classifiers: Sequence[Any]) -> Array:
    """Return every label that any of the classifiers knows, sorted."""
    for classifier in classifiers:
        if not hasattr(classifier, "classes_"):
            raise InputError(f"{type(classifier).__name__} has no classes, so it cannot vote")
    try:
        return np.array(sorted({x for each in classifiers for x in _labels(each.classes_)}))
    except TypeError:
        raise InputError("the classifiers' labels differ in type; fit them on the same y") from None


def as_labels(labels: Any) -> Array:
    try:
        return np.asarray(labels)
    except (RuntimeError, TypeError, ValueError):
        raise InputError("labels must be one list or array, with one for each row") from None


def class_numbers(labels: Any, classes: Array, rows: int) -> Array:
    """Return the place of each row's label among the classes."""
    labels = as_labels(labels)
    if np.shape(labels) not in ((rows,), (rows, 1)):
        raise InputError(f"expected one label for each of {rows} rows, not {np.shape(labels)}")
    places = {label: place for place, label in enumerate(classes.tolist())}
    try:
        return np.array([places[label] for label in _labels(labels)], dtype=np.intp)
    except TypeError:
        raise InputError("each label must be one number or one piece of text") from None
    except KeyError as error:
        raise InputError(
            f"the label {error.args[0]!r} is not among the {len(classes)} classes, which start "
            f"with {classes.tolist()[0]!r}; spell labels as in training, and train on every class"
        ) from None


def class_probabilities(classifier: Any, x: Any, classes: Array) -> Array:
    """Return ``[rows, classes]``, with 0 for a class that this classifier does not know."""
    own = as_predictor(classifier).predict_distribution(x).probabilities()  # type: ignore[union-attr]
    spread = np.zeros((len(own), len(classes)))
    spread[:, class_numbers(classifier.classes_, classes, own.shape[1])] = own
    return spread


def smoothed(probabilities: Array, smoothing: float, classes: int) -> Array:
    """Spread a share of the probability evenly over the classes, so that none is 0."""
    return (1 - smoothing) * probabilities + smoothing / classes


def _labels(values: Any) -> list[Any]:
    return list(np.asarray(values).ravel().tolist())
