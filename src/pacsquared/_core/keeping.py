"""Second order that keeps the mean: each row reweights the members to have first order's mean.

Means are ``[members, values, rows]`` and targets ``[values, rows]``, in NumPy or JAX. A target that
is NaN is no constraint: a class, or a likelihood without a mean, has nothing to keep.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from pacsquared._arrays import Array, blocks, namespace
from pacsquared._core.distributions.members import log_average
from pacsquared._core.outcomes import WORST
from pacsquared._core.validation.stacking import mixed, stack

Auto = Literal["auto"]
AUTO: Auto = "auto"

# Under a right model a held-out likelihood ratio has mean 1, so it passes e³ at most 1 time in 20.
EVIDENCE = 3.0

_MOST_STEPS = 60
_MOST_RISE = 2.0  # Of a log weight in one step, so that a far member cannot take all the weight.
# Of the spread that a row's likelihood favours. Where a tilt leaves less, on one member at the
# edge, its gradient is unbounded, and would throw training off.
_LEAST_SPREAD = 0.1
_ROUNDING = 1e-6  # Of a mean in single precision.
_FEW_MEMBERS = 1 / 32  # A row that rests on a smaller share of them leans on first order.
_CACHED_ROWS = 256


@dataclass(frozen=True)
class Tilt:
    """Weights in proportion to exp(slope · gap), where a slope is ``[values, rows]``.

    Attributes:
        gaps: The members' means less the target, in units of their range. A lone value has no axis
            here or in a slope, as XLA is then three times as fast.
        usable: ``[members, rows]``: which members have means.
    """

    gaps: Any
    usable: Any

    @classmethod
    def of(cls, means: Any, target: Any, frozen: Callable[[Any], Any] = lambda x: x) -> Self:
        """``frozen`` stops the gradient of the gaps' unit, on which no result depends."""
        xp = namespace(means)
        if len(target) == 1:
            means, target = means[:, 0], target[0]
        kept = xp.isfinite(target)
        target, known = xp.where(kept, target, 0.0), kept & xp.isfinite(means)
        gaps = xp.where(known, means, target) - target
        size = frozen(xp.max(xp.abs(gaps), axis=0))
        size = xp.where(size > _ROUNDING * xp.abs(target) + 1e-30, size, xp.inf)
        return cls(gaps / size, _over_values(~known & kept) == 0)

    def weights(self, slope: Any) -> Any:
        xp = namespace(self.gaps)
        logits = xp.where(self.usable, _over_values(slope * self.gaps), -1e30)
        weights = xp.exp(logits - xp.max(logits, axis=0))
        return weights / xp.sum(weights, axis=0)

    def step(self, slope: Any) -> Any:
        """Take Newton's step toward the slope at which the mean gap is 0."""
        xp, weights = namespace(self.gaps), self._aligned(self.weights(slope))
        miss = xp.sum(weights * self.gaps, axis=0)
        move = _over_covariance(miss, self.gaps - miss, weights)
        rise = xp.max(_over_values((miss - self.gaps) * move), axis=0)
        return slope - move / xp.maximum(rise / _MOST_RISE, 1.0)

    def pull(self, slope: Any, credit: Any) -> Any:
        """The gradient in the gaps of a row's log score, when the slope moves to keep the mean.

        ``credit`` has each member's share of that row's likelihood.
        """
        xp, weights = namespace(self.gaps), self._aligned(self.weights(slope))
        centred = self.gaps - xp.sum(weights * self.gaps, axis=0)
        first, second = (xp.sum(self._aligned(credit) * centred**n, axis=0) for n in (1, 2))
        lean = _over_covariance(first, centred, weights, _LEAST_SPREAD * second)
        felt = self._aligned(credit) - weights * (1 + self._aligned(_over_values(centred * lean)))
        return slope * felt - weights * lean

    def kept(self, slope: Any) -> Any:
        """The weights, if their mean is the target, and else 0. First order makes up the rest.

        They also sum to less than 1 where nearly all the weight is on very few members.
        """
        xp, weights = namespace(self.gaps), self.weights(slope)
        miss, spread = (xp.sum(self._aligned(weights) * self.gaps**n, axis=0) for n in (1, 2))
        reached = xp.all(xp.atleast_2d(miss**2 <= 1e-8 * spread), axis=0) & xp.any(
            self.usable, axis=0
        )
        enough = (1 / xp.sum(weights**2, axis=0) - 1) / max(_FEW_MEMBERS * len(weights) - 1, 1)
        return xp.where(reached, weights * xp.clip(enough, 0, 1), 0.0)

    def _aligned(self, weights: Any) -> Any:
        return weights if self.gaps.ndim == 2 else weights[:, None]


def _over_covariance(vector: Any, centred: Any, weights: Any, least: Any = 0.0) -> Any:
    """Divide by the weighted covariance, whose variances are raised to the ``least``."""
    xp = namespace(centred)
    variance = xp.sum(weights * centred**2, axis=0)
    raised = xp.maximum(variance, least) + 1e-20
    if vector.ndim == 1:
        return vector / raised
    covariance = xp.einsum("kir,kjr->rij", weights * centred, centred)
    ridge = (1.00001 * raised - variance).T[..., None] * xp.eye(len(vector))
    return xp.linalg.solve(covariance + ridge, vector.T[..., None])[..., 0].T


def _over_values(terms: Any) -> Any:
    return terms if terms.ndim == 2 else terms.sum(axis=1)


def _solved(means: Array, target: Array) -> Array:
    tilt = Tilt.of(means.astype(float), target)
    slope, going = np.zeros(tilt.gaps.shape[1:]), np.arange(target.shape[1])
    for _ in range(_MOST_STEPS):
        old = slope[..., going]
        slope[..., going] = new = Tilt(tilt.gaps[..., going], tilt.usable[:, going]).step(old)
        going = going[np.atleast_2d(np.abs(new - old) > 1e-5 * np.abs(new) + 1e-9).any(axis=0)]
        if not len(going):
            break
    return np.asarray(tilt.kept(slope))


def mean_to_keep(first: Array) -> Array:
    """The mean over those first-order members that have one."""
    finite = np.isfinite(first)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.where(finite, first, 0).sum(axis=0, dtype=float) / finite.sum(axis=0))


def kept_shares(target: Array, second: Array, firsts: int, share: float = 1.0) -> Array:
    """Weigh so many first-order members and then the second-order ones, which get ``share``."""
    with np.errstate(all="ignore"):
        parts = blocks(target.shape[1], _CACHED_ROWS)
        own = np.hstack([_solved(second[..., rows], target[:, rows]) for rows in parts])
    rest = np.round(1 - share * own.sum(axis=0), 12) / firsts
    return np.vstack([np.tile(rest, (firsts, 1)), share * own])


def kept_log_prob(first: Array, log_lik: Array, means: Array, target: Array) -> Array:
    """Score rows under the tilted members, given their scores under the first-order mixture."""
    shares = kept_shares(target, means, 1)
    return log_average(shares, np.where(shares > 0, np.vstack([first, log_lik]), -np.inf))


def best_share(first: Array, second: Array, weights: Array) -> tuple[float, float]:
    """Return second order's best share in a blend of two fits' scores, and its gain a row."""
    scores, weights = np.fmax([first, second], WORST)[:, weights > 0], weights[weights > 0]
    blend = stack(scores, weights)
    return float(blend[1]), float(np.average(mixed(scores, blend) - scores[0], weights=weights))


def effective_rows(weights: Array) -> float:
    """How many rows of equal weight would give as steady a mean."""
    return float(weights.sum(dtype=float) ** 2 / np.sum(weights.astype(float) ** 2))
