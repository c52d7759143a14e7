"""The one path by which ``fit``, ``compare`` and ``diagnose`` train.

The model always runs on all of its arguments, and a fold gives its held-out rows weight 0. So no
argument has to be cut into rows, groups keep their numbers, and every fit shares one compilation.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpyro.infer import SVI

from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared._core.distributions.members import log_average, member_weights
from pacsquared._core.keeping import AUTO, Auto, kept_log_prob, mean_to_keep
from pacsquared._engine.keeping import kept_loss
from pacsquared.errors import DivergenceError, InputError
from pacsquared.numpyro._compiling import jit, one_blas_thread
from pacsquared.numpyro._fitting.families import AffineGuide, choose_family
from pacsquared.numpyro._fitting.start import BATCH, Gaussian, find_start, plain_start, refine_start
from pacsquared.numpyro._guide import count_members, draw_members, refuse_point, run_guide
from pacsquared.numpyro._loss import is_first_order
from pacsquared.numpyro._model import sites
from pacsquared.numpyro._model.latents import unpacked
from pacsquared.numpyro._model.laws import UnknownMeanError, lacks_mean
from pacsquared.numpyro._model.program import Values
from pacsquared.numpyro._model.rows import refuse_guided
from pacsquared.numpyro._model.scorer import Draws, Scorer
from pacsquared.objectives import FirstOrder, Mixture, Objective

_ROUND = 300
_LEAST_ROUNDS = 4
_RATE = 0.05
_LARGEST_GRADIENT = 1e15  # Adam squares it, in single precision.
_SETTLED_NATS = 0.005
_SETTLED_SHARE = 0.03
_STALLED_NATS = 0.1
_LEAST_NETWORK = 20


@dataclass(frozen=True)
class State:
    """A fit after so many steps.

    Attributes:
        log_prob: Each row's score under the members' mixture.
        loss: The mean over the last steps.
    """

    steps: int
    params: Values
    members: Values
    log_prob: Array
    loss: float

    @property
    def draws(self) -> Draws:
        return Draws(self.params, self.members)


@dataclass(frozen=True)
class Run:
    """One objective's training on some rows.

    Attributes:
        weights: Each row's weight in it.
        start: Roughly the posterior, from which it set out.
        states: At its beginning and after each round.
        problem: Why it has not converged, if it has not.
    """

    weights: Array
    start: Gaussian
    states: list[State]
    problem: str | None

    @property
    def last(self) -> State:
        return self.states[-1]

    @property
    def score(self) -> float:
        return _mean(self.last.log_prob, self.weights)


class _Kept(NamedTuple):
    """Of the first-order fit whose mean is kept: each row's score, and its means."""

    log_prob: Array
    means: Array


