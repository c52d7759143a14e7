"""The guides that ``fit`` trains, and the coordinates in which the optimiser moves each."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.infer import autoguide
from numpyro.primitives import Messenger

from pacsquared.errors import InputError
from pacsquared.numpyro._fitting.start import MOST_CORRELATED, Gaussian
from pacsquared.numpyro._model import sites
from pacsquared.numpyro._model.latents import log_jacobian, unpacked
from pacsquared.numpyro._model.new_data import EveryRow
from pacsquared.numpyro._model.program import Values
from pacsquared.numpyro._model.scorer import Scorer

_CORRELATION = "auto_correlation_tril"
_STANDARD = "standard"
_NEED_THE_DENSITY = (
    autoguide.AutoLaplaceApproximation,
    autoguide.AutoDAIS,
    autoguide.AutoSemiDAIS,
    autoguide.AutoSurrogateLikelihoodDAIS,
)


class AffineGuide:
    """A guide that shifts and scales a standard one into the latents' unconstrained space.

    As for ``AutoNormal``, the parameters of site ``w`` are ``w_auto_loc`` and ``w_auto_scale``.
    ``auto_correlation_tril`` is the Cholesky factor of the correlations, if they are kept.

    Attributes:
        standard: A guide for one array of each latent's shape, or None for white noise.
    """

    def __init__(self, scorer: Scorer, standard: Callable[..., Any] | None = None) -> None:
        self._program, self._latents, self.standard = scorer.program, scorer.shared, standard
        self.size = sum(latent.size for latent in self._latents.values())

    def __call__(self, *args: Any, **kwargs: Any) -> Values:
        start = Gaussian(np.zeros(self.size), np.full(self.size, 0.1))
        kinds = {"scale": dist.constraints.positive, "tril": dist.constraints.corr_cholesky}
        real = dist.constraints.real
        params = {
            name: numpyro.param(name, value, constraint=kinds.get(name.split("_")[-1], real))
            for name, value in self.params(start.centre, start.root).items()
        }
        centre, root = self.frame(params)
        with handlers.infer_config(config_fn=lambda _: {"is_auxiliary": True}):
            noise = self._noise()
        free = unpacked(self._latents, centre + times(root, noise))
        with handlers.block():  # The model itself constrains, as a support may vary with a latent.
            trace = self._program.run(free=free)
        log_scale = unpacked(self._latents, jnp.log(jnp.diag(root) if root.ndim == 2 else root))
        values = {}
        for name, each in free.items():
            value = trace[name]["value"]
            volume = log_scale[name].sum() + log_jacobian(trace[name], each).sum()
            values[name] = numpyro.sample(name, dist.Delta(value, -volume, jnp.ndim(value)))
        return values

    def sample_posterior(
        self,
        rng_key: jax.Array,
        params: Values,
        *_: Any,
        sample_shape: tuple[int, ...] = (),
        **__: Any,
    ) -> Values:
        """Return draws of the latents, as NumPyro's autoguides do."""
        keys = jax.random.split(rng_key, math.prod(sample_shape))
        fitted = handlers.substitute(self, params)
        draws = jax.jit(jax.vmap(lambda key: handlers.seed(fitted, key)()))(keys)
        return {name: each.reshape(sample_shape + each.shape[1:]) for name, each in draws.items()}

    def paired_members(self, params: Values, key: jax.Array, size: int) -> Values:
        """Gaussian draws in opposite pairs, whose mean has no sampling error."""
        half = jax.random.normal(key, (math.ceil(size / 2), self.size))
        centre, root = self.frame(params)

        def member(noise: jax.Array) -> Values:
            free = unpacked(self._latents, centre + times(root, noise))
            trace = self._program.run(params, free=free)
            return {name: trace[name]["value"] for name in self._latents}

        return jax.vmap(member)(jnp.concatenate([half, -half])[:size])

    def quantiles(self, params: Values, quantiles: Any) -> Values:
        """Return quantiles of each latent, from 4,000 draws."""
        draws = self.sample_posterior(jax.random.key(0), params, sample_shape=(4000,))
        return {name: np.quantile(each, quantiles, axis=0) for name, each in draws.items()}

    def median(self, params: Values) -> Values:
        """Return the median of each latent, from 4,000 draws."""
        return self.quantiles(params, 0.5)

    def params(self, centre: Any, root: Any) -> Values:
        """The parameters for a centre and a Cholesky factor, or a vector of scales."""
        xp = np if isinstance(root, np.ndarray) else jnp
        scale = xp.linalg.norm(root, axis=1) if root.ndim == 2 else root
        params = {f"{n}_auto_loc": x for n, x in unpacked(self._latents, centre).items()}
        params |= {f"{n}_auto_scale": x for n, x in unpacked(self._latents, scale).items()}
        if self.size <= MOST_CORRELATED:
            params[_CORRELATION] = root / scale[:, None] if root.ndim == 2 else np.eye(self.size)
        return params

    def frame(self, params: Values) -> tuple[jax.Array, jax.Array]:
        """The inverse of ``params``."""
        centre, scale = (
            jnp.concatenate([jnp.ravel(params[f"{name}_auto_{part}"]) for name in self._latents])
            for part in ("loc", "scale")
        )
        return centre, scale[:, None] * params[_CORRELATION] if _CORRELATION in params else scale

    def _noise(self) -> jax.Array:
        if self.standard is None:
            white = dist.Normal(jnp.zeros(self.size)).to_event(1)
            return jnp.asarray(numpyro.sample("_auto_noise", white))
        with handlers.scope(prefix=_STANDARD):
            values = self.standard()
        return jnp.concatenate([jnp.ravel(values[name]) for name in self._latents])


