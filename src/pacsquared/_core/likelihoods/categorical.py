"""Class labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pacsquared._arrays import Array, namespace
from pacsquared._checks import check_count
from pacsquared._core.distributions.classes import ClassDistribution
from pacsquared._core.likelihoods.base import Likelihood
from pacsquared._core.likelihoods.scaling import Scaling
from pacsquared.errors import InputError


@dataclass(frozen=True)
class Categorical(Likelihood, kind="categorical", public=True):
    """Labels from 0 to ``classes - 1``, by one logit each."""

    classes: int
    support = "class numbers, counted from 0"

    def __post_init__(self) -> None:
        check_count("classes", self.classes, least=2)

    @property
    def size(self) -> int:
        return self.classes

    def log_prob(self, raw: Any, y: Any) -> Any:
        from jax.nn import log_softmax

        xp = namespace(raw)
        labels = xp.arange(self.classes).reshape(-1, *[1] * (raw.ndim - 1))
        return xp.sum(xp.where(labels == y[None], log_softmax(raw, axis=0), 0), axis=0)

    def predictive(
        self, raw: Array, weights: Array | None = None, scaling: Scaling | None = None
    ) -> ClassDistribution:
        if raw.ndim != 3:
            raise InputError("class distributions cover one label a row; use log_prob for several")
        return ClassDistribution(np.moveaxis(raw, 0, -1), weights)

    def in_support(self, y: Array) -> Array:
        return np.isin(y, np.arange(self.classes))

    def scaling(self, y: Array, exposure: Array) -> Scaling:
        return Scaling()

    def baseline(self, y: Array, weights: Array, scaling: Scaling) -> Array:
        counts = np.bincount(y, weights, minlength=self.classes) + 0.5
        return np.log(counts / counts.sum())

    def exposed(self, raw: Any, log_exposure: Any) -> Any:
        return raw

    def widened(self, raw: Any, scaling: Scaling, log_factor: Any = 0.0) -> Any:
        return raw * np.exp(-log_factor) if np.any(log_factor) else raw

    def scaled(self, y: Array, scaling: Scaling) -> Array:
        return y
