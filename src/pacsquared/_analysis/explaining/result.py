"""What `explain` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pacsquared._arrays import Array
from pacsquared.errors import InputError

_ROWS_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Each column's part in each row's prediction, as Shapley values.

    Attributes:
        values: ``[rows, columns]``. A row's values add up to its prediction less ``base``.
        base: The mean prediction for the background rows, which by default stand for the training
            rows. Of a model with an exposure there is one for each row, at that row's exposure.
        of: What is explained, in words, such as "sd of price".
        data: The rows that are explained, under the index of the input.
    """

    values: Array
    base: Any
    of: str
    data: pd.DataFrame
    _factors: Array

    @property
    def factors(self) -> Array:
        """Relativities, ``[rows, columns]``: a row's factors multiply ``base`` to its prediction.

        Raises:
            InputError: If what is explained is not always above 0.
        """
        if np.isnan(self._factors).any():
            raise InputError(
                f"factors need the {self.of} to be above 0 in every row that is compared, and it "
                "is not; use the sums, or explain the mean of a model whose lower bound is 0"
            )
        return self._factors

    @property
    def columns(self) -> list[str]:
        """The names of the columns of ``values``."""
        return list(self.data.columns)

    @property
    def prediction(self) -> Array:
        """Each row's prediction: ``base`` plus its values."""
        return np.asarray(self.base + self.values.sum(axis=1))

    def __repr__(self) -> str:
        table = (
            self.to_frame().head(_ROWS_SHOWN).to_string(float_format="{:.4g}".format, max_cols=10)
        )
        title = f"<Explanation of the {self.of} in {len(self.values)} rows>"
        return f"{title}\n{table}" + "\n..." * (len(self.values) > _ROWS_SHOWN)

    def importance(self) -> pd.Series:
        """Return each column's mean absolute value over the rows, the largest first."""
        return self.to_frame().abs().mean().sort_values(ascending=False, kind="stable")

    def to_frame(self, *, factors: bool = False) -> pd.DataFrame:
        """Return the values, or the factors, under the names and the index of the input."""
        return pd.DataFrame(
            self.factors if factors else self.values, self.data.index, self.data.columns
        )

    def to_shap(self) -> Any:
        """Return a ``shap.Explanation``, which that package's plots take."""
        try:
            import shap
        except ImportError:
            raise InputError("to_shap needs the shap package: pip install shap") from None

        numbers = [
            cells if cells.dtype.kind in "biuf" else cells.rank(method="dense")
            for _, cells in self.data.items()
        ]
        return shap.Explanation(
            self.values,
            base_values=np.full(len(self.values), self.base),
            data=np.array(numbers, float).T,
            display_data=self.data.to_numpy(object),
            feature_names=self.columns,
        )
