"""Scores of a table model on rows whose targets are known."""

from collections import defaultdict

import numpy as np

from pacsquared._arrays import Array
from pacsquared._predictive.classes import ClassDistribution
from pacsquared._predictive.distribution import Distribution
from pacsquared._reading.table import Table
from pacsquared._tabular.model import TableModel
from pacsquared._tabular.targets import read_targets

_BINS = 10


def evaluate(model: TableModel, table: Table) -> dict[str, float]:
    """Return mean scores over the rows that have targets.

    With several targets ``nll`` is joint, and the other scores are averaged over targets.
    """
    labelled, y = read_targets(table, model.targets)
    x = model.features(table.take(labelled))
    parts = defaultdict(list)
    for rows, predicted in model.predict_blocks(x):
        for name, values in _row_scores(predicted, y[rows]).items():
            parts[name].append(values)
    scores = {name: np.concatenate(values) for name, values in parts.items()}
    result = {"rows": len(y)} | {name: float(values.mean()) for name, values in scores.items()}
    if model.task == "regression":
        result["rmse"] = result.pop("squared_error") ** 0.5
    else:
        del result["confidence"]
        result["calibration_error"] = calibration_error(scores["confidence"], scores["accuracy"])
    return result


def calibration_error(confidence: Array, correct: Array) -> float:
    """The mean gap between the top class's probability and its accuracy, in ten equal bins."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, correct - confidence)).sum() / len(confidence))


def _row_scores(predicted: Distribution | ClassDistribution, y: Array) -> dict[str, Array]:
    nll = -predicted.log_prob(y)
    if isinstance(predicted, ClassDistribution):
        confidence = predicted.probabilities().max(axis=1)
        return {"nll": nll, "accuracy": predicted.mode() == y[:, 0], "confidence": confidence}
    y = y.reshape(predicted.shape)
    low, high = predicted.interval(0.9)
    return {
        "nll": nll,
        "crps": predicted.crps(y),
        "coverage_90": (low <= y) & (y <= high),
        "squared_error": (predicted.mean() - y) ** 2,
    }
