"""Each method: ``fit(x, y, seed)`` returns a function that scores test rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

Scorer = Callable[[pd.DataFrame, np.ndarray], dict[str, float]]


def ours(x: pd.DataFrame, y: np.ndarray, seed: int, objective: str = "auto") -> Scorer:
    from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

    if y.dtype.kind != "f":
        return partial(
            _class_scores, PAC2Classifier(objective=objective, random_state=seed).fit(x, y)
        )
    regressor = PAC2Regressor(objective=objective, random_state=seed).fit(x, y)

    def score(x: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
        d = regressor.predict_distribution(x)
        return _scores(y, d.log_prob(y), d.crps(y), *d.interval(0.9))

    return score


def ngboost(x: pd.DataFrame, y: np.ndarray, seed: int) -> Scorer:
    """Its default trees, up to 2,000 rounds, stopped on a tenth of the training rows."""
    from ngboost import NGBRegressor

    encoder = _encoder().fit(x)
    centre, spread = y.mean(), y.std()
    x_fit, x_val, y_fit, y_val = train_test_split(
        encoder.transform(x), (y - centre) / spread, test_size=0.1, random_state=seed
    )
    model = NGBRegressor(n_estimators=2000, learning_rate=0.03, verbose=False, random_state=seed)
    model.fit(x_fit, y_fit, X_val=x_val, Y_val=y_val, early_stopping_rounds=50)

    def score(x: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
        fitted = model.pred_dist(encoder.transform(x), max_iter=model.best_val_loss_itr + 1).params
        loc, scale = centre + spread * fitted["loc"], spread * fitted["scale"]
        z, d = (y - loc) / scale, stats.norm(loc, scale)
        crps = scale * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
        return _scores(y, d.logpdf(y), crps, *d.interval(0.9))

    return score


def boosting(x: pd.DataFrame, y: np.ndarray, seed: int) -> Scorer:
    model = HistGradientBoostingClassifier(
        learning_rate=0.05, max_iter=1000, early_stopping=True, random_state=seed
    )
    return _tuned(model, {"max_leaf_nodes": [4, 12, 31]}, x, y, seed)


def logistic(x: pd.DataFrame, y: np.ndarray, seed: int) -> Scorer:
    return _tuned(LogisticRegression(max_iter=2000), {"C": np.logspace(-2.5, 1.5, 9)}, x, y, seed)


REGRESSORS = {
    "ours": ours,
    "first-order": partial(ours, objective="first-order"),
    "ngboost": ngboost,
}
CLASSIFIERS = {name: REGRESSORS[name] for name in ("ours", "first-order")} | {
    "boosting": boosting,
    "logistic": logistic,
}


def _encoder() -> ColumnTransformer:
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    labels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return ColumnTransformer(
        [
            ("numbers", numbers, make_column_selector(dtype_include="number")),
            ("labels", labels, make_column_selector(dtype_exclude="number")),
        ]
    )


def _tuned(model: Any, grid: dict[str, Any], x: pd.DataFrame, y: np.ndarray, seed: int) -> Scorer:
    folds = StratifiedKFold(3, shuffle=True, random_state=seed)
    search = GridSearchCV(model, grid, scoring="neg_log_loss", cv=folds)
    return partial(_class_scores, make_pipeline(_encoder(), search).fit(x, y))


def _class_scores(model: Any, x: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
    return {"nll": float(log_loss(y, model.predict_proba(x), labels=model.classes_))}


def _scores(y: np.ndarray, log_prob: Any, crps: Any, low: Any, high: Any) -> dict[str, float]:
    covered = (low <= y) & (y <= high)
    return {
        "nll": -float(log_prob.mean()),
        "crps": float(crps.mean()),
        "coverage": float(covered.mean()),
    }
