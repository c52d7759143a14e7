"""The diagnosis of a NumPyro model.

The model always runs on all of its arguments, and a fold gives its held-out rows weight 0. So no
argument has to be cut into rows, groups keep their numbers, and every fit shares one compilation.
"""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import optax
from numpy.typing import ArrayLike
from numpyro import handlers
from numpyro.infer import SVI
from numpyro.infer.autoguide import AutoGuide, AutoNormal

from pacsquared._analysis.diagnosis.crossfit import LEVEL, OBJECTIVES, STOPPING_POINTS, Trial
from pacsquared._analysis.diagnosis.folds import Fold, split_rows
from pacsquared._analysis.diagnosis.leads import Feature, array_features
from pacsquared._analysis.diagnosis.procedure import Subject, examine
from pacsquared._analysis.diagnosis.result import Diagnosis
from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared._predictive.members import log_average, member_weights
from pacsquared.errors import DivergenceError, InputError
from pacsquared.numpyro import _sites as sites
from pacsquared.numpyro._comparison import Arguments, _split
from pacsquared.numpyro._guide import count_members
from pacsquared.numpyro._loss import PACLoss
from pacsquared.numpyro._new_data import EveryRow, Restore
from pacsquared.numpyro._predictor import Predictor, _draw, _require_observed
from pacsquared.numpyro._rows import Rows, RowSites, unweighted
from pacsquared.objectives import Objective

_DRAWS = 256
_INTERVAL_DRAWS = 512


def diagnose(
    model: Callable[..., Any],
    arguments: Arguments,
    *,
    guide: Callable[..., Any] | None = None,
    num_particles: int = 16,
    steps: int = 2000,
    optimiser: Any = None,
    groups: ArrayLike | None = None,
    features: Any = None,
    least_gain: float | None = None,
    seed: int = 0,
    row_plate: str | None = None,
    data_sites: Collection[str] | None = None,
) -> Diagnosis:
    """Ask whether a model is wrong, and what that costs, as ``pacsquared.diagnose`` does.

    Args:
        model: The NumPyro model. Subsampling is turned off.
        arguments: Its arguments, with all the rows: a tuple, or a mapping of named ones.
        guide: By default ``AutoNormal(model)``. Only an ``AutoEnsemble`` can find several modes.
        groups: Rows that share a value are held out together.
        features: A frame or a dict of arrays in which to look for the rows that gain.
        least_gain: The nats a row below which no alarm is raised.
        num_particles, steps, optimiser, row_plate, data_sites: As for ``compare``.
    """
    check_count("steps", steps, least=16)
    check_count("the seed", seed, least=0, most=2**32 - 1)
    if isinstance(guide, type) and issubclass(guide, AutoGuide):
        raise InputError(f"pass a guide, as in {guide.__name__}(model), not its class")
    if optimiser is None:
        optimiser = optax.adam(optax.cosine_decay_schedule(0.05, steps), b2=0.95)
    guide = AutoNormal(model) if guide is None else guide
    layout = RowSites(row_plate, data_sites)
    trainer = _Trainer(
        model, guide, *_split(arguments), layout, num_particles, optimiser, steps, seed
    )
    split = split_rows(trainer.weights, None if groups is None else np.asarray(groups), seed)
    columns: list[Feature] = array_features(features, len(trainer.weights))
    return examine(Subject(trainer, features=columns), split, least_gain)


@dataclass(frozen=True, eq=False)
class _OnFold(Objective):
    """One of the diagnosis's objectives, on the rows that train. Both fields may be traced."""

    choice: Any
    trains: Any

    def __call__(self, log_lik: Any, weights: Any = None) -> Any:
        return jax.lax.switch(self.choice, OBJECTIVES, jnp.where(self.trains, log_lik, 0.0))

    def _loss(self, members: Any) -> Any:
        return self(members.log_lik)

    def _diversity(self, members: Any) -> Any:
        return -members.mean(members.log_lik) * self.trains - self._loss(members)