class Trainer:
    """Fits first order from a good start, and other objectives from there.

    Training goes in rounds, over each of which the learning rate falls to 0. It has converged when
    a round no longer moves the mixture's log score on the training rows. The loss cannot tell,
    since the second-order update is not its gradient.

    Once it is built, several threads may train with it at once.
    """

    def __init__(
        self,
        scorer: Scorer,
        objectives: Sequence[Objective | Auto],
        guide: Callable[..., Any] | None,
        particles: int,
        steps: int,
        optimiser: Any,
        draws: int,
        key: jax.Array,
    ) -> None:
        check_count("num_particles", particles)
        check_count("steps", steps)
        check_count("draws", draws)
        if not scorer.shared:
            raise InputError(
                "the model has no latent that its rows share; give a parameter a prior"
            )
        self.scorer = scorer
        self.objectives: list[Objective | Auto] = [FirstOrder()]
        self.objectives += [each for each in objectives if each != FirstOrder()]
        self.key, self._seed = key, np.asarray(jax.random.key_data(key))
        self.family = choose_family(scorer, guide, key)
        self.guide, self._own_guide = self.family.guide, guide is not None
        self._particles = count_members(self.guide, particles)
        self.size = count_members(self.guide, draws)
        self._no_means, self._tilts = np.zeros(0), False
        self.second_order = list(map(self._is_second_order, self.objectives))
        self._length = min(_ROUND, math.ceil(steps / _LEAST_ROUNDS))
        self._steps, self._restarts = steps, optimiser is None
        if optimiser is None:
            # A short memory lets Adam forget the huge gradient of a stray draw.
            adam = optax.adam(optax.cosine_decay_schedule(_RATE, self._length), b2=0.95)
            optimiser = optax.chain(optax.clip(_LARGEST_GRADIENT), adam)
        self._optimiser = SVI(scorer.program.model, self.guide, optimiser, None).optim
        self._gaussian = AffineGuide(scorer)
        self._energies = jit(self._slopes)
        self._begin = jit(lambda anchor: self._optimiser.init(self.family.origin(anchor)))
        self._advance = jit(self._round)
        self._members = jit(self._draw_members, static_argnums=(0, 1))
        posterior, prior = (partial(self._energy_at, k * scorer.weights) for k in (1, 0))
        rng = np.random.default_rng(self._seed)
        with one_blas_thread():
            try:
                self._start = find_start(posterior, prior, self._gaussian.size, rng)
            except InputError:
                scorer.refuse_edges(np.full(1, np.nan))
                raise
        self._whole: Run | None = None
        self._refines = True
        if isinstance(self.guide, AffineGuide) and self.guide.size >= _LEAST_NETWORK:
            self._whole = self.first_order(scorer.weights)
            with suppress(DivergenceError):
                self._challenge(self._whole, plain_start(self.guide.size, rng))

    def _is_second_order(self, objective: Objective | Auto) -> bool:
        if objective != AUTO:
            return not is_first_order(objective, self._particles)
        scorer, names = self.scorer, self.scorer.outline.numbers
        try:
            shape = scorer.program.inspect(lambda trace: scorer.layout.rows(trace).means().shape)
        except UnknownMeanError as error:
            warnings.warn(
                f"the likelihood of {error.args[0]!r} gives no mean that could be kept, so the fit "
                "stays at first order; give it a mean or an icdf, or pass objective=Mixture()",
                RuntimeWarning,
                stacklevel=4,
            )
            return False
        self._no_means = np.full(shape, np.nan)
        self._tilts = not scorer.program.inspect(lambda t: all(lacks_mean(t[n]) for n in names))
        return not is_first_order(Mixture(), self._particles)

    def _challenge(self, whole: Run, law: Gaussian) -> None:
        """Take this start instead, if it leads to a clearly better fit.

        Newton's steps widen a neural network's weights before they have learned anything, and
        there it stays. From a plain start it learns.
        """
        if (
            self._set_out(law, whole.weights, min(self._steps, 2 * self._length)).score
            > whole.score
        ):
            run = self._set_out(law, whole.weights, self._steps)
            if run.score > whole.score + _STALLED_NATS and run.last.loss < whole.last.loss:
                self._start, self._whole, self._refines = law, run, False

    def first_order(self, weights: Array) -> Run:
        """Fit the ELBO to the rows of these weights."""
        law, every_row = self._start, np.array_equal(weights, self.scorer.weights)
        if every_row and self._whole is not None:
            return self._whole
        if self._refines and not every_row:  # Descend to the fold's optimum, and forget other rows.
            rng = np.random.default_rng(self._seed)
            law = refine_start(partial(self._energy_at, weights), law, rng)
        run = self._set_out(law, weights, self._steps)
        if run.problem is not None or not self._own_guide:
            return run
        # A guide that crawls through raw units looks settled, so hold it against the start.
        params = run.states[0].params | self._gaussian.params(law.centre, law.root)
        members = self._members(self._gaussian, max(self.size, 64), params)
        behind = _mean(self.log_prob(params, members), weights) - run.score
        if not behind > _STALLED_NATS:
            return run
        problem = (
            f"it stalled {behind:.2f} nats a row short of a plain Gaussian; leave out guide, or "
            "pass its class so that it can be placed and scaled"
        )
        return replace(run, problem=problem)

    def onward(self, first: Run, objective: Objective | Auto, brief: bool = False) -> Run:
        """Go on from a first-order fit to an objective: for "auto", the mixture of a kept mean.

        A ``brief`` run takes only the two rounds in which nearly all of the gain comes.
        """
        choice = self.objectives.index(objective)
        if not self.second_order[choice]:
            return first
        begun, kept = replace(first.last, steps=0), None
        if objective == AUTO and self._tilts:
            kept = _Kept(begun.log_prob, mean_to_keep(self.scorer.means(*begun.draws, self.key)))
        run = self._train(
            choice,
            begun,
            first.weights,
            first.start,
            min(self._steps, 2 * self._length) if brief and self._restarts else self._steps,
            kept,
        )
        return replace(run, problem=first.problem or run.problem)

    def posterior(self, first: Run) -> Gaussian:
        """A first-order run's posterior as a Gaussian: its own, or else that of its start."""
        if self._own_guide:
            return first.start
        return Gaussian(
            *(np.asarray(x, float) for x in self._gaussian.frame(jax.device_get(first.last.params)))
        )

    def log_prob(self, params: Values, members: Values, kept: _Kept | None = None) -> Array:
        log_lik = self.scorer.log_liks(params, members, self.key)
        if kept is not None:
            means = self.scorer.means(params, members, self.key)
            return kept_log_prob(kept.log_prob, log_lik, means, kept.means)
        return log_average(member_weights(None, len(log_lik)), log_lik)

    def energy(self, point: jax.Array, params: Values | None, weights: jax.Array) -> jax.Array:
        """The negative log density of the posterior, at a vector of free coordinates."""
        density = self.scorer.density(params, {}, self.key, unpacked(self.scorer.shared, point))
        return -density.log_prior - jnp.sum(weights * jnp.where(weights > 0, density.log_lik, 0.0))

    def _set_out(self, law: Gaussian, weights: Array, steps: int) -> Run:
        params = jax.tree.map(_as_array, self.family.start(law))
        return self._train(0, self._state(0, params, math.nan), weights, law, steps)

    def _energy_at(self, weights: Array, points: Array) -> Any:
        return jax.device_get(self._energies(points, weights))

    def _slopes(self, points: jax.Array, weights: jax.Array) -> Any:
        at = jax.value_and_grad(lambda point: self.energy(point, None, weights))
        return jax.lax.map(at, points, batch_size=BATCH)

    def _train(
        self,
        choice: int,
        begun: State,
        weights: Array,
        law: Gaussian,
        steps: int,
        kept: _Kept | None = None,
    ) -> Run:
        states, scores = [begun], [_mean(begun.log_prob, weights)]
        anchor, inner = begun.params, self._begin(begun.params)
        settled, change = False, math.nan
        # A user's optimiser may follow a schedule, so it keeps its state and takes every step.
        while (done := states[-1].steps) < steps and not (settled and self._restarts):
            if self._restarts:
                anchor, inner = states[-1].params, self._begin(states[-1].params)
            count = min(self._length, steps - done)
            anchor, inner, params, skipped, loss = self._advance(
                anchor, inner, done, count, choice, weights, kept.means if kept else self._no_means
            )
            finite = all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(params))
            if finite and int(skipped) <= count / 2:
                states.append(self._state(done + count, params, float(loss), kept))
                scores.append(_mean(states[-1].log_prob, weights))
            if states[-1].steps == done or not math.isfinite(scores[-1]):
                name = "second-order" if choice else "first-order"
                raise DivergenceError(
                    f"the {name!r} fit diverged; fill missing values, lower the objective's "
                    "strength, or pass a slower optimiser"
                )
            change = abs(scores[-1] - scores[-2])
            gained = abs(scores[-1] - scores[0]) if choice else 0.0
            # The posterior is nearly a resting point of second order, so give that time to leave.
            waited = len(states) > 2 or not choice
            settled = waited and change < max(_SETTLED_NATS, _SETTLED_SHARE * gained)
        problem = (
            f"its last round still moved the log score by {change:.2g} nats a row; raise steps"
        )
        return Run(weights, law, states, None if settled else problem)

    def _state(self, steps: int, params: Values, loss: float, kept: _Kept | None = None) -> State:
        members = self._members(self.guide, self.size, params)
        return State(steps, params, members, self.log_prob(params, members, kept), loss)

    def _draw_members(self, guide: Callable[..., Any], size: int, params: Values) -> Values:
        program = self.scorer.program
        key = jax.random.split(self.key)[0]
        if isinstance(guide, AffineGuide) and guide.standard is None:
            return guide.paired_members(params, key, size)
        latents = draw_members(guide, params, key, size, program.args, program.kwargs)
        refuse_guided([name for name in self.scorer.local if name in latents])
        for name in self.scorer.shared.keys() - latents.keys():
            raise sites.unguided(name)
        return {name: latents[name] for name in self.scorer.shared}

    def _round(
        self, anchor: Values, inner: Any, done: Any, count: Any, *task: Any
    ) -> tuple[Values, Any, Values, jax.Array, jax.Array]:
        def step(index: jax.Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
            state, inner, skipped, recent = carry

            def loss(coordinates: Values) -> tuple[jax.Array, Values]:
                params = self.family.moved(anchor | state, coordinates)
                return self._loss(params, jax.random.fold_in(self.key, index), *task)

            coordinates = self._optimiser.get_params(inner)
            (value, new_state), gradient = jax.value_and_grad(loss, has_aux=True)(coordinates)
            # One draw in a far tail may overflow. Its step is left out.
            finite = jnp.stack([jnp.isfinite(g).all() for g in jax.tree.leaves(gradient)]).all()
            gradient = jax.tree.map(lambda g: jnp.where(finite, g, 0.0), gradient)
            inner = self._optimiser.update(gradient, inner, value=value)
            recent = jnp.where(finite & jnp.isfinite(value), 0.95 * recent + 0.05 * value, recent)
            return state | new_state, inner, skipped + ~finite, recent

        state = {name: anchor[name] for name in self.family.mutable}
        carry = state, inner, 0, 0.0
        state, inner, skipped, recent = jax.lax.fori_loop(done, done + count, step, carry)
        anchor = anchor | state
        params = self.family.moved(anchor, self._optimiser.get_params(inner))
        return anchor, inner, params, skipped, recent

    def _loss(
        self,
        params: Values,
        key: jax.Array,
        choice: jax.Array,
        weights: jax.Array,
        target: jax.Array,
    ) -> tuple[jax.Array, Values]:
        """``PACLoss``, on rows whose own latents are integrated out; and the mutable state."""
        program = self.scorer.program

        def run(index: jax.Array, keys: jax.Array) -> tuple[Any, ...]:
            turn = index, self._particles
            guide = run_guide(self.guide, params, keys[0], turn, program.args, program.kwargs)
            if any(self.second_order):
                refuse_point(guide)
            state = sites.mutable(guide)
            member = {name: guide[name]["value"] for name in self.scorer.shared}
            density = self.scorer.density(params | state, member, keys[1])
            penalty = sites.log_density(guide) - density.log_prior
            return density.log_lik, penalty, state | density.state, (state, member)

        keys = jax.random.split(key, (self._particles, 2))
        log_lik, penalty, state, members = jax.vmap(run)(jnp.arange(self._particles), keys)

        def kept(log_lik: jax.Array) -> Any:
            def means(member: tuple[Values, Values], key: jax.Array) -> jax.Array:
                return self.scorer.row_means(params | member[0], member[1], key)

            aims = jnp.where(weights > 0, target, jnp.nan)
            return kept_loss(log_lik, jax.vmap(means)(members, keys[:, 1]), aims)

        losses = [
            ((kept if self._tilts else Mixture()) if each == AUTO else each)
            if second
            else FirstOrder()
            for each, second in zip(self.objectives, self.second_order, strict=True)
        ]
        rows = jax.lax.switch(choice, cast(Any, losses), jnp.where(weights > 0, log_lik, 0.0))
        return jnp.sum(weights * rows) + penalty.mean(), sites.merged(state)


def _mean(values: Array, weights: Array) -> float:
    return float(np.average(values[weights > 0], weights=weights[weights > 0]))


def _as_array(leaf: Any) -> jax.Array:
    """Without a weak type, which would compile the first round apart from the others."""
    return jnp.asarray(np.asarray(leaf))
