"""Fitted classifiers of any library, asked about one shared list of classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared.bounds.arguments import as_numbers
from pacsquared.errors import InputError


def shared_classes(classifiers: Sequence[Any]) -> Array:
    """Return every label that any of the classifiers knows, sorted."""
    for classifier in classifiers:
        if not hasattr(classifier, "classes_"):
            raise InputError(
                f"{type(classifier).__name__} is not a fitted classifier; fit it first, or pass "
                "its log-likelihoods"
            )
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
    own = checked_probabilities(classifier.predict_proba(x))
    spread = np.zeros((len(own), len(classes)))
    spread[:, class_numbers(classifier.classes_, classes, own.shape[1])] = own
    return spread


def checked_probabilities(values: Any) -> Array:
    """Refuse what is not ``[rows, classes]`` of probabilities, and remove rounding error."""
    given = as_numbers("predicted probabilities", values)
    if given.ndim != 2 or given.shape[1] < 2:
        raise InputError(f"expected probabilities of shape [rows, classes], not {given.shape}")
    totals = given.sum(axis=1, keepdims=True, dtype=float)
    if not (sound := (given >= 0).all(axis=1) & (np.abs(totals[:, 0] - 1) < 1e-3)).all():
        raise InputError(
            f"the prediction for row {np.argmin(sound)} is not probabilities that sum to 1; "
            "apply a softmax to logits, and look for NaN"
        )
    return np.asarray(given / totals)


def smoothed(probabilities: Array, smoothing: float, classes: int) -> Array:
    """Spread a share of the probability evenly over the classes, so that none is 0."""
    return (1 - smoothing) * probabilities + smoothing / classes


def _labels(values: Any) -> list[Any]:
    return list(np.asarray(values).ravel().tolist())
