"""Class labels, with or without an order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.distributions.classes import ClassDistribution
from pacsquared._core.distributions.members import log_average
from pacsquared._core.distributions.mixing import Mixing
from pacsquared._core.targets.base import Deviance, Target
from pacsquared._core.targets.heads import Heads

_CERTAIN = 4.0  # The logit that stands for an observed class, where a learner needs a point.


@dataclass(frozen=True, eq=False)
class Classes(Target, kind="classes"):
    """Members predict a logit for each class. Outcomes are the classes' numbers."""

    ordered: bool = False

    classifies = True

    @property
    def deviance(self) -> Deviance:
        return "classes"

    @property
    def width(self) -> int:
        return self.likelihood.size

    def link(self, y: Array, offsets: Array) -> Array:
        return np.asarray(_CERTAIN * (y == np.arange(self.width)))

    def initial(self, heads: int) -> Array:
        return np.repeat(self.baseline[:, None], heads, axis=1)

    def log_likelihoods(
        self, raw: Array, y: Array, ends: Array | None, log_exposure: Array
    ) -> Array:
        log_probs = special.log_softmax(raw[..., 0], axis=0)
        return np.asarray(log_probs[y[:, 0].astype(int), :, np.arange(len(y))].T)

    def settled(self, predicted: Array | Heads) -> Heads:
        """Class probabilities need no heads, so theirs become one."""
        raw, shares = Heads.of(predicted)
        return Heads.of(self.centre(Heads(raw.astype(float), shares)))

    def centre(self, heads: Heads) -> Array:
        log_probs = special.log_softmax(heads.raw, axis=0).swapaxes(0, 1)
        return log_average(heads.shares[:, None], log_probs)

    def distribution(
        self, raw: Array, mixing: Mixing, log_exposure: Array, log_factors: Any = 0.0
    ) -> ClassDistribution:
        logits = np.moveaxis(raw[..., 0], 0, -1) * np.exp(-np.reshape(log_factors, (-1, 1, 1)))
        return ClassDistribution(logits, mixing.weights, ordered=self.ordered)

    def _limited(self, y: Array, log_exposure: Array) -> "Classes":
        return self
