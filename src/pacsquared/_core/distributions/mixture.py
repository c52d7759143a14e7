"""What the analyses ask of anything that has been fitted."""

from typing import Any, Protocol, runtime_checkable

from pacsquared._arrays import Array


@runtime_checkable
class FittedMixture(Protocol):
    """Weighted members that score rows: a ``Fitted``, an estimator or a NumPyro ``Predictor``.

    One that knows its members' family also has ``predict_distribution(x)``, as ``certify`` needs.
    """

    @property
    def weights(self) -> Array:
        """The members' weights, which sum to 1."""

    def member_log_probs(self, data: Any) -> Array:
        """Return ``[members, rows]``. For a model of a target, ``data`` is the pair ``(x, y)``."""
