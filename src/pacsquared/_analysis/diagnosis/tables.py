"""The diagnosis of a table, read and encoded as for a fit."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pacsquared._analysis.diagnosis.crossfit import LEVEL, OBJECTIVES, Trial
from pacsquared._analysis.diagnosis.engine import Engine
from pacsquared._analysis.diagnosis.fan import Fan, FanNetwork, unfolded
from pacsquared._analysis.diagnosis.folds import FOLDS, Fold, split_rows
from pacsquared._analysis.diagnosis.leads import MOST_PARAMETERS, Feature, Parameters
from pacsquared._analysis.diagnosis.procedure import Subject, examine
from pacsquared._analysis.diagnosis.result import Diagnosis
from pacsquared._arrays import Array, Tree
from pacsquared._checks import check_count
from pacsquared._engine.console import progress_bar
from pacsquared._engine.fitted import BLOCK_ROWS, raw_outputs
from pacsquared._engine.model import Prior
from pacsquared._engine.supervised import NetworkModel
from pacsquared._engine.training import Training
from pacsquared._engine.trees import blocks, take_rows
from pacsquared._predictive.calibration import covered
from pacsquared._predictive.classes import ClassDistribution, relabelled
from pacsquared._predictive.joining import Predicted
from pacsquared._reading.schema import Column
from pacsquared._reading.table import Table
from pacsquared._tabular import targets as read
from pacsquared._tabular.model import Layout
from pacsquared._tabular.preparing import check_rows, labelled_rows, lay_out, weighted_rows
from pacsquared._tabular.recipe.heads import ClassHead
from pacsquared._tabular.recipe.network import TableNetwork
from pacsquared._tabular.settings import Roles, Settings
from pacsquared.objectives import Objective

_MEMBERS = 8
# Either under-fitting or over-fitting would make a right likelihood look wrong. So each objective
# is trained under a tight prior and a loose one, and its scale may be corrected afterwards.
_PRIORS = (0.25, 0.6)
_WIDENINGS = (0.0, -0.1, 0.1, 0.25, 0.5)


def diagnose_table(
    table: Table, roles: Roles, settings: Settings, least_gain: float | None, progress: bool
) -> Diagnosis:
    """Of the settings this reads the likelihood, hidden layers, steps and seed."""
    check_count("steps", settings.steps or 16, least=16)
    positions = table.positions
    table, weights = weighted_rows(table, roles.weight)
    check_rows(table)
    targets = read.infer_targets(table, roles.targets, read.choose_task(table, roles, settings)[0])
    table, y, weights = labelled_rows(table, targets, weights, settings)
    groups = None if roles.group is None else read.read_order(table, roles.group, times=False)
    split = split_rows(np.ones(len(y)) if weights is None else weights, groups, settings.seed)
    layout, values = lay_out(table, roles, settings, targets, y, weights, np.arange(0))
    with progress_bar(progress, FOLDS * len(OBJECTIVES) * len(_PRIORS)) as advance:
        trainer = _Trainer(layout, layout.inputs(table, values), y, settings.steps, advance)
        features = list(map(_feature, layout.schema.columns, values))
        parameters = None if layout.hidden else lambda _: _coefficients(layout, values)
        subject = Subject(trainer, trainer.outcomes, features, parameters, table.position)
        found = examine(subject, split, least_gain)
    return replace(found, rows=np.flatnonzero(np.isin(positions, table.positions[found.rows])))


class _Trainer:
    """Fits a fold. The candidates run over priors, stopping points and widenings."""

    def __init__(
        self,
        layout: Layout,
        x: Tree,
        y: Array,
        steps: int | None,
        advance: Callable[[float], None],
    ) -> None:
        self.layout, self.x = layout, x
        self.outcomes = y[:, 0] if layout.head.outputs == 1 else y
        if isinstance(layout.head, ClassHead):
            self.outcomes = np.array(layout.targets[0].levels)[self.outcomes]
        network = FanNetwork(TableNetwork(*layout.encoder.sizes, layout.hidden))
        self.model = NetworkModel(network, layout.head.likelihood, outputs=layout.head.outputs)
        usual = np.interp(np.log(len(y)), np.log([1000, 10_000, 1_000_000]), [600, 3000, 10_000])
        training = Training(
            steps=steps or round(usual),
            batch_size=64 if len(y) <= 4096 else 256,
            learning_rate=0.02,
            weight_decay=0.1,
            clip_norm=1.0,
        )
        data = (x, layout.head.scaled(y))
        self.engine = Engine(self.model, data, Fan(_MEMBERS), training, advance)

    def __call__(self, fold: Fold, objective: Objective) -> Trial:
        head, linear = self.layout.head, not self.layout.hidden
        steps, snapshots = self._snapshots(fold, objective)
        model = self.layout.model if linear else self.model
        snapshots = list(map(unfolded, snapshots)) if linear else snapshots
        widenings = _WIDENINGS if len(head.widenings) > 1 else (0.0,)
        held, y = list(blocks(take_rows(self.x, fold.held), BLOCK_ROWS)), self.outcomes[fold.held]

        def run(members: Tree) -> Array:
            parts = [np.asarray(raw_outputs(model, members, x))[..., :rows] for x, rows in held]
            return np.concatenate(parts, axis=-1).swapaxes(2, 3)

        # Candidates that differ only in their widening follow each other.
        run_snapshot = functools.lru_cache(1)(lambda index: run(snapshots[index]))

        def predict(candidate: int, members: Tree = None) -> Predicted:
            index, widening = divmod(candidate, len(widenings))
            own = members is None or members is snapshots[index]
            raw = run_snapshot(index) if own else run(members)
            return self._labelled(
                head.predictive(raw, np.full(_MEMBERS, widenings[widening]), None)
            )

        return Trial(
            steps=np.repeat(steps, len(widenings)),
            members=lambda candidate: snapshots[candidate // len(widenings)],
            score=lambda candidate, members: predict(candidate, members).log_prob(y),
            covered=lambda candidate: covered(predict(candidate), y, LEVEL),
            predict=predict,
        )

    def _snapshots(self, fold: Fold, objective: Objective) -> tuple[Array, list[Tree]]:
        # On few rows a fixed prior would outweigh the data, and flatten the network.
        slack = max(1.0, 1000 / len(self.outcomes)) ** 0.25
        steps, snapshots = [], []
        for scale in _PRIORS:
            network, likelihood = self.model.network, self.model.likelihood
            self.engine.model = NetworkModel(
                network, likelihood, outputs=self.model.outputs, prior=Prior(scale * slack)
            )
            taken, members = self.engine.snapshots(fold, objective)
            steps.append(taken)
            snapshots += members
        return np.concatenate(steps), snapshots

    def _labelled(self, predicted: Predicted) -> Predicted:
        if not isinstance(predicted, ClassDistribution):
            return predicted
        return relabelled(predicted, predicted.classes, np.array(self.layout.targets[0].levels))


def _feature(column: Column, values: Array) -> Feature:
    if column.kind == "boolean":
        return Feature(column.name, np.nan_to_num(values, nan=-1), ("no", "yes"))
    levels = column.levels if column.kind == "category" else None
    return Feature(column.name, values, levels, date=column.kind == "date")


def _coefficients(layout: Layout, values: list[Array]) -> Parameters:
    """Name a linear model's intercepts, and the weights of the inputs that each column moves."""
    columns, head = layout.schema.columns, layout.head
    values = [column[:: 1 + len(column) // 2000] for column in values]
    dense = layout.encoder.encode(columns, values)["dense"]
    outputs: dict[str, Any] = {"the logits": slice(None)}
    if not isinstance(head, ClassHead):
        roles = ["the mean", "the scale", "the shape"][: head.likelihood.size]
        if head.name.startswith("zero-inflated"):
            roles[-1] = "the extra zeros"
        count = head.outputs
        outputs = {role: slice(i * count, (i + 1) * count) for i, role in enumerate(roles)}
    # The tree's leaves are the embedding if there is one, then the bias and the weights.
    bias = int(layout.encoder.sizes[2] > 0)
    names = {f"the intercept of {role}": (bias, (rows,)) for role, rows in outputs.items()}
    slopes = {}
    for i, column in enumerate(columns[:MOST_PARAMETERS]):
        moved = layout.encoder.encode(
            columns, [*values[:i], np.roll(values[i], 1), *values[i + 1 :]]
        )
        if (inputs := np.flatnonzero((moved["dense"] != dense).any(axis=0))).size:
            for role, rows in outputs.items():
                slopes[f"the effect of {column.name} on {role}"] = (bias + 1, (rows, inputs))
    return {**names, **slopes}
