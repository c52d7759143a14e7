"""From likelihoods of finitely many outcomes to the bounds that a certificate states."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from pacsquared import bounds
from pacsquared._analysis.combining.classifiers import smoothed
from pacsquared._arrays import Array
from pacsquared.bounds.kl import kl_minimiser
from pacsquared.bounds.simplex import Quadratic


@dataclass(frozen=True)
class Inequalities:
    """The bounds for one smoothing of so many outcomes. Likelihoods are passed unsmoothed."""

    outcomes: int
    smoothing: float
    confidence: float

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest loss of a smoothed prediction."""
        least, greatest = self.losses(np.array([1.0, 0.0]))
        return float(least), float(greatest)

    def losses(self, likelihoods: Array) -> Array:
        return -np.log(smoothed(likelihoods, self.smoothing, self.outcomes))

    def held_out(self, likelihoods: Array, wrong: Array) -> tuple[float, float]:
        """Bound a fixed predictor's log loss, and its error by the exact binomial tail."""
        rows, errors = len(wrong), int(wrong.sum())
        mean = float(self.losses(likelihoods).mean())
        loss = bounds.held_out(mean, rows, limits=self.limits, confidence=self.confidence)
        if errors == rows:
            return loss, 1.0
        return loss, float(special.betaincinv(errors + 1, rows - errors, self.confidence))

    def pac_bayes(
        self, likelihoods: Array, weights: Array, kl: float, order: int, *, whole_family: bool
    ) -> tuple[float, float]:
        """Bound the log loss and the error of a mixture of members ``[members, rows]``.

        Where the mixture is wrong it gives the truth at most ½, so its error is at most the mean
        of (2 (1 - p))^order. That is a mean over single members, or over pairs.

        Args:
            whole_family: Whether the prior allows only these members. If not, the variance term
                is scaled by the largest probability that any member could give.
        """
        rows, limits = likelihoods.shape[1], self.limits
        peak = None if whole_family else -limits[0]
        mean = Quadratic.of_log_loss(-self.losses(likelihoods), order, peak)(weights)
        miss = float(np.mean((1 - weights @ likelihoods) ** order))
        loss, missed = (
            bounds.pac_bayes_kl(
                value, rows, kl=kl, order=order, limits=ends, confidence=self.confidence
            )
            for value, ends in ((mean, limits), (miss, (0, 1)))
        )
        return loss, min(math.ldexp(missed, order), 1.0)

    def best_weights(self, likelihoods: Array, order: int) -> Array:
        """Return the weights of a whole family that minimise the bound on the log loss."""
        loss = Quadratic.of_log_loss(-self.losses(likelihoods), order)
        return kl_minimiser(loss, likelihoods.shape[1], order, self.limits, self.confidence)
