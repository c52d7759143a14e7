"""The doubt about a first-order fit's latents, measured so that it holds for a wrong model too.

A posterior's variance is what the likelihood says that the rows' pulls on the fit should add up to.
Here that part of it is exchanged for what their pulls do add up to: Huber's and White's sandwich.
Curvatures are those of the ELBO in a Gaussian's centre and scales, which corrects what a Gaussian
guide misses of the variance (Giordano, Broderick and Jordan, 2018).
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse, special

from pacsquared._arrays import Array
from pacsquared.numpyro._compiling import jit, one_blas_thread
from pacsquared.numpyro._fitting.families import times
from pacsquared.numpyro._fitting.start import Gaussian, fixed_draws
from pacsquared.numpyro._model.latents import Latent, unpacked
from pacsquared.numpyro._model.program import Program, Values
from pacsquared.numpyro._model.rows import RowSites
from pacsquared.numpyro._model.scorer import Scorer
from pacsquared.numpyro._model.survey import Survey

MOST_VALUES = 1000  # Time and memory grow with their square.
_DRAWS = 4000
_FEW_UNITS = 10.0  # From so few, a variance cannot be measured: the posterior's is then a floor.


@dataclass(frozen=True)
class Sandwich:
    """All that the measurement needs. It is made only when asked for, as it has to be compiled.

    Attributes:
        law: The first-order posterior, in free coordinates.
        units: Each row's cluster. Without them, a latent that has an entry for each group is used.
    """

    program: Program
    layout: RowSites
    params: Values
    law: Gaussian
    units: Array | None

    def draws(self) -> Values:
        """Draws of the shared latents, whose quantiles are the ends of intervals."""
        program, rng = self.program, np.random.default_rng(0)
        survey = Survey(program, program.outline(self.layout))
        scorer = Scorer(program, survey, self.layout.row_latents or ()).ready()
        with one_blas_thread():
            covariance, freedom = self._covariance(scorer, rng)
            sizes, axes = np.linalg.eigh(
                covariance / np.outer(*[sd := np.diag(covariance) ** 0.5] * 2)
            )
            half = rng.normal(size=(_DRAWS // 2, len(sd))) @ (axes * np.sqrt(sizes.clip(0))).T
        # Each coordinate takes exact quantiles of Student's t, in the order of these draws.
        ranks = np.concatenate([half, -half]).argsort(axis=0).argsort(axis=0)
        points = self.law.centre + sd * special.stdtrit(freedom, (ranks + 0.5) / _DRAWS)

        def latents(point: jax.Array) -> Values:
            trace = program.run(self.params, free=unpacked(scorer.shared, point))
            return {name: trace[name]["value"] for name in scorer.shared}

        found = jax.device_get(jit(jax.vmap(latents))(points))
        return {name: found[name] for name in scorer.shared}

    def _covariance(self, scorer: Scorer, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the free coordinates' covariance, and the degrees of freedom of each variance."""
        size, root = len(self.law.centre), self.law.root
        root = root if root.ndim == 2 else np.diag(root)
        curvature, by_rows, slopes = self._derivatives(scorer, fixed_draws(size, rng))
        bends, axes = np.linalg.eigh((curvature + curvature.T) / 2)
        response = (axes / np.abs(bends).clip(1e-3)) @ axes[:size].T @ root.T
        posterior = root @ response[:size]
        expected = response.T @ by_rows @ response
        pulls = (scorer.weights[:, None] * slopes) @ response
        pulls -= np.outer(scorer.weights, pulls.sum(axis=0) / scorer.weights.sum())
        units = self.units
        if units is None:
            units = _groups(scorer.shared, slopes[:, size:] != 0)
        found = [_exchanged(posterior, expected, pulls)]
        if units is not None:
            members = sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units)))))
            found.insert(0, _exchanged(posterior, expected, members @ pulls))
        # A group's own effect absorbs its rows' summed pull, so there the rows' own are larger.
        variances = np.array([np.diag(covariance) for covariance, _ in found])
        wider, factor = variances.argmax(axis=0), np.sqrt(variances.max(axis=0) / variances[0])
        return found[0][0] * np.outer(factor, factor), np.choose(wider, [f for _, f in found])

    def _derivatives(self, scorer: Scorer, noise: Array) -> tuple[Array, Array, Array]:
        """The Hessians of the ELBO's loss and of its rows' part, and each row's gradient.

        They are in the law's centre, whitened, and then in the logarithms of its scales.
        """
        centre, root, spread = self.law.centre, self.law.root, self.law.spread(noise)

        def loss(moves: jax.Array, prior: jax.Array) -> tuple[jax.Array, jax.Array]:
            def at(point: jax.Array) -> Any:
                free = unpacked(scorer.shared, point)
                return scorer.density(self.params, {}, jax.random.key(0), free)

            shift, log_scale = jnp.split(moves, 2)
            found = jax.vmap(at)(centre + times(root, shift) + jnp.exp(log_scale) * spread)
            rows = jnp.where(scorer.weights > 0, found.log_lik.mean(axis=0), 0.0)
            return -scorer.weights @ rows - prior * found.log_prior.mean(), rows

        def along(direction: jax.Array, prior: jax.Array) -> Any:
            gradient = jax.grad(lambda moves: loss(moves, prior), has_aux=True)
            return jax.jvp(gradient, (jnp.zeros_like(direction),), (direction,))[1]

        every = jit(lambda prior: jax.lax.map(lambda e: along(e, prior), jnp.eye(2 * len(centre))))
        (whole, slopes), (by_rows, _) = every(1.0), every(0.0)
        return np.asarray(whole, float), np.asarray(by_rows, float), np.asarray(slopes, float).T


