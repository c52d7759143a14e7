"""The estimator for numeric targets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from pacsquared._likelihoods.base import Numeric
from pacsquared._predictive.distribution import Distribution
from pacsquared._reading.table import Table, as_table
from pacsquared._tabular.settings import LikelihoodName, Settings
from pacsquared.sklearn._base import TableEstimator
from pacsquared.sklearn._tables import target_names


@dataclass(kw_only=True, eq=False, repr=False)
class PAC2Regressor(RegressorMixin, TableEstimator):  # type: ignore[misc]
    """Predicts a distribution for each row of a table, for one numeric target or several.

    Args:
        learners: "auto"; or some of "network" and your own ``TableLearner`` objects.
        objective: "first-order", "pac2", "pac2t" or "pacm"; or "auto", which blends first
            order, "pac2t" and "pacm" on held-out rows.
        posterior: "ensemble", "point", "mean-field", "low-rank" or "full-rank".
        likelihood: One member's distribution: "normal", "student-t", "lognormal", "gamma",
            "poisson", "negative-binomial", "zero-inflated-poisson" or
            "zero-inflated-negative-binomial".
        members: Networks trained together, or draws a step for a Gaussian posterior.
        hidden: Widths of the hidden layers; ``()`` for a linear model. By default (64, 64),
            or (8,) under a full-rank posterior.
        steps: Optimiser steps for each group of members; by default set from the row count.
        learning_rate: The peak learning rate.
        batch_size: Rows a step; by default set from the row count.
        time_budget: Seconds within which training should end. The result then depends on the
            machine's speed.
        conformal: Whether to set a fifth of the rows aside, for intervals of guaranteed coverage.
        exposure: The column, by name or position, over which a count was taken.
        time: The column by which the latest rows are held out.
        categorical: Columns to read as categories, whatever they look like.
        keep: Columns to use although they look like row identifiers.
        random_state: Fixes every random choice.
        progress: Whether to show a progress bar.
        checkpoint: A folder in which training is saved as it goes. The same fit resumes there.
        devices: How many of this host's devices split each batch, or "all" for every host's.

    Attributes:
        selection_: Which objectives were chosen, and what that gained on held-out rows.
    """

    _task = "regression"
    likelihood: LikelihoodName | Numeric = Settings.likelihood
    exposure: str | int | None = None

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's predictive mean."""
        return self._summarise(X, Distribution.mean)

    def predict_distribution(self, X: Any) -> Distribution:
        """Return each row's predictive distribution, in the target's units."""
        table = self._table(X)
        return cast(Distribution, self.model_.predict_distribution(table))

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
