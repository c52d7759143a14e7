"""Scores and draws for new rows, from a fitted guide."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpy.typing import NDArray
from numpyro import handlers
from numpyro.infer.autoguide import AutoLaplaceApproximation
from numpyro.infer.svi import SVIRunResult

from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared._engine.noise import as_key
from pacsquared._predictive.members import check_level, log_average, member_weights
from pacsquared.errors import InputError
from pacsquared.numpyro import _sites as sites
from pacsquared.numpyro._guide import TakeTurns, count_members
from pacsquared.numpyro._new_data import EveryRow, Restore
from pacsquared.numpyro._rows import Rows, RowSites, unweighted
from pacsquared.numpyro._sites import Trace

_INTERVAL_DRAWS = 1000


@dataclass(frozen=True, eq=False)
class Scores:
    """How well a mixture predicts each of some rows.

    Attributes:
        log_prob: The mixture's log density of each row; 0 for a masked row.
        member_log_probs: The ``[members, rows]`` matrix that the objectives take.
        weights: Each row's scale; 0 for a masked row.
    """

    log_prob: Array
    member_log_probs: Array
    weights: Array

    @property
    def nll(self) -> float:
        """The mixture's mean log loss over the unmasked rows, in nats a row."""
        return -float(np.average(self.log_prob, weights=self.weights))


