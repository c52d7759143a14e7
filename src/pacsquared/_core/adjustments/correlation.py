"""Making several targets' errors move together as they were seen to."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.adjustments.base import Adjustment, Loss
from pacsquared._core.distributions.copula import Copula, normal_scores
from pacsquared._core.outcomes import Outcomes

_MOST_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Correlation(Adjustment, kind="correlation"):
    """Changes draws alone. ``matrices`` are a copula's ``correlations``."""

    matrices: Array | None = None

    def __call__(self, predicted: Any) -> Any:
        own = predicted.dependence
        own = own if isinstance(own, Copula) else Copula(np.inf)
        return predicted.replace(dependence=replace(own, correlations=self.matrices))

    def fit(self, predicted: Any, outcomes: Outcomes, loss: Loss) -> Self:
        rng, some = np.random.default_rng(0), slice(None, None, 1 + len(outcomes) // _MOST_ROWS)
        predicted, y = predicted[some], outcomes.y[some]
        own = predicted.sample(1, rng, joint=False)[0]
        implied, seen = (np.corrcoef(normal_scores(predicted, each, rng).T) for each in (own, y))
        # As if a row for each target had agreed with the members, and one had shown nothing.
        doubt = y.shape[1] / (len(y) + y.shape[1])
        both = np.nan_to_num([implied, (1 - doubt) * seen + doubt * implied])
        return type(self)((1 - doubt) * both + doubt * np.eye(y.shape[1]))