def _exchanged(posterior: Array, expected: Array, pulls: Array) -> tuple[Array, Array]:
    """Put what the units' pulls add up to in place of what the likelihood expects of them."""
    own, seen = np.diag(posterior), np.sum(pulls**2, axis=0)
    # Satterthwaite's count of the units that inform each coordinate; fitting has used up one.
    units = np.clip(3 * seen**2 / (np.sum(pulls**4, axis=0) + 1e-300), 2, max(len(pulls), 2))
    sizes, axes = np.linalg.eigh((posterior - expected) / np.sqrt(np.outer(own, own)))
    prior = (axes * sizes.clip(0)) @ axes.T * np.sqrt(np.outer(own, own))
    covariance = prior + pulls.T @ pulls * np.sqrt(np.outer(*[units / (units - 1)] * 2))
    found = np.maximum(np.diag(covariance), 1e-12 * own)
    doubted = np.maximum(1 / (1 + (units / _FEW_UNITS) ** 2), np.diag(prior) / found)
    variance = found + doubted * np.maximum(own - found, 0)
    measured = np.clip((variance - doubted * own) / variance, 1e-3, 1)
    return covariance * np.sqrt(np.outer(*[variance / found] * 2)), (units - 1) / measured**2


def _groups(latents: dict[str, Latent], touched: Array) -> Array | None:
    """The coarsest grouping in which each row reads one slice of a latent, if it has enough."""
    found = []
    for columns in unpacked(latents, np.arange(touched.shape[1])).values():
        for axis, count in enumerate(columns.shape):
            slices = touched[:, np.moveaxis(columns, axis, 0).reshape(count, -1)].any(axis=2)
            used = slices.sum(axis=1)
            if used.max() == 1 and used.mean() > 0.5 and slices.any(axis=0).sum() >= _FEW_UNITS:
                found.append(np.where(used, slices.argmax(axis=1), count + np.arange(len(used))))
    coarsest = min(found, key=lambda each: len(np.unique(each)), default=None)
    return None if coarsest is None else np.unique(coarsest, return_inverse=True)[1]
