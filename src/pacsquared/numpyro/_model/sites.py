"""Reading the sample sites of a NumPyro trace."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro.primitives import Messenger

from pacsquared.errors import InputError

Site = dict[str, Any]
Trace = dict[str, Site]


def samples(trace: Trace) -> Trace:
    return {name: site for name, site in trace.items() if site["type"] == "sample"}


def is_latent(site: Site) -> bool:
    return site["type"] == "sample" and not site["is_observed"]


def latent_values(trace: Trace) -> dict[str, Any]:
    return {name: site["value"] for name, site in trace.items() if is_latent(site)}


def layers(site: Site) -> Iterator[Any]:
    """The site's distribution, then those that plates, masks and transforms have wrapped."""
    layer = site["fn"]
    while layer is not None:
        yield layer
        layer = getattr(layer, "base_dist", None)


def holds(site: Site, kind: type | tuple[type, ...]) -> bool:
    return any(isinstance(layer, kind) for layer in layers(site))


def is_factor(site: Site) -> bool:
    return holds(site, dist.Unit)


def has_intervals(site: Site) -> bool:
    """Whether the site's draws can be set against its outcomes as numbers."""
    if holds(site, (dist.CategoricalLogits, dist.CategoricalProbs, dist.Unit)):
        return False
    return all(getattr(layer, "has_intervals", True) for layer in layers(site))


def entrywise(site: Site) -> Any:
    """The site's distribution without ``to_event``, so that it scores each entry by itself."""
    fn = site["fn"]
    while isinstance(fn, dist.Independent):
        fn = fn.base_dist
    return fn


def plate_dims(site: Site) -> dict[str, int]:
    return {frame.name: frame.dim for frame in site["cond_indep_stack"]}


def value_shape(site: Site) -> tuple[int, ...]:
    """The shape of the site's value, without its event dimensions."""
    shape = jnp.shape(site["value"])
    return shape[: max(len(shape) - site["fn"].event_dim, 0)]


def batch_shape(site: Site) -> tuple[int, ...]:
    """The shape of the site's log density."""
    return jnp.broadcast_shapes(value_shape(site), site["fn"].batch_shape)


def weighted_log_prob(site: Site) -> jax.Array:
    """The site's log density times its scale. A weight of 0 hides even an impossible value."""
    extra = [site["intermediates"]] if site["intermediates"] else []
    log_prob: jax.Array = site["fn"].log_prob(site["value"], *extra)
    if site["scale"] is None:
        return log_prob
    return jnp.multiply(site["scale"], jnp.where(site["scale"] == 0, 0.0, log_prob))


def log_density(trace: Trace) -> jax.Array:
    return sum((weighted_log_prob(site).sum() for site in samples(trace).values()), jnp.zeros(()))


def mutable(trace: Trace) -> dict[str, Any]:
    return {name: site["value"] for name, site in trace.items() if site["type"] == "mutable"}


def merged(state: Any) -> Any:
    """One mutable state from those of several draws: the mean, or for integers the first."""
    return jax.tree.map(
        lambda x: x.mean(axis=0) if jnp.issubdtype(x.dtype, jnp.floating) else x[0], state
    )


def value_weights(site: Site) -> jax.Array:
    """The scale of each of the site's values, or 0 where it is masked."""

    def padded(array: Any, event_dim: int) -> jax.Array:
        return jnp.reshape(array, jnp.shape(array) + (1,) * event_dim)

    fn = site["fn"]
    scale = padded(1.0 if site["scale"] is None else site["scale"], fn.event_dim)
    weight = jnp.full(batch_shape(site) + tuple(max(n, 1) for n in fn.event_shape), scale, float)
    for layer in layers(site):
        if isinstance(layer, dist.MaskedDistribution):
            weight *= padded(layer._mask, layer.event_dim)
    return weight


def weights(site: Site) -> jax.Array:
    """The scale of each entry of the site's log density, or 0 where all of it is masked."""
    return value_weights(site).max(axis=tuple(range(-site["fn"].event_dim, 0)))


def hides_nan(site: Site) -> jax.Array | None:
    """Whether a masked site's distribution has a NaN parameter; None if it has no mask."""
    if not holds(site, dist.MaskedDistribution):
        return None
    return jnp.array([jnp.isnan(leaf).any() for leaf in jax.tree.leaves(site["fn"])]).any()


def unguided(name: str) -> InputError:
    return InputError(
        f"site {name!r} is neither observed nor in the guide or the draws; pass its observations, "
        "or fit it too"
    )


class RefuseDiscrete(Messenger):  # type: ignore[misc]
    """Stop at a discrete latent, through which no gradient would reach the guide."""

    def process_message(self, site: Site) -> None:
        if is_latent(site) and site["fn"].support.is_discrete:
            raise InputError(
                f"site {site['name']!r} is discrete and not observed; pass its observations, or "
                "sum it out, as pacsquared.numpyro.fit does with its own guide"
            )
