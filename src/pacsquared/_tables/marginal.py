"""The training targets' own distribution, which a model must beat to have any skill."""

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.survival import KaplanMeier, only_right_censored
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.privacy import blurred

_LEVELS = (np.arange(200) + 0.5) / 200


def marginal_quantiles(outcomes: Outcomes) -> Array | None:
    """Return ``[quantiles, targets]``, or None if some outcomes are left- or interval-censored.

    They are those of the Kaplan-Meier curve, which without censoring is the empirical one, of
    outcomes that are averaged five at a time.
    """
    if outcomes.ends is not None and not only_right_censored(*outcomes.ends.T):
        return None
    return np.column_stack([_blurred(y, outcomes) for y in outcomes.y.T])


def _blurred(y: Array, outcomes: Outcomes) -> Array:
    y = y.copy()
    y[np.flatnonzero(outcomes.exact)[np.argsort(y[outcomes.exact])]] = blurred(y[outcomes.exact])
    return KaplanMeier.fit(y, outcomes.exact, outcomes.weights).quantile(_LEVELS)
