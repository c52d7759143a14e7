"""The one verb: fit a posterior to data under an objective."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from pacsquared._arrays import Tree
from pacsquared._core.keeping import AUTO, Auto
from pacsquared._engine import noise
from pacsquared._engine.auto import fit_auto
from pacsquared._engine.batches import ArraySource, Stream, StreamSource, row_weights
from pacsquared._engine.checkpoint import identify
from pacsquared._engine.compiled import initial_state
from pacsquared._engine.console import progress_bar, stop_on_interrupt
from pacsquared._engine.devices import Placement
from pacsquared._engine.fitted import Fitted
from pacsquared._engine.learning import Learning
from pacsquared._engine.loop import Loop
from pacsquared._engine.model import Model, check_model
from pacsquared._engine.old_checkpoints import former_identity
from pacsquared._engine.posteriors import Ensemble, Posterior, parted
from pacsquared._engine.programs import bounded_jit
from pacsquared._engine.training import Training
from pacsquared._engine.trees import as_data, count_rows, take_rows
from pacsquared.errors import InputError
from pacsquared.objectives import FirstOrder, Score, SecondOrder


def fit(
    model: Model,
    data: Tree | Stream,
    *,
    posterior: Posterior = Ensemble(),  # noqa: B008
    objective: Score | Auto = SecondOrder(),  # noqa: B008
    training: Training = Training(),  # noqa: B008
    key: jax.Array | int = 0,
    start: Fitted | None = None,
    weights: ArrayLike | None = None,
    validation: Tree = None,
    validation_weights: ArrayLike | None = None,
    progress: bool | None = None,
) -> Fitted:
    """Minimise the objective's mean over rows, plus the posterior's penalty over their number.

    Args:
        model: The model.
        data: A tree of arrays, which may be memory-mapped, with rows on the first axis; or a
            ``Stream``.
        posterior: The family of distributions to learn.
        objective: The loss of a row. Or "auto": first order, and if held-out rows show that it
            pays, a second-order mixture that keeps each row's first-order mean.
        training: How long and how fast to train.
        key: A seed or a JAX key. The same key gives the same fit.
        start: An earlier fit, of the same shapes, whose posterior training starts from.
        weights: How many rows each row counts as.
        validation: Held-out data. With it, the result is the state that had the least
            mixture log loss there, or under ``CRPS`` the least CRPS, rather than the last.
        validation_weights: Weights of the held-out rows.
        progress: Whether to show a progress bar on standard error. By default a long fit shows
            one in a terminal or a notebook.

    Returns:
        The learned posterior, with the mixture that it predicts with.

    Raises:
        DivergenceError: If the loss or the parameters stop being finite.

    Example:
        A normal of sd 1 meets data with two modes, and two members find one each.

        >>> import jax, numpy as np
        >>> import pacsquared as p2
        >>> model = p2.Model(jax.random.normal, lambda mean, x: -0.5 * (x - mean) ** 2)
        >>> data = np.repeat([-3.0, 3.0], 500)
        >>> fitted = p2.fit(model, data, posterior=p2.Ensemble(2), objective=p2.Mixture())
        >>> np.sort(fitted.members).round()
        array([-3.,  3.], dtype=float32)
    """
    check_model(model)
    for value, kind, example in (
        (posterior, Posterior, "MeanField()"),
        (FirstOrder() if objective == AUTO else objective, Score, "SecondOrder()"),
        (training, Training, "Training(epochs=100)"),
    ):
        if not isinstance(value, kind):
            raise InputError(f"expected something like pacsquared.{example}, not {value!r:.80}")
    if validation is None and not (training.patience is None and validation_weights is None):
        raise InputError("patience and validation_weights need held-out rows: pass validation=")
    words = np.asarray(jax.random.key_data(noise.as_key(key)))
    if isinstance(objective, str):
        if isinstance(data, Stream) or training.checkpoint or training.time_budget:
            raise InputError(
                'the objective "auto" makes several fits of rows that it can part; pass arrays, '
                "and leave out checkpoint and time_budget"
            )
        train = partial(fit, posterior=posterior, training=training, key=key, progress=progress)
        held = (
            None
            if validation is None
            else _weighted(model, validation, validation_weights, "validation")
        )
        return fit_auto(train, model, _weighted(model, data, weights, "data"), held, start, words)
    placement = Placement(training.devices)
    source = _source(model, data, weights, training.batch_size, words, placement)
    job = Learning.of(model, posterior, objective, training, source.total_weight)
    checks = (np.arange(1, training.checks + 1) / training.checks).tolist()
    loop = Loop(job, source, training, placement, words, checks, namers=(identify, former_identity))
    if start is not None:
        loop.start = _starting_state(start, job, words)
        if type(posterior) is Ensemble and not isinstance(objective, FirstOrder):
            # A first-order fit can end with all its members at one point.
            loop.prepare = lambda state: jax.device_get(_parted(state, words))
    if validation is not None:
        loop.score = _held_out_loss(job, words, validation, validation_weights)
    with stop_on_interrupt() as loop.stop, progress_bar(progress) as loop.advance:
        result = loop.run()
    state, rows = jax.device_put(result.kept[0]), float(source.total_weight)
    rows *= not isinstance(objective, FirstOrder)
    return Fitted(model, posterior, state, result.history(), key=words, trained_on=rows)


_parted: Callable[..., Tree] = bounded_jit()(parted)


def _starting_state(start: Fitted, job: Learning, key: np.ndarray) -> Tree:
    def form(state: Tree) -> tuple[object, list[object]]:
        leaves, structure = jax.tree.flatten(state)
        return structure, [(leaf.shape, leaf.dtype) for leaf in leaves]

    if not isinstance(start, Fitted):
        raise InputError(f"start must be the result of an earlier fit, not {type(start).__name__}")
    state = jax.tree.map(np.asarray, start.state)
    if form(state) != form(initial_state(job, key).posterior):
        raise InputError(
            f"{start} cannot start a fit of {job.posterior}: "
            "the family, the number of particles and the parameters' shapes must be the same"
        )
    return state


def _source(
    model: Model,
    data: Tree | Stream,
    weights: ArrayLike | None,
    batch_size: int | None,
    key: np.ndarray,
    placement: Placement,
) -> ArraySource | StreamSource:
    if isinstance(data, Stream):
        if weights is not None:
            raise InputError("a stream takes no row weights; repeat rows, or pass arrays")
        return StreamSource(data, batch_size, placement.place, model.check)
    data, checked = _weighted(model, data, weights, "data")
    return ArraySource(data, checked, batch_size, key.tolist(), placement.place)


def _weighted(model: Model, data: Tree, weights: ArrayLike | None, name: str) -> tuple[Tree, Any]:
    if isinstance(data, Stream):
        raise InputError(f"{name} cannot be a stream; pass a sample of it as arrays")
    data = as_data(data)
    if not count_rows(data):
        raise InputError(f"{name} has no rows")
    checked = None if weights is None else row_weights(weights, count_rows(data))
    model.check(data, slice(None) if checked is None else checked > 0)
    return data, checked


def _held_out_loss(
    job: Learning, key: np.ndarray, data: Tree, weights: ArrayLike | None
) -> Callable[[Tree], float]:
    data, checked = _weighted(job.model, data, weights, "validation")
    if checked is not None:
        data, checked = take_rows(data, checked > 0), checked[checked > 0]

    def score(state: Tree) -> float:
        fitted = Fitted(job.model, job.posterior, state, key=key)
        losses = fitted.score(data, job.objectives[job.choice].proper)
        if np.isnan(losses).any():
            row = int(np.argmax(np.isnan(losses)))
            raise InputError(f"validation row {row} scores NaN; remove or fill its missing values")
        return float(np.average(losses, weights=checked))

    return score
