"""The weighted members that a table model predicts with."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._learners.member import Features, Member
from pacsquared._learners.response import Response
from pacsquared._storage.codec import Stored
from pacsquared.errors import InputError


@dataclass(frozen=True, eq=False)
class Blend(Stored):
    """Members from any learner, fold or stopping point.

    Attributes:
        log_factors: The logarithm of the factor on each one's scale, or of its temperature.
    """

    response: Response
    members: list[Member]
    weights: Array
    log_factors: Array

    def predict(self, features: Features) -> Any:
        raw = np.stack([member.predict(features) for member in self.members], axis=1)
        if not np.isfinite(raw).all():  # Features are bounded, so only members can be to blame.
            raise InputError("the model's members overflow, so it is damaged; fit it again")
        return self.response.predictive(raw, features.log_exposure, self.log_factors, self.weights)
