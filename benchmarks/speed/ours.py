"""Whole calls of ``pacsquared.fit``."""

from dataclasses import replace

import jax
import optax

import pacsquared as p2
from benchmarks.speed import workload as w


def _log_likelihood(params: dict[str, jax.Array], batch: w.Rows) -> jax.Array:
    x, y = batch
    return -optax.softmax_cross_entropy_with_integer_labels(w.logits(params, x), y)


OWN = p2.Model(w.init, _log_likelihood)
BUILT_IN = p2.NetworkModel(
    p2.MLP(w.PIXELS, (w.HIDDEN,), "relu", w.INITIAL_MEANS), p2.Categorical(w.CLASSES)
)


def mean_field(draws: int) -> p2.MeanField:
    return p2.MeanField(draws=draws, initial_scale=w.INITIAL_SCALE)


def fit(
    work: w.Workload,
    model: p2.Model,
    posterior: p2.Ensemble | p2.MeanField,
    objective: p2.Objective,
) -> w.Contender:
    data = jax.device_put(work.train)
    training = p2.Training(
        epochs=work.epochs,
        batch_size=w.BATCH,
        learning_rate=w.LEARNING_RATE,
        schedule="constant",
        checks=work.epochs,
    )

    def train(seed: int):
        fitted = p2.fit(
            model, data, posterior=posterior, objective=objective, training=training, key=seed
        )
        return lambda: -float(replace(fitted, draws=w.TEST_DRAWS).log_prob(work.test).mean())

    return train
