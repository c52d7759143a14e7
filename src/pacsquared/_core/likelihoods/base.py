"""What a likelihood must say: its support, its density, its family, and how to scale a target."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from pacsquared._arrays import Array, namespace
from pacsquared._core.distributions.classes import ClassDistribution
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.families.base import Family
from pacsquared._core.likelihoods.scaling import WILD, Scaling, least_scale, standardisation
from pacsquared._kernels import softplus
from pacsquared._storage.codec import Stored


class Likelihood(Stored, ABC):
    """A distribution for one output, given ``size`` unconstrained parameters.

    They are stacked on the first axis of ``raw``. A subclass must be hashable, as a frozen
    dataclass is. The methods from ``scaling`` on serve tables, and suit a likelihood whose first
    two parameters are a location and the logarithm of a scale.
    """

    support: ClassVar[str] = "finite numbers"
    takes_exposure: ClassVar[bool] = False

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of parameters for each output."""

    @property
    def shared(self) -> int:
        """How many of them, counted from the last, are the same for every row."""
        return 0

    @property
    def has_scale(self) -> bool:
        """Whether ``widened`` has a scale, or a temperature, to change."""
        return self.size > 1

    @abstractmethod
    def log_prob(self, raw: Any, y: Any) -> Any:
        """Score ``y`` elementwise, in JAX; ``raw`` has one more axis, in front."""

    @abstractmethod
    def predictive(
        self, raw: Array, weights: Array | None = None, scaling: Scaling | None = None
    ) -> Distribution | ClassDistribution:
        """Return the mixture of members ``[size, members, rows, ...]``, in NumPy float64.

        Args:
            raw: The members' parameters.
            weights: The members' weights; equal by default.
            scaling: A table's scaling of its target, to undo.
        """

    def in_support(self, y: Array) -> Array:
        """Mark the outcomes that can occur."""
        return np.isfinite(y)

    def scaling(self, y: Array, exposure: Array) -> Scaling:
        """Choose the units in which members learn one target."""
        return standardisation(y, least_scale(y))

    def scaled(self, y: Array, scaling: Scaling) -> Array:
        """Return targets in those units."""
        return np.clip((y - scaling.centre) / scaling.spread, -WILD, WILD)

    def baseline(self, y: Array, weights: Array, scaling: Scaling) -> Array:
        """Return the raw parameters that describe one target when the features are ignored."""
        return np.where(np.arange(self.size) == 1, scaling.overall, 0.0)

    def exposed(self, raw: Any, log_exposure: Any) -> Any:
        """Multiply the mean by an exposure, in NumPy or in JAX."""
        return namespace(raw).concatenate([raw[:1] + log_exposure, raw[1:]])

    def restrain(self, raw: Array, scaling: Scaling) -> Any:
        """In prediction, limit any further parameters in place; return a change to the ceiling."""
        return 0.0

    def widened(self, raw: Any, scaling: Scaling, log_factor: Any = 0.0) -> Any:
        """Multiply the scale by a factor, and keep it above its floor: in NumPy or in JAX."""
        if not self.has_scale:
            return raw
        xp = namespace(raw)
        # Soft, so that its gradient never vanishes.
        if xp is np:
            scale = softplus(raw[1:2] - scaling.floor) + scaling.floor
        else:
            scale = xp.logaddexp(raw[1:2], scaling.floor)
        if np.count_nonzero(log_factor):
            scale = xp.maximum(scale + log_factor, scaling.floor)
        return xp.concatenate([raw[:1], scale, raw[2:]])


class Numeric(Likelihood):
    """A likelihood for numbers. A subclass gives ``size``, ``log_prob`` and ``family``."""

    @abstractmethod
    def family(self, raw: Array) -> Family:
        """Return the distributions that ``log_prob`` scores, in NumPy float64."""

    def predictive(
        self, raw: Array, weights: Array | None = None, scaling: Scaling | None = None
    ) -> Distribution:
        family = self.family(raw)
        if scaling is not None:
            family = family.rescaled(scaling.centre, scaling.spread)
        return Distribution(family, weights)


class Positive(Numeric):
    support = "numbers above 0"

    def in_support(self, y: Array) -> Array:
        return np.isfinite(y) & (y > 0)


class Counts(Numeric):
    """Its first parameter is the logarithm of a rate."""

    support = "whole numbers of at least 0"
    takes_exposure = True

    def in_support(self, y: Array) -> Array:
        return np.isfinite(y) & (y >= 0) & (y == np.floor(y))

    def scaling(self, y: Array, exposure: Array) -> Scaling:
        return Scaling(offset=math.log((y.sum() + 0.5) / exposure.sum()))

    def scaled(self, y: Array, scaling: Scaling) -> Array:
        return y


def bounded_exp(x: Any, xp: Any) -> Any:
    """An exponential whose square still fits in float32."""
    return xp.exp(x.clip(-40, 40))


def log_concentration(log_variation: Any, xp: Any) -> Any:
    return xp.clip(-2 * log_variation, math.log(1e-4), math.log(1e8))
