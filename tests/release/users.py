"""Code that a user holds beside the files: classes as in the manual, and models to load them into.

Files name these classes, and a checkpoint knows a function by its name, so rename nothing.
"""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy import stats

import pacsquared as p2


@dataclass(frozen=True)
class Logistics(p2.Continuous):
    loc: np.ndarray
    scale: np.ndarray

    def log_prob(self, y):
        return stats.logistic.logpdf(y, self.loc, self.scale)

    def cdf(self, y):
        return stats.logistic.cdf(y, self.loc, self.scale)

    def quantile(self, level):
        return stats.logistic.ppf(level, self.loc, self.scale)

    def mean(self):
        return self.loc

    def variance(self):
        return (np.pi * self.scale) ** 2 / 3

    def sample(self, rng):
        return rng.logistic(self.loc, self.scale)


@dataclass(frozen=True)
class LogisticNoise(p2.Numeric):
    size = 2

    def log_prob(self, raw, y):
        z = (y - raw[0]) * jnp.exp(-raw[1])
        return -z - 2 * jnp.logaddexp(0, -z) - raw[1]

    def family(self, raw):
        return Logistics(raw[0], np.exp(raw[1]))


@dataclass(frozen=True, eq=False)
class Plane(p2.Member):
    """It has a slope for each of ``dense`` and ``ranks``, so their order and scale are pinned."""

    slopes: np.ndarray
    log_sd: np.ndarray

    def predict(self, features):
        mean = np.hstack([features.dense, features.ranks]) @ self.slopes
        return np.stack([mean, np.broadcast_to(self.log_sd, mean.shape)])


@dataclass(frozen=True)
class LeastSquares(p2.TableLearner):
    penalty: float = 1.0

    def train(self, problem):
        x, y, members = np.hstack([problem.features.dense, problem.features.ranks]), problem.y, []
        for fold in problem.folds:
            weighted = x.T * fold.weights
            slopes = np.linalg.solve(weighted @ x + self.penalty * np.eye(len(x.T)), weighted @ y)
            variance = np.average((y - x @ slopes) ** 2, axis=0, weights=fold.weights)
            members.append([Plane(slopes, np.log(variance) / 2)])
        return [problem.candidate("least squares", members)]


def line(x, y=None):
    slope = numpyro.sample("slope", dist.Normal(0, 5))
    noise = numpyro.sample("noise", dist.HalfNormal(5))
    level = numpyro.param("level", 0.0)
    with numpyro.plate("rows", len(x)):
        numpyro.sample("y", dist.Normal(level + slope * x, noise), obs=y)


def overdispersed(x, y=None):
    slope = numpyro.sample("slope", dist.Normal(0, 1))
    with numpyro.plate("rows", len(x)):
        own = numpyro.sample("own", dist.Normal(0, 0.5))
        numpyro.sample("y", dist.Poisson(jnp.exp(1 + slope * x + own)), obs=y)


def by_group(rows):
    import pymc as pm

    groups, codes = np.unique(rows["flag"].astype(str), return_inverse=True)
    with pm.Model(coords={"group": groups.tolist()}) as model:
        x, y = pm.Data("x", rows["a"].to_numpy()), pm.Data("y", rows["real"].to_numpy())
        mean = pm.Normal("level", 5, 5, dims="group")[pm.Data("code", codes)]
        mean += pm.Normal("slope", 0, 5) * x
        pm.Normal("outcome", mean, pm.HalfNormal("noise", 5), observed=y)
    return model


def by_formula(rows):
    import bambi as bmb

    return bmb.Model("real ~ scale(a) + (1 | colour)", rows)
