"""A certificate, and the predictor that it covers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pacsquared._analysis.combining.classifiers import smoothed
from pacsquared._arrays import Array


@dataclass(frozen=True, eq=False, repr=False)
class CertifiedPredictor:
    """Call it on features for the probabilities, ``[rows, outcomes]``, that a certificate covers.

    Attributes:
        model: What gives the probabilities before smoothing: the model that was passed, or for a
            Gaussian posterior a ``Fitted`` that holds the very draws that were certified.
        weights: The weights of a list of models.
        classes: The labels of the columns; None for a numeric target.
        edges: For a numeric target, column j is the bin ``edges[j-1] < y <= edges[j]``. The first
            and last bins are open-ended.
        smoothing: The share of probability that is spread evenly over the columns.
    """

    model: Any
    weights: Array | None
    classes: Array | None
    edges: Array | None
    smoothing: float
    _name: str
    _probabilities: Callable[[Any], Array]

    def __call__(self, x: Any) -> Array:
        probabilities = self._probabilities(x)
        return smoothed(probabilities, self.smoothing, probabilities.shape[1])

    def __repr__(self) -> str:
        if self.classes is not None:
            count, kind = len(self.classes), "class"
        else:
            count, kind = 1 + (0 if self.edges is None else len(self.edges)), "bin"
        return (
            f"{1 - self.smoothing:.12g} × the probability of each {kind} under {self._name}, "
            f"plus {self.smoothing:.12g}/{count}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """Upper bounds on a predictor's expected loss on a new row.

    Attributes:
        bound: On the log loss, in nats a row.
        error_bound: On how often the likeliest class is wrong; None for a numeric target.
        confidence: The probability, over the drawing of the rows, that a bound holds. It is
            that of each bound on its own.
        loss: The loss that ``bound`` is on, in words.
        predictor: The exact predictor that is covered.
        empirical_loss, empirical_error: Its mean loss and its error on the certifying rows.
        guessing: The log loss of equal probabilities. A bound above it shows nothing.
        rows: The number of certifying rows, n.
        method: "held-out", "first-order" or "second-order".
        kl: The divergence from the prior that a PAC-Bayes bound paid for.
        assumptions: What must be true for the bounds to hold, and cannot be checked here.
    """

    bound: float
    error_bound: float | None
    confidence: float
    loss: str
    predictor: CertifiedPredictor
    empirical_loss: float
    empirical_error: float | None
    guessing: float
    rows: int
    method: str
    kl: float | None
    assumptions: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        """Describe the certificate in plain values.

        Returns:
            Every attribute, with the predictor in words and numbers.
        """
        predictor = self.predictor
        arrays = {name: getattr(predictor, name) for name in ("classes", "edges", "weights")}
        return (
            vars(self)
            | {"predictor": repr(predictor), "assumptions": list(self.assumptions)}
            | {"smoothing": predictor.smoothing}
            | {name: array.tolist() for name, array in arrays.items() if array is not None}
        )

    def __repr__(self) -> str:
        family = "" if self.kl is None else " PAC-Bayes-kl"
        sure = f"with {100 * self.confidence:.10g}% confidence"
        lines = [
            f"By the {self.method}{family} bound on {self.rows:,} rows:",
            f"  log loss ≤ {_up(self.bound)} nats a row {sure} ({self.empirical_loss:.4f} on "
            f"those rows; guessing scores {self.guessing:.4f})",
        ]
        if self.error_bound is not None:
            seen = f"{self.empirical_error:.4f} on those rows"
            lines.append(f"  error    ≤ {_up(self.error_bound)} {sure} ({seen})")
            both = max(2 * self.confidence - 1, 0)
            lines.append(f"Both hold at once with at least {100 * both:.10g}% confidence.")
        if self.bound >= self.guessing:
            lines.append("The log-loss bound is no better than guessing. More rows may lower it.")
        lines += [f"Loss: {self.loss}.", f"Predictor: {self.predictor!r}."]
        if self.predictor.edges is not None:
            lines.append("Bin edges: " + ", ".join(f"{e:.15g}" for e in self.predictor.edges))
        return "\n".join([*lines, "Assumptions:", *(f"  - {text}" for text in self.assumptions)])


def _up(bound: float) -> str:
    """Round upwards, so that what is printed is still a bound."""
    return f"{math.ceil(bound * 1e4) / 1e4:.4f}"
