"""Sum and integrate out latents of which each row has its own.

Discrete latents are enumerated. One continuous latent is integrated by adaptive quadrature: a
search finds the peak and width of each row's integrand, and the trapezoid rule runs over nodes that
spread out from there like sinh, which also reaches skewed and heavy tails.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from jax.scipy.stats import norm

from pacsquared._arrays import Array
from pacsquared.numpyro._model.latents import Latent

MOST_COMBINATIONS = 256
_STEP = 0.5
_GRID = _STEP * np.arange(-12, 13)
_STENCIL = np.arange(-2.0, 3.0)
_MOST_SEARCHES = 40
_NEGLIGIBLE_NATS = 25.0
_EDGE_NATS = 5.0  # A node this near the peak, beside one of no mass, spoils the third digit.

Terms = Callable[[dict[str, jax.Array]], tuple[jax.Array, dict[str, jax.Array]]]
"""From free coordinates to the rows' log-likelihoods, and each latent's log prior by entry."""


@dataclass(frozen=True)
class RowLatents:
    """Latents whose entries go one to a row.

    Attributes:
        owners: By latent, each row's entry, or -1.
        entered: By site, the latent that it is the prior of, as a covariate's is of its imputed
            values; and for each of its entries the latent's, or -1.
    """

    latents: Mapping[str, Latent]
    owners: Mapping[str, Array]
    entered: Mapping[str, tuple[str, Array]]

    def log_marginal(self, terms: Terms, frozen: Terms) -> jax.Array:
        """Each row's log-likelihood with the latents integrated out.

        ``frozen`` is ``terms`` without gradients. It places the nodes. A row is NaN if its
        integrand drops to 0 at a hard edge, which the nodes cannot resolve.
        """
        log_mass, _, _, edged = self._nodes(terms, frozen)
        return jnp.where(edged.any(axis=0), jnp.nan, logsumexp(log_mass, axis=(0, 1)))

    def prior_mean(self, terms: Terms, frozen: Terms, read: Callable[..., jax.Array]) -> jax.Array:
        """Average what ``read`` gives as ``[values, rows]``, under terms without a likelihood."""
        log_mass, centre, width, _ = self._nodes(terms, frozen)

        def given(choices: dict[str, Any], mass: jax.Array, *frame: jax.Array) -> jax.Array:
            offsets = jnp.where(mass > 0, _stretched(_GRID)[: len(mass), None], 0.0)
            points = frame[0] + frame[1] * offsets
            values = jax.vmap(lambda point: read(self._entries(choices, point)))(points)
            return jnp.sum(mass[:, None] * values, axis=0)

        mass = jax.nn.softmax(log_mass, axis=(0, 1))
        return jax.vmap(given)(self._choices(), mass, centre, width).sum(axis=0)

    def draw(self, terms: Terms, key: jax.Array) -> dict[str, jax.Array]:
        """Draw the latents' free coordinates, given each row's outcome."""
        log_mass, centre, width, _ = self._nodes(terms, terms)
        pick_key, cell_key = jax.random.split(key)
        rows = jnp.arange(log_mass.shape[-1])
        picks = jax.random.categorical(pick_key, log_mass.reshape(-1, len(rows)), axis=0)
        combination, node = jnp.divmod(picks, log_mass.shape[1])
        place = _GRID[0] + _STEP * (node + jax.random.uniform(cell_key, rows.shape) - 0.5)
        point = centre[combination, rows] + width[combination, rows] * _stretched(place)
        choices = {name: jnp.asarray(each)[combination] for name, each in self._choices().items()}
        return self._entries(choices, point)

    def _choices(self) -> dict[str, Array]:
        """Every combination of the discrete latents' values."""
        counts = {name: each.choices for name, each in self.latents.items() if each.choices}
        grids = np.indices(list(counts.values()))
        return {name: grid.ravel() for name, grid in zip(counts, grids, strict=True)}

    def _entries(self, choices: dict[str, Any], point: jax.Array) -> dict[str, jax.Array]:
        """Arrange values that are given by row as the latents' entries."""
        entries = {}
        for name, latent in self.latents.items():
            owners = self.owners[name]
            row = np.zeros(latent.size, int)
            row[owners[owners >= 0]] = np.flatnonzero(owners >= 0)
            by_row = jnp.broadcast_to(choices.get(name, point), owners.shape)
            entries[name] = by_row[row.reshape(latent.free_shape)]
        return entries

    def _log_joint(self, terms: Terms, choices: dict[str, Any], point: jax.Array) -> jax.Array:
        total, priors = terms(self._entries(choices, point))
        for name, latent in self.latents.items():
            owners = self.owners[name]
            prior = jnp.broadcast_to(priors[name], latent.shape).ravel()[np.maximum(owners, 0)]
            # A row without an entry gets a stand-in, whose integral is 1.
            spare = -math.log(latent.choices) if latent.choices else norm.logpdf(point)
            total += jnp.where(owners >= 0, prior, spare)
        return total

    def _nodes(self, terms: Terms, frozen: Terms) -> tuple[jax.Array, ...]:
        """Log masses ``[combinations, nodes, rows]``; and the centres, widths and hard edges."""
        zeros = jnp.zeros(len(next(iter(self.owners.values()))))

        def given(choices: dict[str, Any]) -> tuple[jax.Array, ...]:
            if len(choices) == len(self.latents):
                return self._log_joint(terms, choices, zeros)[None], zeros, zeros, zeros > 0

            def heights(points: jax.Array) -> jax.Array:
                found = jax.vmap(lambda point: self._log_joint(frozen, choices, point))(points)
                return jnp.where(jnp.isnan(found), -jnp.inf, found)

            centre, width = _find_peak(heights, zeros)
            points = centre + width * _stretched(_GRID)[:, None]
            # Far nodes may overflow, and would then poison the gradient in spite of their weight.
            found = heights(points)
            counts = found >= found.max(axis=0) - _NEGLIGIBLE_NATS
            points = jnp.where(counts, points, centre)
            log_mass = jax.vmap(lambda point: self._log_joint(terms, choices, point))(points)
            log_mass += jnp.log(_STEP * width * jnp.cosh(_GRID / 2)[:, None])
            heavy, void = found > found.max(axis=0) - _EDGE_NATS, found == -jnp.inf
            edged = ((heavy[1:] & void[:-1]) | (heavy[:-1] & void[1:])).any(axis=0)
            return jnp.where(counts, log_mass, -jnp.inf), centre, width, edged

        choices = self._choices()
        return jax.vmap(given, axis_size=None if choices else 1)(choices)


