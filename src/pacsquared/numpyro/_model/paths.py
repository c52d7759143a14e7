"""Paths of a ``scan`` that runs past its outcomes, as a forecast does."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from pacsquared._arrays import Array
from pacsquared._core.keeping import Tilt
from pacsquared._engine.keeping import slope_after
from pacsquared.numpyro._compiling import jit
from pacsquared.numpyro._model import laws
from pacsquared.numpyro._model.new_data import named_key
from pacsquared.numpyro._model.program import Values
from pacsquared.numpyro._model.scorer import Draws, Scorer, size_of
from pacsquared.numpyro._model.sites import Trace

_CANDIDATES = 32  # Members among which a step picks, tilted to its mean.
_NEWTON_STEPS = 8
_AT_ONCE = 64


def draw_paths(
    scorer: Scorer,
    first: Draws,
    second: Draws | None,
    share: float | None,
    key: jax.Array,
    runs: int,
) -> dict[str, Array]:
    """Draw each site that has steps without outcomes, as ``[runs, steps, ...]``.

    A path keeps one first-order member throughout. A second-order spread stands in for noise, so
    each step picks its own member of that: one that stayed could explode. With a ``share``, the
    pick keeps the mean that the path's own member gives that step.
    """
    program, future = scorer.program, scorer.outline.future

    def run(draws: Draws, member: Any, given: Values, key: jax.Array) -> Trace:
        latents = {name: jnp.asarray(x)[member % len(x)] for name, x in draws.members.items()}
        return program.run(draws.params, latents | given, key=key, draw=True)

    def path(index: jax.Array) -> Values:
        own = jax.random.fold_in(key, index)
        trace = run(first, index, {}, own)
        begun = {name: trace[name]["value"] for name in future}
        if second is None:
            return begun

        def drawn(name: str, t: jax.Array, values: Values) -> jax.Array:
            noise, among, choice = jax.random.split(jax.random.fold_in(named_key(own, name), t), 3)

            def offer(draws: Draws, member: Any) -> Any:
                site = run(draws, member, values, own)[name]
                mean = None if share is None else laws.mean(site)[t].reshape(1, -1)
                return laws.draw(site, noise)[t], mean  # One is picked, so all may share the noise.

            count = 1 if share is None else _CANDIDATES
            members = jax.random.randint(among, (count,), 0, size_of(second.members))
            offers, means = jax.vmap(partial(offer, second))(members)
            if share is None:
                return jnp.asarray(offers[0])
            plain, target = offer(first, index)
            tilt = Tilt.of(means, target)
            weights = share * tilt.kept(slope_after(_NEWTON_STEPS, tilt))
            weights = jnp.vstack([weights, jnp.maximum(1 - weights.sum(axis=0), 0)])
            pick = jax.random.categorical(choice, jnp.log(weights), axis=0).reshape(1, *plain.shape)
            return jnp.take_along_axis(jnp.concatenate([offers, plain[None]]), pick, axis=0)[0]

        def step(t: jax.Array, values: Values) -> Values:
            for name, start in future.items():
                new = jnp.where(t < start, values[name][t], drawn(name, t, values))
                values = values | {name: values[name].at[t].set(new.astype(values[name].dtype))}
            return values

        steps = max(map(len, begun.values()))
        return dict(jax.lax.fori_loop(min(future.values()), steps, step, begun))

    paths = jit(lambda: jax.lax.map(path, jnp.arange(runs), batch_size=_AT_ONCE))
    return dict(jax.device_get(paths()))
