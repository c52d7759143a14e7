"""Moving each row's distribution to a mean that another model has set.

Each component moves in proportion to its variance, which changes the mixture least. So what is
known sharply stays where it is, and the vague parts make up the difference.
"""

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.members import average

_MOST_STEPS, _ROUNDING, _ROUGHLY = 60, 1e-11, 1e-4
_FASTEST = 10.0  # Times the mean move, so that no remote tail is made up to carry the mean.
_MOST_WIDENING = 2.0  # The logarithm of a factor.

Ends = tuple[float, float]


def possible(means: Array, ends: Ends) -> Array:
    """Mark the means that outcomes between two ends can have, short of being certain."""
    return (ends[0] < means) & (means < ends[1])


def centred(predicted: Distribution, means: Array, ends: Ends) -> Distribution:
    """Move to about the ``means``, and widen by how far that is: errors hold that gap too."""
    moves = _moves(predicted, means, ends, _ROUGHLY)
    widening = np.log(np.hypot(1, moves / predicted.members.unit()))
    return predicted.shifted(moves).widened(np.minimum(widening, _MOST_WIDENING))


def with_means(predicted: Distribution, means: Array, ends: Ends) -> Distribution:
    """Shift each row on its link's scale to have its mean. One that is not possible stays."""
    return predicted.shifted(_moves(predicted, means, ends, _ROUNDING))


@np.errstate(all="ignore")
def _moves(predicted: Distribution, means: Array, ends: Ends, tolerance: float) -> Array:
    """Return ``[components, rows]``.

    The secant method runs on the logit of the mean between the ``ends``, which is nearly linear in
    the shift. It bisects where a step would leave the bracket, as on a pile.
    """
    members, bounded = predicted.members, np.isfinite(ends).any()
    shares, squares = np.broadcast_to(predicted.mixing.shares, members.shape), members.unit() ** 2
    unit = np.sqrt(average(shares, squares))
    paces = unit * np.minimum(squares / unit**2, _FASTEST)

    def logit(x: Array) -> Array:
        gaps = np.nan_to_num(np.log(np.maximum([x - ends[0], ends[1] - x], 1e-300)), posinf=0)
        return np.asarray(gaps[0] - gaps[1] if bounded else x)

    def miss(by: Array, rows: Array) -> Array:
        own = members if len(rows) == len(means) else members.map(lambda p: p[:, rows])
        return logit(average(shares[:, rows], own.shifted(by * paces[:, rows]).mean())) - aims[rows]

    rows: Array = np.flatnonzero(possible(means, ends))
    aims, found = logit(means), np.zeros(len(means))
    close = np.maximum(tolerance * (1 if bounded else unit), 1e-14 * np.abs(aims))
    by, off = found[rows], miss(found[rows], rows)
    step, (low, high) = -0.1 * np.sign(off), np.outer([-np.inf, np.inf], np.ones(len(rows)))
    for _ in range(_MOST_STEPS):
        if not (going := np.abs(off) > close[rows]).any():
            break
        rows = rows[going]
        by, off, step, low, high = np.array([by, off, step, low, high])[:, going]
        low, high = np.where(off < 0, [by, high], [low, by])
        new = np.where((low < by + step) & (by + step < high), by + step, (low + high) / 2)
        found[rows] = new = np.where(np.isfinite(new), new, by)
        now, last = miss(new, rows), np.abs(new - by)
        secant = np.nan_to_num(last * np.abs(now / (now - off)), nan=np.inf, posinf=np.inf)
        by, off, step = new, now, -np.sign(now) * np.minimum(secant, 30 * last)
    return np.asarray(found * paces)