class _Trainer:
    """Fits a fold. A member is a draw of the latents, with the model's own parameters."""

    def __init__(
        self,
        model: Callable[..., Any],
        guide: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
        layout: RowSites,
        particles: int,
        optimiser: Any,
        steps: int,
        seed: int,
    ) -> None:
        self.model, self.guide, self.args, self.kwargs = model, guide, args, kwargs
        self.layout, self.key = layout, jax.random.key(seed)
        self.stops = [math.ceil(share * steps) for share in STOPPING_POINTS]
        self.size = count_members(guide, _DRAWS)
        if count_members(guide, particles) == 1:
            raise InputError("with one particle both objectives are the same; use at least 2")

        def loss(objective: Objective) -> PACLoss:
            return PACLoss(objective, particles, **vars(layout))

        with EveryRow(()):
            self.svi = SVI(model, guide, optimiser, loss(_OnFold(0, True)))
            self.start = self.svi.init(self.key, *args, **kwargs)

        def advance(state: Any, count: int, choice: int, trains: jax.Array) -> Any:
            self.svi.loss = loss(_OnFold(choice, trains))

            def step(_: jax.Array, state: Any) -> Any:
                with EveryRow(()):
                    return self.svi.update(state, *args, **kwargs)[0]

            return jax.lax.fori_loop(0, count, step, state)

        self._advance = jax.jit(advance)
        self._members = jax.jit(self._draw_members)
        self._scores = jax.jit(self._score_members)
        self._inside = jax.jit(self._count_inside)
        params = self._params(self.start)
        members = self._members(params)
        self.weights = np.asarray(self._scores(params, members)[1], float)
        self.intervals = jax.eval_shape(self._inside, params, members) is not None

    def __call__(self, fold: Fold, objective: Objective) -> Trial:
        state, params = self.start, []
        for count in np.diff([0, *self.stops]).tolist():
            state = self._advance(state, count, OBJECTIVES.index(objective), fold.weights > 0)
            params.append(self._params(state))
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(params)):
            raise DivergenceError(
                "a fit diverged; fill missing values, standardise the covariates, or pass an "
                "optimiser with a lower learning rate"
            )
        members = [jax.device_get(self._members(each)) for each in params]

        def score(candidate: int, members: Any) -> Array:
            log_lik = np.asarray(self._scores(params[candidate], members)[0], float)
            return log_average(member_weights(None, self.size), log_lik[:, fold.held])

        def covered(candidate: int) -> Array:
            return np.asarray(self._inside(params[candidate], members[candidate]))[fold.held]

        return Trial(
            np.array(self.stops), members.__getitem__, score, covered if self.intervals else None
        )

    def _params(self, state: Any) -> dict[str, Any]:
        return dict(self.svi.get_params(state) | (state.mutable_state or {}))

    def _draw_members(self, params: dict[str, Any]) -> dict[str, jax.Array]:
        predictor = Predictor(self.model, self.guide, params, draws=_DRAWS)

        def draw(member: jax.Array) -> dict[str, Any]:
            key = jax.random.fold_in(self.key, member)
            latents = predictor._latents(member, key, self.args, self.kwargs)
            return {
                name: latents[name] for name in self._rows(params, latents).trace if name in latents
            }

        return jax.vmap(draw)(jnp.arange(self.size))

    def _rows(self, params: dict[str, Any], latents: dict[str, Any]) -> Rows:
        with (
            handlers.trace() as trace,
            handlers.seed(rng_seed=self.key),
            Restore(params, latents),
            EveryRow((self.args, self.kwargs)),
        ):
            self.model(*self.args, **self.kwargs)
        _require_observed([n for n, s in trace.items() if sites.is_latent(s) and n not in latents])
        rows = self.layout.rows(trace)
        rows.refuse_latents()
        return rows

    def _score_members(self, params: dict[str, Any], members: Any) -> tuple[jax.Array, jax.Array]:
        def read(latents: dict[str, Any]) -> tuple[jax.Array, jax.Array]:
            rows = self._rows(params, latents)
            return rows.totals(), rows.weights()

        return unweighted(*jax.vmap(read)(members))

    def _count_inside(self, params: dict[str, Any], members: Any) -> jax.Array | None:
        """The share of each row's values in their central intervals; None if they have none."""

        def member(index: Any) -> Rows:
            return self._rows(params, jax.tree.map(lambda leaf: leaf[index % self.size], members))

        rows = member(0)
        classes = (dist.CategoricalLogits, dist.CategoricalProbs, dist.Unit)
        if any(sites.holds(rows.trace[name], classes) for name in rows.names):
            return None

        def draw(index: jax.Array) -> dict[str, jax.Array]:
            key = jax.random.fold_in(self.key, self.size + index)
            return _draw(member(index).trace, rows.names, key)

        draws = jax.vmap(draw)(jnp.arange(self.size * math.ceil(_INTERVAL_DRAWS / self.size)))
        sums = jnp.zeros((2, len(self.weights)))
        for name, numbers in rows.numbers().items():
            value, weight = rows.trace[name]["value"], sites.value_weights(rows.trace[name])
            below, above = (draws[name] <= value).mean(axis=0), (draws[name] >= value).mean(axis=0)
            inside = jnp.minimum(below, above) >= (1 - LEVEL) / 2
            index = np.broadcast_to(numbers, weight.shape)
            sums = sums.at[:, index].add(jnp.stack([weight * inside, weight]))
        return sums[0] / sums[1]
