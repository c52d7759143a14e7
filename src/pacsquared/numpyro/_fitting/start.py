"""Find where a posterior lies and how wide it is, in whatever units the model has.

The mode will not do: that of a hierarchical model has a group scale of 0. So this minimises the
ELBO's loss for a Gaussian, over a fixed set of draws, by Newton's method. The mean gradient and
Hessian both come from the gradients at the draws (Stein's identity), and each step is taken in the
current Gaussian's own coordinates, so that neither units nor correlations matter.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pacsquared._arrays import Array
from pacsquared.errors import InputError

MOST_CORRELATED = 150
BATCH = 16
_MOST_STARTS = 8
_AGREEING_STARTS = 3
_MOST_STEPS = 120
_PRIOR_STEPS = 20
_MOST_HALVINGS = 12
_LEAST_PROGRESS = 0.02
_SAME_OPTIMUM = 2.0
_MOST_GROWTH = 4.0
_MOST_SHRINKAGE = 30.0

Energy = Callable[[Array], tuple[Array, Array]]
"""From ``[points, size]`` to their negative log densities and the gradients of those."""


@dataclass(frozen=True)
class Gaussian:
    """The law of ``centre + root @ noise``. A root that is a vector stands for its diagonal."""

    centre: Array
    root: Array

    def spread(self, noise: Array) -> Array:
        return np.asarray(noise @ self.root.T if self.root.ndim == 2 else noise * self.root)

    def triangular(self) -> "Gaussian":
        """The same law, with a Cholesky factor for its root."""
        if self.root.ndim == 1:
            return self
        lower = np.linalg.qr(self.root.T).R.T
        return Gaussian(self.centre, lower * np.sign(np.diag(lower)))


def find_start(posterior: Energy, prior: Energy, size: int, rng: np.random.Generator) -> Gaussian:
    """Descend from the origin and from draws of the prior, until the best is reached thrice."""
    noise = fixed_draws(size, rng)
    origin = _narrow(np.zeros(size))
    prior_loss, wide = _descend(prior, origin, noise, _PRIOR_STEPS)
    found: list[tuple[float, Gaussian]] = []
    for attempt in range(_MOST_STARTS):
        law = wide if attempt and math.isfinite(prior_loss) else origin
        offset = law.spread(rng.normal(size=size) / 2)
        # Under a log link most of a wide prior overflows, so draw nearer to its centre.
        for nearer in (1.0, 1e-2, 1e-4, 1e-8):
            start = Gaussian(law.centre + nearer * offset, nearer * origin.root)
            if math.isfinite((result := _descend(posterior, start, noise, _MOST_STEPS))[0]):
                found.append(result)
                break
        found.sort(key=lambda each: each[0])
        if sum(each[0] - found[0][0] < _SAME_OPTIMUM for each in found) >= _AGREEING_STARTS:
            break
    if not found:
        raise InputError(
            "the model's density or its gradient is not finite at any start; look for outcomes "
            "outside the likelihood's support and for missing values, also in masked rows"
        )
    return found[0][1].triangular()


def plain_start(size: int, rng: np.random.Generator) -> Gaussian:
    """Where NumPyro's autoguides begin."""
    return _narrow(rng.uniform(-2, 2, size))


def refine_start(posterior: Energy, near: Gaussian, rng: np.random.Generator) -> Gaussian:
    """Descend from the start of a like posterior."""
    noise = fixed_draws(len(near.centre), rng)
    return _descend(posterior, near, noise, _MOST_STEPS)[1].triangular()


def _narrow(centre: Array) -> Gaussian:
    scales = np.full(len(centre), 0.1)
    return Gaussian(centre, np.diag(scales) if len(centre) <= MOST_CORRELATED else scales)


def fixed_draws(size: int, rng: np.random.Generator) -> Array:
    """Pairs of opposite draws whose covariance, or at least its diagonal, is exactly 1."""
    if size > MOST_CORRELATED:
        half = rng.choice([-1.0, 1.0], (BATCH, size))
    else:
        pairs = BATCH * math.ceil((size + 4) / BATCH)
        half = np.linalg.qr(rng.normal(size=(pairs, size)))[0] * math.sqrt(pairs)
    return np.concatenate([half, -half])


@np.errstate(all="ignore")  # Trial steps may overflow, and are then refused.
def _descend(energy: Energy, law: Gaussian, noise: Array, steps: int) -> tuple[float, Gaussian]:
    loss, gradients = _evaluate(energy, law, noise)
    idle, length = 0, 1.0
    for _ in range(steps if math.isfinite(loss) else 0):
        move = _newton_move(law, gradients, noise)
        for _ in range(_MOST_HALVINGS):
            trial = move(length)
            new_loss, new_gradients = _evaluate(energy, trial, noise)
            if new_loss < loss:
                break
            length /= 2
        else:
            break
        idle = idle + 1 if loss - new_loss < _LEAST_PROGRESS else 0
        law, loss, gradients, length = trial, new_loss, new_gradients, min(1.0, 2 * length)
        if idle == 3:
            break
    return loss, law


def _evaluate(energy: Energy, law: Gaussian, noise: Array) -> tuple[float, Array]:
    points = law.centre + law.spread(noise)
    values, gradients = (np.asarray(part, float) for part in energy(points))
    entropy = np.linalg.slogdet(law.root)[1] if law.root.ndim == 2 else np.log(law.root).sum()
    loss = float(values.mean() - entropy)
    return loss if math.isfinite(loss) and np.isfinite(gradients).all() else math.inf, gradients


def _newton_move(law: Gaussian, gradients: Array, noise: Array) -> Callable[[float], Gaussian]:
    """Return the path along Newton's step, which ends at length 1."""
    dense = law.root.ndim == 2
    white = gradients @ law.root if dense else gradients * law.root
    slope = white.mean(axis=0)
    if dense:
        hessian = noise.T @ white / len(noise)
        curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        slope = slope @ axes
    else:
        curvature = np.mean(noise * white, axis=0)
    step = -slope / np.maximum(np.abs(curvature), _MOST_GROWTH**-2)
    step = law.spread(axes @ step if dense else step)
    growth = np.clip(curvature, _MOST_GROWTH**-2, _MOST_SHRINKAGE**2) ** -0.5

    def move(length: float) -> Gaussian:
        factor = growth**length
        root = law.root @ (axes * factor) @ axes.T if dense else law.root * factor
        return Gaussian(law.centre + length * step, root)

    return move
