"""The estimator for numeric targets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from pacsquared._analysis.explaining.entry import numeric_statistic
from pacsquared._analysis.explaining.result import Explanation
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.survival import concordance, outcome_ends, times_and_events
from pacsquared._core.likelihoods.base import Numeric
from pacsquared._reading.messages import warn
from pacsquared._reading.table import Table, as_table
from pacsquared._tables.settings import LikelihoodName, Outliers, Settings
from pacsquared.errors import InputError
from pacsquared.sklearn._base import TableEstimator
from pacsquared.sklearn._tables import check_paired, target_names


@dataclass(kw_only=True, eq=False, repr=False)
class PAC2Regressor(RegressorMixin, TableEstimator):  # type: ignore[misc]
    """Predicts a distribution for each row of a table, for one numeric target or several.

    Args:
        learners: "auto", which takes those that suit the table's size; or some of "network",
            "trees", "gaussian-process", "linear", your own ``TableLearner`` objects, and any
            scikit-learn estimators, which are given the table as an array of numbers.
        base: Another model, whose mean is kept: a regressor or pipeline to fit, a
            ``FrozenEstimator`` to use as it is, or the column that holds its predictions. It
            predicts the target itself, for each row's whole exposure.
        monotonic_cst: 1 for columns with which the mean and every quantile may only rise, and -1
            for those with which they may only fall: by column, or a list with 0 for the others.
        objective: What the networks minimise. "auto" blends the CRPS and the mixture's log loss.
            Or "crps", "first-order", "pac2", "pac2t", "pacm", or any ``Score``.
        likelihood: One member's distribution. "auto" lets held-out rows choose among those that
            fit the target. Or "normal", "student-t", "lognormal", "gamma", "hurdle-gamma",
            "poisson", "negative-binomial", "zero-inflated-poisson",
            "zero-inflated-negative-binomial", or your own ``Numeric``.
        bounds: The least and the greatest outcome that can occur, such as ``(0, 100)`` or
            ``(0, None)``; "auto", to look for them in the target; None, for none; or a
            dictionary of those by the targets' names.
        outliers: What becomes of outcomes far beyond all others. "keep" makes them a rare part of
            every prediction, and "drop" leaves their rows out. "auto" keeps them, except for codes
            like 999999, and a lone one where the target has no long tail.
        members: How many heads each network mixes.
        hidden: Widths of the networks' hidden layers; ``()`` makes them linear. By default set
            from the row count.
        steps: Optimiser steps for each network; by default set from the row count.
        learning_rate: The peak learning rate.
        batch_size: Rows a step; by default set from the row count.
        time_budget: Seconds within which training should end. The result then depends on the
            machine's speed.
        conformal: Whether to set a fifth of the rows aside, for intervals of guaranteed coverage.
        conformal_by: Columns within each of whose groups that guarantee holds. It implies
            ``conformal``. A number with many values is cut into five bands.
        adjustments: Your own ``Adjustment`` objects, to fit on held-out rows after the usual ones.
        exposure: The column, by name or position, over which a count or an amount was taken.
        time: The column of dates or numbers that orders rows. Level, trend and season then carry
            on from the latest outcomes, and later rows judge fits to earlier ones.
        entity: The column that says whose each row is, such as a store or a patient. The model
            remembers each one's name and level; with ``time``, each is a series.
        categorical: Columns to read as categories, whatever they look like.
        keep: Columns to use as they are, although they look like identifiers or hold a -999.
        text: The columns of free text. "auto" takes those with several words a row.
        random_state: Fixes every random choice.
        progress: Whether to show a progress bar. By default long work shows one in a terminal
            or a notebook.
        checkpoint: A folder in which training is saved as it goes. The same fit resumes there.
        devices: How many of this host's devices split each batch, or "all" for every host's.
        n_jobs: How many folds and learners train at once, on threads or on joblib's backend, and
            how many threads predict. By default one for each core. It does not change the result.

    Attributes:
        selection_: The likelihood, learners and objectives that held-out rows chose, and what
            each gained.
        base_: The fitted base, if it is an estimator.

    Example:
        >>> import numpy as np
        >>> from pacsquared.sklearn import PAC2Regressor
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(300, 2))
        >>> model = PAC2Regressor(learners="trees").fit(X, 3 * X[:, 0] + rng.normal(size=300))
        >>> low, high = model.predict_distribution([[1.0, 0.0]]).interval(0.9)
        >>> bool(low < 3 < high)
        True
    """

    _task = "regression"
    likelihood: LikelihoodName | str | Numeric = Settings.likelihood
    bounds: tuple[float | None, float | None] | Mapping[str, Any] | str | None = Settings.bounds
    outliers: Outliers = Settings.outliers
    exposure: str | int | None = None
    base: Any = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        X_val: Any = None,
        y_val: Any = None,
        event: ArrayLike | None = None,
        y_upper: ArrayLike | None = None,
    ) -> Self:
        """Train members, and blend them on held-out rows.

        Args:
            X: An array, a sparse matrix, or a pandas, polars or Dask frame. Text, dates, missing
                values and a column of embeddings are fine.
            y: The targets, or scikit-survival's structured array of events and times. Rows
                without a target are left out, with a warning.
            sample_weight: The rows' relative weights.
            groups: Rows that share a value are held out together.
            X_val, y_val: Rows to hold out instead, so that all of ``X`` trains. Of a censored
                target, ``y_val`` is a structured array, or a pair like ``(y, event)`` or
                ``(y, y_upper)``.
            event: Whether each outcome was seen. Where not, it is only known to exceed ``y``.
            y_upper: Each outcome lies between ``y`` and this. Infinite ends are open, and equal
                ones are exact.

        Returns:
            The fitted estimator.
        """
        y, event = _split(y, event)
        late = {}
        if y_val is not None and (event is not None or y_upper is not None):
            pair = y_val if isinstance(y_val, tuple) else times_and_events(y_val)
            if not pair or len(pair) != 2:
                raise InputError("of a censored target, pass y_val as (y, event) or (y, y_upper)")
            y_val, late = pair[0], {"upper" if event is None else "event": np.asarray(pair[1])}
        given = {"weight": sample_weight, "group": groups, "event": event, "upper": y_upper}
        return self._fit(X, y, X_val, y_val, validation=late, **given)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's predictive mean; around a base, the base's own prediction."""
        check_is_fitted(self)
        if self.model_.encoder.base >= 0:
            table = self._table(X)
            return np.asarray(self.model_.features(table).base)
        return self._summarise(X, Distribution.mean)

    def predict_distribution(self, X: Any) -> Distribution:
        """Return each row's predictive distribution, in the target's units."""
        return cast(Distribution, self._distribution(X))

    def explain(
        self,
        X: Any,
        of: str | float = "mean",
        *,
        target: str | int | None = None,
        background: Any = None,
    ) -> Explanation:
        """Share each row's prediction out among the columns, as Shapley values.

        They are exact for up to six columns, and beyond that estimated from orderings.

        Args:
            X: The rows to explain.
            of: "mean", "sd", or a quantile's level, such as 0.95.
            target: Which of several targets, by name or position.
            background: Up to 200 rows to compare with. By default, made-up rows that are like the
                training rows.

        Returns:
            ``values [rows, columns]``, which add up to each row's prediction less ``base``. Where
            predictions are positive it has ``factors`` too, which multiply ``base``.

        Example:
            >>> import numpy as np
            >>> from pacsquared.sklearn import PAC2Regressor
            >>> rng = np.random.default_rng(0)
            >>> X = rng.normal(size=(300, 2))
            >>> model = PAC2Regressor(learners="trees").fit(X, 3 * X[:, 1] + rng.normal(size=300))
            >>> list(model.explain(X[:10]).importance().index)
            ['x1', 'x0']
        """
        check_is_fitted(self)
        return self._explain(X, numeric_statistic(self.model_, of, target), background)

    def recalibrate(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        event: ArrayLike | None = None,
        y_upper: ArrayLike | None = None,
    ) -> Self:
        """Update the predictions' level and spread from recent outcomes, without fitting again.

        The less clearly the rows show a change, the less is changed.

        Args:
            X, y: At least 10 rows that the model has not seen; or 40, if it is conformal.
            sample_weight, event, y_upper: As for ``fit``.

        Returns:
            This estimator, updated.
        """
        check_is_fitted(self)
        check_paired(X, y=y, sample_weight=sample_weight, event=event, y_upper=y_upper)
        y, event = _split(y, event)
        targets = as_table(y, "y")
        return self._recalibrate(X, targets, weight=sample_weight, event=event, upper=y_upper)

    def update(
        self, X: Any, y: Any, *, event: ArrayLike | None = None, y_upper: ArrayLike | None = None
    ) -> Self:
        """Move the memory of a fit with ``time`` or ``entity`` on. Nothing is trained.

        Args:
            X, y: New rows, of known or new entities. Any from a time that their series has
                passed are left out, with a warning.
            event, y_upper: As for ``fit``.

        Returns:
            This estimator, updated.
        """
        check_is_fitted(self)
        check_paired(X, y=y, event=event, y_upper=y_upper)
        y, event = _split(y, event)
        return self._update(X, as_table(y, "y"), event=event, upper=y_upper)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Score the predictive means. ``evaluate`` and the scorers judge whole distributions.

        Args:
            X: Features.
            y: The outcomes, or scikit-survival's structured array of events and times.
            sample_weight: The rows' weights, which censored times cannot take.

        Returns:
            R²; or of a structured array, Harrell's concordance, as in scikit-survival.
        """
        low, high = outcome_ends(y)
        if high is None:
            r2 = float(super().score(X, y, sample_weight))
            if self.model_.roles is not None and self.model_.roles.censored:
                warn("R² takes every y as seen; if some are censored, use evaluate")
            return r2
        if sample_weight is not None:
            raise InputError("concordance takes no weights; score with log_scorer instead")
        means = self.predict(X)
        if means.shape != low.shape or np.isnan(low).any():
            raise InputError(f"y must hold one time for each of {len(means)} rows of one target")
        return concordance(means, low, high)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _target_encoding(self, y: Any) -> tuple[Callable[[Any], Table], dict[str, Any]]:
        def encode(values: Any) -> Table:
            table = as_table(values, "y")
            names = target_names(values, len(table.names))
            return replace(table, columns=dict(zip(names, table.columns.values(), strict=True)))

        return encode, {}


def _split(y: Any, event: Any) -> tuple[Any, Any]:
    """Return the outcomes and the events, of which a structured ``y`` holds both."""
    if (pair := times_and_events(y)) and event is not None:
        raise InputError("y already holds the events; leave event out")
    return pair or (y, event)
