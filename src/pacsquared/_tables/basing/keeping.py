"""Fitting the adjustments around a base, and saying what its mean costs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.adjustments.base import Adjustment, adjusted, fit_in_turn
from pacsquared._core.adjustments.scale import Scale
from pacsquared._core.distributions.centring import Ends, centred, possible, with_means
from pacsquared._core.validation.differences import mean_and_error
from pacsquared._reading.messages import warn
from pacsquared._tables.blend import HeldOut
from pacsquared.errors import InputError

_MEAN_ERROR = 1e-4  # In sds.
_FAR_OFF, _ERRORS = 0.25, 4.0  # A share of the total, and standard errors.
_REMEDY = "it must predict the target itself, in its units and for each row's whole exposure"


def keep(
    held: HeldOut, means: Array, ends: Ends, own: Sequence[Adjustment], free: Any, gain: float
) -> tuple[tuple[Adjustment, ...], Any, dict[str, float]]:
    """Fit a scale and the user's ``own`` adjustments, each judged once the mean is restored.

    Args:
        means: The base's, of the held-out rows.
        free: What the blend makes of the scorecard's rows, with a mean of its own.
        gain: The logarithm of the factor by which the base will err less than it did on them.

    Returns:
        The adjustments, what they make of the scorecard's rows, and ``Selection.base``.
    """
    if np.mean(within := possible(means, ends)) < 0.5:
        raise InputError(
            f"most of the base's predictions are not between {ends[0]:g} and {ends[1]:g}, where "
            f"outcomes lie; {_REMEDY}"
        )
    known, means, within = held.card.outcomes, means[held.some], within[held.some]
    moved = centred(held.predicted[held.some], means, ends)

    def loss(predicted: Any) -> float:
        return held.card.loss(with_means(predicted, means, ends))

    scale, *rest = fit_in_turn([Scale(), *own], moved, known, loss)
    final = with_means(adjusted(moved, [scale, *rest]), means, ends)
    if np.median((np.abs(final.mean() - means) / (final.std() + 1e-300))[within]) > _MEAN_ERROR:
        raise InputError("this likelihood cannot be moved to the base's mean; choose another")
    ours, theirs = (held.card.pool([each]) for each in (free, final))
    account = {"nll": theirs.log_loss() - ours.log_loss()}
    if known.ends is None:
        y = known.y[:, 0]
        miss, error = mean_and_error((means - y) / (known.shares @ np.abs(y) or 1), known.shares)
        account |= {"crps": 1 - ours.crps() / theirs.crps(), "bias": float(miss)}
        account["rmse"] = 1 - float(np.sqrt(ours.products / theirs.products).item())
        if abs(miss) > max(_FAR_OFF, _ERRORS * error):
            warn(
                f"the base's total is off by {miss:+.0%}, and its mean is kept as it is; {_REMEDY}"
            )
    assert isinstance(scale, Scale)
    return (Scale(scale.log_factor - gain), *rest), final, account
