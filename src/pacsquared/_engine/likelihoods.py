"""Likelihoods: what a network's outputs say about the target.

Each reads ``size`` unconstrained numbers for every output of a row, stacked on the first axis of
``raw``. It scores them in JAX for training, and turns them into a NumPy family for prediction.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np

from pacsquared._arrays import Array
from pacsquared._checks import check_choice, check_count, check_positive
from pacsquared._engine import densities
from pacsquared._engine.elementary import log_sigmoid
from pacsquared._predictive import families
from pacsquared._predictive.classes import ClassDistribution
from pacsquared._predictive.distribution import Distribution
from pacsquared.errors import InputError


class Likelihood(ABC):
    """A distribution for one output, given unconstrained parameters."""

    support: ClassVar[str] = "finite numbers"

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of parameters for each output."""

    @property
    def shared(self) -> int:
        """How many of them, counted from the last, are the same for every row."""
        return 0

    @abstractmethod
    def log_prob(self, raw: jax.Array, y: jax.Array) -> jax.Array:
        """Score ``y`` elementwise; ``raw`` has one more axis, in front."""

    @abstractmethod
    def predictive(self, raw: Array) -> Distribution | ClassDistribution:
        """Return the equal mixture of members ``[size, members, rows, ...]``."""

    def admits(self, y: Array) -> Array:
        """Mark the outcomes that lie in the support."""
        return np.isfinite(y)


class Numeric(Likelihood):
    """A likelihood for numbers. Its first parameter is a location or the logarithm of a mean."""

    @abstractmethod
    def family(self, raw: Array) -> families.Family:
        """Return the distributions that ``log_prob`` scores, in float64."""

    def predictive(self, raw: Array) -> Distribution:
        return Distribution(self.family(raw))


@dataclass(frozen=True)
class Normal(Numeric):
    """Normal noise.

    Attributes:
        scale: The standard deviation; or "learned", for one that depends on the row; or
            "shared", for a learned one that does not.
        min_scale: A floor under a learned scale.
    """

    scale: float | Literal["learned", "shared"] = "learned"
    min_scale: float = 1e-4

    def __post_init__(self) -> None:
        if isinstance(self.scale, str):
            check_choice("a scale that is not a number", self.scale, ("learned", "shared"))
        else:
            check_positive("scale", self.scale)
        check_positive("min_scale", self.min_scale)

    @property
    def size(self) -> int:
        return 2 if isinstance(self.scale, str) else 1

    @property
    def shared(self) -> int:
        return int(self.scale == "shared")

    def log_prob(self, raw: jax.Array, y: jax.Array) -> jax.Array:
        scale = self._scale(raw, jnp)
        return -0.5 * jnp.square((y - raw[0]) / scale) - jnp.log(scale) - densities.HALF_LOG_TWO_PI

    def family(self, raw: Array) -> families.Normal:
        return families.Normal(raw[0], np.broadcast_to(self._scale(raw, np), raw[0].shape))

    def _scale(self, raw: Any, xp: Any) -> Any:
        return self.min_scale + _exp(raw[1], xp) if isinstance(self.scale, str) else self.scale


@dataclass(frozen=True)
class StudentT(Numeric):
    """Heavy-tailed noise with a learned scale, and learned degrees of freedom above 2."""

    min_scale: float = 1e-4
    size = 3

    def __post_init__(self) -> None:
        check_positive("min_scale", self.min_scale)

    def log_prob(self, raw: jax.Array, y: jax.Array) -> jax.Array:
        scale, df = self._shape(raw, jnp)
        return densities.student_t((y - raw[0]) / scale, df) - jnp.log(scale)

    def family(self, raw: Array) -> families.StudentT:
        return families.StudentT(raw[0], *self._shape(raw, np))

    def _shape(self, raw: Any, xp: Any) -> tuple[Any, Any]:
        return self.min_scale + _exp(raw[1], xp), 2.1 + 4 * _exp(raw[2], xp)


class _Positive(Numeric):
    support = "numbers above 0"

    def admits(self, y: Array) -> Array:
        return np.isfinite(y) & (y > 0)


@dataclass(frozen=True)
class LogNormal(_Positive):
    """Positive outcomes whose logarithm is normal, with a learned scale."""

    size = 2

    def log_prob(self, raw: jax.Array, y: jax.Array) -> jax.Array:
        return Normal().log_prob(raw, jnp.log(y)) - jnp.log(y)

    def family(self, raw: Array) -> families.LogNormal:
        return families.LogNormal(Normal().family(raw))


