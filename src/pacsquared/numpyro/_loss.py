"""The loss that takes the place of ``Trace_ELBO``."""

import math
import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
from numpyro import handlers
from numpyro.infer import ELBO
from numpyro.primitives import Messenger
from numpyro.util import check_model_guide_match

from pacsquared._checks import check_count
from pacsquared.errors import DataWarning, InputError
from pacsquared.numpyro._guide import TakeTurns, count_members, refuse_point
from pacsquared.numpyro._model import sites
from pacsquared.numpyro._model.new_data import named_key
from pacsquared.numpyro._model.program import Program
from pacsquared.numpyro._model.rows import Rows, RowSites, refuse_guided, unweighted
from pacsquared.numpyro._model.sites import Site, Trace
from pacsquared.numpyro._model.survey import Survey
from pacsquared.objectives import FirstOrder, Mixture, Objective, SecondOrder


class PACLoss(ELBO):  # type: ignore[misc]
    """An ``SVI`` loss that applies an objective to each row, across the guide's draws::

        sum over rows of weight * objective(log-likelihoods) + mean over draws of (ln q - ln p)

    At first order it is ``Trace_ELBO``.

    Args:
        objective: The loss of a row.
        num_particles: Draws from the guide in each step. It is part of the objective: more draws
            reward diversity more. The members of an ``AutoEnsemble`` take their place.
        row_plate: The plate whose elements are rows; other dimensions are summed. By default
            each entry of an observed site's batch is a row.
        data_sites: The sites that are data. By default they are the observed arrays, within
            ``row_plate`` if that is given. Every other site stays first order.
        vectorize_particles: As for ``Trace_ELBO``: False runs the draws in turn, in less memory.

    Example:
        >>> import jax, numpy as np, numpyro, numpyro.distributions as dist, pacsquared as p2
        >>> from pacsquared.numpyro import PACLoss
        >>> def model(y):
        ...     numpyro.sample("y", dist.Normal(numpyro.sample("mean", dist.Normal(0, 9))), obs=y)
        >>> guide = numpyro.infer.autoguide.AutoNormal(model)
        >>> svi = numpyro.infer.SVI(model, guide, numpyro.optim.Adam(0.05), PACLoss(p2.Mixture()))
        >>> y = np.random.default_rng(0).normal(0, 3, 200)
        >>> result = svi.run(jax.random.key(0), 300, y, progress_bar=False)
        >>> bool(result.params["mean_auto_scale"] > 2)  # The posterior's is 0.07.
        True
    """

    def __init__(
        self,
        objective: Objective = SecondOrder(),  # noqa: B008
        num_particles: int = 16,
        *,
        row_plate: str | None = None,
        data_sites: Collection[str] | None = None,
        vectorize_particles: bool | Callable[..., Any] = True,
    ) -> None:
        check_count("num_particles", num_particles)
        super().__init__(num_particles, vectorize_particles)
        self.objective = objective
        self._layout = RowSites(row_plate, data_sites)
        is_first_order(objective, num_particles)
        self._surveyed: Any = None

    def loss_with_mutable_state(
        self,
        rng_key: jax.Array,
        param_map: dict[str, Any],
        model: Callable[..., Any],
        guide: Callable[..., Any],
        /,
        *args: Any,
        **kwargs: Any,
    ) -> dict[str, Any]:
        """Evaluate the loss, as ``SVI`` does in each step.

        Args:
            rng_key, param_map, model, guide, *args, **kwargs: As for ``Trace_ELBO``.

        Returns:
            The ``loss``, and the ``mutable_state`` averaged over the draws.
        """
        draws = count_members(guide, self.num_particles)
        first_order = is_first_order(self.objective, draws)
        # These are Trace_ELBO's keys, so that at first order the two agree draw for draw.
        keys = jax.random.split(rng_key, draws) if draws > 1 else rng_key[None]
        # Second order compares the draws row by row, so the model runs under one key in all of
        # them, and whatever rows it picks are shared.
        shared_key, plate_key = jax.random.split(jax.random.split(keys[0])[0])

        def run(draw: tuple[jax.Array, jax.Array]) -> dict[str, Any]:
            index, key = draw
            params = jax.tree.map(lambda leaf: leaf, param_map)  # Mutable sites edit it in place.
            own_key, guide_key = jax.random.split(key)
            model_key = own_key if first_order else shared_key
            with _SharePlates(plate_key), sites.RefuseDiscrete():
                with TakeTurns(index, draws):
                    guide_trace = _trace(guide, guide_key, params, args, kwargs)
                state = sites.mutable(guide_trace)
                replayed = handlers.replay(model, guide_trace)
                model_trace = _trace(replayed, model_key, params | state, args, kwargs)

            def rerun(latents: dict[str, Any]) -> Trace:
                with handlers.block():
                    given = handlers.substitute(model, latents)
                    return _trace(given, model_key, params | state, args, kwargs)

            layout = self._layout
            if not first_order:
                layout = layout.without_priors(model_trace, rerun)
            terms = self._terms(layout, model_trace, guide_trace, first_order)
            if not first_order and self._surveyed is not model:
                _refuse_row_latents(layout, model_trace, model, args, kwargs)
                self._surveyed = model
            return terms | {"state": state | sites.mutable(model_trace)}

        terms = self.vectorize_particles_fn(run, (jnp.arange(draws), keys))
        loss = terms["penalty"].mean()
        if not first_order:
            log_lik, weight = unweighted(terms["totals"], terms["weights"])
            loss += jnp.sum(weight * self.objective(log_lik))
        if hidden := jax.tree.leaves(terms["hidden_nans"]):
            found = jnp.stack(hidden).any() & jnp.isfinite(loss)
            jax.lax.cond(found, lambda: jax.debug.callback(_warn_of_nan, found), lambda: None)
        return {"loss": loss, "mutable_state": sites.merged(terms["state"]) or None}

    def _terms(
        self, layout: RowSites, model: Trace, guide: Trace, first_order: bool
    ) -> dict[str, Any]:
        """One draw's rows, and its ln q - ln p over every site that is not data."""
        for name, site in model.items():
            if sites.is_latent(site) and name not in guide:
                raise sites.unguided(name)
        check_model_guide_match(model, guide)
        terms: dict[str, Any] = {
            "hidden_nans": [sites.hides_nan(site) for site in layout.data(model).values()]
        }
        rest = sites.samples(model)
        if not first_order:
            rows = layout.rows(model)
            _check_second_order(rows, guide)
            terms |= {"totals": rows.totals(), "weights": rows.weights()}
            rest = {name: site for name, site in rest.items() if name not in rows.names}
        return terms | {"penalty": sites.log_density(guide) - sites.log_density(rest)}


