"""What a data site says of its outcome: its law before any censoring, and what was seen."""

from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist

from pacsquared._core.families import foreign
from pacsquared._core.families.truncated import LEVEL_WEIGHTS, LEVELS
from pacsquared.numpyro._model import sites
from pacsquared.numpyro._model.sites import Site

CLASSES = "classes"
_CATEGORICAL = dist.CategoricalLogits, dist.CategoricalProbs
_NO_MEAN_TO_KEEP = *_CATEGORICAL, dist.BernoulliLogits, dist.BernoulliProbs, dist.Cauchy
_WRAPPERS = (
    dist.MaskedDistribution,
    dist.ExpandedDistribution,
    dist.Independent,
    dist.LeftCensoredDistribution,
    dist.RightCensoredDistribution,
    dist.IntervalCensoredDistribution,
)


class UnknownMeanError(Exception):
    """A site's likelihood gives neither its mean nor its quantiles."""


def law(site: Site) -> Any:
    """The outcome's own distribution. One that stands for PyMC's says which that is."""
    fn = next(layer for layer in sites.layers(site) if not isinstance(layer, _WRAPPERS))
    return getattr(fn, "law", fn)


def shape(site: Site) -> tuple[int, ...]:
    """The shape of the site's outcomes. An interval is one outcome, though it has two ends."""
    interval = sites.holds(site, dist.IntervalCensoredDistribution)
    return sites.batch_shape(site) + (() if interval else tuple(site["fn"].event_shape))


def weights(site: Site) -> jax.Array:
    """The weight of each outcome; 0 where it is masked."""
    found = sites.value_weights(site)
    return found if found.ndim == len(shape(site)) else found[..., 0]


def lacks_mean(site: Site) -> bool:
    """Whether its outcomes have no mean, or one that is the whole prediction."""
    return isinstance(law(site), _NO_MEAN_TO_KEEP)


def mean(site: Site) -> jax.Array:
    """Each outcome's mean; NaN if it has none, or if that is the whole prediction."""
    fn, unknown = law(site), jnp.full(shape(site), jnp.nan)
    if lacks_mean(site):
        return unknown
    if isinstance(fn, dist.BinomialLogits | dist.BinomialProbs):
        return jnp.where(fn.total_count > 1, fn.mean, unknown)
    with suppress(NotImplementedError, ImportError):
        return jnp.broadcast_to(fn.mean, unknown.shape).astype(float)
    with suppress(NotImplementedError, ImportError, AttributeError):
        levels = LEVELS.clip(1e-6, 1 - 1e-6).reshape(-1, *[1] * unknown.ndim)
        return jnp.broadcast_to(jnp.tensordot(LEVEL_WEIGHTS, fn.icdf(levels), 1), unknown.shape)
    raise UnknownMeanError(site["name"])


def parameters(site: Site) -> dict[str, Any] | None:
    """The parameters of a known family under its name, each of the outcomes' shape."""
    fn = law(site)
    if isinstance(fn, _CATEGORICAL):
        return {CLASSES: jnp.broadcast_to(fn.logits, shape(site) + fn.logits.shape[-1:])}
    found: dict[str, Any] | None = foreign.parameters(fn)
    return jax.tree.map(lambda each: jnp.broadcast_to(each, shape(site)), found)  # type: ignore[no-any-return]


def draw(site: Site, key: jax.Array) -> jax.Array:
    return jnp.asarray(site["fn"].expand(sites.batch_shape(site)).sample(key))


def ends(site: Site) -> jax.Array:
    """Each outcome's lower and upper end, on a first axis. They are equal where it was seen."""
    low = high = jnp.asarray(site["value"], float)
    left: Any = False
    right: Any = False
    for layer in sites.layers(site):
        if isinstance(layer, dist.IntervalCensoredDistribution):
            low, high, left, right = (
                *jnp.moveaxis(low, -1, 0),
                layer.left_censored,
                layer.right_censored,
            )
        elif isinstance(layer, dist.LeftCensoredDistribution):
            left = layer.censored
        elif isinstance(layer, dist.RightCensoredDistribution):
            # Its outcome lies above the value, which for a count is at least one more.
            low, right = low + layer.censored * layer.support.is_discrete, layer.censored
        elif bounds := getattr(layer, "censored_at", None):
            left, right = low <= bounds[0], high >= bounds[1]
    found = jnp.where(left, -jnp.inf, low), jnp.where(right, jnp.inf, high)
    return jnp.stack([jnp.broadcast_to(end, shape(site)) for end in found])
