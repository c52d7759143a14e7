"""One call from a model and its data to a predictor."""

import warnings
from collections.abc import Callable, Collection
from typing import Any

import jax
from numpy.typing import ArrayLike

from pacsquared._arrays import Array
from pacsquared._core.keeping import AUTO, Auto
from pacsquared._engine.noise import as_key
from pacsquared.numpyro._fitting.choosing import Fit, as_units, finish
from pacsquared.numpyro._fitting.sandwich import Sandwich
from pacsquared.numpyro._fitting.trainer import Run, Trainer
from pacsquared.numpyro._model.program import Arguments
from pacsquared.numpyro._model.rows import RowSites
from pacsquared.numpyro._model.scorer import Scorer
from pacsquared.numpyro._predictor import Predictor
from pacsquared.numpyro._saving import Contents, stand_ins
from pacsquared.objectives import Objective


def fit(
    model: Callable[..., Any],
    arguments: Arguments,
    *,
    objective: Objective | Auto = AUTO,
    groups: ArrayLike | None = None,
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
    """Fit a model as it is written, in any units: at first order, and further if that pays.

    Args:
        model: The NumPyro model. Subsampling is turned off.
        arguments: Its arguments: a tuple of positional ones, or a mapping of named ones.
        objective: "auto" keeps each row's first-order mean, and lets second order learn the rest
            of its distribution if that predicts better. Or a row's loss, such as ``Mixture()``.
        groups: A label for each row. A group is held out together, and is one cluster in
            ``summary``.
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
        >>> import numpy as np, numpyro, numpyro.distributions as dist
        >>> from pacsquared.numpyro import fit
        >>> def model(y):
        ...     mean = numpyro.sample("mean", dist.Normal(0, 10))
        ...     numpyro.sample("y", dist.Normal(mean, 1), obs=y)
        >>> y = np.random.default_rng(0).normal(0, 3, 200)
        >>> predictor = fit(model, (y,))
        >>> predictor.score(np.array([5.0])).nll < 5  # The posterior gives 13.
        True
    """
    scorer = Scorer.for_training(model, arguments, RowSites(row_plate, data_sites, row_latents))
    units = as_units(scorer.weights, groups)
    trainer = Trainer(
        scorer, [objective], guide, num_particles, steps, optimiser, draws, as_key(key)
    )
    first = trainer.first_order(scorer.weights)
    found = finish(trainer, first, objective, units)
    if found.problem is not None:
        warnings.warn(f"the fit has not converged: {found.problem}", RuntimeWarning, stacklevel=2)
    return as_predictor(trainer, first, found, None if groups is None else units)


def as_predictor(trainer: Trainer, first: Run, found: Fit, clusters: Array | None) -> Predictor:
    """The predictor of a fit to all the rows that went on from ``first``."""
    program, layout = trainer.scorer.program, trainer.scorer.layout
    sandwich = Sandwich(program, layout, first.last.params, trainer.posterior(first), clusters)
    facts = trainer.key, layout, found.objective, found.problem is None
    contents = Contents(found.members, *facts, sandwich, stand_ins(program))
    return Predictor._holding(program.model, contents, trainer.guide)
