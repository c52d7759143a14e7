"""What the analyses ask of anything that has been fitted."""

from typing import Any, Protocol, runtime_checkable

from pacsquared._arrays import Array
from pacsquared._core.distributions.classes import ClassDistribution
from pacsquared._core.distributions.distribution import Distribution


@runtime_checkable
class Predictor(Protocol):
    """Anything that predicts distributions: an estimator, a ``Fitted`` or a Bayesian fit."""

    def predict_distribution(self, x: Any, /) -> Distribution | ClassDistribution:
        """Return a distribution for each row of ``x``."""


@runtime_checkable
class FittedMixture(Protocol):
    """Weighted members that score rows, which a model with only a log-likelihood can do too."""

    @property
    def weights(self) -> Array:
        """The members' weights, which sum to 1."""

    def member_log_probs(self, data: Any) -> Array:
        """Return ``[members, rows]``. For a model of a target, ``data`` is the pair ``(x, y)``."""
