"""NUTS on the rows that a first-order fit was trained on."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.diagnostics import split_gelman_rubin
from numpyro.infer import NUTS

from pacsquared._arrays import Array
from pacsquared.numpyro._compiling import jit
from pacsquared.numpyro._fitting.families import times
from pacsquared.numpyro._fitting.trainer import Run, Trainer
from pacsquared.numpyro._model.latents import unpacked
from pacsquared.numpyro._model.program import Values

_CHAINS = 4
_WARM_UP = 300
_KEPT = 300
_THINNINGS = (1, 4)
_ACCEPTANCE = 0.9
_MOST_R_HAT = 1.05
_MOST_DIVERGENT = 0.02


class Sampler:
    """Runs chains where the posterior is roughly round, in one compilation for every fold."""

    def __init__(self, trainer: Trainer, draws: int) -> None:
        self._trainer, self._draws = trainer, draws
        self._kept = max(_KEPT, math.ceil(draws / _CHAINS))
        self._chain = jit(self._run_chain)
        self._constrain = jit(jax.vmap(self._latents, (0, None)))

    def __call__(self, first: Run) -> tuple[Values, str | None]:
        """Return the members, and why the chains have not converged if they have not."""
        params, law = first.last.params, first.start
        for thinning in _THINNINGS:  # Chains that disagree are run again, for longer.
            chains = [
                self._chain(chain, thinning, law.centre, law.root, params, first.weights)
                for chain in range(_CHAINS)
            ]
            points, divergent = (np.stack(part) for part in zip(*chains, strict=True))
            if (r_hat := float(np.max(split_gelman_rubin(points.astype(float))))) <= _MOST_R_HAT:
                break
        problem = None
        if not r_hat <= _MOST_R_HAT:
            problem = f"its chains disagree (R-hat {r_hat:.2f}); reparameterise the model"
        elif divergent.mean() > _MOST_DIVERGENT:
            problem = f"{divergent.mean():.0%} of its steps diverged; reparameterise the model"
        points = points.reshape(-1, points.shape[-1])
        evenly = np.arange(self._draws) * len(points) // self._draws
        return self._constrain(points[evenly], params), problem

    def _run_chain(
        self,
        chain: int,
        thinning: int,
        centre: Array,
        root: Array,
        params: Values,
        weights: jax.Array,
    ) -> tuple[jax.Array, jax.Array]:
        def placed(white: jax.Array) -> jax.Array:
            return jnp.asarray(centre + times(root, white))

        kernel = NUTS(
            potential_fn=lambda white: self._trainer.energy(placed(white), params, weights),
            target_accept_prob=_ACCEPTANCE,
        )
        start_key, key = jax.random.split(jax.random.fold_in(self._trainer.key, chain))
        start = jax.random.uniform(start_key, centre.shape, minval=-2, maxval=2)

        def step(state: Any, _: None) -> tuple[Any, tuple[jax.Array, jax.Array]]:
            state = jax.lax.fori_loop(0, thinning, lambda _, s: kernel.sample(s, (), {}), state)
            return state, (placed(state.z), state.diverging)

        state = kernel.init(key, _WARM_UP, start, (), {})
        points, divergent = jax.lax.scan(step, state, length=_WARM_UP + self._kept)[1]
        return points[_WARM_UP:], divergent[_WARM_UP:]

    def _latents(self, point: jax.Array, params: Values) -> Values:
        scorer = self._trainer.scorer
        trace = scorer.program.run(params, free=unpacked(scorer.shared, point))
        return {name: trace[name]["value"] for name in scorer.shared}