def _stretched(place: Any) -> jax.Array:
    return 2 * jnp.sinh(place / 2)


def _find_peak(
    heights: Callable[[jax.Array], jax.Array], zeros: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Move and zoom a stencil of five points until it sits on each row's peak, one sd apart."""

    def search(state: tuple[Any, ...]) -> tuple[Any, ...]:
        centre, width, settled, count = state
        found = heights(centre + width * _STENCIL[:, None])
        top = found.argmax(axis=0)
        inner = jnp.clip(top, 1, 3)
        left, middle, right = jnp.take_along_axis(found, inner + np.c_[-1:2], axis=0)
        bend = 2 * middle - left - right
        usable = jnp.isfinite(bend) & (bend > 0)
        # Beyond the stencil the parabola is trusted only so far, and inside it only when gentle.
        vertex = jnp.where(usable, (right - left) / (2 * bend), 0.0)
        inside = top == inner
        outward = jnp.where(usable, jnp.clip(jnp.abs(vertex), 1, 8), 1.0) * (top - inner)
        step = inner - 2 + jnp.where(inside, vertex, outward)
        zoom = jnp.where(usable, jnp.clip(jax.lax.rsqrt(bend), 0.125, 4), 0.25)
        zoom = jnp.where(inside, zoom, jnp.where(usable & (jnp.abs(vertex) < 8), 1.0, 4.0))
        return (
            jnp.where(settled, centre, centre + width * step),
            jnp.where(settled, width, width * zoom),
            settled | (inside & (zoom > 0.5) & (zoom < 2)),
            count + 1,
        )

    start = zeros, zeros + 1, zeros > 0, 0
    found = jax.lax.while_loop(lambda s: ~s[2].all() & (s[3] < _MOST_SEARCHES), search, start)
    return jax.lax.stop_gradient(found[0]), jax.lax.stop_gradient(found[1])
