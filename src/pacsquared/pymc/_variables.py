"""A PyMC random variable as a NumPyro distribution, with PyMC's density, transform and draws."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pymc as pm
import pytensor.tensor as pt
from numpyro.distributions import constraints
from pymc.distributions.censored import CensoredRV
from pymc.distributions.truncated import TruncatedRV

from pacsquared._core.families import foreign
from pacsquared.pymc._graphs import Function, Sampler, Variable, from_family, refusal, shape_of
from pacsquared.pymc._laws import Law

_FREE = "<free>"


class RandomVariable:
    """One variable's functions of its parents, whose placeholders are ``inputs``.

    Attributes:
        value: The placeholder of its own value.
        event_dim: How many of its last axes its density, or its transform, ties together.
        choices: The size of its support, if that is 0, 1 and so on to a known end.
        has_intervals: Whether its draws can be set against its outcomes as numbers.
        bounds: If it is censored, gives the two ends at which.
    """

    def __init__(
        self, name: str, variable: Variable, transform: Any, inputs: Sequence[Variable]
    ) -> None:
        self.name, self._variable, self._inputs = name, variable, list(inputs)
        self.shape = shape_of(variable)
        self.value = pt.TensorType(variable.dtype, self.shape)(name)
        self.discrete = not variable.dtype.startswith("float")
        self.transformed = transform is not None
        try:
            log_prob = pm.logp(variable, self.value)
        except NotImplementedError as error:
            raise refusal(name, "PyMC has no density for it; give it a logp") from error
        batch_dim = log_prob.ndim
        if transform is not None:
            parameters = variable.owner.inputs
            forward = transform.forward(self.value, *parameters)
            self.free_shape = shape_of(forward)
            free = pt.TensorType(variable.dtype, self.free_shape)(_FREE)
            log_jacobian = transform.log_jac_det(free, *parameters)
            batch_dim = min(batch_dim, log_jacobian.ndim)
            self.backward = Function(name, [transform.backward(free, *parameters)], [*inputs, free])
            self.log_jacobian = Function(name, [_summed(log_jacobian, batch_dim)], [*inputs, free])
        self.log_prob = Function(name, [_summed(log_prob, batch_dim)], [*inputs, self.value])
        self.event_dim: int = len(self.shape) - batch_dim
        kind = variable.owner.op
        categorical = isinstance(kind, pm.Categorical)
        self.choices = 2 if isinstance(kind, pm.Bernoulli) else None
        if categorical:
            self.choices = shape_of(variable.owner.inputs[-1])[-1]
        self.has_intervals, self._uncensored, self.bounds = not categorical, variable, None
        if isinstance(kind, CensoredRV):
            self._uncensored, *ends = variable.owner.inputs
            self.bounds = Function(name, ends, inputs)
            # A row's own bound often comes from its outcome, and must not cut its draws.
            self._variable = self._uncensored if any(end.ndim for end in ends) else variable

    def drawn(self, key: jax.Array, parents: Mapping[str, Any]) -> jax.Array:
        """PyMC draws a cut count, as of a hurdle, by rejection, which a low rate makes endless."""
        cut = any(x.owner and isinstance(x.owner.op, TruncatedRV) for x in self._parts)
        parts = self.discrete and cut and foreign.parameters(self.law(parents))
        if parts and foreign.assembled(parts, lambda _: np.full(1, 0.5)):
            return from_family(parts, key, self.shape, np.dtype(self.value.dtype))
        return self._sampler(key, parents)

    @property
    def _parts(self) -> list[Variable]:
        return [self._variable, *self._variable.owner.inputs] if self.bounds is None else []

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.name, self._variable, self._inputs)

    @cached_property
    def law(self) -> Law:
        return Law(self.name, self._uncensored, self._inputs)


class Conditional(dist.Distribution):  # type: ignore[misc]
    """A random variable, given the values of its parents."""

    def __init__(self, variable: RandomVariable, parents: Mapping[str, Any]) -> None:
        self.variable, self.parents = variable, dict(parents)
        self.has_intervals = variable.has_intervals
        self.has_enumerate_support = variable.choices is not None
        split = len(variable.shape) - variable.event_dim
        super().__init__(variable.shape[:split], variable.shape[split:], validate_args=False)

    @property
    def support(self) -> Any:
        if self.variable.transformed:
            return _Support(self)
        entry = constraints.nonnegative_integer if self.variable.discrete else constraints.real
        return constraints.independent(entry, self.event_dim) if self.event_dim else entry

    @property
    def law(self) -> Any:
        return self.variable.law(self.parents)

    @property
    def censored_at(self) -> Any:
        return self.variable.bounds and self.variable.bounds(self.parents)

    def log_prob(self, value: Any) -> jax.Array:
        log_prob = self.variable.log_prob(self.parents | {self.variable.name: value})[0]
        return jnp.broadcast_to(log_prob, self.batch_shape)

    def sample(self, key: jax.Array, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        if not sample_shape:
            return self.variable.drawn(key, self.parents)
        keys = jax.random.split(key, sample_shape[0])
        return jax.vmap(lambda each: self.sample(each, sample_shape[1:]))(keys)

    def enumerate_support(self, expand: bool = True) -> jax.Array:
        values = jnp.arange(self.variable.choices or 0).reshape(-1, *[1] * len(self.batch_shape))
        return jnp.broadcast_to(values, (len(values), *self.batch_shape)) if expand else values


class _Support(constraints.Constraint):  # type: ignore[misc]
    """What a variable's transform maps onto."""

    def __init__(self, conditional: Conditional) -> None:
        self.conditional = conditional

    @property
    def event_dim(self) -> int:
        return self.conditional.variable.event_dim

    def tree_flatten(self) -> Any:
        raise NotImplementedError("a PyMC variable's support cannot cross a JAX transformation")


class _Bijection:
    """What the engine asks of a NumPyro transform."""

    def __init__(self, support: _Support) -> None:
        self.variable, self.parents = support.conditional.variable, support.conditional.parents

    def __call__(self, free: jax.Array) -> jax.Array:
        return self.variable.backward(self.parents | {_FREE: free})[0]

    def log_abs_det_jacobian(self, free: jax.Array, value: jax.Array) -> jax.Array:
        return self.variable.log_jacobian(self.parents | {_FREE: free})[0]

    def inverse_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return self.variable.free_shape


dist.biject_to.register(_Support, _Bijection)


def _summed(terms: Variable, batch_dim: int) -> Variable:
    return terms.sum(axis=tuple(range(batch_dim, terms.ndim))) if terms.ndim > batch_dim else terms
