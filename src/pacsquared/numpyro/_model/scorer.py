"""Densities and draws of a model's rows, under members."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pacsquared._arrays import Array
from pacsquared.errors import InputError
from pacsquared.numpyro._compiling import jit
from pacsquared.numpyro._model import laws, sites
from pacsquared.numpyro._model.integration import RowLatents, Terms
from pacsquared.numpyro._model.latents import log_jacobian
from pacsquared.numpyro._model.new_data import named_key
from pacsquared.numpyro._model.program import Arguments, Program, Values, split_arguments
from pacsquared.numpyro._model.rows import RowSites, unweighted
from pacsquared.numpyro._model.sites import Trace
from pacsquared.numpyro._model.survey import Survey, refuse_negative_codes


class Draws(NamedTuple):
    """A fit's members, with the parameters that they share."""

    params: Values
    members: Values


class Density(NamedTuple):
    """One member's log density: of each row, with the row's weight, and of all else."""

    log_lik: jax.Array
    weights: jax.Array
    log_prior: jax.Array
    state: Values


class Scorer:
    """A program's densities and draws under members, which hold the latents that rows share.

    Attributes:
        shared: The latents that a member holds.
        local: Those of single rows. They are integrated out of densities, and drawn afresh.
        layout: The outline's, with ``local`` as its row latents.
        weights: Each row's own weight.
    """

    def __init__(self, program: Program, survey: Survey, local: Collection[str]) -> None:
        if survey.bad_index is not None:
            raise InputError(
                f"the model reads past the end of an array ({survey.bad_index.strip(' .')}); "
                "number groups from 0, and enlarge their plate to draw new ones from their prior"
            )
        refuse_negative_codes(program, survey)
        self.program, self.survey, self.outline = program, survey, survey.outline
        self.local, self.weights = list(local), survey.weights
        self.layout = replace(self.outline.layout, row_latents=self.local)
        unshared = {*local, *self.outline.drawn}
        self.shared = {n: each for n, each in program.latents.items() if n not in unshared}
        self._log_liks = jit(self._map(lambda *run: self.density(*run).log_lik))
        self._means = jit(self._map(self.row_means))
        self._draws = jit(self._map(self._draw), static_argnames="runs")
        self._laws = jit(self._map(self._law), static_argnames="runs")

    @classmethod
    def for_training(
        cls, model: Callable[..., Any], arguments: Arguments, layout: RowSites
    ) -> "Scorer":
        program = Program(model, *split_arguments(arguments))
        survey = Survey(program, program.outline(layout))
        if not survey.weights.any():
            raise InputError("every row is masked, so there is nothing to fit")
        return cls(program, survey, survey.row_latents()).ready()

    def ready(self) -> "Scorer":
        """Find each row's own latents now, since that cannot be done while tracing."""
        self._row_latents  # noqa: B018
        return self

    @cached_property
    def _row_latents(self) -> RowLatents:
        return self.survey.integrable(self.local)

    def density(
        self, params: Values | None, latents: Values, key: jax.Array, free: Values | None = None
    ) -> Density:
        """One member's density. For latents given as ``free``, it is in those coordinates."""
        trace = self.program.run(params, latents, free, key)
        log_lik, weights = self._log_lik(trace)
        if self.local:
            member = {name: trace[name]["value"] for name in self.shared}
            frozen = self._terms(*jax.lax.stop_gradient((params, member)), key)
            marginal = self._row_latents.log_marginal(self._terms(params, member, key), frozen)
            log_lik = jnp.where(weights > 0, marginal, 0.0)
        entered = self._row_latents.entered if self.local else {}
        apart = {*self.outline.numbers, *self.local, *entered}
        log_prior = sites.log_density({n: s for n, s in trace.items() if n not in apart})
        for name, (_, entries) in entered.items():
            log_prior += sites.weighted_log_prob(trace[name]).ravel()[entries < 0].sum()
        log_prior += sum(log_jacobian(trace[n], each).sum() for n, each in (free or {}).items())
        return Density(log_lik, weights, log_prior, sites.mutable(trace))

    def row_means(self, params: Values, latents: Values, key: jax.Array) -> jax.Array:
        """One member's means, as ``[values, rows]``."""

        def read(free: Values) -> jax.Array:
            trace = self.program.run(params, latents, free, key, draw=bool(self.outline.drawn))
            return self.layout.rows(trace, self.outline.drawn).means()

        if not self.local:
            return read({})
        held = (params, latents), jax.lax.stop_gradient((params, latents))
        terms, frozen = (self._terms(*each, key, likelihood=False) for each in held)
        return self._row_latents.prior_mean(terms, frozen, read)

    def log_liks(self, params: Values, members: Values, key: jax.Array) -> Array:
        """The ``[members, rows]`` matrix."""
        return np.asarray(self.ready()._log_liks(params, members, key), float)

    def refuse_edges(self, log_prob: Array) -> None:
        """Refuse rows' scores that an integral over a latent has left without a number."""
        smooth = [name for name in self.local if self.program.latents[name].choices is None]
        if smooth and not np.isfinite(log_prob).all():
            raise InputError(
                f"latent {smooth[0]!r} cannot be integrated out, as some row's likelihood has a "
                "hard edge in it or is not finite; integrate it out in the model, or soften the "
                "edge, and look for missing values and impossible outcomes"
            )

    def means(self, params: Values, members: Values, key: jax.Array) -> Array:
        """``[members, values, rows]``, which is NaN where there is no mean to keep."""
        return np.asarray(self.ready()._means(params, members, key))

    def draws(
        self, params: Values, members: Values, key: jax.Array, least: int
    ) -> tuple[dict[str, Array], dict[str, Array]]:
        """Draw each data site ``least`` times or more, with the members taking equal turns.

        Returns:
            The draws; and the lower and upper ends of what each run observes, on a second axis.
            Those are the same in all runs, but for residuals.
        """
        drawn, ends = jax.device_get(self._draws(params, members, key, runs=_runs(members, least)))
        return drawn, ends

    def families(
        self, params: Values, members: Values, key: jax.Array, least: int
    ) -> dict[str, Any]:
        """Each data site's ``laws.parameters``, from runs that are made as for ``draws``."""
        return dict(jax.device_get(self._laws(params, members, key, runs=_runs(members, least))))

    def observed(
        self, params: Values, members: Values, outcomes: Callable[[sites.Site], Any] = laws.ends
    ) -> dict[str, Array]:
        """The outcomes of each data site that is not a factor; by default as their two ends."""

        def read(member: Values) -> Values:
            trace = self.program.run(params, member)
            found = {name: trace[name] for name in self.outline.numbers}
            return {n: outcomes(site) for n, site in found.items() if not sites.is_factor(site)}

        return dict(jax.device_get(jit(read)({n: each[0] for n, each in members.items()})))

    def by_block(self, log_lik: Array) -> dict[str, Array]:
        """Give ``[members, rows]`` the shape of the rows, under the name of their first site."""
        blocks = {}
        for name, axes in self.outline.blocks.items():
            numbers = self.outline.numbers[name]
            blocks[name] = log_lik[:, numbers.reshape([numbers.shape[axis] for axis in axes])]
        return blocks

    def values(self, params: Values, members: Values, key: jax.Array) -> dict[str, Array]:
        """Each member's latents and ``deterministic`` sites; a row's own, given its outcome."""
        informed = self.local and not self.outline.drawn and self.ready()

        def read(params: Values, latents: Values, key: jax.Array) -> Values:
            free = {}
            if informed:
                fresh = self.program.run(params, latents, key=key, draw=True)
                own = self._row_latents.draw(self._terms(params, latents, key), named_key(key, ""))
                placed = self.program.run(params, latents, own, key)
                for name, owners in self._row_latents.owners.items():
                    owned = np.isin(np.arange(own[name].size), owners).reshape(own[name].shape)
                    free[name] = jnp.where(owned, placed[name]["value"], fresh[name]["value"])
            trace = self.program.run(params, latents | free, key=key, draw=True)
            return {
                name: site["value"]
                for name, site in trace.items()
                if site["type"] == "deterministic" or name in self.shared or name in self.local
            }

        found = jax.device_get(jit(self._map(read))(params, members, key))
        return {name: found[name] for name in self.outline.plates if name in found}

    @cached_property
    def value_weights(self) -> dict[str, Array]:
        """The weight of each value of each data site; 0 where it is masked."""

        def read() -> Values:
            trace = self.program.run()
            return {name: laws.weights(trace[name]) for name in self.outline.numbers}

        return {name: np.asarray(each, float) for name, each in jit(read)().items()}

    def rows_of_values(self, site: str) -> Array:
        """The row of each of a site's values, flattened."""
        return np.broadcast_to(self.outline.numbers[site], self.value_weights[site].shape).ravel()

    def _log_lik(self, trace: Trace) -> tuple[jax.Array, jax.Array]:
        rows = self.layout.rows(trace, self.outline.drawn)
        return unweighted(rows.totals(), rows.weights()[None])

    def _terms(
        self, params: Values | None, latents: Values, key: jax.Array, likelihood: bool = True
    ) -> Terms:
        def terms(free: Values) -> tuple[jax.Array, Values]:
            trace = self.program.run(params, latents, free, key)
            priors = {
                name: sites.entrywise(trace[name]).log_prob(trace[name]["value"])
                + log_jacobian(trace[name], free[name])
                for name in free
            }
            for site, (name, entries) in self._row_latents.entered.items():
                own = sites.weighted_log_prob(trace[site]).ravel()[entries >= 0]
                added = jnp.zeros(free[name].size).at[entries[entries >= 0]].add(own)
                priors[name] += added.reshape(free[name].shape)
            return self._log_lik(trace)[0] if likelihood else jnp.zeros(len(self.weights)), priors

        return terms

    def _draw(self, params: Values, latents: Values, key: jax.Array) -> tuple[Values, Values]:
        trace = self.program.run(params, latents, key=key, draw=True)
        drawn, observed = {}, {}
        for name in self.outline.numbers:
            site = trace[name]
            if not site["is_observed"]:
                drawn[name] = jnp.asarray(site["value"])
            elif not sites.is_factor(site):
                observed[name] = laws.ends(site)
                try:
                    drawn[name] = laws.draw(site, named_key(key, name))
                except NotImplementedError:  # A distribution may have a density only.
                    continue
        return drawn, observed

    def _law(self, params: Values, latents: Values, key: jax.Array) -> Values:
        trace = self.program.run(params, latents, key=key, draw=True)
        return {name: laws.parameters(trace[name]) for name in self.outline.numbers}

    @staticmethod
    def _map(read: Callable[[Values, Values, jax.Array], Any]) -> Callable[..., Any]:
        def mapped(params: Values, members: Values, key: jax.Array, runs: int = 0) -> Any:
            def run(index: jax.Array) -> Any:
                member = {name: each[index % len(each)] for name, each in members.items()}
                return read(params, member, jax.random.fold_in(key, index))

            return jax.lax.map(run, jnp.arange(runs or size_of(members)))

        return mapped


def _runs(members: Values, least: int) -> int:
    return size_of(members) * math.ceil(least / size_of(members))


def size_of(members: Values) -> int:
    return max(map(len, members.values()), default=1)
