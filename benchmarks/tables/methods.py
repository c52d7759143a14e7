"""Each method: ``fit(x, y, seed)`` returns a function that scores test rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, train_test_split

Scorer = Callable[[pd.DataFrame, np.ndarray], dict[str, float]]

_latest: dict[str, Any] = {}

# The mean pinball loss at these levels is half the CRPS of equal masses at those quantiles.
LEVELS = (np.arange(30) + 0.5) / 30


def ours(x: pd.DataFrame, y: np.ndarray, seed: int, **options: Any) -> Scorer:
    from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

    if y.dtype.kind != "f":
        return partial(_class_scores, PAC2Classifier(random_state=seed, **options).fit(x, y))
    regressor = PAC2Regressor(random_state=seed, **options).fit(x, y)
    _latest.update(rows=None if options else y.tobytes(), model=regressor)
    return scorer(regressor, y)


def distilled(x: pd.DataFrame, y: np.ndarray, seed: int) -> Scorer:
    """The default fit that has just been scored, or else a new one, as one network."""
    if _latest.get("rows") != y.tobytes():
        ours(x, y, seed)
    return scorer(_latest["model"].distill(x), y)


def networks(x: pd.DataFrame, y: np.ndarray, seed: int, strength: float) -> Scorer:
    """The default networks alone, with their reward for diversity scaled by ``strength``."""
    from pacsquared._tables.learners.network.gated import Gated

    return ours(x, y, seed, learners=[Gated(strength=strength)], likelihood="normal")


def scorer(regressor: Any, seen: np.ndarray) -> Scorer:
    """The NLL is of densities: a mass is spread over the median gap between training targets."""
    span, gap = np.ptp(seen), np.median(np.diff(np.unique(seen)))

    def score(x: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
        d = regressor.predict_distribution(x)
        massed = d.mass(y) > 0
        return {
            "nll": -float(np.mean(d.log_prob(y) - massed * np.log(gap))),
            "massed": float(massed.mean()),
            "crps": float(d.crps(y).mean()),
            "coverage": _coverage(y, *d.interval(0.9)),
            "rmse": _rmse(y, d.mean()),
            "largest_sd": float(d.std().max() / span),
        }

    return score


def lightgbm(x: pd.DataFrame, y: np.ndarray, seed: int) -> Scorer:
    """The mean of five models of the squared error, each stopped on its own fold."""
    encode = _categories(x)
    folds = KFold(5, shuffle=True, random_state=seed).split(x)
    models = [boosted(encode(x), y, *fold, seed) for fold in folds]
    return lambda x, y: {"rmse": _rmse(y, np.mean([m.predict(encode(x)) for m in models], axis=0))}


def lightgbm_quantiles(x: pd.DataFrame, y: np.ndarray, seed: int) -> Scorer:
    """A model for each of 30 levels, stopped on a tenth of the rows. Quantiles are then sorted."""
    encode, rows = _categories(x), np.arange(len(y))
    fold = train_test_split(rows, test_size=0.1, random_state=seed)
    models = [boosted(encode(x), y, *fold, seed, objective="quantile", alpha=a) for a in LEVELS]

    def score(x: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
        quantiles = np.sort([model.predict(encode(x)) for model in models], axis=0)
        pinball = (y - quantiles) * (LEVELS[:, None] - (y < quantiles))
        return {
            "crps": 2 * float(pinball.mean()),
            "coverage": _coverage(y, quantiles[1], quantiles[-2]),
            "rmse": _rmse(y, quantiles.mean(axis=0)),
        }

    return score


def catboost(x: pd.DataFrame, y: np.ndarray, seed: int) -> Scorer:
    """Its default classifier, told which columns are categories.

    Dozens of categories are one-hot, as it takes too long to try their combinations.
    """
    from catboost import CatBoostClassifier

    labels = list(x.select_dtypes(exclude="number"))

    def encode(x: pd.DataFrame) -> pd.DataFrame:
        return x.assign(**{name: x[name].fillna("").astype(str) for name in labels})

    options = {"one_hot_max_size": 10} if len(labels) > 30 else {}
    model = CatBoostClassifier(
        random_seed=seed, cat_features=labels, verbose=False, allow_writing_files=False, **options
    ).fit(encode(x), y, verbose=False)
    return lambda x, y: _class_scores(model, encode(x), y)


METHODS = {
    "scoringbench": {
        "ours": ours,
        "distilled": distilled,
        "lightgbm": lightgbm,
        "strength 0": partial(networks, strength=0.0),
        "strength 1": partial(networks, strength=1.0),
    },
    "uci": {"ours": ours},
    "classes": {"ours": ours, "catboost": catboost},
    "large": {"ours": ours, "lightgbm-quantiles": lightgbm_quantiles},
}


def boosted(
    x: pd.DataFrame, y: np.ndarray, train: np.ndarray, held: np.ndarray, seed: int, **options: Any
) -> Any:
    import lightgbm

    settings = {"learning_rate": 0.05, "verbose": -1, "seed": seed, "num_threads": 1} | options
    return lightgbm.train(
        settings,
        lightgbm.Dataset(x.iloc[train], y[train]),
        3000,
        [lightgbm.Dataset(x.iloc[held], y[held])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )


def _categories(x: pd.DataFrame) -> Callable[[pd.DataFrame], pd.DataFrame]:
    text = x.select_dtypes(exclude="number")
    kinds = {name: pd.CategoricalDtype(text[name].dropna().unique()) for name in text}
    return lambda x: x.astype(kinds).set_axis([f"x{i}" for i in range(x.shape[1])], axis=1)


def _class_scores(model: Any, x: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
    return {"nll": float(log_loss(y, model.predict_proba(x), labels=model.classes_))}


def _coverage(y: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    return float(np.mean((low <= y) & (y <= high)))


def _rmse(y: np.ndarray, mean: np.ndarray) -> float:
    return float(np.sqrt(np.mean((y - mean) ** 2)))
