"""Blending objectives and stopping points on held-out rows, and the account of that choice."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._learners.baseline import BASELINE
from pacsquared._storage.codec import Stored
from pacsquared._validation.differences import mean_and_error
from pacsquared._validation.folds import deal
from pacsquared._validation.stacking import cross_validate, mixed, stack

_NEGLIGIBLE_WEIGHT = 0.03
_NEGLIGIBLE_LOSS = 0.002
_WORST = -1e6


@dataclass(frozen=True)
class Selection(Stored):
    """What was chosen on the held-out rows. Losses are in nats a row.

    Attributes:
        weights: The share of the mixture that each objective's members have. "background" is
            one member that ignores the features.
        rows: The number of held-out rows.
        nll: The blend's log loss on them, cross-validating its weights. It understates the
            final model's quality, since a held-out row sees only its own fold's members.
        gain, standard_error: How much lower that is than the same figure for first order
            alone; None unless both kinds were trained.
        curves: For each kind of run, ``step``, ``fit``, ``diversity``, ``penalty`` and
            ``held_out`` at every stopping point, averaged over the folds.
    """

    weights: dict[str, float]
    rows: int
    nll: float
    gain: float | None
    standard_error: float | None
    curves: dict[str, dict[str, list[float]]]

    def describe(self) -> str:
        shares = sorted(self.weights.items(), key=lambda item: -item[1])
        blend = ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= 0.005)
        text = f"Blend: {blend}. NLL {self.nll:.3f} on {self.rows:,} held-out rows"
        if self.gain is None or self.standard_error is None:
            return text + "."
        clear = "" if self.gain > 2 * self.standard_error else " (no clear gain)"
        return (
            f"{text}; gain over first order alone "
            f"{self.gain:.3f} ± {self.standard_error:.3f} nats a row{clear}."
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def select(
    names: Sequence[str],
    log_lik: Array,
    row_weights: Array,
    units: Array,
    curves: dict[str, dict[str, list[float]]],
) -> tuple[Array, Selection]:
    """Weight candidates by their held-out log-likelihoods; ``names`` gives each one's objective."""
    log_lik = np.maximum(log_lik, _WORST)
    weights = _pruned(log_lik, row_weights)
    scores = _cross_validated(log_lik, row_weights)
    gain = standard_error = None
    first = np.isin(names, ["first-order", BASELINE])
    if "first-order" in names and not first.all():
        gains = scores - _cross_validated(log_lik[first], row_weights)
        gain, standard_error = mean_and_error(gains, row_weights, units)
    totals = {name: float(weights[np.equal(names, name)].sum()) for name in dict.fromkeys(names)}
    nll = -float(np.average(scores, weights=row_weights))
    return weights, Selection(totals, len(scores), nll, gain, standard_error, curves)


def _cross_validated(log_lik: Array, weights: Array) -> Array:
    return cross_validate(
        lambda rows: stack(log_lik[:, rows], weights[rows]),
        lambda shares, rows: mixed(log_lik[:, rows], shares),
        deal(np.arange(log_lik.shape[1]), 5),
    )


def _pruned(log_lik: Array, row_weights: Array) -> Array:
    """Stack, then drop light candidates that the loss does not miss: each costs at prediction."""
    weights = stack(log_lik, row_weights)

    def loss(weights: Array) -> float:
        return -float(np.average(mixed(log_lik, weights / weights.sum()), weights=row_weights))

    allowed = loss(weights) + _NEGLIGIBLE_LOSS
    for candidate in np.argsort(weights)[:-1]:
        without = np.where(np.arange(len(weights)) == candidate, 0.0, weights)
        if weights[candidate] < _NEGLIGIBLE_WEIGHT and loss(without) <= allowed:
            weights = without
    return np.asarray(weights / weights.sum())
