"""Student's t distributions."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.families.base import Continuous


@dataclass(frozen=True)
class StudentTFamily(Continuous):
    """Student's t with more than 2 degrees of freedom."""

    loc: Array
    scale: Array
    df: Array

    def log_prob(self, y: Array) -> Array:
        z = (y - self.loc) / self.scale
        norm = special.betaln(self.df / 2, 0.5) + np.log(self.scale * np.sqrt(self.df))
        return -(self.df + 1) / 2 * np.log1p(z * z / self.df) - norm

    def cdf(self, y: Array) -> Array:
        return special.stdtr(self.df, (y - self.loc) / self.scale)

    def quantile(self, level: float) -> Array:
        return self.loc + self.scale * special.stdtrit(self.df, level)

    def mean(self) -> Array:
        return self.loc

    def variance(self) -> Array:
        return self.scale**2 * self.df / (self.df - 2)

    def sample(self, rng: np.random.Generator) -> Array:
        return self.loc + self.scale * rng.standard_t(self.df)
