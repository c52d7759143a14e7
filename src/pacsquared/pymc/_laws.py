"""An observed PyMC variable's law, as NumPyro's distribution where that has the same one."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from pymc.distributions.moments.means import mean
from pymc.exceptions import UndefinedMomentException

from pacsquared.pymc._graphs import Function, Variable, value_of

Partial: Any = jax.tree_util.Partial
_FAR = 40.0  # Standard deviations, in place of an open end, whose gradient would be NaN.


def _truncated_normal(loc: Any, scale: Any, low: Any, high: Any) -> Any:
    low = jnp.where(jnp.isinf(low), jnp.minimum(loc, high) - _FAR * scale, low)
    high = jnp.where(jnp.isinf(high), jnp.maximum(loc, low) + _FAR * scale, high)
    return dist.TruncatedNormal(loc, scale, low=low, high=high)


# By the name of PyMC's operation, from its parameters.
_SAME: dict[str, Callable[..., Any]] = {
    "normal": dist.Normal,
    "t": dist.StudentT,
    "lognormal": dist.LogNormal,
    "laplace": dist.Laplace,
    "logistic": dist.Logistic,
    "cauchy": dist.Cauchy,
    "beta": dist.Beta,
    "gamma": lambda shape, scale: dist.Gamma(shape, 1 / scale),
    "exponential": lambda scale: dist.Exponential(1 / scale),
    "weibull": lambda shape, scale: dist.Weibull(scale, shape),
    "truncated_normal": _truncated_normal,
    "poisson": dist.Poisson,
    "negative_binomial": lambda n, p: dist.GammaPoisson(n, p / (1 - p)),
    "bernoulli": dist.BernoulliProbs,
    "binomial": lambda n, p: dist.BinomialProbs(p, n),
    "categorical": dist.CategoricalProbs,
}


class Unnamed(NamedTuple):
    """A law of which at most the mean is known."""

    known: Any = None

    @property
    def mean(self) -> Any:
        if self.known is None:
            raise NotImplementedError
        return self.known


class ZeroInflated(NamedTuple):
    """Zero with the chance ``gate``. Over a law that rules out zero, that is a hurdle."""

    base_dist: Any
    gate: Any

    @property
    def mean(self) -> Any:
        return (1 - self.gate) * self.base_dist.mean


class TwoSidedTruncated(NamedTuple):
    """A law between two ends, which may be open. ``counts`` reaches the last finite one."""

    base_dist: Any
    low: Any
    high: Any
    counts: Any

    @property
    def mean(self) -> Any:
        if self.counts is None or isinstance(self.base_dist, Unnamed):
            raise NotImplementedError
        counts = self.counts.reshape(-1, *[1] * max(len(self.base_dist.batch_shape), self.low.ndim))
        masses, closed = jnp.exp(self.base_dist.log_prob(counts)), jnp.isfinite(self.high)

        def within(terms: Any, total: Any) -> Any:
            below, through = ((terms * x).sum(0) for x in (counts < self.low, counts <= self.high))
            return jnp.where(closed, through, total) - below

        return within(masses * counts, self.base_dist.mean) / within(masses, 1.0)

    def icdf(self, levels: Any) -> Any:
        start, end = (
            jnp.where(jnp.isinf(x), x > 0, self.base_dist.cdf(jnp.where(jnp.isinf(x), 1.0, x)))
            for x in (self.low, self.high)
        )
        return self.base_dist.icdf(start + levels * (end - start))


class Law:
    """A function from the values of a variable's parents to its law."""

    def __init__(self, name: str, variable: Variable, inputs: Sequence[Variable]) -> None:
        graphs, self._recipe = jax.tree.flatten(_recipe(variable))
        self._parameters = Function(name, graphs, inputs) if graphs else None

    def __call__(self, parents: Mapping[str, Any]) -> Any:
        def made(part: Any) -> Any:
            return part.func(*map(made, part.args)) if isinstance(part, Partial) else part

        parameters = self._parameters(parents) if self._parameters else []
        with dist.distribution.validation_enabled(False):
            return made(jax.tree.unflatten(self._recipe, parameters))


def _recipe(variable: Variable) -> Any:
    """A tree of constructors, with graphs for its leaves."""
    op, inputs = variable.owner.op, variable.owner.inputs
    kind = type(op).__name__
    if op.name in _SAME:
        return Partial(_SAME[op.name], *op.dist_params(variable.owner))
    if kind == "TruncatedRV":
        *parameters, low, high = inputs[2:]
        whole, counts = _recipe(op.base_rv_op(*parameters)), None
        if not variable.dtype.startswith("float"):
            ends = np.append(value_of(low), value_of(high))
            counts = np.arange(ends[np.isfinite(ends)].max(initial=0) + 1)
        return Partial(partial(TwoSidedTruncated, counts=counts), whole, low, high)
    zero = kind in ("MixtureRV", "_HurdleRV") and len(inputs) == 4 and inputs[2].owner
    if zero and zero.op.name == "diracdelta" and not np.any(getattr(zero.inputs[-1], "data", 1)):
        return Partial(ZeroInflated, _recipe(inputs[3]), inputs[1][..., 0])
    try:
        return Partial(Unnamed, mean(variable))
    except UndefinedMomentException:
        return Partial(lambda: Unnamed(jnp.nan))
    except NotImplementedError:
        return Partial(Unnamed)
