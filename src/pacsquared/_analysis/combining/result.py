"""What ``combine`` returns."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pacsquared._analysis.combining import classifiers
from pacsquared._analysis.combining.methods import winners
from pacsquared._arrays import Array
from pacsquared._checks import check_choice
from pacsquared.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Combination:
    """Weights for some models by several methods, and how well each method predicts.

    Attributes:
        names: The models, in the order of every array of weights.
        weights: For each method, the weights that it learned from all rows.
        scores: For each method, the mean loss of rows under weights learned without them.
        standard_errors: Of each score's difference from the best one, paired by row.
        model_scores: Each model's own mean loss.
        loss: "log loss", in nats a row, or "error" for votes.
        bound: For votes, the tandem bound on the error under the "tandem" weights.
        confidence: The probability with which that bound holds.
    """

    names: tuple[str, ...]
    weights: dict[str, Array]
    scores: dict[str, float]
    standard_errors: dict[str, float]
    model_scores: Array
    loss: Literal["log loss", "error"]
    rows: int
    bound: float | None = None
    confidence: float | None = None
    _classifiers: tuple[Any, ...] = ()
    _smoothing: float = 0.0

    @property
    def best(self) -> str:
        """The method with the lowest score."""
        return min(self.scores, key=self.scores.__getitem__)

    @property
    def classes_(self) -> Array:
        """The classifiers' labels, in the order of the probability columns."""
        if not self._classifiers:
            raise InputError("only classifiers can be asked to predict; apply the weights yourself")
        return classifiers.shared_classes(self._classifiers)

    def predict_proba(self, x: Any, method: str | None = None) -> Array:
        """Mix the classifiers' probabilities.

        Args:
            x: Features, as the classifiers take them.
            method: Whose weights to use; by default the best method's.

        Returns:
            Probabilities ``[rows, classes]``, in the order of ``classes_``.
        """
        if self.loss == "error":
            raise InputError("votes give no probabilities; use predict")
        classes, members = self.classes_, zip(self._chosen(method), self._classifiers, strict=True)
        mixture = sum(w * classifiers.class_probabilities(each, x, classes) for w, each in members)
        return classifiers.smoothed(np.asarray(mixture), self._smoothing, len(classes))

    def predict(self, x: Any, method: str | None = None) -> Array:
        """Classify by the mixture, or by the weighted vote.

        Args:
            x: Features, as the classifiers take them.
            method: Whose weights to use; by default the best method's.

        Returns:
            Each row's label.
        """
        classes = self.classes_
        if self.loss != "error":
            return np.asarray(classes[self.predict_proba(x, method).argmax(axis=1)])
        labels = [classifier.predict(x) for classifier in self._classifiers]
        votes = np.array([classifiers.class_numbers(each, classes, len(each)) for each in labels])
        return np.asarray(classes[winners(votes, self._chosen(method), len(classes))])

    def to_json(self) -> dict[str, Any]:
        """Describe the combination in plain values.

        Returns:
            The models' names, and every method's weights, score and standard error.
        """
        return {
            "models": list(self.names),
            "weights": {method: weights.tolist() for method, weights in self.weights.items()},
            "scores": self.scores,
            "standard_errors": self.standard_errors,
            "model_scores": self.model_scores.tolist(),
            "best": self.best,
            "loss": self.loss,
            "rows": self.rows,
        } | ({} if self.bound is None else {"bound": self.bound, "confidence": self.confidence})

    def __repr__(self) -> str:
        table = [("model", f"own {self.loss}", *self.weights)]
        for i, name in enumerate(self.names):
            shares = (f"{weights[i]:.3f}" for weights in self.weights.values())
            shown = name if name.isprintable() else repr(name)
            table.append((shown, f"{self.model_scores[i]:.4f}", *shares))
        table.append(
            (f"cross-validated {self.loss}", "", *map("{:.4f}".format, self.scores.values()))
        )
        errors = map("{:.4f}".format, self.standard_errors.values())
        table.append(("± against the best", "", *errors))
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = [
            "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in table
        ]
        lines.append(f"Best on these {self.rows:,} rows: {self.best}.")
        if self.bound is not None and self.confidence is not None:
            lines.append(
                f"With {100 * self.confidence:g}% confidence, the tandem vote's error is at most "
                f"{np.ceil(self.bound * 1e4) / 1e4:.4f}."
            )
        return "\n".join(lines)

    def _chosen(self, method: str | None) -> Array:
        check_choice("method", method or self.best, self.weights)
        return self.weights[method or self.best]
