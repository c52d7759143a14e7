"""A learned posterior, and the mixture that it predicts with."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from pacsquared._arrays import Array, Tree, blocks, padded
from pacsquared._checks import check_count
from pacsquared._core.distributions.copula import Copula
from pacsquared._core.distributions.dependence import Following
from pacsquared._core.distributions.members import log_average, member_weights
from pacsquared._core.keeping import kept_log_prob, kept_shares, mean_to_keep
from pacsquared._engine import noise, saving
from pacsquared._engine.history import History
from pacsquared._engine.learner import State
from pacsquared._engine.model import Model
from pacsquared._engine.posteriors import Ensemble, Gaussian, Posterior
from pacsquared._engine.predictions import BatchPredictions
from pacsquared._engine.programs import bounded_jit
from pacsquared._engine.simulator import Simulator
from pacsquared._engine.supervised import NetworkModel
from pacsquared._engine.trees import as_data, count_rows, take_rows
from pacsquared.errors import InputError
from pacsquared.objectives import CRPS, Objective, Score

_BLOCK_ROWS = 256
_SIMULATED_PAIRS = 128
_KEPT_PROGRAMS = 16  # They are small, and a server may alternate between several models.


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """The result of ``fit``: a mixture over a fixed set of members.

    A Gaussian posterior's members are drawn once, so every call gives the same answer. For
    another number of them use ``dataclasses.replace(fitted, draws=1000)``.

    Args:
        model: The model.
        posterior: The family that was learned.
        state: The posterior's learned arrays.
        history: What training recorded.
        draws: How many members a Gaussian gives.
        key: The seed or key that draws them.
        first_order: After "auto" has found a gain, the first-order fit whose means are kept.
        share: The weight that this posterior's tilted members then have beside that fit.
        trained_on: After second-order learning, the number of training rows. Members then also
            stand in for noise, so the rows of a joint draw share only the error of a mean of that
            many. At 0 they share a member.
    """

    model: Model
    posterior: Posterior
    state: Tree
    history: History | None = None
    draws: int = 100
    key: Any = 0
    first_order: "Fitted | None" = field(default=None, kw_only=True)
    share: float = field(default=0.0, kw_only=True)
    trained_on: float = field(default=0.0, kw_only=True)
    _exact_noise: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        check_count("draws", self.draws)
        if not (isinstance(self.model, Model) and isinstance(self.posterior, Posterior)):
            raise InputError("Fitted takes a Model, a posterior such as Ensemble(), and its state")
        if isinstance(self.state, State):
            raise InputError("Fitted takes the posterior's own state: pass state.posterior")

    def __repr__(self) -> str:
        return f"<Fitted {self.posterior}>"

    @cached_property
    def members(self) -> Tree:
        """The members' parameters, stacked on a first axis."""
        if type(self.posterior).sample is Ensemble.sample:  # Nothing to draw, or to compile.
            return jax.device_put(self.state)
        key = noise.as_key(self.key)
        return _draw(self.posterior, self.state, key, self.draws, self._exact_noise)

    @property
    def weights(self) -> Array:
        """The members' weights: equal ones, or first and second order's if it has a ``share``."""
        if self.first_order is not None:
            return np.array([1 - self.share, self.share])
        return member_weights(None, count_rows(self.members))

    def penalty(self) -> float:
        """Measure the distance from the prior.

        Returns:
            KL(posterior, prior) in nats, or for particles their mean negative log prior. Where
            the prior is a function, the KL is estimated from 4,096 draws.
        """
        return float(_penalty(self.posterior, self.state, self.model.prior))

    def log_prob(self, data: Tree) -> Array:
        """Score rows by the mixture's log density.

        Args:
            data: Rows in the form that ``fit`` took.

        Returns:
            One value a row, in nats; higher is better.
        """
        if self.first_order is not None:
            return log_average(self.weights, self.member_log_probs(data))
        return self._by_block(_score, self._checked(data), partial(log_average, self.weights))

    def member_log_probs(self, data: Tree) -> Array:
        """Score rows under each member.

        Args:
            data: Rows in the form that ``fit`` took.

        Returns:
            The ``[members, rows]`` matrix that the objectives take. A fit with a ``share`` has two
            members here: its first-order and its second-order mixture.
        """
        log_lik = self._by_block(_score, data := self._checked(data))
        if self.first_order is None:
            return log_lik
        first, target = self.first_order.log_prob(data), self.first_order._means_to_keep(data)
        return np.array(
            [first, kept_log_prob(first, log_lik, self._by_block(_means, data), target)]
        )

    def crps(self, data: Tree) -> Array:
        """Score rows by the mixture's CRPS: what the objective ``CRPS()`` minimises.

        For a ``Simulator`` it is the energy score, estimated from at least 256 runs that are the
        same at every call. For classes it is half the Brier score.

        Args:
            data: The pair ``(x, y)``.

        Returns:
            One value a row, summed over a network's outputs; lower is better.
        """
        return self.score(data, CRPS())

    def score(self, data: Tree, score: Score) -> Array:
        """Give each row its loss under any score of the members.

        Args:
            data: Rows in the form that ``fit`` took.
            score: Such as ``Mixture()``, for the log loss.

        Returns:
            One value a row; lower is better.
        """
        if self.first_order is not None:
            if isinstance(score, Objective):
                return score(self.member_log_probs(data), self.weights)
            predicted = self.predict(data[0])
            if score != CRPS() or not hasattr(predicted, "crps"):
                raise InputError(
                    f"a fit that keeps its mean has no {score}; score what it predicts"
                )
            return np.asarray(predicted.crps(data[1]).reshape(len(predicted), -1).sum(axis=1))
        keys = (noise.fold(noise.as_key(self.key), 3 + block) for block in itertools.count())
        return self._by_block(lambda *given: _loss(*given, next(keys), score), self._checked(data))

    def predict(self, x: Any) -> Any:
        """Predict a ``NetworkModel``'s targets.

        Args:
            x: Features, with rows on the first axis.

        Returns:
            A ``Distribution``, or for classes a ``ClassDistribution``.
        """
        if not isinstance(self.model, NetworkModel):
            raise InputError(
                "only a NetworkModel knows its likelihood's family; use log_prob, or a "
                "Simulator's sample, or map your own function over members"
            )
        raw, likelihood, first = self._raw(x), self.model.likelihood, self.first_order
        outputs = 0 if self.model.outputs == 1 else slice(None)
        if first is None:
            alone = likelihood.predictive(raw[..., outputs])
            return alone.replace(dependence=Copula(self.trained_on)) if self.trained_on else alone
        plain, rows = first._raw(x), (as_data(x),)
        means = first._means_to_keep(rows), self._by_block(_means, rows)
        shares = kept_shares(*means, plain.shape[1], self.share)
        both = likelihood.predictive(np.concatenate([plain, raw], axis=1)[..., outputs], shares)
        return both.replace(dependence=Following(likelihood.predictive(plain[..., outputs])))

    predict_distribution = predict

    def sample(self, x: Any, draws: int = 1, seed: int = 0) -> Array:
        """Draw outcomes of a ``Simulator`` or a ``NetworkModel``. A network's rows move together.

        Args:
            x: Features, with rows on the first axis.
            draws: How many outcomes for each row.
            seed: Fixes them.

        Returns:
            An array ``[draws, rows, ...]``.
        """
        check_count("draws", draws)
        check_count("seed", seed, least=0, most=2**32 - 1)
        if not isinstance(self.model, Simulator):
            return np.asarray(self.predict(x).sample(draws, seed))
        keys = (noise.fold(noise.as_key(seed), block) for block in itertools.count())
        drawn = self._by_block(lambda *given: _simulated(*given, next(keys), draws), as_data(x))
        return np.moveaxis(drawn, -1, 1)

    def save(self, path: str | Path) -> None:
        """Write the fit to one file, atomically and without pickle.

        The file holds the posterior, its state and the history, but not the model's code.

        Args:
            path: The file to write.
        """
        saving.write(path, {part.name: getattr(self, part.name) for part in fields(self)})

    @classmethod
    def load(cls, path: str | Path, model: Model, *, posterior: Posterior | None = None) -> Self:
        """Read a file that ``save`` wrote. Nothing in it is run.

        Args:
            path: The file.
            model: The model that was fitted. One whose parameters have other names, shapes or
                types is refused, as is another built-in network or likelihood.
            posterior: Needed only if the posterior's class is your own.

        Returns:
            The fit, with the same members as before.
        """
        parts, first = saving.read(path, model, posterior)
        return cls(**parts, first_order=first and cls(**first))

    def _means_to_keep(self, data: Tree) -> Array:
        return self._by_block(_means, data, mean_to_keep)

    def _raw(self, x: Any) -> Array:
        return self._by_block(_raw_outputs, as_data(x)).swapaxes(2, 3)

    def _checked(self, data: Tree) -> Tree:
        data = as_data(data)
        self.model.check(data)
        return data

    def _by_block(
        self,
        function: Callable[..., jax.Array],
        data: Tree,
        reduce: Callable[[Array], Array] = lambda values: values,
    ) -> Array:
        if not count_rows(data):
            raise InputError("there are no rows to predict")
        data, parts = jax.tree.map(np.asarray, data), []
        for rows in blocks(count_rows(data), _BLOCK_ROWS):
            values = function(self.model, self.members, take_rows(data, padded(rows, _BLOCK_ROWS)))
            parts.append(reduce(np.asarray(values, float)[..., : rows.stop - rows.start]))
        return np.concatenate(parts, axis=-1)


