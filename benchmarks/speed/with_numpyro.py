"""NumPyro's SVI, each epoch one compiled scan, as in its own examples."""

from typing import Any

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import SVI, Predictive, init_to_value
from numpyro.infer.autoguide import AutoNormal
from scipy.special import logsumexp

from benchmarks.speed import workload as w


def _model(x: jax.Array, y: jax.Array, rows: int) -> None:
    params = {
        name: numpyro.sample(name, dist.Normal().expand(shape).to_event())
        for name, shape in w.SHAPES.items()
    }
    with numpyro.plate("rows", rows, subsample_size=len(y)):
        numpyro.sample("y", dist.Categorical(logits=w.logits(params, x)), obs=y)


def svi(work: w.Workload, loss: Any) -> w.Contender:
    x, y = jax.device_put(work.train)
    means = init_to_value(values=w.init(jax.random.key(0)))
    guide = AutoNormal(_model, init_loc_fn=means, init_scale=w.INITIAL_SCALE)
    inference = SVI(_model, guide, numpyro.optim.Adam(w.LEARNING_RATE), loss, rows=work.rows)
    start = inference.init(jax.random.key(0), x[: w.BATCH], y[: w.BATCH])

    @jax.jit
    def epoch(state: Any, x: jax.Array, y: jax.Array, batches: jax.Array) -> Any:
        return jax.lax.scan(lambda s, rows: inference.update(s, x[rows], y[rows]), state, batches)

    def train(seed: int):
        rng, state = np.random.default_rng(seed), start._replace(rng_key=jax.random.key(seed))
        for _ in range(work.epochs):
            state, _ = epoch(state, x, y, rng.permutation(work.rows).reshape(-1, w.BATCH))
        jax.block_until_ready(state)
        return lambda: score(state)

    def score(state: Any) -> float:
        draw = Predictive(guide, params=inference.get_params(state), num_samples=w.TEST_DRAWS)
        members = draw(jax.random.key(1), x[: w.BATCH], y[: w.BATCH], rows=work.rows)
        log_lik = numpyro.infer.log_likelihood(_model, members, *work.test, len(work.test[1]))
        return -float(logsumexp(log_lik["y"], axis=0, b=1 / w.TEST_DRAWS).mean())

    return train