@dataclass(frozen=True)
class Gamma(_Positive):
    """Positive outcomes, by the logarithms of their mean and coefficient of variation."""

    size = 2

    def log_prob(self, raw: jax.Array, y: jax.Array) -> jax.Array:
        return densities.gamma(y, raw[0], _log_concentration(raw[1], jnp))

    def family(self, raw: Array) -> families.Gamma:
        concentration = np.exp(_log_concentration(raw[1], np))
        return families.Gamma(concentration, _exp(raw[0], np) / concentration)


class Counts(Numeric):
    support = "whole numbers of at least 0"

    def admits(self, y: Array) -> Array:
        return np.isfinite(y) & (y >= 0) & (y == np.floor(y))


@dataclass(frozen=True)
class Poisson(Counts):
    """Counts, by the logarithm of their mean."""

    size = 1

    def log_prob(self, raw: jax.Array, y: jax.Array) -> jax.Array:
        return densities.poisson(y, raw[0])

    def family(self, raw: Array) -> families.Poisson:
        return families.Poisson(_exp(raw[0], np))


@dataclass(frozen=True)
class NegativeBinomial(Counts):
    """Over-dispersed counts: Poisson, with a rate that is distributed as in ``Gamma``."""

    size = 2

    def log_prob(self, raw: jax.Array, y: jax.Array) -> jax.Array:
        return densities.negative_binomial(y, raw[0], _log_concentration(raw[1], jnp))

    def family(self, raw: Array) -> families.NegativeBinomial:
        return families.NegativeBinomial(_exp(raw[0], np), np.exp(_log_concentration(raw[1], np)))


@dataclass(frozen=True)
class ZeroInflated(Counts):
    """Counts with extra zeros, whose logit is one more parameter."""

    counts: Counts

    def __post_init__(self) -> None:
        if not isinstance(self.counts, Counts):
            raise InputError("ZeroInflated takes Poisson() or NegativeBinomial()")

    @property
    def size(self) -> int:
        return self.counts.size + 1

    def log_prob(self, raw: jax.Array, y: jax.Array) -> jax.Array:
        drawn = jax.nn.log_sigmoid(-raw[-1]) + self.counts.log_prob(raw[:-1], y)
        return jnp.where(y == 0, jnp.logaddexp(drawn, jax.nn.log_sigmoid(raw[-1])), drawn)

    def family(self, raw: Array) -> families.ZeroInflated:
        return families.ZeroInflated(self.counts.family(raw[:-1]), raw[-1])


@dataclass(frozen=True)
class Bernoulli(Numeric):
    """Outcomes of 0 or 1, by their logit."""

    size = 1
    support = "0 or 1"

    def log_prob(self, raw: jax.Array, y: jax.Array) -> jax.Array:
        return log_sigmoid((2 * y - 1) * raw[0])

    def family(self, raw: Array) -> families.Bernoulli:
        return families.Bernoulli(raw[0])

    def admits(self, y: Array) -> Array:
        return (y == 0) | (y == 1)


@dataclass(frozen=True)
class Categorical(Likelihood):
    """Labels from 0 to ``classes - 1``, by one logit each."""

    classes: int
    support = "class numbers, counted from 0"

    def __post_init__(self) -> None:
        check_count("classes", self.classes, least=2)

    @property
    def size(self) -> int:
        return self.classes

    def log_prob(self, raw: jax.Array, y: jax.Array) -> jax.Array:
        labels = jnp.arange(self.classes).reshape(-1, *[1] * (raw.ndim - 1))
        return jnp.sum(jnp.where(labels == y[None], jax.nn.log_softmax(raw, axis=0), 0), axis=0)

    def predictive(self, raw: Array) -> ClassDistribution:
        if raw.ndim != 3:
            raise InputError("class distributions cover one label a row; use log_prob for several")
        return ClassDistribution(np.moveaxis(raw, 0, -1))

    def admits(self, y: Array) -> Array:
        return np.isin(y, np.arange(self.classes))


def _exp(x: Any, xp: Any) -> Any:
    """An exponential whose square still fits in float32."""
    return xp.exp(xp.clip(x, -40, 40))


def _log_concentration(log_variation: Any, xp: Any) -> Any:
    return xp.clip(-2 * log_variation, math.log(1e-4), math.log(1e8))
