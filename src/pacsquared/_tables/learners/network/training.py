"""Training a gated network on the engine's loop, under second-order CRPS and log loss."""

import math
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pacsquared._arrays import Array, Tree
from pacsquared._core.likelihoods.normal import Normal
from pacsquared._engine.adam import scale_by_adam
from pacsquared._engine.batches import ArraySource, resident
from pacsquared._engine.compiled import Job
from pacsquared._engine.learner import State, Terms
from pacsquared._engine.loop import Loop
from pacsquared._engine.model import Prior
from pacsquared._engine.training import Training
from pacsquared._tables.learners.learner import Problem
from pacsquared._tables.learners.member import Member
from pacsquared._tables.learners.network.forward import GatedMember, forward
from pacsquared._tables.learners.network.model import ScaledModel, TableNetwork
from pacsquared._tables.learners.network.stopping import Run, history_terms, judge, pooled_loss

_LONGER, _STILL_LEARNING = 3, 0.06
_STOPPING_POINTS = (1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)
_PATIENCE, _LEAST_WATCHED, _MOST_WATCHED = 2, 40, 2000
_SECOND_MOMENT = 0.97
_GAINS, _GAIN_RATE = ("gain", "amplitude"), 4.0
_AVERAGING = 0.02
_FAR, _WORST = 60.0, 200.0  # Limits on a raw parameter, and on the loss of one head.
_compiling = threading.Lock()


def train(
    settings: Any,
    variant: Any,
    problem: Problem,
    y: Array,
    fold: int,
    start: Tree,
    rng: np.random.Generator,
    seconds: float | None,
) -> Run:
    """Train on targets ``[rows, draws, outputs]``: each row may bring several draws of its own."""
    executor, response = problem.executor, problem.response
    place, key = executor.placement.place, rng.integers(2**32, size=2, dtype=np.uint32)
    start = jax.tree.map(lambda leaf: leaf.astype(np.float32), start)
    data, weights = (problem.features, y, problem.ends), problem.folds[fold].weights
    source = ArraySource(
        data, weights, settings.batch_size, key.tolist(), place, resident(data, place)
    )
    network = TableNetwork(0, 0, 0, 0, ())  # The parameters carry the shapes.
    model = ScaledModel(network, response.likelihood, response.scaling, Prior(), y.shape[2])
    heads = _Heads(settings.heads, response.likelihood == Normal() and not problem.censored)
    job = _Job(model, 0, 1.0, None, None, heads, (), executor.placement.mesh, variant, start)  # type: ignore[arg-type]
    training = Training(
        steps=1, batch_size=settings.batch_size, learning_rate=settings.learning_rate
    )
    with _compiling:  # Or every thread would compile the same step.
        Loop(job, source, training, executor.placement, key, [1.0]).run()
    deadline = time.time() + min(seconds or math.inf, executor.seconds_left or math.inf)
    held = problem.folds[fold].held[:_MOST_WATCHED]
    watched, run = problem.features.take(held), Run([], defaultdict(list), False)

    def member(params: Tree) -> Member:
        return GatedMember(params, y.shape[2], settings.heads)

    def score(params: Tree) -> float:
        heads = response.settled(member(params).predict(watched))
        return pooled_loss([judge(problem, heads, held)], problem.weights[held])

    # A run that overfits stops. One that was still learning fast at its end goes on, for longer.
    watch = len(held) >= _LEAST_WATCHED
    again = watch and settings.open_ended and all(len(each.held) for each in problem.folds)
    for steps in (settings.steps, _LONGER * settings.steps)[: 1 + again]:
        left = None if seconds is None else max(deadline - time.time(), 1e-3)
        limits: dict[str, Any] = {"time_budget": left, "patience": _PATIENCE if watch else None}
        training = replace(training, steps=steps, checkpoint=executor.folder, **limits)
        loop = Loop(
            job,
            source,
            training,
            executor.placement,
            key,
            _STOPPING_POINTS,
            score if watch else None,
            stop=executor.stop,
        )
        progress = loop.run(keep_all=True)
        history = progress.history()
        run.members.extend([member(params)] for params in progress.kept)
        for term, values in history_terms(history).items():
            done = run.history[term][-1] if term == "step" and run.history[term] else 0
            run.history[term] += [done + value for value in values]
        gain = history.held_out[-3:][0] - history.held_out[-1]
        if progress.step < steps or not gain > _STILL_LEARNING or executor.stop.is_set():
            break
        job, key = replace(job, start=progress.kept[-1]), key + 1
    return Run(run.members, dict(run.history), executor.stop.is_set())


