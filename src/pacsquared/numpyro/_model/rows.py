"""Which sites of a trace are data, and which of their entries make one row."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from pacsquared.errors import InputError
from pacsquared.numpyro._model import laws, sites
from pacsquared.numpyro._model.sites import Site, Trace


@dataclass(frozen=True)
class Block:
    """Data sites that share their rows.

    Attributes:
        plates: The plates that the rows run over; none if they are bare batch dimensions.
        shape: The rows' shape, before they are flattened.
        axes: For each site, the batch dimensions that are rows, counted from the right.
    """

    plates: frozenset[str]
    shape: tuple[int, ...]
    axes: dict[str, tuple[int, ...]]

    def by_row(self, name: str, entries: jax.Array) -> jax.Array:
        """Arrange one site's entries as ``[rows, entries of a row]``."""
        axes = self.axes[name]
        moved = jnp.moveaxis(entries, axes, range(len(axes)))
        return moved.reshape(math.prod(self.shape), math.prod(moved.shape[len(axes) :]))


@dataclass(frozen=True)
class Rows:
    """The rows of one run of a model, block after block."""

    trace: Trace
    blocks: list[Block]

    @property
    def names(self) -> list[str]:
        return [name for block in self.blocks for name in block.axes]

    def totals(self) -> jax.Array:
        """Each row's log-likelihood, times its weight."""
        return self._gather(sites.weighted_log_prob, jnp.add)

    def weights(self) -> jax.Array:
        """Each row's weight: the largest scale among its unmasked entries."""

        def read(site: Site) -> jax.Array:
            # Weights are often constants, which XLA would spend seconds reducing as it compiles.
            barrier: Callable[[jax.Array], jax.Array] = jax.lax.optimization_barrier
            return barrier(sites.weights(site))

        return self._gather(read, jnp.maximum)

    def means(self) -> jax.Array:
        """``[values, rows]``: the mean of each value of each row, or NaN where none is to keep."""

        def of_block(block: Block) -> jax.Array:
            parts = []
            for name, axes in block.axes.items():
                mean, batch = laws.mean(self.trace[name]), sites.batch_shape(self.trace[name])
                moved = jnp.moveaxis(mean, [len(batch) + a for a in axes], range(len(axes)))
                parts.append(moved.reshape(math.prod(block.shape), -1))
            return jnp.hstack(parts)

        parts = [of_block(block) for block in self.blocks if math.prod(block.shape)]
        width = max(part.shape[1] for part in parts)
        return jnp.vstack(
            [jnp.pad(x, ((0, 0), (0, width - x.shape[1])), constant_values=jnp.nan) for x in parts]
        ).T

    def numbers(self) -> dict[str, NDArray[np.intp]]:
        """For each data site, the row of each entry, in a shape that broadcasts to its values."""
        numbers, first = {}, 0
        for block in self.blocks:
            grid = first + np.arange(math.prod(block.shape)).reshape(block.shape)
            first += grid.size
            for name, axes in block.axes.items():
                site = self.trace[name]
                summed = (1,) * (len(sites.batch_shape(site)) - grid.ndim)
                placed = np.moveaxis(grid.reshape(grid.shape + summed), range(grid.ndim), axes)
                numbers[name] = placed.reshape(
                    placed.shape + (1,) * (len(laws.shape(site)) - placed.ndim)
                )
        return numbers

    def plated_latents(self) -> list[str]:
        """The latents that lie in all the plates of some rows."""
        return [
            name
            for name, site in self.trace.items()
            if sites.is_latent(site) and name not in self.names
            if any(b.plates and b.plates <= sites.plate_dims(site).keys() for b in self.blocks)
        ]

    def refuse_latents(self) -> None:
        """Refuse a latent for each row: the guide fits it to that row's own outcome."""
        for name, site in self.trace.items():
            imputed = name.endswith("_unobserved") and name.replace("_unobs", "_obs") in self.names
            if imputed and sites.is_latent(site):
                raise InputError(
                    f"obs_mask gives each row a latent, {name!r}; skip the missing rows with "
                    "numpyro.handlers.mask instead"
                )
        refuse_guided(self.plated_latents())

    def _gather(self, read: Callable[[Site], jax.Array], combine: Any) -> jax.Array:
        def of_site(block: Block, name: str) -> Any:
            return combine.reduce(block.by_row(name, read(self.trace[name])), axis=1)

        parts = [reduce(combine, (of_site(b, name) for name in b.axes)) for b in self.blocks]
        return jnp.concatenate(parts)


def refuse_guided(row_latents: Collection[str]) -> None:
    for name in row_latents:
        raise InputError(
            f"each row has its own latent {name!r}, which the guide fits to that row's outcome, "
            "so the mixture is no prediction; sum it out, as pacsquared.numpyro.fit does with "
            "its own guide or a guide's class"
        )


