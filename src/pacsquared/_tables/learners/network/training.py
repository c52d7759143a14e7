"""Training a gated network on the engine's loop, under any of the public scores."""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pacsquared._arrays import Array, Tree
from pacsquared._core.likelihoods.base import Likelihood
from pacsquared._core.likelihoods.scaling import Scaling
from pacsquared._core.targets.base import finished
from pacsquared._engine.adam import scale_by_adam
from pacsquared._engine.batches import ArraySource, ReadSource, resident
from pacsquared._engine.compiled import Job
from pacsquared._engine.distances import closed_form
from pacsquared._engine.learner import State, Terms
from pacsquared._engine.loop import Loop
from pacsquared._engine.training import Training
from pacsquared._tables.learners.learner import Problem
from pacsquared._tables.learners.network.forward import GatedMember, forward
from pacsquared._tables.learners.network.recipe import Recipe
from pacsquared._tables.learners.network.signs import Signs
from pacsquared._tables.learners.network.stopping import Run, judge, pooled_loss
from pacsquared.objectives import Distances, Predictions, Score

_LONGER, _STILL_LEARNING = 3, 0.06
_STOPPING_POINTS = (1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)
_PATIENCE, _LEAST_WATCHED, _MOST_WATCHED = 2, 40, 2000
_SECOND_MOMENT = 0.97
_GAINS, _GAIN_RATE = ("gain", "amplitude"), 4.0
_AVERAGING = 0.02
_FAR, _WIDEST, _WORST = 60.0, 5.0, 200.0  # Limits on a parameter, a log scale, and one head's loss.

_compiling = threading.Lock()


