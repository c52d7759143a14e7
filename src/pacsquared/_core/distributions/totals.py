"""Sums of joint draws over any number of rows, in memory that does not grow with them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._arrays import Array, block_rows, blocks
from pacsquared._core.distributions import members as m
from pacsquared._core.distributions.dependence import Drawing
from pacsquared.errors import InputError

_MOST_DRAWS, _FEWEST_DRAWS = 4096, 512
# The draws are halved whenever the rows, or the totals, times the draws pass these.
_MOST_WORK, _MOST_KEPT = 2**24, 2**22
_REPEATS = 4  # Once they have been halved.


class Totals:
    """Running totals of numbered groups of rows. Of classes, each one's count."""

    def __init__(self, seed: int | np.random.Generator = 0) -> None:
        self._drawing = Drawing.of(_MOST_DRAWS, m.generator(1, seed))
        self.rows, self._sums = 0, np.zeros((_MOST_DRAWS, 0, 0))
        self._names: Any = None
        self._from_draws: Any = None
        self._shape: tuple[int, ...] = ()

    def add(self, predicted: Any, groups: Array) -> None:
        """Add the rows of a distribution, which move together with those added before."""
        classes, self._from_draws = getattr(predicted, "classes", None), predicted._of_sums
        self._shape = predicted.shape[1:] if classes is None else (len(classes),)
        self._names = predicted.names if classes is None else list(map(str, classes))
        self._make_room(len(predicted), int(groups.max(initial=0)) + 1)
        order, count = predicted.dependence.order(len(predicted)), self._drawing.count
        for block in blocks(len(order), block_rows(2 * count * self._sums.shape[2])):
            rows = order[block][np.argsort(groups[order[block]], kind="stable")]
            some = predicted[rows]
            drawn = some.dependence.sample(some, self._drawing).reshape(count, len(rows), -1)
            if classes is not None:
                drawn = drawn == np.arange(len(classes))
            own, starts = np.unique(groups[rows], return_index=True)
            self._sums[:, own] += np.add.reduceat(drawn, starts, axis=1, dtype=float)

    def distribution(self, index: Any = None, order: ArrayLike | slice = slice(None)) -> Any:
        """Return a row for each group, or for those in ``order``."""
        sums = self._sums[:, order]  # type: ignore[index]
        found = self._from_draws(sums.reshape(sums.shape[:2] + self._shape), index=index)
        return found.replace(names=self._names)

    def _make_room(self, rows: int, groups: int) -> None:
        self.rows += rows
        count, (_, had, outputs) = self._drawing.count, self._sums.shape
        groups, outputs = max(groups, had), int(np.prod(self._shape))
        while count > _FEWEST_DRAWS and (
            count * self.rows > _MOST_WORK or count * groups * outputs > _MOST_KEPT
        ):
            count //= 2
            self._drawing = replace(self._drawing, count=count, repeats=_REPEATS)
        if self._sums.shape != (count, groups, outputs):
            sums = np.zeros((count, groups, outputs))
            if had:
                sums[:, :had] = self._sums[:count]
            self._sums = sums


def total(predicted: Any, by: ArrayLike | None, seed: int | np.random.Generator) -> Any:
    import pandas as pd

    totals = Totals(seed)
    if by is None:
        totals.add(predicted, np.zeros(len(predicted), int))
        return totals.distribution()
    if isinstance(by, str) or np.shape(by) != (len(predicted),):
        raise InputError(
            f"by must hold one label for each of {len(predicted)} rows, like X['store']"
        )
    if isinstance(by, pd.Series) and isinstance(index := predicted.index, pd.Index):  # noqa: SIM102
        if by.index.is_unique and not by.index.equals(index) and by.index.isin(index).all():
            raise InputError("by has the rows' index labels in another order; pass by.loc[d.index]")
    groups, labels = pd.factorize(pd.Index(by), sort=True)
    if (groups < 0).any():
        raise InputError(f"row {groups.argmin()} has no label in by; fill it, or leave the row out")
    totals.add(predicted, groups)
    return totals.distribution(labels.rename(getattr(by, "name", None)), slice(len(labels)))