class Predictor:
    """The equal mixture over a fitted guide's members, for data with any number of rows.

    Each method ends with the model's own arguments. Subsampling is turned off, and
    ``deterministic`` sites are computed afresh.

    Args:
        model, guide: As given to ``SVI``.
        params: The result of ``SVI.run``; or a mapping of parameters and any mutable state.
        draws: Members to draw from the guide. An ``AutoEnsemble`` gives its own instead.
        key: A seed or a JAX key. The same key gives the same members and predictive draws.
        row_plate, data_sites: As for ``PACLoss``.
    """

    def __init__(
        self,
        model: Callable[..., Any],
        guide: Callable[..., Any],
        params: SVIRunResult | Mapping[str, Any],
        *,
        draws: int = 512,
        key: jax.Array | int = 0,
        row_plate: str | None = None,
        data_sites: Collection[str] | None = None,
    ) -> None:
        check_count("draws", draws)
        if isinstance(params, SVIRunResult):
            params = params.params | (params.state.mutable_state or {})
        self.model, self.guide, self.params = model, guide, dict(params)
        self._size = count_members(guide, draws)
        self._key = as_key(key)
        self._layout = RowSites(row_plate, data_sites)

    @property
    def weights(self) -> Array:
        """The members' weights, which are equal."""
        return member_weights(None, self._size)

    def member_log_probs(self, data: tuple[Any, ...] | Mapping[str, Any]) -> Array:
        """Return ``[members, rows]`` for the model's arguments, less any rows that are masked."""
        scores = self.score(**data) if isinstance(data, Mapping) else self.score(*data)
        return scores.member_log_probs[:, scores.weights > 0]

    def members(self, /, *args: Any, **kwargs: Any) -> dict[str, NDArray[Any]]:
        """Return each member's latents and ``deterministic`` sites, stacked on a first axis."""

        def read(trace: Trace, drawn: list[str], key: jax.Array) -> dict[str, jax.Array]:
            return {
                name: site["value"]
                for name, site in trace.items()
                if site["type"] == "deterministic" or (sites.is_latent(site) and name not in drawn)
            }

        values: dict[str, NDArray[Any]] = self._map(read, self._size, args, kwargs)
        return values

    def score(self, /, *args: Any, **kwargs: Any) -> Scores:
        """Return the log scores of the rows that the model observes with these arguments."""

        def read(trace: Trace, drawn: list[str], key: jax.Array) -> tuple[jax.Array, jax.Array]:
            _require_observed(drawn)
            rows = self._rows(trace, drawn)
            return rows.totals(), rows.weights()

        runs = self._map(read, self._size, args, kwargs)
        log_lik, weights = (np.asarray(part, float) for part in jax.jit(unweighted)(*runs))
        if np.isnan(log_lik).any():
            row = np.isnan(log_lik).any(axis=0).argmax()
            raise InputError(f"row {row} scores NaN; fill or mask its missing values")
        if not weights.any():
            raise InputError("every row is masked, so there is nothing to score")
        mixed = log_average(member_weights(None, len(log_lik)), log_lik)
        return Scores(np.where(weights > 0, mixed, 0.0), log_lik, weights)

    def sample(self, draws: int, /, *args: Any, **kwargs: Any) -> dict[str, NDArray[Any]]:
        """Return ``draws`` predictive draws of each data site, stacked on a first axis.

        Each row picks its own member. Observations may be left out; where they are given, a site
        that depends on earlier ones is drawn given their observed values.
        """
        check_count("draws", draws)
        numbers: dict[str, NDArray[np.intp]] = {}

        def read(trace: Trace, drawn: list[str], key: jax.Array) -> dict[str, jax.Array]:
            numbers.update(self._rows(trace, drawn).numbers())
            return _draw(trace, numbers, key)

        runs = self._whole_rounds(draws)
        values = self._map(read, runs, args, kwargs)
        count = 1 + max(rows.max(initial=0) for rows in numbers.values())
        rng = np.random.default_rng(np.asarray(jax.random.key_data(self._key)))
        picks = rng.permuted(np.tile(np.arange(runs)[:, None], count), axis=0)[:draws]
        return {
            name: np.take_along_axis(values[name], picks[:, rows], axis=0)
            for name, rows in numbers.items()
        }

    def coverage(self, level: float, /, *args: Any, **kwargs: Any) -> float:
        """Return the share of unmasked observations in their central predictive intervals.

        The intervals come from about 1,000 draws and include their ends, so for counts a right
        model covers somewhat more than ``level``.
        """
        check_level(level)

        def read(trace: Trace, drawn: list[str], key: jax.Array) -> list[Any]:
            _require_observed(drawn)
            parts = []
            for name, draw in _draw(trace, self._rows(trace, drawn).names, key).items():
                site = trace[name]
                if sites.holds(site, (dist.CategoricalLogits, dist.CategoricalProbs)):
                    raise InputError(f"the classes of site {name!r} have no intervals; use score")
                parts.append(
                    (draw <= site["value"], draw >= site["value"], sites.value_weights(site))
                )
            return parts

        covered = total = 0.0
        for below, above, weight in self._map(
            read, self._whole_rounds(_INTERVAL_DRAWS), args, kwargs
        ):
            inside = np.minimum(below.mean(axis=0), above.mean(axis=0)) >= (1 - level) / 2
            weight = weight.max(axis=0).astype(float)
            covered, total = covered + np.sum(weight * inside), total + np.sum(weight)
        if not total:
            raise InputError("every row is masked, so there is nothing to cover")
        return float(covered / total)

    def _whole_rounds(self, draws: int) -> int:
        return self._size * math.ceil(draws / self._size)

    def _rows(self, trace: Trace, drawn: list[str]) -> Rows:
        rows = self._layout.rows(trace, drawn)
        rows.refuse_latents()
        return rows

    def _map(self, read: Callable[..., Any], runs: int, args: Any, kwargs: Any) -> Any:
        """Run the model under the members in turn, and stack what ``read`` takes from each trace.

        The arguments are constants, as in ``SVI.run``, so the model may handle them with NumPy.
        """
        guide_key, model_key = jax.random.split(self._key)
        if getattr(self.guide, "prototype_trace", True) is None:  # An autoguide that never ran.
            handlers.seed(self.guide, guide_key)(*args, **kwargs)

        def run(index: jax.Array) -> Any:
            member = index % self._size
            latents = self._latents(member, jax.random.fold_in(guide_key, member), args, kwargs)
            seed, key = jax.random.split(jax.random.fold_in(model_key, index))
            with (
                handlers.trace() as trace,
                handlers.seed(rng_seed=seed),
                Restore(self.params, latents),
                EveryRow((args, kwargs)),
            ):
                self.model(*args, **kwargs)
            drawn = [n for n, site in trace.items() if sites.is_latent(site) and n not in latents]
            return read(trace, drawn, key)

        return jax.tree.map(np.asarray, jax.lax.map(run, np.arange(runs)))

    def _latents(self, member: jax.Array, key: jax.Array, args: Any, kwargs: Any) -> dict[str, Any]:
        guide = self.guide
        if isinstance(guide, AutoLaplaceApproximation):  # Called as a guide, it gives its mode.
            draw = guide.get_posterior(self.params).sample(key)
            guide = handlers.substitute(guide, {f"_{guide.prefix}_latent": draw})
        with (
            handlers.trace() as trace,
            handlers.seed(rng_seed=key),
            Restore(self.params, {}),
            EveryRow(()),
            TakeTurns(member, self._size),
        ):
            guide(*args, **kwargs)
        return {name: site["value"] for name, site in trace.items() if sites.is_latent(site)}


def _require_observed(drawn: list[str]) -> None:
    if drawn:
        raise InputError(
            f"site {drawn[0]!r} is neither observed nor in the guide; pass its observations"
        )


def _draw(trace: Trace, names: Collection[str], key: jax.Array) -> dict[str, jax.Array]:
    values = {}
    for name, site_key in zip(names, jax.random.split(key, len(names)), strict=True):
        site = trace[name]
        if sites.is_factor(site):
            raise InputError(f"factor {name!r} cannot be drawn from; write it as a sample site")
        if site["is_observed"]:
            values[name] = site["fn"].expand(sites.batch_shape(site)).sample(site_key)
        else:
            values[name] = jnp.asarray(site["value"])
    return values
