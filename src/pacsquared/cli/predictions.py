"""The columns that `predict` writes."""

import re
from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np

from pacsquared._reading.table import Table
from pacsquared._tables.model import TableModel
from pacsquared.cli.writers import Numbers, Output
from pacsquared.errors import InputError

DEFAULT_LEVEL = 0.9
_NEEDS_QUOTES = re.compile(r'^"|[|\r\n]')


class Predictions:
    """One model's output columns, for a chosen interval level, quantiles and limits to exceed."""

    def __init__(
        self,
        model: TableModel,
        level: float | None,
        quantiles: tuple[float, ...],
        limits: tuple[float, ...] = (),
        novelty: bool = False,
        totals: bool = False,
    ):
        self._model = model
        self._quantiles = quantiles
        self._limits = limits
        self._novelty = novelty
        self._classifies = model.task == "classification" and not totals
        if self._classifies and quantiles:
            raise InputError("classes have no quantiles: drop --quantiles, or pass --level")
        if self._classifies and limits:
            raise InputError("classes have no values to exceed: drop --exceed")
        unasked = level is None and not quantiles and not self._classifies
        self._level = DEFAULT_LEVEL if unasked else level
        self._texts = {"predicted", f"set_{100 * (self._level or 0):.12g}"}
        self.header = self._class_header() if self._classifies else self._number_header()
        self.header += ["novelty"] * novelty

    def columns(self, table: Table) -> list[Output]:
        """One for each name in `header`."""
        if not len(table):
            self._model.schema.parse(table)  # A table of no rows must still have the columns.
            return [[] if name in self._texts else Numbers(np.empty(0)) for name in self.header]
        distribution, novelty = self._model.predict_distribution(table), list[Output]()
        if self._novelty:
            novelty = [Numbers(self._model.novelty(table).round(3))]
        if self._classifies:
            return self._class_columns(distribution) + novelty
        return self.number_columns(distribution) + novelty

    def _class_header(self) -> list[str]:
        sets = [] if self._level is None else [f"set_{100 * self._level:.12g}"]
        return ["predicted", *(f"p_{label}" for label in self._model.classes), *sets]

    def _class_columns(self, distribution: Any) -> list[Output]:
        labels, probabilities = self._model.classes, distribution.probabilities()
        columns: list[Output] = [[labels[best] for best in probabilities.argmax(axis=1).tolist()]]
        columns += map(Numbers, probabilities.T)
        if self._level is not None:
            sets = distribution.sets(self._level).tolist()
            columns.append([set_cell(compress(labels, row)) for row in sets])
        return columns

    def _number_header(self) -> list[str]:
        names = ["mean", "sd"]
        if self._level is not None:
            names += [f"{end}_{100 * self._level:.12g}" for end in ("lower", "upper")]
        names += [f"q{level}" for level in self._quantiles]
        names += [f"p_above_{limit:.15g}" for limit in self._limits]
        outputs = self._model.classes or [target.name for target in self._model.targets]
        return names if len(outputs) == 1 else [f"{x}_{name}" for x in outputs for name in names]

    def number_columns(self, distribution: Any) -> list[Output]:
        rows = len(distribution)
        statistics = [distribution.mean(), np.sqrt(distribution.variance())]
        if self._level is not None:
            statistics.extend(distribution.interval(self._level))
        if self._quantiles:
            statistics.extend(distribution.quantile(list(self._quantiles)))
        statistics.extend(map(distribution.sf, self._limits))
        by_target = np.stack(statistics).reshape(len(statistics), rows, -1).transpose(2, 0, 1)
        return [Numbers(values, target[1]) for target in by_target for values in target]


def set_cell(labels: Iterable[str]) -> str:
    """Classes joined by `|`. One that holds a `|` is quoted, as a CSV reader expects."""
    quoted = ('"' + x.replace('"', '""') + '"' if _NEEDS_QUOTES.search(x) else x for x in labels)
    return "|".join(quoted)