def is_first_order(objective: Objective, draws: int) -> bool:
    """Whether the objective is the ELBO over so many draws. Refuse one that cannot be used."""
    if not isinstance(objective, Objective):
        raise InputError(f"expected an objective like pacsquared.Mixture(), not {objective!r}")
    if isinstance(objective, FirstOrder) or getattr(objective, "strength", None) == 0:
        return True
    if draws == 1 and isinstance(objective, SecondOrder):
        raise InputError("SecondOrder needs a variance: use at least 2 particles or members")
    return draws == 1 and isinstance(objective, Mixture)


class _SharePlates(Messenger):  # type: ignore[misc]
    """Key each plate by its name: all draws get one minibatch, and unrelated plates their own."""

    def __init__(self, key: jax.Array) -> None:
        super().__init__()
        self.key = key

    def process_message(self, site: Site) -> None:
        if site["type"] == "plate" and site["value"] is None:
            site["kwargs"]["rng_key"] = named_key(self.key, site["name"])


def _trace(program: Any, key: jax.Array, params: dict[str, Any], args: Any, kwargs: Any) -> Trace:
    seeded = handlers.substitute(handlers.seed(program, key), data=params)
    trace: Trace = handlers.trace(seeded).get_trace(*args, **kwargs)
    return trace


def _check_second_order(rows: Rows, guide: Trace) -> None:
    """Refuse what would train without complaint, and not be the objective that was asked for."""
    refuse_point(guide)
    rows.refuse_latents()
    trace = rows.trace
    for block in rows.blocks:
        for name in block.axes:
            for frame in trace[name]["cond_indep_stack"]:
                summed = frame.name in trace and frame.name not in block.plates
                if summed and trace[frame.name]["args"][0] != frame.size:
                    raise InputError(
                        f"plate {frame.name!r} is subsampled within a row, which biases the "
                        "objective; subsample the row plate only"
                    )
    bare = [block.shape for block in rows.blocks if block.shape and not block.plates]
    for name, site in trace.items():
        if sites.is_latent(site) and not sites.plate_dims(site):
            shape = jnp.shape(site["value"])
            if any(shape[: len(rows_shape)] == rows_shape for rows_shape in bare):
                warnings.warn(
                    f"latent {name!r} has the shape of the rows; if each row has its own, the "
                    "mixture is no prediction, so sum it out; if not, put the data in a plate",
                    DataWarning,
                    stacklevel=2,
                )


def _refuse_row_latents(layout: RowSites, trace: Trace, *call: Any) -> None:
    """Refuse a latent that only some rows have, such as a missing covariate.

    No plate shows one, so the model is run on its data, if those are concrete and all in use.
    """
    rows = sum(math.prod(block.shape) for block in layout.rows(trace).blocks)
    latents = sites.latent_values(trace)
    suspects = [name for name, x in latents.items() if jnp.ndim(x) and jnp.size(x) < rows]
    plates = [site["args"] for site in trace.values() if site["type"] == "plate"]
    if not suspects or any(batch not in (None, size) for size, batch in plates):
        return
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(call[1:])):
        return
    # The model may still close over data that are being traced.
    with suppress(jax.errors.UnexpectedTracerError), handlers.block(), jax.core.eval_context():
        program = Program(*call)
        survey = Survey(program, program.outline(layout))
        refuse_guided([name for name in suspects if survey.acts_on_single_rows(name)])


def _warn_of_nan(found: Any) -> None:
    if found:
        warnings.warn(
            "a masked row holds a NaN covariate, which makes the gradients NaN in spite of the "
            "mask; fill it with any finite number",
            DataWarning,
            stacklevel=2,
        )
