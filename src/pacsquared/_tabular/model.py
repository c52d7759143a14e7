"""The fitted table model, which the estimators and the command line share."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pacsquared._arrays import Array, Tree
from pacsquared._engine.fitted import BLOCK_ROWS
from pacsquared._engine.supervised import NetworkModel
from pacsquared._engine.trees import count_rows, take_rows
from pacsquared._predictive.classes import ClassDistribution
from pacsquared._predictive.conformal import calibrated
from pacsquared._predictive.distribution import Distribution
from pacsquared._reading.schema import Column, Schema
from pacsquared._reading.table import Table
from pacsquared._tabular.recipe.committee import Committee, run_members
from pacsquared._tabular.recipe.encoding import Encoder
from pacsquared._tabular.recipe.heads import ClassHead, Head
from pacsquared._tabular.recipe.network import TableNetwork
from pacsquared._tabular.recipe.selection import Selection
from pacsquared._tabular.settings import Settings, Task
from pacsquared._tabular.targets import read_amounts
from pacsquared.errors import InputError

_BLOCK_NUMBERS = 2**22


@dataclass(frozen=True, eq=False)
class Layout:
    """All that turns a table into a network's inputs, and its outputs into a distribution."""

    schema: Schema
    targets: tuple[Column, ...]
    exposure: Column | None
    encoder: Encoder
    head: Head
    hidden: tuple[int, ...]

    @property
    def model(self) -> NetworkModel:
        network = TableNetwork(*self.encoder.sizes, self.hidden)
        return NetworkModel(network, self.head.likelihood, outputs=self.head.outputs)

    def inputs(self, table: Table, values: list[Array] | None = None) -> Tree:
        """Encode a table, whose feature columns may be given already parsed."""
        values = self.schema.parse(table) if values is None else values
        exposure = read_amounts(table, self.exposure, or_zero=False) if self.exposure else None
        features = self.encoder.encode(self.schema.columns, values)
        return features | self.head.inputs(len(table), exposure)


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    """A table in, a predictive distribution out.

    Attributes:
        task_reason: A phrase that says why the task was chosen.
        selection: What was chosen on held-out rows, and what it gained.
        calibration: The conformal scores of rows that were set aside, if any.
        fingerprints: Sorted digests of a sample of the rows that the fit saw.
        held_out_by: "group" or "time" if the user said that rows depend on each other so.
    """

    layout: Layout
    settings: Settings
    committee: Committee
    selection: Selection
    task_reason: str
    calibration: Array | None
    fingerprints: Array
    held_out_by: str | None

    @property
    def task(self) -> Task:
        return "classification" if isinstance(self.layout.head, ClassHead) else "regression"

    @property
    def schema(self) -> Schema:
        return self.layout.schema

    @property
    def targets(self) -> tuple[Column, ...]:
        return self.layout.targets

    @property
    def classes(self) -> tuple[str, ...]:
        return self.targets[0].levels

    def predict(self, table: Table) -> Distribution | ClassDistribution:
        """Return each row's distribution. Classes are numbered in the order of ``classes``."""
        return self._predict(self.layout.inputs(table))

    @property
    def block_rows(self) -> int:
        """How many rows to predict at once, for memory to stay within a few hundred MB."""
        numbers = len(self.committee.weights) * self.layout.head.background.size
        return int(np.clip(_BLOCK_NUMBERS // numbers // BLOCK_ROWS, 1, 32)) * BLOCK_ROWS

    def predict_blocks(self, x: Tree) -> Iterator[tuple[slice, Any]]:
        """Yield the distributions of encoded rows a block at a time, each with its rows."""
        for start in range(0, count_rows(x), self.block_rows):
            rows = slice(start, start + self.block_rows)
            yield rows, self._predict(take_rows(x, rows))

    def _predict(self, x: Tree) -> Distribution | ClassDistribution:
        committee = self.committee
        raw = run_members(self.layout.model, committee.members, x)
        if not np.isfinite(raw).all():  # Inputs are bounded, so only the weights can be to blame.
            raise InputError("the model's networks overflow, so it is damaged; fit it again")
        predicted = self.layout.head.predictive(raw, committee.widening, committee.weights)
        return predicted if self.calibration is None else calibrated(predicted, self.calibration)

    def save(self, path: str | Path) -> None:
        """Write the model as one file, atomically."""
        from pacsquared._tabular.saving import save_model

        save_model(self, path)

    @staticmethod
    def load(path: str | Path) -> "TableModel":
        """Read a file that ``save`` wrote."""
        from pacsquared._tabular.saving import load_model

        return load_model(path)
