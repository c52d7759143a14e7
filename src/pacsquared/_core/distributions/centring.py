"""Moving each row's distribution to a mean that another model has set."""

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.members import average

_MOST_STEPS, _ROUNDING = 60, 1e-11
_MOST_WIDENING = 1.0  # The logarithm of a factor.

Ends = tuple[float, float]


def possible(means: Array, ends: Ends) -> Array:
    """Mark the means that outcomes between two ends can have, short of being certain."""
    return (ends[0] < means) & (means < ends[1])


def centred(predicted: Distribution, means: Array, ends: Ends) -> Distribution:
    """Move to the ``means``, and widen by how far that is: errors around them hold that gap too."""
    moved = with_means(predicted, means, ends)
    gaps = np.where(possible(means, ends), means - predicted.mean(), 0)
    spread = np.maximum(predicted.std() * moved.std(), 1e-300)
    return moved.widened(np.minimum(np.log(np.hypot(1, gaps / np.sqrt(spread))), _MOST_WIDENING))


@np.errstate(all="ignore")
def with_means(predicted: Distribution, means: Array, ends: Ends) -> Distribution:
    """Shift each row on its link's scale to have its mean. One that is not possible stays.

    The secant method runs on the logit of the mean between the ``ends``, which is nearly linear in
    the shift. It bisects where a step would leave the bracket, as on a pile.
    """
    members = predicted.members
    shares = np.broadcast_to(predicted.mixing.shares, members.shape)

    def logit(x: Array) -> Array:
        low, high = (np.log(np.maximum(gap, 1e-300)) for gap in (x - ends[0], ends[1] - x))
        return (
            x
            if np.isinf(ends).all()
            else np.nan_to_num(low, posinf=0) - np.nan_to_num(high, posinf=0)
        )

    def miss(by: Array, rows: Array) -> Array:
        own = members if len(rows) == len(means) else members.map(lambda p: p[:, rows])
        return logit(average(shares[:, rows], own.shifted(by).mean())) - wanted[rows]

    wanted, found, rows = logit(means), np.zeros(len(means)), np.flatnonzero(possible(means, ends))
    by, off = found[rows], miss(found[rows], rows)
    step = -np.sign(off) * 0.1 * average(shares, members.unit())[rows]
    low, high = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
    for _ in range(_MOST_STEPS):
        going = np.abs(off) > _ROUNDING * (np.abs(wanted[rows]) + np.isfinite(ends).any())
        if not going.any():
            break
        rows, by, off, step, low, high = (x[going] for x in (rows, by, off, step, low, high))
        low, high = np.where(off < 0, by, low), np.where(off < 0, high, by)
        new = np.where((low < by + step) & (by + step < high), by + step, (low + high) / 2)
        found[rows] = new = np.where(np.isfinite(new), new, by)
        now, last = miss(new, rows), np.abs(new - by)
        secant = np.nan_to_num(last * np.abs(now / (now - off)), nan=np.inf, posinf=np.inf)
        by, off, step = new, now, -np.sign(now) * np.minimum(secant, 30 * last)
    return predicted.shifted(found)
