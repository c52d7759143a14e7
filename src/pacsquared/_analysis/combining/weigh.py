"""The one call: weigh models by every method, and score the methods on the same folds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from pacsquared import bounds
from pacsquared._analysis.combining import classifiers, methods, sources
from pacsquared._analysis.combining.result import Combination
from pacsquared._analysis.predictors import as_predictor, is_mixture
from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared._core.distributions.classes import Predicted
from pacsquared._core.validation.differences import mean_and_error
from pacsquared._core.validation.folds import deal, shuffled_units
from pacsquared._core.validation.stacking import cross_validate, mixed
from pacsquared._reading.messages import warn
from pacsquared._reading.table import Table
from pacsquared.bounds.arguments import as_log_likelihoods, check_fraction
from pacsquared.bounds.kl import LEAST_ROWS
from pacsquared.errors import InputError

MAX_MODELS = 2000


def combine(
    models: Any,
    x: Any = None,
    y: Any = None,
    *,
    votes: bool = False,
    folds: int = 5,
    smoothing: float = 0.001,
    confidence: float = 0.95,
    seed: int = 0,
) -> Combination:
    """Weight fitted models by model averaging, by the second-order bound and by stacking.

    All rows must be held out: no model may have been fitted to them.

    Args:
        models: Log-likelihoods, as an array ``[models, rows]``, a dictionary of rows by name, a
            frame with a column for each model, or a file. Or a list or dictionary of fitted
            classifiers, predictors or distributions. Or one mixture, whose members are then
            weighted afresh.
        x: Features for those, or all of a mixture's data.
        y: The true targets.
        votes: Weight a majority vote by the tandem bound instead. Arrays, frames and files then
            hold predicted labels, and ``y`` may name the column of true ones.
        folds: How many parts the rows are split into, to score the methods.
        smoothing: The share of a classifier's probability that is spread over all classes.
        confidence: Of the tandem bound.
        seed: Fixes the folds.

    Returns:
        Each method's weights and cross-validated score. Print it for a table.

    Example:
        >>> import numpy as np
        >>> import pacsquared as p2
        >>> y = np.repeat([-2.0, 2.0], [100, 300])
        >>> p2.combine(-0.5 * (y - [[-2.0], [2.0]]) ** 2).weights["stacking"].round(2)
        array([0.25, 0.75])
    """
    check_count("folds", folds, least=2)
    check_count("seed", seed, least=0)
    check_fraction("confidence", confidence)
    if not isinstance(smoothing, int | float) or smoothing != 0:
        check_fraction("smoothing", smoothing)
    if is_mixture(models):
        if x is None or votes:
            raise InputError("a mixture's members are weighed on rows: call combine(mixture, x, y)")
        models, x, y = models.member_log_probs(x if y is None else (x, y)), None, None
    named, y = _named(models, y, votes)
    names, members = tuple(named), tuple(named.values())
    mixtures = [is_mixture(each) and not isinstance(each, Predicted) for each in members]
    fitted = members if all(hasattr(each, "classes_") for each in members) else ()
    models_given = any(mixtures) or any(map(_predicts, members))
    scored = models_given or any(isinstance(each, Predicted) for each in members)
    if (x is not None) != models_given or (
        (y is not None) != (scored or votes) and not all(mixtures)
    ):
        raise InputError(
            "pass x and y with models, y with distributions, y and votes=True with predicted "
            "labels, and neither with log-likelihoods"
        )
    if votes:
        labels = _asked(members, x) if models_given else members
        result = _weigh_votes(names, labels, y, folds, seed, confidence)
    else:
        log_lik: Any = members
        if scored:
            log_lik = (
                _scored(fitted, x, y, smoothing)
                if fitted
                else [_log_prob(m, x, y) for m in members]
            )
        result = _weigh_log_likelihoods(names, as_log_likelihoods(log_lik), folds, seed)
    return replace(result, _classifiers=fitted, _smoothing=smoothing)


def _named(models: Any, y: Any, votes: bool) -> tuple[dict[str, Any], Any]:
    source = sources.opened(models)
    if not isinstance(source, Table):
        named = sources.by_name(source)
    elif not len(source):
        raise InputError(f"{source.source} has no rows; add one for each held-out row")
    elif not votes:
        named = sources.table_log_likelihoods(source)
    elif isinstance(y, str):
        named, y = sources.table_votes(source, y)
    elif source.description:  # A file's cells are text, which labels from elsewhere may not match.
        raise InputError(f"{source.source}: name its column of true labels")
    else:
        named = dict(source.columns)
    if not 2 <= len(named) <= MAX_MODELS:
        raise InputError(
            f"expected 2 to {MAX_MODELS:,} models, not {len(named):,}; an array must be "
            "[models, rows], and a table needs a column for each model"
        )
    return named, y


def _predicts(model: Any) -> bool:
    return callable(model) or hasattr(model, "predict") or hasattr(model, "predict_distribution")


def _log_prob(model: Any, x: Any, y: Any) -> Array:
    if isinstance(model, Predicted):
        return model.log_prob(y)
    if is_mixture(model):  # It may have only a log-likelihood.
        return mixed(model.member_log_probs(x if y is None else (x, y)), model.weights)
    return as_predictor(model).predict_distribution(x).log_prob(y)


def _asked(fitted: tuple[Any, ...], x: Any) -> tuple[Any, ...]:
    classifiers.shared_classes(fitted)
    return tuple(classifier.predict(x) for classifier in fitted)


def _scored(fitted: tuple[Any, ...], x: Any, y: Any, smoothing: float) -> Array:
    classes, truths = classifiers.shared_classes(fitted), []
    for classifier in fitted:
        if not hasattr(classifier, "predict_proba"):
            raise InputError(f"{type(classifier).__name__} gives no probabilities; pass votes=True")
        table = classifiers.class_probabilities(classifier, x, classes)
        truths.append(
            table[np.arange(len(table)), classifiers.class_numbers(y, classes, len(table))]
        )
    with np.errstate(divide="ignore"):
        return np.log(classifiers.smoothed(np.array(truths), smoothing, len(classes)))


def _weigh_log_likelihoods(
    names: tuple[str, ...], log_lik: Array, folds: int, seed: int
) -> Combination:
    if (hopeless := np.isinf(log_lik).all(axis=0)).any():
        raise InputError(
            f"every model gives row {np.argmax(hopeless)} probability 0, so every mixture has "
            "infinite loss; smooth the probabilities, or add a model that allows it"
        )
    if (log_lik >= 0).all():
        warn("no value is below 0; if these are probabilities or losses, pass log-likelihoods")

    def losses(weights: Array, rows: Array) -> Array:
        return -mixed(log_lik[:, rows], weights)

    ways = methods.log_likelihood_methods()
    return _compare(names, ways, log_lik, losses, "log loss", folds, seed)


def _weigh_votes(
    names: tuple[str, ...], labels: Any, y: Any, folds: int, seed: int, confidence: float
) -> Combination:
    columns = [classifiers.as_labels(column) for column in (y, *labels)]
    if len({column.shape for column in columns}) != 1 or columns[0].ndim != 1:
        raise InputError("y and every model must give one label for each row")
    try:
        kinds = [set(column.tolist()) for column in columns]
        classes = np.array(sorted(set().union(*kinds)))
    except TypeError:
        raise InputError("labels are missing or differ in type; spell them all as in y") from None
    if kinds[0].isdisjoint(set().union(*kinds[1:])):
        raise InputError("no model ever predicts a label that y has; pass labels, spelt as in y")
    numbers = np.array([classifiers.class_numbers(each, classes, len(each)) for each in columns])
    truth, cast = numbers[0], numbers[1:]

    def losses(weights: Array, rows: Array) -> Array:
        return np.asarray(methods.winners(cast[:, rows], weights, len(classes)) != truth[rows])

    errors = cast != truth
    result = _compare(names, methods.vote_methods(confidence), errors, losses, "error", folds, seed)
    bound = bounds.tandem(errors, result.weights["tandem"], confidence=confidence)
    return replace(result, bound=bound, confidence=confidence)


def _compare(
    names: tuple[str, ...],
    ways: dict[str, methods.Method],
    matrix: Array,
    losses: Callable[[Array, Array], Array],
    loss: Literal["log loss", "error"],
    folds: int,
    seed: int,
) -> Combination:
    models, rows = matrix.shape
    if rows < (least := max(LEAST_ROWS, folds)):
        raise InputError(
            f"{models} models on {rows} rows: at least {least} rows are needed; "
            "an array must be [models, rows]"
        )
    if models > rows:
        warn(f"there are more models ({models}) than rows ({rows}); an array is [models, rows]")
    hands = deal(shuffled_units(np.arange(rows), seed), folds)
    held = {
        way: cross_validate(lambda kept, way=way: ways[way](matrix[:, kept]), losses, hands)  # type: ignore[misc]
        for way in ways
    }
    scores = {way: float(values.mean()) for way, values in held.items()}
    best = held[min(scores, key=scores.__getitem__)]
    with np.errstate(invalid="ignore"):
        errors = {way: mean_and_error(held[way] - best)[1] for way in ways}
    own = matrix.mean(axis=1) * (1 if loss == "error" else -1)
    weights = {way: method(matrix) for way, method in ways.items()}
    return Combination(names, weights, scores, errors, own, loss, rows)
