"""A model's latents, and their free coordinates.

The free coordinates of a continuous latent are its unconstrained values. Those of a discrete one
are positions in its enumerated support.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist

from pacsquared.numpyro._model import sites


@dataclass(frozen=True)
class Latent:
    """What is known of a latent site before it has a value.

    Attributes:
        shape, free_shape: Of its value and of its free coordinates.
        plates: The plate on each axis that has one.
        choices: For a discrete latent, the size of its support, or 0 if that cannot be listed.
        entrywise: Whether its entries are independent scalars.
        real: Whether its free coordinates are its values.
    """

    shape: tuple[int, ...]
    free_shape: tuple[int, ...]
    plates: dict[int, str]
    choices: int | None
    entrywise: bool
    real: bool

    @property
    def size(self) -> int:
        return math.prod(self.free_shape)


def describe(site: sites.Site) -> Latent:
    fn, shape = sites.entrywise(site), jnp.shape(site["value"])
    real = fn.support is dist.constraints.real
    if fn.support.is_discrete:
        support = _support(fn)
        choices, free_shape = 0 if support is None else len(support), shape
    else:
        choices, free_shape = None, dist.biject_to(fn.support).inverse_shape(shape)
    return Latent(shape, tuple(free_shape), plate_axes(site), choices, not fn.event_dim, real)


def plate_axes(site: sites.Site) -> dict[int, str]:
    """The plate on each axis of a site's value that has one."""
    shape = jnp.shape(site["value"])
    batch = len(shape) - (site["fn"].event_dim if site["type"] == "sample" else 0)
    frames = [frame for frame in site.get("cond_indep_stack", ()) if batch + frame.dim >= 0]
    return {batch + f.dim: f.name for f in frames if shape[batch + f.dim] == f.size}


def constrained(site: sites.Site, free: Any = None) -> Any:
    """The value at these free coordinates; without them, some value in the site's support."""
    fn, shape = sites.entrywise(site), site["fn"].shape(site["kwargs"]["sample_shape"])
    if not fn.support.is_discrete:
        bijection = dist.biject_to(fn.support)
        return bijection(jnp.zeros(bijection.inverse_shape(shape)) if free is None else free)
    support = _support(fn)
    if free is None or support is None:
        return fn.support.feasible_like(jnp.zeros(shape, int))
    return support[free]


def log_jacobian(site: sites.Site, free: jax.Array) -> jax.Array:
    """What a density in free coordinates has beyond the site's own, for each of its entries."""
    support = sites.entrywise(site).support
    if support.is_discrete:
        return jnp.zeros(())
    return jnp.asarray(dist.biject_to(support).log_abs_det_jacobian(free, site["value"]))


def unpacked(latents: Mapping[str, Latent], vector: Any) -> dict[str, Any]:
    """Cut one vector into the latents' free coordinates."""
    free, start = {}, 0
    for name, latent in latents.items():
        free[name] = vector[start : start + latent.size].reshape(latent.free_shape)
        start += latent.size
    return free


def _support(fn: Any) -> jax.Array | None:
    if fn.event_dim or not fn.has_enumerate_support:
        return None
    try:
        return jnp.ravel(fn.enumerate_support(expand=False))
    except (NotImplementedError, jax.errors.ConcretizationTypeError):  # Its size varies.
        return None
