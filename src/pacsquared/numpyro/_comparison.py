"""Fit one model under several objectives, and let held-out rows choose."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import optax
from numpyro.infer import SVI
from numpyro.infer.autoguide import AutoGuide, AutoNormal

from pacsquared._checks import check_count
from pacsquared._engine.noise import as_key
from pacsquared._validation.differences import mean_and_error
from pacsquared.errors import DivergenceError, InputError
from pacsquared.numpyro._loss import PACLoss
from pacsquared.numpyro._predictor import Predictor, Scores
from pacsquared.objectives import FirstOrder, Mixture, Objective, SecondOrder

Arguments = tuple[Any, ...] | Mapping[str, Any]
BASELINE = "first-order"


@dataclass(frozen=True, eq=False)
class Candidate:
    """One objective's fit.

    Attributes:
        predictor: The fitted mixture.
        scores: Its scores on the held-out rows.
        gain: The mean of its log score less the first-order fit's, in nats a row.
        standard_error: Of that paired mean, over rows. Training noise is not in it.
    """

    predictor: Predictor
    scores: Scores
    gain: float
    standard_error: float


@dataclass(frozen=True, eq=False)
class Comparison:
    """The candidates by name, the first-order one first. Print it for a table."""

    candidates: dict[str, Candidate]

    @property
    def best(self) -> str:
        """The name of the candidate with the least held-out log loss."""
        return min(self.candidates, key=lambda name: self.candidates[name].scores.nll)

    def __str__(self) -> str:
        width = max(map(len, self.candidates))
        lines = [f"{'objective':{width}}  held-out NLL  gain ± standard error"]
        lines += [
            f"{name:{width}}  {c.scores.nll:12.3f}  {c.gain:+.3f} ± {c.standard_error:.3f}"
            + "  best" * (name == self.best)
            for name, c in self.candidates.items()
        ]
        return "\n".join(lines)


def compare(
    model: Callable[..., Any],
    train: Arguments,
    held_out: Arguments,
    *,
    guide: Callable[..., Any] | None = None,
    objectives: Mapping[str, Objective] | None = None,
    num_particles: int = 16,
    steps: int = 3000,
    optimiser: Any = None,
    draws: int = 512,
    key: jax.Array | int = 0,
    row_plate: str | None = None,
    data_sites: Collection[str] | None = None,
) -> Comparison:
    """Fit a model under the ELBO and under other objectives, from one start with the same noise.

    Args:
        model: The NumPyro model.
        train, held_out: Its arguments: a tuple of positional ones, or a mapping of named ones.
        guide: By default ``AutoNormal(model)``.
        objectives: Candidates by name, beside "first-order", which is always one. By default
            "pac2t" is ``SecondOrder()`` and "pacm" is ``Mixture()``.
        steps: Steps of ``SVI`` for each candidate.
        optimiser: Any that ``SVI`` takes. By default Adam, at a rate that decays from 0.05 to 0.
        key: A seed or a JAX key.
        num_particles, row_plate, data_sites: As for ``PACLoss``.
        draws: As for ``Predictor``.

    Raises:
        DivergenceError: If a candidate's parameters stop being finite.
    """
    check_count("steps", steps)
    check_count("draws", draws)
    (args, kwargs), (new_args, new_kwargs) = _split(train), _split(held_out)
    if objectives is None:
        objectives = {"pac2t": SecondOrder(), "pacm": Mixture()}
    if (
        not isinstance(objectives, Mapping)
        or objectives.get(BASELINE, FirstOrder()) != FirstOrder()
    ):
        raise InputError(f"objectives must map names other than {BASELINE!r} to objectives")
    if isinstance(guide, type) and issubclass(guide, AutoGuide):
        raise InputError(f"pass a guide, as in {guide.__name__}(model), not its class")
    layout: dict[str, Any] = {"row_plate": row_plate, "data_sites": data_sites}
    losses = {
        name: PACLoss(objective, num_particles, **layout)
        for name, objective in {BASELINE: FirstOrder(), **objectives}.items()
    }
    guide = AutoNormal(model) if guide is None else guide
    if optimiser is None:
        # A short memory lets Adam forget the huge gradients of a random start.
        optimiser = optax.adam(optax.cosine_decay_schedule(0.05, steps), b2=0.95)
    fit_key, predict_key = jax.random.split(as_key(key))
    svi = SVI(model, guide, optimiser, losses[BASELINE])
    start = svi.init(fit_key, *args, **kwargs)

    fits = {}
    # The ELBO refuses least, so it goes last: a model that cannot be compared fails at once.
    for name in reversed(losses):
        svi.loss = losses[name]
        result = svi.run(fit_key, steps, *args, init_state=start, progress_bar=False, **kwargs)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(result.params)):
            raise DivergenceError(
                f"the {name!r} fit diverged; fill missing values, standardise the covariates, or "
                "pass an optimiser with a lower learning rate"
            )
        predictor = Predictor(model, guide, result, draws=draws, key=predict_key, **layout)
        fits[name] = predictor, predictor.score(*new_args, **new_kwargs)
    baseline = fits[BASELINE][1]
    return Comparison(
        {name: Candidate(*fits[name], *_paired_gain(fits[name][1], baseline)) for name in losses}
    )


def _split(arguments: Arguments) -> tuple[tuple[Any, ...], Mapping[str, Any]]:
    if isinstance(arguments, Mapping):
        return (), arguments
    if isinstance(arguments, tuple):
        return arguments, {}
    raise InputError(
        f"give the model's arguments as a tuple or a dict, not a {type(arguments).__name__}; "
        "write a single one as (y,)"
    )


def _paired_gain(scores: Scores, baseline: Scores) -> tuple[float, float]:
    with np.errstate(invalid="ignore"):  # Rows that a fit rules out leave no finite difference.
        return mean_and_error(scores.log_prob - baseline.log_prob, baseline.weights)
