"""The continuous ranked probability score of a mixture.

With d(k, j) = E|X_k - X'_j| for independent draws from members k and j,

    fit       = mean of E|X_k - y| - d(k, k) / 2
    diversity = mean of d(k, j) / 2 - mean of d(k, k) / 2

and the mixture's score is exactly the first less the second. The distance may be Euclidean, which
gives the energy score, or 1 between unequal classes, which gives half the Brier score.
"""

from dataclasses import dataclass
from typing import Any

from pacsquared._checks import check_positive
from pacsquared.objectives.score import Predictions, Score


@dataclass(frozen=True)
class CRPS(Score, kind="crps", public=True):
    """The members' mean continuous ranked probability score, less their diversity.

    At strength 1 this is exactly the CRPS of their mixture, so no gradient is stopped. It is an
    objective of ``fit`` and ``Learner``: in closed form for a ``NetworkModel``, where for classes
    it is half the Brier score, and as the energy score for a ``Simulator``. It is in the target's
    units, so scale the target to a spread of about 1, or the prior's weight changes with them.

    Args:
        strength: Multiplies the diversity; 0 trains each member alone. Above 1, members can
            lower the loss without end by moving apart.

    Example:
        >>> import numpy as np
        >>> import pacsquared as p2
        >>> x, y = np.zeros((200, 1)), np.repeat([-2.0, 2.0], 100)
        >>> model = p2.NetworkModel(p2.Linear(1), p2.Normal(0.1))
        >>> fitted = p2.fit(model, (x, y), posterior=p2.Ensemble(2), objective=p2.CRPS())
        >>> fitted.predict([[0.0]]).quantile([0.25, 0.75]).round().ravel()
        array([-2.,  2.])
    """

    strength: float = 1.0
    in_target_units = True

    def __post_init__(self) -> None:
        check_positive("strength", self.strength, or_zero=True)

    def terms(self, predictions: Predictions) -> tuple[Any, Any]:
        outcome, itself, mixture = map(predictions.mean, predictions.distances)
        return outcome - itself / 2, self.strength * (mixture - itself) / 2

    @property
    def proper(self) -> Score:
        return CRPS()
