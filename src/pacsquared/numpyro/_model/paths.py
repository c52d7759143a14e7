"""Paths of a ``scan`` that runs past its outcomes, as a forecast does."""

from typing import Any

import jax
import jax.numpy as jnp

from pacsquared._arrays import Array
from pacsquared._core.keeping import Tilt
from pacsquared._engine.keeping import slope_after
from pacsquared.numpyro._compiling import jit
from pacsquared.numpyro._model import laws
from pacsquared.numpyro._model.program import Values
from pacsquared.numpyro._model.scorer import Draws, Scorer, size_of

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

    def run(draws: Draws, index: Any, given: Values, key: jax.Array) -> Any:
        member = {name: jnp.asarray(x)[index % len(x)] for name, x in draws.members.items()}
        return program.run(draws.params, member | given, key=key, draw=True)

    def path(index: jax.Array, first: Draws, second: Draws | None) -> Values:
        own = jax.random.fold_in(key, index)
        trace = run(first, index, {}, own)
        values = {name: trace[name]["value"] for name in future}
        if second is None:
            return values

        def step(t: jax.Array, values: Values) -> Values:
            for place, (name, start) in enumerate(future.items()):
                keys = jax.random.split(jax.random.fold_in(own, t * len(future) + place), 4)

                def offer(
                    draws: Draws, member: Any, key: jax.Array = keys[0], name: str = name
                ) -> Any:
                    site = run(draws, member, values, own)[name]  # noqa: B023
                    drawn = laws.draw(site, key)[t]
                    return drawn, None if share is None else laws.mean(site)[t].reshape(1, -1)

                count = 1 if share is None else _CANDIDATES
                picks = jax.random.randint(keys[1], (count,), 0, size_of(second.members))
                drawn, means = jax.vmap(offer, (None, 0, 0))(
                    second, picks, jax.random.split(keys[2], count)
                )
                if share is not None:
                    plain, target = offer(first, index)
                    tilt = Tilt.of(means, target)
                    weights = share * tilt.kept(slope_after(_NEWTON_STEPS, tilt))
                    weights = jnp.vstack([weights, jnp.maximum(1 - weights.sum(axis=0), 0)])
                    pick = jax.random.categorical(keys[3], jnp.log(weights), axis=0)
                    offers = jnp.concatenate([drawn, plain[None]])
                    drawn = jnp.take_along_axis(offers, pick.reshape(1, *plain.shape), axis=0)
                new = jnp.where(t < start, values[name][t], drawn[0])
                values = values | {name: values[name].at[t].set(new.astype(values[name].dtype))}
            return values

        steps = max(map(len, values.values()))
        return dict(jax.lax.fori_loop(min(future.values()), steps, step, values))

    def paths(*fits: Any) -> Any:
        return jax.lax.map(lambda i: path(i, *fits), jnp.arange(runs), batch_size=_AT_ONCE)

    return dict(jax.device_get(jit(paths)(first, second)))
