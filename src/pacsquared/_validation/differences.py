"""Means of rows' scores, or of their paired differences, with standard errors."""

import numpy as np

from pacsquared._arrays import Array


def mean_and_error(
    values: Array, weights: Array | None = None, groups: Array | None = None
) -> tuple[float, float]:
    """Return the weighted mean and its standard error, taking each group as one observation.

    Rows of weight 0 count for nothing. With fewer than two observations the error is NaN.
    """
    used = slice(None) if weights is None else weights > 0
    values = np.asarray(values, float)[used]
    shares = np.ones(len(values)) if weights is None else weights[used]
    shares = shares / shares.sum()
    with np.errstate(invalid="ignore"):  # Rows that a model rules out leave no finite difference.
        mean = float(shares @ values)
        sums = shares * (values - mean)
    if groups is not None:
        sums = np.bincount(np.unique(groups[used], return_inverse=True)[1], sums)
    return mean, float(np.sqrt(sums @ sums * len(sums) / (len(sums) - 1 or np.nan)))
