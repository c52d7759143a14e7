"""Telling the training rows from new rows that happen to equal them.

In a table of few distinct rows, new rows do equal old ones. But then they also equal each other:
independent draws from K values repeat at least as often as uniform draws would (the birthday
problem). Rows copied from the training file repeat too seldom, and that is what is tested.
"""

import numpy as np

from pacsquared._arrays import Array
from pacsquared._reading.messages import warn
from pacsquared._tabular.fingerprints import seen_share
from pacsquared.errors import InputError

_FALSE_REFUSALS = 1e-4
_NOTABLE_SHARE = 0.01


def check_unseen(fingerprints: Array, digests: Array, source: str) -> tuple[str, ...]:
    """Refuse rows that were copied from training. Return a remark if some might have been."""
    matched = digests[np.isin(digests, fingerprints)]
    share = seen_share(fingerprints, digests)
    if (
        chance_of_variety(len(np.unique(matched)), len(matched), len(fingerprints))
        < _FALSE_REFUSALS
    ):
        raise InputError(
            f"{source} holds training rows: about {share:.0%} of its rows were used to fit the "
            "model, so they certify nothing; pass rows that the model has never seen"
        )
    if share < _NOTABLE_SHARE:
        return ()
    remark = (
        f"About {share:.0%} of the rows equal training rows. They must be new observations that "
        "happen to have the same values, not copies."
    )
    warn(f"{source}: {remark[0].lower()}{remark[1:]}")
    return (remark,)


def chance_of_variety(distinct: int, draws: int, values: int) -> float:
    """Bound the chance that independent draws from so many values show this many distinct ones.

    Uniform draws are the most varied. For them the wait for each new value is geometric, and
    this is Chernoff's bound on the sum of the waits.
    """
    repeat = np.arange(distinct) / values
    rates = np.geomspace(1e-6, 30, 200)
    waits = np.log1p(-repeat) - np.log1p(-repeat * np.exp(-rates[:, None]))
    return float(np.exp(min(np.min(rates * (draws - distinct) + waits.sum(axis=1)), 0.0)))
