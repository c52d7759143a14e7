"""Telling the training rows from new rows that happen to equal them.

In a table of few distinct rows, new rows do equal old ones. Two tests tell that from copying:

- If old and new rows are draws from one distribution, a new row is no likelier than an old one to
  have an equal. Copies of a few training rows all have one, while the other old rows do not.
- Independent draws from K values repeat each other at least as often as uniform draws would (the
  birthday problem). A copy of most of the training file repeats too seldom.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._reading.messages import warn
from pacsquared._tables.fingerprints import compared
from pacsquared.errors import InputError

_FALSE_REFUSALS = 1e-4
_NOTABLE_SHARE = 0.01


class SeenRowsError(InputError):
    """The certifying rows include the model's training rows."""


class Overlap(NamedTuple):
    """The share of some rows that equal training rows, and whether chance cannot explain it."""

    share: float
    copied: bool


def overlap(fingerprints: Array, digests: Array) -> Overlap:
    kept, counts, sample = compared(fingerprints, digests)
    matched = sample[np.isin(sample, kept)]
    if not len(matched):
        return Overlap(0.0, False)
    chances = [chance_of_variety(len(np.unique(matched)), len(matched), len(kept))]
    if counts is not None:
        chances.append(chance_of_matches(np.repeat(kept, counts), sample, len(matched)))
    return Overlap(len(matched) / len(sample), min(chances) * len(chances) < _FALSE_REFUSALS)


def check_unseen(fingerprints: Array, digests: Array, source: str) -> tuple[str, ...]:
    return refuse_copies(overlap(fingerprints, digests), source)


def refuse_copies(seen: Overlap, source: str) -> tuple[str, ...]:
    """Refuse rows that were copied from training. Return a remark if some might have been."""
    if seen.copied:
        amount = f"about {seen.share:.0%}" if seen.share >= _NOTABLE_SHARE else "some"
        raise SeenRowsError(
            f"{source} holds training rows: {amount} of its rows were used to fit the "
            "model, so they certify nothing; pass rows that the model has never seen"
        )
    if seen.share < _NOTABLE_SHARE:
        return ()
    remark = (
        f"About {seen.share:.0%} of the rows equal training rows. They must be new observations "
        "that happen to have the same values, not copies."
    )
    warn(f"{source}: {remark[0].lower()}{remark[1:]}")
    return (remark,)


def chance_of_matches(old: Array, new: Array, matches: int) -> float:
    """Bound the chance that so many new rows equal old ones, if all were dealt at random.

    Which rows of the pool have an equal does not depend on the deal, so the number of new rows
    among them is hypergeometric. It is at least the number that equal an old row.
    """
    sizes = np.unique(np.concatenate([old, new]), return_counts=True)[1]
    pool, repeated = len(old) + len(new), int(sizes[sizes > 1].sum())
    among = np.arange(max(matches, repeated - len(old)), min(repeated, len(new)) + 1)
    ways = _log_choose(repeated, among) + _log_choose(pool - repeated, len(new) - among)
    return float(np.exp(special.logsumexp(ways) - _log_choose(pool, len(new))))


def _log_choose(total: int, chosen: Array | int) -> Array:
    return np.asarray(-np.log1p(total) - special.betaln(total - chosen + 1, chosen + 1))


def chance_of_variety(distinct: int, draws: int, values: int) -> float:
    """Bound the chance that independent draws from so many values show this many distinct ones.

    Uniform draws are the most varied. For them the wait for each new value is geometric, and
    this is Chernoff's bound on the sum of the waits.
    """
    repeat = np.arange(distinct) / values
    rates = np.geomspace(1e-6, 30, 200)
    waits = np.log1p(-repeat) - np.log1p(-repeat * np.exp(-rates[:, None]))
    return float(np.exp(min(np.min(rates * (draws - distinct) + waits.sum(axis=1)), 0.0)))
