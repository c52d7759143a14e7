"""One call from a model and its data to a predictor."""

import warnings
from collections.abc import Callable, Collection
from typing import Any

import jax

from pacsquared._engine.noise import as_key
from pacsquared.numpyro._fitting.trainer import Run, Trainer
from pacsquared.numpyro._model.program import Arguments
from pacsquared.numpyro._model.rows import RowSites
from pacsquared.numpyro._model.scorer import Scorer
from pacsquared.numpyro._predictor import Predictor
from pacsquared.numpyro._saving import Contents
from pacsquared.objectives import FirstOrder, Objective, SecondOrder


def fit(
    model: Callable[..., Any],
    arguments: Arguments,
    *,
    objective: Objective = SecondOrder(),  # noqa: B008
    guide: Callable[..., Any] | None = None,
    num_particles: int = 16,
    steps: int = 3000,
    optimiser: Any = None,
    draws: int = 512,
    key: jax.Array | int = 0,
    row_plate: str | None = None,
    data_sites: Collection[str] | None = None,
    row_latents: Collection[str] | None = None,
) -> Predictor:
    """Fit a model as it is written, in any units: at first order, and then under an objective.

    Args:
        model: The NumPyro model. Subsampling is turned off.
        arguments: Its arguments: a tuple of positional ones, or a mapping of named ones.
        objective: The loss of a row.
        guide: By default a Gaussian, with full covariance for up to 150 latent values. A function
            that makes an autoguide from a model, such as the class ``AutoEnsemble``, is placed and
            scaled in the same way. A guide that is already made trains from its own start.
        steps: The most steps for each of the two stages. Each stops once it has converged.
        optimiser: Any that ``SVI`` takes; it then takes all the steps. By default Adam.
        key: A seed or a JAX key.
        row_latents: The continuous latents of which each row has its own, to be integrated out.
            By default they are found. Discrete latents are always summed out.
        num_particles, row_plate, data_sites: As for ``PACLoss``.
        draws: As for ``Predictor``.

    Returns:
        The fitted mixture. If its ``converged`` is false, a ``RuntimeWarning`` has said why.

    Raises:
        DivergenceError: If the parameters or the scores stop being finite.

    Example:
        >>> import numpy as np, numpyro, numpyro.distributions as dist, pacsquared as p2
        >>> def model(y):
        ...     mean = numpyro.sample("mean", dist.Normal(0, 10))
        ...     numpyro.sample("y", dist.Normal(mean, 1), obs=y)
        >>> y = np.random.default_rng(0).normal(0, 3, 200)
        >>> predictor = fit(model, (y,), objective=p2.Mixture())
        >>> predictor.score(np.array([5.0])).nll < 5  # The posterior gives 13.
        True
    """
    scorer = Scorer.for_training(model, arguments, RowSites(row_plate, data_sites, row_latents))
    trainer = Trainer(
        scorer, [objective], guide, num_particles, steps, optimiser, draws, as_key(key)
    )
    first = trainer.first_order(scorer.weights)
    run = trainer.onward(first, objective)
    if run.problem is not None:
        warnings.warn(f"the fit has not converged: {run.problem}", RuntimeWarning, stacklevel=2)
    return as_predictor(trainer, first, run, objective)


def as_predictor(trainer: Trainer, first: Run, run: Run, objective: Objective) -> Predictor:
    """The predictor of a run that went on from ``first``, or is that run itself."""
    if run is first:
        objective, posterior = FirstOrder(), None
    else:
        posterior = first.last.draws
    facts = trainer.key, trainer.scorer.layout, objective, run.problem is None
    contents = Contents(run.last.draws, posterior, *facts)
    return Predictor._holding(trainer.scorer.program.model, contents, trainer.guide)
