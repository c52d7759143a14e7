"""The estimator for numeric targets."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, cast

from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from pacsquared._predictive.distribution import Distribution
from pacsquared._reading.table import Table, as_table
from pacsquared._tabular.settings import LikelihoodName, ObjectiveName, PosteriorName, Settings
from pacsquared.sklearn._base import TableEstimator
from pacsquared.sklearn._tables import target_names


class PAC2Regressor(RegressorMixin, TableEstimator):  # type: ignore[misc]
    """Predicts a distribution for each row of a table, for one numeric target or several.

    Args:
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

    def __init__(
        self,
        *,
        objective: ObjectiveName = Settings.objective,
        posterior: PosteriorName = Settings.posterior,
        likelihood: LikelihoodName = Settings.likelihood,
        members: int = Settings.members,
        hidden: Sequence[int] | None = Settings.hidden,
        steps: int | None = Settings.steps,
        learning_rate: float = Settings.learning_rate,
        batch_size: int | None = Settings.batch_size,
        time_budget: float | None = Settings.time_budget,
        conformal: bool = Settings.conformal,
        exposure: str | int | None = None,
        time: str | int | None = None,
        categorical: Sequence[str | int] = (),
        keep: Sequence[str | int] = (),
        random_state: Any = Settings.seed,
        progress: bool = False,
        checkpoint: str | Path | None = None,
        devices: int | Literal["all"] | None = None,
    ) -> None:
        self.objective = objective
        self.posterior = posterior
        self.likelihood = likelihood
        self.members = members
        self.hidden = hidden
        self.steps = steps
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.time_budget = time_budget
        self.conformal = conformal
        self.exposure = exposure
        self.time = time
        self.categorical = categorical
        self.keep = keep
        self.random_state = random_state
        self.progress = progress
        self.checkpoint = checkpoint
        self.devices = devices

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's predictive mean."""
        return self._summarise(X, Distribution.mean)

    def predict_distribution(self, X: Any) -> Distribution:
        """Return each row's predictive distribution, in the target's units."""
        table = self._table(X)
        return cast(Distribution, self.model_.predict(table))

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
