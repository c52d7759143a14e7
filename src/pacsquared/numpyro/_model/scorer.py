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
from pacsquared.numpyro._model import sites
from pacsquared.numpyro._model.integration import RowLatents, Terms
from pacsquared.numpyro._model.latents import log_jacobian
from pacsquared.numpyro._model.new_data import named_key
from pacsquared.numpyro._model.program import Arguments, Program, Values, split_arguments
from pacsquared.numpyro._model.rows import RowSites, unweighted
from pacsquared.numpyro._model.sites import Trace
from pacsquared.numpyro._model.survey import Survey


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
        self.program, self.survey, self.outline = program, survey, survey.outline
        self.local, self.weights = list(local), survey.weights
        self.layout = replace(self.outline.layout, row_latents=self.local)
        unshared = {*local, *self.outline.drawn}
        self.shared = {n: each for n, each in program.latents.items() if n not in unshared}
        self._log_liks = jit(self._map(lambda *run: self.density(*run).log_lik))
        self._draws = jit(self._map(self._draw), static_argnames="runs")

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
        apart = {*self.outline.numbers, *self.local}
        log_prior = sites.log_density({n: s for n, s in trace.items() if n not in apart})
        log_prior += sum(log_jacobian(trace[n], each).sum() for n, each in (free or {}).items())
        return Density(log_lik, weights, log_prior, sites.mutable(trace))

    def log_liks(self, params: Values, members: Values, key: jax.Array) -> Array:
        """The ``[members, rows]`` matrix."""
        return np.asarray(self.ready()._log_liks(params, members, key), float)

    def draws(
        self, params: Values, members: Values, key: jax.Array, least: int
    ) -> tuple[dict[str, Array], dict[str, Array]]:
        """Draw each data site ``least`` times or more, with the members taking equal turns.

        Returns:
            The draws, and what each run observes, which is the same in all but for residuals.
        """
        runs = size_of(members) * math.ceil(least / size_of(members))
        drawn, observed = jax.device_get(self._draws(params, members, key, runs=runs))
        return drawn, observed

    def errors(
        self, params: Values, members: Values, key: jax.Array, least: int
    ) -> dict[str, Array]:
        """Draws less outcomes, for the sites whose outcomes are numbers that can be drawn."""
        if not self.outline.numeric:
            return {}
        drawn, observed = self.draws(params, members, key, least)
        names = [name for name in self.outline.numeric if name in drawn]
        return {name: np.asarray(drawn[name], float) - observed[name] for name in names}

    def observed(self, params: Values, members: Values) -> dict[str, Array]:
        """The outcomes of each data site that is not a factor."""
        observed = self.draws(params, members, jax.random.key(0), 1)[1]
        return {name: each[0] for name, each in observed.items()}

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
            return {name: sites.value_weights(trace[name]) for name in self.outline.numbers}

        return {name: np.asarray(each, float) for name, each in jit(read)().items()}

    def _log_lik(self, trace: Trace) -> tuple[jax.Array, jax.Array]:
        rows = self.layout.rows(trace, self.outline.drawn)
        return unweighted(rows.totals(), rows.weights()[None])

    def _terms(self, params: Values | None, latents: Values, key: jax.Array) -> Terms:
        def terms(free: Values) -> tuple[jax.Array, Values]:
            trace = self.program.run(params, latents, free, key)
            priors = {
                name: sites.entrywise(trace[name]).log_prob(trace[name]["value"])
                + log_jacobian(trace[name], free[name])
                for name in free
            }
            return self._log_lik(trace)[0], priors

        return terms

    def _draw(self, params: Values, latents: Values, key: jax.Array) -> tuple[Values, Values]:
        trace = self.program.run(params, latents, key=key, draw=True)
        drawn, observed = {}, {}
        for name in self.outline.numbers:
            site = trace[name]
            if not site["is_observed"]:
                drawn[name] = jnp.asarray(site["value"])
            elif not sites.is_factor(site):
                fn = site["fn"].expand(sites.batch_shape(site))
                observed[name] = jnp.broadcast_to(site["value"], fn.shape())
                try:
                    drawn[name] = fn.sample(named_key(key, name))
                except NotImplementedError:  # A distribution may have a density only.
                    continue
        return drawn, observed

    @staticmethod
    def _map(read: Callable[[Values, Values, jax.Array], Any]) -> Callable[..., Any]:
        def mapped(params: Values, members: Values, key: jax.Array, runs: int = 0) -> Any:
            def run(index: jax.Array) -> Any:
                member = {name: each[index % len(each)] for name, each in members.items()}
                return read(params, member, jax.random.fold_in(key, index))

            return jax.lax.map(run, jnp.arange(runs or size_of(members)))

        return mapped


def size_of(members: Values) -> int:
    return max(map(len, members.values()), default=1)