class Family:
    """A guide whose parameters, with the model's own, move in their unconstrained space.

    Attributes:
        stride: How many posterior sds a unit step covers. Second-order optima lie about √rows of
            them from the posterior.
        mutable: The names of the ``mutable`` sites.
    """

    def __init__(self, scorer: Scorer, guide: Callable[..., Any], key: jax.Array) -> None:
        self.guide, program = guide, scorer.program
        self.stride = max(1.0, math.sqrt(np.count_nonzero(scorer.weights)) / 5)
        declared = program.run(key=key) if scorer.outline.has_params else {}
        with handlers.trace() as trace, handlers.seed(rng_seed=key), EveryRow(()):
            self._declare(program.args, program.kwargs)
        self._bijections, self._initial = {}, {}
        for name, site in (declared | trace).items():
            if site["type"] in ("param", "mutable"):
                self._initial[name] = site["value"]
            if site["type"] == "param":
                constraint = site["kwargs"].get("constraint", dist.constraints.real)
                self._bijections[name] = dist.biject_to(constraint)
        self.mutable = [name for name in self._initial if name not in self._bijections]

    def start(self, law: Gaussian) -> Values:
        """The parameters to begin with, given roughly where the posterior lies."""
        return dict(self._initial)

    def origin(self, anchor: Values) -> Values:
        """The coordinates at which ``moved`` gives the anchor back."""
        return {name: each.inv(anchor[name]) for name, each in self._bijections.items()}

    def moved(self, anchor: Values, coordinates: Values) -> Values:
        return anchor | {name: each(coordinates[name]) for name, each in self._bijections.items()}

    def _declare(self, args: Any, kwargs: Any) -> None:
        sites.RefuseDiscrete(self.guide)(*args, **kwargs)


class _Standardised(Family):
    """The user's kind of guide, in coordinates where the posterior is round and of unit size."""

    guide: AffineGuide

    def start(self, law: Gaussian) -> Values:
        return self._initial | self.guide.params(law.centre, self.stride * law.root)

    def _declare(self, args: Any, kwargs: Any) -> None:
        handlers.scope(self.guide.standard, prefix=_STANDARD)()


class _Gaussian(Family):
    """A Gaussian that moves relative to its own spread, so that every direction learns alike."""

    guide: AffineGuide

    def start(self, law: Gaussian) -> Values:
        return self._initial | self.guide.params(law.centre, law.root)

    def origin(self, anchor: Values) -> Values:
        zeros = jnp.zeros(self.guide.size)
        shear = jnp.zeros(jnp.shape(anchor.get(_CORRELATION, 0.0)))
        return super().origin(anchor) | {"_auto_move": (zeros, zeros, shear)}

    def moved(self, anchor: Values, coordinates: Values) -> Values:
        shift, log_scale, shear = coordinates["_auto_move"]
        centre, root = self.guide.frame(anchor)
        centre += self.stride * times(root, shift)
        if root.ndim == 2:
            root += root @ jnp.tril(shear, -1) / math.sqrt(len(root))
        return super().moved(anchor, coordinates) | self.guide.params(
            centre, root * jnp.exp(log_scale)
        )

    def _declare(self, args: Any, kwargs: Any) -> None:
        pass


def choose_family(scorer: Scorer, guide: Callable[..., Any] | None, key: jax.Array) -> Family:
    """Return the family for no guide, for a function that makes one, or for a guide."""
    if guide is None:
        return _Gaussian(scorer, AffineGuide(scorer), key)
    if not callable(guide):
        raise InputError(f"guide must be a guide or a function that makes one, not {guide!r}")

    def standard() -> None:
        for name, latent in scorer.shared.items():
            numpyro.sample(name, dist.Normal().expand(latent.free_shape).to_event())

    made = _made(guide, standard)
    automatic = isinstance(made, autoguide.AutoGuide) and made.model is standard
    if automatic and not isinstance(made, _NEED_THE_DENSITY):
        return _Standardised(scorer, AffineGuide(scorer, made), key)
    return Family(scorer, guide if made is None else guide(scorer.program.model), key)


class _Stop(Messenger):  # type: ignore[misc]
    def process_message(self, site: sites.Site) -> None:
        raise TypeError


def _made(guide: Callable[..., Any], model: Callable[..., Any]) -> Any:
    """What ``guide`` makes of a model, or None if it is itself a guide."""
    if isinstance(guide, type):
        return guide(model)
    if isinstance(guide, autoguide.AutoGuide | AffineGuide):
        return None
    try:
        made = _Stop(guide)(model)
    except (TypeError, AttributeError):  # It reached a site, or took the model for data.
        return None
    return made if callable(made) else None


def times(root: Any, vector: jax.Array) -> jax.Array:
    """Multiply by a matrix, or by a diagonal one that is given as a vector."""
    return jnp.asarray(root @ vector if root.ndim == 2 else root * vector)
