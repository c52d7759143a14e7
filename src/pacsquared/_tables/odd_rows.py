"""Setting aside the few rows whose outcome would otherwise decide what kind of model is fitted."""

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.adjustments.rare import Rare
from pacsquared._core.privacy import FEWEST_ROWS
from pacsquared._core.targets.oddities import Oddities
from pacsquared._tables.labelled import Labelled, announce
from pacsquared._tables.parsed import Parsed
from pacsquared._tables.settings import Settings

_FORETOLD = (
    0.7  # If leaves that are mostly of far rows hold this share of them, they are a segment.
)


def odd_rows(rows: Labelled, seen: Parsed, picked: Array, settings: Settings) -> tuple[Array, Rare]:
    """Mark the ``seen`` rows that members must not learn from, and allow for the real ones.

    ``picked`` has their numbers among all ``rows``.
    """
    outcomes, marked, found = seen.outcomes, np.zeros(len(picked), bool), []
    for column, y, every in zip(rows.targets, outcomes.y.T, rows.outcomes.y.T, strict=True):
        strays = settings.likelihood == settings.bounds_of(column.name) == "auto"
        odd = Oddities.find(y, outcomes.exact, settings.outliers, strays)
        if _foretold(odd.mark(y), seen.values):
            odd = Oddities.none(len(y))
        found.append(odd)
        marked |= odd.mark(y)
        if odd.dropped.any():
            remedy = '; if it is real, pass outliers="keep"' * (settings.outliers == "auto")
            what = "left out {} with a target far beyond all others"
            announce(rows.table, what, picked[odd.dropped], every, remedy)
        if (kept := odd.mark(y) & ~odd.dropped).any():
            what = "kept {} unlike all others as a rare part of every prediction"
            announce(rows.table, what, picked[kept], every)
    return marked, Rare.of(found, outcomes)


def _foretold(odd: Array, values: list[Array]) -> bool:
    """Whether the features tell these rows from the others, so that members can learn them."""
    if odd.sum() < FEWEST_ROWS:
        return False
    from sklearn.tree import DecisionTreeClassifier

    x = np.column_stack([np.unique(each, return_inverse=True)[1] for each in values])
    tree = DecisionTreeClassifier(max_depth=3, min_samples_leaf=FEWEST_ROWS, random_state=0)
    return bool(tree.fit(x, odd).predict(x[odd]).mean() >= _FORETOLD)
