"""Means of rows' scores, or of their paired differences, with standard errors."""

import numpy as np

from pacsquared._arrays import Array


def mean_and_error(
    values: Array, weights: Array | None = None, groups: Array | None = None
) -> tuple[float, float]:
    """Return the weighted mean and its jackknife standard error, leaving out a group at a time.

    For groups of equal weight that is the usual error. A heavy group pulls the mean towards
    itself, so that its residual hides its variance, but leaving it out shows it.

    Rows of weight 0 count for nothing. With fewer than two groups the error is NaN.
    """
    used = slice(None) if weights is None else weights > 0
    values = np.asarray(values, float)[used]
    shares = np.ones(len(values)) if weights is None else weights[used]
    shares = shares / shares.sum(dtype=float)
    with np.errstate(invalid="ignore"):  # Rows that a model rules out leave no finite difference.
        mean = float(shares @ values)
        sums = shares * (values - mean)
    if groups is not None:
        units = np.unique(groups[used], return_inverse=True)[1]
        sums, shares = np.bincount(units, sums), np.bincount(units, shares)
    if len(sums) < 2:
        return mean, np.nan
    # What the others hold, summed directly for the one group that may hold nearly everything.
    moved, rest, heaviest = -sums, 1 - shares, shares.argmax()
    with np.errstate(invalid="ignore"):
        moved[heaviest], rest[heaviest] = (np.delete(x, heaviest).sum() for x in (sums, shares))
        shifts = moved / rest
    return mean, float(np.sqrt(shifts @ shifts * (len(sums) - 1) / len(sums)))
