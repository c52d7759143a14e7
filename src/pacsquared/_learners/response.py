"""The target's side of a table model: its likelihood, and the units in which it is learned."""

from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array, namespace
from pacsquared._likelihoods.base import Likelihood
from pacsquared._likelihoods.scaling import Scaling
from pacsquared._storage.codec import Stored


@dataclass(frozen=True, eq=False)
class Response(Stored):
    """``baseline`` holds the raw parameters ``[size, outputs]`` that ignore the features."""

    likelihood: Likelihood
    scaling: Scaling
    baseline: Array

    @classmethod
    def fit(cls, likelihood: Likelihood, y: Array, weights: Array, exposure: Array) -> Self:
        each = [likelihood.scaling(column, exposure) for column in y.T]
        baseline = map(likelihood.baseline, y.T, [weights] * len(each), each)
        scaling = Scaling(*np.array(list(map(astuple, each)), float).T)
        return cls(likelihood, scaling, np.column_stack(list(baseline)))

    def scaled(self, y: Array) -> Array:
        """Return the targets that members train on."""
        return self.likelihood.scaled(y, self.scaling).astype(np.float32)

    def predictive(
        self, raw: Array, log_exposure: Array, log_factors: Any = 0.0, weights: Array | None = None
    ) -> Any:
        """Mix members ``[size, members, rows, outputs]``, each with a factor on its scale."""
        raw, factors = raw.astype(float), np.broadcast_to(log_factors, raw.shape[1])
        for k, factor in enumerate(factors.tolist()):
            raw[:, k] = finished(
                self.likelihood, self.scaling, raw[:, k], log_exposure[:, None], factor
            )
        single = raw.shape[-1] == 1
        return self.likelihood.predictive(raw[..., 0] if single else raw, weights, self.scaling)


def finished(
    likelihood: Likelihood, scaling: Scaling, raw: Any, log_exposure: Any, log_factor: float = 0.0
) -> Any:
    """Apply the offset and the floor to a member's outputs, in training as in prediction."""
    if likelihood.takes_exposure:
        raw = namespace(raw).concatenate([raw[:1] + scaling.offset + log_exposure, raw[1:]])
    return likelihood.widened(raw, scaling, log_factor)
