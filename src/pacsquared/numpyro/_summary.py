"""The table of a fit's parameters."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from pacsquared.numpyro._model.program import Values


def parameter_table(
    first: Values,
    doubt: Values,
    second: Values,
    share: float,
    level: float,
    labels: Mapping[str, Any],
) -> pd.DataFrame:
    """Tabulate draws: of the posterior, of the doubt about it, and of second order's members.

    ``labels`` has, for some latents, the labels along each axis.
    """
    rows = {}
    for name in doubt:
        posterior, doubted, members = (np.asarray(x[name], float) for x in (first, doubt, second))
        ends = np.quantile(doubted, [(1 - level) / 2, (1 + level) / 2], axis=0)
        variation = np.sqrt(share * np.maximum(members.var(axis=0) - posterior.var(axis=0), 0))
        columns = np.array([posterior.mean(axis=0), *ends, variation])
        for index in np.ndindex(posterior.shape[1:]):
            axes = zip_longest(index, labels.get(name, ())[: len(index)])
            place = ", ".join(str(i if names is None else names[i]) for i, names in axes)
            rows[f"{name}[{place}]" if index else name] = columns[:, *index]
    table = pd.DataFrame.from_dict(
        rows, "index", columns=["estimate", "lower", "upper", "variation"]
    )
    return table.rename_axis("parameter")