def unweighted(totals: jax.Array, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Turn members' totals and weights into log-likelihoods, and one weight a row."""
    weight = jax.lax.stop_gradient(weights.max(axis=0))
    return totals / jnp.where(weight > 0, weight, 1.0), weight


@dataclass(frozen=True)
class RowSites:
    """What counts as a row and as data.

    Attributes:
        row_plate, data_sites, row_latents: The user's choices; None leaves each to be found.
        priors: Observed sites that are part of the prior.
    """

    row_plate: str | None = None
    data_sites: Collection[str] | None = None
    row_latents: Collection[str] | None = None
    priors: Collection[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.row_plate, str | None):
            raise InputError(f"row_plate must be the name of one plate, not {self.row_plate!r}")
        for field in ("data_sites", "row_latents"):
            if isinstance(names := getattr(self, field), str):
                object.__setattr__(self, field, [names])

    def without_priors(
        self, trace: Trace, rerun: Callable[[dict[str, Any]], Trace], drawn: Collection[str] = ()
    ) -> "RowSites":
        """Set aside sites that observe a function of the latents, as ``obs=effects`` does.

        If that would leave no data they are residuals, as in ``obs=y - mean``, and stay.
        ``rerun`` traces the model again, under other values of its latents.
        """
        data = self.data(trace, drawn)
        if self.data_sites is not None or len(data) < 2:
            return self
        latents = {name: jnp.asarray(v)[None] for name, v in sites.latent_values(trace).items()}

        def is_derived(name: str) -> bool:
            if not data[name]["is_observed"] or not isinstance(
                data[name]["value"], jax.core.Tracer
            ):
                return False
            try:  # vmap refuses to return, without a batch axis, what depends on its input.
                fixed = jax.vmap(
                    lambda each: rerun(each)[name]["value"], out_axes=None, axis_size=1
                )
                jax.eval_shape(fixed, latents)
            except ValueError:
                return True
            return False

        priors = [name for name in data if is_derived(name)]
        return self if len(priors) == len(data) else replace(self, priors=[*self.priors, *priors])

    def data(self, trace: Trace, drawn: Collection[str] = ()) -> Trace:
        """Return the data sites. ``drawn`` names outcomes that were sampled, not observed."""
        outcomes = {
            name: site
            for name, site in sites.samples(trace).items()
            if site["is_observed"] or name in drawn
        }
        if self.data_sites is None:
            chosen = {name: site for name, site in outcomes.items() if self._is_data(site)}
        else:
            for name in self.data_sites:
                if name not in outcomes:
                    raise InputError(
                        f"data_sites names {name!r}, but the observed sites are {list(outcomes)}"
                    )
            chosen = {name: site for name, site in outcomes.items() if name in self.data_sites}
        for site in chosen.values():
            _check_shapes(site)
        return chosen

    def rows(self, trace: Trace, drawn: Collection[str] = ()) -> Rows:
        """Group the data sites into rows, or say why they make none."""
        blocks: list[Block] = []
        order: dict[str, int] = {}
        for name, site in self.data(trace, drawn).items():
            plates, axes = self._row_axes(site, order)
            shape = tuple(sites.batch_shape(site)[axis] for axis in axes)
            block = next((b for b in blocks if (b.plates, b.shape) == (plates, shape)), None)
            if block is not None and shape:  # Each scalar observation is a row of its own.
                block.axes[name] = axes
            elif shared := [plate for b in blocks for plate in sorted(b.plates & plates)]:
                raise InputError(
                    f"site {name!r} shares plate {shared[0]!r} with a site of another shape; "
                    f"say what a row is, as in row_plate={shared[0]!r}"
                )
            else:
                blocks.append(Block(plates, shape, {name: axes}))
        if any(math.prod(block.shape) for block in blocks):
            return Rows(trace, blocks)
        where = "" if self.row_plate is None else f" in a plate named {self.row_plate!r}"
        raise InputError(
            f"the model observes no rows of data{where}; pass the observations, and name in "
            "data_sites any factor or scalar observation that is data"
        )

    def _is_data(self, site: Site) -> bool:
        if sites.is_factor(site) or not jnp.ndim(site["value"]) or site["name"] in self.priors:
            return False
        return self.row_plate is None or self.row_plate in sites.plate_dims(site)

    def _row_axes(
        self, site: Site, order: dict[str, int]
    ) -> tuple[frozenset[str], tuple[int, ...]]:
        name, dims = site["name"], sites.plate_dims(site)
        if self.row_plate is not None:
            if self.row_plate not in dims:
                raise InputError(f"site {name!r} is outside plate {self.row_plate!r}; move it in")
            return frozenset([self.row_plate]), (dims[self.row_plate],)
        shape = sites.batch_shape(site)
        if not shape and site["fn"].event_dim:
            raise InputError(
                f"site {name!r} is a single event, so all of its data would be one row; use a "
                "plate in place of to_event or a sum over rows, or leave it out of data_sites"
            )
        axes = [a for a in range(-len(shape), 0) if a in dims.values() or not dims or shape[a] > 1]
        # Two sites may hold the same plates on different dimensions: the first sets their order.
        ranks = {
            dims[p]: order.setdefault(p, len(order)) for p in sorted(dims, key=dims.__getitem__)
        }
        return frozenset(dims), tuple(sorted(axes, key=lambda axis: ranks.get(axis, -1)))


def _check_shapes(site: Site) -> None:
    """Refuse a site that scores an observation more than once, as (n, 1) against (n,) does."""
    name, shape, dims = site["name"], sites.batch_shape(site), sites.plate_dims(site).values()
    if sites.is_factor(site) or not jnp.ndim(site["value"]):
        if dims and math.prod(shape) != math.prod(shape[dim] for dim in dims):
            raise InputError(
                f"site {name!r} has shape {shape}, more than its plates explain; sum a row's "
                "terms first, and look for an (n, 1) array that meets an (n,) one"
            )
    elif math.prod(shape) != math.prod(sites.value_shape(site)):
        if site["fn"].event_dim:
            remedy = "to_event must not cover the rows"
        else:
            remedy = "look for an (n, 1) array that meets an (n,) one, or a plate of the wrong size"
        raise InputError(
            f"site {name!r} observes shape {jnp.shape(site['value'])} under a distribution of "
            f"shape {site['fn'].shape()}, so each value would count many times; {remedy}"
        )
