"""The expectation of any function of the outcome, as an integral over the levels of quantiles."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pacsquared._arrays import Array
from pacsquared.errors import InputError

# Even in the normal score, so that far tails are seen, and denser near the middle.
_EDGES = special.ndtr(np.sinh(np.linspace(-2.5, 2.5, 513)))
_LEVELS = (_EDGES[1:] + _EDGES[:-1]) / 2
_WEIGHTS = np.diff(_EDGES) / np.diff(_EDGES).sum()
_AT_ONCE = 128


def mixture_expectation(
    quantile: Callable[[Array], Array],
    function: Callable[[Array], ArrayLike],
    shape: tuple[int, ...],
) -> Array:
    if not callable(function):
        raise InputError("expect takes a function of the outcome, such as lambda y: y > 100")
    total = np.zeros(shape)
    for start in range(0, len(_LEVELS), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        for weight, outcomes in zip(_WEIGHTS[part], quantile(_LEVELS[part]), strict=True):
            values = np.asarray(function(outcomes), float)
            if values.shape != shape:
                raise InputError(
                    f"the function must return one value for each outcome, shape {shape}, not "
                    f"{values.shape}; use NumPy's elementwise functions, such as np.maximum"
                )
            total += weight * values
    return total