@dataclass(frozen=True)
class _Heads:
    """Stands where the loop expects a posterior. Its state is a running mean of the parameters."""

    count: int
    normal: bool

    def step_penalty(self, state: Tree, prior: Prior, key: jax.Array) -> jax.Array:
        return 0 * jnp.sum(state["layers"][-1]["bias"])  # Not finite once training has diverged.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Job(Job):
    variant: Any
    start: Tree

    def learner(self, learning_rate: jax.Array | float) -> Any:
        return _Step(self, learning_rate)


@dataclass(frozen=True)
class _Step:
    job: Any
    learning_rate: Any

    def init(self, key: jax.Array) -> State:
        params = self.job.start
        return State(params, (params, scale_by_adam().init(params), jnp.ones((), jnp.float32)))

    def step(self, state: State, batch: Tree, key: jax.Array, weights: Any) -> tuple[State, Terms]:
        variant, (params, moments, usual) = self.job.variant, state.optimizer

        def loss(params: Tree) -> tuple[jax.Array, jax.Array]:
            rows = self._row_terms(params, batch)
            terms = jnp.mean(rows if weights is None else rows * weights, axis=-1)
            log_loss, crps = terms[:, 0] - variant.strength * terms[:, 1]
            # Over its recent size, the CRPS is in the units of log loss. Over this batch's size,
            # large outcomes would count for too little.
            return variant.log_loss * log_loss + variant.crps * crps / usual, terms

        gradient, terms = jax.grad(loss, has_aux=True)(params)
        updates, moments = scale_by_adam(_SECOND_MOMENT).update(gradient, moments)

        def moved(path: Any, value: jax.Array, update: jax.Array) -> jax.Array:
            name = path[-1].key
            decay = {"weight": variant.decay, "embedding": variant.decay}.get(name, 0.0)
            rate, decay = (_GAIN_RATE, variant.gain_decay) if name in _GAINS else (1.0, decay)
            return jnp.asarray(
                value - rate * self.learning_rate * (update + decay * value), value.dtype
            )

        params = jax.tree.map_with_path(moved, params, updates)
        share = jnp.maximum(_AVERAGING, 5 / (4 + moments.count)).astype(jnp.float32)
        mean = jax.tree.map(lambda old, new: old + share * (new - old), state.posterior, params)
        usual += share * (jnp.maximum(terms[1, 0] - terms[1, 1], 1e-6).astype(usual.dtype) - usual)
        fit, diversity = terms[0]
        return State(mean, (params, moments, usual)), Terms(
            fit - diversity, fit, diversity, 0 * fit
        )

    def _row_terms(self, params: Tree, batch: Tree) -> jax.Array:
        """Return ``[score, term, rows]``: of log loss and CRPS, the heads' mean and diversity."""
        (x, y, ends), model, heads = batch, self.job.model, self.job.posterior.count
        out = forward(params, x)
        log_shares = jax.nn.log_softmax(out[-heads:], axis=0)
        shares = jnp.exp(log_shares)
        raw = model.finished(
            jnp.clip(out[:-heads], -_FAR, _FAR).reshape(-1, heads, model.outputs, x.rows), x
        )
        y = jnp.moveaxis(y, 0, -1)  # [draws, outputs, rows]
        log_lik = model.observed(raw[:, :, None], y[None], ends).sum(axis=2)
        own = -jnp.sum(shares * jnp.maximum(log_lik, -_WORST).mean(axis=1), axis=0)
        mixed = -jax.nn.logsumexp(log_lik + log_shares[:, None], axis=0).mean(axis=0)
        if not self.job.posterior.normal:
            return jnp.stack([jnp.stack([own, own - mixed]), jnp.zeros((2, x.rows))])
        loc, variance = raw[0], jnp.exp(2 * jnp.minimum(raw[1], 5))
        error = _mean_absolute(loc[:, None] - y, variance[:, None]).mean(axis=(1, 2))
        apart = _mean_absolute(loc[:, None] - loc, variance[:, None] + variance).mean(axis=2)
        within = jnp.sum(shares * jnp.sqrt(variance / math.pi).mean(axis=1), axis=0)
        between = jnp.sum(shares[:, None] * shares * apart, axis=(0, 1)) / 2
        crps = jnp.stack([jnp.sum(shares * error, axis=0) - within, between - within])
        return jnp.stack([jnp.stack([own, own - mixed]), crps])


def _mean_absolute(loc: jax.Array, variance: jax.Array) -> jax.Array:
    scale = jnp.sqrt(2 * variance + 1e-12)
    z = loc / scale
    return loc * jax.lax.erf(z) + scale / math.sqrt(math.pi) * jnp.exp(-z * z)