def train(
    recipe: Recipe,
    problem: Problem,
    y: Array,
    fold: int,
    rng: np.random.Generator,
    seconds: float | None,
) -> Run:
    """Train on targets ``[rows, draws, outputs]``: each row may bring several draws of its own."""
    executor, target = problem.executor, problem.response
    job = Descent.of(recipe, problem, rng)
    place, key = executor.placement.place, rng.integers(2**32, size=2, dtype=np.uint32)
    data = problem.features._replace(base=None), y, problem.ends
    weights = problem.folds[fold].weights
    size, seed, spilled = recipe.batch_size, key.tolist(), problem.spilled
    source = (
        ArraySource(data, weights, size, seed, place, resident(data, place))
        if spilled is None
        else ReadSource(spilled, recipe.first_row, size, seed, place)
    )
    training = Training(steps=1, batch_size=recipe.batch_size, learning_rate=recipe.learning_rate)
    loop = Loop(
        job,
        source,
        training,
        executor.placement,
        key,
        (*recipe.first_stops, *_STOPPING_POINTS),
        stop=executor.stop,
    )
    with _compiling:  # One step, or every thread would compile its own.
        loop.run()
    deadline = time.time() + min(seconds or math.inf, executor.seconds_left or math.inf)
    held = problem.folds[fold].held[:_MOST_WATCHED]
    watched, run = (
        problem.features.take(held),
        Run([], {"step": [], "fit": [], "diversity": [], "penalty": []}),
    )

    def member(params: Tree) -> GatedMember:
        return GatedMember(params, y.shape[2], recipe.heads)

    def score(params: Tree) -> float:
        heads = target.settled(member(params).predict(watched))
        return pooled_loss([judge(problem, heads, held)], problem.weights[held])

    # A run that overfits stops. One that was still learning fast at its end goes on, for longer.
    watch = len(held) >= _LEAST_WATCHED
    again = watch and recipe.open_ended and all(len(each.held) for each in problem.folds)
    loop.score, patience = (
        (score, _PATIENCE + len(recipe.first_stops) // 2) if watch else (None, None)
    )
    patience = None if spilled else patience  # Of so many rows, only noise would stop it early.
    for steps in (recipe.steps, _LONGER * recipe.steps)[: 1 + again]:
        left = None if seconds is None else max(deadline - time.time(), 1e-3)
        loop.training = replace(
            training, steps=steps, checkpoint=executor.folder, time_budget=left, patience=patience
        )
        progress = loop.run(keep_all=True)
        history = progress.history()
        history = replace(history, step=history.step + max(run.history["step"], default=0))
        run.members.extend(map(member, progress.kept))
        for term, values in run.history.items():
            values.extend(getattr(history, term).tolist())
        if (
            progress.step < steps
            or not history.held_out[-3:][0] - history.held_out[-1] > _STILL_LEARNING
        ):
            break
        loop.job, loop.key = replace(job, start=progress.kept[-1]), key + 1
        loop.stopping_points = _STOPPING_POINTS
    return run


@dataclass(frozen=True, eq=False)
class HeadPredictions(Predictions):
    """A network's heads as members, with weights for each row.

    Attributes:
        raw: ``[size, heads, outputs, rows]``.
        y: ``[outputs, rows]``.
        ends: ``[rows, outputs, 2]``, if some outcomes stand for intervals.
    """

    likelihood: Any
    raw: jax.Array
    y: jax.Array
    ends: jax.Array | None
    weights: jax.Array

    @cached_property
    def log_likelihoods(self) -> jax.Array:
        each = self.likelihood.log_prob(self.raw, self.y[None])
        if self.ends is not None:
            low, high = self.ends.T
            each = jnp.where(low < high, self.likelihood.log_between(self.raw, low, high), each)
        # Far from a row a head's loss grows only as a logarithm, so that no row swamps a batch.
        log_lik = each.sum(axis=1)
        return jnp.maximum(log_lik, -_WORST) - jnp.log1p(jnp.maximum(-_WORST - log_lik, 0))

    @cached_property
    def distances(self) -> Distances:
        raw = self.raw.at[1].min(_WIDEST) if self.likelihood.has_scale else self.raw
        return closed_form(self.likelihood, raw, self.y, self.weights)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Descent(Job):
    """AdamW on a weighted sum of scores. What it returns is a running mean of the parameters.

    Attributes:
        units: The target's spread, offset and floor, as ``[outputs, 1]``.
        signs: The limits on the weights of a monotone network.
    """

    start: Tree
    units: tuple[Array, ...]
    score_weights: Sequence[float]
    decay: float
    gain_decay: float
    signs: Signs | None
    scores: tuple[Score, ...] = field(metadata={"static": True})
    likelihood: Likelihood = field(metadata={"static": True})
    heads: int = field(metadata={"static": True})

    @classmethod
    def of(cls, recipe: Recipe, problem: Problem, rng: np.random.Generator) -> "Descent":
        target, style = problem.response, recipe.style
        start, signs = recipe.initial(problem, rng), None
        if problem.signs is not None:
            signs = Signs.of(problem.signs, target, recipe.heads, start)
            start = signs.started(start)
        start = jax.tree.map(lambda leaf: leaf.astype(np.float32), start)
        units = tuple(
            each[:, None]
            for each in (target.scaling.spread, target.scaling.offset, target.scaling.floor)
        )
        rates = style.decay, style.gain_decay
        return cls(
            start,
            units,
            recipe.score_weights,
            *rates,
            signs,
            recipe.scores,
            target.likelihood,
            recipe.heads,
        )

    def init(self, key: jax.Array) -> State:
        sizes = jnp.ones(len(self.scores), jnp.float32)
        return State(self.start, (self.start, scale_by_adam().init(self.start), sizes))

    def step(
        self, state: State, batch: Tree, key: jax.Array, weights: jax.Array | None, rate: jax.Array
    ) -> tuple[State, Terms]:
        params, moments, sizes = state.optimizer
        # Over its recent size, the CRPS is in the units of log loss. Over this batch's size,
        # large outcomes would count for too little.
        relative = np.array([score.in_target_units for score in self.scores])
        counts = jnp.array(self.score_weights) / jnp.where(relative, sizes, 1)

        def loss(params: Tree) -> tuple[jax.Array, jax.Array]:
            rows = self._row_terms(params, batch)
            terms = jnp.mean(rows if weights is None else rows * weights, axis=-1)
            return counts @ terms[:, 0], terms

        gradient, terms = jax.grad(loss, has_aux=True)(params)
        updates, moments = scale_by_adam(_SECOND_MOMENT).update(gradient, moments)

        def moved(path: Any, value: jax.Array, update: jax.Array) -> jax.Array:
            name = path[-1].key
            decay = {"weight": self.decay, "embedding": self.decay}.get(name, 0.0)
            pace, decay = (_GAIN_RATE, self.gain_decay) if name in _GAINS else (1.0, decay)
            return jnp.asarray(value - pace * rate * (update + decay * value), value.dtype)

        params = jax.tree.map_with_path(moved, params, updates)
        params = params if self.signs is None else self.signs.projected(params)
        share = jnp.maximum(_AVERAGING, 5 / (4 + moments.count)).astype(jnp.float32)
        mean = jax.tree.map(lambda old, new: old + share * (new - old), state.posterior, params)
        sizes += share * (jnp.maximum(terms[:, 0], 1e-6).astype(sizes.dtype) - sizes)
        value, fit = terms[0]
        return State(mean, (params, moments, sizes)), Terms(value, fit, fit - value, 0 * fit)

    def _row_terms(self, params: Tree, batch: Tree) -> jax.Array:
        """Return each score's loss and fit, as ``[scores, 2, rows]``."""
        x, y, ends = batch
        out = jnp.clip(forward(params, x), -_FAR, _FAR)
        raw = out[: -self.heads].reshape(-1, self.heads, y.shape[2], x.rows)
        raw = finished(self.likelihood, Scaling(0.0, *self.units), raw, x.log_exposure)
        shares = jnp.maximum(jax.nn.softmax(out[-self.heads :], axis=0), 1e-12)

        def terms(y: jax.Array) -> jax.Array:
            heads = HeadPredictions(self.likelihood, raw, y, ends, shares)
            return jnp.array([[score.loss(heads), score.terms(heads)[0]] for score in self.scores])

        return jnp.mean(jax.vmap(terms)(jnp.moveaxis(y, 0, -1)), axis=0)
