"""The diagnosis of a table, read and encoded as for a fit."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacsquared._analysis.diagnosis.crossfit import LEVEL, OBJECTIVES, STOPPING_POINTS, Trial
from pacsquared._analysis.diagnosis.folds import LEAST_UNITS, Fold, split_rows
from pacsquared._analysis.diagnosis.leads import MOST_PARAMETERS, Feature, Parameters
from pacsquared._analysis.diagnosis.procedure import Subject, check_least_gain, examine
from pacsquared._analysis.diagnosis.result import Diagnosis
from pacsquared._analysis.diagnosis.workers import fit_folds
from pacsquared._arrays import Array, Tree
from pacsquared._checks import check_choice, check_count
from pacsquared._core.distributions.calibration import covered
from pacsquared._core.distributions.classes import relabelled
from pacsquared._core.distributions.mixing import Mixing
from pacsquared._core.likelihoods import BY_NAME
from pacsquared._core.likelihoods.hurdle_gamma import HurdleGamma
from pacsquared._core.likelihoods.zero_inflated import ZeroInflated
from pacsquared._core.targets.base import Target
from pacsquared._engine.devices import Placement
from pacsquared._engine.fitted import Fitted
from pacsquared._engine.folds import FoldTrainer
from pacsquared._engine.model import Prior
from pacsquared._engine.posteriors import Ensemble
from pacsquared._engine.supervised import NetworkModel
from pacsquared._engine.training import Training
from pacsquared._reading.schema import Column, Schema
from pacsquared._reading.table import Table
from pacsquared._tables import targets as read
from pacsquared._tables.diagnosing.network import (
    ScaledModel,
    SharedTrunk,
    TableNetwork,
    TrunkNetwork,
    unfolded,
)
from pacsquared._tables.encoding import Encoder
from pacsquared._tables.holding_out import copies
from pacsquared._tables.labelled import Labelled, labelled_rows
from pacsquared._tables.learners.member import Features
from pacsquared._tables.parsed import Parsed, typed_columns
from pacsquared._tables.posing import joined, options, samples_of
from pacsquared._tables.settings import Roles, Settings
from pacsquared.errors import InputError
from pacsquared.objectives import Objective

_MEMBERS = 8
# Either under-fitting or over-fitting would make a right likelihood look wrong. So each objective
# is trained under a tight prior and a loose one, and its scale may be corrected afterwards.
_PRIORS = (0.25, 0.6)
_LOG_FACTORS = (0.0, -0.1, 0.1, 0.25, 0.5)


def diagnose_table(
    table: Table,
    roles: Roles,
    settings: Settings,
    least_gain: float | None,
    progress: bool,
    n_jobs: int | None = None,
) -> Diagnosis:
    """Of the settings this reads the likelihood, hidden layers, steps and seed."""
    check_count("steps", settings.steps or 16, least=16)
    check_least_gain(least_gain)
    if settings.likelihood == "auto":
        raise InputError('a diagnosis tests one likelihood; name the one, such as "normal"')
    rows = labelled_rows(table, roles, settings)
    coded = _encoded(rows, roles, settings)
    split = split_rows(rows.outcomes.weights, _groups(rows, coded, roles), settings.seed)
    trials = _Trials(rows, coded, settings, split.folds, n_jobs, progress)
    features = list(map(_feature, coded.schema.columns, coded.values))
    parameters = None if settings.hidden else lambda _: _coefficients(coded, rows)
    subject = Subject(trials, trials.outcomes, features, parameters, rows.table.position)
    found = examine(subject, split, least_gain)
    scored = rows.table.positions[found.rows]
    return replace(found, rows=np.flatnonzero(np.isin(table.positions, scored)))


@dataclass(frozen=True, eq=False)
class _Coded:
    schema: Schema
    values: list[Array]
    encoder: Encoder
    features: Features
    response: Target


def _encoded(rows: Labelled, roles: Roles, settings: Settings) -> _Coded:
    """The likelihood is taken as it is, with no link and no limits on its parameters."""
    schema, exposure = typed_columns(rows, replace(roles, text=()), settings)
    if any(column.is_wide for column in schema.columns):
        raise InputError("a diagnosis takes no vectors or wide sparse matrix; pass plain columns")
    if rows.outcomes.ends is not None:
        raise InputError("a diagnosis needs every outcome exactly; use evaluate for censored ones")
    parsed = Parsed.of(rows, schema, exposure)
    encoder = Encoder.fit(schema.columns, parsed.values)
    features = encoder.encode(schema.columns, parsed.values, parsed.exposure)
    if isinstance(name := settings.likelihood, str):
        check_choice("likelihood", name, BY_NAME)
        settings = replace(settings, likelihood=BY_NAME[name])
    samples = samples_of(rows, features.log_exposure, exposure is not None, settings)
    parts = [target for each in options(rows, samples, settings) for target in each.values()]
    target = joined(parts, samples, settings)
    settings.check_size(sum(encoder.sizes[:3]), target.baseline.size)
    unlimited = replace(target.scaling, least=-np.inf, most=np.inf, ceiling=np.inf)
    return _Coded(schema, parsed.values, encoder, features, replace(target, scaling=unlimited))


def _groups(rows: Labelled, coded: _Coded, roles: Roles) -> Array | None:
    """The named groups, or else copies of a row, which are no more independent."""
    if roles.group is not None:
        return read.read_order(rows.table, roles.group, times=False)
    units = copies(coded.values, rows.outcomes.y)
    return units if units.max() + 1 >= LEAST_UNITS else None


class _Trials:
    """The folds' fits, whose candidates run over priors, stopping points and scale factors."""

    def __init__(
        self,
        rows: Labelled,
        coded: _Coded,
        settings: Settings,
        folds: list[Fold],
        n_jobs: int | None,
        progress: bool,
    ) -> None:
        y, self.classes = rows.outcomes.y, np.array(rows.targets[0].levels)
        self.features, self.response = coded.features, coded.response
        self.outputs, self.outcomes = y.shape[1], y[:, 0] if y.shape[1] == 1 else y
        if len(self.classes):
            self.outcomes = self.classes[self.outcomes]
        self.network = TableNetwork(*coded.encoder.sizes, settings.hidden or ())
        usual = np.interp(np.log(len(y)), np.log([1000, 10_000, 1_000_000]), [600, 3000, 10_000])
        training = Training(
            steps=settings.steps or round(usual),
            batch_size=64 if len(y) <= 4096 else 256,
            learning_rate=0.02,
            weight_decay=0.1,
            clip_norm=1.0,
        )
        data, posterior = (
            (self.features, self.response.encoded(rows.outcomes)[0]),
            SharedTrunk(_MEMBERS),
        )
        trainer = FoldTrainer(data, posterior, OBJECTIVES, Placement(None), STOPPING_POINTS)
        self.fits = fit_folds(trainer, self._models(), training, folds, n_jobs, progress)

    def __call__(self, fold: Fold, objective: Objective) -> Trial:
        likelihood, linear = self.response.likelihood, not self.network.hidden
        fits = self.fits[fold, objective]
        steps = np.concatenate([history.step for _, history in fits])
        snapshots = [members for kept, _ in fits for members in kept]
        network = self.network if linear else TrunkNetwork(self.network)
        model = NetworkModel(network, likelihood, outputs=self.outputs)
        snapshots = list(map(unfolded, snapshots)) if linear else snapshots
        factors = _LOG_FACTORS if likelihood.has_scale else (0.0,)
        held, y = self.features.take(fold.held), self.outcomes[fold.held]

        def run(members: Tree) -> Array:
            return Fitted(model, Ensemble(_MEMBERS), members)._raw(held)

        # Candidates that differ only in their factor follow each other.
        run_snapshot = functools.lru_cache(1)(lambda index: run(snapshots[index]))

        def predict(candidate: int, members: Tree = None) -> Any:
            index, factor = divmod(candidate, len(factors))
            own = members is None or members is snapshots[index]
            raw = run_snapshot(index) if own else run(members)
            equal = Mixing.of(np.full(raw.shape[1], 1 / raw.shape[1]))
            d = self.response.distribution(raw, equal, held.log_exposure, factors[factor])
            return relabelled(d, d.classes, self.classes) if len(self.classes) else d

        return Trial(
            steps=np.repeat(steps, len(factors)),
            members=lambda candidate: snapshots[candidate // len(factors)],
            score=lambda candidate, members: predict(candidate, members).log_prob(y),
            covered=lambda candidate: covered(predict(candidate), y, LEVEL),
            predict=predict,
        )

    def _models(self) -> list[ScaledModel]:
        # On few rows a fixed prior would outweigh the data, and flatten the network.
        slack = max(1.0, 1000 / len(self.outcomes)) ** 0.25
        likelihood, scaling = self.response.likelihood, self.response.scaling
        network = TrunkNetwork(self.network)
        priors = (Prior(scale * slack) for scale in _PRIORS)
        return [ScaledModel(network, likelihood, scaling, prior, self.outputs) for prior in priors]


def _feature(column: Column, values: Array) -> Feature:
    if column.kind == "boolean":
        return Feature(column.name, np.nan_to_num(values, nan=-1), ("no", "yes"))
    levels = column.levels if column.kind == "category" else None
    return Feature(column.name, values, levels, date=column.kind == "date")


def _coefficients(coded: _Coded, labelled: Labelled) -> Parameters:
    """Name a linear model's intercepts, and the weights of the inputs that each column moves."""
    columns, likelihood = coded.schema.columns, coded.response.likelihood
    values = [column[:: 1 + len(column) // 2000] for column in coded.values]
    ones = np.ones(len(values[0]))
    dense = coded.encoder.encode(columns, values, ones).dense
    outputs: dict[str, Any] = {"the logits": slice(None)}
    if labelled.labels is None:
        roles = ["the mean", "the scale", "the shape"][: likelihood.size]
        if isinstance(likelihood, ZeroInflated | HurdleGamma):
            roles[-1] = "the extra zeros" if isinstance(likelihood, ZeroInflated) else "the zeros"
        count = len(labelled.targets)
        outputs = {role: slice(i * count, (i + 1) * count) for i, role in enumerate(roles)}
    # The tree's leaves are the embedding if there is one, then the bias and the weights.
    bias = int(coded.encoder.sizes[2] > 0)
    names = {f"the intercept of {role}": (bias, (rows,)) for role, rows in outputs.items()}
    slopes = {}
    for i, column in enumerate(columns[:MOST_PARAMETERS]):
        rolled = [*values[:i], np.roll(values[i], 1), *values[i + 1 :]]
        moved = coded.encoder.encode(columns, rolled, ones).dense
        if (inputs := np.flatnonzero((moved != dense).any(axis=0))).size:
            for role, rows in outputs.items():
                slopes[f"the effect of {column.name} on {role}"] = (bias + 1, (rows, inputs))
    return {**names, **slopes}