def _precise(*static_argnums: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile with full float32 products, which accelerators otherwise round to fewer bits."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def precise(*args: Any) -> Any:
            with jax.default_matmul_precision("highest"):
                return function(*args)

        return bounded_jit(_KEPT_PROGRAMS, static_argnums)(precise)

    return decorate


@_precise(0, 3, 4)
def _draw(posterior: Posterior, state: Tree, key: jax.Array, draws: int, exact: bool) -> Tree:
    if exact and isinstance(posterior, Gaussian):
        return posterior._sample(state, noise.fold(key, 2), draws, noise.exact_normal)
    return posterior.sample(state, noise.fold(key, 2), draws)


@_precise(0)
def _penalty(posterior: Posterior, state: Tree, prior: Any) -> jax.Array:
    return posterior.penalty(state, prior)


@_precise()
def _score(model: Model, members: Tree, block: Tree) -> jax.Array:
    return model.member_log_likelihoods(members, block)


@_precise()
def _means(model: Model, members: Tree, block: Tree) -> jax.Array:
    return model.member_means(members, block)


@_precise()
def _raw_outputs(model: NetworkModel, members: Tree, block: Tree) -> jax.Array:
    return model.raw(members, block)


@_precise(4)
def _loss(model: Model, members: Tree, block: Tree, key: jax.Array, score: Score) -> jax.Array:
    def loss(index: jax.Array) -> Any:
        fixed = Ensemble(count_rows(members))
        return score.loss(BatchPredictions(model, fixed, members, block, noise.fold(key, index)))

    repeats = -(-_SIMULATED_PAIRS // count_rows(members)) if isinstance(model, Simulator) else 1
    return jnp.mean(jax.lax.map(loss, jnp.arange(repeats)), axis=0)


@_precise(4)
def _simulated(model: Simulator, members: Tree, x: Tree, key: jax.Array, draws: int) -> jax.Array:
    """Return ``[draws, ..., rows]``."""

    def draw(key: jax.Array) -> jax.Array:
        pick, run = jax.random.split(key)
        runs = model.runs(members, x, run)
        rows = runs.shape[1]
        return runs[jax.random.randint(pick, (rows,), 0, len(runs)), jnp.arange(rows)]

    return jnp.moveaxis(jax.lax.map(draw, jax.random.split(noise.as_key(key), draws)), 1, -1)
