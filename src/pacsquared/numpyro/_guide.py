"""A guide of equally weighted particles, and how any guide supplies members."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.distributions.util import periodic_repeat
from numpyro.infer import init_to_uniform
from numpyro.infer.autoguide import AutoGuide, AutoLaplaceApproximation
from numpyro.infer.util import initialize_model
from numpyro.primitives import Messenger

from pacsquared._checks import check_count
from pacsquared.errors import InputError
from pacsquared.numpyro._model import sites
from pacsquared.numpyro._model.new_data import EveryRow, Restore

_SIZE = "ensemble_members"
_JITTER = 0.05


class AutoEnsemble(AutoGuide):  # type: ignore[misc]
    """An ensemble of point estimates of a model's latents: ``AutoDelta``, several times over.

    ``PACLoss`` and ``Predictor`` use every member. To the rest of NumPyro it is a guide that
    picks one at random. The members of site ``w`` are the parameter ``w_auto_members``.

    Args:
        model: The NumPyro model.
        members: The number of particles.
        prefix, init_loc_fn, create_plates: As for NumPyro's autoguides. Each member is
            initialised separately and then jittered, since equal members would never part.

    Example:
        >>> import numpy as np, numpyro, numpyro.distributions as dist, pacsquared as p2
        >>> from pacsquared.numpyro import AutoEnsemble, fit
        >>> def model(y):
        ...     numpyro.sample("y", dist.Normal(numpyro.sample("mean", dist.Normal(0, 9))), obs=y)
        >>> y = np.repeat([-3.0, 3.0], 50)
        >>> fit(model, (y,), objective=p2.Mixture(), guide=AutoEnsemble).members(y)["mean"].shape
        (8,)
    """

    def __init__(
        self,
        model: Callable[..., Any],
        members: int = 8,
        *,
        prefix: str = "auto",
        init_loc_fn: Callable[..., Any] = init_to_uniform,
        create_plates: Callable[..., Any] | None = None,
    ) -> None:
        check_count("members", members)
        super().__init__(model, prefix=prefix, init_loc_fn=init_loc_fn, create_plates=create_plates)
        self.members = members
        self._starts: dict[str, jax.Array] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> dict[str, jax.Array]:
        if self.prototype_trace is None:
            self._setup_prototype(*args, **kwargs)
        # A pick on (0, 1) adds nothing to ln q, and SVI sees no discrete site to warn of.
        infer = {"is_auxiliary": True, _SIZE: self.members}
        pick = numpyro.sample(f"_{self.prefix}_member", dist.Uniform(), infer=infer)
        member = jnp.minimum(pick * self.members, self.members - 1).astype(int)
        plates = self._create_plates(*args, **kwargs)
        values = {}
        for name, start in self._starts.items():
            site = self.prototype_trace[name]
            prior = site["fn"]
            point = numpyro.param(self._param(name), start, constraint=prior.support)[member]
            with ExitStack() as stack:
                for plate in sites.plate_dims(site):
                    stack.enter_context(plates[plate])
                point = numpyro.subsample(point, prior.event_dim)
                values[name] = numpyro.sample(name, dist.Delta(point, event_dim=prior.event_dim))
        return values

    def sample_posterior(
        self,
        rng_key: jax.Array,
        params: dict[str, Any],
        *args: Any,
        sample_shape: tuple[int, ...] = (),
        **kwargs: Any,
    ) -> dict[str, jax.Array]:
        """Pick members at random, as NumPyro's autoguides draw from their posteriors.

        Args:
            rng_key: A JAX key.
            params: The fitted parameters.
            sample_shape: The leading shape of the result.
            *args, **kwargs: Ignored.

        Returns:
            The picked members' latents, by site.
        """
        picks = jax.random.randint(rng_key, sample_shape, 0, self.members)
        return {name: jnp.asarray(params[self._param(name)])[picks] for name in self._starts}

    def _param(self, name: str) -> str:
        return f"{name}_{self.prefix}_members"

    def _setup_prototype(self, *args: Any, **kwargs: Any) -> None:
        start_key, jitter_key = jax.random.split(numpyro.prng_key())
        with handlers.block():
            start, _, _, trace = initialize_model(
                jax.random.split(start_key, self.members),
                sites.RefuseDiscrete(self.model),
                init_strategy=self.init_loc_fn,
                model_args=args,
                model_kwargs=kwargs,
            )
        sizes = {name: site["args"][0] for name, site in trace.items() if site["type"] == "plate"}
        for index, (name, free) in enumerate(start.z.items()):
            prior = trace[name]["fn"]
            noise = jax.random.normal(jax.random.fold_in(jitter_key, index), free.shape)
            points = dist.biject_to(prior.support)(free + _JITTER * noise)
            for frame in trace[name]["cond_indep_stack"]:
                self._prototype_frames[frame.name] = frame
                size = sizes.setdefault(frame.name, frame.size)
                if size != frame.size:
                    points = periodic_repeat(points, size, frame.dim - prior.event_dim)
            self._starts[name] = points
        self._prototype_frame_full_sizes = sizes
        self.prototype_trace = trace


def count_members(guide: Any, draws: int) -> int:
    """The number of members that a guide supplies, when ``draws`` are asked of it."""
    while isinstance(guide, Messenger):
        guide = guide.fn
    guide = getattr(guide, "standard", guide)
    return guide.members if isinstance(guide, AutoEnsemble) else draws


class TakeTurns(Messenger):  # type: ignore[misc]
    """Give each of ``draws`` runs of a guide the next member of its ensemble, if it holds one."""

    def __init__(self, index: jax.Array, draws: int) -> None:
        super().__init__()
        self.index, self.draws = index, draws

    def process_message(self, site: sites.Site) -> None:
        if site["type"] == "sample" and (members := site["infer"].get(_SIZE)):
            if self.draws % members:
                raise InputError(
                    f"the guide holds an ensemble of {members}, which {self.draws} draws would "
                    f"weigh unequally; ask for a multiple of {members}"
                )
            site["value"] = (self.index % members + 0.5) / members


def refuse_point(trace: sites.Trace) -> None:
    """Refuse the guide that left this trace if its runs cannot differ."""
    latents = filter(sites.is_latent, trace.values())
    if all(site["infer"].get(_SIZE) == 1 or sites.holds(site, dist.Delta) for site in latents):
        raise InputError(
            "the guide's draws are all equal, as AutoDelta's and AutoLaplaceApproximation's are, "
            "so the loss would be the ELBO; use pacsquared.numpyro.AutoEnsemble or AutoNormal"
        )


def run_guide(
    guide: Callable[..., Any],
    params: dict[str, Any],
    key: jax.Array,
    turn: tuple[jax.Array, int],
    args: Any,
    kwargs: Any,
) -> sites.Trace:
    """Trace a guide over every row, as the given one of so many draws."""
    with (
        handlers.trace() as trace,
        handlers.seed(rng_seed=key),
        Restore(params, {}, key),
        EveryRow(()),
        TakeTurns(*turn),
    ):
        guide(*args, **kwargs)
    return dict(trace)


def draw_members(
    guide: Callable[..., Any], params: dict[str, Any], key: jax.Array, size: int, *call: Any
) -> dict[str, jax.Array]:
    """Return the latents of ``size`` members, stacked. ``call`` is the model's args and kwargs."""

    def draw(member: jax.Array) -> dict[str, jax.Array]:
        own_key, sampler = jax.random.fold_in(key, member), guide
        if isinstance(guide, AutoLaplaceApproximation):  # Called as a guide, it gives its mode.
            point = guide.get_posterior(params).sample(own_key)
            sampler = handlers.substitute(guide, {f"_{guide.prefix}_latent": point})
        return sites.latent_values(run_guide(sampler, params, own_key, (member, size), *call))

    return jax.vmap(draw)(jnp.arange(size))
