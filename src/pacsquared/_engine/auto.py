"""The objective "auto": first order, and second order with the same mean where that pays."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias

import jax
import numpy as np

from pacsquared._arrays import Array, Tree
from pacsquared._core.keeping import EVIDENCE, best_share, effective_rows
from pacsquared._engine.fitted import Fitted
from pacsquared._engine.keeping import Keeping
from pacsquared._engine.model import Model
from pacsquared._engine.trees import count_rows, take_rows
from pacsquared.errors import DivergenceError
from pacsquared.objectives import FirstOrder, Mixture

Rows: TypeAlias = tuple[Tree, Array | None]
"""Data, and their weights."""

_HELD_OUT = 4  # One row in so many, unless validation rows are given.


def fit_auto(
    fit: Callable[..., Fitted],
    model: Model,
    rows: Rows,
    validation: Rows | None,
    start: Any,
    key: Array,
) -> Fitted:
    """``fit`` has the posterior and the training bound."""
    data, weights = rows
    jax.eval_shape(lambda: model.member_means(_one_member(model), take_rows(data, slice(2))))
    stop = {} if validation is None else {"validation_weights": validation[1]}

    def first_order(weights: Array | None) -> Fitted:
        held = validation and validation[0]
        return fit(
            model,
            data,
            objective=FirstOrder(),
            weights=weights,
            start=start,
            validation=held,
            **stop,
        )

    def onward(first: Fitted, weights: Array | None) -> Fitted:
        def aimed(data: Tree) -> Tree:
            return data, first._means_to_keep(data).T

        held = validation and aimed(validation[0])
        found = fit(
            Keeping(model),
            aimed(data),
            objective=Mixture(),
            weights=weights,
            start=first,
            validation=held,
            **stop,
        )
        return replace(found, model=model, first_order=first, share=1.0)

    whole, every = first_order(weights), np.ones(count_rows(data)) if weights is None else weights
    if len(whole.weights) < 2 or (validation is None and np.count_nonzero(every) < _HELD_OUT):
        return whole
    with suppress(DivergenceError):
        if validation is None:
            used = np.random.default_rng(key.tolist()).permutation(np.flatnonzero(every))
            out = np.isin(np.arange(len(every)), used[::_HELD_OUT])
            trial = onward(first_order(every * ~out), every * ~out)
            judged, counts = take_rows(data, out), every[out]
        else:
            trial, (judged, given) = onward(whole, weights), validation
            counts = np.ones(count_rows(judged)) if given is None else given
        scores = trial.member_log_probs(take_rows(judged, counts > 0))
        share, gain = best_share(scores[0], scores[1], counts[counts > 0])
        if gain * effective_rows(counts) > EVIDENCE:
            return replace(trial if validation else onward(whole, weights), share=share)
    return whole


def _one_member(model: Model) -> Tree:
    return jax.vmap(model.init)(jax.random.split(jax.random.key(0), 1))
